//! Words the library's settings as Python's keywords.

use opplace::Setting;

pub fn as_keyword(setting: Setting) -> String {
    let keyword = match setting.name {
        "dim" => "dims",
        "shape" => "shapes",
        "probability" => "probabilities",
        "with_trade_off" => "trade_off=True",
        "partial" => "partial=True",
        "pin_given" => "pin_given=True",
        "robust" => "robust=True",
        "to_json" => "to_json()",
        "to_split_file" => "to_split_file()",
        "to_trace" => "to_trace()",
        "Plan::to_json" => "Plan.to_json()",
        "Plan::to_mlir" => "Plan.to_mlir()",
        "describe_cost_models" => "opplace cost-models",
        "emit" => return "Plan.device_map".to_owned(),
        name => name,
    };
    let Some(value) = setting.value else { return keyword.to_owned() };
    // A formula may hold a `=`, and so may a tensor's name.
    let pair = match setting.name {
        "set" => value.split_once('='),
        "dim" | "shape" | "trips" | "probability" => value.rsplit_once('='),
        _ => None,
    };
    match pair {
        Some((key, value)) if setting.name == "shape" => format!("{keyword}={{{}: {}}}", quoted(key), quoted(value)),
        Some((key, value)) => format!("{keyword}={{{}: {}}}", quoted(key), literal(value)),
        None if setting.name == "set" => format!("set={{{}: ...}}", quoted(value)),
        None if setting.name == "context" => format!("{keyword}={value}"),
        None => format!("{keyword}={}", quoted(value)),
    }
}

/// A number, or a capital that stands for one, is written bare.
fn literal(text: &str) -> String {
    let is_placeholder = text.len() == 1 && text.chars().all(|each| each.is_ascii_uppercase());
    if is_placeholder || text.parse::<f64>().is_ok_and(f64::is_finite) { text.to_owned() } else { quoted(text) }
}

/// JSON's strings are Python's too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

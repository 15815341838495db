//! Words the library's settings as this command's flags.

use opplace::Setting;

pub fn as_flag(setting: Setting) -> String {
    let flag = match setting.name {
        "cost_model" | "cost_models" => "-c".to_owned(),
        "names" => "--name".to_owned(),
        "ops" => "--op".to_owned(),
        "to_json" => "--json".to_owned(),
        "to_split_file" => "--split-file".to_owned(),
        "to_trace" => "--trace".to_owned(),
        "with_trade_off" => "--trade-off".to_owned(),
        "reads_mlir" => "-input-mlir".to_owned(),
        // These are mentioned by other commands than the one that has them.
        "Plan::to_json" => "opplace place --json".to_owned(),
        "Plan::to_mlir" => "opplace place -o".to_owned(),
        "describe_cost_models" => "opplace cost-models".to_owned(),
        "verify" => "opplace verify".to_owned(),
        "pass_help" => "opplace opt --help".to_owned(),
        name => format!("--{}", name.replace('_', "-")),
    };
    match setting.value {
        Some(value) => format!("{flag} {value}"),
        None => flag,
    }
}

//! Words the library's settings as this command's flags.

use opplace::Setting;

pub fn as_flag(setting: Setting) -> String {
    let flag = match setting.name {
        "cost_model" => "-c".to_owned(),
        "output" => "-o".to_owned(),
        "ops" => "--op".to_owned(),
        "reads_mlir" => "-input-mlir".to_owned(),
        "to_json" => "opplace place --json".to_owned(),
        "to_mlir" => "opplace place -o".to_owned(),
        "pass_help" => "opplace opt --help".to_owned(),
        name => format!("--{}", name.replace('_', "-")),
    };
    match setting.value {
        Some(value) => format!("{flag} {value}"),
        None => flag,
    }
}

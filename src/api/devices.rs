//! What TensorFlow's device names mean, and where a program's clusters run.

use opplace_graph::mlir;
use opplace_graph::source::{Diagnostic, Error, setting};

use crate::report::devices;
use crate::{Input, device};

/// Where each TPU cluster of a TensorFlow program compiles and runs, as tables or as JSON.
pub fn tpu_clusters(program: &Input, as_json: bool) -> Result<String, Error> {
    let program = mlir::parse(&program.read_text()?)?;
    let clusters = device::assignments(&program)?;
    Ok(if as_json { format!("{:#}\n", devices::assignments_json(&clusters)) } else { devices::assignments(&clusters) })
}

/// What one of TensorFlow's device names means, or how two of them merge.
pub fn device_names_json(names: &[String]) -> Result<String, Error> {
    if !(1..=2).contains(&names.len()) {
        return Err(Diagnostic::new(format!("`{}` can be given once or twice", setting("names"))).into());
    }
    Ok(format!("{:#}\n", devices::names_json(names)))
}

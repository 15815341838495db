//! MLIR with a function for each subgraph.

use opplace_graph::mlir::{self, PrintOptions};
use opplace_graph::source::Error;

use super::{ExportOptions, Form};
use crate::stages::Plan;

pub const FORM: Form = Form { name: "functions", gloss: None, extension: "mlir", write };

fn write(plan: &Plan, options: ExportOptions) -> Result<String, Error> {
    Ok(mlir::print(&plan.outlined.program, PrintOptions::placed(options.keep_weights)))
}

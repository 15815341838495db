//! MLIR with a function for each subgraph, and an op for each hop of a tensor.

use opplace_graph::mlir::{self, PrintOptions};
use opplace_graph::source::Error;

use super::{ExportOptions, Form};
use crate::stages::Plan;

pub const FORM: Form = Form { name: "transfers", gloss: Some("with an op for each copy"), extension: "mlir", write };

fn write(plan: &Plan, options: ExportOptions) -> Result<String, Error> {
    Ok(mlir::print(&plan.with_transfers_shown()?, PrintOptions::placed(options.keep_weights)))
}

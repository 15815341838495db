//! `opplace annotate`.

use std::path::PathBuf;

use clap::Args;
use opplace_graph::mlir::{self, PrintOptions};
use opplace_graph::source::{Diagnostic, Error, Severity};

use super::{examples, has_extension};
use crate::cli::flags::Input;
use crate::cli::output::{file_of, report, write};
use crate::formats::{Syntax, scenario};
use crate::pipeline::Annotated;
use crate::report;

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace annotate model.tflite -c phone -o scenario.yaml",
    "opplace annotate model.onnx -c server -o costs.mlir",
]))]
pub struct Annotate {
    #[command(flatten)]
    input: Input,
    /// A .mlir file, or a self-contained .yaml or .json scenario [default: YAML on standard output]
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
}

pub fn run(arguments: &Annotate) -> Result<(), Error> {
    let output = file_of(&arguments.output);
    let syntax = output.map_or(Some(Syntax::Yaml), Syntax::of);
    if let Some(path) = output.filter(|path| syntax.is_none() && !has_extension(path, "mlir")) {
        return Err(Diagnostic::new(format!("`{}` must end in .mlir, .yaml or .json", path.display())).into());
    }
    let mut program = Annotated::load(&arguments.input.request())?;
    let goal = program.record.goal;
    if syntax.is_some()
        && (goal.goal().counts_calls() || goal.contiguous && !program.annotation.problem.backward.is_empty())
    {
        let error = Diagnostic::new("a scenario cannot say what this objective means for a workload");
        return Err(error.help("write `.mlir`, or keep the workload file").into());
    }
    let text = match syntax {
        Some(syntax) => scenario::export(
            &program.module,
            &program.annotation,
            &program.model,
            program.record.goal,
            &program.record.constraints,
            syntax,
        ),
        None => {
            program.write_costs();
            mlir::print(&program.module, PrintOptions::placed(false))
        }
    };
    report(&program.warnings);
    for note in report::notes(&program).iter() {
        report(&[Diagnostic::new(note).lowered_to(Severity::Note)]);
    }
    Ok(write(&arguments.output, text)?)
}

//! `opplace annotate`.

use std::path::PathBuf;

use clap::Args;
use opplace::{Error, Message, Syntax};

use super::examples;
use crate::cli::flags::InputFlags;
use crate::cli::output::{is_standard, report, write};
use crate::cli::usage;

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace annotate model.tflite -c phone -o scenario.yaml",
    "opplace annotate model.onnx -c server -o costs.mlir",
]))]
pub struct Annotate {
    #[command(flatten)]
    input: InputFlags,
    /// A .mlir file, or a self-contained .yaml or .json scenario [default: YAML on standard output]
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
}

pub fn run(Annotate { input, output }: &Annotate) -> Result<(), Error> {
    let syntax = if is_standard(output) { Some(Syntax::Yaml) } else { Syntax::of(output) };
    if syntax.is_none() && !output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("mlir")) {
        return Err(usage(format!("`{}` must end in .mlir, .yaml or .json", output.display()), None));
    }
    let priced = input.priced()?;
    let text = match syntax {
        Some(syntax) => priced.to_scenario(syntax)?,
        None => priced.to_mlir(),
    };
    report(&priced.warnings());
    report(&priced.notes().into_iter().map(Message::note).collect::<Vec<_>>());
    write(output, text)
}

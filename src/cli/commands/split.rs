//! `opplace split`.

use std::path::PathBuf;

use clap::Args;
use opplace_graph::source::{Error, plural, printable};

use super::examples;
use crate::cli::flags::Solving;
use crate::cli::folder::write_folder;
use crate::cli::output::{print, print_with};
use crate::formats::manifest::RUNNER;
use crate::pipeline::{self, PieceOptions, Pieces};
use crate::report;

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace split model.onnx -c server --dim batch=1 -o pieces && python pieces/run.py --on GPU=cuda",
]))]
pub struct Split {
    #[command(flatten)]
    solving: Solving,
    /// The folder for the pieces, their manifest and their runner
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The signature of a .tflite to split [default: the first]
    #[arg(long, value_name = "NAME")]
    signature: Option<String>,
    /// Declare the bound sizes in ONNX pieces, which then take no others
    #[arg(long)]
    fixed_shapes: bool,
}

pub fn run(arguments: &Split) -> Result<(), Error> {
    let options = PieceOptions { signature: arguments.signature.clone(), fixes_shapes: arguments.fixed_shapes };
    let solving = &arguments.solving;
    let Pieces { placed, pieces, files } =
        pipeline::write_pieces(&solving.input.request(), &options, &solving.options())?;
    write_folder(&arguments.output, &files)?;
    if solving.json {
        return Ok(print_with(|out| report::placement_json(&placed, out))?);
    }
    let runner = printable(&arguments.output.join(RUNNER).display().to_string());
    Ok(print(format!(
        "{}\nwrote {}; run them with `python {runner}`\n",
        report::summary(&placed),
        plural(pieces.len(), "piece")
    ))?)
}

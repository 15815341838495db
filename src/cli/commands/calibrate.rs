//! `opplace calibrate`.

use std::path::{Path, PathBuf};

use clap::Args;
use opplace_graph::source::{Diagnostic, Error};

use super::examples;
use crate::cli::flags::Input;
use crate::cli::output::{file_of, print, report, write};
use crate::cli::values::first_pair;
use crate::formats::Syntax;
use crate::{pipeline, report};

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace calibrate model.onnx -c server --profile CPU=cpu.json --profile GPU=cuda.json -o mine.yaml",
]))]
pub struct Calibrate {
    #[command(flatten)]
    input: Input,
    /// A profile of the model on a device: ONNX Runtime's JSON, or LiteRT's table. A device may have several
    #[arg(long, value_name = "DEVICE=FILE", value_parser = first_pair, required_unless_present = "timings")]
    profile: Vec<[String; 2]>,
    /// What `run.py --timings` wrote for pieces of the model
    #[arg(long, value_name = "FILE")]
    timings: Vec<PathBuf>,
    /// The new cost model, as .yaml or .json
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(arguments: &Calibrate) -> Result<(), Error> {
    let request = arguments.input.request();
    let output = file_of(&arguments.output);
    if !request.settings.is_empty() {
        let error = Diagnostic::new("`--set` would be lost, since the new cost model extends the base as it is");
        return Err(error.help("put the change in a file that extends the base, and pass that with `-c`").into());
    }
    let calibration = pipeline::calibrate(&request, &arguments.profile, &arguments.timings)?;
    report(&calibration.warnings);
    let text = calibration.model.text(
        output.and_then(Path::parent).unwrap_or(Path::new("")),
        output.and_then(Syntax::of).unwrap_or(Syntax::Yaml),
    );
    write(&arguments.output, text)?;
    Ok(output.map_or(Ok(()), |_| print(report::calibration(&calibration)))?)
}

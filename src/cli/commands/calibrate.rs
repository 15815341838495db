//! `opplace calibrate`.

use std::path::PathBuf;

use clap::Args;
use opplace::{DeviceProfile, Error, Measurements};

use super::examples;
use crate::cli::flags::InputFlags;
use crate::cli::output::{is_standard, print, report, write};
use crate::cli::values::{Pair, first_pair};

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace calibrate model.onnx -c server --profile CPU=cpu.json --profile GPU=cuda.json -o mine.yaml",
]))]
pub struct Calibrate {
    #[command(flatten)]
    input: InputFlags,
    /// A profile of the model on a device: ONNX Runtime's JSON, or LiteRT's table. A device may have several
    #[arg(long, value_name = "DEVICE=FILE", value_parser = first_pair, required_unless_present = "timings")]
    profile: Vec<Pair>,
    /// What `run.py --timings` wrote for pieces of the model
    #[arg(long, value_name = "FILE")]
    timings: Vec<PathBuf>,
    /// The new cost model, as .yaml or .json
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(Calibrate { input, profile, timings, output }: &Calibrate) -> Result<(), Error> {
    let profiles =
        profile.iter().map(|pair| DeviceProfile { device: pair.name.clone(), file: PathBuf::from(&pair.value) });
    let measurements = Measurements { profiles: profiles.collect(), timings: timings.clone() };
    let calibration = opplace::calibrate(&input.file(), &input.pricing(), &measurements)?;
    report(&calibration.warnings());
    write(output, calibration.cost_model_for(output))?;
    if is_standard(output) { Ok(()) } else { print(calibration.to_string()) }
}

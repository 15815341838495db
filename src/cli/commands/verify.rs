//! `opplace verify`.

use std::path::PathBuf;

use clap::Args;
use opplace::{Checks, Error, Input};

use super::examples;
use crate::cli::flags::CostFlags;
use crate::cli::output::print;

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace verify placed.mlir",
    "opplace verify placed.mlir -c coral --original model.tflite",
]))]
pub struct Verify {
    /// A placed program
    #[arg(value_name = "PLACED.mlir")]
    placed: PathBuf,
    #[command(flatten)]
    costs: CostFlags,
    /// Also check that the program computes what this input does
    #[arg(long, value_name = "INPUT")]
    original: Option<PathBuf>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Verify { placed, costs, original, json }: &Verify) -> Result<(), Error> {
    let checks = Checks {
        cost_model: costs.cost_model.clone(),
        set: costs.set.clone(),
        original: original.as_ref().map(Input::file),
    };
    let verdict = opplace::verify(&Input::file(placed), &checks)?;
    if *json {
        print(verdict.to_json())?;
    }
    let approval = verdict.approval()?;
    if *json { Ok(()) } else { print(approval + "\n") }
}

//! `opplace devices`.

use std::path::PathBuf;

use clap::Args;
use opplace::{Error, Input};

use super::examples;
use crate::cli::output::print;

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace devices replicated.mlir",
    "opplace devices --name /job:worker --name /gpu:1",
]))]
pub struct Devices {
    /// MLIR text whose module has `tf.devices`
    #[arg(required_unless_present = "name", conflicts_with = "name")]
    file: Option<PathBuf>,
    /// Print, as JSON, what a device name means; given twice, how the two merge
    #[arg(long)]
    name: Vec<String>,
    /// Print JSON in place of the tables
    #[arg(long)]
    json: bool,
}

pub fn run(Devices { file, name, json }: &Devices) -> Result<(), Error> {
    match file {
        Some(path) => print(opplace::tpu_clusters(&Input::file(path), *json)?),
        None => print(opplace::device_names_json(name)?),
    }
}

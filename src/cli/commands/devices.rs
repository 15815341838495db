//! `opplace devices`.

use std::path::PathBuf;

use clap::Args;
use opplace_graph::mlir;
use opplace_graph::source::{Diagnostic, Error, SourceFile};

use super::examples;
use crate::cli::output::print;
use crate::device;
use crate::report::devices;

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

pub fn run(arguments: &Devices) -> Result<(), Error> {
    let Some(path) = &arguments.file else {
        if arguments.name.len() > 2 {
            return Err(Diagnostic::new("`--name` can be given once or twice").into());
        }
        return Ok(print(format!("{:#}\n", devices::names_json(&arguments.name)))?);
    };
    let module = mlir::parse(&SourceFile::read(path)?)?;
    let clusters = device::assignments(&module)?;
    Ok(print(if arguments.json {
        format!("{:#}\n", devices::assignments_json(&clusters))
    } else {
        devices::assignments(&clusters)
    })?)
}

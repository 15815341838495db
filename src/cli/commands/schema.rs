//! `opplace schema`.

use std::path::PathBuf;

use clap::Args;
use opplace_graph::source::Error;

use super::examples;
use crate::cli::output::write;
use crate::cli::values::plain;
use crate::formats::schema::Subject;

#[derive(Args)]
#[command(after_help = examples(&["opplace schema -o scenario.schema.json", "opplace schema cost-model"]))]
pub struct Schema {
    /// scenario or cost-model
    #[arg(default_value = "scenario", value_parser = |text: &str| plain(Subject::parse(text)))]
    kind: Subject,
    /// A .json file [default: standard output]
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
}

pub fn run(Schema { kind, output }: &Schema) -> Result<(), Error> {
    Ok(write(output, format!("{:#}\n", kind.schema()))?)
}

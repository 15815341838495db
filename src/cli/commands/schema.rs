//! `opplace schema`.

use std::path::PathBuf;

use clap::Args;
use opplace::Error;

use super::examples;
use crate::cli::output::write;
use crate::cli::values::keyword;

#[derive(Args)]
#[command(after_help = examples(&["opplace schema -o scenario.schema.json", "opplace schema cost-model"]))]
pub struct Schema {
    /// scenario or cost-model
    #[arg(default_value = "scenario", value_parser = keyword::<opplace::Schema>)]
    kind: opplace::Schema,
    /// A .json file [default: standard output]
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
}

pub fn run(Schema { kind, output }: &Schema) -> Result<(), Error> {
    write(output, kind.to_json())
}

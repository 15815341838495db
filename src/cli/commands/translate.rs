//! `opplace translate`.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;
use opplace::Error;
use opplace::compat::{Picker, Translation};

use super::examples;
use crate::cli::llvm::{Files, boolean};
use crate::cli::output::{is_standard, report, write_all};
use crate::cli::usage;
use crate::cli::values::keyword;

#[derive(Args)]
#[command(mut_args = boolean, args_override_self = true)]
#[command(after_help = examples(&[
    "opplace translate model.tflite -device-specs=GPU,CPU -o placed.tflite",
    "opplace translate model.mlir -input-mlir -output-mlir -device-specs=GPU -report",
]))]
pub struct Translate {
    #[command(flatten)]
    files: Files,
    /// Devices in order of preference, such as GPU,CPU
    #[arg(long, value_name = "DEVICES", value_delimiter = ',')]
    device_specs: Vec<String>,
    /// Read MLIR text and not a .tflite
    #[arg(long)]
    input_mlir: bool,
    /// Write MLIR text and not a .tflite
    #[arg(long)]
    output_mlir: bool,
    /// Turn this off to see the calls and all their views in the MLIR
    #[arg(long)]
    inline_subgraphs: bool,
    /// Also write each op's device and costs, to the output's path with the extension .rtmeta
    #[arg(long)]
    export_runtime_metadata: bool,
    /// Filters, as for `opt -tfl-tac-filter`
    #[arg(long, value_name = "FILE")]
    filter: Option<PathBuf>,
    /// optimal, or tac for TAC's own
    #[arg(long, default_value = "optimal", value_parser = keyword::<Picker>)]
    picker: Picker,
    /// Print the total cost under each picker
    #[arg(long)]
    report: bool,
}

pub fn run(arguments: &Translate) -> Result<(), Error> {
    let files = &arguments.files;
    let metadata_path = files.output.with_extension("rtmeta");
    if arguments.export_runtime_metadata && (is_standard(&files.output) || metadata_path == files.output) {
        return Err(usage("the runtime metadata needs a path of its own", Some("name the model's file with `-o`")));
    }
    if !arguments.output_mlir && is_standard(&files.output) && std::io::stdout().is_terminal() {
        return Err(usage("a .tflite is not written to a terminal", Some("pass `-o FILE` or `-output-mlir`")));
    }
    let devices = arguments.device_specs.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
    let translation = Translation {
        cost_model: files.cost_model.clone(),
        set: files.set.clone(),
        devices: devices.collect(),
        reads_mlir: arguments.input_mlir,
        writes_mlir: arguments.output_mlir,
        keeps_calls: !arguments.inline_subgraphs,
        writes_runtime_metadata: arguments.export_runtime_metadata,
        filter: arguments.filter.clone(),
        picker: arguments.picker,
        reports: arguments.report,
    };
    let translated = translation.run(&files.input())?;
    report(&translated.messages);
    let mut outputs = vec![(files.output.as_path(), translated.model)];
    if let Some(metadata) = translated.runtime_metadata {
        outputs.push((&metadata_path, metadata));
    }
    write_all(outputs)
}

//! `opplace translate`.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;
use opplace_graph::source::{Diagnostic, Error, read_model};

use super::examples;
use crate::cli::llvm::{Files, boolean};
use crate::cli::output::{file_of, report, write_all};
use crate::cli::values::plain;
use crate::compat::{Picker, Translation};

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
    #[arg(long, default_value = "optimal", value_parser = |text: &str| plain(Picker::parse(text)))]
    picker: Picker,
    /// Print the total cost under each picker
    #[arg(long)]
    report: bool,
}

pub fn run(arguments: &Translate) -> Result<(), Error> {
    let files = &arguments.files;
    let metadata_path =
        file_of(&files.output).map(|path| path.with_extension("rtmeta")).filter(|path| *path != files.output);
    if arguments.export_runtime_metadata && metadata_path.is_none() {
        return Err(Diagnostic::new("the runtime metadata needs a path of its own")
            .help("name the model's file with `-o`")
            .into());
    } else if !arguments.output_mlir && file_of(&files.output).is_none() && std::io::stdout().is_terminal() {
        return Err(Diagnostic::new("a .tflite is not written to a terminal")
            .help("pass `-o FILE` or `-output-mlir`")
            .into());
    }
    let translation = Translation {
        model: &files.cost_model(&[])?,
        devices: arguments
            .device_specs
            .iter()
            .map(|name| name.trim().to_owned())
            .filter(|name| !name.is_empty())
            .collect(),
        reads_mlir: arguments.input_mlir,
        writes_mlir: arguments.output_mlir,
        inlines: arguments.inline_subgraphs,
        writes_runtime_metadata: arguments.export_runtime_metadata,
        filter: arguments.filter.as_deref(),
        picker: arguments.picker,
        reports: arguments.report,
    };
    let (name, bytes) = read_model(file_of(&files.input))?;
    let help =
        (name.ends_with(".mlir") && !arguments.input_mlir).then(|| "for MLIR text, pass `-input-mlir`".to_owned());
    let translated = translation.run(&name, bytes).map_err(|error| error.maybe_help(help))?;
    report(&translated.said);
    let metadata = metadata_path.as_deref().zip(translated.runtime_metadata);
    Ok(write_all([(&*files.output, translated.model)].into_iter().chain(metadata))?)
}

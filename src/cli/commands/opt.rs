//! `opplace opt`.

use clap::Args;
use opplace::Error;
use opplace::compat::{self, Passes};

use super::examples;
use crate::cli::llvm::{Files, boolean};
use crate::cli::output::{is_standard, report, write};

#[derive(Args)]
#[command(mut_args = boolean, args_override_self = true, after_help = after_help())]
pub struct Opt {
    #[command(flatten)]
    files: Files,
    #[arg(long, hide = true)]
    pass: Vec<String>,
    /// Passes as `builtin.module(func.func(PASS{key=value}), PASS)`
    #[arg(short, long, value_name = "PIPELINE", conflicts_with = "pass")]
    pass_pipeline: Option<String>,
    /// Treat the parts between such lines as separate inputs
    #[arg(long, value_name = "LINE", num_args = 0..=1, require_equals = true, default_missing_value = "// -----")]
    split_input_file: Option<String>,
    /// Succeed only if the diagnostics are those that `expected-*` comments ask for
    #[arg(long)]
    verify_diagnostics: bool,
    /// Print every op in generic form
    #[arg(long)]
    mlir_print_op_generic: bool,
    /// Print the names of ops as locations
    #[arg(long)]
    mlir_print_debuginfo: bool,
    /// Leave out the data of constants with more elements than this
    #[arg(long, value_name = "N")]
    mlir_elide_elementsattrs_if_larger: Option<usize>,
    /// These ask for what is always so.
    #[arg(long, hide = true, aliases = ["mlir-print-local-scope", "mlir-disable-threading", "verify-each"])]
    allow_unregistered_dialect: bool,
}

fn after_help() -> String {
    let examples = examples(&[
        "opplace opt model.mlir -tfl-target-annotation='device-specs=GPU' -tfl-raise-target-subgraphs",
        "opplace opt graph.mlir -p 'builtin.module(tf-tpu-cluster-formation)' -o clusters.mlir",
    ]);
    format!("{}\n\n{examples}", compat::pass_help())
}

pub fn run(arguments: &Opt) -> Result<(), Error> {
    let files = &arguments.files;
    let opt = compat::Opt {
        passes: match &arguments.pass_pipeline {
            Some(pipeline) => Passes::Pipeline(pipeline.clone()),
            None => Passes::Each(arguments.pass.clone()),
        },
        cost_model: files.cost_model.clone(),
        set: files.set.clone(),
        split_marker: arguments.split_input_file.clone(),
        verifies_diagnostics: arguments.verify_diagnostics,
        prints_generic: arguments.mlir_print_op_generic,
        prints_names: arguments.mlir_print_debuginfo,
        elide_over: arguments.mlir_elide_elementsattrs_if_larger,
    };
    let output = opt.run(&files.input())?;
    report(&output.messages);
    // The parts that worked are shown, but a file is not left with some of them missing.
    if output.failure.is_none() || is_standard(&files.output) {
        write(&files.output, output.text)?;
    }
    output.failure.map_or(Ok(()), Err)
}

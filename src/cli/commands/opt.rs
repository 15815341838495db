//! `opplace opt`.

use clap::Args;
use opplace_graph::mlir::PrintOptions;
use opplace_graph::source::{Error, Fallible, Severity, SourceFile};

use super::examples;
use crate::cli::llvm::{Files, boolean};
use crate::cli::output::{file_of, print, report, write};
use crate::compat::{self, Step};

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
    let pass = |flag: &String| {
        let (name, options) = flag.split_once('=').unwrap_or((flag, ""));
        compat::parse_pass(name, options)
    };
    let steps: Fallible<Vec<Step>> = match &arguments.pass_pipeline {
        Some(pipeline) => compat::parse_pipeline(pipeline),
        None => arguments.pass.iter().map(pass).collect(),
    };
    let files = &arguments.files;
    let elide_over = arguments.mlir_elide_elementsattrs_if_larger;
    let steps = steps?;
    let opt = compat::Opt {
        model: &files.cost_model(&steps)?,
        steps,
        split_marker: arguments.split_input_file.as_deref(),
        verifies_diagnostics: arguments.verify_diagnostics,
        print: PrintOptions {
            names: arguments.mlir_print_debuginfo,
            elide_over,
            generic: arguments.mlir_print_op_generic,
        },
    };
    let outcome = opt.run(&file_of(&files.input).map_or_else(SourceFile::read_stdin, SourceFile::read)?)?;
    let Some(kind) = outcome.failure else {
        report(&outcome.said);
        return Ok(write(&files.output, outcome.text)?);
    };
    // The parts that worked are shown, but a file is not left with some of them missing.
    if file_of(&files.output).is_none() {
        print(&outcome.text)?;
    }
    let (errors, others): (Vec<_>, Vec<_>) =
        outcome.said.into_iter().partition(|each| each.severity() == Severity::Error);
    report(&others);
    Err(Error::new(kind, errors))
}

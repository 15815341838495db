//! `opplace verify`.

use std::path::PathBuf;

use clap::Args;
use opplace_graph::source::{Diagnostic, Error, ErrorKind, printable};

use super::examples;
use crate::cli::flags::Costs;
use crate::cli::output::{print, print_with};
use crate::verify::Finding;
use crate::{pipeline, report};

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
    costs: Costs,
    /// Also check that the program computes what this input does
    #[arg(long, value_name = "INPUT")]
    original: Option<PathBuf>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Verify) -> Result<(), Error> {
    let costs = &arguments.costs;
    let original = arguments.original.as_deref();
    if costs.cost_model.is_none() && !costs.set.is_empty() {
        return Err(Diagnostic::new("`--set` needs a cost model to change").help("pass one with `-c`").into());
    }
    let findings = pipeline::check(&arguments.placed, costs.cost_model.as_deref(), &costs.set, original)?;
    if arguments.json {
        print_with(|out| report::findings_json(&findings, out))?;
    } else if findings.is_empty() {
        let unchecked =
            if costs.cost_model.is_none() { "; pass `-c` to check support, limits and costs as well" } else { "" };
        print(format!("{}: ok{unchecked}\n", printable(&arguments.placed.display().to_string())))?;
    }
    if findings.is_empty() {
        Ok(())
    } else {
        Err(Error::new(ErrorKind::Illegal, findings.iter().map(Finding::diagnostic).collect()))
    }
}

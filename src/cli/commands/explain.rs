//! `opplace explain`.

use clap::Args;
use opplace_arena::Id;
use opplace_graph::source::{Error, Fallible, Pattern, Position};
use opplace_solver::problem::OpIndex;

use super::examples;
use crate::analysis::explain::Explanation;
use crate::cli::flags::Solving;
use crate::cli::output::{print, print_with, report};
use crate::cost::OpNames;
use crate::pipeline::Annotated;
use crate::report;

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace explain model.tflite -c phone",
    "opplace explain model.tflite -c coral --op '*/expand/*'",
]))]
pub struct Explain {
    #[command(flatten)]
    solving: Solving,
    /// Only the ops with this name, or that match this glob
    #[arg(long, value_name = "NAME")]
    op: Vec<String>,
}

pub fn run(Explain { solving, op }: &Explain) -> Result<(), Error> {
    let mut program = Annotated::load(&solving.input.request())?;
    let options = solving.options();
    let ops = select(&program, op)?;
    let placed = program.clone().place(&options)?;
    program.keep_pins_of(&placed);
    let explanation = Explanation::of(&program, &placed, ops, &options);
    // The progress line has to go before anything is printed.
    drop(options);
    report(&placed.program.warnings);
    Ok(if solving.json {
        print_with(|out| report::explanation_json(&placed, &explanation, out))
    } else {
        print(report::explanation_text(&placed, &explanation))
    }?)
}

fn select(program: &Annotated, wanted: &[String]) -> Fallible<Vec<OpIndex>> {
    let names = OpNames::new(program.annotation.ops.iter().map(|&op| program.module[op].name().as_str()).collect());
    let mut ops: Vec<OpIndex> = program.annotation.ops.ids().filter(|_| wanted.is_empty()).collect();
    for name in wanted {
        let selected = names
            .find(&Pattern::new(name))
            .map_err(|error| error.at(program.module.source.span(Position::WholeFile)))?;
        ops.extend(selected.into_iter().map(OpIndex::new));
    }
    ops.sort_unstable();
    ops.dedup();
    Ok(ops)
}

//! `opplace explain`.

use clap::Args;
use opplace::Error;

use super::examples;
use crate::cli::flags::SolvingFlags;
use crate::cli::output::{print, report};

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace explain model.tflite -c phone",
    "opplace explain model.tflite -c coral --op '*/expand/*'",
]))]
pub struct Explain {
    #[command(flatten)]
    solving: SolvingFlags,
    /// Only the ops with this name, or that match this glob
    #[arg(long, value_name = "NAME")]
    op: Vec<String>,
}

pub fn run(Explain { solving, op }: &Explain) -> Result<(), Error> {
    let priced = solving.input.priced()?;
    priced.check_names(op)?;
    let search = solving.search();
    let plan = priced.place(&search.for_share(0.5))?;
    let explanation = plan.explain(op, &search)?;
    drop(search);
    report(&plan.warnings());
    print(if solving.json { explanation.to_json() } else { explanation.to_string() })
}

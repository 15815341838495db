//! `opplace cost-models`.

use clap::Args;
use opplace::Error;

use super::examples;
use crate::cli::output::print;

#[derive(Args)]
#[command(after_help = examples(&["opplace cost-models", "opplace cost-models phone > mine.yaml"]))]
pub struct CostModels {
    /// The one to print, as a start for your own
    name: Option<String>,
}

pub fn run(CostModels { name }: &CostModels) -> Result<(), Error> {
    match name {
        Some(name) => print(opplace::named_cost_model(name)?),
        None => print(format!(
            "{}\nAll built-in costs are estimates. `opplace cost-models NAME` prints one, with the source of each figure.\n",
            opplace::describe_cost_models()
        )),
    }
}

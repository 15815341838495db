//! `opplace cost-models`.

use clap::Args;
use opplace_graph::source::{Error, choose};

use super::examples;
use crate::cli::output::print;
use crate::formats::cost_model;
use crate::report::{self, Table};

#[derive(Args)]
#[command(after_help = examples(&["opplace cost-models", "opplace cost-models phone > mine.yaml"]))]
pub struct CostModels {
    /// The one to print, as a start for your own
    name: Option<String>,
}

pub fn run(CostModels { name }: &CostModels) -> Result<(), Error> {
    if let Some(name) = name {
        return Ok(print(choose("built-in cost model", name, cost_model::BUILT_INS, |(name, _)| name)?.1)?);
    }
    let mut table = Table::new("<<<");
    for (name, _) in cost_model::BUILT_INS {
        let model = cost_model::load(name, &[])?;
        table.row(&[name, &report::describe_machine(&model), model.description.as_deref().unwrap_or_default()]);
    }
    Ok(print(format!(
        "{table}\nAll built-in costs are estimates. `opplace cost-models NAME` prints one, with the source of each \
         figure.\n"
    ))?)
}

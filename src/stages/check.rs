//! Verifies a placed program that comes as text.

use opplace_graph::mlir;
use opplace_graph::source::{Diagnostic, Error, setting};

use super::Model;
use super::price::check_goal;
use crate::device::DEFAULT_HOST;
use crate::formats::cost_model;
use crate::formats::record::Record;
use crate::input::Input;
use crate::settings::{Costs, Override, Pricing};
use crate::verify::{Finding, Fingerprint, Terms, recorded_rewrites, verify};

/// What [`verify`](crate::verify()) checks a program against, besides the rules that need nothing else.
#[derive(Clone, Debug, Default)]
pub struct Checks {
    /// With one, support, limits and costs are checked too.
    pub cost_model: Option<Costs>,
    /// Changes to the cost model, which follow those that the program records.
    pub set: Vec<Override>,
    /// The input that was placed. With it, the program must compute the same. It is read as it was for placing, so one
    /// that has no cost model of its own needs `cost_model`.
    pub original: Option<Input>,
}

pub fn check(placed: &Input, checks: &Checks) -> Result<Vec<Finding>, Error> {
    if checks.cost_model.is_none() && !checks.set.is_empty() {
        let error = Diagnostic::new(format!("`{}` needs a cost model to change", setting("set")));
        return Err(error.help(format!("pass one with `{}`", setting("cost_model"))).into());
    }
    let program = mlir::parse(&placed.read_text()?)?;
    program.check_flat()?;
    if program.functions().next().is_none() {
        return Err(program.source.error("the file holds no function to verify").into());
    }
    let record = Record::read(&program)?;
    let pricing = Pricing {
        cost_model: checks.cost_model.clone(),
        set: [&record.overrides[..], &checks.set].concat(),
        assume: record.assumptions.clone(),
        ..Pricing::default()
    };
    let mut cost_model = None;
    if let Some(costs) = &pricing.cost_model {
        let loaded = cost_model::load(costs, &pricing.set)?;
        check_goal(record.goal, &program, &loaded)?;
        cost_model = Some(loaded);
    }
    let mut original = None;
    if let Some(input) = &checks.original {
        let prepared = Model::read(input, Some(&pricing))?.into_draft(&pricing)?.into_prepared()?;
        original = Some((Fingerprint::of(&prepared, &recorded_rewrites(&program)), prepared));
    }
    let host = match (&cost_model, &record.host) {
        (Some(cost_model), _) => cost_model.machine.devices[cost_model.machine.host].name.as_str(),
        (None, Some(recorded)) => recorded.as_str(),
        (None, None) => DEFAULT_HOST,
    };
    let terms = Terms {
        model: cost_model.as_ref(),
        host,
        goal: record.goal.goal(),
        constraints: &record.constraints,
        cost: record.cost,
        original: original.as_ref().map(|(fingerprint, prepared)| (fingerprint, prepared)),
    };
    Ok(verify(&program, &terms))
}

//! What a comparison is to vary, and the variants that this stands for.

use opplace_solver::solve::Solver;

use super::sweep::SweepRange;
use crate::goal::Objective;
use crate::input::Input;
use crate::settings::{Costs, Pricing};

/// What [`compare`](crate::compare()) varies. Each input is placed under every combination of the three lists.
#[derive(Clone, Debug, Default)]
pub struct Variants {
    /// What all variants have in common. Its `contiguous` goes to those of throughput, and its `max_latency` to those
    /// of energy.
    pub pricing: Pricing,
    /// If there are none, that of `pricing`, or else each scenario's own.
    pub cost_models: Vec<Costs>,
    /// If there are none, that of `pricing`, or else each input's own.
    pub objectives: Vec<Objective>,
    /// If there are none, that of the search.
    pub solvers: Vec<Solver>,
    /// Placements that [`Plan::to_json`](crate::Plan::to_json) saved, to be scored under every variant too.
    pub placements: Vec<Input>,
    /// Also varies one figure of each cost model, and finds where the best placement changes.
    pub sweep: Option<SweepRange>,
    /// Also finds the one placement with the least worst-case regret over the cost models.
    pub robust: bool,
}

/// One way to place an input.
#[derive(Clone)]
pub struct Variant {
    /// What tells it from the others.
    pub label: String,
    pub pricing: Pricing,
    pub solver: Solver,
}

/// The values without their repeats, in order.
pub fn distinct<T: Clone + PartialEq>(values: &[T]) -> Vec<T> {
    let mut kept = Vec::new();
    for value in values {
        if !kept.contains(value) {
            kept.push(value.clone());
        }
    }
    kept
}

/// Each distinct value, or else only `default`.
fn each_or<T: Clone + PartialEq>(values: &[T], default: Option<T>) -> Vec<Option<T>> {
    if values.is_empty() { vec![default] } else { distinct(values).into_iter().map(Some).collect() }
}

impl Variants {
    /// By objective, then by cost model, then by solver. There is at least one.
    pub(crate) fn each(&self, default_solver: Solver) -> Vec<Variant> {
        let cost_models = each_or(&self.cost_models, self.pricing.cost_model.clone());
        let objectives = each_or(&self.objectives, self.pricing.objective);
        let solvers = if self.solvers.is_empty() { vec![default_solver] } else { distinct(&self.solvers) };
        let mut variants = Vec::new();
        for &objective in &objectives {
            // A condition goes to its own objective. Without that one it goes to all, which refuse it.
            let takes = |owner: Objective| objective == Some(owner) || !self.objectives.contains(&owner);
            for (position, cost_model) in cost_models.iter().enumerate() {
                let pricing = Pricing {
                    cost_model: cost_model.clone(),
                    objective,
                    contiguous: self.pricing.contiguous && takes(Objective::Throughput),
                    max_latency: self.pricing.max_latency.filter(|_| takes(Objective::Energy)),
                    ..self.pricing.clone()
                };
                let cost_model = match cost_model {
                    Some(Costs::Named(name)) => Some(name.clone()),
                    Some(Costs::Text(_)) => Some(format!("cost model {}", position + 1)),
                    None => None,
                };
                for &solver in &solvers {
                    let mut differences = Vec::new();
                    if cost_models.len() > 1 {
                        differences.extend(cost_model.as_deref());
                    }
                    if objectives.len() > 1 {
                        differences.extend(objective.map(Objective::name));
                    }
                    if solvers.len() > 1 {
                        differences.push(solver.name());
                    }
                    if differences.is_empty() {
                        differences.push(cost_model.as_deref().unwrap_or(solver.name()));
                    }
                    variants.push(Variant { label: differences.join(", "), pricing: pricing.clone(), solver });
                }
            }
        }
        variants
    }
}

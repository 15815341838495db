//! What a plan's cost leaves out or assumes. Every report shows this right beside the cost.

use std::collections::BTreeSet;

use opplace_graph::ops::AssumedTrips;
use opplace_graph::source::{plural, printable};
use opplace_solver::problem::OpIndex;

use super::names::shortened;
use crate::formats::stated::Caveats;
use crate::goal::Objective;
use crate::stages::{Plan, Priced};

/// A headline names at most so many loops.
const MAX_LOOPS: usize = 2;

/// The plan's cost in words.
pub fn qualified_cost(plan: &Plan) -> String {
    qualified(plan, plan.solution.cost)
}

/// In words, a cost that leaves out what the plan's does, such as a baseline's.
pub fn qualified(plan: &Plan, cost: f64) -> String {
    let cost = plan.priced.units().cost(cost);
    if plan.is_at_least() { format!("at least {cost}") } else { cost }
}

/// A few words for each.
pub fn caveats(plan: &Plan) -> Vec<String> {
    phrases(&plan.priced, plan.unpriced_ops().len())
}

/// Those that a plan may get, whichever devices it takes.
pub fn caveats_of_costs(priced: &Priced) -> Caveats {
    let annotation = &priced.annotation;
    let mut unpriced: BTreeSet<OpIndex> = annotation.guessed.iter().map(|&(op, _)| op).collect();
    unpriced.extend(&annotation.unpriced);
    unpriced.retain(|&op| annotation.problem.frequency(op) > 0.0);
    let mut phrases = phrases(priced, unpriced.len());
    if !priced.sizes.is_empty() {
        // A scenario's tensor has one type, and memory has to hold the largest.
        phrases.push("transfers at the largest size".into());
    }
    Caveats { phrases, is_at_least: priced.unknowns.leave_out_ops() || !unpriced.is_empty() }
}

fn phrases(priced: &Priced, unpriced: usize) -> Vec<String> {
    let unknowns = &priced.unknowns;
    let mut phrases: Vec<String> = unknowns.inherited.phrases.iter().map(|phrase| printable(phrase)).collect();
    if !priced.sizes.is_empty() {
        let basis =
            if priced.record.goal.objective == Objective::Throughput { "for an even mix of" } else { "the mean over" };
        phrases.push(format!("{basis} {} sizes", priced.sizes.len()));
    }
    if unpriced > 0 {
        phrases.push(format!("{} not priced", plural(unpriced, "op")));
    }
    if !unknowns.held_back.is_empty() {
        phrases.push(format!("{} kept on the host for want of sizes", plural(unknowns.held_back.len(), "op")));
    }
    if !unknowns.bounded.is_empty() {
        phrases.push(format!("{} at the upper bound", plural(unknowns.bounded.len(), "data-dependent size")));
    }
    for &AssumedTrips { op, trips, is_bound } in unknowns.trips.iter().take(MAX_LOOPS) {
        let basis = if is_bound { "at most" } else { "assuming" };
        let trips = plural(trips as usize, "trip");
        phrases.push(format!("{basis} {trips} of `{}`", shortened(priced.program[op].name())));
    }
    if unknowns.trips.len() > MAX_LOOPS {
        phrases.push(format!("assuming the trips of {}", plural(unknowns.trips.len() - MAX_LOOPS, "more loop")));
    }
    phrases
}

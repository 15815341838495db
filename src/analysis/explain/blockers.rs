//! The kinds of op that a device lacks, by what it would save to support them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use opplace_arena::{IdVec, Lists};
use opplace_graph::source::Text;
use opplace_solver::problem::{Choice, DeviceId, OpIndex, Problem};
use opplace_solver::solve::{Outcome, Stop, TOLERANCE};
use ordered_float::OrderedFloat;
use rayon::prelude::*;

use super::Again;
use crate::cost::DeviceKind;
use crate::stages::Priced;

pub struct Blocker {
    /// `None` stands for all the kinds that the device lacks, which can save more than the sum of each.
    pub kind: Option<Text>,
    /// The first instance of the kind of device.
    pub device: DeviceId,
    pub ops: Vec<OpIndex>,
    /// `None` if there was no time to work it out.
    pub saving: Option<f64>,
}

/// Those that save something, the most first, and then those that may. `problem` is that of `priced`.
pub fn rank(priced: &Priced, problem: &Problem, cost: f64, again: &Again) -> Vec<Blocker> {
    let annotation = &priced.annotation;
    let mut blockers = Vec::new();
    for device in priced.cost_model.kinds.iter().filter(|device| !device.instances.contains(&problem.machine.host)) {
        // Support for an op would not give a device another inference type, nor a size to an op that has none.
        let is_lacking = |&op: &OpIndex| {
            let choices = &problem.choices[op];
            choices.iter().all(|choice| !device.instances.contains(&choice.device))
                && choices.iter().any(|choice| device.allows(choice.inference_type))
                && annotation.unpriced.binary_search(&op).is_err()
        };
        let all: Vec<OpIndex> = problem.ops().filter(is_lacking).collect();
        let mut by_kind: BTreeMap<Text, Vec<OpIndex>> = BTreeMap::new();
        for &op in all.iter() {
            by_kind.entry(priced.program[annotation.ops[op]].written_kind().clone()).or_default().push(op)
        }
        let is_of_several_kinds = by_kind.len() > 1;
        let device = device.instances[0];
        for (kind, ops) in by_kind {
            blockers.push(Blocker { kind: Some(kind), device, ops, saving: None });
        }
        if is_of_several_kinds {
            blockers.push(Blocker { kind: None, device, ops: all, saving: None });
        }
    }
    let saving = |blocker: &Blocker| {
        let device = priced.cost_model.kind(blocker.device);
        let Outcome::Found(better) = again.solve(|| supporting(problem, device, &blocker.ops))? else { return None };
        let saving = cost - better.cost;
        let was_cut_short = matches!(better.stop, Stop::TimeLimit | Stop::Interrupted);
        if was_cut_short && saving <= TOLERANCE * cost { None } else { Some(saving) }
    };
    let savings: Vec<Option<f64>> = blockers.par_iter().map(saving).collect();
    for (blocker, saving) in blockers.iter_mut().zip(savings) {
        blocker.saving = saving;
    }
    blockers.retain(|blocker| blocker.saving.is_none_or(|saving| saving > TOLERANCE * cost));
    blockers.sort_by_key(|blocker| (blocker.kind.is_none(), Reverse(blocker.saving.map(OrderedFloat))));
    blockers
}

/// No rule prices these ops on the device. They are taken to gain as much there as the ops that it does support.
fn supporting(problem: &Problem, device: &DeviceKind, ops: &[OpIndex]) -> Problem {
    let host = problem.machine.host;
    let mut there = 0.0;
    let mut on_host = 0.0;
    for op in problem.ops() {
        if let (Some(own), Some(hosts)) = (problem.least_cost(op, device.instances[0]), problem.least_cost(op, host)) {
            there += own;
            on_host += hosts;
        }
    }
    let mut choices: IdVec<OpIndex, Vec<Choice>> =
        problem.choices.entries().map(|(_, choices)| choices.to_vec()).collect();
    for &op in ops {
        let allowed = || problem.choices[op].iter().filter(|choice| device.allows(choice.inference_type));
        let Some(&like) = allowed().find(|choice| choice.device == host).or(allowed().next()) else {
            continue;
        };
        let cost = like.cost * if on_host > 0.0 && like.device == host { there / on_host } else { 1.0 };
        choices[op].extend(device.instances.iter().map(|&device| Choice { device, cost, rewritten: false, ..like }));
        choices[op].sort_by_key(|choice| choice.device);
    }
    Problem { choices: choices.iter().cloned().collect::<Lists<_, _>>(), ..problem.clone() }
}

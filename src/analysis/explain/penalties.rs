//! The price of forcing an op onto a device, with all else placed anew.

use opplace_arena::{Id, IdVec, Lists};
use opplace_solver::problem::{Choices, DeviceId, OpIndex, Pin, Placement, Problem};
use opplace_solver::solve::{Outcome, Solution, forcing};
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::Again;

/// Costing each move alone is quadratic. This many ops times questions take a few seconds.
const MAX_ALONE: usize = 30_000_000;

/// What the best such placement costs more than the answer lies between these two.
#[derive(Clone, Copy, Debug)]
pub struct Penalty {
    pub least: f64,
    /// Infinite while no such placement has been found.
    pub most: f64,
}

impl Penalty {
    pub fn exact(self) -> Option<f64> {
        (self.least == self.most).then_some(self.most)
    }
}

/// For each of `ops`, each other device. It has no price where no legal placement has the op there.
pub fn of(
    problem: &Problem,
    solution: &Solution,
    ops: &[OpIndex],
    again: &Again,
) -> Lists<OpIndex, (DeviceId, Option<Penalty>)> {
    let known = forcing(problem);
    let choices = &solution.placement.choices;
    let excess =
        |cost: f64| Some(cost - solution.cost).filter(|excess| excess.abs() > 1e-9 * solution.cost).unwrap_or(0.0);
    let penalty = |least: f64, most: f64| {
        least
            .is_finite()
            .then(|| Penalty { least: excess(least.max(solution.lower_bound).min(most)), most: excess(most) })
    };
    let mut is_asked = IdVec::<OpIndex, bool>::filled(false, problem.op_count());
    for &op in ops.iter() {
        is_asked[op] = true;
    }
    let first = |op: OpIndex, device: DeviceId| {
        let least = known.least[op][device.index()];
        (device, penalty(least, if known.is_exact { least } else { f64::INFINITY }))
    };
    let others = |op: OpIndex| {
        problem
            .machine
            .devices
            .ids()
            .filter(|&id| is_asked[op] && id != choices[op].device)
            .map(|id| first(op, id))
            .collect::<Vec<_>>()
    };
    let mut penalties: Lists<OpIndex, _> = problem.ops().map(others).collect();
    let twin = |device: DeviceId| known.first_twins[device];
    let open = penalties.pairs().filter(|(_, (_, penalty))| !known.is_exact && penalty.is_some());
    let mut questions: Vec<(OpIndex, DeviceId)> = open.map(|(op, (device, _))| (op, twin(*device))).collect();
    // If time runs out, the ops that matter most have had theirs.
    questions.sort_by(|a, b| choices[b.0].cost.total_cmp(&choices[a.0].cost).then(a.cmp(b)));
    questions.dedup();
    let is_loose = loose_ops(problem);
    let has_time_for_all = questions.len() * problem.op_count() <= MAX_ALONE;
    let answer = |(op, device): (OpIndex, DeviceId)| {
        let least = known.least[op][device.index()];
        if twin(choices[op].device) == device {
            return Some((op, device, penalty(least, solution.cost)));
        }
        let alone = || if is_loose[op] && has_time_for_all { moved_alone(problem, choices, op, device) } else { None };
        let pins = || problem.pins.iter().cloned().chain([Pin { op, devices: vec![device] }]).collect();
        match again.solve(|| Problem { pins: pins(), ..problem.clone() }) {
            Some(Outcome::Found(forced)) => Some((op, device, penalty(forced.lower_bound.max(least), forced.cost))),
            Some(Outcome::Infeasible) => Some((op, device, None)),
            Some(Outcome::Unknown(_)) | None => Some((op, device, penalty(least, alone()?))),
        }
    };
    for (op, device, penalty) in questions.into_iter().par_bridge().filter_map(answer).collect::<Vec<_>>() {
        for entry in penalties[op].iter_mut().filter(|entry| twin(entry.0) == device) {
            entry.1 = penalty;
        }
    }
    penalties
}

/// The ops that can move without any other.
fn loose_ops(problem: &Problem) -> IdVec<OpIndex, bool> {
    let mut is_loose = IdVec::filled(!problem.goal.counts_calls(), problem.op_count());
    let nested = problem.ops().filter_map(|op| Some([op, problem.parent(op)?])).flatten();
    for op in nested.chain(problem.colocations.iter().flatten().copied()) {
        is_loose[op] = false;
    }
    is_loose
}

/// What it costs to move one op and leave the rest, which no best placement with it there can pass.
fn moved_alone(problem: &Problem, choices: &Choices, op: OpIndex, device: DeviceId) -> Option<f64> {
    let mut moved = choices.clone();
    moved[op] = *problem.cheapest_choices(op).find(|choice| choice.device == device)?;
    Some(problem.cost_of(&Placement::grouped(problem, moved)))
}

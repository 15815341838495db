//! The optimum of a tiny problem, by trying every choice and every grouping.

use crate::arena::{Id, IdVec};
use crate::problem::{Breakdown, Choices, DeviceId, OpIndex, Problem};

/// Infinite where no placement is legal.
pub fn brute_force(problem: &Problem) -> f64 {
    let mut best = f64::INFINITY;
    for mut number in 0..problem.ops().map(|op| problem.choices[op].len()).product() {
        let digit = |op: OpIndex| {
            let (choices, position) = (&problem.choices[op], number);
            number /= choices.len();
            choices[position % choices.len()]
        };
        let choices: Choices = problem.ops().map(digit).collect();
        let is_pinned = problem.pins.iter().all(|pin| pin.devices.contains(&choices[pin.op].device));
        let is_colocated = problem
            .colocations
            .iter()
            .all(|group| group.iter().all(|&op| choices[op].device == choices[group[0]].device));
        let is_held = problem.ops().all(|op| {
            problem.holder(op, &choices).is_none_or(|holder| choices[holder].target() == choices[op].target())
        });
        if is_pinned && is_colocated && is_held {
            let held = problem
                .ops()
                .filter(|&op| problem.holder(op, &choices).is_some())
                .fold(0, |set, op| set | 1 << op.index());
            let cost = Breakdown::without_launches(problem, &choices).total();
            launch(problem, &choices, held, cost, &mut problem.machine.per_device(0), &mut best);
        }
    }
    best
}

/// Tries every set of like ops that could run next. `done` is a set of ops.
fn launch(
    problem: &Problem,
    choices: &Choices,
    done: u32,
    cost: f64,
    counts: &mut IdVec<DeviceId, usize>,
    best: &mut f64,
) {
    let all = (1u32 << problem.op_count()) - 1;
    if cost >= *best || done == all {
        *best = best.min(cost);
        return;
    }
    for set in (1..=all).rev().filter(|set| set & done == 0) {
        let (first, mut ops) =
            (OpIndex::new(set.trailing_zeros() as usize), problem.ops().filter(|op| set >> op.index() & 1 == 1));
        let is_ready =
            |op: OpIndex| problem.predecessors[op].iter().all(|before| (done | set) >> before.index() & 1 == 1);
        let (id, device) = (choices[first].device, &problem.machine.devices[choices[first].device]);
        if device.max_subgraphs.is_none_or(|cap| counts[id] < cap)
            && ops.all(|op| {
                choices[op].target() == choices[first].target()
                    && problem.scope_of[op] == problem.scope_of[first]
                    && is_ready(op)
            })
        {
            counts[id] += 1;
            launch(problem, choices, done | set, cost + device.launch * problem.frequency(first), counts, best);
            counts[id] -= 1;
        }
    }
}

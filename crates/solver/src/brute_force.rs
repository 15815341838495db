//! The optimum of a tiny problem, by trying every choice and every grouping.

use opplace_arena::{Id, IdVec};

use crate::problem::{Breakdown, Calls, Choices, DeviceId, Goal, Grouping, OpIndex, Placement, Problem};

/// Infinite where no placement is legal.
pub fn brute_force(problem: &Problem) -> f64 {
    let mut best = f64::INFINITY;
    for mut number in 0..problem.ops().map(|op| problem.choices[op].len()).product() {
        let digit = |op: OpIndex| {
            let choices = &problem.choices[op];
            let position = number;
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
            match problem.goal == Goal::default() {
                true => launch(problem, &choices, held, cost, &mut problem.machine.per_device(0), &mut best),
                false if cost.is_finite() => best = best.min(under_goal(problem, &choices, held, &mut Vec::new())),
                false => {}
            }
        }
    }
    best
}

/// Tries every series of subgraphs for the least latency. `done` is a set of ops.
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
    for set in next_sets(problem, choices, done) {
        let first = OpIndex::new(set.trailing_zeros() as usize);
        let id = choices[first].device;
        let device = &problem.machine.devices[choices[first].device];
        if device.max_subgraphs.is_none_or(|cap| counts[id] < cap) {
            counts[id] += 1;
            launch(problem, choices, done | set, cost + device.launch * problem.frequency(first), counts, best);
            counts[id] -= 1;
        }
    }
}

/// Tries every series of subgraphs that can follow `sets`, and costs each in full.
fn under_goal(problem: &Problem, choices: &Choices, done: u32, sets: &mut Vec<u32>) -> f64 {
    if problem.goal.counts_calls() {
        return Calls::new(problem).placement(choices.clone()).map_or(f64::INFINITY, |calls| problem.cost_of(&calls));
    }
    let Some(first) = problem.ops().filter(|op| done >> op.index() & 1 == 0).min_by_key(|&op| problem.scope_of[op])
    else {
        let rank = |op: OpIndex| sets.iter().position(|set| set >> op.index() & 1 == 1).unwrap_or(op.index());
        return problem.cost_of(&Placement::numbered(
            problem,
            choices.clone(),
            &Grouping::from_ranks(&problem.scope_of, rank),
        ));
    };
    let in_scope = |set: &u32| problem.scope_of[OpIndex::new(set.trailing_zeros() as usize)] == problem.scope_of[first];
    next_sets(problem, choices, done).filter(in_scope).fold(f64::INFINITY, |best, set| {
        sets.push(set);
        let cost = under_goal(problem, choices, done | set, sets);
        sets.pop();
        best.min(cost)
    })
}

/// Every set of like ops that could run next.
fn next_sets(problem: &Problem, choices: &Choices, done: u32) -> impl Iterator<Item = u32> {
    (1..1u32 << problem.op_count()).rev().filter(move |set| set & done == 0).filter(move |set| {
        let first = OpIndex::new(set.trailing_zeros() as usize);
        let is_ready =
            |op: OpIndex| problem.predecessors[op].iter().all(|before| (done | set) >> before.index() & 1 == 1);
        let fits = |op: OpIndex| {
            choices[op].target() == choices[first].target()
                && problem.scope_of[op] == problem.scope_of[first]
                && is_ready(op)
        };
        problem.ops().filter(|op| set >> op.index() & 1 == 1).all(fits)
    })
}

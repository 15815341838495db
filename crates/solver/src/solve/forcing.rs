//! What can be said at once about forcing any one op onto any one device.

use opplace_arena::{Id, IdVec, Lists};

use super::candidates::Candidates;
use super::elimination::Plan;
use super::factors::FactorGraph;
use super::search::twin_sets;
use crate::problem::{DeviceId, OpIndex, Problem};

pub struct Forcing {
    /// For each op and device, the least that a placement can cost with the op there. Infinite where it plainly cannot
    /// be.
    pub least: Lists<OpIndex, f64>,
    /// Whether some placement reaches each of those.
    pub is_exact: bool,
    /// For each device, the first of its twins. Forcing an op onto any of them costs the same.
    pub first_twins: IdVec<DeviceId, DeviceId>,
}

/// One pass back over the tables of an elimination gives every op's answer. Limits make them bounds.
pub fn forcing(problem: &Problem) -> Forcing {
    let mut least: Lists<OpIndex, f64> =
        problem.ops().map(|_| problem.machine.devices.iter().map(|_| f64::INFINITY)).collect();
    let priced = problem.rates().apply(problem.clone());
    let mut first_twins: IdVec<DeviceId, DeviceId> = problem.machine.devices.ids().collect();
    let Some(candidates) = Candidates::of(&priced) else { return Forcing { least, is_exact: true, first_twins } };
    for set in Candidates::of(problem).iter().flat_map(|own| twin_sets(problem, own)) {
        for &id in set.iter() {
            first_twins[id] = set[0];
        }
    }
    let is_sum = problem.goal.is_sum();
    let graph = is_sum.then(|| FactorGraph::new(&priced, &candidates));
    let solved = graph.as_ref().and_then(|graph| {
        let plan = Plan::new(graph, 1_000_000 + 2000 * problem.op_count() as u64)?;
        let mut values = graph.values.clone();
        Some((plan.minimise(&mut values), plan.regrets(&values)))
    });
    for op in problem.ops() {
        for (label, choice) in candidates[op].iter().enumerate() {
            let entry = &mut least[op][choice.device.index()];
            *entry = entry.min(solved.as_ref().map_or(0.0, |(total, regrets)| total + regrets[op.index()][label]));
        }
    }
    Forcing {
        least,
        first_twins,
        is_exact: solved.is_some()
            && graph.is_some_and(|graph| !graph.is_loose)
            && !problem.machine.has_limits()
            && problem.goal.max_latency().is_none(),
    }
}

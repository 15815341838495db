//! What can be said at once about forcing any one op onto any one device.

use opplace_arena::{Id, IdVec, Lists};

use super::candidates::Candidates;
use super::elimination::Elimination;
use super::factors::FactorGraph;
use super::search::twin_sets;
use crate::problem::{DeviceId, OpIndex, Problem};

/// The most entries that elimination may take: so many for any graph, and so many more for each op. It runs only once
/// here, so it may take more than in a search.
const ENTRIES_FOR_ANY: u64 = 1_000_000;
const ENTRIES_PER_OP: u64 = 2_000;

/// Bounds on what it costs to force each op onto each device.
pub struct Forcing {
    /// For each op and device, the least that a placement can cost with the op there. Infinite where it plainly cannot
    /// be.
    pub least: Lists<OpIndex, f64>,
    /// Whether some placement reaches each of those.
    pub is_exact: bool,
    /// For each device, the first of its twins. Forcing an op onto any of them costs the same.
    pub first_twins: IdVec<DeviceId, DeviceId>,
}

/// One pass back over the tables of an elimination gives every op's answer. Limits make those answers bounds. Under a
/// goal that is no sum, or on a graph that is too wide to eliminate, the bounds are zero.
pub fn forcing(problem: &Problem) -> Forcing {
    let devices = &problem.machine.devices;
    let mut least: Lists<OpIndex, f64> = problem.ops().map(|_| devices.iter().map(|_| f64::INFINITY)).collect();
    let first_twins = first_twins(problem);
    let scaled = problem.rates().apply(problem.clone());
    let Some(candidates) = Candidates::of(&scaled) else { return Forcing { least, is_exact: true, first_twins } };

    let eliminated = if problem.goal.is_sum() { Eliminated::of(&scaled, &candidates) } else { None };
    for op in problem.ops() {
        for (label, choice) in candidates[op].iter().enumerate() {
            let forced = eliminated.as_ref().map_or(0.0, |solved| solved.total + solved.regrets[op.index()][label]);
            let entry = &mut least[op][choice.device.index()];
            *entry = entry.min(forced);
        }
    }
    let has_limits = problem.machine.has_limits() || problem.goal.max_latency().is_some() || problem.offload.is_some();
    let is_exact = !has_limits && eliminated.is_some_and(|solved| !solved.is_loose);
    Forcing { least, is_exact, first_twins }
}

fn first_twins(problem: &Problem) -> IdVec<DeviceId, DeviceId> {
    let mut firsts: IdVec<DeviceId, DeviceId> = problem.machine.devices.ids().collect();
    // The cards of a language model differ by their places in the line.
    if problem.offload.is_none()
        && let Some(candidates) = Candidates::of(problem)
    {
        for twins in twin_sets(problem, &candidates) {
            for &id in &twins {
                firsts[id] = twins[0];
            }
        }
    }
    firsts
}

/// The optimum without limits.
struct Eliminated {
    total: f64,
    /// For each op and label, how much forcing that adds to the total.
    regrets: Lists<usize, f64>,
    /// Whether the tables only bound the cost from below.
    is_loose: bool,
}

impl Eliminated {
    fn of(problem: &Problem, candidates: &Candidates) -> Option<Self> {
        let mut graph = FactorGraph::new(problem, candidates);
        let elimination = Elimination::new(&graph, ENTRIES_FOR_ANY + ENTRIES_PER_OP * problem.op_count() as u64)?;
        let total = elimination.minimise(&mut graph.values);
        Some(Self { total, regrets: elimination.regrets(&graph.values), is_loose: graph.is_loose })
    }
}

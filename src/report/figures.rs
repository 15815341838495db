//! The figures of a placement that several reports show.

use std::collections::BTreeMap;

use opplace_arena::IdVec;
use opplace_solver::problem::{Breakdown, DeviceId, OpIndex, Problem, Step, TensorId};
use opplace_solver::solve::Solver;

use super::language::usual_label;
use crate::stages::Plan;

/// A simple strategy that a plan is compared with.
pub struct Baseline {
    /// What the JSON calls it.
    pub key: &'static str,
    /// What tables and pages call it.
    pub label: &'static str,
    /// `None` if it has no legal form.
    pub cost: Option<f64>,
}

/// Those that apply to the plan's input and goal.
pub fn baselines(plan: &Plan) -> Vec<Baseline> {
    let costs = plan.baselines;
    let greedy = plan.priced.served.as_deref().map_or("greedy", usual_label);
    let mut all = vec![
        Baseline { key: "host", label: "host only", cost: costs.host },
        Baseline { key: "greedy", label: greedy, cost: costs.greedy },
    ];
    if Solver::Heft.suits(plan.problem().goal) {
        all.push(Baseline { key: "heft", label: "HEFT", cost: costs.heft });
    }
    if plan.priced.has_given {
        all.push(Baseline { key: "given", label: "as given", cost: costs.given });
    }
    all
}

/// One hop of one tensor, over all the times that it is made.
pub struct Transfer {
    pub tensor: TensorId,
    pub from: DeviceId,
    pub to: DeviceId,
    pub cost: f64,
}

pub fn transfers(plan: &Plan) -> Vec<Transfer> {
    let mut transfers = Vec::new();
    plan.problem().steps(&plan.placement().choices, |tensor, step, cost| {
        if let Step::Hop(from, to) = step {
            transfers.push(Transfer { tensor, from, to, cost });
        }
    });
    // A tensor leaves for the host before it goes on from there.
    let host = plan.priced.cost_model.machine.host;
    transfers.sort_by_key(|transfer| (transfer.tensor, transfer.from == host));
    transfers
}

/// Over all hops of one inference. A workload's tensors have no size.
pub fn bytes_moved(plan: &Plan) -> Option<f64> {
    let problem = plan.problem();
    let tensors = transfers(plan).into_iter().map(|each| &problem.tensors[each.tensor]);
    plan.priced.units().tensor_bytes(tensors.fold(0.0, |sum, tensor| sum + tensor.bytes * tensor.frequency))
}

/// By what share the answer could at most be above the optimum. It is rounded up, since it is a promise.
pub fn excess_percent(plan: &Plan) -> f64 {
    (1e4 * (plan.solution.cost / plan.solution.lower_bound - 1.0)).ceil() / 100.0
}

/// From this excess on, a share is easily misread, and the answer is given as a multiple of the bound.
pub const LARGE_EXCESS_PERCENT: f64 = 10.0;

/// The answer as a multiple of its bound, rounded up.
pub fn times_bound(plan: &Plan) -> f64 {
    (100.0 * plan.solution.cost / plan.solution.lower_bound).ceil() / 100.0
}

/// A link that carries something, with how long it is busy in one inference.
pub struct LinkLoad {
    pub from: DeviceId,
    pub to: DeviceId,
    pub load: f64,
}

pub fn link_loads(plan: &Plan) -> Vec<LinkLoad> {
    let mut loads = BTreeMap::new();
    for Transfer { from, to, cost, .. } in transfers(plan) {
        *loads.entry((from, to)).or_insert(0.0) += cost;
    }
    loads.into_iter().map(|((from, to), load)| LinkLoad { from, to, load }).collect()
}

/// Each op that makes a tensor, with each op that reads it, once.
pub fn edges(problem: &Problem) -> Vec<(OpIndex, OpIndex)> {
    let mut edges: Vec<_> = problem
        .readers
        .pairs()
        .filter_map(|(tensor, &reader)| Some((problem.tensors[tensor].producer?, reader)))
        .collect();
    edges.sort_unstable();
    edges.dedup();
    edges.retain(|(from, to)| from != to);
    edges
}

/// The devices that have a load, with it. A pipeline's are in the order of its stages, and a host that both opens and
/// closes it comes first.
pub fn stages(plan: &Plan) -> Vec<(DeviceId, Breakdown)> {
    let problem = plan.problem();
    let placement = plan.placement();
    let loads = placement.loads(problem);
    let counts = placement.subgraph_counts(problem);
    let line = problem.line_of_stages(&placement.choices).unwrap_or_default();
    let mut stages: Vec<(DeviceId, Breakdown)> = Vec::new();
    for id in line.into_iter().chain(loads.ids()) {
        if (counts[id] > 0 || loads[id].total() > 0.0) && stages.iter().all(|&(listed, _)| listed != id) {
            stages.push((id, loads[id]));
        }
    }
    stages
}

/// What one device is given to do and to hold.
#[derive(Clone, Default, serde::Serialize)]
pub struct Usage {
    pub ops: usize,
    pub subgraphs: usize,
    pub compute: f64,
    pub weights: f64,
    /// State that lasts from one inference to the next, such as a decoder's cache.
    #[serde(rename = "cache")]
    pub state: f64,
    pub peak_activations: f64,
}

pub fn usages(plan: &Plan) -> Vec<Usage> {
    let problem = plan.problem();
    let placement = plan.placement();
    let held = plan.priced.annotation.held(&placement.choices);
    let subgraphs = placement.subgraph_counts(problem);
    let peaks = placement.peak_activations(problem);
    let usage = |id: DeviceId| Usage {
        subgraphs: subgraphs[id],
        weights: held[id].weights,
        state: held[id].state,
        peak_activations: plan.priced.units().tensor_bytes(peaks[id]).unwrap_or(0.0),
        ..Usage::default()
    };
    let mut usages: IdVec<DeviceId, Usage> = problem.machine.devices.ids().map(usage).collect();
    for (op, choice) in placement.choices.entries() {
        usages[choice.device].ops += 1;
        usages[choice.device].compute += plan.outlined.op_times[op];
    }
    usages.to_vec()
}

//! The figures of a placement that several reports show.

use opplace_arena::IdVec;
use opplace_solver::problem::{Breakdown, DeviceId, OpIndex, Problem, Step, TensorId};
use opplace_solver::solve::Solver;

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
    let mut all = vec![
        Baseline { key: "host", label: "host only", cost: costs.host },
        Baseline { key: "greedy", label: "greedy", cost: costs.greedy },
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

/// How far the answer can at most be from the optimum. It is rounded up, since it is a promise.
pub fn gap_percent(plan: &Plan) -> f64 {
    (1e4 * plan.solution.gap()).ceil() / 100.0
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

/// The devices that have ops, with their loads. A pipeline's are in the order of its stages.
pub fn stages(plan: &Plan) -> Vec<(DeviceId, Breakdown)> {
    let problem = plan.problem();
    let placement = plan.placement();
    let loads = placement.loads(problem);
    let counts = placement.subgraph_counts(problem);
    let order = problem.stage_order(&placement.choices).unwrap_or_else(|| loads.ids().collect());
    order.into_iter().filter(|&id| counts[id] > 0).map(|id| (id, loads[id])).collect()
}

/// What one device is given to do and to hold.
#[derive(Clone, Default, serde::Serialize)]
pub struct Usage {
    pub ops: usize,
    pub subgraphs: usize,
    pub compute: f64,
    pub weights: f64,
    pub peak_activations: f64,
}

pub fn usages(plan: &Plan) -> Vec<Usage> {
    let problem = plan.problem();
    let placement = plan.placement();
    let weights = problem.weights_held(&placement.choices);
    let subgraphs = placement.subgraph_counts(problem);
    let peaks = placement.peak_activations(problem);
    let usage = |id: DeviceId| Usage {
        subgraphs: subgraphs[id],
        weights: weights[id],
        peak_activations: plan.priced.units().tensor_bytes(peaks[id]).unwrap_or(0.0),
        ..Usage::default()
    };
    let mut usages: IdVec<DeviceId, Usage> = problem.machine.devices.ids().map(usage).collect();
    for choice in placement.choices.iter() {
        usages[choice.device].ops += 1;
        usages[choice.device].compute += choice.cost;
    }
    usages.to_vec()
}

//! The best views, by stating TAC's costs as a placement problem.
//!
//! Each target is a device, each call an op, and each edge a tensor with one reader. A hop costs a tensor's frequency
//! times `latency + bytes / bandwidth`. So with the edge's transfer as the frequency and its conversion as frequency
//! times bytes, a latency of one or zero turns the first on or off, and a bandwidth of one or infinity the second.

use opplace_arena::{Id, IdVec, Lists};
use opplace_graph::ir::Module;
use opplace_graph::source::Fallible;
use opplace_solver::problem::{Choice, Device, DeviceId, Link, Machine, OpIndex, Problem, Scope, Tensor};
use opplace_solver::solve::{Options, Outcome, Stop, solve};

use super::{Graph, Node, Picks, UNKNOWN_COST, converts};
use crate::compat::tac::Target;

/// Gives a lower bound too if the time limit came before the proof. Calls stay as they are unless a change pays.
pub fn pick(module: &Module, graph: &Graph) -> Fallible<(Picks, Option<f64>)> {
    let mut targets: Vec<&Target> = Vec::new();
    for view in graph.nodes.iter().flat_map(|node| &node.views) {
        if !targets.contains(&&view.target) {
            targets.push(&view.target);
        }
        if targets.len() > Machine::MAX_DEVICES {
            return Err(module
                .error(view.function, format!("the views are over the limit of {} targets", Machine::MAX_DEVICES)));
        }
    }
    if targets.is_empty() {
        return Ok((Picks::new(), None));
    }
    let problem = problem(graph, &targets, own_costs(module, graph)?);
    let (Outcome::Found(solution), _) = solve(&problem, &Options { gap: 0.0, ..Options::default() }) else {
        return Err(module.error(module.root, "no views were picked within the time limit"));
    };
    let view = |(node, choice): (&Node, &Choice)| {
        node.views.iter().position(|view| view.target == *targets[choice.device.index()])
    };
    let picks: Picks = graph.nodes.iter().zip(solution.placement.choices.iter()).filter_map(view).collect();
    let total = graph.total(&picks);
    let lower_bound = (solution.stop != Stop::Optimal).then_some(total - (solution.cost - solution.lower_bound));
    Ok((graph.current().filter(|current| graph.total(current) <= total).unwrap_or(picks), lower_bound))
}

/// Each view's cost, with the penalty on its edges to or from an unknown inference type. Links cannot carry that too,
/// so it is charged at one end, which needs the other end to have no choice in the matter.
fn own_costs(module: &Module, graph: &Graph) -> Fallible<Vec<Vec<f64>>> {
    let mut costs: Vec<Vec<f64>> =
        graph.nodes.iter().map(|node| node.views.iter().map(|view| view.cost).collect()).collect();
    let is_settled =
        |node: &Node| node.views.iter().all(|view| converts(&view.target, &node.views[0].target).is_some());
    for (reader, edge) in
        graph.nodes.iter().enumerate().flat_map(|(index, node)| node.edges.iter().map(move |edge| (index, edge)))
    {
        let ends = [[reader, edge.producer], [edge.producer, reader]]
            .into_iter()
            .find(|ends| is_settled(&graph.nodes[ends[0]]));
        let Some([settled, charged]) = ends else {
            let message = "this call and one that it reads both have views of known and of unknown inference types";
            return Err(module
                .error(graph.nodes[reader].call, message)
                .help("give each view its `tac.inference_type`"));
        };
        for (cost, view) in costs[charged].iter_mut().zip(&graph.nodes[charged].views) {
            *cost += converts(&view.target, &graph.nodes[settled].views[0].target).map_or(UNKNOWN_COST.into(), |_| 0.0);
        }
    }
    Ok(costs)
}

fn problem(graph: &Graph, targets: &[&Target], costs: Vec<Vec<f64>>) -> Problem {
    let device = |(index, target): (usize, &&Target)| {
        let name = arcstr::format!("{}_{index}", target.device);
        Device { kind: name.clone(), name, ..Device::default() }
    };
    let mut machine = Machine::new(targets.iter().enumerate().map(device).collect(), DeviceId::default());
    for (from, to) in machine.devices.ids().flat_map(|from| (0..targets.len()).map(move |to| (from, DeviceId::new(to))))
    {
        let a = targets[from.index()];
        let b = targets[to.index()];
        let bandwidth = if converts(a, b) == Some(true) { 1.0 } else { f64::INFINITY };
        machine.connect(from, to, Link { latency: (a.device != b.device).into(), bandwidth, power: None });
    }
    let count = graph.nodes.len();
    let mut problem = Problem {
        machine,
        own_weights: IdVec::filled(0.0, count),
        predecessors: Lists::from_pairs(count, std::iter::empty()),
        ..Problem::default()
    };
    let scope = problem.scopes.push(Scope { parent: None, frequency: 1.0 });
    for (node, costs) in graph.nodes.iter().zip(costs) {
        // The solvers take no negative cost.
        let least = costs.iter().copied().fold(f64::INFINITY, f64::min);
        let choice = |(index, target): (usize, &&Target)| {
            let view = node.views.iter().position(|view| view.target == **target)?;
            Some(Choice { device: DeviceId::new(index), cost: costs[view] - least, ..Choice::default() })
        };
        problem.choices.push(targets.iter().enumerate().filter_map(choice));
        let op = problem.scope_of.push(scope);
        for edge in &node.edges {
            let producer = Some(OpIndex::new(edge.producer));
            let frequency = edge.transfer();
            problem.tensors.push(Tensor {
                producer,
                frequency,
                bytes: edge.conversion() / frequency,
                ..Tensor::default()
            });
            problem.readers.push([op]);
        }
    }
    problem
}

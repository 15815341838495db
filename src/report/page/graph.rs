//! The data of a page's graph: its lanes, subgraphs, ops and edges.

use foldhash::HashMap;
use opplace_arena::{Id, IdVec};
use opplace_solver::problem::{Goal, OpIndex};
use serde::Serialize;

use crate::analysis::explain::Explanation;
use crate::report::explain::{devices_name, penalty_text};
use crate::report::figures::edges;
use crate::report::kernels::kernel_remarks;
use crate::report::names::{runs, shortened};
use crate::stages::Plan;

#[derive(Serialize)]
pub struct Graph<'a> {
    lanes: Vec<Lane<'a>>,
    subgraphs: Vec<Subgraph<'a>>,
    ops: Vec<Op<'a>>,
    edges: Vec<[usize; 2]>,
    /// The texts that ops repeat, which they give by number. That keeps a large page small.
    texts: Vec<String>,
}

/// One for each device.
#[derive(Serialize)]
struct Lane<'a> {
    name: &'a str,
    /// Under throughput, its whole load. Its subgraphs' times leave out its transfers.
    about: Option<String>,
}

#[derive(Serialize)]
struct Subgraph<'a> {
    name: &'a str,
    device: usize,
    cost: String,
    /// How often it runs, unless that is once.
    runs: String,
}

/// As a list: its name, its name in tables, its kind, its subgraph, its cost as a figure and as text, where else it
/// could be, what its kernel is, and the names of its results that are not its own.
type Op<'a> = (&'a str, Option<String>, usize, usize, f32, usize, Vec<Elsewhere>, Option<String>, Vec<String>);

/// As a list: the device, and then the numbers of the texts for its name, the op's own cost there, the reason, the price and
/// the cause.
type Elsewhere = [usize; 6];

#[derive(Default)]
struct Texts {
    all: Vec<String>,
    numbers: HashMap<String, usize>,
}

impl Texts {
    fn number(&mut self, text: String) -> usize {
        *self.numbers.entry(text).or_insert_with_key(|text| {
            self.all.push(text.clone());
            self.all.len() - 1
        })
    }
}

pub fn graph(explanation: &Explanation) -> Graph<'_> {
    let plan = &explanation.plan;
    let problem = plan.problem();
    let placement = plan.placement();
    let units = plan.priced.units();
    let rates = problem.rates();
    let mut remarks = kernel_remarks(plan);
    let mut texts = Texts::default();
    let mut results = IdVec::<OpIndex, Vec<String>>::filled(Vec::new(), problem.op_count());
    for (id, tensor) in problem.tensors.entries() {
        let name = plan.priced.program.value_name(plan.priced.annotation.values[id]).to_string();
        if let Some(op) = tensor.producer.filter(|&op| plan.priced.op(op).name().as_str() != name) {
            results[op].push(name);
        }
    }
    let mut ops = Vec::new();
    for index in problem.ops() {
        let op = plan.priced.op(index);
        let cost = plan.outlined.op_times[index] * rates.devices[placement.choices[index].device];
        ops.push((
            op.name().as_str(),
            Some(shortened(op.name())).filter(|short| short != op.name().as_str()),
            texts.number(op.written_kind().to_string()),
            placement.subgraph_of[index].index(),
            cost as f32,
            texts.number(units.cost(cost)),
            elsewhere(explanation, index, &mut texts),
            remarks.remove(&index),
            std::mem::take(&mut results[index]),
        ));
    }
    let mut subgraphs = Vec::new();
    for (id, subgraph) in placement.subgraphs.entries() {
        let (device, _) = subgraph.target;
        subgraphs.push(Subgraph {
            name: plan.outlined.names[id].as_str(),
            device: device.index(),
            cost: units.cost(plan.outlined.costs[id] * rates.devices[device]),
            runs: runs(problem.scopes[subgraph.scope].frequency),
        });
    }
    let edges = edges(problem).into_iter().map(|(from, to)| [from.index(), to.index()]).collect();
    Graph { lanes: lanes(plan), subgraphs, ops, edges, texts: texts.all }
}

fn elsewhere(explanation: &Explanation, op: OpIndex, texts: &mut Texts) -> Vec<Elsewhere> {
    let units = explanation.plan.priced.units();
    let mut all = Vec::new();
    for each in &explanation.alternatives[op] {
        all.push([
            each.device.index(),
            texts.number(devices_name(explanation, op, each)),
            texts.number(each.own_cost.map(|cost| units.cost(cost)).unwrap_or_default()),
            texts.number(each.reason.name().into()),
            texts.number(each.penalty.map(|penalty| penalty_text(units, penalty)).unwrap_or_default()),
            texts.number(each.cause.to_string()),
        ]);
    }
    all
}

fn lanes(plan: &Plan) -> Vec<Lane<'_>> {
    let problem = plan.problem();
    let mut lanes: Vec<Lane> =
        problem.machine.devices.iter().map(|each| Lane { name: &each.name, about: None }).collect();
    if matches!(problem.goal, Goal::Throughput { .. }) {
        for (lane, load) in lanes.iter_mut().zip(&plan.placement().loads(problem)) {
            let mark = if load.total() == plan.solution.cost { ", the bottleneck" } else { "" };
            lane.about = Some(format!("load {}{mark}", plan.priced.units().time(load.total())));
        }
    }
    lanes
}

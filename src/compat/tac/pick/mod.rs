//! `tfl-pick-subgraphs`: one view for each call, by TAC's costs for views and for the edges between calls.

mod one_step;
mod optimal;
#[cfg(test)]
mod tests;

use foldhash::{HashMap, HashSet};
use opplace_graph::ir::{Module, OpId, RETURN, Type, keys};
use opplace_graph::source::{Fallible, Severity, Text};
use opplace_solver::problem::InferenceType::{Float, Hybrid};

use super::Target;
use super::hardware::UNKNOWN_COST;
use crate::compat::Context;
use crate::keyword::Keyword;

// TAC's fixed costs for an edge between two calls.
const COST_PER_TRANSFER: f64 = 10.0;
const COST_PER_BYTE: f64 = 5.0;
const COST_PER_CONVERTED_ELEMENT: f64 = 2.0;

/// How one view of each subgraph is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Picker {
    /// The views that cost least in all.
    #[default]
    Optimal,
    /// TAC's own, which looks back one step.
    Tac,
}

impl Keyword for Picker {
    const WHAT: &str = "picker";

    fn all() -> Vec<Self> {
        vec![Self::Optimal, Self::Tac]
    }

    fn word(self) -> &'static str {
        match self {
            Self::Optimal => "optimal",
            Self::Tac => "tac",
        }
    }
}

/// The calls that have an interface, in program order, and the tensors that pass between them.
struct CallGraph {
    nodes: Vec<Node>,
}

/// One call, and the views that it may use.
#[derive(Default)]
struct Node {
    call: OpId,
    /// In module order.
    views: Vec<View>,
    /// The view that it calls now.
    current: Option<usize>,
    /// One for each call whose results it reads.
    edges: Vec<Edge>,
    is_returned: bool,
}

#[derive(Clone)]
struct View {
    function: OpId,
    target: Target,
    cost: f64,
}

/// All that one call reads of another's results.
#[derive(Default)]
struct Edge {
    /// The node whose results are read.
    producer: usize,
    operands: usize,
    elements: f64,
    bits: f64,
}

/// What an edge costs between two targets.
struct EdgeCost {
    transfer: f64,
    conversion: f64,
}

/// For each node, the position of the view that is picked.
type Picks = Vec<usize>;

/// Whether tensors are converted between two inference types. `None` where one is unknown and the other is not.
fn converts(from: &Target, to: &Target) -> Option<bool> {
    match (from.inference_type, to.inference_type) {
        (None, None) | (Some(Float | Hybrid), Some(Float | Hybrid)) => Some(false),
        (from, to) => Some(from? != to?),
    }
}

impl Edge {
    fn transfer(&self) -> f64 {
        COST_PER_TRANSFER + COST_PER_BYTE * self.bits / 8.0
    }

    fn conversion(&self) -> f64 {
        COST_PER_CONVERTED_ELEMENT * self.elements
    }

    fn cost(&self, from: &Target, to: &Target) -> EdgeCost {
        let transfer = if from.device == to.device { 0.0 } else { self.transfer() };
        let conversion = match converts(from, to) {
            Some(true) => self.conversion(),
            Some(false) => 0.0,
            None => UNKNOWN_COST.into(),
        };
        EdgeCost { transfer, conversion }
    }

    /// An operand of unknown size moves for nothing.
    fn add(&mut self, ty: &Type) {
        let elements = ty.static_shape().and(ty.elements()).unwrap_or(0.0);
        self.bits += ty.scalar().map_or(8.0 * ty.bytes().unwrap_or(0.0), |scalar| elements * f64::from(scalar.bits()));
        self.operands += 1;
        self.elements += elements;
    }
}

impl CallGraph {
    fn of(module: &Module) -> Fallible<Self> {
        let mut functions = HashMap::<&Text, Vec<OpId>>::default();
        for function in module.functions() {
            if let Some(name) = module[function].text(&keys::INTERFACE_NAME) {
                functions.entry(name).or_default().push(function);
            }
        }
        let ops = module.nested_ops(module.root);
        let calls: Vec<(OpId, &Text)> = ops
            .iter()
            .filter_map(|&op| Some((op, module[op].callee().and(module[op].text(&keys::INTERFACE_NAME))?)))
            .collect();
        let node_of: HashMap<OpId, usize> = calls.iter().map(|(call, _)| *call).zip(0..).collect();
        let producer = |value| node_of.get(&module.defining_op(value)?).copied();
        let returns = ops.iter().filter(|&&op| module[op].kind == RETURN);
        let returned: HashSet<usize> =
            returns.flat_map(|&op| &module[op].operands).filter_map(|&value| producer(value)).collect();
        let mut nodes = Vec::new();
        for (index, &(call, interface)) in calls.iter().enumerate() {
            let none = || module.error(call, format!("no function has the interface `{interface}`"));
            let views = views(module, call, functions.get(interface).ok_or_else(none)?)?;
            let mut edges = Vec::<Edge>::new();
            let mut edge_of = HashMap::default();
            for &operand in module[call].operands.iter() {
                let Some(producer) = producer(operand) else { continue };
                let position = *edge_of.entry(producer).or_insert(edges.len());
                if position == edges.len() {
                    edges.push(Edge { producer, ..Edge::default() });
                }
                edges[position].add(&module[operand].ty);
            }
            let current = views.iter().position(|view| module[view.function].symbol() == module[call].callee());
            nodes.push(Node { call, views, current, edges, is_returned: returned.contains(&index) });
        }
        Ok(Self { nodes })
    }

    /// Every edge, with the node that reads it.
    fn edges(&self) -> impl Iterator<Item = (usize, &Edge)> {
        self.nodes.iter().enumerate().flat_map(|(reader, node)| node.edges.iter().map(move |edge| (reader, edge)))
    }

    /// The cost of the picked views and of the edges between them. The model's own inputs and outputs move for nothing.
    fn total(&self, picks: &Picks) -> f64 {
        let view = |node: usize| &self.nodes[node].views[picks[node]];
        let mut total = 0.0;
        for node in 0..picks.len() {
            total += view(node).cost;
        }
        for (reader, edge) in self.edges() {
            let cost = edge.cost(&view(edge.producer).target, &view(reader).target);
            total = total + cost.transfer + cost.conversion;
        }
        total
    }

    fn current(&self) -> Option<Picks> {
        self.nodes.iter().map(|node| node.current).collect()
    }
}

/// Of two functions for one target, the first counts.
fn views(module: &Module, call: OpId, functions: &[OpId]) -> Fallible<Vec<View>> {
    let mut views = Vec::<View>::new();
    for &function in functions {
        let op = &module[function];
        let (Some(target), Some(cost)) = (Target::of(op), op.number(&keys::COST).filter(|cost| cost.is_finite()))
        else {
            let error =
                module.error(function, "a view needs `tac.device`, `tac.inference_type` and a finite `tac.cost`");
            return Err(error.help("`-tfl-compute-cost` sets the cost"));
        };
        let (inputs, results) = op.signature().unwrap_or_default();
        if !module.operand_types(call).eq(inputs) || !module.result_types(call).eq(results) {
            let error = module.error(function, "this view does not have the type of a call to its interface");
            return Err(error.note(Some(module.span(call)), "the call is here"));
        }
        if views.iter().all(|view| view.target != target) {
            views.push(View { function, target, cost });
        }
    }
    Ok(views)
}

/// With `reports`, a remark gives the totals of both pickers.
pub fn pick(module: &mut Module, context: &mut Context, picker: Picker, reports: bool) -> Fallible<()> {
    let graph = CallGraph::of(module)?;
    let by_tac = if reports || picker == Picker::Tac { one_step::pick(&graph) } else { None };
    let mut ours = None;
    if reports || picker == Picker::Optimal {
        let (picks, lower_bound) = optimal::pick(module, &graph)?;
        if let Some(lower_bound) = lower_bound {
            let total = graph.total(&picks);
            let message =
                format!("the time limit ended the search at a cost of {total}; the optimum is at least {lower_bound}");
            context.say(Severity::Warning, module, module.root, message);
        }
        ours = Some(picks);
    }
    if reports {
        let show = |picks: Option<Picks>| picks.map_or("none".into(), |picks| format!("{:.1}", graph.total(&picks)));
        let before = show(graph.current());
        let tac = show(by_tac.clone().or(graph.current()));
        let ours = show(ours.clone());
        let note = if by_tac.is_none() { " (it gave up)" } else { "" };
        let message = format!("total cost: {before} before, {tac} by TAC's picker{note}, {ours} by ours");
        context.say(Severity::Remark, module, module.root, message);
    }
    let picks = if picker == Picker::Tac { by_tac } else { ours };
    let Some(picks) = picks else {
        let message = "we cannot find the best scenarios for your case, so we just use your original model plans";
        context.say(Severity::Warning, module, module.root, message);
        return Ok(());
    };
    for (node, pick) in graph.nodes.iter().zip(picks).filter(|(node, pick)| node.current != Some(*pick)) {
        let view = &node.views[pick];
        let name = module[view.function].symbol().cloned().unwrap_or_default();
        let call = &mut module[node.call];
        call.attributes.retain(|key| key == keys::INTERFACE_NAME);
        call.set_callee(name);
        view.target.stamp(call);
    }
    Ok(())
}

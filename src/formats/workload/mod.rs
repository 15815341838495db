//! The workload files of Tarnawski et al. (NeurIPS 2020), which hold a graph and a machine.
//!
//! This file reads the graph. All else that is particular to workloads outside the solvers and the verifier is beside it.

mod machine;
pub mod rules;
mod split_file;

use foldhash::HashMap;
use opplace_graph::ir::{Attribute, Location, Module, Op, OpId, RETURN, Scalar, Type, dependency_order, keys};
use opplace_graph::source::{Diagnostics, Error, ErrorKind, Fallible, Pattern};

pub use self::machine::Machine;
pub use self::split_file::split_file;
use super::document::{Document, Node};
use crate::cost::{Colocation, Constraints, Named, checked};
use crate::formats::stated::{OwnCosts, Stated};
use crate::goal::{Objective, StatedGoal};

const CORE: &str = "CPU";
const ACCELERATOR: &str = "FPGA";

pub fn is_workload(root: Node) -> bool {
    root.get("graph").is_none()
        && ["maxFPGAs", "maxSizePerFPGA", "nodes"].into_iter().any(|key| root.get(key).is_some())
}

/// Other tools add keys of their own, so those that are not known are passed over.
fn fields<'a, const N: usize>(node: Node<'a>, names: [&str; N], faults: &mut Diagnostics) -> [Option<Node<'a>>; N] {
    let entries = node.entries(faults);
    names.map(|name| entries.iter().find(|(key, _, value)| key == name && !value.is_null()).map(|entry| entry.2))
}

fn amount(owner: Node, field: Option<Node>, name: &str) -> Fallible<f64> {
    let node = owner.required(field, name)?;
    node.locate(checked(node.number()?))
}

fn flag(node: Node) -> Fallible<bool> {
    node.whole_number(0..=1).map(|number| number == 1).or_else(|_| node.boolean())
}

fn integer(node: Node) -> Fallible<i64> {
    let number = node.number().ok().filter(|number| number.fract() == 0.0 && number.abs() < 9e15);
    number.map(|number| number as i64).ok_or_else(|| node.expected("a whole number"))
}

/// A workload gives the time of a transfer, and no size. So a tensor gets this many bytes for each unit of time, and
/// the links move as many. It is a power of two that gives the dearest transfer some thirteen digits.
fn bytes_per_time(root: Node) -> f64 {
    let costs =
        root.get("edges").into_iter().flat_map(Node::one_or_more).filter_map(|edge| edge.get("cost")?.number().ok());
    (2f64.powi(46) / costs.fold(1e-3, f64::max)).log2().floor().exp2()
}

pub fn read(document: &Document) -> Result<(Module, Stated), Error> {
    let root = document.root();
    let mut module = Module::new(document.file.clone());
    let block = module.block_of(Vec::new(), RETURN, []);
    let mut reader = Reader {
        module,
        ops: Vec::new(),
        by_id: HashMap::default(),
        colours: Vec::new(),
        faults: Diagnostics::default(),
    };
    let machine = reader.faults.keep_all(Machine::read(document));
    let [nodes, edges] =
        ["nodes", "edges"].map(|name| reader.faults.keep(root.required(root.get(name), name).and_then(Node::list)));
    let has_nodes = nodes.is_some();
    for node in nodes.into_iter().flatten() {
        reader.node(node);
    }
    let scale = bytes_per_time(root);
    let mut costs = HashMap::default();
    for edge in edges.filter(|_| has_nodes).into_iter().flatten() {
        reader.edge(edge, scale, &mut costs);
    }
    let Reader { mut module, ops, mut colours, mut faults, .. } = reader;
    module.set_inner_ops(block, ops);
    faults.keep(dependency_order(&mut module, block));
    faults.check(ErrorKind::BadInput)?;
    let function = module.add_function("main".into(), block, Location { name: None, position: root.position() });
    let body = module.body();
    module[body].ops.push(function);
    colours.sort_by_key(|(colour, _)| *colour);
    let classes = colours.chunk_by(|a, b| a.0 == b.0).filter(|class| class.len() > 1);
    let colocation = |class: &[(i64, Named)]| Colocation {
        members: class.iter().map(|member| member.1.clone()).collect(),
        span: class[0].1.span.clone(),
    };
    let stated = Stated {
        costs: OwnCosts::Workload(machine.expect("it is missing only after a fault")),
        goal: StatedGoal { objective: Objective::Throughput, is_workload: true, ..StatedGoal::default() },
        constraints: Constraints { pins: Vec::new(), colocations: classes.map(colocation).collect() },
        ..Stated::nothing(document.file.span(Default::default()))
    };
    Ok((module, stated))
}

struct Reader {
    module: Module,
    ops: Vec<OpId>,
    by_id: HashMap<i64, OpId>,
    colours: Vec<(i64, Named)>,
    faults: Diagnostics,
}

impl Reader {
    fn node(&mut self, node: Node) {
        let names = ["id", "cpuLatency", "fpgaLatency", "size", "supportedOnFpga", "isBackwardNode", "colorClass"];
        let faults = &mut self.faults;
        let [id_node, on_core, on_accelerator, size, is_supported, is_backward, colour] = fields(node, names, faults);
        let is_supported = faults.keep(node.required(is_supported, "supportedOnFpga").and_then(flag)) == Some(true);
        let is_backward = is_backward.and_then(|node| faults.keep(flag(node))) == Some(true);
        let colour = colour.and_then(|colour| Some((faults.keep(integer(colour))?, colour.span())));
        let mut figure = |field, name| Attribute::f64(faults.keep(amount(node, field, name)).unwrap_or(0.0));
        let mut costs = vec![(CORE.into(), figure(on_core, "cpuLatency"))];
        if is_supported {
            costs.push((ACCELERATOR.into(), figure(on_accelerator, "fpgaLatency")));
        }
        let size = size.map(|_| (keys::WEIGHTS, figure(size, "size")));
        let Some((id, id_node)) = faults.keep(node.required(id_node, "id").and_then(integer)).zip(id_node) else {
            return;
        };
        let mut op = Op::new(arcstr::literal!("workload.node"), [])
            .located(Location { name: Some(id.to_string().into()), position: node.position() });
        op.set(keys::EXPLICIT_COSTS, Attribute::dictionary(costs));
        op.attributes.extend(size.into_iter().chain(is_backward.then_some((keys::BACKWARD, Attribute::Unit))));
        self.colours
            .extend(colour.map(|(colour, span)| (colour, Named { pattern: Pattern::new(&id.to_string()), span })));
        let op = *self.ops.push_mut(self.module.add_op(op, [Type::tensor(&[0], Scalar::I8)]));
        let first = *self.by_id.entry(id).or_insert(op);
        if first != op {
            let error = id_node.error(format!("two nodes have the id {id}"));
            faults.push(error.note(Some(self.module.span(first)), "the other is here"));
        }
    }

    /// `costs` has what the first edge out of each node costs.
    fn edge(&mut self, edge: Node, scale: f64, costs: &mut HashMap<OpId, f64>) {
        let [source, target, cost] = fields(edge, ["sourceId", "destId", "cost"], &mut self.faults);
        let end = |(field, name)| {
            let node = edge.required(field, name)?;
            let id = integer(node)?;
            self.by_id.get(&id).copied().ok_or_else(|| node.error(format!("no node has the id {id}")))
        };
        let ends = [(source, "sourceId"), (target, "destId")].map(end).map(|end| self.faults.keep(end));
        let ([Some(source), Some(target)], Some(cost)) = (ends, self.faults.keep(amount(edge, cost, "cost"))) else {
            return;
        };
        let first = *costs.entry(source).or_insert(cost);
        let name = self.module[source].name();
        let result = self.module[source].result();
        if (first - cost).abs() > 1e-6 {
            let error = edge.error(format!("this edge out of node {name} costs {cost}, and an earlier one {first}"));
            self.faults
                .push(error.help("the cost is that of moving the node's one result, so all its edges must agree"));
        } else if self.module[source].has(&keys::BACKWARD) && !self.module[target].has(&keys::BACKWARD) {
            self.faults.push(edge.error(format!("this edge runs from the backward node {name} to a forward node")));
        }
        self.module[result].ty = Type::tensor(&[(first * scale).round() as i64], Scalar::I8);
        self.module[target].operands.push(result);
    }
}

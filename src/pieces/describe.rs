//! Says of each piece what the manifest and the writer of its file need.

use std::collections::BTreeSet;

use foldhash::HashSet;
use opplace_arena::IdVec;
use opplace_graph::ir::{Module, OpId, ValueId};
use opplace_graph::ops::{Class, class_of, is_constant, is_pure, is_structural};
use opplace_graph::source::Text;
use opplace_solver::problem::{OpIndex, SubgraphId};

use super::cut::Cut;
use super::ends::Ends;
use super::onnx::is_heavy;
use super::restrict::Whole;
use crate::formats::pieces::{End, Part, Piece};
use crate::stages::Plan;

pub struct Describer<'a> {
    pub plan: &'a Plan,
    pub op_times: IdVec<OpIndex, f64>,
    pub whole: &'a Whole,
    pub source: &'a Module,
    pub ends: Ends,
    /// The model's outputs.
    pub returned: HashSet<ValueId>,
    /// The values that some piece takes.
    pub handed_on: HashSet<ValueId>,
    /// The ops that the model's file has. A rewrite's are not among them.
    pub own_ops: HashSet<OpId>,
    pub folded: HashSet<OpId>,
    pub file_names: HashSet<String>,
}

impl Describer<'_> {
    pub fn piece(&mut self, group: &[OpIndex], cut: Cut) -> Piece {
        let Self { plan, whole, source, .. } = *self;
        let placement = plan.placement();
        let machine = &plan.priced.cost_model.machine;
        let id = group.first().map_or(machine.host, |&op| placement.choices[op].device);
        let placed: Vec<OpIndex> = group.iter().flat_map(|&op| &whole.within[op]).copied().collect();
        let subgraphs: BTreeSet<SubgraphId> = placed.iter().map(|&op| placement.subgraph_of[op]).collect();
        let launches = subgraphs.iter().fold(0.0, |sum, &each| sum + placement.launch_cost(plan.problem(), each));
        let placed_ops = group.iter().map(|&op| plan.priced.annotation.ops[op]);
        let nested: BTreeSet<OpId> = cut.ops.iter().flat_map(|&op| source.nested_ops(op)).collect();
        let named = nested.iter().filter(|&op| self.own_ops.contains(op) && !is_constant(&source[*op]));
        let op_names: Vec<(OpId, Text)> = named.map(|&op| (op, plan.priced.program[op].name().clone())).collect();
        Piece {
            name: self.file_name(subgraphs.first().map_or("constants", |&first| &plan.outlined.names[first])),
            device: machine.devices[id].name.clone(),
            kind: machine.devices[id].kind.clone(),
            is_on_host: id == machine.host,
            cost: placed.iter().fold(launches, |sum, &op| sum + self.op_times[op]),
            placed: placed.iter().map(|&op| plan.priced.op(op).name().clone()).collect(),
            folded: op_names.iter().filter(|(op, _)| self.folded.contains(op)).map(|(_, name)| name.clone()).collect(),
            op_names: op_names.into_iter().collect(),
            is_stateful: nested.iter().any(|&op| keeps_state(source, op)),
            inputs: cut.inputs.iter().flat_map(|&value| self.ends.between_pieces(source, value)).collect(),
            outputs: cut.outputs.iter().flat_map(|&value| self.outputs(value)).collect(),
            fixed_branches: self.ends.fixed_branches.iter().filter(|each| nested.contains(&each.op)).copied().collect(),
            heavy_ops: placed_ops.filter(|&op| is_heavy(&plan.priced.program, op)).collect(),
            ops: cut.ops,
        }
    }

    /// The caller gets an output whole, in whatever form a later piece takes it.
    fn outputs(&mut self, value: ValueId) -> Vec<End> {
        let mut ends = self.ends.between_pieces(self.source, value);
        if self.returned.contains(&value) && ends[0].part != Part::Whole {
            if !self.handed_on.contains(&value) {
                ends.clear();
            }
            ends.push(self.ends.whole(self.source, value));
        }
        ends
    }

    /// A name that is not yet taken, without its extension.
    fn file_name(&mut self, subgraph: &str) -> String {
        // A device's name is the user's text, and must not steer a path.
        let mut name = subgraph.replace(|each: char| !each.is_alphanumeric(), "_");
        while !self.file_names.insert(name.clone()) {
            name += &format!("_{}", self.file_names.len());
        }
        name
    }
}

/// Whether one run of an op, apart from its regions, can change what the next gives in a way that anyone could tell.
fn keeps_state(module: &Module, id: OpId) -> bool {
    let op = &module[id];
    let is_plain = op.regions.is_empty() && !is_structural(op) && class_of(&op.kind) != Class::Random;
    op.has("seed") || is_plain && !is_pure(module, id)
}

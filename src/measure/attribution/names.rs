//! What the names of a profile's kernels stand for in a model.

use foldhash::HashMap;
use opplace_arena::IdVec;
use opplace_graph::ir::{Attribute, OpId, keys};
use opplace_solver::problem::OpIndex;

use crate::formats::profile::{Key, Profile};
use crate::measure::graph::Graph;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// The name or position of an op.
    Op(OpIndex),
    /// That of an op or of its result with something added, as in `conv_out_nchwc`.
    DerivedFrom(OpIndex),
    /// That of a quantize or dequantize which pricing has made part of an op.
    PartOf(OpIndex),
    /// That of an op which only makes weights or shapes.
    Folded,
}

impl Meaning {
    /// The lower, the surer.
    pub fn doubt(self) -> u8 {
        match self {
            Self::Op(_) => 0,
            Self::DerivedFrom(_) => 1,
            Self::PartOf(_) => 2,
            Self::Folded => 3,
        }
    }
}

pub struct Names<'a> {
    profile: &'a Profile,
    /// For each kernel, the op that has its very name or position.
    exact: Vec<Option<OpId>>,
    index_of: IdVec<OpId, Option<OpIndex>>,
    by_name: HashMap<&'a str, Meaning>,
}

impl<'a> Names<'a> {
    pub fn of(graph: &'a Graph, profile: &'a Profile) -> Self {
        let program = &graph.priced.program;
        let annotation = &graph.priced.annotation;
        let mut index_of = program.per_op(None);
        let mut by_name = HashMap::default();
        // Where a tensor and an op share a name, the op has it.
        for (index, &op) in annotation.ops.entries() {
            index_of[op] = Some(index);
            let results = program[op].results().filter_map(|result| program[result].name.as_deref());
            by_name.extend(results.map(|name| (name, Meaning::DerivedFrom(index))));
        }
        by_name.extend(annotation.folded.iter().map(|&op| (program[op].name().as_str(), Meaning::Folded)));
        for (index, &op) in annotation.ops.entries() {
            let parts = program[op].get(&keys::ABSORBED).into_iter().flat_map(Attribute::items);
            by_name.extend(parts.filter_map(Attribute::as_text).map(|name| (name.as_str(), Meaning::PartOf(index))));
        }
        by_name.extend(annotation.ops.entries().map(|(index, &op)| (program[op].name().as_str(), Meaning::Op(index))));
        Self { profile, exact: profile.ops(program), index_of, by_name }
    }

    /// Those of all the names that a kernel has.
    pub fn meanings(&self, position: usize) -> Vec<Meaning> {
        let kernel = &self.profile.kernels[position];
        match (&kernel.fused, self.exact[position], &kernel.key) {
            (Some(names), ..) => names.iter().filter_map(|name| self.meaning(name)).collect(),
            (_, Some(op), _) => vec![self.index_of[op].map_or(Meaning::Folded, Meaning::Op)],
            // An op's own name that leads to no op is shared by the nodes of several bodies, whose times are mixed.
            (.., Some(Key::Name(name))) => self.meaning(name).into_iter().filter(|each| each.doubt() > 0).collect(),
            _ => Vec::new(),
        }
    }

    /// That of the longest start of a name that the model knows.
    fn meaning(&self, name: &str) -> Option<Meaning> {
        if let Some(&meaning) = self.by_name.get(name) {
            return Some(meaning);
        }
        match name.rmatch_indices(['/', '_']).find_map(|(end, _)| self.by_name.get(&name[..end]))? {
            Meaning::Op(op) => Some(Meaning::DerivedFrom(*op)),
            other => Some(*other),
        }
    }
}

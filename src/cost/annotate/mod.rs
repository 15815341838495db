//! Turns a settled program and a cost model into a [`Problem`].

mod choices;
mod constrain;
mod dataflow;
mod homes;
mod kernels;
mod memory;
mod state;

use foldhash::HashMap;
use opplace_arena::{IdVec, Lists};
use opplace_graph::ir::{Module, OpId, Symbols, ValueId};
use opplace_graph::ops::{Body, is_variable, roots, weight_bytes};
use opplace_graph::source::{Diagnostics, Error, ErrorKind, Text};
use opplace_solver::problem::{Choice, Choices, OpIndex, Problem, Scope, ScopeId, SharedWeight, Target, TensorId};

use self::homes::{AllowedHomes, PinnedEnd};
pub use self::kernels::Wiring;
pub use self::memory::resource_bytes;
pub use self::state::StateOrder;
use super::{Constraints, CostModel, Rewriting};

/// A problem, and the way from each of its parts back to the program.
#[derive(Clone)]
pub struct Annotation {
    pub problem: Problem,
    pub ops: IdVec<OpIndex, OpId>,
    pub values: IdVec<TensorId, ValueId>,
    pub bodies: IdVec<ScopeId, Body>,
    sources: IdVec<ValueId, Source>,
    /// Constants, and the ops that compute from constants alone.
    pub folded: Vec<OpId>,
    /// The ops that stay on the host, with no price, because one of their sizes is unknown.
    pub unpriced: Vec<OpIndex>,
    /// The ops that were priced at one flop per element for want of better, each with the place of that kind of device.
    pub guessed: Vec<(OpIndex, usize)>,
    /// For each of the problem's pins, its place among the constraints.
    pub pin_rules: Vec<usize>,
    /// Why each of the problem's colocations holds.
    pub ties: Vec<Tie>,
    /// Those of the problem's weights that are lasting state. The ops of each share a device.
    state: Vec<SharedWeight>,
    pinned_ends: Vec<PinnedEnd>,
    /// The devices that all the pins of each such tensor allow, and the first of those pins.
    allowed_homes: HashMap<TensorId, AllowedHomes>,
    /// What stands behind each choice that is rewritten.
    rewrites: HashMap<(OpIndex, Target), Rewriting>,
}

#[derive(Clone, Debug)]
pub enum Tie {
    /// By its place among the constraints.
    Colocation(usize),
    Resource(Text),
    /// They read an input that lives with them.
    Home(Text),
    /// They have to be in one piece.
    Whole,
}

/// What a value is to the problem.
#[derive(Clone, Copy, Debug)]
enum Source {
    /// It is within an op's own regions, or in no function that runs.
    Unseen,
    Tensor(TensorId),
    /// Handing a weight into a body does not make another, so it goes by the value that first held it.
    Weight(ValueId),
}

impl Annotation {
    /// Makes ops share a device, for a reason that messages can give.
    pub fn add_tie(&mut self, ops: Vec<OpIndex>, why: Tie) {
        self.problem.colocations.push(ops);
        self.ties.push(why);
    }

    /// `None` for a weight.
    pub fn tensor_of(&self, value: ValueId) -> Option<TensorId> {
        if let Source::Tensor(tensor) = self.sources[value] { Some(tensor) } else { None }
    }

    /// What stands behind a choice that is rewritten.
    pub fn rewrite(&self, op: OpIndex, choice: &Choice) -> &Rewriting {
        &self.rewrites[&(op, choice.target())]
    }

    /// The ops that these choices rewrite, and how.
    pub fn chosen_rewrites(&self, choices: &Choices) -> impl Iterator<Item = (OpIndex, &Rewriting)> {
        let rewritten = choices.entries().filter(|(_, choice)| choice.rewritten);
        rewritten.map(|(op, choice)| (op, self.rewrite(op, choice)))
    }

    /// The constant or folded value that a weight goes back to.
    pub fn weight_of(&self, value: ValueId) -> Option<ValueId> {
        if let Source::Weight(first) = self.sources[value] { Some(first) } else { None }
    }
}

/// An op that no device can run is left without choices, which makes the problem infeasible.
pub fn annotate(module: &Module, model: &CostModel, constraints: &Constraints) -> Result<Annotation, Error> {
    let symbols = module.symbols();
    let mut annotator = Annotator {
        module,
        model,
        symbols: &symbols,
        out: Annotation {
            problem: Problem { machine: model.machine.clone(), ..Problem::default() },
            ops: IdVec::default(),
            values: IdVec::default(),
            bodies: IdVec::default(),
            sources: module.per_value(Source::Unseen),
            folded: Vec::new(),
            unpriced: Vec::new(),
            guessed: Vec::new(),
            pin_rules: Vec::new(),
            ties: Vec::new(),
            state: Vec::new(),
            pinned_ends: Vec::new(),
            allowed_homes: HashMap::default(),
            rewrites: HashMap::default(),
        },
        index_of: module.per_op(None),
        edges: Vec::new(),
        reads: Vec::new(),
        weight_reads: Vec::new(),
        resources: HashMap::default(),
        resource_users: Vec::new(),
    };
    for (function, frequency) in roots(module, &symbols) {
        let block = module[function].entry().expect("a root has a body");
        annotator.bind_inputs(block, frequency);
        annotator.scope(Body { block, function: Some(function), runs: 1.0 }, Scope { parent: None, frequency });
        annotator.mark_outputs(block);
    }
    let mut annotation = annotator.finish();
    let mut faults = Diagnostics::default();
    annotation.price(module, model, &mut faults);
    annotation.constrain(module, constraints, &mut faults);
    annotation.add_kernels(module, model, &mut faults);
    faults.check(ErrorKind::BadInput)?;
    annotation.size_rewrites(module);
    Ok(annotation)
}

/// Finds a problem's structure: its ops, scopes, tensors and weights, and what has to wait for what.
struct Annotator<'a> {
    module: &'a Module,
    model: &'a CostModel,
    symbols: &'a Symbols,
    out: Annotation,
    index_of: IdVec<OpId, Option<OpIndex>>,
    /// Each op with one of its predecessors.
    edges: Vec<(OpIndex, OpIndex)>,
    reads: Vec<(TensorId, OpIndex)>,
    weight_reads: Vec<(ValueId, OpIndex)>,
    /// The resource that each handle stands for, where that is known.
    resources: HashMap<ValueId, Text>,
    resource_users: Vec<(Text, OpIndex)>,
}

impl Annotator<'_> {
    /// Adds the ops of a body whose arguments are bound. Gives the order of their effects.
    fn scope(&mut self, body: Body, scope: Scope) -> StateOrder {
        let id = self.out.problem.scopes.push(scope);
        self.out.bodies.push(body);
        let mut order = StateOrder::default();
        let mut previous = None;
        let keeps_order = self.model.machine.devices.iter().any(|each| each.counts_activations && each.spill.is_some());
        for &op in self.module.inner_ops(body.block) {
            if !self.fold(op) {
                let index = self.out.ops.next_id();
                // A peak of live tensors that spills has a cost, which must not depend on the order of the subgraphs.
                if keeps_order && let Some(before) = previous {
                    self.edges.push((index, before));
                }
                previous = Some(index);
                self.compute_op(op, id, &mut order);
            }
        }
        order
    }

    fn finish(mut self) -> Annotation {
        let problem = &mut self.out.problem;
        problem.predecessors = Lists::from_pairs(problem.op_count(), self.edges.iter().copied());
        problem.readers = Lists::from_pairs(problem.tensors.len(), self.reads.iter().copied());
        self.weight_reads.sort_unstable();
        self.weight_reads.dedup();
        for reads in self.weight_reads.chunk_by(|a, b| a.0 == b.0) {
            let (value, _) = reads[0];
            let bytes = weight_bytes(self.module, value);
            let weight = SharedWeight { bytes, readers: reads.iter().map(|&(_, reader)| reader).collect() };
            if self.module.defining_op(value).is_some_and(|maker| is_variable(&self.module[maker])) {
                self.out.add_state(weight);
            } else {
                self.out.add_weight(weight);
            }
        }
        self.resource_users.sort_unstable();
        self.resource_users.dedup();
        for users in self.resource_users.chunk_by(|a, b| a.0 == b.0) {
            let (resource, first) = &users[0];
            let bytes = users.iter().map(|&(_, op)| resource_bytes(self.module, self.out.ops[op])).fold(0.0, f64::max);
            if bytes > 0.0 {
                self.out.add_state(SharedWeight { bytes, readers: vec![*first] });
            }
            if users.len() > 1 {
                self.out.add_tie(users.iter().map(|&(_, op)| op).collect(), Tie::Resource(resource.clone()));
            }
        }
        self.out
    }
}

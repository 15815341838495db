//! Works out which of a model's ops each kernel of a profile has run.
//!
//! A runtime that optimises names a kernel after one of its ops or tensors, or not at all, and adds kernels that only
//! change a layout. So each kernel first claims the ops that it names. The ops that are left go to a neighbour's
//! kernel, and the time of a kernel that is left without ops goes to the one that it serves.

mod delegates;
mod names;

use opplace_arena::IdVec;
use opplace_graph::ops::Class;
use opplace_solver::problem::OpIndex;

use self::names::{Meaning, Names};
use super::graph::Graph;
use super::times::OpTimes;
use crate::formats::cost_model::MAX_FUSED_OPS;
use crate::formats::profile::{Kernel, Key, Profile};

/// Kernels of these types without a name of the model's only move or convert tensors for others.
const HELPING_TYPES: [&str; 8] =
    ["Reorder", "Transpose", "Memcpy", "Cast", "Quantize", "Dequantize", "Reshape", "Shape"];
/// The type of a kernel with a product in it has one of these words.
const HEAVY_WORDS: [&str; 6] = ["Conv", "Gemm", "MatMul", "Fully", "LSTM", "GRU"];
/// The ops that a nameless kernel has run are looked for before so many of the kernels that follow it.
const LOOK_AHEAD: usize = 8;

/// What a kernel is to the model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// It has run the ops that it owns.
    Owner,
    /// It has run some of the work of this op, or converted a tensor for it.
    Serves(OpIndex),
    /// It only makes weights or shapes.
    Folded,
    /// Its time is that of the kernels within it.
    Encloses,
    Unknown,
}

pub struct Attribution {
    /// For each kernel.
    pub roles: Vec<Role>,
    /// The kernel of each op, by its place in the profile.
    pub owners: IdVec<OpIndex, Option<usize>>,
    /// The kernels whose ops the runtime has spelled out as more kernels than ops. Those ops are not fused.
    spelled_out: Vec<usize>,
}

impl Attribution {
    pub fn of(graph: &Graph, profile: &Profile) -> Self {
        let mut work = Attributor {
            graph,
            kernels: &profile.kernels,
            owned: vec![Vec::new(); profile.kernels.len()],
            is_open: vec![false; profile.kernels.len()],
            made: Self {
                roles: vec![Role::Unknown; profile.kernels.len()],
                owners: IdVec::filled(None, graph.guesses.len()),
                spelled_out: Vec::new(),
            },
        };
        work.claim_named(&Names::of(graph, profile));
        for (kernel, op) in delegates::align(graph, &profile.kernels, &work.made.owners) {
            work.claim(kernel, op);
            work.is_open[kernel] = true;
        }
        work.claim_products();
        work.claim_for_nameless();
        work.claim_epilogues();
        work.claim_prologues();
        work.settle_control();
        work.find_those_served();
        work.made
    }

    /// `counts` says which kernels ran on the device that is being measured.
    pub fn times(&self, graph: &Graph, profile: &Profile, counts: impl Fn(&Kernel) -> bool) -> OpTimes {
        let problem = graph.priced.problem();
        let mut ops_of = vec![Vec::new(); profile.kernels.len()];
        for (op, owner) in self.owners.entries() {
            if let Some(kernel) = *owner {
                ops_of[kernel].push(op);
            }
        }
        let mut times = OpTimes::unmeasured(graph);
        for (position, kernel) in profile.kernels.iter().enumerate() {
            let owner = match self.roles[position] {
                Role::Owner => position,
                Role::Serves(op) if let Some(owner) = self.owners[op] => owner,
                _ => continue,
            };
            if !counts(kernel) || !counts(&profile.kernels[owner]) {
                continue;
            }
            let ops = &ops_of[owner];
            let runs = problem.frequency(ops[0]) * kernel.runs / profile.kernels[owner].runs.max(f64::MIN_POSITIVE);
            times.add(graph, ops, runs * kernel.median_time());
            if owner == position && !self.spelled_out.contains(&position) && graph.class(ops[0]) != Class::Control {
                times.fuse(graph, ops);
            }
        }
        times
    }
}

struct Attributor<'a> {
    graph: &'a Graph<'a>,
    kernels: &'a [Kernel],
    /// Each kernel's ops so far.
    owned: Vec<Vec<OpIndex>>,
    /// Whether each kernel may have run ops after those that it names.
    is_open: Vec<bool>,
    made: Attribution,
}

fn has_word(op_type: &str, words: &[&str]) -> bool {
    // OpenVINO's `Convert` is no convolution.
    words.iter().any(|word| op_type.contains(word)) && !op_type.contains("Convert")
}

impl Attributor<'_> {
    fn is_free(&self, op: OpIndex) -> bool {
        self.made.owners[op].is_none()
    }

    fn claim(&mut self, kernel: usize, op: OpIndex) {
        self.made.owners[op] = Some(kernel);
        self.made.roles[kernel] = Role::Owner;
        self.owned[kernel].push(op);
    }

    /// An op goes to a kernel that has its very name before one whose name only starts with that.
    fn claim_named(&mut self, names: &Names) {
        let mut meanings = Vec::new();
        for kernel in 0..self.kernels.len() {
            meanings.extend(names.meanings(kernel).into_iter().map(|meaning| (meaning, kernel)));
        }
        meanings.sort_by_key(|&(meaning, _)| meaning.doubt());
        for (meaning, position) in meanings {
            let kernel = &self.kernels[position];
            let role = self.made.roles[position];
            match meaning {
                Meaning::Op(op) | Meaning::DerivedFrom(op) if self.is_free(op) => {
                    self.claim(position, op);
                    let is_as_written = meaning == Meaning::Op(op) && kernel.is_of_type(self.graph.priced.op(op));
                    self.is_open[position] = kernel.fused.is_none() && !is_as_written;
                }
                Meaning::PartOf(op) if self.is_free(op) && kernel.fused.is_some() => self.claim(position, op),
                Meaning::Op(op) | Meaning::DerivedFrom(op) | Meaning::PartOf(op) if role == Role::Unknown => {
                    self.made.roles[position] = Role::Serves(op);
                }
                Meaning::Folded if role == Role::Unknown => self.made.roles[position] = Role::Folded,
                _ => {}
            }
        }
    }

    /// The free ops that lead to some others by way of free ones, the nearest first.
    fn free_before(&self, ops: &[OpIndex]) -> Vec<OpIndex> {
        let mut found = ops.to_vec();
        let mut next = 0;
        while let Some(&op) = found.get(next).filter(|_| found.len() < ops.len() + MAX_FUSED_OPS) {
            for &maker in self.graph.wiring.makers[op].iter().rev() {
                if self.is_free(maker) && !found.contains(&maker) {
                    found.push(maker);
                }
            }
            next += 1;
        }
        found.split_off(ops.len())
    }

    /// The kernel of a product may be named after the bias or the activation that follows it.
    fn claim_products(&mut self) {
        for kernel in 0..self.kernels.len() {
            let lacks_product = has_word(&self.kernels[kernel].op_type, &HEAVY_WORDS)
                && !self.owned[kernel].iter().any(|&op| self.graph.is_heavy(op));
            if lacks_product
                && let Some(product) =
                    self.free_before(&self.owned[kernel]).into_iter().find(|&op| self.graph.is_heavy(op))
            {
                self.claim(kernel, product);
            }
        }
    }

    fn is_nameless(&self, position: usize) -> bool {
        let kernel = &self.kernels[position];
        self.made.roles[position] == Role::Unknown
            && kernel.key.is_some()
            && kernel.fused.is_none()
            && !HELPING_TYPES.iter().any(|start| kernel.op_type.starts_with(start))
    }

    /// The free ops whose results are needed soonest after a place in the profile, the nearest first.
    fn needed_after(&self, position: usize) -> Vec<OpIndex> {
        let later = self.owned[position..].iter().filter(|ops| !ops.is_empty());
        for ops in later.take(LOOK_AHEAD) {
            let before = self.free_before(ops);
            if !before.is_empty() {
                return before;
            }
        }
        let is_last = |&op: &OpIndex| self.is_free(op) && self.graph.wiring.is_exposed[op] && self.is_outermost(op);
        let mut last: Vec<OpIndex> = self.graph.guesses.ids().rev().filter(is_last).collect();
        last.extend(self.free_before(&last));
        last
    }

    fn is_outermost(&self, op: OpIndex) -> bool {
        self.graph.priced.problem().parent(op).is_none()
    }

    /// A fusion such as `BiasGelu` has no name of the model's, and neither have the parts of a function that the
    /// runtime has spelled out. They ran what the kernels after them need.
    fn claim_for_nameless(&mut self) {
        // Where nothing has a name of the model's, the profile is of another.
        if self.owned.iter().all(Vec::is_empty) {
            return;
        }
        let mut run: Vec<usize> = Vec::new();
        for position in 0..=self.kernels.len() {
            if position < self.kernels.len() && self.owned[position].is_empty() {
                run.extend(self.is_nameless(position).then_some(position));
            } else if !run.is_empty() {
                self.claim_for_run(&std::mem::take(&mut run));
            }
        }
    }

    /// `run` are the nameless kernels between two that have ops.
    fn claim_for_run(&mut self, run: &[usize]) {
        let needed = self.needed_after(run[0]);
        if run.len() > needed.len() {
            let Some(&first) = needed.first() else { return };
            for &kernel in run {
                self.made.roles[kernel] = Role::Serves(first);
            }
            for op in needed {
                self.claim(run[0], op);
            }
            self.made.spelled_out.push(run[0]);
            return;
        }
        for &kernel in run.iter().rev() {
            let priced = self.graph.priced;
            let gives_its_result = |&op: &OpIndex| {
                let own = priced.program.result_types(priced.annotation.ops[op]).next();
                own.zip(self.kernels[kernel].outputs.first())
                    .is_none_or(|(own, seen)| own.elements() == seen.elements() && own.scalar() == seen.scalar())
            };
            if let Some(last) = self.needed_after(kernel).into_iter().find(gives_its_result) {
                self.claim(kernel, last);
            }
        }
    }

    /// Activations, biases and the like that follow the op after which a kernel is named.
    fn claim_epilogues(&mut self) {
        let wiring = &self.graph.wiring;
        for op in self.graph.guesses.ids() {
            let class = self.graph.class(op);
            let is_light = class.is_a(Class::Elementwise) || matches!(class, Class::Quantize | Class::Normalization);
            if !self.is_free(op) || !is_light {
                continue;
            }
            let open = wiring.makers[op].iter().filter_map(|&maker| {
                let kernel = self.made.owners[maker].filter(|&kernel| self.is_open[kernel])?;
                let is_within = |reader| reader == op || self.made.owners[reader] == Some(kernel);
                wiring.feeds_only(maker, is_within).then_some(kernel)
            });
            // Of two branches that meet, the one that ran later has the other's result at hand.
            if let Some(kernel) = open.max() {
                self.claim(kernel, op);
            }
        }
    }

    /// The ops that are left go to the first kernel that reads them. One that no kernel reads goes to that of its
    /// maker.
    fn claim_prologues(&mut self) {
        let wiring = &self.graph.wiring;
        for op in self.graph.guesses.ids().rev() {
            let first_reader = wiring.readers[op].iter().filter_map(|&reader| self.made.owners[reader]).min();
            if let Some(kernel) = first_reader.filter(|&kernel| self.is_free(op) && self.may_take(kernel, op)) {
                self.claim(kernel, op);
            }
        }
        for op in self.graph.guesses.ids() {
            let last_maker = wiring.makers[op].iter().filter_map(|&maker| self.made.owners[maker]).max();
            if let Some(kernel) =
                last_maker.filter(|&kernel| self.is_free(op) && self.may_grow(kernel) && !self.graph.is_heavy(op))
            {
                self.claim(kernel, op);
            }
        }
    }

    /// Outside a delegate, LiteRT runs each op by itself. Such a kernel goes by its op's position.
    fn may_grow(&self, kernel: usize) -> bool {
        !matches!(self.kernels[kernel].key, Some(Key::Position(_)))
    }

    /// A product is never dropped, and so is no part of a kernel that is just one other op.
    fn may_take(&self, kernel: usize, op: OpIndex) -> bool {
        let is_one_op = |kernel: usize| {
            let first = self.graph.priced.op(self.owned[kernel][0]);
            self.kernels[kernel].fused.is_none() && self.kernels[kernel].is_of_type(first) && !self.is_open[kernel]
        };
        self.may_grow(kernel)
            && self.graph.class(op) != Class::Control
            && !(self.graph.is_heavy(op) && is_one_op(kernel))
    }

    /// The time of a loop or a branch is that of the kernels within it, if the profile has those.
    fn settle_control(&mut self) {
        let within = self.graph.priced.problem().within();
        for (holder, ops) in within.entries().filter(|(_, ops)| ops.len() > 1) {
            let has_inner_kernels = ops[1..].iter().any(|&op| !self.is_free(op));
            if !has_inner_kernels {
                if let Some(kernel) = self.made.owners[holder] {
                    for &op in &ops[1..] {
                        self.claim(kernel, op);
                    }
                }
                continue;
            }
            for &op in ops.iter().filter(|&&op| self.graph.class(op) == Class::Control) {
                if let Some(kernel) = self.made.owners[op].filter(|&kernel| self.owned[kernel][0] == op) {
                    self.made.roles[kernel] = Role::Encloses;
                }
            }
        }
    }

    /// A kernel without ops prepares a tensor for the next that has some, unless it hands one on from the last.
    fn find_those_served(&mut self) {
        let first_op = |attributor: &Self, kernel: usize| {
            attributor.owned[kernel].first().copied().filter(|_| attributor.made.roles[kernel] == Role::Owner)
        };
        let mut next = vec![None; self.kernels.len() + 1];
        for position in (0..self.kernels.len()).rev() {
            next[position] = first_op(self, position).or(next[position + 1]);
        }
        let mut previous = None;
        for (position, kernel) in self.kernels.iter().enumerate() {
            previous = first_op(self, position).or(previous);
            let is_helping = kernel.fused.is_some() || kernel.key.is_some() && !self.is_nameless(position);
            let hands_on = kernel.op_type == "ReorderOutput" || kernel.op_type == "MemcpyToHost";
            let served = if hands_on { previous.or(next[position]) } else { next[position].or(previous) };
            if let Some(op) = served.filter(|_| is_helping && self.made.roles[position] == Role::Unknown) {
                self.made.roles[position] = Role::Serves(op);
            }
        }
    }
}

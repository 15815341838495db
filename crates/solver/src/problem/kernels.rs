//! Ops that a device runs as one, and what is lost where a placement cuts through them.
//!
//! The choices of such ops have their shares of the kernel's time. So a method that overlooks kernels still proves a
//! bound, and is right about every placement that cuts none.

use std::borrow::Cow;

use opplace_arena::{Id, IdVec, Lists};

use super::{Choice, Choices, DeviceId, Grouping, InferenceType, OpIndex, Placement, Problem, ScopeId, SubgraphId};

/// Ops that one device runs as one, provided that it has them all.
#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    /// The instance that fuses them.
    pub device: DeviceId,
    /// One for each op.
    pub parts: Vec<KernelPart>,
}

/// One op of a [`Kernel`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KernelPart {
    /// The op.
    pub op: OpIndex,
    /// The type that it must run in.
    pub inference_type: InferenceType,
    /// What it takes beyond its choice's cost, if it runs there without the rest of the kernel.
    pub loss: f64,
}

impl Kernel {
    /// Its ops, in order.
    pub fn ops(&self) -> impl DoubleEndedIterator<Item = OpIndex> + Clone {
        self.parts.iter().map(|part| part.op)
    }

    /// Whether a choice of a part's op is the one that the kernel needs.
    pub fn takes(&self, part: &KernelPart, choice: &Choice) -> bool {
        choice.target() == (self.device, part.inference_type) && !choice.rewritten
    }

    /// Whether its ops do run as one.
    pub fn is_whole(&self, choices: &Choices) -> bool {
        self.parts.iter().all(|part| self.takes(part, &choices[part.op]))
    }

    /// The parts that run on the device without the rest.
    pub fn stranded<'a>(&'a self, choices: &'a Choices) -> impl Iterator<Item = &'a KernelPart> {
        let is_cut = !self.is_whole(choices);
        self.parts.iter().filter(move |part| is_cut && self.takes(part, &choices[part.op]))
    }
}

impl Problem {
    /// Every op that runs without the rest of its kernel.
    pub(crate) fn stranded_parts<'a>(&'a self, choices: &'a Choices) -> impl Iterator<Item = &'a KernelPart> {
        self.kernels.iter().flat_map(|kernel| kernel.stranded(choices))
    }

    /// What each op takes in one inference: its choice's cost, and what it loses if its kernel is cut.
    pub fn op_times(&self, choices: &Choices) -> IdVec<OpIndex, f64> {
        let mut times: IdVec<OpIndex, f64> = choices.iter().map(|choice| choice.cost).collect();
        for part in self.stranded_parts(choices) {
            times[part.op] += part.loss;
        }
        times
    }

    /// The same problem without its kernels, in which each op costs what it does by itself.
    pub fn unfused(&self) -> Cow<'_, Self> {
        if self.kernels.is_empty() {
            return Cow::Borrowed(self);
        }
        let mut unfused = self.clone();
        unfused.unfuse(|_| true);
        Cow::Owned(unfused)
    }

    /// Takes out some kernels. Their ops then cost what they do by themselves.
    pub fn unfuse(&mut self, is_dropped: impl Fn(&Kernel) -> bool) {
        for kernel in self.kernels.extract_if(.., |kernel| is_dropped(kernel)) {
            for part in &kernel.parts {
                let given = self.given.iter_mut().map(|given| &mut given[part.op]);
                for choice in self.choices[part.op].iter_mut().chain(given) {
                    if kernel.takes(part, choice) {
                        choice.cost += part.loss;
                    }
                }
            }
        }
    }
}

impl Placement {
    /// The kernels whose device has all of their ops, but waits for another device between two of those.
    pub fn scattered_kernels<'p>(&self, problem: &'p Problem) -> Vec<&'p Kernel> {
        // Subgraphs of one scope have the same turn for as long as the device stays the same.
        let mut latest = IdVec::<ScopeId, Option<(DeviceId, usize)>>::filled(None, problem.scopes.len());
        let mut turns = IdVec::<SubgraphId, usize>::default();
        for (id, subgraph) in self.subgraphs.entries() {
            let (device, _) = subgraph.target;
            let going_on = latest[subgraph.scope].filter(|&(before, _)| before == device);
            let turn = going_on.map_or(id.index(), |(_, turn)| turn);
            latest[subgraph.scope] = Some((device, turn));
            turns.push(turn);
        }
        let turn_of = |op: OpIndex| turns[self.subgraph_of[op]];
        let is_scattered = |kernel: &&Kernel| {
            kernel.is_whole(&self.choices) && kernel.ops().any(|op| turn_of(op) != turn_of(kernel.parts[0].op))
        };
        problem.kernels.iter().filter(is_scattered).collect()
    }

    /// The same choices, with each op of a scattered kernel as late as the ops that wait for it allow.
    ///
    /// Grouping puts each op as early as it can, so the start of a kernel runs ahead if its end has another input.
    pub fn with_kernels_gathered(&self, problem: &Problem) -> Self {
        let waits = problem.predecessors.pairs().map(|(op, &before)| (before, op));
        let successors = Lists::<OpIndex, OpIndex>::from_pairs(problem.op_count(), waits);
        let mut subgraph_of = self.subgraph_of.clone();
        for kernel in self.scattered_kernels(problem) {
            let mut early: Vec<OpIndex> = kernel.ops().rev().skip(1).collect();
            early.sort_unstable();
            for &op in early.iter().rev() {
                let Some(needed) = successors[op].iter().map(|&after| subgraph_of[after]).min() else { continue };
                let own = self.subgraphs[subgraph_of[op]];
                let later = (subgraph_of[op].index()..=needed.index()).rev().map(SubgraphId::new);
                let mut alike = later
                    .filter(|&id| self.subgraphs[id].scope == own.scope && self.subgraphs[id].target == own.target);
                subgraph_of[op] = alike.next().unwrap_or(subgraph_of[op]);
            }
        }
        let grouping = Grouping::from_ranks(&problem.scope_of, |op| subgraph_of[op].index());
        Self::from_grouping(problem, self.choices.clone(), grouping)
    }
}

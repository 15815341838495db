//! Finds the ops that each device would run as one, and gives them their shares of the kernel's time.

use opplace_arena::{IdVec, Lists};
use opplace_graph::ir::Module;
use opplace_graph::ops::{Class, class_of};
use opplace_graph::source::Diagnostics;
use opplace_solver::problem::{Choice, DeviceId, Kernel, KernelPart, OpIndex, Problem};
use smallvec::SmallVec;

use super::Annotation;
use crate::cost::{CostModel, DeviceKind, Fusion, Member, Mode, facts_of};

/// Matching one fusion at one op gives up after trying so many ops. Only many producers of one kind need more.
const MAX_TRIES: usize = 500;

/// How ops feed each other, as far as that decides which can be one kernel.
pub struct Wiring {
    /// The ops of its own scope whose results each op reads.
    pub makers: Lists<OpIndex, OpIndex>,
    /// The ops that read each op's results.
    pub readers: Lists<OpIndex, OpIndex>,
    /// Whether something other than a plain op needs it, so that it can only end a kernel.
    pub is_exposed: IdVec<OpIndex, bool>,
}

impl Wiring {
    pub fn of(problem: &Problem) -> Self {
        let mut edges = Vec::new();
        let mut is_exposed = IdVec::filled(false, problem.op_count());
        for (id, tensor) in problem.tensors.entries() {
            let Some(maker) = tensor.producer else { continue };
            is_exposed[maker] |= tensor.is_output || tensor.is_handed_on;
            for &reader in &problem.readers[id] {
                if problem.scope_of[reader] == problem.scope_of[maker] && reader > maker {
                    edges.push((maker, reader));
                } else {
                    is_exposed[maker] = true;
                }
            }
        }
        edges.sort_unstable();
        edges.dedup();
        // An op that is waited for in another way, as for its effect on state, cannot be put off until its reader runs.
        for (op, &before) in problem.predecessors.pairs() {
            is_exposed[before] |= edges.binary_search(&(before, op)).is_err();
        }
        Self {
            makers: Lists::from_pairs(problem.op_count(), edges.iter().map(|&(maker, reader)| (reader, maker))),
            readers: Lists::from_pairs(problem.op_count(), edges.into_iter()),
            is_exposed,
        }
    }

    /// Whether an op has readers, and none but these.
    pub fn feeds_only(&self, op: OpIndex, is_within: impl Fn(OpIndex) -> bool) -> bool {
        !self.is_exposed[op] && !self.readers[op].is_empty() && self.readers[op].iter().all(|&reader| is_within(reader))
    }
}

/// Finds the kernels of one kind of device.
struct Finder<'a> {
    wiring: &'a Wiring,
    /// Each op that is still free to join a kernel, with the mode that it has there.
    free: IdVec<OpIndex, Option<(Member<'a>, Mode)>>,
}

impl<'a> Finder<'a> {
    fn members(&self, ops: &[OpIndex]) -> Vec<Member<'a>> {
        ops.iter().filter_map(|&op| self.free[op].as_ref()).map(|(member, _)| member.clone()).collect()
    }

    /// The longest kernel that ends in an op. Of equals it is that of the first fusion.
    fn ending_in<'k>(&self, last: OpIndex, kind: &'k DeviceKind) -> Option<(&'k Fusion, Vec<OpIndex>)> {
        let (Member { facts, .. }, _) = self.free[last].as_ref()?;
        let mut best: Option<(&Fusion, Vec<OpIndex>)> = None;
        for fusion in kind.fusions.ending_in(facts.op, facts.class) {
            let mut ops = vec![last];
            let is_longer = best.as_ref().is_none_or(|(_, best)| fusion.ops.len() > best.len());
            if is_longer && self.complete(fusion, &mut ops, &mut 0) {
                best = Some((fusion, ops));
            }
        }
        best
    }

    /// `ops` are those at the end of a fusion's list. Puts the others before them, if it can.
    fn complete(&self, fusion: &Fusion, ops: &mut Vec<OpIndex>, tries: &mut usize) -> bool {
        let Some(wanted) = fusion.ops[..fusion.ops.len() - ops.len()].last() else {
            return fusion.applies(&self.members(ops));
        };
        let mut makers: Vec<OpIndex> = ops.iter().flat_map(|&op| &self.wiring.makers[op]).copied().collect();
        makers.sort_unstable();
        makers.dedup();
        for &maker in makers.iter().rev() {
            let Some((Member { facts, .. }, mode)) = &self.free[maker] else { continue };
            // Otherwise a conversion would stand between the two.
            let is_alike = |&op: &OpIndex| {
                self.free[op].as_ref().is_some_and(|(_, other)| mode == other || !mode.converts && !other.converts)
            };
            let fits = wanted.matches(facts.op, facts.class)
                && !ops.contains(&maker)
                && self.wiring.feeds_only(maker, |reader| ops.contains(&reader))
                && is_alike(&ops[0]);
            if fits && *tries < MAX_TRIES {
                *tries += 1;
                ops.insert(0, maker);
                if self.complete(fusion, ops, tries) {
                    return true;
                }
                ops.remove(0);
            }
        }
        false
    }
}

/// The choice in which an op can be part of a kernel: its first on the device, unless it has a rewrite there.
fn fusable_choice(problem: &Problem, op: OpIndex, device: DeviceId) -> Option<Choice> {
    let there = problem.choices[op].iter().filter(|choice| choice.device == device);
    if there.clone().any(|choice| choice.rewritten) { None } else { there.copied().next() }
}

impl Annotation {
    pub(super) fn add_kernels(&mut self, module: &Module, model: &CostModel, faults: &mut Diagnostics) {
        if !model.has_fusions() {
            return;
        }
        let wiring = Wiring::of(&self.problem);
        let weight_flags: IdVec<OpIndex, SmallVec<_>> =
            self.ops.iter().map(|&op| self.weight_flags(module, op)).collect();
        for (device, instance) in model.instances.entries() {
            let kind = model.kind(device);
            if kind.fusions.is_empty() {
                continue;
            }
            let free = weight_flags.entries().map(|(op, is_weight)| self.member(module, op, device, is_weight));
            let mut finder = Finder { wiring: &wiring, free: free.collect() };
            for last in self.problem.ops().rev() {
                let Some((fusion, ops)) = finder.ending_in(last, kind) else { continue };
                if let Some(shares) = faults.keep(fusion.shares(&finder.members(&ops), instance.scale)) {
                    self.add_kernel(device, &ops, &shares);
                }
                for op in ops {
                    finder.free[op] = None;
                }
            }
        }
        self.problem.kernels.sort_by(|a, b| a.ops().cmp(b.ops()));
    }

    /// `None` for an op that can be in no kernel of the device.
    fn member<'a>(
        &self,
        module: &'a Module,
        op: OpIndex,
        device: DeviceId,
        is_weight: &'a [bool],
    ) -> Option<(Member<'a>, Mode)> {
        let Choice { inference_type, converts, cost, .. } = fusable_choice(&self.problem, op, device)?;
        let mode = Mode { inference_type, converts };
        let facts = facts_of(module, self.ops[op], mode, is_weight);
        let frequency = self.problem.frequency(op);
        let is_plain = facts.op.regions.is_empty() && class_of(&facts.op.kind) != Class::Control;
        (is_plain && facts.work.is_some() && frequency > 0.0)
            .then(|| (Member { facts, own_time: cost / frequency }, mode))
    }

    /// `shares` are for one run.
    fn add_kernel(&mut self, device: DeviceId, ops: &[OpIndex], shares: &[f64]) {
        let mut parts = Vec::new();
        for (&op, share) in ops.iter().zip(shares) {
            let frequency = self.problem.frequency(op);
            let choice = self.problem.choices[op].iter_mut().find(|choice| choice.device == device);
            let choice = choice.expect("a member has a choice there");
            let cost = choice.cost.min(share * frequency);
            parts.push(KernelPart { op, inference_type: choice.inference_type, loss: choice.cost - cost });
            choice.cost = cost;
        }
        self.problem.kernels.push(Kernel { device, parts });
    }
}

//! How many bytes of tensors are alive on each device at once.
//!
//! A tensor is alive on a device from the first op there that makes or reads it to the last, in its largest form that
//! those ops use. One that a body reads from outside is alive for the whole of the loop or branch.

use opplace_arena::{IdVec, Lists};
use smallvec::SmallVec;

use super::{Choices, DeviceId, OpIndex, Placement, Problem, ScopeId, TensorId};

/// A device that holds a tensor, from when to when, and in how many bytes.
type Stay = (DeviceId, (u32, u32), f64);

/// When each op starts and ends, counted in ops. Those of a body lie within the op that runs it.
pub struct Timeline(IdVec<OpIndex, (u32, u32)>);

impl Timeline {
    /// `order` has each scope's ops in running order.
    pub fn new(problem: &Problem, order: impl Iterator<Item = OpIndex> + Clone) -> Self {
        let ops_of = Lists::from_pairs(problem.scopes.len(), order.map(|op| (problem.scope_of[op], op)));
        let mut lengths = IdVec::<OpIndex, u32>::filled(1, problem.op_count());
        for op in problem.ops().rev() {
            if let Some(parent) = problem.parent(op) {
                lengths[parent] += lengths[op];
            }
        }
        // An op's end moves on as its bodies are laid out. Outer scopes come first.
        let mut spans = IdVec::filled((0, 0), problem.op_count());
        let mut outermost = 0;
        for (scope, ops) in ops_of.entries() {
            let parent = problem.scopes[scope].parent;
            let mut next = parent.map_or(outermost, |parent| spans[parent].1 + 1);
            for &op in ops {
                spans[op] = (next, next);
                next += lengths[op];
            }
            match parent {
                Some(parent) => spans[parent].1 = next - 1,
                None => outermost = next,
            }
        }
        Self(spans)
    }

    /// When an op holds a tensor that is made in `home`.
    fn holding(&self, problem: &Problem, op: OpIndex, home: Option<ScopeId>) -> (u32, u32) {
        let around = std::iter::successors(Some(op), |&inner| problem.parent(inner));
        let is_at_home =
            |&each: &OpIndex| home.map_or(problem.parent(each).is_none(), |home| problem.scope_of[each] == home);
        // An op that is not within the home scope is the one that takes that body's results.
        around.into_iter().find(is_at_home).map_or((self.0[op].1, self.0[op].1), |outer| self.0[outer])
    }

    /// Leaving ops out gives a lower bound on the peaks, whatever those ops choose.
    pub fn peaks(
        &self,
        problem: &Problem,
        choices: &Choices,
        is_counted: impl Fn(OpIndex) -> bool,
    ) -> IdVec<DeviceId, f64> {
        let end = problem.op_count();
        let mut changes = problem.machine.per_device(Vec::new());
        for id in problem.tensors.ids() {
            for (device, (first, last), bytes) in self.stays(problem, choices, id, &is_counted) {
                changes[device].resize(end + 2, 0.0);
                changes[device][first as usize] += bytes;
                changes[device][last as usize + 1] -= bytes;
            }
        }
        let peak = |changes: &Vec<f64>| {
            changes
                .iter()
                .fold((0.0, 0.0), |(live, peak): (f64, f64), change| (live + change, peak.max(live + change)))
                .1
        };
        changes.iter().map(peak).collect()
    }

    fn stays(
        &self,
        problem: &Problem,
        choices: &Choices,
        id: TensorId,
        is_counted: impl Fn(OpIndex) -> bool,
    ) -> SmallVec<[Stay; 4]> {
        let tensor = &problem.tensors[id];
        let host = problem.machine.host;
        let end = problem.op_count() as u32;
        let home = tensor.producer.map(|producer| problem.scope_of[producer]);
        let by_ops = tensor.producer.iter().chain(&problem.readers[id]).filter(|&&op| is_counted(op)).map(|&op| {
            let site = problem.site(tensor, op, &choices[op]);
            (site.device, self.holding(problem, op, home), tensor.bytes_at(site))
        });
        let by_caller = [tensor.producer.is_none().then_some(0), tensor.is_output.then_some(end)];
        let mut stays = SmallVec::<[Stay; 4]>::new();
        for (device, (first, last), bytes) in
            by_ops.chain(by_caller.into_iter().flatten().map(|time| (host, (time, time), tensor.bytes)))
        {
            match stays.iter_mut().find(|stay| stay.0 == device) {
                Some((_, span, most)) => (*span, *most) = ((span.0.min(first), span.1.max(last)), most.max(bytes)),
                None => stays.push((device, (first, last), bytes)),
            }
        }
        stays
    }
}

impl Placement {
    pub fn peak_activations(&self, problem: &Problem) -> IdVec<DeviceId, f64> {
        Timeline::new(problem, self.members().items().iter().copied()).peaks(problem, &self.choices, |_| true)
    }
}

//! How many bytes of tensors are alive on each device at once.
//!
//! A tensor is alive on a device from the first op there that makes or reads it to the last, in its largest form that
//! those ops use. One that a body reads from outside is alive for the whole of the loop or branch.

use opplace_arena::{IdVec, Lists};
use smallvec::SmallVec;

use super::{Choices, DeviceId, OpIndex, Placement, Problem, ScopeId, TensorId};

/// A stretch of time, counted in ops, with both ends included.
#[derive(Clone, Copy, Default)]
struct Interval {
    first: u32,
    last: u32,
}

impl Interval {
    fn at(time: u32) -> Self {
        Self { first: time, last: time }
    }
}

/// The time for which one device holds a tensor.
struct Residence {
    device: DeviceId,
    interval: Interval,
    bytes: f64,
}

/// When each op runs. The ops of a body lie within the op that runs it.
pub(crate) struct Timeline(IdVec<OpIndex, Interval>);

impl Timeline {
    /// `order` has each scope's ops in running order.
    pub(crate) fn new(problem: &Problem, order: impl Iterator<Item = OpIndex> + Clone) -> Self {
        let ops_of = Lists::from_pairs(problem.scopes.len(), order.map(|op| (problem.scope_of[op], op)));
        let mut lengths = IdVec::<OpIndex, u32>::filled(1, problem.op_count());
        for op in problem.ops().rev() {
            if let Some(parent) = problem.parent(op) {
                lengths[parent] += lengths[op];
            }
        }
        // Outer scopes come first. An op's end moves on as each of its bodies is laid out.
        let mut intervals = IdVec::<OpIndex, _>::filled(Interval::default(), problem.op_count());
        let mut next_outermost = 0;
        for (scope, ops) in ops_of.entries() {
            let parent = problem.scopes[scope].parent;
            let mut next = parent.map_or(next_outermost, |parent| intervals[parent].last + 1);
            for &op in ops {
                intervals[op] = Interval::at(next);
                next += lengths[op];
            }
            match parent {
                Some(parent) => intervals[parent].last = next - 1,
                None => next_outermost = next,
            }
        }
        Self(intervals)
    }

    /// When an op needs a tensor that is made in the scope `home`, or is an input if that is `None`.
    fn need(&self, problem: &Problem, op: OpIndex, home: Option<ScopeId>) -> Interval {
        let is_at_home = |&each: &OpIndex| match home {
            Some(home) => problem.scope_of[each] == home,
            None => problem.parent(each).is_none(),
        };
        match std::iter::successors(Some(op), |&inner| problem.parent(inner)).find(is_at_home) {
            Some(outer) => self.0[outer],
            // The op is outside the tensor's scope, so it is the one that takes that body's results, at its end.
            None => Interval::at(self.0[op].last),
        }
    }

    /// The most bytes that are alive at once on each device, for the ops that are counted. Leaving ops out gives a
    /// lower bound, whatever those ops choose.
    pub(crate) fn peaks(
        &self,
        problem: &Problem,
        choices: &Choices,
        is_counted: impl Fn(OpIndex) -> bool,
    ) -> IdVec<DeviceId, f64> {
        // For each device, how the bytes that are alive change at each time. Outputs live one step past the last op.
        let mut changes = problem.machine.per_device(Vec::new());
        for id in problem.tensors.ids() {
            for Residence { device, interval, bytes } in self.residences(problem, choices, id, &is_counted) {
                changes[device].resize(problem.op_count() + 2, 0.0);
                changes[device][interval.first as usize] += bytes;
                changes[device][interval.last as usize + 1] -= bytes;
            }
        }
        let mut peaks = problem.machine.per_device(0.0);
        for (device, changes) in changes.entries() {
            let mut alive = 0.0;
            for change in changes {
                alive += change;
                peaks[device] = f64::max(peaks[device], alive);
            }
        }
        peaks
    }

    /// One for each device that holds the tensor.
    fn residences(
        &self,
        problem: &Problem,
        choices: &Choices,
        id: TensorId,
        is_counted: impl Fn(OpIndex) -> bool,
    ) -> SmallVec<[Residence; 4]> {
        let tensor = &problem.tensors[id];
        let mut residences = SmallVec::<[Residence; 4]>::new();
        let mut hold = |device: DeviceId, interval: Interval, bytes: f64| match residences
            .iter_mut()
            .find(|known| known.device == device)
        {
            Some(known) => {
                known.interval.first = known.interval.first.min(interval.first);
                known.interval.last = known.interval.last.max(interval.last);
                known.bytes = known.bytes.max(bytes);
            }
            None => residences.push(Residence { device, interval, bytes }),
        };
        let home = tensor.producer.map(|producer| problem.scope_of[producer]);
        for op in problem.ends_of(id).filter(|&op| is_counted(op)) {
            let site = problem.site(tensor, op, &choices[op]);
            hold(site.device, self.need(problem, op, home), tensor.bytes_at(site));
        }
        if tensor.producer.is_none() {
            hold(problem.machine.host, Interval::at(0), tensor.bytes);
        }
        if tensor.is_output {
            hold(problem.machine.host, Interval::at(problem.op_count() as u32), tensor.bytes);
        }
        residences
    }
}

impl Placement {
    /// The most bytes of tensors that are alive at once on each device, when the subgraphs run in their order.
    pub fn peak_activations(&self, problem: &Problem) -> IdVec<DeviceId, f64> {
        Timeline::new(problem, self.members().items().iter().copied()).peaks(problem, &self.choices, |_| true)
    }
}

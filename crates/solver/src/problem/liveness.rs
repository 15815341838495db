//! How many bytes of tensors are alive on each device at once.
//!
//! A tensor is alive on a device from the first op there that makes or reads it to the last, in its largest form that
//! those ops use. One that a body reads from outside is alive for the whole of the loop or branch. At
//! a [`Home`] away from the host it is state, and is not counted here. The tensors within a rewritten op are all alive
//! while it runs.

use std::collections::{BTreeMap, BTreeSet};

use opplace_arena::{IdVec, Lists};
use smallvec::SmallVec;

use super::{Choice, Choices, DeviceId, Home, OpIndex, Placement, Problem, ScopeId, Tensor, TensorId};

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

    /// When an op needs a tensor that is made in `scope`, or is an input if that is `None`.
    fn need(&self, problem: &Problem, op: OpIndex, scope: Option<ScopeId>) -> Interval {
        let is_in_scope = |&each: &OpIndex| match scope {
            Some(scope) => problem.scope_of[each] == scope,
            None => problem.parent(each).is_none(),
        };
        match std::iter::successors(Some(op), |&inner| problem.parent(inner)).find(is_in_scope) {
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
        // How the bytes that are alive on a device change at each time.
        let mut changes = Vec::with_capacity(2 * problem.tensors.len());
        let of_tensors = problem.tensors.ids().flat_map(|id| self.residences(problem, choices, id, &is_counted));
        let rewritten = problem.rewrite_bytes.keys().filter(|&&(op, target)| choices[op].target() == target);
        let of_rewrites = rewritten.filter(|(op, _)| is_counted(*op)).map(|&(op, _)| self.within(problem, choices, op));
        for Residence { device, interval, bytes } in of_tensors.chain(of_rewrites) {
            changes.push((interval.first as usize, (device, bytes)));
            changes.push((interval.last as usize + 1, (device, -bytes)));
        }
        let mut alive = problem.machine.per_device(0.0);
        let mut peaks = problem.machine.per_device(0.0);
        // Outputs live one step past the last op.
        for (_, at_once) in Lists::from_pairs(problem.op_count() + 2, changes.iter().copied()).entries() {
            for &(device, bytes) in at_once {
                alive[device] += bytes;
            }
            for &(device, _) in at_once {
                peaks[device] = f64::max(peaks[device], alive[device]);
            }
        }
        peaks
    }

    /// That of the tensors within an op, of which only a rewritten one has any.
    fn within(&self, problem: &Problem, choices: &Choices, op: OpIndex) -> Residence {
        Residence { device: choices[op].device, interval: self.0[op], bytes: problem.bytes_within(op, &choices[op]) }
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
        let scope = tensor.producer.map(|producer| problem.scope_of[producer]);
        let maker = tensor.producer.filter(|&op| is_counted(op)).map(|op| choices[op].device);
        for op in problem.ends_of(id).filter(|&op| is_counted(op)) {
            let site = problem.site(tensor, op, &choices[op]);
            if !may_be_state(tensor, site.device, maker) {
                hold(site.device, self.need(problem, op, scope), tensor.bytes_at(site));
            }
        }
        if tensor.home == Home::Host {
            if tensor.producer.is_none() {
                hold(problem.machine.host, Interval::at(0), tensor.bytes);
            }
            if tensor.is_output {
                hold(problem.machine.host, Interval::at(problem.op_count() as u32), tensor.bytes);
            }
        }
        residences
    }
}

/// Whether a device could be the tensor's home. `maker` is the device of its producer, if it has one and that is known.
fn may_be_state(tensor: &Tensor, device: DeviceId, maker: Option<DeviceId>) -> bool {
    match tensor.home {
        Home::Host => false,
        Home::Device(home) => device == home,
        Home::WithItsOps => maker.is_none_or(|maker| maker == device),
    }
}

/// The tensors that each op makes or reads. They are all alive while it runs, whatever the running order is.
pub(crate) struct WorkingSets(pub Lists<OpIndex, TensorId>);

impl WorkingSets {
    pub(crate) fn new(problem: &Problem) -> Self {
        let made = problem.tensors.entries().filter_map(|(id, tensor)| Some((tensor.producer?, id)));
        let mut pairs: Vec<_> = made.chain(problem.readers.pairs().map(|(id, &reader)| (reader, id))).collect();
        // An op may read one tensor twice, and a loop reads back what it makes.
        pairs.sort_unstable();
        pairs.dedup();
        Self(Lists::from_pairs(problem.op_count(), pairs.into_iter()))
    }

    /// The least peak of activations on the device of an op that makes this choice.
    pub(crate) fn bytes(&self, problem: &Problem, op: OpIndex, choice: &Choice) -> f64 {
        let mut bytes = problem.bytes_within(op, choice);
        for &id in &self.0[op] {
            let tensor = &problem.tensors[id];
            if !may_be_state(tensor, choice.device, None) {
                bytes += tensor.bytes_at(problem.site(tensor, op, choice));
            }
        }
        bytes
    }
}

/// Tells what one accelerator holds, in time that grows only with the ops that are on it.
pub(crate) struct MemoryGauge<'a> {
    problem: &'a Problem,
    timeline: Timeline,
    working_sets: WorkingSets,
    /// The shared weights that each op reads, by their places.
    shared_weights: Lists<OpIndex, usize>,
}

impl<'a> MemoryGauge<'a> {
    pub(crate) fn new(problem: &'a Problem) -> Self {
        let weights = problem.shared_weights.iter().enumerate();
        let reads = weights.flat_map(|(place, weight)| weight.readers.iter().map(move |&op| (op, place)));
        Self {
            problem,
            timeline: Timeline::new(problem, problem.ops()),
            working_sets: WorkingSets::new(problem),
            shared_weights: Lists::from_pairs(problem.op_count(), reads),
        }
    }

    /// The device's entry of [`Problem::memory_in_model_order`], where `ops` are all that are on it.
    pub(crate) fn read(&self, choices: &Choices, device: DeviceId, ops: &[OpIndex]) -> f64 {
        let problem = self.problem;
        let shared: BTreeSet<usize> = ops.iter().flat_map(|&op| &self.shared_weights[op]).copied().collect();
        let weights = ops.iter().map(|&op| problem.own_weights[op]).sum::<f64>()
            + shared.into_iter().map(|place| problem.shared_weights[place].bytes).sum::<f64>();
        if !problem.machine.devices[device].counts_activations {
            return weights;
        }
        let tensors: BTreeSet<TensorId> = ops.iter().flat_map(|&op| &self.working_sets.0[op]).copied().collect();
        let of_tensors = tensors.into_iter().flat_map(|id| self.timeline.residences(problem, choices, id, |_| true));
        let of_rewrites = ops.iter().map(|&op| self.timeline.within(problem, choices, op));
        let mut changes = BTreeMap::<u32, f64>::new();
        for Residence { interval, bytes, .. } in of_tensors.chain(of_rewrites).filter(|each| each.device == device) {
            *changes.entry(interval.first).or_default() += bytes;
            *changes.entry(interval.last + 1).or_default() -= bytes;
        }
        weights + highest_sum(changes.values())
    }
}

/// The most that a running total of changes reaches.
pub(crate) fn highest_sum<'a>(changes: impl IntoIterator<Item = &'a f64>) -> f64 {
    let mut alive = 0.0;
    let mut peak = 0.0;
    for change in changes {
        alive += change;
        peak = f64::max(peak, alive);
    }
    peak
}

impl Problem {
    /// The bytes of the tensors within an op that makes this choice.
    pub(crate) fn bytes_within(&self, op: OpIndex, choice: &Choice) -> f64 {
        if choice.rewritten { self.rewrite_bytes.get(&(op, choice.target())).copied().unwrap_or(0.0) } else { 0.0 }
    }

    /// The bytes of all tensors together, which no peak can pass.
    pub(crate) fn all_activations(&self) -> f64 {
        self.tensors.iter().map(Tensor::largest_bytes).sum::<f64>() + self.rewrite_bytes.values().sum::<f64>()
    }

    /// The most working memory that each device needs, if the ops run in the problem's own order.
    pub(super) fn peaks_in_model_order(&self, choices: &Choices) -> IdVec<DeviceId, f64> {
        match &self.offload {
            Some(offload) => offload.buffer_sizes(&self.machine, self.ops(), choices),
            None => Timeline::new(self, self.ops()).peaks(self, choices, |_| true),
        }
    }

    /// The one of `ops` whose own tensors take most room, with their bytes.
    pub fn largest_working_set(&self, ops: &[OpIndex]) -> Option<(OpIndex, f64)> {
        let sets = WorkingSets::new(self);
        let sized = ops.iter().map(|&op| (op, sets.0[op].iter().map(|&id| self.tensors[id].bytes).sum::<f64>()));
        sized.max_by(|(_, a), (_, b)| a.total_cmp(b))
    }
}

impl Placement {
    /// The most bytes of tensors that are alive at once on each device.
    ///
    /// A runtime that is given pieces runs them in the order of the subgraphs, and one that is given the whole model
    /// keeps the model's order. A plan has to fit either way, so this is the greater of the two peaks.
    pub fn peak_activations(&self, problem: &Problem) -> IdVec<DeviceId, f64> {
        let mut peaks = problem.peaks_in_model_order(&self.choices);
        let members = self.members();
        if !members.items().is_sorted() {
            let timeline = Timeline::new(problem, members.items().iter().copied());
            for (peak, in_pieces) in peaks.iter_mut().zip(timeline.peaks(problem, &self.choices, |_| true).iter()) {
                *peak = peak.max(*in_pieces);
            }
        }
        peaks
    }
}

#[cfg(test)]
mod tests {
    use opplace_arena::seeds;

    use super::*;
    use crate::problem::Goal;
    use crate::testing::{is_close, random_problem};

    #[test]
    fn the_gauge_reads_what_the_whole_machine_holds() {
        for seed in seeds(300) {
            let problem = random_problem(seed, 12, Goal::Latency);
            let mut rng = fastrand::Rng::with_seed(seed);
            let choices = problem.ops().map(|op| rng.choice(&problem.choices[op]).copied()).collect();
            let Some(choices): Option<Choices> = choices else { continue };
            let gauge = MemoryGauge::new(&problem);
            for (device, &held) in problem.memory_in_model_order(&choices).entries() {
                let ops: Vec<OpIndex> = problem.ops().filter(|&op| choices[op].device == device).collect();
                let is_right = device == problem.machine.host || is_close(gauge.read(&choices, device, &ops), held);
                assert!(is_right, "seed {seed}");
            }
        }
    }
}

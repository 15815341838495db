//! When each subgraph runs and each tensor moves, if devices work side by side and each keeps to the running order.
//!
//! A link that queues carries tensors in the order in which they are made: the inputs, and then the results of each
//! subgraph in the running order. Of those that are made together, the ones that are needed first go first. The tensors
//! that are both made together and needed together are one *batch*, which has arrived once all of it has. So the times
//! do not depend on how tensors are numbered.

use std::ops::Range;

use opplace_arena::{Id, IdVec, Lists};

use super::{DeviceId, OpIndex, Placement, Problem, Site, Step, SubgraphId, TensorId};

/// The times of a placement's subgraphs. A subgraph in a body shares the times of the one that runs the body.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    /// When each subgraph starts.
    pub starts: IdVec<SubgraphId, f64>,
    /// How long each subgraph keeps its device busy.
    pub durations: IdVec<SubgraphId, f64>,
    /// Every hop, tensor by tensor. A workload's are within its calls, and are not listed.
    pub hops: Vec<ScheduledHop>,
    /// When the last subgraph has ended and the last output is at its home.
    pub end: f64,
}

/// One tensor's passage over one link.
#[derive(Clone, Copy, Debug)]
pub struct ScheduledHop {
    /// What moves.
    pub tensor: TensorId,
    /// The device that sends it.
    pub from: DeviceId,
    /// The device that receives it.
    pub to: DeviceId,
    /// When it sets off.
    pub start: f64,
    /// How long it takes, without any wait.
    pub time: f64,
    /// When its batch has arrived.
    arrival: f64,
    /// The subgraph that makes the tensor. An input has none.
    maker: Option<SubgraphId>,
    /// The hop that brings the tensor to the host, where this one takes it on from there.
    after: Option<usize>,
    /// The place in the running order of the first subgraph that waits for it. An output comes after them all.
    first_need: usize,
}

impl ScheduledHop {
    /// Hops are sent in the order of this key, and those that share it are a batch.
    fn turn(&self) -> (Option<SubgraphId>, bool, DeviceId, DeviceId, usize) {
        (self.maker, self.after.is_some(), self.from, self.to, self.first_need)
    }
}

/// Something that a subgraph has to wait for.
#[derive(Clone, Copy)]
enum Wait {
    End(SubgraphId),
    /// By its place among the hops.
    Hop(usize),
}

impl Default for Wait {
    fn default() -> Self {
        Self::Hop(0)
    }
}

impl Schedule {
    /// Each subgraph starts as early as it can. Bodies must be on the device of the op that runs them.
    pub(crate) fn of(problem: &Problem, placement: &Placement) -> Self {
        let mut schedule = Self {
            starts: IdVec::filled(0.0, placement.subgraphs.len()),
            durations: durations(problem, placement),
            ..Self::default()
        };
        let waits = schedule.add_hops(problem, placement);
        let mut links = Links::new(problem, &schedule.hops);
        links.send(None, 0.0, &mut schedule.hops);
        let mut free = problem.machine.per_device(0.0);
        for (id, subgraph) in placement.subgraphs.entries() {
            if let Some(parent) = problem.scopes[subgraph.scope].parent {
                let outer = outer_subgraph(problem, placement, parent);
                schedule.starts[id] = schedule.starts[outer];
                schedule.durations[id] = schedule.durations[outer];
                continue;
            }
            let (device, _) = subgraph.target;
            let mut start: f64 = free[device];
            for wait in &waits[id] {
                start = start.max(match *wait {
                    Wait::End(other) => schedule.end_of(other),
                    Wait::Hop(hop) => schedule.hops[hop].arrival,
                });
            }
            schedule.starts[id] = start;
            free[device] = schedule.end_of(id);
            links.send(Some(id), free[device], &mut schedule.hops);
        }
        // A hop that no subgraph waits for carries an output.
        schedule.end = free.iter().copied().chain(schedule.hops.iter().map(|hop| hop.arrival)).fold(0.0, f64::max);
        schedule
    }

    /// Lists the hops, which have no times yet. Gives what each subgraph waits for, other than its own device.
    fn add_hops(&mut self, problem: &Problem, placement: &Placement) -> Lists<SubgraphId, Wait> {
        let outer = |op: OpIndex| outer_subgraph(problem, placement, op);
        let mut waits = Vec::new();
        for (op, &before) in problem.predecessors.pairs() {
            if outer(op) != outer(before) {
                waits.push((outer(op), Wait::End(outer(before))));
            }
        }
        for (id, tensor) in problem.tensors.entries() {
            let own = self.add_route(problem, placement, id);
            for &reader in &problem.readers[id] {
                let device = placement.choices[reader].device;
                let last = own.clone().find(|&hop| self.hops[hop].to == device);
                if let Some(hop) = last {
                    waits.push((outer(reader), Wait::Hop(hop)));
                } else if let Some(maker) = tensor.producer.map(outer)
                    && maker != outer(reader)
                {
                    waits.push((outer(reader), Wait::End(maker)));
                }
                let mut needed = last;
                while let Some(hop) = needed {
                    let hop = &mut self.hops[hop];
                    hop.first_need = hop.first_need.min(outer(reader).index());
                    needed = hop.after;
                }
            }
        }
        Lists::from_pairs(placement.subgraphs.len(), waits.iter().copied())
    }

    /// Lists the hops of one tensor, and gives their places.
    fn add_route(&mut self, problem: &Problem, placement: &Placement, id: TensorId) -> Range<usize> {
        let tensor = &problem.tensors[id];
        let maker = tensor.producer.map(|op| outer_subgraph(problem, placement, op));
        let (source, targets) = problem.sites(id, &placement.choices);
        let first = self.hops.len();
        problem.route(tensor, source, &targets, |step| {
            if let Step::Hop(from, to) = step {
                self.hops.push(ScheduledHop {
                    tensor: id,
                    from,
                    to,
                    start: 0.0,
                    time: problem.step_cost(tensor, step),
                    arrival: 0.0,
                    maker,
                    after: None,
                    first_need: usize::MAX,
                });
            }
        });
        let own = first..self.hops.len();
        for hop in own.clone() {
            self.hops[hop].after = own.clone().find(|&earlier| self.hops[earlier].to == self.hops[hop].from);
        }
        own
    }

    /// When a subgraph ends.
    pub fn end_of(&self, subgraph: SubgraphId) -> f64 {
        self.starts[subgraph] + self.durations[subgraph]
    }

    /// When each op starts. A subgraph's launch comes first, and an op in a body has the start of the op around it.
    pub fn op_starts(&self, problem: &Problem, placement: &Placement) -> IdVec<OpIndex, f64> {
        let mut lengths = IdVec::<OpIndex, f64>::filled(0.0, problem.op_count());
        for (op, time) in problem.op_times(&placement.choices).entries() {
            lengths[problem.outermost(op)] += time;
        }
        let mut next: IdVec<SubgraphId, f64> =
            self.starts.entries().map(|(id, start)| start + placement.launch_cost(problem, id)).collect();
        let mut starts = IdVec::<OpIndex, f64>::default();
        for (op, &subgraph) in placement.subgraph_of.entries() {
            starts.push(problem.parent(op).map_or(next[subgraph], |parent| starts[parent]));
            next[subgraph] += lengths[op];
        }
        starts
    }
}

/// The subgraph outside all bodies within which an op runs.
fn outer_subgraph(problem: &Problem, placement: &Placement, op: OpIndex) -> SubgraphId {
    placement.subgraph_of[problem.outermost(op)]
}

/// The queues of all links.
struct Links<'a> {
    problem: &'a Problem,
    /// The places of the hops, in the order in which they are sent.
    order: Vec<usize>,
    /// How many of those have been sent.
    sent: usize,
    /// When the link from each device to each is free.
    free: IdVec<DeviceId, IdVec<DeviceId, f64>>,
}

impl<'a> Links<'a> {
    fn new(problem: &'a Problem, hops: &[ScheduledHop]) -> Self {
        let mut order: Vec<usize> = (0..hops.len()).collect();
        order.sort_by_key(|&hop| hops[hop].turn());
        Self { problem, order, sent: 0, free: problem.machine.per_device(problem.machine.per_device(0.0)) }
    }

    /// Gives their times to the hops of all that `maker` has made by `now`.
    fn send(&mut self, maker: Option<SubgraphId>, now: f64, hops: &mut [ScheduledHop]) {
        while let Some(first) = self.order.get(self.sent).map(|&hop| hops[hop])
            && first.maker == maker
        {
            let queues = self.problem.machine.link(first.from, first.to).is_some_and(|link| link.queues());
            let waiting = &self.order[self.sent..];
            let size =
                if queues { waiting.iter().take_while(|&&hop| hops[hop].turn() == first.turn()).count() } else { 1 };
            let batch = &waiting[..size];
            self.sent += size;

            let mut time = if queues { now.max(self.free[first.from][first.to]) } else { now };
            for earlier in batch.iter().filter_map(|&hop| hops[hop].after) {
                time = time.max(hops[earlier].arrival);
            }
            for &hop in batch {
                hops[hop].start = time;
                time += hops[hop].time;
            }
            for &hop in batch {
                hops[hop].arrival = time;
            }
            self.free[first.from][first.to] = time;
        }
    }
}

/// A conversion is made by the first subgraph that needs it, and a device streams its spilled weights in its first.
fn durations(problem: &Problem, placement: &Placement) -> IdVec<SubgraphId, f64> {
    let outer = |op: OpIndex| outer_subgraph(problem, placement, op);
    let choices = &placement.choices;
    let mut durations = IdVec::filled(0.0, placement.subgraphs.len());
    let mut unpaid_memory = problem.memory_in_model_order(choices);
    for (id, subgraph) in placement.subgraphs.entries() {
        let (device, _) = subgraph.target;
        let spill = problem.machine.devices[device].spill_cost(std::mem::take(&mut unpaid_memory[device]));
        let payer = problem.scopes[subgraph.scope].parent.map_or(id, outer);
        durations[payer] += placement.launch_cost(problem, id) + spill;
    }
    for (op, choice) in choices.entries() {
        durations[outer(op)] += choice.cost;
    }
    for part in problem.stranded_parts(choices) {
        durations[outer(part.op)] += part.loss;
    }
    problem.steps(choices, |id, step, time| {
        let tensor = &problem.tensors[id];
        let payer = match step {
            Step::Hop(..) => None,
            Step::Restore(_) => tensor.producer.map(outer),
            Step::Convert(device, scope) => {
                let converted = Site { device, converted: Some(scope) };
                let needs_it = |&op: &OpIndex| problem.site(tensor, op, &choices[op]) == converted;
                problem.readers[id].iter().copied().filter(needs_it).map(outer).min()
            }
        };
        if let Some(payer) = payer {
            durations[payer] += time;
        }
    });
    durations
}

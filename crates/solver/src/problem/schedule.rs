//! When each subgraph runs, if devices work side by side and each keeps to the running order.

use opplace_arena::{IdVec, Lists};

use super::{DeviceId, OpIndex, Placement, Problem, Site, Step, SubgraphId, Tensor};

/// A subgraph in a body shares the times of the one that runs the body.
#[derive(Clone, Debug)]
pub struct Schedule {
    pub starts: IdVec<SubgraphId, f64>,
    pub durations: IdVec<SubgraphId, f64>,
    /// When the last subgraph has ended and the last output is on the host.
    pub end: f64,
}

impl Problem {
    /// How long a tensor takes from one device to another.
    pub fn travel_time(&self, tensor: &Tensor, from: DeviceId, to: DeviceId) -> f64 {
        let [from, to] = [from, to].map(|device| Site { device, converted: None });
        self.route_cost(tensor, from, &[to])
    }
}

impl Schedule {
    /// Each subgraph starts as early as it can. Bodies must be on the device of the op that runs them.
    pub fn of(problem: &Problem, placement: &Placement) -> Self {
        let outer = |op: OpIndex| placement.subgraph_of[problem.outermost(op)];
        let host = problem.machine.host;
        let device = |op: OpIndex| placement.choices[op].device;
        let mut schedule = Self {
            starts: IdVec::filled(0.0, placement.subgraphs.len()),
            durations: durations(problem, placement),
            end: 0.0,
        };
        // Each subgraph, with one that it waits for and the delay after that one's end. Inputs wait for none.
        let mut waits: Vec<_> =
            problem.predecessors.pairs().map(|(op, &before)| (outer(op), (Some(outer(before)), 0.0))).collect();
        let source = |tensor: &Tensor| tensor.producer.map_or(host, device);
        for (id, &reader) in problem.readers.pairs() {
            let tensor = &problem.tensors[id];
            waits.push((
                outer(reader),
                (tensor.producer.map(outer), problem.travel_time(tensor, source(tensor), device(reader))),
            ));
        }
        let waits = Lists::from_pairs(
            placement.subgraphs.len(),
            waits.into_iter().filter(|(own, (other, _))| Some(*own) != *other),
        );
        let mut free = problem.machine.per_device(0.0);
        for (id, subgraph) in placement.subgraphs.entries() {
            if let Some(parent) = problem.scopes[subgraph.scope].parent {
                (schedule.starts[id], schedule.durations[id]) =
                    (schedule.starts[outer(parent)], schedule.durations[outer(parent)]);
                continue;
            }
            let arrivals =
                waits[id].iter().map(|&(other, delay)| other.map_or(0.0, |other| schedule.end_of(other)) + delay);
            schedule.starts[id] = arrivals.fold(free[subgraph.target.0], f64::max);
            free[subgraph.target.0] = schedule.end_of(id);
        }
        let delivered = problem.tensors.iter().filter(|tensor| tensor.is_output).filter_map(|tensor| {
            Some(schedule.end_of(outer(tensor.producer?)) + problem.travel_time(tensor, source(tensor), host))
        });
        schedule.end = delivered.chain(free.iter().copied()).fold(0.0, f64::max);
        schedule
    }

    pub fn end_of(&self, subgraph: SubgraphId) -> f64 {
        self.starts[subgraph] + self.durations[subgraph]
    }

    /// When each op starts. A subgraph's launch comes first, and an op in a body has the start of the op around it.
    pub fn op_starts(&self, problem: &Problem, placement: &Placement) -> IdVec<OpIndex, f64> {
        let mut lengths = IdVec::<OpIndex, f64>::filled(0.0, problem.op_count());
        for op in problem.ops() {
            lengths[problem.outermost(op)] += placement.choices[op].cost;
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

/// A conversion is made by the first subgraph that needs it, and a device streams its spilled weights in its first.
fn durations(problem: &Problem, placement: &Placement) -> IdVec<SubgraphId, f64> {
    let outer = |op: OpIndex| placement.subgraph_of[problem.outermost(op)];
    let choices = &placement.choices;
    let mut durations = IdVec::filled(0.0, placement.subgraphs.len());
    let mut held = problem.memory_used(choices);
    for (id, subgraph) in placement.subgraphs.entries() {
        let spill = problem.machine.devices[subgraph.target.0].spill_cost(std::mem::take(&mut held[subgraph.target.0]));
        durations[problem.scopes[subgraph.scope].parent.map_or(id, outer)] +=
            placement.launch_cost(problem, id) + spill;
    }
    for (op, choice) in choices.entries() {
        durations[outer(op)] += choice.cost;
    }
    problem.steps(choices, |id, step, time| {
        let tensor = &problem.tensors[id];
        let maker = match step {
            Step::Hop(..) => None,
            Step::Restore(_) => tensor.producer.map(outer),
            Step::Convert(device, scope) => {
                let needs = |op: &&OpIndex| {
                    problem.site(tensor, **op, &choices[**op]) == Site { device, converted: Some(scope) }
                };
                problem.readers[id].iter().filter(needs).map(|&op| outer(op)).min()
            }
        };
        if let Some(maker) = maker {
            durations[maker] += time;
        }
    });
    durations
}

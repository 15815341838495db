//! When each subgraph runs, if devices work side by side and each keeps to the running order.

use opplace_arena::{IdVec, Lists};

use super::{OpIndex, Placement, Problem, Site, Step, SubgraphId, Tensor};

/// The times of a placement's subgraphs. A subgraph in a body shares the times of the one that runs the body.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// When each subgraph starts.
    pub starts: IdVec<SubgraphId, f64>,
    /// How long each subgraph keeps its device busy.
    pub durations: IdVec<SubgraphId, f64>,
    /// When the last subgraph has ended and the last output is on the host.
    pub end: f64,
}

/// Something that a subgraph has to wait for.
#[derive(Clone, Copy, Default)]
struct Wait {
    /// The subgraph whose end it follows. `None` for an input, which is there from the start.
    after: Option<SubgraphId>,
    /// The time that a tensor then takes to arrive.
    delay: f64,
}

impl Schedule {
    /// Each subgraph starts as early as it can. Bodies must be on the device of the op that runs them.
    pub(crate) fn of(problem: &Problem, placement: &Placement) -> Self {
        let mut schedule = Self {
            starts: IdVec::filled(0.0, placement.subgraphs.len()),
            durations: durations(problem, placement),
            end: 0.0,
        };
        let waits = waits(problem, placement);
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
                start = start.max(wait.after.map_or(0.0, |other| schedule.end_of(other)) + wait.delay);
            }
            schedule.starts[id] = start;
            free[device] = schedule.end_of(id);
        }

        schedule.end = free.iter().copied().fold(0.0, f64::max);
        for tensor in problem.tensors.iter().filter(|tensor| tensor.is_output) {
            if let Some(producer) = tensor.producer {
                let made = schedule.end_of(outer_subgraph(problem, placement, producer));
                let delivery = problem.travel_time(tensor, placement.choices[producer].device, problem.machine.host);
                schedule.end = schedule.end.max(made + delivery);
            }
        }
        schedule
    }

    /// When a subgraph ends.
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

/// The subgraph outside all bodies within which an op runs.
fn outer_subgraph(problem: &Problem, placement: &Placement, op: OpIndex) -> SubgraphId {
    placement.subgraph_of[problem.outermost(op)]
}

/// What each subgraph waits for, other than its own device.
fn waits(problem: &Problem, placement: &Placement) -> Lists<SubgraphId, Wait> {
    let outer = |op: OpIndex| outer_subgraph(problem, placement, op);
    let device = |op: OpIndex| placement.choices[op].device;
    let source = |tensor: &Tensor| tensor.producer.map_or(problem.machine.host, device);
    let mut waits = Vec::new();
    for (op, &before) in problem.predecessors.pairs() {
        waits.push((outer(op), Wait { after: Some(outer(before)), delay: 0.0 }));
    }
    for (id, &reader) in problem.readers.pairs() {
        let tensor = &problem.tensors[id];
        let delay = problem.travel_time(tensor, source(tensor), device(reader));
        waits.push((outer(reader), Wait { after: tensor.producer.map(outer), delay }));
    }
    waits.retain(|(own, wait)| wait.after != Some(*own));
    Lists::from_pairs(placement.subgraphs.len(), waits.iter().copied())
}

/// A conversion is made by the first subgraph that needs it, and a device streams its spilled weights in its first.
fn durations(problem: &Problem, placement: &Placement) -> IdVec<SubgraphId, f64> {
    let outer = |op: OpIndex| outer_subgraph(problem, placement, op);
    let choices = &placement.choices;
    let mut durations = IdVec::filled(0.0, placement.subgraphs.len());
    let mut unpaid_memory = problem.memory_used(choices);
    for (id, subgraph) in placement.subgraphs.entries() {
        let (device, _) = subgraph.target;
        let spill = problem.machine.devices[device].spill_cost(std::mem::take(&mut unpaid_memory[device]));
        let payer = problem.scopes[subgraph.scope].parent.map_or(id, outer);
        durations[payer] += placement.launch_cost(problem, id) + spill;
    }
    for (op, choice) in choices.entries() {
        durations[outer(op)] += choice.cost;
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

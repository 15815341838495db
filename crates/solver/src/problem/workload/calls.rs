//! The latency of a workload file: the host has a core for every op, and an accelerator runs indivisible calls.
//!
//! An op is in call number `i` of its accelerator, where `i` is the most times that a path to it enters that device.
//! A call pays for each tensor that enters or leaves it, and waits for nothing but those that enter.

use opplace_arena::{Id, IdVec, Lists};

use crate::problem::{Choices, DeviceId, Grouping, OpIndex, Placement, Problem, Schedule};

const NONE: u32 = u32::MAX;

/// Keeps its tables from one split to the next, since a search asks for millions.
#[derive(Clone)]
pub struct Calls<'a> {
    problem: &'a Problem,
    successors: Lists<OpIndex, OpIndex>,
    /// For each op, its time on each device.
    times: Lists<OpIndex, f64>,
    /// For each op, what one transfer of its result takes to or from each device.
    transfers: Lists<OpIndex, f64>,
    /// For each op and device, the most entries of that device on a path to the op.
    entries: Vec<u16>,
    /// For each number of entries and device, the call.
    numbered: Vec<u32>,
    /// An op on the host is a call of its own.
    call_of: IdVec<OpIndex, u32>,
    /// The op before each in its call.
    previous: IdVec<OpIndex, u32>,
    calls: Vec<Call>,
    /// The calls in an order in which they can run.
    order: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Call {
    last_op: u32,
    /// The latest op whose result it has paid for.
    paid: u32,
    waits: u32,
    start: f64,
    duration: f64,
}

impl<'a> Calls<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let machine = &problem.machine;
        let count = problem.op_count();
        let mut transfers: Lists<OpIndex, f64> = problem.ops().map(|_| machine.devices.ids().map(|_| 0.0)).collect();
        for (op, tensor) in problem.tensors.iter().filter_map(|tensor| Some((tensor.producer?, tensor))) {
            for id in machine.devices.ids() {
                transfers[op][id.index()] += problem.travel_time(tensor, machine.host, id);
            }
        }
        let time = |op, id| problem.least_cost(op, id).unwrap_or(f64::INFINITY);
        Self {
            problem,
            successors: Lists::from_pairs(count, problem.predecessors.pairs().map(|(op, &before)| (before, op))),
            times: problem.ops().map(|op| machine.devices.ids().map(move |id| time(op, id))).collect(),
            transfers,
            entries: Vec::new(),
            numbered: Vec::new(),
            call_of: IdVec::filled(0, count),
            previous: IdVec::filled(NONE, count),
            calls: Vec::new(),
            order: Vec::new(),
        }
    }

    /// Infinite where calls wait for each other, or where `one_call` is asked of each accelerator and cannot hold.
    pub fn latency(&mut self, device: impl Fn(OpIndex) -> DeviceId, one_call: bool) -> f64 {
        self.gather(&device, one_call);
        for (op, successors) in self.successors.entries() {
            let own = self.call_of[op];
            let transfers = &self.transfers[op];
            for &next in successors.iter().filter(|&&next| self.call_of[next] != own) {
                self.calls[self.call_of[next] as usize].waits += 1;
                for end in [op, next] {
                    let call = &mut self.calls[self.call_of[end] as usize];
                    if std::mem::replace(&mut call.paid, op.index() as u32) != op.index() as u32 {
                        call.duration += transfers[device(end).index()];
                    }
                }
            }
        }
        self.run()
    }

    fn gather(&mut self, device: impl Fn(OpIndex) -> DeviceId, one_call: bool) {
        let problem = self.problem;
        let width = self.problem.machine.devices.len();
        self.calls.clear();
        self.numbered.clear();
        self.entries.clear();
        for op in problem.ops() {
            let own = device(op);
            let fresh = self.calls.len() as u32;
            let entries = if one_call { 0 } else { self.count_entries(op, &device) };
            let slot = entries * width + own.index();
            self.numbered.resize(self.numbered.len().max(slot + 1), NONE);
            if own == problem.machine.host || self.numbered[slot] == NONE {
                self.numbered[slot] = fresh;
                self.calls.push(Call { last_op: NONE, paid: NONE, waits: 0, start: 0.0, duration: 0.0 });
            }
            let call = &mut self.calls[self.numbered[slot] as usize];
            call.duration += self.times[op][own.index()];
            self.call_of[op] = self.numbered[slot];
            self.previous[op] = std::mem::replace(&mut call.last_op, op.index() as u32);
        }
    }

    fn count_entries(&mut self, op: OpIndex, device: impl Fn(OpIndex) -> DeviceId) -> usize {
        let own = device(op);
        let width = self.problem.machine.devices.len();
        self.entries.resize((op.index() + 1) * width, 0);
        let (earlier, counts) = self.entries.split_at_mut(op.index() * width);
        counts[own.index()] = 1;
        for &before in &self.problem.predecessors[op] {
            let theirs = &earlier[before.index() * width..][..width];
            for (count, &theirs) in counts.iter_mut().zip(theirs) {
                *count = theirs.max(*count);
            }
            counts[own.index()] =
                counts[own.index()].max(theirs[own.index()].saturating_add(u16::from(device(before) != own)));
        }
        counts[own.index()].into()
    }

    fn run(&mut self) -> f64 {
        self.order.clear();
        self.order.extend((0..self.calls.len() as u32).filter(|&call| self.calls[call as usize].waits == 0));
        let mut done = 0;
        let mut latest = 0.0;
        while let Some(&own) = self.order.get(done) {
            let Call { last_op: mut op, start, duration, .. } = self.calls[own as usize];
            done += 1;
            latest = f64::max(latest, start + duration);
            while op != NONE {
                for next in self.successors[OpIndex::new(op as usize)]
                    .iter()
                    .map(|&next| self.call_of[next])
                    .filter(|&next| next != own)
                {
                    let call = &mut self.calls[next as usize];
                    (call.start, call.waits) = (call.start.max(start + duration), call.waits - 1);
                    if call.waits == 0 {
                        self.order.push(next);
                    }
                }
                op = self.previous[OpIndex::new(op as usize)];
            }
        }
        if done == self.calls.len() { latest } else { f64::INFINITY }
    }

    /// The placement whose subgraphs are the calls, unless they wait for each other.
    pub fn placement(&mut self, choices: Choices) -> Option<Placement> {
        Some(self.latency(|op| choices[op].device, self.problem.goal.is_contiguous()))
            .filter(|latency| latency.is_finite())?;
        self.order.sort_by(|&a, &b| self.calls[a as usize].start.total_cmp(&self.calls[b as usize].start));
        let mut ranks = vec![0; self.calls.len()];
        for (rank, &call) in self.order.iter().enumerate() {
            ranks[call as usize] = rank;
        }
        let grouping = Grouping::from_ranks(&self.problem.scope_of, |op| ranks[self.call_of[op] as usize]);
        Some(Placement::numbered(self.problem, choices, &grouping))
    }

    /// For a placement that [`Self::placement`] made.
    pub fn schedule(&mut self, placement: &Placement) -> Option<Schedule> {
        let end = self.latency(|op| placement.choices[op].device, self.problem.goal.is_contiguous());
        let members = placement.members();
        let calls = members.entries().map(|(_, ops)| self.calls[self.call_of[ops[0]] as usize]);
        let starts = calls.clone().map(|call| call.start).collect();
        let durations = calls.map(|call| call.duration).collect();
        end.is_finite().then_some(Schedule { starts, durations, end })
    }
}

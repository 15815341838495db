//! A bound on the busiest device. No weighted mean of the loads is above the greatest load, and the least that such a
//! mean can be is a latency at other rates. Each memory adds a multiplier on its bytes. The weights and multipliers
//! that make the bound highest are found by cutting planes.

use super::{Assignment, Units};
use crate::problem::{DeviceId, Machine, Placement, Problem, Rates};
use crate::solve::candidates::Candidates;
use crate::solve::cutting_planes::{Plane, highest_point};
use crate::solve::part::cheapest;
use crate::solve::progress::Progress;
use crate::solve::search::{can_overflow, only_first_twins};

/// The most solves for each weight or multiplier that is to be found.
const SOLVES_PER_UNKNOWN: usize = 8;
/// On a large graph that is too wide to eliminate, one solve could take all the time. It has to leave enough for so
/// many.
const LARGE_GRAPH: usize = 1000;
const LEAST_SOLVES: u64 = 16;
/// The search ends once better weights could raise the bound by less than this share.
const LEAST_GAIN: f64 = 1e-6;
/// A device that can run nothing has an infinite pace. It is taken for this, so that its first weight is not zero.
const SLOWEST_PACE: f64 = 1e6;
/// No weight falls below this, since a multiplier on bytes is paid in the time of their device.
const LEAST_WEIGHT: f64 = 1e-6;

/// The best multipliers on memory are then raised by each of these.
const SPARING_FACTORS: [f64; 3] = [1.3, 2.0, 5.0];

/// What keeps a device busy.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Busy {
    /// Only its ops, as under makespan.
    Ops,
    /// Its hops too, as under throughput.
    OpsAndHops,
}

impl Busy {
    /// The share of the time limit that the bound may take. It is the main bound of throughput, but only the second of
    /// makespan.
    fn share_of_time(self) -> f64 {
        match self {
            Self::Ops => 0.08,
            Self::OpsAndHops => 0.3,
        }
    }
}

/// The memory of one set of twins together.
struct Memory {
    first_twin: DeviceId,
    bytes: f64,
}

/// What one answer gives the sets of twins.
struct Answer {
    assignment: Assignment,
    loads: Vec<f64>,
    /// The share of each memory that it takes.
    fills: Vec<f64>,
}

/// What the loads and the memories count for in one solve.
#[derive(Clone)]
struct Weights {
    /// For each device of each set of twins.
    loads: Vec<f64>,
    /// For the whole of each memory.
    memories: Vec<f64>,
}

/// Raises the bound, and offers the placements that it meets. Gives their assignments, which use only the first of any
/// twins, and may overflow.
pub(crate) fn balance(units: &Units, busy: Busy, progress: &mut Progress) -> Vec<Assignment> {
    let sets = &units.twins;
    // Twins have one weight, so the first of them can stand for all.
    let candidates = only_first_twins(units.candidates, sets)
        .retain(|op, _, choice| units.time(units.unit_of[op], choice.device).is_finite());
    let mut balance = Balance {
        units,
        busy,
        problem: without_limits(units.problem.with_choices(candidates.0.clone())),
        candidates,
        memories: memories(units),
        end: progress.work + progress.allowance(busy.share_of_time()),
        answers: Vec::new(),
        bound: 0.0,
    };
    let mut weights = Weights {
        loads: sets.iter().map(|set| 1.0 / units.paces[set[0]].min(SLOWEST_PACE)).collect(),
        memories: vec![0.0; balance.memories.len()],
    };
    for _ in 0..SOLVES_PER_UNKNOWN * (sets.len() + balance.memories.len()) {
        if progress.work >= balance.end || progress.is_settled() || !balance.solve(&weights, progress) {
            break;
        }
        match balance.better_weights() {
            Some(better) => weights = better,
            None => break,
        }
    }
    // Sharing a pool out wastes some of its memory, so a splice also needs answers that take less.
    if busy == Busy::OpsAndHops && weights.memories.iter().any(|&weight| weight > 0.0) {
        balance.end = u64::MAX;
        for factor in SPARING_FACTORS {
            let memories = weights.memories.iter().map(|weight| factor * weight).collect();
            if !progress.is_settled() {
                balance.solve(&Weights { memories, ..weights.clone() }, progress);
            }
        }
    }
    balance.answers.into_iter().map(|answer| answer.assignment).collect()
}

struct Balance<'a> {
    units: &'a Units<'a>,
    busy: Busy,
    problem: Problem,
    candidates: Candidates,
    memories: Vec<Memory>,
    /// The work at which it ends.
    end: u64,
    answers: Vec<Answer>,
    bound: f64,
}

impl Balance<'_> {
    /// Says whether that gave an answer.
    fn solve(&mut self, weights: &Weights, progress: &mut Progress) -> bool {
        let Self { units, problem, .. } = &*self;
        let sets = &units.twins;
        let total: f64 = sets.iter().zip(&weights.loads).map(|(set, weight)| set.len() as f64 * weight).sum();
        let rates = mean_rates(&problem.machine, sets, &weights.loads, total, self.busy);
        let mut charged = self.candidates.clone();
        for (memory, weight) in self.memories.iter().zip(&weights.memories) {
            let per_byte = weight / total / memory.bytes / rates.devices[memory.first_twin];
            charge(problem, &mut charged, memory.first_twin, per_byte);
        }
        let solves = if units.len() > LARGE_GRAPH { LEAST_SOLVES } else { 1 };
        let work = (self.end - progress.work).min(progress.allowance(self.busy.share_of_time()) / solves);
        let part = cheapest(problem, &charged, &rates, &progress.options_for_part(work), progress);
        self.bound = self.bound.max(part.bound - weights.memories.iter().sum::<f64>() / total);
        progress.raise_bound(self.bound);

        let Some(mut placement) = part.placement else { return false };
        for (op, choice) in placement.choices.ids().zip(placement.choices.iter_mut()) {
            *choice = *self.candidates[op].iter().find(|each| each.is_like(choice)).expect("it is one of them");
        }
        let answer = self.answer(&placement);
        if answer.fills.iter().all(|&fill| fill <= 1.0) {
            progress.offer(Placement::grouped(self.units.problem, placement.choices));
        }
        self.answers.push(answer);
        true
    }

    fn answer(&self, placement: &Placement) -> Answer {
        let loads = placement.loads(&self.problem);
        let load = |device: DeviceId| match self.busy {
            Busy::Ops => loads[device].total() - loads[device].transfer,
            Busy::OpsAndHops => loads[device].total(),
        };
        let mut held = self.problem.machine.per_device(0.0);
        for (op, choice) in placement.choices.entries() {
            held[choice.device] += self.problem.own_weights[op];
        }
        Answer {
            assignment: self.units.assignment(&placement.choices),
            loads: self.units.twins.iter().map(|set| load(set[0])).collect(),
            fills: self.memories.iter().map(|memory| held[memory.first_twin] / memory.bytes).collect(),
        }
    }

    /// Those under which every answer so far is furthest above the bound. `None` if none are above it.
    fn better_weights(&self) -> Option<Weights> {
        let sets = &self.units.twins;
        // A whole memory is on the scale of all the loads together.
        let scale: f64 = self.answers[0].loads.iter().sum();
        let plane = |answer: &Answer| {
            let loads = answer.loads.iter().zip(sets).map(|(load, set)| load - set.len() as f64 * self.bound);
            Plane { base: 0.0, excess: loads.chain(answer.fills.iter().map(|fill| scale * (fill - 1.0))).collect() }
        };
        let planes: Vec<Plane> = self.answers.iter().map(plane).collect();
        let unknowns = sets.len() + self.memories.len();
        let peak = highest_point(&planes, &vec![0.0; unknowns], &vec![1.0; unknowns]);
        if peak.height <= LEAST_GAIN * self.bound {
            return None;
        }
        let (loads, memories) = peak.multipliers.split_at(sets.len());
        Some(Weights {
            loads: loads.iter().map(|weight| weight.max(LEAST_WEIGHT)).collect(),
            memories: memories.iter().map(|weight| scale * weight).collect(),
        })
    }
}

/// Those that could be too small.
fn memories(units: &Units) -> Vec<Memory> {
    let can_overflow = can_overflow(units.problem, units.candidates);
    let mut memories = Vec::new();
    for set in &units.twins {
        if let Some(bytes) = units.problem.machine.devices[set[0]].hard_memory()
            && bytes > 0.0
            && can_overflow[set[0]]
        {
            memories.push(Memory { first_twin: set[0], bytes: bytes * set.len() as f64 });
        }
    }
    memories
}

/// Adds to the cost of each choice on a device, for the weights that its op alone reads.
fn charge(problem: &Problem, candidates: &mut Candidates, device: DeviceId, per_byte: f64) {
    for op in problem.ops() {
        for choice in candidates.0[op].iter_mut().filter(|choice| choice.device == device) {
            choice.cost += per_byte * problem.own_weights[op];
        }
    }
}

fn without_limits(mut problem: Problem) -> Problem {
    for device in problem.machine.devices.iter_mut() {
        device.memory = None;
        device.counts_activations = false;
        device.launch = 0.0;
        device.max_subgraphs = None;
    }
    problem
}

/// The rates at which a latency is the mean of the loads, with a weight for each set of twins.
fn mean_rates(machine: &Machine, sets: &[Vec<DeviceId>], weights: &[f64], total: f64, busy: Busy) -> Rates {
    let mut shares = machine.per_device(0.0);
    for (set, weight) in sets.iter().zip(weights) {
        for &id in set {
            shares[id] = weight / total;
        }
    }
    let for_hop = |end: DeviceId| if busy == Busy::OpsAndHops && end != machine.host { shares[end] } else { 0.0 };
    Rates::new(machine, |id| shares[id], |from, to| for_hop(from) + for_hop(to))
}

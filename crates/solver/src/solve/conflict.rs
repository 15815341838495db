//! Why no placement exists: a set of facts that conflict, from which none can be dropped.

use std::time::{Duration, Instant};

use foldhash::HashSet;
use opplace_arena::IdVec;

use super::{Observer, Options, Outcome, Solver, solve};
use crate::problem::{Choice, Device, DeviceId, Link, Machine, OpIndex, Problem, TensorId};

/// Something that rules placements out. A kind of device goes by its first instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    /// By its place among the problem's pins.
    Pin(usize),
    /// By its place among the problem's colocations.
    Colocation(usize),
    Memory(DeviceId),
    Cap(DeviceId),
    /// The tensor cannot cross a link.
    Stays(TensorId),
    Unsupported(OpIndex, DeviceId),
}

pub struct Conflict {
    pub facts: Vec<Fact>,
    /// False where time ran out before every fact was shown to be needed.
    pub is_minimal: bool,
}

fn first_of_kind(machine: &Machine, device: DeviceId) -> DeviceId {
    machine.devices.ids().find(|&first| machine.devices[first].kind == machine.devices[device].kind).unwrap_or(device)
}

fn all_facts(problem: &Problem) -> Vec<Fact> {
    let machine = &problem.machine;
    let mut facts: Vec<Fact> =
        (0..problem.pins.len()).map(Fact::Pin).chain((0..problem.colocations.len()).map(Fact::Colocation)).collect();
    facts.extend(problem.tensors.entries().filter(|(_, tensor)| tensor.stays).map(|(id, _)| Fact::Stays(id)));
    for op in problem.ops() {
        let lacking = machine.devices.ids().filter(|&device| !problem.can_run(op, device));
        facts.extend(lacking.map(|device| Fact::Unsupported(op, first_of_kind(machine, device))));
    }
    for (id, device) in machine.devices.entries().filter(|&(id, _)| first_of_kind(machine, id) == id) {
        if device.memory.is_some() && device.spill.is_none() {
            facts.push(Fact::Memory(id));
        }
        facts.extend(device.max_subgraphs.map(|_| Fact::Cap(id)));
    }
    facts.dedup();
    facts
}

/// The problem in which only `facts` hold and nothing costs anything, so that any legal placement ends the search.
pub fn with_only(problem: &Problem, facts: &[Fact]) -> Problem {
    let facts: HashSet<Fact> = facts.iter().copied().collect();
    let old = &problem.machine;
    let kinds: IdVec<DeviceId, DeviceId> = old.devices.ids().map(|id| first_of_kind(old, id)).collect();
    let device = |(id, device): (DeviceId, &Device)| Device {
        memory: device.memory.filter(|_| facts.contains(&Fact::Memory(kinds[id]))),
        max_subgraphs: device.max_subgraphs.filter(|_| facts.contains(&Fact::Cap(kinds[id]))),
        counts_activations: device.counts_activations,
        ..Device::default()
    };
    let mut relaxed = Problem {
        machine: Machine::new(old.devices.entries().map(device).collect(), old.host),
        given: None,
        goal: Default::default(),
        ..problem.clone()
    };
    for (from, to, _) in old.links() {
        relaxed.machine.connect(from, to, Link { latency: 0.0, bandwidth: f64::INFINITY, power: None })
    }
    let choices = |op: OpIndex| {
        let own = &problem.choices[op];
        let gained = old
            .devices
            .ids()
            .filter(|&id| !problem.can_run(op, id) && !facts.contains(&Fact::Unsupported(op, kinds[id])));
        let mut all: Vec<Choice> = own.iter().map(|choice| Choice { cost: 0.0, ..*choice }).collect();
        all.extend(gained.map(|device| Choice {
            device,
            inference_type: own.first().map(|first| first.inference_type).unwrap_or_default(),
            ..Choice::default()
        }));
        all.sort_by_key(|choice| choice.device);
        all
    };
    relaxed.choices = problem.ops().map(choices).collect();
    for id in relaxed.tensors.ids() {
        relaxed.tensors[id].stays = facts.contains(&Fact::Stays(id));
    }
    let kept = |fact: fn(usize) -> Fact| (0..).map(fact).map(|fact| facts.contains(&fact));
    relaxed.pins = problem.pins.iter().zip(kept(Fact::Pin)).filter(|each| each.1).map(|each| each.0.clone()).collect();
    relaxed.colocations = problem
        .colocations
        .iter()
        .zip(kept(Fact::Colocation))
        .filter(|each| each.1)
        .map(|each| each.0.clone())
        .collect();
    relaxed
}

/// For a problem that is known to be infeasible.
pub fn conflict(problem: &Problem, options: &Options) -> Conflict {
    let mut search = Search { problem, options, started: Instant::now(), is_minimal: true };
    let facts = search.needed(&mut Vec::new(), &all_facts(problem));
    Conflict { facts, is_minimal: search.is_minimal }
}

struct Search<'a> {
    problem: &'a Problem,
    options: &'a Options,
    started: Instant,
    is_minimal: bool,
}

impl Search<'_> {
    fn time_left(&self) -> Duration {
        self.options.time_limit.saturating_sub(self.started.elapsed())
    }

    fn is_infeasible(&mut self, facts: &[Fact]) -> bool {
        let observer = Observer { on_progress: None, ..self.options.observer.clone() };
        let options =
            Options { solver: Solver::Auto, time_limit: self.time_left() / 4, observer, ..self.options.clone() };
        let outcome = solve(&with_only(self.problem, facts), &options).0;
        self.is_minimal &= !matches!(outcome, Outcome::Unknown(_));
        matches!(outcome, Outcome::Infeasible)
    }

    /// Junker's QuickXplain: those of `facts` that are needed to make `kept`, which is feasible, infeasible.
    fn needed(&mut self, kept: &mut Vec<Fact>, facts: &[Fact]) -> Vec<Fact> {
        if facts.len() <= 1 || self.time_left().is_zero() {
            self.is_minimal &= facts.len() <= 1;
            return facts.to_vec();
        }
        let (first, second) = facts.split_at(facts.len() / 2);
        let from_second = self.needed_beside(kept, first, second);
        let mut needed = self.needed_beside(kept, &from_second, first);
        needed.extend(from_second);
        needed
    }

    fn needed_beside(&mut self, kept: &mut Vec<Fact>, added: &[Fact], facts: &[Fact]) -> Vec<Fact> {
        kept.extend(added);
        let needed = if !added.is_empty() && self.is_infeasible(kept) { Vec::new() } else { self.needed(kept, facts) };
        kept.truncate(kept.len() - added.len());
        needed
    }
}

//! What keeps an op off a device.

use std::borrow::Cow;

use opplace_arena::{IdVec, Lists};
use opplace_graph::source::plural;
use opplace_solver::problem::{Choices, Device, DeviceId, Goal, OpIndex, Problem, Rates};
use opplace_solver::solve::{Fact, Forcing, Outcome, TOLERANCE};

use super::{Again, Alternative, Penalty};
use crate::cost::{modes, show_bytes, show_time};
use crate::stages::{Cause, Priced};

/// In the order of how much each says about an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// The plan is not the best: one with the op there costs less.
    Better,
    Pinned,
    OverCap,
    OutOfMemory,
    Slower,
    MoreEnergy,
    /// The best plan with the op there costs the same.
    Equal,
    /// It has to share a device with something that cannot go there.
    Tied,
    Unsupported,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Better => "would be better",
            Self::Pinned => "pinned",
            Self::OverCap => "over the cap",
            Self::OutOfMemory => "out of memory",
            Self::Slower => "slower",
            Self::MoreEnergy => "more energy",
            Self::Equal => "as good",
            Self::Tied => "tied",
            Self::Unsupported => "unsupported",
        }
    }
}

/// One device's limit that holds the answer back.
pub struct Lifted {
    limit: Fact,
    /// The best choices without it.
    choices: Choices,
}

/// Of twins, only the first has its limits lifted.
pub fn lifted_limits(problem: &Problem, known: &Forcing, cost: f64, again: &Again) -> Vec<Lifted> {
    let mut lifted = Vec::new();
    for id in known.twins.iter().map(|twins| twins[0]) {
        let device = &problem.machine.devices[id];
        let mut limits = Vec::new();
        if device.max_subgraphs.is_some() {
            limits.push((Fact::Cap(id), Device { max_subgraphs: None, ..device.clone() }));
        }
        if device.memory.is_some() {
            limits.push((Fact::Memory(id), Device { memory: None, ..device.clone() }));
        }
        for (limit, unlimited) in limits {
            let without = || {
                let mut problem = problem.clone();
                problem.machine.devices[id] = unlimited;
                problem
            };
            if let Some(Outcome::Found(better)) = again.solve(without)
                && better.cost < cost * (1.0 - TOLERANCE)
                && problem.cost_of(&better.placement) > better.cost
            {
                lifted.push(Lifted { limit, choices: better.placement.choices });
            }
        }
    }
    lifted
}

/// Finds the reason for each op on each device.
pub struct Reasons<'a> {
    priced: &'a Priced,
    unfused: Cow<'a, Problem>,
    rates: Rates,
    known: &'a Forcing,
    lifted: Vec<Lifted>,
    /// The pins, colocations and host types that each op has a part in.
    facts: IdVec<OpIndex, Vec<Fact>>,
    /// The ops in each op's bodies, at any depth.
    within: Lists<OpIndex, OpIndex>,
    weights: IdVec<OpIndex, f64>,
}

impl<'a> Reasons<'a> {
    pub fn new(priced: &'a Priced, known: &'a Forcing, lifted: Vec<Lifted>) -> Self {
        let problem = priced.problem();
        let mut facts = IdVec::<OpIndex, Vec<Fact>>::filled(Vec::new(), problem.op_count());
        for (position, pin) in problem.pins.iter().enumerate() {
            facts[pin.op].push(Fact::Pin(position));
        }
        for (id, tensor) in problem.tensors.entries().filter(|(_, tensor)| tensor.stays) {
            for &op in tensor.producer.iter().chain(&problem.readers[id]) {
                facts[op].push(Fact::Stays(id));
            }
        }
        for (position, group) in problem.colocations.iter().enumerate() {
            for &op in group {
                facts[op].push(Fact::Colocation(position));
            }
        }
        let mut nested = Vec::new();
        for op in problem.ops() {
            let mut inner = op;
            while let Some(outer) = problem.parent(inner) {
                nested.push((outer, op));
                inner = outer;
            }
        }
        let within = Lists::from_pairs(problem.op_count(), nested.into_iter());
        Self {
            priced,
            unfused: problem.unfused(),
            rates: problem.rates(),
            known,
            lifted,
            facts,
            within,
            weights: problem.weights_read(),
        }
    }

    pub fn alternative(&self, op: OpIndex, group: usize, device: DeviceId, penalty: Option<Penalty>) -> Alternative {
        let first = self.known.twins[self.known.set_of[device]][0];
        let would_go_there = |lifted: &&Lifted| {
            [Fact::Cap(first), Fact::Memory(first)].contains(&lifted.limit) && lifted.choices[op].device == first
        };
        let dearer = match self.priced.problem().goal {
            Goal::Energy { .. } => Reason::MoreEnergy,
            _ => Reason::Slower,
        };
        let (reason, cause) = match (penalty, self.lifted.iter().find(would_go_there)) {
            (Some(penalty), _) if penalty.most < 0.0 => (Reason::Better, Cause::default()),
            (Some(penalty), _) if penalty.most == 0.0 => (Reason::Equal, Cause::default()),
            (Some(_), Some(lifted)) => self.limit(lifted.limit),
            (Some(_), None) => (dearer, self.other_type_only(op, device).unwrap_or_default()),
            (None, _) => self.obstacle(op, device),
        };
        let own_cost = self.unfused.least_cost(op, device).map(|cost| cost * self.rates.devices[device]);
        Alternative { group, device, own_cost, reason, cause, penalty }
    }

    /// Says so if an op could run on a device only in another inference type than its own.
    fn other_type_only(&self, op: OpIndex, device: DeviceId) -> Option<Cause> {
        let kind = self.priced.cost_model.kind(device);
        let own = modes(&self.priced.program, self.priced.annotation.ops[op])[0].inference_type;
        let mut there = self.priced.problem().choices[op].iter().filter(|choice| choice.device == device);
        let other = there.clone().next()?.inference_type;
        if there.any(|choice| choice.inference_type == own) {
            return None;
        }
        let text = format!("{} would run it only as {other}, not as {own}", kind.name);
        Some(Cause::new(text, kind.inference_types.as_ref().map(|(_, span)| span.clone())))
    }

    fn limit(&self, limit: Fact) -> (Reason, Cause) {
        let Fact::Memory(id) = limit else { return (Reason::OverCap, self.priced.cause(limit, &[])) };
        let cost_model = &self.priced.cost_model;
        let memory = show_bytes(cost_model.machine.devices[id].memory.unwrap_or_default());
        (
            Reason::OutOfMemory,
            Cause::new(
                format!("it does not fit in {memory} of `memory`"),
                cost_model.instances[id].memory_span.clone(),
            ),
        )
    }

    /// Why no legal placement has an op on a device. The most direct reasons are tried first.
    fn obstacle(&self, op: OpIndex, id: DeviceId) -> (Reason, Cause) {
        let problem = self.priced.problem();
        let device = &problem.machine.devices[id];
        let keeps_off = |fact: &&Fact| matches!(fact, Fact::Pin(pin) if !problem.pins[*pin].devices.contains(&id));
        if let Some(&pin) = self.facts[op].iter().find(keeps_off) {
            return (Reason::Pinned, self.priced.cause(pin, &[]));
        }
        if !problem.can_run(op, id) && problem.offload.is_some() {
            return (Reason::Unsupported, Cause::new("the runtime never has it there", None));
        } else if !problem.can_run(op, id) {
            return (Reason::Unsupported, self.priced.refusal(op, id));
        }
        // An op on an accelerator takes its bodies with it.
        if id != problem.machine.host
            && let Some(&inner) = self.within[op].iter().find(|&&inner| !problem.can_run(inner, id))
        {
            let refusal = self.priced.refusal(inner, id);
            let text = format!("its body has {}: {}", self.priced.op(inner).describe(), refusal.text);
            return (Reason::Unsupported, Cause::new(text, refusal.span));
        }
        if device.spill_cost(self.weights[op]).is_infinite() {
            self.limit(Fact::Memory(id))
        } else if let Some(&tie) = self.facts[op].iter().find(|fact| !matches!(fact, Fact::Pin(_))) {
            (Reason::Tied, self.priced.cause(tie, &[]))
        } else if let Some(limit) = problem.goal.max_latency() {
            (
                Reason::Slower,
                Cause::new(format!("no placement with it there is legal and within {}", show_time(limit)), None),
            )
        } else if problem.goal.is_contiguous() {
            (Reason::Tied, Cause::new("no legal line of stages has it there", None))
        } else if device.max_subgraphs.is_some() {
            self.limit(Fact::Cap(id))
        } else if device.memory.is_some() {
            self.limit(Fact::Memory(id))
        } else if self.within[op].is_empty() {
            (Reason::Tied, Cause::new("no legal placement has it there", None))
        } else {
            let ops = plural(self.within[op].len(), "op");
            (Reason::Tied, Cause::new(format!("the {ops} in its bodies cannot all follow"), None))
        }
    }
}

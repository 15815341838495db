//! What keeps an op off a device.

use opplace_arena::{IdVec, Lists};
use opplace_graph::source::{Span, plural};
use opplace_solver::problem::{Choices, DeviceId, OpIndex, Problem};
use opplace_solver::solve::{Fact, Outcome};

use super::{Again, Alternative, Penalty};
use crate::cost::{modes, show_bytes, show_time};
use crate::stages::Priced;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Pinned,
    OverCap,
    OutOfMemory,
    Slower,
    /// It has to share a device with something that cannot go there.
    Tied,
    Unsupported,
}

impl Reason {
    pub fn name(self) -> &'static str {
        ["pinned", "over the cap", "out of memory", "slower", "tied", "unsupported"][self as usize]
    }
}

/// The best choices without one device's limit, where they are better than the answer.
pub type Lifted = (Fact, Choices);

pub fn lifted_limits(problem: &Problem, cost: f64, again: &Again) -> Vec<Lifted> {
    let limits = problem.machine.devices.entries().flat_map(|(id, device)| {
        [device.max_subgraphs.map(|_| Fact::Cap(id)), device.memory.map(|_| Fact::Memory(id))]
    });
    let without = |limit: Fact| {
        let mut problem = problem.clone();
        match limit {
            Fact::Cap(id) => problem.machine.devices[id].max_subgraphs = None,
            Fact::Memory(id) => problem.machine.devices[id].memory = None,
            _ => {}
        }
        problem
    };
    let lift = |limit: Fact| match again.solve(|| without(limit))? {
        Outcome::Found(better)
            if better.cost < cost * (1.0 - 1e-9) && problem.cost_of(&better.placement) > better.cost =>
        {
            Some((limit, better.placement.choices))
        }
        _ => None,
    };
    limits.flatten().filter_map(lift).collect()
}

pub struct Causes<'a> {
    priced: &'a Priced,
    lifted: Vec<Lifted>,
    /// The pins, colocations and host types that each op has a part in.
    facts: Lists<OpIndex, Fact>,
    within: Lists<OpIndex, OpIndex>,
    weights: IdVec<OpIndex, f64>,
}

impl<'a> Causes<'a> {
    pub fn new(priced: &'a Priced, lifted: Vec<Lifted>) -> Self {
        let problem = priced.problem();
        let mut facts: IdVec<OpIndex, Vec<Fact>> = problem.ops().map(|_| Vec::new()).collect();
        for (position, pin) in problem.pins.iter().enumerate() {
            facts[pin.op].push(Fact::Pin(position));
        }
        for (id, tensor) in problem.tensors.entries().filter(|(_, tensor)| tensor.stays) {
            for &op in tensor.producer.iter().chain(&problem.readers[id]) {
                facts[op].push(Fact::Stays(id));
            }
        }
        for (position, group) in problem.colocations.iter().enumerate() {
            for &op in group.iter() {
                facts[op].push(Fact::Colocation(position));
            }
        }
        let inner = problem.ops().flat_map(|op| {
            std::iter::successors(problem.parent(op), |&outer| problem.parent(outer)).map(move |outer| (outer, op))
        });
        let facts = facts.iter().cloned().collect();
        let within = Lists::from_pairs(problem.op_count(), inner);
        Self { priced, lifted, facts, within, weights: problem.weights_read() }
    }

    pub fn alternative(&self, op: OpIndex, device: DeviceId, penalty: Option<Penalty>) -> Alternative {
        let limit = self.lifted.iter().find(|(limit, choices)| {
            [Fact::Cap(device), Fact::Memory(device)].contains(limit) && choices[op].device == device
        });
        let (reason, (span, detail)) = match (penalty, limit) {
            (Some(penalty), Some((limit, _))) if penalty.most > 0.0 => self.limit(*limit),
            (Some(_), _) => (Reason::Slower, self.fallback(op, device).unwrap_or_default()),
            (None, _) => self.obstacle(op, device),
        };
        Alternative { device, reason, detail, span, penalty }
    }

    /// Why an op could run on a device only in another inference type than its own, if that is so.
    fn fallback(&self, op: OpIndex, device: DeviceId) -> Option<(Option<Span>, String)> {
        let problem = &self.priced.problem();
        let kind = self.priced.cost_model.kind(device);
        let own = modes(&self.priced.program, self.priced.annotation.ops[op])[0].inference_type;
        let there =
            || problem.choices[op].iter().filter(|choice| choice.device == device).map(|choice| choice.inference_type);
        let other = there().next().filter(|_| there().all(|each| each != own))?;
        let text = format!("{} would run it only as {other}, not as {own}", kind.name);
        Some((kind.inference_types.as_ref().map(|(_, span)| span.clone()), text))
    }

    fn limit(&self, limit: Fact) -> (Reason, (Option<Span>, String)) {
        let model = &self.priced.cost_model;
        match limit {
            Fact::Memory(id) => {
                let text = format!(
                    "it does not fit in {} of `memory`",
                    show_bytes(model.machine.devices[id].memory.unwrap_or_default())
                );
                (Reason::OutOfMemory, (model.kind(id).memory_span.clone(), text))
            }
            _ => (Reason::OverCap, self.priced.word(limit, &[])),
        }
    }

    fn obstacle(&self, op: OpIndex, id: DeviceId) -> (Reason, (Option<Span>, String)) {
        let priced = self.priced;
        let problem = &self.priced.problem();
        let device = &problem.machine.devices[id];
        let is_unsupported = |op: &OpIndex| !problem.can_run(*op, id);
        let refusal = |op| priced.annotation.refusal(&priced.program, &priced.cost_model, op, id);
        let pin = self.facts[op]
            .iter()
            .find(|fact| matches!(fact, Fact::Pin(pin) if !problem.pins[*pin].devices.contains(&id)));
        if let Some(&pin) = pin {
            (Reason::Pinned, priced.word(pin, &[]))
        } else if let Some(refused) = [op]
            .iter()
            .chain(self.within[op].iter().filter(|_| id != problem.machine.host))
            .copied()
            .find(is_unsupported)
        {
            let (span, why) = refusal(refused);
            let inner = format!("its body has {}: ", priced.describe(refused));
            (Reason::Unsupported, (Some(span), if refused == op { why } else { inner + &why }))
        } else if device.spill_cost(self.weights[op]).is_infinite() {
            self.limit(Fact::Memory(id))
        } else if let Some(&tie) = self.facts[op].iter().find(|fact| !matches!(fact, Fact::Pin(_))) {
            (Reason::Tied, priced.word(tie, &[]))
        } else if let Some(limit) = problem.goal.max_latency() {
            (Reason::Slower, (None, format!("no placement with it there is legal and within {}", show_time(limit))))
        } else if problem.goal.is_contiguous() {
            (Reason::Tied, (None, "no legal line of stages has it there".into()))
        } else if let Some(limit) =
            device.max_subgraphs.map(|_| Fact::Cap(id)).or(device.memory.map(|_| Fact::Memory(id)))
        {
            self.limit(limit)
        } else {
            let ops = plural(self.within[op].len(), "op");
            (
                Reason::Tied,
                (
                    None,
                    if self.within[op].is_empty() {
                        "no legal placement has it there".into()
                    } else {
                        format!("the {ops} in its bodies cannot all follow")
                    },
                ),
            )
        }
    }
}

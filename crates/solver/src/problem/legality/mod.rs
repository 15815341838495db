//! The one check that a placement is legal, which says which rule it breaks.

#[cfg(test)]
mod tests;

use opplace_arena::Id;

use super::{Calls, Choices, DeviceId, Goal, Grouping, OpIndex, Placement, Problem, TensorId};

/// Sums in different orders differ by rounding, and a limit on latency is often a figure that was printed before. So a
/// latency may pass its limit by this share.
const LATENCY_SLACK: f64 = 1e-9;

/// A rule that a placement breaks. Of several, the one that is listed first here is reported, except that memory and
/// caps are checked together, device by device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BrokenRule {
    /// The op has no such choice as the one that it makes.
    Unsupported(OpIndex),
    /// An op is on a device that this pin, by its place among the problem's pins, does not allow.
    Pin(usize),
    /// The ops of this colocation, by its place among the problem's colocations, are on several devices.
    Colocation(usize),
    /// The tensor would have to cross a link, and cannot.
    Crossing(TensorId),
    /// The op is in a body of an op on an accelerator, but differs from that op in device or inference type.
    Torn(OpIndex),
    /// The op is where a language model's runtime cannot have it.
    Misplaced(OpIndex),
    /// An op's subgraph runs before that of an op which it has to wait for.
    OutOfOrder {
        /// The op that runs too early.
        op: OpIndex,
        /// The op that it has to wait for.
        before: OpIndex,
    },
    /// The op differs from its subgraph in device, inference type or scope.
    MixedSubgraph(OpIndex),
    /// A workload's calls wait for each other in a cycle.
    CallsWait,
    /// A device that cannot spill holds more than its memory.
    Memory {
        /// The device that is too full.
        device: DeviceId,
        /// The bytes that count against its memory.
        held: f64,
        /// The bytes that it has room for.
        memory: f64,
    },
    /// A device has more subgraphs than its cap.
    Cap {
        /// The device with too many.
        device: DeviceId,
        /// How many it has.
        subgraphs: usize,
        /// How many it may have.
        cap: usize,
    },
    /// An inference takes longer than the goal allows.
    TooSlow {
        /// How long it takes.
        latency: f64,
        /// How long it may take.
        limit: f64,
    },
    /// The goal asks for a line of stages, and the devices form none.
    NotContiguous,
}

impl Problem {
    /// Checks a placement against every rule. One that passes has a finite [cost](Self::cost_of).
    pub fn check(&self, placement: &Placement) -> Result<(), BrokenRule> {
        self.check_choices(&placement.choices)?;
        self.check_order(|op| placement.subgraph_of[op].index())?;
        self.check_subgraphs(placement)?;
        if self.goal.counts_calls() && self.schedule(placement).is_none() {
            return Err(BrokenRule::CallsWait);
        }
        self.check_devices(placement)?;
        self.check_goal(placement)
    }

    /// Makes a placement from choices and a grouping that come from outside, if it is legal.
    ///
    /// The ops of one scope that have the same `rank` form a subgraph, and lower ranks run first. A workload's calls
    /// follow from the choices alone, so there the ranks are not used.
    pub fn checked_placement(
        &self,
        choices: Choices,
        rank: impl Fn(OpIndex) -> usize,
    ) -> Result<Placement, BrokenRule> {
        self.check_choices(&choices)?;
        let placement = if self.goal.counts_calls() {
            Calls::new(self).placement(choices).ok_or(BrokenRule::CallsWait)?
        } else {
            self.check_order(&rank)?;
            Placement::numbered(self, choices, &Grouping::from_ranks(&self.scope_of, rank))
        };
        self.check(&placement)?;
        Ok(placement)
    }

    /// The rules that tie single ops and tensors to devices, which no grouping can mend.
    pub(crate) fn check_choices(&self, choices: &Choices) -> Result<(), BrokenRule> {
        for (op, choice) in choices.entries() {
            if !self.choices[op].iter().any(|own| own.is_like(choice)) {
                return Err(BrokenRule::Unsupported(op));
            }
        }
        if let Some(pin) = self.pins.iter().position(|pin| !pin.devices.contains(&choices[pin.op].device)) {
            return Err(BrokenRule::Pin(pin));
        }
        if let Some(colocation) = self.parted_colocation(choices) {
            return Err(BrokenRule::Colocation(colocation));
        }
        for (id, _) in self.tensors.entries().filter(|(_, tensor)| tensor.stays) {
            let (source, targets) = self.sites(id, choices);
            if targets.iter().any(|target| target.device != source.device) {
                return Err(BrokenRule::Crossing(id));
            }
        }
        if let Some(op) = self.torn_op(choices) {
            return Err(BrokenRule::Torn(op));
        }
        match self.misplaced_op(choices) {
            Some(op) => Err(BrokenRule::Misplaced(op)),
            None => Ok(()),
        }
    }

    /// The place of the first colocation whose ops are on several devices.
    pub(crate) fn parted_colocation(&self, choices: &Choices) -> Option<usize> {
        let is_parted = |group: &Vec<OpIndex>| group.iter().any(|&op| choices[op].device != choices[group[0]].device);
        self.colocations.iter().position(is_parted)
    }

    /// The first op whose choice parts it from its holder, which no placement may do.
    pub(crate) fn torn_op(&self, choices: &Choices) -> Option<OpIndex> {
        if !self.has_bodies() {
            return None;
        }
        self.ops()
            .find(|&op| self.holder(op, choices).is_some_and(|holder| choices[holder].target() != choices[op].target()))
    }

    fn check_order(&self, rank: impl Fn(OpIndex) -> usize) -> Result<(), BrokenRule> {
        for (op, predecessors) in self.predecessors.entries() {
            if let Some(&before) = predecessors.iter().find(|&&before| rank(before) > rank(op)) {
                return Err(BrokenRule::OutOfOrder { op, before });
            }
        }
        Ok(())
    }

    fn check_subgraphs(&self, placement: &Placement) -> Result<(), BrokenRule> {
        let Placement { choices, subgraph_of, subgraphs } = placement;
        let belongs = |op: OpIndex| match self.holder(op, choices) {
            Some(holder) => subgraph_of[op] == subgraph_of[holder],
            None => {
                let subgraph = subgraphs[subgraph_of[op]];
                subgraph.target == choices[op].target() && subgraph.scope == self.scope_of[op]
            }
        };
        match self.ops().filter(|&op| !belongs(op)).min_by_key(|&op| (self.scope_of[op], subgraph_of[op])) {
            Some(op) => Err(BrokenRule::MixedSubgraph(op)),
            None => Ok(()),
        }
    }

    /// Each device's memory, and its cap on subgraphs.
    pub(crate) fn check_devices(&self, placement: &Placement) -> Result<(), BrokenRule> {
        let devices = &self.machine.devices;
        let held = if devices.iter().any(|device| device.hard_memory().is_some()) {
            placement.memory_needed(self)
        } else {
            self.machine.per_device(0.0)
        };
        let counts = placement.subgraph_counts(self);
        for (id, device) in devices.entries() {
            if let Some(memory) = device.hard_memory()
                && held[id] > memory
            {
                return Err(BrokenRule::Memory { device: id, held: held[id], memory });
            }
            if let Some(cap) = device.max_subgraphs
                && counts[id] > cap
            {
                return Err(BrokenRule::Cap { device: id, subgraphs: counts[id], cap });
            }
        }
        Ok(())
    }

    /// The conditions that belong to the goal.
    fn check_goal(&self, placement: &Placement) -> Result<(), BrokenRule> {
        match self.goal {
            Goal::Energy { max_latency: Some(limit) } => check_latency(placement.breakdown(self).total(), limit),
            Goal::Throughput { contiguous: true } if self.line_of_stages(&placement.choices).is_none() => {
                Err(BrokenRule::NotContiguous)
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn check_latency(latency: f64, limit: f64) -> Result<(), BrokenRule> {
    if latency > limit * (1.0 + LATENCY_SLACK) { Err(BrokenRule::TooSlow { latency, limit }) } else { Ok(()) }
}

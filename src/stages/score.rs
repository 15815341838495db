//! What a placement that was made elsewhere costs here, or why it is illegal here.

use opplace_arena::{Id, IdVec};
use opplace_graph::source::{Span, Text, plural};
use opplace_solver::problem::{Calls, Choice, Choices, Grouping, OpIndex, Placement};
use opplace_solver::solve::Fact;

use super::{Plan, Priced};
use crate::cost::{devices_named, show_bytes, show_time};
use crate::device::DeviceName;
use crate::formats::placement::{Saved, SavedOp};

/// An op that two placements have on different devices.
pub struct Move {
    pub op: Text,
    pub from: Text,
    pub to: Text,
}

impl Plan {
    pub(crate) fn saved(&self) -> Saved {
        self.priced.saved(&self.solution.placement)
    }
}

fn cited((span, text): (Option<Span>, String)) -> String {
    span.map_or(text.clone(), |span| format!("{text} ({span})"))
}

impl Priced {
    pub(crate) fn saved(&self, placement: &Placement) -> Saved {
        let op = |(index, choice): (OpIndex, &Choice)| {
            let saved = SavedOp {
                device: self.cost_model.machine.devices[choice.device].name.clone(),
                inference_type: choice.inference_type,
                is_rewritten: choice.rewritten,
                subgraph: placement.subgraph_of[index].index(),
            };
            (self.op(index).name().clone(), saved)
        };
        Saved { ops: placement.choices.entries().map(op).collect() }
    }

    /// The ops that two placements have on different devices, in order.
    pub(crate) fn moves(&self, before: &Saved, after: &Saved) -> Vec<Move> {
        let mut moves = Vec::new();
        for index in self.problem().ops() {
            let op = self.op(index).name();
            if let (Some(from), Some(to)) = (before.ops.get(op), after.ops.get(op))
                && !DeviceName::parse(&from.device).is(DeviceName::parse(&to.device))
            {
                moves.push(Move { op: op.clone(), from: from.device.clone(), to: to.device.clone() });
            }
        }
        moves
    }

    /// The placement keeps its devices, its inference types, its subgraphs and their order.
    pub(crate) fn score(&self, saved: &Saved) -> Result<f64, String> {
        let problem = &self.annotation.problem;
        let find =
            |op| saved.ops.get(self.op(op).name()).ok_or_else(|| format!("it does not place {}", self.describe(op)));
        let ops: IdVec<OpIndex, &SavedOp> = problem.ops().map(find).collect::<Result<_, _>>()?;
        if saved.ops.len() > ops.len() {
            return Err(format!("it places {} that this input lacks", plural(saved.ops.len() - ops.len(), "op")));
        }
        let choices: Choices =
            ops.entries().map(|(op, saved)| self.choice_like(op, saved)).collect::<Result<_, _>>()?;
        self.check_choices(&choices)?;
        let placement = if problem.goal.counts_calls() {
            Calls::new(problem).placement(choices).ok_or("its calls wait for each other")?
        } else {
            self.grouped(choices, |op| ops[op].subgraph)?
        };
        Some(problem.cost_of(&placement)).filter(|cost| cost.is_finite()).ok_or_else(|| self.broken_limit(&placement))
    }

    fn choice_like(&self, op: OpIndex, saved: &SavedOp) -> Result<Choice, String> {
        let name = &saved.device;
        let inference_type = saved.inference_type;
        let device = devices_named(&self.cost_model.machine, name)
            .map_err(|_| format!("there is no {name} for {}", self.describe(op)))?[0];
        let choices = &self.annotation.problem.choices[op];
        // An op that was rewritten may run as it stands, but not the other way round.
        let alike = choices
            .iter()
            .rfind(|choice| choice.target() == (device, inference_type) && (saved.is_rewritten || !choice.rewritten));
        alike.copied().ok_or_else(|| {
            if self.annotation.problem.can_run(op, device) {
                return format!("{} cannot run on {name} as it is, in {inference_type}", self.describe(op));
            }
            let (span, reason) = self.annotation.refusal(&self.program, &self.cost_model, op, device);
            cited((Some(span), format!("{} cannot run on {name}: {reason}", self.describe(op))))
        })
    }

    fn check_choices(&self, choices: &Choices) -> Result<(), String> {
        let problem = &self.annotation.problem;
        let device = |op: OpIndex| choices[op].device;
        let pin = problem.pins.iter().position(|pin| !pin.devices.contains(&device(pin.op)));
        let colocation =
            problem.colocations.iter().position(|group| group.iter().any(|&op| device(op) != device(group[0])));
        let mut crossing = None;
        problem.steps(choices, |tensor, _, time| crossing = crossing.or(time.is_infinite().then_some(tensor)));
        if let Some(fact) = pin.map(Fact::Pin).or(colocation.map(Fact::Colocation)).or(crossing.map(Fact::Stays)) {
            return Err(cited(self.word(fact, &[])));
        }
        problem.torn_op(choices).map_or(Ok(()), |op| {
            Err(format!("{} is apart from the op on an accelerator that runs it", self.describe(op)))
        })
    }

    fn grouped(&self, choices: Choices, rank: impl Fn(OpIndex) -> usize) -> Result<Placement, String> {
        let problem = &self.annotation.problem;
        if let Some((op, &before)) = problem.predecessors.pairs().find(|&(op, &before)| rank(before) > rank(op)) {
            return Err(format!(
                "{} runs before {}, which it has to wait for",
                self.describe(op),
                self.describe(before)
            ));
        }
        let grouping = Grouping::from_ranks(&problem.scope_of, rank);
        let stranger =
            grouping.groups().find_map(|ops| ops.iter().find(|&&op| choices[op].target() != choices[ops[0]].target()));
        match stranger {
            Some(&op) => Err(format!("{} differs from its subgraph in device or inference type", self.describe(op))),
            None => Ok(Placement::numbered(problem, choices, &grouping)),
        }
    }

    /// Why a placement whose choices and grouping are sound still has no cost.
    fn broken_limit(&self, placement: &Placement) -> String {
        let problem = &self.annotation.problem;
        let held = problem.memory_used(&placement.choices);
        let counts = placement.subgraph_counts(problem);
        for (id, device) in problem.machine.devices.entries() {
            let name = &device.name;
            let kind = self.cost_model.kind(id);
            if let Some(memory) = device.memory.filter(|_| device.spill_cost(held[id]).is_infinite()) {
                let text =
                    format!("{name} would hold {}, and has {} of `memory`", show_bytes(held[id]), show_bytes(memory));
                return cited((kind.memory_span.clone(), text));
            } else if let Some(cap) = device.max_subgraphs.filter(|&cap| counts[id] > cap) {
                let text =
                    format!("{name} would have {}, and its `max_subgraphs` is {cap}", plural(counts[id], "subgraph"));
                return cited((kind.max_subgraphs_span.clone(), text));
            }
        }
        match problem.goal.max_latency() {
            Some(limit) => format!(
                "it takes {}, over the limit of {}",
                show_time(placement.breakdown(problem).total()),
                show_time(limit)
            ),
            None => "its devices form no line of stages".into(),
        }
    }
}

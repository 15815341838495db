//! What a placement that was made elsewhere costs here, or why it is illegal here.

use opplace_arena::{Id, IdVec};
use opplace_graph::source::{Text, plural};
use opplace_solver::problem::{BrokenRule, Choice, Choices, OpIndex, Placement};
use opplace_solver::solve::Fact;

use super::{Cause, Plan, Priced};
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
                && !DeviceName::are_same(&from.device, &to.device)
            {
                moves.push(Move { op: op.clone(), from: from.device.clone(), to: to.device.clone() });
            }
        }
        moves
    }

    /// The placement keeps its devices, its inference types, its subgraphs and their order.
    ///
    /// A language model is served in the setup that suits it best.
    pub(crate) fn score(&self, saved: &Saved) -> Result<f64, String> {
        let others = self.setups.iter().flat_map(|setups| &setups.all).filter_map(|other| other.score_here(saved).ok());
        others.reduce(f64::min).map_or_else(|| self.with_every_layout().score_here(saved), Ok)
    }

    fn score_here(&self, saved: &Saved) -> Result<f64, String> {
        let problem = self.problem();
        let mut ops: IdVec<OpIndex, &SavedOp> = IdVec::default();
        for op in problem.ops() {
            let found = saved.ops.get(self.op(op).name());
            ops.push(found.ok_or_else(|| format!("it does not place {}", self.op(op).describe()))?);
        }
        if saved.ops.len() > ops.len() {
            return Err(format!("it places {} that this input lacks", plural(saved.ops.len() - ops.len(), "op")));
        }
        let mut choices = Choices::default();
        for (op, saved) in ops.entries() {
            choices.push(self.choice_like(op, saved)?);
        }
        match problem.checked_placement(choices, |op| ops[op].subgraph) {
            Ok(placement) => Ok(problem.cost_of(&placement)),
            Err(rule) => Err(self.word(rule).to_string()),
        }
    }

    fn choice_like(&self, op: OpIndex, saved: &SavedOp) -> Result<Choice, String> {
        let name = &saved.device;
        let inference_type = saved.inference_type;
        let Ok(devices) = devices_named(&self.cost_model.machine, name) else {
            return Err(format!("there is no {name} for {}", self.op(op).describe()));
        };
        let device = devices[0];
        // An op that was rewritten may run as it stands, but not the other way round.
        let is_alike =
            |choice: &&Choice| choice.target() == (device, inference_type) && (saved.is_rewritten || !choice.rewritten);
        if let Some(&choice) = self.problem().choices[op].iter().rfind(is_alike) {
            Ok(choice)
        } else if self.problem().can_run(op, device) {
            Err(format!("{} cannot run on {name} as it is, in {inference_type}", self.op(op).describe()))
        } else {
            Err(self.cannot_run(op, device, name).to_string())
        }
    }

    pub(crate) fn word(&self, rule: BrokenRule) -> Cause {
        let describe = |op: OpIndex| self.op(op).describe();
        let name = |device| &self.cost_model.machine.devices[device].name;
        let text = match rule {
            BrokenRule::Pin(pin) => return self.cause(Fact::Pin(pin), &[]),
            BrokenRule::Colocation(group) => return self.cause(Fact::Colocation(group), &[]),
            BrokenRule::Crossing(tensor) => return self.cause(Fact::Stays(tensor), &[]),
            BrokenRule::Memory { device, held, memory } => {
                let text = format!(
                    "{} would hold {}, and has {} of `memory`",
                    name(device),
                    show_bytes(held),
                    show_bytes(memory)
                );
                return Cause::new(text, self.cost_model.instances[device].memory_span.clone());
            }
            BrokenRule::Cap { device, subgraphs, cap } => {
                let text = format!(
                    "{} would have {}, and its `max_subgraphs` is {cap}",
                    name(device),
                    plural(subgraphs, "subgraph")
                );
                return Cause::new(text, self.cost_model.instances[device].max_subgraphs_span.clone());
            }
            BrokenRule::Unsupported(op) => format!("{} cannot run where it is placed", describe(op)),
            BrokenRule::Torn(op) => format!("{} is apart from the op on an accelerator that runs it", describe(op)),
            BrokenRule::Misplaced(op) => format!("the runtime cannot have {} where it is placed", describe(op)),
            BrokenRule::OutOfOrder { op, before } => {
                format!("{} runs before {}, which it has to wait for", describe(op), describe(before))
            }
            BrokenRule::MixedSubgraph(op) => {
                format!("{} differs from its subgraph in device or inference type", describe(op))
            }
            BrokenRule::CallsWait => "its calls wait for each other".into(),
            BrokenRule::TooSlow { latency, limit } => {
                format!("it takes {}, over the limit of {}", show_time(latency), show_time(limit))
            }
            BrokenRule::NotContiguous => "its devices form no line of stages".into(),
        };
        Cause::new(text, None)
    }
}

//! How a node is split in two.

use opplace_arena::IdVec;
use ordered_float::OrderedFloat;

use super::Context;
use super::limits::Resource;
use super::node::Restriction;
use super::relaxation::Iterate;
use super::symmetry::are_twins;
use crate::problem::{Choice, DeviceId, OpIndex};

/// How many of the latest iterates show where the relaxation is undecided.
const RECENT: usize = 6;
/// The weight of the terms that are only there to decide between choices which are otherwise equal.
const TIE_BREAK: f64 = 1e-3;
/// Among choices on which all iterates agree, one whose op starts a subgraph counts this many times as much.
const ENTRY_INTEREST: f64 = 10.0;

/// What one child of a node assumes.
pub(crate) enum Decision {
    /// The op makes this choice.
    Force(OpIndex, Choice),
    /// The op does not make this choice, nor the same one on any twin of the device, which would be no different.
    Forbid(OpIndex, Choice),
    /// No op on a budget's device needs this many bytes of activations at once.
    NeedsLess { budget: usize, bytes: f64 },
    /// Some op on a budget's device needs this many bytes of activations at once.
    Reserve { budget: usize, bytes: f64 },
}

impl Decision {
    /// `None` where nothing legal is left.
    pub(crate) fn apply(&self, context: &Context, restriction: &Restriction) -> Option<Restriction> {
        let limits = &context.limits;
        let old = &restriction.candidates;
        let mut reserved = restriction.reserved.clone();
        let candidates = match *self {
            Self::Force(decided, choice) => old.retain(|op, _, each| op != decided || *each == choice),
            Self::Forbid(decided, choice) => {
                let is_same_on_twin = |each: &Choice| {
                    Choice { device: choice.device, ..*each } == choice
                        && are_still_twins(context, restriction, each.device, choice.device)
                };
                old.retain(|op, _, each| op != decided || !(*each == choice || is_same_on_twin(each)))
            }
            Self::NeedsLess { budget, bytes } => {
                let device = limits.budgets[budget].device;
                old.retain(|op, _, each| each.device != device || limits.working_set(op, each) < bytes)
            }
            Self::Reserve { budget, bytes } => {
                reserved[budget] = bytes;
                old.clone()
            }
        };
        Some(Restriction { candidates: candidates.consistent(context.problem, &context.ties)?, reserved })
    }
}

/// Whether none of the decisions so far has told two devices apart.
fn are_still_twins(context: &Context, restriction: &Restriction, a: DeviceId, b: DeviceId) -> bool {
    let mut reservations = context.limits.budgets.iter().zip(&restriction.reserved);
    let has_reservation =
        reservations.any(|(budget, &bytes)| (budget.device == a || budget.device == b) && bytes != 0.0);
    !has_reservation && are_twins(context.problem, &restriction.candidates, a, b)
}

/// The decisions of a node's two children. `None` where no op has a choice left.
pub(crate) fn branch(
    context: &Context,
    restriction: &Restriction,
    multipliers: &[f64],
    iterates: &[Iterate],
) -> Option<[Decision; 2]> {
    let recent = &iterates[iterates.len().saturating_sub(RECENT)..];
    if let Some(last) = recent.last()
        && let Some(decisions) = on_activations(context, restriction, last)
    {
        return Some(decisions);
    }
    let (op, choice) = most_contested(context, restriction, multipliers, recent)?;
    Some([Decision::Forbid(op, choice), Decision::Force(op, choice)])
}

/// Multipliers cannot see a peak of activations, so an answer that needs more than is reserved is split on that first.
fn on_activations(context: &Context, restriction: &Restriction, last: &Iterate) -> Option<[Decision; 2]> {
    let limits = &context.limits;
    for (position, budget) in limits.budgets.iter().enumerate() {
        if budget.resource != Resource::Bytes || !context.problem.machine.devices[budget.device].counts_activations {
            continue;
        }
        let mut bytes: f64 = 0.0;
        for (op, choice) in last.choices.entries() {
            if choice.device == budget.device && restriction.candidates[op].contains(choice) {
                bytes = bytes.max(limits.working_set(op, choice));
            }
        }
        if bytes > restriction.reserved[position] {
            return Some([
                Decision::NeedsLess { budget: position, bytes },
                Decision::Reserve { budget: position, bytes },
            ]);
        }
    }
    None
}

/// The choice on which the latest iterates disagree most, weighed by what is at stake. Where they all agree, the gap
/// lies in the order of the subgraphs, so an op that starts one is taken.
fn most_contested(
    context: &Context,
    restriction: &Restriction,
    multipliers: &[f64],
    recent: &[Iterate],
) -> Option<(OpIndex, Choice)> {
    let problem = context.problem;
    let candidates = &restriction.candidates;
    let mut interest = IdVec::filled(TIE_BREAK, problem.op_count());
    for entry in recent.iter().flat_map(|iterate| iterate.entered.iter().flatten()) {
        interest[entry.op] = ENTRY_INTEREST * TIE_BREAK;
    }
    let score = |&(op, choice): &(OpIndex, &Choice)| {
        let votes = recent.iter().filter(|iterate| iterate.choices[op] == *choice).count();
        let share = votes as f64 / recent.len().max(1) as f64;
        let disagreement = share.min(1.0 - share);
        OrderedFloat((disagreement + share * interest[op]) * stake(context, multipliers, op, choice))
    };
    let open = candidates.0.pairs().filter(|&(op, _)| candidates[op].len() > 1);
    open.max_by_key(score).map(|(op, choice)| (op, *choice))
}

/// What the limits may charge for a choice: for the op's weights, and for one more subgraph.
fn stake(context: &Context, multipliers: &[f64], op: OpIndex, choice: &Choice) -> f64 {
    let problem = context.problem;
    let mut charge = 0.0;
    for (budget, multiplier) in context.limits.budgets.iter().zip(multipliers) {
        if budget.device == choice.device {
            charge += match budget.resource {
                Resource::Bytes => multiplier * problem.own_weights[op],
                Resource::Subgraphs => *multiplier,
            };
        }
    }
    charge + problem.machine.devices[choice.device].launch * problem.frequency(op) + TIE_BREAK * (choice.cost + 1.0)
}

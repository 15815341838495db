//! How a node is split in two.

use opplace_arena::IdVec;
use ordered_float::OrderedFloat;

use super::Context;
use super::limits::Resource;
use super::node::Part;
use super::relaxation::Iterate;
use super::symmetry::are_twins;
use crate::problem::{Choice, OpIndex};

/// How many of the latest iterates show where the relaxation is undecided.
const RECENT: usize = 6;

pub enum Decision {
    Force(OpIndex, Choice),
    /// The op does not make this choice, nor the same one on any twin of the device, which would be no different.
    Forbid(OpIndex, Choice),
    /// No op on a budget's device needs this many bytes of activations at once.
    NeedsLess(usize, f64),
    /// Some op does.
    Reserve(usize, f64),
}

impl Decision {
    /// `None` where nothing legal is left.
    pub fn apply(&self, context: &Context, part: &Part) -> Option<Part> {
        let problem = context.problem;
        let limits = &context.limits;
        let mut reserved = part.reserved.clone();
        let candidates = match *self {
            Self::Force(decided, choice) => part.candidates.retain(|op, _, each| op != decided || *each == choice),
            Self::Forbid(decided, choice) => {
                let is_alike = |each: &Choice| Choice { device: choice.device, ..*each } == choice;
                let is_unreserved = |device| {
                    limits.budgets.iter().zip(&reserved).all(|(budget, &bytes)| budget.device != device || bytes == 0.0)
                };
                let is_twin = |device| {
                    is_unreserved(device)
                        && is_unreserved(choice.device)
                        && are_twins(problem, &part.candidates, device, choice.device)
                };
                part.candidates
                    .retain(|op, _, each| op != decided || !(*each == choice || is_alike(each) && is_twin(each.device)))
            }
            Self::NeedsLess(budget, bytes) => part.candidates.retain(|op, _, each| {
                each.device != limits.budgets[budget].device || limits.working_set(op, each) < bytes
            }),
            Self::Reserve(budget, bytes) => {
                reserved[budget] = bytes;
                part.candidates.clone()
            }
        };
        Some(Part { candidates: candidates.consistent(problem, &context.ties)?, reserved })
    }
}

/// `None` where no op has a choice left.
pub fn branch(context: &Context, part: &Part, prices: &[f64], iterates: &[Iterate]) -> Option<[Decision; 2]> {
    let recent = &iterates[iterates.len().saturating_sub(RECENT)..];
    on_activations(context, part, recent).or_else(|| {
        let (op, choice) = most_contested(context, part, prices, recent)?;
        Some([Decision::Forbid(op, choice), Decision::Force(op, choice)])
    })
}

/// Prices cannot see a peak, so an answer that needs more than is reserved is split on that first.
fn on_activations(context: &Context, part: &Part, recent: &[Iterate]) -> Option<[Decision; 2]> {
    let limits = &context.limits;
    let last = recent.last()?;
    limits.budgets.iter().enumerate().find_map(|(position, budget)| {
        if !(budget.resource == Resource::Bytes && context.problem.machine.devices[budget.device].counts_activations) {
            return None;
        }
        let on_device = last
            .choices
            .entries()
            .filter(|&(op, choice)| choice.device == budget.device && part.candidates[op].contains(choice));
        let most = on_device.map(|(op, choice)| limits.working_set(op, choice)).fold(0.0, f64::max);
        (most > part.reserved[position])
            .then_some([Decision::NeedsLess(position, most), Decision::Reserve(position, most)])
    })
}

/// The choice on which the latest iterates disagree most, weighed by the prices at stake. Where they all agree, the
/// gap lies in the order of the subgraphs, so an op that starts one is taken.
fn most_contested(context: &Context, part: &Part, prices: &[f64], recent: &[Iterate]) -> Option<(OpIndex, Choice)> {
    const TIE_BREAK: f64 = 1e-3;
    let problem = context.problem;
    let candidates = &part.candidates;
    let stake = |op: OpIndex, choice: &Choice| {
        let priced = context.limits.budgets.iter().zip(prices).filter(|(budget, _)| budget.device == choice.device);
        let priced = priced.map(|(budget, price)| {
            price * if budget.resource == Resource::Bytes { problem.own_weights[op] } else { 1.0 }
        });
        priced.sum::<f64>()
            + problem.machine.devices[choice.device].launch * problem.frequency(op)
            + TIE_BREAK * (choice.cost + 1.0)
    };
    let mut interest = IdVec::filled(TIE_BREAK, problem.op_count());
    for &(_, op) in recent.iter().flat_map(|iterate| iterate.entered.iter().flatten()) {
        interest[op] = 10.0 * TIE_BREAK;
    }
    let score = |&(op, choice): &(OpIndex, &Choice)| {
        let share =
            recent.iter().filter(|iterate| iterate.choices[op] == *choice).count() as f64 / recent.len().max(1) as f64;
        OrderedFloat((share.min(1.0 - share) + share * interest[op]) * stake(op, choice))
    };
    candidates.0.pairs().filter(|&(op, _)| candidates[op].len() > 1).max_by_key(score).map(|(op, choice)| (op, *choice))
}

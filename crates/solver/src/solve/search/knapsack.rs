//! Picks the changes that bring an answer's budgets to their limits at the least cost.
//!
//! A set's *loss* is how far it leaves the answer above the bound: its relaxed cost, plus what the multipliers refund
//! for the budgets that it leaves unused. Near the best multipliers no change has a negative relaxed cost, so a
//! depth-first search over the cheapest few is cut off early.

use super::limits::Limits;
use crate::solve::progress::Progress;

/// A set of items is the bits of one word.
pub(crate) type ItemSet = u64;
pub(crate) const MAX_ITEMS: usize = 60;
/// The most items in a set, in each search. Small sets go first, since a good one makes the wider searches short.
const SET_SIZES: [usize; 3] = [2, 4, MAX_ITEMS];
/// Each search gives up after this many steps, since a repair must not cost much more than a solve.
const MAX_STEPS: u64 = 30_000;
const WORK_PER_STEP: u64 = 4;

/// What one change to an answer does.
pub(crate) struct Effect {
    /// The change in each budget's use.
    pub used: Vec<f64>,
    /// The change in cost, with the budgets charged at their multipliers.
    pub relaxed_cost: f64,
}

pub(crate) struct Item<'a> {
    pub effect: &'a Effect,
    /// The items that cannot be taken with this one.
    pub clashes: ItemSet,
}

/// The set with the least loss, for an answer that has `used` so much of each budget. `items` rise in relaxed cost.
pub(crate) fn best_set(
    limits: &Limits,
    multipliers: &[f64],
    used: &[f64],
    items: &[Item],
    progress: &mut Progress,
) -> ItemSet {
    let mut knapsack =
        Knapsack { limits, multipliers, items, used: used.to_vec(), best: 0, best_loss: f64::INFINITY, steps: 0 };
    for most in SET_SIZES {
        knapsack.steps = 0;
        knapsack.extend(Selection { taken: 0, barred: 0, relaxed_cost: 0.0, next: 0, room: most });
        progress.work += WORK_PER_STEP * knapsack.steps;
    }
    knapsack.best
}

/// The items that one branch of the search has taken.
#[derive(Clone, Copy)]
struct Selection {
    taken: ItemSet,
    /// The items that clash with those.
    barred: ItemSet,
    relaxed_cost: f64,
    /// The first item that may still be taken, and how many more may be.
    next: usize,
    room: usize,
}

struct Knapsack<'a> {
    limits: &'a Limits<'a>,
    multipliers: &'a [f64],
    items: &'a [Item<'a>],
    /// With the items of the present selection.
    used: Vec<f64>,
    best: ItemSet,
    best_loss: f64,
    steps: u64,
}

impl Knapsack<'_> {
    fn extend(&mut self, selection: Selection) {
        let budgets = self.limits.budgets.iter().zip(&self.used).zip(self.multipliers);
        let unused: f64 = budgets.map(|((budget, used), multiplier)| multiplier * (budget.limit - used)).sum();
        let loss = selection.relaxed_cost + unused + self.limits.penalty(&self.used);
        if loss < self.best_loss {
            self.best = selection.taken;
            self.best_loss = loss;
        }
        if selection.room == 0 {
            return;
        }
        for position in selection.next..self.items.len() {
            if selection.barred >> position & 1 == 1 {
                continue;
            }
            let Item { effect, clashes } = self.items[position];
            let relaxed_cost = selection.relaxed_cost + effect.relaxed_cost;
            self.steps += 1;
            if relaxed_cost >= self.best_loss || self.steps > MAX_STEPS {
                return;
            }
            for (used, change) in self.used.iter_mut().zip(&effect.used) {
                *used += change;
            }
            self.extend(Selection {
                taken: selection.taken | 1 << position,
                barred: selection.barred | clashes,
                relaxed_cost,
                next: position + 1,
                room: selection.room - 1,
            });
            for (used, change) in self.used.iter_mut().zip(&effect.used) {
                *used -= change;
            }
        }
    }
}

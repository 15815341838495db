//! Picks the changes that bring an answer's budgets to their limits at the least cost.
//!
//! A set's loss against the bound is its priced cost, plus the price of what it leaves unused. Near the best prices
//! no change has a negative priced cost, so a depth-first search over the cheapest few is cut off early.

use super::limits::Limits;

/// A set of items is the bits of one word.
pub const MAX_ITEMS: usize = 60;
const MAX_STEPS: u64 = 30_000;

pub struct Item {
    /// The change in each budget's use.
    pub used: Vec<f64>,
    /// The change in cost, with the budgets at their prices.
    pub priced: f64,
}

/// `items` rise in priced cost, each with the set of those that it clashes with. Gives the best set and the work done.
pub fn best_set(limits: &Limits, prices: &[f64], used: &[f64], items: &[(&Item, u64)]) -> (u64, u64) {
    let mut search = Search { limits, prices, items, used: used.to_vec(), best: (f64::INFINITY, 0), steps: 0 };
    let mut work = 0;
    // Small sets go first, since a good one makes the wider searches short.
    for most in [2, 4, MAX_ITEMS] {
        search.extend(0, 0, 0, 0.0, most);
        work += 4 * std::mem::take(&mut search.steps);
    }
    (search.best.1, work)
}

struct Search<'a> {
    limits: &'a Limits<'a>,
    prices: &'a [f64],
    items: &'a [(&'a Item, u64)],
    used: Vec<f64>,
    /// The least loss so far, and its set.
    best: (f64, u64),
    steps: u64,
}

impl Search<'_> {
    fn extend(&mut self, first: usize, taken: u64, barred: u64, priced: f64, most: usize) {
        let budgets = self.limits.budgets.iter().zip(&self.used).zip(self.prices);
        let unused: f64 = budgets.map(|((budget, used), price)| price * (budget.limit - used)).sum();
        let loss = priced + unused + self.limits.penalty(&self.used);
        if loss < self.best.0 {
            self.best = (loss, taken);
        }
        for position in (first..self.items.len()).filter(|position| most > 0 && barred >> position & 1 == 0) {
            let (item, clashes) = self.items[position];
            self.steps += 1;
            if priced + item.priced >= self.best.0 || self.steps > MAX_STEPS {
                return;
            }
            for (used, change) in self.used.iter_mut().zip(&item.used) {
                *used += change;
            }
            self.extend(position + 1, taken | 1 << position, barred | clashes, priced + item.priced, most - 1);
            for (used, change) in self.used.iter_mut().zip(&item.used) {
                *used -= change;
            }
        }
    }
}

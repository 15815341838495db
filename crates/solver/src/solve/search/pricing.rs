//! Looks for the prices that give one node its highest bound, and for legal answers on the way.
//!
//! Each round solves the relaxation, shifts the flows towards the edges that its answer enters, and moves the budgets'
//! prices by cutting planes within a box around the best so far.

use super::Context;
use super::limits::Resource;
use super::master::{Plane, best_prices};
use super::recombine::recombine;
use super::relaxation::{Iterate, Prices, Relaxation};
use crate::solve::candidates::Candidates;
use crate::solve::progress::Progress;

/// How many of the latest iterates shape the next prices, and how many lend their parts to a repair.
const MAX_PLANES: usize = 30;
const MAX_DONORS: usize = 10;
/// A round that does not raise the bound slows the flows by this factor.
const SLOWDOWN: f64 = 0.9;

/// How hard a node tries. Below the root the prices start near their best, and branching is the quicker way on.
struct Effort {
    rounds: usize,
    /// How many rounds in a row may each close less than a hundredth of the gap.
    patience: usize,
    flow_rate: f64,
    /// Extra solves with the weights' prices shaken, which give the last repair more to choose from.
    shakes: usize,
}

const AT_ROOT: Effort = Effort { rounds: 300, patience: 25, flow_rate: 1.0, shakes: 6 };
const BELOW_ROOT: Effort = Effort { rounds: 40, patience: 6, flow_rate: 0.3, shakes: 0 };

pub struct Pricing<'a> {
    context: &'a Context<'a>,
    relaxation: Relaxation<'a>,
    is_root: bool,
    /// The highest bound so far, and the prices that gave it.
    pub bound: f64,
    pub prices: Prices,
    pub iterates: Vec<Iterate>,
    /// How far each budget's price may move from the best in one round.
    reach: Vec<f64>,
}

impl<'a> Pricing<'a> {
    pub fn new(context: &'a Context<'a>, relaxation: Relaxation<'a>, prices: Prices, is_root: bool) -> Self {
        Self { context, relaxation, is_root, bound: f64::NEG_INFINITY, prices, iterates: Vec::new(), reach: Vec::new() }
    }

    fn amounts(&self, prices: &Prices) -> Vec<Vec<f64>> {
        prices.flows.iter().map(|flow| flow.amounts(&self.context.limits.paths)).collect()
    }

    fn is_settled(&self, progress: &Progress) -> bool {
        self.bound >= self.context.cutoff(progress) || progress.limit().is_some()
    }

    pub fn run(&mut self, progress: &mut Progress) {
        let context = self.context;
        let effort = if self.is_root { AT_ROOT } else { BELOW_ROOT };
        let mut trial = self.prices.clone();
        let mut amounts = self.amounts(&self.prices);
        let mut flow_rate = effort.flow_rate;
        let mut stalled = 0;
        let mut next_repair = 4;
        progress.work += 4 * self.relaxation.work();
        for round in 0..effort.rounds {
            let (bound, iterate) = self.relaxation.solve(&trial.budgets, &amounts, || 1.0);
            progress.work += self.relaxation.work();
            context.try_costed(&iterate.choices, iterate.cost, progress);
            let is_better = bound > self.bound;
            stalled = if round == 0 || bound - self.bound > 0.01 * (context.cutoff(progress) - self.bound) {
                0
            } else {
                stalled + 1
            };
            if is_better {
                self.bound = bound;
                self.prices = trial.clone();
            } else {
                flow_rate *= SLOWDOWN;
            }
            self.is_root.then(|| progress.show(self.bound));
            if self.is_settled(progress) {
                return;
            }
            for (flow, entered) in trial.flows.iter_mut().zip(&iterate.entered) {
                flow.follow(&context.limits.paths, entered, flow_rate);
            }
            let old_amounts = std::mem::replace(&mut amounts, self.amounts(&trial));
            if iterate.cost.is_finite() {
                self.iterates.push(iterate);
            }
            self.iterates.drain(..self.iterates.len().saturating_sub(MAX_PLANES));
            let promise = self.move_prices(&mut trial.budgets, &amounts, is_better) - self.bound;
            let gap = context.cutoff(progress) - self.bound;
            let is_spent = !self.relaxation.is_wide()
                && amounts == old_amounts
                && promise <= 1e-3 * gap.min(self.bound.abs() + 1.0);
            if is_spent || stalled > effort.patience {
                break;
            }
            // Once the prices can close little of the gap, the rest of it is in the answer.
            if self.is_root && round >= next_repair && promise < 0.25 * gap {
                next_repair = round + round / 2 + 2;
                self.repair(0, progress);
                if self.is_settled(progress) {
                    return;
                }
            }
        }
        self.repair(effort.shakes, progress);
    }

    /// Sets the next round's prices, and gives the most that the bound can then be.
    fn move_prices(&mut self, next: &mut Vec<f64>, amounts: &[Vec<f64>], was_better: bool) -> f64 {
        let budgets = &self.context.limits.budgets;
        let best = &self.prices.budgets;
        let planes: Vec<Plane> = self.iterates.iter().map(|iterate| self.relaxation.plane(iterate, amounts)).collect();
        let Some(first) = planes.first() else { return self.bound };
        if self.reach.is_empty() {
            // For want of a price, a unit of a budget is guessed to be worth its share of the whole cost.
            let guess = |position: usize| {
                first.base.max(1.0) / (budgets[position].limit + first.excess[position].max(0.0)).max(1.0)
            };
            self.reach = best
                .iter()
                .enumerate()
                .map(|(position, &price)| if price > 0.0 { price } else { guess(position) } / 4.0)
                .collect();
        }
        let low: Vec<f64> = best.iter().zip(&self.reach).map(|(price, reach)| (price - reach).max(0.0)).collect();
        let high: Vec<f64> = best
            .iter()
            .zip(&self.reach)
            .zip(budgets)
            .map(|((price, reach), budget)| (price + reach).min(budget.penalty))
            .collect();
        let (prices, promise) = best_prices(&planes, &low, &high);
        for ((reach, new), old) in self.reach.iter_mut().zip(&prices).zip(best) {
            *reach *= if was_better && (new - old).abs() > 0.99 * *reach { 2.0 } else { 1.0 };
        }
        *next = prices;
        promise
    }

    fn repair(&mut self, shakes: usize, progress: &mut Progress) {
        let mut priced = self.context.limits.budgets.iter().zip(&self.prices.budgets);
        let has_dear_weights = priced.any(|(budget, &price)| budget.resource == Resource::Bytes && price > 0.0);
        let amounts = self.amounts(&self.prices);
        let mut rng = fastrand::Rng::with_seed(progress.work);
        let mut shaken = Vec::new();
        while has_dear_weights && shaken.len() < shakes && progress.limit().is_none() {
            let strength = 0.1 * (1 + shaken.len()) as f64;
            shaken.push(
                self.relaxation.solve(&self.prices.budgets, &amounts, || 1.0 + strength * (2.0 * rng.f64() - 1.0)).1,
            );
            progress.work += self.relaxation.work();
        }
        let donors: Vec<&Iterate> = self.iterates.iter().rev().take(MAX_DONORS).chain(&shaken).collect();
        if let Some(choices) = recombine(self.context, &self.prices.budgets, &donors, progress) {
            self.context.try_choices(&choices, progress);
        }
    }

    /// Drops the candidates that cannot beat the cutoff. Also gives the least bound among those dropped.
    pub fn promising(&mut self, candidates: &Candidates, progress: &mut Progress) -> (Candidates, f64) {
        let (bound, _) = self.relaxation.solve(&self.prices.budgets, &self.amounts(&self.prices), || 1.0);
        progress.work += 3 * self.relaxation.work();
        let Some(regrets) = self.relaxation.regrets() else { return (candidates.clone(), f64::INFINITY) };
        let cutoff = self.context.cutoff(progress);
        let mut floor = f64::INFINITY;
        let kept = candidates.retain(|_, position, _| {
            let forced = bound + regrets.items()[position];
            floor = if forced >= cutoff { floor.min(forced) } else { floor };
            forced < cutoff
        });
        (kept, floor)
    }
}

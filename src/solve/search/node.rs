//! One node of the search: some candidates, whose bound is raised by moving the prices before they are split in two.

use std::sync::Arc;

use super::Context;
use super::limits::Resource;
use super::master::{Plane, best_prices};
use super::paths::Flow;
use super::recombine::recombine;
use super::relaxation::{Iterate, Prices, Relaxation};
use crate::arena::Id;
use crate::problem::{Breakdown, Choice, Choices, OpIndex};
use crate::solve::candidates::Candidates;
use crate::solve::progress::Progress;
use crate::solve::sequence::sequence;

/// How many of the latest iterates shape the next prices.
const MEMORY: usize = 30;

fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name).ok().and_then(|text| text.parse().ok()).unwrap_or(default)
}

pub struct Node {
    /// Nothing within the node costs less.
    pub bound: f64,
    depth: usize,
    inherited: Arc<(Candidates, Prices)>,
    /// An op, one of its inherited candidates, and whether it must make that choice or must not.
    decision: Option<(OpIndex, Choice, bool)>,
}

pub struct Explored {
    pub children: Vec<Node>,
    /// A bound on all of the node that the children do not cover.
    pub floor: f64,
    pub is_wide: bool,
}

impl Node {
    pub fn root(context: &Context, candidates: Candidates) -> Self {
        let limits = &context.limits;
        let prices = Prices {
            budgets: vec![0.0; limits.budgets.len()],
            flows: limits.counted.iter().map(|_| Flow::even(&limits.paths)).collect(),
        };
        Self { bound: 0.0, depth: 0, inherited: Arc::new((candidates, prices)), decision: None }
    }

    pub fn explore(self, context: &Context, progress: &mut Progress) -> Explored {
        let closed = |floor, is_wide| Explored { children: Vec::new(), floor, is_wide };
        let (inherited, prices) = &*self.inherited;
        let narrowed = self.decision.map(|(decided, choice, is_forced)| {
            inherited
                .retain(|op, _, each| op != decided || (*each == choice) == is_forced)
                .consistent(context.problem, &context.ties)
        });
        let candidates = match &narrowed {
            None => inherited,
            Some(Some(candidates)) => candidates,
            Some(None) => return closed(f64::INFINITY, false),
        };
        if candidates.0.items().len() == candidates.0.len() {
            return closed(
                context.try_choices(candidates.0.items().iter().copied().collect(), progress).max(self.bound),
                false,
            );
        }
        let relaxation = Relaxation::new(context, candidates);
        progress.work += 4 * relaxation.work();
        let is_wide = relaxation.is_wide();
        let mut pricing = Pricing {
            context,
            relaxation,
            best: prices.clone(),
            best_bound: f64::NEG_INFINITY,
            iterates: Vec::new(),
            is_root: self.depth == 0,
        };
        pricing.run(progress);
        let bound = pricing.best_bound.max(self.bound);
        if knob("TRACE", 0.0) > 0.0 {
            eprintln!(
                "node depth {} cands {} bound {bound:.1} cost {:.1} work {}",
                self.depth,
                candidates.0.items().len(),
                progress.cost(),
                progress.work
            );
        }
        if bound >= context.cutoff(progress) || progress.limit().is_some() {
            return closed(bound, is_wide);
        }
        let (kept, floor) = pricing.promising(candidates, progress);
        let Some(kept) = kept.consistent(context.problem, &context.ties) else {
            return closed(floor.max(bound), is_wide);
        };
        let decision = pricing.most_contested(&kept);
        let inherited = Arc::new((kept, pricing.best));
        let child = |decision| Node { bound, depth: self.depth + 1, inherited: Arc::clone(&inherited), decision };
        let children = match decision {
            Some((op, choice)) => vec![child(Some((op, choice, false))), child(Some((op, choice, true)))],
            None => vec![child(None)],
        };
        Explored { children, floor: floor.max(bound), is_wide }
    }
}

impl Context<'_> {
    /// What choices cost without the limits. Infinite if they break a tie, or leave an op's body behind.
    pub(super) fn unlimited_cost(&self, choices: &Choices) -> f64 {
        let problem = self.problem;
        let is_split = |tie: &Vec<OpIndex>| tie.iter().any(|&op| choices[op].device != choices[tie[0]].device);
        let is_stray =
            |op| problem.holder(op, choices).is_some_and(|holder| choices[holder].target() != choices[op].target());
        if self.ties.iter().any(is_split) || problem.scopes.len() > 1 && problem.ops().any(is_stray) {
            return f64::INFINITY;
        }
        Breakdown::without_limits(problem, choices).total()
    }

    /// Offers the best placement with these choices. Gives a lower bound on its cost.
    pub(super) fn try_choices(&self, choices: Choices, progress: &mut Progress) -> f64 {
        let cost = self.unlimited_cost(&choices);
        self.try_costed(&choices, cost, progress)
    }

    fn try_costed(&self, choices: &Choices, unlimited_cost: f64, progress: &mut Progress) -> f64 {
        let (launches, used) = self.limits.usage(choices);
        let cost = unlimited_cost + self.limits.penalty(&used);
        if cost + launches >= progress.cost() {
            return cost + launches;
        }
        let sequenced = sequence(self.problem, choices.clone(), progress.cost() - cost);
        progress.work += sequenced.work;
        progress.offer(sequenced.placement);
        cost + sequenced.least_launches.max(launches)
    }
}

/// The search for the prices that give one node its highest bound.
struct Pricing<'a> {
    context: &'a Context<'a>,
    relaxation: Relaxation<'a>,
    best: Prices,
    best_bound: f64,
    iterates: Vec<Iterate>,
    is_root: bool,
}

impl Pricing<'_> {
    fn amounts(&self, prices: &Prices) -> Vec<Vec<f64>> {
        prices.flows.iter().map(|flow| flow.amounts(&self.context.limits.paths)).collect()
    }

    fn is_settled(&self, progress: &Progress) -> bool {
        self.best_bound >= self.context.cutoff(progress) || progress.limit().is_some()
    }

    fn run(&mut self, progress: &mut Progress) {
        let (context, limits) = (self.context, &self.context.limits);
        let mut prices = self.best.clone();
        let mut amounts = self.amounts(&prices);
        let mut radius: Vec<f64> = Vec::new();
        let (rounds, patience) = if self.is_root {
            (knob("RR", 300.0) as usize, knob("RP", 25.0) as usize)
        } else {
            (knob("NR", 40.0) as usize, knob("NP", 6.0) as usize)
        };
        let mut rate = if self.is_root { knob("RATE", 1.0) } else { knob("NRATE", 0.3) };
        let (mut stalled, mut next_repair) = (0, 4);
        for round in 0..rounds {
            let (bound, iterate) = self.relaxation.solve(&prices.budgets, &amounts, || 1.0);
            progress.work += self.relaxation.work();
            context.try_costed(&iterate.choices, iterate.cost, progress);
            let left = context.cutoff(progress) - self.best_bound;
            stalled = if bound - self.best_bound > 0.01 * left || round == 0 { 0 } else { stalled + 1 };
            let improved = bound > self.best_bound;
            if improved {
                (self.best_bound, self.best) = (bound, prices.clone());
            } else {
                rate *= knob("DECAY", 0.9);
            }
            if self.is_root {
                progress.show(self.best_bound);
            }
            if knob("TRACE", 0.0) > 1.0 {
                eprintln!(
                    "  round {round} bound {bound:.1} best {:.1} cost {:.1} prices {:?} rate {rate:.3}",
                    self.best_bound,
                    progress.cost(),
                    prices.budgets
                );
            }
            if self.is_settled(progress) {
                return;
            }
            for (flow, entered) in prices.flows.iter_mut().zip(&iterate.entered) {
                flow.follow(&limits.paths, entered, rate);
            }
            let old_amounts = std::mem::replace(&mut amounts, self.amounts(&prices));
            self.iterates.extend(iterate.cost.is_finite().then_some(iterate));
            if self.iterates.len() > MEMORY {
                self.iterates.remove(0);
            }
            let mut promise = bound;
            if !self.iterates.is_empty() {
                let planes: Vec<Plane> =
                    self.iterates.iter().map(|iterate| self.relaxation.plane(iterate, &amounts)).collect();
                if radius.is_empty() {
                    radius = self.first_radius(&planes[0]);
                }
                let low: Vec<f64> =
                    self.best.budgets.iter().zip(&radius).map(|(price, radius)| (price - radius).max(0.0)).collect();
                let high = self
                    .best
                    .budgets
                    .iter()
                    .zip(&radius)
                    .zip(&limits.budgets)
                    .map(|((price, radius), budget)| (price + radius).min(budget.penalty));
                let high: Vec<f64> = high.collect();
                (prices.budgets, promise) = best_prices(&planes, &low, &high);
                for (budget, radius) in radius.iter_mut().enumerate().filter(|_| improved) {
                    if (prices.budgets[budget] - self.best.budgets[budget]).abs() > 0.99 * *radius {
                        *radius *= 2.0;
                    }
                }
            }
            let left = context.cutoff(progress) - self.best_bound;
            let is_spent = !self.relaxation.is_wide()
                && amounts == old_amounts
                && promise - self.best_bound <= 1e-3 * left.min(self.best_bound.abs() + 1.0);
            if is_spent || stalled > patience {
                break;
            }
            if self.is_root && round >= next_repair && promise - self.best_bound < 0.25 * left {
                next_repair = round + round / 2 + 2;
                self.repair(0, progress);
                if self.is_settled(progress) {
                    return;
                }
            }
        }
        self.repair(if self.is_root { knob("SHAKES", 6.0) as usize } else { 0 }, progress);
    }

    /// How far each price may move at first: a guess at what a unit of the budget is worth.
    fn first_radius(&self, plane: &Plane) -> Vec<f64> {
        let budgets = self.context.limits.budgets.iter().zip(&plane.excess).zip(&self.best.budgets);
        let worth = |limit: f64, excess: f64| plane.base.max(1.0) / (limit + excess.max(0.0)).max(1.0);
        budgets
            .map(
                |((budget, &excess), &price)| if price > 0.0 { price / 4.0 } else { worth(budget.limit, excess) / 4.0 },
            )
            .collect()
    }

    /// Builds a legal placement from parts of the iterates, and of some more with the weights' prices shaken.
    fn repair(&mut self, shakes: usize, progress: &mut Progress) {
        let has_bytes = self
            .context
            .limits
            .budgets
            .iter()
            .zip(&self.best.budgets)
            .any(|(budget, &price)| budget.resource == Resource::Bytes && price > 0.0);
        let (amounts, mut rng) = (self.amounts(&self.best), fastrand::Rng::with_seed(progress.work));
        let mut shaken = Vec::new();
        for shake in (0..shakes).filter(|_| has_bytes) {
            let reach = 0.1 * (1 + shake) as f64;
            shaken
                .push(self.relaxation.solve(&self.best.budgets, &amounts, || 1.0 + reach * (2.0 * rng.f64() - 1.0)).1);
            progress.work += self.relaxation.work();
        }
        let donors: Vec<&Iterate> =
            self.iterates.iter().rev().take(knob("DONORS", 10.0) as usize).chain(&shaken).collect();
        if let Some(choices) = recombine(self.context, &self.best.budgets, &donors, progress) {
            self.context.try_choices(choices, progress);
        }
        if knob("TRACE", 0.0) > 1.0 {
            eprintln!("  repair -> {:.1}", progress.cost());
        }
    }

    /// Drops the candidates that cannot beat the cutoff. Also gives the least bound among those dropped.
    fn promising(&mut self, candidates: &Candidates, progress: &mut Progress) -> (Candidates, f64) {
        let amounts = self.amounts(&self.best);
        let (bound, _) = self.relaxation.solve(&self.best.budgets, &amounts, || 1.0);
        progress.work += 3 * self.relaxation.work();
        let Some(regrets) = self.relaxation.regrets() else { return (candidates.clone(), f64::INFINITY) };
        let (cutoff, mut floor) = (self.context.cutoff(progress), f64::INFINITY);
        let kept = candidates.retain(|_, position, _| {
            let forced = bound + regrets.items()[position];
            floor = if forced >= cutoff { floor.min(forced) } else { floor };
            forced < cutoff
        });
        (kept, floor)
    }

    /// The op to branch on: the one on which the latest iterates disagree most, weighed by the prices at stake.
    fn most_contested(&self, candidates: &Candidates) -> Option<(OpIndex, Choice)> {
        let (problem, limits) = (self.context.problem, &self.context.limits);
        let recent = &self.iterates[self.iterates.len().saturating_sub(knob("RECENT", 6.0) as usize)..];
        let stake = |op: OpIndex, choice: &Choice| {
            let priced =
                limits.budgets.iter().zip(&self.best.budgets).filter(|(budget, _)| budget.device == choice.device);
            let prices = priced.map(|(budget, price)| {
                price * if budget.resource == Resource::Bytes { problem.own_weights[op] } else { 1.0 }
            });
            prices.sum::<f64>()
                + problem.machine.devices[choice.device].launch * problem.frequency(op)
                + 1e-3 * (choice.cost + 1.0)
        };
        let mut is_entry = vec![false; problem.op_count()];
        recent
            .iter()
            .flat_map(|iterate| iterate.entered.iter().flatten())
            .for_each(|(_, op)| is_entry[op.index()] = true);
        let score = |&(op, choice): &(OpIndex, &Choice)| {
            let share = recent.iter().filter(|iterate| iterate.choices[op] == *choice).count() as f64
                / recent.len().max(1) as f64;
            let doubt = share.min(1.0 - share) + 1e-3 * share * if is_entry[op.index()] { 10.0 } else { 1.0 };
            ordered_float::OrderedFloat(doubt * stake(op, choice))
        };
        candidates
            .0
            .pairs()
            .filter(|&(op, _)| candidates[op].len() > 1)
            .max_by_key(score)
            .map(|(op, choice)| (op, *choice))
    }
}

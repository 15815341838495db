//! Looks for the multipliers that give one node its highest bound, and for legal answers on the way.
//!
//! Each round solves the relaxation, shifts the flows towards the edges that its answer enters, and moves the budgets'
//! multipliers by cutting planes within a box around the best so far.

use fastrand::Rng;
use opplace_arena::Lists;

use super::Context;
use super::limits::Resource;
use super::recombine::recombine;
use super::relaxation::{Amounts, Iterate, Multipliers, Relaxation};
use crate::solve::candidates::Candidates;
use crate::solve::cutting_planes::{Plane, highest_point, widen};
use crate::solve::progress::Progress;

/// How many of the latest iterates shape the next multipliers, and how many lend their parts to a repair. Older ones
/// were found under other flows, and say little.
const MAX_PLANES: usize = 30;
const MAX_DONORS: usize = 10;
/// A round that does not raise the bound slows the flows by this factor.
const SLOWDOWN: f64 = 0.9;
/// A round that closes less than this share of the gap has stalled.
const STALLED_SHARE: f64 = 0.01;
/// Once the multipliers can close less than this share of the gap, the rest of it is in the answer, so it is repaired.
const REPAIR_SHARE: f64 = 0.25;
/// Once they can close less than this share, more rounds are of no use.
const SPENT_SHARE: f64 = 1e-3;
/// A repair needs several iterates to draw on, so the first waits until this round.
const FIRST_REPAIR: usize = 4;
/// A multiplier may at first move by this share of itself. That doubles whenever a better one is found at the edge of
/// the box.
const FIRST_REACH: f64 = 0.25;
/// The first shaken solve moves each weight's multiplier by up to this share, the second by twice that, and so on.
const SHAKE: f64 = 0.1;
/// The work of building a relaxation, and of solving it with its regrets, as multiples of that of one solve.
const SETUP_SOLVES: u64 = 4;
const REGRET_SOLVES: u64 = 3;

/// How hard a node tries. Below the root the multipliers start near their best, and branching is the quicker way on.
struct Effort {
    rounds: usize,
    /// How many rounds in a row may stall.
    patience: usize,
    /// How fast the flows follow the answers at first.
    flow_rate: f64,
    /// Extra solves with the weights' multipliers shaken, which give the last repair more to choose from.
    shakes: usize,
}

const AT_ROOT: Effort = Effort { rounds: 300, patience: 25, flow_rate: 1.0, shakes: 6 };
const BELOW_ROOT: Effort = Effort { rounds: 40, patience: 6, flow_rate: 0.3, shakes: 0 };

/// The search for one node's bound.
pub(crate) struct Bounding<'a> {
    context: &'a Context<'a>,
    relaxation: Relaxation<'a>,
    is_root: bool,
    /// The highest bound so far, and the multipliers that gave it.
    pub bound: f64,
    pub multipliers: Multipliers,
    /// The latest answers that break no rule other than the limits.
    pub iterates: Vec<Iterate>,
    /// How far each budget's multiplier may move from the best in one round.
    reach: Vec<f64>,
}

impl<'a> Bounding<'a> {
    pub(crate) fn new(
        context: &'a Context<'a>,
        relaxation: Relaxation<'a>,
        multipliers: Multipliers,
        is_root: bool,
    ) -> Self {
        let bound = f64::NEG_INFINITY;
        Self { context, relaxation, is_root, bound, multipliers, iterates: Vec::new(), reach: Vec::new() }
    }

    fn amounts(&self, multipliers: &Multipliers) -> Amounts {
        multipliers.flows.iter().map(|flow| flow.amounts(&self.context.limits.paths)).collect()
    }

    /// What is left to prove.
    fn gap(&self, progress: &Progress) -> f64 {
        self.context.cutoff(progress) - self.bound
    }

    fn is_settled(&self, progress: &Progress) -> bool {
        self.bound >= self.context.cutoff(progress) || progress.limit().is_some()
    }

    pub(crate) fn run(&mut self, progress: &mut Progress) {
        let context = self.context;
        let effort = if self.is_root { AT_ROOT } else { BELOW_ROOT };
        let mut trial = self.multipliers.clone();
        let mut amounts = self.amounts(&trial);
        let mut flow_rate = effort.flow_rate;
        let mut stalled = 0;
        let mut next_repair = FIRST_REPAIR;
        progress.work += SETUP_SOLVES * self.relaxation.work();
        for round in 0..effort.rounds {
            let (bound, iterate) = self.relaxation.solve(&trial.budgets, &amounts, || 1.0);
            progress.work += self.relaxation.work();
            context.try_costed(&iterate.choices, iterate.cost, progress);

            if round == 0 || bound - self.bound > STALLED_SHARE * self.gap(progress) {
                stalled = 0;
            } else {
                stalled += 1;
            }
            let is_better = bound > self.bound;
            if is_better {
                self.bound = bound;
                self.multipliers = trial.clone();
            } else {
                flow_rate *= SLOWDOWN;
            }
            if self.is_root {
                progress.show(self.bound);
            }
            if self.is_settled(progress) {
                return;
            }

            for (flow, entered) in trial.flows.iter_mut().zip(&iterate.entered) {
                flow.follow(&context.limits.paths, entered, flow_rate);
            }
            let old_amounts = std::mem::replace(&mut amounts, self.amounts(&trial));
            self.remember(iterate);
            // The most that the next round can add to the bound, as far as the budgets go.
            let promise = self.move_multipliers(&mut trial.budgets, &amounts, is_better) - self.bound;
            let gap = self.gap(progress);
            // Dual ascent, and flows that still move, can raise the bound even where the budgets cannot.
            let is_at_rest = !self.relaxation.is_wide() && amounts == old_amounts;
            let is_spent = is_at_rest && promise <= SPENT_SHARE * gap.min(self.bound.abs() + 1.0);
            if is_spent || stalled > effort.patience {
                break;
            }
            if self.relaxation.is_wide() && context.limits.is_empty() {
                // Rounding goes wrong in other places each time, so the best parts of two answers are better than
                // either.
                let latest: Vec<&Iterate> = self.iterates.last().into_iter().collect();
                if round > 0
                    && let Some(choices) = recombine(context, &[], &latest, progress)
                {
                    context.try_choices(&choices, progress);
                }
            } else if self.is_root && round >= next_repair && promise < REPAIR_SHARE * gap {
                // Repairs are dear, so they grow rarer.
                next_repair = round + round / 2 + 2;
                self.repair(0, progress);
            }
            if self.is_settled(progress) {
                return;
            }
        }
        self.repair(effort.shakes, progress);
    }

    fn remember(&mut self, iterate: Iterate) {
        if iterate.cost.is_finite() {
            self.iterates.push(iterate);
        }
        if self.iterates.len() > MAX_PLANES {
            self.iterates.remove(0);
        }
    }

    /// Sets the budgets' multipliers for the next round, and gives the most that the bound can then be.
    fn move_multipliers(&mut self, next: &mut Vec<f64>, amounts: &Amounts, was_better: bool) -> f64 {
        let budgets = &self.context.limits.budgets;
        let best = &self.multipliers.budgets;
        let planes: Vec<Plane> = self.iterates.iter().map(|iterate| self.relaxation.plane(iterate, amounts)).collect();
        let Some(first) = planes.first() else { return self.bound };
        if self.reach.is_empty() {
            for ((budget, &multiplier), excess) in budgets.iter().zip(best).zip(&first.excess) {
                // For want of a multiplier, a unit of a budget is guessed to be worth its share of the whole cost.
                let guess = first.base.max(1.0) / (budget.limit + excess.max(0.0)).max(1.0);
                self.reach.push(FIRST_REACH * if multiplier > 0.0 { multiplier } else { guess });
            }
        }

        let mut low = Vec::new();
        let mut high = Vec::new();
        for ((budget, multiplier), reach) in budgets.iter().zip(best).zip(&self.reach) {
            low.push((multiplier - reach).max(0.0));
            // The bound is true only while a unit is charged no more than it costs to go over the limit.
            high.push((multiplier + reach).min(budget.penalty));
        }
        let peak = highest_point(&planes, &low, &high);
        if was_better {
            widen(&mut self.reach, &peak.multipliers, best);
        }
        *next = peak.multipliers;
        peak.height
    }

    /// Tries to build a good legal answer from the latest iterates, and from so many shaken ones.
    fn repair(&mut self, shakes: usize, progress: &mut Progress) {
        let multipliers = &self.multipliers.budgets;
        let mut budgets = self.context.limits.budgets.iter().zip(multipliers);
        let has_dear_weights =
            budgets.any(|(budget, &multiplier)| budget.resource == Resource::Bytes && multiplier > 0.0);
        let amounts = self.amounts(&self.multipliers);
        let mut rng = Rng::with_seed(progress.work);
        let mut shaken = Vec::new();
        while has_dear_weights && shaken.len() < shakes && progress.limit().is_none() {
            let strength = SHAKE * (1 + shaken.len()) as f64;
            let (_, iterate) =
                self.relaxation.solve(multipliers, &amounts, || 1.0 + strength * (2.0 * rng.f64() - 1.0));
            shaken.push(iterate);
            progress.work += self.relaxation.work();
        }
        let donors: Vec<&Iterate> = self.iterates.iter().rev().take(MAX_DONORS).chain(&shaken).collect();
        if let Some(choices) = recombine(self.context, multipliers, &donors, progress) {
            self.context.try_choices(&choices, progress);
        }
    }

    /// For each candidate, the bound at the best multipliers if it is forced. Only elimination can tell.
    pub(crate) fn forced_bounds(&mut self, progress: &mut Progress) -> Option<Lists<usize, f64>> {
        let (bound, _) = self.relaxation.solve(&self.multipliers.budgets, &self.amounts(&self.multipliers), || 1.0);
        progress.work += REGRET_SOLVES * self.relaxation.work();
        let mut forced = self.relaxation.regrets()?;
        for variable in 0..forced.len() {
            for regret in &mut forced[variable] {
                *regret += bound;
            }
        }
        Some(forced)
    }

    /// Drops the candidates that cannot beat the cutoff. Also gives the least bound among those dropped.
    pub(crate) fn promising(&mut self, candidates: &Candidates, progress: &mut Progress) -> (Candidates, f64) {
        let Some(bounds) = self.forced_bounds(progress) else { return (candidates.clone(), f64::INFINITY) };
        let cutoff = self.context.cutoff(progress);
        let mut least_dropped = f64::INFINITY;
        let kept = candidates.retain(|_, position, _| {
            let forced = bounds.items()[position];
            if forced >= cutoff {
                least_dropped = least_dropped.min(forced);
            }
            forced < cutoff
        });
        (kept, least_dropped)
    }
}

//! Bounds and answers for like devices that are each too small for the graph, under latency and throughput.
//!
//! Pooling twins into one device loses what it costs to go from one to the next. So here the ops are gone through in
//! order, and only two twins are told apart from the rest: the one that the spine is on, and the other that was used
//! last. The time that the spine spends on a twin is a *stint*, and it must fit that twin, in memory and in load. A full
//! stint has to end, and pay for the tensors that cross to the next.
//!
//! The states between two ops say where each live tensor is, and form a lattice. A walk through it gives a bound or an
//! answer, and wider walks give better ones.

mod answer;
mod bound;
mod counts;
mod followed;
mod lattice;
mod roles;
mod state;
mod turn;
mod walk;

use self::bound::Pricing;
pub(crate) use self::counts::ALIKE;
use self::lattice::Lattice;
use self::roles::Roles;
use self::turn::Rules;
use super::candidates::Candidates;
use super::progress::Progress;
use crate::problem::{Goal, Problem};

/// Its name in a report.
pub(crate) const METHOD: &str = "stints on like devices";

/// In a larger graph the moves between twins are too small a part of the cost to be worth the time.
const MAX_OPS: usize = 5_000;

/// How hard a climb tries: how many prefixes its walks keep, and for what share of the time limit it tries prices.
#[derive(Clone, Copy)]
struct Effort {
    width: usize,
    share: f64,
}

/// The first climb finds the prices, which the later ones only adjust.
const FIRST_CLIMB: Effort = Effort { width: 100, share: 0.08 };
const LATER_CLIMB: Effort = Effort { width: 1_000, share: 0.08 };
/// The widths of the walks for an answer, in turn.
const ANSWER_WIDTHS: [usize; 2] = [200, 1_500];

/// Under throughput a bound holds only up to the load that a stint was allowed, and is higher for less. So that load is
/// bisected. The first one lies this far from the bound to the best cost.
const TRIED_SHARE: f64 = 0.6;
/// How many loads the last lattice is tried with, and the share of the time limit after which no more are started.
const LAST_TRIES: usize = 4;
const LAST_TRIES_SHARE: f64 = 0.2;

fn roles<'a>(problem: &'a Problem, candidates: &'a Candidates) -> Option<Roles<'a>> {
    let suits = matches!(problem.goal, Goal::Latency | Goal::Throughput { contiguous: false });
    if !suits || problem.has_bodies() || problem.op_count() > MAX_OPS {
        return None;
    }
    Roles::new(problem, candidates)
}

/// Whether the problem would have stints on several twins.
pub(crate) fn has_several(problem: &Problem, candidates: &Candidates) -> bool {
    roles(problem, candidates).is_some_and(|roles| roles.pool().len() > 1)
}

/// The search on one problem's stints, in two parts with time for annealing between them.
pub(crate) struct Stints<'a> {
    pricing: Pricing<'a>,
    first_lattice: Option<Lattice>,
}

impl<'a> Stints<'a> {
    /// `None` if the problem has none.
    pub(crate) fn new(problem: &'a Problem, candidates: &'a Candidates) -> Option<Self> {
        let roles = roles(problem, candidates)?;
        Some(Self { pricing: Pricing::new(roles), first_lattice: None })
    }

    /// A first bound, and under latency, answers at its prices.
    pub(crate) fn start(&mut self, progress: &mut Progress) {
        let rules = if self.pricing.roles.pool().len() > 2 { Rules::Loose } else { Rules::Close };
        let lattice = Lattice::new(&self.pricing.roles, rules, progress);
        if let Some(lattice) = &lattice {
            self.climb(lattice, FIRST_CLIMB, f64::INFINITY, progress);
        }
        self.first_lattice = lattice;
        if progress.is_settled() || self.pricing.roles.problem.goal != Goal::Latency {
            return;
        }
        let Some(stretches) = Lattice::new(&self.pricing.roles, Rules::Stretches, progress) else { return };
        for width in ANSWER_WIDTHS {
            if !progress.is_settled() {
                answer::offer(&stretches, &self.pricing, width, progress);
            }
        }
    }

    /// The best bound that there is to be had. A better answer makes it quicker, and under throughput higher.
    pub(crate) fn finish(mut self, progress: &mut Progress) {
        let Some(first) = self.first_lattice.take() else { return };
        if self.pricing.roles.pool().len() <= 2 {
            return self.climb_last(&first, progress);
        }
        self.climb(&first, LATER_CLIMB, f64::INFINITY, progress);
        // Only one lattice is held at a time, so the loose one is built again if the close one grows too large.
        drop(first);
        for rules in [Rules::Close, Rules::Loose] {
            if !progress.is_settled()
                && let Some(lattice) = Lattice::new(&self.pricing.roles, rules, progress)
            {
                return self.climb_last(&lattice, progress);
            }
        }
    }

    fn climb_last(&mut self, lattice: &Lattice, progress: &mut Progress) {
        let tries = if self.pricing.roles.problem.goal == Goal::Latency { 1 } else { LAST_TRIES };
        let end = progress.work + progress.allowance(LAST_TRIES_SHARE);
        let mut ceiling = f64::INFINITY;
        for _ in 0..tries {
            let target = self.climb(lattice, LATER_CLIMB, ceiling, progress);
            if progress.bound() < target {
                ceiling = target;
            }
            if progress.work > end {
                return;
            }
        }
    }

    /// Raises the bound towards a target, which under throughput is below `ceiling`. Gives that target.
    fn climb(&mut self, lattice: &Lattice, effort: Effort, ceiling: f64, progress: &mut Progress) -> f64 {
        let is_latency = self.pricing.roles.problem.goal == Goal::Latency;
        let gap = progress.cutoff().min(ceiling) - progress.bound();
        let target = if is_latency { progress.cutoff() } else { progress.bound() + TRIED_SHARE * gap };
        if !progress.is_settled() && (is_latency || gap.is_finite()) {
            self.pricing.climb(lattice, target, effort, progress);
        }
        target
    }
}

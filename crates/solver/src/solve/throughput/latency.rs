//! Of the placements with the least bottleneck, the one with the least latency.
//!
//! A device that is not the bottleneck can be given slow work at no loss of throughput, but every request then waits
//! for it. This search follows the one for the bottleneck, and never raises that.

use fastrand::Rng;

use super::{costing_work, quick_placement};
use crate::problem::Placement;
use crate::solve::annealing::{Walk, walk_at};
use crate::solve::progress::Progress;
use crate::solve::spread::{Explorer, Ledger, Mover, Undo, Units, exhaust};
use crate::solve::{ROUNDING, TOLERANCE};

/// Up to this many units, every assignment is tried, for this share of the time limit.
const MAX_EXHAUSTED_UNITS: usize = 24;
const EXHAUSTING_SHARE: f64 = 0.002;
/// Otherwise moves that lower the latency are made, for this share of the time limit and at most this work for each
/// unit.
const DESCENT_SHARE: f64 = 0.02;
const DESCENT_WORK_PER_UNIT: u64 = 10_000;

/// The loads below this tie with the best bottleneck, or beat it.
pub(crate) fn tying_limit(progress: &Progress) -> f64 {
    progress.cost() * (1.0 + ROUNDING) + f64::MIN_POSITIVE
}

fn best_latency(progress: &Progress) -> f64 {
    progress.best().map_or(f64::INFINITY, |best| best.breakdown(progress.problem()).total())
}

/// Keeps a placement that beats the best, or ties with it at a lower latency.
pub(crate) fn prefer_if_quicker(progress: &mut Progress, placement: Placement) {
    if placement.breakdown(progress.problem()).total() < best_latency(progress) * (1.0 - TOLERANCE) {
        progress.prefer(placement);
    } else {
        progress.offer(placement);
    }
}

pub(crate) fn lower(units: &Units, progress: &mut Progress) {
    let Some(best) = progress.best() else { return };
    if units.problem.is_workload || units.len() == 0 || progress.is_out_of_time() {
        return;
    }
    if !units.problem.goal.is_contiguous() {
        let ledger = Ledger::of(units, &units.assignment(&best.choices));
        let latency = ledger.latency();
        let end = progress.work + progress.allowance(DESCENT_SHARE).min(DESCENT_WORK_PER_UNIT * units.len() as u64);
        let mut descent = Descent { ledger, mover: Mover::new(units), undo: Undo::default(), end, progress };
        walk_at(0.0, &mut descent, latency, &mut Rng::with_seed(0));
        if let Some(placement) = quick_placement(&descent.ledger) {
            prefer_if_quicker(progress, placement);
        }
    }
    if units.len() <= MAX_EXHAUSTED_UNITS {
        let order = units.largest_first();
        let mut left: Vec<f64> = vec![0.0; order.len() + 1];
        for (depth, &unit) in order.iter().enumerate().rev() {
            left[depth] = left[depth + 1] + units.sizes[unit];
        }
        let mut explorer = Quickest { left, latency: best_latency(progress) };
        exhaust(units, &order, &mut explorer, progress.allowance(EXHAUSTING_SHARE), progress);
    }
}

/// Goes through the assignments that could tie at a lower latency.
struct Quickest {
    /// The sum of the sizes of the units that have no device yet, at each depth.
    left: Vec<f64>,
    /// That of the best placement.
    latency: f64,
}

impl Explorer for Quickest {
    fn is_hopeless(&mut self, ledger: &Ledger, depth: usize, progress: &mut Progress) -> bool {
        ledger.greatest_load() >= tying_limit(progress)
            || ledger.latency() + self.left[depth] >= self.latency * (1.0 - TOLERANCE)
    }

    fn visit(&mut self, ledger: &Ledger, progress: &mut Progress) -> bool {
        progress.work += costing_work(ledger.units.problem);
        if let Some(placement) = quick_placement(ledger) {
            prefer_if_quicker(progress, placement);
            self.latency = best_latency(progress);
        }
        true
    }
}

/// Takes each random move that keeps the bottleneck and does not raise the latency.
struct Descent<'a, 'p> {
    ledger: Ledger<'a>,
    mover: Mover,
    undo: Undo,
    /// The work at which it ends.
    end: u64,
    progress: &'a mut Progress<'p>,
}

impl Walk for Descent<'_, '_> {
    fn make_move(&mut self, rng: &mut Rng) -> bool {
        if self.progress.work >= self.end || self.progress.limit().is_some() {
            return false;
        }
        self.mover.propose(&self.ledger, rng);
        self.ledger.apply(self.mover.moves(), &mut self.undo);
        self.progress.work += self.mover.work(self.ledger.units);
        true
    }

    fn height_within(&mut self, limit: f64) -> Option<f64> {
        let ledger = &self.ledger;
        let latency = ledger.latency();
        let most = tying_limit(self.progress);
        if latency > limit || ledger.greatest_load() >= most || ledger.overflow() > 0.0 {
            return None;
        }
        if !ledger.units.is_exact {
            // The ledger's loads may be too low. Costing in full is dear, so it is kept for the moves that gain.
            if latency >= limit * (1.0 - TOLERANCE) {
                return None;
            }
            self.progress.work += costing_work(ledger.units.problem);
            let placement = quick_placement(ledger)?;
            if ledger.units.problem.cost_of(&placement) >= most {
                return None;
            }
            prefer_if_quicker(self.progress, placement);
        }
        Some(latency)
    }

    fn undo(&mut self) {
        self.ledger.revert(&self.undo);
    }
}

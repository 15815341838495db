//! Anneals an assignment of units to devices, in many runs, under a score that the goal supplies.

use std::ops::Range;

use fastrand::Rng;

use super::moves::Mover;
use super::{Assignment, Ledger, Undo, Units};
use crate::solve::ROUNDING;
use crate::solve::annealing::{Cooling, Walk, side_by_side, walk_at};
use crate::solve::progress::Progress;

/// How many temperatures a run passes through. The height may depend on the temperature, so that falls in steps.
const TEMPERATURES: u64 = 60;
/// In a graph with more units than this, one move is a smaller share of the cost, so its runs are cooler.
const LARGE_GRAPH: f64 = 500.0;
/// The work is divided among this many rounds of runs, so that several starting temperatures are tried.
const ROUNDS: u64 = 8;
/// The work of one run for each unit. With less a run does not settle, and with more it gains little.
const MIN_WORK_PER_UNIT: u64 = 20_000;
const MAX_WORK_PER_UNIT: u64 = 300_000;
/// What the least overflow of a memory adds to the height, as a share of the cost, so that a run ends without one.
const OVERFLOW_PENALTY: f64 = 1e-3;

/// Where a run stands, for a score that depends on that.
#[derive(Clone, Copy)]
pub(crate) struct Heat {
    pub temperature: f64,
    /// The least cost that this run had met when it came to this temperature.
    pub best: f64,
    /// A height above this is refused, and need not be exact.
    pub limit: f64,
}

pub(crate) struct Score {
    /// What the annealing goes down. It may be smoother than the cost.
    pub height: f64,
    pub cost: f64,
    /// The work that scoring took.
    pub work: u64,
    /// As the ledger's overflow, but with activations. Zero where those were not looked at.
    pub overflow: f64,
}

impl Score {
    /// A cost that is its own height, and took no work.
    pub(crate) fn of(cost: f64) -> Self {
        Self { height: cost, cost, work: 0, overflow: 0.0 }
    }
}

/// What a goal makes of an assignment.
pub(crate) trait Scorer: Clone + Sync {
    /// The range of temperatures in which runs start, as shares of the cost.
    const HOT: Range<f64>;
    /// The temperature at which each run ends.
    const COLD: f64 = 1e-5;

    /// An overflow of memory is for the caller to mind.
    fn score(&mut self, ledger: &Ledger, heat: &Heat) -> Score;

    /// Turns the assignment into a placement, and offers that.
    fn offer(&mut self, ledger: &Ledger, progress: &mut Progress);
}

/// Spends about `work` on runs. The first start from `starts`, and the later ones from the results of those before, or
/// from the best so far.
pub(crate) fn anneal<S: Scorer>(
    units: &Units,
    scorer: &S,
    starts: Vec<Assignment>,
    work: u64,
    progress: &mut Progress,
) {
    let end = progress.work + work;
    let mover = Mover::new(units);
    let size = units.len() as u64;
    let coolness = (LARGE_GRAPH / units.len() as f64).min(1.0);
    let work_per_run = (work / ROUNDS).clamp(work.min(MIN_WORK_PER_UNIT * size), MAX_WORK_PER_UNIT * size.max(1));
    let mut latest = starts;
    let mut round = 0;
    while progress.work < end && !progress.is_settled() && !latest.is_empty() {
        round += 1;
        latest = side_by_side(round, progress, |worker, rng, progress| {
            let ledger = match progress.best() {
                Some(best) if worker == 0 && rng.bool() => Ledger::of(units, &units.assignment(&best.choices)),
                _ => Ledger::of(units, &latest[worker % latest.len()]),
            };
            let hot = S::HOT.start * (S::HOT.end / S::HOT.start).powf(rng.f64());
            let cooling = Cooling::new(hot * coolness * coolness.sqrt(), S::COLD * coolness);
            AssignmentWalk::new(ledger, mover.clone(), scorer.clone(), progress).cool(cooling, work_per_run, rng)
        });
    }
}

/// One run of annealing.
struct AssignmentWalk<'a, 'p, S> {
    ledger: Ledger<'a>,
    mover: Mover,
    undo: Undo,
    scorer: S,
    /// The cost at the start, of which temperatures and penalties are shares.
    scale: f64,
    heat: Heat,
    /// The work at which the present temperature ends.
    end: u64,
    /// The best assignment without an overflow that this run has met, and its cost.
    best: Option<Assignment>,
    best_cost: f64,
    progress: &'a mut Progress<'p>,
}

impl<'a, 'p, S: Scorer> AssignmentWalk<'a, 'p, S> {
    fn new(ledger: Ledger<'a>, mover: Mover, mut scorer: S, progress: &'a mut Progress<'p>) -> Self {
        let heat = Heat { temperature: 0.0, best: f64::INFINITY, limit: f64::INFINITY };
        let cost = scorer.score(&ledger, &heat).cost.min(progress.cost());
        let scale = [cost, ledger.greatest_load()].into_iter().find(|cost| cost.is_finite()).unwrap_or(1.0);
        let undo = Undo::default();
        Self { ledger, mover, undo, scorer, scale, heat, end: 0, best: None, best_cost: f64::INFINITY, progress }
    }

    /// Offers the best assignment that it meets, and gives it. If all overflowed, it gives the last.
    fn cool(mut self, cooling: Cooling, work: u64, rng: &mut Rng) -> Assignment {
        let cooling = cooling.scaled(self.scale);
        for step in 0..TEMPERATURES {
            let temperature = cooling.at(step as f64 / TEMPERATURES as f64);
            self.heat = Heat { temperature, best: self.scale.min(self.best_cost), limit: f64::INFINITY };
            self.end = self.progress.work + work / TEMPERATURES + 1;
            let score = self.scorer.score(&self.ledger, &self.heat);
            let height = score.height + self.penalty(score.overflow);
            walk_at(temperature, &mut self, height, rng);
            if self.progress.limit().is_some() {
                break;
            }
        }
        let Some(best) = self.best else { return self.ledger.assignment };
        self.scorer.offer(&Ledger::of(self.ledger.units, &best), self.progress);
        best
    }

    /// An overflow is only made dear, since passing through one is often the only way to trade two large units.
    fn penalty(&self, with_activations: f64) -> f64 {
        let overflow = self.ledger.overflow().max(with_activations);
        if overflow > 0.0 { self.scale * (OVERFLOW_PENALTY + overflow) } else { 0.0 }
    }
}

impl<S: Scorer> Walk for AssignmentWalk<'_, '_, S> {
    fn make_move(&mut self, rng: &mut Rng) -> bool {
        if self.progress.work >= self.end || self.progress.is_over_now_and_then() {
            return false;
        }
        self.mover.propose(&self.ledger, rng);
        self.ledger.apply(self.mover.moves(), &mut self.undo);
        self.progress.work += self.mover.work(self.ledger.units);
        true
    }

    fn height_within(&mut self, limit: f64) -> Option<f64> {
        let room = limit - self.penalty(0.0);
        if room < 0.0 {
            return None;
        }
        let score = self.scorer.score(&self.ledger, &Heat { limit: room, ..self.heat });
        self.progress.work += score.work;
        let penalty = self.penalty(score.overflow);
        if score.height + penalty > limit {
            return None;
        }
        if penalty == 0.0 && score.cost < self.best_cost * (1.0 - ROUNDING) {
            self.best_cost = score.cost;
            self.best.get_or_insert_default().clone_from(&self.ledger.assignment);
        }
        Some(score.height + penalty)
    }

    fn undo(&mut self) {
        self.ledger.revert(&self.undo);
    }
}

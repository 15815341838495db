//! The best answer and the best bound so far, and the decision to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::{Options, Outcome, Solution, Solver, TOLERANCE};
use crate::problem::{Placement, Problem};

/// Why a solver stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Optimal,
    Gap,
    TimeLimit,
    WorkLimit,
    Interrupted,
    /// The method has done all that it can.
    Finished,
}

impl Stop {
    pub fn name(self) -> &'static str {
        match self {
            Self::Optimal => "optimal",
            Self::Gap => "gap",
            Self::TimeLimit => "time_limit",
            Self::WorkLimit => "work_limit",
            Self::Interrupted => "interrupted",
            Self::Finished => "finished",
        }
    }
}

type OnProgress = dyn Fn(f64, f64) + Send + Sync;

/// A caller's view into a running search.
#[derive(Clone, Default)]
pub struct Observer {
    /// Setting this ends the search with the best answer so far.
    pub interrupt: Arc<AtomicBool>,
    /// Told the best cost, which is infinite until there is one, and the bound.
    pub on_progress: Option<Arc<OnProgress>>,
}

#[derive(Clone)]
pub struct Progress<'a> {
    problem: &'a Problem,
    options: &'a Options,
    started: Instant,
    pub work: u64,
    /// Until this much work is done, the search ignores the gap and tries for the optimum itself.
    pub exact_until: u64,
    best: Option<Arc<Placement>>,
    cost: f64,
    bound: f64,
}

impl<'a> Progress<'a> {
    pub fn new(problem: &'a Problem, options: &'a Options) -> Self {
        Self {
            problem,
            options,
            started: Instant::now(),
            work: 0,
            exact_until: 0,
            best: None,
            cost: f64::INFINITY,
            bound: 0.0,
        }
    }

    pub fn options(&self) -> &'a Options {
        self.options
    }

    /// The work that takes about this share of the time limit. A search with no natural end plans by this and not by
    /// the clock, so that it gives the same answer every time.
    pub fn allowance(&self, share: f64) -> u64 {
        const WORK_PER_SECOND: f64 = 6e7;
        let whole = self.options.work_limit.map_or(f64::INFINITY, |limit| limit as f64);
        (share * whole.min(self.options.time_limit.as_secs_f64() * WORK_PER_SECOND)) as u64
    }

    /// A value for `exact_until`. Annealing a small graph is worth finishing, unless a wider gap was asked for.
    pub fn exact_for(&self, size: usize) -> u64 {
        if size <= 1000 && self.options.gap <= Options::default().gap { u64::MAX } else { 0 }
    }

    pub fn best(&self) -> Option<&Placement> {
        self.best.as_deref()
    }

    /// Infinite until a legal placement is in hand.
    pub fn cost(&self) -> f64 {
        self.cost
    }

    /// Keeps a placement if it is legal and the best so far.
    pub fn offer(&mut self, placement: Placement) {
        let cost = self.problem.cost_of(&placement);
        self.offer_costed(placement, cost);
    }

    /// Like [`Self::offer`], but it also wins a tie.
    pub fn prefer(&mut self, placement: Placement) {
        let cost = self.problem.cost_of(&placement);
        if cost <= self.cost * (1.0 + TOLERANCE / 1e3) {
            self.keep_if_legal(placement, cost);
        }
    }

    /// Like [`Self::offer`], for a solver that has already worked out the cost.
    pub fn offer_costed(&mut self, placement: Placement, cost: f64) {
        if cost < self.cost {
            self.keep_if_legal(placement, cost);
        }
    }

    /// The only way for a placement to become the best. Few offers get this far, so the check costs little.
    fn keep_if_legal(&mut self, placement: Placement, cost: f64) {
        if self.problem.check(&placement).is_ok() {
            self.best = Some(Arc::new(placement));
            self.cost = cost;
        }
    }

    /// Takes over the best placement of a copy, if it is better. The caller accounts for the copy's work.
    pub fn absorb(&mut self, copy: Self) {
        if copy.cost < self.cost {
            self.best = copy.best;
            self.cost = copy.cost;
        }
    }

    /// Records a proof that no placement costs less. Infinity says that there is none.
    pub fn raise_bound(&mut self, bound: f64) {
        self.bound = self.bound.max(bound);
        self.show(self.bound);
    }

    /// Tells the observer of a bound that need not hold for the whole problem yet.
    pub fn show(&self, bound: f64) {
        if let Some(tell) = &self.options.observer.on_progress {
            tell(self.cost, bound.max(self.bound).min(self.cost));
        }
    }

    /// Whatever cannot cost less than this needs no closer look.
    pub fn cutoff(&self) -> f64 {
        let gap = if self.work < self.exact_until { 0.0 } else { self.options.gap };
        // Rounding must not leave the final gap a hair over the one asked for.
        if self.cost.is_finite() { self.cost * (1.0 - (gap * (1.0 - 1e-6)).max(TOLERANCE / 2.0)) } else { self.cost }
    }

    pub fn bound(&self) -> f64 {
        self.bound
    }

    /// Whether there is nothing left to prove, or no time to prove it in.
    pub fn is_settled(&self) -> bool {
        self.bound >= self.cutoff() || self.limit().is_some()
    }

    /// The options for solving a related problem on the way, with at most `work` and a quarter of the gap.
    pub fn options_for_part(&self, work: u64) -> Options {
        Options {
            gap: if self.work < self.exact_until { 0.0 } else { self.options.gap / 4.0 },
            time_limit: self.options.time_limit.saturating_sub(self.started.elapsed()),
            work_limit: Some(self.options.work_limit.map_or(work, |limit| limit.saturating_sub(self.work).min(work))),
            observer: Observer { on_progress: None, ..self.options.observer.clone() },
            ..*self.options
        }
    }

    pub fn seconds_left(&self) -> f64 {
        self.options.time_limit.saturating_sub(self.started.elapsed()).as_secs_f64()
    }

    /// The limit that has been reached, if any.
    pub fn limit(&self) -> Option<Stop> {
        if self.options.observer.interrupt.load(Ordering::Relaxed) {
            Some(Stop::Interrupted)
        } else if self.options.work_limit.is_some_and(|limit| self.work >= limit) {
            Some(Stop::WorkLimit)
        } else {
            (self.started.elapsed() >= self.options.time_limit).then_some(Stop::TimeLimit)
        }
    }

    pub fn finish(mut self, method: String) -> Outcome {
        let limit = self
            .limit()
            .filter(|_| !matches!(self.options.solver, Solver::Greedy | Solver::Heft))
            .unwrap_or(Stop::Finished);
        let Some(best) = self.best.take() else {
            return if self.bound == f64::INFINITY { Outcome::Infeasible } else { Outcome::Unknown(limit) };
        };
        let (lower_bound, stop) = match self.bound {
            bound if bound >= self.cost * (1.0 - TOLERANCE) => (self.cost, Stop::Optimal),
            bound if bound >= self.cost * (1.0 - self.options.gap) => (bound, Stop::Gap),
            bound => (bound, limit),
        };
        Outcome::Found(Solution { placement: Arc::unwrap_or_clone(best), cost: self.cost, lower_bound, method, stop })
    }
}

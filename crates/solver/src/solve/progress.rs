//! The best answer and the best bound so far, and the decision to stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::{Outcome, ROUNDING, SearchOptions, Solution, TOLERANCE};
use crate::problem::{BrokenRule, Placement, Problem};

/// About how much work the machine of `docs/internals/benchmarks.md` does in a second. It turns a time limit into a
/// plan.
const WORK_PER_SECOND: f64 = 6e7;
/// The tables of a single solve count as part of the problem up to this size, so that no graph is too large to be
/// solved.
const OWN_BYTES_PER_OP: usize = 1_000;

/// The work of about a millisecond.
const WORK_BETWEEN_LOOKS: u64 = 60_000;

/// Up to this many units, annealing is quick enough to go on past the default gap.
const SMALL_ENOUGH_TO_FINISH: usize = 1000;
/// A search aims at a gap that is narrower by this share, so that rounding cannot leave it a hair over the one asked
/// for.
const GAP_MARGIN: f64 = 1e-6;
/// A solve on the way gets this share of the gap, since its own gap is lost from the bound that is built on it.
const GAP_SHARE_FOR_PART: f64 = 0.25;
/// A search of a relaxed problem is given up after this share of the time limit, if its best answer is of no use.
const RELAXED_SHARE: f64 = 0.3;

/// Why a solver stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// No placement is better.
    Optimal,
    /// No placement is better by more than the gap that was asked for.
    Gap,
    /// The time ran out.
    TimeLimit,
    /// The work that was allowed has been done.
    WorkLimit,
    /// To go on would have taken more memory than was allowed.
    MemoryLimit,
    /// The [`Observer`] ended it.
    Interrupted,
    /// The method has done all that it can.
    Finished,
}

impl Stop {
    /// Its name in a report, such as `time_limit`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Optimal => "optimal",
            Self::Gap => "gap",
            Self::TimeLimit => "time_limit",
            Self::WorkLimit => "work_limit",
            Self::MemoryLimit => "memory_limit",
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

impl Observer {
    /// An observer that the same interrupt ends, but which tells of no progress. It is for solves on the way.
    pub(crate) fn silent(&self) -> Self {
        Self { interrupt: self.interrupt.clone(), on_progress: None }
    }
}

/// The state of one search. Every method offers its placements and its bounds here, and asks here whether to go on.
#[derive(Clone)]
pub(crate) struct Progress<'a> {
    problem: &'a Problem,
    options: &'a SearchOptions,
    started: Instant,
    /// The work so far. A unit is about the time that it takes to visit one entry of a table.
    pub work: u64,
    /// Until this much work is done, the search ignores the gap and tries for the optimum itself.
    pub exact_until: u64,
    /// It is shared, so that a copy for another thread is cheap.
    best: Option<Arc<Placement>>,
    cost: f64,
    bound: f64,
    /// The problem that this one is a relaxation of, if its answer is wanted for that.
    stricter: Option<&'a Problem>,
    /// Whether the best placement is as good in the stricter problem. It is only worked out when it matters.
    carries_over: OnceLock<bool>,
    /// Whether some method was left out or ended for want of memory. The copies for other threads share it.
    lacked_room: Arc<AtomicBool>,
    /// The work at which a quick loop next looks at the limits.
    next_look: u64,
}

impl<'a> Progress<'a> {
    pub(crate) fn new(problem: &'a Problem, options: &'a SearchOptions) -> Self {
        Self {
            problem,
            options,
            started: Instant::now(),
            work: 0,
            exact_until: 0,
            best: None,
            cost: f64::INFINITY,
            bound: 0.0,
            stricter: None,
            carries_over: OnceLock::new(),
            lacked_room: Arc::default(),
            next_look: 0,
        }
    }

    /// For solving a relaxation in the time that is left. It ends early if its answer does not [carry
    /// over](Self::carries_over).
    pub(crate) fn relaxed<'r>(&self, relaxation: &'r Problem) -> Progress<'r>
    where
        'a: 'r,
    {
        Progress {
            stricter: Some(self.problem),
            started: self.started,
            lacked_room: self.lacked_room.clone(),
            ..Progress::new(relaxation, self.options)
        }
    }

    /// False if the best placement is illegal or dearer in the problem that this one relaxes.
    pub(crate) fn carries_over(&self) -> bool {
        let (Some(stricter), Some(best)) = (self.stricter, self.best()) else { return true };
        let is_as_good =
            || stricter.check_devices(best).is_ok() && stricter.cost_of(best) <= self.cost * (1.0 + TOLERANCE);
        *self.carries_over.get_or_init(is_as_good)
    }

    pub(crate) fn problem(&self) -> &'a Problem {
        self.problem
    }

    pub(crate) fn options(&self) -> &'a SearchOptions {
        self.options
    }

    /// The work that takes about this share of the time limit. A search with no natural end plans by this and not by
    /// the clock, so that it gives the same answer every time.
    pub(crate) fn allowance(&self, share: f64) -> u64 {
        let whole = self.options.work_limit.map_or(f64::INFINITY, |limit| limit as f64);
        (share * whole.min(self.options.time_limit.as_secs_f64() * WORK_PER_SECOND)) as u64
    }

    /// A value for `exact_until`. Annealing a small graph is worth finishing, unless a wider gap was asked for.
    pub(crate) fn exact_for(&self, size: usize) -> u64 {
        if size <= SMALL_ENOUGH_TO_FINISH && self.options.gap <= SearchOptions::default().gap { u64::MAX } else { 0 }
    }

    pub(crate) fn best(&self) -> Option<&Placement> {
        self.best.as_deref()
    }

    /// Infinite until a legal placement is in hand.
    pub(crate) fn cost(&self) -> f64 {
        self.cost
    }

    /// Keeps a placement if it is legal and the best so far.
    pub(crate) fn offer(&mut self, placement: Placement) {
        let cost = self.problem.cost_of(&placement);
        self.offer_costed(placement, cost);
    }

    /// Like [`Self::offer`], but it also wins a tie.
    pub(crate) fn prefer(&mut self, placement: Placement) {
        let cost = self.problem.cost_of(&placement);
        if cost <= self.cost * (1.0 + ROUNDING) && cost.is_finite() {
            self.keep_if_legal(placement, cost);
        }
    }

    /// Like [`Self::offer`], for a solver that has already worked out the cost.
    pub(crate) fn offer_costed(&mut self, placement: Placement, cost: f64) {
        if cost < self.cost {
            self.keep_if_legal(placement, cost);
        }
    }

    /// The only way for a placement to become the best. Few offers get this far, so the check costs little.
    fn keep_if_legal(&mut self, placement: Placement, cost: f64) {
        match self.problem.check(&placement) {
            Ok(()) => self.keep(Arc::new(placement), cost),
            // Solvers reckon activations in the problem's own order, from which a grouping may depart.
            Err(BrokenRule::Memory { .. }) if self.problem.machine.counts_activations() => {
                let in_order = Placement::grouped_in_order(self.problem, placement.choices);
                let cost = self.problem.cost_of(&in_order);
                if cost < self.cost && self.problem.check(&in_order).is_ok() {
                    self.keep(Arc::new(in_order), cost);
                }
            }
            Err(_) => {}
        }
    }

    fn keep(&mut self, placement: Arc<Placement>, cost: f64) {
        self.best = Some(placement);
        self.cost = cost;
        self.carries_over = OnceLock::new();
    }

    /// Takes over the best placement of a copy, if it is better. The caller accounts for the copy's work.
    pub(crate) fn absorb(&mut self, copy: Self) {
        if copy.cost < self.cost
            && let Some(best) = copy.best
        {
            self.keep(best, copy.cost);
        }
    }

    /// Records a proof that no placement costs less. Infinity says that there is none.
    pub(crate) fn raise_bound(&mut self, bound: f64) {
        self.bound = self.bound.max(bound);
        self.show(self.bound);
    }

    /// Tells the observer of a bound that need not hold for the whole problem yet.
    pub(crate) fn show(&self, bound: f64) {
        if let Some(tell) = &self.options.observer.on_progress {
            tell(self.cost, bound.max(self.bound).min(self.cost));
        }
    }

    /// The gap that the search aims at for the moment.
    fn gap(&self) -> f64 {
        if self.work < self.exact_until { 0.0 } else { self.options.gap }
    }

    /// Whatever cannot cost less than this needs no closer look.
    pub(crate) fn cutoff(&self) -> f64 {
        self.cutoff_for(self.cost)
    }

    /// What the cutoff would be, were this the best cost.
    pub(crate) fn cutoff_for(&self, cost: f64) -> f64 {
        if cost.is_infinite() {
            return f64::INFINITY;
        }
        let gap = (self.gap() * (1.0 - GAP_MARGIN)).max(TOLERANCE / 2.0);
        cost * (1.0 - gap)
    }

    pub(crate) fn bound(&self) -> f64 {
        self.bound
    }

    /// Whether there is nothing left to prove, or no time to prove it in.
    pub(crate) fn is_settled(&self) -> bool {
        self.bound >= self.cutoff() || self.limit().is_some()
    }

    /// The options for solving a related problem on the way, with at most `work`.
    pub(crate) fn options_for_part(&self, work: u64) -> SearchOptions {
        let work_left = self.options.work_limit.map_or(u64::MAX, |limit| limit.saturating_sub(self.work));
        SearchOptions {
            gap: self.gap() * GAP_SHARE_FOR_PART,
            time_limit: self.time_left(),
            work_limit: Some(work.min(work_left)),
            observer: self.options.observer.silent(),
            ..*self.options
        }
    }

    pub(crate) fn time_left(&self) -> Duration {
        let own = self.options.time_limit.saturating_sub(self.started.elapsed());
        own.min(self.options.time_to_deadline())
    }

    /// The bytes that a method may hold.
    pub(crate) fn room(&self) -> usize {
        self.options.memory_limit.saturating_add(OWN_BYTES_PER_OP * self.problem.op_count())
    }

    /// Whether a method may hold so many bytes. If not, the search will say that it was short of memory.
    pub(crate) fn has_room_for(&self, bytes: usize) -> bool {
        let has_room = bytes <= self.room();
        if !has_room {
            self.lacked_room.store(true, Ordering::Relaxed);
        }
        has_room
    }

    /// Whether a limit has been reached, for a loop whose steps are too quick to read the clock in each.
    pub(crate) fn is_over_now_and_then(&mut self) -> bool {
        if self.work < self.next_look {
            return false;
        }
        let is_over = self.limit().is_some();
        if !is_over {
            self.next_look = self.work + WORK_BETWEEN_LOOKS;
        }
        is_over
    }

    /// Whether the time has run out, or the observer has ended the search.
    pub(crate) fn is_out_of_time(&self) -> bool {
        matches!(self.limit(), Some(Stop::TimeLimit | Stop::Interrupted))
    }

    /// The limit that has been reached, if any.
    pub(crate) fn limit(&self) -> Option<Stop> {
        if self.options.observer.interrupt.load(Ordering::Relaxed) {
            Some(Stop::Interrupted)
        } else if self.options.work_limit.is_some_and(|limit| self.work >= limit) {
            Some(Stop::WorkLimit)
        } else if self.time_left().is_zero() {
            Some(Stop::TimeLimit)
        } else if self.stricter.is_some() && self.has_had_relaxed_share() && !self.carries_over() {
            Some(Stop::WorkLimit)
        } else {
            None
        }
    }

    fn has_had_relaxed_share(&self) -> bool {
        self.work >= self.allowance(RELAXED_SHARE) || self.started.elapsed() >= self.options.time_limit / 2
    }

    pub(crate) fn finish(self, method: String) -> Outcome {
        let unproved_stop = match self.limit() {
            Some(limit) if !self.options.solver.is_baseline() => limit,
            None if self.lacked_room.load(Ordering::Relaxed) => Stop::MemoryLimit,
            _ => Stop::Finished,
        };
        let Self { best, cost, bound, options, .. } = self;
        let Some(best) = best else {
            return if bound == f64::INFINITY { Outcome::Infeasible } else { Outcome::Unknown(unproved_stop) };
        };
        let stop = if bound >= cost * (1.0 - TOLERANCE) {
            Stop::Optimal
        } else if bound >= cost * (1.0 - options.gap) {
            Stop::Gap
        } else {
            unproved_stop
        };
        let lower_bound = if stop == Stop::Optimal { cost } else { bound };
        Outcome::Found(Solution { placement: Arc::unwrap_or_clone(best), cost, lower_bound, method, stop })
    }
}

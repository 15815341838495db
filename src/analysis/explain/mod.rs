//! Why each op is where it is, what it would cost to have it elsewhere, and what to fix first.

mod blockers;
mod penalties;
mod reasons;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use opplace_arena::Lists;
use opplace_solver::problem::{DeviceId, OpIndex, Problem};
use opplace_solver::solve::{Outcome, SearchOptions, Solver, solve};

pub use self::blockers::Blocker;
pub use self::penalties::Penalty;
pub use self::reasons::Reason;
use crate::stages::{Cause, Plan};

/// The work that one changed problem gets where the caller has set no limit: enough to prove most small ones, and
/// little enough for hundreds to fit in the time limit.
const BASE_WORK: u64 = 3_000_000;
const WORK_PER_OP: u64 = 3000;
/// Costs that differ by less than this share of themselves differ only by rounding.
const ROUNDING: f64 = 1e-9;

/// One op on a device that it is not on.
pub struct Alternative {
    pub device: DeviceId,
    /// What the op would cost there by itself, in the goal's unit.
    pub own_cost: Option<f64>,
    pub reason: Reason,
    /// The fact behind the reason.
    pub cause: Cause,
    /// `None` where the op cannot be there, whatever else moves.
    pub penalty: Option<Penalty>,
}

/// Why each op of a plan is where it is, what it would cost elsewhere, and what to fix first. It prints as tables.
pub struct Explanation {
    pub(crate) plan: Plan,
    /// The ops that were asked about.
    pub(crate) ops: Vec<OpIndex>,
    /// Empty for the others.
    pub(crate) alternatives: Lists<OpIndex, Alternative>,
    pub(crate) blockers: Vec<Blocker>,
    /// Whether time ran out before every question was solved.
    pub(crate) is_cut_short: bool,
}

impl Explanation {
    /// All of this shares one more time limit.
    pub(crate) fn of(plan: &Plan, ops: Vec<OpIndex>, search: &SearchOptions) -> Self {
        let priced = plan.priced.with_every_layout();
        let problem = priced.problem();
        let again = Again { search, started: Instant::now(), is_cut_short: AtomicBool::new(false) };
        // What the searches below gain within the answer's own gap is no saving. So they are measured against the best
        // that such a search finds with nothing changed.
        let mut cost = plan.solution.cost;
        if plan.solution.gap() > 0.0
            && let Some(Outcome::Found(found)) = again.solve(|| problem.clone())
        {
            cost = cost.min(found.cost);
        }
        // Where a language model's op cannot be, that is its runtime's rule and no lack of support.
        let blockers = if priced.served.is_some() { Vec::new() } else { blockers::rank(priced, cost, &again) };
        let reasons = reasons::Reasons::new(priced, reasons::lifted_limits(problem, cost, &again));
        let penalties = penalties::of(problem, &plan.solution, &ops, &again);
        let mut alternatives = Lists::default();
        for (op, penalties) in penalties.entries() {
            alternatives.push(penalties.iter().map(|&(device, penalty)| reasons.alternative(op, device, penalty)));
        }
        Self { plan: plan.clone(), ops, alternatives, blockers, is_cut_short: again.is_cut_short.into_inner() }
    }

    /// The alternative that says most about an op: a limit before a penalty, and a penalty before a lack of support.
    pub(crate) fn main_reason(&self, op: OpIndex) -> Option<&Alternative> {
        let penalty =
            |each: &Alternative| ordered_float::OrderedFloat(each.penalty.map_or(0.0, |penalty| penalty.least));
        self.alternatives[op].iter().min_by_key(|each| (each.reason, penalty(each)))
    }
}

/// Solves changed problems, for as long as there is time.
struct Again<'a> {
    search: &'a SearchOptions,
    started: Instant,
    is_cut_short: AtomicBool,
}

impl Again<'_> {
    /// A gap on the whole cost would swamp the penalty of one op, so each search tries for the optimum, within some
    /// work.
    fn solve(&self, problem: impl FnOnce() -> Problem) -> Option<Outcome> {
        let time_limit = self.search.time_limit.saturating_sub(self.started.elapsed());
        if time_limit.is_zero() || super::is_cancelled(self.search) {
            self.is_cut_short.store(true, Ordering::Relaxed);
            return None;
        }
        let problem = problem();
        let work_limit = Some(self.search.work_limit.unwrap_or(BASE_WORK + WORK_PER_OP * problem.op_count() as u64));
        let mut search =
            SearchOptions { solver: Solver::Auto, gap: 0.0, time_limit, work_limit, ..self.search.clone() };
        search.observer.on_progress = None;
        Some(solve(&problem, &search).0)
    }
}

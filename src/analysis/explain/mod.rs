//! Why each op is where it is, what it would cost to have it elsewhere, and what to fix first.

mod blockers;
mod penalties;
mod reasons;
#[cfg(test)]
mod tests;

use std::time::Instant;

use opplace_arena::Lists;
use opplace_graph::source::Span;
use opplace_solver::problem::{DeviceId, OpIndex, Problem};
use opplace_solver::solve::{Options as Search, Outcome, Solver, solve};

pub use self::blockers::Blocker;
pub use self::penalties::Penalty;
pub use self::reasons::Reason;
use crate::stages::Plan;

/// One op on a device that it is not on.
pub struct Alternative {
    pub device: DeviceId,
    pub reason: Reason,
    /// The fact behind the reason, and the line that gives it.
    pub detail: String,
    pub span: Option<Span>,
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
    pub(crate) fn of(plan: &Plan, ops: Vec<OpIndex>, search: &Search) -> Self {
        let priced = &plan.priced;
        let again = Again { search, started: Instant::now(), is_cut_short: Default::default() };
        // What these searches gain within the answer's gap is no saving.
        let has_gap = plan.solution.gap() > 0.0;
        let cost = match if has_gap { again.solve(|| priced.problem().clone()) } else { None } {
            Some(Outcome::Found(found)) => found.cost.min(plan.solution.cost),
            _ => plan.solution.cost,
        };
        let blockers = blockers::rank(priced, cost, &again);
        let lifted = reasons::lifted_limits(priced.problem(), cost, &again);
        let penalties = penalties::of(priced.problem(), &plan.solution, &ops, &again);
        let causes = reasons::Causes::new(priced, lifted);
        let alternatives = penalties.entries().map(|(op, penalties)| {
            penalties.iter().map(|&(device, penalty)| causes.alternative(op, device, penalty)).collect::<Vec<_>>()
        });
        Self {
            plan: plan.clone(),
            alternatives: alternatives.collect(),
            ops,
            blockers,
            is_cut_short: again.is_cut_short.into_inner(),
        }
    }

    /// The alternative that says most about an op: a limit before a price, and a price before a lack of support.
    pub(crate) fn main_reason(&self, op: OpIndex) -> Option<&Alternative> {
        let penalty =
            |each: &Alternative| ordered_float::OrderedFloat(each.penalty.map_or(0.0, |penalty| penalty.least));
        self.alternatives[op].iter().min_by_key(|each| (each.reason, penalty(each)))
    }
}

/// Solves changed problems, for as long as there is time.
struct Again<'a> {
    search: &'a Search,
    started: Instant,
    is_cut_short: std::sync::atomic::AtomicBool,
}

impl Again<'_> {
    /// A gap on the whole cost would swamp the price of one op, so each search tries for the optimum, within some work.
    fn solve(&self, problem: impl FnOnce() -> Problem) -> Option<Outcome> {
        use std::sync::atomic::Ordering::Relaxed;
        let time_limit = self.search.time_limit.saturating_sub(self.started.elapsed());
        if time_limit.is_zero() || super::is_cancelled(self.search) {
            self.is_cut_short.store(true, Relaxed);
            return None;
        }
        let problem = problem();
        let work_limit = Some(self.search.work_limit.unwrap_or(3_000_000 + 3000 * problem.op_count() as u64));
        let mut search = Search { solver: Solver::Auto, gap: 0.0, time_limit, work_limit, ..self.search.clone() };
        search.observer.on_progress = None;
        Some(solve(&problem, &search).0)
    }
}

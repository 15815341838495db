//! Why each op is where it is, what it would cost to have it elsewhere, and what to fix first.

mod blockers;
mod prices;
mod reasons;
#[cfg(test)]
mod tests;

use std::time::Instant;

use opplace_arena::Lists;
use opplace_graph::source::Span;
use opplace_solver::problem::{DeviceId, OpIndex, Problem};
use opplace_solver::solve::{Options, Outcome, Solver, solve};

pub use self::blockers::Blocker;
pub use self::prices::Price;
pub use self::reasons::Reason;
use crate::pipeline::{Annotated, Placed};

/// One op on a device that it is not on.
pub struct Alternative {
    pub device: DeviceId,
    pub reason: Reason,
    /// The fact behind the reason, and the line that gives it.
    pub detail: String,
    pub span: Option<Span>,
    /// `None` where the op cannot be there, whatever else moves.
    pub price: Option<Price>,
}

pub struct Explanation {
    /// The ops that were asked about.
    pub ops: Vec<OpIndex>,
    /// Empty for the others.
    pub alternatives: Lists<OpIndex, Alternative>,
    pub blockers: Vec<Blocker>,
    /// Whether time ran out before every question was solved.
    pub is_cut_short: bool,
}

impl Explanation {
    /// `program` is what was placed, as it was before it was split. All of this shares one more time limit.
    pub fn of(program: &Annotated, placed: &Placed, ops: Vec<OpIndex>, options: &Options) -> Self {
        let again = Again { options, started: Instant::now(), is_cut_short: Default::default() };
        // What these searches gain within the answer's gap is no saving.
        let has_gap = placed.solution.gap() > 0.0;
        let cost = match if has_gap { again.solve(|| program.annotation.problem.clone()) } else { None } {
            Some(Outcome::Found(found)) => found.cost.min(placed.solution.cost),
            _ => placed.solution.cost,
        };
        let blockers = blockers::rank(program, cost, &again);
        let lifted = reasons::lifted_limits(&program.annotation.problem, cost, &again);
        let prices = prices::of(&program.annotation.problem, &placed.solution, &ops, &again);
        let causes = reasons::Causes::new(program, lifted);
        let alternatives = prices.entries().map(|(op, prices)| {
            prices.iter().map(|&(device, price)| causes.alternative(op, device, price)).collect::<Vec<_>>()
        });
        Self { alternatives: alternatives.collect(), ops, blockers, is_cut_short: again.is_cut_short.into_inner() }
    }

    /// The alternative that says most about an op: a limit before a price, and a price before a lack of support.
    pub fn main_reason(&self, op: OpIndex) -> Option<&Alternative> {
        let price = |each: &Alternative| ordered_float::OrderedFloat(each.price.map_or(0.0, |price| price.least));
        self.alternatives[op].iter().min_by_key(|each| (each.reason, price(each)))
    }
}

/// Solves changed problems, for as long as there is time.
struct Again<'a> {
    options: &'a Options,
    started: Instant,
    is_cut_short: std::sync::atomic::AtomicBool,
}

impl Again<'_> {
    /// A gap on the whole cost would swamp the price of one op, so each search tries for the optimum, within some work.
    fn solve(&self, problem: impl FnOnce() -> Problem) -> Option<Outcome> {
        use std::sync::atomic::Ordering::Relaxed;
        let time_limit = self.options.time_limit.saturating_sub(self.started.elapsed());
        if time_limit.is_zero() || self.options.observer.interrupt.load(Relaxed) {
            self.is_cut_short.store(true, Relaxed);
            return None;
        }
        let problem = problem();
        let work_limit = Some(self.options.work_limit.unwrap_or(3_000_000 + 3000 * problem.op_count() as u64));
        let mut options = Options { solver: Solver::Auto, gap: 0.0, time_limit, work_limit, ..self.options.clone() };
        options.observer.on_progress = None;
        Some(solve(&problem, &options).0)
    }
}

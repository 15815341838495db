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
use opplace_solver::solve::{Outcome, SearchOptions, Solver, forcing, solve};

pub use self::blockers::Blocker;
pub use self::penalties::Penalty;
pub use self::reasons::Reason;
use crate::stages::{Cause, Plan};

/// The work that one changed problem gets where the caller has set no limit: enough to prove most small ones, and
/// little enough for hundreds to fit in the time limit.
const BASE_WORK: u64 = 3_000_000;
const WORK_PER_OP: u64 = 3000;
/// How many prices get a search of their own: all of a small model's, and those of a large one's dearest ops. A search
/// of a language model takes as long as one of a graph with this many times its ops.
const QUESTIONS_TIMES_OPS: usize = 15_000;
const LEAST_QUESTIONS: usize = 10;
const LANGUAGE_WEIGHT: usize = 10;

/// One op on a device that it is not on, or on any of several that are alike.
pub struct Alternative {
    /// By its place among the explanation's groups.
    pub group: usize,
    /// The first of the group that the op is not on.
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
    /// Every device, with the twins that are of one kind together.
    groups: Vec<Vec<DeviceId>>,
    /// Empty for the others.
    pub(crate) alternatives: Lists<OpIndex, Alternative>,
    pub(crate) blockers: Vec<Blocker>,
    /// Whether some questions were left unsolved.
    pub(crate) is_cut_short: bool,
}

impl Explanation {
    /// All of this shares one more time limit.
    pub(crate) fn of(plan: &Plan, ops: Vec<OpIndex>, search: &SearchOptions) -> Self {
        let priced = plan.priced.with_every_layout();
        let problem = priced.problem();
        let solution = &plan.solution;
        let again = Again { search, started: Instant::now(), is_cut_short: AtomicBool::new(false) };
        let known = forcing(problem, &solution.placement, &again.options(problem));
        // Each changed problem is searched from the answer, so that it never comes out worse by chance.
        let from_answer = &Problem { given: Some(solution.placement.choices.clone()), ..problem.clone() };
        // What those searches gain within the answer's own gap is no saving. So they are measured against the best that
        // such a search finds with nothing changed.
        let mut cost = solution.cost;
        if solution.gap() > 0.0
            && let Some(Outcome::Found(found)) = again.solve(|| from_answer.clone())
        {
            cost = cost.min(found.cost);
        }
        // Where a language model's op cannot be, that is its runtime's rule and no lack of support.
        let blockers =
            if priced.served.is_some() { Vec::new() } else { blockers::rank(priced, from_answer, cost, &again) };
        let lifted = reasons::lifted_limits(from_answer, &known, cost, &again);
        let reasons = reasons::Reasons::new(priced, &known, lifted);
        let devices = &problem.machine.devices;
        let of_one_kind =
            known.twins.iter().flat_map(|twins| twins.chunk_by(|&a, &b| devices[a].kind == devices[b].kind));
        let mut groups: Vec<Vec<DeviceId>> = of_one_kind.map(<[DeviceId]>::to_vec).collect();
        groups.sort_unstable();
        let mut alternatives = Lists::default();
        for (op, penalties) in penalties::of(problem, solution, &known, &ops, &again).entries() {
            let alternative = |(group, ids): (usize, &Vec<DeviceId>)| {
                let &device = ids.iter().find(|&&id| id != solution.placement.choices[op].device)?;
                Some(reasons.alternative(op, group, device, *penalties.get(known.set_of[device])?))
            };
            alternatives.push(groups.iter().enumerate().filter_map(alternative));
        }
        Self { plan: plan.clone(), ops, groups, alternatives, blockers, is_cut_short: again.is_cut_short.into_inner() }
    }

    pub(crate) fn covers_all_ops(&self) -> bool {
        self.ops.len() == self.plan.priced.annotation.ops.len()
    }

    /// All the devices that an alternative of an op stands for.
    pub(crate) fn devices_of(&self, op: OpIndex, alternative: &Alternative) -> impl Iterator<Item = DeviceId> + Clone {
        let own = self.plan.placement().choices[op].device;
        self.groups[alternative.group].iter().copied().filter(move |&id| id != own)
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
    fn options(&self, problem: &Problem) -> SearchOptions {
        let time_limit = self.search.time_limit.saturating_sub(self.started.elapsed());
        let work_limit = Some(self.search.work_limit.unwrap_or(BASE_WORK + WORK_PER_OP * problem.op_count() as u64));
        let mut search =
            SearchOptions { solver: Solver::Auto, gap: 0.0, time_limit, work_limit, ..self.search.clone() };
        search.observer.on_progress = None;
        search
    }

    /// `None` if there was no time to begin.
    fn solve(&self, problem: impl FnOnce() -> Problem) -> Option<Outcome> {
        let is_over = || self.started.elapsed() >= self.search.time_limit || self.search.is_over();
        let mut outcome = None;
        if !is_over() {
            let problem = problem();
            outcome = Some(solve(&problem, &self.options(&problem)).0);
        }
        if is_over() {
            self.is_cut_short.store(true, Ordering::Relaxed);
        }
        outcome
    }

    /// Keeps only the first of many questions, unless the caller has said how long to spend on them.
    fn leave_out_some<T>(&self, problem: &Problem, questions: &mut Vec<T>) {
        let weight = if problem.offload.is_some() { LANGUAGE_WEIGHT } else { 1 };
        let most = (QUESTIONS_TIMES_OPS / (weight * problem.op_count()).max(1)).max(LEAST_QUESTIONS);
        if self.search.deadline.is_none() && questions.len() > most {
            questions.truncate(most);
            self.is_cut_short.store(true, Ordering::Relaxed);
        }
    }
}

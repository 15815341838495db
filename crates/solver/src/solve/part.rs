//! The latency solver as a tool for the other goals, which solve a latency problem as one part of their work.

use super::candidates::Candidates;
use super::progress::Progress;
use super::{SearchOptions, minimise};
use crate::problem::{Choice, OpIndex, Placement, Problem, Rates};

/// Shares of the time limit: for a short search, and for one that must find some placement for the rest to start from.
const SHORT_SHARE: f64 = 0.03;
const LEGAL_SHARE: f64 = 0.4;
/// A large graph needs about this work for each op to come to its best latency, and gets it within this share.
const FIRST_WORK_PER_OP: u64 = 10_000;
const LONG_SHARE: f64 = 0.25;
/// The work for each op of copying a problem and setting up its search.
const SETUP_WORK_PER_OP: u64 = 100;

/// The answer to a solve on the way.
pub(crate) struct Part {
    /// It has the choices of the whole problem, at their own costs.
    pub placement: Option<Placement>,
    /// At the rates that were asked for. Infinite where no placement exists.
    pub bound: f64,
    pub method: String,
}

/// The placement among `candidates` whose latency terms cost least at `rates`. Its work is added to `progress`.
pub(crate) fn cheapest(
    problem: &Problem,
    candidates: &Candidates,
    rates: &Rates,
    options: &SearchOptions,
    progress: &mut Progress,
) -> Part {
    if progress.best().is_some() && progress.is_out_of_time() {
        return Part { placement: None, bound: 0.0, method: String::new() };
    }
    let scaled = rates.apply(problem.with_choices(candidates.0.clone()));
    let mut inner = Progress::new(&scaled, options);
    let (method, _) = minimise(&scaled, &mut inner);
    progress.work += inner.work + SETUP_WORK_PER_OP * problem.op_count() as u64;
    let original = |(op, choice): (OpIndex, &Choice)| {
        *candidates[op].iter().find(|each| each.is_like(choice)).expect("it is one of them")
    };
    let placement =
        inner.best().map(|best| Placement { choices: best.choices.entries().map(original).collect(), ..best.clone() });
    Part { placement, bound: inner.bound().min(inner.cost()), method }
}

/// The best that a short search finds for latency, which obeys the same limits as every goal.
pub(crate) fn fastest(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> Part {
    let options = progress.options_for_part(progress.allowance(SHORT_SHARE));
    cheapest(problem, candidates, &Rates::time(&problem.machine), &options, progress)
}

/// A placement of low latency, or failing that any legal one, however long it takes to find. `None` with a proof that
/// there is none, or at a limit.
pub(crate) fn legal(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> Option<Placement> {
    let first_work = (FIRST_WORK_PER_OP * problem.op_count() as u64).min(progress.allowance(LONG_SHARE));
    let options = progress.options_for_part(progress.allowance(SHORT_SHARE).max(first_work));
    let mut part = cheapest(problem, candidates, &Rates::time(&problem.machine), &options, progress);
    if part.placement.is_none() && part.bound.is_finite() {
        // Where nothing costs anything, the first legal placement ends the search.
        let free = Rates::blend(&problem.machine, 0.0, 0.0);
        let options = progress.options_for_part(progress.allowance(LEGAL_SHARE));
        part = cheapest(problem, candidates, &free, &options, progress);
    }
    if part.bound.is_infinite() {
        progress.raise_bound(f64::INFINITY);
    }
    part.placement
}

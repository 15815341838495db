//! The latency solver as a tool for the other objectives.

use super::candidates::Candidates;
use super::progress::Progress;
use super::{Options, minimise};
use crate::problem::{Choice, OpIndex, Placement, Problem, Rates};

pub struct Part {
    pub placement: Option<Placement>,
    /// At the rates that were asked for. Infinite where no placement exists.
    pub bound: f64,
    pub method: String,
}

/// The placement among `candidates` whose latency terms cost least at `rates`. Its work is added to `progress`.
pub fn cheapest(
    problem: &Problem,
    candidates: &Candidates,
    rates: &Rates,
    options: &Options,
    progress: &mut Progress,
) -> Part {
    let priced = rates.apply(Problem { choices: candidates.0.clone(), ..problem.clone() });
    let mut inner = Progress::new(&priced, options);
    let method = minimise(&priced, &mut inner).0;
    progress.work += inner.work + 100 * problem.op_count() as u64;
    let unpriced = |(op, choice): (OpIndex, &Choice)| {
        *candidates[op].iter().find(|each| each.is_like(choice)).expect("it is one of them")
    };
    let placement =
        inner.best().map(|best| Placement { choices: best.choices.entries().map(unpriced).collect(), ..best.clone() });
    Part { placement, bound: inner.bound().min(inner.cost()), method }
}

/// The best that a short search finds for latency, which obeys the same limits as every objective.
pub fn fastest(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> Part {
    let options = progress.options_for_part(progress.allowance(0.03));
    cheapest(problem, candidates, &Rates::time(&problem.machine), &options, progress)
}

/// Some legal placement, however long it takes to find. `None` with a proof that there is none, or at a limit.
pub fn legal(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> Option<Placement> {
    let mut part = fastest(problem, candidates, progress);
    if part.placement.is_none() && part.bound.is_finite() {
        let free = Rates::blend(&problem.machine, 0.0, 0.0);
        let options = progress.options_for_part(progress.allowance(0.4));
        part = cheapest(problem, candidates, &free, &options, progress);
    }
    if part.bound.is_infinite() {
        progress.raise_bound(f64::INFINITY);
    }
    part.placement
}

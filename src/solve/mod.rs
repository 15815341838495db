//! Finds a placement and proves how good it is. `docs/solvers.md` explains the methods.

mod ascent;
mod baselines;
mod candidates;
mod conflict;
mod elimination;
mod factors;
mod milp;
mod progress;
mod search;
mod sequence;
#[cfg(test)]
mod tests;

use std::time::Duration;

use self::baselines::{given, greedy, host_only};
use self::candidates::Candidates;
pub use self::conflict::{Fact, conflict};
use self::progress::Progress;
pub use self::progress::{Observer, Stop};
use crate::problem::{Placement, Problem};
use crate::source::{Fallible, choose};

/// Sums in different orders differ by rounding, so costs this close, relative to their size, count as equal.
const TOLERANCE: f64 = 1e-9;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Solver {
    #[default]
    Auto,
    Greedy,
    Milp,
}

impl Solver {
    pub const ALL: [Self; 3] = [Self::Auto, Self::Greedy, Self::Milp];

    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Greedy => "greedy",
            Self::Milp => "milp",
        }
    }

    pub fn parse(text: &str) -> Fallible<Self> {
        choose("solver", text, Self::ALL, Self::name)
    }
}

#[derive(Clone)]
pub struct Options {
    pub solver: Solver,
    /// A search may stop once its answer is within this share of the optimum.
    pub gap: f64,
    pub time_limit: Duration,
    /// In table entries visited. Unlike the time limit, it ends a search at the same point on every machine.
    pub work_limit: Option<u64>,
    pub observer: Observer,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            solver: Solver::Auto,
            gap: 1e-3,
            time_limit: Duration::from_secs(10),
            work_limit: None,
            observer: Observer::default(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Solution {
    pub placement: Placement,
    pub cost: f64,
    /// Proved. It equals `cost` exactly when the placement is optimal.
    pub lower_bound: f64,
    pub method: String,
    pub stop: Stop,
}

impl Solution {
    /// The share of the cost that a better placement could at most save.
    pub fn gap(&self) -> f64 {
        if self.lower_bound < self.cost { 1.0 - self.lower_bound / self.cost } else { 0.0 }
    }
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Found(Solution),
    /// It is proved that no legal placement exists.
    Infeasible,
    /// None was found, though one may exist.
    Unknown(Stop),
}

/// What the simple strategies cost, where they have a legal form.
#[derive(Clone, Copy, Debug, Default)]
pub struct Baselines {
    pub host: Option<f64>,
    pub greedy: Option<f64>,
    pub given: Option<f64>,
}

/// The answer is never worse than a baseline, unless the greedy solver is asked for.
pub fn solve(problem: &Problem, options: &Options) -> (Outcome, Baselines) {
    let mut progress = Progress::new(problem, options);
    let Some(candidates) = Candidates::of(problem) else { return (Outcome::Infeasible, Baselines::default()) };
    progress.raise_bound(candidates.cheapest_total());
    if options.solver == Solver::Auto && !problem.machine.has_limits() {
        // Such a search needs no answer to start from, so the baselines are worked out beside it.
        let (methods, simple) =
            rayon::join(|| search::run(problem, &candidates, &mut progress), || Simple::of(problem, &candidates));
        let baselines = simple.offer(&mut progress, options.solver);
        return (progress.finish(methods.join(", ")), baselines);
    }
    let baselines = Simple::of(problem, &candidates).offer(&mut progress, options.solver);
    let method = match options.solver {
        Solver::Greedy => "greedy".into(),
        _ if progress.cost() == 0.0 => "a baseline that costs nothing".into(),
        Solver::Auto => search::run(problem, &candidates, &mut progress).join(", "),
        Solver::Milp => milp::run(problem, &candidates, &mut progress),
    };
    (progress.finish(method), baselines)
}

/// The baselines' placements, with their costs.
struct Simple {
    greedy: Option<(Placement, f64)>,
    host: Option<(Placement, f64)>,
    given: Option<(Placement, f64)>,
}

impl Simple {
    fn of(problem: &Problem, candidates: &Candidates) -> Self {
        let costed = |placement: Placement| {
            Some(placement.breakdown(problem).total()).filter(|cost| cost.is_finite()).map(|cost| (placement, cost))
        };
        let has_rewrites = problem.choices.items().iter().any(|choice| choice.rewritten);
        let as_written = has_rewrites.then(|| Candidates::as_written(problem));
        let candidates = as_written.as_ref().map_or(Some(candidates), Option::as_ref);
        let (greedy, host) =
            rayon::join(|| costed(greedy(problem, candidates?)?), || costed(host_only(problem, candidates?)?));
        Self { greedy, host, given: given(problem).and_then(costed) }
    }

    fn offer(self, progress: &mut Progress, solver: Solver) -> Baselines {
        let [greedy, host, given] =
            [&self.greedy, &self.host, &self.given].map(|baseline| baseline.as_ref().map(|(_, cost)| *cost));
        // The earlier ones win a tie.
        let others = [self.given, self.host].into_iter().flatten().filter(|_| solver != Solver::Greedy);
        for (placement, cost) in others.chain(self.greedy) {
            progress.offer_costed(placement, cost);
        }
        Baselines { host, greedy, given }
    }
}

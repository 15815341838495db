//! Finds a placement and proves how good it is. `docs/solvers.md` explains the methods.

mod annealing;
mod ascent;
mod baselines;
mod calls;
mod candidates;
mod conflict;
mod device_set;
mod elimination;
mod energy;
mod factors;
mod forcing;
mod frontier;
mod makespan;
mod milp;
mod part;
mod progress;
mod search;
mod sequence;
mod spread;
#[cfg(test)]
mod tests;
mod throughput;

use std::time::Duration;

use self::baselines::{given, greedy, host_only};
use self::candidates::Candidates;
pub use self::candidates::ties;
pub use self::conflict::{Fact, conflict};
pub use self::energy::{Point, trade_off};
pub use self::forcing::forcing;
use self::progress::Progress;
pub use self::progress::{Observer, Stop};
use crate::problem::{Choice, Goal, Placement, Problem, Rates};

/// Sums in different orders differ by rounding, so costs this close, relative to their size, count as equal.
const TOLERANCE: f64 = 1e-9;
/// The relative error of a single running sum, such as a device's bytes. It is far below [`TOLERANCE`], so that
/// allowing for it decides nothing that a user could see.
const ROUNDING: f64 = 1e-12;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Solver {
    #[default]
    Auto,
    Greedy,
    Milp,
    Heft,
}

impl Solver {
    pub const ALL: [Self; 4] = [Self::Auto, Self::Greedy, Self::Milp, Self::Heft];

    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Greedy => "greedy",
            Self::Milp => "milp",
            Self::Heft => "heft",
        }
    }

    pub fn suits(self, goal: Goal) -> bool {
        match self {
            Self::Auto | Self::Greedy => true,
            Self::Milp => goal.is_sum(),
            Self::Heft => goal == Goal::Makespan,
        }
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
    /// Under makespan.
    pub heft: Option<f64>,
}

/// The answer is never worse than a baseline, unless one of those is asked for. The solver must suit the goal.
pub fn solve(problem: &Problem, options: &Options) -> (Outcome, Baselines) {
    let mut progress = Progress::new(problem, options);
    let (method, baselines) = minimise(problem, &mut progress);
    (progress.finish(method), baselines)
}

fn minimise(problem: &Problem, progress: &mut Progress) -> (String, Baselines) {
    let goal = problem.goal;
    let solver = progress.options().solver;
    let Some(candidates) = Candidates::of(problem) else {
        progress.raise_bound(f64::INFINITY);
        return Default::default();
    };
    if goal == Goal::Latency {
        progress.raise_bound(candidates.cheapest_total());
    }
    if goal == Goal::Latency && solver == Solver::Auto && !problem.machine.has_limits() {
        // Such a search needs no answer to start from, so the baselines are worked out beside it.
        let (methods, simple) =
            rayon::join(|| search::run(problem, &candidates, progress), || Simple::of(problem, &candidates));
        return (methods.join(", "), simple.offer(progress, solver));
    }
    let baselines = Simple::of(problem, &candidates).offer(progress, solver);
    let method = match (solver, goal) {
        (Solver::Greedy | Solver::Heft, _) => {
            progress.raise_bound(plain_bound(problem, &candidates));
            solver.name().into()
        }
        _ if progress.cost() == 0.0 => "a baseline that costs nothing".into(),
        (_, Goal::Calls { .. }) => calls::run(problem, &candidates, progress).join(", "),
        (_, Goal::Energy { max_latency }) => energy::run(problem, &candidates, max_latency, progress),
        (_, Goal::Makespan) => makespan::run(problem, &candidates, progress).join(", "),
        (_, Goal::Throughput { .. }) => throughput::run(problem, &candidates, progress).join(", "),
        (Solver::Auto, _) => search::run(problem, &candidates, progress).join(", "),
        (Solver::Milp, _) => milp::run(problem, &candidates, progress),
    };
    (method, baselines)
}

/// What can be proved without a search.
fn plain_bound(problem: &Problem, candidates: &Candidates) -> f64 {
    let cheapest = |rates: &Rates| {
        let least = |(_, choices): (_, &[Choice])| {
            choices.iter().map(|choice| choice.cost * rates.devices[choice.device]).fold(f64::INFINITY, f64::min)
        };
        candidates.0.entries().map(least).sum::<f64>()
    };
    match problem.goal {
        _ if problem.goal.has_schedule() => makespan::path_bound(problem, candidates),
        Goal::Energy { .. } => cheapest(&Rates::power(&problem.machine)),
        Goal::Throughput { .. } => candidates.cheapest_total() / problem.machine.devices.len() as f64,
        _ => candidates.cheapest_total(),
    }
}

/// The baselines' placements, with their costs.
struct Simple {
    greedy: Option<(Placement, f64)>,
    host: Option<(Placement, f64)>,
    given: Option<(Placement, f64)>,
    heft: Option<(Placement, f64)>,
}

impl Simple {
    fn of(problem: &Problem, candidates: &Candidates) -> Self {
        let costed = |placement: Placement| {
            let placement = problem.regrouped(placement)?;
            Some(problem.cost_of(&placement)).filter(|cost| cost.is_finite()).map(|cost| (placement, cost))
        };
        let heft = Solver::Heft.suits(problem.goal).then(|| costed(makespan::heft(problem, candidates)?)).flatten();
        let has_rewrites = problem.choices.items().iter().any(|choice| choice.rewritten);
        let as_written = has_rewrites.then(|| Candidates::as_written(problem));
        let candidates = as_written.as_ref().map_or(Some(candidates), Option::as_ref);
        let (greedy, host) =
            rayon::join(|| costed(greedy(problem, candidates?)?), || costed(host_only(problem, candidates?)?));
        Self { greedy, host, given: given(problem).and_then(costed), heft }
    }

    fn offer(self, progress: &mut Progress, solver: Solver) -> Baselines {
        let [greedy, host, given, heft] = [&self.greedy, &self.host, &self.given, &self.heft]
            .map(|baseline| baseline.as_ref().map(|(_, cost)| *cost));
        // The earlier ones win a tie.
        let offered = match solver {
            Solver::Greedy => vec![self.greedy],
            Solver::Heft => vec![self.heft],
            Solver::Auto | Solver::Milp => vec![self.given, self.host, self.greedy, self.heft],
        };
        for (placement, cost) in offered.into_iter().flatten() {
            progress.offer_costed(placement, cost);
        }
        Baselines { host, greedy, given, heft }
    }
}

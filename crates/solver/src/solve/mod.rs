//! Finds a placement and proves how good it is. `docs/internals/solvers.md` explains the methods.

mod activations;
mod annealing;
mod ascent;
mod baselines;
mod candidates;
mod conflict;
mod cutting_planes;
mod device_set;
mod elimination;
mod energy;
mod factors;
mod forcing;
mod frontier;
mod makespan;
mod milp;
mod offload;
mod part;
mod progress;
mod search;
mod sequence;
mod spine;
mod spread;
mod stints;
#[cfg(test)]
mod tests;
mod throughput;
mod workload;

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use self::baselines::BaselinePlacements;
pub use self::baselines::Baselines;
use self::candidates::Candidates;
pub use self::conflict::{Conflict, Fact, conflict};
pub use self::energy::{Point, trade_off};
pub use self::forcing::{Forcing, forcing};
use self::progress::Progress;
pub use self::progress::{Observer, Stop};
use crate::problem::{Goal, Placement, Problem, Rates};

/// Sums in different orders differ by rounding, so costs this close, relative to their size, count as equal.
pub const TOLERANCE: f64 = 1e-9;
/// The relative error of a single running sum, such as a device's bytes. It is far below [`TOLERANCE`], so that
/// allowing for it decides nothing that a user could see.
const ROUNDING: f64 = 1e-12;

/// Which method finds the placement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Solver {
    /// The best methods for the goal.
    #[default]
    Auto,
    /// What runtimes do: each op goes to the first accelerator that supports it.
    Greedy,
    /// The whole problem as an integer program, as a cross-check.
    Milp,
    /// The classic list scheduler for makespan.
    Heft,
}

impl Solver {
    /// Every solver, in the order in which they are listed to a user.
    pub const ALL: [Self; 4] = [Self::Auto, Self::Greedy, Self::Milp, Self::Heft];

    /// The name by which a user asks for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Greedy => "greedy",
            Self::Milp => "milp",
            Self::Heft => "heft",
        }
    }

    /// Whether it can solve a problem with this goal.
    pub fn suits(self, goal: Goal) -> bool {
        match self {
            Self::Auto | Self::Greedy => true,
            Self::Milp => goal.is_sum(),
            Self::Heft => goal == Goal::Makespan,
        }
    }

    /// Whether it follows a fixed rule and does not search, so that no limit can cut it short.
    fn is_baseline(self) -> bool {
        matches!(self, Self::Greedy | Self::Heft)
    }
}

/// Which solver runs, and when it stops.
#[derive(Clone)]
pub struct SearchOptions {
    /// It must suit the goal.
    pub solver: Solver,
    /// A search may stop once its answer is within this share of the optimum.
    pub gap: f64,
    /// Annealing also plans its work by this, so a longer limit searches longer.
    pub time_limit: Duration,
    /// In table entries visited. Unlike the time limit, it ends a search at the same point on every machine.
    pub work_limit: Option<u64>,
    /// The bytes that one search may take, beyond the problem itself. It ends with its best answer before it needs
    /// more.
    pub memory_limit: usize,
    /// When all the searches that are given these options must have ended. `time_limit` is for each of them.
    pub deadline: Option<Instant>,
    /// Lets the caller watch the search, and end it.
    pub observer: Observer,
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self {
            solver: Solver::Auto,
            gap: 1e-3,
            time_limit: Duration::from_secs(10),
            work_limit: None,
            memory_limit: 1 << 30,
            deadline: None,
            observer: Observer::default(),
        }
    }
}

impl SearchOptions {
    /// The options for a piece of work that has `limit` in all, from now on, however many searches it takes.
    pub fn within(self, limit: Duration) -> Self {
        Self { time_limit: limit, deadline: Instant::now().checked_add(limit), ..self }
    }

    /// The options for a first step, which leaves the later ones all but this share of the time to the deadline.
    /// Without a deadline nothing changes.
    pub fn for_share(&self, share: f64) -> Self {
        match self.deadline {
            Some(_) if share < 1.0 => self.clone().within(self.time_to_deadline().mul_f64(share).min(self.time_limit)),
            _ => self.clone(),
        }
    }

    /// Whether the deadline has passed, or the caller wants the work to end with what has been found so far.
    pub fn is_over(&self) -> bool {
        self.observer.interrupt.load(Ordering::Relaxed) || self.time_to_deadline().is_zero()
    }

    /// Without a deadline, this is as long as a time can be.
    pub fn time_to_deadline(&self) -> Duration {
        self.deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()))
    }
}

/// A legal placement, and how good it is proved to be.
#[derive(Clone, Debug)]
pub struct Solution {
    /// The best that was found. It passes [`Problem::check`].
    pub placement: Placement,
    /// What it costs under the goal.
    pub cost: f64,
    /// No placement costs less. It equals `cost` exactly when the placement is optimal.
    pub lower_bound: f64,
    /// The names of the methods that were used, for a reader.
    pub method: String,
    /// Why the search ended.
    pub stop: Stop,
}

impl Solution {
    /// The share of the cost that a better placement could at most save.
    pub fn gap(&self) -> f64 {
        if self.lower_bound < self.cost { 1.0 - self.lower_bound / self.cost } else { 0.0 }
    }
}

/// What came of a search.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// A legal placement was found.
    Found(Solution),
    /// It is proved that no legal placement exists.
    Infeasible,
    /// None was found, though one may exist.
    Unknown(Stop),
}

/// Finds a placement, and gives the costs of the baselines beside it. The answer is never worse than any of those,
/// unless a baseline is asked for as the solver. The solver must [suit](Solver::suits) the goal.
pub fn solve(problem: &Problem, options: &SearchOptions) -> (Outcome, Baselines) {
    let problem = &*activations::dropped_if_harmless(problem);
    let mut progress = Progress::new(problem, options);
    let (method, baselines) = minimise(problem, &mut progress);
    (progress.finish(method), baselines)
}

/// Leaves the answer in `progress`, and gives the names of the methods that it used.
fn minimise(problem: &Problem, progress: &mut Progress) -> (String, Baselines) {
    let solver = progress.options().solver;
    let Some(candidates) = Candidates::of(problem) else {
        progress.raise_bound(f64::INFINITY);
        return (String::new(), Baselines::default());
    };
    if problem.goal == Goal::Latency {
        progress.raise_bound(candidates.cheapest_total());
        if solver == Solver::Auto && !problem.machine.has_limits() && problem.offload.is_none() {
            // Such a search needs no answer to start from, so the baselines are worked out beside it.
            let (methods, baselines) = rayon::join(
                || search::run(problem, &candidates, progress),
                || BaselinePlacements::of(problem, &candidates),
            );
            return (methods.join(", "), baselines.offer(solver, progress));
        }
    }

    let baselines = BaselinePlacements::of(problem, &candidates).offer(solver, progress);
    let counts_activations = problem.machine.counts_activations();
    // HEFT knows only of weights. Where its schedule does not fit, it is run again with room set aside.
    let tries_again = solver == Solver::Heft && counts_activations && progress.best().is_none();
    let is_over = progress.best().is_some() && progress.is_out_of_time();
    let method = if is_over && !solver.is_baseline() {
        "a baseline, for want of time".into()
    } else if solver.is_baseline() && !tries_again {
        progress.raise_bound(plain_bound(problem, &candidates));
        solver.name().into()
    } else if progress.cost() == 0.0 {
        "a baseline that costs nothing".into()
    } else if let Some(offload) = &problem.offload {
        offload::run(problem, offload, &candidates, progress)
    } else if counts_activations {
        activations::run(problem, &candidates, progress)
    } else {
        run_for_goal(problem, &candidates, progress)
    };
    (method, baselines)
}

/// Runs the search that belongs to the goal, and gives the names of the methods that it used.
fn run_for_goal(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> String {
    match problem.goal {
        Goal::Latency if progress.options().solver == Solver::Milp => milp::run(problem, candidates, progress),
        Goal::Latency => search::run(problem, candidates, progress).join(", "),
        Goal::Energy { max_latency } => energy::run(problem, candidates, max_latency, progress),
        Goal::Makespan => makespan::run(problem, candidates, progress).join(", "),
        Goal::Throughput { contiguous } => throughput::run(problem, candidates, contiguous, progress).join(", "),
        Goal::Calls { contiguous } => workload::run(problem, candidates, contiguous, progress).join(", "),
    }
}

/// What can be proved without a search.
fn plain_bound(problem: &Problem, candidates: &Candidates) -> f64 {
    match problem.goal {
        Goal::Latency => candidates.cheapest_total(),
        Goal::Energy { .. } => candidates.cheapest_total_at(&Rates::power(&problem.machine)),
        Goal::Makespan | Goal::Calls { .. } => makespan::path_bound(problem, candidates),
        Goal::Throughput { .. } => candidates.cheapest_total() / problem.machine.devices.len() as f64,
    }
}

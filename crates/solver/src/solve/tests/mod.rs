//! Property tests of the solvers against brute force and against each other.

mod goals;
mod latency;
mod parts;
mod twins;

use super::{Outcome, SearchOptions, Solver, Stop, solve};
use crate::problem::Problem;
use crate::testing::{exactly, is_at_most, within_work};

/// Infinite where it is proved that no placement exists.
fn optimum(problem: &Problem, solver: Solver) -> f64 {
    match solve(problem, &SearchOptions { solver, ..exactly() }).0 {
        Outcome::Found(solution) if solution.stop == Stop::Optimal => solution.cost,
        Outcome::Infeasible => f64::INFINITY,
        other => panic!("no proof: {other:?}"),
    }
}

/// Checks that all that a solver says after so much work agrees with the `optimum`.
fn assert_true_when_cut_short(problem: &Problem, solver: Solver, work: u64, optimum: f64, seed: u64) {
    let (outcome, baselines) = solve(problem, &SearchOptions { solver, ..within_work(work) });
    match outcome {
        Outcome::Found(found) => assert!(
            is_at_most(found.lower_bound, optimum) && is_at_most(optimum, found.cost),
            "seed {seed}, {solver:?}: {optimum} is not within {found:?}"
        ),
        Outcome::Infeasible => assert!(optimum.is_infinite(), "seed {seed}, {solver:?}"),
        Outcome::Unknown(_) => assert!(solver == Solver::Heft || baselines.greedy.is_none(), "seed {seed}"),
    }
    for cost in [baselines.host, baselines.greedy, baselines.heft].into_iter().flatten() {
        assert!(is_at_most(optimum, cost), "seed {seed}: a baseline beats the optimum");
    }
}

/// Checks that one thread and three give the same answer, and that `method` had a part in it.
fn assert_same_on_any_threads(problem: &Problem, work: u64, method: &str) {
    let answer = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        format!("{:?}", pool.install(|| solve(problem, &within_work(work))))
    };
    let alone = answer(1);
    assert!(alone == answer(3) && alone.contains(method));
}

//! The goals other than latency, each against brute force.

use opplace_arena::seeds;
use rayon::prelude::*;

use super::{assert_same_on_any_threads, assert_true_when_cut_short};
use crate::brute_force::brute_force;
use crate::problem::generate::Family;
use crate::problem::{Goal, Problem};
use crate::solve::{Outcome, Solver, Stop, solve, trade_off};
use crate::testing::*;

/// Enough to prove the optimum of a tiny problem. The searches plan their steps as shares of it.
const WORK: u64 = 40_000_000;

/// Checks every solver on a problem. Says whether the optimum was proved, which a search may fail to do.
fn check(problem: &Problem, seed: u64) -> bool {
    let expected = brute_force(problem);
    let tries = [(Solver::Auto, 0), (Solver::Auto, 30_000), (Solver::Greedy, 0), (Solver::Heft, 0), (Solver::Milp, 1)];
    for (solver, work) in tries {
        let is_too_slow = solver == Solver::Milp && problem.machine.counts_activations();
        if solver.suits(problem.goal) && !is_too_slow {
            assert_true_when_cut_short(problem, solver, work, expected, seed);
        }
    }
    match solve(problem, &within_work(WORK)).0 {
        Outcome::Found(found) => {
            assert!(is_close(found.cost, expected), "seed {seed}: {}, not {expected}", found.cost);
            assert!(is_close(problem.cost_of(&found.placement), expected), "seed {seed}");
            found.stop == Stop::Optimal
        }
        outcome => {
            assert!(expected.is_infinite(), "seed {seed}: {expected}, but {outcome:?}");
            matches!(outcome, Outcome::Infeasible)
        }
    }
}

/// One in forty may go unproved, such as those with a body on the host whose subgraphs count and are of two types.
fn assert_equals_brute_force(count: u64, problem: impl Fn(u64) -> Problem + Sync) {
    let unproved: Vec<u64> = seeds(count).into_par_iter().filter(|&seed| !check(&problem(seed), seed)).collect();
    assert!(unproved.len() as u64 * 40 <= seeds(count).end, "not proved: {unproved:?}");
}

fn tiny(seed: u64, goal: Goal) -> Problem {
    random_problem(seed, 2 + seed as usize % 4, goal)
}

#[test]
fn energy_equals_brute_force() {
    assert_equals_brute_force(200, |seed| tiny(seed, Goal::Energy { max_latency: None }));
}

#[test]
fn energy_under_a_limit_equals_brute_force() {
    assert_equals_brute_force(200, |seed| {
        let fastest = brute_force(&tiny(seed, Goal::Latency)).min(1e6);
        let slack = [0.9, 1.0, 1.1, 1.3, 1.6][seed as usize % 5];
        tiny(seed, Goal::Energy { max_latency: Some(fastest * slack) })
    });
}

#[test]
fn makespan_equals_brute_force() {
    assert_equals_brute_force(200, |seed| tiny(seed, Goal::Makespan));
}

#[test]
fn throughput_equals_brute_force() {
    for contiguous in [false, true] {
        assert_equals_brute_force(200, |seed| tiny(seed, Goal::Throughput { contiguous }));
    }
}

#[test]
fn the_latency_of_a_workload_equals_brute_force() {
    for contiguous in [false, true] {
        let goal = Goal::Calls { contiguous };
        assert_equals_brute_force(150, |seed| random_workload(seed, 2 + seed as usize % 5, goal, false));
    }
}

#[test]
fn the_throughput_of_a_workload_equals_brute_force_with_or_without_training() {
    for contiguous in [false, true] {
        let goal = Goal::Throughput { contiguous };
        assert_equals_brute_force(150, |seed| random_workload(seed, 2 + seed as usize % 4, goal, seed % 3 > 0));
    }
}

#[test]
fn each_point_of_the_trade_off_is_the_least_energy_at_its_latency() {
    let mut inner_points = 0;
    for seed in seeds(60) {
        let mut problem = random_problem(seed, 5, Goal::Energy { max_latency: None });
        let (points, is_whole) = trade_off(&problem, &within_work(WORK));
        let least = brute_force(&problem);
        match points.last() {
            Some(last) => assert!(is_whole && is_close(last.energy, least), "seed {seed}"),
            None => assert!(least.is_infinite(), "seed {seed}"),
        }
        for point in points.iter().skip(1) {
            problem.goal = Goal::Energy { max_latency: Some(point.latency) };
            assert!(is_close(brute_force(&problem), point.energy), "seed {seed}");
        }
        inner_points += points.len().saturating_sub(2);
    }
    assert!(inner_points >= 10);
}

#[test]
fn annealing_does_not_depend_on_the_number_of_threads() {
    for goal in [Goal::Makespan, Goal::Throughput { contiguous: false }] {
        assert_same_on_any_threads(&Problem { goal, ..generated(Family::Nas, 80, 3) }, 5_000_000, "annealing");
    }
}

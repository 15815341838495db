//! What the tests of this crate share: problems that are made from a seed, and ways to solve and compare them.

mod draft;
mod families;
mod random;

use std::time::Duration;

pub(crate) use self::draft::{Draft, choice, link, with_twin};
pub(crate) use self::families::{GPU, TPU, generated, total_weights};
pub(crate) use self::random::{random_problem, random_workload};
use crate::problem::Problem;
use crate::solve::{Outcome, SearchOptions, Solution, solve};

/// Options that accept no gap, and whose time limit is never reached.
pub(crate) fn exactly() -> SearchOptions {
    SearchOptions { gap: 0.0, time_limit: Duration::from_secs(600), ..SearchOptions::default() }
}

/// Like [`exactly`], with a limit on the work.
pub(crate) fn within_work(work: u64) -> SearchOptions {
    SearchOptions { work_limit: Some(work), ..exactly() }
}

/// The answer to a problem that is known to have one.
pub(crate) fn solution(problem: &Problem, options: &SearchOptions) -> Solution {
    match solve(problem, options).0 {
        Outcome::Found(solution) => solution,
        other => panic!("no placement was found: {other:?}"),
    }
}

pub(crate) fn is_close(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() <= 1e-7 * a.abs().min(b.abs())
}

/// Whether `a` is at most `b`, apart from rounding.
pub(crate) fn is_at_most(a: f64, b: f64) -> bool {
    a <= b * (1.0 + 1e-9)
}

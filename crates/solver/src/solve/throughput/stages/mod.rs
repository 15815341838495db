//! The best stages in a line, by dynamic programming over ideals: the sets of ops that are closed under predecessors.
//! A stage is the difference of two. The prefixes of one order give an answer to prune with, and all ideals the proof.

mod blocks;
mod descent;
mod fleet;
mod ideals;
mod table;

use fastrand::Rng;

pub(crate) use self::blocks::{Blocks, depth_first};
use self::fleet::Fleet;
pub(crate) use self::ideals::Ideals;
use self::table::Table;
use crate::problem::Problem;
use crate::solve::candidates::Candidates;
use crate::solve::progress::Progress;

/// The most entries of the table, in ideals times states of the fleet, which keeps it within about a gigabyte.
const MAX_TABLE: usize = 30_000_000;
/// First the plain order is cut at so many places: a few for a quick answer, and with that to prune by, many.
const FIRST_CUTS: [usize; 2] = [48, 1500];
const FIRST_DESCENT_SHARE: f64 = 0.01;
/// If there are too many ideals, shuffled orders are tried: up to so many, with so many units between them.
const MAX_ORDERS: usize = 24;
const MAX_SHUFFLED_UNITS: usize = 20_000;
const SHUFFLED_CUTS: usize = 300;
const SHUFFLED_DESCENT_SHARE: f64 = 0.002;

/// How hard the search tries, with times as shares of the time limit.
struct Effort {
    /// For all of it. The table's steps are quicker than a unit of work, so even a share above one leaves time.
    share: f64,
    /// For reading pipelines off the table of all ideals.
    descent_share: f64,
    max_ideals: usize,
}

/// Where a line of stages is the goal.
const AS_GOAL: Effort = Effort { share: 1.5, descent_share: 0.5, max_ideals: 400_000 };
/// Where it is only the start of a free search, which has more to do afterwards.
const AS_START: Effort = Effort { share: 0.15, descent_share: 0.02, max_ideals: 50_000 };

/// Gives the name of the method, and a bound on the contiguous placements. `is_goal` says whether only those are legal.
pub(crate) fn run(
    problem: &Problem,
    candidates: &Candidates,
    is_goal: bool,
    progress: &mut Progress,
) -> (&'static str, f64) {
    progress.exact_until = u64::MAX;
    let blocks = Blocks::new(problem, candidates);
    let units = &blocks.units;
    if !units.can_all_run() {
        return ("dynamic programming", f64::INFINITY);
    }
    let fleet = Fleet::new(units);
    let effort = if is_goal { AS_GOAL } else { AS_START };
    let end = progress.work + progress.allowance(effort.share);
    // Offers the best pipelines that are cut at some ideals, and gives a bound on them unless the work ran out.
    let search = |ideals: &Ideals, descent_share: f64, progress: &mut Progress| {
        let table = Table::fill(ideals, &fleet, end, progress)?;
        Some(descent::run(&table, end.min(progress.work + progress.allowance(descent_share)), progress))
    };

    let order: Vec<_> = units.ids().collect();
    for cuts in FIRST_CUTS {
        search(&Ideals::prefixes(units, &order, cuts), FIRST_DESCENT_SHARE, progress);
    }
    if let Some(all) = Ideals::all(&blocks, effort.max_ideals.min(MAX_TABLE / fleet.len()))
        && progress.limit().is_none()
        && let Some(bound) = search(&all, effort.descent_share, progress)
    {
        return ("dynamic programming", if fleet.is_in_any_order { bound } else { 0.0 });
    }
    for seed in 0..MAX_ORDERS.min(MAX_SHUFFLED_UNITS / units.len().max(1)) {
        let order = depth_first(&blocks.before, Some(&mut Rng::with_seed(seed as u64)));
        search(&Ideals::prefixes(units, &order, SHUFFLED_CUTS), SHUFFLED_DESCENT_SHARE, progress);
    }
    ("dynamic programming on some orders", 0.0)
}

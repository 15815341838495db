//! The best stages in a line, by dynamic programming over ideals: the sets of ops that are closed under predecessors.
//! A stage is the difference of two. The prefixes of one order give an answer to prune with, and all ideals the proof.

mod blocks;
mod chains;
mod descent;
mod fleet;
mod ideals;
mod table;

use fastrand::Rng;

use self::blocks::{Blocks, depth_first};
pub use self::chains::chains;
use self::fleet::Fleet;
use self::ideals::Ideals;
use self::table::Table;
use crate::problem::Problem;
use crate::solve::candidates::Candidates;
use crate::solve::progress::Progress;

/// In ideals times states of the fleet.
const MAX_TABLE: usize = 30_000_000;
const MAX_IDEALS: usize = 400_000;

/// Gives the name of the method, and a bound on the contiguous placements.
pub fn run(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> (&'static str, f64) {
    progress.exact_until = u64::MAX;
    let blocks = Blocks::new(problem, candidates);
    let fleet = Fleet::new(&blocks.units);
    let units = &blocks.units;
    if units.sizes.iter().any(|size| size.is_infinite()) {
        return ("dynamic programming", f64::INFINITY);
    }
    // A free search has more to do afterwards. The table's steps are quick, so even the larger share leaves time.
    let (share, most) = if problem.goal.is_contiguous() { (1.5, MAX_IDEALS) } else { (0.15, MAX_IDEALS / 8) };
    let end = progress.work + progress.allowance(share);
    let search = |ideals: &Ideals, share: f64, progress: &mut Progress| {
        let table = Table::fill(ideals, &fleet, end, progress)?;
        Some(descent::run(&table, end.min(progress.work + progress.allowance(share)), progress))
    };
    let order: Vec<_> = units.sizes.ids().collect();
    for cuts in [48, 1500] {
        search(&Ideals::prefixes(units, &order, cuts), 0.01, progress);
    }
    let all = Ideals::all(&blocks, most.min(MAX_TABLE / fleet.len())).filter(|_| progress.limit().is_none());
    match all.and_then(|all| search(&all, if problem.goal.is_contiguous() { 0.5 } else { 0.02 }, progress)) {
        Some(bound) => ("dynamic programming", if fleet.is_in_any_order { bound } else { 0.0 }),
        None => {
            for seed in 0..(20_000 / units.len().max(1) as u64).min(24) {
                let order = depth_first(&blocks.before, Some(&mut Rng::with_seed(seed)));
                search(&Ideals::prefixes(units, &order, 300), 0.002, progress);
            }
            ("dynamic programming on some orders", 0.0)
        }
    }
}

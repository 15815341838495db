//! Twins that are all needed, solved as one device with the room of them all.
//!
//! Moving every twin's ops to one device never makes a placement dearer, so the pooled problem's bound holds for the
//! real one. Its answer is then packed into the twins. Packing wastes some room, so where it fails, the pool is made
//! a little smaller and solved again.

use super::context::Context;
use super::symmetry::only_first_twins;
use super::{branch_and_bound, packing};
use crate::problem::{DeviceId, Problem};
use crate::solve::candidates::Candidates;
use crate::solve::progress::Progress;
use crate::solve::stints;

/// The shares of the pools' memory that are tried in turn. Packing seldom wastes much, so the first steps are small.
const SHARES: [f64; 7] = [1.0, 0.998, 0.99, 0.97, 0.93, 0.85, 0.7];
/// What each try may spend, in table entries for each op.
const WORK_PER_OP: u64 = 50_000;
const QUICK_WORK_PER_OP: u64 = 10_000;

/// Gives the names of the methods that it used. Each pool lists twins, and its first stands for all.
pub(crate) fn run(
    problem: &Problem,
    candidates: &Candidates,
    pools: &[Vec<DeviceId>],
    progress: &mut Progress,
) -> Vec<&'static str> {
    let context = Context::new(problem, candidates, progress);
    let mut methods = Vec::new();
    // Stints pack better, so where they follow, this is only the quick way to finish an easy problem.
    let has_stints = stints::has_several(problem, candidates);
    let work = if has_stints { QUICK_WORK_PER_OP } else { WORK_PER_OP } * problem.op_count() as u64;
    let pooled_candidates = only_first_twins(candidates, pools);
    for share in SHARES {
        let pooled = pooled(problem, &pooled_candidates, pools, share);
        let options = progress.options_for_part(work);
        let mut part = Progress::new(&pooled, &options);
        let used = branch_and_bound(&pooled, pooled_candidates.clone(), &mut part);
        progress.work += part.work;
        // Only the pool with all the memory gives a bound.
        if share == 1.0 {
            progress.raise_bound(part.bound());
            methods = [vec!["pooling of like devices"], used].concat();
        }
        let Some(placement) = part.best() else { break };
        for packed in packing::pack(&context, placement, pools) {
            context.try_choices(&packed, progress);
        }
        // A smaller pool can only cost more than this one did.
        if progress.is_settled() || has_stints || part.cost() >= progress.cutoff() {
            break;
        }
    }
    methods
}

/// The problem in which the first twin of each pool has the subgraphs of all, and this share of their memory.
/// `candidates` have none on the other twins.
pub(crate) fn pooled(problem: &Problem, candidates: &Candidates, pools: &[Vec<DeviceId>], share: f64) -> Problem {
    let mut pooled = problem.with_choices(candidates.0.clone());
    for pool in pools.iter().filter(|pool| pool.len() > 1) {
        let all = &mut pooled.machine.devices[pool[0]];
        all.memory = all.memory.map(|memory| memory * share * pool.len() as f64);
        // A tensor on its way between two twins is on neither, so a pool's peak could be more than theirs together.
        all.counts_activations = false;
        all.max_subgraphs = all.max_subgraphs.map(|cap| cap.saturating_mul(pool.len()));
    }
    pooled
}

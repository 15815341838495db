//! The default solver for latency: the factor graph, multipliers on the limits, and branch and bound over what those
//! leave open.
//!
//! Memory, caps and launches tie distant ops together, which a factor graph cannot express. So each limit is dropped,
//! and a *multiplier* is charged for every unit of it that an answer uses and refunded for every unit that the device
//! has. The least such cost is a lower bound, whatever the multipliers are.
//!
//! Without limits, on a graph that is thin enough to eliminate, the first solve is the whole proof.

mod bounding;
mod branching;
mod context;
mod knapsack;
mod limits;
mod node;
mod packing;
mod paths;
mod pooling;
mod recombine;
mod relaxation;
mod symmetry;

use self::context::Context;
use self::node::Node;
pub(crate) use self::symmetry::twin_sets;
use super::candidates::Candidates;
use super::frontier::Frontier;
use super::progress::Progress;
use crate::problem::Problem;

/// How many nodes are explored side by side.
const BATCH: usize = 2;
/// The open nodes hold their parents' candidates. The search ends before those pass some two gigabytes.
const MAX_OPEN_CANDIDATES: usize = 100_000_000;

/// The work for which the search ignores the gap. The exact optimum of a small graph is worth a moment more than the
/// gap asks for: about a second for up to 100 ops, and some tens of milliseconds for up to 400.
fn work_for_optimum(ops: usize) -> u64 {
    match ops {
        ..=100 => 100_000_000,
        101..=400 => 3_000_000,
        _ => 0,
    }
}

/// Gives the names of the methods that it used.
pub(crate) fn run(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> Vec<&'static str> {
    progress.exact_until = work_for_optimum(problem.op_count());
    let (candidates, pools) = symmetry::reduce(problem, candidates);
    let mut methods = Vec::new();
    if !pools.is_empty() {
        methods = pooling::run(problem, &candidates, &pools, progress);
        if progress.is_settled() {
            return methods;
        }
    }
    let more = branch_and_bound(problem, candidates, progress);
    methods.retain(|method| !more.contains(method));
    methods.extend(more);
    methods
}

fn branch_and_bound(problem: &Problem, candidates: Candidates, progress: &mut Progress) -> Vec<&'static str> {
    let context = Context::new(problem, &candidates);
    let mut frontier = Frontier::new(MAX_OPEN_CANDIDATES / candidates.0.items().len().max(1));
    let (root, is_wide) = Node::root(&context, candidates).explore(&context, progress);
    frontier.add(root);
    progress.raise_bound(frontier.bound());
    let has_branched =
        frontier.search(BATCH, context.ceiling, progress, |node, progress| node.explore(&context, progress).0);
    if frontier.bound() >= context.ceiling {
        progress.raise_bound(f64::INFINITY);
    }

    let mut methods = vec![if is_wide { "dual ascent" } else { "variable elimination" }];
    if !context.limits.is_empty() {
        methods.push("prices on the limits");
    }
    if has_branched {
        methods.push("branch and bound");
    }
    methods
}

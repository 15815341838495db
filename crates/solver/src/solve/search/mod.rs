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
mod polish;
mod pooling;
mod recombine;
mod regrets;
mod relaxation;
mod symmetry;

use self::context::Context;
pub(crate) use self::limits::can_overflow;
use self::node::Node;
pub(crate) use self::pooling::pooled;
pub(crate) use self::regrets::{Forced, forced};
pub(crate) use self::relaxation::Relaxation;
pub(crate) use self::symmetry::{only_first_twins, set_of, twin_sets};
use super::candidates::Candidates;
use super::frontier::{Footprint, Frontier};
use super::progress::Progress;
use super::stints::{self, Stints};
use crate::problem::Problem;

/// How many nodes are explored side by side.
const BATCH: usize = 2;
/// With an answer in hand, branching on twins is not begun unless one node's tables can be gone through in this share
/// of the time limit. Each twin adds to their size, and it takes thousands of nodes to gain anything.
const NODE_SHARE: f64 = 0.02;
/// On twins, the exact optimum of a larger graph than this is out of reach, and the search ends at the gap.
const MAX_EXACT_OPS_ON_TWINS: usize = 40;
/// Branch and bound finishes a graph of this size before any other method would have started.
const MAX_OPS_FOR_BRANCHING_ALONE: usize = 12;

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
        if problem.op_count() > MAX_EXACT_OPS_ON_TWINS {
            progress.exact_until = 0;
        }
        methods = pooling::run(problem, &candidates, &pools, progress);
    }
    if !progress.is_settled()
        && problem.op_count() > MAX_OPS_FOR_BRANCHING_ALONE
        && let Some(mut stints) = Stints::new(problem, &candidates)
    {
        methods.push(stints::METHOD);
        stints.start(progress);
        if !pools.is_empty() && !progress.is_settled() {
            methods.push("annealing");
            polish::polish(problem, &candidates, progress);
        }
        stints.finish(progress);
    }
    if !methods.is_empty() && progress.is_settled() {
        return methods;
    }
    let is_too_large = Relaxation::values(problem, &candidates) as u64 > progress.allowance(NODE_SHARE);
    if !pools.is_empty() && progress.best().is_some() && is_too_large {
        return methods;
    }
    let more = branch_and_bound(problem, candidates, progress);
    methods.retain(|method| !more.contains(method));
    methods.extend(more);
    methods
}

fn branch_and_bound(problem: &Problem, candidates: Candidates, progress: &mut Progress) -> Vec<&'static str> {
    let context = Context::new(problem, &candidates, progress);
    let footprint =
        Footprint { open: Node::bytes(&context, &candidates), explored: Relaxation::bytes(&context, &candidates) };
    if !progress.has_room_for(footprint.explored) {
        return Vec::new();
    }
    let mut frontier = Frontier::new();
    let (root, is_wide) = Node::root(&context, candidates).explore(&context, progress);
    frontier.add(root);
    progress.raise_bound(frontier.bound());
    let has_branched = frontier
        .search(BATCH, context.ceiling, footprint, progress, |node, progress| node.explore(&context, progress).0);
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

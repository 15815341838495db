//! The default solver: the factor graph, prices on the limits, and branch and bound over what the prices leave open.
//!
//! Without limits, on a graph that is thin enough to eliminate, the first solve is the whole proof.

mod branching;
mod context;
mod knapsack;
mod limits;
mod master;
mod node;
mod packing;
mod paths;
mod pooling;
mod pricing;
mod recombine;
mod relaxation;
mod symmetry;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ordered_float::OrderedFloat;
use rayon::prelude::*;

use self::context::Context;
pub use self::master::{Plane, best_prices};
use self::node::{Explored, Node};
pub use self::symmetry::twin_sets;
use super::candidates::Candidates;
use super::progress::Progress;
use crate::problem::Problem;

/// How many nodes are explored side by side. It is fixed, so that the result does not depend on the threads at hand.
const BATCH: usize = 2;
/// The open nodes hold their parents' candidates. The search ends before those pass some two gigabytes.
const MAX_OPEN_CANDIDATES: usize = 100_000_000;

/// Gives the names of the methods that it used.
pub fn run(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> Vec<&'static str> {
    // The exact optimum of a small graph is worth a moment more than the gap asks for.
    progress.exact_until = match problem.op_count() {
        ..=100 => 100_000_000,
        101..=400 => 3_000_000,
        _ => 0,
    };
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
    let max_open = MAX_OPEN_CANDIDATES / candidates.0.items().len().max(1);
    let root = Node::root(&context, candidates).explore(&context, progress);
    let mut methods = vec![if root.is_wide { "dual ascent" } else { "variable elimination" }];
    if !context.limits.is_empty() {
        methods.push("prices on the limits");
    }
    let mut tree = Tree { open: BTreeMap::new(), created: 0, floor: f64::INFINITY };
    let mut has_branched = false;
    tree.add(root);
    progress.raise_bound(tree.bound());
    while !progress.is_settled() && tree.open.len() <= max_open {
        let cutoff = context.cutoff(progress);
        let next = || tree.open.first_entry().filter(|first| first.get().bound < cutoff).map(|first| first.remove());
        let batch: Vec<Node> = std::iter::from_fn(next).take(BATCH).collect();
        if batch.is_empty() {
            break;
        }
        let before = &*progress;
        let work = progress.work;
        let explore = |node: Node| {
            let mut copy = before.clone();
            (node.explore(&context, &mut copy), copy)
        };
        for (explored, copy) in batch.into_par_iter().map(explore).collect::<Vec<_>>() {
            progress.absorb(copy, work);
            tree.add(explored);
        }
        progress.raise_bound(tree.bound());
        has_branched = true;
    }
    if tree.bound() >= context.ceiling {
        progress.raise_bound(f64::INFINITY);
    }
    if has_branched {
        methods.push("branch and bound");
    }
    methods
}

struct Tree {
    /// Lowest bound first, and among equals the newest.
    open: BTreeMap<(OrderedFloat<f64>, Reverse<usize>), Node>,
    created: usize,
    /// The least bound of all that has been closed.
    floor: f64,
}

impl Tree {
    fn add(&mut self, explored: Explored) {
        self.floor = self.floor.min(explored.floor);
        for child in explored.children {
            self.created += 1;
            self.open.insert((child.bound.into(), Reverse(self.created)), child);
        }
    }

    fn bound(&self) -> f64 {
        self.open.first_key_value().map_or(self.floor, |(_, node)| node.bound.min(self.floor))
    }
}

//! The default solver: the factor graph, prices on the limits, and branch and bound over what the prices leave open.
//!
//! Without limits, on a graph that is thin enough to eliminate, the first solve is the whole proof.

mod limits;
mod master;
mod node;
mod paths;
mod recombine;
mod relaxation;
mod symmetry;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ordered_float::OrderedFloat;
use rayon::prelude::*;

use self::limits::Limits;
use self::node::{Explored, Node};
use super::candidates::{Candidates, ties};
use super::progress::Progress;
use crate::problem::{OpIndex, Problem};

/// How many nodes are explored side by side. It is fixed, so that the result does not depend on the threads at hand.
const BATCH: usize = 2;

/// What all nodes share.
struct Context<'a> {
    problem: &'a Problem,
    ties: Vec<Vec<OpIndex>>,
    limits: Limits<'a>,
    /// No legal placement costs this much, so a bound that reaches it proves that there is none.
    ceiling: f64,
}

/// Gives the name of the method.
pub fn run(problem: &Problem, candidates: Candidates, progress: &mut Progress) -> String {
    let candidates = symmetry::without_spare_twins(problem, candidates);
    let context = Context {
        problem,
        ties: ties(problem),
        limits: Limits::new(problem, &candidates),
        ceiling: ceiling(problem, &candidates),
    };
    // The exact optimum of a small graph is worth a moment more than the gap asks for.
    progress.exact_until = match problem.op_count() {
        ..=100 => 200_000_000,
        101..=400 => 5_000_000,
        _ => 0,
    };
    let root = Node::root(&context, candidates).explore(&context, progress);
    let mut method = vec![if root.is_wide { "dual ascent" } else { "variable elimination" }];
    method.extend((!context.limits.is_empty()).then_some("prices on the limits"));
    let mut tree = Tree { open: BTreeMap::new(), created: 0, floor: f64::INFINITY };
    tree.add(root);
    let created_by_root = tree.created;
    let mut explored = 0;
    loop {
        progress.raise_bound(tree.bound());
        let cutoff = context.cutoff(progress);
        let mut next =
            || tree.open.first_entry().filter(|first| first.get().bound < cutoff).map(|first| first.remove());
        let batch: Vec<Node> =
            if progress.limit().is_some() { Vec::new() } else { std::iter::from_fn(&mut next).take(BATCH).collect() };
        if batch.is_empty() {
            break;
        }
        explored += batch.len();
        let (before, work) = (&*progress, progress.work);
        let explore = |node: Node| {
            let mut copy = before.clone();
            (node.explore(&context, &mut copy), copy)
        };
        for (result, copy) in batch.into_par_iter().map(explore).collect::<Vec<_>>() {
            progress.absorb(copy, work);
            tree.add(result);
        }
    }
    if tree.bound() >= context.ceiling {
        progress.raise_bound(f64::INFINITY);
    }
    method.extend((explored > 0 && created_by_root > 0).then_some("branch and bound"));
    method.join(", ")
}

impl Context<'_> {
    fn cutoff(&self, progress: &Progress) -> f64 {
        progress.cutoff().min(self.ceiling)
    }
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

fn ceiling(problem: &Problem, candidates: &Candidates) -> f64 {
    let machine = &problem.machine;
    let most = |values: &mut dyn Iterator<Item = f64>| values.fold(0.0, f64::max);
    let launch = most(&mut machine.devices.iter().map(|device| device.launch));
    let convert = most(&mut machine.devices.iter().map(|device| device.convert));
    let latency = most(&mut machine.links().map(|(.., link)| link.latency));
    let per_byte = most(&mut machine.links().map(|(.., link)| 1.0 / link.bandwidth));
    let spill = machine.devices.iter().filter_map(|device| device.spill).map(f64::recip).sum::<f64>();
    let frequency = most(&mut problem.scopes.iter().map(|scope| scope.frequency));
    let ops = problem
        .ops()
        .map(|op| most(&mut candidates[op].iter().map(|choice| choice.cost)) + problem.frequency(op) * launch);
    let tensors = problem.tensors.entries().map(|(id, tensor)| {
        let step = latency + tensor.bytes * per_byte + tensor.conversion.map_or(0.0, |each| each.elements) * convert;
        frequency * step * (problem.readers[id].len() + 2) as f64
    });
    let weights = problem.own_weights.iter().copied().chain(problem.shared_weights.iter().map(|weight| weight.bytes));
    1.0 + 1.01 * ops.chain(tensors).chain(weights.map(|bytes| bytes * spill)).sum::<f64>()
}

//! The *spine* of a graph: its dearest path.
//!
//! The ops of one path run one after another under every goal, and each time that the path moves to another device, a
//! new subgraph starts. So bounds count along it what they could not count over the whole graph.

use opplace_arena::IdVec;
use ordered_float::OrderedFloat;

use super::candidates::Candidates;
use crate::problem::{OpIndex, Problem};

/// The ops of the spine, in order. None of them is in a body.
pub(crate) fn spine(problem: &Problem, candidates: &Candidates) -> Vec<OpIndex> {
    // For each op, the cost of the dearest path that ends with it.
    let mut lengths = IdVec::<OpIndex, f64>::filled(0.0, problem.op_count());
    for op in problem.ops() {
        let own = candidates[op].iter().map(|choice| choice.cost).fold(f64::INFINITY, f64::min);
        lengths[op] = own + problem.predecessors[op].iter().map(|&before| lengths[before]).fold(0.0, f64::max);
    }
    let outermost = problem.ops().filter(|&op| problem.parent(op).is_none());
    let mut next = outermost.max_by_key(|&op| OrderedFloat(lengths[op]));
    let mut spine = Vec::new();
    while let Some(op) = next {
        spine.push(op);
        next = problem.predecessors[op].iter().copied().max_by_key(|&before| OrderedFloat(lengths[before]));
    }
    spine.reverse();
    spine
}

//! What a placement has to honour, beyond the usual, to be written as separate models.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use opplace_arena::{IdVec, Lists};
use opplace_graph::ir::{BlockId, Module, OpId, Type};
use opplace_graph::ops::is_stateful;
use opplace_graph::rewrite::Quirks;
use opplace_solver::problem::{Choice, OpIndex, Problem};

use super::onnx::tie_fusions;
use crate::cost::{Annotation, Tie};
use crate::stages::Priced;

/// The ops that cannot be parted.
pub struct Whole {
    /// The entry function's own ops.
    pub top: Vec<OpIndex>,
    /// Each of those, with all in its bodies.
    pub within: Lists<OpIndex, OpIndex>,
    /// Those that share state, which lives in one interpreter, and all that run between them.
    pub stateful: Vec<OpIndex>,
    /// Whether each op is one of those, or waits for one.
    pub follows_state: IdVec<OpIndex, bool>,
    /// Whether a runtime makes one kernel of each op and one that reads it.
    pub has_fused_reader: IdVec<OpIndex, bool>,
}

/// The same priced program, with only those placements left that can be written as pieces.
pub fn restrict(mut priced: Priced, source: &mut Module, block: BlockId) -> (Priced, Whole) {
    let annotation = Arc::make_mut(&mut priced.annotation);
    let within = annotation.problem.within();
    let is_top = |&op: &OpIndex| annotation.bodies[annotation.problem.scope_of[op]].block == block;
    let top: Vec<OpIndex> = annotation.ops.ids().filter(is_top).collect();
    let mut index_of: HashMap<OpId, OpIndex> = top.iter().map(|&op| (annotation.ops[op], op)).collect();
    // Pricing may add ops of its own, which are in no piece.
    let in_the_source: HashSet<&OpId> = source[block].ops.iter().collect();
    index_of.retain(|op, _| in_the_source.contains(op));
    keep_source_order(&mut annotation.problem, source, block, &index_of);
    drop_unwritable_rewrites(annotation, &priced.program, source, &index_of);
    let (stateful, follows_state) = share_state(&priced.program, annotation, &top, &within);
    for group in top.iter().map(|&op| &within[op]).chain([&stateful[..]]) {
        if group.len() > 1 {
            annotation.add_tie(group.to_vec(), Tie::Whole);
        }
    }
    let mut has_fused_reader = tie_fusions(annotation, &priced.program, source, &index_of);
    for op in annotation.problem.kernels.iter().flat_map(|kernel| kernel.ops().rev().skip(1)) {
        has_fused_reader[op] = true;
    }
    (priced, Whole { top, within, stateful, follows_state, has_fused_reader })
}

/// Folding hides that an op needs another's result, as when it reads only its shape. A piece still has to wait for it.
fn keep_source_order(problem: &mut Problem, source: &Module, block: BlockId, index_of: &HashMap<OpId, OpIndex>) {
    let mut edges: Vec<(OpIndex, OpIndex)> = problem.predecessors.pairs().map(|(op, &before)| (op, before)).collect();
    // For each op of the source, the placed ops that its results wait for: itself, if it is placed.
    let mut waits: HashMap<OpId, Vec<OpIndex>> = HashMap::default();
    for &op in source.inner_ops(block) {
        let makers = source.uses(op).filter_map(|value| waits.get(&source.defining_op(value)?));
        let mut before: Vec<OpIndex> = makers.flatten().copied().collect();
        before.sort_unstable();
        before.dedup();
        if let Some(&index) = index_of.get(&op) {
            edges.extend(before.iter().map(|&earlier| (index, earlier)));
            before = vec![index];
        }
        waits.insert(op, before);
    }
    edges.sort_unstable();
    edges.dedup();
    problem.predecessors = Lists::from_pairs(problem.op_count(), edges.into_iter());
}

/// A piece holds its ops in their own types and for any size, and bodies as they are. A rewrite has to suit that.
fn drop_unwritable_rewrites(
    annotation: &mut Annotation,
    program: &Module,
    source: &mut Module,
    index_of: &HashMap<OpId, OpIndex>,
) {
    let mut can_write = |index: OpIndex, choice: &Choice| {
        let op = annotation.ops[index];
        let is_plain = index_of.contains_key(&op) && !choice.converts && source.types(op).eq(program.types(op));
        is_plain && annotation.rewrite(index, choice).rewrites.apply(source, op, Quirks::default()).is_some()
    };
    let mut problem = annotation.problem.clone();
    problem.keep_choices(|index, choice| !choice.rewritten || can_write(index, choice));
    annotation.problem = problem;
}

fn share_state(
    module: &Module,
    annotation: &Annotation,
    top: &[OpIndex],
    within: &Lists<OpIndex, OpIndex>,
) -> (Vec<OpIndex>, IdVec<OpIndex, bool>) {
    let problem = &annotation.problem;
    let mut shares = IdVec::<OpIndex, bool>::filled(false, problem.op_count());
    let users = problem.colocations.iter().zip(&annotation.ties).filter(|(_, tie)| matches!(tie, Tie::Resource(_)));
    for &op in users.flat_map(|(ops, _)| ops) {
        shares[op] = true;
    }
    // A variable that only one op updates is that op's own.
    let has_state = |&op: &OpIndex| {
        let id = annotation.ops[op];
        shares[op]
            || module.types(id).any(Type::is_resource)
            || module[id].operands.is_empty() && is_stateful(module, id)
    };
    let mut follows = IdVec::filled(false, problem.op_count());
    let mut leads = IdVec::<OpIndex, bool>::filled(false, problem.op_count());
    for &op in top {
        leads[op] = within[op].iter().any(has_state);
        follows[op] = leads[op] || problem.predecessors[op].iter().any(|&before| follows[before]);
    }
    for &op in top.iter().rev() {
        let does = leads[op];
        for &before in problem.predecessors[op].iter() {
            leads[before] |= does;
        }
    }
    (top.iter().copied().filter(|&op| follows[op] && leads[op]).collect(), follows)
}

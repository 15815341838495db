//! What a placement has to honour, beyond the usual, to be written as separate models.

use foldhash::HashMap;
use opplace_arena::{IdVec, Lists};
use opplace_graph::ir::{BlockId, Module, OpId, Type};
use opplace_graph::ops::is_stateful;
use opplace_graph::rewrite::Quirks;
use opplace_solver::problem::{Choice, OpIndex};

use crate::cost::Tie;
use crate::pipeline::Annotated;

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
}

pub fn restrict(program: &mut Annotated, source: &mut Module, block: BlockId) -> Whole {
    let annotation = &program.annotation;
    let problem = &program.annotation.problem;
    let within = problem.within();
    let top: Vec<OpIndex> =
        annotation.ops.ids().filter(|&op| annotation.bodies[problem.scope_of[op]].block == block).collect();
    let index_of: HashMap<OpId, OpIndex> = top.iter().map(|&op| (annotation.ops[op], op)).collect();
    keep_source_order(program, source, block, &index_of);
    drop_unwritable_rewrites(program, source, &index_of);
    let (stateful, follows_state) = share_state(program, &top, &within);
    let groups = top.iter().map(|&op| within[op].to_vec()).chain([stateful.clone()]);
    for group in groups.filter(|group| group.len() > 1) {
        program.annotation.problem.colocations.push(group);
        program.annotation.ties.push(Tie::Whole);
    }
    Whole { top, within, stateful, follows_state }
}

/// Folding hides that an op needs another's result, as when it reads only its shape. A piece still has to wait for it.
fn keep_source_order(program: &mut Annotated, source: &Module, block: BlockId, index_of: &HashMap<OpId, OpIndex>) {
    let problem = &mut program.annotation.problem;
    let mut edges: Vec<(OpIndex, OpIndex)> = problem.predecessors.pairs().map(|(op, &before)| (op, before)).collect();
    let mut waits: HashMap<OpId, Vec<OpIndex>> = HashMap::default();
    for &op in source.inner_ops(block) {
        let makers = source.uses(op).filter_map(|value| waits.get(&source.defining_op(value)?));
        let mut before: Vec<OpIndex> = makers.flatten().copied().collect();
        before.sort_unstable();
        before.dedup();
        if let Some(&index) = index_of.get(&op) {
            edges.extend(std::mem::replace(&mut before, vec![index]).into_iter().map(|earlier| (index, earlier)));
        }
        waits.insert(op, before);
    }
    edges.sort_unstable();
    edges.dedup();
    problem.predecessors = Lists::from_pairs(problem.op_count(), edges.into_iter());
}

/// A piece holds its ops in their own types and for any size, and bodies as they are. A rewrite has to suit that.
fn drop_unwritable_rewrites(program: &mut Annotated, source: &mut Module, index_of: &HashMap<OpId, OpIndex>) {
    let annotation = &program.annotation;
    let mut can_write = |index: OpIndex, choice: &Choice| {
        let op = annotation.ops[index];
        let is_plain = index_of.contains_key(&op) && !choice.converts && source.types(op).eq(program.module.types(op));
        is_plain && annotation.plan(index, choice).rewrites.apply(source, op, Quirks::default()).is_some()
    };
    let kept = |(index, choices): (OpIndex, &[Choice])| {
        choices.iter().copied().filter(|choice| !choice.rewritten || can_write(index, choice)).collect::<Vec<_>>()
    };
    program.annotation.problem.choices = annotation.problem.choices.entries().map(kept).collect();
}

fn share_state(
    program: &Annotated,
    top: &[OpIndex],
    within: &Lists<OpIndex, OpIndex>,
) -> (Vec<OpIndex>, IdVec<OpIndex, bool>) {
    let module = &program.module;
    let annotation = &program.annotation;
    let problem = &program.annotation.problem;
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

//! Puts a block's ops in an order in which they can run, staying as close to the file's as it can.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::arena::Lists;
use crate::ir::{BlockId, Module, OpId};
use crate::source::{Diagnostic, Fallible};

/// Among the ops that are ready, the earliest in the file goes first. That also fixes the order of stateful ops.
pub fn dependency_order(module: &mut Module, block: BlockId) -> Fallible<()> {
    // Ids rise in the file's order.
    let ops = module.inner_ops(block);
    let producers = |op: OpId| module.uses(op).filter_map(|value| module.defining_op(value));
    if ops.iter().all(|&op| producers(op).all(|producer| producer < op || ops.binary_search(&producer).is_err())) {
        return Ok(());
    }
    let before: Lists<usize, usize> =
        ops.iter().map(|&op| producers(op).filter_map(|producer| ops.binary_search(&producer).ok())).collect();
    let after = Lists::from_pairs(ops.len(), before.pairs().map(|(op, &producer)| (producer, op)));
    let mut waiting: Vec<usize> = before.entries().map(|(_, producers)| producers.len()).collect();
    let mut ready: BinaryHeap<_> = (0..ops.len()).filter(|&op| waiting[op] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(ops.len());
    while let Some(Reverse(op)) = ready.pop() {
        order.push(ops[op]);
        for &reader in &after[op] {
            waiting[reader] -= 1;
            ready.extend((waiting[reader] == 0).then_some(Reverse(reader)));
        }
    }
    if order.len() < ops.len() {
        return Err(cycle(module, ops, &before, &waiting));
    }
    module[block].ops[..order.len()].copy_from_slice(&order);
    Ok(())
}

/// Every op that is still waiting reads another such op, so following those must come round.
fn cycle(module: &Module, ops: &[OpId], before: &Lists<usize, usize>, waiting: &[usize]) -> Diagnostic {
    const SHOWN: usize = 12;
    let step =
        |op: usize| before[op].iter().copied().find(|&producer| waiting[producer] > 0).expect("it waits for one");
    let mut seen = vec![false; ops.len()];
    let mut start = waiting.iter().position(|&count| count > 0).expect("some op is left");
    while !std::mem::replace(&mut seen[start], true) {
        start = step(start);
    }
    let around = std::iter::successors(Some(step(start)), |&op| (op != start).then(|| step(op)));
    let mut names: Vec<String> = around.take(SHOWN + 1).map(|op| format!("`{}`", module[ops[op]].name())).collect();
    names.iter_mut().skip(SHOWN).for_each(|name| *name = "more".into());
    module.error(
        ops[start],
        format!("the graph has a cycle: `{}` reads {}", module[ops[start]].name(), names.join(", which reads ")),
    )
}

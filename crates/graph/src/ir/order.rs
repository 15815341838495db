//! Puts a block's ops in an order in which they can run, staying as close to the file's as it can.

use opplace_arena::Lists;

use super::{BlockId, Module, OpId};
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
    let order = before.topological_order();
    if order.len() < ops.len() {
        return Err(cycle(module, ops, &before, &order));
    }
    let order: Vec<OpId> = order.into_iter().map(|op| ops[op]).collect();
    module[block].ops[..order.len()].copy_from_slice(&order);
    Ok(())
}

/// Every op that is missing from `order` reads another such op, so following those must come round.
pub fn cycle(module: &Module, ops: &[OpId], before: &Lists<usize, usize>, order: &[usize]) -> Diagnostic {
    let mut is_waiting = vec![true; ops.len()];
    for &op in order.iter() {
        is_waiting[op] = false;
    }
    const SHOWN: usize = 12;
    let step = |op: usize| before[op].iter().copied().find(|&producer| is_waiting[producer]).expect("it waits for one");
    let mut seen = vec![false; ops.len()];
    let mut start = is_waiting.iter().position(|&is| is).expect("some op is left");
    while !std::mem::replace(&mut seen[start], true) {
        start = step(start);
    }
    let around = std::iter::successors(Some(step(start)), |&op| (op != start).then(|| step(op)));
    let mut names: Vec<String> = around.take(SHOWN + 1).map(|op| format!("`{}`", module[ops[op]].name())).collect();
    for name in names.iter_mut().skip(SHOWN) {
        *name = "more".into();
    }
    module.error(
        ops[start],
        format!("the graph has a cycle: `{}` reads {}", module[ops[start]].name(), names.join(", which reads ")),
    )
}

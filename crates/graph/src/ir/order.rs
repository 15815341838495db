//! Puts a block's ops in an order in which they can run, staying as close to the file's as it can.

use opplace_arena::Lists;

use super::{BlockId, Module, OpId};
use crate::source::{Diagnostic, Fallible};

/// A message names at most so many ops of a cycle.
const MAX_NAMED: usize = 12;

/// Sorts a block's ops so that each follows those that it reads.
///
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

/// The error for ops that have no order. `before` lists what each reads, and `order` those that could be ordered, both
/// by their positions in `ops`.
pub fn cycle(module: &Module, ops: &[OpId], before: &Lists<usize, usize>, order: &[usize]) -> Diagnostic {
    let mut is_waiting = vec![true; ops.len()];
    for &op in order {
        is_waiting[op] = false;
    }
    // Every op that is missing from `order` reads another such op, so following those must come round.
    let step = |op: usize| before[op].iter().copied().find(|&producer| is_waiting[producer]).expect("it waits for one");
    let mut seen = vec![false; ops.len()];
    let mut start = is_waiting.iter().position(|&is| is).expect("some op is left");
    while !seen[start] {
        seen[start] = true;
        start = step(start);
    }
    let mut names = Vec::new();
    let mut op = start;
    loop {
        op = step(op);
        if names.len() == MAX_NAMED {
            names.push("more".to_owned());
            break;
        }
        names.push(format!("`{}`", module[ops[op]].name()));
        if op == start {
            break;
        }
    }
    let first = module[ops[start]].name();
    module.error(ops[start], format!("the graph has a cycle: `{first}` reads {}", names.join(", which reads ")))
}

//! Writes out a replicate that is alone in its island, once for each replica.

use opplace_graph::dialects::tf::{self, Replicate};
use opplace_graph::ir::{Attribute, Module, Op, OpId, ValueId, ValueMap};
use opplace_graph::rewrite::{Replacement, try_replace_ops};
use opplace_graph::source::Fallible;

use crate::lower::copy_replica;

const IDS: &str = "_parallel_execution_ids";

/// With `is_legacy`, a replica stays in one island. Otherwise each op gets its own, and says which replica it is of.
pub fn to_islands(module: &mut Module, is_legacy: bool) -> Fallible<()> {
    let mut group = 0;
    for graph in module.ops_of_kind(&tf::GRAPH) {
        let users = module.users(graph);
        let mut unread = Vec::new();
        try_replace_ops(module, graph, |module, old| {
            let Some(op) = tf::wrapped(module, &module[old]).filter(|&op| module[op].kind == tf::REPLICATE) else {
                return Ok(None);
            };
            let replicate = Replicate::of(module, op)?;
            let mut ops = Vec::new();
            let mut outputs = Vec::new();
            let mut controls = Vec::new();
            for replica in 0..replicate.count {
                let copy = copy_replica(module, op, &replicate, replica)?;
                let own = if is_legacy {
                    whole(module, old, copy)
                } else {
                    op_by_op(module, old, copy, &format!("r{group}:{replica}"))
                };
                controls.extend(own.ops.iter().filter_map(|&island| module[island].results().next_back()));
                ops.extend(own.ops);
                outputs.push(own.results);
            }
            group += 1;
            let mut results: Vec<ValueId> =
                (0..replicate.outputs.len()).flat_map(|at| outputs.iter().map(move |own| own[at])).collect();
            if module[old].results().next_back().is_some_and(|control| users.contains_key(&control)) {
                let nothing = module.add_op(Op::new("tf.NoOp".into(), []), []);
                let all = island(module, controls, vec![nothing], &[]);
                ops.push(all);
                results.push(module[all].result());
            } else if is_legacy {
                // A graph drops what its fetch does not wait for, so it must wait for each replica that nothing reads.
                let is_read = |replica: usize| {
                    module[op]
                        .results()
                        .zip(module[old].results())
                        .skip(replica)
                        .step_by(replicate.count)
                        .any(|(_, value)| users.contains_key(&value))
                };
                for (replica, control) in controls.into_iter().enumerate() {
                    if !is_read(replica) {
                        unread.push(control);
                    }
                }
            }
            Ok(Some(Replacement { ops, results }))
        })?;
        if let Some(&fetch) = module[graph].only_block().and_then(|block| module[block].ops.last()) {
            module[fetch].operands.extend(unread);
        }
    }
    Ok(())
}

fn island(module: &mut Module, controls: Vec<ValueId>, ops: Vec<OpId>, yielded: &[ValueId]) -> OpId {
    let block = module.block_of(ops, tf::ISLAND_YIELD, yielded.iter().copied());
    let types = module.types_of(yielded).into_iter().chain([tf::control_type()]);
    module.add_op(Op::new(tf::ISLAND, controls).with_blocks([block]), types)
}

/// Puts a replica's ops in one island, which waits for what the `old` island did.
fn whole(module: &mut Module, old: OpId, replica: Replacement) -> Replacement {
    let island = island(module, module[old].operands.to_vec(), replica.ops, &replica.results);
    Replacement::by_op(module, island)
}

/// Puts each op of a replica in an island of its own, and marks it with the replica's `id`.
fn op_by_op(module: &mut Module, old: OpId, replica: Replacement, id: &str) -> Replacement {
    let outer = module[old].only_block().and_then(|block| module[module[block].ops[0]].stated(IDS));
    let id = Attribute::string(outer.map_or(id.into(), |outer| format!("{outer},{id}")));
    for &op in &replica.ops {
        module[op].set(IDS.into(), id.clone());
    }
    if replica.ops.len() < 2 {
        let alone = whole(module, old, replica);
        let block = module[alone.ops[0]].only_block().expect("an island has a block");
        let end = module.terminator(block);
        module[end].set(IDS.into(), id);
        return alone;
    }
    let mut islands = Vec::new();
    let mut outer = ValueMap::default();
    for op in replica.ops {
        module.replace_uses(op, &outer);
        let results: Vec<ValueId> = module[op].results().collect();
        let island = island(module, module[old].operands.to_vec(), vec![op], &results);
        islands.push(island);
        outer.extend(results.into_iter().zip(module[island].results()));
    }
    Replacement {
        ops: islands,
        results: replica.results.iter().map(|value| *outer.get(value).unwrap_or(value)).collect(),
    }
}

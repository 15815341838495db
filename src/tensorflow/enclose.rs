//! Moves groups of a block's ops into the regions of launches and clusters.

use opplace_graph::dialects::tf;
use opplace_graph::ir::{BlockId, Module, Op, OpId};
use opplace_solver::problem::OpIndex;

use super::Dependencies;
use crate::outline::{Group, replace_groups};

/// Puts each group of the block's ops into the region of the op that goes with it, and gives those ops. They are in no
/// block yet.
pub fn enclose(module: &mut Module, block: BlockId, groups: &[(Op, Vec<OpId>)]) -> Vec<OpId> {
    let ops: Vec<&[OpId]> = groups.iter().map(|(_, ops)| &ops[..]).collect();
    replace_groups(module, block, &ops, |module, Group { position, results, .. }| {
        let (op, ops) = groups[position].clone();
        tf::holding(module, op, ops, results)
    })
}

/// Like [`enclose`], but each new op takes its group's place in the block. The groups must form no cycle.
pub fn enclose_in_place(
    module: &mut Module,
    block: BlockId,
    dependencies: &Dependencies,
    groups: &[Vec<OpIndex>],
    holders: Vec<Op>,
) -> Vec<OpId> {
    let planned: Vec<_> = holders.into_iter().zip(groups).map(|(op, group)| (op, dependencies.ops_of(group))).collect();
    let holders = enclose(module, block, &planned);
    module.set_inner_ops(block, dependencies.running_order(groups, holders.iter().copied()));
    holders
}

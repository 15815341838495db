//! Swaps ops for others throughout a program.

use crate::ir::{BlockId, Module, OpId, ValueId, ValueMap};

/// What takes an op's place.
pub struct Replacement {
    /// In running order.
    pub ops: Vec<OpId>,
    /// What stands for each of the old op's results.
    pub results: Vec<ValueId>,
}

impl Replacement {
    /// Values that exist already.
    pub fn by_values(results: impl IntoIterator<Item = ValueId>) -> Self {
        Self { ops: Vec::new(), results: results.into_iter().collect() }
    }

    /// One new op with the same results.
    pub fn by_op(module: &Module, op: OpId) -> Self {
        Self { ops: vec![op], results: module[op].results().collect() }
    }

    /// Notes what stands for the results of `old`. New values take over their names.
    pub fn stand_in(&self, module: &mut Module, old: OpId, replaced: &mut ValueMap) {
        for (result, &new) in module[old].results().zip(&self.results) {
            if !self.ops.is_empty() {
                module[new].name = module[result].name.clone();
            }
            replaced.insert(result, new);
        }
    }
}

/// Offers each op within `outer` to `replace`, in running order and with its operands up to date.
pub fn replace_ops(
    module: &mut Module,
    outer: OpId,
    mut replace: impl FnMut(&mut Module, BlockId, OpId) -> Option<Replacement>,
) {
    let mut replaced = ValueMap::default();
    visit(module, outer, &mut replaced, &mut replace);
    // One block may use what a later one defines.
    module.replace_uses(outer, &replaced);
}

fn visit(
    module: &mut Module,
    outer: OpId,
    replaced: &mut ValueMap,
    replace: &mut impl FnMut(&mut Module, BlockId, OpId) -> Option<Replacement>,
) {
    for block in module[outer].blocks().collect::<Vec<_>>() {
        let mut ops = Vec::new();
        for op in module[block].ops.clone() {
            module[op].operands.iter_mut().for_each(|operand| *operand = *replaced.get(operand).unwrap_or(operand));
            visit(module, op, replaced, replace);
            match replace(module, block, op) {
                Some(replacement) => {
                    replacement.stand_in(module, op, replaced);
                    ops.extend(replacement.ops);
                }
                None => ops.push(op),
            }
        }
        module[block].ops = ops;
    }
}

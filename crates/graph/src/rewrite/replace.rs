//! Swaps ops for others throughout a program.

use crate::ir::{BlockId, Module, OpId, ValueId, ValueMap};
use crate::source::Fallible;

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

    /// New ops, the last of which has the same results.
    pub fn by_ops(module: &Module, ops: Vec<OpId>) -> Self {
        let results = ops.last().map_or(Vec::new(), |&last| module[last].results().collect());
        Self { ops, results }
    }

    /// The ops of one of the op's own blocks, and what that hands back.
    pub fn by_block(module: &Module, block: BlockId) -> Self {
        Self { ops: module.inner_ops(block).to_vec(), results: module.returned(block).to_vec() }
    }

    /// Notes what stands for the results of `old`. New values take over their names.
    pub fn stand_in(&self, module: &mut Module, old: OpId, replaced: &mut ValueMap) {
        for (result, &new) in module[old].results().zip(&self.results) {
            if !self.ops.is_empty() && module[result].name.is_some() {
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

/// Like [`replace_ops`], but stops replacing at the first fault.
pub fn try_replace_ops(
    module: &mut Module,
    outer: OpId,
    mut replace: impl FnMut(&mut Module, OpId) -> Fallible<Option<Replacement>>,
) -> Fallible<()> {
    let mut outcome = Ok(());
    replace_ops(module, outer, |module, _, op| {
        if outcome.is_err() {
            return None;
        }
        match replace(module, op) {
            Ok(replacement) => replacement,
            Err(fault) => {
                outcome = Err(fault);
                None
            }
        }
    });
    outcome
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
            for operand in &mut module[op].operands {
                *operand = *replaced.get(operand).unwrap_or(operand);
            }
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

//! The tidying that MLIR does around its rewrites, as far as TAC's output depends on it.

use super::{Quirks, constant};
use crate::ir::{BlockId, Dense, DenseData, Module, Op, OpId, Type, ValueId};
use crate::ops::{constant_value, is_constant, is_pure};
use crate::rewrite::merge::is_named_output;
use crate::rewrite::{Replacement, merge_equal_ops, replace_ops};

/// Folds reshapes, merges equal constants and moves them to the top of their block, and removes what is unused.
pub fn simplify(module: &mut Module, outer: OpId) {
    replace_ops(module, outer, fold_reshape);
    // MLIR does not count a quantized constant as one.
    let is_hoisted = |op: &Op| is_constant(op) && op.kind != "tfl.pseudo_qconst";
    merge_equal_ops(module, outer, is_hoisted);
    module.remove_unused(outer, &is_pure);
    for block in module.nested_blocks(outer) {
        let mut ops = std::mem::take(&mut module[block].ops);
        ops.sort_by_key(|&op| !is_hoisted(&module[op]));
        module[block].ops = ops;
    }
}

/// A reshape's input, and the type of its result.
fn reshape(module: &Module, op: OpId) -> Option<(ValueId, &Type)> {
    let op = &module[op];
    let is_reshape = op.kind == "tfl.reshape" && op.operands.len() == 2 && op.results().len() == 1;
    is_reshape.then(|| (op.operands[0], &module[op.result()].ty))
}

fn fold_reshape(module: &mut Module, block: BlockId, op: OpId) -> Option<Replacement> {
    let (input, ty) = reshape(module, op).filter(|(_, ty)| ty.static_shape().is_some())?;
    if is_named_output(module, block, op) {
        return None;
    }
    if module[input].ty == *ty {
        return Some(Replacement::by_values([input]));
    }
    let dense = constant_value(module, input).filter(|dense| !matches!(dense.data, DenseData::Resource(_)))?;
    if dense.ty.element() != ty.element() || dense.ty.elements() != ty.elements() {
        return None;
    }
    let folded = constant(module, "tfl.pseudo_const", Dense { ty: ty.clone(), data: dense.data.clone() }, op);
    Some(Replacement::by_op(module, folded))
}

/// Makes a reshape of a reshape read the first one's input.
pub fn merge_reshapes(module: &mut Module, outer: OpId, quirks: Quirks) {
    for op in module.nested_ops(outer) {
        if let Some((input, _)) = reshape(module, op)
            && let Some(earlier) = module.defining_op(input)
            && let Some((source, between)) = reshape(module, earlier)
            && module[source].ty.element() == between.element()
        {
            module[op].operands[0] = source;
            module[op].attributes.retain(|key| quirks.keeps(key));
        }
    }
}

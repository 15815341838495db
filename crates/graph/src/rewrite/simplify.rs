//! The tidying that MLIR does around its rewrites, as far as TAC's output depends on it.

use foldhash::{HashMap, HashSet};

use super::{Quirks, Replacement, constant, replace_ops};
use crate::ir::{BlockId, Dense, DenseData, Module, Op, OpId, Type, ValueId};
use crate::ops::{constant_value, is_constant, is_pure, is_variable, state_operands};
use crate::source::Position;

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

/// Callers ask for an output by its name, so it stays a tensor of its own.
fn is_named_output(module: &Module, block: BlockId, op: OpId) -> bool {
    module[op].results().any(|value| module[value].name.is_some() && module.returned(block).contains(&value))
}

/// A reshape's input and result.
fn reshape(module: &Module, op: OpId) -> Option<(ValueId, &Type)> {
    let op = &module[op];
    let is_reshape = op.kind == "tfl.reshape" && op.operands.len() == 2 && op.results().len() == 1;
    is_reshape.then(|| (op.operands[0], &module[op.result()].ty))
}

fn fold_reshape(module: &mut Module, block: BlockId, op: OpId) -> Option<Replacement> {
    let (input, ty) = reshape(module, op).filter(|(_, ty)| ty.static_shape().is_some())?;
    if module[input].ty == *ty {
        return (!is_named_output(module, block, op)).then(|| Replacement::by_values([input]));
    }
    let dense = constant_value(module, input).filter(|dense| !matches!(dense.data, DenseData::Resource(_)))?;
    if dense.ty.element() != ty.element() || dense.ty.elements() != ty.elements() || is_named_output(module, block, op)
    {
        return None;
    }
    let folded = constant(module, "tfl.pseudo_const", Dense { ty: ty.clone(), data: dense.data.clone() }, op);
    Some(Replacement::by_op(module, folded))
}

/// Makes a reshape of a reshape read the first one's input.
pub fn merge_reshapes(module: &mut Module, outer: OpId, quirks: Quirks) {
    for op in module.nested_ops(outer) {
        let earlier = reshape(module, op).and_then(|(input, _)| reshape(module, module.defining_op(input)?));
        if let Some((source, _)) = earlier.filter(|&(source, ty)| module[source].ty.element() == ty.element()) {
            module[op].operands[0] = source;
            module[op].attributes.retain(|key| quirks.keeps(key));
        }
    }
}

/// Keeps one of the `wanted` ops of a block that compute the same.
pub fn merge_equal_ops(module: &mut Module, outer: OpId, wanted: impl Fn(&Op) -> bool) {
    let mut states = HashSet::<ValueId>::default();
    module.walk(outer, &mut |op| states.extend(state_operands(&module[op])));
    let mut known = HashMap::default();
    replace_ops(module, outer, |module, block, id| {
        let op = &module[id];
        let is_state = is_variable(op) || op.results().any(|value| states.contains(&value));
        // Two constants whose data is not at hand only look alike.
        let is_elided =
            op.get("value").and_then(|value| value.as_dense()).is_some_and(|dense| dense.data == DenseData::ELIDED);
        if !wanted(op) || !op.regions.is_empty() || !is_pure(module, id) || is_state || is_elided {
            return None;
        }
        // A tensor of a model file has more to it than the op shows.
        let table = Some(op.location.position).filter(|position| matches!(position, Position::Tensor { .. }));
        let types: Vec<Type> = module.result_types(id).cloned().collect();
        let key =
            (block, op.kind.clone(), op.operands.clone(), op.properties.clone(), op.attributes.clone(), types, table);
        let first = *known.entry(key).or_insert(id);
        (first != id && !is_named_output(module, block, id)).then(|| Replacement::by_values(module[first].results()))
    });
}

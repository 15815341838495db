//! Replacements of `tf` ops. An op that takes another's place takes over its device and its markers.

use super::Replacement;
use crate::dialects::tf;
use crate::ir::{Attribute, Dense, Module, Op, OpId, Scalar, Type, ValueId};

/// An op in no block that stands for `old`, with the attributes that say where that runs.
fn successor(module: &mut Module, old: OpId, mut op: Op) -> OpId {
    let kept = module[old].attributes.clone().entries().filter(|(key, _)| *key == tf::DEVICE || key.starts_with('_'));
    op.attributes.extend(kept);
    let types: Vec<Type> = module.result_types(old).cloned().collect();
    module.add_op(op.located(module[old].location.clone()), types)
}

/// A read of a variable, in no block.
pub fn read(module: &mut Module, handle: ValueId, ty: Type, beside: OpId) -> OpId {
    module.add_op(Op::new(tf::READ, [handle]).located(module[beside].location.unnamed()), [ty])
}

/// The type of a variable's value, as far as its handle tells.
fn held_type(module: &Module, handle: ValueId, like: ValueId) -> Type {
    let element = module[like].ty.element().clone();
    match tf::held_shape(&module[handle].ty) {
        Some(shape) => Type::tensor(&shape, element),
        None => tf::unranked(element),
    }
}

/// A `Pack` of one operand is a `Reshape`.
pub fn pack_to_reshape(module: &mut Module, op: OpId) -> Option<Replacement> {
    if module[op].kind != "tf.Pack" || module[op].results().len() != 1 {
        return None;
    }
    let [input] = module[op].operands[..] else { return None };
    let shape = module[module[op].result()].ty.shape()?;
    // A reshape can work out one unknown size, and its sizes have 32 bits.
    let unknown = shape.iter().filter(|&&size| size < 0).count();
    if unknown > 1 || shape.iter().any(|&size| i32::try_from(size).is_err()) {
        return None;
    }
    let sizes = tf::constant(module, Dense::from_integers(&[shape.len() as i64], Scalar::I32, shape), op);
    let reshape = successor(module, op, Op::new("tf.Reshape".into(), [input, module[sizes].result()]));
    Some(Replacement::by_ops(module, vec![sizes, reshape]))
}

/// A `ResourceGather` is a constant, a read, and a `GatherV2`. Only the last says where it runs.
pub fn gather_from_read(module: &mut Module, op: OpId) -> Option<Replacement> {
    if module[op].kind != "tf.ResourceGather" || module[op].results().len() != 1 {
        return None;
    }
    let [handle, indices] = module[op].operands[..] else { return None };
    let batch = module[op].integer("batch_dims").unwrap_or(0);
    let axis = tf::constant(module, Dense::from_integers(&[], Scalar::I64, &[batch]), op);
    let table = read(module, handle, held_type(module, handle, module[op].result()), op);
    let gather = Op::new("tf.GatherV2".into(), [module[table].result(), indices, module[axis].result()]);
    let gather = successor(module, op, gather.with_property("batch_dims", Attribute::i64(batch)));
    Some(Replacement::by_ops(module, vec![axis, table, gather]))
}

/// An `AssignAddVariableOp` or `AssignSubVariableOp` is a read, the arithmetic, and a write.
pub fn update_from_read(module: &mut Module, op: OpId) -> Option<Replacement> {
    let arithmetic = match tf::name_of(&module[op])? {
        "AssignAddVariableOp" => "tf.AddV2",
        "AssignSubVariableOp" => "tf.Sub",
        _ => return None,
    };
    let [handle, change] = module[op].operands[..] else { return None };
    if module[op].results().len() != 0 {
        return None;
    }
    let ty = held_type(module, handle, change);
    let old = read(module, handle, ty.clone(), op);
    let new = Op::new(arithmetic.into(), [module[old].result(), change]).located(module[op].location.unnamed());
    let new = module.add_op(new, [ty]);
    let write = successor(module, op, assign(handle, module[new].result()));
    tf::hand_down(module, op, &[old, new]);
    Some(Replacement::by_ops(module, vec![old, new, write]))
}

/// The op that writes a value to a variable.
pub fn assign(handle: ValueId, value: ValueId) -> Op {
    Op::new(tf::ASSIGN, [handle, value]).with_property("validate_shape", Attribute::bool(false))
}

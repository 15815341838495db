//! Constants, and the ops that make weights of them.

use super::{Class, class_of, is_terminator, is_variable};
use crate::ir::{CALL, Dense, FUNCTION, MODULE, Module, Op, ValueId, keys};

/// Whether an op only holds a value.
pub fn is_constant(op: &Op) -> bool {
    op.operands.is_empty() && class_of(&op.kind) == Class::Constant
}

/// The stored data of a value that is a dense constant.
pub fn constant_value(module: &Module, value: ValueId) -> Option<&Dense> {
    let op = &module[module.defining_op(value)?];
    let value = op.get("value")?;
    // A sparse constant keeps its data in other attributes.
    if !is_constant(op) || is_variable(op) || op.has("s_param") {
        return None;
    }
    value.as_dense()
}

/// Whether the op's kind shapes the program itself, so that a scenario cannot use it as a mere label.
pub fn is_structural(op: &Op) -> bool {
    [MODULE, FUNCTION, CALL].contains(&op.kind) || is_terminator(op) || class_of(&op.kind) == Class::Constant
}

/// Whether an op gives the handle of a variable that is never written. It makes a weight whatever its operands are.
pub fn is_frozen_handle(op: &Op) -> bool {
    op.attributes.get(&keys::FROZEN).is_some() && op.has(&keys::HANDLE)
}

/// Whether the op makes a weight when all its operands are weights.
pub fn is_foldable(op: &Op) -> bool {
    if op.attributes.get(&keys::EXPLICIT_COSTS).is_some() {
        return false;
    }
    match class_of(&op.kind) {
        Class::Resource if op.has(&keys::FROZEN) => true,
        Class::Constant => op.operands.is_empty() && !is_variable(op),
        Class::Random | Class::Resource | Class::String | Class::Control | Class::Other => false,
        _ => !op.operands.is_empty() && !op.has(&keys::STATEFUL) && !op.has(&keys::WEIGHTS),
    }
}

/// Whether an op needs the contents of its operands. Asking for a tensor's shape moves no data.
pub fn reads_data(op: &Op) -> bool {
    let has = |key: &str| op.attributes.get(key).is_some();
    !has(&keys::SHAPE_ONLY) && (has(&keys::EXPLICIT_COSTS) || class_of(&op.kind) != Class::Shape)
}

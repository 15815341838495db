//! State that dataflow does not show: variables, tables, and ops whose effects are unknown.

use smallvec::SmallVec;

use super::{Class, class_of};
use crate::ir::{Module, Op, OpId, ValueId, keys};
use crate::source::Text;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Effect {
    /// `None` where it is not known which state the op touches.
    pub resource: Option<Text>,
    pub writes: bool,
}

impl Effect {
    const UNKNOWN: Self = Self { resource: None, writes: true };
}

/// A constant that is really the first value of state that its readers update, such as an LSTM's cell.
pub fn is_variable(op: &Op) -> bool {
    op.flag(&keys::VARIABLE)
}

/// The resource that an op's result stands for.
pub fn resource_name(op: &Op) -> Option<Text> {
    let text = |key| op.text(key).map_or("", Text::as_str);
    match op.kind.as_str() {
        "tfl.var_handle" | "tf.VarHandleOp" => {
            Some([text("container"), text("shared_name")].join("/").trim_start_matches('/').into())
        }
        "tfl.hashtable" => Some(arcstr::format!("table {}", op.integer("table_id")?)),
        _ => is_variable(op).then(|| op.name().clone()),
    }
}

/// An op's own effects, leaving out those of its bodies. `resource_of` tells which resource a value stands for.
pub fn effects(module: &Module, id: OpId, resource_of: impl Fn(ValueId) -> Option<Text>) -> SmallVec<[Effect; 1]> {
    let op = &module[id];
    let mut effects = SmallVec::new();
    if let Some(stateful) = op.attributes.get(&keys::STATEFUL) {
        effects.push(Effect { resource: stateful.as_text().cloned(), writes: true });
    } else if op.kind == "tfl.call_once" || op.flag("has_side_effect") {
        effects.push(Effect::UNKNOWN);
    }
    for &operand in &op.operands {
        let resource = resource_of(operand);
        if (resource.is_some() || module[operand].ty.is_resource()) && class_of(&op.kind) != Class::Control {
            let only_reads = ["tfl.read_variable", "tfl.hashtable_find", "tfl.hashtable_size", "tf.ReadVariableOp"];
            let writes = resource.is_none() || !only_reads.contains(&op.kind.as_str());
            effects.push(Effect { resource, writes });
        }
    }
    effects
}

pub fn is_stateful(module: &Module, op: OpId) -> bool {
    let variable = |value| module.defining_op(value).filter(|&op| is_variable(&module[op])).map(|_| Text::new());
    !effects(module, op, variable).is_empty()
}

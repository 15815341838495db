//! State that dataflow does not show: variables, tables, and ops whose effects are unknown.

use smallvec::SmallVec;

use super::{Class, class_of};
use crate::dialects::tf;
use crate::ir::{Module, Op, OpId, ValueId, keys};
use crate::source::Text;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Effect {
    /// `None` where it is not known which state the op touches.
    pub resource: Option<Text>,
    pub writes: bool,
}

impl Effect {
    pub const UNKNOWN: Self = Self { resource: None, writes: true };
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
        "tf.HashTableV2" | "tf.MutableHashTableV2" if !text("shared_name").is_empty() => {
            Some(arcstr::format!("table {}", text("shared_name")))
        }
        _ if op.has(&keys::HANDLE) => op.text(&keys::HANDLE).cloned(),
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
        if (resource.is_some() || module[operand].ty.is_resource())
            && class_of(&op.kind) != Class::Control
            && !op.has(&keys::HANDLE)
        {
            let writes = resource.is_none() || !only_reads(op);
            effects.push(Effect { resource, writes });
        }
    }
    effects
}

/// Whether an op leaves the resources that it takes as they are.
pub fn only_reads(op: &Op) -> bool {
    matches!(op.kind.as_str(), "tfl.read_variable" | "tfl.hashtable_find" | "tfl.hashtable_size")
        || tf::name_of(op).is_some_and(|name| tf::READERS.contains(&name))
}

/// What must be assumed of an op that names no resource, and that is not known to be pure.
pub fn assumed_effect(module: &Module, id: OpId) -> Option<Effect> {
    let op = &module[id];
    match (tf::name_of(op), class_of(&op.kind)) {
        // A handle or a variable's first value only names a resource.
        _ if is_pure(module, id) || resource_name(op).is_some() => None,
        (Some("TPUReplicateMetadata" | "TPUCompilationResult" | "TPUOrdinalSelector"), _) => None,
        (Some(name), Class::Random) if name.starts_with("Stateless") => None,
        _ => Some(Effect::UNKNOWN),
    }
}

pub fn is_stateful(module: &Module, op: OpId) -> bool {
    let variable = |value| module.defining_op(value).filter(|&op| is_variable(&module[op])).map(|_| Text::new());
    !effects(module, op, variable).is_empty()
}

/// Whether an op is known to do nothing but compute its results.
pub fn is_pure(module: &Module, id: OpId) -> bool {
    let op = &module[id];
    let has_pure_bodies = || op.blocks().flat_map(|block| module.inner_ops(block)).all(|&inner| is_pure(module, inner));
    match class_of(&op.kind) {
        Class::Random | Class::Resource | Class::Other => false,
        Class::Control if op.regions.is_empty() => op.flag("is_stateless"),
        _ => state_operands(op).next().is_none() && !is_stateful(module, id) && has_pure_bodies(),
    }
}

/// The operands that a recurrent op updates in place. MLIR text need not mark them as variables.
pub fn state_operands(op: &Op) -> impl Iterator<Item = ValueId> {
    let positions: &[usize] = match op.kind.as_str() {
        "tfl.rnn" | "tfl.svdf" | "tfl.unidirectional_sequence_rnn" => &[4],
        "tfl.bidirectional_sequence_rnn" => &[4, 8],
        "tfl.lstm" | "tfl.unidirectional_sequence_lstm" => &[18, 19],
        "tfl.bidirectional_sequence_lstm" => &[35, 36, 37, 38],
        _ => &[],
    };
    positions.iter().filter_map(|&position| op.operands.get(position).copied())
}

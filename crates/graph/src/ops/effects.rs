//! State that dataflow does not show: variables, tables, and ops whose effects are unknown.

use smallvec::SmallVec;

use super::{Class, class_of};
use crate::dialects::dialect_of;
use crate::ir::{Module, Op, OpId, ValueId, keys};
use crate::source::Text;

/// One access of an op to state.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Effect {
    /// `None` where it is not known which state the op touches.
    pub resource: Option<Text>,
    /// Whether the op may change the state, and not only read it.
    pub writes: bool,
}

impl Effect {
    /// A write that may be to anything.
    pub const UNKNOWN: Self = Self { resource: None, writes: true };
}

/// A constant that is really the first value of state that its readers update, such as an LSTM's cell.
pub fn is_variable(op: &Op) -> bool {
    op.flag(&keys::VARIABLE)
}

/// The resource that an op's result stands for.
pub fn resource_name(op: &Op) -> Option<Text> {
    if let Some(name) = dialect_of(&op.kind).resource_name(op) {
        Some(name)
    } else if let Some(handle) = op.get(&keys::HANDLE) {
        handle.as_text().cloned()
    } else if is_variable(op) {
        Some(op.name().clone())
    } else {
        None
    }
}

/// The name of a variable that its handles find by a container and a name within that.
pub(crate) fn shared_variable_name(op: &Op) -> Text {
    let text = |key| op.text(key).map_or("", Text::as_str);
    [text("container"), text("shared_name")].join("/").trim_start_matches('/').into()
}

/// An op's own effects, leaving out those of its bodies. `resource_of` tells which resource a value stands for.
pub fn effects(module: &Module, id: OpId, resource_of: impl Fn(ValueId) -> Option<Text>) -> SmallVec<[Effect; 1]> {
    let op = &module[id];
    let mut effects = SmallVec::new();
    if let Some(stateful) = op.attributes.get(&keys::STATEFUL) {
        effects.push(Effect { resource: stateful.as_text().cloned(), writes: true });
    } else if dialect_of(&op.kind).has_unknown_effect(op) || op.flag("has_side_effect") {
        effects.push(Effect::UNKNOWN);
    }
    for &operand in &op.operands {
        let resource = resource_of(operand);
        let is_handle = resource.is_some() || module[operand].ty.is_resource();
        // Control ops and ops that give a handle only pass one on.
        if is_handle && class_of(&op.kind) != Class::Control && !op.has(&keys::HANDLE) {
            let writes = resource.is_none() || !only_reads(op);
            effects.push(Effect { resource, writes });
        }
    }
    effects
}

/// Whether an op leaves the resources that it takes as they are.
pub fn only_reads(op: &Op) -> bool {
    dialect_of(&op.kind).only_reads(op)
}

/// What must be assumed of an op that names no resource, and that is not known to be pure.
pub fn assumed_effect(module: &Module, id: OpId) -> Option<Effect> {
    let op = &module[id];
    // A handle or a variable's first value only names a resource.
    if is_pure(module, id) || resource_name(op).is_some() || dialect_of(&op.kind).is_harmless(op) {
        return None;
    }
    Some(Effect::UNKNOWN)
}

/// Whether an op has an effect of its own.
pub fn is_stateful(module: &Module, op: OpId) -> bool {
    // Only whether there is an effect matters here, so a variable needs no name.
    let variable = |value| is_variable(&module[module.defining_op(value)?]).then(Text::new);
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
    let positions = dialect_of(&op.kind).state_operands(op);
    positions.iter().filter_map(|&position| op.operands.get(position).copied())
}

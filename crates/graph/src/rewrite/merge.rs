//! Merges ops that compute the same.

use foldhash::{HashMap, HashSet};

use super::{Replacement, replace_ops};
use crate::ir::{BlockId, DenseData, Module, Op, OpId, Type, ValueId};
use crate::ops::{is_pure, is_variable, state_operands};
use crate::source::Position;

/// Callers ask for an output by its name, so it stays a tensor of its own.
pub(super) fn is_named_output(module: &Module, block: BlockId, op: OpId) -> bool {
    module[op].results().any(|value| module[value].name.is_some() && module.returned(block).contains(&value))
}

/// Keeps one of the `wanted` ops of a block that compute the same.
pub fn merge_equal_ops(module: &mut Module, outer: OpId, wanted: impl Fn(&Op) -> bool) {
    let mut states = HashSet::<ValueId>::default();
    module.walk(outer, &mut |op| states.extend(state_operands(&module[op])));
    let mut known = HashMap::default();
    replace_ops(module, outer, |module, block, id| {
        let op = &module[id];
        if !wanted(op) || !op.regions.is_empty() || !is_pure(module, id) {
            return None;
        }
        let is_state = is_variable(op) || op.results().any(|value| states.contains(&value));
        // Two constants whose data is not at hand only look alike.
        let is_elided =
            op.get("value").and_then(|value| value.as_dense()).is_some_and(|dense| dense.data == DenseData::ELIDED);
        if is_state || is_elided {
            return None;
        }
        // A tensor of a model file has more to it than the op shows.
        let table = Some(op.location.position).filter(|position| matches!(position, Position::Tensor { .. }));
        let types: Vec<Type> = module.result_types(id).cloned().collect();
        let key =
            (block, op.kind.clone(), op.operands.clone(), op.properties.clone(), op.attributes.clone(), types, table);
        let first = *known.entry(key).or_insert(id);
        if first == id || is_named_output(module, block, id) {
            return None;
        }
        Some(Replacement::by_values(module[first].results()))
    });
}

//! Brings a program into the form that annotating needs: a tree of named ops with settled shapes.

use super::given::{self, Marks};
use crate::ir::{Attribute, FUNCTION, Module, OpId, Scalar, Symbols, keys};
use crate::ops::{
    Assumptions, Hints, Settled, control, expand, is_constant, is_stateful, is_terminator, roots, settle,
};
use crate::source::Error;

/// Also gives what the ops said of their own placement.
pub fn prepare(module: &mut Module, assumptions: &Assumptions, hints: &Hints) -> Result<(Settled, Marks), Error> {
    module.check_order(|_| true)?;
    module.check_flat()?;
    given::hand_down(module);
    expand(module)?;
    let mut marks = Marks::default();
    let mut ops = module.nested_ops(module.root);
    ops.retain(|&op| {
        let is_function = module[op].kind == FUNCTION;
        marks.extend(given::mark(module, op).map(|mark| (op, mark)));
        module[op].attributes.retain(|key| !keys::is_placement(key));
        if is_function {
            name_inputs(module, op);
        }
        !is_function && op != module.root && !is_terminator(&module[op])
    });
    // Where a constant and its reader share a name, the reader keeps it.
    ops.sort_by_key(|&op| is_constant(&module[op]));
    module.name_uniquely(&ops);
    let settled = settle(module, assumptions, hints)?;
    if ops.iter().any(|&op| is_stateful(module, op)) {
        let (symbols, mut next) = (module.symbols(), 0);
        roots(module, &symbols)
            .into_iter()
            .for_each(|(function, _)| rank_stateful(module, &symbols, function, &mut next));
    }
    Ok((settled, marks))
}

/// Converted models list their inputs' names in an attribute of the function.
fn name_inputs(module: &mut Module, function: OpId) {
    let listed = module[function]
        .get("tf.entry_function")
        .and_then(|entry| entry.as_dictionary()?.get("inputs")?.as_text())
        .cloned();
    let (Some(listed), Some(block)) = (listed, module[function].entry()) else { return };
    for (input, name) in
        module[block].arguments.clone().into_iter().zip(listed.split(',')).filter(|(_, name)| !name.is_empty())
    {
        module[input].name.get_or_insert_with(|| name.into());
    }
}

/// Numbers the stateful ops in running order, so that the verifier can tell later if it has changed.
fn rank_stateful(module: &mut Module, symbols: &Symbols, op: OpId, next: &mut i64) {
    if is_stateful(module, op) {
        module[op].set(keys::SEQUENCE, Attribute::Integer(*next, Scalar::I64));
        *next += 1;
    }
    let functions =
        control(module, symbols, op).into_iter().flat_map(|control| control.bodies).filter_map(|body| body.function);
    let inner: Vec<OpId> = module[op].blocks().flat_map(|block| &module[block].ops).copied().chain(functions).collect();
    inner.into_iter().for_each(|inner| rank_stateful(module, symbols, inner, next));
}

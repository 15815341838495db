//! Brings a program into the form that annotating needs: a tree of named ops with settled shapes.

use opplace_graph::ir::{Attribute, FUNCTION, Module, OpId, Scalar, Symbols, keys};
use opplace_graph::ops::{
    Assumptions, Hints, Settled, control, expand, is_constant, is_stateful, is_terminator, roots, settle,
};
use opplace_graph::source::{Error, plural};

use super::given::{self, Marks};
use crate::device::Devices;
use crate::lower::{add_boundaries, freeze_variables};
use crate::tensorflow::{Wishes, form_clusters};

/// What preparing learnt, and what the ops said of their own placement.
pub struct Prepared {
    pub settled: Settled,
    pub marks: Marks,
    pub wishes: Wishes,
}

pub fn prepare(module: &mut Module, assumptions: &Assumptions, hints: &Hints) -> Result<Prepared, Error> {
    module.check_order(|_| true)?;
    module.check_flat()?;
    Devices::of(module)?;
    given::hand_down(module);
    expand(module)?;
    for function in module.functions().collect::<Vec<_>>() {
        name_inputs(module, function);
    }
    add_boundaries(module);
    let frozen = freeze_variables(module);

    let mut marks = Marks::default();
    let mut wishes = Wishes::default();

    let mut ops = module.nested_ops(module.root);
    for &op in &ops {
        wishes.take_from(module, op);
        if let Some(mark) = given::mark(module, op) {
            marks.insert(op, mark);
        }
        module[op].attributes.retain(|key| !keys::is_placement(key));
    }
    ops.retain(|&op| module[op].kind != FUNCTION && op != module.root && !is_terminator(&module[op]));
    // Where a constant and its reader share a name, the reader keeps it.
    ops.sort_by_key(|&op| is_constant(&module[op]));
    module.name_uniquely(&ops);
    if wishes.has_clusters {
        // What cannot be formed is refused now, whether or not it is to be written for TensorFlow.
        form_clusters(&mut module.clone())?;
    }
    let mut settled = settle(module, assumptions, hints)?;
    if frozen > 0 {
        settled
            .notes
            .push(format!("the program only reads {}, whose values count as weights", plural(frozen, "variable")));
    }
    if ops.iter().any(|&op| is_stateful(module, op)) {
        let symbols = module.symbols();
        let mut next = 0;
        for (function, _) in roots(module, &symbols) {
            rank_stateful(module, &symbols, function, &mut next);
        }
    }
    Ok(Prepared { settled, marks, wishes })
}

/// Converted models list their inputs' names in an attribute of the function.
fn name_inputs(module: &mut Module, function: OpId) {
    let entry = module[function].get("tf.entry_function").and_then(Attribute::as_dictionary);
    let Some(listed) = entry.and_then(|entry| entry.get("inputs")?.as_text()).cloned() else { return };
    let Some(block) = module[function].entry() else { return };
    for (input, name) in module[block].arguments.clone().into_iter().zip(listed.split(',')) {
        if !name.is_empty() && module[input].name.is_none() {
            module[input].name = Some(name.into());
        }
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
    for inner in inner {
        rank_stateful(module, symbols, inner, next);
    }
}

//! What the arrays that a caller gives say about a model's sizes.

use std::collections::BTreeMap;

use opplace_graph::ir::{DYNAMIC, Module, ValueId};
use opplace_graph::source::{Error, Fallible, one_of, path_error, setting};

use super::lab::Lab;
use crate::settings::{Assumption, AssumptionKind, Pricing};
use crate::stages::Model;

/// Those of all its signatures.
fn inputs_of(program: &Module) -> Vec<ValueId> {
    let entries = program.functions().filter(|&function| program[function].is_public());
    entries
        .filter_map(|each| program[each].entry())
        .flat_map(|block| program[block].arguments.iter().copied())
        .collect()
}

/// Refuses the arrays in the file at `path` if they do not suit the model, before they are taken for its sizes.
pub fn check_shapes(lab: &Lab, model: &Model, path: &str, shapes: &BTreeMap<String, Vec<i64>>) -> Fallible<()> {
    let program = &model.program;
    let inputs = inputs_of(program);
    let names: Vec<_> = inputs.iter().map(|&input| program.value_name(input)).collect();
    // A name that a `.tflite` repeats gets a number after `#`.
    for (name, shape) in shapes.iter().filter(|(name, _)| !name.contains('#')) {
        let named = inputs.iter().filter(|&&input| program.value_name(input) == name.as_str());
        let types: Vec<_> = named.map(|&input| &program[input].ty).collect();
        let suits = |own: &[i64]| {
            own.len() == shape.len() && own.iter().zip(shape).all(|(&own, &given)| own == DYNAMIC || own == given)
        };
        let Some(first) = types.first() else {
            return Err(
                path_error(path.as_ref(), format!("the model has no input `{name}`")).help(one_of(name, &names))
            );
        };
        if !types.iter().any(|ty| ty.shape().is_none_or(suits)) {
            let message = format!("`{name}` has the shape {shape:?}, but the model takes a `{first}`");
            return Err(path_error(path.as_ref(), message));
        }
    }
    if program.functions().filter(|&function| program[function].is_public()).count() == 1 {
        for name in names.iter().filter(|name| !shapes.contains_key(name.as_str())) {
            lab.note(format!("`{}` has no `{name}`, so that input was made up", setting("inputs")));
        }
    }
    Ok(())
}

/// An open dimension can be bound by inputs too.
pub fn with_inputs_help(error: Error, inputs: Option<&str>) -> Error {
    let kind = error.kind();
    let mut diagnostics = error.into_diagnostics();
    if inputs.is_none()
        && let Some(last) = diagnostics.pop_if(|last| last.message().ends_with("is not bound"))
    {
        diagnostics
            .push(last.note(None, format!("`{}` with a .npz file of real inputs gives every size", setting("inputs"))));
    }
    Error::new(kind, diagnostics)
}

/// What the shapes of given arrays say of the model's open dimensions. The caller's own word can overrule it.
pub fn sizes_of_inputs(model: &Model, shapes: &BTreeMap<String, Vec<i64>>, pricing: &Pricing) -> Vec<Assumption> {
    let program = &model.program;
    let has_own_dims = pricing.assume.iter().any(|each| each.kind == AssumptionKind::Dim);
    let mut assumptions = Vec::new();
    for input in inputs_of(program) {
        let name = program.value_name(input);
        let Some(shape) = shapes.get(name.as_str()) else { continue };
        match program[input].ty.shape() {
            Some(own) if has_own_dims && own.len() == shape.len() && !shape.contains(&0) => {
                for axis in (0..own.len()).filter(|&axis| own[axis] == DYNAMIC) {
                    assumptions.push(Assumption::new(AssumptionKind::Dim, format!("{name}:{axis}"), shape[axis]));
                }
            }
            Some(own) if !own.contains(&DYNAMIC) => {}
            _ => assumptions.push(Assumption::new(AssumptionKind::Shape, name.as_str(), format!("{shape:?}"))),
        }
    }
    assumptions
}

//! The placement that an input comes with: `tac.device` on its ops or functions.

use opplace_graph::ir::{Attribute, FUNCTION, Module, OpId, keys};
use opplace_graph::source::{Fallible, Pattern, Text};
use opplace_solver::problem::{Choice, Choices, InferenceType};

use crate::cost::{Annotation, CostModel, Named, PinRule, devices_named};

/// An op's device, unless it is only kept off the accelerators, and its inference type if it states one.
pub struct Mark {
    device: Option<Text>,
    inference_type: Option<InferenceType>,
}

pub type Marks = foldhash::HashMap<OpId, Mark>;

/// Writes each function's device on its ops, so that they keep it when the function is inlined.
pub fn hand_down(module: &mut Module) {
    for function in module.functions().collect::<Vec<_>>() {
        for key in [keys::DEVICE, keys::INFERENCE_TYPE] {
            let (Some(value), Some(entry)) = (module[function].stated(&key).cloned(), module[function].entry()) else {
                continue;
            };
            // The function decides for its own ops. Those in their regions may say otherwise.
            for outer in module[entry].ops.clone() {
                for op in module.nested_ops(outer) {
                    if op == outer || !module[op].has(&key) {
                        module[op].set(key.clone(), Attribute::String(value.clone()));
                    }
                }
            }
        }
    }
}

/// What an op says of its own placement, if anything.
pub fn mark(module: &Module, id: OpId) -> Option<Mark> {
    let op = &module[id];
    let device = op.stated(&keys::DEVICE).cloned();
    let inference_type = || op.text(&keys::INFERENCE_TYPE).and_then(|name| InferenceType::named(name));
    let is_marked = op.kind != FUNCTION && (device.is_some() || op.has(&keys::SKIP_ANNOTATION));
    is_marked.then(|| Mark { device, inference_type: inference_type() })
}

/// A pin for each compute op that is marked.
pub fn pins(module: &Module, model: &CostModel, annotation: &Annotation, marks: &Marks) -> Vec<PinRule> {
    let pin = |&op: &OpId| {
        let device = marks.get(&op)?.device.as_ref().unwrap_or(&model.machine.devices[model.machine.host].name);
        let ops = Named { pattern: Pattern::new(module[op].name()), span: module.span(op) };
        Some(PinRule { ops, device: device.to_string(), device_span: module.span(op) })
    };
    annotation.ops.iter().filter_map(pin).collect()
}

/// The choices that the marks stand for. An op without one stays with the op that holds it, or else on the host.
pub fn choices(module: &Module, model: &CostModel, annotation: &Annotation, marks: &Marks) -> Fallible<Choices> {
    let problem = &annotation.problem;
    let mut choices = Choices::default();
    for (index, &op) in annotation.ops.entries() {
        let mark = marks.get(&op);
        let device = match mark.and_then(|mark| mark.device.as_ref()) {
            Some(name) => devices_named(&model.machine, name)?[0],
            None => problem.parent(index).map_or(model.machine.host, |parent| choices[parent].device),
        };
        let on_device = || problem.choices[index].iter().filter(|choice| choice.device == device);
        let is_stated = |choice: &&Choice| mark.is_some_and(|mark| mark.inference_type == Some(choice.inference_type));
        let Some(&choice) = on_device().find(is_stated).or(on_device().next()) else {
            let name = &model.machine.devices[device].name;
            let (_, reason) = annotation.refusal(module, model, index, device);
            return Err(module.error(op, format!("{} cannot run on {name}: {reason}", module[op].describe())));
        };
        choices.push(choice);
    }
    Ok(choices)
}

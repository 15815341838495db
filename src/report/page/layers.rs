//! Where each part of each layer of a language model is, for the chart on its page.

use opplace_arena::Id;
use serde::Serialize;

use crate::cost::show_bytes;
use crate::stages::Plan;

#[derive(Serialize)]
pub struct Layers<'a> {
    devices: Vec<&'a str>,
    layers: Vec<Layer<'a>>,
}

#[derive(Serialize)]
struct Layer<'a> {
    /// Its number, or the name of a step that is outside the model's layers.
    name: String,
    parts: Vec<Part<'a>>,
}

/// A step that has weights.
#[derive(Serialize)]
struct Part<'a> {
    name: &'a str,
    device: usize,
    bytes: f64,
    size: String,
}

pub fn layers(plan: &Plan) -> Layers<'_> {
    let served = plan.priced.language();
    let mut layers = Vec::<Layer>::new();
    for (step, device) in served.steps.iter().zip(&plan.layout()).filter(|(step, _)| step.weights > 0.0) {
        let name = match step.layer {
            Some(layer) if layer < served.model.layers.len() => layer.to_string(),
            _ if layers.is_empty() => "embedding".to_owned(),
            _ => "head".to_owned(),
        };
        let part =
            Part { name: &step.name, device: device.index(), bytes: step.weights, size: show_bytes(step.weights) };
        match layers.last_mut() {
            Some(layer) if layer.name == name => layer.parts.push(part),
            _ => layers.push(Layer { name, parts: vec![part] }),
        }
    }
    Layers { devices: plan.problem().machine.devices.iter().map(|device| device.name.as_str()).collect(), layers }
}

//! A layout as the `device_map` of transformers' `from_pretrained`.

use opplace_solver::problem::Machine;
use serde_json::{Map, Value};

use super::{Layout, Role, Served};

/// `over` is how many bytes the host has too many, which then stay on the disk.
pub fn device_map(served: &Served, machine: &Machine, layout: &Layout, mut over: f64) -> Map<String, Value> {
    let mut entries: Vec<(&str, Value)> = Vec::new();
    // From the back, so that the last blocks are those on the disk.
    for (step, &device) in served.steps.iter().zip(layout).rev() {
        let place = match machine.cards().position(|card| card == device) {
            Some(number) => Value::from(number),
            None if over > 0.0 && step.role == Role::Projection => {
                over -= step.weights;
                "disk".into()
            }
            None => "cpu".into(),
        };
        match step.role {
            Role::Embedding | Role::Projection | Role::Head => entries.push((&step.name, place)),
            Role::FinalNorm => {
                entries.extend(served.model.others.iter().rev().map(|module| (&*module.name, place.clone())))
            }
            _ => {}
        }
    }
    if entries.iter().all(|(_, place)| *place == entries[0].1) {
        entries = vec![("", entries[0].1.clone())];
    }
    entries.into_iter().rev().map(|(name, place)| (name.to_owned(), place)).collect()
}

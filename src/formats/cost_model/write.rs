//! Writes a machine as a cost model without rules, for scenarios whose ops all have explicit costs.

use opplace_solver::problem::{DeviceId, Link};
use serde_json::{Map, Value, json};

use super::figures::LARGEST_SLIP;
use crate::cost::CostModel;
use crate::formats::document::Writer;

/// A mapping of those fields that have a value.
pub(super) fn present<const N: usize>(fields: [(&str, Option<Value>); N]) -> Map<String, Value> {
    fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

fn positive(number: f64) -> Option<Value> {
    (number > 0.0).then(|| number.into())
}

/// Bytes per microsecond are megabytes per second.
fn rate(bytes_per_microsecond: f64) -> Option<Value> {
    bytes_per_microsecond.is_finite().then(|| format!("{bytes_per_microsecond} MB/s").into())
}

/// A small number would be taken for one that has lost its unit.
fn bytes(count: f64) -> Value {
    if count <= LARGEST_SLIP { format!("{count} B").into() } else { count.into() }
}

/// The values in which instances can differ.
fn figures(model: &CostModel, id: DeviceId) -> Map<String, Value> {
    let device = &model.machine.devices[id];
    let scale = model.instances[id].scale;
    let counts_by_default = device.memory.is_some() && device.spill.is_none();
    present([
        ("memory", device.memory.map(|memory| bytes(memory + device.reserve))),
        ("reserve", (device.reserve > 0.0).then(|| bytes(device.reserve))),
        (
            "count_activations",
            (device.counts_activations != counts_by_default).then_some(device.counts_activations.into()),
        ),
        ("spill", device.spill.and_then(rate)),
        ("launch", positive(device.launch)),
        ("max_subgraphs", device.max_subgraphs.map(Value::from)),
        ("convert", positive(device.convert)),
        ("power", device.power.map(Value::from)),
        // Only the costs of kernels are still for it to multiply.
        ("scale", (scale != 1.0 && !model.kind(id).fusions.is_empty()).then(|| scale.into())),
        ("backend", model.instances[id].backend.as_deref().map(Value::from)),
    ])
}

/// `fusions` gives the entries of a device's `fuses`.
pub fn write_machine(writer: &mut Writer, model: &CostModel, fusions: impl Fn(DeviceId) -> Vec<Value>) {
    let machine = &model.machine;
    writer.mapping("devices", |writer| {
        for kind in &model.kinds {
            let first = &machine.devices[kind.instances[0]];
            let of_first = figures(model, kind.instances[0]);
            let are_alike = kind.instances.iter().all(|&id| figures(model, id) == of_first);
            let mut fields = present([
                ("host", kind.instances.contains(&machine.host).then_some(true.into())),
                ("count", (kind.instances.len() > 1).then(|| kind.instances.len().into())),
                ("default_subgraphs", first.default_subgraphs.map(Value::from)),
                ("subgraphs_setting", kind.subgraphs_setting.as_deref().map(Value::from)),
            ]);
            if are_alike {
                fields.extend(of_first);
            }
            let fusions = fusions(kind.instances[0]);
            if fusions.is_empty() {
                writer.field(&kind.name, &fields.into());
            } else {
                writer.mapping(&kind.name, |writer| {
                    for (key, value) in &fields {
                        writer.field(key, value);
                    }
                    writer.list("fuses", fusions);
                });
            }
            for &id in kind.instances.iter().filter(|_| !are_alike) {
                writer.field(&machine.devices[id].name, &figures(model, id).into());
            }
        }
    });
    let mut links = Vec::new();
    for (from, to, link @ Link { latency, bandwidth, power, is_concurrent }) in machine.links() {
        let both_ways = machine.link(to, from) == Some(link);
        // A link that is the same both ways is written once.
        if both_ways && from >= to {
            continue;
        }
        let from = machine.devices[from].name.as_str();
        let to = machine.devices[to].name.as_str();
        let mut fields = if both_ways {
            present([("between", Some(json!([from, to])))])
        } else {
            present([("from", Some(from.into())), ("to", Some(to.into()))])
        };
        fields.extend(present([
            ("latency", positive(*latency)),
            ("bandwidth", rate(*bandwidth)),
            ("power", power.map(Value::from)),
            ("concurrent", is_concurrent.then_some(true.into())),
        ]));
        links.push(fields.into());
    }
    writer.list("links", links);
}

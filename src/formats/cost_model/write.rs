//! Writes a machine as a cost model without rules, for scenarios whose ops all have explicit costs.

use opplace_solver::problem::{Device, Link, Machine};
use serde_json::{Map, Value, json};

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

pub fn write_machine(writer: &mut Writer, machine: &Machine) {
    writer.mapping("devices", |writer| {
        for instances in machine.devices.chunk_by(|a, b| a.kind == b.kind) {
            let Device { kind, memory, spill, launch, max_subgraphs, convert, power, counts_activations, .. } =
                &instances[0];
            let fields = present([
                ("host", (*kind == machine.devices[machine.host].kind).then_some(true.into())),
                ("count", (instances.len() > 1).then(|| instances.len().into())),
                ("memory", memory.map(Value::from)),
                ("count_activations", counts_activations.then_some(true.into())),
                ("spill", spill.and_then(rate)),
                ("launch", positive(*launch)),
                ("max_subgraphs", max_subgraphs.map(Value::from)),
                ("convert", positive(*convert)),
                ("power", power.map(Value::from)),
            ]);
            writer.field(kind, &fields.into());
        }
    });
    let mut links = Vec::new();
    for (from, to, link @ Link { latency, bandwidth, power }) in machine.links() {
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
        ]));
        links.push(fields.into());
    }
    writer.list("links", links);
}

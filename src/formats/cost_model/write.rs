//! Writes a machine as a cost model without rules, for scenarios whose ops all have explicit costs.

use opplace_solver::problem::{Device, Link, Machine};
use serde_json::{Map, Value, json};

use crate::formats::document::Writer;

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
    let links = machine.links().filter_map(|(from, to, link @ Link { latency, bandwidth, power })| {
        let ends = [from, to].map(|end| machine.devices[end].name.as_str());
        let both_ways = machine.link(to, from) == Some(link);
        let fields = present([
            ("between", both_ways.then(|| json!(ends))),
            ("from", (!both_ways).then(|| ends[0].into())),
            ("to", (!both_ways).then(|| ends[1].into())),
            ("latency", positive(*latency)),
            ("bandwidth", rate(*bandwidth)),
            ("power", power.map(Value::from)),
        ]);
        (!both_ways || from < to).then(|| fields.into())
    });
    writer.list("links", links);
}

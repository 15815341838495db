//! Where a module's TPU clusters run, and what TensorFlow's device names mean.

use opplace_graph::source::printable;
use serde_json::{Value, json};

use super::Table;
use crate::device::{Assignment, FullName, host_of};

/// Each cluster goes with what it is called.
pub fn assignments(clusters: &[(String, Assignment)]) -> String {
    let describe = |(name, assignment): &(String, Assignment)| {
        let mut table = Table::new(">><<>");
        table.row(&["replica", "core", "device", "host", "ordinal"]);
        for (replica, cores) in assignment.replicas.iter().enumerate() {
            for (core, &tpu) in cores.iter().enumerate() {
                let cells = [
                    replica.to_string(),
                    core.to_string(),
                    tpu.to_string(),
                    host_of(tpu).to_string(),
                    tpu.id.unwrap_or(0).to_string(),
                ];
                table.row(&cells.each_ref().map(String::as_str));
            }
        }
        format!("{} compiles on {}\n{table}", printable(name), assignment.compile_device)
    };
    if clusters.is_empty() {
        "no TPU clusters\n".into()
    } else {
        clusters.iter().map(describe).collect::<Vec<_>>().join("\n")
    }
}

pub fn assignments_json(clusters: &[(String, Assignment)]) -> Value {
    let core =
        |&tpu: &FullName| json!({"device": tpu.to_string(), "host": host_of(tpu).to_string(), "ordinal": tpu.id});
    let cluster = |(_, assignment): &(String, Assignment)| {
        let replicas: Vec<Vec<Value>> =
            assignment.replicas.iter().map(|cores| cores.iter().map(core).collect()).collect();
        json!({"compile_device": assignment.compile_device.to_string(), "replicas": replicas})
    };
    json!({"format": 1, "clusters": clusters.iter().map(cluster).collect::<Vec<_>>()})
}

/// One name in each of its two grammars, or how two full names go together. What is refused is null.
pub fn names_json(names: &[String]) -> Value {
    let shown = |name: Option<FullName>| name.map(|name| name.to_string());
    match names {
        [a, b] => {
            let both = FullName::parse(a).zip(FullName::parse(b));
            json!({
                "merged": shown(both.and_then(|(a, b)| a.merge(b))),
                "merged_softly": shown(both.and_then(|(a, b)| a.merge_softly(b))),
                "covers": both.map(|(a, b)| a.covers(b)),
                "compatible": both.map(|(a, b)| a.merge(b).is_some()),
            })
        }
        _ => json!({"full": shown(FullName::parse(&names[0])), "local": shown(FullName::parse_local(&names[0]))}),
    }
}

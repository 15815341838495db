//! A workload's split file: each device with its nodes.

use opplace_graph::ir::Module;
use opplace_solver::problem::Choices;
use serde_json::{Value, json};

use super::{ACCELERATOR, CORE};
use crate::cost::Annotation;

pub fn split_file(module: &Module, annotation: &Annotation, choices: &Choices) -> String {
    let machine = &annotation.problem.machine;
    let mut nodes = annotation.problem.machine.per_device(Vec::new());
    for (index, &op) in annotation.ops.entries() {
        nodes[choices[index].device].extend(module[op].name().parse::<i64>());
    }
    let of_kind = |kind: &str| -> Value {
        machine
            .devices
            .entries()
            .filter(|(_, device)| device.kind == kind)
            .map(|(id, _)| json!({"nodes": nodes[id]}))
            .collect()
    };
    format!("{}\n", json!({"fpgas": of_kind(ACCELERATOR), "cpus": of_kind(CORE)}))
}

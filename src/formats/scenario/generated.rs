//! Writes a generated graph as a scenario.

use std::path::Path;

use opplace_graph::source::{Diagnostic, Error, SourceFile};
use opplace_solver::problem::generate::{DEVICES, Family, GeneratedGraph, Node};
use serde_json::{Map, Value, json};

use crate::cost::CostModel;
use crate::formats::cost_model::{self, write_machine};
use crate::formats::document::{Document, Syntax, Writer};
use crate::settings::Override;

/// The most ops whose scenario is still within the limit on the size of text files.
pub const MAX_GENERATED_OPS: usize = 4_000_000;

/// The cost model of a generated graph, with the overrides applied.
fn cost_model_of(graph: &GeneratedGraph, overrides: &[Override]) -> Result<CostModel, Error> {
    let total_weights: u64 = graph.nodes.iter().map(|node| node.weights).sum();
    // The links are those of the classic model, under which schedulers such as HEFT are compared.
    let cost_model = json!({
        "parameters": {"total_weights": format!("{total_weights} B")},
        "devices": {"CPU": {"host": true, "power": "3 W"}, "GPU": {"power": "9 W"}, "TPU": {"power": "6 W"}},
        "links": [
            {"between": ["CPU", "GPU"], "latency": "60 us", "bandwidth": "8 GB/s", "power": "1 W", "concurrent": true},
            {"between": ["CPU", "TPU"], "latency": "120 us", "bandwidth": "3 GB/s", "power": "2 W", "concurrent": true},
        ],
    });
    let document = Document::of_value(&SourceFile::new("the generated cost model", ""), &cost_model);
    cost_model::read(document.root(), Path::new(""), overrides)
}

pub fn write_generated(
    family: Family,
    ops: usize,
    seed: u64,
    overrides: &[Override],
    syntax: Syntax,
    comment: &str,
) -> Result<String, Error> {
    if !(1..=MAX_GENERATED_OPS).contains(&ops) {
        return Err(
            Diagnostic::new(format!("a generated graph has from 1 to {MAX_GENERATED_OPS} ops, not {ops}")).into()
        );
    }
    let graph = GeneratedGraph::generate(family, ops, seed);
    let model = cost_model_of(&graph, overrides)?;
    let name = |node: usize| format!("{}{node}", graph.nodes[node].kind);
    let ty = |node: &Node| format!("tensor<{}xf32>", node.elements);
    let op = |(position, node): (usize, &Node)| {
        let inputs: Vec<String> = node.inputs.iter().copied().map(name).collect();
        let mut op = json!({"name": name(position), "op": node.kind, "inputs": inputs, "type": ty(node)});
        if node.weights > 0 {
            op["weights"] = node.weights.into();
        }
        let costs = DEVICES
            .iter()
            .zip(node.costs)
            .filter_map(|(device, cost)| Some(((*device).to_owned(), Value::from(cost?))));
        op["cost"] = costs.collect::<Map<_, _>>().into();
        op
    };
    let mut writer = Writer::new(syntax, comment);
    writer.mapping("cost_model", |writer| write_machine(writer, &model, |_| Vec::new()));
    writer.mapping("graph", |writer| {
        let nodes = graph.nodes.iter().enumerate();
        writer.list(
            "inputs",
            nodes
                .clone()
                .take(graph.input_count)
                .map(|(position, node)| json!({"name": name(position), "type": ty(node)})),
        );
        writer.list("ops", nodes.skip(graph.input_count).map(op));
        writer.field("outputs", &graph.outputs().map(name).collect());
    });
    Ok(writer.finish())
}

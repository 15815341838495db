//! The JSON of `place` and `verify`. Programs rely on these keys, so they are only ever added to.

use std::io::{Result, Write};

use serde::Serialize;
use serde_json::json;

use super::{Load, loads, notes, transfers};
use crate::pipeline::Placed;
use crate::solve::Stop;
use crate::verify::Finding;

const FORMAT: u32 = 1;

/// Writes an object with each key, and each item of a list, on a line of its own.
struct Lines<'a, W> {
    out: &'a mut W,
}

impl<'a, W: Write> Lines<'a, W> {
    fn start(out: &'a mut W) -> Result<Self> {
        write!(out, "{{\n  \"format\": {FORMAT}").map(|()| Self { out })
    }

    fn field(&mut self, key: &str, value: impl Serialize) -> Result<()> {
        write!(self.out, ",\n  \"{key}\": ")?;
        Ok(serde_json::to_writer(&mut *self.out, &value)?)
    }

    fn list(&mut self, key: &str, items: impl IntoIterator<Item: Serialize>) -> Result<()> {
        write!(self.out, ",\n  \"{key}\": [")?;
        let mut is_empty = true;
        for item in items {
            self.out.write_all(if std::mem::take(&mut is_empty) { b"\n    " } else { b",\n    " })?;
            serde_json::to_writer(&mut *self.out, &item)?;
        }
        self.out.write_all(if is_empty { b"]" } else { b"\n  ]" })
    }

    fn finish(self) -> Result<()> {
        self.out.write_all(b"\n}\n")
    }
}

#[derive(Serialize)]
struct OpEntry<'a> {
    name: &'a str,
    op: &'a str,
    device: &'a str,
    inference_type: &'a str,
    subgraph: &'a str,
    cost: f64,
}

#[derive(Serialize)]
struct SubgraphEntry<'a> {
    name: &'a str,
    device: &'a str,
    inference_type: &'a str,
    cost: f64,
}

#[derive(Serialize)]
struct TransferEntry<'a> {
    tensor: String,
    from: &'a str,
    to: &'a str,
    bytes: u64,
    cost: f64,
}

#[derive(Serialize)]
struct DeviceEntry<'a> {
    name: &'a str,
    #[serde(flatten)]
    load: Load,
}

pub fn placement_json(placed: &Placed, out: &mut impl Write) -> Result<()> {
    let Placed { program, solution, baselines, split } = placed;
    let (module, annotation, placement) = (&program.module, &program.annotation, &solution.placement);
    let (problem, terms) = (&annotation.problem, placement.breakdown(&annotation.problem));
    let device = |id| problem.machine.devices[id].name.as_str();
    let tensor = |id| module.value_name(annotation.values[id]).to_string();
    let mut json = Lines::start(out)?;
    json.field("objective", program.record.objective.name())?;
    json.field("cost", solution.cost)?;
    json.field("lower_bound", solution.lower_bound)?;
    json.field("optimal", solution.stop == Stop::Optimal)?;
    json.field("baselines", json!({"host": baselines.host, "greedy": baselines.greedy}))?;
    json.field("solver", json!({"method": solution.method, "stop": solution.stop.name()}))?;
    json.field("estimated", program.model.is_estimate)?;
    json.field(
        "breakdown",
        json!({"compute": terms.compute, "transfer": terms.transfer, "launch": terms.launch, "conversion": terms.conversion, "spill": terms.spill}),
    )?;
    json.list("notes", notes(program))?;
    json.list(
        "devices",
        problem
            .machine
            .devices
            .iter()
            .zip(loads(placed))
            .map(|(device, load)| DeviceEntry { name: &device.name, load }),
    )?;
    let ops = annotation.ops.entries().zip(placement.choices.iter()).map(|((index, &op), choice)| OpEntry {
        name: module[op].name(),
        op: module[op].written_kind(),
        device: device(choice.device),
        inference_type: choice.inference_type.name(),
        subgraph: &split.names[placement.subgraph_of[index]],
        cost: choice.cost,
    });
    json.list("ops", ops)?;
    let subgraphs = placement.subgraphs.entries().map(|(id, subgraph)| SubgraphEntry {
        name: &split.names[id],
        device: device(subgraph.target.0),
        inference_type: subgraph.target.1.name(),
        cost: split.costs[id],
    });
    json.list("subgraphs", subgraphs)?;
    let transfers = transfers(placed).into_iter().map(|each| TransferEntry {
        tensor: tensor(each.tensor),
        from: device(each.from),
        to: device(each.to),
        bytes: problem.tensors[each.tensor].bytes as u64,
        cost: each.cost,
    });
    json.list("transfers", transfers)?;
    let conversions = split.conversions.iter().map(|each| {
        let (op, device) = (module[each.op].kind.as_str(), device(placement.subgraphs[each.subgraph].target.0));
        json!({"tensor": tensor(each.tensor), "op": op, "device": device, "subgraph": split.names[each.subgraph].as_str(), "cost": each.cost})
    });
    json.list("conversions", conversions)?;
    json.list(
        "folded",
        annotation
            .folded
            .iter()
            .map(|&op| json!({"name": module[op].name().as_str(), "op": module[op].written_kind().as_str()})),
    )?;
    json.list("unpriced", annotation.unpriced.iter().map(|&op| module[annotation.ops[op]].name().as_str()))?;
    json.field("seconds", program.seconds.iter().copied().collect::<serde_json::Value>())?;
    json.finish()
}

pub fn findings_json(findings: &[Finding], out: &mut impl Write) -> Result<()> {
    let mut json = Lines::start(out)?;
    let entry = |each: &Finding| json!({"rule": each.rule as usize, "name": each.rule.name(), "op": each.op, "location": each.span.to_string(), "message": each.message});
    json.list("findings", findings.iter().map(entry))?;
    json.finish()
}

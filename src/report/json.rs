//! The JSON of `place`, `verify` and `bench`. Programs rely on these keys, so they are only ever added to.

use std::io::{Result, Write};

use foldhash::HashMap;
use opplace_graph::ir::{Attribute, keys};
use opplace_solver::problem::Breakdown;
use opplace_solver::solve::Point;
use serde::Serialize;
use serde_json::json;

use super::figures::{Usage, baselines, link_loads, stages, transfers, usages};
use super::json_lines::Lines;
use super::kernels::placed_kernels;
use super::{caveats, language, plan_notes};
use crate::analysis::bench::Series;
use crate::goal::{Objective, StatedGoal};
use crate::stages::{Plan, Priced};
use crate::verify::Finding;

/// One compute op of a [`Plan`].
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct PlacedOp<'a> {
    /// No other op has it.
    pub name: &'a str,
    /// Its kind, such as `tfl.conv_2d`.
    pub op: &'a str,
    /// The instance that it runs on, such as `GPU:1`.
    pub device: &'a str,
    /// `FLOAT`, `QUANTIZED_INT8`, `QUANTIZED_UINT8` or `HYBRID`.
    pub inference_type: &'a str,
    /// The name of the function that it is in.
    pub subgraph: &'a str,
    /// In microseconds, or under energy in microjoules, over all the times that it runs in one inference.
    pub cost: f64,
    /// When it starts, where the goal has a schedule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<f64>,
}

/// One subgraph of a [`Plan`]: ops that run together on one device.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct PlacedSubgraph<'a> {
    /// That of its function, such as `func_0_GPU_FLOAT`.
    pub name: &'a str,
    /// The instance that it runs on.
    pub device: &'a str,
    /// That of all its ops.
    pub inference_type: &'a str,
    /// That of its ops, launches and conversions, in the unit of [`PlacedOp::cost`].
    pub cost: f64,
    /// When it starts, where the goal has a schedule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<f64>,
    /// When it ends, where the goal has a schedule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<f64>,
}

#[derive(Serialize)]
struct TransferEntry<'a> {
    tensor: String,
    from: &'a str,
    to: &'a str,
    bytes: u64,
    cost: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<f64>,
}

#[derive(Serialize)]
struct DeviceEntry<'a> {
    name: &'a str,
    #[serde(flatten)]
    load: Usage,
}

pub fn placement_json(plan: &Plan, out: &mut (impl Write + Send)) -> Result<()> {
    let mut json = Lines::start(out)?;
    placement_fields(plan, &plan_notes(plan), &mut json)?;
    json.finish()
}

pub fn placement_fields(plan: &Plan, notes: &[String], json: &mut Lines<impl Write + Send>) -> Result<()> {
    // The first lists go straight out, while another core prepares the rest.
    let mut rest = Vec::new();
    let (first, second) = rayon::join(
        || verdict(plan, notes, json).and_then(|()| ops(plan, json)),
        || details(plan, &mut Lines { out: &mut rest }),
    );
    first?;
    second?;
    json.out.write_all(&rest)
}

/// The keys that every JSON about one plan starts with.
pub fn verdict(plan: &Plan, notes: &[String], json: &mut Lines<impl Write>) -> Result<()> {
    let Plan { priced, solution, .. } = plan;
    json.field("objective", priced.record.goal.objective.name())?;
    json.field("cost", solution.cost)?;
    json.field("lower_bound", solution.lower_bound)?;
    json.field("optimal", plan.is_proved_optimal())?;
    json.field("at_least", plan.is_at_least())?;
    json.field("caveats", caveats(plan))?;
    let baselines = baselines(plan).into_iter().map(|baseline| (baseline.key, baseline.cost));
    json.field("baselines", baselines.collect::<serde_json::Value>())?;
    json.field("solver", json!({"method": solution.method, "stop": solution.stop.name()}))?;
    json.field("estimated", priced.cost_model.is_estimate)?;
    json.list("notes", notes)
}

/// In the program's order.
pub fn placed_ops(plan: &Plan) -> impl Iterator<Item = PlacedOp<'_>> {
    let placement = plan.placement();
    let rates = plan.problem().rates();
    let starts = plan.outlined.schedule.as_ref().map(|schedule| schedule.op_starts(plan.problem(), placement));
    placement.choices.entries().map(move |(index, choice)| PlacedOp {
        name: plan.priced.op(index).name(),
        op: plan.priced.op(index).written_kind(),
        device: &plan.problem().machine.devices[choice.device].name,
        inference_type: choice.inference_type.name(),
        subgraph: &plan.outlined.names[placement.subgraph_of[index]],
        cost: plan.outlined.op_times[index] * rates.devices[choice.device],
        start: starts.as_ref().map(|starts| starts[index]),
    })
}

/// In running order.
pub fn placed_subgraphs(plan: &Plan) -> impl Iterator<Item = PlacedSubgraph<'_>> {
    let outlined = &plan.outlined;
    let schedule = outlined.schedule.as_ref();
    let rates = plan.problem().rates();
    plan.placement().subgraphs.entries().map(move |(id, subgraph)| {
        let (device, inference_type) = subgraph.target;
        PlacedSubgraph {
            name: &outlined.names[id],
            device: &plan.problem().machine.devices[device].name,
            inference_type: inference_type.name(),
            cost: outlined.costs[id] * rates.devices[device],
            start: schedule.map(|schedule| schedule.starts[id]),
            end: schedule.map(|schedule| schedule.end_of(id)),
        }
    })
}

fn ops(plan: &Plan, json: &mut Lines<impl Write>) -> Result<()> {
    json.list("ops", placed_ops(plan))?;
    json.list("subgraphs", placed_subgraphs(plan))
}

fn details(plan: &Plan, json: &mut Lines<impl Write>) -> Result<()> {
    let Priced { program, annotation, .. } = &plan.priced;
    let placement = plan.placement();
    let outlined = &plan.outlined;
    let problem = &annotation.problem;
    let rates = annotation.problem.rates();
    let terms = rates.breakdown(problem, placement);
    objective(plan, json)?;
    language::fields(plan, json)?;
    let device = |id| problem.machine.devices[id].name.as_str();
    let tensor = |id| program.value_name(annotation.values[id]).to_string();
    let scheduled = outlined.schedule.iter().flat_map(|schedule| &schedule.hops);
    let starts: HashMap<_, f64> = scheduled.map(|hop| ((hop.tensor, hop.to), hop.start)).collect();
    let transfers = transfers(plan).into_iter().map(|each| TransferEntry {
        start: starts.get(&(each.tensor, each.to)).copied(),
        tensor: tensor(each.tensor),
        from: device(each.from),
        to: device(each.to),
        bytes: plan.priced.units().tensor_bytes(problem.tensors[each.tensor].bytes).unwrap_or(0.0) as u64,
        cost: each.cost * rates.links[each.from][each.to],
    });
    json.list("transfers", transfers)?;
    let conversions = outlined.conversions.iter().map(|each| {
        let op = outlined.program[each.op].kind.as_str();
        let id = placement.subgraphs[each.subgraph].target.0;
        let cost = each.cost * rates.devices[id];
        let device = device(id);
        json!({
            "tensor": tensor(each.tensor), "op": op, "device": device,
            "subgraph": outlined.names[each.subgraph].as_str(), "cost": cost,
        })
    });
    json.list("conversions", conversions)?;
    let rewrites = annotation.chosen_rewrites(&placement.choices).map(|(index, rewrite)| {
        let op = &program[annotation.ops[index]];
        let names = rewrite.rewrites.names().collect::<Vec<_>>();
        json!({"name": op.name().as_str(), "op": op.kind.as_str(), "rewrites": names})
    });
    json.list("rewritten", rewrites)?;
    let folded = annotation.folded.iter().map(|&op| &program[op]);
    json.list("folded", folded.map(|op| json!({"name": op.name().as_str(), "op": op.written_kind().as_str()})))?;
    let absorbed = annotation.ops.iter().flat_map(|&op| {
        let names =
            program[op].get(&keys::ABSORBED).into_iter().flat_map(Attribute::items).filter_map(Attribute::as_text);
        names.map(move |name| json!({"name": name.as_str(), "by": program[op].name().as_str()}))
    });
    json.list("absorbed", absorbed)?;
    json.list("kernels", placed_kernels(plan))?;
    json.list(
        "sizes",
        plan.costs_by_size()
            .into_iter()
            .map(|(dims, cost)| json!({"dims": dims.0.iter().cloned().collect::<serde_json::Value>(), "cost": cost})),
    )?;
    json.list("unpriced", plan.unpriced_ops().iter().map(|&op| plan.priced.op(op).name().as_str()))?;
    let unknowns = &plan.priced.unknowns;
    json.list("bounded", unknowns.bounded.iter().map(|&value| program.value_name(value).to_string()))?;
    let trips = unknowns.trips.iter();
    json.list(
        "assumed_trips",
        trips.map(|each| json!({"op": &**program[each.op].name(), "trips": each.trips, "is_bound": each.is_bound})),
    )?;
    json.list(
        "devices",
        problem.machine.devices.iter().zip(usages(plan)).map(|(device, load)| DeviceEntry { name: &device.name, load }),
    )?;
    let residents = annotation.residents(&placement.choices);
    json.list("residents", residents.iter().map(|each| json!({"name": &*each.name, "device": &*each.device})))?;
    json.list("runtime_settings", plan.runtime_settings())?;
    let Breakdown { compute, transfer, conversion, launch, spill } = terms;
    json.field(
        "breakdown",
        json!({"compute": compute, "transfer": transfer, "launch": launch, "conversion": conversion, "spill": spill}),
    )?;
    json.field("seconds", plan.seconds)
}

/// What only some objectives have.
fn objective(plan: &Plan, json: &mut Lines<impl Write>) -> Result<()> {
    let problem = plan.problem();
    let placement = plan.placement();
    let StatedGoal { objective, contiguous, max_latency, .. } = plan.priced.record.goal;
    let name = |id| problem.machine.devices[id].name.as_str();
    if objective == Objective::Energy {
        json.field("latency", placement.breakdown(problem).total())?;
        json.field("max_latency", max_latency)?;
    }
    if objective == Objective::Throughput || problem.goal.counts_calls() {
        json.field("contiguous", contiguous)?;
    }
    if objective == Objective::Throughput {
        let stages = stages(plan);
        json.list(
            "stages",
            stages.iter().map(|(id, load)| {
                json!({
                    "device": name(*id), "load": load.total(), "compute": load.compute, "transfer": load.transfer,
                })
            }),
        )?;
        let links = link_loads(plan).into_iter();
        json.list("links", links.map(|link| json!({"from": name(link.from), "to": name(link.to), "load": link.load})))?;
        json.field("latency", placement.breakdown(problem).total())?;
        json.field(
            "bottleneck",
            stages.iter().find(|(_, load)| load.total() == plan.solution.cost).map(|(id, _)| name(*id)),
        )?;
    }
    let point = |point: &Point| {
        let devices: Vec<&str> = point.placement.choices.iter().map(|choice| name(choice.device)).collect();
        json!({"latency": point.latency, "energy": point.energy, "devices": devices})
    };
    if let Some(points) = &plan.trade_off {
        json.list("trade_off", points.iter().map(point))?;
    }
    Ok(())
}

pub fn bench_json(series: &[Series], out: &mut impl Write) -> Result<()> {
    let mut json = Lines::start(out)?;
    json.list("series", series)?;
    json.finish()
}

pub fn findings_json(findings: &[Finding], out: &mut impl Write) -> Result<()> {
    let mut json = Lines::start(out)?;
    let entry = |each: &Finding| {
        json!({
            "rule": each.rule as usize, "name": each.rule.name(), "op": each.op, "location": each.span.to_string(),
            "message": each.message,
        })
    };
    json.list("findings", findings.iter().map(entry))?;
    json.finish()
}

//! Rule 6: the costs that a program states are the ones that the cost model gives.

use opplace_arena::IdVec;
use opplace_graph::ir::{Module, OpId, keys};
use opplace_solver::problem::DeviceId;

use super::calls::describe;
use super::limits::memory_used;
use super::trace::Trace;
use super::{Findings, Rule, Terms, objective};
use crate::cost::CostModel;

/// A few roundings of an f32.
pub const PRECISION: f64 = 4.0 * f32::EPSILON as f64;

/// What each part of a program takes, over one inference.
pub struct Times {
    /// The launches and ops of each subgraph, and of each device.
    pub subgraphs: Vec<f64>,
    pub devices: IdVec<DeviceId, f64>,
    pub spills: IdVec<DeviceId, f64>,
    /// Each hop of each tensor once.
    pub hops: Vec<Hop>,
}

pub struct Hop {
    tensor: usize,
    pub from: DeviceId,
    pub to: DeviceId,
    pub time: f64,
}

impl Hop {
    pub fn of(
        module: &Module,
        trace: &Trace,
        model: &CostModel,
        tensor: usize,
        [from, to]: [DeviceId; 2],
    ) -> Option<Self> {
        let moved = &trace.tensors[tensor];
        let link = model.machine.link(from, to)?;
        Some(Self {
            tensor,
            from,
            to,
            time: moved.frequency * (link.latency + module[moved.value].ty.bytes()? / link.bandwidth),
        })
    }

    /// The hops that take a tensor to a device.
    pub fn route(
        module: &Module,
        trace: &Trace,
        model: &CostModel,
        tensor: usize,
        to: DeviceId,
    ) -> impl Iterator<Item = Self> {
        let from = trace.tensors[tensor].device;
        let host = model.machine.host;
        let via = if from == to || model.machine.link(from, to).is_some() { to } else { host };
        [[from, via], [via, to]].into_iter().filter_map(move |ends| Self::of(module, trace, model, tensor, ends))
    }
}

pub fn check(trace: &Trace, prices: &[f64], model: &CostModel, terms: &Terms, findings: &mut Findings) {
    let module = findings.module;
    let devices = &model.machine.devices;
    let mut times = Times {
        subgraphs: trace
            .subgraphs
            .iter()
            .map(|each| each.place.frequency * devices[each.place.device].launch)
            .collect(),
        devices: model.machine.per_device(0.0),
        spills: model.machine.per_device(0.0),
        hops: trace
            .crossings
            .iter()
            .flat_map(|&(tensor, to, _)| Hop::route(module, trace, model, tensor, to))
            .collect(),
    };
    times.hops.sort_unstable_by_key(|hop| (hop.tensor, hop.from, hop.to));
    times.hops.dedup_by_key(|hop| (hop.tensor, hop.from, hop.to));
    for (each, launch) in trace.subgraphs.iter().zip(&times.subgraphs) {
        times.devices[each.place.device] += launch;
    }
    for (run, price) in trace.runs.iter().zip(prices) {
        let cost = price * run.place.frequency;
        compare(run.op, module[run.op].number(&keys::COST), cost, findings);
        if let Some(subgraph) = run.place.subgraph {
            times.subgraphs[subgraph as usize] += cost;
        }
        times.devices[run.place.device] += cost;
    }
    for (each, &cost) in trace.subgraphs.iter().zip(&times.subgraphs) {
        compare(each.function, module[each.function].number(&keys::COST), cost, findings);
    }
    if devices.iter().any(|device| device.spill.is_some()) {
        let held = memory_used(module, trace, model);
        let spill = |id: DeviceId| Some((held[id] - devices[id].memory?).max(0.0) / devices[id].spill?);
        times.spills = devices.ids().map(|id| spill(id).unwrap_or(0.0)).collect();
    }
    let total = objective::total(trace, &times, model, &terms.goal, findings);
    compare(module.root, terms.cost.filter(|_| !total.is_nan()), total, findings);
    let moving: f64 = times.hops.iter().map(|hop| hop.time).sum();
    let shown: f64 = trace.transfers.iter().filter_map(|&op| module[op].number(&keys::COST)).sum();
    if let Some(&first) = trace.transfers.first().filter(|_| (shown - moving).abs() > PRECISION * moving) {
        let message = format!(
            "the transfers that are shown cost {}, but those that are needed cost {}",
            shown as f32, moving as f32
        );
        findings.add(Rule::Costs, first, message);
    }
}

fn compare(op: OpId, stated: Option<f64>, cost: f64, findings: &mut Findings) {
    if let Some(stated) =
        stated.filter(|&stated| !((stated - cost).abs() <= PRECISION * cost || stated as f32 == cost as f32))
    {
        let what = if op == findings.module.root { "the program".into() } else { describe(&findings.module[op]) };
        findings.add(Rule::Costs, op, format!("{what} states a cost of {}, but costs {}", stated as f32, cost as f32));
    }
}

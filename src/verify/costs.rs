//! Rule 6: the costs that a program states are the ones that the cost model gives.

use opplace_arena::IdVec;
use opplace_graph::ir::{Module, OpId, keys};
use opplace_solver::problem::{DeviceId, Machine};

use super::limits::memory_used;
use super::trace::Trace;
use super::{Findings, Rule, Terms, describe, objective, transfers};
use crate::cost::CostModel;

/// A few roundings of an f32.
pub const PRECISION: f64 = 4.0 * f32::EPSILON as f64;

/// What each part of a program takes, over one inference.
pub struct Times {
    /// The launches and ops of each subgraph.
    pub subgraphs: Vec<f64>,
    /// The launches and ops of each device.
    pub devices: IdVec<DeviceId, f64>,
    /// Streaming the weights that do not fit on each device.
    pub spills: IdVec<DeviceId, f64>,
    /// Each hop of each tensor once.
    pub hops: Vec<Hop>,
}

/// A tensor's passage over one link.
pub struct Hop {
    pub tensor: usize,
    pub from: DeviceId,
    pub to: DeviceId,
    /// Over one inference.
    pub time: f64,
}

/// Works out the hops of a trace's tensors.
#[derive(Clone, Copy)]
pub struct Router<'a> {
    pub module: &'a Module,
    pub trace: &'a Trace,
    pub machine: &'a Machine,
}

impl Router<'_> {
    /// `None` where the devices have no link, as a device has none to itself, or the tensor's size is unknown.
    pub fn hop(self, tensor: usize, from: DeviceId, to: DeviceId) -> Option<Hop> {
        let moved = &self.trace.tensors[tensor];
        let link = self.machine.link(from, to)?;
        let bytes = self.module[moved.value].ty.bytes()?;
        Some(Hop { tensor, from, to, time: moved.frequency * (link.latency + bytes / link.bandwidth) })
    }

    /// The hops that take a tensor to a device: straight there if there is a link, and else through the host.
    pub fn route(self, tensor: usize, to: DeviceId) -> impl Iterator<Item = Hop> {
        let from = self.trace.tensors[tensor].device;
        let via = if from == to || self.machine.link(from, to).is_some() { to } else { self.machine.host };
        [self.hop(tensor, from, via), self.hop(tensor, via, to)].into_iter().flatten()
    }

    /// The hops that the program needs. Readers on one device share them.
    fn needed_hops(self) -> Vec<Hop> {
        let mut hops = Vec::new();
        for crossing in &self.trace.crossings {
            hops.extend(self.route(crossing.tensor, crossing.to));
        }
        hops.sort_unstable_by_key(|hop| (hop.tensor, hop.from, hop.to));
        hops.dedup_by_key(|hop| (hop.tensor, hop.from, hop.to));
        hops
    }
}

/// `prices` has the time of one run of each step.
pub fn check(trace: &Trace, prices: &[f64], model: &CostModel, terms: &Terms, findings: &mut Findings) {
    let module = findings.module;
    let machine = &model.machine;
    let router = Router { module, trace, machine };
    let mut times = Times {
        subgraphs: Vec::with_capacity(trace.subgraphs.len()),
        devices: machine.per_device(0.0),
        spills: spills(module, trace, model, terms),
        hops: router.needed_hops(),
    };
    for subgraph in &trace.subgraphs {
        let launches = subgraph.place.frequency * machine.devices[subgraph.place.device].launch;
        times.subgraphs.push(launches);
        times.devices[subgraph.place.device] += launches;
    }
    for (step, price) in trace.steps.iter().zip(prices) {
        let cost = price * step.place.frequency;
        compare(step.op, module[step.op].number(&keys::COST), cost, findings);
        if let Some(subgraph) = step.place.subgraph {
            times.subgraphs[subgraph as usize] += cost;
        }
        times.devices[step.place.device] += cost;
    }
    for (subgraph, &cost) in trace.subgraphs.iter().zip(&times.subgraphs) {
        compare(subgraph.function, module[subgraph.function].number(&keys::COST), cost, findings);
    }
    let total = objective::total(router, &times, terms.goal, findings);
    if !total.is_nan() {
        compare(module.root, terms.cost, total, findings);
    }
    transfers::check_costs(trace, &times.hops, findings);
}

fn spills(module: &Module, trace: &Trace, model: &CostModel, terms: &Terms) -> IdVec<DeviceId, f64> {
    let devices = &model.machine.devices;
    let mut spills = model.machine.per_device(0.0);
    if devices.iter().all(|device| device.spill.is_none()) {
        return spills;
    }
    let held = memory_used(module, trace, model, terms);
    // A language model streams them again in each pass.
    let passes = trace.steps.first().filter(|_| terms.runtime.is_some()).map_or(1.0, |step| step.place.frequency);
    for (id, device) in devices.entries() {
        if let (Some(memory), Some(bandwidth)) = (device.memory, device.spill) {
            spills[id] = passes * (held[id] - memory).max(0.0) / bandwidth;
        }
    }
    spills
}

/// Reports an op whose stated cost is not the right one.
pub fn compare(op: OpId, stated: Option<f64>, cost: f64, findings: &mut Findings) {
    let Some(stated) = stated else { return };
    if (stated - cost).abs() <= PRECISION * cost || stated as f32 == cost as f32 {
        return;
    }
    let what = if op == findings.module.root { "the program".into() } else { describe(&findings.module[op]) };
    findings.add(Rule::Costs, op, format!("{what} states a cost of {}, but costs {}", stated as f32, cost as f32));
}

//! What a program costs under its objective, and rule 12: it keeps its schedule, the order of its stages, and its limit
//! on latency.

use foldhash::HashSet;
use opplace_arena::{IdVec, Lists};
use opplace_graph::ir::keys;
use opplace_solver::problem::{DeviceId, Goal};

use super::calls::describe;
use super::costs::{Hop, PRECISION, Times};
use super::trace::Trace;
use super::{Findings, Rule};
use crate::cost::CostModel;

pub fn total(trace: &Trace, times: &Times, model: &CostModel, goal: &Goal, findings: &mut Findings) -> f64 {
    let machine = &model.machine;
    let mut busy = times.spills.clone();
    for (busy, time) in busy.iter_mut().zip(times.devices.iter()) {
        *busy += time;
    }
    let latency = busy.iter().sum::<f64>() + times.hops.iter().map(|hop| hop.time).sum::<f64>();
    if let Some(limit) = goal.max_latency().filter(|limit| latency > limit * (1.0 + PRECISION)) {
        findings.add(
            Rule::Objective,
            findings.module.root,
            format!("the program takes {} us, over its limit of {limit}", latency as f32),
        );
    }
    match goal {
        Goal::Makespan | Goal::Calls { .. } => replay(trace, times, model, goal, findings),
        Goal::Energy { .. } => {
            let links = times
                .hops
                .iter()
                .map(|hop| machine.link(hop.from, hop.to).and_then(|link| link.power).unwrap_or(0.0) * hop.time);
            machine.devices.entries().map(|(id, device)| device.power.unwrap_or(0.0) * busy[id]).chain(links).sum()
        }
        Goal::Throughput { .. } => {
            for &Hop { from, to, time, .. } in &times.hops {
                for end in [from, to].into_iter().filter(|&end| end != machine.host) {
                    busy[end] += time;
                }
            }
            busy.iter().copied().fold(0.0, f64::max)
        }
        _ => latency,
    }
}

/// The devices of a pipeline can be put in an order, and a workload's accelerator has one call.
pub fn check_stages(trace: &Trace, goal: &Goal, findings: &mut Findings) {
    let module = findings.module;
    if goal.counts_calls() {
        let mut seen = HashSet::default();
        for again in
            trace.subgraphs.iter().filter(|each| each.place.device != trace.host && !seen.insert(each.place.device))
        {
            let message = format!(
                "{} is a second call of {}",
                describe(&module[again.function]),
                trace.devices[again.place.device]
            );
            findings.add(Rule::Objective, again.function, message);
        }
        return;
    }
    let forward = waits(trace).filter(|&(_, run)| !module[trace.runs[run].op].has(&keys::BACKWARD));
    let device = |run: usize| trace.runs[run].place.device;
    let edges: Vec<_> = forward.filter(|&(before, run)| device(before) != device(run)).collect();
    let order =
        Lists::from_pairs(trace.devices.len(), edges.iter().map(|&(before, run)| (device(run), device(before))))
            .topological_order();
    if let Some(&(before, run)) =
        edges.iter().rfind(|(before, run)| ![before, run].iter().any(|&&run| order.contains(&device(run))))
    {
        let [first, second] = [before, run]
            .map(|run| format!("{} on {}", module[trace.runs[run].op].describe(), trace.devices[device(run)]));
        findings.add(
            Rule::Objective,
            trace.runs[run].op,
            format!("the devices form no line of stages, where {second} waits for {first}"),
        );
    }
}

/// Each run with one that it waits for, that one first: for a tensor, or for effects that could touch any state.
fn waits(trace: &Trace) -> impl Iterator<Item = (usize, usize)> {
    let mut pairs = Vec::new();
    let mut since = Vec::<usize>::new();
    let mut unknown = None;
    for (run, effect) in &trace.effects {
        let earlier = unknown.into_iter().chain(since.iter().copied().filter(|_| effect.resource.is_none()));
        pairs.extend(
            earlier.filter(|&before| trace.runs[before].entry == trace.runs[*run].entry).map(|before| (before, *run)),
        );
        if effect.resource.is_none() {
            unknown = Some(*run);
            since = Vec::new();
        } else {
            since.push(*run);
        }
    }
    trace.reads.iter().filter_map(|&(tensor, run)| trace.tensors[tensor].maker.zip(run)).chain(pairs)
}

/// Runs the outermost subgraphs in the program's order, each at its stated start or else as early as it can.
fn replay(trace: &Trace, times: &Times, model: &CostModel, goal: &Goal, findings: &mut Findings) -> f64 {
    let module = findings.module;
    let count = trace.subgraphs.len();
    let outer = |run: usize| {
        let outermost =
            std::iter::successors(Some(run), |&inner| trace.runs[inner].place.body.map(|(owner, _)| owner)).last()?;
        trace.runs[outermost].place.subgraph.map(|subgraph| subgraph as usize)
    };
    let is_loose = |&run: &usize| {
        outer(run).is_none_or(|outer| trace.subgraphs[outer].place.device != trace.runs[run].place.device)
    };
    if let Some(run) = (0..trace.runs.len()).find(is_loose) {
        let op = trace.runs[run].op;
        findings.add(
            Rule::Objective,
            op,
            format!(
                "{} is not within a subgraph of its own device, so it has no place in a schedule",
                describe(&module[op])
            ),
        );
        return f64::NAN;
    }
    let outer = |run: usize| outer(run).expect("none is loose");
    let travel =
        |tensor: usize, to: DeviceId| Hop::route(module, trace, model, tensor, to).map(|hop| hop.time).sum::<f64>();
    let mut durations = vec![0.0; count];
    let mut spills = times.spills.clone();
    for (index, subgraph) in trace.subgraphs.iter().enumerate() {
        durations[subgraph.place.body.map_or(index, |(owner, _)| outer(owner))] +=
            times.subgraphs[index] + std::mem::take(&mut spills[subgraph.place.device]);
    }
    let mut needs: Vec<_> = waits(trace).map(|(before, run)| (outer(run), (Some(outer(before)), 0.0))).collect();
    let mut paid = HashSet::default();
    for (tensor, reader) in trace.reads.iter().filter_map(|&(tensor, run)| Some((tensor, outer(run?)))) {
        let maker = trace.tensors[tensor].maker.map(outer);
        let device = |subgraph: usize| trace.subgraphs[subgraph].place.device;
        if !goal.counts_calls() {
            needs.push((reader, (maker, travel(tensor, device(reader)))));
        } else if maker != Some(reader) {
            // A workload's call is busy while its tensors move.
            for end in maker.into_iter().chain([reader]).filter(|&end| paid.insert((tensor, end))) {
                durations[end] +=
                    Hop::of(module, trace, model, tensor, [trace.host, device(end)]).map_or(0.0, |hop| hop.time);
            }
        }
    }
    let needs = Lists::from_pairs(count, needs.into_iter().filter(|(own, (other, _))| Some(*own) != *other));
    let mut ends = vec![0.0; count];
    let mut free = IdVec::<DeviceId, f64>::filled(0.0, trace.devices.len());
    for (index, subgraph) in trace.subgraphs.iter().enumerate().filter(|(_, subgraph)| subgraph.place.body.is_none()) {
        let arrival = needs[index]
            .iter()
            .map(|&(other, delay)| other.map_or(0.0, |other| ends[other]) + delay)
            .fold(0.0, f64::max);
        let device = subgraph.place.device;
        let function = &module[subgraph.function];
        let earliest = if goal.counts_calls() { arrival } else { arrival.max(free[device]) };
        let start = function.number(&keys::START).unwrap_or(earliest);
        if start.is_nan() || start < earliest * (1.0 - PRECISION) {
            let cause = if earliest == arrival {
                "all that it waits for has arrived".into()
            } else {
                format!("{} is free", trace.devices[device])
            };
            findings.add(
                Rule::Objective,
                subgraph.function,
                format!("{} starts at {}, before {cause} at {}", describe(function), start as f32, earliest as f32),
            );
        }
        ends[index] = start + durations[index];
        free[device] = ends[index];
    }
    let outputs = trace.reads.iter().filter(|(_, run)| run.is_none());
    let delivered =
        outputs.filter_map(|&(tensor, _)| Some(ends[outer(trace.tensors[tensor].maker?)] + travel(tensor, trace.host)));
    delivered.chain(ends.iter().copied()).fold(0.0, f64::max)
}

//! Rule 4: pins, colocation, resources, memory and `max_subgraphs`.

use foldhash::{HashMap, HashSet};
use opplace_arena::{Id, IdVec};
use opplace_graph::ir::{Attribute, Module, Type, ValueId, keys};
use opplace_graph::source::{Text, plural};
use opplace_solver::problem::DeviceId;

use super::calls::describe;
use super::trace::{Run, Trace};
use super::{Findings, Rule, Terms, activations};
use crate::cost::{Constraints, CostModel, Named, OpNames};
use crate::device::DeviceName;

pub fn check(trace: &Trace, terms: &Terms, findings: &mut Findings) {
    let mut first_users = HashMap::default();
    for (run, resource) in
        trace.effects.iter().filter_map(|(run, effect)| Some((&trace.runs[*run], effect.resource.as_ref()?)))
    {
        check_together(
            trace,
            first_users.entry(resource).or_insert(run),
            run,
            || format!("both use the resource `{resource}`"),
            findings,
        );
    }
    if !terms.constraints.is_empty() {
        check_constraints(trace, terms.constraints, findings);
    }
    if let Some(model) = terms.model {
        check_devices(trace, model, findings);
    }
}

fn check_together(trace: &Trace, first: &Run, run: &Run, why: impl Fn() -> String, findings: &mut Findings) {
    if first.place.device != run.place.device {
        let [first_place, place] = [first, run]
            .map(|run| format!("{} is on {}", findings.module[run.op].describe(), trace.devices[run.place.device]));
        findings.add(Rule::Constraints, run.op, format!("{place} and {first_place}, but {}", why()));
    }
}

fn check_constraints(trace: &Trace, constraints: &Constraints, findings: &mut Findings) {
    let module = findings.module;
    let runs: Vec<&Run> = trace.runs.iter().filter(|run| !module[run.op].has(&keys::CONVERSION)).collect();
    let names = OpNames::new(runs.iter().map(|run| module[run.op].name().as_str()).collect());
    let select = |wanted: &Named, findings: &mut Findings| {
        let selected: Vec<&Run> = names.select(&wanted.pattern).into_iter().map(|position| runs[position]).collect();
        if selected.is_empty() {
            findings.add(
                Rule::Constraints,
                module.root,
                format!("a constraint names `{}`, and no such op runs", wanted.pattern.text()),
            );
        }
        selected
    };
    for pin in &constraints.pins {
        for run in select(&pin.ops, findings) {
            let device = &trace.devices[run.place.device];
            if !DeviceName::parse(device).is_among(&pin.device) {
                findings.add(
                    Rule::Constraints,
                    run.op,
                    format!("{} is on {device}, but is pinned to {}", module[run.op].describe(), pin.device),
                );
            }
        }
    }
    for colocation in &constraints.colocations {
        let members: Vec<&Run> = colocation.members.iter().flat_map(|member| select(member, findings)).collect();
        for run in members.iter() {
            check_together(trace, members[0], run, || "they are colocated".into(), findings);
        }
    }
}

/// What counts against each device's `memory`. The copies that splitting makes of a constant keep its name, and count
/// once.
pub fn memory_used(module: &Module, trace: &Trace, model: &CostModel) -> IdVec<DeviceId, f64> {
    let mut held = IdVec::filled(0.0, trace.devices.len());
    for run in &trace.runs {
        held[run.place.device] += module[run.op].number(&keys::WEIGHTS).unwrap_or(0.0);
    }
    let mut counted = HashSet::default();
    let mut count = |identity: Result<(&Text, usize), ValueId>, ty: &Type, device: DeviceId| {
        if counted.insert((identity.map(|(name, position)| (name.clone(), position)), ty.clone(), device)) {
            held[device] += ty.bytes().unwrap_or(0.0);
        }
    };
    // A rewritten op counts the weights that it was written with, and not those that the rewrite made.
    for &(weight, device) in &trace.weight_reads {
        let maker = module.defining_op(weight).map(|op| &module[op]);
        if !maker.is_some_and(|op| op.has(&keys::REWRITES)) {
            let named = maker.and_then(|op| Some((op.location.name.as_ref()?, weight.index() - op.result().index())));
            count(named.ok_or(weight), &module[weight].ty, device);
        }
    }
    for run in &trace.runs {
        for entry in module[run.op].attributes.get(&keys::DISPLACED).map_or(&[][..], Attribute::items) {
            if let [Attribute::String(name), Attribute::Integer(position, _), Attribute::Type(ty)] = entry.items() {
                count(Ok((name, *position as usize)), ty, run.place.device);
            }
        }
    }
    if model.machine.counts_activations() {
        let peaks = activations::peaks(module, trace);
        for (id, _) in model.machine.devices.entries().filter(|(_, device)| device.counts_activations) {
            held[id] += peaks[id];
        }
    }
    held
}

fn check_devices(trace: &Trace, model: &CostModel, findings: &mut Findings) {
    let module = findings.module;
    let held =
        model.machine.devices.iter().any(|device| device.memory.is_some()).then(|| memory_used(module, trace, model));
    for (id, device) in model.machine.devices.entries() {
        let name = &device.name;
        let kind = model.kind(id);
        // Sums of fractions of a byte differ by their order.
        if let (Some(memory), None, Some(held)) = (device.memory, device.spill, &held)
            && held[id] > memory * (1.0 + 1e-12)
        {
            let op = trace.runs.iter().rfind(|run| run.place.device == id).map_or(module.root, |run| run.op);
            let message = format!(
                "with {}, {name} holds {} bytes, but its `memory` is {memory}",
                describe(&module[op]),
                held[id]
            );
            findings.add(Rule::Constraints, op, message).cause =
                kind.memory_span.clone().map(|span| (span, "the limit is here".into()));
        }
        let subgraphs = trace.subgraphs.iter().filter(|subgraph| subgraph.place.device == id);
        if let Some((cap, extra)) = device.max_subgraphs.and_then(|cap| Some((cap, subgraphs.clone().nth(cap)?))) {
            let count = plural(subgraphs.count(), "subgraph");
            let message = format!(
                "with {}, {name} has {count}, but its `max_subgraphs` is {cap}",
                describe(&module[extra.function])
            );
            findings.add(Rule::Constraints, extra.function, message).cause =
                kind.max_subgraphs_span.clone().map(|span| (span, "the limit is here".into()));
        }
    }
}

//! Rule 4: pins, colocation, resources, memory and `max_subgraphs`.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use opplace_arena::{Id, IdVec};
use opplace_graph::ir::{Attribute, Module, Type, ValueId, keys};
use opplace_graph::ops::weight_bytes;
use opplace_graph::source::{Span, Text, plural};
use opplace_solver::problem::DeviceId;

use super::trace::{Step, Trace, WeightRead};
use super::{Findings, Rule, Terms, activations, describe, layers};
use crate::cost::{CostModel, Ends, Format, Named, OpNames, PinRule, Port, resource_bytes};
use crate::device::DeviceName;

/// Sums of fractions of a byte differ by their order, by up to this share.
const MEMORY_PRECISION: f64 = 1e-12;

pub fn check(trace: &Trace, terms: &Terms, findings: &mut Findings) {
    let mut first_users = HashMap::default();
    for access in &trace.accesses {
        let Some(resource) = &access.effect.resource else { continue };
        let step = &trace.steps[access.step];
        let first = *first_users.entry(resource).or_insert(step);
        check_together(trace, first, step, || format!("both use the resource `{resource}`"), findings);
    }
    if !terms.constraints.is_empty() {
        check_constraints(trace, terms, findings);
    }
    if let Some(model) = terms.model {
        check_devices(trace, model, terms, findings);
    }
}

fn check_together(trace: &Trace, first: &Step, step: &Step, why: impl Fn() -> String, findings: &mut Findings) {
    if first.place.device != step.place.device {
        let module = findings.module;
        let place = |step: &Step| format!("{} is on {}", module[step.op].describe(), trace.devices[step.place.device]);
        findings.add(Rule::Constraints, step.op, format!("{} and {}, but {}", place(step), place(first), why()));
    }
}

fn check_constraints(trace: &Trace, terms: &Terms, findings: &mut Findings) {
    let module = findings.module;
    let constraints = terms.constraints;
    let steps: Vec<&Step> = trace.steps.iter().filter(|step| !module[step.op].has(&keys::CONVERSION)).collect();
    let names = OpNames::new(steps.iter().map(|step| module[step.op].name().as_str()).collect());
    let select = |wanted: &Named, findings: &mut Findings| {
        let selected: Vec<&Step> = names.select(&wanted.pattern).into_iter().map(|position| steps[position]).collect();
        if selected.is_empty() {
            let message = format!("a constraint names `{}`, and no such op runs", wanted.pattern.text());
            findings.add(Rule::Constraints, module.root, message);
        }
        selected
    };
    let ends = match terms.original {
        Some((_, original)) => Ends::of(original),
        None => Ends::of_placed(module, terms.residents),
    };
    let homes = terms.homes();
    for pin in &constraints.pins {
        if names.select(&pin.ops.pattern).is_empty() && check_pinned_ends(trace, &ends, &homes, pin, findings) {
            continue;
        }
        for step in select(&pin.ops, findings) {
            let device = &trace.devices[step.place.device];
            if !DeviceName::parse(device).is_among(&pin.device) {
                let message = format!("{} is on {device}, but is pinned to {}", module[step.op].describe(), pin.device);
                findings.add(Rule::Constraints, step.op, message);
            }
        }
    }
    for colocation in &constraints.colocations {
        let members: Vec<&Step> = colocation.members.iter().flat_map(|member| select(member, findings)).collect();
        for step in &members {
            check_together(trace, members[0], step, || "they are colocated".into(), findings);
        }
    }
}

/// Checks a pin against the inputs and outputs that it names, and says whether there are any.
fn check_pinned_ends(
    trace: &Trace,
    ends: &Ends,
    homes: &HashMap<&Port, &Text>,
    pin: &PinRule,
    findings: &mut Findings,
) -> bool {
    let named = ends.select(&pin.ops.pattern);
    for end in &named {
        let device = homes.get(&end.port).copied().unwrap_or(&trace.devices[trace.host]);
        if !DeviceName::parse(device).is_among(&pin.device) {
            let message = format!("`{}` lives on {device}, but is pinned to {}", end.name, pin.device);
            findings.add(Rule::Constraints, findings.module.root, message);
        }
    }
    !named.is_empty()
}

/// What tells one weight from another. The copies that splitting makes of a constant keep its name, and count once.
#[derive(PartialEq, Eq, Hash)]
enum Weight<'a> {
    Named { op: &'a Text, result: usize },
    Unnamed(ValueId),
}

impl<'a> Weight<'a> {
    fn of(module: &'a Module, value: ValueId) -> Self {
        if let Some(maker) = module.defining_op(value)
            && let Some(name) = &module[maker].location.name
        {
            Self::Named { op: name, result: value.index() - module[maker].result().index() }
        } else {
            Self::Unnamed(value)
        }
    }
}

/// What counts against each device's `memory`.
pub fn memory_used<'a>(module: &'a Module, trace: &Trace, model: &CostModel, terms: &Terms) -> IdVec<DeviceId, f64> {
    let mut held = IdVec::filled(0.0, trace.devices.len());
    for step in &trace.steps {
        held[step.place.device] += module[step.op].number(&keys::WEIGHTS).unwrap_or(0.0);
    }
    let mut counted = HashSet::default();
    let mut count = |weight: Weight<'a>, ty: &'a Type, bytes: f64, device: DeviceId| {
        if counted.insert((weight, ty, device)) {
            held[device] += bytes;
        }
    };
    // A rewritten op counts the weights that it was written with, and not those that the rewrite made.
    for &WeightRead { weight, device } in &trace.weight_reads {
        if !module.defining_op(weight).is_some_and(|maker| module[maker].has(&keys::REWRITES)) {
            count(Weight::of(module, weight), &module[weight].ty, weight_bytes(module, weight), device);
        }
    }
    for step in &trace.steps {
        let Some(displaced) = module[step.op].attributes.get(&keys::DISPLACED) else { continue };
        for entry in displaced.items() {
            if let [Attribute::String(op), Attribute::Integer(result, _), Attribute::Type(ty), held @ ..] =
                entry.items()
            {
                let bytes = held.first().and_then(Attribute::as_number).or(ty.bytes()).unwrap_or(0.0);
                count(Weight::Named { op, result: *result as usize }, ty, bytes, step.place.device);
            }
        }
    }
    if model.format != Format::One {
        add_state(module, trace, &mut held);
    }
    if model.machine.counts_activations() {
        let peaks =
            if terms.runtime.is_some() { layers::buffers(module, trace) } else { activations::peaks(module, trace) };
        for (id, device) in model.machine.devices.entries() {
            if device.counts_activations {
                held[id] += peaks[id];
            }
        }
    }
    held
}

/// Adds the variables behind handles, and the inputs and outputs that live away from the host.
fn add_state(module: &Module, trace: &Trace, held: &mut IdVec<DeviceId, f64>) {
    let mut variables = BTreeMap::new();
    for access in &trace.accesses {
        let Some(resource) = &access.effect.resource else { continue };
        let step = &trace.steps[access.step];
        let bytes = variables.entry((resource, step.place.device)).or_insert(0.0);
        *bytes = resource_bytes(module, step.op).max(*bytes);
    }
    for ((_, device), bytes) in variables {
        held[device] += bytes;
    }
    for tensor in &trace.tensors {
        if let Some(home) = tensor.home {
            held[home] += module[tensor.value].ty.bytes().unwrap_or(0.0);
        }
    }
}

fn check_devices(trace: &Trace, model: &CostModel, terms: &Terms, findings: &mut Findings) {
    let module = findings.module;
    let devices = &model.machine.devices;
    let has_limits = devices.iter().any(|device| device.memory.is_some());
    let held = if has_limits { memory_used(module, trace, model, terms) } else { model.machine.per_device(0.0) };
    let cause = |limit: &Option<Span>| limit.clone().map(|span| (span, "the limit is here".into()));
    for (id, device) in devices.entries() {
        let name = &device.name;
        let instance = &model.instances[id];
        if let Some(memory) = device.memory
            && device.spill.is_none()
            && held[id] > memory * (1.0 + MEMORY_PRECISION)
        {
            let op = trace.steps.iter().rfind(|step| step.place.device == id).map_or(module.root, |step| step.op);
            let last = describe(&module[op]);
            let limit = if device.reserve > 0.0 { "`memory` less `reserve`" } else { "`memory`" };
            let message = format!("with {last}, {name} holds {} bytes, but its {limit} is {memory}", held[id]);
            findings.add(Rule::Constraints, op, message).cause = cause(&instance.memory_span);
        }
        let subgraphs = trace.subgraphs.iter().filter(|subgraph| subgraph.place.device == id);
        if let Some(cap) = device.max_subgraphs
            && let Some(extra) = subgraphs.clone().nth(cap)
        {
            let count = plural(subgraphs.count(), "subgraph");
            let function = describe(&module[extra.function]);
            let message = format!("with {function}, {name} has {count}, but its `max_subgraphs` is {cap}");
            findings.add(Rule::Constraints, extra.function, message).cause = cause(&instance.max_subgraphs_span);
        }
    }
}

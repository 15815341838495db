//! Rule 13: a language model's layers lie as its runtime can have them. Also the buffers that such a runtime keeps.

use std::collections::BTreeMap;

use opplace_arena::{Id, IdVec};
use opplace_graph::ir::{Attribute, Module, keys};
use opplace_solver::problem::{DeviceId, Runtime};

use super::trace::{Step, Trace};
use super::{Findings, Rule, Terms};

/// The host is 0, and the cards follow in their order.
fn rank(trace: &Trace, device: DeviceId) -> usize {
    match device.index().cmp(&trace.host.index()) {
        std::cmp::Ordering::Equal => 0,
        std::cmp::Ordering::Less => device.index() + 1,
        std::cmp::Ordering::Greater => device.index(),
    }
}

/// The order of the cards is the cost model's, so there is nothing to check without one.
pub fn check(trace: &Trace, terms: &Terms, findings: &mut Findings) {
    let Some(runtime) = terms.runtime.filter(|_| terms.model.is_some()) else { return };
    let module = findings.module;
    let number = |step: &Step, key: &str| module[step.op].get(key).and_then(Attribute::as_integer);
    let mut report = |step: &Step, why: &str| {
        let message = format!("{} is on {}, but {why}", module[step.op].describe(), trace.devices[step.place.device]);
        findings.add(Rule::Layers, step.op, message);
    };
    // The first op of each part of each layer.
    let mut parts = BTreeMap::<(Option<i64>, Option<i64>), &Step>::new();
    for step in &trace.steps {
        let first = *parts.entry((number(step, &keys::LAYER), number(step, &keys::PART))).or_insert(step);
        if first.place.device != step.place.device {
            report(step, &format!("has to be with {}", module[first.op].describe()));
        }
    }
    let core_of = |layer: i64| parts.get(&(Some(layer), Some(0))).map(|step| rank(trace, step.place.device));
    let mut other_devices = BTreeMap::new();
    for (&(layer, part), &step) in &parts {
        let Some((layer, core)) = layer.and_then(|layer| Some((layer, core_of(layer)?))) else { continue };
        let own = rank(trace, step.place.device);
        if part == Some(0) && core_of(layer.saturating_sub(1)).is_some_and(|before| before > own) {
            report(step, "the layer before it is on a later card");
        }
        if module[step.op].has(&keys::FOLLOWS) && core_of(layer.saturating_sub(1)) != Some(own) {
            report(step, "has to be with the layer before it");
        }
        let may_be_there = match runtime {
            Runtime::LlamaCpp if core == 0 => own == 1 && part != Some(1),
            Runtime::LlamaCpp => own == 0 || own == core + 1 && core_of(layer.saturating_add(1)) == Some(own),
            Runtime::Accelerate => own == 0 && core == 1,
        };
        if own != core && !(may_be_there && *other_devices.entry(layer).or_insert(own) == own) {
            report(step, "cannot go there from where its layer's cache is");
        }
    }
}

/// Each device's buffer is as large as the most that any op needs of it.
pub fn buffers(module: &Module, trace: &Trace) -> IdVec<DeviceId, f64> {
    let mut sizes = IdVec::filled(0.0, trace.devices.len());
    let first_card = trace.devices.ids().find(|&device| device != trace.host);
    for step in &trace.steps {
        let stated = module[step.op].get(&keys::BUFFERS).map_or(&[][..], Attribute::items);
        let mut need = |device: DeviceId, position: usize| {
            sizes[device] = f64::max(sizes[device], stated.get(position).and_then(Attribute::as_number).unwrap_or(0.0));
        };
        if step.place.device != trace.host {
            need(step.place.device, 0);
            continue;
        }
        need(trace.host, 1);
        if let Some(card) = first_card {
            need(card, 2);
        }
    }
    sizes
}

//! What the numbers of a report rest on and what they leave out, each with the way to change that.

use opplace_graph::ops::AssumedTrips;
use opplace_graph::source::{plural, setting_to};
use opplace_solver::problem::{Choice, OpIndex};

use super::kernels::cut_kernels_note;
use super::language::doubt;
use crate::stages::{Plan, Priced, RuntimeSetting};

/// A note names at most so many ops or tensors.
const MAX_NAMES: usize = 3;

/// For a program that has not been placed.
pub fn notes(priced: &Priced) -> Vec<String> {
    let mut guessed: Vec<OpIndex> = priced.annotation.guessed.iter().map(|&(op, _)| op).collect();
    guessed.dedup();
    pricing_notes(priced, &guessed)
}

/// The notes of a plan's pricing, and what its runtime must be told.
pub fn plan_notes(plan: &Plan) -> Vec<String> {
    let priced = &plan.priced;
    let mut notes =
        pricing_notes(priced, &priced.annotation.with_unknown_work(&priced.cost_model, &plan.placement().choices));
    notes.extend(cut_kernels_note(plan));
    notes.extend(doubt(plan));
    for RuntimeSetting { device, name, value } in plan.runtime_settings() {
        let remedy = name.map(|name| format!("; set its `{name}` to {value}")).unwrap_or_default();
        notes.push(format!(
            "{device} has {}, more than its runtime makes by default{remedy}",
            plural(value, "subgraph")
        ));
    }
    notes
}

/// `guessed` are the ops whose work is not known.
fn pricing_notes(priced: &Priced, guessed: &[OpIndex]) -> Vec<String> {
    let program = &priced.program;
    let mut notes = Vec::new();
    for &AssumedTrips { op, trips, is_bound } in &priced.unknowns.trips {
        let name = program[op].name();
        let basis = if is_bound { "the most that it can" } else { "the default" };
        let remedy = setting_to("trips", format!("{name}=N"));
        notes.push(format!("`{name}` makes {}, {basis}; change it with `{remedy}`", plural(trips as usize, "trip")));
    }
    notes.extend_from_slice(&priced.notes);
    if !priced.warnings.is_empty() {
        notes.push(format!("{} gave way to soft placement", plural(priced.warnings.len(), "pin")));
    }
    for kind in &priced.cost_model.kinds {
        let is_used = |choice: &Choice| kind.instances.contains(&choice.device);
        if kind.rules.iter().next().is_none() && !priced.problem().choices.items().iter().any(is_used) {
            notes.push(format!("{} runs nothing: it has no `ops`, and no op's `cost` names it", kind.name));
        }
    }
    let bounded = &priced.unknowns.bounded;
    if !bounded.is_empty() {
        let sized =
            bounded.iter().map(|&value| format!("`{}` as a `{}`", program.value_name(value), program[value].ty));
        notes.push(format!(
            "sizes that depend on the data are priced at the most that they can be: {}. Give a typical one with `{}`",
            a_few(sized),
            setting_to("shape", "NAME=SIZES")
        ));
    }
    let unpriced = &priced.annotation.unpriced;
    if !unpriced.is_empty() {
        notes.push(format!("not priced, and kept on the host: {}", some_ops(priced, unpriced)));
        notes.extend(priced.sizes_behind(unpriced).iter().take(MAX_NAMES).map(|size| priced.describe_unknown(size)));
    }
    if !guessed.is_empty() {
        notes.push(format!(
            "not priced beyond one flop for each element, since their work is not known: {}. Give them `flops` or a \
            `cost`, or a rule whose cost does not use `flops`",
            some_ops(priced, guessed)
        ));
    }
    notes
}

fn some_ops(priced: &Priced, ops: &[OpIndex]) -> String {
    format!("{} ({})", plural(ops.len(), "op"), a_few(ops.iter().map(|&op| format!("`{}`", priced.op(op).name()))))
}

fn a_few(items: impl Iterator<Item = String>) -> String {
    let mut items: Vec<String> = items.take(MAX_NAMES + 1).collect();
    if let Some(extra) = items.get_mut(MAX_NAMES) {
        *extra = "...".into();
    }
    items.join(", ")
}

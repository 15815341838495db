//! An explanation as tables and as JSON.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use opplace_graph::source::setting;
use opplace_solver::problem::{DeviceId, OpIndex};
use serde_json::json;

use super::description::{Description, Part};
use super::headline::opening;
use super::json_lines::Lines;
use super::kernels::kernel_remarks;
use super::names::shortened;
use super::table::Link;
use super::transfers::{Caused, largest_transfers};
use super::units::Units;
use super::{Table, plan_notes};
use crate::analysis::explain::{Alternative, Blocker, Explanation, Penalty, Reason};
use crate::cost::show_bytes;
use crate::stages::Plan;

/// Beyond this, the ops are summed up by their reasons, and only the dearest are listed.
const MAX_OPS: usize = 40;
const MAX_TRANSFERS: usize = 8;

const BLOCKER_NOTE: &str =
    "a blocker's saving assumes that its ops would gain as much on the device as those that it supports";

pub fn explanation_notes(explanation: &Explanation) -> Vec<String> {
    let mut notes = plan_notes(&explanation.plan);
    if explanation.covers_all_ops() && explanation.blockers.iter().any(|blocker| blocker.saving.is_some()) {
        notes.push(BLOCKER_NOTE.into());
    }
    if explanation.is_cut_short {
        notes.push(format!(
            "the cheaper ops' prices are only bounds; to have more worked out, give a longer `{}`, or ask with `{}`",
            setting("time_limit"),
            setting("ops")
        ));
    }
    notes
}

pub fn penalty_text(units: Units, penalty: Penalty) -> String {
    let signed = |cost: f64| format!("{}{}", if cost < 0.0 { "-" } else { "+" }, units.cost(cost.abs()));
    let least = signed(penalty.least);
    let most = signed(penalty.most);
    if penalty.exact() == Some(0.0) {
        "no change".into()
    } else if penalty.most.is_infinite() && penalty.least <= 0.0 {
        "not worked out".into()
    } else if penalty.most.is_infinite() {
        format!("at least {least}")
    } else if least == most {
        most
    } else if penalty.least <= 0.0 {
        format!("at most {most}")
    } else {
        format!("{least} to {most}")
    }
}

pub fn explanation_text(explanation: &Explanation) -> String {
    let mut description = opening(&explanation.plan);
    add_findings(&mut description, explanation);
    description.notes(&explanation_notes(explanation));
    description.to_string()
}

/// Why the ops are where they are, and what to fix first.
pub fn add_findings(description: &mut Description, explanation: &Explanation) {
    let plan = &explanation.plan;
    if explanation.ops.len() > MAX_OPS {
        description.table("Why ops are not elsewhere", by_reason(plan, explanation));
    }
    description.table("What ops would cost elsewhere", by_op(plan, explanation));
    if explanation.covers_all_ops() {
        let mut add = |heading: &str, table, if_empty| {
            description.add(Part::Table { heading: heading.to_owned(), table, if_empty });
        };
        // What a language model's runtime cannot do is its rule, and no lack of support.
        let no_blockers = plan.priced.served.is_none().then_some("Support for more kinds of op would save nothing.");
        add("Blockers", blockers(plan, &explanation.blockers), no_blockers);
        add("Largest transfers", transfer_table(plan), Some("No tensor crosses a link."));
    }
}

/// What to call the devices of one of an op's alternatives.
pub fn devices_name(explanation: &Explanation, op: OpIndex, alternative: &Alternative) -> String {
    let cost_model = &explanation.plan.priced.cost_model;
    let kind = cost_model.kind(alternative.device);
    let is_own_kind = kind.instances.contains(&explanation.plan.placement().choices[op].device);
    let ids = explanation.devices_of(op, alternative);
    let count = ids.clone().count();
    if count == 1 || count + usize::from(is_own_kind) < kind.instances.len() {
        ids.map(|id| cost_model.machine.devices[id].name.as_str()).collect::<Vec<_>>().join(", ")
    } else {
        format!("{} {}", if is_own_kind { "another" } else { "any" }, kind.name)
    }
}

/// The ops of one device that are kept off another for one reason.
struct Tally<'a> {
    count: usize,
    first: OpIndex,
    alternative: &'a Alternative,
    /// Whether the cause is written in the same place for all of them.
    has_one_place: bool,
}

fn by_reason(plan: &Plan, explanation: &Explanation) -> Table {
    let devices = &plan.priced.cost_model.machine.devices;
    let place = |each: &Alternative| each.cause.span.as_ref().map(|span| span.position);
    let mut tallies = BTreeMap::new();
    for (op, each) in explanation.alternatives.pairs() {
        let own = plan.placement().choices[op].device;
        // That an op could as well be on a like device is no news.
        if each.reason == Reason::Equal && devices[own].kind == devices[each.device].kind {
            continue;
        }
        let detail = if matches!(each.reason, Reason::Pinned | Reason::Tied) { "" } else { each.cause.text.as_str() };
        let new = Tally { count: 0, first: op, alternative: each, has_one_place: true };
        let tally = tallies.entry((own, each.group, each.reason, detail)).or_insert(new);
        tally.count += 1;
        tally.has_one_place &= place(each) == place(tally.alternative);
    }
    let mut table = Table::new("><<<<");
    table.row(&["ops", "on", "not on", "because", ""]);
    for ((own, _, reason, detail), Tally { count, first, alternative, has_one_place }) in tallies {
        let detail =
            if has_one_place && !detail.is_empty() { alternative.cause.to_string() } else { detail.to_owned() };
        let other = devices_name(explanation, first, alternative);
        table.row(&[&count.to_string(), &devices[own].name, &other, reason.name(), &detail]);
    }
    table
}

fn by_op(plan: &Plan, explanation: &Explanation) -> Table {
    let priced = &plan.priced;
    let choices = &plan.placement().choices;
    let times = &plan.outlined.op_times;
    let remarks = kernel_remarks(plan);
    let mut ops = explanation.ops.clone();
    let units = plan.priced.units();
    let devices = &priced.cost_model.machine.devices;
    let rates = priced.problem().rates();
    let mut table = Table::new("<<<><<<");
    let dearest = format!("the dearest ops (`{}` or `{}` for others)", setting("ops"), setting("to_json"));
    table.row(&[if ops.len() > MAX_OPS { &dearest } else { "op" }, "", "device", "cost", "", "if forced", ""]);
    if ops.len() > MAX_OPS {
        ops.sort_by(|&a, &b| times[b].total_cmp(&times[a]));
        ops.truncate(MAX_OPS / 4);
    }
    for index in ops {
        let op = priced.op(index);
        let own = choices[index];
        table
            .row(&[
                &shortened(op.name()),
                op.written_kind(),
                &devices[own.device].name,
                &units.cost(times[index] * rates.devices[own.device]),
                "placed",
                "",
                remarks.get(&index).map_or("", String::as_str),
            ])
            .link(0, Link::op(index));
        for each in &explanation.alternatives[index] {
            let cost = each.own_cost.map_or("-".into(), |cost| units.cost(cost));
            let penalty = each.penalty.map(|penalty| penalty_text(units, penalty)).unwrap_or_default();
            table.row(&[
                "",
                "",
                &devices_name(explanation, index, each),
                &cost,
                each.reason.name(),
                &penalty,
                &each.cause.to_string(),
            ]);
        }
    }
    table
}

fn blockers(plan: &Plan, blockers: &[Blocker]) -> Table {
    let mut table = Table::new("<<>>>");
    table.row(&["blocker", "on", "ops", "would save", ""]);
    for Blocker { kind, device, ops, saving } in blockers {
        let saved = saving.map_or("not worked out".into(), |saving| plan.priced.units().cost(saving));
        let share = saving.map(|saving| format!("{:.0}%", 100.0 * saving / plan.solution.cost)).unwrap_or_default();
        table
            .row(&[
                kind.as_deref().unwrap_or("all that it lacks"),
                &plan.priced.cost_model.kind(*device).name,
                &ops.len().to_string(),
                &saved,
                &share,
            ])
            .link(0, Link::op(ops[0]));
    }
    table
}

fn transfer_table(plan: &Plan) -> Table {
    let units = plan.priced.units();
    let mut table = Table::new("<<>><");
    table.row(&["largest transfers", "", "size", "cost", "cause"]);
    for Caused { tensor, from, to, bytes, times, cost, op, cause, op_index, maker } in
        largest_transfers(plan, MAX_TRANSFERS)
    {
        let mut size = units.tensor_bytes(bytes as f64).map_or("-".into(), show_bytes);
        if times != 1.0 {
            size += &format!(" x{}", times as f32);
        }
        table
            .row(&[
                &shortened(&tensor),
                &format!("{from} to {to}"),
                &size,
                &units.cost(cost),
                &format!("`{}` {cause}", shortened(op)),
            ])
            .link(0, Link::op(maker.unwrap_or(op_index)))
            .link(4, Link::op(op_index));
    }
    table
}

fn blocker_json(plan: &Plan, Blocker { kind, device, ops, saving }: &Blocker) -> serde_json::Value {
    let priced = &plan.priced;
    let device = plan.priced.cost_model.kind(*device).name.as_str();
    json!({
        "op": kind.as_deref(), "device": device, "ops": ops.len(),
        "first": priced.op(ops[0]).name().as_str(), "saving": saving,
    })
}

pub fn explanation_json(explanation: &Explanation, out: &mut impl Write) -> Result<()> {
    let plan = &explanation.plan;
    let priced = &plan.priced;
    let solution = &plan.solution;
    let rates = plan.problem().rates();
    let name = |id| priced.cost_model.machine.devices[id].name.as_str();
    let remarks = kernel_remarks(plan);
    let entry = |&index: &OpIndex| {
        let op = priced.op(index);
        let own = solution.placement.choices[index];
        let alternative = |(device, each): (DeviceId, &Alternative)| {
            json!({
                "device": name(device),
                "cost": each.own_cost,
                "reason": each.reason.name(),
                "detail": each.cause.text,
                "location": each.cause.span.as_ref().map(ToString::to_string),
                "price": each.penalty.and_then(Penalty::exact),
                "price_range": each.penalty.map(|penalty| [penalty.least, penalty.most]),
            })
        };
        let reason = explanation.main_reason(index).map(|each| each.reason.name());
        let mut elsewhere = Vec::new();
        for each in &explanation.alternatives[index] {
            elsewhere.extend(explanation.devices_of(index, each).map(|device| (device, each)));
        }
        elsewhere.sort_by_key(|&(device, _)| device);
        json!({
            "name": op.name().as_str(), "op": op.written_kind().as_str(), "device": name(own.device),
            "cost": plan.outlined.op_times[index] * rates.devices[own.device], "reason": reason,
            "kernel": remarks.get(&index),
            "elsewhere": elsewhere.into_iter().map(alternative).collect::<Vec<_>>(),
        })
    };
    let mut json = Lines::start(out)?;
    super::json::verdict(plan, &explanation_notes(explanation), &mut json)?;
    json.list("ops", explanation.ops.iter().map(entry))?;
    json.list("blockers", explanation.blockers.iter().map(|blocker| blocker_json(plan, blocker)))?;
    json.list("transfers", largest_transfers(plan, usize::MAX))?;
    json.finish()
}

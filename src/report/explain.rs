//! An explanation as tables and as JSON.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use opplace_graph::source::setting;
use opplace_solver::problem::OpIndex;
use serde_json::json;

use super::json::Lines;
use super::kernels::kernel_remarks;
use super::summary::{footnotes, headline, shortened, title};
use super::transfers::{Caused, largest_transfers};
use super::units::Units;
use super::{Table, plan_notes};
use crate::analysis::explain::{Alternative, Blocker, Explanation, Penalty, Reason};
use crate::cost::show_bytes;
use crate::stages::Plan;

/// Beyond this, the ops are summed up by their reasons, and only the dearest are listed.
const MAX_OPS: usize = 40;
const MAX_TRANSFERS: usize = 8;

pub const BLOCKER_NOTE: &str =
    "a blocker's saving assumes that its ops would gain as much on the device as those that it supports";

pub fn explanation_notes(explanation: &Explanation) -> Vec<String> {
    let mut notes = plan_notes(&explanation.plan);
    if !explanation.blockers.is_empty() {
        notes.push(BLOCKER_NOTE.into());
    }
    if explanation.is_cut_short {
        notes.push(format!(
            "time ran out, so the cheaper ops' prices are only bounds; raise `{}`, or ask with `{}`",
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
    let plan = &explanation.plan;
    let is_about_all = explanation.ops.len() == plan.priced.annotation.ops.len();
    let mut tables = vec![headline(plan)];
    if explanation.ops.len() > MAX_OPS {
        tables.push(by_reason(plan, explanation));
    }
    tables.push(by_op(plan, explanation));
    if is_about_all {
        tables.push(blockers(plan, &explanation.blockers));
        tables.push(transfer_table(plan));
    }
    let tables: String = tables.iter().filter(|table| table.has_body()).map(|table| format!("\n{table}")).collect();
    format!("{}\n{tables}{}", title(plan), footnotes(&explanation_notes(explanation)))
}

fn by_reason(plan: &Plan, explanation: &Explanation) -> Table {
    let devices = &plan.priced.cost_model.machine.devices;
    let mut counts = BTreeMap::<_, usize>::new();
    for (op, each) in explanation.alternatives.pairs() {
        let detail =
            if matches!(each.reason, Reason::Pinned | Reason::Tied) { String::new() } else { each.cause.to_string() };
        *counts.entry((plan.placement().choices[op].device, each.device, each.reason, detail)).or_default() += 1;
    }
    let mut table = Table::new("><<<<");
    table.row(&["ops", "on", "not on", "because", ""]);
    for ((own, other, reason, detail), count) in counts {
        table.row(&[&count.to_string(), &devices[own].name, &devices[other].name, reason.name(), &detail]);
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
        table.row(&[
            &shortened(op.name()),
            op.written_kind(),
            &devices[own.device].name,
            &units.cost(times[index] * rates.devices[own.device]),
            "placed",
            "",
            remarks.get(&index).map_or("", String::as_str),
        ]);
        for each in &explanation.alternatives[index] {
            let cost = each.own_cost.map_or("-".into(), |cost| units.cost(cost));
            let penalty = each.penalty.map(|penalty| penalty_text(units, penalty)).unwrap_or_default();
            table.row(&[
                "",
                "",
                &devices[each.device].name,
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
        let saved = plan.priced.units().cost(*saving);
        let share = format!("{:.0}%", 100.0 * saving / plan.solution.cost);
        table.row(&[
            kind.as_deref().unwrap_or("all that it lacks"),
            &plan.priced.cost_model.kind(*device).name,
            &ops.len().to_string(),
            &saved,
            &share,
        ]);
    }
    table
}

fn transfer_table(plan: &Plan) -> Table {
    let units = plan.priced.units();
    let mut table = Table::new("<<>><");
    table.row(&["largest transfers", "", "size", "cost", "cause"]);
    for Caused { tensor, from, to, bytes, times, cost, op, cause } in largest_transfers(plan, MAX_TRANSFERS) {
        let mut size = units.tensor_bytes(bytes as f64).map_or("-".into(), show_bytes);
        if times != 1.0 {
            size += &format!(" x{}", times as f32);
        }
        table.row(&[
            &shortened(&tensor),
            &format!("{from} to {to}"),
            &size,
            &units.cost(cost),
            &format!("`{}` {cause}", shortened(op)),
        ]);
    }
    table
}

pub fn blocker_json(plan: &Plan, Blocker { kind, device, ops, saving }: &Blocker) -> serde_json::Value {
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
        let alternative = |each: &Alternative| {
            json!({
                "device": name(each.device),
                "cost": each.own_cost,
                "reason": each.reason.name(),
                "detail": each.cause.text,
                "location": each.cause.span.as_ref().map(ToString::to_string),
                "price": each.penalty.and_then(Penalty::exact),
                "price_range": each.penalty.map(|penalty| [penalty.least, penalty.most]),
            })
        };
        let reason = explanation.main_reason(index).map(|each| each.reason.name());
        let elsewhere = explanation.alternatives[index].iter().map(alternative);
        json!({
            "name": op.name().as_str(), "op": op.written_kind().as_str(), "device": name(own.device),
            "cost": plan.outlined.op_times[index] * rates.devices[own.device], "reason": reason,
            "kernel": remarks.get(&index),
            "elsewhere": elsewhere.collect::<Vec<_>>(),
        })
    };
    let mut json = Lines::start(out)?;
    super::json::verdict(plan, &explanation_notes(explanation), &mut json)?;
    json.list("ops", explanation.ops.iter().map(entry))?;
    json.list("blockers", explanation.blockers.iter().map(|blocker| blocker_json(plan, blocker)))?;
    json.list("transfers", largest_transfers(plan, usize::MAX))?;
    json.finish()
}

//! An explanation as tables and as JSON.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use opplace_solver::problem::OpIndex;
use serde_json::json;

use super::figures::transfers;
use super::json::Lines;
use super::summary::{footnotes, headline, shortened, title};
use super::{Table, notes, units};
use crate::analysis::explain::{Alternative, Blocker, Explanation, Price, Reason};
use crate::cost::show_bytes;
use crate::goal::StatedGoal;
use crate::pipeline::Placed;

/// Beyond this, the ops are summed up by their reasons, and only the dearest are listed.
const MAX_OPS: usize = 40;
const MAX_TRANSFERS: usize = 8;

pub const BLOCKER_NOTE: &str =
    "a blocker's saving assumes that its ops would gain as much on the device as those that it supports";

pub fn explanation_notes(placed: &Placed, explanation: &Explanation) -> Vec<String> {
    let cut_short = explanation.is_cut_short.then_some(
        "time ran out, so the cheaper ops' prices are only bounds; raise `--time-limit`, or ask with `--op`",
    );
    let more = (!explanation.blockers.is_empty()).then_some(BLOCKER_NOTE).into_iter().chain(cut_short);
    notes(&placed.program).into_iter().chain(more.map(String::from)).collect()
}

pub fn price_text(goal: &StatedGoal, price: Price) -> String {
    let signed = |cost: f64| format!("{}{}", if cost < 0.0 { "-" } else { "+" }, units::cost(goal, cost.abs()));
    match (signed(price.least), signed(price.most)) {
        _ if price.exact() == Some(0.0) => "no change".into(),
        _ if price.most.is_infinite() && price.least <= 0.0 => "not worked out".into(),
        (least, _) if price.most.is_infinite() => format!("at least {least}"),
        (least, most) if least == most => most,
        (_, most) if price.least <= 0.0 => format!("at most {most}"),
        (least, most) => format!("{least} to {most}"),
    }
}

pub fn detail_text(alternative: &Alternative) -> String {
    alternative.span.as_ref().map_or(alternative.detail.clone(), |span| format!("{} ({span})", alternative.detail))
}

/// What the op itself would cost on a device.
pub fn own_cost(placed: &Placed, op: OpIndex, alternative: &Alternative, rate: f64) -> Option<f64> {
    placed.program.annotation.problem.least_cost(op, alternative.device).map(|cost| cost * rate)
}

/// One hop, with the op that it is made for.
#[derive(serde::Serialize)]
pub struct Caused<'a> {
    tensor: String,
    from: &'a str,
    to: &'a str,
    bytes: u64,
    /// How often it moves in one inference.
    times: f64,
    cost: f64,
    op: &'a str,
    cause: String,
}

/// The dearest first. The cause is an end that cannot be on the other's device, or else the reader.
pub fn largest_transfers(placed: &Placed, most: usize) -> Vec<Caused<'_>> {
    let program = &placed.program;
    let choices = &placed.solution.placement.choices;
    let problem = &placed.program.annotation.problem;
    let rates = problem.rates();
    let name = |id| problem.machine.devices[id].name.as_str();
    let mut hops = transfers(placed);
    for hop in hops.iter_mut() {
        hop.cost *= rates.links[hop.from][hop.to];
    }
    hops.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    let caused = |hop: super::figures::Transfer| {
        let tensor = &problem.tensors[hop.tensor];
        let source = tensor.producer.map_or(problem.machine.host, |op| choices[op].device);
        let remote = || problem.readers[hop.tensor].iter().copied().filter(|&op| choices[op].device != source);
        let reader =
            remote().find(|&op| choices[op].device == hop.to).or(remote().next().filter(|_| !tensor.is_output));

        let (op, cause) = match (tensor.producer, reader) {
            (Some(_), Some(reader)) if !problem.can_run(reader, source) => {
                (reader, format!("reads it, and cannot run on {}", name(source)))
            }
            (Some(maker), Some(reader)) if !problem.can_run(maker, choices[reader].device) => {
                (maker, format!("makes it, and cannot run on {}", name(choices[reader].device)))
            }
            (maker, Some(reader)) => {
                (reader, format!("reads {} on {}", maker.map_or("this input", |_| "it"), name(choices[reader].device)))
            }
            (maker, None) => (maker?, "makes this output".into()),
        };
        Some(Caused {
            tensor: program.module.value_name(program.annotation.values[hop.tensor]).to_string(),
            from: name(hop.from),
            to: name(hop.to),
            bytes: if placed.program.record.goal.is_workload { 0 } else { tensor.bytes as u64 },
            times: tensor.frequency,
            cost: hop.cost,
            op: program.module[program.annotation.ops[op]].name(),
            cause,
        })
    };
    hops.into_iter().take(most).filter_map(caused).collect()
}

pub fn explanation_text(placed: &Placed, explanation: &Explanation) -> String {
    let is_about_all = explanation.ops.len() == placed.program.annotation.ops.len();
    let mut tables = vec![headline(placed)];
    if explanation.ops.len() > MAX_OPS {
        tables.push(by_reason(placed, explanation));
    }
    tables.push(by_op(placed, explanation));
    tables
        .extend([blockers(placed, &explanation.blockers), transfer_table(placed)].into_iter().filter(|_| is_about_all));
    let tables: String = tables.iter().filter(|table| table.len() > 1).map(|table| format!("\n{table}")).collect();
    format!("{}\n{tables}{}", title(placed), footnotes(&explanation_notes(placed, explanation)))
}

fn by_reason(placed: &Placed, explanation: &Explanation) -> Table {
    let devices = &placed.program.model.machine.devices;
    let mut counts = BTreeMap::<_, usize>::new();
    for (op, each) in explanation.alternatives.pairs() {
        let detail =
            if matches!(each.reason, Reason::Pinned | Reason::Tied) { String::new() } else { detail_text(each) };
        *counts.entry((placed.solution.placement.choices[op].device, each.device, each.reason, detail)).or_default() +=
            1;
    }
    let mut table = Table::new("><<<<");
    table.row(&["ops", "on", "not on", "because", ""]);
    for ((own, other, reason, detail), count) in counts {
        table.row(&[&count.to_string(), &devices[own].name, &devices[other].name, reason.name(), &detail]);
    }
    table
}

fn by_op(placed: &Placed, explanation: &Explanation) -> Table {
    let program = &placed.program;
    let choices = &placed.solution.placement.choices;
    let mut ops = explanation.ops.clone();
    let goal = &program.record.goal;
    let devices = &program.model.machine.devices;
    let rates = program.annotation.problem.rates();
    let mut table = Table::new("<<<><<<");
    table.row(&[
        if ops.len() > MAX_OPS { "the dearest ops (`--op` or `--json` for others)" } else { "op" },
        "",
        "device",
        "cost",
        "",
        "if forced",
        "",
    ]);
    if ops.len() > MAX_OPS {
        ops.sort_by(|&a, &b| choices[b].cost.total_cmp(&choices[a].cost));
        ops.truncate(MAX_OPS / 4);
    }
    for index in ops {
        let op = &program.module[program.annotation.ops[index]];
        let own = choices[index];
        table.row(&[
            &shortened(op.name()),
            op.written_kind(),
            &devices[own.device].name,
            &units::cost(goal, own.cost * rates.devices[own.device]),
            "placed",
        ]);
        for each in &explanation.alternatives[index] {
            let cost = own_cost(placed, index, each, rates.devices[each.device])
                .map_or("-".into(), |cost| units::cost(goal, cost));
            let price = each.price.map(|price| price_text(goal, price)).unwrap_or_default();
            table.row(&["", "", &devices[each.device].name, &cost, each.reason.name(), &price, &detail_text(each)]);
        }
    }
    table
}

fn blockers(placed: &Placed, blockers: &[Blocker]) -> Table {
    let mut table = Table::new("<<>>>");
    table.row(&["blocker", "on", "ops", "would save", ""]);
    for Blocker { kind, device, ops, saving } in blockers {
        let saved = units::cost(&placed.program.record.goal, *saving);
        let share = format!("{:.0}%", 100.0 * saving / placed.solution.cost);
        table.row(&[
            kind.as_deref().unwrap_or("all that it lacks"),
            &placed.program.model.kind(*device).name,
            &ops.len().to_string(),
            &saved,
            &share,
        ]);
    }
    table
}

fn transfer_table(placed: &Placed) -> Table {
    let goal = &placed.program.record.goal;
    let mut table = Table::new("<<>><");
    table.row(&["largest transfers", "", "size", "cost", "cause"]);
    for Caused { tensor, from, to, bytes, times, cost, op, cause } in largest_transfers(placed, MAX_TRANSFERS) {
        let size = if goal.is_workload { "-".into() } else { show_bytes(bytes as f64) }
            + &if times == 1.0 { String::new() } else { format!(" x{}", times as f32) };
        table.row(&[
            &shortened(&tensor),
            &format!("{from} to {to}"),
            &size,
            &units::cost(goal, cost),
            &format!("`{}` {cause}", shortened(op)),
        ]);
    }
    table
}

pub fn blocker_json(placed: &Placed, Blocker { kind, device, ops, saving }: &Blocker) -> serde_json::Value {
    let program = &placed.program;
    let device = placed.program.model.kind(*device).name.as_str();
    json!({
        "op": kind.as_deref(), "device": device, "ops": ops.len(),
        "first": program.module[program.annotation.ops[ops[0]]].name().as_str(), "saving": saving,
    })
}

pub fn explanation_json(placed: &Placed, explanation: &Explanation, out: &mut impl Write) -> Result<()> {
    let program = &placed.program;
    let solution = &placed.solution;
    let rates = placed.program.annotation.problem.rates();
    let name = |id| program.model.machine.devices[id].name.as_str();
    let entry = |&index: &OpIndex| {
        let op = &program.module[program.annotation.ops[index]];
        let own = solution.placement.choices[index];
        let alternative = |each: &Alternative| {
            json!({
                "device": name(each.device),
                "cost": own_cost(placed, index, each, rates.devices[each.device]),
                "reason": each.reason.name(),
                "detail": each.detail,
                "location": each.span.as_ref().map(ToString::to_string),
                "price": each.price.and_then(Price::exact),
                "price_range": each.price.map(|price| [price.least, price.most]),
            })
        };
        let reason = explanation.main_reason(index).map(|each| each.reason.name());
        let elsewhere = explanation.alternatives[index].iter().map(alternative);
        json!({
            "name": op.name().as_str(), "op": op.written_kind().as_str(), "device": name(own.device),
            "cost": own.cost * rates.devices[own.device], "reason": reason,
            "elsewhere": elsewhere.collect::<Vec<_>>(),
        })
    };
    let mut json = Lines::start(out)?;
    super::json::verdict(placed, &explanation_notes(placed, explanation), &mut json)?;
    json.list("ops", explanation.ops.iter().map(entry))?;
    json.list("blockers", explanation.blockers.iter().map(|blocker| blocker_json(placed, blocker)))?;
    json.list("transfers", largest_transfers(placed, usize::MAX))?;
    json.finish()
}

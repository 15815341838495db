//! A comparison as JSON and CSV.

use std::io::{Result, Write};

use serde_json::{Value, json};

use super::{moves_at, robust_verdict, row_notes, shares};
use crate::analysis::compare::{Compared, Comparison, Regret, RobustAnswer, Row};
use crate::analysis::sweep::{BreakPoint, Sweep};
use crate::report::caveats;
use crate::report::figures::{bytes_moved, usages};
use crate::report::json_lines::Lines;
use crate::stages::{Move, Plan};

pub fn comparison_json(comparison: &Comparison, out: &mut impl Write) -> Result<()> {
    let mut variants = Vec::new();
    let mut regrets = Vec::new();
    let mut robust = Vec::new();
    for input in &comparison.inputs {
        variants.extend(input.rows.iter().map(|row| variant_json(input, row)));
        regrets.extend(input.regrets.iter().map(|regret| regret_json(input, regret)));
    }
    for input in &comparison.inputs {
        for answer in &input.robust {
            regrets.extend(answer.regrets.iter().map(|regret| regret_json(input, regret)));
            robust.push(robust_json(input, answer));
        }
    }
    let mut json = Lines::start(out)?;
    json.list("variants", variants)?;
    json.list("regrets", regrets)?;
    json.list("robust", robust)?;
    json.finish()
}

pub fn comparison_csv(comparison: &Comparison) -> String {
    let mut text = String::new();
    for input in &comparison.inputs {
        for row in &input.rows {
            let figures = figures(input, row);
            let figures = figures.as_object().expect("the figures are an object");
            if text.is_empty() {
                text = figures.keys().cloned().collect::<Vec<_>>().join(",") + "\n";
            }
            text += &(figures.values().map(csv_cell).collect::<Vec<_>>().join(",") + "\n");
        }
    }
    text
}

fn csv_cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => {
            // A spreadsheet would run text that starts like a formula.
            let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
            format!("\"{guard}{}\"", text.replace('"', "\"\""))
        }
        other => other.to_string(),
    }
}

/// The keys that have one value each, which are also the columns of the CSV.
fn figures(input: &Compared, row: &Row) -> Value {
    let plan = row.plan();
    let solution = plan.map(|plan| &plan.solution);
    json!({
        "input": input.name,
        "variant": row.variant.label,
        "cost_model": row.priced.cost_model.name,
        "objective": row.priced.record.goal.objective.name(),
        "solver": row.variant.solver.name(),
        "cost": solution.map(|solution| solution.cost),
        "lower_bound": solution.map(|solution| solution.lower_bound),
        "optimal": plan.is_some_and(Plan::is_proved_optimal),
        "speed_up": input.speed_up(row),
        "host": plan.and_then(|plan| plan.baselines.host),
        "subgraphs": solution.map(|solution| solution.placement.subgraphs.len()),
        "bytes_moved": plan.and_then(bytes_moved),
        "shares": plan.map(shares),
        "estimated": row.priced.cost_model.is_estimate,
        "workload": row.priced.record.goal.is_workload,
        "reason": row.outcome.as_ref().err(),
        "at_least": plan.is_some_and(Plan::is_at_least),
        "caveats": plan.map(|plan| caveats(plan).join("; ")),
    })
}

fn variant_json(input: &Compared, row: &Row) -> Value {
    let mut devices = Vec::new();
    if let Some(plan) = row.plan() {
        for (device, usage) in plan.priced.cost_model.machine.devices.iter().zip(usages(plan)) {
            devices.push(json!({"name": device.name.as_str(), "ops": usage.ops, "compute": usage.compute}));
        }
    }
    let mut entry = figures(input, row);
    entry["devices"] = devices.into();
    entry["notes"] = row_notes(row).into();
    entry["moves"] = moves_json(&input.moves(row));
    entry["sweep"] = row.sweep.as_ref().map(|sweep| sweep_json(row, sweep)).into();
    entry
}

fn moves_json(moves: &[Move]) -> Value {
    moves.iter().map(|each| json!({"op": &*each.op, "from": &*each.from, "to": &*each.to})).collect()
}

fn sweep_json(row: &Row, Sweep { range, curve, breaks, is_cut_short, is_sampled }: &Sweep) -> Value {
    let curve: Value =
        curve.iter().map(|sample| json!({"value": sample.value, "cost": sample.cost, "host": sample.host})).collect();
    let break_json = |point: &BreakPoint| {
        let BreakPoint { below, above } = point;
        json!({
            "below": below.value, "above": above.value, "cost_below": below.cost, "cost_above": above.cost,
            "moves": moves_json(&moves_at(row, point)),
        })
    };
    json!({
        "path": range.path, "unit": range.unit, "logarithmic": range.is_logarithmic(), "complete": !is_cut_short && !is_sampled,
        "curve": curve, "breaks": breaks.iter().map(break_json).collect::<Value>(),
    })
}

fn regret_json(input: &Compared, regret: &Regret) -> Value {
    json!({
        "input": input.name,
        "plan": regret.placement,
        "under": input.rows[regret.under].variant.label,
        "cost": regret.cost.as_ref().ok(),
        "regret": input.excess(regret),
        "reason": regret.cost.as_ref().err(),
    })
}

fn robust_json(input: &Compared, answer: &RobustAnswer) -> Value {
    let priced = &input.rows[answer.row].priced;
    let mut entry = json!({
        "input": input.name,
        "objective": priced.record.goal.objective.name(),
        "regret": null,
        "lower_bound": answer.found.lower_bound,
        "verdict": robust_verdict(&answer.found),
        "ops": null,
    });
    if let Some((placement, worst)) = &answer.found.best {
        let op_json = |index| {
            let name = priced.op(index).name();
            let op = &placement.ops[name];
            json!({"name": name.as_str(), "device": op.device.as_str(), "inference_type": op.inference_type.name().as_str()})
        };
        entry["regret"] = (*worst).into();
        entry["ops"] = priced.problem().ops().map(op_json).collect();
    }
    entry
}

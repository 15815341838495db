//! A comparison as JSON and CSV.

use std::io::{Result, Write};

use opplace_graph::source::Text;
use opplace_solver::solve::Stop;
use serde_json::{Value, json};

use super::{moves_at, robust_verdict, shares};
use crate::analysis::compare::{Comparison, Regret, Row};
use crate::analysis::robust::Robust;
use crate::analysis::sweep::{Sample, Sweep};
use crate::report::figures::{bytes_moved, usages};
use crate::report::json::Lines;

fn moves_json(moves: Vec<[Text; 3]>) -> Value {
    moves.iter().map(|[op, from, to]| json!({"op": op.as_str(), "from": from.as_str(), "to": to.as_str()})).collect()
}

fn sweep_json(row: &Row, Sweep { range, curve, breaks, is_cut_short }: &Sweep) -> Value {
    let curve: Value =
        curve.iter().map(|sample| json!({"value": sample.value, "cost": sample.cost, "host": sample.host})).collect();
    let change = |sides @ [below, above]: &[Sample; 2]| {
        json!({
            "below": below.value, "above": above.value, "cost_below": below.cost, "cost_above": above.cost,
            "moves": moves_json(moves_at(row, sides)),
        })
    };
    json!({
        "path": range.path, "unit": range.unit, "logarithmic": range.is_logarithmic(), "complete": !is_cut_short,
        "curve": curve, "breaks": breaks.iter().map(change).collect::<Value>(),
    })
}

/// The keys that have one value each, which are also the columns of the CSV.
fn figures(comparison: &Comparison, row: &Row) -> Value {
    let placed = row.outcome.as_ref().ok();
    let solution = placed.map(|placed| &placed.solution);
    json!({
        "input": row.variant.request.input.display().to_string(),
        "variant": row.variant.label,
        "cost_model": row.program.model.name,
        "objective": row.program.record.goal.objective.name(),
        "solver": row.variant.solver.name(),
        "cost": solution.map(|solution| solution.cost),
        "lower_bound": solution.map(|solution| solution.lower_bound),
        "optimal": solution.is_some_and(|solution| solution.stop == Stop::Optimal),
        "speed_up": comparison.speed_up(row),
        "host": placed.and_then(|placed| placed.baselines.host),
        "subgraphs": solution.map(|solution| solution.placement.subgraphs.len()),
        "bytes_moved": placed.and_then(bytes_moved),
        "shares": placed.map(shares),
        "estimated": row.program.model.is_estimate,
        "workload": row.program.record.goal.is_workload,
        "reason": row.outcome.as_ref().err(),
    })
}

pub fn comparison_json(comparison: &Comparison, out: &mut impl Write) -> Result<()> {
    let variant = |row: &Row| {
        let mut entry = figures(comparison, row);
        let devices =
            row.outcome.iter().flat_map(|placed| placed.program.model.machine.devices.iter().zip(usages(placed)));
        entry["devices"] = devices
            .map(|(device, load)| json!({"name": device.name.as_str(), "ops": load.ops, "compute": load.compute}))
            .collect();
        entry["moves"] = moves_json(comparison.moves(row));
        entry["sweep"] = row.sweep.as_ref().map(|sweep| sweep_json(row, sweep)).into();
        entry
    };
    let regret = |regret: &Regret| {
        let under = &comparison.rows[regret.under].variant;
        let cost = regret.cost.as_ref().ok();
        let reason = regret.cost.as_ref().err();
        let input = under.request.input.display().to_string();
        json!({
            "input": input, "plan": regret.plan, "under": under.label, "cost": cost,
            "regret": comparison.excess(regret), "reason": reason,
        })
    };
    let mut json = Lines::start(out)?;
    json.list("variants", comparison.rows.iter().map(variant))?;
    json.list("regrets", comparison.regrets.iter().map(regret))?;
    let robust = |(first, robust): &(usize, Robust)| {
        let program = &comparison.rows[*first].program;
        let names = program.annotation.ops.iter().map(|&op| program.module[op].name());
        let ops = robust.best.as_ref().map(|(plan, _)| {
            names
                .map(|name| {
                    json!({
                        "name": name.as_str(), "device": plan.ops[name].device.as_str(),
                        "inference_type": plan.ops[name].inference_type.name().as_str(),
                    })
                })
                .collect::<Value>()
        });
        let input = comparison.rows[*first].variant.request.input.display().to_string();
        let worst = robust.best.as_ref().map(|best| best.1);
        json!({
            "input": input, "objective": program.record.goal.objective.name(), "regret": worst,
            "lower_bound": robust.lower_bound, "verdict": robust_verdict(robust), "ops": ops,
        })
    };
    json.list("robust", comparison.robust.iter().map(robust))?;
    json.finish()
}

pub fn comparison_csv(comparison: &Comparison) -> String {
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        // A spreadsheet would run text that starts like a formula.
        Value::String(text) => format!(
            "\"{}{}\"",
            if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" },
            text.replace('"', "\"\"")
        ),
        other => other.to_string(),
    };
    let rows: Vec<Value> = comparison.rows.iter().map(|row| figures(comparison, row)).collect();
    let rows = rows.iter().filter_map(Value::as_object);
    let head = rows.clone().take(1).map(|row| row.keys().cloned().collect::<Vec<_>>());
    head.chain(rows.map(|row| row.values().map(cell).collect())).map(|cells| cells.join(",") + "\n").collect()
}

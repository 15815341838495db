//! A comparison as tables.

use opplace_graph::source::plural;

use super::moves::{add_moved_ops, grouped};
use super::{robust_verdict, row_notes, shares, sweep};
use crate::analysis::compare::{Compared, Comparison};
use crate::cost::{show_bytes, show_time};
use crate::report::description::{Description, Medium};
use crate::report::figures::{LARGE_EXCESS_PERCENT, bytes_moved, excess_percent, times_bound};
use crate::report::{Table, caveats, qualified_cost};
use crate::stages::{Move, Plan};

pub fn comparison(comparison: &Comparison, medium: Medium) -> Description {
    let mut description = Description::default();
    for input in &comparison.inputs {
        description.append(one_input(input, medium));
    }
    description
}

fn one_input(input: &Compared, medium: Medium) -> Description {
    let is_estimate = input.rows.iter().any(|row| row.priced.cost_model.is_estimate);
    let estimates = if is_estimate { " (built-in costs are estimates)" } else { "" };
    let ops = plural(input.rows[0].priced.annotation.ops.len(), "op");
    let mut description = Description::titled(&format!("{}: {ops}{estimates}", input.name));
    let sweeps: Vec<_> = input.rows.iter().filter_map(|row| Some((row, row.sweep.as_ref()?))).collect();
    description.table("Variants", variant_table(input));
    if medium == Medium::Page {
        // The notes say what a chart cannot, so a page has them first.
        description.notes(&remarks(input));
        for alike in sweeps.chunk_by(|(a, _), (b, _)| a.priced.record.goal.objective == b.priced.record.goal.objective)
        {
            sweep::add_chart(&mut description, alike);
        }
    }
    description.table("Moved from the first variant", move_table(input));
    if medium == Medium::Page {
        for row in &input.rows {
            add_moved_ops(&mut description, &row.variant.label, &input.moves(row));
        }
    }
    description.table("Each plan under the other variants", regret_table(input));
    for (row, sweep) in sweeps {
        sweep::add_table(&mut description, row, sweep);
        if medium == Medium::Page {
            sweep::add_moves(&mut description, row, sweep);
        }
    }
    if medium == Medium::Text {
        description.notes(&remarks(input));
    }
    description
}

/// What a cost is of, where that is not a plain latency and the variant's label does not say it, and what it rests on.
fn conditions(plan: &Plan, label: &str) -> String {
    let goal = &plan.priced.record.goal;
    let mut conditions = Vec::new();
    if goal.objective != Default::default() && !label.contains(goal.objective.name()) {
        conditions.push(goal.objective.name().to_owned());
    }
    if goal.contiguous {
        conditions.push("contiguous".to_owned());
    }
    conditions.extend(goal.max_latency.map(|limit| format!("within {}", show_time(limit))));
    conditions.extend(caveats(plan));
    conditions.join("; ")
}

fn remarks(input: &Compared) -> Vec<String> {
    let mut remarks = Vec::new();
    for row in &input.rows {
        for note in row_notes(row) {
            if !remarks.contains(&note) {
                remarks.push(note);
            }
        }
        if let Err(reason) = &row.outcome {
            remarks.push(format!("{}: {reason}", row.variant.label));
        }
    }
    if input.was_cancelled {
        // What the remarks below conclude from finding nothing would not be true.
        remarks.push("the comparison was cancelled, so it shows only what had been found by then".into());
        return remarks;
    }
    remarks.extend(input.robust.iter().map(|answer| robust_verdict(&answer.found)));
    for row in &input.rows {
        if let Some(sweep) = &row.sweep {
            remarks.extend(sweep::remarks(row, sweep));
        }
    }
    remarks
}

fn variant_table(input: &Compared) -> Table {
    let mut table = Table::new("<>>>>><<");
    table.row(&["variant", "cost", "gap", "speed-up", "subgraphs", "moved", "ops"]);
    for row in &input.rows {
        let label = &row.variant.label;
        let Some(plan) = row.plan() else {
            table.row(&[label, "-", "", "", "", "", "no placement; see below"]);
            continue;
        };
        let gap = match excess_percent(plan) {
            _ if plan.is_proved_optimal() => "proved".into(),
            _ if !plan.priced.unknowns.held_back.is_empty() => "partial".into(),
            excess if excess < LARGE_EXCESS_PERCENT => format!("{excess}%"),
            excess if excess.is_finite() => format!("up to {}x the optimum", times_bound(plan)),
            _ => "unknown".into(),
        };
        let speed_up = input.speed_up(row).map(|ratio| format!("{ratio:.2}x")).unwrap_or_default();
        let subgraphs = plan.placement().subgraphs.len().to_string();
        let moved = bytes_moved(plan).map_or("-".into(), show_bytes);
        let table_row = table.row(&[
            label,
            &qualified_cost(plan),
            &gap,
            &speed_up,
            &subgraphs,
            &moved,
            &shares(plan),
            &conditions(plan, label),
        ]);
        // Bars compare costs, which only makes sense under one objective.
        if input.rows.iter().all(|other| other.priced.record.goal.objective == plan.objective()) {
            table_row.bar(&[plan.solution.cost]);
        }
    }
    table
}

fn move_table(input: &Compared) -> Table {
    let mut table = Table::new("<><<");
    table.row(&["moved from the first", "ops", "", ""]);
    let mut add = |label: &str, moves: Vec<Move>| {
        for group in grouped(moves) {
            table.row(&[label, &group.count.to_string(), &group.way, &group.example]);
        }
    };
    for row in &input.rows {
        add(&row.variant.label, input.moves(row));
    }
    for answer in &input.robust {
        let row = &input.rows[answer.row];
        if let (Some(plan), Some((placement, _))) = (row.plan(), &answer.found.best) {
            add("least regret", row.priced.moves(&plan.saved(), placement));
        }
    }
    table
}

fn regret_table(input: &Compared) -> Table {
    let mut table = Table::new("<<>><");
    table.row(&["the plan of", "under", "costs", "regret", ""]);
    for regret in input.regrets.iter().chain(input.robust.iter().flat_map(|answer| &answer.regrets)) {
        let under = &input.rows[regret.under];
        let label = &under.variant.label;
        if regret.placement == *label {
            continue;
        }
        match &regret.cost {
            Err(reason) => {
                table.row(&[&regret.placement, label, "-", "illegal", reason]);
            }
            Ok(cost) => {
                let share = match (under.plan(), input.excess(regret)) {
                    (Some(own), Some(excess)) => {
                        format!("{:+.1}%", 100.0 * excess / own.solution.cost.max(f64::MIN_POSITIVE))
                    }
                    _ => String::new(),
                };
                table.row(&[&regret.placement, label, &under.priced.units().cost(*cost), &share, ""]);
            }
        }
    }
    table
}

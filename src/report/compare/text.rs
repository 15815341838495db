//! A comparison as tables.

use std::path::Path;

use opplace_graph::source::{Text, plural, printable};
use opplace_solver::solve::Stop;

use super::{moves_at, robust_verdict, shares};
use crate::analysis::compare::{Comparison, Row};
use crate::analysis::sweep::Sweep;
use crate::cost::show_bytes;
use crate::report::figures::bytes_moved;
use crate::report::summary::{footnotes, shortened};
use crate::report::{Table, notes, units};

pub fn comparison_text(comparison: &Comparison) -> String {
    let groups = comparison.rows.chunk_by(|a, b| a.variant.request.input == b.variant.request.input);
    groups.map(|rows| one_input(comparison, rows)).collect::<Vec<_>>().join("\n")
}

fn one_input(comparison: &Comparison, rows: &[Row]) -> String {
    let input = &rows[0].variant.request.input;
    let estimates =
        if rows.iter().any(|row| row.program.model.is_estimate) { " (built-in costs are estimates)" } else { "" };
    let title = format!("{}: {}{estimates}", input.display(), plural(rows[0].program.annotation.ops.len(), "op"));
    let mut moves = Table::new("<><<");
    let mut remarks = Vec::new();
    moves.row(&["moved from the first", "ops", "", ""]);
    for row in rows {
        let label = &row.variant.label;
        remarks.extend(notes(&row.program).into_iter().filter(|note| !remarks.contains(note)).collect::<Vec<_>>());
        remarks.extend(row.outcome.as_ref().err().map(|reason| format!("{label}: {reason}")));
        for [count, way, first] in summed(comparison.moves(row)).iter() {
            moves.row(&[label, count, way, first]);
        }
    }
    let own = comparison.robust.iter().filter(|(first, _)| comparison.rows[*first].variant.request.input == *input);
    for (first, robust) in own {
        let row = &comparison.rows[*first];
        remarks.push(robust_verdict(robust));
        let plans = row.outcome.as_ref().ok().zip(robust.best.as_ref());
        let moved = plans.map(|(placed, (plan, _))| summed(row.program.moves([&placed.saved(), plan])));
        for [count, way, first] in moved.into_iter().flatten() {
            moves.row(&["least regret", &count, &way, &first]);
        }
    }
    let sweeps = rows.iter().filter_map(|row| Some((row, row.sweep.as_ref()?)));
    if sweeps.clone().any(|(_, sweep)| sweep.is_cut_short) {
        remarks.push("there are more break points than are shown; narrow the range".into());
    }
    let flat = sweeps.clone().filter(|(_, sweep)| sweep.curve.iter().all(|sample| sample.cost == sweep.curve[0].cost));
    remarks.extend(
        flat.map(|(row, _)| format!("{}: the swept figure makes no difference over this range", row.variant.label)),
    );
    let tables = [variant_table(comparison, rows), moves, regret_table(comparison, input)];
    let tables = tables.into_iter().chain(sweeps.map(|(row, sweep)| sweep_table(row, sweep)));
    let tables: String = tables.filter(|table| table.len() > 1).map(|table| format!("\n{table}")).collect();
    format!("{}\n{tables}{}", printable(&title), footnotes(&remarks))
}

fn variant_table(comparison: &Comparison, rows: &[Row]) -> Table {
    let mut table = Table::new("<>>>>><");
    table.row(&["variant", "cost", "gap", "speed-up", "subgraphs", "moved", "ops"]);
    for row in rows {
        let label = &row.variant.label;
        let goal = &row.program.record.goal;
        let Ok(placed) = &row.outcome else {
            table.row(&[label, "-", "", "", "", "", "no placement; see below"]);
            continue;
        };
        let solution = &placed.solution;
        let gap = if solution.stop == Stop::Optimal {
            "proved".into()
        } else {
            format!("{}%", (1e4 * solution.gap()).ceil() / 100.0)
        };
        let speed_up = comparison.speed_up(row).map(|ratio| format!("{ratio:.2}x")).unwrap_or_default();
        let subgraphs = solution.placement.subgraphs.len().to_string();
        let moved = bytes_moved(placed).map_or("-".into(), show_bytes);
        table.row(&[label, &units::cost(goal, solution.cost), &gap, &speed_up, &subgraphs, &moved, &shares(placed)]);
    }
    table
}

fn regret_table(comparison: &Comparison, input: &Path) -> Table {
    let mut regrets = Table::new("<<>><");
    regrets.row(&["the plan of", "under", "costs", "regret", ""]);
    for regret in
        comparison.regrets.iter().filter(|regret| comparison.rows[regret.under].variant.request.input == *input)
    {
        let under = &comparison.rows[regret.under];
        let [cost, share, why] = match (&regret.cost, under.outcome.as_ref().ok().zip(comparison.excess(regret))) {
            _ if regret.plan == under.variant.label => continue,
            (Err(reason), _) => ["-".into(), "illegal".into(), reason.clone()],
            (Ok(cost), best) => {
                let share = best
                    .map(|(own, excess)| format!("{:+.1}%", 100.0 * excess / own.solution.cost.max(f64::MIN_POSITIVE)));
                [units::cost(&under.program.record.goal, *cost), share.unwrap_or_default(), String::new()]
            }
        };
        regrets.row(&[&regret.plan, &under.variant.label, &cost, &share, &why]);
    }
    regrets
}

/// For each pair of devices: how many ops move, the two, and the first op.
fn summed(mut moves: Vec<[Text; 3]>) -> Vec<[String; 3]> {
    moves.sort_by(|a, b| a[1..].cmp(&b[1..]));
    let sum = |alike: &[[Text; 3]]| {
        let [first, from, to] = &alike[0];
        let more = if alike.len() > 1 { ", ..." } else { "" };
        [alike.len().to_string(), format!("{from} to {to}"), format!("{}{more}", shortened(first))]
    };
    moves.chunk_by(|a, b| a[1..] == b[1..]).map(sum).collect()
}

fn sweep_table(row: &Row, sweep: &Sweep) -> Table {
    let show = |cost: Option<f64>| {
        cost.filter(|cost| cost.is_finite()).map_or("-".into(), |cost| units::cost(&row.program.record.goal, cost))
    };
    let mut table = Table::new(">>><");
    table.row(&[&sweep.range.path, &row.variant.label, "host only", ""]);
    for (position, sample) in sweep.curve.iter().enumerate() {
        let change = sweep.breaks.iter().find(|[_, above]| above.value == sample.value).map(|sides| {
            let moved: Vec<String> = summed(moves_at(row, sides))
                .iter()
                .map(|[count, way, first]| format!("{count} from {way} ({first})"))
                .collect();
            let other = if sides.iter().all(|side| side.plan.is_some()) {
                "other subgraphs or types"
            } else {
                "a placement exists on one side"
            };
            format!("break point: {}", if moved.is_empty() { other.into() } else { moved.join("; ") })
        });
        // A sample just below another would only repeat its row.
        if change.is_some()
            || sweep.curve.get(position + 1).is_none_or(|next| next.value - sample.value > 1e-3 * next.value)
        {
            let value: f64 = format!("{:.3e}", sample.value).parse().unwrap_or(sample.value);
            table.row(&[
                format!("{value} {}", sweep.range.unit).trim_end(),
                &show(Some(sample.cost)),
                &show(sample.host),
                &change.unwrap_or_default(),
            ]);
        }
    }
    table
}

//! The scaling benchmark as a table, CSV and a plot.

use super::Table;
use super::plot::{Dot, Line, log_log};
use super::units::Units;
use crate::analysis::bench::{Point, Series};
use crate::cost::{show_bytes, show_time};
use crate::goal::Objective;

pub fn bench_table(all: &[Series], objective: Objective) -> Table {
    let units = Units::physical(objective);
    let mut table = Table::new("<<>>>>>><>");
    table.row(&["family", "solver", "ops", "time", "solving", "memory", "cost", "gap", "stop", "growth"]);
    for series in all {
        for (position, Point { ops, timing: each }) in series.points.iter().enumerate() {
            let shown = |value: Option<f64>, show: &dyn Fn(f64) -> String| value.map_or("-".into(), show);
            let exponent = series.exponent.filter(|_| position + 1 == series.points.len());
            table.row(&[
                series.family,
                series.solver,
                &ops.to_string(),
                &show_time(each.seconds * 1e6),
                &shown(each.solve_seconds, &|seconds| show_time(seconds * 1e6)),
                &shown(each.peak_memory.map(|bytes| bytes as f64), &show_bytes),
                &shown(each.cost, &|cost| units.cost(cost)),
                &shown(each.gap, &|gap| format!("{:.2}%", 100.0 * gap)),
                &each.stop,
                &exponent.map(|exponent| format!("n^{exponent:.2}")).unwrap_or_default(),
            ]);
        }
    }
    table
}

/// No cell holds a user's text, so none needs quotes.
pub fn bench_csv(all: &[Series]) -> String {
    let mut text = "family,solver,ops,seconds,solve_seconds,peak_memory,cost,gap,stop,exponent\n".to_owned();
    for (series, Point { ops, timing: each }) in
        all.iter().flat_map(|series| series.points.iter().map(move |point| (series, point)))
    {
        let cell = |value: Option<f64>| value.map(|value| value.to_string()).unwrap_or_default();
        let figures =
            [Some(each.seconds), each.solve_seconds, each.peak_memory.map(|bytes| bytes as f64), each.cost, each.gap]
                .map(cell);
        text += &format!(
            "{},{},{ops},{},{},{}\n",
            series.family,
            series.solver,
            figures.join(","),
            each.stop,
            cell(series.exponent)
        );
    }
    text
}

/// Colour tells the families apart, and dashes the solvers.
pub fn bench_svg(all: &[Series]) -> String {
    let rank = |key: fn(&Series) -> &'static str, series: &Series| {
        let mut seen: Vec<&str> = Vec::new();
        for each in all.iter().map(key) {
            if !seen.contains(&each) {
                seen.push(each);
            }
        }
        seen.iter().position(|each| *each == key(series)).unwrap_or(0)
    };
    let line = |series: &Series| Line {
        label: format!(
            "{}, {}{}",
            series.family,
            series.solver,
            series.exponent.map(|exponent| format!(" (n^{exponent:.2})")).unwrap_or_default()
        ),
        colour: rank(|series| series.family, series),
        dashes: rank(|series| series.solver, series),
        points: series
            .points
            .iter()
            .map(|point| Dot { x: point.ops as f64, y: point.timing.seconds, is_solid: point.timing.is_finished() })
            .collect(),
    };
    log_log("Time to load, place, split and verify", "ops", "seconds", &all.iter().map(line).collect::<Vec<_>>())
}

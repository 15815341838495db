//! A sweep as a table, as remarks on its whole range, and as a chart.

use serde::Serialize;

use super::moves::{MoveGroup, add_moved_ops, grouped};
use super::moves_at;
use crate::analysis::compare::Row;
use crate::analysis::sweep::{BreakPoint, Sample, Sweep};
use crate::report::Table;
use crate::report::description::Description;

/// A sample that is closer than this share of its value to the next would only repeat that one's row.
const DISTINCT_SHARE: f64 = 1e-3;
/// Each axis of the chart has this many steps, and the highest cost lies this far up.
const STEPS: u32 = 4;
const HEADROOM: f64 = 1.05;

/// The swept key. A link that it names by number is also named by its ends.
fn subject(row: &Row, sweep: &Sweep) -> String {
    let path = &sweep.range.path;
    let mut parts = path.split(['.', '[', ']']).filter(|part| !part.is_empty());
    let number =
        parts.next().filter(|&section| section == "links").and(parts.next()).and_then(|part| part.parse().ok());
    match number.and_then(|number: usize| row.priced.cost_model.link_names.get(number)) {
        Some(link) => format!("{path} ({link})"),
        None => path.clone(),
    }
}

fn value_text(sweep: &Sweep, value: f64) -> String {
    // Four digits are enough.
    let value: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    format!("{value} {}", sweep.range.unit).trim_end().to_owned()
}

pub fn add_table(description: &mut Description, row: &Row, sweep: &Sweep) {
    let show = |cost: Option<f64>| match cost {
        Some(cost) if cost.is_finite() => row.priced.units().cost(cost),
        _ => "-".into(),
    };
    let mut table = Table::new(">>><");
    table.row(&[&subject(row, sweep), &row.variant.label, "host only", ""]);
    for (position, sample) in sweep.curve.iter().enumerate() {
        let change = sweep.breaks.iter().find(|point| point.above.value == sample.value);
        let next = sweep.curve.get(position + 1);
        if change.is_some() || next.is_none_or(|next| next.value - sample.value > DISTINCT_SHARE * next.value) {
            let remark = change.map(|point| describe_break(row, point)).unwrap_or_default();
            table.row(&[&value_text(sweep, sample.value), &show(Some(sample.cost)), &show(sample.host), &remark]);
        }
    }
    description.table(&format!("The sweep of {}", row.variant.label), table);
}

/// The ops that move at each break point, one by one.
pub fn add_moves(description: &mut Description, row: &Row, sweep: &Sweep) {
    for point in &sweep.breaks {
        let title = format!("{}, at {}", row.variant.label, value_text(sweep, point.above.value));
        add_moved_ops(description, &title, &moves_at(row, point));
    }
}

fn describe_break(row: &Row, point: &BreakPoint) -> String {
    let describe = |group: &MoveGroup| format!("{} from {} ({})", group.count, group.way, group.example);
    let moved: Vec<String> = grouped(moves_at(row, point)).iter().map(describe).collect();
    match (&point.below.placement, &point.above.placement) {
        (None, _) => "break point: a placement exists from here on".into(),
        (_, None) => format!("break point: {} from here on", absence(&point.above)),
        _ if moved.is_empty() => "break point: other subgraphs or types".into(),
        _ => format!("break point: {}", moved.join("; ")),
    }
}

fn absence(sample: &Sample) -> &'static str {
    if sample.is_impossible { "no placement exists" } else { "no placement was found" }
}

/// Some neighbouring samples without a placement, and the samples on either side of them.
struct Hole<'a> {
    samples: &'a [Sample],
    before: Option<&'a Sample>,
    after: Option<&'a Sample>,
}

impl Hole<'_> {
    fn label(&self) -> &'static str {
        absence(self.samples.iter().find(|sample| !sample.is_impossible).unwrap_or(&self.samples[0]))
    }
}

fn holes(sweep: &Sweep) -> Vec<Hole<'_>> {
    let curve = &sweep.curve;
    let mut holes = Vec::new();
    let mut start: usize = 0;
    for samples in curve.chunk_by(|a, b| a.placement.is_none() == b.placement.is_none()) {
        if samples[0].placement.is_none() {
            let before = start.checked_sub(1).map(|place| &curve[place]);
            holes.push(Hole { samples, before, after: curve.get(start + samples.len()) });
        }
        start += samples.len();
    }
    holes
}

/// What is to be said of the range as a whole.
pub fn remarks(row: &Row, sweep: &Sweep) -> Vec<String> {
    let value = |sample: &Sample| value_text(sweep, sample.value);
    let last = &sweep.curve[sweep.curve.len() - 1];
    let reaches_the_end = last.value == sweep.range.high;
    let mut remarks = Vec::new();
    for hole in holes(sweep) {
        let range = match (hole.before, hole.after) {
            (None, None) if reaches_the_end => "anywhere in this range".to_owned(),
            (None, None) => format!("up to {}", value(last)),
            (None, Some(after)) => format!("below {}", value(after)),
            (Some(before), None) => format!("above {}", value(before)),
            (Some(before), Some(after)) => format!("between {} and {}", value(before), value(after)),
        };
        remarks.push(format!("{} {range}", hole.label()));
    }
    if !reaches_the_end {
        remarks.push(format!("the sweep is unfinished: time ran out at {}", value(last)));
    } else if sweep.is_cut_short {
        remarks.push("the sweep is unfinished: there are more break points than are shown; narrow the range".into());
    } else if last.placement.is_some() && sweep.curve.iter().all(|sample| sample.cost == last.cost) {
        remarks.push("the curve is flat: the swept figure makes no difference over this range".into());
    }
    remarks.into_iter().map(|remark| format!("{}: {remark}", row.variant.label)).collect()
}

/// Every place is a share of its axis.
#[derive(Serialize)]
struct Chart<'a> {
    /// The labels of each axis, at equal steps.
    across: Vec<String>,
    up: Vec<String>,
    curves: Vec<Curve<'a>>,
}

#[derive(Serialize)]
struct Curve<'a> {
    name: &'a str,
    /// An infinite cost is written as `null`, which breaks the line.
    points: Vec<[f64; 2]>,
    breaks: Vec<[f64; 2]>,
    holes: Vec<ChartHole>,
}

#[derive(Serialize)]
struct ChartHole {
    from: f64,
    to: f64,
    label: &'static str,
}

/// One chart for some sweeps under one objective, unless none of them has a placement anywhere.
pub fn add_chart(description: &mut Description, sweeps: &[(&Row, &Sweep)]) {
    let costs = sweeps.iter().flat_map(|(_, sweep)| &sweep.curve).map(|sample| sample.cost);
    let Some(highest) = costs.filter(|cost| cost.is_finite()).reduce(f64::max) else { return };
    let top = if highest > 0.0 { HEADROOM * highest } else { 1.0 };
    let (first_row, first) = sweeps[0];
    let range = &first.range;
    let place = |sample: &Sample| [range.share_of(sample.value), sample.cost / top];
    let mut curves = Vec::new();
    for (row, sweep) in sweeps {
        let placed_side =
            |point: &BreakPoint| place(if point.above.placement.is_some() { &point.above } else { &point.below });
        let in_chart = |hole: &Hole| ChartHole {
            from: range.share_of(hole.samples[0].value),
            to: range.share_of(hole.samples[hole.samples.len() - 1].value),
            label: hole.label(),
        };
        curves.push(Curve {
            name: &row.variant.label,
            points: sweep.curve.iter().map(place).collect(),
            breaks: sweep.breaks.iter().map(placed_side).collect(),
            holes: holes(sweep).iter().map(in_chart).collect(),
        });
    }
    let shares = (0..=STEPS).map(|step| f64::from(step) / f64::from(STEPS));
    let chart = Chart {
        across: shares.clone().map(|share| value_text(first, range.at_share(share))).collect(),
        up: shares.map(|share| first_row.priced.units().cost(share * top)).collect(),
        curves,
    };
    let heading = format!("{} by {}", first_row.priced.record.goal.objective.name(), subject(first_row, first));
    description.picture(&heading, "curves", &chart);
}

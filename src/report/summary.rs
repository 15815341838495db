//! The few lines that `place` prints for a person.

use std::collections::BTreeMap;

use opplace_graph::source::{plural, printable, setting};
use opplace_solver::problem::{OpIndex, SubgraphId};
use opplace_solver::solve::{Point, Stop};

use super::figures::{Baseline, baselines, bytes_moved, gap_percent, stages, transfers, usages};
use super::{Table, notes};
use crate::cost::{show_bytes, show_energy, show_time};
use crate::goal::Objective;
use crate::stages::Plan;

/// A longer list of subgraphs is shown by its two ends.
const MAX_SUBGRAPHS: usize = 24;
/// In characters.
const MAX_NAME: usize = 34;
/// A ratio this close to one would print as `1.00x`.
const SAME_WITHIN: f64 = 0.005;

pub fn title(plan: &Plan) -> String {
    let priced = &plan.priced;
    let estimates = if priced.cost_model.is_estimate { " (built-in costs are estimates)" } else { "" };
    let ops = plural(priced.annotation.ops.len(), "op");
    printable(&format!("{}: {ops} on {}{estimates}", priced.program.source.name, priced.cost_model.name))
}

pub fn summary(plan: &Plan) -> String {
    let priced = &plan.priced;
    let title = title(plan);
    let costs = if priced.record.goal.objective == Objective::Throughput { stage_loads(plan) } else { terms(plan) };
    let mut text = format!("{title}\n\n{}\n{}\n{costs}\n{}", headline(plan), subgraphs(plan), devices(plan));
    if let Some(table) = rewrites(plan) {
        text += &format!("\n{table}");
    }
    if let Some(points) = &plan.trade_off {
        text += &format!("\n{}", trade_off(plan, points));
    }
    text + &footnotes(&notes(priced))
}

pub fn footnotes(notes: &[String]) -> String {
    let mut text = String::new();
    if !notes.is_empty() {
        text.push('\n');
    }
    for note in notes {
        text += &format!("note: {}\n", printable(note));
    }
    text
}

pub fn proof(plan: &Plan) -> String {
    let solution = &plan.solution;
    let show = |cost| plan.priced.units().cost(cost);
    let gap = gap_percent(plan);
    let proof = match solution.stop {
        Stop::Optimal => "proved optimal".to_owned(),
        Stop::Gap => format!("proved within {gap}% of the optimum"),
        Stop::Finished => format!("not proved optimal (the optimum is at least {})", show(solution.lower_bound)),
        Stop::TimeLimit => format!("proved within {gap}% of the optimum at the time limit"),
        Stop::WorkLimit => format!("proved within {gap}% of the optimum at the work limit"),
        Stop::Interrupted => format!("proved within {gap}% of the optimum when interrupted"),
    };
    let unpriced = if plan.priced.annotation.unpriced.is_empty() { "" } else { "; some ops are not priced" };
    format!("{proof}, verified{unpriced}")
}

pub fn headline(plan: &Plan) -> Table {
    let solution = &plan.solution;
    let mut table = Table::new("<><");
    let goal = &plan.priced.record.goal;
    let units = plan.priced.units();
    let problem = plan.problem();
    let show = |cost| units.cost(cost);
    let among = if goal.contiguous { " (contiguous)" } else { "" };
    table.row(&[&format!("{}{among}", goal.objective.name()), &show(solution.cost), &proof(plan)]);
    match goal.objective {
        Objective::Energy => {
            let limit = goal.max_latency.map(|limit| format!("of at most {}", show_time(limit)));
            table.row(&[
                "latency",
                &show_time(solution.placement.breakdown(problem).total()),
                &limit.unwrap_or_default(),
            ]);
        }
        Objective::Throughput if units.is_physical() && solution.cost > 0.0 => {
            table.row(&[
                "which is",
                &format!("{:.*}", if solution.cost > 1e4 { 2 } else { 0 }, 1e6 / solution.cost),
                "inferences a second",
            ]);
        }
        _ => {}
    }

    let more = if goal.objective == Objective::Energy { "as much" } else { "as long" };
    for Baseline { label, cost: baseline, .. } in baselines(plan) {
        let comparison = match baseline.map(|cost| cost / solution.cost) {
            None => "has no legal form".to_owned(),
            Some(ratio) if ratio.is_infinite() => "worse".to_owned(),
            Some(ratio) if ratio >= 1.0 + SAME_WITHIN => format!("{ratio:.2}x {more}"),
            Some(ratio) if ratio <= 1.0 - SAME_WITHIN => format!("only {ratio:.2}x {more}"),
            Some(_) => "the same".to_owned(),
        };
        table.row(&[label, &baseline.map_or("-".into(), show), &comparison]);
    }
    table.row(&["solved in", &show_time(plan.seconds.solve * 1e6), &format!("by {}", solution.method)]);
    table
}

/// A fused op has the names of all its parts, and the first will do. Of a long name, the end tells it from its neighbours.
pub fn shortened(name: &str) -> String {
    const ELLIPSIS: &str = "...";
    let name = name.split(';').next().unwrap_or(name);
    let length = name.chars().count();
    if length <= MAX_NAME {
        return name.into();
    }
    let end: String = name.chars().skip(length - (MAX_NAME - ELLIPSIS.len())).collect();
    format!("{ELLIPSIS}{end}")
}

fn subgraphs(plan: &Plan) -> Table {
    let priced = &plan.priced;
    let placement = plan.placement();
    let problem = priced.problem();
    let members = placement.members();
    let count = placement.subgraphs.len();
    let goal = &plan.priced.record.goal;
    let units = plan.priced.units();
    let rates = problem.rates();
    let schedule = plan.outlined.schedule.as_ref();
    let name = |op: OpIndex| shortened(priced.op(op).name());
    let row = |table: &mut Table, id: SubgraphId| {
        let ops = &members[id];
        let device = &problem.machine.devices[placement.subgraphs[id].target.0];
        let depth = std::iter::successors(problem.parent(ops[0]), |&parent| problem.parent(parent)).count();
        let instance = if device.name == device.kind { String::new() } else { format!(" on {}", device.name) };
        let frequency = problem.frequency(ops[0]);
        let runs = if frequency == 1.0 { String::new() } else { format!(" (x{})", frequency as f32) };
        let range =
            if let [first, .., last] = *ops { format!("{} to {}", name(first), name(last)) } else { name(ops[0]) };
        let title = format!("{}{}{instance}{runs}", "  ".repeat(depth), plan.outlined.names[id]);
        let cost = units.cost(plan.outlined.costs[id] * rates.devices[placement.subgraphs[id].target.0]);
        let start = schedule.map(|schedule| units.time(schedule.starts[id])).unwrap_or_default();
        table.row(&[&title, &ops.len().to_string(), &start, &cost, &range]);
    };
    let mut table = Table::new("<>>><");
    table.row(&[
        "subgraph",
        "ops",
        schedule.map_or("", |_| "start"),
        if goal.objective == Objective::Energy { "energy" } else { "time" },
        "",
    ]);
    let hidden = if count > MAX_SUBGRAPHS { MAX_SUBGRAPHS / 2..count - MAX_SUBGRAPHS / 2 + 1 } else { count..count };
    for id in placement.subgraphs.ids().take(hidden.start) {
        row(&mut table, id);
    }
    if !hidden.is_empty() {
        table.row(&[
            &format!("({} more)", hidden.len()),
            "",
            "",
            "",
            &format!("`{}` lists them all", setting("to_json")),
        ]);
    }
    for id in placement.subgraphs.ids().skip(hidden.end) {
        row(&mut table, id);
    }
    table
}

fn rewrites(plan: &Plan) -> Option<Table> {
    let priced = &plan.priced;
    let mut ops_by_rewrite = BTreeMap::<&str, Vec<OpIndex>>::new();
    for (op, rewrite) in priced.annotation.chosen_rewrites(&plan.placement().choices) {
        for name in rewrite.rewrites.names() {
            ops_by_rewrite.entry(name).or_default().push(op);
        }
    }
    let mut table = Table::new("<><");
    table.row(&["rewrite", "ops", ""]);
    for (name, ops) in &ops_by_rewrite {
        let first = shortened(priced.op(ops[0]).name());
        table.row(&[name, &ops.len().to_string(), &format!("{first}{}", if ops.len() > 1 { ", ..." } else { "" })]);
    }
    (!ops_by_rewrite.is_empty()).then_some(table)
}

fn terms(plan: &Plan) -> Table {
    let problem = plan.problem();
    let mut table = Table::new("<>><");
    let breakdown = problem.rates().breakdown(problem, plan.placement());
    let transfers = transfers(plan);
    let bytes = bytes_moved(plan).filter(|_| !transfers.is_empty());
    let moved =
        bytes.map(|bytes| format!("{} in {}", show_bytes(bytes), plural(transfers.len(), "hop"))).unwrap_or_default();
    let mut row = |name: &str, cost: f64, detail: &str| {
        let share = if cost > 0.0 { 100.0 * cost / breakdown.total() } else { 0.0 };
        table.row(&[name, &plan.priced.units().cost(cost), &format!("{share:.0}%"), detail]);
    };
    row("compute", breakdown.compute, "");
    row("transfer", breakdown.transfer, &moved);
    for (name, cost) in [("launch", breakdown.launch), ("conversion", breakdown.conversion), ("spill", breakdown.spill)]
    {
        if cost > 0.0 {
            row(name, cost, "");
        }
    }
    table
}

fn stage_loads(plan: &Plan) -> Table {
    let problem = plan.problem();
    let mut table = Table::new("<>>>>><");
    table.row(&["stage", "compute", "transfer", "other", "load", "busy", ""]);
    for (id, load) in stages(plan) {
        let other = load.launch + load.conversion + load.spill;
        let [compute, transfer, other, total] =
            [load.compute, load.transfer, other, load.total()].map(|time| plan.priced.units().time(time));
        let busy = 100.0 * load.total() / plan.solution.cost.max(f64::MIN_POSITIVE);
        let is_bottleneck = load.total() == plan.solution.cost;
        table.row(&[
            &problem.machine.devices[id].name,
            &compute,
            &transfer,
            &other,
            &total,
            &format!("{busy:.0}%"),
            if is_bottleneck { "the bottleneck" } else { "" },
        ]);
    }
    table
}

fn trade_off(plan: &Plan, points: &[Point]) -> Table {
    let machine = &plan.priced.cost_model.machine;
    let mut table = Table::new(">><");
    table.row(&["latency", "energy", "ops"]);
    for Point { latency, energy, placement } in points {
        let mut shares = Vec::new();
        for (id, device) in machine.devices.entries() {
            let count = placement.choices.iter().filter(|choice| choice.device == id).count();
            if count > 0 {
                shares.push(format!("{count} on {}", device.name));
            }
        }
        table.row(&[&show_time(*latency), &show_energy(*energy), &shares.join(", ")]);
    }
    table
}

fn devices(plan: &Plan) -> Table {
    let units = plan.priced.units();
    let mut table = Table::new("<>>>><");
    let if_sized = |text: &str| if units.is_physical() { text.to_owned() } else { String::new() };
    table.row(&["device", "ops", "compute", &if_sized("peak activations"), "weights", ""]);
    for (device, load) in plan.priced.cost_model.machine.devices.iter().zip(usages(plan)) {
        let room = device
            .memory
            .filter(|_| load.ops > 0)
            .map(|memory| format!("of {}", show_bytes(memory)))
            .unwrap_or_default();
        table.row(&[
            &device.name,
            &load.ops.to_string(),
            &units.time(load.compute),
            &if_sized(&show_bytes(load.peak_activations)),
            &show_bytes(load.weights),
            &room,
        ]);
    }
    table
}

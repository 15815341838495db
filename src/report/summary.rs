//! The few lines that `place` prints for a person.

use std::collections::BTreeMap;

use opplace_graph::source::{plural, printable, setting};
use opplace_solver::problem::{Device, OpIndex, SubgraphId};
use opplace_solver::solve::{Point, Stop};

use super::figures::{
    Baseline, LARGE_EXCESS_PERCENT, Usage, baselines, bytes_moved, excess_percent, stages, times_bound, transfers,
    usages,
};
use super::{Table, caveats, language, plan_notes, qualified, qualified_cost};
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
    let ops = match &priced.served {
        Some(served) => plural(served.model.layers.len(), "layer"),
        None => plural(priced.annotation.ops.len(), "op"),
    };
    printable(&format!("{}: {ops} on {}{estimates}", priced.program.source.name, priced.cost_model.name))
}

pub fn summary(plan: &Plan) -> String {
    let priced = &plan.priced;
    let title = title(plan);
    if let Some(served) = &priced.served {
        let tables = format!("{}\n{}", language::speeds(plan), language::devices(plan));
        let notes = footnotes(&plan_notes(plan));
        return format!("{title}\n{}\n\n{tables}{notes}\n{}\n", language::request(served), language::command(plan));
    }
    let costs = if priced.record.goal.objective == Objective::Throughput { stage_loads(plan) } else { terms(plan) };
    let mut text = format!("{title}\n\n{}\n{}\n{costs}\n{}", headline(plan), subgraphs(plan), devices(plan));
    if let Some(table) = rewrites(plan) {
        text += &format!("\n{table}");
    }
    if let Some(points) = &plan.trade_off {
        text += &format!("\n{}", trade_off(plan, points));
    }
    text + &footnotes(&plan_notes(plan))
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
    let when = match solution.stop {
        Stop::TimeLimit => " at the time limit",
        Stop::WorkLimit => " at the work limit",
        Stop::MemoryLimit => " at the memory limit",
        Stop::Interrupted => " when interrupted",
        Stop::Optimal | Stop::Gap | Stop::Finished => "",
    };
    let excess = excess_percent(plan);
    let least = show(solution.lower_bound);
    let proof = if plan.is_proved_optimal() {
        "proved optimal".to_owned()
    } else if !plan.priced.unknowns.held_back.is_empty() {
        "a partial plan".to_owned()
    } else if excess < LARGE_EXCESS_PERCENT {
        format!("proved within {excess}% of the optimum{when}")
    } else if excess.is_finite() {
        format!(
            "not proved optimal{when} (the optimum is at least {least}, so this is up to {} times that)",
            times_bound(plan)
        )
    } else {
        format!("not proved optimal{when} (nothing is known of the optimum)")
    };
    let mut parts = vec![format!("{proof}, verified")];
    parts.extend(caveats(plan));
    parts.join("; ")
}

pub fn headline(plan: &Plan) -> Table {
    let solution = &plan.solution;
    let mut table = Table::new("<><");
    let goal = &plan.priced.record.goal;
    let units = plan.priced.units();
    let problem = plan.problem();
    let among = if goal.contiguous { " (contiguous)" } else { "" };
    table.row(&[&format!("{}{among}", goal.objective.name()), &qualified_cost(plan), &proof(plan)]);
    for (dims, cost) in plan.costs_by_size() {
        table.row(&[&format!("  with {dims}"), &qualified(plan, cost)]);
    }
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
            table.row(&["latency", &show_time(solution.placement.breakdown(problem).total()), "for each"]);
        }
        _ => {}
    }

    for Baseline { label, cost, .. } in baselines(plan) {
        table.row(&[label, &cost.map_or("-".into(), |cost| qualified(plan, cost)), &comparison(plan, cost)]);
    }
    table.row(&["solved in", &show_time(plan.seconds.solve * 1e6), &format!("by {}", solution.method)]);
    table
}

/// How a baseline's cost stands to the plan's.
pub fn comparison(plan: &Plan, baseline: Option<f64>) -> String {
    let more = if plan.priced.record.goal.objective == Objective::Energy { "as much" } else { "as long" };
    match baseline.map(|cost| cost / plan.solution.cost) {
        None => "has no legal form".to_owned(),
        Some(ratio) if ratio.is_infinite() => "worse".to_owned(),
        Some(ratio) if ratio >= 1.0 + SAME_WITHIN => format!("{ratio:.2}x {more}"),
        Some(ratio) if ratio <= 1.0 - SAME_WITHIN => format!("only {ratio:.2}x {more}"),
        Some(_) => "the same".to_owned(),
    }
}

/// A fused op has the names of all its parts, and the first will do. Of a long name, the end tells it from its
/// neighbours.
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

pub fn subgraphs(plan: &Plan) -> Table {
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

pub fn devices(plan: &Plan) -> Table {
    let units = plan.priced.units();
    let usages = usages(plan);
    let has_state = usages.iter().any(|usage| usage.state > 0.0);
    let mut table = Table::new("<>>>>><");
    let if_sized = |text: &str| if units.is_physical() { text.to_owned() } else { String::new() };
    let if_state = |text: &str| if has_state { text.to_owned() } else { String::new() };
    table.row(&["device", "ops", "compute", &if_sized("peak activations"), &if_state("state"), "weights", ""]);
    for (device, usage) in plan.priced.cost_model.machine.devices.iter().zip(&usages) {
        table.row(&[
            &device.name,
            &usage.ops.to_string(),
            &units.time(usage.compute),
            &if_sized(&show_bytes(usage.peak_activations)),
            &if_state(&show_bytes(usage.state)),
            &show_bytes(usage.weights),
            &room(device, usage),
        ]);
    }
    table
}

/// How full a device's memory is. It follows the column of the weights.
fn room(device: &Device, usage: &Usage) -> String {
    let Some(memory) = device.memory.filter(|_| usage.ops > 0 || usage.state > 0.0) else { return String::new() };
    let activations = if device.counts_activations { usage.peak_activations } else { 0.0 };
    let mut room = format!("of {}", show_bytes(memory + device.reserve));
    if device.counts_activations || usage.state > 0.0 {
        room = format!("in all {} {room}", show_bytes(usage.weights + usage.state + activations));
    }
    if device.reserve > 0.0 {
        room += &format!(", of which {} are reserved", show_bytes(device.reserve));
    }
    room
}

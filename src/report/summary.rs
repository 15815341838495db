//! The few lines that `place` prints for a person.

use std::collections::BTreeMap;

use opplace_graph::source::{plural, setting};
use opplace_solver::problem::{Device, OpIndex, SubgraphId};
use opplace_solver::solve::Point;

use super::description::{Description, Medium, Part};
use super::figures::{Usage, bytes_moved, stages, transfers, usages};
use super::headline::opening;
use super::names::{runs, shortened};
use super::table::Link;
use super::{Table, language, plan_notes};
use crate::cost::{show_bytes, show_energy, show_time};
use crate::goal::Objective;
use crate::stages::Plan;

/// A longer list of subgraphs is shown by its two ends.
const MAX_SUBGRAPHS: usize = 24;

pub fn summary(plan: &Plan) -> String {
    let mut description = opening(plan);
    if plan.priced.served.is_some() {
        language::add_devices(&mut description, plan, Medium::Text);
        description.notes(&plan_notes(plan));
        description.add(Part::Command { text: language::command(plan), follows_closely: false });
    } else {
        description.table("Subgraphs", subgraphs(plan, Medium::Text));
        add_costs(&mut description, plan);
        add_holdings(&mut description, plan);
        description.notes(&plan_notes(plan));
    }
    description.to_string()
}

/// What the cost is made of.
pub fn add_costs(description: &mut Description, plan: &Plan) {
    match plan.objective() {
        Objective::Throughput => description.table("Load of each stage", stage_loads(plan)),
        Objective::Energy => description.table("Where the energy goes", terms(plan)),
        Objective::Makespan => description.table("The work of all devices together", terms(plan)),
        Objective::Latency => description.table("Where the time goes", terms(plan)),
    }
}

/// What each device has, and the tables that only some plans have.
pub fn add_holdings(description: &mut Description, plan: &Plan) {
    description.table("Devices and their memory", devices(plan));
    description.table("Rewrites", rewrites(plan));
    if let Some(points) = &plan.trade_off {
        description.table("Energy against latency", trade_off(plan, points));
    }
}

pub fn subgraphs(plan: &Plan, medium: Medium) -> Table {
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
        let runs = runs(problem.frequency(ops[0]));
        let range =
            if let [first, .., last] = *ops { format!("{} to {}", name(first), name(last)) } else { name(ops[0]) };
        let title = format!("{}{}{instance}{runs}", "  ".repeat(depth), plan.outlined.names[id]);
        let (device, _) = placement.subgraphs[id].target;
        let cost = plan.outlined.costs[id] * rates.devices[device];
        let start = schedule.map(|schedule| schedule.starts[id]);
        let start_text = start.map(|start| units.time(start)).unwrap_or_default();
        let row = table.row(&[&title, &ops.len().to_string(), &start_text, &units.cost(cost), &range]);
        row.link(0, Link::subgraph(id)).bar(&[cost]).coloured(device);
        row.value(1, ops.len() as f64).value(2, start.unwrap_or(0.0)).value(3, cost);
    };
    let mut table = Table::new("<>>><");
    table.row(&[
        "subgraph",
        "ops",
        schedule.map_or("", |_| "start"),
        if goal.objective == Objective::Energy { "energy" } else { "time" },
        "",
    ]);
    let hidden = if count > MAX_SUBGRAPHS && medium == Medium::Text {
        MAX_SUBGRAPHS / 2..count - MAX_SUBGRAPHS / 2 + 1
    } else {
        count..count
    };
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

fn rewrites(plan: &Plan) -> Table {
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
        table
            .row(&[name, &ops.len().to_string(), &format!("{first}{}", if ops.len() > 1 { ", ..." } else { "" })])
            .link(2, Link::op(ops[0]));
    }
    table
}

fn terms(plan: &Plan) -> Table {
    let problem = plan.problem();
    let mut table = Table::without_headings("<>><");
    let breakdown = problem.rates().breakdown(problem, plan.placement());
    let transfers = transfers(plan);
    let bytes = bytes_moved(plan).filter(|_| !transfers.is_empty());
    let moved =
        bytes.map(|bytes| format!("{} in {}", show_bytes(bytes), plural(transfers.len(), "hop"))).unwrap_or_default();
    let mut row = |name: &str, cost: f64, detail: &str| {
        let share = if cost > 0.0 { 100.0 * cost / breakdown.total() } else { 0.0 };
        table.row(&[name, &plan.priced.units().cost(cost), &format!("{share:.0}%"), detail]).bar(&[cost]);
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
    let mut table = Table::new("<>>>>><").with_legend(&["compute", "transfer", "other"]);
    table.row(&["stage", "compute", "transfer", "other", "load", "busy", ""]);
    for (id, load) in stages(plan) {
        let other = load.launch + load.conversion + load.spill;
        let bar = [load.compute, load.transfer, other];
        let [compute, transfer, other, total] =
            [load.compute, load.transfer, other, load.total()].map(|time| plan.priced.units().time(time));
        let busy = 100.0 * load.total() / plan.solution.cost.max(f64::MIN_POSITIVE);
        let is_bottleneck = load.total() == plan.solution.cost;
        table
            .row(&[
                &problem.machine.devices[id].name,
                &compute,
                &transfer,
                &other,
                &total,
                &format!("{busy:.0}%"),
                if is_bottleneck { "the bottleneck" } else { "" },
            ])
            .bar(&bar)
            .coloured(id);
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
    let legend: &[&str] =
        if has_state { &["weights", "peak activations", "state"] } else { &["weights", "peak activations"] };
    let mut table = Table::new("<>>>>><").with_legend(if units.is_physical() { legend } else { &[] });
    let if_sized = |text: &str| if units.is_physical() { text.to_owned() } else { String::new() };
    let if_state = |text: &str| if has_state { text.to_owned() } else { String::new() };
    table.row(&["device", "ops", "compute", &if_sized("peak activations"), &if_state("state"), "weights", ""]);
    for ((id, device), usage) in plan.priced.cost_model.machine.devices.entries().zip(&usages) {
        table
            .row(&[
                &device.name,
                &usage.ops.to_string(),
                &units.time(usage.compute),
                &if_sized(&show_bytes(usage.peak_activations)),
                &if_state(&show_bytes(usage.state)),
                &show_bytes(usage.weights),
                &room(device, usage),
            ])
            .bar(&[usage.weights, usage.peak_activations, usage.state])
            .coloured(id);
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
    let spilled = usage.weights + usage.state + activations - memory;
    if device.spill.is_some() && spilled > 0.0 {
        room += &format!(", so {} are spilled", show_bytes(spilled));
    }
    room
}

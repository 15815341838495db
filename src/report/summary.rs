//! The few lines that `place` prints for a person.

use std::collections::BTreeMap;

use opplace_graph::source::{plural, printable};
use opplace_solver::problem::{OpIndex, SubgraphId};
use opplace_solver::solve::{Point, Solver, Stop};

use super::figures::{bytes_moved, stages, transfers, usages};
use super::{Table, notes, units};
use crate::cost::{show_bytes, show_energy, show_time};
use crate::goal::Objective;
use crate::pipeline::Placed;

/// A longer list of subgraphs is shown by its two ends.
const MAX_SUBGRAPHS: usize = 24;
const MAX_NAME: usize = 34;

pub fn title(placed: &Placed) -> String {
    let program = &placed.program;
    let estimates = if program.model.is_estimate { " (built-in costs are estimates)" } else { "" };
    let ops = plural(program.annotation.ops.len(), "op");
    printable(&format!("{}: {ops} on {}{estimates}", program.module.source.name, program.model.name))
}

pub fn summary(placed: &Placed) -> String {
    let program = &placed.program;
    let title = title(placed);
    let costs =
        if program.record.goal.objective == Objective::Throughput { stage_loads(placed) } else { terms(placed) };
    let mut text = format!("{title}\n\n{}\n{}\n{costs}\n{}", headline(placed), subgraphs(placed), devices(placed));
    let curve = placed.trade_off.as_ref().map(|points| trade_off(placed, points));
    text.extend(rewrites(placed).into_iter().chain(curve).map(|table| format!("\n{table}")));
    text + &footnotes(&notes(program))
}

pub fn footnotes(notes: &[String]) -> String {
    notes
        .iter()
        .enumerate()
        .map(|(position, note)| format!("{}note: {}\n", if position == 0 { "\n" } else { "" }, printable(note)))
        .collect()
}

/// Each baseline that applies, with its cost if it has a legal form.
pub fn baselines(Placed { program, baselines, .. }: &Placed) -> Vec<(&'static str, Option<f64>)> {
    let heft = Solver::Heft.suits(program.record.goal.goal()).then_some(("HEFT", baselines.heft));
    let given = program.has_given.then_some(("as given", baselines.given));
    [("host only", baselines.host), ("greedy", baselines.greedy)].into_iter().chain(heft).chain(given).collect()
}

pub fn proof(placed: &Placed) -> String {
    let solution = &placed.solution;
    let show = |cost| units::cost(&placed.program.record.goal, cost);
    // Rounded up, since it is a promise.
    let gap = (1e4 * solution.gap()).ceil() / 100.0;
    let proof = match solution.stop {
        Stop::Optimal => "proved optimal".to_owned(),
        Stop::Gap => format!("proved within {gap}% of the optimum"),
        Stop::Finished => format!("not proved optimal (the optimum is at least {})", show(solution.lower_bound)),
        Stop::TimeLimit => format!("proved within {gap}% of the optimum at the time limit"),
        Stop::WorkLimit => format!("proved within {gap}% of the optimum at the work limit"),
        Stop::Interrupted => format!("proved within {gap}% of the optimum when interrupted"),
    };
    let unpriced = if placed.program.annotation.unpriced.is_empty() { "" } else { "; some ops are not priced" };
    format!("{proof}, verified{unpriced}")
}

pub fn headline(placed: &Placed) -> Table {
    let solution = &placed.solution;
    let mut table = Table::new("<><");
    let goal = &placed.program.record.goal;
    let problem = &placed.program.annotation.problem;
    let show = |cost| units::cost(goal, cost);
    let among = if goal.contiguous { " (contiguous)" } else { "" };
    table.row(&[&format!("{}{among}", goal.objective.name()), &show(solution.cost), &proof(placed)]);
    match goal.objective {
        Objective::Energy => {
            let limit = goal.max_latency.map(|limit| format!("of at most {}", show_time(limit)));
            table.row(&[
                "latency",
                &show_time(solution.placement.breakdown(problem).total()),
                &limit.unwrap_or_default(),
            ]);
        }
        Objective::Throughput if !goal.is_workload && solution.cost > 0.0 => {
            table.row(&[
                "which is",
                &format!("{:.*}", if solution.cost > 1e4 { 2 } else { 0 }, 1e6 / solution.cost),
                "inferences a second",
            ]);
        }
        _ => {}
    }

    let more = if goal.objective == Objective::Energy { "as much" } else { "as long" };
    for (name, baseline) in baselines(placed) {
        let comparison = match baseline.map(|cost| cost / solution.cost) {
            None => "has no legal form".to_owned(),
            Some(ratio) if ratio.is_infinite() => "worse".to_owned(),
            Some(ratio) if ratio >= 1.005 => format!("{ratio:.2}x {more}"),
            Some(ratio) if ratio <= 0.995 => format!("only {ratio:.2}x {more}"),
            Some(_) => "the same".to_owned(),
        };
        table.row(&[name, &baseline.map_or("-".into(), show), &comparison]);
    }
    table.row(&["solved in", &show_time(placed.solve_seconds() * 1e6), &format!("by {}", solution.method)]);
    table
}

/// The end of a long name tells it from its neighbours.
pub fn shortened(name: &str) -> String {
    let name = name.split(';').next().unwrap_or(name);
    name.char_indices()
        .nth_back(MAX_NAME)
        .and(name.char_indices().nth_back(MAX_NAME - 4))
        .map_or(name.into(), |(start, _)| format!("...{}", &name[start..]))
}

fn subgraphs(placed: &Placed) -> Table {
    let program = &placed.program;
    let placement = &placed.solution.placement;
    let problem = &program.annotation.problem;
    let members = placement.members();
    let count = placement.subgraphs.len();
    let goal = &placed.program.record.goal;
    let rates = problem.rates();
    let schedule = placed.split.schedule.as_ref();
    let name = |op: OpIndex| shortened(program.module[program.annotation.ops[op]].name());
    let row = |table: &mut Table, id: SubgraphId| {
        let ops = &members[id];
        let device = &problem.machine.devices[placement.subgraphs[id].target.0];
        let depth = std::iter::successors(problem.parent(ops[0]), |&parent| problem.parent(parent)).count();
        let instance = if device.name == device.kind { String::new() } else { format!(" on {}", device.name) };
        let runs = Some(problem.frequency(ops[0]))
            .filter(|&runs| runs != 1.0)
            .map(|runs| format!(" (x{})", runs as f32))
            .unwrap_or_default();
        let range =
            if let [first, .., last] = *ops { format!("{} to {}", name(first), name(last)) } else { name(ops[0]) };
        let title = format!("{}{}{instance}{runs}", "  ".repeat(depth), placed.split.names[id]);
        let cost = units::cost(goal, placed.split.costs[id] * rates.devices[placement.subgraphs[id].target.0]);
        let start = schedule.map(|schedule| units::time(goal, schedule.starts[id])).unwrap_or_default();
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
        table.row(&[&format!("({} more)", hidden.len()), "", "", "", "`--json` lists them all"]);
    }
    for id in placement.subgraphs.ids().skip(hidden.end) {
        row(&mut table, id);
    }
    table
}

fn rewrites(placed: &Placed) -> Option<Table> {
    let program = &placed.program;
    let mut ops_by_rewrite = BTreeMap::<&str, Vec<OpIndex>>::new();
    for (op, plan) in program.annotation.chosen_plans(&placed.solution.placement.choices) {
        for name in plan.rewrites.names() {
            ops_by_rewrite.entry(name).or_default().push(op);
        }
    }
    let mut table = Table::new("<><");
    table.row(&["rewrite", "ops", ""]);
    for (name, ops) in &ops_by_rewrite {
        let first = shortened(program.module[program.annotation.ops[ops[0]]].name());
        table.row(&[name, &ops.len().to_string(), &format!("{first}{}", if ops.len() > 1 { ", ..." } else { "" })]);
    }
    (!ops_by_rewrite.is_empty()).then_some(table)
}

fn terms(placed: &Placed) -> Table {
    let problem = &placed.program.annotation.problem;
    let mut table = Table::new("<>><");
    let breakdown = problem.rates().breakdown(problem, &placed.solution.placement);
    let transfers = transfers(placed);
    let bytes = bytes_moved(placed).filter(|_| !transfers.is_empty());
    let moved =
        bytes.map(|bytes| format!("{} in {}", show_bytes(bytes), plural(transfers.len(), "hop"))).unwrap_or_default();
    let optional = [("launch", breakdown.launch), ("conversion", breakdown.conversion), ("spill", breakdown.spill)];
    let optional = optional.into_iter().filter(|(_, time)| *time > 0.0).map(|(name, time)| (name, time, ""));
    for (name, time, detail) in
        [("compute", breakdown.compute, ""), ("transfer", breakdown.transfer, &moved)].into_iter().chain(optional)
    {
        let share = if time > 0.0 { 100.0 * time / breakdown.total() } else { 0.0 };
        table.row(&[name, &units::cost(&placed.program.record.goal, time), &format!("{share:.0}%"), detail]);
    }
    table
}

fn stage_loads(placed: &Placed) -> Table {
    let problem = &placed.program.annotation.problem;
    let mut table = Table::new("<>>>>><");
    table.row(&["stage", "compute", "transfer", "other", "load", "busy", ""]);
    for (id, load) in stages(placed) {
        let other = load.launch + load.conversion + load.spill;
        let [compute, transfer, other, total] = [load.compute, load.transfer, other, load.total()]
            .map(|time| units::time(&placed.program.record.goal, time));
        let busy = 100.0 * load.total() / placed.solution.cost.max(f64::MIN_POSITIVE);
        let is_bottleneck = load.total() == placed.solution.cost;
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

fn trade_off(placed: &Placed, points: &[Point]) -> Table {
    let machine = &placed.program.model.machine;
    let mut table = Table::new(">><");
    table.row(&["latency", "energy", "ops"]);
    for Point { latency, energy, placement } in points {
        let counts = machine
            .devices
            .entries()
            .map(|(id, device)| (placement.choices.iter().filter(|choice| choice.device == id).count(), device));
        let shares: Vec<String> = counts
            .filter(|(count, _)| *count > 0)
            .map(|(count, device)| format!("{count} on {}", device.name))
            .collect();
        table.row(&[&show_time(*latency), &show_energy(*energy), &shares.join(", ")]);
    }
    table
}

fn devices(placed: &Placed) -> Table {
    let goal = &placed.program.record.goal;
    let mut table = Table::new("<>>>><");
    let if_sized = |text: &str| if goal.is_workload { String::new() } else { text.to_owned() };
    table.row(&["device", "ops", "compute", &if_sized("peak activations"), "weights", ""]);
    for (device, load) in placed.program.model.machine.devices.iter().zip(usages(placed)) {
        let room = device
            .memory
            .filter(|_| load.ops > 0)
            .map(|memory| format!("of {}", show_bytes(memory)))
            .unwrap_or_default();
        table.row(&[
            &device.name,
            &load.ops.to_string(),
            &units::time(goal, load.compute),
            &if_sized(&show_bytes(load.peak_activations)),
            &show_bytes(load.weights),
            &room,
        ]);
    }
    table
}

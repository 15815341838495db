//! What every report of a plan starts with: what was placed, what that costs, and how good it is proved to be.

use opplace_graph::source::{plural, printable};
use opplace_solver::solve::Stop;

use super::description::{Description, Part};
use super::figures::{Baseline, LARGE_EXCESS_PERCENT, baselines, excess_percent, times_bound};
use super::{Table, caveats, language, qualified, qualified_cost};
use crate::cost::show_time;
use crate::goal::Objective;
use crate::stages::Plan;

/// A ratio this close to one would print as `1.00x`.
const SAME_WITHIN: f64 = 0.005;

/// The title and the answer, for the rest of a report to be added to.
pub fn opening(plan: &Plan) -> Description {
    let mut description = Description::titled(&title(plan));
    match &plan.priced.served {
        Some(served) => {
            description.line(&language::request(served));
            description.table("Speed", language::speeds(plan));
        }
        None => description.add(Part::Headline { table: headline(plan) }),
    }
    description
}

pub fn title(plan: &Plan) -> String {
    let priced = &plan.priced;
    let estimates = if priced.cost_model.is_estimate { " (built-in costs are estimates)" } else { "" };
    let ops = match &priced.served {
        Some(served) => plural(served.model.layers.len(), "layer"),
        None => plural(priced.annotation.ops.len(), "op"),
    };
    printable(&format!("{}: {ops} on {}{estimates}", priced.program.source.name, priced.cost_model.name))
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
    let mut table = Table::without_headings("<><");
    let goal = &plan.priced.record.goal;
    let units = plan.priced.units();
    let problem = plan.problem();
    let among = if goal.contiguous { " (contiguous)" } else { "" };
    table
        .row(&[&format!("{}{among}", goal.objective.name()), &qualified_cost(plan), &proof(plan)])
        .bar(&[solution.cost]);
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
        table
            .row(&[label, &cost.map_or("-".into(), |cost| qualified(plan, cost)), &comparison(plan, cost)])
            .bar(cost.as_slice());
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

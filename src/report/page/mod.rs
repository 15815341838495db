//! Pages that need no network. Each is a shell with its data as JSON, and a script that shows that data only as text.

mod timeline;

use foldhash::HashMap;
use opplace_arena::Id;
use opplace_solver::problem::{OpIndex, SubgraphId};
use serde_json::{Value, json};

use self::timeline::{Stretch, timeline};
use super::comparison_json;
use super::explain::{blocker_json, devices_name, explanation_notes, penalty_text};
use super::figures::{baselines, edges, usages};
use super::kernels::kernel_remarks;
use super::summary::{proof, title};
use super::transfers::largest_transfers;
use crate::analysis::compare::Comparison;
use crate::analysis::explain::{Alternative, Explanation};

const MAX_TRANSFERS: usize = 10;

fn page(data: &str, scripts: &[&str]) -> String {
    // In JSON, `<` only occurs within strings, where this escape keeps it from ending the element.
    let data = data.replace('<', "\\u003c");
    let style = include_str!("page.css");
    let common = include_str!("common.js");
    let scripts = scripts.concat();
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n\
         <link rel=\"icon\" href=\"data:,\">\n<title>opplace</title>\n<style>\n{style}</style>\n<main><noscript>This page needs JavaScript.</noscript></main>\n\
         <script type=\"application/json\" id=\"data\">{data}</script>\n<script type=\"module\">\n{common}{scripts}</script>\n</html>\n"
    )
}

pub fn comparison_page(comparison: &Comparison) -> String {
    let mut data = Vec::new();
    comparison_json(comparison, &mut data).expect("writing to memory cannot fail");
    page(&String::from_utf8_lossy(&data), &[include_str!("comparison.js")])
}

/// Ops are lists and their repeated texts are numbered, which keeps a large page small.
pub fn placement_page(explanation: &Explanation) -> String {
    let plan = &explanation.plan;
    let priced = &plan.priced;
    let solution = &plan.solution;
    let problem = plan.problem();
    let goal = &plan.priced.record.goal;
    let units = plan.priced.units();
    let placement = &solution.placement;
    let rates = problem.rates();
    let remarks = kernel_remarks(plan);
    let mut texts = Vec::new();
    let mut numbers = HashMap::default();
    let mut number = |text: String| {
        *numbers.entry(text).or_insert_with_key(|text| {
            texts.push(text.clone());
            texts.len() - 1
        })
    };
    let mut op = |index: OpIndex| {
        let op = priced.op(index);
        let own = placement.choices[index];
        let kind = number(op.written_kind().to_string());
        let alternative = |each: &Alternative| {
            let cost = each.own_cost.map(|cost| units.cost(cost));
            json!([
                each.device.index(),
                number(devices_name(explanation, index, each)),
                cost,
                number(each.reason.name().into()),
                each.penalty.map(|penalty| penalty_text(units, penalty)),
                number(each.cause.to_string())
            ])
        };
        let elsewhere: Vec<Value> = explanation.alternatives[index].iter().map(alternative).collect();
        json!([
            op.name().as_str(),
            kind,
            placement.subgraph_of[index].index(),
            units.cost(plan.outlined.op_times[index] * rates.devices[own.device]),
            elsewhere,
            remarks.get(&index)
        ])
    };
    let ops: Vec<Value> = problem.ops().map(&mut op).collect();
    let subgraph = |id: SubgraphId| {
        let device = placement.subgraphs[id].target.0;
        json!([
            plan.outlined.names[id].as_str(),
            device.index(),
            units.cost(plan.outlined.costs[id] * rates.devices[device])
        ])
    };
    let devices = priced
        .cost_model
        .machine
        .devices
        .iter()
        .zip(usages(plan))
        .map(|(device, load)| json!({"name": device.name.as_str(), "memory": device.memory, "load": load}));
    let data = json!({
        "title": title(plan),
        "objective": goal.objective.name(),
        "workload": goal.is_workload,
        "cost": solution.cost,
        "at_least": plan.is_at_least(),
        "proof": proof(plan),
        "baselines": baselines(plan).iter().map(|baseline| json!([baseline.label, baseline.cost])).collect::<Vec<_>>(),
        "notes": explanation_notes( explanation),
        "devices": devices.collect::<Vec<_>>(),
        "subgraphs": placement.subgraphs.ids().map(subgraph).collect::<Vec<_>>(),
        "ops": ops,
        "edges": edges(problem).into_iter().map(|(from, to)| [from.index(), to.index()]).collect::<Vec<_>>(),
        "timeline": timeline(plan).iter().map(Stretch::to_json).collect::<Vec<_>>(),
        "blockers": explanation.blockers.iter().map(|blocker| blocker_json(plan, blocker)).collect::<Vec<_>>(),
        "transfers": largest_transfers(plan, MAX_TRANSFERS),
        "texts": texts,
    });
    page(&data.to_string(), &[include_str!("graph.js"), include_str!("placement.js")])
}

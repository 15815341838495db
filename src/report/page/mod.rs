//! Pages that need no network. Each is a shell with a [`Description`] as JSON, and scripts that show it only as text.

mod graph;
mod layers;
mod timeline;

use super::description::{Description, Part};
use super::explain::{add_findings, explanation_notes};
use super::headline::opening;
use super::summary::{add_costs, add_holdings, subgraphs};
use super::{Medium, language};
use crate::analysis::explain::Explanation;
use crate::stages::Plan;

/// They form one module, in this order.
const SCRIPTS: [&str; 7] = [
    include_str!("elements.js"),
    include_str!("tables.js"),
    include_str!("graph.js"),
    include_str!("explorer.js"),
    include_str!("timeline.js"),
    include_str!("charts.js"),
    include_str!("parts.js"),
];

pub fn page(description: &Description) -> String {
    let data = serde_json::to_string(description).expect("a description has only keys that are text");
    // In JSON, `<` only occurs within strings, where this escape keeps it from ending the element.
    let data = data.replace('<', "\\u003c");
    let style = include_str!("page.css");
    let scripts = SCRIPTS.concat();
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n\
         <link rel=\"icon\" href=\"data:,\">\n<title>opplace</title>\n<style>\n{style}</style>\n<main><noscript>This page needs JavaScript.</noscript></main>\n\
         <script type=\"application/json\" id=\"data\">{data}</script>\n<script type=\"module\">\n{scripts}</script>\n</html>\n"
    )
}

/// All that `place` and `explain` print, around the graph and the timeline.
pub fn placement_page(explanation: &Explanation) -> String {
    let plan = &explanation.plan;
    let mut description = opening(plan);
    if plan.priced.served.is_some() {
        language::add_devices(&mut description, plan, Medium::Page);
        description.add(Part::Command { text: language::command(plan), follows_closely: false });
        description.picture("Graph", "graph", &graph::graph(explanation));
    } else {
        add_costs(&mut description, plan);
        description.picture("Graph", "graph", &graph::graph(explanation));
        if let Some(timeline) = timeline::timeline(plan) {
            description.picture("Timeline", "timeline", &timeline);
        }
        add_holdings(&mut description, plan);
        description.table("Subgraphs", subgraphs(plan, Medium::Page));
    }
    description.picture("Ops", "ops", &());
    add_findings(&mut description, explanation);
    description.notes(&explanation_notes(explanation));
    page(&description)
}

pub(super) fn add_layers(description: &mut Description, plan: &Plan) {
    description.picture("Layers by device", "layers", &layers::layers(plan));
}

//! A placement for Graphviz: a cluster for each subgraph, coloured by device.

use opplace_arena::Id;
use opplace_graph::source::printable;

use super::plot::COLOURS;
use crate::stages::Plan;

/// Within quotes, Graphviz still reads backslashes and HTML's entities.
fn escaped(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

pub fn dot(plan: &Plan) -> String {
    let priced = &plan.priced;
    let placement = plan.placement();
    let problem = plan.problem();
    let rates = problem.rates();
    let mut text =
        "digraph placement {\n  node [shape=box, style=\"rounded,filled\", fillcolor=white, fontname=Helvetica];\n"
            .to_owned();
    for (id, ops) in placement.members().entries() {
        let device = placement.subgraphs[id].target.0;
        let label = escaped(&format!("{} on {}", plan.outlined.names[id], problem.machine.devices[device].name));
        let colour = COLOURS[device.index() % COLOURS.len()];
        text += &format!(
            "  subgraph cluster_{} {{\n    label=\"{label}\"; fontname=Helvetica; color=\"{colour}\"; bgcolor=\"{colour}30\";\n",
            id.index()
        );
        for &index in ops {
            let op = priced.op(index);
            let cost = plan.priced.units().cost(plan.outlined.op_times[index] * rates.devices[device]);
            text += &format!(
                "    op{} [label=\"{}\\n{}, {cost}\"];\n",
                index.index(),
                escaped(&super::names::shortened(op.name())),
                escaped(op.written_kind())
            );
        }
        text += "  }\n";
    }
    for (from, to) in super::figures::edges(problem) {
        let crosses = placement.choices[from].device != placement.choices[to].device;
        text += &format!("  op{} -> op{}{};\n", from.index(), to.index(), if crosses { " [penwidth=2.5]" } else { "" });
    }
    text + "}\n"
}

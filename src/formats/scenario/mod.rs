//! Scenarios: a graph, a cost model and constraints in one YAML or JSON file.

mod bodies;
mod export;
mod generated;
mod graph;
mod op;

use std::path::{Path, PathBuf};

use opplace_graph::ir::Module;
use opplace_graph::ops::Assumptions;
use opplace_graph::source::{Diagnostics, Error, ErrorKind, Fallible, Pattern, Span};

pub use self::export::export;
pub use self::generated::write_generated;
use super::cost_model::{self, Setting};
use super::document::{Document, Node};
use crate::cost::{Colocation, Constraints, CostModel, Dimension, Named, OpNames, PinRule};
use crate::goal::{Objective, StatedGoal};

/// The version of the format that this release writes, and the newest that it reads.
const FORMAT: usize = 1;

pub struct Scenario {
    pub graph: Graph,
    pub cost_model: CostModel,
    pub goal: StatedGoal,
    pub constraints: Constraints,
    pub assumptions: Assumptions,
}

pub enum Graph {
    Inline(Module),
    /// A model file, and the line that names it.
    File(PathBuf, Span),
    Open(super::ModelFile),
}

/// Reads a scenario, whose paths are relative to `folder`. A given `cost_model` takes the place of its own.
pub fn from_document(
    document: &Document,
    folder: &Path,
    cost_model: Option<&str>,
    settings: &[Setting],
) -> Result<Scenario, Error> {
    let root = document.root();
    let mut faults = Diagnostics::default();
    if root.get("graph").is_none() && root.get("devices").is_some() {
        return Err(root
            .error("this is a cost model, not a scenario")
            .help("give it with `-c`, beside a model or a scenario")
            .into());
    }
    let keys = [
        "graph",
        "cost_model",
        "objective",
        "constraints",
        "assume",
        "description",
        "format",
        "contiguous",
        "max_latency",
    ];
    let [graph, own_model, objective, constraints, assume, _, format, contiguous, max_latency] =
        root.fields(keys, &mut faults);
    if let Some(format) = format.filter(|format| format.whole_number(1..=FORMAT).is_err()) {
        return Err(format.error(format!("this version of opplace reads scenarios of format {FORMAT}")).into());
    }
    let model = match (cost_model, own_model) {
        (Some(name), _) => faults.keep_all(cost_model::load(name, settings)),
        (None, Some(node)) => cost_model::read_leniently(node, folder, settings, &mut faults),
        (None, None) => faults.keep(Err(cost_model::missing(root.span()))),
    };
    // Costs for a device that only the replaced cost model has are no slip of the pen.
    let replaced = cost_model.and_then(|_| cost_model::read(own_model?, folder, &[]).ok());
    let graph = faults.keep(root.required(graph, "graph")).and_then(|node| {
        if node.is_string() {
            faults.keep(node.text()).map(|name| Graph::File(folder.join(&*name), node.span()))
        } else {
            Some(Graph::Inline(graph::read(node, &document.file, [model.as_ref(), replaced.as_ref()], &mut faults)))
        }
    });
    let objective =
        objective.and_then(|node| faults.keep(node.text().and_then(|name| node.locate(Objective::parse(&name)))));
    let goal = StatedGoal {
        objective: objective.unwrap_or_default(),
        contiguous: contiguous.and_then(|node| faults.keep(node.boolean())).unwrap_or_default(),
        max_latency: max_latency.and_then(|node| faults.keep(node.quantity(Dimension::TIME))),
        is_workload: false,
    };
    let constraints = constraints.map(|node| read_constraints(node, &mut faults)).unwrap_or_default();
    let assumptions = assume.map(|node| read_assumptions(node, &mut faults)).unwrap_or_default();
    if !faults.is_empty() {
        check_names(&constraints, graph.as_ref(), model.as_ref(), &mut faults);
    }
    faults.check(ErrorKind::BadInput)?;
    let (graph, cost_model) = graph.zip(model).expect("each is missing only after a fault");
    Ok(Scenario { graph, cost_model, goal, constraints, assumptions })
}

/// Annotating finds these faults too, but it is not reached after others.
fn check_names(constraints: &Constraints, graph: Option<&Graph>, model: Option<&CostModel>, faults: &mut Diagnostics) {
    if let Some(model) = model {
        for pin in &constraints.pins {
            _ = faults.keep(pin.devices(&model.machine));
        }
    }
    if let Some(Graph::Inline(module)) = graph {
        let names =
            OpNames::new(module.nested_ops(module.root).into_iter().map(|op| module[op].name().as_str()).collect());
        let members = constraints.colocations.iter().flat_map(|colocation| &colocation.members);
        for wanted in constraints.pins.iter().map(|pin| &pin.ops).chain(members) {
            if !faults.is_full() {
                faults.keep(names.find(&wanted.pattern).map_err(|error| error.at(wanted.span.clone())));
            }
        }
    }
}

fn named(node: Node) -> Fallible<Named> {
    Ok(Named { pattern: Pattern::new(&node.text()?), span: node.span() })
}

fn read_constraints(node: Node, faults: &mut Diagnostics) -> Constraints {
    let [pin, colocate] = node.fields(["pin", "colocate"], faults);
    let pin_rule = |ops: Node, device: Node| {
        Ok(PinRule { ops: named(ops)?, device: device.text()?.into(), device_span: device.span() })
    };
    let pins = pin.map(|pins| pins.entries(faults)).unwrap_or_default();
    let pins = pins.into_iter().filter_map(|(_, ops, device)| faults.keep(pin_rule(ops, device))).collect();
    let colocation = |group: Node| {
        let members =
            group.list().map_err(|error| error.help("each group is a list of its own: `colocate: [[a, b]]`"))?;
        Ok(Colocation { members: members.map(named).collect::<Fallible<_>>()?, span: group.span() })
    };
    let groups = colocate.and_then(|groups| faults.keep(groups.list())).into_iter().flatten();
    Constraints { pins, colocations: groups.filter_map(|group| faults.keep(colocation(group))).collect() }
}

fn read_assumptions(node: Node, faults: &mut Diagnostics) -> Assumptions {
    let mut assumptions = Assumptions::default();
    for (kind, section) in Assumptions::KINDS.into_iter().zip(node.fields(Assumptions::KINDS, faults)) {
        for (name, _, value) in section.map(|section| section.entries(faults)).unwrap_or_default() {
            let parts: Fallible<Vec<_>> = value.one_or_more().map(Node::text).collect();
            faults.keep(parts.and_then(|parts| assumptions.add(kind, &name, &parts.join(","), value.span())));
        }
    }
    assumptions
}

//! Reads the entries of a device's `fuses`, and writes those of a problem's kernels.

use opplace_graph::ir::Module;
use opplace_graph::source::Diagnostics;
use opplace_solver::problem::DeviceId;
use serde_json::{Value, json};

use super::devices::matcher;
use super::figures::Figures;
use crate::cost::{Annotation, CostModel, Formula, FusedOp, Fusion};
use crate::formats::document::Node;

/// The most ops in one kernel.
pub const MAX_FUSED_OPS: usize = 64;
const NAME_PREFIX: &str = "name:";

pub fn read_fusion(entry: Node, figures: Figures, faults: &mut Diagnostics) -> Option<Fusion> {
    let [ops, when, cost] = entry.fields(["ops", "when", "cost"], faults);
    let when = when.and_then(|node| faults.keep(figures.formula(node, Formula::condition)));
    let cost = cost.and_then(|node| faults.keep(figures.formula(node, Formula::cost)));
    let list = faults.keep(entry.required(ops, "ops"))?;
    let ops: Vec<FusedOp> = list.one_or_more().map(|node| fused_op(node, faults)).collect();
    if !(2..=MAX_FUSED_OPS).contains(&ops.len()) {
        let error = list.error(format!("a kernel has from 2 to {MAX_FUSED_OPS} ops, and this has {}", ops.len()));
        faults.push(error.help("list them in their order, as in `ops: [class:conv, class:activation]`"));
        return None;
    }
    Some(Fusion { span: entry.span(), ops, when, cost })
}

fn fused_op(node: Node, faults: &mut Diagnostics) -> FusedOp {
    // With a space after its colon, `name: conv1` arrives as a mapping.
    if let Some(name) = node.get("name").and_then(|name| faults.keep(name.text())) {
        return FusedOp::Named(name.into());
    }
    if let Some(name) = node.text().ok().as_deref().and_then(|text| text.strip_prefix(NAME_PREFIX)) {
        return FusedOp::Named(name.into());
    }
    if node.one_or_more().next().is_none() {
        faults.push(node.error("this list names no op"));
    }
    FusedOp::AnyOf(node.one_or_more().filter_map(|each| matcher(each, faults)).collect())
}

/// An entry for each kernel of a device, which names its ops and has its cost as a number.
pub fn named_fusions(module: &Module, annotation: &Annotation, model: &CostModel, device: DeviceId) -> Vec<Value> {
    let problem = &annotation.problem;
    let scale = model.instances[device].scale;
    let mut entries = Vec::new();
    for kernel in problem.kernels.iter().filter(|kernel| kernel.device == device) {
        let mut time = 0.0;
        for part in &kernel.parts {
            let choice = problem.choices[part.op].iter().find(|choice| kernel.takes(part, choice));
            time += choice.map_or(0.0, |choice| choice.cost / problem.frequency(part.op));
        }
        let names: Vec<String> =
            kernel.ops().map(|op| format!("{NAME_PREFIX}{}", module[annotation.ops[op]].name())).collect();
        entries.push(json!({"ops": names, "cost": if scale > 0.0 { time / scale } else { 0.0 }}));
    }
    entries
}

//! Turns an executor graph into nodes, and those into the ops of the block around it.

use foldhash::{HashMap, HashSet};
use opplace_graph::dialects::tf;
use opplace_graph::ir::{BlockId, Module, OpId, Type, ValueId, ValueMap};
use opplace_graph::ops::is_constant;
use opplace_graph::rewrite::{Replacement, try_replace_ops};
use opplace_graph::source::Fallible;

use super::structure::{Node, structure};

/// Replaces each executor graph by the ops, loops and branches that it stands for.
pub fn flatten_graphs(module: &mut Module) -> Fallible<()> {
    for function in module.functions().collect::<Vec<_>>() {
        flatten_graphs_in(module, function)?;
    }
    Ok(())
}

/// Flattens the graphs of one function, and says whether it had any.
pub fn flatten_graphs_in(module: &mut Module, function: OpId) -> Fallible<bool> {
    let mut has_graph = false;
    try_replace_ops(module, function, |module, op| {
        if module[op].kind != tf::GRAPH {
            return Ok(None);
        }
        has_graph = true;
        flatten(module, op).map(Some)
    })?;
    Ok(has_graph)
}

/// The block of a graph or an island, and the data that it hands back, which must be what the op gives.
fn checked_block(module: &Module, op: OpId, terminator: &str) -> Fallible<(BlockId, Vec<ValueId>)> {
    let is_data = |value: &ValueId| !tf::is_control(&module[*value].ty);
    if let Some(block) = module[op].only_block()
        && module[block].ops.last().is_some_and(|&end| module[end].kind == terminator)
    {
        let returned: Vec<ValueId> = module.returned(block).iter().copied().filter(is_data).collect();
        if returned.len() == module[op].results().filter(is_data).count() {
            return Ok((block, returned));
        }
    }
    Err(module.error(op, format!("this needs one block, whose `{terminator}` gives its results")))
}

fn flatten(module: &mut Module, graph: OpId) -> Fallible<Replacement> {
    let (block, _) = checked_block(module, graph, &tf::FETCH)?;
    let mut nodes = Vec::new();
    // For each result of an island, the value that the island yields.
    let mut inner = ValueMap::default();
    // For each control, the nodes that it waits for.
    let mut awaited = HashMap::<ValueId, Vec<OpId>>::default();
    for op in module.inner_ops(block).to_vec() {
        module.replace_uses(op, &inner);
        let (controls, data): (Vec<ValueId>, Vec<ValueId>) =
            module[op].operands.iter().partition(|&&value| tf::is_control(&module[value].ty));
        let mut after: Vec<OpId> =
            controls.iter().filter_map(|control| awaited.get(control)).flatten().copied().collect();
        module[op].operands = data.into();
        let mut ops = vec![op];
        if module[op].kind == tf::ISLAND {
            let (block, returned) = checked_block(module, op, &tf::ISLAND_YIELD)?;
            inner.extend(module[op].results().zip(returned));
            ops = module.inner_ops(block).to_vec();
        } else if module[op].kind == "tf_executor.NextIteration.Sink" {
            // Together, the two halves are one node that hands its operand on.
            let source = module[op]
                .operands
                .first()
                .and_then(|&token| module.made_by(token, "tf_executor.NextIteration.Source"));
            let (Some(source), &[_, value]) = (source, &module[op].operands[..]) else {
                return Err(module.error(op, "this needs the token of a `NextIteration.Source`, and a value"));
            };
            module[source].operands.push(value);
            continue;
        }
        // An island's ops run in order, so each waits for the one before.
        for &op in &ops {
            nodes.push(Node { op, after });
            after = vec![op];
        }
        if let Some(control) = module[op].results().last() {
            awaited.insert(control, after);
        }
    }
    module.replace_uses(module.terminator(block), &inner);
    structure(module, nodes, checked_block(module, graph, &tf::FETCH)?.1)
}

/// Turns a flattened graph's placeholders into the function's arguments. If the function returns nothing, it is made to
/// return every result that no op reads.
pub fn bind_placeholders(module: &mut Module, function: OpId) {
    let Some(block) = module[function].only_block() else { return };
    let is_input = |&op: &OpId| matches!(tf::name_of(&module[op]), Some("Placeholder" | "PlaceholderV2" | "_Arg"));
    let (mut inputs, ops): (Vec<OpId>, Vec<OpId>) = module.inner_ops(block).iter().partition(|op| is_input(op));
    if inputs.is_empty() {
        return;
    }
    inputs.sort_by_key(|&op| module[op].integer("index"));
    let mut arguments = ValueMap::default();
    let mut devices = Vec::new();
    for op in inputs {
        let Some(value) = module[op].results().next() else { continue };
        let mut ty = module[value].ty.clone();
        if ty.shape().is_none()
            && let Some(shape) = module[op].get("shape").and_then(tf::shape_in)
        {
            ty = Type::tensor(&shape, ty.element().clone());
        }
        if let Some(device) = module[op].stated(&tf::DEVICE) {
            devices.push((module[block].arguments.len(), device.clone()));
        }
        arguments.insert(value, module.add_argument(block, ty, module[op].location.name.clone()));
    }
    module.set_inner_ops(block, ops.iter().copied());
    if module.returned(block).is_empty() {
        let read: HashSet<ValueId> = ops.iter().flat_map(|&op| module.uses(op)).collect();
        let is_end = |&&op: &&OpId| {
            !is_constant(&module[op])
                && module[op].regions.is_empty()
                && !module[op].results().any(|value| read.contains(&value))
        };
        let ends = ops.iter().filter(is_end).flat_map(|&op| module[op].results()).collect();
        let end = module.terminator(block);
        module[end].operands = ends;
    }
    module.replace_uses(function, &arguments);
    module.update_signature(function);
    tf::set_value_devices(&mut module[function], "arg_attrs", devices);
}

//! Turns an executor graph into nodes, and those into the ops of the block around it.

use foldhash::{HashMap, HashSet};
use opplace_graph::dialects::tf;
use opplace_graph::ir::{BlockId, Module, OpId, Type, ValueId, ValueMap};
use opplace_graph::ops::is_constant;
use opplace_graph::rewrite::{Replacement, try_replace_ops};
use opplace_graph::source::Fallible;

use super::structure::{Node, structure};

/// With `binds_placeholders`, a function also gets its graph's placeholders as arguments.
pub fn flatten_graphs(module: &mut Module, binds_placeholders: bool) -> Fallible<()> {
    for function in module.functions().collect::<Vec<_>>() {
        let mut has_graph = false;
        try_replace_ops(module, function, |module, op| {
            has_graph |= module[op].kind == tf::GRAPH;
            (module[op].kind == tf::GRAPH).then(|| flatten(module, op)).transpose()
        })?;
        if has_graph && binds_placeholders {
            bind_placeholders(module, function);
        }
    }
    Ok(())
}

/// The block of a graph or an island, which must hand back what the op gives.
fn checked_block(module: &Module, op: OpId, terminator: &str) -> Fallible<(BlockId, Vec<ValueId>)> {
    let is_data = |value: &ValueId| !tf::is_control(&module[*value].ty);
    let block = module[op]
        .only_block()
        .filter(|&block| module[block].ops.last().is_some_and(|&end| module[end].kind == terminator));
    let returned = |block| (block, module.returned(block).iter().copied().filter(is_data).collect::<Vec<_>>());
    let fits = |(_, returned): &(BlockId, Vec<ValueId>)| returned.len() == module[op].results().filter(is_data).count();
    block
        .map(returned)
        .filter(fits)
        .ok_or_else(|| module.error(op, format!("this needs one block, whose `{terminator}` gives its results")))
}

fn flatten(module: &mut Module, graph: OpId) -> Fallible<Replacement> {
    let (block, _) = checked_block(module, graph, &tf::FETCH)?;
    let mut nodes = Vec::new();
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
        for &op in &ops {
            nodes.push(Node { op, after: std::mem::replace(&mut after, vec![op]) });
        }
        awaited.extend(module[op].results().last().map(|control| (control, after)));
    }
    module.replace_uses(module.terminator(block), &inner);
    structure(module, nodes, checked_block(module, graph, &tf::FETCH)?.1)
}

/// A graph is fed at its placeholders. If nothing says what is fetched, that is whatever no node reads.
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
    for (op, value) in inputs.into_iter().filter_map(|op| Some((op, module[op].results().next()?))).collect::<Vec<_>>()
    {
        let ty = &module[value].ty;
        let shape = module[op].get("shape").and_then(tf::shape_in);
        let ty = shape
            .filter(|_| ty.shape().is_none())
            .map_or(ty.clone(), |shape| Type::tensor(&shape, ty.element().clone()));
        devices.extend(module[op].stated(&tf::DEVICE).map(|device| (module[block].arguments.len(), device.clone())));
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

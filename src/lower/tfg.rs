//! Turns `tfg` graphs and functions into functions of `tf` ops.

use foldhash::{HashMap, HashSet};
use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, Module, Op, OpId, RETURN, ValueId, ValueMap, keys};
use opplace_graph::source::{Fallible, Text};

use super::graph::bind_placeholders;
use super::structure::{Node, structure};

pub fn to_functions(module: &mut Module) -> Fallible<()> {
    let body = module.body();
    let mut ops = module[body].ops.clone();
    // A generic function has no types, so there is nothing to price.
    ops.retain(|&op| module[op].kind != tf::TFG_FUNCTION || !module[op].has("generic"));
    let names: HashSet<Text> = ops.iter().filter_map(|&op| module[op].symbol().cloned()).collect();
    let has_graph = ops.iter().any(|&op| module[op].kind == tf::TFG_GRAPH);
    // A graph has no name, so it is called `main`, with as many underscores after that as make it unique.
    let mut graph_name = String::from("main");
    while names.contains(graph_name.as_str()) {
        graph_name.push('_');
    }
    for op in &mut ops {
        let is_graph = module[*op].kind == tf::TFG_GRAPH;
        if !is_graph && module[*op].kind != tf::TFG_FUNCTION {
            continue;
        }
        let name = module[*op].symbol().cloned().unwrap_or_else(|| graph_name.as_str().into());
        *op = to_function(module, *op, name, &names)?;
        if is_graph {
            bind_placeholders(module, *op);
        } else if has_graph {
            module[*op].make_private();
        }
    }
    module[body].ops = ops;
    Ok(())
}

fn to_function(module: &mut Module, graph: OpId, name: Text, functions: &HashSet<Text>) -> Fallible<OpId> {
    let block = module[graph].only_block().ok_or_else(|| module.error(graph, "this needs one block"))?;
    let data = |module: &Module, values: &[ValueId]| -> Vec<ValueId> {
        values.iter().copied().filter(|&value| !tf::is_control(&module[value].ty)).collect()
    };
    let is_end = |&op: &OpId| matches!(module[op].kind.as_str(), "tfg.return" | "tfg._Retval");
    let (mut ends, old): (Vec<OpId>, Vec<OpId>) = module[block].ops.iter().partition(|op| is_end(op));
    ends.sort_by_key(|&op| module[op].integer("index"));

    let mut values = ValueMap::default();
    let mut ops = HashMap::default();
    for &op in &old {
        let results = data(module, &module[op].results().collect::<Vec<_>>());
        let mut new = translated(&module[op], functions);
        new.operands = data(module, &module[op].operands).into();
        let new = module.add_op(new, module.types_of(&results));
        values.extend(results.into_iter().zip(module[new].results()));
        ops.insert(op, new);
    }
    let mut nodes = Vec::new();
    for op in old {
        module.replace_uses(ops[&op], &values);
        let controls = module[op].operands.iter().filter(|&&value| tf::is_control(&module[value].ty));
        nodes.push(Node {
            op: ops[&op],
            after: controls.filter_map(|&value| ops.get(&module.defining_op(value)?).copied()).collect(),
        });
    }
    let fetched = ends
        .iter()
        .flat_map(|&end| data(module, &module[end].operands))
        .map(|value| *values.get(&value).unwrap_or(&value))
        .collect();
    let flat = structure(module, nodes, fetched)?;

    module[block].arguments = data(module, &module[block].arguments);
    module[block].ops = flat.ops;
    module.append(block, Op::new(RETURN, flat.results), []);
    for (position, argument) in module[block].arguments.clone().into_iter().enumerate() {
        // In a `tfg` function each argument is followed by its control, which has attributes too.
        let attributes = module[graph].get("arg_attrs").and_then(|all| all.items().get(2 * position)?.as_dictionary());
        module[argument].name = attributes.and_then(|attributes| attributes.get("tfg.name")?.as_text()).cloned();
    }
    Ok(module.add_function(name, block, module[graph].location.clone()))
}

/// A node as the `tf` or `tf_executor` dialect has it, without its operands and results.
fn translated(node: &Op, functions: &HashSet<Text>) -> Op {
    let name = node.kind.strip_prefix("tfg.").unwrap_or(&node.kind);
    let mut op = match name.strip_prefix("Ref").unwrap_or(name) {
        _ if functions.contains(name) => Op::call(name.into(), []).with_attribute(&keys::KIND, Attribute::string(name)),
        "NextIteration" => Op::new("tf_executor.NextIteration.Source".into(), []),
        name @ ("Enter" | "Exit" | "Merge" | "Switch" | "_SwitchN" | "LoopCond" | "ControlTrigger") => {
            Op::new(arcstr::format!("tf_executor.{name}"), [])
        }
        "If" | "While" | "Case" | "StatelessIf" | "StatelessWhile" | "StatelessCase" => {
            let kind = arcstr::format!("tf.{}", name.trim_start_matches("Stateless"));
            Op::new(kind, []).with_property("is_stateless", Attribute::bool(name.starts_with("Stateless")))
        }
        _ => Op::new(arcstr::format!("tf.{name}"), []),
    };
    let own = node.all_attributes().filter(|(key, _)| !key.starts_with("_mlir_"));
    op.attributes.extend(own.map(|(key, value)| (key.clone(), with_symbols(value))));
    if let Some(device) = node.stated("_mlir_assigned_device").or(node.stated("_mlir_device")) {
        op.attributes.set(tf::DEVICE, Attribute::String(device.clone()));
    }
    op.location = node.location.clone();
    op.regions = node.regions.clone();
    op.location.name = node.stated("_mlir_name").cloned().or(op.location.name);
    op
}

/// Makes a symbol of each `#tf_type.func<@name, {..}>`.
fn with_symbols(attribute: &Attribute) -> Attribute {
    let function = attribute.as_opaque().and_then(|text| text.strip_prefix("#tf_type.func<@")?.split_once(','));
    match (function, attribute) {
        (Some((name, _)), _) => Attribute::Symbol(name.trim().trim_matches('"').into()),
        (_, Attribute::Array(items)) => Attribute::array(items.iter().map(with_symbols)),
        _ => attribute.clone(),
    }
}

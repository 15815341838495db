//! Takes ops out of launches, clusters and replicates. Each keeps, as attributes, what its region said of it.

use foldhash::HashSet;
use opplace_graph::dialects::tf::{self, Replicate};
use opplace_graph::ir::{Attribute, BlockId, Dense, Module, Op, OpId, Scalar, ValueId, ValueMap};
use opplace_graph::rewrite::{Replacement, try_replace_ops};
use opplace_graph::source::{Fallible, Text};

use super::bodies::loose_call;
use crate::device::{CORE_ALIAS, Cluster, FullName};

/// The most ops that writing out one replicate may make.
const MAX_COPIED_OPS: usize = 1 << 20;

/// Replaces every launch, cluster and replicate by the ops in it.
pub fn dissolve(module: &mut Module) -> Fallible<()> {
    let symbols = module.symbols();
    let clusters = Cluster::all(module);
    let for_tpu: HashSet<OpId> =
        clusters.iter().filter(|cluster| cluster.is_for_tpu(module)).map(|cluster| cluster.op).collect();
    let mut names: HashSet<Text> = clusters
        .iter()
        .filter(|each| module[each.op].kind == tf::METADATA)
        .filter_map(|each| tf::cluster_name(&module[each.op]).cloned())
        .collect();
    try_replace_ops(module, module.root, |module, op| {
        let mut inner = match module[op].kind.strip_prefix("tf_device.") {
            Some("replicate") => return replicated(module, op).map(Some),
            Some("launch" | "cluster") => Replacement::by_block(module, returning_block(module, op)?),
            Some("launch_func" | "cluster_func") => {
                let callee = module[op].get("func").and_then(|name| symbols.get(name.as_symbol()?));
                let callee = *callee.ok_or_else(|| module.error(op, "`func` names no function"))?;
                let call = loose_call(
                    module,
                    callee,
                    &module[op].operands.clone(),
                    op,
                    module.result_types(op).cloned().collect(),
                );
                Replacement::by_op(module, call)
            }
            _ => return Ok(None),
        };
        if for_tpu.contains(&op) {
            inner.ops.insert(0, metadata(module, op, &mut names));
            tf::hand_down(module, inner.ops[0], &inner.ops[1..]);
        } else {
            for &member in &inner.ops {
                merge_device(module, op, member)?;
            }
        }
        Ok(Some(inner))
    })
}

/// The block of a launch or a cluster.
pub fn returning_block(module: &Module, op: OpId) -> Fallible<BlockId> {
    let ends_well = |&block: &BlockId| {
        let returns = module[block].ops.last().is_some_and(|&end| module[end].kind == tf::RETURN);
        returns && module[block].arguments.is_empty() && module.returned(block).len() == module[op].results().len()
    };
    let block = module[op].only_block().filter(ends_well);
    block.ok_or_else(|| module.error(op, "this needs one block, whose `tf_device.return` gives its results"))
}

/// Gives an op the device of the launch around it. If both have full names, they are merged, and must not clash.
fn merge_device(module: &mut Module, launch: OpId, op: OpId) -> Fallible<()> {
    let full_name = |op: OpId| FullName::parse(module[op].stated(&tf::DEVICE)?);
    if let Some(outer) = full_name(launch)
        && let Some(own) = full_name(op)
    {
        let clash = || module.error(op, format!("{} is on `{own}`, in a launch on `{outer}`", module[op].describe()));
        let merged = Attribute::string(outer.merge(own).ok_or_else(clash)?.to_string());
        module[op].set(tf::DEVICE, merged);
    }
    tf::hand_down(module, launch, &[op]);
    Ok(())
}

/// Makes the op that holds a cluster's attributes while it is not formed, and gives the cluster a name not yet `taken`.
fn metadata(module: &mut Module, cluster: OpId, taken: &mut HashSet<Text>) -> OpId {
    let stem = tf::cluster_name(&module[cluster]).cloned().unwrap_or("cluster".into());
    let mut name = stem.clone();
    let mut number = taken.len();
    while !taken.insert(name.clone()) {
        name = arcstr::format!("{stem}_{number}");
        number += 1;
    }
    let mut op = tf::metadata(name, 1).located(module[cluster].location.unnamed());
    let is_kept = |key: &Text| ![tf::DEVICE, tf::CLUSTER_NAME, tf::OLD_CLUSTER_NAME, "func".into()].contains(key);
    for (key, value) in module[cluster].all_attributes().filter(|(key, _)| is_kept(key)) {
        op.set(key.clone(), value.clone());
    }
    module.add_op(op, [])
}

/// A replicate of one cluster becomes that cluster's replicated inputs and outputs. Any other is written out for each
/// replica.
fn replicated(module: &mut Module, op: OpId) -> Fallible<Replacement> {
    let replicate = Replicate::of(module, op)?;
    let location = module[op].location.unnamed();
    let inner = module.inner_ops(replicate.block).to_vec();
    let clusters: Vec<OpId> = inner.iter().copied().filter(|&op| module[op].kind == tf::METADATA).collect();
    let [metadata] = clusters[..] else {
        if !clusters.is_empty() || replicate.count * module.nested_ops(op).len() > MAX_COPIED_OPS {
            return Err(module.error(
                op,
                format!("a replicate of several clusters, or of over {MAX_COPIED_OPS} ops in all, cannot be placed"),
            ));
        }
        let copies = (0..replicate.count)
            .map(|replica| copy_replica(module, op, &replicate, replica))
            .collect::<Fallible<Vec<_>>>()?;
        let results =
            (0..replicate.outputs.len()).flat_map(|output| copies.iter().map(move |copy| copy.results[output]));
        return Ok(Replacement {
            results: results.collect(),
            ops: copies.into_iter().flat_map(|copy| copy.ops).collect(),
        });
    };
    module[metadata].set("num_replicas".into(), Attribute::i64(replicate.count as i64));
    // What stands beside the cluster is done for each replica too, on its host.
    for &beside in inner.iter().filter(|&&op| tf::cluster_name(&module[op]).is_none()).collect::<Vec<_>>() {
        module[beside].set(tf::HOST_MARKER, Attribute::string("beside"));
        tf::hand_down(module, metadata, &[beside]);
    }

    let mut ops = Vec::new();
    let mut arguments = ValueMap::default();
    let mirrored = module[op].get(tf::MIRRORED).and_then(Attribute::as_integers).unwrap_or_default();
    for (position, (argument, operands)) in (0..).zip(&replicate.inputs) {
        let input = Op::new(tf::REPLICATED_INPUT, operands.iter().copied())
            .with_property("is_packed", Attribute::bool(operands.len() == 1))
            .with_property("is_mirrored_variable", Attribute::bool(mirrored.contains(&position)));
        let input = module.add_op(input.located(location.clone()), [module[*argument].ty.clone()]);
        ops.push(input);
        arguments.insert(*argument, module[input].result());
    }
    module.replace_uses(op, &arguments);
    ops.extend(inner);
    let mut results = Vec::new();
    for (returned, (_, old)) in module.returned(replicate.block).to_vec().into_iter().zip(&replicate.outputs) {
        let output = Op::new(tf::REPLICATED_OUTPUT, [returned]).located(location.clone());
        let output = module.add_op(output, module.types_of(old));
        ops.push(output);
        results.extend(module[output].results());
    }
    Ok(Replacement { ops, results })
}

/// The ops of one replica, with its own operands, devices and ordinals.
pub fn copy_replica(module: &mut Module, op: OpId, replicate: &Replicate, replica: usize) -> Fallible<Replacement> {
    let own = |(argument, operands): &(ValueId, Vec<ValueId>)| (*argument, operands[replica % operands.len()]);
    let mut map: ValueMap = replicate.inputs.iter().map(own).collect();
    let ops: Vec<OpId> =
        module.inner_ops(replicate.block).to_vec().into_iter().map(|op| module.clone_op(op, &mut map)).collect();
    for copy in ops.iter().flat_map(|&copy| module.nested_ops(copy)).collect::<Vec<_>>() {
        let resolved = |alias: &str| Replicate::device(&module[op], alias, replica).cloned();
        if module[copy].kind == "tf._TPUDeviceOrdinalPlaceholder" {
            let alias = format!("{CORE_ALIAS}_{}", module[copy].integer("logical_core").unwrap_or(0));
            let ordinal = resolved(&alias).and_then(|device| FullName::parse(&device)?.id);
            let ordinal = ordinal
                .ok_or_else(|| module.error(copy, format!("this needs `{alias}` among the replicate's `devices`")))?;
            module[copy].kind = tf::CONST;
            module[copy].remove("logical_core");
            module[copy]
                .properties
                .set("value".into(), Dense::from_integers(&[], Scalar::I64, &[ordinal.into()]).into());
        } else if let Some(device) = module[copy].stated(&tf::DEVICE).and_then(|alias| resolved(alias)) {
            module[copy].set(tf::DEVICE, Attribute::String(device));
        }
    }
    Ok(Replacement {
        ops,
        results: module.returned(replicate.block).iter().map(|value| *map.get(value).unwrap_or(value)).collect(),
    })
}

//! Marks the ops of each cluster that have to run on the host. The cost model's TPU says what it supports.

use foldhash::HashSet;
use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, Module, OpId, ValueId};
use opplace_graph::ops::is_terminator;
use opplace_graph::source::{Diagnostic, Fallible};

use crate::compat::Context;
use crate::cost::{DeviceKind, refusal_at_any_size};

pub fn mark(module: &mut Module, context: &mut Context) -> Fallible<()> {
    let tpu = context.model.kind_named("TPU");
    let tpu = tpu.ok_or_else(|| {
        Diagnostic::new(format!("the cost model `{}` has no `TPU` to mark ops for", context.model.name))
    })?;
    for cluster in module.ops_of_kind(&tf::CLUSTER) {
        let mut ops = module.innermost_first(cluster);
        // The cluster itself comes last.
        ops.pop();
        mark_unsupported(module, cluster, &ops, tpu)?;
        keep_variants_together(module, cluster, &ops);
        for op in within_marked(module, &ops) {
            module[op].remove(&tf::HOST_MARKER);
        }
    }
    Ok(())
}

/// The ops in the regions of marked ops, which go to the host with them.
fn within_marked(module: &Module, ops: &[OpId]) -> HashSet<OpId> {
    ops.iter()
        .filter(|&&op| tf::is_marked(&module[op]))
        .flat_map(|&op| module.nested_ops(op).into_iter().skip(1))
        .collect()
}

fn mark_unsupported(module: &mut Module, cluster: OpId, ops: &[OpId], tpu: &DeviceKind) -> Fallible<()> {
    let covered = within_marked(module, ops);
    let mut count = 0;
    for &op in ops {
        if tf::name_of(&module[op]).is_none() || is_terminator(&module[op]) {
            continue;
        }
        let Some((span, reason)) = refusal_at_any_size(module, op, tpu)? else { continue };
        if module[cluster].flag(&tf::SOFT_PLACEMENT) {
            module[op].set(tf::HOST_MARKER, Attribute::string(format!("auto{count}")));
            count += 1;
        } else if !tf::is_marked(&module[op]) && !covered.contains(&op) {
            let error =
                module.error(op, format!("{} cannot run on a TPU", module[op].describe())).note(Some(span), reason);
            return Err(error.help("mark it for the host, or give its cluster `allow_soft_placement = true`"));
        }
    }
    Ok(())
}

/// A variant cannot cross a channel, so an op that shares one with a marked op is marked too.
fn keep_variants_together(module: &mut Module, cluster: OpId, ops: &[OpId]) {
    let users = module.users(cluster);
    let inside = ops.iter().collect::<HashSet<_>>();
    let mut pending: Vec<OpId> = ops.iter().copied().filter(|&op| tf::is_marked(&module[op])).collect();
    while let Some(op) = pending.pop() {
        let is_variant = |&value: &ValueId| tf::is_variant(&module[value].ty);
        let makers =
            module[op].operands.iter().copied().filter(is_variant).filter_map(|value| module.defining_op(value));
        let readers = module[op].results().filter(is_variant).filter_map(|value| users.get(&value)).flatten().copied();
        for other in makers.chain(readers).filter(|other| inside.contains(other)).collect::<Vec<_>>() {
            if !tf::is_marked(&module[other]) && !is_terminator(&module[other]) {
                module[other].set(tf::HOST_MARKER, Attribute::string("auto"));
                pending.push(other);
            }
        }
    }
}

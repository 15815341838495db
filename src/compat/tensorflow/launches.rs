//! Converts between the two ways to place an op: a `device` attribute on it, and a launch around it.

use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, FUNCTION, Module, OpId};
use opplace_graph::rewrite::{Replacement, replace_ops, try_replace_ops};
use opplace_graph::source::{Fallible, Text};

use crate::lower::returning_block;
use crate::tensorflow::{Dependencies, enclose_in_place};

pub fn to_attributes(module: &mut Module) -> Fallible<()> {
    try_replace_ops(module, module.root, |module, launch| {
        if module[launch].kind != tf::LAUNCH {
            return Ok(None);
        }
        let block = returning_block(module, launch)?;
        let device = module[launch]
            .text(&tf::DEVICE)
            .cloned()
            .ok_or_else(|| module.error(launch, "this launch has no `device`"))?;
        for op in module.nested_ops(launch) {
            if tf::name_of(&module[op]).is_none() {
                continue;
            }
            if let Some(own) = module[op].get(&tf::DEVICE) {
                let fault = |cause: &str| module.error(op, format!("{} {cause}", module[op].describe()));
                let own = own.as_text().ok_or_else(|| fault("has a `device` that is no string"))?;
                if !own.is_empty() && *own != device {
                    return Err(fault(&format!("is on `{own}`, in a launch on `{device}`")));
                }
            }
            module[op].set(tf::DEVICE, Attribute::String(device.clone()));
        }
        Ok(Some(Replacement::by_block(module, block)))
    })
}

/// A launch of one op, which gives all of that op's results.
pub fn launched(module: &mut Module, op: OpId, device: Text) -> Replacement {
    // The old op's readers are about to be pointed at the launch, so the launch holds a copy that they do not include.
    let types: Vec<_> = module.result_types(op).cloned().collect();
    let inner = module.add_op(module[op].clone(), types);
    let launch = tf::launch(device).located(module[op].location.unnamed());
    let launch = tf::holding(module, launch, vec![inner], &module[inner].results().collect::<Vec<_>>());
    Replacement::by_op(module, launch)
}

/// Puts each op that has a device in a launch of its own.
pub fn from_attributes(module: &mut Module) {
    replace_ops(module, module.root, |module, _, op| {
        let device = tf::name_of(&module[op]).and(module[op].stated(&tf::DEVICE)).cloned()?;
        module[op].remove(&tf::DEVICE);
        Some(launched(module, op, device))
    });
}

/// Puts the ops of each device in as few launches as their dependencies allow.
pub fn from_devices(module: &mut Module) -> Fallible<()> {
    let holders =
        module.nested_ops(module.root).into_iter().filter(|&op| [FUNCTION, tf::ISLAND].contains(&module[op].kind));
    for block in holders.filter_map(|op| module[op].only_block()).collect::<Vec<_>>() {
        let dependencies = Dependencies::of(module, block);
        let device = |op: OpId| module[op].attributes.get(&tf::DEVICE)?.as_text().filter(|device| !device.is_empty());
        let groups: Vec<_> = dependencies.group_by(module, device, |_, _| true)?.into_iter().flatten().collect();
        let launch =
            |op: OpId| tf::launch(device(op).cloned().unwrap_or_default()).located(module[op].location.unnamed());
        let launches = groups.iter().map(|group| launch(dependencies.ops[group[0]])).collect();
        enclose_in_place(module, block, &dependencies, &groups, launches);
        for &op in groups.iter().flatten() {
            module[dependencies.ops[op]].remove(&tf::DEVICE);
        }
    }
    Ok(())
}

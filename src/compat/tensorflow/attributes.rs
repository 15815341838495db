//! The passes that only set, remove or look for attributes.

use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, Module};
use opplace_graph::source::{Fallible, Text};

use crate::tensorflow::{clear_members, respell_markers};

/// Gives `device` to each `tf` op that has none, and to any op whose device is the empty string.
pub fn assign_default(module: &mut Module, device: &Text) {
    for op in module.nested_ops(module.root) {
        let op = &mut module[op];
        let is_unplaced = match op.get(&tf::DEVICE) {
            Some(own) => *own == Attribute::string(""),
            None => tf::name_of(op).is_some(),
        };
        if is_unplaced {
            op.set(tf::DEVICE, Attribute::String(device.clone()));
        }
    }
}

pub fn respell(module: &mut Module) {
    for op in module.nested_ops(module.root) {
        respell_markers(&mut module[op]);
    }
}

pub fn clean_up(module: &mut Module) {
    for cluster in module.ops_of_kind(&tf::CLUSTER) {
        clear_members(module, cluster);
        for op in module.nested_ops(cluster).into_iter().skip(1) {
            module[op].remove("_class");
        }
    }
}

pub fn check_unmarked(module: &mut Module) -> Fallible<()> {
    for op in module.nested_ops(module.root) {
        if tf::is_marked(&module[op]) {
            return Err(module.error(op, format!("{} still has `{}`", module[op].describe(), tf::HOST_MARKER)));
        }
    }
    Ok(())
}

//! The passes that only set, remove or look for attributes.

use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, Module};
use opplace_graph::source::{Fallible, Text};

use crate::tensorflow::{clear_members, respell_markers};

pub fn assign_default(module: &mut Module, device: &Text) {
    for op in module.nested_ops(module.root) {
        let op = &mut module[op];
        if op.get(&tf::DEVICE).map_or(tf::name_of(op).is_some(), |own| *own == Attribute::string("")) {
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
            drop(module[op].remove("_class"));
        }
    }
}

pub fn check_unmarked(module: &mut Module) -> Fallible<()> {
    let marked = module.nested_ops(module.root).into_iter().find(|&op| tf::is_marked(&module[op]));
    marked.map_or(Ok(()), |op| {
        Err(module.error(op, format!("{} still has `{}`", module[op].describe(), tf::HOST_MARKER)))
    })
}

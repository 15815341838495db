//! Where variables live, and the ops that read and write them.

use foldhash::{HashMap, HashSet};
use opplace_graph::dialects::tf::{self, Replicate};
use opplace_graph::ir::{Attribute, Module, OpId, ValueId};
use opplace_graph::ops::{control, is_constant, named_functions};
use opplace_graph::rewrite::{self, merge_equal_ops, replace_ops};
use opplace_graph::source::{Fallible, Text};

use super::launches::launched;
use crate::device::CORE_ALIAS;

/// Passes each handle's device on to its identities, and to the arguments of the bodies that it is handed to.
pub fn infer_devices(module: &mut Module) -> Fallible<()> {
    let symbols = module.symbols();
    let mut devices = HashMap::<ValueId, Text>::default();
    let functions: Vec<_> =
        module.functions().filter_map(|function| Some((function, module[function].entry()?))).collect();
    for &(function, block) in &functions {
        let handles =
            module[block].arguments.iter().enumerate().filter(|&(_, &argument)| module[argument].ty.is_resource());
        devices.extend(handles.filter_map(|(index, &handle)| {
            Some((handle, tf::value_device(&module[function], "arg_attrs", index)?.clone()))
        }));
    }
    let mut pending: Vec<OpId> = functions.iter().map(|&(function, _)| function).collect();
    while let Some(function) = pending.pop() {
        for id in module.nested_ops(function) {
            let op = &module[id];
            let own = op.stated(&tf::DEVICE).filter(|_| op.kind == "tf.VarHandleOp");
            if let Some(device) = own
                .or(op.operands.first().filter(|_| op.kind == tf::IDENTITY).and_then(|handle| devices.get(handle)))
                .cloned()
            {
                devices.extend(op.results().map(|handle| (handle, device.clone())));
                if op.stated(&tf::DEVICE).is_none() {
                    module[id].set(tf::DEVICE, Attribute::String(device));
                }
                continue;
            }
            let callee = op
                .callee()
                .and_then(|name| symbols.get(name))
                .and_then(|&callee| Some((module[callee].entry()?, Some(callee))));
            let (bodies, passed) = match control(module, &symbols, id) {
                Some(control) => {
                    (control.bodies.iter().map(|body| (body.block, body.function)).collect(), control.passed)
                }
                None => (Vec::from_iter(callee), op.operands.to_vec()),
            };
            for (block, function) in bodies {
                for (&argument, handle) in module[block].arguments.iter().zip(&passed) {
                    let Some(device) = devices.get(handle).cloned() else { continue };
                    match devices.insert(argument, device.clone()) {
                        Some(other) if other != device => {
                            return Err(module.error(
                                id,
                                format!("this hands on a resource on `{device}`, where others hand one on `{other}`"),
                            ));
                        }
                        known => pending.extend(function.filter(|_| known.is_none())),
                    }
                }
            }
        }
    }
    for (function, block) in functions {
        let placed = module[block]
            .arguments
            .iter()
            .enumerate()
            .filter_map(|(index, handle)| Some((index, devices.get(handle)?.clone())));
        let placed: Vec<_> = placed.collect();
        tf::set_value_devices(&mut module[function], "arg_attrs", placed);
    }
    Ok(())
}

/// Reads and writes each packed variable of a replicate on the replica's own core.
pub fn colocate(module: &mut Module) -> Fallible<()> {
    let alias: Text = arcstr::format!("{CORE_ALIAS}_0");
    for op in module.ops_of_kind(&tf::REPLICATE) {
        let executes =
            |&op: &OpId| matches!(tf::name_of(&module[op]), Some("TPUExecute" | "TPUExecuteAndUpdateVariables"));
        let is_launch_of_one = |op: OpId| module[op].kind == tf::LAUNCH && module.nested_ops(op).iter().any(executes);
        if Replicate::device(&module[op], &alias, 0).is_none()
            || !module.nested_ops(op).into_iter().any(is_launch_of_one)
        {
            continue;
        }
        let inputs = Replicate::of(module, op)?.inputs.into_iter();
        let packed: HashSet<ValueId> =
            inputs.filter(|(_, operands)| operands.len() == 1).map(|(argument, _)| argument).collect();
        replace_ops(module, op, |module, _, op| {
            let handle = module[op].operands.first().filter(|_| [tf::READ, tf::ASSIGN].contains(&module[op].kind))?;
            packed.contains(&tf::behind_identities(module, *handle)).then(|| launched(module, op, alias.clone()))
        });
    }
    Ok(())
}

/// Leaves only plain reads and writes of variables in clusters, and in the functions that those run.
pub fn decompose(module: &mut Module) {
    let symbols = module.symbols();
    let mut pending = module.ops_of_kind(&tf::CLUSTER);
    let mut constants = HashMap::<OpId, Vec<OpId>>::default();
    while let Some(outer) = pending.pop() {
        if constants.contains_key(&outer) {
            continue;
        }
        let own = constants.entry(outer).or_default();
        replace_ops(module, outer, |module, _, op| {
            pending.extend(named_functions(&module[op]).filter_map(|name| symbols.get(name)));
            let mut new =
                rewrite::tf::gather_from_read(module, op).or_else(|| rewrite::tf::update_from_read(module, op))?;
            own.extend(new.ops.extract_if(.., |&mut op| is_constant(&module[op])));
            Some(new)
        });
    }
    // As in MLIR, a new constant goes to the top of its function.
    for function in module.functions().collect::<Vec<_>>() {
        let own: Vec<OpId> =
            module.nested_ops(function).iter().filter_map(|op| constants.remove(op)).flatten().collect();
        if let Some(block) = module[function].entry().filter(|_| !own.is_empty()) {
            module[block].ops.splice(..0, own);
            merge_equal_ops(module, function, is_constant);
        }
    }
}

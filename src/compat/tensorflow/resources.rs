//! Where variables live, and the ops that read and write them.

use foldhash::{HashMap, HashSet};
use opplace_graph::dialects::tf::{self, Replicate};
use opplace_graph::ir::{Attribute, BlockId, Module, OpId, Symbols, ValueId};
use opplace_graph::ops::{control, is_constant, named_functions};
use opplace_graph::rewrite::{self, merge_equal_ops, replace_ops};
use opplace_graph::source::{Fallible, Text};

use super::launches::launched;
use crate::device::CORE_ALIAS;

/// The arguments of a function's entry `block` that have a `tf.device`, each with that device.
pub fn argument_devices(module: &Module, function: OpId, block: BlockId) -> impl Iterator<Item = (ValueId, Text)> {
    module[block].arguments.iter().enumerate().filter_map(move |(index, &argument)| {
        Some((argument, tf::value_device(&module[function], "arg_attrs", index)?.clone()))
    })
}

/// Passes each handle's device on to its identities, and to the arguments of the bodies that it is handed to.
pub fn infer_devices(module: &mut Module) -> Fallible<()> {
    let symbols = module.symbols();
    let mut devices = HashMap::<ValueId, Text>::default();
    let functions: Vec<_> =
        module.functions().filter_map(|function| Some((function, module[function].entry()?))).collect();
    for &(function, block) in &functions {
        devices.extend(argument_devices(module, function, block).filter(|&(value, _)| module[value].ty.is_resource()));
    }
    let mut pending: Vec<OpId> = functions.iter().map(|&(function, _)| function).collect();
    while let Some(function) = pending.pop() {
        for id in module.nested_ops(function) {
            let op = &module[id];
            let device = if op.kind == "tf.VarHandleOp" {
                op.stated(&tf::DEVICE)
            } else if op.kind == tf::IDENTITY {
                op.operands.first().and_then(|handle| devices.get(handle))
            } else {
                None
            };
            if let Some(device) = device.cloned() {
                devices.extend(op.results().map(|handle| (handle, device.clone())));
                if op.stated(&tf::DEVICE).is_none() {
                    module[id].set(tf::DEVICE, Attribute::String(device));
                }
                continue;
            }
            let Handover { bodies, passed } = Handover::of(module, &symbols, id);
            for (block, function) in bodies {
                for (&argument, handle) in module[block].arguments.iter().zip(&passed) {
                    let Some(device) = devices.get(handle).cloned() else { continue };
                    match devices.insert(argument, device.clone()) {
                        Some(other) if other != device => {
                            let message =
                                format!("this hands on a resource on `{device}`, where others hand one on `{other}`");
                            return Err(module.error(id, message));
                        }
                        Some(_) => {}
                        // A function that has learnt of a device is visited again.
                        None => {
                            if let Some(function) = function {
                                pending.push(function);
                            }
                        }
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

/// What a loop, a branch or a call hands to its bodies.
struct Handover {
    /// Each body's block, with its function if it is one.
    bodies: Vec<(BlockId, Option<OpId>)>,
    passed: Vec<ValueId>,
}

impl Handover {
    fn of(module: &Module, symbols: &Symbols, op: OpId) -> Self {
        if let Some(control) = control(module, symbols, op) {
            let bodies = control.bodies.iter().map(|body| (body.block, body.function)).collect();
            return Self { bodies, passed: control.passed };
        }
        let mut bodies = Vec::new();
        if let Some(&callee) = module[op].callee().and_then(|name| symbols.get(name))
            && let Some(block) = module[callee].entry()
        {
            bodies.push((block, Some(callee)));
        }
        Self { bodies, passed: module[op].operands.to_vec() }
    }
}

/// Reads and writes each packed variable of a replicate on the replica's own core.
pub fn colocate(module: &mut Module) -> Fallible<()> {
    let alias: Text = arcstr::format!("{CORE_ALIAS}_0");
    for op in module.ops_of_kind(&tf::REPLICATE) {
        let executes =
            |&op: &OpId| matches!(tf::name_of(&module[op]), Some("TPUExecute" | "TPUExecuteAndUpdateVariables"));
        let launches_program = |op: OpId| module[op].kind == tf::LAUNCH && module.nested_ops(op).iter().any(executes);
        if Replicate::device(&module[op], &alias, 0).is_none()
            || !module.nested_ops(op).into_iter().any(launches_program)
        {
            continue;
        }
        let inputs = Replicate::of(module, op)?.inputs.into_iter();
        let packed: HashSet<ValueId> =
            inputs.filter(|(_, operands)| operands.len() == 1).map(|(argument, _)| argument).collect();
        replace_ops(module, op, |module, _, op| {
            if ![tf::READ, tf::ASSIGN].contains(&module[op].kind) {
                return None;
            }
            let handle = tf::behind_identities(module, *module[op].operands.first()?);
            if packed.contains(&handle) { Some(launched(module, op, alias.clone())) } else { None }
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
        if !own.is_empty()
            && let Some(block) = module[function].entry()
        {
            module[block].ops.splice(..0, own);
            merge_equal_ops(module, function, is_constant);
        }
    }
}

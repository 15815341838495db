//! Moves the ops of a region, or of a remote host, into a function.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, Module, Op, OpId, Symbols, ValueId, ValueMap};
use opplace_graph::rewrite::{Replacement, try_replace_ops};
use opplace_graph::source::{Fallible, Text};

use super::resources::argument_devices;
use crate::device::FullName;
use crate::lower::returning_block;
use crate::outline::FunctionMaker;

/// The values that `ops` use but do not make, in the order in which MLIR would list them.
pub fn used_from_outside(module: &Module, ops: &[OpId]) -> Vec<ValueId> {
    let all: Vec<&Op> = ops.iter().flat_map(|&op| module.innermost_first(op)).map(|op| &module[op]).collect();
    let arguments = all.iter().flat_map(|op| op.blocks()).flat_map(|block| module[block].arguments.iter().copied());
    let mut known: HashSet<ValueId> = all.iter().flat_map(|op| op.results()).chain(arguments).collect();
    let mut used = Vec::new();
    for &value in all.iter().flat_map(|op| &op.operands) {
        if known.insert(value) {
            used.push(value);
        }
    }
    used
}

/// Moves the region of each op of `kind` into a function, and replaces the op by one of the kind `call`.
pub fn outline_regions(module: &mut Module, kind: Text, call: Text) -> Fallible<()> {
    let mut maker = FunctionMaker::default();
    let mut symbols = module.symbols();
    for function in module.functions().collect::<Vec<_>>() {
        try_replace_ops(module, function, |module, op| {
            if module[op].kind != kind {
                return Ok(None);
            }
            let block = returning_block(module, op)?;
            let inner = Replacement::by_block(module, block);
            let used = used_from_outside(module, &module[block].ops);
            let (function, operands) =
                maker.make(module, Text::new(), &inner.ops, &used, &inner.results, module[op].location.unnamed());
            module[function].make_private();
            let name = module.insert_function(function, "_func", &mut symbols);
            let mut new = module[op].clone().with_blocks([]).with_property("func", Attribute::Symbol(name));
            new.kind = call.clone();
            new.operands = operands.into();
            let new = module.add_op(new, module.result_types(op).cloned().collect::<Vec<_>>());
            Ok(Some(Replacement::by_op(module, new)))
        })?;
    }
    Ok(())
}

const LOCAL_HOST: &str = "/job:localhost/replica:0/task:0";

fn host_of(device: Option<&Text>) -> String {
    let host = device.and_then(|device| FullName::parse(device)).map(|device| device.host().to_string());
    host.filter(|host| !host.is_empty()).unwrap_or(LOCAL_HOST.into())
}

pub fn outline_hosts(module: &mut Module) -> Fallible<()> {
    let mut symbols = module.symbols();
    for function in module.functions().collect::<Vec<_>>() {
        outline_hosts_of(module, function, &mut symbols)?;
    }
    Ok(())
}

fn outline_hosts_of(module: &mut Module, function: OpId, symbols: &mut Symbols) -> Fallible<()> {
    let Some(block) = module[function].only_block() else { return Ok(()) };
    let mut devices: HashMap<ValueId, Text> = argument_devices(module, function, block).collect();
    let mut ops = Vec::new();
    let mut remote = BTreeMap::<String, Vec<OpId>>::new();
    for &op in module.inner_ops(block) {
        let device = module[op].stated(&tf::DEVICE);
        let host = host_of(device);
        if let Some(other) = module.uses(op).map(|value| host_of(devices.get(&value))).find(|other| *other != host) {
            return Err(
                module.error(op, format!("{} is on `{host}`, and uses a value from `{other}`", module[op].describe()))
            );
        }
        if let Some(device) = device {
            devices.extend(module[op].results().map(|value| (value, device.clone())));
        }
        if host == LOCAL_HOST {
            ops.push(op);
        } else {
            remote.entry(host).or_default().push(op);
        }
    }

    let end = module.terminator(block);
    let mut maker = FunctionMaker::default();
    for (host, group) in remote {
        let mut own: HashSet<ValueId> = group.iter().flat_map(|&op| module[op].results()).collect();
        // The function returns each of its values once, however often the caller returns it.
        let mut results = Vec::new();
        for &value in &module[end].operands {
            if own.remove(&value) {
                results.push(value);
            }
        }
        let used = used_from_outside(module, &group);
        let location = module[group[0]].location.unnamed();
        let (callee, operands) = maker.make(module, Text::new(), &group, &used, &results, location.clone());
        for (list, values) in [("arg_attrs", &operands), ("res_attrs", &results)] {
            let placed =
                values.iter().enumerate().filter_map(|(index, value)| Some((index, devices.get(value)?.clone())));
            tf::set_value_devices(&mut module[callee], list, placed);
        }
        module[callee].set("host".into(), Attribute::string(&host));
        let name =
            format!("{}_{}", module[function].symbol().cloned().unwrap_or_default(), host.replace([':', '/'], "_"));
        let call = Op::new(tf::REMOTE_RUN, operands)
            .with_property("callee", Attribute::Symbol(module.insert_function(callee, &name, symbols)))
            .with_property("host", Attribute::string(host));
        let call = module.add_op(call.located(location), module.types_of(&results));
        ops.push(call);
        module.replace_uses(end, &results.into_iter().zip(module[call].results()).collect::<ValueMap>());
    }
    module.set_inner_ops(block, ops);
    Ok(())
}

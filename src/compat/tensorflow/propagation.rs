//! Spreads TPU names to the ops of an executor graph that only forward data, so that they cause no trip to the host.

use foldhash::HashMap;
use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, BlockId, Module, OpId, ValueId};
use opplace_graph::source::Text;

use super::resources::argument_devices;
use crate::device::FullName;

/// The TPU of each value that is known to be on one.
type Known = HashMap<ValueId, Text>;

pub fn propagate(module: &mut Module) {
    for function in module.functions().collect::<Vec<_>>() {
        let Some((outer, graph)) = only_graph(module, function) else { continue };
        let mut known: Known =
            argument_devices(module, function, outer).filter(|(_, device)| FullName::has_kind(device, "TPU")).collect();
        let mut sweeps_again = true;
        while sweeps_again {
            sweeps_again = false;
            for node in module.inner_ops(graph).to_vec() {
                sweeps_again |= visit(module, node, &mut known);
            }
        }

        let is_unplaced = |(index, _): &(usize, _)| tf::value_device(&module[function], "res_attrs", *index).is_none();
        let fetched = module.returned(graph).iter().enumerate().filter(is_unplaced);
        let devices: Vec<_> = fetched.filter_map(|(index, value)| Some((index, known.get(value)?.clone()))).collect();
        tf::set_value_devices(&mut module[function], "res_attrs", devices);
    }
}

/// A function's block and its graph's, if it does nothing but return what that graph gives.
fn only_graph(module: &Module, function: OpId) -> Option<(BlockId, BlockId)> {
    let outer = module[function].only_block()?;
    let &[graph] = module.inner_ops(outer) else { return None };
    let is_returned =
        module[graph].kind == tf::GRAPH && module[graph].results().eq(module.returned(outer).iter().copied());
    if is_returned { Some((outer, module[graph].only_block()?)) } else { None }
}

/// Puts a node on its TPU, if it has or inherits one. Says whether that gave the start of a loop a device, which calls
/// for another sweep.
fn visit(module: &mut Module, node: OpId, known: &mut Known) -> bool {
    let op = if module[node].kind == tf::ISLAND { tf::wrapped(module, &module[node]) } else { Some(node) };
    let Some(op) = op else { return false };
    // The two halves of a `NextIteration` must agree, and are placed together when the sink is visited.
    let source = if module[op].kind == "tf_executor.NextIteration.Sink" {
        module[op].operands.first().and_then(|&token| module.made_by(token, "tf_executor.NextIteration.Source"))
    } else {
        None
    };
    let own = module[op].stated(&tf::DEVICE);
    if source.is_some_and(|source| module[source].stated(&tf::DEVICE) != own) {
        return false;
    }
    let inherits = own.is_none();
    let device = match own {
        Some(own) => FullName::has_kind(own, "TPU").then_some(own),
        // A sink's first operand is only the token of its source.
        None => inherited(module, op, usize::from(source.is_some()), known),
    };
    let Some(device) = device.cloned() else { return false };
    let mut place = |node: OpId, op: OpId| {
        let data = module[node].results().filter(|&value| !tf::is_control(&module[value].ty));
        known.extend(data.map(|value| (value, device.clone())));
        module[op].set(tf::DEVICE, Attribute::String(device.clone()));
    };
    place(node, op);
    if let Some(source) = source {
        place(source, source);
    }
    inherits && source.is_some()
}

/// For an op that only forwards data, the device that all its data operands after the first `skipped` share.
fn inherited<'a>(module: &Module, op: OpId, skipped: usize, known: &'a Known) -> Option<&'a Text> {
    let forwards = match module[op].kind.split_once('.')? {
        ("tf", name) => matches!(name, "Identity" | "IdentityN" | "Shape"),
        ("tf_executor", name) => matches!(name, "Enter" | "Exit" | "Switch" | "Merge" | "NextIteration.Sink"),
        _ => false,
    };
    if !forwards {
        return None;
    }
    let is_loop_test =
        |value| module[op].kind == "tf_executor.Switch" && module.made_by(value, "tf_executor.LoopCond").is_some();
    let is_data = |&&value: &&ValueId| !tf::is_control(&module[value].ty) && !is_loop_test(value);
    let mut devices = module[op].operands.iter().skip(skipped).filter(is_data).map(|value| known.get(value));
    let first = devices.next()??;
    devices.all(|other| other == Some(first)).then_some(first)
}

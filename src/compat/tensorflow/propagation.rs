//! Spreads TPU names to the ops of an executor graph that only forward data, so that they cause no trip to the host.

use foldhash::HashMap;
use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, BlockId, Module, OpId, ValueId};
use opplace_graph::source::Text;

use crate::device::FullName;

type Known = HashMap<ValueId, Text>;

pub fn propagate(module: &mut Module) {
    for function in module.functions().collect::<Vec<_>>() {
        let Some((outer, graph)) = only_graph(module, function) else { continue };
        let on_tpu = |(index, &argument)| {
            let device = tf::value_device(&module[function], "arg_attrs", index)
                .filter(|device| FullName::has_kind(device, "TPU"));
            Some((argument, device?.clone()))
        };
        let mut known: Known = module[outer].arguments.iter().enumerate().filter_map(on_tpu).collect();
        while module.inner_ops(graph).to_vec().into_iter().filter(|&node| visit(module, node, &mut known)).count() > 0 {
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
    Some((outer, module[graph].only_block().filter(|_| is_returned)?))
}

/// Whether the node gave a device to the start of a loop, which calls for another sweep.
fn visit(module: &mut Module, node: OpId, known: &mut Known) -> bool {
    let op = if module[node].kind == tf::ISLAND { tf::wrapped(module, &module[node]) } else { Some(node) };
    let Some(op) = op else { return false };
    let source =
        module[op].operands.first().and_then(|&token| module.made_by(token, "tf_executor.NextIteration.Source"));
    let source = source.filter(|_| module[op].kind == "tf_executor.NextIteration.Sink");
    let own = module[op].stated(&tf::DEVICE);
    let mut inherits = false;
    let device = match own {
        _ if source.is_some_and(|source| module[source].stated(&tf::DEVICE) != own) => None,
        Some(own) => FullName::has_kind(own, "TPU").then_some(own),
        None => inherited(module, op, usize::from(source.is_some()), known).inspect(|_| inherits = true),
    };
    let Some(device) = device.cloned() else { return false };
    for (node, op) in [(node, op)].into_iter().chain(source.map(|source| (source, source))) {
        known.extend(
            module[node]
                .results()
                .filter(|&value| !tf::is_control(&module[value].ty))
                .map(|value| (value, device.clone())),
        );
        module[op].set(tf::DEVICE, Attribute::String(device.clone()));
    }
    inherits && source.is_some()
}

/// The one device of an op's data operands, after the first `skipped`.
fn inherited<'a>(module: &Module, op: OpId, skipped: usize, known: &'a Known) -> Option<&'a Text> {
    let forwards = match module[op].kind.split_once('.')? {
        ("tf", name) => matches!(name, "Identity" | "IdentityN" | "Shape"),
        ("tf_executor", name) => matches!(name, "Enter" | "Exit" | "Switch" | "Merge" | "NextIteration.Sink"),
        _ => false,
    };
    let is_loop_test =
        |value| module[op].kind == "tf_executor.Switch" && module.made_by(value, "tf_executor.LoopCond").is_some();
    let is_data = |&&value: &&ValueId| !tf::is_control(&module[value].ty) && !is_loop_test(value);
    let mut devices = module[op].operands.iter().skip(skipped).filter(is_data).map(|value| known.get(value));
    devices.next()?.filter(|first| forwards && devices.all(|other| other == Some(first)))
}

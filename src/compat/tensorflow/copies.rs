//! Explicit copies from the host to a TPU.

use foldhash::HashMap;
use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, DYNAMIC, Module, Op, OpId, Scalar, Type, ValueId};
use opplace_graph::rewrite::{Replacement, replace_ops, try_replace_ops};
use opplace_graph::source::{Fallible, Text};
use prost::encoding::{self, DecodeContext};

use super::head_tail::split_tail;
use crate::device::{CORE_ALIAS, Devices, FullName, HOST_ALIAS, host_of};
use crate::lower::returning_block;

/// The one op of a launch, if it has this name.
fn launched(module: &Module, launch: OpId, name: &str) -> Option<OpId> {
    if module[launch].kind != tf::LAUNCH {
        return None;
    }
    let &[op] = module.inner_ops(module[launch].only_block()?) else { return None };
    (tf::name_of(&module[op]) == Some(name)).then_some(op)
}

/// Whether a value comes from an iterator, with both on a CPU. `None` if it is no iterator's, or a device is unknown.
fn is_iterated_on_host(module: &Module, function: OpId, value: ValueId) -> Option<bool> {
    let next = &module[module.made_by(value, "tf.IteratorGetNext")?];
    let iterator = tf::behind_identities(module, *next.operands.first()?);
    let home = match module.defining_op(iterator) {
        Some(maker) => module[maker].stated(&tf::DEVICE)?,
        None => {
            let position =
                module[module[function].entry()?].arguments.iter().position(|&argument| argument == iterator)?;
            tf::value_device(&module[function], "arg_attrs", position)?
        }
    };
    Some(FullName::has_kind(home, "CPU") && FullName::has_kind(next.stated(&tf::DEVICE)?, "CPU"))
}

/// The new ops on either side of a launch.
#[derive(Default)]
struct Neighbours {
    before: Vec<OpId>,
    after: Vec<OpId>,
}

/// Lets the compiler choose the layout of each input that an iterator gives, and copies the input in that layout.
pub fn copy_with_layout(module: &mut Module) -> Fallible<()> {
    for function in module.functions().collect::<Vec<_>>() {
        let mut added = HashMap::<OpId, Neighbours>::default();
        for launch in module.nested_ops(function) {
            let Some(execute) = launched(module, launch, "TPUExecute") else { continue };
            let mut inputs = module[execute].operands.clone();
            let Some(program) = inputs.pop() else { continue };
            let Some(compiler) = module.defining_op(program) else { continue };
            let Some(compile) = launched(module, compiler, "_TPUCompileMlir") else { continue };
            for (index, input) in inputs.into_iter().enumerate() {
                if is_iterated_on_host(module, function, input) != Some(true) {
                    continue;
                }
                let metadata =
                    module[compile].get("metadata").and_then(|metadata| with_free_layout(metadata.as_bytes()?, index));
                let metadata = metadata.ok_or_else(|| {
                    module.error(compile, format!("this `metadata` does not describe argument {index}"))
                })?;
                module[compile].set("metadata".into(), Attribute::from_bytes(&metadata));
                let location = module[execute].location.unnamed();
                let layout = Op::new("tf.TPUGetLayoutOp".into(), [program])
                    .with_property("index", Attribute::i64(index as i64))
                    .with_property("is_output", Attribute::bool(false));
                let layout = module.add_op(layout.located(location.clone()), [Type::tensor(&[DYNAMIC], Scalar::I64)]);
                let mut copy =
                    Op::new("tf.TPUCopyWithLayout".into(), [input, module[layout].result()]).located(location);
                if let Some(device) = module[launch].get(&tf::DEVICE) {
                    copy.attributes.set(tf::DEVICE, device.clone());
                }
                let copy = module.add_op(copy, module.types_of(&[input]));
                module[execute].operands[index] = module[copy].result();
                added.entry(launch).or_default().before.push(copy);
                added.entry(compiler).or_default().after.push(layout);
            }
        }
        replace_ops(module, function, |_, _, op| {
            let Neighbours { before, after } = added.remove(&op)?;
            Some(Replacement { ops: [before, vec![op], after].concat(), results: Vec::new() })
        });
    }
    Ok(())
}

/// Each field of a protocol buffer message, as its number and all its bytes.
fn fields(mut message: &[u8]) -> Option<Vec<(u32, &[u8])>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let whole = message;
        let (number, wire_type) = encoding::decode_key(&mut message).ok()?;
        encoding::skip_field(wire_type, number, &mut message, DecodeContext::default()).ok()?;
        fields.push((number, &whole[..whole.len() - message.len()]));
    }
    Some(fields)
}

/// Sets `unrestricted_layout` on one argument of a `TPUCompileMetadataProto`, and leaves all else as it is.
fn with_free_layout(metadata: &[u8], index: usize) -> Option<Vec<u8>> {
    const ARGUMENT: u32 = 1;
    const FREE_LAYOUT: u32 = 9;
    let mut outer: Vec<(u32, Vec<u8>)> =
        fields(metadata)?.into_iter().map(|(number, bytes)| (number, bytes.to_vec())).collect();
    let (_, argument) = outer.iter_mut().filter(|(number, _)| *number == ARGUMENT).nth(index)?;
    // The argument's own fields follow its key and its length.
    let mut content = &argument[..];
    encoding::decode_key(&mut content).ok()?;
    encoding::decode_varint(&mut content).ok()?;
    let mut flag = Vec::new();
    encoding::bool::encode(FREE_LAYOUT, &true, &mut flag);
    let mut inner = fields(content)?;
    inner.retain(|(number, _)| *number != FREE_LAYOUT);
    inner.push((FREE_LAYOUT, &flag));
    inner.sort_by_key(|(number, _)| *number);
    let content: Vec<u8> = inner.into_iter().flat_map(|(_, bytes)| bytes).copied().collect();
    argument.clear();
    encoding::bytes::encode(ARGUMENT, &content, argument);
    Some(outer.into_iter().flat_map(|(_, bytes)| bytes).collect())
}

/// A copy at the end of a host's launch moves to a launch on that host's core.
pub fn move_to_core(module: &mut Module) -> Fallible<()> {
    let mut core_of_host = HashMap::<Text, Text>::default();
    core_of_host.insert(arcstr::format!("{HOST_ALIAS}_0"), arcstr::format!("{CORE_ALIAS}_0"));
    if let Ok(tasks) = Devices::of(module)?.tpus() {
        let first = tasks[0][0];
        core_of_host.insert(host_of(first).to_string().into(), first.to_string().into());
    }
    try_replace_ops(module, module.root, |module, launch| {
        if module[launch].kind != tf::LAUNCH {
            return Ok(None);
        }
        let block = returning_block(module, launch)?;
        let last = module.inner_ops(block).last().copied();
        let Some(copy) = last.filter(|&op| module[op].kind == "tf.TPUCopyWithDynamicShape") else {
            return Ok(None);
        };
        let Some(core) = module[launch].text(&tf::DEVICE).and_then(|host| core_of_host.get(host)) else {
            return Err(module.error(launch, "a copy must be made on the first TPU's host, or on a replica's"));
        };
        Ok(Some(split_tail(module, launch, block, vec![copy], core)))
    })
}

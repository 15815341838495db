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
    let block = module[launch].only_block().filter(|_| module[launch].kind == tf::LAUNCH)?;
    module
        .inner_ops(block)
        .first()
        .copied()
        .filter(|&op| module.inner_ops(block).len() == 1 && tf::name_of(&module[op]) == Some(name))
}

/// Whether a value comes from an iterator, with both on a CPU.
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
    Some([home, next.stated(&tf::DEVICE)?].iter().all(|device| FullName::has_kind(device, "CPU")))
}

pub fn copy_with_layout(module: &mut Module) -> Fallible<()> {
    for function in module.functions().collect::<Vec<_>>() {
        // The ops to put before each launch, and after it.
        let mut added = HashMap::<OpId, [Vec<OpId>; 2]>::default();
        for launch in module.nested_ops(function) {
            let Some(execute) = launched(module, launch, "TPUExecute") else { continue };
            let mut inputs = module[execute].operands.clone();
            let Some(program) = inputs.pop() else { continue };
            let compiled = module
                .defining_op(program)
                .and_then(|launch| Some((launch, launched(module, launch, "_TPUCompileMlir")?)));
            let Some((compiler, compile)) = compiled else { continue };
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
                let device = module[launch].get(&tf::DEVICE).cloned();
                let layout = Op::new("tf.TPUGetLayoutOp".into(), [program])
                    .with_property("index", Attribute::i64(index as i64))
                    .with_property("is_output", Attribute::bool(false));
                let layout = module.add_op(layout.located(location.clone()), [Type::tensor(&[DYNAMIC], Scalar::I64)]);
                let mut copy =
                    Op::new("tf.TPUCopyWithLayout".into(), [input, module[layout].result()]).located(location);
                copy.attributes.extend(device.map(|device| (tf::DEVICE, device)));
                let copy = module.add_op(copy, module.types_of(&[input]));
                module[execute].operands[index] = module[copy].result();
                added.entry(launch).or_default()[0].push(copy);
                added.entry(compiler).or_default()[1].push(layout);
            }
        }
        replace_ops(module, function, |_, _, op| {
            added
                .remove(&op)
                .map(|[before, after]| Replacement { ops: [before, vec![op], after].concat(), results: Vec::new() })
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
    let mut content = &argument[..];
    let mut flag = Vec::new();
    encoding::decode_key(&mut content).and_then(|_| encoding::decode_varint(&mut content)).ok()?;
    encoding::bool::encode(FREE_LAYOUT, &true, &mut flag);
    let mut inner: Vec<_> = fields(content)?
        .into_iter()
        .filter(|(number, _)| *number != FREE_LAYOUT)
        .chain([(FREE_LAYOUT, &flag[..])])
        .collect();
    inner.sort_by_key(|(number, _)| *number);
    let content: Vec<u8> = inner.into_iter().flat_map(|(_, bytes)| bytes).copied().collect();
    argument.clear();
    encoding::bytes::encode(ARGUMENT, &content, argument);
    Some(outer.into_iter().flat_map(|(_, bytes)| bytes).collect())
}

/// A copy at the end of a host's launch moves to a launch on that host's core.
pub fn move_to_core(module: &mut Module) -> Fallible<()> {
    let first = Devices::of(module)?
        .tpus()
        .ok()
        .map(|tasks| [host_of(tasks[0][0]), tasks[0][0]].map(|name| Text::from(name.to_string())));
    let pairs = [Some([HOST_ALIAS, CORE_ALIAS].map(|alias| arcstr::format!("{alias}_0"))), first];
    try_replace_ops(module, module.root, |module, launch| {
        let block = (module[launch].kind == tf::LAUNCH).then(|| returning_block(module, launch)).transpose()?;
        let last = block.and_then(|block| Some((block, *module.inner_ops(block).last()?)));
        let Some((block, copy)) = last.filter(|&(_, op)| module[op].kind == "tf.TPUCopyWithDynamicShape") else {
            return Ok(None);
        };
        let pair = pairs.iter().flatten().find(|[host, _]| module[launch].text(&tf::DEVICE) == Some(host));
        let [_, core] =
            pair.ok_or_else(|| module.error(launch, "a copy must be made on the first TPU's host, or on a replica's"))?;
        Ok(Some(split_tail(module, launch, block, vec![copy], core)))
    })
}

//! The parts of a `tf_device.replicate`, and the rules that it must keep.

use super::{RETURN, SEGMENTS, are_compatible};
use crate::ir::{BlockId, Module, Op, OpId, ValueId};
use crate::source::{Fallible, Text, plural};

/// Several times the cores of the largest pod.
pub(crate) const MAX_REPLICAS: usize = 1 << 16;

/// The parts of a well-formed `tf_device.replicate`.
pub struct Replicate {
    /// How many replicas there are.
    pub count: usize,
    /// What each of them runs.
    pub block: BlockId,
    /// Each argument with its operands: one for each replica, or if it is packed, one for all.
    pub inputs: Vec<(ValueId, Vec<ValueId>)>,
    /// Each returned value with its results, one for each replica.
    pub outputs: Vec<(ValueId, Vec<ValueId>)>,
}

/// An attribute that counts replicas, or why it does not.
pub fn replica_count(op: &Op, key: &str) -> Result<usize, String> {
    let count = op.integer(key).and_then(|count| usize::try_from(count).ok());
    count
        .filter(|count| (1..=MAX_REPLICAS).contains(count))
        .ok_or_else(|| format!("`{key}` must be from 1 to {MAX_REPLICAS}"))
}

impl Replicate {
    /// Takes a replicate apart, or says which of its rules it breaks.
    pub fn of(module: &Module, id: OpId) -> Fallible<Self> {
        Self::checked(module, id).map_err(|cause| module.error(id, format!("in this replicate, {cause}")))
    }

    fn checked(module: &Module, id: OpId) -> Result<Self, String> {
        let op = &module[id];
        let count = replica_count(op, "n")?;
        let ends_well = |block: &BlockId| module[*block].ops.last().is_some_and(|&end| module[end].kind == RETURN);
        let block =
            op.only_block().filter(ends_well).ok_or("there must be one block, which ends in `tf_device.return`")?;
        if count < 2 {
            return Err("`n` must be at least 2".into());
        }
        if let Some(devices) = op.get("devices") {
            for (alias, names) in devices.as_dictionary().ok_or("`devices` must be a dictionary")?.iter() {
                if names.items().len() != count || names.items().iter().any(|name| name.as_text().is_none()) {
                    return Err(format!("`{alias}` must name {count} devices, one for each replica"));
                }
            }
        }
        let split = match op.get(&SEGMENTS).and_then(|sizes| sizes.as_integers()).as_deref() {
            Some(&[replicated, packed])
                if replicated.min(packed) >= 0 && replicated.checked_add(packed) == Some(op.operands.len() as i64) =>
            {
                replicated
            }
            _ => return Err(format!("`{SEGMENTS}` must count the replicated operands and the packed ones")),
        };
        let (replicated, packed) = op.operands.split_at(split as usize);
        let arguments = &module[block].arguments;
        let returned = module.returned(block);
        let inputs = replicated.len() / count + packed.len();
        let results = op.results().collect::<Vec<_>>();
        if replicated.len() % count != 0 {
            return Err(format!("{} cannot be shared among {count} replicas", plural(replicated.len(), "operand")));
        }
        if arguments.len() != inputs {
            return Err(format!(
                "the block has {} for {}",
                plural(arguments.len(), "argument"),
                plural(inputs, "input")
            ));
        }
        if results.len() != count * returned.len() {
            return Err(format!("there must be {} results: {count} for each returned value", count * returned.len()));
        }
        let operands = replicated.chunks(count).chain(packed.chunks(1)).map(<[_]>::to_vec);
        let inputs: Vec<_> = arguments.iter().copied().zip(operands).collect();
        let outputs: Vec<_> = returned.iter().copied().zip(results.chunks(count).map(<[_]>::to_vec)).collect();
        for (inner, outer) in inputs.iter().chain(&outputs) {
            if let Some(&odd) = outer.iter().find(|&&value| !are_compatible(&module[value].ty, &module[*inner].ty)) {
                return Err(format!("a `{}` cannot stand for a `{}`", module[odd].ty, module[*inner].ty));
            }
        }
        Ok(Self { count, block, inputs, outputs })
    }

    /// The device that an alias stands for in one replica.
    pub fn device<'a>(op: &'a Op, alias: &str, replica: usize) -> Option<&'a Text> {
        op.get("devices")?.as_dictionary()?.get(alias)?.items().get(replica)?.as_text()
    }
}

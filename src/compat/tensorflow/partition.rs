//! Reads and writes a partitioned variable shard by shard, so that its whole value is never in one place.

use foldhash::HashMap;
use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, Module, Op, OpId, Type, ValueId};
use opplace_graph::mlir::parse_type;
use opplace_graph::rewrite::{self, Replacement, try_replace_ops};
use opplace_graph::source::Fallible;
use prost::Message;

const JOIN: &str = "tf.TPUPartitionedInputV2";
const SHARDING: &str = "_XlaSharding";

/// The start of XLA's `OpSharding`.
#[derive(Message)]
struct Sharding {
    /// Zero where every core has the whole value.
    #[prost(int32, tag = "1")]
    kind: i32,
}

/// A handle that joins those of the shards.
struct Partitioned {
    join: OpId,
    /// Each shard's handle, and the type of its value.
    shards: Vec<(ValueId, Type)>,
}

impl Partitioned {
    fn of(module: &Module, access: OpId) -> Option<Self> {
        let join = module
            .made_by(*module[access].operands.first()?, JOIN)
            .filter(|&join| !module[join].operands.is_empty())?;
        let shard = |&handle: &ValueId| Some((handle, parse_type(tf::held_text(&module[handle].ty)?).ok()?));
        Some(Self { join, shards: module[join].operands.iter().map(shard).collect::<Option<_>>()? })
    }

    /// An op that joins or splits values as the handle does.
    fn like(&self, module: &Module, kind: &str, operands: impl IntoIterator<Item = ValueId>) -> Op {
        let mut keys = vec![SHARDING, "partition_dims"];
        if kind == JOIN {
            keys.push("is_packed");
        }
        let mut op = Op::new(kind.into(), operands).located(module[self.join].location.unnamed());
        for key in keys {
            if let Some(value) = module[self.join].get(key) {
                op.properties.set(key.into(), value.clone());
            }
        }
        op
    }
}

pub fn partition(module: &mut Module) -> Fallible<()> {
    let is_spmd = |module: &Module, op: OpId| {
        module[op].kind == tf::CLUSTER_FUNC && module[op].flag("use_spmd_for_xla_partitioning")
    };
    for function in module.functions().collect::<Vec<_>>() {
        let users = module.users(function);
        let users_of = |value| users.get(&value).map_or(&[][..], Vec::as_slice);
        try_replace_ops(module, function, |module, op| {
            let Some(variable) = Partitioned::of(module, op) else { return Ok(None) };
            match (&module[op].operands[..], module[op].results().next()) {
                (&[_, value], None) if module[op].kind == tf::ASSIGN && users_of(value).len() == 1 => {
                    match module.defining_op(value) {
                        Some(call) if is_spmd(module, call) => write(module, &variable, value, call).map(Some),
                        _ => Ok(None),
                    }
                }
                (_, Some(value)) if module[op].kind == tf::READ => {
                    let (calls, others): (Vec<OpId>, Vec<OpId>) =
                        users_of(value).iter().partition(|&&user| is_spmd(module, user));
                    if calls.is_empty() {
                        return Ok(None);
                    }
                    read(module, function, &variable, op, &others).map(Some)
                }
                _ => Ok(None),
            }
        })?;
        module.remove_unused(function, &|module, op| {
            module[op].kind == JOIN && module[op].results().any(|value| users.contains_key(&value))
        });
    }
    Ok(())
}

/// Splits `value`, a result of the cluster `call`, and assigns each part to its shard.
fn write(module: &mut Module, variable: &Partitioned, value: ValueId, call: OpId) -> Fallible<Replacement> {
    let cores = tf::replica_count(&module[call], "num_cores_per_replica").map_err(|cause| module.error(call, cause))?;
    let wanted = if module[variable.join].flag("is_packed") { 1 } else { cores };
    if variable.shards.len() != wanted {
        return Err(module.error(
            variable.join,
            format!("this joins {} handles, but its cluster writes {wanted}", variable.shards.len()),
        ));
    }
    let shards = variable.shards.iter().cycle().take(cores);
    let split = module
        .add_op(variable.like(module, "tf.TPUPartitionedOutputV2", [value]), shards.clone().map(|(_, ty)| ty.clone()));
    let mut ops = vec![split];
    for (&(handle, _), part) in shards.zip(module[split].results()) {
        ops.push(module.add_op(rewrite::tf::assign(handle, part).located(module[split].location.clone()), []));
    }
    Ok(Replacement { ops, results: Vec::new() })
}

/// Reads each shard and joins the parts. The `host_users` get the first part, which must then be the whole value.
fn read(
    module: &mut Module,
    function: OpId,
    variable: &Partitioned,
    old: OpId,
    host_users: &[OpId],
) -> Fallible<Replacement> {
    let mut ops = Vec::new();
    let mut part_of = HashMap::default();
    let mut parts = Vec::new();
    for (handle, ty) in &variable.shards {
        // Shards that share a handle share its read.
        if !part_of.contains_key(handle) {
            let read = rewrite::tf::read(module, *handle, ty.clone(), old);
            ops.push(read);
            part_of.insert(*handle, module[read].result());
        }
        parts.push(part_of[handle]);
    }
    if !host_users.is_empty() {
        let join = &module[variable.join];
        let first = variable.shards[0].0;
        let sharding = join.get(SHARDING).and_then(Attribute::as_bytes).unwrap_or_default();
        let position = module[function]
            .entry()
            .and_then(|block| module[block].arguments.iter().position(|&argument| argument == first));
        let device = position.and_then(|position| tf::value_device(&module[function], "arg_attrs", position));
        let device = device.or_else(|| module[module.defining_op(first)?].stated(&tf::DEVICE));
        if !Sharding::decode(sharding).is_ok_and(|sharding| sharding.kind == 0) {
            return Err(module.error(variable.join, "the host reads this variable, so its sharding must be replicated"));
        } else if join.flag("is_packed") || device.is_some_and(|device| device.contains("COMPOSITE")) {
            return Err(
                module.error(variable.join, "the host reads this variable, so it cannot be packed or composite")
            );
        }
    }
    let whole = module[old].result();
    for &user in host_users {
        module.map_uses(user, &mut |value| if value == whole { parts[0] } else { value });
    }
    ops.push(module.add_op(variable.like(module, JOIN, parts), [module[whole].ty.clone()]));
    Ok(Replacement::by_ops(module, ops))
}

//! What is particular to TensorFlow's dialects: the names of their ops and markers, and their types.
//!
//! A *cluster* is compiled as one accelerator program. Before it is formed its *members* carry its name, and those of
//! them that are to run on the host carry the *host marker*. A *launch* runs its ops on one device.

mod arithmetic;
mod channels;
mod classes;
mod dialect;
mod replicate;
mod shapes;
#[cfg(test)]
mod tests;
mod types;
mod work;

use std::sync::Arc;

use arcstr::literal;

pub use self::channels::{ChannelEnd, channel_ends, is_channel_end};
pub(super) use self::dialect::TensorFlow;
pub(crate) use self::replicate::MAX_REPLICAS;
pub use self::replicate::{Replicate, replica_count};
pub(crate) use self::types::held_shape;
pub use self::types::{
    are_compatible, control_type, held_text, holds_strings, is_control, is_variant, shape_attribute, shape_in, unranked,
};
use crate::ir::{Attribute, Dense, Module, Op, OpId, Scalar, ValueId};
use crate::ops::named_functions;
use crate::source::Text;

/// How many trips of a loop may run at once, where it does not say.
pub const DEFAULT_PARALLEL_ITERATIONS: i64 = 10;

/// Holds the members of a cluster in its region.
pub const CLUSTER: Text = literal!("tf_device.cluster");
/// A cluster whose members are in a function.
pub const CLUSTER_FUNC: Text = literal!("tf_device.cluster_func");
/// Runs its region on one device.
pub const LAUNCH: Text = literal!("tf_device.launch");
/// A launch whose ops are in a function.
pub const LAUNCH_FUNC: Text = literal!("tf_device.launch_func");
/// Runs its region once for each replica.
pub const REPLICATE: Text = literal!("tf_device.replicate");
/// Runs its regions at the same time.
pub const PARALLEL_EXECUTE: Text = literal!("tf_device.parallel_execute");
/// Ends the region of a cluster, a launch, a replicate or a parallel execute.
pub const RETURN: Text = literal!("tf_device.return");
/// Calls a function on another host.
pub const REMOTE_RUN: Text = literal!("tf_device.remote_run");

/// Holds nodes that run as soon as their inputs are there.
pub const GRAPH: Text = literal!("tf_executor.graph");
/// Ends a graph, and names its results.
pub const FETCH: Text = literal!("tf_executor.fetch");
/// A node of a graph that holds plain ops.
pub const ISLAND: Text = literal!("tf_executor.island");
/// Ends an island.
pub const ISLAND_YIELD: Text = literal!("tf_executor.yield");
/// A graph in the `tfg` dialect, whose nodes are the ops themselves.
pub const TFG_GRAPH: Text = literal!("tfg.graph");
/// A function in the `tfg` dialect.
pub const TFG_FUNCTION: Text = literal!("tfg.func");

/// A constant.
pub const CONST: Text = literal!("tf.Const");
/// Hands on its operand.
pub const IDENTITY: Text = literal!("tf.Identity");
/// Stops the program if its condition is false. A compiler drops it, with the strings that it would print.
pub const ASSERT: Text = literal!("tf.Assert");
/// Gives a variable's value.
pub const READ: Text = literal!("tf.ReadVariableOp");
/// Sets a variable's value.
pub const ASSIGN: Text = literal!("tf.AssignVariableOp");
/// A branch with two regions.
pub const IF: Text = literal!("tf.IfRegion");
/// A branch with any number of regions.
pub const CASE: Text = literal!("tf.CaseRegion");
/// A loop with a region for its condition and one for its body.
pub const WHILE: Text = literal!("tf.WhileRegion");
/// Ends the regions of a branch or a loop.
pub const YIELD: Text = literal!("tf.Yield");

/// Holds the attributes of the cluster that it names.
pub const METADATA: Text = literal!("tf.TPUReplicateMetadata");
/// Takes one value for each replica into a cluster.
pub const REPLICATED_INPUT: Text = literal!("tf.TPUReplicatedInput");
/// Gives one value for each replica out of a cluster.
pub const REPLICATED_OUTPUT: Text = literal!("tf.TPUReplicatedOutput");
/// A device's end of a round trip to the host.
pub const HOST_COMPUTE: Text = literal!("tf._XlaHostComputeMlir");

/// The device of an op.
pub const DEVICE: Text = literal!("device");
/// The device of a function's argument or result.
const VALUE_DEVICE: Text = literal!("tf.device");
/// The devices that exist, on the module.
pub const DEVICES: Text = literal!("tf.devices");
/// Lets the ops of a cluster that its device cannot run go to the host.
pub const SOFT_PLACEMENT: Text = literal!("allow_soft_placement");
/// Marks a member that is to run on the host.
pub const HOST_MARKER: Text = literal!("_xla_outside_compilation");
/// The cluster that an op is a member of.
pub const CLUSTER_NAME: Text = literal!("_replication_info");
/// The kind of device that a cluster is compiled for.
pub const COMPILE_TYPE: Text = literal!("_xla_compile_device_type");
/// What exported graphs have in place of [`CLUSTER_NAME`] and [`COMPILE_TYPE`].
pub const OLD_CLUSTER_NAME: Text = literal!("_tpu_replicate");
/// How many operands are in each of an op's groups of operands.
pub const SEGMENTS: Text = literal!("operandSegmentSizes");

/// The positions of a replicate's arguments that are copies of one variable.
pub const MIRRORED: &str = "_mirrored_variable_indices";

/// The metadata of a TPU cluster that has the default devices.
pub fn metadata(name: Text, replicas: usize) -> Op {
    Op::new(METADATA, [])
        .with_attribute(&CLUSTER_NAME, Attribute::String(name))
        .with_attribute(&COMPILE_TYPE, Attribute::string("TPU"))
        .with_property("num_replicas", Attribute::i64(replicas as i64))
        .with_property("num_cores_per_replica", Attribute::i64(1))
        .with_property("topology", Attribute::string(""))
        .with_property("device_assignment", Attribute::array([]))
}

/// An op's name within the `tf` dialect.
pub fn name_of(op: &Op) -> Option<&str> {
    op.kind.strip_prefix("tf.")
}

/// The functions that an op names and may run. A host computation names one only to tell the shapes of its results.
pub fn functions_run(op: &Op) -> impl Iterator<Item = &Text> {
    let runs_them = !op.has("shape_inference_graph");
    named_functions(op).take_while(move |_| runs_them)
}

/// Whether an op has the host marker.
pub fn is_marked(op: &Op) -> bool {
    op.has(&HOST_MARKER)
}

/// The cluster that an op names, in either spelling.
pub fn cluster_name(op: &Op) -> Option<&Text> {
    op.stated(&CLUSTER_NAME).or_else(|| op.stated(&OLD_CLUSTER_NAME))
}

/// Gives ops that take the place of `outer` the device, cluster and marker that they had through it.
pub fn hand_down(module: &mut Module, outer: OpId, ops: &[OpId]) {
    for key in [DEVICE, CLUSTER_NAME, OLD_CLUSTER_NAME, COMPILE_TYPE, HOST_MARKER] {
        let Some(text) = module[outer].stated(&key).cloned() else { continue };
        for &op in ops {
            if module[op].stated(&key).is_none() {
                module[op].set(key.clone(), Attribute::String(text.clone()));
            }
        }
    }
}

/// The value that a chain of `Identity` ops hands on.
pub fn behind_identities(module: &Module, value: ValueId) -> ValueId {
    let operand = |&value: &ValueId| module[module.made_by(value, &IDENTITY)?].operands.first().copied();
    // A graph's identities could form a cycle.
    std::iter::successors(Some(value), operand).take(module.value_count()).last().unwrap_or(value)
}

/// The value of [`SEGMENTS`].
pub fn segments(replicated: usize, packed: usize) -> Attribute {
    let counts = [replicated, packed].map(|count| Attribute::Integer(count as i64, Scalar::I32));
    Attribute::DenseArray(Scalar::I32, Arc::new(counts.into()))
}

/// The one op of an island that yields just that op's results.
pub fn wrapped(module: &Module, island: &Op) -> Option<OpId> {
    if island.kind != ISLAND {
        return None;
    }
    let block = island.only_block()?;
    let &[only] = module.inner_ops(block) else { return None };
    module[only].results().eq(module.returned(block).iter().copied()).then_some(only)
}

/// A launch that has no ops yet.
pub fn launch(device: Text) -> Op {
    Op::new(LAUNCH, []).with_property(&DEVICE, Attribute::String(device))
}

/// Makes a launch or a cluster that holds `ops` and gives `results`. It is in no block.
pub fn holding(module: &mut Module, op: Op, ops: Vec<OpId>, results: &[ValueId]) -> OpId {
    let block = module.block_of(ops, RETURN, results.iter().copied());
    module.add_op(op.with_blocks([block]), module.types_of(results))
}

/// A `tf.Const` in no block.
pub fn constant(module: &mut Module, value: Dense, beside: OpId) -> OpId {
    let ty = value.ty.clone();
    let op = Op::new(CONST, []).with_property("value", value.into()).located(module[beside].location.unnamed());
    module.add_op(op, [ty])
}

/// The device of a function's argument or result. `list` is `arg_attrs` or `res_attrs`.
pub fn value_device<'a>(function: &'a Op, list: &str, index: usize) -> Option<&'a Text> {
    let attributes = function.get(list)?.items().get(index)?.as_dictionary()?;
    attributes.get(&VALUE_DEVICE)?.as_text().filter(|name| !name.is_empty())
}

/// Sets the [`value_device`] of some of a function's arguments or results.
pub fn set_value_devices(function: &mut Op, list: &str, devices: impl IntoIterator<Item = (usize, Text)>) {
    let (inputs, results) = function.signature().unwrap_or_default();
    let mut all = function.get(list).map_or(Vec::new(), |all| all.items().to_vec());
    all.resize(if list == "arg_attrs" { inputs.len() } else { results.len() }, Attribute::dictionary([]));
    let mut is_changed = function.has(list);
    for (index, device) in devices {
        let Some(attributes) = all.get_mut(index) else { continue };
        let others = attributes.as_dictionary().cloned().unwrap_or_default().entries();
        *attributes = Attribute::dictionary(others.chain([(VALUE_DEVICE, Attribute::String(device))]));
        is_changed = true;
    }
    if is_changed {
        function.properties.set(list.into(), Attribute::array(all));
    }
}

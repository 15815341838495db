//! The names of the attributes that carry a placement, and the facts behind it.

use arcstr::literal;

use crate::source::Text;

/// The device of an op, call or function.
pub const DEVICE: Text = literal!("tac.device");
/// The inference type of an op, call or function.
pub const INFERENCE_TYPE: Text = literal!("tac.inference_type");
/// Functions that share this are interchangeable.
pub const INTERFACE_NAME: Text = literal!("tac.interface_name");
/// What an op or subgraph costs where it was placed.
pub const COST: Text = literal!("tac.cost");
/// Keeps `tfl-target-annotation` away from an op.
pub const SKIP_ANNOTATION: Text = literal!("tac.skip_target_annotation");
/// What `annotate` found an op to cost on each device, with -1 where it is unsupported.
pub const PER_DEVICE_COSTS: Text = literal!("per_device_costs");

/// An op's explicit costs: device to time, or device to inference type to time.
pub const EXPLICIT_COSTS: Text = literal!("opplace.costs");
/// The inference type that a scenario gives an op.
pub const DECLARED_INFERENCE_TYPE: Text = literal!("opplace.inference_type");
/// Bytes of weights that an op holds besides its constant operands.
pub const WEIGHTS: Text = literal!("opplace.weights");
/// An op's flops, where they are given and not counted.
pub const FLOPS: Text = literal!("opplace.flops");
/// The bytes that an op reads, weights included, where they are given and not counted.
pub const READ: Text = literal!("opplace.read");
/// Makes an op stateful. A string names the resource that it writes.
pub const STATEFUL: Text = literal!("opplace.stateful");
/// Marks a scenario's op that reads only the shapes of its inputs.
pub const SHAPE_ONLY: Text = literal!("opplace.shape_only");
/// A stateful op's rank in the source's order.
pub const SEQUENCE: Text = literal!("opplace.sequence");
/// How often a loop's body runs for each run of the loop.
pub const TRIPS: Text = literal!("opplace.trips");
/// For each body of a branch, how likely it is to be the one that runs.
pub const PROBABILITIES: Text = literal!("opplace.probabilities");
/// Marks an op whose sizes depend on the data and were assumed.
pub const DYNAMIC: Text = literal!("opplace.dynamic");
/// Marks a quantize or dequantize that splitting inserted.
pub const CONVERSION: Text = literal!("opplace.conversion");
/// An op's result types before conversions were put around it.
pub const DECLARED_TYPES: Text = literal!("opplace.declared_types");
/// On each op that stands for part of a rewritten one: the names of the rewrites.
pub const REWRITES: Text = literal!("opplace.rewrites");
/// The constants that a rewritten op no longer reads, each as its op's name, its position there, and its type.
pub const DISPLACED: Text = literal!("opplace.displaced");
/// On the last op of a kernel: the names of the ops before it that its device runs as one with it.
pub const FUSES: Text = literal!("opplace.fuses");
/// A scenario's `op` text, where using it as the op's own name would change the program's structure.
pub const KIND: Text = literal!("opplace.kind");
/// The names of the quantize and dequantize nodes that an ONNX op has taken in.
pub const ABSORBED: Text = literal!("opplace.absorbed");
/// Marks a constant as the initial value of state that its readers update in place.
pub const VARIABLE: Text = literal!("tfl.is_variable");

/// An op's flops, where it uses only part of its operands, such as the steps of a cache that are filled.
pub const USED_FLOPS: Text = literal!("opplace.used_flops");
/// For each operand of an op, the bytes that it reads as a share of those of the operand's type.
pub const READ_SHARES: Text = literal!("opplace.read_shares");
/// For each result of an op, the share of it that the op writes.
pub const WRITTEN_SHARES: Text = literal!("opplace.written_shares");
/// On the op that makes a weight: the bytes that a runtime holds for it, where that is not the size of its type.
pub const HELD: Text = literal!("opplace.held");

/// On an op that gives a handle: the name of its resource.
pub const HANDLE: Text = literal!("opplace.handle");
/// Marks the handle of a TensorFlow variable that the program never writes, and each read of it. They are weights.
pub const FROZEN: Text = literal!("opplace.frozen");
/// On a module whose host markers are yet to be acted on.
pub const AWAITS_EXTRACTION: Text = literal!("opplace.awaits_extraction");

/// On an entry function: how often it runs in one inference, if not once.
pub const RUNS: Text = literal!("opplace.runs");
/// The number of the layer of a language model that an op is in.
pub const LAYER: Text = literal!("opplace.layer");
/// Ops of one layer that have the same number here share a device. The layer's cache is with part 0.
pub const PART: Text = literal!("opplace.part");
/// Marks the op of a layer's part 0 that has to be on the same device as that of the layer before.
pub const FOLLOWS: Text = literal!("opplace.follows");
/// The working memory of a language model's op, in bytes: on a card, on the host, and on the card that the host lends
/// it to.
pub const BUFFERS: Text = literal!("opplace.buffers");

/// Marks an op of a training workload's gradient half.
pub const BACKWARD: Text = literal!("opplace.backward");
/// When a subgraph's function starts, in a schedule.
pub const START: Text = literal!("opplace.start");

/// Whether an attribute describes a placement and not the program.
pub fn is_placement(key: &str) -> bool {
    key.starts_with("tac.")
        || [PER_DEVICE_COSTS, CONVERSION, DECLARED_TYPES, REWRITES, DISPLACED, FUSES, START]
            .iter()
            .any(|each| each == key)
}

/// Whether an attribute refines what the types say of an op's work or of a weight's size. Format 1 had none of these.
pub fn is_refinement(key: &str) -> bool {
    [USED_FLOPS, READ_SHARES, WRITTEN_SHARES, HELD].iter().any(|each| each == key)
}

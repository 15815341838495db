//! What one inference of a placed program does: what runs where, and what it reads.
//!
//! Steps, subgraphs and tensors refer to each other by their positions in the [`Trace`].

use opplace_arena::IdVec;
use opplace_graph::ir::{BlockId, Module, OpId, ValueId};
use opplace_graph::ops::{Effect, TRANSFER};
use opplace_graph::source::Text;
use opplace_solver::problem::DeviceId;
use smallvec::SmallVec;

#[derive(Default)]
pub struct Trace {
    /// The cost model's devices, and then any others that the program names.
    pub devices: IdVec<DeviceId, Text>,
    pub host: DeviceId,
    /// In running order.
    pub steps: Vec<Step>,
    pub subgraphs: Vec<Subgraph>,
    pub tensors: Vec<Tensor>,
    pub crossings: Vec<Crossing>,
    /// The making and each read of each tensor. Only noted where a device counts activations.
    pub uses: Vec<TensorUse>,
    /// Each read of each tensor. Only noted where the order of the ops decides the cost, or a device fuses ops.
    pub reads: Vec<TensorUse>,
    pub weight_reads: Vec<WeightRead>,
    pub transfers: Vec<Transfer>,
    /// The reads that take a copy which a transfer has left on another device than the reader's.
    pub misreads: Vec<Crossing>,
    /// In running order.
    pub accesses: Vec<Access>,
}

/// An op that computes. One in a function that is called from several places is a step for each.
pub struct Step {
    pub op: OpId,
    pub place: Place,
    /// The function that was run from outside.
    pub entry: OpId,
    /// For each operand.
    pub is_weight: SmallVec<[bool; 8]>,
    /// The last step within its bodies, or else itself.
    pub last: usize,
}

/// Where something runs, and how often in one inference.
#[derive(Clone, Copy)]
pub struct Place {
    pub device: DeviceId,
    pub frequency: f64,
    /// The innermost subgraph.
    pub subgraph: Option<u32>,
    /// The innermost body.
    pub body: Option<Body>,
}

/// One body of a loop, a branch or a call.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub struct Body {
    /// The step that runs it.
    pub owner: usize,
    pub block: BlockId,
}

/// A function with a device, at one call that the host makes.
pub struct Subgraph {
    pub function: OpId,
    pub place: Place,
}

pub struct Tensor {
    pub value: ValueId,
    pub device: DeviceId,
    pub frequency: f64,
    /// The step that makes it. An input has none.
    pub maker: Option<usize>,
    /// The tensor that this is a converted form of, or else itself.
    pub family: usize,
    pub is_output: bool,
    /// The device on which the caller keeps it, for an input or output that lives away from the host.
    pub home: Option<DeviceId>,
}

/// An op that shows a hop.
pub struct Transfer {
    pub op: OpId,
    /// `None` where its operand is a weight.
    pub tensor: Option<usize>,
    /// The device that has its operand.
    pub source: DeviceId,
    /// The devices that it names, where the program has them.
    pub from: Option<DeviceId>,
    pub to: Option<DeviceId>,
}

/// A read of a tensor on another device than its own.
#[derive(Clone, Copy)]
pub struct Crossing {
    pub tensor: usize,
    pub to: DeviceId,
    pub reader: OpId,
}

#[derive(Clone, Copy)]
pub struct TensorUse {
    pub tensor: usize,
    /// `None` for the program's caller, which gives the inputs and takes the outputs.
    pub step: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct WeightRead {
    pub weight: ValueId,
    pub device: DeviceId,
}

/// A step's effect on state.
pub struct Access {
    pub step: usize,
    pub effect: Effect,
}

impl Trace {
    /// The device on which a tensor is read. Outputs are read at their homes.
    pub fn reading_device(&self, read: &TensorUse) -> DeviceId {
        match read.step {
            Some(step) => self.device_of(step),
            None => self.tensors[read.tensor].home.unwrap_or(self.host),
        }
    }

    pub fn device_of(&self, step: usize) -> DeviceId {
        self.steps[step].place.device
    }
}

/// Whether an op only shows a hop of its operand.
pub fn is_transfer(module: &Module, id: OpId) -> bool {
    let op = &module[id];
    op.kind == TRANSFER && op.operands.len() == 1 && module.result_types(id).eq(module.operand_types(id))
}

//! A placement problem as plain numbers, and what a placement of it costs. Nothing here knows of files or the IR.
//!
//! Times are microseconds and sizes are bytes. Ops are numbered so that each follows its predecessors and the op whose
//! body it is in.

pub mod generate;
mod goal;
mod grouping;
mod inference_type;
mod kernels;
mod legality;
mod liveness;
mod machine;
mod memory;
mod offload;
mod placement;
mod rates;
mod routing;
mod schedule;
mod stages;
mod ties;
mod workload;

pub use goal::Goal;
pub(crate) use grouping::Grouping;
pub use grouping::first_fit;
pub use inference_type::InferenceType;
pub use kernels::{Kernel, KernelPart};
pub use legality::BrokenRule;
pub(crate) use liveness::{MemoryGauge, Timeline, WorkingSets, highest_sum};
pub use machine::{Device, DeviceId, Link, Machine};
use std::collections::BTreeMap;

pub use offload::{Buffer, CORE, NEXT_TO_CORE, Offload, Runtime};
use opplace_arena::{IdVec, Lists, id};
pub use placement::{Breakdown, Choices, Placement, Subgraph, SubgraphId};
pub use rates::Rates;
pub use routing::{Site, Step};
pub use schedule::{Schedule, ScheduledHop};
pub use ties::ties;
pub(crate) use workload::Calls;

id!(
    /// A compute op. Constants and folded ops are no part of a problem.
    OpIndex
);
id!(
    /// A value that passes between ops, or between an op and the caller. A weight is no tensor.
    TensorId
);
id!(
    /// A [`Scope`]. A body's scope is numbered after the one that it is in.
    ScopeId
);

/// All that a solver needs to know: the ops with their choices, the tensors between them, the devices and the goal.
#[derive(Clone, Debug, Default)]
pub struct Problem {
    /// What is to be minimised.
    pub goal: Goal,
    /// The devices, and the links between them.
    pub machine: Machine,
    /// The ways in which each op can run, by device in the cost model's order, its own inference type first.
    pub choices: Lists<OpIndex, Choice>,
    /// The ops of the same scope that must run before each op, through data or through state.
    pub predecessors: Lists<OpIndex, OpIndex>,
    /// The scope that each op is directly in.
    pub scope_of: IdVec<OpIndex, ScopeId>,
    /// The entry functions and the bodies.
    pub scopes: IdVec<ScopeId, Scope>,
    /// The inputs, and all that ops produce.
    pub tensors: IdVec<TensorId, Tensor>,
    /// The ops that need each tensor on their own device.
    pub readers: Lists<TensorId, OpIndex>,
    /// The bytes of the weights that each op alone reads.
    pub own_weights: IdVec<OpIndex, f64>,
    /// The weights that several ops read.
    pub shared_weights: Vec<SharedWeight>,
    /// The bytes of the tensors within each rewritten choice, where its device counts activations.
    pub rewrite_bytes: BTreeMap<(OpIndex, Target), f64>,
    /// The ops that devices run as one. Kernels of the same ops should be next to each other.
    pub kernels: Vec<Kernel>,
    /// The ops that may run only on some devices.
    pub pins: Vec<Pin>,
    /// Ops that must share a device.
    pub colocations: Vec<Vec<OpIndex>>,
    /// The placement that the input came with, to compare with.
    pub given: Option<Choices>,
    /// The ops of a training workload's gradient half, in order. Only a line of stages treats them differently.
    pub backward: Vec<OpIndex>,
    /// Whether it follows the rules of workload files, in which the host is one stage of a pipeline like any other.
    pub is_workload: bool,
    /// Present for a language model. Its goal is latency, it has no bodies, kernels or colocations, no device has a
    /// cap, and only the host may spill.
    pub offload: Option<Offload>,
}

/// One way to run an op.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Choice {
    /// Where the op runs.
    pub device: DeviceId,
    /// The arithmetic that it runs in.
    pub inference_type: InferenceType,
    /// Whether the op's tensors are converted to suit the inference type.
    pub converts: bool,
    /// Whether other ops run in its place. Such a choice follows the plain one, if there is one, and is cheaper.
    pub rewritten: bool,
    /// Its time over all the times that it runs in one inference. In a [`Kernel`], this is its share of that.
    pub cost: f64,
}

/// What the ops of one subgraph have in common.
pub type Target = (DeviceId, InferenceType);

impl Choice {
    /// What the op must have in common with the others of its subgraph.
    pub fn target(&self) -> Target {
        (self.device, self.inference_type)
    }

    /// Whether the two differ at most in their cost.
    pub fn is_like(&self, other: &Self) -> bool {
        self.target() == other.target() && self.rewritten == other.rewritten
    }
}

/// A function that is run from outside, or one body of a loop, branch or call. No subgraph spans two scopes.
#[derive(Clone, Copy, Debug)]
pub struct Scope {
    /// The op whose body this is. Unless that is on the host, the whole scope goes with it.
    pub parent: Option<OpIndex>,
    /// How often the scope runs in one inference.
    pub frequency: f64,
}

/// A value that has to get from where it is produced to where it is read.
#[derive(Clone, Debug, Default)]
pub struct Tensor {
    /// `None` for an input, which starts at its home.
    pub producer: Option<OpIndex>,
    /// An output ends at its home.
    pub is_output: bool,
    /// Where the caller keeps it, if it is an input or an output.
    pub home: Home,
    /// Its size in its declared type, which is what crosses a link.
    pub bytes: f64,
    /// Where one placement serves several sizes of input, `bytes` is the most that it takes. Its time goes by this
    /// mean.
    pub mean_bytes: Option<f64>,
    /// How often it is produced in one inference.
    pub frequency: f64,
    /// It cannot cross a link: it has a host type, or an unknown size.
    pub stays: bool,
    /// Present if it can be quantized or dequantized.
    pub conversion: Option<Conversion>,
    /// Something that is no reader needs it in its declared type, such as a loop that hands it to its body.
    pub is_handed_on: bool,
}

/// Where the caller keeps an input or an output between inferences.
///
/// Away from the host, the tensor is lasting state. Whoever makes the problem takes its bytes off the device's memory,
/// or counts them as a weight of its ops, and it is no live activation there.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Home {
    /// On the host.
    #[default]
    Host,
    /// On this device.
    Device(DeviceId),
    /// Wherever its ops are, so that it crosses no link on their account. For an input these are its readers, which
    /// must be colocated. For an output it is its producer, and the tensor is then not marked as an output.
    WithItsOps,
}

impl Tensor {
    /// Whether it is an input that is already wherever it is read.
    pub(crate) fn is_at_its_readers(&self) -> bool {
        self.home == Home::WithItsOps && self.producer.is_none()
    }

    /// The bytes by which the time of a hop goes.
    pub fn moved_bytes(&self) -> f64 {
        self.mean_bytes.unwrap_or(self.bytes)
    }

    /// The elements by which the time of a conversion goes.
    pub(crate) fn converted_elements(&self) -> f64 {
        let elements = self.conversion.map_or(0.0, |each| each.elements);
        match self.mean_bytes {
            Some(mean) if self.bytes > 0.0 => elements * mean / self.bytes,
            _ => elements,
        }
    }

    /// Its size in the form that a site holds.
    pub(crate) fn bytes_at(&self, site: Site) -> f64 {
        match self.conversion {
            Some(conversion) if site.converted.is_some() => conversion.bytes(),
            _ => self.bytes,
        }
    }

    /// Its size in the smaller of its forms.
    pub(crate) fn smallest_bytes(&self) -> f64 {
        self.conversion.map_or(self.bytes, Conversion::bytes).min(self.bytes)
    }

    /// Its size in the larger of its forms.
    pub(crate) fn largest_bytes(&self) -> f64 {
        self.conversion.map_or(0.0, Conversion::bytes).max(self.bytes)
    }
}

/// What it takes to quantize or dequantize a tensor.
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    /// The number of elements, by which a conversion's time goes.
    pub elements: f64,
    /// Whether its declared type is the quantized one.
    pub is_quantized: bool,
}

impl Conversion {
    /// The size of the converted form, which is of floats or of bytes.
    fn bytes(self) -> f64 {
        if self.is_quantized { 4.0 * self.elements } else { self.elements }
    }
}

/// A weight that counts once on each device where one of its readers runs.
#[derive(Clone, Debug)]
pub struct SharedWeight {
    /// Its size.
    pub bytes: f64,
    /// The ops that read it.
    pub readers: Vec<OpIndex>,
}

/// A constraint that an op runs on one of some devices.
#[derive(Clone, Debug)]
pub struct Pin {
    /// The op that is pinned.
    pub op: OpIndex,
    /// The devices that it may run on.
    pub devices: Vec<DeviceId>,
}

impl Problem {
    /// A copy with other choices, and no given placement. On many devices the choices are most of a problem, so they
    /// are not copied first.
    pub(crate) fn with_choices(&self, choices: Lists<OpIndex, Choice>) -> Self {
        Self {
            choices,
            given: None,
            goal: self.goal,
            machine: self.machine.clone(),
            predecessors: self.predecessors.clone(),
            scope_of: self.scope_of.clone(),
            scopes: self.scopes.clone(),
            tensors: self.tensors.clone(),
            readers: self.readers.clone(),
            own_weights: self.own_weights.clone(),
            shared_weights: self.shared_weights.clone(),
            rewrite_bytes: self.rewrite_bytes.clone(),
            kernels: self.kernels.clone(),
            pins: self.pins.clone(),
            colocations: self.colocations.clone(),
            backward: self.backward.clone(),
            is_workload: self.is_workload,
            offload: self.offload.clone(),
        }
    }

    /// Rules out the other choices.
    pub fn keep_choices(&mut self, mut is_kept: impl FnMut(OpIndex, &Choice) -> bool) {
        let kept = |(op, choices): (OpIndex, &[Choice])| {
            choices.iter().copied().filter(|choice| is_kept(op, choice)).collect::<Vec<_>>()
        };
        self.choices = self.choices.entries().map(kept).collect();
    }

    /// Every op, in an order in which they can run. The iterator does not borrow the problem.
    pub fn ops(&self) -> impl DoubleEndedIterator<Item = OpIndex> + ExactSizeIterator + Clone + use<> {
        self.scope_of.ids()
    }

    /// The number of ops, those in bodies included.
    pub fn op_count(&self) -> usize {
        self.scope_of.len()
    }

    /// An op's choices, less each plain one that a rewritten one beats.
    pub fn cheapest_choices(&self, op: OpIndex) -> impl Iterator<Item = &Choice> {
        let replaces = |plain: &Choice, next: &Choice| next.rewritten && plain.target() == next.target();
        self.choices[op].chunk_by(replaces).filter_map(|alike| alike.last())
    }

    /// Like [`Self::cheapest_choices`], with each plain one that needs less of a memory than the rewritten one does.
    pub(crate) fn unbeaten_choices(&self, op: OpIndex) -> impl Iterator<Item = &Choice> {
        let replaces = move |plain: &Choice, next: &Choice| {
            let takes_room =
                || self.machine.devices[next.device].counts_activations && self.bytes_within(op, next) > 0.0;
            next.rewritten && plain.target() == next.target() && !takes_room()
        };
        self.choices[op].chunk_by(replaces).filter_map(|alike| alike.last())
    }

    /// The one of some choices that is likely to be best: the cheapest, unless it pays for conversions and another does
    /// not.
    pub(crate) fn likeliest<'a>(&self, choices: impl Iterator<Item = &'a Choice>) -> Option<Choice> {
        let converts = |choice: &Choice| choice.converts && self.machine.devices[choice.device].convert > 0.0;
        choices.min_by(|a, b| converts(a).cmp(&converts(b)).then(a.cost.total_cmp(&b.cost))).copied()
    }

    /// Whether the op has any choice on the device.
    pub fn can_run(&self, op: OpIndex, device: DeviceId) -> bool {
        self.choices[op].iter().any(|choice| choice.device == device)
    }

    /// The cost of an op's cheapest choice on a device, if it has one.
    pub fn least_cost(&self, op: OpIndex, device: DeviceId) -> Option<f64> {
        self.choices[op].iter().filter(|choice| choice.device == device).map(|choice| choice.cost).reduce(f64::min)
    }

    /// The loop, branch or call in whose body the op directly is.
    pub fn parent(&self, op: OpIndex) -> Option<OpIndex> {
        self.scopes[self.scope_of[op]].parent
    }

    /// The op itself, or the one outside all bodies that it runs within.
    pub(crate) fn outermost(&self, op: OpIndex) -> OpIndex {
        std::iter::successors(Some(op), |&op| self.parent(op)).last().unwrap_or(op)
    }

    /// For each outermost op, itself and all the ops in its bodies.
    pub fn within(&self) -> Lists<OpIndex, OpIndex> {
        Lists::from_pairs(self.op_count(), self.ops().map(|op| (self.outermost(op), op)))
    }

    /// Whether any op is a loop, branch or call.
    pub fn has_bodies(&self) -> bool {
        self.scopes.iter().any(|scope| scope.parent.is_some())
    }

    /// How often an op runs in one inference.
    pub fn frequency(&self, op: OpIndex) -> f64 {
        self.scopes[self.scope_of[op]].frequency
    }

    /// The op that takes `op` into its own subgraph, by holding it in a body on an accelerator.
    pub(crate) fn holder(&self, op: OpIndex, choices: &Choices) -> Option<OpIndex> {
        self.parent(op).filter(|&parent| choices[parent].device != self.machine.host)
    }

    /// Whether an op that makes the choice `outer` may have one in its body that makes the choice `inner`.
    pub(crate) fn may_enclose(&self, outer: &Choice, inner: &Choice) -> bool {
        outer.device == self.machine.host || outer.target() == inner.target()
    }

    /// A tensor's producer, if it has one, and then its readers.
    pub(crate) fn ends_of(&self, tensor: TensorId) -> impl Iterator<Item = OpIndex> + Clone {
        self.tensors[tensor].producer.into_iter().chain(self.readers[tensor].iter().copied())
    }
}

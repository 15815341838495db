//! What a caller says about an input that its files do not: the cost model, the goal, and sizes that are open.

use std::path::PathBuf;

pub use opplace_graph::ops::{Assumption, AssumptionKind};

use crate::goal::Objective;

/// How to price a [`Model`](crate::Model). Whatever is left at its default is as the model's own scenario has it.
///
/// Later releases may add fields, so end a literal with `..Pricing::default()`.
///
/// ```
/// use opplace::{Objective, Override, Pricing};
///
/// let pricing = Pricing {
///     cost_model: Some("phone".into()),
///     set: vec![Override::new("devices.TPU.max_subgraphs", "0")],
///     objective: Some(Objective::Energy),
///     ..Pricing::default()
/// };
/// opplace::Model::open("scenarios/mobilenet_v2.yaml")?.price(&pricing)?;
/// # Ok::<(), opplace::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Pricing {
    /// The devices and their costs. It takes the place of a scenario's own.
    pub cost_model: Option<Costs>,
    /// Changes to the cost model. A later one overrules an earlier one.
    pub set: Vec<Override>,
    /// What to minimise. Naming another than the scenario's also drops that one's conditions.
    pub objective: Option<Objective>,
    /// Under throughput, asks for stages in a line.
    pub contiguous: bool,
    /// Under energy, the most microseconds that an inference may take.
    pub max_latency: Option<f64>,
    /// Sizes, trips and probabilities that the model leaves open. A later one overrules an earlier one.
    pub assume: Vec<Assumption>,
    /// One of ONNX Runtime's profiles, from which to take the shapes that are open or depend on the data.
    pub shapes_from: Option<PathBuf>,
    /// Keeps each op on the `tac.device` that the input gives it.
    pub pin_given: bool,
    /// Lets a TensorFlow `device` in the input give way, with a warning, where it cannot hold.
    pub soft_placement: bool,
    /// Places what can be priced, though a size that is unknown could change the placement. The ops that need such a
    /// size stay on the host, and the cost leaves them out.
    pub partial: bool,
    /// What a language model is to serve.
    pub request: Request,
}

/// One request to a language model. Counts are of tokens.
///
/// Later releases may add fields, so end a literal with `..Request::default()`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    /// What the cache has to have room for. The default is 4,096.
    pub context: Option<u64>,
    /// The default is 2,048, or what a short context leaves.
    pub prompt: Option<u64>,
    /// The length of the answer. The default is 512, or what a short context leaves.
    pub generate: Option<u64>,
    /// How much of the prompt llama.cpp takes at once. By default the plan chooses.
    pub micro_batch: Option<u64>,
    /// The type of llama.cpp's cache, such as `q8_0`. The default is `f16`, and a plan never changes it.
    pub cache_type: Option<String>,
}

/// Where a cost model comes from. A string converts to [`Costs::Named`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Costs {
    /// A built-in's name, or the path of a cost model, a scenario or a workload.
    Named(String),
    /// The cost model itself, as YAML or JSON. What it `extends` is relative to the working folder.
    Text(String),
}

impl Costs {
    /// What reports call it.
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Named(name) => name,
            Self::Text(_) => "the given cost model",
        }
    }
}

impl From<&str> for Costs {
    fn from(name: &str) -> Self {
        Self::Named(name.to_owned())
    }
}

impl From<String> for Costs {
    fn from(name: String) -> Self {
        Self::Named(name)
    }
}

/// A new value for one key of a cost model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Override {
    /// The key, such as `devices.GPU.memory` or `links.CPU.GPU.bandwidth`.
    pub path: String,
    /// Its value as YAML, such as `2 GiB`. `null` takes the key away.
    pub value: String,
}

impl Override {
    /// Sets the key at `path` to `value`.
    pub fn new(path: impl Into<String>, value: impl Into<String>) -> Self {
        Self { path: path.into(), value: value.into() }
    }
}

//! Language models: what their files say, the program that stands for one request, and what their runtimes are to be
//! told.
//!
//! | Word | Meaning |
//! |---|---|
//! | pass | One run of the model, over a micro-batch of the prompt or over one token of the answer. |
//! | step | A group of tensors with its work. It becomes one op of the program. |
//! | setup | What is settled before ops are placed, such as the micro-batch. Each has a problem of its own. |
//! | layout | A device for each step. |

mod buffers;
mod device_map;
mod flags;
mod kernels;
mod pipeline;
mod program;
pub mod read;
mod request;
mod steps;
mod usual;

use std::sync::Arc;

use opplace_arena::IdVec;
use opplace_graph::source::SourceFile;
pub use opplace_solver::problem::Runtime;
use opplace_solver::problem::{DeviceId, OpIndex};

pub use self::device_map::device_map;
pub use self::flags::{flags_to_fit, llama_cpp_flags};
pub use self::program::Served;
pub use self::request::{DEFAULT_MICRO_BATCH, LENDING_BATCH, Mode, Serving, Setup};
pub use self::steps::Step;
pub use self::usual::{accelerate_layout, fit_layout, fits_the_cards, is_pipelined};

pub type Layout = IdVec<OpIndex, DeviceId>;

/// All that placing needs of a model. Sizes are bytes, and counts are floats since they only ever multiply those.
#[derive(Clone)]
pub struct LanguageModel {
    pub source: Arc<SourceFile>,
    pub runtime: Runtime,
    /// The elements of one token between two layers.
    pub width: f64,
    /// The bytes of one such element.
    pub element_bytes: f64,
    pub vocabulary: f64,
    pub trained_context: Option<u64>,
    pub layers: Vec<Layer>,
    /// Layers after the last that are never run. llama.cpp's flags still count them.
    pub unused_layers: usize,
    /// The experts that each token goes to.
    pub experts_used: f64,
    pub embedding: Module,
    /// The last norm, with anything else that is in no layer.
    pub others: Vec<Module>,
    pub head: Module,
    /// Whether the head's weights are the embedding's.
    pub is_tied: bool,
    /// What a reader of the plan should know.
    pub notes: Vec<String>,
}

/// Some tensors outside the layers.
#[derive(Clone)]
pub struct Module {
    pub name: String,
    pub bytes: f64,
}

#[derive(Clone)]
pub struct Layer {
    pub name: String,
    pub weights: Vec<Weight>,
    pub attention: Option<Attention>,
    /// The elements of its recurrent state, which are 32-bit floats.
    pub state: f64,
    /// Whether its cache has to be with that of the layer before. llama.cpp readies a Mamba layer's state just after
    /// the attention before it, and would take that attention to the state's device, cache and all.
    pub follows: bool,
}

#[derive(Clone, Copy)]
pub struct Attention {
    pub heads: f64,
    /// The elements of one head's key and of its value.
    pub key: f64,
    pub value: f64,
    /// The elements that the cache keeps for each token.
    pub cached: f64,
    /// How many tokens back it looks, if not all the way.
    pub window: Option<u64>,
}

#[derive(Clone)]
pub struct Weight {
    pub role: Role,
    /// The word by which a pattern may name it. Only words of opplace's own get here, never one from the file.
    pub stem: Option<&'static str>,
    pub bytes: f64,
    /// The length of the vector that it is multiplied with. It is zero for a bias, a norm and the like.
    pub inputs: f64,
    pub outputs: f64,
    /// How many experts it holds, if it is a stack of them.
    pub experts: Option<f64>,
}

/// What a step does. Those of a layer are in running order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Embedding,
    Norm,
    /// Makes the queries, keys and values.
    Projection,
    /// Attention or recurrence, with the cache and whatever else never leaves that.
    Mixing,
    Output,
    /// The norm before the feed-forward weights, and the choice of experts.
    Router,
    Gate,
    Up,
    Down,
    /// Feed-forward weights that every token uses, beside experts.
    Shared,
    Sum,
    FinalNorm,
    Head,
}

impl Layer {
    pub fn weights_of(&self, role: Role) -> impl Iterator<Item = &Weight> {
        self.weights.iter().filter(move |weight| weight.role == role)
    }

    pub fn has_experts(&self) -> bool {
        self.weights.iter().any(|weight| weight.experts.is_some())
    }
}

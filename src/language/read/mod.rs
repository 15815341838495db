//! Makes a [`LanguageModel`] of a model's files. Sizes come from its tensors and its keys.

mod config;
mod folder;
mod gguf;
mod gguf_cache;

use opplace_graph::source::Fallible;

pub use self::folder::{is_folder, read_folder};
pub use self::gguf::from_gguf;
use super::LanguageModel;

/// Twice llama.cpp's own limit.
const MAX_LAYERS: u64 = 1024;

/// What holds for a model of any format.
fn checked(model: LanguageModel) -> Fallible<LanguageModel> {
    let stacks = model.layers.iter().flat_map(|layer| &layer.weights).filter_map(|weight| weight.experts);
    match stacks.reduce(f64::max) {
        Some(experts) if experts < model.experts_used => Err(model
            .source
            .error(format!("a token is to use {} experts, but a layer has only {experts}", model.experts_used))),
        _ => Ok(model),
    }
}

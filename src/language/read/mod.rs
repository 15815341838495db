//! Makes a [`LanguageModel`](super::LanguageModel) of a model's files. Sizes come from its tensors and its keys.

mod config;
mod folder;
mod gguf;
mod gguf_cache;

pub use self::folder::{is_folder, read_folder};
pub use self::gguf::from_gguf;

/// Twice llama.cpp's own limit.
const MAX_LAYERS: u64 = 1024;

//! How devices are named, and the inference types that they compute in.

mod inference_type;
mod name;

pub use inference_type::InferenceType;
pub use name::DeviceName;

/// The host's kind where no cost model names one.
pub const DEFAULT_HOST: &str = "CPU";

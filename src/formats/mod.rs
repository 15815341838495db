//! Bytes to and from programs and cost models.

pub mod compiled;
pub mod cost_model;
pub mod document;
pub mod gguf;
pub mod manifest;

pub mod onnx;
pub mod pieces;
pub mod placement;
pub mod profile;
pub mod record;
pub mod safetensors;
pub mod scenario;
pub mod schema;
pub mod stated;
pub mod text_proto;
pub mod tflite;
pub mod workload;

pub use document::{Document, Syntax};

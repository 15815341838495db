//! Bytes to and from programs and cost models.

pub mod cost_model;
mod document;
pub mod manifest;
pub mod mlir;
mod model_file;
pub mod onnx;
pub mod pieces;
pub mod profile;
pub mod record;
pub mod scenario;
pub mod text_proto;
pub mod tflite;

#[cfg(test)]
pub use document::Document;
pub use document::Syntax;
pub use model_file::ModelFile;

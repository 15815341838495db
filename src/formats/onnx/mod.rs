//! ONNX models, read into the `onnx` dialect: `onnx.Conv`, and with its domain `onnx.com.microsoft.FastGelu`.
//!
//! An op's [`Position`] is the way back to its node. Only inputs and constants arrive with shapes. The other shapes in
//! the file may be stale, so they serve only as hints where inference fails.

mod attributes;
pub mod builder;
mod external;
mod functions;
mod graph;
#[cfg(test)]
mod meaning_tests;
mod proto;
mod quantized;
mod tensors;
#[cfg(test)]
mod tests;
mod write;

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use opplace_graph::ir::Module;
use opplace_graph::ops::Hints;
use opplace_graph::source::{Diagnostic, Fallible, Position, SourceFile, Text};

use self::external::Folder;
pub use self::quantized::fuse_quantized;
pub use self::write::lever;

/// Before this, elementwise ops broadcast by other rules.
const OLDEST_OPSET: i64 = 7;

/// A decoded model with its local functions inlined. Its weights are still views of the file.
pub struct ModelFile {
    proto: proto::Model,
    folder: Folder,
    file: Arc<SourceFile>,
}

impl ModelFile {
    pub fn open(path: &Path, bytes: Bytes) -> Fallible<Self> {
        let file = SourceFile::new(path.display().to_string(), "");
        let proto = decode_model(bytes).map_err(|error| error.at(file.span(Position::WholeFile)))?;
        Ok(Self { proto, folder: Folder::of(path), file })
    }

    fn graph(&self) -> &proto::Graph {
        self.proto.graph.as_ref().expect("opening checks for the graph")
    }

    /// The version of each domain, under the namespace that its ops have in the program.
    pub fn opsets(&self) -> Vec<(Text, i64)> {
        let namespace =
            |domain: &str| if proto::is_standard(domain) { "onnx".into() } else { format!("onnx.{domain}") };
        self.proto.opsets.iter().map(|opset| (Text::from(namespace(&opset.domain)), opset.version)).collect()
    }

    /// One op for each node and initializer.
    pub fn read(&self) -> Fallible<(Module, Hints)> {
        graph::import(self).map_err(|error| error.at(self.file.span(Position::WholeFile)))
    }
}

fn decode_model(bytes: Bytes) -> Fallible<proto::Model> {
    let mut model: proto::Model = proto::decode(&bytes)?;
    if model.graph.is_none() || model.opsets.is_empty() {
        return Err(Diagnostic::new("this is no ONNX model, or it is truncated: it lacks its graph or its opsets"));
    }
    functions::inline(&mut model)?;
    // Converters of classical models import opset 1 where they use none of its ops.
    let has_standard_ops =
        model.graph.iter().flat_map(|graph| &graph.nodes).any(|node| proto::is_standard(&node.domain));
    if let Some(old) = model.opset().filter(|&version| version < OLDEST_OPSET && has_standard_ops) {
        let error =
            Diagnostic::new(format!("the model has opset {old}, and the oldest that opplace reads is {OLDEST_OPSET}"));
        return Err(error.help("raise it with `onnx.version_converter`"));
    }
    // An old import that is left would make the pieces fail to load, as runtimes have no kernels for it.
    model.opsets.retain(|opset| !proto::is_standard(&opset.domain) || opset.version >= OLDEST_OPSET);
    Ok(model)
}

//! The messages of `onnx.proto`, up to [`NEWEST_IR_VERSION`].
//!
//! Those that are written back declare every field, as an undeclared one would be lost. Tensors and all that is only
//! copied stay undecoded bytes.
//!
//! The decoder's errors quote the names of these types and their fields, so renaming one changes what users read.

use bytes::Bytes;
use opplace_graph::source::{Diagnostic, Fallible, Text};
use prost::Message;

pub const NEWEST_IR_VERSION: i64 = 14;

pub fn decode<M: Message + Default>(bytes: &Bytes) -> Fallible<M> {
    M::decode(bytes.clone()).map_err(|cause| {
        Diagnostic::new(format!("this is no ONNX model, or it is truncated: {cause:.300}", cause = cause.to_string()))
    })
}

pub fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

/// A node without a name gets the one that ONNX Runtime's profiles give it, which counts all nodes but constants.
pub fn node_names(nodes: &[Node]) -> Vec<Text> {
    let mut names = Vec::with_capacity(nodes.len());
    let mut number = 0;
    for node in nodes {
        let is_constant = is_standard(&node.domain) && node.op_type == "Constant";
        if node.name.is_empty() && !is_constant {
            names.push(arcstr::format!("{}_{number}", node.op_type));
        } else {
            names.push(node.name.as_str().into());
        }
        if !is_constant {
            number += 1;
        }
    }
    names
}

impl Model {
    /// The version of the standard ops. Of several, the highest holds.
    pub fn opset(&self) -> Option<i64> {
        self.opsets.iter().filter(|opset| is_standard(&opset.domain)).map(|opset| opset.version).max()
    }
}

impl Graph {
    /// The dense weights and then the sparse ones. Each is an encoded [`Tensor`] with the weight's name.
    pub fn weights_mut(&mut self) -> impl Iterator<Item = &mut Bytes> {
        self.initializers.iter_mut().chain(self.sparse_initializers.iter_mut().map(|sparse| &mut sparse.values))
    }
}

impl SparseTensor {
    pub fn parts(&mut self) -> [&mut Bytes; 2] {
        [&mut self.values, &mut self.indices]
    }
}

impl Node {
    pub fn graphs_mut(&mut self) -> impl Iterator<Item = &mut Graph> {
        self.attributes.iter_mut().flat_map(|attribute| attribute.graph.iter_mut().chain(&mut attribute.graphs))
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct Model {
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub producer_name: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "3")]
    pub producer_version: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "4")]
    pub domain: Option<Bytes>,
    #[prost(int64, optional, tag = "5")]
    pub model_version: Option<i64>,
    #[prost(bytes = "bytes", optional, tag = "6")]
    pub doc: Option<Bytes>,
    #[prost(message, optional, tag = "7")]
    pub graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    pub opsets: Vec<Opset>,
    #[prost(bytes = "bytes", repeated, tag = "14")]
    pub metadata: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "20")]
    pub training: Vec<Bytes>,
    #[prost(message, repeated, tag = "25")]
    pub functions: Vec<Function>,
    #[prost(bytes = "bytes", repeated, tag = "26")]
    pub configurations: Vec<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Opset {
    #[prost(string, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(bytes = "bytes", repeated, tag = "5")]
    pub initializers: Vec<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "10")]
    pub doc: Option<Bytes>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "13")]
    pub value_infos: Vec<ValueInfo>,
    #[prost(bytes = "bytes", repeated, tag = "14")]
    pub quantization_annotations: Vec<Bytes>,
    #[prost(message, repeated, tag = "15")]
    pub sparse_initializers: Vec<SparseTensor>,
    #[prost(bytes = "bytes", repeated, tag = "16")]
    pub metadata: Vec<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Node {
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<Attribute>,
    #[prost(bytes = "bytes", optional, tag = "6")]
    pub doc: Option<Bytes>,
    #[prost(string, tag = "7")]
    pub domain: String,
    #[prost(string, tag = "8")]
    pub overload: String,
    #[prost(message, repeated, tag = "9")]
    pub metadata: Vec<Entry>,
    #[prost(bytes = "bytes", repeated, tag = "10")]
    pub device_configurations: Vec<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(float, optional, tag = "2")]
    pub float: Option<f32>,
    #[prost(int64, optional, tag = "3")]
    pub integer: Option<i64>,
    #[prost(bytes = "bytes", optional, tag = "4")]
    pub string: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "5")]
    pub tensor: Option<Bytes>,
    #[prost(message, optional, tag = "6")]
    pub graph: Option<Graph>,
    #[prost(float, repeated, packed = "false", tag = "7")]
    pub floats: Vec<f32>,
    #[prost(int64, repeated, packed = "false", tag = "8")]
    pub integers: Vec<i64>,
    #[prost(bytes = "bytes", repeated, tag = "9")]
    pub strings: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "10")]
    pub tensors: Vec<Bytes>,
    #[prost(message, repeated, tag = "11")]
    pub graphs: Vec<Graph>,
    #[prost(bytes = "bytes", optional, tag = "13")]
    pub doc: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "14")]
    pub ty: Option<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "15")]
    pub types: Vec<Bytes>,
    /// Which of the other fields holds the value. `onnx.proto` calls it `type`.
    #[prost(int32, tag = "20")]
    pub sort: i32,
    /// Within a function, the name of the call's attribute whose value this one takes.
    #[prost(string, tag = "21")]
    pub reference: String,
    #[prost(message, optional, tag = "22")]
    pub sparse_tensor: Option<SparseTensor>,
    #[prost(message, repeated, tag = "23")]
    pub sparse_tensors: Vec<SparseTensor>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Function {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, repeated, tag = "4")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "5")]
    pub outputs: Vec<String>,
    #[prost(message, repeated, tag = "7")]
    pub nodes: Vec<Node>,
    #[prost(message, repeated, tag = "9")]
    pub opsets: Vec<Opset>,
    #[prost(string, tag = "10")]
    pub domain: String,
    #[prost(message, repeated, tag = "11")]
    pub defaults: Vec<Attribute>,
    #[prost(message, repeated, tag = "12")]
    pub value_infos: Vec<ValueInfo>,
    #[prost(string, tag = "13")]
    pub overload: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct ValueInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub ty: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "3")]
    pub doc: Option<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "4")]
    pub metadata: Vec<Bytes>,
}

/// Any other sort of type has no `tensor`.
#[derive(Clone, PartialEq, Message)]
pub struct Type {
    #[prost(message, optional, tag = "1")]
    pub tensor: Option<TensorType>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TensorType {
    #[prost(int32, tag = "1")]
    pub element: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<Shape>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Shape {
    #[prost(message, repeated, tag = "1")]
    pub dimensions: Vec<Dimension>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Dimension {
    #[prost(int64, optional, tag = "1")]
    pub size: Option<i64>,
    #[prost(string, optional, tag = "2")]
    pub name: Option<String>,
}

/// A tensor less its [`TypedData`], which would take long to decode.
#[derive(Clone, PartialEq, Message)]
pub struct Tensor {
    #[prost(int64, repeated, packed = "false", tag = "1")]
    pub sizes: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub element: i32,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes = "bytes", optional, tag = "9")]
    pub raw: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "12")]
    pub doc: Option<Bytes>,
    #[prost(message, repeated, tag = "13")]
    pub external: Vec<Entry>,
    #[prost(int32, tag = "14")]
    pub location: i32,
    #[prost(bytes = "bytes", repeated, tag = "16")]
    pub metadata: Vec<Bytes>,
}

/// The other fields that a tensor can have its data in.
#[derive(Clone, PartialEq, Message)]
pub struct TypedData {
    #[prost(float, repeated, tag = "4")]
    pub floats: Vec<f32>,
    #[prost(int32, repeated, tag = "5")]
    pub narrow_integers: Vec<i32>,
    #[prost(bytes = "bytes", repeated, tag = "6")]
    pub strings: Vec<Bytes>,
    #[prost(int64, repeated, tag = "7")]
    pub integers: Vec<i64>,
    #[prost(double, repeated, tag = "10")]
    pub doubles: Vec<f64>,
    #[prost(uint64, repeated, tag = "11")]
    pub unsigned_integers: Vec<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct SparseTensor {
    #[prost(bytes = "bytes", tag = "1")]
    pub values: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub indices: Bytes,
    #[prost(int64, repeated, tag = "3")]
    pub sizes: Vec<i64>,
}

/// The values of `AttributeProto.AttributeType` that are read or written by their number.
pub mod attribute_type {
    pub const UNDEFINED: i32 = 0;
    pub const FLOAT: i32 = 1;
    pub const INTEGER: i32 = 2;
    pub const STRING: i32 = 3;
    pub const TENSOR: i32 = 4;
    #[cfg(test)]
    pub const GRAPH: i32 = 5;
    pub const FLOATS: i32 = 6;
    pub const INTEGERS: i32 = 7;
    pub const STRINGS: i32 = 8;
}

//! What the writers of pieces are given, and what they give back.

use bytes::Bytes;
use opplace_graph::ir::{OpId, Type, ValueId};
use opplace_graph::source::Text;

/// A file to be written. Its parts are often views of the model's own file.
pub struct File {
    pub name: String,
    pub parts: Vec<Bytes>,
}

impl File {
    pub fn new(name: impl Into<String>, contents: impl Into<Bytes>) -> Self {
        Self { name: name.into(), parts: vec![contents.into()] }
    }
}

/// Part of a model's entry function.
pub struct Piece {
    /// Its file's name, less the extension.
    pub name: String,
    pub device: Text,
    pub kind: Text,
    pub is_on_host: bool,
    /// Its ops and its launch.
    pub cost: f64,
    /// The names of the ops that were placed in it.
    pub placed: Vec<Text>,
    /// All that it holds, in running order.
    pub ops: Vec<OpId>,
    pub inputs: Vec<End>,
    pub outputs: Vec<End>,
}

/// A tensor that enters or leaves a piece.
#[derive(Clone)]
pub struct End {
    pub value: ValueId,
    /// No other end has it.
    pub name: Text,
    /// With the sizes that the placement was made for.
    pub ty: Type,
    /// Whether it never has other sizes.
    pub is_fixed: bool,
}

/// The name of a model that does next to nothing, so that running it times a launch.
pub const PROBE: &str = "probe";

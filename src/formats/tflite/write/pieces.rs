//! Writes pieces of a model, each as a model with only its own tensors, data and subgraphs.

use bytes::Bytes;
use foldhash::HashMap;
use opplace_graph::ir::{Module, OpId, ValueId};
use opplace_graph::mlir;
use opplace_graph::ops::is_constant;
use opplace_graph::source::{Fallible, SourceFile, Text};

use super::graph::Graph;
use super::source::{Origin, Source};
use super::{MAX_INLINE_DATA, Subgraph, Writer, write};
use crate::formats::pieces::{End, File, PROBE, Piece};
use crate::formats::tflite::builder::{bytes, int, ints, set};
use crate::formats::tflite::flatbuffer::Buffer;
use crate::formats::tflite::model::Model;
use crate::formats::tflite::schema::{model, subgraph, tensor};

/// These bear on how a runtime treats any part of the model. The others describe the whole.
const KEPT_METADATA: [&str; 2] = ["min_runtime_version", "reduced_precision_support"];
const PROBE_TEXT: &str = r#"func.func @main(%x: tensor<1xf32>) -> tensor<1xf32> {
  %y = "tfl.relu"(%x) : (tensor<1xf32>) -> tensor<1xf32>
  return %y : tensor<1xf32>
}"#;

/// `module` was read from `source`, and the pieces are of its function `entry`.
pub fn write_pieces(module: &Module, source: &Bytes, entry: OpId, pieces: &[Piece]) -> Fallible<Vec<File>> {
    let buffer = Buffer::new(source);
    let model = Model::open(source, &buffer)?;
    let source = Source::new(&model)?;
    let symbols = module.symbols();
    let mut metadata = model.metadata()?;
    metadata.retain(|(name, _)| KEPT_METADATA.contains(&name.as_str()));
    let block = module[entry].entry().expect("an entry has a body");
    let number = module[entry].symbol().and_then(|name| source.numbers.get(name)).copied();
    let origins =
        number.into_iter().flat_map(|number| source.graphs[number].inputs.iter().map(move |&at| (number, at)));
    let arguments = module[block].arguments.iter().copied().zip(origins).collect();
    let file = |piece: &Piece| {
        check(module, piece)?;
        // Pieces that share a tensor or a body each copy it.
        buffer.renew_budget();
        let writer = Writer { has_external_files: false, ..Writer::new(module, &symbols, Some(&source)) };
        Ok(File::new(format!("{}.tflite", piece.name), writer.piece(entry, piece, &arguments, metadata.clone())?))
    };
    let probe = write(&mlir::parse(&SourceFile::new(PROBE, PROBE_TEXT))?, None)?.0;
    pieces.iter().map(file).chain([Ok(File::new(format!("{PROBE}.tflite"), probe))]).collect()
}

fn check(module: &Module, piece: &Piece) -> Fallible<()> {
    let is_opaque = |end: &&End| end.ty.is_host_type() && !end.ty.element().to_string().ends_with("string");
    if let Some((end, op)) =
        piece.outputs.iter().filter(is_opaque).find_map(|end| Some((end, module.defining_op(end.value)?)))
    {
        return Err(module.error(
            op,
            format!(
                "the model cannot be cut after {}: a `{}` cannot leave an interpreter",
                module[op].describe(),
                end.ty
            ),
        ));
    }
    Ok(())
}

impl Writer<'_> {
    /// `arguments` has the source's tensor for each input of the whole model.
    fn piece(
        mut self,
        entry: OpId,
        piece: &Piece,
        arguments: &HashMap<ValueId, Origin>,
        metadata: Vec<(Text, Bytes)>,
    ) -> Fallible<Vec<u8>> {
        let module = self.module;
        let block = self.module[entry].entry().expect("an entry has a body");
        // The piece is subgraph 0, ahead of those that it calls.
        self.subgraphs.push(Subgraph {
            name: piece.name.as_str().into(),
            owner: entry,
            block,
            captured: Vec::new(),
            returns_captured: false,
            source: None,
        });
        let ops: Vec<OpId> = piece.ops.iter().copied().filter(|&op| !is_constant(&module[op])).collect();
        let mut graph = Graph::new(&mut self, &ops);
        for &End { value, .. } in &piece.inputs {
            match module.defining_op(value) {
                None => graph.define(value, arguments.get(&value).copied())?,
                Some(maker) => graph.define_result(&module[maker], value)?,
            };
        }
        let operators = graph.operators(&ops)?;
        for end in piece.inputs.iter().chain(&piece.outputs) {
            let index = graph.indices_of(&[end.value])?[0];
            let fields = &mut graph.tensors[index as usize];
            set(fields, tensor::NAME, bytes(end.name.as_bytes()));
            // A file's default shapes for inner tensors need not be those that they get.
            if let Some(shape) = end.ty.static_shape() {
                set(fields, tensor::SHAPE, ints(&shape.iter().map(|&size| size as i32).collect::<Vec<_>>()));
                set(fields, tensor::HAS_RANK, int(1));
            }
        }
        let [inputs, outputs] =
            [&piece.inputs, &piece.outputs].map(|ends| ends.iter().map(|end| end.value).collect::<Vec<ValueId>>());
        let first = graph.finish(vec![(subgraph::NAME, bytes(&piece.name))], operators, [&inputs, &outputs])?;
        let written = self.write_subgraphs(vec![first])?;
        let root = vec![(model::METADATA, self.metadata_entries(metadata))];
        Ok(self.finish(root, written, MAX_INLINE_DATA))
    }
}

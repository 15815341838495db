//! Writes pieces of a model, each as a model with only its own tensors, data and subgraphs.

use bytes::Bytes;

use super::graph::Graph;
use super::{MAX_INLINE_DATA, Subgraph, Writer, write};
use crate::formats::mlir;
use crate::formats::pieces::{End, File, PROBE, Piece};
use crate::formats::tflite::builder::{bytes, int, ints, set};
use crate::formats::tflite::flatbuffer::Buffer;
use crate::formats::tflite::model::Model;
use crate::formats::tflite::schema::{model, subgraph, tensor};
use crate::formats::tflite::tensors::Role;
use crate::ir::{Module, OpId, ValueId};
use crate::ops::is_constant;
use crate::source::{Fallible, SourceFile};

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
    let file = |piece: &Piece| {
        check(module, piece)?;
        Ok(File::new(format!("{}.tflite", piece.name), Writer::new(module, Some(&model))?.piece(entry, piece)?))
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
    let is_external = |value| module.defining_op(value).is_some_and(|maker| module[maker].kind == "tfl.external_const");
    match piece.ops.iter().find(|&&op| module.uses(op).any(is_external)) {
        Some(&op) => {
            Err(module
                .error(op, format!("{} cannot be written: its weights are in another file", module[op].describe())))
        }
        None => Ok(()),
    }
}

impl Writer<'_> {
    fn piece(mut self, entry: OpId, piece: &Piece) -> Fallible<Vec<u8>> {
        let (module, block) = (self.module, self.module[entry].entry().expect("an entry has a body"));
        let number = self.source_number(module[entry].symbol().map_or("", |name| name));
        // The piece is subgraph 0, ahead of those that it calls.
        self.subgraphs.push(Subgraph {
            name: piece.name.as_str().into(),
            owner: entry,
            block,
            captured: Vec::new(),
            returns_captured: false,
            source: None,
        });
        let source_inputs = self.source_inputs(number.unwrap_or(0))?;
        let ops: Vec<OpId> = piece.ops.iter().copied().filter(|&op| !is_constant(&module[op])).collect();
        let mut graph = Graph::new(&mut self, &ops);
        for &End { value, .. } in &piece.inputs {
            let argument = module[block].arguments.iter().position(|&argument| argument == value);
            match module.defining_op(value).map(|maker| &module[maker]) {
                None => {
                    graph.define(value, number.zip(argument.map(|position| source_inputs[position])), Role::Input)?
                }
                Some(maker) => {
                    let position = maker.results().position(|result| result == value).unwrap_or_default();
                    graph.define_result(value, graph.writer.source_operator(maker.location.position)?, position)?
                }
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
        let mut entries = self.source.map_or(Ok(Vec::new()), Model::metadata)?;
        entries.retain(|(name, _)| KEPT_METADATA.contains(&name.as_str()));
        let root = vec![(model::METADATA, self.metadata_entries(entries))];
        Ok(self.finish(root, written, MAX_INLINE_DATA))
    }
}

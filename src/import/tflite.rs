//! `.tflite` models, which LiteRT runs.

use std::sync::Arc;

use bytes::Bytes;
use opplace_graph::ir::{Module, OpId};
use opplace_graph::ops::Hints;
use opplace_graph::source::Fallible;
use serde_json::json;

use super::{Imported, Importer};
use crate::cost::record_opsets;
use crate::formats::pieces::{Handover, Lever, Piece, Runtime};
use crate::formats::tflite;
use crate::input::Input;

pub const IMPORTER: Importer = Importer { extensions: &["tflite", "lite", "tfl"], read };

fn read(input: &Input) -> Fallible<Imported> {
    let file = input.read_bytes()?;
    let (mut program, defaults) = tflite::read(input.path(), file.clone())?;
    record_opsets(&mut program, tflite::versions(&file)?);
    let hints = Hints { defaults, ..Hints::default() };
    Ok(Imported { hints, runtime: Some(Arc::new(LiteRt { file })), ..Imported::plain(program) })
}

struct LiteRt {
    file: Bytes,
}

impl Runtime for LiteRt {
    fn extension(&self) -> &'static str {
        "tflite"
    }

    fn write_pieces(&self, source: &Module, entry: OpId, pieces: &[Piece]) -> Fallible<Handover> {
        let mut files = tflite::write_pieces(source, &self.file, entry, pieces)?;
        let mut levers = Vec::from_iter(edge_tpu_lever(pieces));
        // An interpreter runs the first subgraph.
        if pieces.len() > 1 && source.functions().next() == Some(entry) {
            let (rest, lever) = tflite::original_in_parts(&self.file, &files)?;
            files.push(rest);
            levers.push(lever);
        }
        Ok(Handover { files, levers })
    }
}

/// The Edge TPU's compiler stops at the tensors that it is given, and makes one partition of what comes before.
fn edge_tpu_lever(pieces: &[Piece]) -> Option<Lever> {
    let on_tpu: Vec<&Piece> = pieces.iter().filter(|piece| piece.kind.to_uppercase().contains("TPU")).collect();
    let [only] = on_tpu[..] else { return None };
    let tensors: Vec<&str> = only.outputs.iter().map(|end| end.name.as_str()).collect();
    Some(Lever { tool: "edgetpu_compiler", settings: json!({"intermediate_tensors": tensors}) })
}

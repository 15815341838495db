//! ONNX models, which ONNX Runtime runs.

use std::sync::Arc;

use opplace_graph::dialects;
use opplace_graph::ir::{Module, Op, OpId};
use opplace_graph::source::Fallible;

use super::{Imported, Importer};
use crate::cost::record_opsets;
use crate::formats::onnx;
use crate::formats::pieces::{Handover, Piece, Runtime};
use crate::input::Input;

pub const IMPORTER: Importer = Importer { extensions: &["onnx"], read };

fn read(input: &Input) -> Fallible<Imported> {
    let file = onnx::ModelFile::open(input.path(), input.read_bytes()?)?;
    let (mut program, hints) = file.read()?;
    record_opsets(&mut program, file.opsets());
    Ok(Imported { hints, runtime: Some(Arc::new(OnnxRuntime { file })), ..Imported::plain(program) })
}

struct OnnxRuntime {
    file: onnx::ModelFile,
}

impl Runtime for OnnxRuntime {
    fn extension(&self) -> &'static str {
        "onnx"
    }

    fn fuse(&self, program: &mut Module) {
        onnx::fuse_quantized(program);
    }

    fn fuses_into_producer(&self, op: &Op) -> bool {
        dialects::onnx::is(op, "QuantizeLinear")
    }

    fn write_pieces(&self, source: &Module, entry: OpId, pieces: &[Piece]) -> Fallible<Handover> {
        Ok(Handover {
            files: self.file.write_pieces(source, entry, pieces)?,
            levers: vec![onnx::lever(source, pieces)],
        })
    }
}

//! A model in any of the formats, which its file's extension tells apart.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use opplace_graph::ir::Module;
use opplace_graph::mlir;
use opplace_graph::ops::Hints;
use opplace_graph::source::{Fallible, SourceFile, map_file, path_error};

use super::{onnx, tflite};
use crate::lower::lower;

pub enum ModelFile {
    Mlir(Arc<SourceFile>),
    Tflite(PathBuf, Bytes),
    Onnx(Box<onnx::Model>),
}

impl ModelFile {
    pub fn open(path: &Path) -> Fallible<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("mlir") => SourceFile::read(path).map(Self::Mlir),
            Some("tflite" | "lite" | "tfl") => Ok(Self::Tflite(path.into(), map_file(path)?)),
            Some("onnx") => Ok(Self::Onnx(onnx::Model::open(path, map_file(path)?)?.into())),
            _ => Err(path_error(path, "the file's extension names no format that opplace reads here")
                .help("a model is a `.tflite`, `.onnx` or `.mlir` file, and a scenario a `.yaml` or `.json` file")),
        }
    }

    /// The ops just as the file has them.
    pub fn read(&self) -> Fallible<(Module, Hints)> {
        match self {
            Self::Mlir(file) => Ok((mlir::parse(file)?, Hints::default())),
            Self::Tflite(path, bytes) => tflite::read(path, bytes.clone())
                .map(|(module, defaults)| (module, Hints { defaults, ..Hints::default() })),
            Self::Onnx(model) => model.read(),
        }
    }

    /// The ops as a runtime would run them. Each value that is left has the id that [`Self::read`] gives it.
    pub fn read_to_place(&self) -> Fallible<(Module, Hints)> {
        let (mut module, hints) = self.read()?;
        match self {
            Self::Onnx(_) => onnx::fuse_quantized(&mut module),
            Self::Mlir(_) => lower(&mut module)?,
            Self::Tflite(..) => {}
        }
        Ok((module, hints))
    }
}

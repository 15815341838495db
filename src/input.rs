//! Where the bytes of a model, a scenario or a program come from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use opplace_graph::source::{Fallible, STDIN, SourceFile, read_model, read_start, read_whole_model};

/// Something to read: a file, bytes in memory, or standard input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    path: PathBuf,
    origin: Origin,
    /// Whether a model's file is read into memory, and not mapped.
    is_read_whole: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Origin {
    File,
    Memory(Bytes),
    Stdin,
}

impl Input {
    /// A file. [`Model::open`](crate::Model::open) says for how long a model's file must not change.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), origin: Origin::File, is_read_whole: false }
    }

    /// Bytes that stand for a file called `name`.
    ///
    /// The name's extension tells the format, messages use the name, and any file that the bytes refer to is looked
    /// for beside it.
    pub fn bytes(name: impl Into<PathBuf>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { path: name.into(), origin: Origin::Memory(bytes.into().into()), is_read_whole: false }
    }

    /// Standard input. It has no extension, so it suits only what takes a single format.
    pub fn stdin() -> Self {
        Self { path: STDIN.into(), origin: Origin::Stdin, is_read_whole: false }
    }

    /// The same input, with its model read into memory at once, so that the file may change at any time after that.
    /// An ONNX model's external data is still mapped.
    #[must_use]
    pub fn read_whole(self) -> Self {
        Self { is_read_whole: true, ..self }
    }

    /// A file that this input names, to be read in the same way.
    pub(crate) fn named(&self, path: PathBuf) -> Self {
        Self { path, origin: Origin::File, is_read_whole: self.is_read_whole }
    }

    pub(crate) fn is_file(&self) -> bool {
        self.origin == Origin::File
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// What the paths within the input are relative to.
    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub(crate) fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub(crate) fn read_text(&self) -> Fallible<Arc<SourceFile>> {
        match &self.origin {
            Origin::File => SourceFile::read(&self.path),
            Origin::Memory(bytes) => SourceFile::decode(&self.name(), bytes),
            Origin::Stdin => SourceFile::read_stdin(),
        }
    }

    /// At most the first `most` bytes, however many follow.
    pub(crate) fn read_start(&self, most: u64) -> Fallible<Bytes> {
        if self.is_file() {
            return read_start(&self.path, most);
        }
        let bytes = self.read_bytes()?;
        Ok(bytes.slice(..bytes.len().min(most as usize)))
    }

    pub(crate) fn read_bytes(&self) -> Fallible<Bytes> {
        match &self.origin {
            Origin::File if self.is_read_whole => read_whole_model(&self.path),
            Origin::File => read_model(Some(&self.path)),
            Origin::Memory(bytes) => Ok(bytes.clone()),
            Origin::Stdin => read_model(None),
        }
    }
}

/// Whether a path ends in this extension, in any case.
pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

//! Where the bytes of a model, a scenario or a program come from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use opplace_graph::source::{Fallible, STDIN, SourceFile, read_model};

/// Something to read: a file, bytes in memory, or standard input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    path: PathBuf,
    origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Origin {
    File,
    Memory(Bytes),
    Stdin,
}

impl Input {
    /// A file. A model's file must not change while a [`Model`](crate::Model) of it is in use.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), origin: Origin::File }
    }

    /// Bytes that stand for a file called `name`.
    ///
    /// The name's extension tells the format, messages use the name, and any file that the bytes refer to is looked
    /// for beside it.
    pub fn bytes(name: impl Into<PathBuf>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { path: name.into(), origin: Origin::Memory(bytes.into().into()) }
    }

    /// Standard input. It has no extension, so it suits only what takes a single format.
    pub fn stdin() -> Self {
        Self { path: STDIN.into(), origin: Origin::Stdin }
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

    pub(crate) fn read_bytes(&self) -> Fallible<Bytes> {
        match &self.origin {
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

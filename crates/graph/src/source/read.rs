//! Reading inputs, within limits on their size. Every input is opened here, so that no output can replace one.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use memmap2::MmapOptions;

use super::{Fallible, Position, SourceFile, path_error};

/// Offsets into text are 32 bits wide, and documents keep spare room for unescaped strings.
const MAX_TEXT_BYTES: u64 = 1 << 30;
const MAX_MODEL_BYTES: u64 = 1 << 36;
/// A pipe can hold as much as a model whose data lies within its flatbuffer.
const MAX_PIPED_BYTES: u64 = 1 << 31;
/// What messages call standard input.
pub const STDIN: &str = "<stdin>";

/// Unset in a program that uses the library, where it would grow for ever.
static INPUTS: OnceLock<Mutex<BTreeSet<PathBuf>>> = OnceLock::new();

/// From now on, refuses to write over any file that has been read as an input.
///
/// The list of those files only grows, so this suits a command and not a server.
pub fn protect_inputs() {
    INPUTS.get_or_init(Mutex::default);
}

/// Whether this file has been opened, under any name.
pub fn is_input(path: &Path) -> bool {
    with_inputs(path, |inputs, path| inputs.contains(&path)).unwrap_or(false)
}

fn with_inputs<T>(path: &Path, action: impl FnOnce(&mut BTreeSet<PathBuf>, PathBuf) -> T) -> Option<T> {
    Some(action(&mut *INPUTS.get()?.lock().ok()?, path.canonicalize().ok()?))
}

impl SourceFile {
    /// Reads a text file, or a pipe.
    pub fn read(path: &Path) -> Fallible<Arc<Self>> {
        let bytes = read_at_most(path, open(path, MAX_TEXT_BYTES)?, MAX_TEXT_BYTES)?;
        Self::decode(&path.display().to_string(), &bytes)
    }

    /// Reads standard input to its end.
    pub fn read_stdin() -> Fallible<Arc<Self>> {
        Self::decode(STDIN, &read_at_most(STDIN.as_ref(), io::stdin(), MAX_TEXT_BYTES)?)
    }

    /// Takes UTF-8, or UTF-16 with a byte-order mark.
    pub fn decode(name: &str, bytes: &[u8]) -> Fallible<Arc<Self>> {
        check_size(name.as_ref(), bytes.len() as u64, MAX_TEXT_BYTES)?;
        let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
        let file = Self::new(name, text);
        if malformed {
            let offset = file.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            let message = format!("this is not {} text", encoding.name());
            return Err(file.span(Position::offset(offset)).error(message).help("save the file as UTF-8"));
        }
        Ok(file)
    }
}

/// The bytes of a model in a file or a pipe, or else on standard input.
pub fn read_model(path: Option<&Path>) -> Fallible<Bytes> {
    match path {
        Some(path) if path.is_file() => map_file(path),
        Some(path) => read_whole_model(path),
        None => Ok(read_at_most(STDIN.as_ref(), io::stdin(), MAX_PIPED_BYTES)?.into()),
    }
}

/// The bytes of a model in a file or a pipe, all in memory.
pub fn read_whole_model(path: &Path) -> Fallible<Bytes> {
    let limit = if path.is_file() { MAX_MODEL_BYTES } else { MAX_PIPED_BYTES };
    Ok(read_at_most(path, open(path, limit)?, limit)?.into())
}

/// A model's bytes, of which only those that are looked at are ever read. So its weights cost nothing to place.
pub fn map_file(path: &Path) -> Fallible<Bytes> {
    map(path, &open(path, MAX_MODEL_BYTES)?, MAX_MODEL_BYTES)
}

/// At most the first `most` bytes of a file or a pipe, which may be of any size.
pub fn read_start(path: &Path, most: u64) -> Fallible<Bytes> {
    let file = open_large(path)?;
    if path.is_file() {
        return map(path, &file, most);
    }
    let mut bytes = Vec::new();
    readable(path, file.take(most).read_to_end(&mut bytes))?;
    Ok(bytes.into())
}

/// A file of any size, of which only parts will be read.
pub fn open_large(path: &Path) -> Fallible<File> {
    open(path, u64::MAX)
}

#[expect(unsafe_code, reason = "a map is sound only while no other process changes the file")]
fn map(path: &Path, file: &File, most: u64) -> Fallible<Bytes> {
    let length = readable(path, file.metadata())?.len().min(most) as usize;
    // SAFETY: opplace never writes to a file in place, and the docs say that a model must not change while in use.
    readable(path, unsafe { MmapOptions::new().len(length).map(file) }).map(Bytes::from_owner)
}

fn open(path: &Path, limit: u64) -> Fallible<File> {
    let file = readable(path, File::open(path))?;
    check_size(path, readable(path, file.metadata())?.len(), limit)?;
    with_inputs(path, BTreeSet::insert);
    Ok(file)
}

/// A pipe has no size to check beforehand, and may never end.
fn read_at_most(name: &Path, source: impl Read, limit: u64) -> Fallible<Vec<u8>> {
    let mut bytes = Vec::new();
    readable(name, bytes.try_reserve(name.metadata().map_or(0, |found| found.len() as usize + 1)).map_err(Into::into))?;
    let size = readable(name, source.take(limit + 1).read_to_end(&mut bytes))?;
    check_size(name, size as u64, limit).map(|()| bytes)
}

fn check_size(name: &Path, size: u64, limit: u64) -> Fallible<()> {
    if size > limit {
        Err(path_error(name, format!("the file is over the limit of {} GiB", limit >> 30)))
    } else {
        Ok(())
    }
}

fn readable<T>(name: &Path, result: io::Result<T>) -> Fallible<T> {
    result.map_err(|cause| path_error(name, format!("cannot read the file: {cause}")))
}

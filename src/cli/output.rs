//! Writing results: to standard output, or to files that appear whole or not at all.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Stdout, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use opplace_graph::source::{Diagnostic, Fallible, is_input, path_error};

/// A reader that has seen enough and closed the pipe is no failure.
fn unless_closed(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|cause| if cause.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(cause) })
}

pub fn print_with(write: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<()>) -> Fallible<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout());
    unless_closed(write(&mut out).and_then(|()| out.flush()))
        .map_err(|cause| Diagnostic::new(format!("cannot write to standard output: {cause}")))
}

pub fn print(contents: impl AsRef<[u8]>) -> Fallible<()> {
    print_with(|out| out.write_all(contents.as_ref()))
}

/// Writes to standard error, with colours only where they are wanted. If that is closed, there is nobody to tell.
pub fn say(message: impl Display) {
    let _ = anstream::stderr().write_all(format!("{message}\n").as_bytes());
}

/// Shows warnings and remarks.
pub fn report(diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics.iter() {
        say(diagnostic.coloured());
    }
}

/// `None` for `-`, which means standard input or output.
pub fn file_of(path: &Path) -> Option<&Path> {
    (path != Path::new("-")).then_some(path)
}

pub fn check_not_input(path: &Path) -> Fallible<()> {
    if is_input(path) { Err(path_error(path, "this file is an input, and is not overwritten")) } else { Ok(()) }
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Fallible<()> {
    write_all([(path, contents)])
}

/// No file takes its place until all are on the disk. Until then they have no name, so a kill leaves nothing behind.
pub fn write_all<'a>(outputs: impl IntoIterator<Item = (&'a Path, impl AsRef<[u8]>)>) -> Fallible<()> {
    let failed = |path: &Path, cause: io::Error| path_error(path, format!("cannot write the file: {}", cause.kind()));
    // A device or a pipe cannot be swapped for a new file.
    let is_stream =
        |path| file_of(path).is_none() || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
    let (streams, files): (Vec<_>, Vec<_>) = outputs.into_iter().partition(|(path, _)| is_stream(path));
    let mut staged: Vec<(&Path, PathBuf, AtomicWriteFile)> = Vec::new();
    for (path, contents) in files {
        check_not_input(path)?;
        let target = resolved(path).map_err(|cause| failed(path, cause))?;
        if staged.iter().any(|(_, earlier, _)| *earlier == target) {
            return Err(path_error(path, "two outputs have this path"));
        }
        let file = stage(&target, contents.as_ref()).map_err(|cause| failed(path, cause))?;
        staged.push((path, target, file));
    }
    staged.into_iter().try_for_each(|(path, _, file)| file.commit().map_err(|cause| failed(path, cause)))?;
    streams.into_iter().try_for_each(|(path, contents)| match file_of(path) {
        Some(path) => unless_closed(std::fs::write(path, contents)).map_err(|cause| failed(path, cause)),
        None => print(contents),
    })
}

/// Follows links, so that the file is replaced and not a link to it.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) if !path.is_dir() => {
            path.canonicalize().or_else(|_| Ok(folder.canonicalize()?.join(name)))
        }
        _ => Err(ErrorKind::IsADirectory.into()),
    }
}

fn stage(path: &Path, contents: &[u8]) -> io::Result<AtomicWriteFile> {
    let mut file = AtomicWriteFile::open(path)?;
    file.write_all(contents).map(|()| file)
}

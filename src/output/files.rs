//! Writes several files, all or none.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use opplace_graph::source::{Diagnostic, Error, Fallible, is_input, path_error};

/// A file that is on the disk, and has no name yet.
struct Staged<'a> {
    path: &'a Path,
    target: PathBuf,
    file: AtomicWriteFile,
}

/// Writes each path with its contents.
///
/// No file takes its place until all are on the disk. Until then they have no name, so a failure or a kill leaves
/// nothing behind. A device or a pipe cannot be swapped for a new file, so it is written last, in place.
pub fn write_files(outputs: &[(&Path, impl AsRef<[u8]>)]) -> Result<(), Error> {
    let mut staged: Vec<Staged> = Vec::new();
    let mut streams = Vec::new();
    for &(path, ref contents) in outputs {
        if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            streams.push((path, contents));
            continue;
        }
        check_not_input(path)?;
        let target = resolved(path).map_err(|cause| failed(path, cause))?;
        if staged.iter().any(|earlier| earlier.target == target) {
            return Err(path_error(path, "two outputs have this path").into());
        }
        let mut file = AtomicWriteFile::open(&target).map_err(|cause| failed(path, cause))?;
        file.write_all(contents.as_ref()).map_err(|cause| failed(path, cause))?;
        staged.push(Staged { path, target, file });
    }
    for Staged { path, file, .. } in staged {
        file.commit().map_err(|cause| failed(path, cause))?;
    }
    for (path, contents) in streams {
        match std::fs::write(path, contents) {
            // A reader that has seen enough and closed the pipe is no failure.
            Err(cause) if cause.kind() != ErrorKind::BrokenPipe => return Err(failed(path, cause).into()),
            _ => {}
        }
    }
    Ok(())
}

pub fn check_not_input(path: &Path) -> Fallible<()> {
    if is_input(path) { Err(path_error(path, "this file is an input, and is not overwritten")) } else { Ok(()) }
}

fn failed(path: &Path, cause: io::Error) -> Diagnostic {
    path_error(path, format!("cannot write the file: {}", cause.kind()))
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

//! Writing results: to standard output, or to a file that appears whole or not at all.

use std::io::{self, BufWriter, Stdout, Write};
use std::path::Path;

use crate::source::{Diagnostic, Fallible, SourceFile};

/// A reader that has seen enough and closed the pipe is no failure.
pub fn print_with(write: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<()>) -> Fallible<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Diagnostic::new(format!("cannot write to standard output: {cause}")))
        }
        _ => Ok(()),
    }
}

pub fn print(contents: impl AsRef<[u8]>) -> Fallible<()> {
    print_with(|out| out.write_all(contents.as_ref()))
}

/// Shows warnings and remarks. With standard error closed there is nobody to tell.
pub fn report(diagnostics: &[Diagnostic]) {
    let _ = diagnostics.iter().try_for_each(|diagnostic| writeln!(io::stderr(), "{diagnostic}"));
}

/// `None` and `-` both mean standard output.
pub fn file_of(path: Option<&Path>) -> Option<&Path> {
    path.filter(|path| *path != Path::new("-"))
}

/// Refuses to replace one of `inputs`.
pub fn write(path: Option<&Path>, contents: impl AsRef<[u8]>, inputs: &[&Path]) -> Fallible<()> {
    let Some(path) = file_of(path) else { return print(contents) };
    let error = |message: String| SourceFile::new(path.display().to_string(), "").error(message);
    let existing = path.canonicalize().ok();
    if existing.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == existing) {
        return Err(error("this file is an input, and is not overwritten".into()));
    }
    let result = match &existing {
        // A device or a pipe cannot be swapped for a new file.
        _ if path.metadata().is_ok_and(|metadata| !metadata.is_file()) => std::fs::write(path, contents),
        existing => replace(existing.as_deref().unwrap_or(path), contents.as_ref()),
    };
    result.map_err(|cause| error(format!("cannot write the file: {}", cause.kind())))
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Made like any other new file, so that it gets the usual permissions.
    let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    file.write_all(contents)?;
    Ok(file.persist(path).map(drop)?)
}

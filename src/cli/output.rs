//! Writing results: to standard output, or to a file that appears whole or not at all.

use std::io::{self, BufWriter, Stdout, Write};
use std::path::Path;

use crate::formats::manifest::{MANIFEST, listed_files};
use crate::formats::pieces::File;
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
    check_not_input(path, inputs)?;
    let existing = path.canonicalize().ok();
    let result = match &existing {
        // A device or a pipe cannot be swapped for a new file.
        _ if path.metadata().is_ok_and(|metadata| !metadata.is_file()) => std::fs::write(path, contents),
        existing => replace(existing.as_deref().unwrap_or(path), contents.as_ref()),
    };
    result.map_err(|cause| error(format!("cannot write the file: {}", cause.kind())))
}

fn check_not_input(path: &Path, inputs: &[&Path]) -> Fallible<()> {
    let existing = path.canonicalize().ok();
    match existing.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == existing) {
        true => {
            Err(SourceFile::new(path.display().to_string(), "").error("this file is an input, and is not overwritten"))
        }
        false => Ok(()),
    }
}

/// Writes all the files of a split, or none. It replaces those of an earlier split, and no others.
pub fn write_folder(folder: &Path, files: &[File], inputs: &[&Path]) -> Fallible<()> {
    let error = |message: String| SourceFile::new(folder.display().to_string(), "").error(message);
    let old = listed_files(&std::fs::read(folder.join(MANIFEST)).unwrap_or_default());
    old.iter().try_for_each(|name| check_not_input(&folder.join(name), inputs))?;
    if let Some(file) =
        files.iter().find(|file| !old.contains(&file.name) && folder.join(&file.name).symlink_metadata().is_ok())
    {
        return Err(error(format!("the folder has a `{}` that is not from an earlier split", file.name))
            .help("name another folder"));
    }
    replace_files(folder, files, &old).map_err(|cause| error(format!("cannot write the folder: {}", cause.kind())))
}

fn replace_files(folder: &Path, files: &[File], old: &[String]) -> io::Result<()> {
    let whole = std::path::absolute(folder)?;
    let beside = tempfile::Builder::new().tempdir_in(whole.ancestors().find(|path| path.exists()).unwrap_or(&whole))?;
    let staging = beside.path().join("new");
    std::fs::create_dir(&staging)?;
    for file in files {
        let mut out = BufWriter::new(std::fs::File::create_new(staging.join(&file.name))?);
        file.parts.iter().try_for_each(|part| out.write_all(part)).and_then(|()| out.flush())?;
    }
    if !whole.exists() {
        return whole.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::rename(staging, &whole));
    }
    // The manifest is the first to go and the last to come, so there is never one that lies.
    old.iter().rev().map(|name| whole.join(name)).filter(|path| path.exists()).try_for_each(std::fs::remove_file)?;
    files.iter().try_for_each(|file| std::fs::rename(staging.join(&file.name), whole.join(&file.name)))
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Made like any other new file, so that it gets the usual permissions.
    let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    file.write_all(contents)?;
    Ok(file.persist(path).map(drop)?)
}

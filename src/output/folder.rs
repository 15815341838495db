//! Writing the folder of a split.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, path};

use opplace_graph::source::{Fallible, path_error};

use super::files::check_not_input;
use super::read_lossily;
use crate::formats::cost_model::WRITTEN_BY;
use crate::formats::manifest::{COST_MODEL, MANIFEST, listed_files};
use crate::formats::pieces::File;

/// So many bytes are written between two looks at whether to stop.
const CHUNK: usize = 4 << 20;

/// Writes all the files of a split, or none. It replaces those of an earlier split, and no others. Once `interrupt` is
/// set it fails, and leaves the folder as it was.
pub fn write_folder(folder: &Path, files: &[File], interrupt: &AtomicBool) -> Fallible<()> {
    let old = replaced_files(folder, files.iter().map(|file| file.name.as_str()))?;
    path::absolute(folder)
        .and_then(|folder| replace_files(&folder, files, &old, interrupt))
        .map_err(|cause| path_error(folder, format!("cannot write the folder: {}", cause.kind())))
}

/// Fails now for what would keep files of these names out of a folder later.
pub fn check_folder(folder: &Path, names: &[&str]) -> Fallible<()> {
    replaced_files(folder, names.iter().copied())?;
    let folder = path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
    let within = folder.ancestors().find(|path| path.exists()).unwrap_or(&folder);
    let tried = tempfile::tempfile_in(within).map(drop);
    tried.map_err(|cause| path_error(&folder, format!("cannot write the folder: {}", cause.kind())))
}

/// The files of a folder that make way for new ones. It fails if another has one of their names.
fn replaced_files<'a>(folder: &Path, names: impl Iterator<Item = &'a str>) -> Fallible<Vec<String>> {
    let mut old = listed_files(&fs::read(folder.join(MANIFEST)).unwrap_or_default());
    let names: Vec<&str> = names.collect();
    // Only another tuning of the same kind replaces what was measured, since nothing else could make that again.
    old.retain(|name| name != COST_MODEL);
    let is_measured = read_lossily(&folder.join(COST_MODEL)).starts_with(&format!("# {WRITTEN_BY}tune`"));
    if names.contains(&COST_MODEL) && is_measured {
        let is_of_a_model = !old.is_empty();
        if is_of_a_model != names.contains(&MANIFEST) {
            let message =
                format!("the folder has the tuning of {}", if is_of_a_model { "a model" } else { "a machine" });
            return Err(path_error(folder, message).help("name another folder"));
        }
        old.insert(0, COST_MODEL.into());
    }
    // Without a new manifest, the pieces stay as they are.
    if !names.contains(&MANIFEST) {
        old.retain(|name| names.contains(&name.as_str()));
    }
    for name in &old {
        check_not_input(&folder.join(name))?;
    }
    let known: foldhash::HashSet<&str> = old.iter().map(String::as_str).collect();
    let is_foreign = |name: &&&str| !known.contains(**name) && folder.join(name).symlink_metadata().is_ok();
    if let Some(name) = names.iter().find(is_foreign) {
        let message = format!("the folder has a `{name}` that is not from an earlier split or tuning");
        return Err(path_error(folder, message).help("name another folder"));
    }
    Ok(old)
}

fn replace_files(folder: &Path, files: &[File], old: &[String], interrupt: &AtomicBool) -> io::Result<()> {
    // It is on the folder's own disk, and has a fixed name so that the next run clears what a killed one left.
    let within = folder.ancestors().find(|path| path.exists()).unwrap_or(folder);
    let staging = within.join(format!(".{}.partial", folder.file_name().unwrap_or_default().display()));
    let _ = fs::remove_dir_all(&staging);
    let result = stage(&staging, files, interrupt).and_then(|()| move_in(&staging, folder, files, old));
    let _ = fs::remove_dir_all(&staging);
    result
}

fn stage(staging: &Path, files: &[File], interrupt: &AtomicBool) -> io::Result<()> {
    fs::create_dir(staging)?;
    for file in files {
        let mut out = BufWriter::new(fs::File::create_new(staging.join(&file.name))?);
        for chunk in file.parts.iter().flat_map(|part| part.chunks(CHUNK)) {
            if interrupt.load(Ordering::Relaxed) {
                return Err(io::ErrorKind::Interrupted.into());
            }
            out.write_all(chunk)?;
        }
        out.flush()?;
    }
    Ok(())
}

fn move_in(staging: &Path, folder: &Path, files: &[File], old: &[String]) -> io::Result<()> {
    if !folder.exists() {
        if let Some(parent) = folder.parent() {
            fs::create_dir_all(parent)?;
        }
        return fs::rename(staging, folder);
    }
    // The manifest is the first to go and the last to come, so there is never one that lies.
    for name in old.iter().rev() {
        let path = folder.join(name);
        if path.exists() {
            fs::remove_file(path)?;
        }
    }
    for file in files {
        fs::rename(staging.join(&file.name), folder.join(&file.name))?;
    }
    Ok(())
}

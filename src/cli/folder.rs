//! Writing the folder of a split.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::{fs, path};

use opplace_graph::source::{Fallible, path_error};

use super::output::check_not_input;
use crate::formats::manifest::{MANIFEST, listed_files};
use crate::formats::pieces::File;

/// Writes all the files of a split, or none. It replaces those of an earlier split, and no others.
pub fn write_folder(folder: &Path, files: &[File]) -> Fallible<()> {
    let old = listed_files(&fs::read(folder.join(MANIFEST)).unwrap_or_default());
    old.iter().try_for_each(|name| check_not_input(&folder.join(name)))?;
    let known: foldhash::HashSet<&String> = old.iter().collect();
    let is_foreign = |file: &&File| !known.contains(&file.name) && folder.join(&file.name).symlink_metadata().is_ok();
    if let Some(file) = files.iter().find(is_foreign) {
        let message = format!("the folder has a `{}` that is not from an earlier split", file.name);
        return Err(path_error(folder, message).help("name another folder"));
    }
    path::absolute(folder)
        .and_then(|folder| replace_files(&folder, files, &old))
        .map_err(|cause| path_error(folder, format!("cannot write the folder: {}", cause.kind())))
}

fn replace_files(folder: &Path, files: &[File], old: &[String]) -> io::Result<()> {
    // It is on the folder's own disk, and has a fixed name so that the next run clears what a killed one left.
    let within = folder.ancestors().find(|path| path.exists()).unwrap_or(folder);
    let staging = within.join(format!(".{}.partial", folder.file_name().unwrap_or_default().display()));
    let _ = fs::remove_dir_all(&staging);
    let result = stage(&staging, files).and_then(|()| move_in(&staging, folder, files, old));
    let _ = fs::remove_dir_all(&staging);
    result
}

fn stage(staging: &Path, files: &[File]) -> io::Result<()> {
    fs::create_dir(staging)?;
    files.iter().try_for_each(|file| {
        let mut out = BufWriter::new(fs::File::create_new(staging.join(&file.name))?);
        file.parts.iter().try_for_each(|part| out.write_all(part)).and_then(|()| out.flush())
    })
}

fn move_in(staging: &Path, folder: &Path, files: &[File], old: &[String]) -> io::Result<()> {
    if !folder.exists() {
        return folder.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(staging, folder));
    }
    // The manifest is the first to go and the last to come, so there is never one that lies.
    old.iter().rev().map(|name| folder.join(name)).filter(|path| path.exists()).try_for_each(fs::remove_file)?;
    files.iter().try_for_each(|file| fs::rename(staging.join(&file.name), folder.join(&file.name)))
}

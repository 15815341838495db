//! A temporary folder that goes with its owner.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::{fs, io};

use opplace_graph::source::{Diagnostic, Fallible, path_error};

use super::write_folder;
use crate::formats::pieces::File;

const PREFIX: &str = "opplace-tune-";
/// Its owner holds a lock on this file, which the system drops even if the owner is killed.
const LOCK: &str = "lock";

pub struct Scratch {
    _lock: fs::File,
    folder: tempfile::TempDir,
    paths_made: AtomicUsize,
}

/// They may hold several copies of a large model.
fn remove_those_of_killed_runs() {
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && fs::File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

impl Scratch {
    pub fn new() -> Fallible<Self> {
        remove_those_of_killed_runs();
        Self::locked().map_err(|cause| Diagnostic::new(format!("cannot make a temporary folder: {cause}")))
    }

    fn locked() -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir()?;
        // It gets its name only once it is locked, or another run could take this folder for one that is left over.
        let unnamed = tempfile::NamedTempFile::new_in(&folder)?;
        unnamed.as_file().lock()?;
        let lock = unnamed.persist(folder.path().join(LOCK))?;
        Ok(Self { _lock: lock, folder, paths_made: AtomicUsize::new(0) })
    }

    /// A path that has not been given before.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(format!("{}-{name}", self.paths_made.fetch_add(1, Ordering::Relaxed)))
    }

    /// A new folder with these files.
    pub fn folder(&self, files: &[File], interrupt: &AtomicBool) -> Fallible<PathBuf> {
        let path = self.path("folder");
        write_folder(&path, files, interrupt).map(|()| path)
    }

    /// A new file, open for writing.
    pub fn file(&self, name: &str) -> Fallible<(PathBuf, fs::File)> {
        let path = self.path(name);
        let file = fs::File::create(&path).map_err(|cause| path_error(&path, format!("cannot make it: {cause}")))?;
        Ok((path, file))
    }

    /// Frees the room of a folder early. What cannot be removed yet goes with the rest.
    pub fn remove(&self, folder: &Path) {
        let _ = fs::remove_dir_all(folder);
    }
}

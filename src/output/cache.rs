//! Files in the user's cache folder, which save time and may be lost at any moment.

use std::fs;
use std::path::PathBuf;

use super::{read_lossily, write_files};

fn cache_folder() -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join("opplace"))
}

/// Empty if there is no such entry.
pub fn read_cached(name: &str) -> String {
    cache_folder().map(|folder| read_lossily(&folder.join(name))).unwrap_or_default()
}

/// A cache that cannot be written only costs time.
pub fn write_cached(name: &str, text: &str) {
    if let Some(folder) = cache_folder().filter(|folder| fs::create_dir_all(folder).is_ok()) {
        let _ = write_files(&[(&folder.join(name), text)]);
    }
}

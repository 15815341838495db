//! Writes files and folders so that they appear whole or not at all.

mod cache;
mod files;
mod folder;
mod scratch;

pub use self::cache::{read_cached, write_cached};
pub use self::files::write_files;
pub use self::folder::{check_folder, write_folder};
pub use self::scratch::Scratch;

/// Empty if the file cannot be read.
pub fn read_lossily(path: &std::path::Path) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
}

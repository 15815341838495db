//! Writes files and folders so that they appear whole or not at all.

mod cache;
mod files;
mod folder;
mod scratch;

pub use self::cache::{read_cached, write_cached};
pub use self::files::write_files;
pub use self::folder::{check_folder, write_folder};
pub use self::scratch::{Scratch, read_lossily};

//! Writes files and folders so that they appear whole or not at all.

mod files;
mod folder;

pub use self::files::write_files;
pub use self::folder::write_folder;

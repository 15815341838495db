//! Lists what a command has left in a folder.

use crate::common::Folder;

/// The names in a folder within the scratch folder, in order.
pub fn listing(folder: &Folder, within: &str) -> Vec<String> {
    let entries = std::fs::read_dir(folder.path(within)).unwrap();
    let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

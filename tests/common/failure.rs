//! Checks how a command fails.

use crate::common::Folder;

/// It must end with `status`, print nothing, and have each of `parts` in its message.
#[track_caller]
pub fn assert_fails(folder: &Folder, arguments: &str, status: i32, parts: &[&str]) {
    let run = folder.run(arguments);
    let has_all = parts.iter().all(|part| run.stderr.contains(part));
    assert!(
        run.status == status && run.stdout.is_empty() && has_all,
        "expected {status} and {parts:?}, got {}:\n{}",
        run.status,
        run.stderr
    );
}

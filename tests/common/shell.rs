//! Runs the command under a shell, which can limit it or lead its output astray.

use std::process::Command;

use crate::common::{Folder, Run};

/// In `script`, `"$@"` is the command.
pub fn run_in(folder: &Folder, script: &str, arguments: &str) -> Run {
    let mut shell = Command::new("sh");
    shell.args(["-c", script, "sh", env!("CARGO_BIN_EXE_opplace")]);
    folder.finish(shell, arguments)
}

//! The command line: it parses flags and prints, and nothing else. This is no part of the library's API.

mod commands;
mod flags;
mod folder;
mod llvm;
mod output;
mod terminal;
mod values;

use std::process::ExitCode;

use clap::Parser;
use opplace_graph::source::{ErrorKind, remember_inputs};

use self::commands::Command;

/// Runs the command that the process's arguments ask for.
pub fn run() -> ExitCode {
    let command = Command::parse_from(llvm::respelled(std::env::args_os().collect()));
    // With this thread as one of the workers, the data stays in its cache. Failing that, rayon makes its usual pool.
    let _ = rayon::ThreadPoolBuilder::new().use_current_thread().build_global();
    remember_inputs();
    let Err(error) = command.run() else { return ExitCode::SUCCESS };
    output::say(error.coloured());
    ExitCode::from(match error.kind() {
        ErrorKind::Illegal => 1,
        ErrorKind::BadInput => 2,
        _ => 3,
    })
}

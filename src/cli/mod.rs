//! The command line: it parses flags, calls the library and prints.

mod commands;
mod flags;
mod llvm;
mod output;
mod terminal;
mod values;
mod wording;

use std::process::ExitCode;

use clap::Parser;
use opplace::{Error, ErrorKind};

use self::commands::Command;

/// Runs the command that the process's arguments ask for.
pub fn run() -> ExitCode {
    opplace::word_settings(wording::as_flag);
    opplace::protect_inputs();
    let command = Command::parse_from(llvm::respelled(std::env::args_os().collect()));
    // With this thread as one of the workers, the data stays in its cache. Failing that, rayon makes its usual pool.
    let _ = rayon::ThreadPoolBuilder::new().use_current_thread().build_global();
    let Err(error) = command.run() else { return ExitCode::SUCCESS };
    output::say(error.coloured());
    ExitCode::from(match error.kind() {
        ErrorKind::Illegal => 1,
        ErrorKind::BadInput => 2,
        _ => 3,
    })
}

/// An error for flags that do not go together.
fn usage(message: impl Into<String>, help: Option<&str>) -> Error {
    Error::custom(ErrorKind::BadInput, message, help)
}

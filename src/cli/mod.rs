//! The command line: it parses flags, calls the library and prints.

mod commands;
mod flags;
mod llvm;
mod output;
mod terminal;
mod values;
mod wording;

use std::ffi::OsString;

use clap::Parser;
use opplace::{Error, ErrorKind};

use self::commands::Command;
pub use self::terminal::progress_bar;

/// Runs a command line, which starts with the program's name, and gives the exit status.
///
/// `launcher` is the start of a command line that runs this program again, in a process of its own.
pub fn run(launcher: &[OsString], arguments: Vec<OsString>) -> u8 {
    // Address space is otherwise reserved a gibibyte at a time, which fails early under `ulimit -v`. This is in KiB.
    mimalloc::option_set(mimalloc::sys::mi_option_arena_reserve, 32 << 10);
    opplace::word_settings(wording::as_flag);
    opplace::protect_inputs();
    let command = Command::parse_from(llvm::respelled(arguments));
    // With this thread as one of the workers, the data stays in its cache. Failing that, rayon makes its usual pool.
    let _ = rayon::ThreadPoolBuilder::new().use_current_thread().build_global();
    let Err(error) = command.run(launcher) else { return 0 };
    output::say(error.coloured());
    match error.kind() {
        ErrorKind::Illegal => 1,
        ErrorKind::BadInput => 2,
        _ => 3,
    }
}

/// An error for flags that do not go together.
fn usage(message: impl Into<String>, help: Option<&str>) -> Error {
    Error::custom(ErrorKind::BadInput, message, help)
}

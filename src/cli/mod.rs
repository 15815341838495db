//! The command line: it parses flags and prints, and nothing else. This is no part of the library's API.

mod arguments;
mod commands;
mod output;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

use self::arguments::{Arguments, Command};
use crate::source::ErrorKind;

/// Runs the command that the process's arguments ask for.
pub fn run() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Place(arguments) => commands::place(&arguments),
        Command::Annotate(arguments) => commands::annotate(&arguments),
        Command::Verify(arguments) => commands::verify(&arguments),
        Command::Generate(arguments) => commands::generate(&arguments),
        Command::CostModels { name } => commands::cost_models(name.as_deref()),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    // With standard error closed, the status is all that can be said.
    let _ = writeln!(std::io::stderr(), "{error}");
    ExitCode::from(match error.kind() {
        ErrorKind::Illegal => 1,
        ErrorKind::BadInput => 2,
        ErrorKind::NoVerdict => 3,
    })
}

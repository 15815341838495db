//! `opplace completions`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use opplace::Error;

use super::{Command, examples};
use crate::cli::output::print;

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace completions bash > ~/.local/share/bash-completion/completions/opplace",
    "opplace completions fish > ~/.config/fish/completions/opplace.fish",
]))]
pub struct Completions {
    /// The shell that is to read the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(Completions { shell }: &Completions) -> Result<(), Error> {
    // The generator panics if it cannot write, so it is kept away from a pipe.
    let mut script = Vec::new();
    clap_complete::generate(*shell, &mut Command::command(), "opplace", &mut script);
    print(script)
}

//! LLVM's habits, which `opt` and `translate` follow: one dash or two, `-flag=false`, and standard input by default.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Args, CommandFactory};
use opplace::{Costs, Input, Override};

use super::commands::Command;
use super::output::is_standard;
use super::values::change;

/// Makes each boolean flag take `=true` or `=false` too.
pub fn boolean(flag: Arg) -> Arg {
    match flag.get_action() {
        ArgAction::SetTrue => {
            let is_on = flag.get_id() == "inline_subgraphs";
            let flag = flag.action(ArgAction::Set).num_args(0..=1).require_equals(true).default_missing_value("true");
            flag.value_parser(BoolishValueParser::new())
                .default_value(if is_on { "true" } else { "false" })
                .value_name("BOOL")
                .hide_possible_values(true)
                .hide_default_value(!is_on)
        }
        _ => flag,
    }
}

/// Respells the flags of these two commands for clap. What `opt` has no flag for is a pass.
pub fn respelled(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let Some(name) = arguments.get(1).and_then(|name| name.to_str()).filter(|name| ["opt", "translate"].contains(name))
    else {
        return arguments;
    };
    let command = Command::command();
    let takes_passes = name == "opt";
    let flags = command.find_subcommand(name).into_iter().flat_map(clap::Command::get_arguments);
    let known: Vec<&str> =
        flags.flat_map(|flag| flag.get_all_aliases().into_iter().flatten().chain(flag.get_long())).collect();
    for argument in arguments.iter_mut().skip(2).take_while(|argument| *argument != "--") {
        let Some(flag) = argument.to_str().and_then(|text| text.strip_prefix("--").or(text.strip_prefix('-'))) else {
            continue;
        };
        let name = flag.split('=').next().unwrap_or(flag);
        if name.len() > 1 {
            let is_pass = takes_passes && name != "help" && !known.contains(&name);
            *argument = format!("--{}{flag}", if is_pass { "pass=" } else { "" }).into();
        }
    }
    arguments
}

#[derive(Args)]
pub struct Files {
    /// `-` is standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// `-` is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    pub output: PathBuf,
    /// The hardware: a built-in's name or a file [default: tac, cloud-tpu or tfrt, to suit the passes]
    #[arg(short, long)]
    pub cost_model: Option<Costs>,
    /// Override a key of the cost model
    #[arg(long, value_name = "PATH=VALUE", value_parser = change)]
    pub set: Vec<Override>,
}

impl Files {
    pub fn input(&self) -> Input {
        if is_standard(&self.input) { Input::stdin() } else { Input::file(&self.input) }
    }
}

//! The commands. Each has a file with its flags and what it does with them.

mod annotate;
mod bench;
mod calibrate;
mod compare;
mod completions;
mod cost_models;
mod devices;
mod explain;
mod generate;
mod opt;
mod place;
mod schema;
mod split;
mod translate;
mod tune;
mod verify;

use std::ffi::OsString;

use clap::Parser;
use opplace::Error;

/// Places the ops of an ML graph on devices, with a proof of how good the answer is.
#[derive(Parser)]
#[command(name = "opplace", version, after_help = after_help())]
pub enum Command {
    /// Find the best device for each op of a model or a scenario
    Place(place::Place),
    /// Measure a model on each back end, race the best plans against it, and keep the quickest
    Tune(tune::Tune),
    /// Place a model under several cost models, objectives or solvers, side by side
    Compare(compare::Compare),
    /// Say why each op is where it is, what it would cost elsewhere, and what to fix first
    Explain(explain::Explain),
    /// Place a model, and write it as pieces that its runtime can run
    Split(split::Split),
    /// Make a cost model from a runtime's profiles, and from timings of pieces
    Calibrate(calibrate::Calibrate),
    /// List the built-in cost models, or print one
    CostModels(cost_models::CostModels),
    /// Write what each op costs on each device
    Annotate(annotate::Annotate),
    /// Write a scenario of any size from a family of graphs
    Generate(generate::Generate),
    /// Measure how the solvers' time and memory grow with the size of a graph
    Bench(bench::Bench),
    /// One case of `bench`
    #[command(hide = true)]
    Measure(bench::Measure),
    /// Print a JSON Schema, with which an editor checks and completes scenarios or cost models
    Schema(schema::Schema),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::Completions),
    /// For compilers: check a placed MLIR program
    Verify(verify::Verify),
    /// For compilers: run TAC's and TensorFlow's passes on MLIR text, as mlir-opt would; flags take one dash or two
    Opt(opt::Opt),
    /// For compilers: run TAC's whole pipeline on a model, as tac-translate would; flags take one dash or two
    Translate(translate::Translate),
    /// For compilers: show where each TPU cluster of a TensorFlow program compiles and runs
    Devices(devices::Devices),
}

impl Command {
    pub fn run(&self, launcher: &[OsString]) -> Result<(), Error> {
        match self {
            Self::Place(arguments) => place::run(arguments),
            Self::Tune(arguments) => tune::run(arguments),
            Self::Compare(arguments) => compare::run(arguments),
            Self::Explain(arguments) => explain::run(arguments),
            Self::Annotate(arguments) => annotate::run(arguments),
            Self::Verify(arguments) => verify::run(arguments),
            Self::Split(arguments) => split::run(arguments),
            Self::Calibrate(arguments) => calibrate::run(arguments),
            Self::Opt(arguments) => opt::run(arguments),
            Self::Translate(arguments) => translate::run(arguments),
            Self::Devices(arguments) => devices::run(arguments),
            Self::Generate(arguments) => generate::run(arguments),
            Self::Bench(arguments) => bench::run(arguments, launcher),
            Self::Measure(arguments) => bench::measure(arguments),
            Self::CostModels(arguments) => cost_models::run(arguments),
            Self::Schema(arguments) => schema::run(arguments),
            Self::Completions(arguments) => completions::run(arguments),
        }
    }
}

fn after_help() -> String {
    let examples = examples(&[
        "opplace place model.tflite -c phone",
        "opplace tune model.onnx -o tuned",
        "opplace place model.gguf -c rtx-4090",
        "opplace explain model.tflite -c phone",
        "opplace split model.onnx -c server -o pieces",
    ]);
    format!("{examples}\n\nExit status: 0 done, 1 the answer is no, 2 bad input, 3 no verdict.")
}

fn examples(lines: &[&str]) -> String {
    format!("Examples:\n  {}", lines.join("\n  "))
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::Command;
    use crate::cli::llvm::respelled;

    #[test]
    fn every_command_has_examples_that_parse() {
        let root = Command::command();
        for command in root.get_subcommands().filter(|command| !command.is_hide_set()).chain([&root]) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<&str> = help.lines().filter(|line| line.starts_with("  opplace ")).collect();
            assert!(!examples.is_empty(), "`{}` has no example", command.get_name());
            for example in examples {
                let words = example.split_whitespace().take_while(|word| !["&&", ">"].contains(word));
                let parsed =
                    Command::try_parse_from(respelled(words.map(|word| word.replace('\'', "").into()).collect()));
                assert_eq!(parsed.err().map(|error| error.to_string()), None, "{example}");
            }
        }
    }
}

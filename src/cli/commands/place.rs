//! `opplace place`.

use std::path::{Path, PathBuf};

use clap::Args;
use opplace_graph::mlir::{self, PrintOptions};
use opplace_graph::source::{Diagnostic, Error, Fallible};

use super::{examples, has_extension};
use crate::analysis::explain::Explanation;
use crate::cli::flags::Solving;
use crate::cli::output::{file_of, print, print_with, report, write_all};
use crate::cli::values::plain;
use crate::formats::{Syntax, workload};
use crate::goal::{Objective, StatedGoal};
use crate::pipeline::{Annotated, Emit, Placed};
use crate::report;

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace place model.tflite -c phone --html report.html",
    "opplace place model.tflite -c coral --set devices.TPU.max_subgraphs=2 -o placed.mlir",
    "opplace place model.onnx -c server --dim batch=8 --objective throughput --json",
]))]
pub struct Place {
    #[command(flatten)]
    solving: Solving,
    /// Write the split program as MLIR
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The program's form: functions, transfers (with an op for each copy) or tf (as TensorFlow expects it).
    /// Without -o it is printed
    #[arg(long, value_name = "FORM", value_parser = |text: &str| plain(Emit::parse(text)))]
    emit: Option<Emit>,
    /// Keep the data of large constants in the MLIR
    #[arg(long)]
    keep_weights: bool,
    /// Write a page that shows and explains the placement
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the graph for Graphviz
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,
    /// Under energy, also show how it trades off against latency
    #[arg(long)]
    trade_off: bool,
    /// Under makespan, write the schedule as a Chrome trace
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// For a workload, write the answer as its split file
    #[arg(long, value_name = "FILE")]
    split_file: Option<PathBuf>,
}

pub fn run(arguments: &Place) -> Result<(), Error> {
    let solving = &arguments.solving;
    arguments.check_program_path()?;
    let program = Annotated::load(&solving.input.request())?;
    let options = solving.options();
    arguments.check_against(&program.record.goal)?;
    let unsplit = arguments.html.is_some().then(|| program.clone());
    let mut placed = program.place_as(&options, arguments.emit.unwrap_or_default())?;
    if arguments.trade_off {
        placed.add_trade_off(&options);
    }
    let page = unsplit.map(|mut program| {
        program.keep_pins_of(&placed);
        let explanation = Explanation::of(&program, &placed, program.annotation.ops.ids().collect(), &options);
        report::placement_page(&placed, &explanation)
    });
    // The progress line has to go before anything is printed.
    drop(options);
    report(&placed.program.warnings);
    write_all(arguments.outputs(&placed, page))?;
    if solving.json {
        print_with(|out| report::placement_json(&placed, out))?;
    } else if !arguments.prints_program() {
        print(report::summary(&placed))?;
    }
    // The process is about to end, and freeing a large program piece by piece takes a noticeable time.
    std::mem::forget(placed);
    Ok(())
}

impl Place {
    fn program_path(&self) -> Option<&Path> {
        self.output.as_deref().or(self.emit.map(|_| Path::new("-")))
    }

    fn prints_program(&self) -> bool {
        self.program_path().is_some_and(|path| file_of(path).is_none())
    }

    fn check_program_path(&self) -> Fallible<()> {
        let is_other_format =
            |path: &&Path| Syntax::of(path).is_some() || has_extension(path, "tflite") || has_extension(path, "onnx");
        if let Some(path) = self.program_path().filter(is_other_format) {
            let error = Diagnostic::new(format!("`-o` writes MLIR, which `{}` does not sound like", path.display()));
            Err(error.help("name a .mlir file; for JSON, use `--json > FILE`, and for models, `opplace split`"))
        } else if self.solving.json && self.prints_program() {
            Err(Diagnostic::new("the program and the JSON cannot both be printed").help("name a file with `-o`"))
        } else {
            Ok(())
        }
    }

    /// Refuses an output that the goal has nothing for, before any time is spent.
    fn check_against(&self, goal: &StatedGoal) -> Fallible<()> {
        let files = [&self.trace, &self.split_file, &self.html, &self.dot];
        let faults = [
            (self.trade_off && goal.objective != Objective::Energy, "`--trade-off` needs `--objective energy`"),
            (
                self.trace.is_some() && !goal.goal().has_schedule(),
                "`--trace` shows a schedule, which needs `--objective makespan`",
            ),
            (
                self.split_file.is_some() && !goal.is_workload,
                "`--split-file` is for workloads; `--json` saves any placement",
            ),
            (
                files.into_iter().flatten().any(|path| file_of(path).is_none()),
                "`--html`, `--dot`, `--trace` and `--split-file` each need a file",
            ),
        ];
        faults.into_iter().find(|(holds, _)| *holds).map_or(Ok(()), |(_, message)| Err(Diagnostic::new(message)))
    }

    fn outputs(&self, placed: &Placed, page: Option<String>) -> Vec<(&Path, String)> {
        let program = &placed.program;
        let choices = &placed.solution.placement.choices;
        // TensorFlow is to run its form, so that keeps its weights.
        let options = PrintOptions::placed(self.keep_weights || placed.for_tensorflow.is_some());
        let module = placed.for_tensorflow.as_ref().unwrap_or(&program.module);
        let trace = self.trace.as_deref().zip(placed.split.schedule.as_ref());
        let split_file = || workload::write_split(&program.module, &program.annotation, choices);
        let outputs = [
            self.html.as_deref().zip(page),
            self.dot.as_deref().map(|path| (path, report::dot(placed))),
            trace.map(|(path, schedule)| (path, report::chrome_trace(placed, schedule))),
            self.split_file.as_deref().map(|path| (path, split_file())),
            self.program_path().map(|path| (path, mlir::print(module, options))),
        ];
        outputs.into_iter().flatten().collect()
    }
}

//! `opplace place`.

use std::path::{Path, PathBuf};

use clap::Args;
use opplace::{Error, ExportOptions, Extra, Form, Keyword, Plan, Priced, SearchOptions};

use super::examples;
use crate::cli::flags::SolvingFlags;
use crate::cli::output::{is_standard, print, print_with, report, write_all};
use crate::cli::usage;
use crate::cli::values::keyword;

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace place model.tflite -c phone --html report.html",
    "opplace place model.tflite -c coral --set devices.TPU.max_subgraphs=2 -o placed.mlir",
    "opplace place model.onnx -c server --dim batch=8 --objective throughput --json",
    "opplace place model.gguf -c rtx-4090 --context 32768",
]))]
pub struct Place {
    #[command(flatten)]
    solving: SolvingFlags,
    /// Write the split program as MLIR
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[arg(long, value_name = "FORM", value_parser = keyword::<Form>, help = emit_help())]
    emit: Option<Form>,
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

fn emit_help() -> String {
    let mut forms: Vec<String> = Form::all().into_iter().map(Form::describe).collect();
    let last = forms.pop().unwrap_or_default();
    format!("The form of the output: {} or {last}. Without -o it is printed", forms.join(", "))
}

pub fn run(arguments: &Place) -> Result<(), Error> {
    let solving = &arguments.solving;
    arguments.check_program_path()?;
    let priced = solving.input.priced()?;
    arguments.check_outputs(&priced)?;

    let search = solving.search();
    // The placement, the trade-off and the page's explanation get equal shares of a time limit.
    let mut steps_left = 1 + u8::from(arguments.trade_off) + u8::from(arguments.html.is_some());
    let mut plan = priced.place(&search.for_share(1.0 / f64::from(steps_left)))?;
    if arguments.trade_off {
        steps_left -= 1;
        plan = plan.with_trade_off(&search.for_share(1.0 / f64::from(steps_left)))?;
    }
    let outputs = arguments.outputs(&plan, &search)?;
    drop(search);

    report(&plan.warnings());
    write_all(outputs)?;
    if solving.json {
        print_with(|out| plan.write_json(out))?;
    } else if !arguments.prints_program() {
        print(plan.to_string())?;
    }
    // The process is about to end, and freeing a large program piece by piece takes a noticeable time.
    std::mem::forget(plan);
    Ok(())
}

impl Place {
    fn program_path(&self) -> Option<&Path> {
        self.output.as_deref().or(self.emit.map(|_| Path::new("-")))
    }

    fn prints_program(&self) -> bool {
        self.program_path().is_some_and(is_standard)
    }

    fn check_program_path(&self) -> Result<(), Error> {
        let form = self.emit.unwrap_or_default();
        if let Some(path) = self.program_path()
            && form.is_misnamed_by(path)
        {
            let extension = form.extension();
            let message =
                format!("`-o` writes {}, which `{}` does not sound like", extension.to_uppercase(), path.display());
            let help = format!(
                "name a .{extension} file, or another form with `--emit`; for JSON, use `--json > FILE`, and for models, `opplace split`"
            );
            return Err(usage(message, Some(&help)));
        }
        if self.solving.json && self.prints_program() {
            return Err(usage("the program and the JSON cannot both be printed", Some("name a file with `-o`")));
        }
        Ok(())
    }

    /// Refuses an output that cannot be made, before any time is spent.
    fn check_outputs(&self, priced: &Priced) -> Result<(), Error> {
        if self.trade_off {
            priced.check_has(Extra::TradeOff)?;
        }
        if self.trace.is_some() {
            priced.check_has(Extra::Trace)?;
        }
        if self.split_file.is_some() {
            priced.check_has(Extra::SplitFile)?;
        }
        if [&self.trace, &self.split_file, &self.html, &self.dot].into_iter().flatten().any(|path| is_standard(path)) {
            return Err(usage("`--html`, `--dot`, `--trace` and `--split-file` each need a file", None));
        }
        Ok(())
    }

    fn outputs(&self, plan: &Plan, search: &SearchOptions) -> Result<Vec<(&Path, String)>, Error> {
        let mut outputs = Vec::new();
        if let Some(path) = self.html.as_deref() {
            outputs.push((path, plan.explain(&[], search)?.to_html()));
        }
        if let Some(path) = self.dot.as_deref() {
            outputs.push((path, plan.to_dot()));
        }
        if let Some(path) = self.trace.as_deref() {
            outputs.push((path, plan.to_trace()?));
        }
        if let Some(path) = self.split_file.as_deref() {
            outputs.push((path, plan.to_split_file()?));
        }
        if let Some(path) = self.program_path() {
            let options = ExportOptions { keep_weights: self.keep_weights };
            outputs.push((path, plan.export(self.emit.unwrap_or_default(), options)?));
        }
        Ok(outputs)
    }
}

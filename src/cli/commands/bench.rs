//! `opplace bench`, which runs each case in a process of its own so that its peak memory is its own.

use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Args;
use opplace_graph::source::{Diagnostic, Error, ErrorKind};
use opplace_solver::problem::generate::Family;
use opplace_solver::solve::{Options, Solver};

use super::examples;
use crate::analysis::bench::{Measurement, Plan};
use crate::cli::flags::{Goal, Search};
use crate::cli::output::{print, print_with, write_all};
use crate::cli::terminal::StatusLine;
use crate::cli::values::{family, first_pair, op_count, solver};
use crate::pipeline::parse_settings;
use crate::report;

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace bench --families nas --sizes 1e3,1e4 --set devices.TPU.launch=300us --svg growth.svg",
]))]
pub struct Bench {
    /// Any of auto, greedy, milp and heft
    #[arg(long, alias = "solver", value_delimiter = ',', default_value = "auto,greedy", value_parser = solver)]
    solvers: Vec<Solver>,
    /// Any of the families of `generate`
    #[arg(long, alias = "family", value_delimiter = ',', default_value = "transformer,nas,training,tangle", value_parser = family)]
    families: Vec<Family>,
    /// Numbers of ops
    #[arg(long, alias = "ops", value_delimiter = ',', default_value = "1000,10000,100000", value_parser = op_count)]
    sizes: Vec<usize>,
    /// The same seed gives the same graphs
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Override a key of the cost model, as for `generate`
    #[arg(long, value_name = "PATH=VALUE", value_parser = first_pair)]
    set: Vec<[String; 2]>,
    #[command(flatten)]
    search: Search,
    #[command(flatten)]
    goal: Goal,
    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
    /// Write the table as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write a log-log plot of time by size
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

#[derive(Args)]
pub struct Measure {
    scenario: PathBuf,
    #[command(flatten)]
    goal: Goal,
    #[arg(value_parser = solver)]
    solver: Solver,
    #[command(flatten)]
    search: Search,
}

pub fn run(arguments: &Bench) -> Result<(), Error> {
    let Bench { solvers, families, sizes, seed, set, search, goal, json, csv, svg } = arguments;
    let plan = Plan { solvers, families, sizes, seed: *seed, settings: &parse_settings(set)? };
    let line = StatusLine::new();
    let mut done = 0;
    let series = plan.run(|scenario, solver| {
        done += 1;
        line.show(|| format!("case {done} of at most {}", solvers.len() * families.len() * sizes.len()));
        in_new_process(scenario, goal, &search.options(solver))
    });
    drop(line);
    let series = series?;
    let outputs = [(csv, report::bench_csv as fn(&[_]) -> String), (svg, report::bench_svg)];
    write_all(outputs.into_iter().filter_map(|(path, render)| Some((path.as_deref()?, render(&series)))))?;
    Ok(if *json {
        print_with(|out| report::bench_json(&series, out))
    } else {
        print(report::bench_table(&series, goal.objective.unwrap_or_default()).to_string())
    }?)
}

fn in_new_process(scenario: &Path, goal: &Goal, options: &Options) -> Result<Measurement, Error> {
    let failed = |cause: String| {
        Error::new(ErrorKind::NoVerdict, vec![Diagnostic::new(format!("a case of the benchmark failed: {cause}"))])
    };
    let mut command = Command::new(std::env::current_exe().map_err(|cause| failed(cause.to_string()))?);
    command.arg("measure").arg(scenario).arg(Solver::name(options.solver));
    command.args([format!("--gap={}", options.gap), format!("--time-limit={}", options.time_limit.as_secs_f64())]);
    command.args(goal.objective.map(|objective| format!("--objective={}", objective.name())));
    command
        .args(goal.contiguous.then_some("--contiguous"))
        .args(goal.max_latency.map(|limit| format!("--max-latency={limit}")));
    let output = command
        .args(options.work_limit.map(|limit| format!("--work-limit={limit}")))
        .output()
        .map_err(|cause| failed(cause.to_string()))?;
    let message = String::from_utf8_lossy(&output.stderr);
    if output.status.code() == Some(2) {
        return Err(Diagnostic::new(
            message.replacen("error: ", "", 1).replace(&format!("{}: ", scenario.display()), "").trim_end(),
        )
        .into());
    }
    serde_json::from_slice(&output.stdout).map_err(|_| failed(format!("{} {message}", output.status)))
}

pub fn measure(arguments: &Measure) -> Result<(), Error> {
    let measurement =
        Measurement::take(&arguments.goal.request(&arguments.scenario), &arguments.search.options(arguments.solver))?;
    Ok(print_with(|out| Ok(serde_json::to_writer(out, &measurement)?))?)
}

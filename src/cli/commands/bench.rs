//! `opplace bench`, which runs each case in a process of its own so that its peak memory is its own.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Args;
use opplace::{Benchmark, Error, ErrorKind, Family, Override, Pricing, SearchOptions, Solver, Timing};

use super::examples;
use crate::cli::flags::{GoalFlags, SearchFlags};
use crate::cli::output::{print, print_with, write_all};
use crate::cli::terminal::StatusLine;
use crate::cli::usage;
use crate::cli::values::{change, keyword, op_count};

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace bench --families nas --sizes 1e3,1e4 --set devices.TPU.launch=300us --svg growth.svg",
]))]
pub struct Bench {
    /// Any of auto, greedy, milp and heft
    #[arg(long, alias = "solver", value_delimiter = ',', default_value = "auto,greedy", value_parser = keyword::<Solver>)]
    solvers: Vec<Solver>,
    /// Any of the families of `generate`
    #[arg(long, alias = "family", value_delimiter = ',', default_value = "transformer,nas,training,tangle", value_parser = keyword::<Family>)]
    families: Vec<Family>,
    /// Numbers of ops
    #[arg(long, alias = "ops", value_delimiter = ',', default_value = "1000,10000,100000", value_parser = op_count)]
    sizes: Vec<usize>,
    /// The same seed gives the same graphs
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Override a key of the cost model, as for `generate`
    #[arg(long, value_name = "PATH=VALUE", value_parser = change)]
    set: Vec<Override>,
    #[command(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    goal: GoalFlags,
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
    goal: GoalFlags,
    #[arg(value_parser = keyword::<Solver>)]
    solver: Solver,
    #[command(flatten)]
    search: SearchFlags,
}

pub fn run(arguments: &Bench, launcher: &[OsString]) -> Result<(), Error> {
    let benchmark = Benchmark {
        solvers: arguments.solvers.clone(),
        families: arguments.families.clone(),
        sizes: arguments.sizes.clone(),
        seed: arguments.seed,
        set: arguments.set.clone(),
    };
    let most = benchmark.solvers.len() * benchmark.families.len() * benchmark.sizes.len();
    let line = StatusLine::new();
    let mut begun = 0;
    let growth = benchmark.run(|scenario, solver| {
        begun += 1;
        line.show(|| format!("case {begun} of at most {most}"));
        in_new_process(launcher, scenario, &arguments.goal, &arguments.search.with(solver))
    })?;
    drop(line);
    let mut outputs = Vec::new();
    if let Some(path) = &arguments.csv {
        outputs.push((path.as_path(), growth.to_csv()));
    }
    if let Some(path) = &arguments.svg {
        outputs.push((path.as_path(), growth.to_svg()));
    }
    write_all(outputs)?;
    print(if arguments.json { growth.to_json() } else { growth.to_table(arguments.goal.objective.unwrap_or_default()) })
}

fn in_new_process(
    launcher: &[OsString],
    scenario: &Path,
    goal: &GoalFlags,
    search: &SearchOptions,
) -> Result<Timing, Error> {
    let failed =
        |cause: String| Error::custom(ErrorKind::NoVerdict, format!("a case of the benchmark failed: {cause}"), None);
    let mut command = Command::new(&launcher[0]);
    command.args(&launcher[1..]).arg("measure").arg(scenario).arg(search.solver.name());
    command.arg(format!("--gap={}", search.gap));
    command.arg(format!("--time-limit={}", search.time_limit.as_secs_f64()));
    command.arg(format!("--memory-limit={}", search.memory_limit));
    if let Some(limit) = search.work_limit {
        command.arg(format!("--work-limit={limit}"));
    }
    if let Some(objective) = goal.objective {
        command.arg(format!("--objective={}", objective.name()));
    }
    if goal.contiguous {
        command.arg("--contiguous");
    }
    if let Some(limit) = goal.max_latency {
        command.arg(format!("--max-latency={limit}"));
    }
    let output = command.output().map_err(|cause| failed(cause.to_string()))?;
    let message = String::from_utf8_lossy(&output.stderr);
    if output.status.code() == Some(2) {
        // The fault is in the flags, so the scratch file's name would only confuse.
        let message = message.replacen("error: ", "", 1).replace(&format!("{}: ", scenario.display()), "");
        return Err(usage(message.trim_end(), None));
    }
    serde_json::from_slice(&output.stdout).map_err(|_| failed(format!("{} {message}", output.status)))
}

pub fn measure(arguments: &Measure) -> Result<(), Error> {
    let pricing = arguments.goal.added_to(Pricing::default());
    // The limit is for the search alone, so that a large case has as long for it as a small one.
    let search = SearchOptions { deadline: None, ..arguments.search.with(arguments.solver) };
    let timing = Timing::take(&arguments.scenario, &pricing, &search)?;
    print_with(|out| Ok(serde_json::to_writer(out, &timing)?))
}

//! `opplace compare`.

use std::path::PathBuf;

use clap::Args;
use opplace::{Costs, Error, Input, Objective, Override, Pricing, Solver, SweepRange, Variants};

use super::examples;
use crate::cli::flags::{ReadingFlags, SearchFlags};
use crate::cli::output::{is_standard, print, write_all};
use crate::cli::terminal::interrupt_flag;
use crate::cli::usage;
use crate::cli::values::{change, first_pair, keyword, latency, plain};

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace compare model.tflite -c phone -c coral --solver auto,greedy --csv table.csv",
    "opplace compare model.tflite -c coral --sweep links.0.bandwidth=40MB/s..4GB/s --html sweep.html",
]))]
pub struct Compare {
    /// Scenarios, models or workloads
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A built-in's name or a file, once for each [default: each scenario's own]
    #[arg(short, long = "cost-model", value_name = "COST_MODEL")]
    cost_models: Vec<Costs>,
    /// Override a key of every cost model
    #[arg(long, value_name = "PATH=VALUE", value_parser = change)]
    set: Vec<Override>,
    /// Any of latency, energy, makespan and throughput [default: each input's own]
    #[arg(long = "objective", alias = "objectives", value_delimiter = ',', value_parser = keyword::<Objective>)]
    objectives: Vec<Objective>,
    /// Under throughput, ask for stages in a line
    #[arg(long)]
    contiguous: bool,
    /// Under energy, the most that an inference may take
    #[arg(long, value_name = "TIME", value_parser = latency)]
    max_latency: Option<f64>,
    /// Any of auto, greedy, milp and heft
    #[arg(long = "solver", alias = "solvers", value_delimiter = ',', default_value = "auto", value_parser = keyword::<Solver>)]
    solvers: Vec<Solver>,
    /// Also score what `place --json` saved, under every variant
    #[arg(long = "placement", value_name = "FILE")]
    placements: Vec<PathBuf>,
    /// Also vary one figure of the cost model, and find where the best placement changes
    #[arg(long, value_name = "PATH=FROM..TO", value_parser = range)]
    sweep: Option<SweepRange>,
    /// Also find the one placement with the least worst-case regret over the cost models
    #[arg(long)]
    robust: bool,
    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    search: SearchFlags,
    /// Print JSON in place of the tables
    #[arg(long)]
    json: bool,
    /// Write a row for each variant as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write a page with the curves, the regrets and the moved ops
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

fn range(text: &str) -> Result<SweepRange, String> {
    let pair = first_pair(text)?;
    let (from, to) =
        pair.value.split_once("..").ok_or("expected PATH=FROM..TO, as in links.CPU.GPU.bandwidth=1GB/s..16GB/s")?;
    plain(SweepRange::new(&pair.name, from, to))
}

pub fn run(arguments: &Compare) -> Result<(), Error> {
    let printed = [&arguments.csv, &arguments.html].into_iter().flatten().filter(|path| is_standard(path)).count();
    if printed + usize::from(arguments.json) > 1 {
        return Err(usage("only one of the CSV, the page and the JSON can be printed", Some("name a file")));
    }
    let variants = Variants {
        pricing: Pricing {
            set: arguments.set.clone(),
            contiguous: arguments.contiguous,
            max_latency: arguments.max_latency,
            ..arguments.reading.pricing()
        },
        cost_models: arguments.cost_models.clone(),
        objectives: arguments.objectives.clone(),
        solvers: arguments.solvers.clone(),
        placements: arguments.placements.iter().map(Input::file).collect(),
        sweep: arguments.sweep.clone(),
        robust: arguments.robust,
    };
    let inputs: Vec<Input> = arguments.inputs.iter().map(Input::file).collect();
    let mut search = arguments.search.with(Solver::Auto);
    search.observer.interrupt = interrupt_flag();
    let comparison = opplace::compare(&inputs, &variants, &search)?;
    let mut outputs = Vec::new();
    if let Some(path) = &arguments.csv {
        outputs.push((path.as_path(), comparison.to_csv()));
    }
    if let Some(path) = &arguments.html {
        outputs.push((path.as_path(), comparison.to_html()));
    }
    write_all(outputs)?;
    if arguments.json {
        print(comparison.to_json())?;
    } else if printed == 0 {
        print(comparison.to_string())?;
    }
    Ok(())
}

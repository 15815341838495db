//! `opplace compare`, and the variants that its flags stand for.

use std::path::PathBuf;

use clap::Args;
use opplace_graph::source::{Diagnostic, Error};
use opplace_solver::solve::Solver;

use super::examples;
use crate::analysis::compare::{Comparison, Variant};
use crate::analysis::sweep::Range;
use crate::cli::flags::{Reading, Search};
use crate::cli::output::{file_of, print, print_with, write_all};
use crate::cli::values::{first_pair, latency, objective, plain, solver};
use crate::formats::placement::Saved;
use crate::goal::Objective;
use crate::pipeline::Request;
use crate::report;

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
    cost_models: Vec<String>,
    /// Override a key of every cost model
    #[arg(long, value_name = "PATH=VALUE", value_parser = first_pair)]
    set: Vec<[String; 2]>,
    /// Any of latency, energy, makespan and throughput [default: each input's own]
    #[arg(long = "objective", alias = "objectives", value_delimiter = ',', value_parser = objective)]
    objectives: Vec<Objective>,
    /// Under throughput, ask for stages in a line
    #[arg(long)]
    contiguous: bool,
    /// Under energy, the most that an inference may take
    #[arg(long, value_name = "TIME", value_parser = latency)]
    max_latency: Option<f64>,
    /// Any of auto, greedy, milp and heft
    #[arg(long = "solver", alias = "solvers", value_delimiter = ',', default_value = "auto", value_parser = solver)]
    solvers: Vec<Solver>,
    /// Also score what `place --json` saved, under every variant
    #[arg(long = "placement", value_name = "FILE")]
    placements: Vec<PathBuf>,
    /// Also vary one figure of the cost model, and find where the best placement changes
    #[arg(long, value_name = "PATH=FROM..TO", value_parser = range)]
    sweep: Option<Range>,
    /// Also find the one placement with the least worst-case regret over the cost models
    #[arg(long)]
    robust: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    search: Search,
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

fn range(text: &str) -> Result<Range, String> {
    first_pair(text).and_then(|[path, ends]| plain(Range::parse(&path, &ends)))
}

/// Each of the distinct values, or else one `None`.
fn each<T: PartialEq>(values: &[T]) -> Vec<Option<&T>> {
    let distinct = values.iter().enumerate().filter(|(position, value)| !values[..*position].contains(value));
    distinct.map(|(_, value)| Some(value)).chain(values.is_empty().then_some(None)).collect()
}

impl Compare {
    fn variants(&self) -> Vec<Variant> {
        let models = each(&self.cost_models);
        let objectives = each(&self.objectives);
        let solvers = each(&self.solvers);
        let mut variants = Vec::new();
        for input in each(&self.inputs).into_iter().flatten() {
            for (model, objective) in
                objectives.iter().flat_map(|objective| models.iter().map(move |model| (*model, objective.copied())))
            {
                // A condition goes to its own objective. Without that one it goes to all, which refuse it.
                let takes = |owner: Objective| objective == Some(owner) || !self.objectives.contains(&owner);
                let request = Request {
                    input: input.clone(),
                    cost_model: model.cloned(),
                    settings: self.set.clone(),
                    objective,
                    contiguous: self.contiguous && takes(Objective::Throughput),
                    max_latency: self.max_latency.filter(|_| takes(Objective::Energy)),
                    ..self.reading.request()
                };
                for &solver in solvers.iter().copied().flatten() {
                    let parts = [
                        (models.len(), model.map(String::as_str)),
                        (objectives.len(), objective.map(Objective::name)),
                        (solvers.len(), Some(solver.name())),
                    ];
                    let differing: Vec<&str> =
                        parts.into_iter().filter_map(|(count, name)| name.filter(|_| count > 1)).collect();
                    let label = if differing.is_empty() {
                        model.map_or(solver.name(), String::as_str).into()
                    } else {
                        differing.join(", ")
                    };
                    variants.push(Variant { label, request: request.clone(), solver, sweep: self.sweep.clone() });
                }
            }
        }
        variants
    }
}

pub fn run(arguments: &Compare) -> Result<(), Error> {
    let printed =
        [&arguments.csv, &arguments.html].into_iter().flatten().filter(|path| file_of(path).is_none()).count();
    if printed + usize::from(arguments.json) > 1 {
        return Err(Diagnostic::new("only one of the CSV, the page and the JSON can be printed")
            .help("name a file")
            .into());
    } else if arguments.robust && each(&arguments.cost_models).len() < 2 {
        return Err(Diagnostic::new("`--robust` needs two or more cost models").help("give each with `-c`").into());
    }
    let read = |path: &PathBuf| Ok::<_, Error>((path.display().to_string(), Saved::read(path)?));
    let saved = arguments.placements.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let options = arguments.search.options(Solver::Auto);
    let mut comparison = Comparison::run(arguments.variants(), &saved, &options)?;
    if arguments.robust {
        comparison.add_robust(&options);
    }
    let outputs = [
        (&arguments.csv, report::comparison_csv as fn(&Comparison) -> String),
        (&arguments.html, report::comparison_page),
    ];
    write_all(outputs.into_iter().filter_map(|(path, render)| Some((path.as_deref()?, render(&comparison)))))?;
    if arguments.json {
        print_with(|out| report::comparison_json(&comparison, out))?;
    } else if printed == 0 {
        print(report::comparison_text(&comparison))?;
    }
    Ok(())
}

//! Places inputs under several cost models, objectives and solvers, and lays each answer on the other variants.

use std::sync::Mutex;

use opplace_graph::source::{Diagnostic, Error, ErrorKind, Text};
use opplace_solver::solve::{Options, Solver};

use super::robust::{Robust, least_regret};
use super::sweep::{Range, Sweep};
use crate::formats::placement::Saved;
use crate::pipeline::{Annotated, Placed, Request};

pub struct Variant {
    /// What tells it from the other variants of its input.
    pub label: String,
    pub request: Request,
    pub solver: Solver,
    pub sweep: Option<Range>,
}

pub struct Row {
    pub variant: Variant,
    /// As it was before it was split.
    pub program: Annotated,
    /// The placement, or why there is none.
    pub outcome: Result<Placed, String>,
    pub sweep: Option<Sweep>,
}

/// What one placement costs under one variant, or why it is illegal there.
pub struct Regret {
    /// The label of the variant that it was made under, or the name of its file.
    pub plan: String,
    /// By its place among the rows.
    pub under: usize,
    pub cost: Result<f64, String>,
}

pub struct Comparison {
    pub rows: Vec<Row>,
    /// Input by input, and plan by plan.
    pub regrets: Vec<Regret>,
    /// For each input and objective, with its first row, once they have been asked for.
    pub robust: Vec<(usize, Robust)>,
}

impl Comparison {
    /// Bad input in any variant ends the run before a search has begun. The variants of an input stand together.
    pub fn run(variants: Vec<Variant>, saved: &[(String, Saved)], options: &Options) -> Result<Self, Error> {
        let load = |variant: Variant| Ok((Annotated::load(&variant.request)?, variant));
        let loaded = in_parallel(variants, load).into_iter().collect::<Result<Vec<_>, Error>>()?;
        let rows = in_parallel(loaded, |(program, variant)| Row::place(program, variant, options));
        let rows = rows.into_iter().collect::<Result<Vec<Row>, Error>>()?;
        let mut regrets = Vec::new();
        let numbered: Vec<(usize, &Row)> = rows.iter().enumerate().collect();
        for group in numbered.chunk_by(|a, b| a.1.variant.request.input == b.1.variant.request.input) {
            let own = group
                .iter()
                .filter_map(|(_, row)| Some((row.variant.label.clone(), row.outcome.as_ref().ok()?.saved())));
            for (plan, placement) in own.collect::<Vec<_>>().iter().chain(saved) {
                regrets.extend(group.iter().map(|&(under, row)| Regret {
                    plan: plan.clone(),
                    under,
                    cost: row.program.score(placement),
                }));
            }
        }
        Ok(Self { rows, regrets, robust: Vec::new() })
    }

    /// Each such placement also becomes a plan, scored under the variants of its input.
    pub fn add_robust(&mut self, options: &Options) {
        let numbered: Vec<(usize, &Row)> = self.rows.iter().enumerate().collect();
        let key = |row: &Row| (row.variant.request.input.clone(), row.variant.request.objective);
        for group in numbered.chunk_by(|a, b| key(a.1) == key(b.1)) {
            let best = |rows: &[(usize, &Row)]| {
                rows.iter().filter_map(|(_, row)| Some(row.outcome.as_ref().ok()?.solution.cost)).reduce(f64::min)
            };
            let models = group.chunk_by(|a, b| a.1.variant.request.cost_model == b.1.variant.request.cost_model);
            let variants: Vec<_> = models.filter_map(|rows| Some((&rows[0].1.program, best(rows)?))).collect();
            let (first, row) = group[0];
            let Some(robust) = (!variants.is_empty()).then(|| least_regret(&variants, options)) else { continue };
            let label = format!("least regret in {}", row.program.record.goal.objective.name());
            for (plan, _) in robust.best.iter() {
                let same_input =
                    numbered.iter().filter(|(_, other)| other.variant.request.input == row.variant.request.input);
                self.regrets.extend(same_input.map(|&(under, other)| Regret {
                    plan: label.clone(),
                    under,
                    cost: other.program.score(plan),
                }));
            }
            self.robust.push((first, robust));
        }
    }

    /// How much more a placement costs than the variant's own answer, where both exist.
    pub fn excess(&self, regret: &Regret) -> Option<f64> {
        Some(regret.cost.as_ref().ok()? - self.rows[regret.under].outcome.as_ref().ok()?.solution.cost)
    }

    fn answers_for(&self, row: &Row) -> impl Iterator<Item = (&Row, &Placed)> {
        let same_input = self.rows.iter().filter(|other| other.variant.request.input == row.variant.request.input);
        same_input.filter_map(|other| Some((other, other.outcome.as_ref().ok()?)))
    }

    /// Against the first answer for the same input and objective.
    pub fn speed_up(&self, row: &Row) -> Option<f64> {
        let (_, first) =
            self.answers_for(row).find(|(other, _)| other.program.record.goal == row.program.record.goal)?;
        Some(first.solution.cost / row.outcome.as_ref().ok()?.solution.cost).filter(|ratio| ratio.is_finite())
    }

    /// Each op that is on another device than in the first answer for the same input: its name, and the two devices.
    pub fn moves(&self, row: &Row) -> Vec<[Text; 3]> {
        let (Some((_, first)), Ok(own)) = (self.answers_for(row).next(), &row.outcome) else { return Vec::new() };
        row.program.moves([&first.saved(), &own.saved()])
    }
}

impl Row {
    fn place(mut program: Annotated, variant: Variant, options: &Options) -> Result<Self, Error> {
        let options = Options { solver: variant.solver, ..options.clone() };
        let range = variant.sweep.as_ref().filter(|_| variant.solver.suits(program.record.goal.goal()));
        let sweep = range.map(|range| Sweep::run(range, &variant.request, &options)).transpose()?;
        let outcome = match program.clone().place(&options) {
            Err(error) if error.kind() == ErrorKind::BadInput && variant.solver.suits(program.record.goal.goal()) => {
                return Err(error);
            }
            outcome => outcome
                .map_err(|error| error.into_diagnostics().first().map(Diagnostic::in_one_line).unwrap_or_default()),
        };
        for placed in outcome.iter() {
            program.keep_pins_of(placed);
        }
        Ok(Self { variant, program, outcome, sweep })
    }
}

/// Each job gets a pool of its own. In a shared one, a search that waits would take up another job while its clock
/// runs.
fn in_parallel<T: Send, R: Send>(jobs: Vec<T>, run: impl Fn(T) -> R + Sync) -> Vec<R> {
    let workers = rayon::current_num_threads().min(jobs.len()).max(1);
    let threads = rayon::current_num_threads() / workers;
    let jobs = Mutex::new(jobs.into_iter().enumerate());
    let results = Mutex::new(Vec::new());
    let work = || {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .stack_size(8 << 20)
            .build()
            .expect("a thread can be started");
        for (position, job) in std::iter::from_fn(|| jobs.lock().ok()?.next()) {
            let result = pool.install(|| run(job));
            results.lock().expect("no job has panicked").push((position, result));
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..workers {
            _ = scope.spawn(work);
        }
    });
    let mut results = results.into_inner().expect("no job has panicked");
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}

//! Places inputs under several cost models, objectives and solvers, and lays each answer on the other variants.

use std::sync::atomic::{AtomicUsize, Ordering};

use opplace_graph::source::{Diagnostic, Error, ErrorKind, setting};
use opplace_solver::solve::SearchOptions;

use super::parallel::in_parallel;
use super::robust::{Contender, Robust, least_regret};
use super::sweep::{Sweep, SweepRange};
use super::variants::{Variant, Variants, distinct};
use crate::formats::placement::Saved;
use crate::input::Input;
use crate::stages::{Model, Move, Plan, Priced};

/// Shares of the time to a deadline: for all the rows where the least regret is still to be found, and for a row's own
/// plan where its sweep is.
const ROWS_SHARE: f64 = 0.5;
const OWN_SHARE: f64 = 0.2;

/// Inputs placed side by side, with what each answer costs under the other variants. It prints as tables.
pub struct Comparison {
    pub(crate) inputs: Vec<Compared>,
}

/// All that was found for one input.
pub struct Compared {
    pub name: String,
    /// One for each variant. There is at least one.
    pub rows: Vec<Row>,
    /// Placement by placement.
    pub regrets: Vec<Regret>,
    /// For each objective, if they were asked for.
    pub robust: Vec<RobustAnswer>,
    /// Whether the caller had cancelled by the time that all this was found.
    pub was_cancelled: bool,
}

pub struct Row {
    pub variant: Variant,
    pub priced: Priced,
    /// The plan, or why there is none.
    pub outcome: Result<Plan, String>,
    pub sweep: Option<Sweep>,
}

/// What one placement costs under one variant, or why it is illegal there.
pub struct Regret {
    /// The label of the variant that it was made under, or the name of its file.
    pub placement: String,
    /// By its place among the rows.
    pub under: usize,
    pub cost: Result<f64, String>,
}

/// The placement of least regret under one objective.
pub struct RobustAnswer {
    /// The first row of that objective.
    pub row: usize,
    pub found: Robust,
    /// Under every row.
    pub regrets: Vec<Regret>,
}

/// Bad input in any variant ends the run before a search has begun.
pub fn compare(inputs: &[Input], variants: &Variants, search: &SearchOptions) -> Result<Comparison, Error> {
    if inputs.is_empty() {
        return Err(Diagnostic::new("there is no input to compare").into());
    }
    if variants.robust && distinct(&variants.cost_models).len() < 2 {
        let error = Diagnostic::new(format!("`{}` needs two or more cost models", setting("robust")));
        return Err(error.help(format!("give each with `{}`", setting("cost_models"))).into());
    }
    let mut saved = Vec::new();
    for file in &variants.placements {
        saved.push((file.name(), Saved::read(file)?));
    }
    let inputs = distinct(inputs);
    let each = variants.each(search.solver);
    let models = all(in_parallel(inputs.clone(), |input| Model::read(&input, Some(&each[0].pricing))))?;
    let pairs = models.iter().flat_map(|model| each.iter().map(move |variant| (model, variant)));
    let priced =
        all(in_parallel(pairs.collect(), |(model, variant)| Ok((model, variant, model.price(&variant.pricing)?))))?;
    for (.., priced) in &priced {
        priced.check_sizes()?;
        if variants.robust && priced.served.is_some() {
            return Err(priced
                .program
                .source
                .error(format!("a language model takes no `{}`", setting("robust")))
                .into());
        }
    }
    let workers = rayon::current_num_threads();
    let for_rows = search.for_share(if variants.robust { ROWS_SHARE } else { 1.0 });
    let rows_left = AtomicUsize::new(priced.len());
    let rows = all(in_parallel(priced, |(model, variant, priced)| {
        let turns_left = rows_left.fetch_sub(1, Ordering::Relaxed).div_ceil(workers);
        Row::place(model, variant, priced, variants.sweep.as_ref(), &for_rows.for_share(1.0 / turns_left as f64))
    }))?;
    let mut rows = rows.into_iter();
    let mut comparison = Comparison { inputs: Vec::new() };
    for (place, input) in inputs.iter().enumerate() {
        let rows = rows.by_ref().take(each.len()).collect();
        let mut compared =
            Compared { name: input.name(), rows, regrets: Vec::new(), robust: Vec::new(), was_cancelled: false };
        compared.regrets = compared.all_regrets(&saved);
        if variants.robust {
            compared.robust = compared.robust_answers(&search.for_share(1.0 / (inputs.len() - place) as f64));
        }
        compared.was_cancelled = search.observer.interrupt.load(Ordering::Relaxed);
        comparison.inputs.push(compared);
    }
    Ok(comparison)
}

/// The values, or the first error.
fn all<T>(results: Vec<Result<T, Error>>) -> Result<Vec<T>, Error> {
    results.into_iter().collect()
}

impl Compared {
    /// Those of each row's own placement, and then those of the `saved` ones.
    fn all_regrets(&self, saved: &[(String, Saved)]) -> Vec<Regret> {
        let mut regrets = Vec::new();
        for row in &self.rows {
            if let Some(plan) = row.plan() {
                regrets.extend(self.regrets_of(&row.variant.label, &plan.saved()));
            }
        }
        for (name, placement) in saved {
            regrets.extend(self.regrets_of(name, placement));
        }
        regrets
    }

    fn regrets_of(&self, name: &str, placement: &Saved) -> Vec<Regret> {
        let regret = |(under, row): (usize, &Row)| Regret {
            placement: name.to_owned(),
            under,
            cost: row.priced.score(placement),
        };
        self.rows.iter().enumerate().map(regret).collect()
    }

    fn robust_answers(&self, search: &SearchOptions) -> Vec<RobustAnswer> {
        let mut answers = Vec::new();
        let mut first_row = 0;
        for rows in self.rows.chunk_by(|a, b| a.variant.pricing.objective == b.variant.pricing.objective) {
            // Each cost model, with the least that any solver found under it.
            let mut contenders = Vec::new();
            for alike in rows.chunk_by(|a, b| a.variant.pricing.cost_model == b.variant.pricing.cost_model) {
                let costs = alike.iter().filter_map(Row::plan).map(|plan| plan.solution.cost);
                if let Some(best) = costs.reduce(f64::min) {
                    contenders.push(Contender { priced: &alike[0].priced, best });
                }
            }
            if !contenders.is_empty() {
                let found = least_regret(
                    &contenders,
                    &search.for_share(rows.len() as f64 / (self.rows.len() - first_row) as f64),
                );
                let name = format!("least regret in {}", rows[0].priced.record.goal.objective.name());
                let regrets = found.best.as_ref().map(|(placement, _)| self.regrets_of(&name, placement));
                answers.push(RobustAnswer { row: first_row, found, regrets: regrets.unwrap_or_default() });
            }
            first_row += rows.len();
        }
        answers
    }

    /// How much more a placement costs than the variant's own answer, where both exist.
    pub fn excess(&self, regret: &Regret) -> Option<f64> {
        Some(regret.cost.as_ref().ok()? - self.rows[regret.under].plan()?.solution.cost)
    }

    /// Against the first answer for the same goal.
    pub fn speed_up(&self, row: &Row) -> Option<f64> {
        let mut plans = self.rows.iter().filter_map(Row::plan);
        let first = plans.find(|plan| plan.priced.record.goal == row.priced.record.goal)?;
        Some(first.solution.cost / row.plan()?.solution.cost).filter(|ratio| ratio.is_finite())
    }

    /// Each op that is on another device than in the first answer.
    pub fn moves(&self, row: &Row) -> Vec<Move> {
        match (self.rows.iter().find_map(Row::plan), row.plan()) {
            (Some(first), Some(own)) => row.priced.moves(&first.saved(), &own.saved()),
            _ => Vec::new(),
        }
    }
}

impl Row {
    /// A solver that does not suit the goal only leaves its own row without a plan.
    fn place(
        model: &Model,
        variant: &Variant,
        priced: Priced,
        range: Option<&SweepRange>,
        search: &SearchOptions,
    ) -> Result<Self, Error> {
        let search = SearchOptions { solver: variant.solver, ..search.clone() };
        let is_suited = variant.solver.suits(priced.problem().goal);
        let range = range.filter(|_| is_suited);
        let placed = priced.place(&search.for_share(if range.is_some() { OWN_SHARE } else { 1.0 }));
        let sweep = range.map(|range| Sweep::run(range, model, &variant.pricing, &search)).transpose()?;
        let variant = variant.clone();
        match placed {
            Ok(plan) => Ok(Self { variant, priced: plan.priced.clone(), outcome: Ok(plan), sweep }),
            Err(error) if error.kind() == ErrorKind::BadInput && is_suited => Err(error),
            Err(error) => {
                let reason = error.into_diagnostics().first().map(Diagnostic::in_one_line).unwrap_or_default();
                Ok(Self { variant, priced, outcome: Err(reason), sweep })
            }
        }
    }

    pub fn plan(&self) -> Option<&Plan> {
        self.outcome.as_ref().ok()
    }
}

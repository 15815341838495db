//! One function for each command.

use std::path::PathBuf;
use std::time::Duration;

use opplace::{
    Checks, DeviceProfile, Error, Extra, Input, Keyword, Measurements, Model, Priced, SplitOptions, SweepRange, Syntax,
    TuneOptions, Variants,
};
use pyo3::prelude::*;

use crate::cli::progress_bar;
use crate::requests::{CostModel, Settings, Source, Tuned, Varied};
use crate::results::{Calibration, Comparison, Explanation, Plan, Tuning};
use crate::worker::{run, run_with_grace};

/// An interrupted tuning gets this long to write a large model.
const TIME_TO_WRITE: Duration = Duration::from_secs(120);

fn priced(input: &Input, settings: &Settings) -> Result<Priced, Error> {
    let pricing = settings.pricing()?;
    Model::read(input, Some(&pricing))?.into_priced(&pricing)
}

fn keywords<K: Keyword>(words: &[String]) -> Result<Vec<K>, Error> {
    words.iter().map(|word| K::parse(word)).collect()
}

#[pyfunction]
pub fn place(py: Python, model: Source, settings: Settings, trade_off: bool, keep_weights: bool) -> PyResult<Plan> {
    run(py, move |observer| {
        // A plan may outlive its file, which its user is free to write again.
        let input = if keep_weights { model.input().read_whole() } else { model.input() };
        let priced = priced(&input, &settings)?;
        if trade_off {
            priced.check_has(Extra::TradeOff)?;
        }
        let search = settings.search(observer)?;
        let plan = priced.place(&search.for_share(if trade_off { 0.5 } else { 1.0 }))?;
        Ok(Plan::new(if trade_off { plan.with_trade_off(&search)? } else { plan }, keep_weights))
    })
}

#[pyfunction]
pub fn explain(py: Python, model: Source, settings: Settings, ops: Vec<String>) -> PyResult<(Plan, Explanation)> {
    run(py, move |observer| {
        let priced = priced(&model.input(), &settings)?;
        priced.check_names(&ops)?;
        let search = settings.search(observer)?;
        let plan = priced.place(&search.for_share(0.5))?;
        let explanation = plan.explain(&ops, &search)?;
        Ok((Plan::new(plan, false), Explanation::new(explanation)))
    })
}

#[pyfunction]
pub fn annotate(py: Python, model: Source, settings: Settings) -> PyResult<String> {
    run(py, move |_| priced(&model.input(), &settings)?.to_scenario(Syntax::Yaml))
}

#[pyfunction]
pub fn compare(py: Python, models: Vec<Source>, settings: Settings, varied: Varied) -> PyResult<Comparison> {
    run(py, move |observer| {
        let variants = Variants {
            pricing: settings.pricing()?,
            cost_models: varied.cost_models.iter().map(CostModel::costs).collect(),
            objectives: keywords(&varied.objectives)?,
            solvers: keywords(&varied.solvers)?,
            placements: varied.placements.iter().map(Source::input).collect(),
            sweep: varied.sweep.map(|(path, from, to)| SweepRange::new(&path, &from, &to)).transpose()?,
            robust: varied.robust,
        };
        let inputs: Vec<Input> = models.iter().map(Source::input).collect();
        Ok(Comparison::new(opplace::compare(&inputs, &variants, &settings.search(observer)?)?))
    })
}

/// Gives the findings as JSON, and the verdict in words.
#[pyfunction]
pub fn verify(py: Python, placed: Source, settings: Settings, original: Option<Source>) -> PyResult<(String, String)> {
    run(py, move |_| {
        let pricing = settings.pricing()?;
        let original = original.as_ref().map(Source::input);
        let checks = Checks { cost_model: pricing.cost_model, set: pricing.set, original };
        let verdict = opplace::verify(&placed.input(), &checks)?;
        Ok((verdict.to_json(), verdict.approval().unwrap_or_else(|findings| findings.to_string())))
    })
}

/// Gives the plan that the pieces follow, and their summary.
#[pyfunction]
pub fn split(
    py: Python,
    model: Source,
    settings: Settings,
    folder: PathBuf,
    signature: Option<String>,
    fixed_shapes: bool,
) -> PyResult<(Plan, String)> {
    run(py, move |observer| {
        let pricing = settings.pricing()?;
        // The weights are needed only after the search, by when the file may have changed.
        let model = Model::read(&model.input().read_whole(), Some(&pricing))?;
        let search = settings.search(observer)?;
        let pieces = model.split(&pricing, &SplitOptions { signature, fixed_shapes }, &search)?;
        pieces.write_unless(&folder, &search.observer.interrupt)?;
        Ok((Plan::new(pieces.plan().clone(), false), pieces.summary(&folder)))
    })
}

/// Ctrl-C lets it write the best plan so far, and is then raised.
#[pyfunction]
pub fn tune(py: Python, model: Option<Source>, settings: Settings, folder: PathBuf, how: Tuned) -> PyResult<Tuning> {
    run_with_grace(py, TIME_TO_WRITE, move |observer| {
        let options = TuneOptions { interrupt: observer.interrupt, on_step: Some(progress_bar()), ..how.options() };
        let input = model.as_ref().map(Source::input);
        Ok(Tuning::new(&opplace::tune(input.as_ref(), &settings.pricing()?, &options, &folder)?))
    })
}

#[pyfunction]
pub fn calibrate(
    py: Python,
    model: Source,
    settings: Settings,
    profiles: Vec<(String, PathBuf)>,
    timings: Vec<PathBuf>,
) -> PyResult<Calibration> {
    run(py, move |_| {
        let profiles = profiles.into_iter().map(|(device, file)| DeviceProfile { device, file }).collect();
        let measurements = Measurements { profiles, timings };
        Ok(Calibration::new(opplace::calibrate(&model.input(), &settings.pricing()?, &measurements)?))
    })
}

#[pyfunction]
pub fn built_in_cost_model(py: Python, name: String) -> PyResult<String> {
    run(py, move |_| opplace::named_cost_model(&name))
}

/// Writes a file whole or not at all.
#[pyfunction]
pub fn write_file(py: Python, path: PathBuf, text: String) -> PyResult<()> {
    run(py, move |_| opplace::write_files(&[(&path, text)]))
}

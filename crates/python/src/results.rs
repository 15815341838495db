//! Handles on the library's results, which give them as text.

use std::path::PathBuf;
use std::sync::Arc;

use opplace::{Error, ExportOptions, Form, Keyword, Message};
use pyo3::prelude::*;

use crate::requests::Settings;
use crate::worker::run;

/// Asks something of a result. Even a report may use several threads, or take long.
fn ask<R: Send + Sync + 'static>(
    py: Python,
    result: &Arc<R>,
    question: impl FnOnce(&R) -> Result<String, Error> + Send + 'static,
) -> PyResult<String> {
    let result = Arc::clone(result);
    run(py, move |_| question(&result))
}

fn texts(messages: &[Message]) -> Vec<String> {
    messages.iter().map(Message::to_string).collect()
}

#[pyclass(frozen, module = "opplace._native")]
pub struct Plan {
    inner: Arc<opplace::Plan>,
    /// Whether the weights are in memory. Otherwise they are in a file that may have changed, and are never read.
    has_weights: bool,
    #[pyo3(get)]
    cost: f64,
    #[pyo3(get)]
    lower_bound: f64,
    #[pyo3(get)]
    optimal: bool,
    #[pyo3(get)]
    warnings: Vec<String>,
}

impl Plan {
    pub fn new(plan: opplace::Plan, has_weights: bool) -> Self {
        Self {
            has_weights,
            cost: plan.cost(),
            lower_bound: plan.lower_bound(),
            optimal: plan.is_optimal(),
            warnings: texts(&plan.warnings()),
            inner: Arc::new(plan),
        }
    }
}

#[pymethods]
impl Plan {
    fn to_text(&self, py: Python) -> PyResult<String> {
        ask(py, &self.inner, |plan| Ok(plan.to_string()))
    }

    fn to_json(&self, py: Python) -> PyResult<String> {
        ask(py, &self.inner, |plan| Ok(plan.to_json()))
    }

    fn to_mlir(&self, py: Python, form: String) -> PyResult<String> {
        let options = ExportOptions { keep_weights: self.has_weights };
        ask(py, &self.inner, move |plan| plan.export(Form::parse(&form)?, options))
    }

    fn to_dot(&self, py: Python) -> PyResult<String> {
        ask(py, &self.inner, |plan| Ok(plan.to_dot()))
    }

    fn to_trace(&self, py: Python) -> PyResult<String> {
        ask(py, &self.inner, opplace::Plan::to_trace)
    }

    fn to_split_file(&self, py: Python) -> PyResult<String> {
        ask(py, &self.inner, opplace::Plan::to_split_file)
    }

    fn explain(&self, py: Python, settings: Settings, ops: Vec<String>) -> PyResult<Explanation> {
        let plan = Arc::clone(&self.inner);
        run(py, move |observer| Ok(Explanation::new(plan.explain(&ops, &settings.search(observer)?)?)))
    }
}

#[pyclass(frozen, module = "opplace._native")]
pub struct Explanation(Arc<opplace::Explanation>);

impl Explanation {
    pub fn new(explanation: opplace::Explanation) -> Self {
        Self(Arc::new(explanation))
    }
}

#[pymethods]
impl Explanation {
    fn to_text(&self, py: Python) -> PyResult<String> {
        ask(py, &self.0, |explanation| Ok(explanation.to_string()))
    }

    fn to_json(&self, py: Python) -> PyResult<String> {
        ask(py, &self.0, |explanation| Ok(explanation.to_json()))
    }

    fn to_html(&self, py: Python) -> PyResult<String> {
        ask(py, &self.0, |explanation| Ok(explanation.to_html()))
    }
}

#[pyclass(frozen, module = "opplace._native")]
pub struct Comparison(Arc<opplace::Comparison>);

impl Comparison {
    pub fn new(comparison: opplace::Comparison) -> Self {
        Self(Arc::new(comparison))
    }
}

#[pymethods]
impl Comparison {
    fn to_text(&self, py: Python) -> PyResult<String> {
        ask(py, &self.0, |comparison| Ok(comparison.to_string()))
    }

    fn to_json(&self, py: Python) -> PyResult<String> {
        ask(py, &self.0, |comparison| Ok(comparison.to_json()))
    }

    fn to_csv(&self, py: Python) -> PyResult<String> {
        ask(py, &self.0, |comparison| Ok(comparison.to_csv()))
    }

    fn to_html(&self, py: Python) -> PyResult<String> {
        ask(py, &self.0, |comparison| Ok(comparison.to_html()))
    }

    /// One for each variant, or none where it has no placement.
    fn plans(&self, py: Python) -> PyResult<Vec<Option<Plan>>> {
        let comparison = Arc::clone(&self.0);
        run(py, move |_| Ok(comparison.plans().map(|(_, plan)| Some(Plan::new(plan.ok()?.clone(), false))).collect()))
    }
}

#[pyclass(frozen, module = "opplace._native")]
pub struct Calibration {
    inner: Arc<opplace::Calibration>,
    #[pyo3(get)]
    warnings: Vec<String>,
}

impl Calibration {
    pub fn new(calibration: opplace::Calibration) -> Self {
        Self { warnings: texts(&calibration.warnings()), inner: Arc::new(calibration) }
    }
}

#[pymethods]
impl Calibration {
    fn to_text(&self, py: Python) -> PyResult<String> {
        ask(py, &self.inner, |calibration| Ok(calibration.to_string()))
    }

    fn cost_model_for(&self, py: Python, path: PathBuf) -> PyResult<String> {
        ask(py, &self.inner, move |calibration| Ok(calibration.cost_model_for(&path)))
    }
}

#[pyclass(frozen, module = "opplace._native")]
pub struct Tuning {
    plan: Option<opplace::Plan>,
    #[pyo3(get)]
    text: String,
    #[pyo3(get)]
    json: String,
    #[pyo3(get)]
    html: String,
}

impl Tuning {
    pub fn new(tuning: &opplace::Tuning) -> Self {
        Self { plan: tuning.plan().cloned(), text: tuning.to_string(), json: tuning.to_json(), html: tuning.to_html() }
    }
}

#[pymethods]
impl Tuning {
    fn plan(&self) -> Option<Plan> {
        self.plan.clone().map(|plan| Plan::new(plan, false))
    }
}

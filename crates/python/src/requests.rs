//! The arguments of calls, as `python/opplace/_arguments.py` has checked them, and the library's settings for each.

use std::path::PathBuf;
use std::time::Duration;

use opplace::{
    Assumption, AssumptionKind, Costs, DeviceBackend, Error, Input, Keyword, Objective, Observer, Override, Pricing,
    Request, SearchOptions, Solver, SplitOptions, TuneOptions, parse_time,
};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

/// A file, or bytes that stand for one.
#[derive(FromPyObject)]
pub struct Source {
    path: PathBuf,
    data: Option<PyBackedBytes>,
}

impl Source {
    pub fn input(&self) -> Input {
        match &self.data {
            Some(data) => Input::bytes(&self.path, &data[..]),
            None => Input::file(&self.path),
        }
    }
}

#[derive(FromPyObject)]
pub struct CostModel {
    text: String,
    /// Whether the text is only a built-in's name or a path.
    is_name: bool,
}

impl CostModel {
    pub fn costs(&self) -> Costs {
        if self.is_name { Costs::Named(self.text.clone()) } else { Costs::Text(self.text.clone()) }
    }
}

#[derive(FromPyObject)]
pub struct Settings {
    cost_model: Option<CostModel>,
    set: Vec<(String, String)>,
    dims: Vec<(String, String)>,
    shapes: Vec<(String, String)>,
    trips: Vec<(String, String)>,
    probabilities: Vec<(String, String)>,
    shapes_from: Option<PathBuf>,
    pin_given: bool,
    soft_placement: bool,
    partial: bool,
    context: Option<u64>,
    prompt: Option<u64>,
    generate: Option<u64>,
    micro_batch: Option<u64>,
    cache_type: Option<String>,
    objective: Option<String>,
    contiguous: bool,
    max_latency: Option<String>,
    solver: Option<String>,
    gap: Option<f64>,
    time_limit: Option<f64>,
    work_limit: Option<u64>,
    memory_limit: Option<usize>,
}

impl Settings {
    pub fn pricing(&self) -> Result<Pricing, Error> {
        let mut assume = Vec::new();
        for (kind, pairs) in [
            (AssumptionKind::Dim, &self.dims),
            (AssumptionKind::Shape, &self.shapes),
            (AssumptionKind::Trips, &self.trips),
            (AssumptionKind::Probability, &self.probabilities),
        ] {
            assume.extend(pairs.iter().map(|(name, value)| Assumption::new(kind, name, value)));
        }
        Ok(Pricing {
            cost_model: self.cost_model.as_ref().map(CostModel::costs),
            set: self.set.iter().map(|(path, value)| Override::new(path, value)).collect(),
            objective: self.objective.as_deref().map(Objective::parse).transpose()?,
            contiguous: self.contiguous,
            max_latency: self.max_latency.as_deref().map(parse_time).transpose()?,
            assume,
            shapes_from: self.shapes_from.clone(),
            pin_given: self.pin_given,
            soft_placement: self.soft_placement,
            partial: self.partial,
            request: Request {
                context: self.context,
                prompt: self.prompt,
                generate: self.generate,
                micro_batch: self.micro_batch,
                cache_type: self.cache_type.clone(),
            },
        })
    }

    /// A time limit counts from now.
    pub fn search(&self, observer: Observer) -> Result<SearchOptions, Error> {
        let default = SearchOptions::default();
        let search = SearchOptions {
            solver: self.solver.as_deref().map(Solver::parse).transpose()?.unwrap_or(default.solver),
            gap: self.gap.unwrap_or(default.gap),
            work_limit: self.work_limit,
            memory_limit: self.memory_limit.unwrap_or(default.memory_limit),
            observer,
            ..default
        };
        Ok(match self.time_limit {
            Some(limit) => search.within(duration(limit)),
            None => search,
        })
    }
}

/// What `compare` varies.
#[derive(FromPyObject)]
pub struct Varied {
    pub cost_models: Vec<CostModel>,
    pub objectives: Vec<String>,
    pub solvers: Vec<String>,
    pub placements: Vec<Source>,
    /// The path, and the two ends.
    pub sweep: Option<(String, String, String)>,
    pub robust: bool,
}

/// What is particular to `tune`.
#[derive(FromPyObject)]
pub struct Tuned {
    on: Vec<(String, String)>,
    inputs: Option<PathBuf>,
    budget: Option<f64>,
    python: PathBuf,
    fresh: bool,
    runtime_flags: Vec<String>,
    signature: Option<String>,
    fixed_shapes: bool,
}

impl Tuned {
    pub fn options(self) -> TuneOptions {
        TuneOptions {
            on: self.on.into_iter().map(|(device, backend)| DeviceBackend { device, backend }).collect(),
            inputs: self.inputs,
            budget: self.budget.map(duration),
            python: Some(self.python),
            fresh: self.fresh,
            runtime_flags: self.runtime_flags,
            split: SplitOptions { signature: self.signature, fixed_shapes: self.fixed_shapes },
            ..TuneOptions::default()
        }
    }
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}

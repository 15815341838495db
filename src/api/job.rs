//! The three stages in one call.

use std::path::PathBuf;
use std::time::Duration;

use opplace_graph::source::Error;

use crate::{Assumption, AssumptionKind, Input, Keyword, Model, Objective, Override, Plan, Pricing, SearchOptions};

/// What a [`Job`] gives.
pub type Placed = Plan;

/// A placement to be made. Its methods mean what the flags of `opplace place` do.
///
/// What would it cost to do without the accelerator?
///
/// ```
/// use opplace::{ErrorKind, Job};
///
/// let job = Job::new("scenarios/mobilenet_v2.yaml");
/// let without = job.clone().set("devices.TPU.max_subgraphs", "0").place()?;
/// assert!(without.cost() > job.place()?.cost());
///
/// let error = job.set("devices.TPU.memory", "8 ms").place().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::BadInput);
/// # Ok::<(), opplace::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Job {
    input: Input,
    pricing: Pricing,
    objective: Option<String>,
    search: SearchOptions,
    time_limit: Option<Duration>,
}

impl Job {
    /// Starts from a scenario or a model file.
    pub fn new(input: impl Into<PathBuf>) -> Self {
        Self {
            input: Input::file(input),
            pricing: Pricing::default(),
            objective: None,
            search: SearchOptions::default(),
            time_limit: None,
        }
    }

    /// Uses a built-in cost model or a file, in place of any that the scenario names.
    pub fn cost_model(mut self, name_or_path: &str) -> Self {
        self.pricing.cost_model = Some(name_or_path.into());
        self
    }

    /// Overrides one key of the cost model, such as `devices.GPU.memory` with `2 GiB`.
    pub fn set(mut self, path: &str, value: &str) -> Self {
        self.pricing.set.push(Override::new(path, value));
        self
    }

    /// Minimises `latency`, `energy`, `makespan` or `throughput`, in place of what the scenario names.
    pub fn objective(mut self, name: &str) -> Self {
        self.objective = Some(name.to_owned());
        self
    }

    /// Under throughput, asks for stages in a line.
    pub fn contiguous(mut self) -> Self {
        self.pricing.contiguous = true;
        self
    }

    /// Under energy, limits how long an inference may take.
    pub fn max_latency(mut self, limit: Duration) -> Self {
        self.pricing.max_latency = Some(limit.as_secs_f64() * 1e6);
        self
    }

    /// Binds an open dimension of an input: `batch`, or `INPUT:AXIS`.
    pub fn dim(mut self, name: &str, size: u64) -> Self {
        self.pricing.assume.push(Assumption::new(AssumptionKind::Dim, name, size));
        self
    }

    /// Lets a search stop within this share of the optimum. The default is 0.001.
    pub fn gap(mut self, gap: f64) -> Self {
        self.search.gap = gap;
        self
    }

    /// Ends the job this long after the model has been read, with the best answer so far. Without it, each search has
    /// ten seconds.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = Some(limit);
        self
    }

    /// Reads, prices, solves and verifies.
    pub fn place(&self) -> Result<Placed, Error> {
        let objective = self.objective.as_deref().map(Objective::parse).transpose()?;
        let pricing = Pricing { objective, ..self.pricing.clone() };
        let priced = Model::read(&self.input, Some(&pricing))?.into_priced(&pricing)?;
        match self.time_limit {
            Some(limit) => priced.place(&self.search.clone().within(limit)),
            None => priced.place(&self.search),
        }
    }
}

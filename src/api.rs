//! The library's front door.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use opplace_graph::mlir::{self, PrintOptions};
use opplace_graph::source::{Diagnostic, Error};
use opplace_solver::solve::{Options, Stop};

use crate::goal::Objective;
use crate::pipeline::{self, Annotated, Request};
use crate::report;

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
    request: Request,
    objective: Option<String>,
    options: Options,
}

impl Job {
    /// Starts from a scenario or a model file.
    pub fn new(input: impl Into<PathBuf>) -> Self {
        Self {
            request: Request { input: input.into(), ..Request::default() },
            objective: None,
            options: Options::default(),
        }
    }

    /// Uses a built-in cost model or a file, in place of any that the scenario names.
    pub fn cost_model(mut self, name_or_path: &str) -> Self {
        self.request.cost_model = Some(name_or_path.to_owned());
        self
    }

    /// Overrides one key of the cost model, such as `devices.GPU.memory` with `2 GiB`.
    pub fn set(mut self, path: &str, value: &str) -> Self {
        self.request.settings.push([path.to_owned(), value.to_owned()]);
        self
    }

    /// Minimises `latency`, `energy`, `makespan` or `throughput`, in place of what the scenario names.
    pub fn objective(mut self, name: &str) -> Self {
        self.objective = Some(name.to_owned());
        self
    }

    /// Under throughput, asks for stages in a line.
    pub fn contiguous(mut self) -> Self {
        self.request.contiguous = true;
        self
    }

    /// Under energy, limits how long an inference may take.
    pub fn max_latency(mut self, limit: Duration) -> Self {
        self.request.max_latency = Some(limit.as_secs_f64() * 1e6);
        self
    }

    /// Binds an open dimension of an input: `batch`, or `INPUT:AXIS`.
    pub fn dim(mut self, name: &str, size: u64) -> Self {
        self.request.assumptions.push(["dim".to_owned(), name.to_owned(), size.to_string()]);
        self
    }

    /// Lets a search stop within this share of the optimum. The default is 0.001.
    pub fn gap(mut self, gap: f64) -> Self {
        self.options.gap = gap;
        self
    }

    /// Ends a search after this long, with the best answer so far. The default is ten seconds.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.options.time_limit = limit;
        self
    }

    /// Loads, annotates, solves, splits and verifies.
    pub fn place(&self) -> Result<Placed, Error> {
        if !(0.0..=1.0).contains(&self.options.gap) {
            return Err(Diagnostic::new(format!("the gap is {}, but must be from 0 to 1", self.options.gap)).into());
        }
        let objective = self.objective.as_deref().map(Objective::parse).transpose()?;
        Annotated::load(&Request { objective, ..self.request.clone() })?.place(&self.options).map(Placed)
    }
}

/// A verified placement. It prints as the summary of `opplace place`.
pub struct Placed(pipeline::Placed);

impl Placed {
    /// The predicted value of the objective, in microseconds or microjoules.
    pub fn cost(&self) -> f64 {
        self.0.solution.cost
    }

    /// No legal placement costs less than this.
    pub fn lower_bound(&self) -> f64 {
        self.0.solution.lower_bound
    }

    /// Whether the bound meets the cost.
    pub fn is_optimal(&self) -> bool {
        self.0.solution.stop == Stop::Optimal
    }

    /// The device of the compute op with this name.
    pub fn device_of(&self, op: &str) -> Option<&str> {
        let program = &self.0.program;
        let (index, _) = program.annotation.ops.entries().find(|(_, each)| program.module[**each].name() == op)?;
        Some(&program.model.machine.devices[self.0.solution.placement.choices[index].device].name)
    }

    /// What `opplace place --json` prints.
    pub fn to_json(&self) -> String {
        let mut bytes = Vec::new();
        report::placement_json(&self.0, &mut bytes).expect("writing to memory cannot fail");
        String::from_utf8(bytes).expect("JSON is UTF-8")
    }

    /// The split program, as `opplace place -o` writes it.
    pub fn to_mlir(&self) -> String {
        mlir::print(&self.0.program.module, PrintOptions::placed(false))
    }
}

impl fmt::Display for Placed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&report::summary(&self.0))
    }
}

impl fmt::Debug for Placed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Placed")
            .field("cost", &self.cost())
            .field("lower_bound", &self.lower_bound())
            .finish_non_exhaustive()
    }
}

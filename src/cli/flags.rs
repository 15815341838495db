//! The groups of flags that several commands share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use opplace_solver::solve::{Options, Solver};

use super::terminal;
use super::values::{count, duration, first_pair, last_pair, latency, objective, share, solver};
use crate::goal::Objective;
use crate::pipeline::Request;

#[derive(Args)]
pub struct Input {
    /// A scenario (.yaml, .json), a model (.tflite, .onnx, .mlir) or a workload (.json)
    pub input: PathBuf,
    #[command(flatten)]
    pub costs: Costs,
    #[command(flatten)]
    pub goal: Goal,
    #[command(flatten)]
    reading: Reading,
}

impl Input {
    pub fn request(&self) -> Request {
        let Request { input, objective, contiguous, max_latency, .. } = self.goal.request(&self.input);
        let cost_model = self.costs.cost_model.clone();
        let settings = self.costs.set.clone();
        Request { input, objective, contiguous, max_latency, cost_model, settings, ..self.reading.request() }
    }
}

/// How to take what an input leaves open, or says of its own placement.
#[derive(Args)]
pub struct Reading {
    /// Bind an open dimension: its name, `batch`, or INPUT:AXIS
    #[arg(long, value_name = "NAME=N", value_parser = last_pair)]
    dim: Vec<[String; 2]>,
    /// Give the shape of an input, or of a tensor whose size depends on the data
    #[arg(long, value_name = "TENSOR=AxBxC", value_parser = last_pair)]
    shape: Vec<[String; 2]>,
    /// Take open and data-dependent shapes from one of ONNX Runtime's profiles
    #[arg(long, value_name = "PROFILE")]
    shapes_from: Option<PathBuf>,
    /// Say how many trips a loop makes
    #[arg(long, value_name = "OP=N", value_parser = last_pair)]
    trips: Vec<[String; 2]>,
    /// Say how likely the first branch is, or each with commas between
    #[arg(long, value_name = "OP=P", value_parser = last_pair)]
    probability: Vec<[String; 2]>,
    /// Keep each op on the `tac.device` that the input gives it
    #[arg(long)]
    pin_given: bool,
    /// Let a `device` in the input give way, with a warning, where it cannot hold
    #[arg(long)]
    soft_placement: bool,
}

impl Reading {
    pub fn request(&self) -> Request {
        let kinds =
            [("dim", &self.dim), ("shape", &self.shape), ("trips", &self.trips), ("probability", &self.probability)];
        let assumptions = kinds
            .into_iter()
            .flat_map(|(kind, pairs)| pairs.iter().cloned().map(move |[name, value]| [kind.into(), name, value]));
        Request {
            assumptions: assumptions.collect(),
            pin_given: self.pin_given,
            soft_placement: self.soft_placement,
            shapes_from: self.shapes_from.clone(),
            ..Request::default()
        }
    }
}

#[derive(Args)]
pub struct Goal {
    /// latency, energy, makespan or throughput [default: the scenario's own, or latency; for a workload, throughput]
    #[arg(long, value_parser = objective)]
    pub objective: Option<Objective>,
    /// Under throughput, ask for stages in a line
    #[arg(long)]
    pub contiguous: bool,
    /// Under energy, the most that an inference may take; a bare number is microseconds
    #[arg(long, value_name = "TIME", value_parser = latency)]
    pub max_latency: Option<f64>,
}

impl Goal {
    pub fn request(&self, input: &Path) -> Request {
        let Self { objective, contiguous, max_latency } = *self;
        Request { input: input.into(), objective, contiguous, max_latency, ..Request::default() }
    }
}

#[derive(Args)]
pub struct Costs {
    /// A built-in's name or a file; it takes the place of a scenario's own
    #[arg(short, long, value_name = "COST_MODEL")]
    pub cost_model: Option<String>,
    /// Override a key of the cost model, as in devices.GPU.memory=2GiB
    #[arg(long, value_name = "PATH=VALUE", value_parser = first_pair)]
    pub set: Vec<[String; 2]>,
}

#[derive(Args)]
pub struct Search {
    /// Stop once the answer is proved this close to the optimum
    #[arg(long, default_value = "0.1%", value_parser = share)]
    gap: f64,
    /// Stop searching after this long; a bare number is seconds
    #[arg(long, default_value = "10s", value_parser = duration)]
    time_limit: Duration,
    /// Stop searching after this many table entries, the same on every machine
    #[arg(long, value_name = "N", value_parser = count)]
    work_limit: Option<u64>,
}

impl Search {
    pub fn options(&self, solver: Solver) -> Options {
        Options {
            solver,
            gap: self.gap,
            time_limit: self.time_limit,
            work_limit: self.work_limit,
            ..Options::default()
        }
    }
}

#[derive(Args)]
pub struct Solving {
    #[command(flatten)]
    pub input: Input,
    /// auto, greedy (what runtimes do), milp (for latency and energy) or heft (for makespan)
    #[arg(long, default_value = "auto", value_parser = solver)]
    pub solver: Solver,
    #[command(flatten)]
    pub search: Search,
    /// Print the whole placement as JSON
    #[arg(long)]
    pub json: bool,
}

impl Solving {
    pub fn options(&self) -> Options {
        Options { observer: terminal::observer(), ..self.search.options(self.solver) }
    }
}

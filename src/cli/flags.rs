//! The groups of flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use opplace::{
    Assumption, AssumptionKind, Costs, Error, Input, Model, Objective, Override, Priced, Pricing, Request,
    SearchOptions, Solver,
};

use super::terminal;
use super::values::{Pair, change, count, duration, keyword, last_pair, latency, share, size, tokens};

#[derive(Args)]
pub struct InputFlags {
    /// A scenario (.yaml, .json), a model (.tflite, .onnx, .mlir, .gguf, a Hugging Face folder) or a workload (.json)
    input: PathBuf,
    #[command(flatten)]
    costs: CostFlags,
    #[command(flatten)]
    goal: GoalFlags,
    #[command(flatten)]
    reading: ReadingFlags,
}

impl InputFlags {
    pub fn file(&self) -> Input {
        Input::file(&self.input)
    }

    pub fn pricing(&self) -> Pricing {
        let pricing = Pricing {
            cost_model: self.costs.cost_model.clone(),
            set: self.costs.set.clone(),
            ..self.reading.pricing()
        };
        self.goal.added_to(pricing)
    }

    pub fn model(&self) -> Result<Model, Error> {
        Model::read(&self.file(), Some(&self.pricing()))
    }

    pub fn priced(&self) -> Result<Priced, Error> {
        self.model()?.into_priced(&self.pricing())
    }
}

/// How to take what an input leaves open, or says of its own placement.
#[derive(Args)]
pub struct ReadingFlags {
    #[command(flatten)]
    sizes: SizeFlags,
    /// Take open and data-dependent shapes from one of ONNX Runtime's profiles
    #[arg(long, value_name = "PROFILE")]
    shapes_from: Option<PathBuf>,
    /// Keep each op on the `tac.device` that the input gives it
    #[arg(long)]
    pin_given: bool,
    /// Let a `device` in the input give way, with a warning, where it cannot hold
    #[arg(long)]
    soft_placement: bool,
    /// Place what can be priced, though some sizes are unknown
    #[arg(long)]
    partial: bool,
    #[command(flatten)]
    request: RequestFlags,
}

impl ReadingFlags {
    pub fn pricing(&self) -> Pricing {
        Pricing {
            assume: self.sizes.assumptions(),
            pin_given: self.pin_given,
            soft_placement: self.soft_placement,
            partial: self.partial,
            shapes_from: self.shapes_from.clone(),
            request: self.request.request(),
            ..Pricing::default()
        }
    }
}

/// What a language model is to serve.
#[derive(Args)]
pub struct RequestFlags {
    /// For a language model: the tokens that its cache has room for [default: 4096]
    #[arg(long, value_name = "N", value_parser = tokens)]
    context: Option<u64>,
    /// The tokens of a typical prompt [default: 2048]
    #[arg(long, value_name = "N", value_parser = tokens)]
    prompt: Option<u64>,
    /// The tokens of a typical answer [default: 512]
    #[arg(long, value_name = "N", value_parser = tokens)]
    generate: Option<u64>,
    /// The tokens that llama.cpp takes at once [default: the quickest]
    #[arg(long, value_name = "N", value_parser = tokens)]
    micro_batch: Option<u64>,
    /// The type of llama.cpp's cache, such as q8_0 [default: f16]
    #[arg(long, value_name = "TYPE")]
    cache_type: Option<String>,
}

impl RequestFlags {
    pub fn request(&self) -> Request {
        let Self { context, prompt, generate, micro_batch, .. } = *self;
        Request { context, prompt, generate, micro_batch, cache_type: self.cache_type.clone() }
    }
}

/// What a model leaves open.
#[derive(Args)]
pub struct SizeFlags {
    /// Bind an open dimension: its name, `batch`, or INPUT:AXIS. With several sizes, the plan is best on average
    #[arg(long, value_name = "NAME=N[,N]...", value_parser = last_pair)]
    dim: Vec<Pair>,
    /// Give the shape of an input, or of a tensor whose size depends on the data
    #[arg(long, value_name = "TENSOR=AxBxC", value_parser = last_pair)]
    shape: Vec<Pair>,
    /// Say how many trips a loop makes
    #[arg(long, value_name = "OP=N", value_parser = last_pair)]
    trips: Vec<Pair>,
    /// Say how likely the first branch is, or each with commas between
    #[arg(long, value_name = "OP=P", value_parser = last_pair)]
    probability: Vec<Pair>,
}

impl SizeFlags {
    pub fn assumptions(&self) -> Vec<Assumption> {
        let mut assume = Vec::new();
        for (kind, pairs) in [
            (AssumptionKind::Dim, &self.dim),
            (AssumptionKind::Shape, &self.shape),
            (AssumptionKind::Trips, &self.trips),
            (AssumptionKind::Probability, &self.probability),
        ] {
            assume.extend(pairs.iter().map(|pair| Assumption::new(kind, &pair.name, &pair.value)));
        }
        assume
    }
}

#[derive(Args)]
pub struct GoalFlags {
    /// latency, energy, makespan or throughput [default: the scenario's own, or latency; for a workload, throughput]
    #[arg(long, value_parser = keyword::<Objective>)]
    pub objective: Option<Objective>,
    /// Under throughput, ask for stages in a line
    #[arg(long)]
    pub contiguous: bool,
    /// Under energy, the most that an inference may take; a bare number is microseconds
    #[arg(long, value_name = "TIME", value_parser = latency)]
    pub max_latency: Option<f64>,
}

impl GoalFlags {
    pub fn added_to(&self, pricing: Pricing) -> Pricing {
        Pricing { objective: self.objective, contiguous: self.contiguous, max_latency: self.max_latency, ..pricing }
    }
}

#[derive(Args)]
pub struct CostFlags {
    /// A built-in's name, cards joined by +, auto for this machine, or a file; it takes the place of a scenario's own
    #[arg(short, long, value_name = "COST_MODEL")]
    pub cost_model: Option<Costs>,
    /// Override a key of the cost model, as in devices.GPU.memory=2GiB
    #[arg(long, value_name = "PATH=VALUE", value_parser = change)]
    pub set: Vec<Override>,
}

#[derive(Args)]
pub struct SearchFlags {
    /// Stop once the answer is proved this close to the optimum
    #[arg(long, default_value = "0.1%", value_parser = share)]
    gap: f64,
    /// End the command this long after the input is read; a bare number is seconds [default: 10s for each search]
    #[arg(long, value_parser = duration)]
    time_limit: Option<Duration>,
    /// End a search with its best answer before it takes more memory than this, beside the graph's own
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = size)]
    memory_limit: usize,
    /// Stop searching after this many table entries, the same on every machine; milp counts none
    #[arg(long, value_name = "N", value_parser = count)]
    work_limit: Option<u64>,
}

impl SearchFlags {
    /// A time limit counts from now.
    pub fn with(&self, solver: Solver) -> SearchOptions {
        let Self { gap, work_limit, memory_limit, .. } = *self;
        let search = SearchOptions { solver, gap, work_limit, memory_limit, ..SearchOptions::default() };
        match self.time_limit {
            Some(limit) => search.within(limit),
            None => search,
        }
    }
}

#[derive(Args)]
pub struct SolvingFlags {
    #[command(flatten)]
    pub input: InputFlags,
    /// auto, greedy (what runtimes do), milp (for latency and energy) or heft (for makespan)
    #[arg(long, default_value = "auto", value_parser = keyword::<Solver>)]
    solver: Solver,
    #[command(flatten)]
    search: SearchFlags,
    /// Print the whole placement as JSON
    #[arg(long)]
    pub json: bool,
}

impl SolvingFlags {
    /// It shows its progress until it is dropped, which has to happen before anything is printed.
    pub fn search(&self) -> SearchOptions {
        SearchOptions { observer: terminal::observer(), ..self.search.with(self.solver) }
    }
}

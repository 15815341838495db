//! `opplace tune`.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

use clap::Args;
use opplace::{DeviceBackend, Error, Input, Pricing, SplitOptions, TuneOptions};

use super::examples;
use crate::cli::flags::{CostFlags, RequestFlags, SizeFlags};
use crate::cli::output::{is_standard, print, write_all};
use crate::cli::progress_bar;
use crate::cli::terminal::{exit_if_interrupted, interrupt_flag};
use crate::cli::usage;
use crate::cli::values::{Pair, duration, first_pair};

#[derive(Args)]
#[command(after_help = examples(&[
    "opplace tune model.onnx -o tuned --html race.html",
    "opplace tune model.onnx --inputs inputs.npz --on CPU=cpu --on GPU=cuda --set devices.GPU.memory=2GiB -o tuned",
    "opplace tune model.gguf --context 16384 -o flags -- -t 8",
    "opplace tune -o machine",
]))]
pub struct Tune {
    /// A .onnx, .tflite or .gguf model [default: measure the machine on generated ones]
    model: Option<PathBuf>,
    /// The folder for the winner and the cost model
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// A device and its back end; the first is the host [default: all that are installed]
    #[arg(long, value_name = "DEVICE=BACKEND[,KEY=VALUE]...", value_parser = first_pair)]
    on: Vec<Pair>,
    /// Typical inputs by name, which also give the sizes
    #[arg(long, value_name = "FILE.npz")]
    inputs: Option<PathBuf>,
    /// How long it may take; a bare number is seconds [default: 60s; 180s for a .gguf, and 170s for the machine]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    budget: Option<Duration>,
    /// The interpreter that has the runtimes [default: python3]
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    /// Measure again what an earlier run has measured
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    costs: CostFlags,
    #[command(flatten)]
    sizes: SizeFlags,
    #[command(flatten)]
    request: RequestFlags,
    /// The signature of a .tflite to tune [default: the first]
    #[arg(long, value_name = "NAME")]
    signature: Option<String>,
    /// Declare the bound sizes in ONNX pieces, which then take no others
    #[arg(long)]
    fixed_shapes: bool,
    /// Print the winner's placement and the race as JSON
    #[arg(long)]
    json: bool,
    /// Write a page with the race, and predicted against measured times
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// For a .gguf, flags that llama.cpp's tools are to get
    #[arg(last = true, value_name = "FLAGS")]
    runtime_flags: Vec<String>,
}

pub fn run(flags: &Tune) -> Result<(), Error> {
    if flags.html.as_deref().is_some_and(is_standard) {
        return Err(usage("`--html` needs a file", None));
    }
    let pricing = Pricing {
        cost_model: flags.costs.cost_model.clone(),
        set: flags.costs.set.clone(),
        assume: flags.sizes.assumptions(),
        request: flags.request.request(),
        ..Pricing::default()
    };
    let backend = |pair: &Pair| DeviceBackend { device: pair.name.clone(), backend: pair.value.clone() };
    let interrupt = interrupt_flag();
    let options = TuneOptions {
        on: flags.on.iter().map(backend).collect(),
        inputs: flags.inputs.clone(),
        budget: flags.budget,
        python: flags.python.clone(),
        fresh: flags.fresh,
        runtime_flags: flags.runtime_flags.clone(),
        split: SplitOptions { signature: flags.signature.clone(), fixed_shapes: flags.fixed_shapes },
        interrupt: interrupt.clone(),
        on_step: Some(progress_bar()),
    };
    let tuning = opplace::tune(flags.model.as_ref().map(Input::file).as_ref(), &pricing, &options, &flags.output);
    // This clears the progress bar.
    drop(options);
    if tuning.is_err() && interrupt.load(Ordering::SeqCst) {
        eprintln!("it was interrupted before any plan had been timed, so nothing is written");
        exit_if_interrupted(&interrupt);
    }
    let tuning = tuning?;
    // The race is printed first, so that a page that cannot be written does not lose it.
    print(if flags.json { tuning.to_json() } else { tuning.to_string() })?;
    write_all(flags.html.iter().map(|path| (path.as_path(), tuning.to_html())).collect())
}

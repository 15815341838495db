//! From a model to a measured plan: it runs the model on each back end, fits a cost model to that, and races the plans
//! that follow from it against the model in one piece. `docs/internals/measuring.md` explains the method.
//!
//! | Word | Meaning |
//! |---|---|
//! | lab | What all steps share: the settings, the clock and the temporary files. |
//! | subject | The model, with its inputs and sizes. |
//! | worker | A Python process that runs the model in one way. |
//! | racer, turn, heat | A worker that has loaded the model, with its times; 40 ms of its runs; and rounds in which each racer has a turn. |
//! | entrant | A device, with the racer of the whole model there and the *knowledge* of its kernels. A *study* gathers that. |
//! | segment, survey | A short run of ops as a piece of its own; and the timing of all those on one device. |

mod candidates;
mod clock;
mod costs;
mod field;
mod generated;
mod inputs;
mod lab;
mod language;
mod learning;
mod machine;
mod model;
mod racer;
mod segments;
mod setup;
mod subject;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use opplace_graph::source::{Diagnostic, Error, Fallible, path_error, setting};
use serde_json::Value;

pub use self::candidates::Candidate;
use self::lab::Lab;
pub use self::language::FLAGS;
pub use self::machine::MeasuredDevice;
use crate::formats::manifest::{COST_MODEL, MANIFEST, RUNNER};
use crate::input::{Input, has_extension};
use crate::output::check_folder;
use crate::pieces::SplitOptions;
use crate::settings::{Pricing, Request};
use crate::stages::Plan;

const MODEL_BUDGET: Duration = Duration::from_secs(60);
const MACHINE_BUDGET: Duration = Duration::from_secs(170);

type OnStep = dyn Fn(f64, &str) + Send + Sync;

/// How [`tune`](crate::tune()) is to run a model.
///
/// Later releases may add fields, so end a literal with `..TuneOptions::default()`.
#[derive(Clone, Default)]
pub struct TuneOptions {
    /// The back ends to try. With none here and none in the cost model, it tries all that are installed.
    pub on: Vec<DeviceBackend>,
    /// A `.npz` file with the model's inputs by name.
    pub inputs: Option<PathBuf>,
    /// How long it may take. The default is a minute for a model, three for a `.gguf` one, and under three for a
    /// machine.
    pub budget: Option<Duration>,
    /// The interpreter that has the runtimes, if not the `python3` on the path.
    pub python: Option<PathBuf>,
    /// Measures again what an earlier run has measured.
    pub fresh: bool,
    /// For a `.gguf` model, flags that llama.cpp's tools are to get, such as `-t 8` or `--rpc`.
    pub runtime_flags: Vec<String>,
    /// How the winner is written.
    pub split: SplitOptions,
    /// Setting this ends it with the best plan so far.
    pub interrupt: Arc<AtomicBool>,
    /// Told the share of the budget that is spent, and what is being done.
    pub on_step: Option<Arc<OnStep>>,
}

/// What runs a device.
#[derive(Clone, Debug)]
pub struct DeviceBackend {
    /// It is added to the cost model if that lacks it.
    pub device: String,
    /// `NAME[,KEY=VALUE]...`, such as `cuda` or `cpu,threads=2`.
    pub backend: String,
}

/// What tuning has found. It prints as the race, or for a machine as what was measured of each device.
pub struct Tuning {
    pub(crate) folder: PathBuf,
    /// The winner. A machine has none.
    pub(crate) plan: Option<Plan>,
    /// The winner first, and then by their times.
    pub(crate) candidates: Vec<Candidate>,
    /// Only for a machine.
    pub(crate) devices: Vec<MeasuredDevice>,
    pub(crate) notes: Vec<String>,
    pub(crate) seconds: f64,
}

pub fn tune(input: Option<&Input>, pricing: &Pricing, options: &TuneOptions, folder: &Path) -> Result<Tuning, Error> {
    if pricing.objective.is_some_and(|objective| objective != Default::default()) {
        return Err(
            Diagnostic::new(format!("tuning is for latency, and takes no other `{}`", setting("objective"))).into()
        );
    }
    if let Some(input) = input.filter(|input| has_extension(input.path(), "gguf")) {
        return language::tune(input, pricing, options, folder);
    }
    if !options.runtime_flags.is_empty() || pricing.request != Request::default() {
        return Err(Diagnostic::new(format!(
            "`{}` and flags for llama.cpp are for tuning a `.gguf` model",
            setting("context")
        ))
        .into());
    }
    let Some(input) = input else {
        check_folder(folder, &[COST_MODEL])?;
        return machine::tune(&Lab::new(options, MACHINE_BUDGET)?, pricing, folder);
    };
    check_folder(folder, &[COST_MODEL, MANIFEST, RUNNER])?;
    model::tune(&Lab::new(options, MODEL_BUDGET)?, input, pricing, folder)
}

/// The new cost model would replace the file that it extends.
fn check_not_own_base(base: Option<&Value>, folder: &Path) -> Fallible<()> {
    let own = folder.join(COST_MODEL);
    let resolved = |path: &Path| path.canonicalize().ok();
    if resolved(&own).is_some()
        && base.and_then(Value::as_str).and_then(|base| resolved(base.as_ref())) == resolved(&own)
    {
        return Err(path_error(&own, "this file is an input, and is not overwritten").help("name another folder"));
    }
    Ok(())
}

//! Decides which ops of an ML graph run on which device, proves how good the answer is, splits the program accordingly
//! and checks the result.
//!
//! A [`Job`] says what to place, and gives a [`Placed`] or an [`Error`]:
//!
//! ```
//! let placed = opplace::Job::new("scenarios/mobilenet_v2.yaml").cost_model("phone").place()?;
//! assert!(placed.is_optimal());
//! println!("{} us, with the first convolution on {:?}", placed.cost(), placed.device_of("stem"));
//! # Ok::<(), opplace::Error>(())
//! ```
//!
//! The input is a scenario (`.yaml`, `.json`) or a model (`.tflite`, `.onnx`, `.mlir`, `.gguf`, a Hugging Face folder).
//! The built-in cost models `phone`, `coral`, `server` and `cloud-tpu` are estimates, and a proof holds under the cost
//! model alone.
//!
//! # The stages
//!
//! A job takes three steps, which can also be taken one at a time. Each gives a value that never changes, and that can
//! be shared between threads.
//!
//! | Step | Settings | Gives | From which |
//! |---|---|---|---|
//! | [`Model::open`], [`Model::from_bytes`] | | [`Model`] | [`Model::split`] |
//! | [`Model::price`] | [`Pricing`] | [`Priced`] | [`Priced::to_scenario`] |
//! | [`Priced::place`] | [`SearchOptions`] | [`Plan`] | [`Plan::explain`], [`Plan::export`], [`Plan::to_json`] |
//!
//! [`compare`], [`verify()`], [`tune()`] and [`calibrate`] do what the commands of their names do, and [`compat`] has
//! TAC's and TensorFlow's passes. The `opplace` command uses nothing but what is shown here.
//!
//! # Progress and cancelling
//!
//! Whatever takes [`SearchOptions`] tells their [`Observer`] how far it has got, and ends with the best answer so far
//! once the observer's flag is set, from any thread.
//!
//! ```
//! use std::sync::Arc;
//! use std::sync::atomic::Ordering;
//!
//! use opplace::{Model, Pricing, SearchOptions};
//!
//! let mut search = SearchOptions::default();
//! let interrupt = Arc::clone(&search.observer.interrupt);
//! search.observer.on_progress = Some(Arc::new(move |cost, bound| {
//!     if bound > 0.95 * cost {
//!         interrupt.store(true, Ordering::Relaxed);
//!     }
//! }));
//! let plan = Model::open("scenarios/two_gpus.yaml")?.price(&Pricing::default())?.place(&search)?;
//! assert!(plan.lower_bound() > 0.95 * plan.cost());
//! # Ok::<(), opplace::Error>(())
//! ```
//!
//! The package's `docs/` folder describes the formats, and `docs/internals/architecture.md` has a map of the code.

mod analysis;
mod api;
pub mod compat;
mod cost;
mod device;
mod export;
mod formats;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod fuzzing;
mod goal;
mod import;
mod input;
mod keyword;
mod language;
mod lower;
mod measure;
mod message;
mod outline;
mod output;
mod pieces;
mod report;
mod settings;
mod stages;
mod table;
mod tensorflow;
#[cfg(test)]
mod testing;
mod tune;
mod verify;

pub use opplace_graph::source::{Error, ErrorKind, Setting, protect_inputs, word_settings};
pub use opplace_solver::problem::generate::Family;
pub use opplace_solver::solve::{Observer, SearchOptions, Solver, Stop};

pub use self::analysis::bench::{Benchmark, Growth, Timing};
pub use self::analysis::compare::Comparison;
pub use self::analysis::explain::Explanation;
pub use self::analysis::sweep::SweepRange;
pub use self::analysis::variants::Variants;
pub use self::api::{
    Extra, Generated, Job, Placed, Verdict, Violation, built_in_cost_model, calibrate, compare, describe_cost_models,
    device_names_json, named_cost_model, parse_size, parse_time, tpu_clusters, tune, verify,
};
pub use self::cost::parse_number;
pub use self::export::{ExportOptions, Form};
pub use self::formats::Syntax;
pub use self::formats::schema::Schema;
pub use self::goal::Objective;
pub use self::input::Input;
pub use self::keyword::Keyword;
pub use self::measure::{Calibration, DeviceProfile, Measurements};
pub use self::message::Message;
pub use self::output::write_files;
pub use self::pieces::{Pieces, SplitOptions};
pub use self::report::{PlacedOp, PlacedSubgraph};
pub use self::settings::{Assumption, AssumptionKind, Costs, Override, Pricing, Request};
pub use self::stages::{Checks, Model, Plan, Priced};
pub use self::tune::{Candidate, DeviceBackend, MeasuredDevice, TuneOptions, Tuning};

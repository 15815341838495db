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
//! The input is a scenario (`.yaml`, `.json`) or a model (`.tflite`, `.onnx`, `.mlir`). The built-in cost models
//! `phone`, `coral`, `server` and `cloud-tpu` are estimates, and a proof holds under the cost model alone.
//!
//! The package's `docs/` folder describes the formats, and `docs/architecture.md` has a map of the code.

mod analysis;
mod api;
#[doc(hidden)]
pub mod cli;
mod compat;
mod cost;
mod device;
mod formats;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod fuzzing;
mod goal;
mod keyword;
mod lower;
mod outline;
mod pipeline;
mod report;
#[cfg(test)]
mod testing;
mod verify;

pub use api::{Job, Placed};
pub use opplace_graph::source::{Error, ErrorKind};

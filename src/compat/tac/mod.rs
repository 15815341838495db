//! TAC, the TensorFlow Lite converter's target-aware conversion. `docs/guides/tac.md` says where this differs from it.
//!
//! A *view* is one function that implements an interface for one device and inference type.

mod constants;
mod filter;
mod float;
mod hardware;
mod pick;
mod raise;
mod translate;
mod views;

use opplace_graph::ir::{Attribute, FUNCTION, Module, Op, OpId, keys};
use opplace_graph::ops::{is_constant, is_terminator};
use opplace_graph::rewrite::Quirks;
use opplace_graph::source::Text;
use opplace_solver::problem::InferenceType;

pub use self::constants::{Folding, fold_constants};
pub use self::filter::Filters;
pub use self::hardware::{annotate, cost_ops, cost_views};
pub use self::pick::{Picker, pick};
pub use self::raise::{RaiseOptions, raise};
pub use self::translate::{Translated, Translation};
pub use self::views::{Views, transform};

/// The ways in which TAC's rewrites differ from opplace's own.
pub const QUIRKS: Quirks = Quirks { tensorflow_ops: true, drops_device: true };

/// A device in upper case, and an inference type. `None` is what TAC calls `UNKNOWN`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Target {
    device: Text,
    inference_type: Option<InferenceType>,
}

impl Target {
    /// What an op, a call or a function says of itself, if it says both.
    fn of(op: &Op) -> Option<Self> {
        Some(Self { device: device_of(op)?, inference_type: InferenceType::named(op.text(&keys::INFERENCE_TYPE)?) })
    }

    fn type_name(&self) -> &'static str {
        self.inference_type.map_or("UNKNOWN", |known| known.name())
    }

    fn stamp(&self, op: &mut Op) {
        op.set(keys::DEVICE, Attribute::String(self.device.clone()));
        op.set(keys::INFERENCE_TYPE, Attribute::string(self.type_name()));
    }
}

fn device_of(op: &Op) -> Option<Text> {
    op.stated(&keys::DEVICE).map(|device| device.to_uppercase().into())
}

fn is_compute(op: &Op) -> bool {
    !is_constant(op) && !is_terminator(op) && op.kind != FUNCTION && op.callee().is_none()
}

/// The compute ops within a function or a module, at any depth.
fn compute_ops(module: &Module, outer: OpId) -> Vec<OpId> {
    module.nested_ops(outer).into_iter().filter(|&op| op != outer && is_compute(&module[op])).collect()
}

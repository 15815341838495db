//! What ops mean: their class, work, precision, effects, bodies and shapes. Nothing here knows of devices.
//!
//! This module holds what is common to all ops. Whatever depends on an op's name is asked of its dialect.

mod assumptions;
mod class;
mod constants;
mod control;
mod effects;
pub(crate) mod einsum;
mod expand;
mod format_1;
mod precision;
pub(crate) mod shape;
#[cfg(test)]
mod tests;
mod weights;
pub(crate) mod work;

pub(crate) use assumptions::Assumed;
pub use assumptions::{
    Assumption, AssumptionKind, Assumptions, Dims, parse_probabilities, parse_trips, shape_placeholder,
};
pub use class::{Class, class_of, exact_class};
pub use constants::{constant_value, is_constant, is_foldable, is_frozen_handle, is_structural, reads_data};
pub(crate) use control::ControlForm;
pub use control::{
    Body, Control, DEFAULT_TRIPS, Flow, control, is_terminator, named_functions, only_places_others, roots,
    wrapped_call,
};
pub(crate) use effects::shared_variable_name;
pub use effects::{
    Effect, assumed_effect, effects, is_pure, is_stateful, is_variable, only_reads, resource_name, state_operands,
};
pub use expand::{check_call, expand, inline_calls};
pub use format_1::had_no_class_in_format_1;
pub use precision::{Numbers, Precision};
pub use shape::sizes::axis;
pub use shape::{AssumedTrips, Cause, Hints, Settled, Stored, UnknownSize, settle};
pub use weights::weight_bytes;
pub use work::{Operands, Work};

pub use crate::dialects::builtin::{BOUNDARY, TRANSFER, YIELD};
use crate::ir::Attribute;

/// The name of an enumerator, whether it is spelled `"REFLECT"` or `#tfl<mirror_pad_attr REFLECT>`.
pub fn enumerator(attribute: &Attribute) -> Option<&str> {
    match attribute {
        Attribute::String(text) => Some(text),
        Attribute::Opaque(text) => text.strip_suffix('>')?.rsplit([' ', '<']).next(),
        _ => None,
    }
}

//! What ops mean: their class, work, effects, bodies and shapes. Nothing here knows of devices.

mod assumptions;
mod class;
mod control;
mod effects;
pub(crate) mod einsum;
mod expand;
mod shape;
pub(crate) mod table;
pub(crate) mod work;

pub use assumptions::{Assumption, Assumptions};
pub use class::Class;
pub use control::{Body, Control, Flow, YIELD, control, is_terminator, named_functions, roots, wrapped_call};
pub use effects::{
    Effect, assumed_effect, effects, is_pure, is_stateful, is_variable, only_reads, resource_name, state_operands,
};
pub use expand::{check_call, expand, inline_calls};
pub use shape::{Hints, Settled, Stored, axis, settle};
pub use table::{
    class_of, constant_value, exact_class, is_constant, is_foldable, is_frozen_handle, is_structural, reads_data,
};
pub use work::{Operands, Work};

use crate::ir::Attribute;
use crate::source::Text;

/// Stands where an input starts or an output ends, if that is not simply the host. It takes no time.
pub const BOUNDARY: Text = arcstr::literal!("opplace.boundary");
/// Shows one hop of a tensor in a placed program. Its result is its operand.
pub const TRANSFER: Text = arcstr::literal!("opplace.transfer");

/// The name of an enumerator, whether it is spelled `"REFLECT"` or `#tfl<mirror_pad_attr REFLECT>`.
pub fn enumerator(attribute: &Attribute) -> Option<&str> {
    match attribute {
        Attribute::String(text) => Some(text),
        Attribute::Opaque(text) => text.strip_suffix('>')?.rsplit([' ', '<']).next(),
        _ => None,
    }
}

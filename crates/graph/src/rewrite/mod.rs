//! Replacements of one op by others that compute the same, and the tidying that follows them.
//!
//! Nothing here knows of devices or costs: a cost model lists the named [`Rewrites`] that a device wants. The
//! replacements of a dialect's own ops are in a module named after it.

mod merge;
mod replace;
pub mod tf;
mod tfl;

pub use self::merge::merge_equal_ops;
pub use self::replace::{Replacement, replace_ops, try_replace_ops};
pub use self::tfl::{Conversion, Quirks, Rewrites, constant, conversion, merge_reshapes, simplify};

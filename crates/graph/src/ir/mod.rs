//! Programs, shaped like MLIR's: ops with operands, results, attributes and regions of blocks.
//!
//! A [`Module`] owns everything in arenas. Types and text are shared by reference count, so that they mean the
//! same in every module. Nothing here knows a file format, or what an op computes.

mod attribute;
mod clone;
mod dense;
mod float;
mod function;
pub mod keys;
mod module;
mod naming;
mod order;
mod types;
mod walk;

pub use attribute::{Attribute, Dictionary};
pub use clone::ValueMap;
pub use dense::{Dense, DenseData};
pub use float::FloatKind;
pub(crate) use function::{CALL, MODULE};
pub use function::{FUNCTION, RETURN, Symbols};
pub use module::{Block, BlockId, Definition, Location, Module, Op, OpId, Region, Value, ValueId};
pub use order::{cycle, dependency_order};
pub use types::{DYNAMIC, Quantized, Scalar, Shape, Signedness, Type, TypeKind, comma_separated};

/// How deeply regions, calls, types and attributes may nest. It bounds every recursion over a program.
pub const MAX_NESTING: usize = 128;

//! The numbers that an op computes in.

use crate::dialects::dialect_of;
use crate::ir::{Module, Op, Scalar};

/// A kind of number that an op can compute in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Numbers {
    /// Whatever the types of all its operands imply.
    #[default]
    OfOperands,
    /// Floats, whatever its other operands hold.
    Floats,
    /// Integers of this type, which stand for real numbers.
    Integers(Scalar),
    /// Float activations with quantized weights.
    Hybrid,
}

/// What an op's dialect says of the numbers that it computes in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Precision {
    /// What the op computes in, going by its types.
    pub computes_in: Numbers,
    /// Some ops handle integers and still fit among float ops with no conversion. This is what else they count as.
    pub beside_floats: Option<Numbers>,
    /// Whether the op would compute something else if its quantized tensors were turned into floats.
    pub has_fixed_types: bool,
}

impl Precision {
    /// The precision of an op, by the kind that the user wrote.
    pub fn of(module: &Module, op: &Op) -> Self {
        dialect_of(op.written_kind()).precision(module, op)
    }
}

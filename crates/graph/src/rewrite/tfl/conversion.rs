//! The ops that convert a tensor between floats and quantized integers. They are LiteRT's, in a program of any dialect.

use arcstr::literal;

use crate::ir::{Attribute, Op, Scalar, Type, ValueId};
use crate::source::Text;

const QUANTIZE: Text = literal!("tfl.quantize");
const DEQUANTIZE: Text = literal!("tfl.dequantize");

/// Which way a tensor is converted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conversion {
    /// To integers.
    Quantize,
    /// To floats.
    Dequantize,
}

impl Conversion {
    /// What an op does, if it is of a kind that [`conversion`] makes.
    pub fn of(op: &Op) -> Option<Self> {
        if op.kind == QUANTIZE {
            Some(Self::Quantize)
        } else if op.kind == DEQUANTIZE {
            Some(Self::Dequantize)
        } else {
            None
        }
    }
}

/// The op that quantizes or dequantizes a value to a type.
pub fn conversion(value: ValueId, ty: &Type) -> Op {
    match ty.scalar() {
        Some(Scalar::F32) => Op::new(DEQUANTIZE, [value]),
        _ => Op::new(QUANTIZE, [value]).with_property("qtype", Attribute::Type(ty.clone())),
    }
}

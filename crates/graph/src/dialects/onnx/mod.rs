//! What is particular to ONNX's ops: their classes, element types and work. Their shapes are in `shape/onnx`.

mod classes;
mod elements;
mod work;

use arcstr::literal;

pub(crate) use self::classes::{CONTRIBUTED, STANDARD};
pub(crate) use self::elements::result_elements;
pub use self::elements::{container, element_code, element_type, is_unknown, string, unknown_tensor};
pub(crate) use self::work::flops;
use crate::ir::Op;
use crate::source::Text;

pub const CONSTANT: Text = literal!("onnx.Constant");
/// Stands for an optional operand that is left out.
pub const NO_VALUE: Text = literal!("onnx.NoValue");
/// Ends a node's graph.
pub const YIELD: Text = literal!("onnx.Yield");
/// Marks a `Dropout` whose mask has the type of its data, as it had before opset 10.
pub const FLOAT_MASK: Text = literal!("float_mask");

/// The type of a standard op or of one of ONNX Runtime's own. Where both have an op, they mostly agree on it.
pub fn op_type(op: &Op) -> Option<&str> {
    let name = op.written_kind().strip_prefix("onnx.")?;
    Some(name.strip_prefix("com.microsoft.").unwrap_or(name))
}

pub fn is(op: &Op, wanted: &str) -> bool {
    op_type(op) == Some(wanted)
}

pub(crate) fn is_contributed(op: &Op) -> bool {
    op.written_kind().starts_with("onnx.com.microsoft.")
}

/// For an op that takes plain integers with their scales as further operands: the position of its first integers.
pub fn integer_operand(op: &Op) -> Option<usize> {
    match op_type(op)? {
        "QLinearConcat" => Some(2),
        "ConvInteger" | "MatMulInteger" | "MatMulIntegerToFloat" | "QGemm" | "QAttention" | "DequantizeLinear" => {
            Some(0)
        }
        name => name.starts_with("QLinear").then_some(0),
    }
}

/// Whether an op has float activations and quantized weights.
pub fn is_hybrid(op: &Op) -> bool {
    matches!(op_type(op), Some("MatMulNBits" | "DynamicQuantizeMatMul" | "DynamicQuantizeLSTM"))
}

/// The position of the second factor of a product or a convolution.
pub(crate) fn second_factor(op: &Op) -> usize {
    if matches!(op_type(op), Some("QLinearConv" | "QLinearMatMul" | "QGemm")) { 3 } else { 1 }
}

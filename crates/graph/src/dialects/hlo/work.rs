//! The flops of those HLO ops that their class alone does not settle.

use super::{DOT_NUMBERS, field, layouts, name_of};
use crate::ir::Op;
use crate::ops::Operands;
use crate::ops::einsum::einsum_flops;
use crate::ops::work::product;

/// `None` leaves the op to the rule of its class, which also knows the attributes that a `.tflite` gives these ops.
pub fn flops(op: &Op, operands: &Operands) -> Option<f64> {
    let name = name_of(op.written_kind())?;
    let left = operands.input(0)?;
    let out = product(operands.output()?);
    let size = |axis: i64| Some(*left.get(usize::try_from(axis).ok()?)? as f64);
    Some(match name {
        "dot" => 2.0 * out * *left.last()? as f64,
        "dot_general" => {
            let axes = field(op.get(DOT_NUMBERS)?, "lhs_contracting_dimensions")?;
            2.0 * out * axes.into_iter().map(size).product::<Option<f64>>()?
        }
        "einsum" => einsum_flops(op.text("einsum_config")?, operands)?,
        // Each output meets the part of the kernel that belongs to its feature.
        "convolution" | "dynamic_conv" => {
            let kernel = operands.input(1)?;
            let [_, labels, _] = layouts(op)?;
            let features = *kernel.get(labels.iter().position(|&label| label == "o")?)?;
            2.0 * out * product(kernel) / features.max(1) as f64
        }
        "cholesky" => out * *left.last()? as f64 / 3.0,
        "triangular_solve" => out * *left.last()? as f64,
        "fft" => 2.5 * product(left).max(out) * product(&op.get("fft_length")?.as_integers()?).max(2.0).log2(),
        _ => return None,
    })
}

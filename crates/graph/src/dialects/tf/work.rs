//! The flops of those `tf` ops that their class alone does not settle.

use crate::ir::Op;
use crate::ops::einsum::einsum_flops;
use crate::ops::work::product;
use crate::ops::{Class, Operands};

/// `None` leaves the op to the rule of its class.
pub fn flops(op: &Op, class: Class, operands: &Operands) -> Option<f64> {
    let name = op.written_kind().strip_prefix("tf.")?;
    let out = product(operands.output()?);
    Some(match (class, name) {
        (Class::Conv | Class::Depthwise, _) => {
            // Each element of the forward result meets its own part of the filter, whose last axes count the results.
            let filter = if name.contains("BackpropFilter") { operands.output()? } else { operands.input(1)? };
            let forward = if name.contains("Backprop") { product(operands.input(2)?) } else { out };
            2.0 * forward
                * product(filter.get(..filter.len().checked_sub(1 + usize::from(class == Class::Depthwise))?)?)
        }
        (_, "Einsum" | "XlaEinsum") => einsum_flops(op.text("equation")?, operands)?,
        (Class::Matmul, _) => {
            let is_transposed = op.flag("transpose_a") || op.flag("adj_x");
            2.0 * out * operands.input(0)?.last_chunk::<2>()?[usize::from(!is_transposed)] as f64
        }
        (Class::Pool, _) => out * product(&op.get("ksize")?.as_integers()?),
        (_, "AddN") => out * operands.inputs.len().saturating_sub(1) as f64,
        // At inference the statistics are constants, which leaves a product and a sum.
        (Class::Normalization, _) if op.integer("is_training") == Some(0) => 2.0 * out,
        (_, "ResizeBilinear") => 7.0 * out,
        (Class::Fft, _) => 2.5 * out * (*operands.output()?.last()? as f64).max(2.0).log2(),
        _ => return None,
    })
}

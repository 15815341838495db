//! The flops of those ONNX ops that their class alone does not settle.

use super::{is_contributed, op_type, second_factor};
use crate::ir::Op;
use crate::ops::work::{BILINEAR_FLOPS, FFT_FLOPS, flops_by_class, halvings, product};
use crate::ops::{Class, Operands, axis, einsum, enumerator};

/// Sixteen products and fifteen sums for each output.
const BICUBIC_FLOPS: f64 = 31.0;

pub(super) fn flops(op: &Op, class: Class, operands: &Operands) -> Option<f64> {
    let name = op_type(op)?;
    let input = || operands.input(0).map(product);
    let out = || operands.output().map(product);
    let size_along_axis = |shape: &[i64], default| {
        let at = axis(op.integer("axis").unwrap_or(default), shape.len())?;
        Some(shape[at] as f64)
    };
    Some(match (class, name) {
        (Class::Conv, _) => {
            // Each output meets one slice of the filter. In a transposed convolution each input does.
            let slice = product(operands.input(second_factor(op))?.get(1..)?);
            let elements = if name == "ConvTranspose" { input()? } else { out()? };
            2.0 * elements * slice
        }
        (Class::Matmul, "Einsum") => einsum::flops(op.text("equation")?, operands)?,
        (Class::Matmul, _) if name.ends_with("Attention") => 2.0 * attention_macs(op, name, operands)?,
        (Class::Matmul, _) => out()? * (2.0 * summed_size(op, operands.input(0)?)? as f64),
        (Class::Recurrent, _) => {
            let steps = product(operands.input(0)?.get(..2)?);
            2.0 * steps * (product(operands.input(1)?) + product(operands.input(2)?))
        }
        (Class::Pool, _) if name.contains("Global") => input()?,
        (Class::Pool, _) => out()? * product(&op.get("kernel_shape")?.as_integers()?),
        // At inference the statistics are constants, which leaves a product and a sum.
        (_, "BatchNormalization") => out()? * 2.0,
        (_, "LRN") => out()? * (2.0 * op.number("size")? + 3.0),
        (_, "Sum" | "Mean" | "Max" | "Min") => out()? * operands.inputs.len().saturating_sub(1) as f64,
        (Class::Resize, _) => {
            let per_output = match op.get("mode").and_then(enumerator) {
                Some("nearest") => 0.0,
                None if matches!(name, "Resize" | "Upsample") => 0.0,
                Some("cubic" | "bicubic") => BICUBIC_FLOPS,
                _ => BILINEAR_FLOPS,
            };
            out()? * per_output
        }
        (Class::Fft, _) => out()? * (FFT_FLOPS * halvings(size_along_axis(operands.output()?, -2)?)),
        (_, "TopK") => input()? * halvings(size_along_axis(operands.input(0)?, -1)?),
        // Gaussian elimination takes two thirds of the cube of the side.
        (_, "Det") => input()? * size_along_axis(operands.input(0)?, -1)? * 2.0 / 3.0,
        _ => flops_by_class(class, operands)?,
    })
}

/// The size of the axis of a product's first factor that is summed over.
fn summed_size(op: &Op, left: &[i64]) -> Option<i64> {
    if !op.flag("transA") {
        left.last().copied()
    } else if op.flag("transBatchA") {
        left.first().copied()
    } else {
        left.iter().nth_back(1).copied()
    }
}

/// Each query meets each key, and then each value. ONNX Runtime's `Attention` also makes all three from its input.
fn attention_macs(op: &Op, name: &str, operands: &Operands) -> Option<f64> {
    let query = operands.input(0)?;
    let output = operands.output()?;
    let projects = is_contributed(op) && matches!(name, "Attention" | "QAttention");
    let own_keys = if projects { None } else { operands.input(1) };
    // The keys that are handed back include those of earlier steps.
    let present = operands.outputs.get(1).filter(|ty| !ty.is_none()).and_then(|ty| ty.static_shape());
    let key_count = match (present, own_keys.unwrap_or(query)) {
        (None, &[_batch, steps, _heads, _packed, _width]) => steps,
        (None, keys) | (Some(keys), _) => *keys.iter().nth_back(1)?,
    };
    let projection = if projects { product(query) * *operands.input(1)?.last()? as f64 } else { 0.0 };
    // Values may be narrower than queries and keys.
    let queries = if own_keys.is_some() { query } else { output };
    Some(projection + (product(queries) + product(output)) * key_count as f64)
}

//! The flops of those ONNX ops that their class alone does not settle.

use super::{is_contributed, op_type, second_factor};
use crate::ir::Op;
use crate::ops::einsum::einsum_flops;
use crate::ops::work::product;
use crate::ops::{Class, Operands, axis, enumerator};

/// The outer `None` leaves the op to the rule of its class. The inner one says that it lacks what its work follows
/// from.
pub fn flops(op: &Op, class: Class, operands: &Operands) -> Option<Option<f64>> {
    let name = op_type(op)?;
    let input = || operands.input(0).map(product);
    let out = || operands.output().map(product);
    let sizes = |key| Some(product(&op.get(key)?.as_integers()?));
    let per_output = |each: Option<f64>| Some(out()? * each?);
    let along = |shape: Option<&[i64]>, default| {
        Some(shape?[axis(op.integer("axis").unwrap_or(default), shape?.len())?] as f64)
    };
    let passes = |length: f64| length.max(2.0).log2();
    Some(match (class, name) {
        (Class::Conv, _) => {
            // Each element of the larger-grained side meets one slice of the filter.
            let slice = operands.input(second_factor(op)).and_then(|filter| filter.get(1..)).map(product);
            (if name == "ConvTranspose" { input() } else { out() })
                .zip(slice)
                .map(|(elements, slice)| 2.0 * elements * slice)
        }
        (Class::Matmul, "Einsum") => op.text("equation").and_then(|equation| einsum_flops(equation, operands)),
        (Class::Matmul, _) if name.ends_with("Attention") => attention_macs(op, name, operands).map(|macs| 2.0 * macs),
        (Class::Matmul, _) => {
            let depth = operands.input(0).and_then(|left| match (op.flag("transA"), op.flag("transBatchA")) {
                (true, true) => left.first(),
                (transposes, _) => left.iter().rev().nth(usize::from(transposes)),
            });
            per_output(depth.map(|&depth| 2.0 * depth as f64))
        }
        (Class::Recurrent, _) => {
            let steps = operands.input(0).and_then(|input| input.get(..2)).map(product);
            steps
                .zip(operands.input(1).zip(operands.input(2)))
                .map(|(steps, (w, r))| 2.0 * steps * (product(w) + product(r)))
        }
        (Class::Pool, _) if name.contains("Global") => input(),
        (Class::Pool, _) => per_output(sizes("kernel_shape")),
        // At inference the statistics are constants, which leaves a product and a sum.
        (_, "BatchNormalization") => per_output(Some(2.0)),
        (_, "LRN") => per_output(op.number("size").map(|size| 2.0 * size + 3.0)),
        (_, "Sum" | "Mean" | "Max" | "Min") => per_output(Some(operands.inputs.len().saturating_sub(1) as f64)),
        (Class::Resize, _) => per_output(Some(match op.get("mode").and_then(enumerator) {
            Some("nearest") => 0.0,
            None if matches!(name, "Resize" | "Upsample") => 0.0,
            Some("cubic" | "bicubic") => 31.0,
            _ => 7.0,
        })),
        // Half of a complex transform's 5 n log n, with two numbers for each complex result.
        (Class::Fft, _) => per_output(along(operands.output(), -2).map(|bins| 2.5 * passes(bins))),
        (_, "TopK") => input().zip(along(operands.input(0), -1)).map(|(all, length)| all * passes(length)),
        // By elimination.
        (_, "Det") => input().zip(along(operands.input(0), -1)).map(|(all, side)| all * side * 2.0 / 3.0),
        _ => return None,
    })
}

/// Each query meets each key, and then each value. ONNX Runtime's `Attention` also makes all three from its input.
fn attention_macs(op: &Op, name: &str, operands: &Operands) -> Option<f64> {
    let query = operands.input(0)?;
    let output = operands.output()?;
    let length = |shape: &[i64]| shape.iter().rev().nth(1).map(|&size| size as f64);
    let projects = is_contributed(op) && matches!(name, "Attention" | "QAttention");
    let own_keys = operands.input(1).filter(|_| !projects);
    // The keys that are handed back include those of earlier steps.
    let present = operands.outputs.get(1).filter(|ty| !ty.is_none()).and_then(|ty| ty.static_shape());
    let keys = match (present, own_keys.unwrap_or(query)) {
        (None, &[_, steps, _heads, _packed, _]) => steps as f64,
        (_, keys) => length(present.unwrap_or(keys))?,
    };
    let projection = if projects { product(query) * *operands.input(1)?.last()? as f64 } else { 0.0 };
    // Values may be narrower than queries and keys.
    Some(projection + (product(if own_keys.is_some() { query } else { output }) + product(output)) * keys)
}

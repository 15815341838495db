//! Turns a quantized function into one that computes in floats, and has the same signature.

use foldhash::HashSet;
use opplace_graph::ir::{Dense, Location, Module, OpId, Quantized, Type, ValueId};
use opplace_graph::ops::constant_value;
use opplace_graph::rewrite::{Replacement, constant, conversion, replace_ops};
use opplace_solver::problem::InferenceType;

use super::is_compute;
use crate::cost::{Mode, converted_type, modes};

/// With `keeps_rounding`, each tensor is still rounded and clamped as its type says, and LiteRT can run the result.
/// Without it, floats pass straight from op to op, as in TAC.
pub fn to_float(module: &mut Module, function: OpId, keeps_rounding: bool) {
    // The quantized values whose floats may be read in their place.
    let mut bypassed = HashSet::default();
    replace_ops(module, function, |module, _, old| {
        if !is_compute(&module[old]) {
            return None;
        }
        let is_float_form = |mode: &Mode| mode.converts && mode.inference_type == InferenceType::Float;
        let mode = modes(module, old).into_iter().find(is_float_form)?;
        let mut op = module[old].clone();
        let mut ops = Vec::new();
        let location = Location { name: None, ..op.location };
        let convert = |module: &mut Module, ops: &mut Vec<OpId>, value, ty: Type| {
            let new = module.add_op(conversion(value, &ty).located(location.clone()), [ty]);
            ops.push(new);
            module[new].result()
        };
        for operand in &mut op.operands {
            let Some(ty) = converted_type(&module[*operand].ty, mode) else { continue };
            let is_bias = module[*operand].ty.quantized().is_some_and(|quantized| quantized.bits == 32);
            *operand = if bypassed.contains(operand) {
                module[module.defining_op(*operand)?].operands[0]
            } else if is_bias && let Some(floats) = dequantized(module, *operand, keeps_rounding) {
                let bias = constant(module, "tfl.pseudo_const", floats, old);
                ops.push(bias);
                module[bias].result()
            } else if is_bias && keeps_rounding {
                // LiteRT cannot dequantize 32-bit numbers as it runs.
                return None;
            } else {
                convert(module, &mut ops, *operand, ty)
            };
        }
        op.properties.remove("quantized_bias_type");
        let declared: Vec<Type> = module.result_types(old).cloned().collect();
        let new = module.add_op(op, declared.iter().map(|ty| converted_type(ty, mode).unwrap_or_else(|| ty.clone())));
        let floats = module[new].results();
        ops.push(new);
        let mut results = Vec::new();
        for (result, ty) in floats.zip(declared) {
            if module[result].ty == ty {
                results.push(result);
                continue;
            }
            let is_bypassed = !keeps_rounding && !range_is_activation(module, new, &ty);
            let restored = convert(module, &mut ops, result, ty);
            if is_bypassed {
                bypassed.insert(restored);
            }
            results.push(restored);
        }
        Some(Replacement { ops, results })
    });
}

/// Whether the range of a result's type does the work of an activation. Converters fold a ReLU into the tensor before
/// it by starting that tensor's range at zero, which cuts negative numbers off.
fn range_is_activation(module: &Module, op: OpId, ty: &Type) -> bool {
    let may_be_negative = module[op].text("fused_activation_function").is_some_and(|activation| activation == "NONE");
    let starts_at_zero =
        |each: &Quantized| each.scales.iter().all(|&(_, zero_point)| zero_point == if each.signed { -128 } else { 0 });
    may_be_negative && ty.quantized().is_some_and(starts_at_zero)
}

/// The floats that a quantized constant stands for. One with a scale for each channel, which TAC leaves as it is, is
/// converted only with `by_channel`.
fn dequantized(module: &Module, value: ValueId, by_channel: bool) -> Option<Dense> {
    let ty = &module[value].ty;
    let dense = constant_value(module, value)?;
    let quantized = ty.quantized()?;
    let shape = ty.static_shape()?;
    let words = dense.words()?;
    let count = ty.elements()? as usize;
    let (count, stride) = match quantized.axis {
        None => (words.len(), 1),
        Some(axis) if by_channel && count <= words.len().max(quantized.scales.len()) => {
            (count, shape.get(axis as usize + 1..)?.iter().product::<i64>().max(1) as usize)
        }
        Some(_) => return None,
    };
    let float = |(index, word): (usize, u64)| {
        let &(scale, zero_point) = quantized.scales.get((index / stride).checked_rem(quantized.scales.len())?)?;
        Some((word as i64).saturating_sub(zero_point) as f32 * f64::from_bits(scale) as f32)
    };
    Some(Dense::from_floats(shape, words.cycle().take(count).enumerate().map(float).collect::<Option<Vec<_>>>()?))
}

//! The inference types that an op can run in, and what each does to its tensors.

use opplace_graph::dialects::onnx;
use opplace_graph::ir::{Module, OpId, Quantized, Scalar, Type, keys};
use opplace_graph::ops::{Class, class_of, is_stateful, state_operands};
use opplace_solver::problem::InferenceType::{self, *};
use smallvec::{SmallVec, smallvec};

/// An inference type for an op, and whether its tensors are converted to suit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode {
    pub inference_type: InferenceType,
    pub converts: bool,
}

/// The inference type that operands imply, as TAC defines it. `None` where they mix int8 and uint8.
pub fn implied_type<'a>(operands: impl Iterator<Item = &'a Type>) -> Option<InferenceType> {
    let mut float = false;
    let mut int8 = false;
    let mut uint8 = false;
    for ty in operands {
        let signed = ty.quantized().filter(|quantized| quantized.bits == 8).map(|quantized| quantized.signed);
        float |= ty.is_tensor() && ty.scalar() == Some(Scalar::F32);
        int8 |= signed == Some(true);
        uint8 |= signed == Some(false);
    }
    match (float, int8, uint8) {
        (_, true, true) => None,
        (_, false, false) => Some(Float),
        (true, ..) => Some(Hybrid),
        (false, true, _) => Some(QuantizedInt8),
        (false, false, true) => Some(QuantizedUint8),
    }
}

/// An ONNX op goes by its first tensor alone: its weights may have the other sign, and its scales are floats.
fn onnx_type(module: &Module, id: OpId) -> InferenceType {
    let position = onnx::integer_operand(&module[id]);
    let Some(ty) = module.operand_types(id).nth(position.unwrap_or(0)) else { return Float };
    ty.quantized().map(Quantized::storage).or(position.and(ty.scalar())).and_then(quantized_as).unwrap_or(Float)
}

/// Between integer ops, ONNX pools and moves plain bytes. Such an op suits quantized neighbours, and float ones as
/// well.
fn carried_type(module: &Module, id: OpId) -> Option<InferenceType> {
    let own = quantized_as(module.operand_types(id).next()?.scalar()?)?;
    let class = class_of(&module[id].kind);
    let carries =
        [Class::Pool, Class::Movement, Class::Resize, Class::Activation].into_iter().any(|each| class.is_a(each));
    (carries && onnx::integer_operand(&module[id]).is_none()).then_some(own)
}

fn quantized_as(storage: Scalar) -> Option<InferenceType> {
    match storage {
        Scalar::I8 => Some(QuantizedInt8),
        _ if storage == Scalar::unsigned(8) => Some(QuantizedUint8),
        _ => None,
    }
}

/// An op's own mode, and then FLOAT if it is quantized and may run so. A float op is never quantized.
pub fn modes(module: &Module, id: OpId) -> SmallVec<[Mode; 2]> {
    let op = &module[id];
    let mode = |inference_type, converts| Mode { inference_type, converts };
    let declared = op.text(&keys::DECLARED_INFERENCE_TYPE).and_then(|name| InferenceType::named(name));
    if declared.is_none() && op.has(&keys::EXPLICIT_COSTS) {
        return smallvec![mode(Float, false)];
    }
    let is_onnx = onnx::op_type(op).is_some();
    if is_onnx
        && declared.is_none()
        && let Some(own) = onnx::is_hybrid(op).then_some(Hybrid).or_else(|| carried_type(module, id))
    {
        return smallvec![mode(own, false), mode(Float, false)];
    }
    let implied = if is_onnx { Some(onnx_type(module, id)) } else { implied_type(module.operand_types(id)) };
    // These hand tensors on, or are conversions themselves.
    let converts =
        || op.regions.is_empty() && !matches!(class_of(&op.kind), Class::Quantize | Class::Control | Class::Shape);
    match (declared, implied) {
        (None | Some(Float), Some(Float)) => smallvec![mode(Float, false)],
        (Some(Float), _) => smallvec![mode(Float, converts())],
        (Some(own), _) if declared != implied => {
            smallvec![mode(own, own != Hybrid && converts()), mode(Float, converts())]
        }
        (_, Some(own)) if !converts() || has_float_form(module, id) => {
            smallvec![mode(own, false), mode(Float, converts())]
        }
        (_, Some(own)) => smallvec![mode(own, false)],
        (_, None) => smallvec![mode(Float, converts() && has_float_form(module, id))],
    }
}

/// These fix an op's types: a kernel that is custom or reads the stored integers themselves, state that is updated in
/// place, and integers that are not 8-bit quantized.
fn has_float_form(module: &Module, op: OpId) -> bool {
    let is_fixed = |ty: &Type| is_plain_byte(ty) || ty.quantized().is_some_and(|quantized| quantized.bits == 16);
    let is_stateless = !is_stateful(module, op) && state_operands(&module[op]).next().is_none();
    !matches!(module[op].kind.as_str(), "tfl.custom" | "tfl.cast" | "tfl.bitcast")
        && onnx::integer_operand(&module[op]).is_none()
        && is_stateless
        && !module.types(op).any(is_fixed)
}

fn is_plain_byte(ty: &Type) -> bool {
    matches!(ty.scalar(), Some(Scalar::Integer(8, _)))
}

/// Whether a tensor that can be converted is the quantized form or the float one.
pub fn is_quantized_form(ty: &Type) -> Option<bool> {
    let is_quantized = ty.quantized().is_some() || is_plain_byte(ty);
    (is_quantized || ty.scalar() == Some(Scalar::F32)).then_some(is_quantized)
}

/// The type that a tensor takes for an op in this mode, where that is not its declared one.
pub fn converted_type(ty: &Type, mode: Mode) -> Option<Type> {
    let is_quantized = is_quantized_form(ty).filter(|_| mode.converts)?;
    (is_quantized == (mode.inference_type == Float))
        .then(|| ty.with_element(if is_quantized { Scalar::F32 } else { Scalar::I8 }))
}

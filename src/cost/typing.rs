//! The inference types that an op can run in, and what each does to its tensors.

use opplace_graph::ir::{Module, OpId, Scalar, Type, keys};
use opplace_graph::ops::{Class, Numbers, Precision, class_of, is_stateful, state_operands};
use opplace_solver::problem::InferenceType::{self, *};
use smallvec::{SmallVec, smallvec};

/// An inference type for an op, and whether its tensors are converted to suit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode {
    /// What the op runs in.
    pub inference_type: InferenceType,
    /// Whether its tensors are quantized or dequantized for that.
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

/// The inference type of an op that computes in these numbers. `None` where its operands mix int8 and uint8.
fn type_of(numbers: Numbers, module: &Module, op: OpId) -> Option<InferenceType> {
    match numbers {
        Numbers::OfOperands => implied_type(module.operand_types(op)),
        Numbers::Hybrid => Some(Hybrid),
        Numbers::Integers(Scalar::I8) => Some(QuantizedInt8),
        Numbers::Integers(storage) if storage == Scalar::unsigned(8) => Some(QuantizedUint8),
        // TAC has no name for integers of other widths.
        Numbers::Integers(_) | Numbers::Floats => Some(Float),
    }
}

/// An op's own mode, and then FLOAT if it is quantized and may run so. A float op is never quantized.
pub fn modes(module: &Module, id: OpId) -> SmallVec<[Mode; 2]> {
    let op = &module[id];
    let as_is = |inference_type| Mode { inference_type, converts: false };
    let declared = op.text(&keys::DECLARED_INFERENCE_TYPE).and_then(|name| InferenceType::named(name));
    if declared.is_none() && op.has(&keys::EXPLICIT_COSTS) {
        return smallvec![as_is(Float)];
    }
    let precision = Precision::of(module, op);
    if declared.is_none()
        && let Some(own) = precision.beside_floats.and_then(|numbers| type_of(numbers, module, id))
    {
        return smallvec![as_is(own), as_is(Float)];
    }
    let implied = type_of(precision.computes_in, module, id);
    if implied == Some(Float) && matches!(declared, None | Some(Float)) {
        return smallvec![as_is(Float)];
    }

    // The other ops hand tensors on, or are conversions themselves.
    let converts =
        op.regions.is_empty() && !matches!(class_of(&op.kind), Class::Quantize | Class::Control | Class::Shape);
    let in_floats = Mode { inference_type: Float, converts };
    let has_float_form = || !precision.has_fixed_types && can_convert_tensors(module, id);
    match (declared, implied) {
        (Some(Float), _) => smallvec![in_floats],
        (Some(own), _) if declared != implied => {
            smallvec![Mode { inference_type: own, converts: converts && own != Hybrid }, in_floats]
        }
        (_, Some(own)) if !converts || has_float_form() => smallvec![as_is(own), in_floats],
        (_, Some(own)) => smallvec![as_is(own)],
        (_, None) if converts && has_float_form() => smallvec![in_floats],
        (_, None) => smallvec![as_is(Float)],
    }
}

/// State that is updated in place cannot be converted, and neither can plain bytes or 16-bit quantized tensors.
fn can_convert_tensors(module: &Module, op: OpId) -> bool {
    let is_fixed = |ty: &Type| is_plain_byte(ty) || ty.quantized().is_some_and(|quantized| quantized.bits == 16);
    !is_stateful(module, op) && state_operands(&module[op]).next().is_none() && !module.types(op).any(is_fixed)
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
    if !mode.converts {
        return None;
    }
    match (is_quantized_form(ty)?, mode.inference_type == Float) {
        (true, true) => Some(ty.with_element(Scalar::F32)),
        (false, false) => Some(ty.with_element(Scalar::I8)),
        _ => None,
    }
}

//! Rewrites of the ops that compute. A sum may be taken in another order, and so round differently.

use super::builder::{Builder, i32_property, no_activation};
use crate::ir::{Attribute, DYNAMIC, Dense, Scalar, Type, ValueId};
use crate::ops::axis;

fn is_f32(ty: &Type) -> bool {
    ty.scalar() == Some(Scalar::F32)
}

/// Whether an 8-bit quantized type is signed.
fn signedness(ty: &Type) -> Option<bool> {
    ty.quantized().filter(|quantized| quantized.bits == 8).map(|quantized| quantized.signed)
}

fn has_one_scale(ty: &Type) -> bool {
    signedness(ty).is_some() && ty.quantized().is_some_and(|quantized| quantized.axis.is_none())
}

fn zero_bias(b: &mut Builder, channels: i64) -> ValueId {
    b.constant("tfl.pseudo_const", Dense::from_floats(&[channels], [0.0]))
}

fn unit_strides() -> [(&'static str, Attribute); 3] {
    [("padding", Attribute::string("VALID")), i32_property("stride_h", 1), i32_property("stride_w", 1)]
}

/// Negating a quantized tensor would need scales of its own.
pub fn sub(b: &mut Builder) -> Option<Vec<ValueId>> {
    let [left, right] = b.operands()?;
    let result = b.result()?;
    if ![left, right, result].iter().all(|&value| is_f32(&b.ty(value))) {
        return None;
    }
    let minus_one = b.constant("arith.constant", Dense::from_floats(&[], [-1.0]));
    let negated = b.add("tfl.mul", &[right, minus_one], &[no_activation()], b.ty(right));
    Some(vec![b.add("tfl.add", &[left, negated], &[b.activation()], b.ty(result))])
}

pub fn squared_difference(b: &mut Builder) -> Option<Vec<ValueId>> {
    let [left, right] = b.operands()?;
    let ty = b.ty(b.result()?);
    if b.shape(left)? != b.shape(right)? || !matches!(ty.scalar(), Some(Scalar::F32 | Scalar::I32)) {
        return None;
    }
    let ([sub, mul], properties) = if b.quirks.tensorflow_ops {
        (["tf.Sub", "tf.Mul"], None)
    } else {
        (["tfl.sub", "tfl.mul"], Some(no_activation()))
    };
    let difference = b.add(sub, &[left, right], properties.as_slice(), ty.clone());
    Some(vec![b.add(mul, &[difference, difference], properties.as_slice(), ty)])
}

pub fn conv_bias(b: &mut Builder) -> Option<Vec<ValueId>> {
    let [_, _, bias] = b.operands()?;
    let result = b.result()?;
    let channels = *b.shape(result)?.last().filter(|&&size| size != DYNAMIC)?;
    if !b.ty(bias).is_none() || !is_f32(&b.ty(result)) {
        return None;
    }
    let mut conv = b.old.clone();
    conv.operands[2] = zero_bias(b, channels);
    Some(vec![b.push(conv, b.ty(result))])
}

/// The op cuts its input into rows as long as those of its weights, whatever the input's own shape.
pub fn fully_connected(b: &mut Builder) -> Option<Vec<ValueId>> {
    let [input, weights, mut bias] = b.operands()?;
    let result = b.result()?;
    let (&[channels, depth], shape) = (&b.static_shape(weights)?[..], b.static_shape(result)?) else { return None };
    let elements = b.static_shape(input).and(b.ty(input).elements())? as i64;
    let rows = elements.checked_div(depth).filter(|rows| rows * depth == elements)?;
    // A hybrid op quantizes each row by itself, and a convolution would quantize them all together.
    let types = [input, weights, result].map(|value| b.ty(value));
    let is_quantized = types.iter().all(|ty| signedness(ty).is_some() && signedness(ty) == signedness(&types[0]));
    let is_plain = b.old.text("weights_format").is_none_or(|format| format == "DEFAULT") && !b.is_sparse(weights);
    if !is_plain || !(types.iter().all(is_f32) || is_quantized && !b.ty(bias).is_none()) {
        return None;
    }
    let image = b.reshape(input, &[1, 1, rows, depth])?;
    let filter = b.reshape(weights, &[channels, 1, 1, depth])?;
    // LiteRT's convolution cannot do without one.
    if b.ty(bias).is_none() {
        bias = zero_bias(b, channels);
    }
    let dilations = [i32_property("dilation_h_factor", 1), i32_property("dilation_w_factor", 1), b.activation()];
    let ty = Type::tensor(&[1, 1, rows, channels], types[2].element().clone());
    let conv = b.add("tfl.conv_2d", &[image, filter, bias], &[dilations, unit_strides()].concat(), ty);
    Some(vec![b.reshape(conv, &shape)?])
}

pub fn mean_to_pool(b: &mut Builder) -> Option<Vec<ValueId>> {
    let [input, axes] = b.operands()?;
    let result = b.result()?;
    let (&[batch, height @ 1..=0x7FFF_FFFF, width @ 1..=0x7FFF_FFFF, channels], ty) =
        (&b.shape(input)?[..], b.ty(result))
    else {
        return None;
    };
    let has_pool = ty.element() == b.ty(input).element() && (is_f32(&ty) || has_one_scale(&ty));
    let mut axes = b.integers(axes)?.into_iter().map(|each| axis(each, 4)).collect::<Option<Vec<_>>>()?;
    axes.sort_unstable();
    if axes != [1, 2] || ty.shape().is_none() || !has_pool {
        return None;
    }
    let window = [i32_property("filter_height", height), i32_property("filter_width", width), no_activation()];
    let properties = [window, unit_strides()].concat();
    if b.old.flag("keep_dims") {
        return Some(vec![b.add("tfl.average_pool_2d", &[input], &properties, ty)]);
    }
    let pooled = Type::tensor(&[batch, 1, 1, channels], ty.element().clone());
    let pooled = b.add("tfl.average_pool_2d", &[input], &properties, pooled);
    Some(vec![b.reshape_as(pooled, &[batch, channels], ty)?])
}

/// This rounds twice, so the result can be off by half a step of the input's scale.
pub fn mean_then_rescale(b: &mut Builder) -> Option<Vec<ValueId>> {
    let [input, axes] = b.operands()?;
    let ty = b.ty(b.result()?);
    let from = b.ty(input);
    if !has_one_scale(&from) || !has_one_scale(&ty) || from.element() == ty.element() {
        return None;
    }
    let keep_dims = [("keep_dims", Attribute::bool(b.old.flag("keep_dims")))];
    let mean = b.add("tfl.mean", &[input, axes], &keep_dims, ty.with_element(from.element().clone()));
    Some(vec![b.add("tfl.quantize", &[mean], &[("qtype", Attribute::Type(ty.clone()))], ty)])
}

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

fn zero_bias(builder: &mut Builder, channels: i64) -> ValueId {
    builder.constant("tfl.pseudo_const", Dense::from_floats(&[channels], [0.0]))
}

fn unit_strides() -> [(&'static str, Attribute); 3] {
    [("padding", Attribute::string("VALID")), i32_property("stride_h", 1), i32_property("stride_w", 1)]
}

/// `a - b` is `a + b * -1`. Only for floats, since negating a quantized tensor would need scales of its own.
pub fn sub(builder: &mut Builder) -> Option<Vec<ValueId>> {
    let [left, right] = builder.operands()?;
    let result = builder.result()?;
    if ![left, right, result].iter().all(|&value| is_f32(&builder.ty(value))) {
        return None;
    }
    let minus_one = builder.constant("arith.constant", Dense::from_floats(&[], [-1.0]));
    let negated = builder.add("tfl.mul", &[right, minus_one], &[no_activation()], builder.ty(right));
    Some(vec![builder.add("tfl.add", &[left, negated], &[builder.activation()], builder.ty(result))])
}

/// A squared difference is a subtraction and a product.
pub fn squared_difference(builder: &mut Builder) -> Option<Vec<ValueId>> {
    let [left, right] = builder.operands()?;
    let ty = builder.ty(builder.result()?);
    if builder.shape(left)? != builder.shape(right)? || !matches!(ty.scalar(), Some(Scalar::F32 | Scalar::I32)) {
        return None;
    }
    if builder.quirks.tensorflow_ops {
        let difference = builder.add("tf.Sub", &[left, right], &[], ty.clone());
        return Some(vec![builder.add("tf.Mul", &[difference, difference], &[], ty)]);
    }
    let difference = builder.add("tfl.sub", &[left, right], &[no_activation()], ty.clone());
    Some(vec![builder.add("tfl.mul", &[difference, difference], &[no_activation()], ty)])
}

/// Gives a convolution that has no bias one of zeros.
pub fn conv_bias(builder: &mut Builder) -> Option<Vec<ValueId>> {
    let [_, _, bias] = builder.operands()?;
    let result = builder.result()?;
    let channels = *builder.shape(result)?.last().filter(|&&size| size != DYNAMIC)?;
    if !builder.ty(bias).is_none() || !is_f32(&builder.ty(result)) {
        return None;
    }
    let mut conv = builder.old.clone();
    conv.operands[2] = zero_bias(builder, channels);
    Some(vec![builder.push(conv, builder.ty(result))])
}

/// A fully connected op is a convolution with a filter of one pixel.
///
/// The op cuts its input into rows as long as those of its weights, whatever the input's own shape.
pub fn fully_connected(builder: &mut Builder) -> Option<Vec<ValueId>> {
    let [input, weights, mut bias] = builder.operands()?;
    let result = builder.result()?;
    let [channels, depth] = builder.static_shape(weights)?[..] else { return None };
    let shape = builder.static_shape(result)?;
    let elements = builder.static_shape(input).and(builder.ty(input).elements())? as i64;
    let rows = elements.checked_div(depth).filter(|rows| rows * depth == elements)?;
    // A hybrid op quantizes each row by itself, and a convolution would quantize them all together.
    let types = [input, weights, result].map(|value| builder.ty(value));
    let is_quantized = types.iter().all(|ty| signedness(ty).is_some() && signedness(ty) == signedness(&types[0]));
    let is_plain =
        builder.old.text("weights_format").is_none_or(|format| format == "DEFAULT") && !builder.is_sparse(weights);
    if !is_plain || !(types.iter().all(is_f32) || is_quantized && !builder.ty(bias).is_none()) {
        return None;
    }
    let image = builder.reshape(input, &[1, 1, rows, depth])?;
    let filter = builder.reshape(weights, &[channels, 1, 1, depth])?;
    // LiteRT's convolution cannot do without one.
    if builder.ty(bias).is_none() {
        bias = zero_bias(builder, channels);
    }
    let dilations = [i32_property("dilation_h_factor", 1), i32_property("dilation_w_factor", 1), builder.activation()];
    let ty = Type::tensor(&[1, 1, rows, channels], builder.ty(result).element().clone());
    let conv = builder.add("tfl.conv_2d", &[image, filter, bias], &[dilations, unit_strides()].concat(), ty);
    Some(vec![builder.reshape(conv, &shape)?])
}

/// The mean over an image's height and width is a pool with one window.
pub fn mean_to_pool(builder: &mut Builder) -> Option<Vec<ValueId>> {
    let [input, axes] = builder.operands()?;
    let result = builder.result()?;
    let ty = builder.ty(result);
    let [batch, height, width, channels] = builder.shape(input)?[..] else { return None };
    // They become the sizes of the window, which have 32 bits.
    let sides = 1..=i64::from(i32::MAX);
    if !sides.contains(&height) || !sides.contains(&width) {
        return None;
    }
    let has_pool = ty.element() == builder.ty(input).element() && (is_f32(&ty) || has_one_scale(&ty));
    let mut axes = builder.integers(axes)?.into_iter().map(|each| axis(each, 4)).collect::<Option<Vec<_>>>()?;
    axes.sort_unstable();
    if axes != [1, 2] || ty.shape().is_none() || !has_pool {
        return None;
    }
    let window = [i32_property("filter_height", height), i32_property("filter_width", width), no_activation()];
    let properties = [window, unit_strides()].concat();
    if builder.old.flag("keep_dims") {
        return Some(vec![builder.add("tfl.average_pool_2d", &[input], &properties, ty)]);
    }
    let pooled = Type::tensor(&[batch, 1, 1, channels], ty.element().clone());
    let pooled = builder.add("tfl.average_pool_2d", &[input], &properties, pooled);
    Some(vec![builder.reshape_as(pooled, &[batch, channels], ty)?])
}

/// A mean that changes the scale is a mean that keeps it, and a requantization.
///
/// This rounds twice, so the result can be off by half a step of the input's scale.
pub fn mean_then_rescale(builder: &mut Builder) -> Option<Vec<ValueId>> {
    let [input, axes] = builder.operands()?;
    let ty = builder.ty(builder.result()?);
    let from = builder.ty(input);
    if !has_one_scale(&from) || !has_one_scale(&ty) || from.element() == ty.element() {
        return None;
    }
    let keep_dims = [("keep_dims", Attribute::bool(builder.old.flag("keep_dims")))];
    let mean = builder.add("tfl.mean", &[input, axes], &keep_dims, ty.with_element(from.element().clone()));
    Some(vec![builder.add("tfl.quantize", &[mean], &[("qtype", Attribute::Type(ty.clone()))], ty)])
}

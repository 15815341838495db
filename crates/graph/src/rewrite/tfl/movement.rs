//! Rewrites of the ops that only move data. All are exact.

use super::builder::{Builder, i32_property, no_activation};
use crate::ir::{DYNAMIC, Shape, Type, ValueId};
use crate::ops::axis;

/// The highest rank that LiteRT's `slice` takes.
const MAX_SLICE_RANK: usize = 5;

/// A shorter list made up to four entries, with `fill` in front.
fn padded(list: &[i64], fill: i64) -> Option<Shape> {
    if !(1..4).contains(&list.len()) {
        return None;
    }
    Some(std::iter::repeat_n(fill, 4 - list.len()).chain(list.iter().copied()).collect())
}

/// Scales that vary along an axis would not survive moving or cutting that axis.
fn per_tensor_element(ty: &Type) -> Option<Type> {
    ty.quantized().is_none_or(|quantized| quantized.axis.is_none()).then(|| ty.element().clone())
}

/// A pack is a concatenation and a reshape.
pub fn pack(builder: &mut Builder) -> Option<Vec<ValueId>> {
    let mut inputs = builder.old.operands.to_vec();
    let result = builder.ty(builder.result()?);
    let shape = builder.shape(*inputs.first()?)?;
    let element = per_tensor_element(&result)?;
    let count = inputs.len() as i64;
    if result.is_host_type() || inputs.iter().any(|&input| *builder.ty(input).element() != element) {
        return None;
    }
    let at = axis(builder.old.integer("axis")?, shape.len() + 1)?;
    let with_axis = |size| Shape::from_iter(shape[..at].iter().chain([&size]).chain(&shape[at..]).copied());
    let properties = [i32_property("axis", at as i64), no_activation()];
    let mut joined = shape.clone();
    let Some(size) = joined.get_mut(at) else {
        // There is no last axis to join along until each input is given one.
        inputs = inputs.into_iter().map(|input| builder.reshape(input, &with_axis(1))).collect::<Option<_>>()?;
        return Some(vec![builder.add("tfl.concatenation", &inputs, &properties, result)]);
    };
    *size = if *size == DYNAMIC { DYNAMIC } else { size.checked_mul(count)? };
    let joined = builder.add("tfl.concatenation", &inputs, &properties, Type::tensor(&joined, element));
    Some(vec![builder.reshape_as(joined, &with_axis(count), result)?])
}

/// A split into equal pieces is a slice for each.
pub fn split(builder: &mut Builder) -> Option<Vec<ValueId>> {
    let [chosen, input] = builder.operands()?;
    let shape = builder.static_shape(input)?;
    let count = builder.old.results().len();
    let at = match builder.integers(chosen).as_deref() {
        Some(&[chosen]) => axis(chosen, shape.len())?,
        // The pieces' shapes tell the axis too.
        _ => shape
            .iter()
            .zip(builder.static_shape(builder.old.results().next()?)?)
            .rposition(|(&whole, piece)| whole != piece)?,
    };
    let extent = shape[at].checked_div(count as i64).filter(|extent| extent * count as i64 == shape[at])?;
    slices(builder, input, at, &vec![extent; count])
}

/// A split into pieces of given sizes is a slice for each.
pub fn split_v(builder: &mut Builder) -> Option<Vec<ValueId>> {
    let [input, sizes, chosen] = builder.operands()?;
    let shape = builder.shape(input)?;
    let mut extents = builder.integers(sizes)?;
    let [chosen] = builder.integers(chosen)?[..] else { return None };
    let at = axis(chosen, shape.len())?;
    // One size may be left for the runtime to work out.
    if let Some(open) = extents.iter().position(|&extent| extent == DYNAMIC)
        && shape[at] != DYNAMIC
    {
        extents[open] = 0;
        let others = extents.iter().try_fold(0i64, |sum, &extent| sum.checked_add(extent))?;
        extents[open] = shape[at].checked_sub(others).filter(|rest| *rest >= 0)?;
    }
    slices(builder, input, at, &extents)
}

/// Cuts along an axis. Only the last extent may be unknown, as no piece starts after it.
fn slices(builder: &mut Builder, input: ValueId, at: usize, extents: &[i64]) -> Option<Vec<ValueId>> {
    let rank = builder.shape(input)?.len();
    let element = per_tensor_element(&builder.ty(input))?;
    let (last, others) = extents.split_last()?;
    if rank > MAX_SLICE_RANK
        || extents.len() != builder.old.results().len()
        || *last < DYNAMIC
        || others.iter().any(|&each| each < 0)
    {
        return None;
    }
    let mut begin = vec![0; rank];
    let mut size = vec![DYNAMIC; rank];
    let mut pieces = Vec::new();
    for (result, &extent) in builder.old.results().zip(extents) {
        let ty = builder.ty(result);
        if builder.shape(result).is_none() || *ty.element() != element {
            return None;
        }
        size[at] = extent;
        let operands = [input, builder.sizes("tfl.pseudo_const", &begin)?, builder.sizes("tfl.pseudo_const", &size)?];
        pieces.push(builder.add("tfl.slice", &operands, &[], ty));
        begin[at] += extent;
    }
    Some(pieces)
}

/// A slice of a lower rank is one of rank four, between reshapes.
pub fn slice(builder: &mut Builder) -> Option<Vec<ValueId>> {
    let [input, begin, size] = builder.operands()?;
    let result = builder.result()?;
    let shape = builder.static_shape(input)?;
    let sliced = builder.static_shape(result)?;
    let begin = builder.integers(begin)?;
    let size = builder.integers(size)?;
    let element = per_tensor_element(&builder.ty(result))?;
    if begin.len() != shape.len() || size.len() != shape.len() || sliced.len() != shape.len() {
        return None;
    }
    let kind = if builder.quirks.tensorflow_ops { "tf.Const" } else { "tfl.pseudo_const" };
    let operands = [
        builder.reshape(input, &padded(&shape, 1)?)?,
        builder.sizes(kind, &padded(&begin, 0)?)?,
        builder.sizes(kind, &padded(&size, 1)?)?,
    ];
    let wide = builder.add("tfl.slice", &operands, &[], Type::tensor(&padded(&sliced, 1)?, element));
    Some(vec![builder.reshape(wide, &sliced)?])
}

/// A concatenation of a lower rank is one of rank four, between reshapes.
pub fn concatenation(builder: &mut Builder) -> Option<Vec<ValueId>> {
    let result = builder.result()?;
    let shape = builder.static_shape(result)?;
    let element = per_tensor_element(&builder.ty(result))?;
    let ty = Type::tensor(&padded(&shape, 1)?, element);
    // An axis that counts from the end is right as it is.
    let written = builder.old.integer("axis").filter(|&written| axis(written, shape.len()).is_some())?;
    let at = if written < 0 { written } else { written + 4 - shape.len() as i64 };
    let mut inputs = Vec::new();
    for input in builder.old.operands.clone() {
        let own = builder.static_shape(input).filter(|own| own.len() == shape.len())?;
        inputs.push(builder.reshape(input, &padded(&own, 1)?)?);
    }
    let wide = builder.add("tfl.concatenation", &inputs, &[i32_property("axis", at), builder.activation()], ty);
    Some(vec![builder.reshape(wide, &shape)?])
}

//! Rewrites of the ops that only move data. All are exact.

use super::builder::{Builder, i32_property, no_activation};
use crate::ir::{DYNAMIC, Shape, Type, ValueId};
use crate::ops::axis;

/// A list of rank four, with `fill` in front.
fn padded(list: &[i64], fill: i64) -> Option<Shape> {
    (1..4)
        .contains(&list.len())
        .then(|| std::iter::repeat_n(fill, 4 - list.len()).chain(list.iter().copied()).collect())
}

/// Scales that vary along an axis would not survive moving or cutting that axis.
fn per_tensor_element(ty: &Type) -> Option<Type> {
    ty.quantized().is_none_or(|quantized| quantized.axis.is_none()).then(|| ty.element().clone())
}

pub fn pack(b: &mut Builder) -> Option<Vec<ValueId>> {
    let mut inputs = b.old.operands.to_vec();
    let result = b.ty(b.result()?);
    let shape = b.shape(*inputs.first()?)?;
    let element = per_tensor_element(&result)?;
    let count = inputs.len() as i64;
    if result.is_host_type() || inputs.iter().any(|&input| *b.ty(input).element() != element) {
        return None;
    }
    let at = axis(b.old.integer("axis")?, shape.len() + 1)?;
    let with_axis = |size| Shape::from_iter(shape[..at].iter().chain([&size]).chain(&shape[at..]).copied());
    let properties = [i32_property("axis", at as i64), no_activation()];
    let mut joined = shape.clone();
    let Some(size) = joined.get_mut(at) else {
        // There is no last axis to join along until each input is given one.
        inputs = inputs.into_iter().map(|input| b.reshape(input, &with_axis(1))).collect::<Option<_>>()?;
        return Some(vec![b.add("tfl.concatenation", &inputs, &properties, result)]);
    };
    *size = if *size == DYNAMIC { DYNAMIC } else { size.checked_mul(count)? };
    let joined = b.add("tfl.concatenation", &inputs, &properties, Type::tensor(&joined, element));
    Some(vec![b.reshape_as(joined, &with_axis(count), result)?])
}

pub fn split(b: &mut Builder) -> Option<Vec<ValueId>> {
    let [chosen, input] = b.operands()?;
    let shape = b.static_shape(input)?;
    let count = b.old.results().len();
    let at = match b.integers(chosen).as_deref() {
        Some(&[chosen]) => axis(chosen, shape.len())?,
        // The pieces' shapes tell the axis too.
        _ => shape.iter().zip(b.static_shape(b.old.results().next()?)?).rposition(|(&whole, piece)| whole != piece)?,
    };
    let extent = shape[at].checked_div(count as i64).filter(|extent| extent * count as i64 == shape[at])?;
    slices(b, input, at, &vec![extent; count])
}

pub fn split_v(b: &mut Builder) -> Option<Vec<ValueId>> {
    let [input, sizes, chosen] = b.operands()?;
    let shape = b.shape(input)?;
    let mut extents = b.integers(sizes)?;
    let at = axis(*b.integers(chosen).filter(|all| all.len() == 1)?.first()?, shape.len())?;
    // One size may be left for the runtime to work out.
    if let Some(open) = extents.iter().position(|&extent| extent == DYNAMIC)
        && shape[at] != DYNAMIC
    {
        let others = extents.iter().try_fold(-DYNAMIC, |sum, &extent| sum.checked_add(extent))?;
        extents[open] = shape[at].checked_sub(others).filter(|rest| *rest >= 0)?;
    }
    slices(b, input, at, &extents)
}

/// Cuts along an axis. Only the last extent may be unknown, as no piece starts after it.
fn slices(b: &mut Builder, input: ValueId, at: usize, extents: &[i64]) -> Option<Vec<ValueId>> {
    const MAX_RANK: usize = 5;
    let rank = b.shape(input)?.len();
    let element = per_tensor_element(&b.ty(input))?;
    let (last, others) = extents.split_last()?;
    if rank > MAX_RANK
        || extents.len() != b.old.results().len()
        || *last < DYNAMIC
        || others.iter().any(|&each| each < 0)
    {
        return None;
    }
    let mut begin = vec![0; rank];
    let mut size = vec![DYNAMIC; rank];
    let pieces = b.old.results().zip(extents);
    let slice = |(result, &extent): (ValueId, &i64)| {
        let ty = b.shape(result).map(|_| b.ty(result)).filter(|ty| *ty.element() == element)?;
        size[at] = extent;
        let operands = [input, b.sizes("tfl.pseudo_const", &begin)?, b.sizes("tfl.pseudo_const", &size)?];
        begin[at] += extent;
        Some(b.add("tfl.slice", &operands, &[], ty))
    };
    pieces.map(slice).collect()
}

pub fn slice(b: &mut Builder) -> Option<Vec<ValueId>> {
    let [input, begin, size] = b.operands()?;
    let result = b.result()?;
    let shape = b.static_shape(input)?;
    let sliced = b.static_shape(result)?;
    let begin = b.integers(begin)?;
    let size = b.integers(size)?;
    let element = per_tensor_element(&b.ty(result))?;
    if [begin.len(), size.len(), sliced.len()] != [shape.len(); 3] {
        return None;
    }
    let kind = if b.quirks.tensorflow_ops { "tf.Const" } else { "tfl.pseudo_const" };
    let operands = [
        b.reshape(input, &padded(&shape, 1)?)?,
        b.sizes(kind, &padded(&begin, 0)?)?,
        b.sizes(kind, &padded(&size, 1)?)?,
    ];
    let wide = b.add("tfl.slice", &operands, &[], Type::tensor(&padded(&sliced, 1)?, element));
    Some(vec![b.reshape(wide, &sliced)?])
}

pub fn concatenation(b: &mut Builder) -> Option<Vec<ValueId>> {
    let result = b.result()?;
    let shape = b.static_shape(result)?;
    let element = per_tensor_element(&b.ty(result))?;
    let ty = Type::tensor(&padded(&shape, 1)?, element);
    // An axis that counts from the end is right as it is.
    let written = b.old.integer("axis").filter(|&written| axis(written, shape.len()).is_some())?;
    let at = if written < 0 { written } else { written + 4 - shape.len() as i64 };
    let inputs = b.old.operands.clone().into_iter().map(|input| {
        let own = b.static_shape(input).filter(|own| own.len() == shape.len())?;
        b.reshape(input, &padded(&own, 1)?)
    });
    let inputs = inputs.collect::<Option<Vec<_>>>()?;
    let wide = b.add("tfl.concatenation", &inputs, &[i32_property("axis", at), b.activation()], ty);
    Some(vec![b.reshape(wide, &shape)?])
}

//! Arithmetic on lists of sizes. Each function gives `None` where the sizes make no sense, or would overflow.

use crate::ir::Shape;

/// The position of an axis that may count from the end.
pub fn axis(axis: i64, rank: usize) -> Option<usize> {
    let position = if axis < 0 { axis + rank as i64 } else { axis };
    usize::try_from(position).ok().filter(|&position| position < rank)
}

pub(crate) fn elements(shape: &[i64]) -> Option<i64> {
    shape.iter().try_fold(1i64, |product, &size| product.checked_mul(size))
}

pub(crate) fn with_size(shape: &[i64], axis: usize, size: i64) -> Shape {
    let mut shape = Shape::from(shape);
    shape[axis] = size;
    shape
}

pub(crate) fn with_last(shape: &[i64], size: i64) -> Option<Shape> {
    Some(with_size(shape, shape.len().checked_sub(1)?, size))
}

/// The shape less the given axes, or with each of them as one.
pub(crate) fn reduced(shape: &[i64], axes: &[i64], keeps_rank: bool) -> Option<Shape> {
    let axes: Vec<usize> = axes.iter().map(|&each| axis(each, shape.len())).collect::<Option<_>>()?;
    let mut result = Shape::new();
    for (at, &size) in shape.iter().enumerate() {
        if !axes.contains(&at) {
            result.push(size);
        } else if keeps_rank {
            result.push(1);
        }
    }
    Some(result)
}

/// Sizes for the elements of `input`, of which one may be -1 for what is left.
pub(crate) fn reshaped(input: &[i64], sizes: &[i64]) -> Option<Shape> {
    let fixed: Shape = sizes.iter().copied().filter(|&size| size != -1).collect();
    let rest = elements(input)?.checked_div(elements(&fixed)?);
    sizes.iter().map(|&size| if size == -1 { rest } else { Some(size) }).collect()
}

pub(crate) fn concatenated(shapes: &[Shape], along: i64) -> Option<Shape> {
    let first = shapes.first()?;
    let at = axis(along, first.len())?;
    let mut total = 0i64;
    for shape in shapes {
        total = total.checked_add(*shape.get(at)?)?;
    }
    Some(with_size(first, at, total))
}

/// The shape that NumPy's broadcasting gives.
pub(crate) fn broadcast(a: &[i64], b: &[i64]) -> Option<Shape> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Shape::from(long);
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *size == 1 {
            *size = other;
        } else if other != 1 && other != *size {
            return None;
        }
    }
    Some(shape)
}

/// Like [`broadcast`], for one shape or more.
pub(crate) fn broadcast_all(shapes: Vec<Shape>) -> Option<Shape> {
    let mut shapes = shapes.into_iter();
    let first = shapes.next()?;
    shapes.try_fold(first, |all, next| broadcast(&all, &next))
}

/// How many positions a sliding window takes along one axis.
pub(crate) fn window_positions(size: i64, window: i64, stride: i64, dilation: i64, is_padded: bool) -> Option<i64> {
    let reach = if is_padded { 0 } else { (window - 1).checked_mul(dilation)? };
    (size.checked_sub(reach)? + stride - 1).checked_div(stride)
}

//! The result shapes of `tfl` ops, from static operand shapes and small integer operands.

use smallvec::smallvec;

use super::query::{self, Query, axis, broadcast, concatenated, elements, reduced, with_last, with_size};
use super::slicing;
use crate::ir::{Shape, ValueId};
use crate::ops::{Class, class_of, enumerator};

/// One shape for each result, or `None` where they depend on the data or the op has no rule.
pub fn shapes(query: &Query) -> Option<Vec<Shape>> {
    let count = query.op.results().len();
    match query.name()? {
        "unpack" => {
            let mut shape = query.shape(0)?;
            shape.remove(axis(query.axis()?, shape.len())?);
            Some(vec![shape; count])
        }
        "split" => {
            let shape = query.shape(1)?;
            let at = axis(query.scalar(0)?, shape.len())?;
            Some(vec![with_size(&shape, at, shape[at].checked_div(count as i64)?); count])
        }
        "split_v" => {
            let shape = query.shape(0)?;
            let sizes = query.integers(1)?;
            let at = axis(query.scalar(2)?, shape.len())?;
            let rest = shape[at] - sizes.iter().filter(|&&size| size >= 0).sum::<i64>();
            Some(sizes.iter().map(|&size| with_size(&shape, at, if size < 0 { rest } else { size })).collect())
        }
        "topk_v2" => Some(vec![with_last(&query.shape(0)?, query.scalar(1)?)?; 2]),
        "hashtable_lookup" => {
            let keys = query.shape(0)?;
            let values = query.shape(2)?;
            Some(vec![[&keys, values.get(1..)?].concat().into(), keys])
        }
        // The kernel pads what it selects to the most that it may, and gives the count last.
        "non_max_suppression_v4" | "non_max_suppression_v5" => {
            let mut shapes = vec![smallvec![query.scalar(2)?]; count.checked_sub(1)?];
            shapes.push(Shape::new());
            Some(shapes)
        }
        "bidirectional_sequence_lstm" => both_ways(query, [query.sizes::<2>(8)?[1], query.sizes::<2>(25)?[1]]),
        "bidirectional_sequence_rnn" => both_ways(query, [query.sizes::<2>(1)?[0], query.sizes::<2>(5)?[0]]),
        // The output, the state, and two tensors that the kernel works in.
        "basic_lstm" => {
            let input = query.shape(0)?;
            let [gates, depth] = query.sizes(2)?;
            Some(vec![query.shape(1)?, query.shape(4)?, with_last(&input, depth)?, with_last(&input, gates)?])
        }
        name => Some(vec![shape(query, name)?]),
    }
}

fn both_ways(query: &Query, widths: [i64; 2]) -> Option<Vec<Shape>> {
    let input = query.shape(0)?;
    if query.op.flag("merge_outputs") {
        Some(vec![with_last(&input, widths[0].checked_add(widths[1])?)?])
    } else {
        widths.into_iter().map(|width| with_last(&input, width)).collect()
    }
}

fn range_length(query: &Query) -> Option<i64> {
    if let [Some(start), Some(limit), Some(step)] = [0, 1, 2].map(|operand| query.scalar(operand)) {
        return ((limit - start).abs() + step.abs() - 1).checked_div(step.abs());
    }
    // The kernel rounds in single precision.
    let [start, limit, step] = [0, 1, 2].map(|operand| Some(*query.numbers(operand)?.first()? as f32));
    Some(((limit? - start?) / step?).abs().ceil()).filter(|length| length.is_finite()).map(|length| length as i64)
}

/// A narrower element adds an axis, and a wider one takes the last away.
fn bitcast(query: &Query) -> Option<Shape> {
    let bits = |value: ValueId| Some(i64::from(query.module[value].ty.scalar()?.bits()));
    let from = bits(*query.op.operands.first()?)?;
    let to = bits(query.op.results().next()?)?;
    let mut shape = query.shape(0)?;
    if from < to {
        shape.pop()?;
    } else if from > to {
        shape.push(from.checked_div(to)?);
    }
    Some(shape)
}

fn shape(query: &Query, name: &str) -> Option<Shape> {
    let given = |operand| query.integers(operand).map(Shape::from_vec);
    match name {
        "identity"
        | "cumsum"
        | "reverse_v2"
        | "reverse_sequence"
        | "zeros_like"
        | "densify"
        | "dynamic_update_slice"
        | "matrix_set_diag" => query.shape(0),
        "select" | "hashtable_find" => query.shape(1),
        "shape" => Some(smallvec![query.shape(0)?.len() as i64]),
        "rank" | "size" | "get_dimension_size" => Some(Shape::new()),
        "fill" | "transpose_conv" | "conv_3d_transpose" | "random_uniform" | "random_standard_normal" => given(0),
        "broadcast_to" | "sparse_to_dense" => given(1),
        "scatter_nd" => given(2),
        "range" => Some(smallvec![range_length(query)?]),
        "bitcast" => bitcast(query),
        "broadcast_args" => Some(smallvec![query.sizes::<1>(0)?[0].max(query.sizes::<1>(1)?[0])]),
        "multinomial" => Some(smallvec![query.sizes::<2>(0)?[0], query.scalar(1)?]),
        "rfft2d" => {
            let input = query.shape(0)?;
            let [height, width] = given(1)?[..].try_into().ok()?;
            Some([input.split_last_chunk::<2>()?.0, &[height, width / 2 + 1]].concat().into())
        }
        "segment_sum" => {
            let segments = query.integers(1)?.last().map_or(0, |last| last + 1);
            Some([&[segments], query.shape(0)?.get(1..)?].concat().into())
        }
        _ if name.starts_with("unsorted_segment_") => {
            Some([&[query.scalar(2)?], query.shape(0)?.get(query.shape(1)?.len()..)?].concat().into())
        }
        "slice" => Some(slicing::slice(query)?.1),
        "strided_slice" => Some(slicing::strided_slice(query)?.1),
        "resize_bilinear" | "resize_nearest_neighbor" => {
            let [batch, _, _, channels] = query.sizes(0)?;
            let [height, width] = given(1)?[..].try_into().ok()?;
            Some(smallvec![batch, height, width, channels])
        }
        _ => match class_of(&query.op.kind) {
            Class::Elementwise | Class::Activation | Class::Quantize | Class::Normalization => {
                query.shapes()?.into_iter().map(Some).reduce(|a, b| broadcast(&a?, &b?))?
            }
            Class::Conv | Class::Depthwise | Class::Pool => windowed(query, name),
            Class::Matmul | Class::Recurrent => product(query, name),
            // A scalar stays one, whatever the axes.
            Class::Reduce if query.shape(0)?.is_empty() => Some(Shape::new()),
            Class::Reduce => reduced(&query.shape(0)?, &query.integers(1)?, query.op.flag("keep_dims")),
            Class::Reshape => reshaped(query, name),
            Class::Gather => gathered(query, name),
            Class::Movement => moved(query, name),
            _ => None,
        },
    }
}

/// How many positions a window takes along one axis.
pub fn slid(size: i64, window: i64, stride: i64, dilation: i64, is_padded: bool) -> Option<i64> {
    let reach = if is_padded { 0 } else { (window - 1).checked_mul(dilation)? };
    (size.checked_sub(reach)? + stride - 1).checked_div(stride)
}

fn windowed(query: &Query, name: &str) -> Option<Shape> {
    let mut shape = query.shape(0)?;
    let (window, channels): (Shape, i64) = match name {
        "conv_2d" => query.sizes(1).map(|[out, height, width, _]| (smallvec![height, width], out))?,
        "depthwise_conv_2d" => query.sizes(1).map(|[_, height, width, out]| (smallvec![height, width], out))?,
        "conv_3d" => query.sizes(1).map(|[depth, height, width, _, out]| (smallvec![depth, height, width], out))?,
        _ => (smallvec![query.positive("filter_height")?, query.positive("filter_width")?], *shape.last()?),
    };
    let is_padded = enumerator(query.op.get("padding")?)? == "SAME";
    let spatial = shape.get_mut(1..=window.len())?;
    for ((size, window), letter) in spatial.iter_mut().zip(&window).rev().zip(["w", "h", "d"]) {
        let stride = query.positive(&format!("stride_{letter}"))?;
        let dilation = query.positive(&format!("dilation_{letter}_factor")).unwrap_or(1);
        *size = slid(*size, *window, stride, dilation, is_padded)?;
    }
    with_last(&shape, channels)
}

fn product(query: &Query, name: &str) -> Option<Shape> {
    let input = query.shape(0)?;
    match name {
        "fully_connected" => match query.sizes(1)? {
            [out, _] if query.op.flag("keep_num_dims") => with_last(&input, out),
            [out, depth] => Some(smallvec![elements(&input)?.checked_div(depth)?, out]),
        },
        "batch_matmul" => {
            let other = query.shape(1)?;
            let (left_batch, left) = input.split_last_chunk::<2>()?;
            let (right_batch, right) = other.split_last_chunk::<2>()?;
            let mut shape = broadcast(left_batch, right_batch)?;
            shape.extend([left[usize::from(query.op.flag("adj_x"))], right[usize::from(!query.op.flag("adj_y"))]]);
            Some(shape)
        }
        // The width of the output is that of the recurrent weights, which may be only a diagonal.
        "lstm" | "unidirectional_sequence_lstm" => with_last(&input, *query.shape(8)?.last()?),
        "svdf" => with_last(&input, query.sizes::<2>(1)?[0].checked_div(query.positive("rank")?)?),
        "rnn" | "unidirectional_sequence_rnn" => with_last(&input, query.sizes::<2>(1)?[0]),
        _ => None,
    }
}

fn reshaped(query: &Query, name: &str) -> Option<Shape> {
    let mut input = query.shape(0)?;
    match name {
        "reshape" => query::reshaped(&input, &query.integers(1)?),
        "expand_dims" => {
            input.insert(axis(query.scalar(1)?, input.len() + 1)?, 1);
            Some(input)
        }
        "squeeze" => {
            let listed = query.op.get("squeeze_dims").and_then(|axes| axes.as_integers()).unwrap_or_default();
            let is_listed = |at| listed.is_empty() || listed.iter().any(|&each| axis(each, input.len()) == Some(at));
            Some(
                input
                    .iter()
                    .enumerate()
                    .filter(|&(at, &size)| size != 1 || !is_listed(at))
                    .map(|(_, &size)| size)
                    .collect(),
            )
        }
        _ => None,
    }
}

fn gathered(query: &Query, name: &str) -> Option<Shape> {
    let first = query.shape(0)?;
    let second = query.shape(1)?;
    let parts: [&[i64]; 3] = match name {
        "gather" => {
            let at = axis(query.axis()?, first.len())?;
            let batch = query.op.integer("batch_dims").unwrap_or(0);
            let batch = usize::try_from(if batch < 0 { batch + second.len() as i64 } else { batch }).ok()?;
            [&first[..at], second.get(batch..)?, &first[at + 1..]]
        }
        "gather_nd" => {
            let (&depth, outer) = second.split_last()?;
            [outer, first.get(usize::try_from(depth).ok()?..)?, &[]]
        }
        "embedding_lookup" => [&first, second.get(1..)?, &[]],
        _ => return None,
    };
    Some(parts.concat().into())
}

fn moved(query: &Query, name: &str) -> Option<Shape> {
    let mut shape = query.shape(0)?;
    let rank = shape.len();
    match name {
        "concatenation" => {
            return concatenated(
                &query.parts().map(|part| query.shape(part)).collect::<Option<Vec<_>>>()?,
                query.axis()?,
            );
        }
        "pack" => shape.insert(axis(query.axis()?, rank + 1)?, query.op.operands.len() as i64),
        "one_hot" => shape.insert(axis(query.axis()?, rank + 1)?, query.scalar(1)?),
        "transpose" => return query.integers(1)?.into_iter().map(|each| Some(shape[axis(each, rank)?])).collect(),
        "tile" => return shape.iter().zip(query.integers(1)?).map(|(size, times)| size.checked_mul(times)).collect(),
        "dilate" => {
            let spread = |(&size, step): (&i64, i64)| (size - 1).checked_mul(step)?.checked_add(1);
            return shape.iter().zip(query.integers(1)?).map(spread).collect();
        }
        "matrix_diag" => shape.push(*shape.last()?),
        "pad" | "padv2" | "mirror_pad" => {
            for (size, ends) in shape.iter_mut().zip(query.integers(1)?.chunks_exact(2)) {
                *size += ends[0] + ends[1];
            }
        }
        "space_to_depth" | "depth_to_space" => {
            let [batch, height, width, depth] = query.sizes(0)?;
            let block = query.positive("block_size")?;
            shape = match name {
                "space_to_depth" => smallvec![batch, height / block, width / block, depth.checked_mul(block * block)?],
                _ => smallvec![batch, height.checked_mul(block)?, width.checked_mul(block)?, depth / (block * block)],
            };
        }
        "space_to_batch_nd" | "batch_to_space_nd" => {
            let blocks = query.integers(1)?;
            let margins = query.integers(2)?;
            let ([batch], spatial) = shape.split_first_chunk_mut()?;
            for ((size, &block), ends) in spatial.iter_mut().zip(&blocks).zip(margins.chunks_exact(2)) {
                (*size, *batch) = match name {
                    "space_to_batch_nd" => ((*size + ends[0] + ends[1]).checked_div(block)?, batch.checked_mul(block)?),
                    _ => (size.checked_mul(block)?.checked_sub(ends[0] + ends[1])?, batch.checked_div(block)?),
                };
            }
        }
        _ => return None,
    }
    Some(shape)
}

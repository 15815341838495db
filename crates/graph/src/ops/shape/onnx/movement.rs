//! The shapes of the ONNX ops that move data.

use smallvec::smallvec;

use super::listed_axes;
use crate::ir::Shape;
use crate::ops::shape::query::{Query, axis, broadcast, concatenated, elements, reduced, reshaped, with_size};
use crate::ops::shape::slicing::onnx_slice;

pub fn split(query: &Query) -> Option<Vec<Shape>> {
    let shape = query.shape(0)?;
    let mut sizes = query.list_or_operand("split", 1)?;
    let at = axis(query.op.integer("axis").unwrap_or(0), shape.len())?;
    let count = query.op.results().len() as i64;
    if sizes.is_empty() {
        // The last pieces take what is left.
        let full = (shape[at] + count - 1).checked_div(count)?;
        sizes.extend((0..count).map(|piece| (shape[at] - piece * full).clamp(0, full)));
    }
    Some(sizes.into_iter().map(|size| with_size(&shape, at, size)).collect())
}

/// For each axis of a `Transpose`'s result, that of its input.
pub fn permutation(query: &Query, rank: usize) -> Option<Vec<usize>> {
    let listed = query.list("perm").unwrap_or_else(|| (0..rank as i64).rev().collect());
    listed.into_iter().map(|each| axis(each, rank)).collect::<Option<Vec<_>>>().filter(|all| all.len() == rank)
}

pub fn shape(query: &Query, name: &str) -> Option<Shape> {
    let along = |default| query.op.integer("axis").unwrap_or(default);
    match name {
        "ConstantOfShape" => return query.integers(0).map(Shape::from_vec),
        "BlackmanWindow" | "HammingWindow" | "HannWindow" => return Some(smallvec![query.scalar(0)?]),
        "MelWeightMatrix" => return Some(smallvec![query.scalar(1)? / 2 + 1, query.scalar(0)?]),
        "Range" => {
            let [start, limit, step] = [0, 1, 2].map(|operand| query.numbers(operand)?.first().copied());
            let count = Some(((limit? - start?) / step?).ceil().max(0.0)).filter(|count| count.is_finite())?;
            return Some(smallvec![count as i64]);
        }
        "Concat" => return concatenated(&query.shapes()?, along(0)),
        // Each tensor comes with its scale and zero point, and so does the result.
        "QLinearConcat" => {
            return concatenated(&query.shapes()?.into_iter().skip(2).step_by(3).collect::<Vec<_>>(), along(0));
        }
        "GatherElements" => return query.shape(1),
        _ => {}
    }
    let mut shape = query.shape(0)?;
    let rank = shape.len();
    match name {
        "Identity" | "Dropout" | "BitCast" | "Trilu" | "EyeLike" | "ReverseSequence" => {}
        _ if name.contains("Scatter") => {}
        "Reshape" => {
            let copies = !query.op.flag("allowzero");
            let size = |(at, size): (usize, i64)| if size == 0 && copies { shape.get(at).copied() } else { Some(size) };
            return reshaped(&shape, &query.integers(1)?.into_iter().enumerate().map(size).collect::<Option<Shape>>()?);
        }
        "Flatten" => {
            let (outer, inner) = shape.split_at(if along(1) == rank as i64 { rank } else { axis(along(1), rank)? });
            return Some(smallvec![elements(outer)?, elements(inner)?]);
        }
        "Squeeze" => match query.list_or_operand("axes", 1)? {
            axes if axes.is_empty() => shape.retain(|size| *size != 1),
            axes => return reduced(&shape, &axes, false),
        },
        "Unsqueeze" => {
            let listed = query.list_or_operand("axes", 1)?;
            let mut added = vec![None; rank + listed.len()];
            let mut sizes = shape.into_iter();
            for &each in &listed {
                added[axis(each, rank + listed.len())?] = Some(1);
            }
            return added.into_iter().map(|size| size.or_else(|| sizes.next())).collect();
        }
        "Transpose" => return Some(permutation(query, rank)?.into_iter().map(|at| shape[at]).collect()),
        "Expand" => return broadcast(&shape, &query.integers(1)?),
        "Tile" => return shape.iter().zip(query.integers(1)?).map(|(size, times)| size.checked_mul(times)).collect(),
        "Slice" => return Some(onnx_slice(query)?.iter().map(|run| run.count).collect()),
        "Pad" => {
            let pads = query.list_or_operand("pads", 1)?;
            let axes = query.list_or_operand("axes", 3)?;
            let (before, after) = pads.split_at(pads.len() / 2);
            for (entry, (before, after)) in before.iter().zip(after).enumerate() {
                shape[axis(axes.get(entry).copied().unwrap_or(entry as i64), rank)?] += before + after;
            }
        }
        "CenterCropPad" => {
            for (at, size) in listed_axes(query, rank)?.into_iter().zip(query.integers(1)?) {
                shape[at] = size;
            }
        }
        "Col2Im" => {
            let [batch, depth, _] = query.sizes(0)?;
            let channels = depth.checked_div(elements(&query.integers(2)?)?)?;
            shape = [batch, channels].into_iter().chain(query.integers(1)?).collect();
        }
        "OneHot" => shape.insert(axis(along(-1), rank + 1)?, *query.numbers(1)?.first()? as i64),
        "Gather" => {
            let at = axis(along(0), rank)?;
            return Some([&shape[..at], &query.shape(1)?, &shape[at + 1..]].concat().into());
        }
        "GatherND" => {
            let indices = query.shape(1)?;
            let (&depth, outer) = indices.split_last()?;
            let taken = usize::try_from(depth.checked_add(query.op.integer("batch_dims").unwrap_or(0))?).ok()?;
            return Some([outer, shape.get(taken..)?].concat().into());
        }
        "SpaceToDepth" | "DepthToSpace" => {
            let [batch, depth, height, width] = query.sizes(0)?;
            let block = query.positive("blocksize")?;
            shape = match name {
                "SpaceToDepth" => smallvec![batch, depth.checked_mul(block * block)?, height / block, width / block],
                _ => smallvec![batch, depth / (block * block), height.checked_mul(block)?, width.checked_mul(block)?],
            };
        }
        _ => return None,
    }
    Some(shape)
}

//! The shapes of the ONNX ops that make up a network's layers. Images have their channels before their other sizes.

use smallvec::smallvec;

use super::listed_axes;
use crate::dialects::onnx::{is_contributed, second_factor};
use crate::ir::Shape;
use crate::ops::einsum::Einsum;
use crate::ops::shape::query::{Query, axis, broadcast, with_last, with_size};

fn word<'a>(query: &Query<'a>, key: &str) -> &'a str {
    query.op.text(key).map_or("", |text| text)
}

pub fn windowed(query: &Query, name: &str) -> Option<Shape> {
    let mut shape = query.shape(0)?;
    let rank = shape.len().checked_sub(2)?;
    let is_transposed = matches!(name, "ConvTranspose" | "MaxUnpool");
    let first = if query.op.flag("channels_last") { 1 } else { 2 };
    let window: Shape = if name.contains("Global") {
        shape[first..][..rank].into()
    } else if name.contains("Pool") || name == "MaxUnpool" {
        query.list("kernel_shape")?.into()
    } else {
        let filter = query.shape(second_factor(query.op))?;
        let (&[outputs, inputs], window) = filter.split_first_chunk()?;
        shape[1] = if is_transposed { inputs.checked_mul(query.positive("group").unwrap_or(1))? } else { outputs };
        window.into()
    };
    let entry = |key, at: usize, default| query.list(key).map_or(Some(default), |all| Some(*all.get(at)? as f64));
    let padding = word(query, "auto_pad");
    for (at, size) in shape[first..][..rank].iter_mut().enumerate() {
        let extent = *size as f64;
        let stride = entry("strides", at, 1.0).filter(|&stride| stride > 0.0)?;
        let reach = (*window.get(at)? - 1) as f64 * entry("dilations", at, 1.0)? + 1.0;
        let [before, after] =
            if padding == "VALID" { [0.0; 2] } else { [entry("pads", at, 0.0)?, entry("pads", rank + at, 0.0)?] };
        let steps = (extent + before + after - reach) / stride;
        let spread = || Some(stride * (extent - 1.0) + entry("output_padding", at, 0.0)? + reach);
        *size = match (is_transposed, query.list("output_shape")) {
            (true, Some(given)) => *given.get(given.len().checked_sub(rank)? + at)? as f64,
            // Padding only ever takes away.
            (true, _) if padding.starts_with("SAME") => spread()?.min(extent * stride),
            (true, _) => spread()? - before - after,
            _ if padding.starts_with("SAME") => (extent / stride).ceil(),
            // A last window must start within the input or the padding before it.
            _ if query.op.flag("ceil_mode") => steps.ceil() + f64::from(steps.ceil() * stride < extent + before),
            // Runtimes round towards zero, so a window that overhangs by less than a stride still counts.
            _ => steps.trunc() + 1.0,
        } as i64;
    }
    Some(shape)
}

pub fn product(query: &Query, name: &str) -> Option<Shape> {
    if name == "Einsum" {
        return Einsum::new(query.op.text("equation")?, query.shapes()?.iter().map(|shape| Some(&shape[..])))?.shape();
    } else if name == "MatMulNBits" {
        return with_last(&query.shape(0)?, query.positive("N")?);
    }
    // Each factor's batch, and the side that it keeps. A vector keeps none.
    let parts = |operand, [transposes, moves_batch]: [&str; 2], kept: usize| {
        let mut shape = query.shape(operand).filter(|shape| !shape.is_empty())?;
        let Some(batch) = shape.len().checked_sub(2) else { return Some((Shape::new(), None)) };
        if query.op.flag(moves_batch) {
            shape[..=batch].rotate_left(1);
        }
        Some((Shape::from(&shape[..batch]), Some(shape[batch + (kept ^ usize::from(query.op.flag(transposes)))])))
    };
    let left = parts(0, ["transA", "transBatchA"], 0)?;
    let right = parts(second_factor(query.op), ["transB", "transBatchB"], 1)?;
    Some(broadcast(&left.0, &right.0)?.into_iter().chain(left.1).chain(right.1).collect())
}

pub fn normalization(query: &Query, name: &str) -> Option<Vec<Shape>> {
    let shape = query.shape(0)?;
    let statistics = || {
        let first = axis(query.op.integer("axis").unwrap_or(-1), shape.len())?;
        Some(Shape::from_iter(shape.iter().enumerate().map(|(at, &size)| if at < first { size } else { 1 })))
    };
    Some(match name {
        "EmbedLayerNormalization" => {
            let [batch, steps] = query.sizes(0)?;
            let [_, width] = query.sizes(2)?;
            vec![smallvec![batch, steps, width], smallvec![batch], smallvec![batch, steps, width]]
        }
        "BatchNormalization" => [vec![shape], vec![query.shape(1)?; 4]].concat(),
        _ if name.ends_with("LayerNormalization") => vec![shape.clone(), statistics()?, statistics()?, shape],
        _ => vec![shape],
    })
}

/// The output of every step, and then the last states.
pub fn recurrent(query: &Query) -> Option<Vec<Shape>> {
    let [first, second, _] = query.sizes(0)?;
    let [directions, .., width] = query.sizes::<3>(2)?;
    let width = query.positive("hidden_size").unwrap_or(width);
    let (all, last): (Shape, Shape) = if query.op.flag("layout") {
        (smallvec![first, second, directions, width], smallvec![first, directions, width])
    } else {
        (smallvec![first, directions, second, width], smallvec![directions, second, width])
    };
    Some(vec![all, last.clone(), last])
}

/// The output, and then the keys and values for the next step.
pub fn attention(query: &Query, name: &str) -> Option<Vec<Shape>> {
    let input = query.shape(0)?;
    let op = query.op;
    let heads = |key| query.positive(key).or(query.positive("num_heads"));
    // A tensor as batch, heads, steps and width.
    let by_head = |operand, heads: Option<i64>| match query.shape(operand)?[..] {
        [batch, steps, width] => Some([batch, heads?, steps, width / heads?]),
        [batch, steps, heads, _packed, width] => Some([batch, heads, steps, width]),
        ref sizes => sizes.try_into().ok(),
    };
    let earlier =
        |operand| if query.has(operand) { query.shape(operand)?.iter().rev().nth(1).copied() } else { Some(0) };
    if is_contributed(op) && matches!(name, "Attention" | "QAttention") {
        let width =
            query.list("qkv_hidden_sizes").and_then(|all| all.get(2).copied()).unwrap_or(query.shape(1)?.last()? / 3);
        let [batch, steps, _] = query.sizes(0)?;
        let heads = heads("num_heads")?;
        let added = if op.flag("past_present_share_buffer") { 0 } else { steps };
        let steps = added + earlier(if name == "Attention" { 4 } else { 8 })?;
        return Some(vec![with_last(&input, width)?, smallvec![2, batch, heads, steps, width / heads]]);
    }
    let query_heads = heads("q_num_heads");
    let key_heads = heads("kv_num_heads");
    let [queries, keys, values] = match query.has(1) {
        true => [by_head(0, query_heads)?, by_head(1, key_heads)?, by_head(1 + usize::from(query.has(2)), key_heads)?],
        // All three are packed in the first operand.
        false => {
            let [batch, _, steps, width] = by_head(0, Some(query_heads? + 2 * key_heads?))?;
            [query_heads?, key_heads?, key_heads?].map(|heads| [batch, heads, steps, width])
        }
    };
    let past = match name {
        "GroupQueryAttention" => 3,
        "MultiHeadAttention" => 6,
        _ => 4,
    };
    // The past may be a buffer that already has room for the new steps.
    let total = match name {
        "GroupQueryAttention" => query.scalar(6).map(|total| total.max(earlier(past).unwrap_or(0))),
        "MultiHeadAttention" if query.has(past) && query.has(8) => earlier(past),
        _ => None,
    };
    let steps = total.or(Some(keys[2] + earlier(past)?))?;
    let output = match input.len() {
        4 => with_size(&queries, 3, values[3]),
        _ => smallvec![queries[0], queries[2], queries[1].checked_mul(values[3])?],
    };
    // A cache of 4-bit numbers is half as wide as what goes into it.
    let present = |operand, new| with_size(&query.sizes::<4>(operand).unwrap_or(new), 2, steps);
    Some(vec![output, present(past, keys), present(past + 1, values), with_size(&queries, 3, steps)])
}

pub fn resized(query: &Query, name: &str) -> Option<Shape> {
    let mut shape = query.shape(0)?;
    let is_given = |operand| query.has(operand) && query.shape(operand).is_none_or(|shape| shape[..] != [0]);
    let side = |key| query.positive(key).unwrap_or(1);
    match name {
        "GridSample" => return Some([shape.get(..2)?, query.shape(1)?.split_last()?.1.get(1..)?].concat().into()),
        "AffineGrid" => {
            let sizes = query.integers(1)?;
            let (&[batch, _], image) = sizes.split_first_chunk()?;
            return Some([&[batch], image, &[image.len() as i64]].concat().into());
        }
        "RoiAlign" | "MaxRoiPool" => {
            let each = query.list("pooled_shape").unwrap_or_else(|| vec![side("output_height"), side("output_width")]);
            return Some([*query.shape(1)?.first()?, *shape.get(1)?].into_iter().chain(each).collect());
        }
        _ => {}
    }
    let axes = listed_axes(query, shape.len())?;
    if !is_given(3) {
        let stated =
            query.op.get("scales").map(|scales| scales.items().iter().map(|scale| scale.as_number()).collect());
        let scales: Vec<f64> = stated.unwrap_or_else(|| query.numbers(query.op.operands.len().clamp(2, 3) - 1))?;
        // Runtimes multiply in single precision.
        for (at, scale) in axes.into_iter().zip(scales) {
            shape[at] = (shape[at] as f32 * scale as f32) as i64;
        }
        return Some(shape);
    }
    let sizes = query.integers(3)?;
    let ratios = axes.iter().zip(&sizes).map(|(&at, &size)| size as f64 / shape[at] as f64);
    let common = match word(query, "keep_aspect_ratio_policy") {
        "not_larger" => ratios.reduce(f64::min),
        "not_smaller" => ratios.reduce(f64::max),
        _ => None,
    };
    for (at, size) in axes.into_iter().zip(sizes) {
        shape[at] = common.map_or(size, |ratio| (ratio * shape[at] as f64).round() as i64);
    }
    Some(shape)
}

/// Complex numbers are a last axis of two.
pub fn transformed(query: &Query, name: &str) -> Option<Shape> {
    let shape = query.shape(0)?;
    let bins = |length: i64, by_default| {
        if query.op.integer("onesided").unwrap_or(by_default) == 1 { length / 2 + 1 } else { length }
    };
    if name == "STFT" {
        let length = if query.has(3) { query.scalar(3)? } else { *query.shape(2)?.first()? };
        let frames = (shape.get(1)? - length).checked_div(query.scalar(1)?)? + 1;
        return Some(smallvec![shape[0], frames, bins(length, 1), 2]);
    }
    let along = if query.has(2) { query.scalar(2)? } else { query.op.integer("axis").unwrap_or(-2) };
    let at = axis(along, shape.len())?;
    let is_real = query.op.flag("inverse") && query.op.flag("onesided");
    let length = if query.has(1) {
        query.scalar(1)?
    } else if is_real {
        2 * (shape[at] - 1)
    } else {
        shape[at]
    };
    with_last(&with_size(&shape, at, if is_real { length } else { bins(length, 0) }), if is_real { 1 } else { 2 })
}

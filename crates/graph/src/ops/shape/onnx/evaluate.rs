//! Evaluates the arithmetic that ONNX models do on shapes, which passes through floats, flags and small matrices.

use super::movement::permutation;
use super::queried_sizes;
use crate::dialects::onnx;
use crate::ir::{Dense, Scalar, Shape, Type};
use crate::ops::shape::query::{Query, axis, elements};
use crate::ops::shape::slicing::onnx_slice;
use crate::ops::{Class, class_of};

/// The contents of the op's result at a position, if it is small and they follow from what is known.
pub fn evaluate(query: &Query, position: usize) -> Option<Vec<f64>> {
    let ty = |position| Some(&query.module[query.op.results().take(Dense::SMALL).nth(position)?].ty);
    let shape = ty(position)?.static_shape()?;
    let scalar = ty(position)?.scalar()?;
    let count = elements(shape).filter(|&count| count <= Dense::SMALL as i64)? as usize;
    let along = |rank| axis(query.op.integer("axis").unwrap_or(0), rank);
    let numbers = match onnx::op_type(query.op)? {
        "Shape" => queried_sizes(query)?.iter().map(|&size| size as f64).collect(),
        "Size" => vec![elements(&query.shape(0)?)? as f64],
        "Identity" | "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" | "Cast" | "CastLike" => query.numbers(0)?,
        "ConstantOfShape" => {
            query.op.get("value").map_or(Some(vec![0.0]), |value| value.as_dense()?.numbers())?.repeat(count)
        }
        "Range" => {
            let start = *query.numbers(0)?.first()?;
            let step = *query.numbers(2)?.first()?;
            (0..count).map(|index| start + index as f64 * step).collect()
        }
        "Expand" => stretched(query, 0, shape)?,
        "Transpose" => {
            let order = permutation(query, shape.len())?;
            picked(query, 0, shape, |index| {
                (0..order.len()).map(|from| Some(index[order.iter().position(|&each| each == from)?])).collect()
            })?
        }
        "Slice" => {
            let runs = onnx_slice(query)?;
            picked(query, 0, shape, |index| {
                Some(index.iter().zip(&runs).map(|(at, run)| run.start + at * run.step).collect())
            })?
        }
        "Split" => {
            let at = along(shape.len())?;
            let start = (0..position)
                .map(|before| ty(before).and_then(Type::static_shape)?.get(at).copied())
                .sum::<Option<i64>>()?;
            picked(query, 0, shape, |index| {
                Some(index.iter().enumerate().map(|(each, index)| index + if each == at { start } else { 0 }).collect())
            })?
        }
        "Gather" => {
            let source = query.shape(0)?;
            let indices = query.shape(1)?;
            let wanted = query.integers(1)?;
            let at = along(source.len())?;
            picked(query, 0, shape, |index| {
                let row =
                    axis(*wanted.get(offset(index.get(at..at + indices.len())?, &indices)?)?, source[at] as usize)?;
                Some([&index[..at], &[row as i64], &index[at + indices.len()..]].concat().into())
            })?
        }
        "Concat" => {
            let rows = elements(&shape[..along(shape.len())?])?.min(count as i64) as usize;
            let parts: Vec<Vec<f64>> =
                (0..query.op.operands.len()).map(|operand| query.numbers(operand)).collect::<Option<_>>()?;
            (0..rows)
                .flat_map(|row| {
                    parts.iter().flat_map(move |part| &part[row * (part.len() / rows)..][..part.len() / rows])
                })
                .copied()
                .collect()
        }
        "ReduceProd" => vec![query.numbers(0)?.iter().product()],
        "ReduceSum" => vec![query.numbers(0)?.iter().sum()],
        "ReduceMax" => vec![query.numbers(0)?.into_iter().reduce(f64::max)?],
        "ReduceMin" => vec![query.numbers(0)?.into_iter().reduce(f64::min)?],
        "Clip" => {
            let bound = |key, operand, open| {
                if query.has(operand) {
                    query.numbers(operand)?.first().copied()
                } else {
                    Some(query.op.number(key).unwrap_or(open))
                }
            };
            let low = bound("min", 1, f64::NEG_INFINITY)?;
            let high = bound("max", 2, f64::INFINITY)?;
            query.numbers(0)?.into_iter().map(|number| number.max(low).min(high)).collect()
        }
        name if class_of(&query.op.kind) == Class::Elementwise => {
            let operands: Vec<Vec<f64>> =
                (0..query.op.operands.len()).map(|operand| stretched(query, operand, shape)).collect::<Option<_>>()?;
            let at = |index: usize| operands.iter().map(|operand| operand[index]).collect::<Vec<_>>();
            (0..count).map(|index| elementwise(name, &at(index), query.op.flag("fmod"))).collect::<Option<_>>()?
        }
        _ => return None,
    };
    let stored = |number: f64| match scalar {
        Scalar::BOOL => f64::from(number != 0.0),
        Scalar::Float(kind) => kind.decode(kind.encode(number)),
        _ => number.trunc(),
    };
    (numbers.len() == count).then(|| numbers.into_iter().map(stored).collect())
}

fn offset(index: &[i64], shape: &[i64]) -> Option<usize> {
    let step = |offset: i64, (&at, &size): (&i64, &i64)| (0..size).contains(&at).then(|| offset * size + at);
    index.iter().zip(shape).try_fold(0, step).map(|offset| offset as usize)
}

/// A tensor of a shape, each of whose elements is that of an operand at the index that `source` gives.
fn picked(query: &Query, operand: usize, shape: &[i64], source: impl Fn(&[i64]) -> Option<Shape>) -> Option<Vec<f64>> {
    let numbers = query.numbers(operand)?;
    let own = query.shape(operand)?;
    let element = |mut rest: i64| {
        let mut index = Shape::from(shape);
        for size in index.iter_mut().rev() {
            (*size, rest) = (rest % *size, rest / *size);
        }
        numbers.get(offset(&source(&index)?, &own)?).copied()
    };
    (0..elements(shape)?).map(element).collect()
}

/// An operand broadcast to a shape.
fn stretched(query: &Query, operand: usize, shape: &[i64]) -> Option<Vec<f64>> {
    let own = query.shape(operand)?;
    let skipped = shape.len().checked_sub(own.len())?;
    picked(query, operand, shape, |index| {
        Some(index[skipped..].iter().zip(&own).map(|(&at, &size)| at.min(size - 1)).collect())
    })
}

fn elementwise(name: &str, operands: &[f64], truncates: bool) -> Option<f64> {
    Some(match (name, operands) {
        ("Neg", &[a]) => -a,
        ("Abs", &[a]) => a.abs(),
        ("Sqrt", &[a]) => a.sqrt(),
        ("Reciprocal", &[a]) => a.recip(),
        ("Floor", &[a]) => a.floor(),
        ("Ceil", &[a]) => a.ceil(),
        ("Round", &[a]) => a.round_ties_even(),
        ("Not", &[a]) => (a == 0.0).into(),
        ("Add", &[a, b]) | ("Or", &[a, b]) => a + b,
        ("Sub", &[a, b]) | ("Xor", &[a, b]) => a - b,
        ("Mul", &[a, b]) | ("And", &[a, b]) => a * b,
        ("Div", &[a, b]) => a / b,
        ("Mod", &[a, b]) if truncates => a % b,
        ("Mod", &[a, b]) => a - b * (a / b).floor(),
        ("Pow", &[a, b]) => a.powf(b),
        ("Equal", &[a, b]) => (a == b).into(),
        ("Less", &[a, b]) | ("Greater", &[b, a]) => (a < b).into(),
        ("LessOrEqual", &[a, b]) | ("GreaterOrEqual", &[b, a]) => (a <= b).into(),
        ("Where", &[test, a, b]) => {
            if test == 0.0 {
                b
            } else {
                a
            }
        }
        ("Max", _) => operands.iter().copied().reduce(f64::max)?,
        ("Min", _) => operands.iter().copied().reduce(f64::min)?,
        _ => return None,
    })
}

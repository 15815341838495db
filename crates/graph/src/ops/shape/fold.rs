//! Evaluates the arithmetic that models do on shapes: scalars and short vectors of integers.

use super::query::{Query, elements};
use super::slicing::{self, Run};
use crate::ir::{Scalar, Type};

const MAX_LENGTH: i64 = 64;

pub fn can_hold_sizes(ty: &Type) -> bool {
    let is_integer = ty.scalar().is_some_and(|scalar| scalar == Scalar::I32 || scalar == Scalar::I64);
    is_integer && ty.static_shape().is_some_and(|shape| shape.len() <= 2 && elements(shape) <= Some(MAX_LENGTH))
}

/// The contents of the op's first result.
pub fn integers(query: &Query) -> Option<Vec<i64>> {
    let count = elements(query.module[query.op.result()].ty.static_shape()?)? as usize;
    let vector = || query.integers(0).filter(|_| query.shape(0).is_some_and(|shape| shape.len() == 1));
    let at = |values: &[i64], index: i64| values.get(usize::try_from(index).ok()?).copied();
    let take = |(runs, _): (Vec<Run>, _)| {
        let values = vector()?;
        let run = runs.first()?;
        (0..run.count).map(|step| at(&values, run.start + step * run.step)).collect::<Option<Vec<_>>>()
    };
    let values = match query.name()? {
        "shape" => query.shape(0)?.to_vec(),
        "rank" => vec![query.shape(0)?.len() as i64],
        "size" => vec![elements(&query.shape(0)?)?],
        "get_dimension_size" => vec![at(&query.shape(0)?, query.axis()?)?],
        "identity" | "cast" | "reshape" | "squeeze" | "expand_dims" => query.integers(0)?,
        "pack" | "concatenation" if query.axis() == Some(0) || query.shape(0)?.is_empty() => {
            query.parts().map(|operand| query.integers(operand)).collect::<Option<Vec<_>>>()?.concat()
        }
        "slice" => take(slicing::slice(query)?)?,
        "strided_slice" => take(slicing::strided_slice(query)?)?,
        "gather" => {
            let values = vector()?;
            query.integers(1)?.into_iter().map(|index| at(&values, index)).collect::<Option<_>>()?
        }
        "reduce_prod" => vec![elements(&vector()?)?],
        "sum" => vec![vector()?.iter().sum()],
        "fill" => vec![query.scalar(1)?; count],
        "range" => {
            let start = query.scalar(0)?;
            let step = query.scalar(2)?;
            (0..count as i64).map(|index| start + index * step).collect()
        }
        name => binary(query, name, count)?,
    };
    (values.len() == count).then_some(values)
}

fn binary(query: &Query, name: &str, count: usize) -> Option<Vec<i64>> {
    let floor_div = |a: i64, b: i64| Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0)));
    let apply = |a: i64, b: i64| match name {
        "add" => Some(a + b),
        "sub" => Some(a - b),
        "mul" => Some(a * b),
        "div" => a.checked_div(b),
        "floor_div" => floor_div(a, b),
        "floor_mod" => Some(a - b * floor_div(a, b)?),
        "maximum" => Some(a.max(b)),
        "minimum" => Some(a.min(b)),
        _ => None,
    };
    let is_plain = query.op.text("fused_activation_function").is_none_or(|activation| activation == "NONE");
    let operand =
        |index| query.integers(index).filter(|values| is_plain && (values.len() == 1 || values.len() == count));
    let left = operand(0)?;
    let right = operand(1)?;
    left.iter().cycle().zip(right.iter().cycle()).take(count).map(|(&a, &b)| apply(a, b)).collect()
}

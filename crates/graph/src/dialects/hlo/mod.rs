//! What is particular to StableHLO and MHLO, which have ops of the same names. Their shapes are nearly always static.

mod classes;
mod work;

use std::sync::Arc;

pub(crate) use self::classes::{CHLO, HLO};
pub(crate) use self::work::flops;
use crate::ir::{Attribute, Dense, Op, Scalar};

pub const DOT_NUMBERS: &str = "dot_dimension_numbers";

/// An op's name within either dialect.
pub fn name_of(kind: &str) -> Option<&str> {
    kind.strip_prefix("stablehlo.").or_else(|| kind.strip_prefix("mhlo."))
}

/// MHLO keeps a list in a tensor, and StableHLO in an array.
pub fn integer_list(dialect: &str, integers: impl IntoIterator<Item = i64>) -> Attribute {
    let integers: Vec<i64> = integers.into_iter().collect();
    match dialect {
        "mhlo" => Dense::from_integers(&[integers.len() as i64], Scalar::I64, &integers).into(),
        _ => Attribute::DenseArray(Scalar::I64, Arc::new(integers.into_iter().map(Attribute::i64).collect())),
    }
}

pub fn is_dense_list(attribute: &Attribute) -> bool {
    attribute
        .as_dense()
        .is_some_and(|dense| dense.ty.scalar() == Some(Scalar::I64) && matches!(dense.ty.shape(), Some([_])))
}

/// The integers of one field of an attribute such as `#stablehlo.dot<a = [1, 2], b = 3>`. An absent field has none.
pub fn field(attribute: &Attribute, name: &str) -> Option<Vec<i64>> {
    let text = attribute.as_opaque()?;
    let starts_a_word =
        |&(at, _): &(usize, &str)| text[..at].ends_with(|last: char| !last.is_alphanumeric() && last != '_');
    let after = |(at, _)| text[at + name.len()..].trim_start().strip_prefix('=');
    let Some(value) = text.match_indices(name).filter(starts_a_word).find_map(after).map(str::trim_start) else {
        return Some(Vec::new());
    };
    let items =
        value.strip_prefix('[').map_or_else(|| value.split([',', '>']).next(), |list| list.split(']').next())?;
    items.split(',').map(str::trim).filter(|item| !item.is_empty()).map(|item| item.parse().ok()).collect()
}

/// The labels of the axes of a convolution's input, kernel and output, as in `[b, 0, f]x[0, i, o]->[b, 0, f]`.
pub fn layouts(op: &Op) -> Option<[Vec<&str>; 3]> {
    let (_, lists) = op.get("dimension_numbers")?.as_opaque()?.split_once(".conv<[")?;
    let labels =
        lists.split('[').map(|list| Some(list.split_once(']')?.0.split(',').map(str::trim).collect::<Vec<_>>()));
    let layouts: [Vec<&str>; 3] = labels.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    layouts.iter().flatten().all(|label| label.bytes().all(|byte| byte.is_ascii_alphanumeric())).then_some(layouts)
}

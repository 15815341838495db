//! The result shapes of the HLO ops that a program with open dimensions is made of.

use super::query::{Query, axis, reduced};
use super::tfl;
use crate::dialects::hlo::{DOT_NUMBERS, field};
use crate::ir::{Op, Shape};
use crate::ops::{Class, class_of, enumerator};

/// The name of the `tfl` op whose rule holds for this one too, if there is one.
pub fn tfl_name<'a>(op: &Op, name: &'a str) -> Option<&'a str> {
    Some(match name {
        "and" => "logical_and",
        "compare" if op.get("comparison_direction").and_then(enumerator) == Some("LT") => "less",
        "concatenate" => "concatenation",
        "convert" => "cast",
        "divide" => "div",
        "dynamic_broadcast_in_dim" => "broadcast_to",
        "dynamic_iota" => "fill",
        "dynamic_reshape" => "reshape",
        "multiply" => "mul",
        "subtract" => "sub",
        "dynamic_update_slice" | "get_dimension_size" | "reshape" => name,
        _ => class_of(&op.kind).is_a(Class::Elementwise).then_some(name)?,
    })
}

pub fn shapes(query: &Query) -> Option<Vec<Shape>> {
    let at = |shape: &Shape, axes: &[i64]| {
        axes.iter().map(|&each| Some(shape[axis(each, shape.len())?])).collect::<Option<Shape>>()
    };
    let shape = match query.op.kind.split_once('.')?.1 {
        "reverse" | "scatter" | "sort" => query.shape(0)?,
        "reduce" => reduced(&query.shape(0)?, &query.list("dimensions")?, false)?,
        "transpose" => at(&query.shape(0)?, &query.list("permutation")?)?,
        "dot_general" => {
            let axes = |side: &str, role: &str| field(query.op.get(DOT_NUMBERS)?, &format!("{side}_{role}_dimensions"));
            let free = |operand, side| {
                reduced(&query.shape(operand)?, &[axes(side, "batching")?, axes(side, "contracting")?].concat(), false)
            };
            [at(&query.shape(0)?, &axes("lhs", "batching")?)?, free(0, "lhs")?, free(1, "rhs")?].concat().into()
        }
        _ => return tfl::shapes(query),
    };
    Some(vec![shape; query.op.results().len()])
}

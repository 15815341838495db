//! What a shape rule may ask about an op. Every answer is `None` where the fact is unknown or makes no sense.

use foldhash::HashMap;

use crate::ir::{Module, Op, Shape, ValueId};
use crate::ops::is_constant;

pub struct Query<'a> {
    pub module: &'a Module,
    pub op: &'a Op,
    pub computed: &'a HashMap<ValueId, Vec<i64>>,
}

/// The contents of a small integer tensor, whether constant or computed.
pub fn integers_of(module: &Module, computed: &HashMap<ValueId, Vec<i64>>, value: ValueId) -> Option<Vec<i64>> {
    computed.get(&value).cloned().or_else(|| {
        let op = &module[module.defining_op(value)?];
        op.get("value").filter(|_| is_constant(op) && module[value].ty.quantized().is_none())?.as_integers()
    })
}

impl Query<'_> {
    /// The op's name within the `tfl` dialect.
    pub fn name(&self) -> Option<&str> {
        self.op.kind.strip_prefix("tfl.")
    }

    pub fn shape(&self, operand: usize) -> Option<Shape> {
        self.module[*self.op.operands.get(operand)?].ty.static_shape().map(Shape::from)
    }

    pub fn shapes(&self) -> Option<Vec<Shape>> {
        (0..self.op.operands.len()).map(|operand| self.shape(operand)).collect()
    }

    /// The shape of an operand of a known rank.
    pub fn sizes<const RANK: usize>(&self, operand: usize) -> Option<[i64; RANK]> {
        self.shape(operand)?[..].try_into().ok()
    }

    /// Values beyond 32 bits are no size, and are clamped so that sums and products of a few cannot overflow.
    pub fn integers(&self, operand: usize) -> Option<Vec<i64>> {
        let integers = integers_of(self.module, self.computed, *self.op.operands.get(operand)?)?;
        Some(integers.into_iter().map(|value| value.clamp(i32::MIN.into(), i32::MAX.into())).collect())
    }

    pub fn scalar(&self, operand: usize) -> Option<i64> {
        self.integers(operand).filter(|all| all.len() == 1).map(|all| all[0])
    }

    /// An attribute that counts something, such as a stride.
    pub fn positive(&self, key: &str) -> Option<i64> {
        self.op.integer(key).filter(|value| (1..=i64::from(i32::MAX)).contains(value))
    }
}

/// An axis that may count from the end.
pub fn axis(axis: i64, rank: usize) -> Option<usize> {
    usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok().filter(|&axis| axis < rank)
}

pub fn elements(shape: &[i64]) -> Option<i64> {
    shape.iter().try_fold(1i64, |product, &size| product.checked_mul(size))
}

/// The shape that NumPy's broadcasting gives.
pub fn broadcast(a: &[i64], b: &[i64]) -> Option<Shape> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Shape::from(long);
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        *size = if *size == 1 { other } else { (other == 1 || other == *size).then_some(*size)? };
    }
    Some(shape)
}

//! What a shape rule may ask about an op. Every answer is `None` where the fact is unknown or makes no sense.

use foldhash::HashMap;

use super::sizes::elements;
use crate::ir::{Module, Op, Scalar, Shape, ValueId};
use crate::ops::constant_value;

/// A longer tensor of integers is taken for data, and not for a list of sizes.
const MAX_SIZES: i64 = 64;

/// The contents of small tensors that have been computed.
pub(super) type Computed = HashMap<ValueId, Vec<f64>>;

/// An op, with all that has been inferred so far.
pub(crate) struct Query<'a> {
    pub module: &'a Module,
    pub op: &'a Op,
    pub(super) computed: &'a Computed,
}

/// The contents of a small tensor, whether constant or computed.
pub(super) fn numbers_of(module: &Module, computed: &Computed, value: ValueId) -> Option<Vec<f64>> {
    if let Some(numbers) = computed.get(&value) {
        return Some(numbers.clone());
    }
    if module[value].ty.quantized().is_some() {
        return None;
    }
    constant_value(module, value)?.numbers()
}

/// Values beyond 32 bits are no size, and are clamped so that sums and products of a few cannot overflow.
fn whole(number: f64) -> Option<i64> {
    (number.fract() == 0.0).then_some((number as i32).into())
}

impl Query<'_> {
    /// Whether an operand is there, and not left out.
    pub fn has(&self, operand: usize) -> bool {
        self.op.operands.get(operand).is_some_and(|&value| !self.module[value].ty.is_none())
    }

    /// The shape of an operand, if it is static.
    pub fn shape(&self, operand: usize) -> Option<Shape> {
        self.module[*self.op.operands.get(operand)?].ty.static_shape().map(Shape::from)
    }

    /// The shapes of all operands.
    pub fn shapes(&self) -> Option<Vec<Shape>> {
        (0..self.op.operands.len()).map(|operand| self.shape(operand)).collect()
    }

    /// The shape of an operand of a known rank.
    pub fn sizes<const RANK: usize>(&self, operand: usize) -> Option<[i64; RANK]> {
        self.shape(operand)?[..].try_into().ok()
    }

    pub fn has_rank(&self, operand: usize, rank: usize) -> bool {
        self.shape(operand).is_some_and(|shape| shape.len() == rank)
    }

    /// The contents of a small operand.
    pub fn numbers(&self, operand: usize) -> Option<Vec<f64>> {
        numbers_of(self.module, self.computed, *self.op.operands.get(operand)?)
    }

    pub fn first_number(&self, operand: usize) -> Option<f64> {
        self.numbers(operand)?.first().copied()
    }

    /// The contents of a small operand, if they are whole numbers.
    pub fn integers(&self, operand: usize) -> Option<Vec<i64>> {
        self.numbers(operand)?.into_iter().map(whole).collect()
    }

    pub fn holds_integers(&self, operand: usize) -> bool {
        self.integers(operand).is_some()
    }

    /// The one integer that an operand holds.
    pub fn scalar(&self, operand: usize) -> Option<i64> {
        let [only] = self.integers(operand)?.try_into().ok()?;
        Some(only)
    }

    /// The shape whose sizes an operand holds.
    pub fn listed_shape(&self, operand: usize) -> Option<Shape> {
        self.integers(operand).map(Shape::from_vec)
    }

    /// An attribute that is a list of integers.
    pub fn list(&self, key: &str) -> Option<Vec<i64>> {
        self.op.get(key)?.as_integers()?.into_iter().map(|each| whole(each as f64)).collect()
    }

    /// A list that some versions of an op have as an attribute, and others as an operand. It is empty if absent.
    pub fn list_or_operand(&self, key: &str, operand: usize) -> Option<Vec<i64>> {
        match self.list(key) {
            Some(list) => Some(list),
            None if self.has(operand) => self.integers(operand),
            None => Some(Vec::new()),
        }
    }

    /// An attribute that counts something, such as a stride.
    pub fn positive(&self, key: &str) -> Option<i64> {
        self.op.integer(key).filter(|value| (1..=i64::from(i32::MAX)).contains(value))
    }

    /// Whether the op's first result could be a list of sizes: a few integers of 32 or 64 bits.
    pub fn gives_sizes(&self) -> bool {
        let Some(result) = self.op.results().next() else { return false };
        let ty = &self.module[result].ty;
        matches!(ty.scalar(), Some(Scalar::I32 | Scalar::I64))
            && ty.static_shape().is_some_and(|shape| shape.len() <= 2 && elements(shape) <= Some(MAX_SIZES))
    }
}

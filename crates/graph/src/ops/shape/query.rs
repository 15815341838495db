//! What a shape rule may ask about an op. Every answer is `None` where the fact is unknown or makes no sense.

use foldhash::HashMap;

use crate::ir::{Module, Op, Shape, ValueId};
use crate::ops::constant_value;

/// The contents of small tensors that have been computed.
pub type Numbers = HashMap<ValueId, Vec<f64>>;

pub struct Query<'a> {
    pub module: &'a Module,
    pub op: &'a Op,
    pub computed: &'a Numbers,
}

/// The contents of a small tensor, whether constant or computed.
pub fn numbers_of(module: &Module, computed: &Numbers, value: ValueId) -> Option<Vec<f64>> {
    let stored = || constant_value(module, value).filter(|_| module[value].ty.quantized().is_none())?.numbers();
    computed.get(&value).cloned().or_else(stored)
}

/// Values beyond 32 bits are no size, and are clamped so that sums and products of a few cannot overflow.
fn whole(number: f64) -> Option<i64> {
    (number.fract() == 0.0).then_some((number as i32).into())
}

impl Query<'_> {
    /// The op's name within the `tfl` dialect, whose rules also serve the like ops of TensorFlow and HLO.
    pub fn name(&self) -> Option<&str> {
        match self.op.kind.split_once('.')? {
            ("tfl", name) => Some(name),
            ("tf", name) => Some(super::tf::tfl_name(name)),
            ("stablehlo" | "mhlo" | "chlo", name) => super::hlo::tfl_name(self.op, name),
            _ => None,
        }
    }

    /// The axis that an op joins, takes apart or gathers along.
    pub fn axis(&self) -> Option<i64> {
        match self.op.kind.as_str() {
            "tf.ConcatV2" | "tf.GatherV2" => self.scalar(self.op.operands.len().checked_sub(1)?),
            "tf.Gather" | "tf.Pack" | "tf.Unpack" => self.op.integer("axis").or(Some(0)),
            "tf.OneHot" => self.op.integer("axis").or(Some(-1)),
            _ => self.op.integer("axis").or(self.op.integer("dimension")),
        }
    }

    /// The operands that a concatenation or a pack joins.
    pub fn parts(&self) -> std::ops::Range<usize> {
        0..self.op.operands.len().saturating_sub(usize::from(self.op.kind == "tf.ConcatV2"))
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

    pub fn has(&self, operand: usize) -> bool {
        self.op.operands.get(operand).is_some_and(|&value| !self.module[value].ty.is_none())
    }

    pub fn numbers(&self, operand: usize) -> Option<Vec<f64>> {
        numbers_of(self.module, self.computed, *self.op.operands.get(operand)?)
    }

    pub fn integers(&self, operand: usize) -> Option<Vec<i64>> {
        self.numbers(operand)?.into_iter().map(whole).collect()
    }

    /// An attribute that is a list of integers.
    pub fn list(&self, key: &str) -> Option<Vec<i64>> {
        self.op.get(key)?.as_integers()?.into_iter().map(|each| whole(each as f64)).collect()
    }

    /// An optional list that older opsets have as an attribute, and newer ones as an operand. It is empty if absent.
    pub fn list_or_operand(&self, key: &str, operand: usize) -> Option<Vec<i64>> {
        self.list(key).or_else(|| if self.has(operand) { self.integers(operand) } else { Some(Vec::new()) })
    }

    pub fn scalar(&self, operand: usize) -> Option<i64> {
        self.integers(operand).filter(|all| all.len() == 1).map(|all| all[0])
    }

    /// An attribute that counts something, such as a stride.
    pub fn positive(&self, key: &str) -> Option<i64> {
        self.op.integer(key).filter(|value| (1..=i64::from(i32::MAX)).contains(value))
    }
}

pub fn with_size(shape: &[i64], axis: usize, size: i64) -> Shape {
    let mut shape = Shape::from(shape);
    shape[axis] = size;
    shape
}

pub fn with_last(shape: &[i64], size: i64) -> Option<Shape> {
    Some(with_size(shape, shape.len().checked_sub(1)?, size))
}

/// The shape less the given axes, or with each of them as one.
pub fn reduced(shape: &[i64], axes: &[i64], keeps_rank: bool) -> Option<Shape> {
    let axes: Vec<usize> = axes.iter().map(|&each| axis(each, shape.len())).collect::<Option<_>>()?;
    let size = |(at, &size)| if axes.contains(&at) { keeps_rank.then_some(1) } else { Some(size) };
    Some(shape.iter().enumerate().filter_map(size).collect())
}

/// Sizes for the elements of `input`, of which one may be -1 for what is left.
pub fn reshaped(input: &[i64], sizes: &[i64]) -> Option<Shape> {
    let fixed: Shape = sizes.iter().copied().filter(|&size| size != -1).collect();
    let rest = elements(input)?.checked_div(elements(&fixed)?);
    sizes.iter().map(|&size| if size == -1 { rest } else { Some(size) }).collect()
}

pub fn concatenated(shapes: &[Shape], along: i64) -> Option<Shape> {
    let at = axis(along, shapes.first()?.len())?;
    Some(with_size(&shapes[0], at, shapes.iter().try_fold(0i64, |total, each| total.checked_add(*each.get(at)?))?))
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

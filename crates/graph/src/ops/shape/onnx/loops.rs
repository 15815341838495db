//! Shapes and trips of ONNX's `Loop` and `Scan`, whose bodies carry some tensors round and stack up others.

use crate::dialects::onnx;
use crate::ir::{BlockId, OpId, Scalar, Shape, ValueId};
use crate::ops::Assumption;
use crate::ops::shape::Inference;
use crate::ops::shape::query::{axis, numbers_of};

/// Exporters write a huge count for a loop that only its condition ends.
const MAX_COUNTED_TRIPS: f64 = 1e6;
/// A change of shape can move on by one carried tensor in each pass over the body. After so many, all are taken to
/// vary.
const MAX_GUESSES: usize = 16;

/// How a loop's operands and results go with its body's. The carried tensors are its first results.
struct Layout {
    carried: usize,
    first_argument: usize,
    first_returned: usize,
    /// For each of a `Scan`'s sequences, the axis that it goes along, if not the first.
    axes: Vec<i64>,
    /// In opset 8 a `Scan` runs once for each entry of a batch, which is one more axis on its operands and results.
    is_batched: bool,
}

impl Inference<'_> {
    /// A `Loop` has its count and its condition first, and returns the condition first. A `Scan` has its sequences
    /// last, but for their lengths in opset 8, which its body is not given.
    fn layout(&self, id: OpId, body: BlockId) -> Layout {
        let op = &self.module[id];
        let (others, first_argument, first_returned) =
            if onnx::is(op, "Loop") { (2, 2, 1) } else { (op.integer("num_scan_inputs").unwrap_or(0) as usize, 0, 0) };
        let is_batched = onnx::is(op, "Scan") && op.operands.len() == self.module[body].arguments.len() + 1;
        let carried = (op.operands.len() - usize::from(is_batched)).saturating_sub(others);
        let axes = self.query(id).list("scan_input_axes").unwrap_or_default();
        Layout { carried, first_argument, first_returned, axes, is_batched }
    }

    pub(in crate::ops::shape) fn onnx_loop(&mut self, op: OpId, body: BlockId) {
        let layout = self.layout(op, body);
        let arguments = self.module[body].arguments.clone();
        let returned = self.module.returned(body).to_vec();
        let next = returned.iter().skip(layout.first_returned);
        let pairs: Vec<_> =
            arguments.iter().skip(layout.first_argument).zip(next.clone()).take(layout.carried).collect();
        // Guess that the loop keeps its shapes, as for any other.
        for guess in 1.. {
            for (position, &argument) in arguments.iter().enumerate() {
                self.first_trip(op, &layout, position, argument);
            }
            self.block(body);
            let known = self.varying.len();
            let changed = pairs
                .iter()
                .filter(|&&(&argument, &next)| guess > MAX_GUESSES || self.shape(argument) != self.shape(next));
            self.varying.extend(changed.map(|(argument, _)| **argument).collect::<Vec<_>>());
            if self.varying.len() == known {
                break;
            }
        }
        let assumed = Assumption::find(&self.assumptions.trips, &[self.module[op].name()]).map(|assumed| assumed.value);
        let batch = self.batch(op, &layout);
        let steps = assumed.or(self.onnx_trips(op, body)).zip(batch).map(|(trips, batch)| trips as i64 / batch.max(1));
        let stacking = self.query(op).list("scan_output_axes").unwrap_or_default();
        for (position, (result, &next)) in self.module[op].results().zip(next).enumerate() {
            self.copy_element(next, result);
            let (shape, from_data) = match pairs.get(position) {
                Some(&(&argument, _)) => (
                    self.shape(argument).filter(|_| !self.varying.contains(&argument)).map(Shape::from),
                    self.data_dependent.contains(&argument),
                ),
                None => {
                    let along = stacking.get(position - pairs.len()).copied().unwrap_or(0);
                    let stacked = self.shape(next).map(Shape::from).zip(steps).map(|(mut shape, steps)| {
                        shape.insert(axis(along, shape.len() + 1).unwrap_or(0), steps);
                        shape
                    });
                    (stacked, assumed.is_some() || self.data_dependent.contains(&next))
                }
            };
            if let Some((shape, batch)) = shape.zip(batch) {
                let whole: Shape = layout.is_batched.then_some(batch).into_iter().chain(shape).collect();
                self.refine(result, &whole, from_data);
            }
        }
    }

    fn first_trip(&mut self, op: OpId, layout: &Layout, position: usize, argument: ValueId) {
        self.forget(argument);
        let Some(&operand) = self.module[op].operands.get(position) else { return };
        if position < layout.first_argument {
            // A body may ask for these as lists of one.
            let rank = self.hints.stored.get(&argument).and_then(|stored| stored.ty.shape()).map_or(0, <[i64]>::len);
            self.refine_element(argument, [Scalar::I64, Scalar::BOOL][position].into());
            self.refine(argument, &vec![1; rank], false);
            return;
        }
        self.copy_element(operand, argument);
        let shape = match position.checked_sub(layout.first_argument + layout.carried) {
            Some(index) => self.sequence(op, layout, index).map(|(_, each)| each),
            None => self.unbatched(op, layout, position).filter(|_| !self.varying.contains(&argument)),
        };
        if let Some(shape) = shape {
            self.refine(argument, &shape, self.data_dependent.contains(&operand));
        }
        self.assume_shape(argument);
    }

    /// How many times the whole loop runs.
    fn batch(&self, op: OpId, layout: &Layout) -> Option<i64> {
        if layout.is_batched { self.query(op).shape(layout.carried)?.first().copied() } else { Some(1) }
    }

    fn unbatched(&self, op: OpId, layout: &Layout, operand: usize) -> Option<Shape> {
        self.query(op).shape(operand)?.get(usize::from(layout.is_batched)..).map(Shape::from)
    }

    /// The length of one of a `Scan`'s sequences, and the shape of each of its steps.
    fn sequence(&self, op: OpId, layout: &Layout, index: usize) -> Option<(i64, Shape)> {
        let mut shape = self.unbatched(op, layout, layout.carried + index)?;
        let length = shape.remove(axis(layout.axes.get(index).copied().unwrap_or(0), shape.len())?);
        Some((length, shape))
    }

    /// `None` where the data may end the loop.
    pub(in crate::ops::shape) fn onnx_trips(&self, op: OpId, body: BlockId) -> Option<f64> {
        if onnx::is(&self.module[op], "Scan") {
            let layout = self.layout(op, body);
            return Some(self.sequence(op, &layout, 0)?.0 as f64 * self.batch(op, &layout)? as f64);
        } else if self.query(op).scalar(1) == Some(0) {
            return Some(0.0);
        }
        let module = &*self.module;
        let query = self.query(op);
        let is_true = |value| numbers_of(module, &self.numbers, value).is_some_and(|all| all == [1.0]);
        let copied = |&value: &ValueId| module[module.made_by(value, "onnx.Identity")?].operands.first().copied();
        let copies = std::iter::successors(module.returned(body).first().copied(), copied);
        let next = copies.take(module[body].ops.len()).last()?;
        let goes_on = !query.has(1)
            || is_true(query.op.operands[1]) && (is_true(next) || module[body].arguments.get(1) == Some(&next));
        query.numbers(0)?.first().filter(|&&count| goes_on && count <= MAX_COUNTED_TRIPS).map(|count| count.max(0.0))
    }
}

//! Shapes and trips of ONNX's `Loop` and `Scan`, whose bodies carry some tensors round and stack up others.

use super::is;
use crate::ir::{BlockId, OpId, Scalar, Shape, ValueId};
use crate::ops::axis;
use crate::ops::shape::Inference;

/// Exporters write a huge count for a loop that only its condition ends.
const MAX_COUNTED_TRIPS: f64 = 1e6;
/// A change of shape can move on by one carried tensor in each pass over the body. After so many, all are taken to
/// vary.
const MAX_GUESSES: usize = 16;

/// A loop, and how its operands and results go with its body's. The carried tensors are its first results.
pub(super) struct Loop {
    op: OpId,
    body: BlockId,
    /// How many tensors go from one trip to the next.
    carried: usize,
    /// Where those start among the body's arguments.
    first_argument: usize,
    /// Where they start among the values that the body returns.
    first_returned: usize,
    /// For each of a `Scan`'s sequences, the axis that it goes along, if not the first.
    axes: Vec<i64>,
    /// In opset 8 a `Scan` runs once for each entry of a batch, which is one more axis on its operands and results.
    is_batched: bool,
}

/// One of the tensors that a `Scan` goes through.
struct Sequence {
    length: i64,
    step: Shape,
}

impl Loop {
    /// A `Loop` has its count and its condition first, and returns the condition first. A `Scan` has its sequences
    /// last, but for their lengths in opset 8, which its body is not given.
    pub fn new(inference: &Inference, id: OpId, body: BlockId) -> Self {
        let op = &inference.module[id];
        let is_loop = is(op, "Loop");
        let first_argument = if is_loop { 2 } else { 0 };
        let first_returned = if is_loop { 1 } else { 0 };
        let not_carried = if is_loop { 2 } else { op.integer("num_scan_inputs").unwrap_or(0) as usize };
        let is_batched = is(op, "Scan") && op.operands.len() == inference.module[body].arguments.len() + 1;
        let carried = (op.operands.len() - usize::from(is_batched)).saturating_sub(not_carried);
        let axes = inference.query(id).list("scan_input_axes").unwrap_or_default();
        Self { op: id, body, carried, first_argument, first_returned, axes, is_batched }
    }

    pub fn infer(&self, inference: &mut Inference) {
        let arguments = inference.module[self.body].arguments.clone();
        let returned: Vec<ValueId> =
            inference.module.returned(self.body).iter().copied().skip(self.first_returned).collect();
        let carried: Vec<ValueId> =
            arguments.iter().copied().skip(self.first_argument).take(self.carried.min(returned.len())).collect();
        // Guess that the loop keeps its shapes, and try again without each guess that fails.
        for guess in 1.. {
            for (position, &argument) in arguments.iter().enumerate() {
                self.start_argument(inference, position, argument);
            }
            inference.infer_block(self.body);
            let mut has_failed = false;
            for (&argument, &next) in carried.iter().zip(&returned) {
                if guess > MAX_GUESSES || inference.shape(argument) != inference.shape(next) {
                    has_failed |= inference.varying.insert(argument);
                }
            }
            if !has_failed {
                break;
            }
        }
        self.infer_results(inference, &carried, &returned);
    }

    /// Gives an argument of the body the type that it has on the first trip.
    fn start_argument(&self, inference: &mut Inference, position: usize, argument: ValueId) {
        inference.forget(argument);
        let Some(&operand) = inference.module[self.op].operands.get(position) else { return };
        if position < self.first_argument {
            // The count of trips and the condition. A body may ask for these as lists of one.
            let stored = inference.hints.stored.get(&argument);
            let rank = stored.and_then(|stored| stored.ty.shape()).map_or(0, <[i64]>::len);
            let element = if position == 0 { Scalar::I64 } else { Scalar::BOOL };
            inference.refine_element(argument, element.into());
            inference.refine(argument, &vec![1; rank], false);
            return;
        }
        inference.copy_element(operand, argument);
        let shape = match position.checked_sub(self.first_argument + self.carried) {
            Some(index) => self.sequence(inference, index).map(|sequence| sequence.step),
            None if inference.varying.contains(&argument) => None,
            None => self.unbatched(inference, position),
        };
        if let Some(shape) = shape {
            inference.refine(argument, &shape, inference.depends_on_data(operand));
        }
        inference.assume_shape(argument);
    }

    /// `carried` are the body's arguments that go round, and `returned` has the body's value for each result.
    fn infer_results(&self, inference: &mut Inference, carried: &[ValueId], returned: &[ValueId]) {
        let assumed = inference.assumed_trips(self.op);
        let trips = assumed.or(self.trips(inference));
        let batch = self.batch(inference);
        let stacking_axes = inference.query(self.op).list("scan_output_axes").unwrap_or_default();
        for (position, (result, &next)) in inference.module[self.op].results().zip(returned).enumerate() {
            inference.copy_element(next, result);
            let Some(batch) = batch else { continue };
            let source = carried.get(position).copied().unwrap_or(next);
            let Some(mut shape) = inference.shape(source).map(Shape::from) else { continue };
            let mut from_data = inference.depends_on_data(source);
            if let Some(index) = position.checked_sub(carried.len()) {
                // The result is a stack of what each trip gives.
                let Some(trips) = trips else { continue };
                let along = stacking_axes.get(index).copied().unwrap_or(0);
                shape.insert(axis(along, shape.len() + 1).unwrap_or(0), trips as i64 / batch.max(1));
                from_data |= assumed.is_some();
            } else if inference.varying.contains(&source) {
                continue;
            }
            if self.is_batched {
                shape.insert(0, batch);
            }
            inference.refine(result, &shape, from_data);
        }
    }

    /// How many times the whole loop runs.
    fn batch(&self, inference: &Inference) -> Option<i64> {
        if self.is_batched { inference.query(self.op).shape(self.carried)?.first().copied() } else { Some(1) }
    }

    fn unbatched(&self, inference: &Inference, operand: usize) -> Option<Shape> {
        inference.query(self.op).shape(operand)?.get(usize::from(self.is_batched)..).map(Shape::from)
    }

    fn sequence(&self, inference: &Inference, index: usize) -> Option<Sequence> {
        let mut step = self.unbatched(inference, self.carried + index)?;
        let length = step.remove(axis(self.axes.get(index).copied().unwrap_or(0), step.len())?);
        Some(Sequence { length, step })
    }

    /// `None` where the data may end the loop.
    pub fn trips(&self, inference: &Inference) -> Option<f64> {
        let query = inference.query(self.op);
        if is(query.op, "Scan") {
            return Some(self.sequence(inference, 0)?.length as f64 * self.batch(inference)? as f64);
        }
        if query.scalar(1) == Some(0) {
            return Some(0.0);
        }
        let module = query.module;
        let body = &module[self.body];
        let copied = |&value: &ValueId| module[module.made_by(value, "onnx.Identity")?].operands.first().copied();
        let copies = std::iter::successors(module.returned(self.body).first().copied(), copied);
        let next_condition = copies.take(body.ops.len()).last()?;

        let is_true = |value| inference.numbers(value).is_some_and(|all| all == [1.0]);
        let stays_true = is_true(next_condition) || body.arguments.get(1) == Some(&next_condition);
        let only_counts = !query.has(1) || is_true(query.op.operands[1]) && stays_true;
        let count = query.first_number(0)?;
        (only_counts && count <= MAX_COUNTED_TRIPS).then_some(count.max(0.0))
    }
}

//! Shapes and trips of ONNX's `Loop` and `Scan`, whose bodies carry some tensors round and stack up others.

use crate::ir::{BlockId, OpId, Scalar, Shape, ValueId};
use crate::ops::shape::Inference;
use crate::ops::shape::query::{axis, numbers_of};
use crate::ops::{Assumption, onnx};

/// Exporters write a huge count for a loop that only its condition ends.
const MAX_COUNTED_TRIPS: f64 = 1e6;

/// Where the carried tensors are among a body's arguments and among what it returns. They are the op's first results.
struct Carried {
    count: usize,
    first_argument: usize,
    first_returned: usize,
}

impl Inference<'_> {
    /// A `Loop` has its count and its condition first, and returns the condition first. A `Scan` has its sequences last.
    fn carried(&self, id: OpId) -> Carried {
        let op = &self.module[id];
        let (others, first_argument, first_returned) =
            if onnx::is(op, "Loop") { (2, 2, 1) } else { (op.integer("num_scan_inputs").unwrap_or(0) as usize, 0, 0) };
        Carried { count: op.operands.len().saturating_sub(others), first_argument, first_returned }
    }

    pub(in crate::ops::shape) fn onnx_loop(&mut self, op: OpId, body: BlockId) {
        let carried = self.carried(op);
        let (arguments, returned) = (self.module[body].arguments.clone(), self.module.returned(body).to_vec());
        let next = returned.iter().skip(carried.first_returned);
        let pairs: Vec<_> =
            arguments.iter().skip(carried.first_argument).zip(next.clone()).take(carried.count).collect();
        // Guess that the loop keeps its shapes, as for any other.
        loop {
            arguments
                .iter()
                .enumerate()
                .for_each(|(position, &argument)| self.first_trip(op, &carried, position, argument));
            self.block(body);
            let known = self.varying.len();
            let changed = pairs.iter().filter(|&&(&argument, &next)| self.shape(argument) != self.shape(next));
            self.varying.extend(changed.map(|(argument, _)| **argument).collect::<Vec<_>>());
            if self.varying.len() == known {
                break;
            }
        }
        let assumed = Assumption::find(&self.assumptions.trips, &[self.module[op].name()]).map(|assumed| assumed.value);
        let counted = self.onnx_trips(op, body);
        let stacking = self.query(op).list("scan_output_axes").unwrap_or_default();
        for (position, (result, &next)) in self.module[op].results().zip(next).enumerate() {
            self.copy_element(next, result);
            if let Some(&(&argument, _)) = pairs.get(position) {
                if !self.varying.contains(&argument) {
                    self.copy_shape(argument, result);
                }
            } else if let (Some(mut shape), Some(trips)) = (self.shape(next).map(Shape::from), assumed.or(counted)) {
                let at = axis(stacking.get(position - pairs.len()).copied().unwrap_or(0), shape.len() + 1);
                shape.insert(at.unwrap_or(0), trips as i64);
                self.refine(result, &shape, assumed.is_some() || self.data_dependent.contains(&next));
            }
        }
    }

    fn first_trip(&mut self, op: OpId, carried: &Carried, position: usize, argument: ValueId) {
        self.forget(argument);
        let Some(&operand) = self.module[op].operands.get(position) else { return };
        if position < carried.first_argument {
            self.refine_element(argument, [Scalar::I64, Scalar::BOOL][position].into());
            self.refine(argument, &[], false);
            return;
        }
        self.copy_element(operand, argument);
        if position >= carried.first_argument + carried.count {
            if let Some((mut shape, at)) = self.sequence(op, position - carried.count) {
                shape.remove(at);
                self.refine(argument, &shape, self.data_dependent.contains(&operand));
            }
        } else if !self.varying.contains(&argument) {
            self.copy_shape(operand, argument);
        }
        self.assume_shape(argument);
    }

    /// The shape of one of a `Scan`'s sequences, and the axis that it goes along.
    fn sequence(&self, op: OpId, index: usize) -> Option<(Shape, usize)> {
        let (query, axes) = (self.query(op), self.query(op).list("scan_input_axes").unwrap_or_default());
        let shape = query.shape(self.carried(op).count + index)?;
        axis(axes.get(index).copied().unwrap_or(0), shape.len()).map(|at| (shape, at))
    }

    /// `None` where the data may end the loop.
    pub(in crate::ops::shape) fn onnx_trips(&self, op: OpId, body: BlockId) -> Option<f64> {
        if onnx::is(&self.module[op], "Scan") {
            return self.sequence(op, 0).map(|(shape, at)| shape[at] as f64);
        }
        let (module, query) = (&*self.module, self.query(op));
        let is_true = |value| numbers_of(module, &self.numbers, value).is_some_and(|all| all == [1.0]);
        let mut next = *module.returned(body).first()?;
        while let Some(copy) = module.defining_op(next).filter(|&maker| onnx::is(&module[maker], "Identity")) {
            next = *module[copy].operands.first()?;
        }
        let goes_on = !query.has(1)
            || is_true(query.op.operands[1]) && (is_true(next) || module[body].arguments.get(1) == Some(&next));
        query.numbers(0)?.first().filter(|&&count| goes_on && count <= MAX_COUNTED_TRIPS).map(|count| count.max(0.0))
    }
}

//! Which elements the slicing ops take, for their shapes and for evaluating them.

use super::Query;
use crate::ir::Shape;

/// The masks of a strided slice have one bit for each entry.
const MASK_BITS: usize = 32;

/// The elements taken along one axis.
#[derive(Clone, Copy)]
pub(crate) struct AxisSlice {
    pub start: i64,
    pub step: i64,
    pub count: i64,
}

impl AxisSlice {
    pub fn whole(extent: i64) -> Self {
        Self { start: 0, step: 1, count: extent }
    }

    /// From `start` up to `stop`, by a step that is not zero.
    pub fn between(start: i64, stop: i64, step: i64) -> Self {
        let distance = ((stop - start) * step.signum()).max(0);
        Self { start, step, count: (distance + step.abs() - 1) / step.abs() }
    }
}

#[derive(Default)]
pub(crate) struct Slice {
    /// One for each axis of the input.
    pub axes: Vec<AxisSlice>,
    /// The shape of the result, which may have axes added or dropped.
    pub shape: Shape,
}

impl Slice {
    fn push(&mut self, axis: AxisSlice) {
        self.axes.push(axis);
        self.shape.push(axis.count);
    }

    fn push_whole(&mut self, extents: &[i64]) {
        for &extent in extents {
            self.push(AxisSlice::whole(extent));
        }
    }
}

/// A slice whose operands are the data, where it begins, and its sizes. A size of -1 takes the rest.
pub(crate) fn by_sizes(query: &Query) -> Option<Slice> {
    let input = query.shape(0)?;
    let begin = query.integers(1)?;
    let sizes = query.integers(2)?;
    let mut slice = Slice::default();
    for (axis, &extent) in input.iter().enumerate() {
        let start = *begin.get(axis)?;
        let size = *sizes.get(axis)?;
        slice.push(AxisSlice { start, step: 1, count: if size == -1 { extent - start } else { size } });
    }
    Some(slice)
}

/// A slice whose operands are the data, where it begins and ends, and its steps. Five masks give it NumPy's notation.
pub(crate) fn strided(query: &Query) -> Option<Slice> {
    let input = query.shape(0)?;
    let begin = query.integers(1)?;
    let end = query.integers(2)?;
    let steps = query.integers(3)?;
    let masked = |mask: &str, entry: usize| entry < MASK_BITS && query.op.integer(mask).unwrap_or(0) >> entry & 1 == 1;

    let mut slice = Slice::default();
    for (entry, &begin_at) in begin.iter().enumerate() {
        if masked("ellipsis_mask", entry) {
            let later = (entry + 1..begin.len()).filter(|&later| !masked("new_axis_mask", later)).count();
            slice.push_whole(input.get(slice.axes.len()..input.len().checked_sub(later)?)?);
            continue;
        }
        if masked("new_axis_mask", entry) {
            slice.shape.push(1);
            continue;
        }
        let extent = *input.get(slice.axes.len())?;
        let step = *steps.get(entry).filter(|&&step| step != 0)?;
        let (first, last) = if step > 0 { (0, extent) } else { (extent - 1, -1) };
        let bound =
            |index: i64| (if index < 0 { index + extent } else { index }).clamp(first.min(last), first.max(last));
        let start = if masked("begin_mask", entry) { first } else { bound(begin_at) };
        let end_at = *end.get(entry)?;
        let stop = if masked("end_mask", entry) {
            last
        } else if query.op.flag("offset") {
            bound(start + end_at)
        } else {
            bound(end_at)
        };
        if masked("shrink_axis_mask", entry) {
            slice.axes.push(AxisSlice { start, step: 1, count: 1 });
        } else {
            slice.push(AxisSlice::between(start, stop, step));
        }
    }
    slice.push_whole(input.get(slice.axes.len()..)?);
    Some(slice)
}

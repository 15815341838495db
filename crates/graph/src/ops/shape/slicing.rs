//! Which elements the slicing ops take, for their shapes and for folding them.

use super::query::{Query, axis};
use crate::ir::Shape;

/// The elements taken along one axis.
#[derive(Clone, Copy)]
pub struct Run {
    pub start: i64,
    pub step: i64,
    pub count: i64,
}

impl Run {
    pub fn whole(extent: i64) -> Self {
        Self { start: 0, step: 1, count: extent }
    }

    /// From `start` up to `stop`, by a step that is not zero.
    pub fn between(start: i64, stop: i64, step: i64) -> Self {
        Self { start, step, count: (((stop - start) * step.signum()).max(0) + step.abs() - 1) / step.abs() }
    }
}

/// A run for each axis of the input, and the shape of the result.
pub fn slice(query: &Query) -> Option<(Vec<Run>, Shape)> {
    let input = query.shape(0)?;
    let begin = query.integers(1)?;
    let size = query.integers(2)?;
    let run = |(axis, &extent): (usize, &i64)| {
        let start = *begin.get(axis)?;
        let size = *size.get(axis)?;
        Some(Run { start, step: 1, count: if size == -1 { extent - start } else { size } })
    };
    let runs: Vec<Run> = input.iter().enumerate().map(run).collect::<Option<_>>()?;
    let shape = runs.iter().map(|run| run.count).collect();
    Some((runs, shape))
}

/// Like [`slice`], with NumPy's meaning of the five masks.
pub fn strided_slice(query: &Query) -> Option<(Vec<Run>, Shape)> {
    let input = query.shape(0)?;
    let begin = query.integers(1)?;
    let end = query.integers(2)?;
    let strides = query.integers(3)?;
    let masked = |mask: &str, entry: usize| entry < 32 && query.op.integer(mask).unwrap_or(0) >> entry & 1 == 1;

    let mut runs = Vec::new();
    let mut shape = Shape::new();
    for (entry, &begin_at) in begin.iter().enumerate() {
        if masked("ellipsis_mask", entry) {
            let later = (entry + 1..begin.len()).filter(|&later| !masked("new_axis_mask", later)).count();
            let covered = input.get(runs.len()..input.len().checked_sub(later)?)?;
            runs.extend(covered.iter().copied().map(Run::whole));
            shape.extend(covered.iter().copied());
            continue;
        } else if masked("new_axis_mask", entry) {
            shape.push(1);
            continue;
        }
        let extent = *input.get(runs.len())?;
        let step = Some(*strides.get(entry)?).filter(|&step| step != 0)?;
        let (first, last) = if step > 0 { (0, extent) } else { (extent - 1, -1) };
        let bound =
            |index: i64| (if index < 0 { index + extent } else { index }).clamp(first.min(last), first.max(last));
        let start = if masked("begin_mask", entry) { first } else { bound(begin_at) };
        let stop = match *end.get(entry)? {
            _ if masked("end_mask", entry) => last,
            length if query.op.flag("offset") => bound(start + length),
            stop => bound(stop),
        };
        if masked("shrink_axis_mask", entry) {
            runs.push(Run { start, step: 1, count: 1 });
        } else {
            let run = Run::between(start, stop, step);
            runs.push(run);
            shape.push(run.count);
        }
    }
    let rest = input.get(runs.len()..)?;
    shape.extend(rest.iter().copied());
    runs.extend(rest.iter().copied().map(Run::whole));
    Some((runs, shape))
}

/// The runs of `onnx.Slice`.
pub fn onnx_slice(query: &Query) -> Option<Vec<Run>> {
    let input = query.shape(0)?;
    let starts = query.list_or_operand("starts", 1)?;
    let ends = query.list_or_operand("ends", 2)?;
    let axes = query.list_or_operand("axes", 3)?;
    let steps = query.list_or_operand("steps", 4)?;
    let mut runs: Vec<Run> = input.iter().copied().map(Run::whole).collect();
    for (entry, (start, end)) in starts.into_iter().zip(ends).enumerate() {
        let at = axis(axes.get(entry).copied().unwrap_or(entry as i64), input.len())?;
        let extent = input[at];
        let step = Some(steps.get(entry).copied().unwrap_or(1)).filter(|&step| step != 0)?;
        let last = if step > 0 { extent } else { extent - 1 };
        let bound = |index: i64, first: i64| (if index < 0 { index + extent } else { index }).max(first).min(last);
        runs[at] = Run::between(bound(start, 0), bound(end, step.signum().min(0)), step);
    }
    Some(runs)
}

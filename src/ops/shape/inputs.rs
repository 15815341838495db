//! Binds the open dimensions of a program's inputs.

use super::Inference;
use crate::ir::{BlockId, DYNAMIC, OpId, Shape, ValueId};
use crate::ops::Assumption;

/// Another name for the first dimension of every input.
const BATCH: &str = "batch";

impl Inference<'_> {
    pub(super) fn bind_inputs(&mut self, function: OpId, block: BlockId, defaults: &[(ValueId, Shape)]) {
        for input in self.module[block].arguments.clone() {
            self.assume_shape_as(input, false);
            let ty = self.module[input].ty.clone();
            if ty.elements().is_some() || ty.is_host_type() && ty.shape().is_none() {
                continue;
            }
            let name = self.module.value_name(input);
            let Some(mut shape) = ty.shape().map(Shape::from) else {
                let error = self.module.error(function, format!("the input `{name}` has no rank"));
                self.faults.push(error.help(format!("give its shape with `--shape {name}=1x2x3`")));
                continue;
            };
            let default = defaults.iter().find(|(value, _)| *value == input).map(|(_, shape)| shape);
            for (axis, size) in shape.iter_mut().enumerate().filter(|(_, size)| **size == DYNAMIC) {
                let dim = format!("{name}:{axis}");
                let names = if axis == 0 { vec![BATCH, &dim] } else { vec![dim.as_str()] };
                self.open.dims.extend(names.iter().map(|&name| name.into()));
                let flag = format!("`--dim {}=N`", names[0]);
                if let Some(assumed) = Assumption::find(&self.assumptions.dims, &names) {
                    *size = assumed.value;
                } else if let Some(&default) = default.and_then(|shape| shape.get(axis)) {
                    self.notes.push(format!("`{dim}` is {default}, the file's default; change it with {flag}"));
                    *size = default;
                } else {
                    let message = format!("the dimension `{dim}` of the input `{name}`, a `{ty}`, is not bound");
                    self.faults.push(self.module.error(function, message).help(format!("bind it with {flag}")));
                }
            }
            if !shape.contains(&DYNAMIC) && !self.refine(input, &shape, false) {
                self.faults.push(
                    self.module.error(function, format!("the input `{name}` is over the limit on a tensor's size")),
                );
            }
        }
    }
}

//! Binds the open dimensions of a program's inputs.

use foldhash::HashSet;

use super::Inference;
use crate::ir::{BlockId, DYNAMIC, OpId, Shape, ValueId};
use crate::ops::Assumption;
use crate::source::Text;

/// Another name for the first dimension of every input.
const BATCH: &str = "batch";

impl Inference<'_> {
    pub(super) fn bind_inputs(&mut self, function: OpId, block: BlockId) {
        let inputs = self.module[block].arguments.clone();
        // One input's shape binds the dimensions that it shares with the others.
        for &input in &inputs {
            self.take_users_word(input, false);
            let sizes = self.module[input].ty.static_shape().into_iter().flatten().enumerate();
            let named: Vec<_> = sizes.filter_map(|(axis, &size)| Some((self.dim_name(input, axis)?, size))).collect();
            self.dims.extend(named);
        }
        let mut unbound = HashSet::default();
        for input in inputs {
            let ty = self.module[input].ty.clone();
            let name = self.module.value_name(input);
            let Some(mut shape) = ty.shape().map(Shape::from) else {
                self.take_observed(input, false);
                if self.module[input].ty.shape().is_none() && !ty.is_host_type() {
                    let error = self.module.error(function, format!("the input `{name}` has no rank"));
                    self.faults.push(error.help(format!("give its shape with `--shape {name}=1x2x3`")));
                }
                continue;
            };
            for (axis, size) in shape.iter_mut().enumerate().filter(|(_, size)| **size == DYNAMIC && !ty.is_resource())
            {
                let own = self.dim_name(input, axis);
                let by_axis = arcstr::format!("{name}:{axis}");
                let names: Vec<Text> =
                    own.iter().cloned().chain((axis == 0).then(|| BATCH.into())).chain([by_axis.clone()]).collect();
                *size = self.bound_size(input, axis, &names).unwrap_or(DYNAMIC);
                if *size != DYNAMIC {
                    self.dims.extend(own.map(|own| (own, *size)));
                } else if unbound.insert(own.clone().unwrap_or(by_axis.clone())) {
                    let message = format!(
                        "the dimension `{}` of the input `{name}`, a `{ty}`, is not bound",
                        own.unwrap_or(by_axis)
                    );
                    self.faults.push(
                        self.module.error(function, message).help(format!("bind it with `--dim {}=N`", names[0])),
                    );
                }
                self.open.dims.extend(names);
            }
            if !shape.contains(&DYNAMIC) && !self.refine(input, &shape, false) {
                self.faults.push(
                    self.module.error(function, format!("the input `{name}` is over the limit on a tensor's size")),
                );
            }
            self.check_observed(function, input);
        }
    }

    fn dim_name(&self, input: ValueId, axis: usize) -> Option<Text> {
        self.hints.stored.get(&input)?.dim_names.get(axis)?.clone()
    }

    /// `names` ends in `INPUT:AXIS`, and starts with the one to suggest.
    fn bound_size(&mut self, input: ValueId, axis: usize, names: &[Text]) -> Option<i64> {
        let assumed = Assumption::find(&self.assumptions.dims, &names.iter().map(Text::as_str).collect::<Vec<_>>());
        let shared = || self.dims.get(&self.dim_name(input, axis)?).copied();
        if let Some(size) = assumed.map(|assumed| assumed.value).or_else(shared) {
            return Some(size);
        } else if let Some(&size) = self.hints.observed.get(&input).and_then(|ty| ty.shape()?.get(axis)) {
            self.observed.push(input);
            return Some(size);
        }
        let size = *self.hints.defaults.iter().find(|(value, _)| *value == input)?.1.get(axis)?;
        self.notes.push(format!(
            "`{}` is {size}, the file's default; change it with `--dim {}=N`",
            names.last()?,
            names[0]
        ));
        Some(size)
    }

    /// A profile's other shapes hold only for the inputs that it was taken with.
    fn check_observed(&mut self, function: OpId, input: ValueId) {
        let ty = &self.module[input].ty;
        let name = self.module.value_name(input);
        if let Some(observed) = self
            .hints
            .observed
            .get(&input)
            .filter(|observed| ty.static_shape().is_some_and(|own| Some(own) != observed.shape()))
        {
            let error = self
                .module
                .error(function, format!("the input `{name}` is a `{ty}`, but in the profile it is a `{observed}`"));
            self.faults.push(error.help("the profile is of another model, or of other sizes"));
        }
    }
}

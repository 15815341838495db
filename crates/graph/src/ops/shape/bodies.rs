//! Carries shapes into and out of bodies, and fixes how often each body runs.

use super::Inference;
use super::query::numbers_of;
use crate::dialects::{onnx, tf};
use crate::ir::{Attribute, BlockId, OpId, Shape, ValueId, keys};
use crate::ops::control::DEFAULT_TRIPS;
use crate::ops::{Assumption, Control, Flow, control};

impl Inference<'_> {
    pub(super) fn bodies(&mut self, op: OpId, control: &Control) {
        // Guess that a loop keeps its shapes. Each failed guess is remembered, which bounds the repeats.
        self.infer_bodies(control);
        while control.flow == Flow::Loop && self.find_varying(control) {
            self.infer_bodies(control);
        }
        if let Some(taken) = self.taken_branch(op, control) {
            let skipped = self.module[control.bodies[1 - taken].block]
                .ops
                .iter()
                .flat_map(|&inner| self.module.nested_ops(inner));
            self.unreached.extend(skipped);
            for (result, source) in
                self.module[op].results().zip(self.module.returned(control.bodies[taken].block).to_vec())
            {
                self.copy_element(source, result);
                self.copy_shape(source, result);
                self.numbers.extend(numbers_of(self.module, &self.numbers, source).map(|numbers| (result, numbers)));
                let from_data =
                    [self.module[op].operands[0], source].iter().any(|value| self.data_dependent.contains(value));
                if from_data {
                    self.data_dependent.insert(result);
                }
            }
            return;
        }
        for (index, result) in self.module[op].results().enumerate() {
            let source = |block: BlockId| match control.flow {
                Flow::Loop if index < self.module[block].arguments.len() => Some(self.module[block].arguments[index]),
                _ => self.module.returned(block).get(index).copied(),
            };
            let skipped = if control.flow == Flow::Loop { control.bodies.len() - 1 } else { 0 };
            let sources: Option<Vec<ValueId>> =
                control.bodies[skipped..].iter().map(|body| source(body.block)).collect();
            for &source in sources.iter().flatten() {
                self.copy_element(source, result);
            }
            if let Some(sources) = sources.filter(|all| all.iter().all(|&each| self.shape(each) == self.shape(all[0])))
            {
                self.copy_shape(sources[0], result);
            }
        }
    }

    pub(super) fn shape(&self, value: ValueId) -> Option<&[i64]> {
        self.module[value].ty.static_shape()
    }

    pub(super) fn copy_element(&mut self, from: ValueId, to: ValueId) {
        self.refine_element(to, self.module[from].ty.element().clone());
    }

    /// The branch that an ONNX `If` takes, where its condition is known. Exporters test shapes in this way.
    fn taken_branch(&self, op: OpId, control: &Control) -> Option<usize> {
        let is_plain = onnx::is(&self.module[op], "If") && control.bodies.len() == 2;
        self.query(op).scalar(0).filter(|_| is_plain).map(|condition| usize::from(condition == 0))
    }

    pub(super) fn copy_shape(&mut self, from: ValueId, to: ValueId) {
        if let Some(shape) = self.shape(from).map(Shape::from) {
            self.refine(to, &shape, self.data_dependent.contains(&from));
        }
    }

    fn infer_bodies(&mut self, control: &Control) {
        let repeated = control.bodies[control.bodies.len() - 1].block;
        for body in &control.bodies {
            for (index, (argument, &operand)) in
                self.module[body.block].arguments.clone().into_iter().zip(&control.passed).enumerate()
            {
                self.forget(argument);
                if !self.module[repeated].arguments.get(index).is_some_and(|carried| self.varying.contains(carried)) {
                    self.copy_shape(operand, argument);
                }
                self.assume_shape(argument);
                if (control.flow != Flow::Loop || control.invariant[index])
                    && let Some(numbers) = numbers_of(self.module, &self.numbers, operand)
                {
                    self.numbers.insert(argument, numbers);
                }
            }
            self.block(body.block);
        }
    }

    /// Whether some argument turned out to change its shape.
    fn find_varying(&mut self, control: &Control) -> bool {
        let repeated = control.bodies[control.bodies.len() - 1].block;
        let carried = self.module[repeated].arguments.iter().zip(self.module.returned(repeated));
        let changed = carried.filter(|&(argument, next)| {
            self.declared.contains_key(argument) && self.shape(*argument) != self.shape(*next)
        });
        let changed: Vec<ValueId> = changed.map(|(&argument, _)| argument).collect();
        let known = self.varying.len();
        self.varying.extend(changed);
        self.varying.len() > known
    }

    /// Records a control op's trips or probabilities on it. Gives the functions that hold its bodies.
    pub(super) fn set_runs(&mut self, op: OpId) -> Vec<OpId> {
        let Some(control) = control(self.module, &self.symbols, op) else { return Vec::new() };
        match control.flow {
            Flow::Loop => self.set_trips(op, &control),
            Flow::Branch => self.set_probabilities(op, &control),
            Flow::Call => {}
        }
        control.bodies.iter().filter_map(|body| body.function).collect()
    }

    fn set_trips(&mut self, op: OpId, control: &Control) {
        let name = self.module[op].name().clone();
        let assumed = Assumption::find(&self.assumptions.trips, &[&name]).map(|assumed| assumed.value);
        let trips =
            assumed.or(self.module[op].number(&keys::TRIPS)).or_else(|| match onnx::op_type(&self.module[op]) {
                Some(_) => self.onnx_trips(op, control.bodies[0].block),
                None => self.counted_trips(control),
            });
        if trips.is_none() {
            self.notes
                .push(format!("`{name}` makes {DEFAULT_TRIPS} trips, the default; change it with `--trips {name}=N`"));
        }
        self.module[op].set(keys::TRIPS, Attribute::f64(trips.unwrap_or(DEFAULT_TRIPS)));
        self.open.loops.push(name);
    }

    /// The trips of a loop whose condition compares a counter with a constant.
    fn counted_trips(&self, control: &Control) -> Option<f64> {
        let [condition, body] = control.bodies[..] else { return None };
        let module = &*self.module;
        let known = |value| numbers_of(module, &self.numbers, value).filter(|all| all.len() == 1).map(|all| all[0]);
        let source = |value| {
            let value = tf::behind_identities(module, value);
            let tested = module.made_by(value, "tf.ToBool").and_then(|op| module[op].operands.first());
            tested.map_or(value, |&tested| tf::behind_identities(module, tested))
        };
        let binary = |value, name: &str| {
            let op = module.defining_op(source(value)).filter(|&op| self.query(op).name() == Some(name))?;
            Some(<[ValueId; 2]>::try_from(&module[op].operands[..]).ok()?.map(source))
        };
        let count = |test| {
            let [counter, limit] = binary(test, "less")?;
            let index = module[condition.block].arguments.iter().position(|&argument| argument == counter)?;
            let [left, right] = binary(*module.returned(body.block).get(index)?, "add")?;
            let counter = *module[body.block].arguments.get(index)?;
            let step = known(if left == counter { right } else { (right == counter).then_some(left)? })?;
            let distance = known(limit)? - known(*control.passed.get(index)?)?;
            (step > 0.0).then(|| (distance / step).ceil().max(0.0))
        };
        let test = *module.returned(condition.block).first()?;
        match binary(test, "logical_and") {
            Some([left, right]) => Some(count(left)?.min(count(right)?)),
            None => count(test),
        }
    }

    fn set_probabilities(&mut self, op: OpId, control: &Control) {
        let name = self.module[op].name().clone();
        let count = control.bodies.len();
        let mut probabilities: Vec<f64> = control.bodies.iter().map(|body| body.runs).collect();
        match Assumption::find(&self.assumptions.probabilities, &[&name]) {
            Some(assumed) if assumed.value.len() > count => {
                self.faults.push(assumed.span.error(format!("`{name}` has only {count} branches")));
            }
            Some(assumed) => {
                let rest =
                    (1.0 - assumed.value.iter().sum::<f64>()).max(0.0) / (count - assumed.value.len()).max(1) as f64;
                probabilities = assumed.value.iter().copied().chain(std::iter::repeat(rest)).take(count).collect();
            }
            None if self.module[op].get(&keys::PROBABILITIES).is_some_and(|given| !given.items().is_empty()) => {}
            None if let Some(taken) = self.taken_branch(op, control) => {
                probabilities = vec![f64::from(taken == 0), f64::from(taken == 1)]
            }
            None => self.notes.push(format!(
                "the branches of `{name}` are equally likely, the default; change it with `--probability {name}=P`"
            )),
        }
        self.module[op].set(keys::PROBABILITIES, Attribute::array(probabilities.into_iter().map(Attribute::f64)));
        self.open.branches.push(name);
    }
}

//! Fixes how often each body runs: the trips of loops, and the probabilities of branches.

use super::{Inference, Operator};
use crate::dialects::dialect_of;
use crate::ir::{Attribute, OpId, ValueId, keys};
use crate::ops::control::DEFAULT_TRIPS;
use crate::ops::{Assumed, Control, Flow};
use crate::source::setting_to;

impl Inference<'_> {
    /// Records a control op's trips or probabilities on it.
    pub(super) fn set_runs(&mut self, op: OpId, control: &Control) {
        match control.flow {
            Flow::Loop => self.set_trips(op, control),
            Flow::Branch => self.set_probabilities(op, control),
            Flow::Call => {}
        }
    }

    /// The trips that the user gave for a loop.
    pub fn assumed_trips(&self, op: OpId) -> Option<f64> {
        Assumed::find(&self.assumptions.trips, &[self.module[op].name()]).map(|assumed| assumed.value)
    }

    fn set_trips(&mut self, op: OpId, control: &Control) {
        let name = self.module[op].name().clone();
        let stated = self.assumed_trips(op).or(self.module[op].number(&keys::TRIPS));
        let trips = stated.or_else(|| dialect_of(&self.module[op].kind).trips(self, op, control));
        if trips.is_none() {
            let remedy = setting_to("trips", format!("{name}=N"));
            let note = format!("`{name}` makes {DEFAULT_TRIPS} trips, the default; change it with `{remedy}`");
            self.notes.push(note);
        }
        self.module[op].set(keys::TRIPS, Attribute::f64(trips.unwrap_or(DEFAULT_TRIPS)));
        self.known_names.loops.push(name);
    }

    /// The trips of a loop whose condition compares a counter with a constant, or two counters with two.
    pub fn counted_trips(&self, control: &Control) -> Option<f64> {
        let [condition, _body] = control.bodies[..] else { return None };
        let test = *self.module.returned(condition.block).first()?;
        match self.operands_of(test, Operator::And) {
            Some((left, right)) => Some(self.trips_while(control, left)?.min(self.trips_while(control, right)?)),
            None => self.trips_while(control, test),
        }
    }

    /// For how many trips `test` holds, if it is `counter < limit` and the body adds a constant to the counter.
    fn trips_while(&self, control: &Control, test: ValueId) -> Option<f64> {
        let [condition, body] = control.bodies[..] else { return None };
        let (counter, limit) = self.operands_of(test, Operator::Less)?;
        let index = self.module[condition.block].arguments.iter().position(|&argument| argument == counter)?;
        let (left, right) = self.operands_of(*self.module.returned(body.block).get(index)?, Operator::Add)?;
        let counter = *self.module[body.block].arguments.get(index)?;
        let step = if left == counter {
            self.number(right)?
        } else if right == counter {
            self.number(left)?
        } else {
            return None;
        };
        let distance = self.number(limit)? - self.number(*control.passed.get(index)?)?;
        (step > 0.0).then(|| (distance / step).ceil().max(0.0))
    }

    /// The one number that a value is known to hold.
    fn number(&self, value: ValueId) -> Option<f64> {
        let [only] = self.numbers(value)?.try_into().ok()?;
        Some(only)
    }

    /// The two values from which a value is computed, if that is by this operator.
    fn operands_of(&self, value: ValueId, operator: Operator) -> Option<(ValueId, ValueId)> {
        let op = &self.module[self.module.defining_op(self.origin(value))?];
        let [left, right] = op.operands[..] else { return None };
        (dialect_of(&op.kind).operator(op) == Some(operator)).then(|| (self.origin(left), self.origin(right)))
    }

    /// The value behind the ops that only hand it on.
    fn origin(&self, value: ValueId) -> ValueId {
        let handed_on = |&value: &ValueId| {
            let op = &self.module[self.module.defining_op(value)?];
            if dialect_of(&op.kind).hands_on(op) { op.operands.first().copied() } else { None }
        };
        // In a damaged program these could form a cycle.
        std::iter::successors(Some(value), handed_on).take(self.module.value_count()).last().unwrap_or(value)
    }

    fn set_probabilities(&mut self, op: OpId, control: &Control) {
        let name = self.module[op].name().clone();
        let count = control.bodies.len();
        let is_stated = self.module[op].get(&keys::PROBABILITIES).is_some_and(|given| !given.items().is_empty());
        let mut probabilities: Vec<f64> = control.bodies.iter().map(|body| body.runs).collect();
        match Assumed::find(&self.assumptions.probabilities, &[&name]) {
            Some(assumed) if assumed.value.len() > count => {
                self.faults.push(assumed.span.error(format!("`{name}` has only {count} branches")));
            }
            Some(assumed) => {
                // The branches that are not listed share what is left.
                let left = (1.0 - assumed.value.iter().sum::<f64>()).max(0.0);
                let unlisted = count - assumed.value.len();
                probabilities.clone_from(&assumed.value);
                probabilities.resize(count, left / unlisted.max(1) as f64);
            }
            None if is_stated => {}
            None if let Some(taken) = self.taken_branch(op, control) => {
                probabilities = vec![f64::from(taken == 0), f64::from(taken == 1)];
            }
            None => self.notes.push(format!(
                "the branches of `{name}` are equally likely, the default; change it with `{}`",
                setting_to("probability", format!("{name}=P"))
            )),
        }
        self.module[op].set(keys::PROBABILITIES, Attribute::array(probabilities.into_iter().map(Attribute::f64)));
        self.known_names.branches.push(name);
    }
}

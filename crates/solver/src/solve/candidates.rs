//! The choices that remain once the plainly illegal ones are gone.

use opplace_arena::{IdVec, Lists};

use super::device_set::DeviceSet;
use crate::problem::{Choice, Choices, DeviceId, OpIndex, Problem, Rates, ties};

/// An op's position among its candidates.
pub(crate) type Label = u8;

/// Each op's remaining choices, of which it has at least one. The host's come first, so that it wins ties.
#[derive(Clone, Debug)]
pub(crate) struct Candidates(pub Lists<OpIndex, Choice>);

impl std::ops::Index<OpIndex> for Candidates {
    type Output = [Choice];

    fn index(&self, op: OpIndex) -> &[Choice] {
        &self.0[op]
    }
}

/// One choice from each list. The ways to take them are numbered from 0 to the product of the lengths.
pub(crate) fn one_of_each<'a>(
    lists: impl Iterator<Item = &'a [Choice]>,
    mut number: usize,
) -> impl Iterator<Item = Choice> {
    lists.map(move |list| {
        let choice = list[number % list.len()];
        number /= list.len();
        choice
    })
}

/// The devices that each op's pins allow. An input or output that cannot cross a link pins its ops to its home.
fn allowed_devices(problem: &Problem) -> IdVec<OpIndex, DeviceSet> {
    let mut allowed = IdVec::<OpIndex, _>::filled(DeviceSet::ALL, problem.op_count());
    for pin in &problem.pins {
        allowed[pin.op].keep_only(pin.devices.iter().copied());
    }
    for (id, tensor) in problem.tensors.entries() {
        if tensor.stays && (tensor.producer.is_none() || tensor.is_output) {
            for op in problem.ends_of(id) {
                allowed[op].keep_only([problem.home_of(tensor)]);
            }
        }
    }
    allowed
}

impl Candidates {
    /// `None` where some op is left with no choice, or a device is too full for any placement.
    pub(crate) fn of(problem: &Problem) -> Option<Self> {
        Self::among(problem, |op| problem.unbeaten_choices(op))
    }

    /// The candidates for a runtime, which rewrites nothing.
    pub(crate) fn as_written(problem: &Problem) -> Option<Self> {
        Self::among(problem, |op| problem.choices[op].iter().filter(|choice| !choice.rewritten))
    }

    fn among<'a, I: Iterator<Item = &'a Choice>>(problem: &Problem, offered: impl Fn(OpIndex) -> I) -> Option<Self> {
        // The tensors that live on a device may leave it less than no memory.
        if problem.machine.devices.iter().any(|device| device.spill_cost(0.0).is_infinite()) {
            return None;
        }
        let host = problem.machine.host;
        let allowed = allowed_devices(problem);
        let weights = problem.weights_read();
        let may_run = |op: OpIndex, id: DeviceId| {
            let device = &problem.machine.devices[id];
            allowed[op].contains(id) && device.spill_cost(weights[op]).is_finite() && !device.is_over_cap(1)
        };
        // Most ops have a choice on each of about three devices.
        let mut lists = Lists::with_capacity(problem.op_count(), 3 * problem.op_count());
        for op in problem.ops() {
            let on_host = offered(op).filter(|choice| choice.device == host);
            let elsewhere = offered(op).filter(|choice| choice.device != host);
            lists.push(on_host.chain(elsewhere).filter(|choice| may_run(op, choice.device)).copied());
        }
        Self(lists).consistent(problem, &ties(problem))
    }

    /// Drops the choices that `keep` refuses. It is given each one's position among all the candidates.
    pub(crate) fn retain(&self, mut keep: impl FnMut(OpIndex, usize, &Choice) -> bool) -> Self {
        let mut kept = Lists::default();
        for (op, choices) in self.0.entries() {
            let numbered = self.0.range(op).zip(choices);
            kept.push(numbered.filter(|&(position, choice)| keep(op, position, choice)).map(|(_, choice)| *choice));
        }
        Self(kept)
    }

    /// Drops the choices that an op's ties, its body or the op that holds it rule out, until no more can go. `None` if
    /// that leaves some op with no choice.
    pub(crate) fn consistent(mut self, problem: &Problem, ties: &[Vec<OpIndex>]) -> Option<Self> {
        if problem.has_bodies() || !ties.is_empty() {
            loop {
                let mut sieve = Sieve { candidates: &self, is_alive: vec![true; self.0.items().len()] };
                sieve.apply_ties(ties);
                sieve.apply_bodies(problem);
                let is_alive = sieve.is_alive;
                if !is_alive.contains(&false) {
                    break;
                }
                self = self.retain(|_, position, _| is_alive[position]);
            }
        }
        if problem.ops().any(|op| self[op].is_empty()) { None } else { Some(self) }
    }

    /// What the ops alone cost at the least, which is a lower bound.
    pub(crate) fn cheapest_total(&self) -> f64 {
        self.least_sum(|choice| choice.cost)
    }

    /// Like [`Self::cheapest_total`], with each device's time at its rate.
    pub(crate) fn cheapest_total_at(&self, rates: &Rates) -> f64 {
        self.least_sum(|choice| choice.cost * rates.devices[choice.device])
    }

    fn least_sum(&self, cost: impl Fn(&Choice) -> f64) -> f64 {
        let mut total = 0.0;
        for (_, choices) in self.0.entries() {
            total += choices.iter().map(&cost).fold(f64::INFINITY, f64::min);
        }
        total
    }

    /// The devices on which any of some ops may run.
    pub(crate) fn devices(&self, ops: impl IntoIterator<Item = OpIndex>) -> DeviceSet {
        let mut devices = DeviceSet::default();
        for choice in ops.into_iter().flat_map(|op| &self[op]) {
            devices.insert(choice.device);
        }
        devices
    }

    /// Whether some candidate has tensors in another form than they are declared in.
    pub(crate) fn any_converts(&self) -> bool {
        self.0.items().iter().any(|choice| choice.converts)
    }

    pub(crate) fn may_run(&self, op: OpIndex, device: DeviceId) -> bool {
        self[op].iter().any(|choice| choice.device == device)
    }

    /// The choices that each op's label stands for.
    pub(crate) fn choices(&self, labels: &[Label]) -> Choices {
        self.0.entries().zip(labels).map(|((_, choices), &label)| choices[usize::from(label)]).collect()
    }
}

/// One round of striking out candidates.
struct Sieve<'a> {
    candidates: &'a Candidates,
    /// By position among all the candidates.
    is_alive: Vec<bool>,
}

impl Sieve<'_> {
    fn alive(&self, op: OpIndex) -> Vec<Choice> {
        let lists = &self.candidates.0;
        lists.range(op).filter(|&position| self.is_alive[position]).map(|position| lists.items()[position]).collect()
    }

    fn restrict(&mut self, op: OpIndex, keep: impl Fn(&Choice) -> bool) {
        for (position, choice) in self.candidates.0.range(op).zip(&self.candidates[op]) {
            self.is_alive[position] &= keep(choice);
        }
    }

    /// Tied ops can only use the devices that all of them can.
    fn apply_ties(&mut self, ties: &[Vec<OpIndex>]) {
        for tie in ties {
            let mut common = DeviceSet::ALL;
            for &op in tie {
                common.keep_only(self.candidates[op].iter().map(|choice| choice.device));
            }
            for &op in tie {
                self.restrict(op, |choice| common.contains(choice.device));
            }
        }
    }

    /// An op on an accelerator takes its bodies along. So first each op loses the choices that its bodies cannot
    /// follow, from the inside out, and then the bodies lose those that no choice of their op allows.
    fn apply_bodies(&mut self, problem: &Problem) {
        let allows = |outer: &Choice, inner: &Choice| problem.may_enclose(outer, inner);
        let nested = problem.ops().filter_map(|op| Some((op, problem.parent(op)?)));
        for (op, parent) in nested.clone().rev() {
            let inner = self.alive(op);
            let is_on_host = |outer: &Choice| outer.device == problem.machine.host;
            self.restrict(parent, |outer| is_on_host(outer) || inner.iter().any(|inner| allows(outer, inner)));
        }
        for (op, parent) in nested {
            let outer = self.alive(parent);
            self.restrict(op, |inner| outer.iter().any(|outer| allows(outer, inner)));
        }
    }
}

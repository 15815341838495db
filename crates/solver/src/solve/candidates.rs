//! The choices that remain once the plainly illegal ones are gone.

use opplace_arena::{Id, IdVec, Lists};
use petgraph::unionfind::UnionFind;

use crate::problem::{Choice, Choices, DeviceId, OpIndex, Problem};

/// An op's position among its candidates.
pub type Label = u8;

/// Each op's remaining choices, of which it has at least one. The host's come first, so that it wins ties.
#[derive(Clone, Debug)]
pub struct Candidates(pub Lists<OpIndex, Choice>);

/// A set of devices.
type Devices = u64;

fn bit(device: DeviceId) -> Devices {
    1 << device.index()
}

impl std::ops::Index<OpIndex> for Candidates {
    type Output = [Choice];

    fn index(&self, op: OpIndex) -> &[Choice] {
        &self.0[op]
    }
}

/// The sets of ops that must share a device: colocated ops, and the ends of a tensor that cannot cross a link.
pub fn ties(problem: &Problem) -> Vec<Vec<OpIndex>> {
    let staying = problem.tensors.entries().filter(|(_, tensor)| tensor.stays);
    let staying = staying.map(|(id, tensor)| tensor.producer.iter().chain(&problem.readers[id]).copied().collect());
    let groups: Vec<Vec<OpIndex>> = staying.chain(problem.colocations.iter().cloned()).collect();
    if groups.is_empty() {
        return groups;
    }
    let mut sets = UnionFind::<usize>::new(problem.op_count());
    for [a, b] in groups.iter().flat_map(|group| group.array_windows()) {
        sets.union(a.index(), b.index());
    }
    let members = Lists::from_pairs(problem.op_count(), problem.ops().map(|op| (sets.find(op.index()), op)));
    members.entries().filter(|(_, ops)| ops.len() > 1).map(|(_, ops)| ops.to_vec()).collect()
}

/// One choice from each list. The ways to take them are numbered from 0 to the product of the lengths.
pub fn one_of_each<'a>(lists: impl Iterator<Item = &'a [Choice]>, mut number: usize) -> impl Iterator<Item = Choice> {
    lists.map(move |list| {
        let choice = list[number % list.len()];
        number /= list.len();
        choice
    })
}

impl Candidates {
    /// `None` where some op is left with no choice.
    pub fn of(problem: &Problem) -> Option<Self> {
        Self::among(problem, |op| problem.cheapest_choices(op))
    }

    /// The candidates for a runtime, which rewrites nothing.
    pub fn as_written(problem: &Problem) -> Option<Self> {
        Self::among(problem, |op| problem.choices[op].iter().filter(|choice| !choice.rewritten))
    }

    pub fn among<'a, I: Iterator<Item = &'a Choice>>(
        problem: &Problem,
        offered: impl Fn(OpIndex) -> I,
    ) -> Option<Self> {
        let machine = &problem.machine;
        let host = problem.machine.host;
        let mut allowed = IdVec::<OpIndex, Devices>::filled(!0, problem.op_count());
        for pin in &problem.pins {
            allowed[pin.op] &= pin.devices.iter().fold(0, |set, &device| set | bit(device));
        }
        for (id, tensor) in
            problem.tensors.entries().filter(|(_, each)| each.stays && (each.producer.is_none() || each.is_output))
        {
            for &op in tensor.producer.iter().chain(&problem.readers[id]) {
                allowed[op] &= bit(host);
            }
        }
        let needs = problem.weights_read();
        let fits = |op: OpIndex, id: DeviceId| {
            machine.devices[id].spill_cost(needs[op]).is_finite() && machine.devices[id].max_subgraphs != Some(0)
        };
        let choices = |op: OpIndex, on_host: bool| {
            let allowed = allowed[op];
            let fits = &fits;
            let is_kept = move |choice: &&Choice| {
                (choice.device == host) == on_host && allowed & bit(choice.device) != 0 && fits(op, choice.device)
            };
            offered(op).filter(is_kept).copied()
        };
        Self(problem.ops().map(|op| choices(op, true).chain(choices(op, false))).collect())
            .consistent(problem, &ties(problem))
    }

    /// Drops the choices that `keep` refuses. It is given each one's position among all the candidates.
    pub fn retain(&self, mut keep: impl FnMut(OpIndex, usize, &Choice) -> bool) -> Self {
        let mut kept = Lists::default();
        for (op, choices) in self.0.entries() {
            kept.push(
                self.0
                    .range(op)
                    .zip(choices)
                    .filter(|&(position, choice)| keep(op, position, choice))
                    .map(|(_, choice)| *choice),
            );
        }
        Self(kept)
    }

    /// Drops the choices that an op's ties, its body or the op that holds it rule out, until no more can go.
    pub fn consistent(mut self, problem: &Problem, ties: &[Vec<OpIndex>]) -> Option<Self> {
        let host = problem.machine.host;
        let has_bodies = problem.has_bodies();
        while has_bodies || !ties.is_empty() {
            let mut alive = vec![true; self.0.items().len()];
            let live = |alive: &[bool], op: OpIndex| -> Vec<Choice> {
                self.0.range(op).filter(|&at| alive[at]).map(|at| self.0.items()[at]).collect()
            };
            let restrict = |alive: &mut [bool], op: OpIndex, keep: &dyn Fn(&Choice) -> bool| {
                for at in self.0.range(op) {
                    alive[at] &= keep(&self.0.items()[at]);
                }
            };
            for tie in ties {
                let common = tie
                    .iter()
                    .map(|&op| self[op].iter().fold(0, |set, choice| set | bit(choice.device)))
                    .fold(!0, |a, b| a & b);
                for &op in tie.iter() {
                    restrict(&mut alive, op, &|choice| common & bit(choice.device) != 0);
                }
            }
            let held = problem.ops().filter_map(|op| Some((op, problem.parent(op)?)));
            for (op, parent) in held.clone().rev() {
                let inner = live(&alive, op);
                restrict(&mut alive, parent, &|outer| {
                    outer.device == host || inner.iter().any(|choice| choice.target() == outer.target())
                });
            }
            for (op, parent) in held {
                let outer = live(&alive, parent);
                restrict(&mut alive, op, &|choice| {
                    outer.iter().any(|outer| outer.device == host || outer.target() == choice.target())
                });
            }
            if !alive.contains(&false) {
                break;
            }
            self = self.retain(|_, position, _| alive[position]);
        }
        problem.ops().all(|op| !self[op].is_empty()).then_some(self)
    }

    /// What the ops alone cost at the least, which is a lower bound.
    pub fn cheapest_total(&self) -> f64 {
        self.0
            .entries()
            .fold(0.0, |sum, (_, choices)| sum + choices.iter().map(|choice| choice.cost).fold(f64::INFINITY, f64::min))
    }

    pub fn choices(&self, labels: &[Label]) -> Choices {
        self.0.entries().zip(labels).map(|((_, choices), &label)| choices[usize::from(label)]).collect()
    }
}

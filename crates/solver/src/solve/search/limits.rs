//! What ties distant ops together: memory, launches and caps. The search puts a price on each.

use std::sync::OnceLock;

use opplace_arena::Lists;

use super::paths::Paths;
use crate::problem::{Choice, Choices, DeviceId, OpIndex, Problem, Target, Tensor, TensorId};
use crate::solve::candidates::Candidates;

/// Something of which a device has only so much.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub device: DeviceId,
    pub resource: Resource,
    pub limit: f64,
    /// What a unit over the limit costs; infinite where that is forbidden.
    pub penalty: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource {
    Bytes,
    Subgraphs,
}

pub struct Limits<'a> {
    problem: &'a Problem,
    pub budgets: Vec<Budget>,
    /// The targets whose subgraphs have a price or a cap.
    pub counted: Vec<Target>,
    /// Empty unless some target is counted.
    pub paths: Paths,
    tensors_of: OnceLock<Lists<OpIndex, TensorId>>,
}

/// Whether all the ops that could run on a device could exceed its memory.
pub fn can_overflow(problem: &Problem, candidates: &Candidates, id: DeviceId) -> bool {
    let may_run = |op: OpIndex| candidates[op].iter().any(|choice| choice.device == id);
    problem.machine.devices[id].memory.is_some_and(|memory| {
        let own = problem.ops().filter(|&op| may_run(op)).map(|op| problem.own_weights[op]);
        let shared = problem.shared_weights.iter().filter(|weight| weight.readers.iter().copied().any(may_run));
        let activations = problem
            .tensors
            .iter()
            .filter(|_| problem.machine.devices[id].counts_activations)
            .map(Tensor::largest_bytes);
        own.chain(shared.map(|weight| weight.bytes)).chain(activations).sum::<f64>() > memory
    })
}

impl<'a> Limits<'a> {
    pub fn new(problem: &'a Problem, candidates: &Candidates) -> Self {
        let devices = &problem.machine.devices;
        let mut counted: Vec<Target> = Vec::new();
        for target in candidates.0.items().iter().map(Choice::target) {
            if devices[target.0].counts_subgraphs() && !counted.contains(&target) {
                counted.push(target);
            }
        }
        counted.sort_unstable();
        let mut budgets = Vec::new();
        for (id, device) in devices.entries() {
            if let Some(limit) = device.memory.filter(|_| can_overflow(problem, candidates, id)) {
                budgets.push(Budget {
                    device: id,
                    resource: Resource::Bytes,
                    limit,
                    penalty: device.spill.map_or(f64::INFINITY, f64::recip),
                });
            }
            if let Some(cap) = device.max_subgraphs.filter(|_| counted.iter().any(|target| target.0 == id)) {
                budgets.push(Budget {
                    device: id,
                    resource: Resource::Subgraphs,
                    limit: cap as f64,
                    penalty: f64::INFINITY,
                });
            }
        }
        let paths = if counted.is_empty() { Paths::default() } else { Paths::new(problem) };
        Self { problem, budgets, counted, paths, tensors_of: Default::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.budgets.is_empty() && self.counted.is_empty()
    }

    /// Whether each budget's use is simply the sum of its ops' own weights.
    pub fn is_additive(&self) -> bool {
        self.counted.is_empty()
            && (self.budgets.is_empty()
                || self.problem.shared_weights.is_empty() && !self.problem.machine.counts_activations())
    }

    /// The bytes of the tensors that an op makes or reads, which are all alive while it runs.
    pub fn working_set(&self, op: OpIndex, choice: &Choice) -> f64 {
        let mut tensors = self.tensors_of()[op].to_vec();
        tensors.sort_unstable();
        tensors.dedup();
        tensors
            .into_iter()
            .map(|id| &self.problem.tensors[id])
            .map(|tensor| tensor.bytes_at(self.problem.site(tensor, op, choice)))
            .sum()
    }

    /// The tensors that each op makes or reads.
    pub fn tensors_of(&self) -> &Lists<OpIndex, TensorId> {
        self.tensors_of.get_or_init(|| {
            let made = self.problem.tensors.entries().filter_map(|(id, tensor)| Some((tensor.producer?, id)));
            Lists::from_pairs(
                self.problem.op_count(),
                made.chain(self.problem.readers.pairs().map(|(id, &reader)| (reader, id))),
            )
        })
    }

    /// What the launches cost and how much of each budget is used, if each counted target gets its fewest subgraphs.
    /// That is exact for one such target, and a lower bound for several.
    pub fn usage(&self, choices: &Choices) -> (f64, Vec<f64>) {
        let problem = self.problem;
        let mut launches = 0.0;
        let mut subgraphs = problem.machine.per_device(0.0);
        for &target in &self.counted {
            for (scope, &count) in self.paths.most_entries(problem, choices, target).entries() {
                launches +=
                    f64::from(count) * problem.scopes[scope].frequency * problem.machine.devices[target.0].launch;
                subgraphs[target.0] += f64::from(count);
            }
        }
        let has_memory = self.budgets.iter().any(|budget| budget.resource == Resource::Bytes);
        let held = if has_memory { problem.memory_used(choices) } else { Default::default() };
        let used = |budget: &Budget| {
            if budget.resource == Resource::Bytes { held[budget.device] } else { subgraphs[budget.device] }
        };
        (launches, self.budgets.iter().map(used).collect())
    }

    /// What using so much of each budget costs.
    pub fn penalty(&self, used: &[f64]) -> f64 {
        self.budgets
            .iter()
            .zip(used)
            .filter(|(budget, used)| **used > budget.limit)
            .map(|(budget, used)| (used - budget.limit) * budget.penalty)
            .sum()
    }
}

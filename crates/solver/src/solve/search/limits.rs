//! What ties distant ops together: memory, launches and caps. The search puts a multiplier on each.

use std::sync::OnceLock;

use opplace_arena::{IdVec, Lists};

use super::paths::Paths;
use crate::problem::{Choice, Choices, Device, DeviceId, OpIndex, Problem, Target, TensorId, WorkingSets};
use crate::solve::candidates::Candidates;

/// Something of which a device has only so much.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub device: DeviceId,
    pub resource: Resource,
    pub limit: f64,
    /// What a unit over the limit costs; infinite where that is forbidden.
    pub penalty: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Resource {
    Bytes,
    Subgraphs,
}

/// What some choices take of the limits.
pub(crate) struct Usage {
    /// What their launches cost.
    pub launches: f64,
    /// How much of each budget they use.
    pub used: Vec<f64>,
}

/// The limits that could matter to some candidates.
pub(crate) struct Limits<'a> {
    problem: &'a Problem,
    pub budgets: Vec<Budget>,
    /// The targets whose subgraphs have a cost or a cap, in order.
    pub counted: Vec<Target>,
    /// Empty unless some target is counted.
    pub paths: Paths,
    working_sets: OnceLock<WorkingSets>,
}

/// For each device, whether all the ops that could run on it could exceed its memory.
pub(crate) fn can_overflow(problem: &Problem, candidates: &Candidates) -> IdVec<DeviceId, bool> {
    let devices = &problem.machine.devices;
    if devices.iter().all(|device| device.memory.is_none()) {
        return problem.machine.per_device(false);
    }
    let mut most = problem.machine.per_device(0.0);
    for op in problem.ops().filter(|&op| problem.own_weights[op] > 0.0) {
        for id in candidates.devices([op]).iter() {
            most[id] += problem.own_weights[op];
        }
    }
    for weight in &problem.shared_weights {
        for id in candidates.devices(weight.readers.iter().copied()).iter() {
            most[id] += weight.bytes;
        }
    }
    let activations = problem.all_activations();
    let overflows = |(id, device): (DeviceId, &Device)| {
        device
            .memory
            .is_some_and(|memory| most[id] + if device.counts_activations { activations } else { 0.0 } > memory)
    };
    devices.entries().map(overflows).collect()
}

impl<'a> Limits<'a> {
    pub(crate) fn new(problem: &'a Problem, candidates: &Candidates) -> Self {
        let devices = &problem.machine.devices;
        let mut counted: Vec<Target> = Vec::new();
        for target in candidates.0.items().iter().map(Choice::target) {
            if devices[target.0].counts_subgraphs()
                && let Err(place) = counted.binary_search(&target)
            {
                counted.insert(place, target);
            }
        }
        let can_overflow = can_overflow(problem, candidates);
        let mut budgets = Vec::new();
        for (id, device) in devices.entries() {
            if let Some(limit) = device.memory
                && can_overflow[id]
            {
                budgets.push(Budget {
                    device: id,
                    resource: Resource::Bytes,
                    limit,
                    penalty: device.spill.map_or(f64::INFINITY, f64::recip),
                });
            }
            if let Some(cap) = device.max_subgraphs
                && counted.iter().any(|&(counted, _)| counted == id)
            {
                budgets.push(Budget {
                    device: id,
                    resource: Resource::Subgraphs,
                    limit: cap as f64,
                    penalty: f64::INFINITY,
                });
            }
        }
        let paths = if counted.is_empty() { Paths::default() } else { Paths::new(problem) };
        Self { problem, budgets, counted, paths, working_sets: OnceLock::new() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.budgets.is_empty() && self.counted.is_empty()
    }

    /// Whether each budget's use is simply the sum of its ops' own weights.
    pub(crate) fn is_additive(&self) -> bool {
        let has_only_own_weights = self.problem.shared_weights.is_empty() && !self.problem.machine.counts_activations();
        self.counted.is_empty() && (self.budgets.is_empty() || has_only_own_weights)
    }

    /// The bytes of the tensors that an op makes or reads, which are all alive while it runs.
    pub(crate) fn working_set(&self, op: OpIndex, choice: &Choice) -> f64 {
        self.working_sets().bytes(self.problem, op, choice)
    }

    /// The tensors that each op makes or reads.
    pub(crate) fn tensors_of(&self) -> &Lists<OpIndex, TensorId> {
        &self.working_sets().0
    }

    fn working_sets(&self) -> &WorkingSets {
        self.working_sets.get_or_init(|| WorkingSets::new(self.problem))
    }

    /// What choices take if each counted target gets its fewest subgraphs. That is exact for one such target, and a
    /// lower bound for several.
    pub(crate) fn usage(&self, choices: &Choices) -> Usage {
        let problem = self.problem;
        let mut launches = 0.0;
        let mut subgraphs = problem.machine.per_device(0.0);
        for &target in &self.counted {
            let (device, _) = target;
            let launch = problem.machine.devices[device].launch;
            for (scope, &count) in self.paths.most_entries(problem, choices, target).entries() {
                launches += f64::from(count) * problem.scopes[scope].frequency * launch;
                subgraphs[device] += f64::from(count);
            }
        }
        let has_memory = self.budgets.iter().any(|budget| budget.resource == Resource::Bytes);
        let held = if has_memory { problem.memory_in_model_order(choices) } else { Default::default() };
        let used = |budget: &Budget| match budget.resource {
            Resource::Bytes => held[budget.device],
            Resource::Subgraphs => subgraphs[budget.device],
        };
        Usage { launches, used: self.budgets.iter().map(used).collect() }
    }

    /// What it costs to use so much of each budget: nothing within the limit.
    pub(crate) fn penalty(&self, used: &[f64]) -> f64 {
        let mut penalty = 0.0;
        for (budget, &used) in self.budgets.iter().zip(used) {
            if used > budget.limit {
                penalty += (used - budget.limit) * budget.penalty;
            }
        }
        penalty
    }
}

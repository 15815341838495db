//! An answer to a problem: a choice and a subgraph for each op.

use std::cmp::Reverse;

use foldhash::HashMap;
use opplace_arena::{IdVec, Lists, id};
use ordered_float::OrderedFloat;

use super::{Choice, DeviceId, Grouping, OpIndex, Problem, ScopeId, Step, Target};

id!(
    /// A subgraph, by its place in the running order.
    SubgraphId
);

/// The choice that each op makes.
pub type Choices = IdVec<OpIndex, Choice>;

/// Where and how each op runs, and in which subgraph.
#[derive(Clone, Debug)]
pub struct Placement {
    /// Each op's device and inference type.
    pub choices: Choices,
    /// Each op's subgraph. An op in the body of an op on an accelerator is in that op's subgraph.
    pub subgraph_of: IdVec<OpIndex, SubgraphId>,
    /// In running order, with those of a body just after the subgraph that runs the body.
    pub subgraphs: IdVec<SubgraphId, Subgraph>,
}

/// Ops of one scope and one target that are launched together.
#[derive(Clone, Copy, Debug)]
pub struct Subgraph {
    /// The scope of its ops, apart from those that they hold in their bodies.
    pub scope: ScopeId,
    /// The device and inference type of its ops.
    pub target: Target,
}

/// The terms of the latency objective. One is infinite where the placement breaks a limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Breakdown {
    /// Running the ops.
    pub compute: f64,
    /// Moving tensors over links.
    pub transfer: f64,
    /// Quantizing and dequantizing tensors.
    pub conversion: f64,
    /// Starting subgraphs.
    pub launch: f64,
    /// Streaming the weights that do not fit their device's memory.
    pub spill: f64,
}

impl Breakdown {
    /// The sum of the terms.
    pub fn total(&self) -> f64 {
        self.compute + self.transfer + self.conversion + self.launch + self.spill
    }

    /// The ops, transfers and conversions.
    pub(crate) fn without_limits(problem: &Problem, choices: &Choices) -> Self {
        let mut breakdown = Self::default();
        for choice in choices.iter() {
            breakdown.compute += choice.cost;
        }
        for part in problem.stranded_parts(choices) {
            breakdown.compute += part.loss;
        }
        problem.steps(choices, |_, step, cost| match step {
            Step::Hop(..) => breakdown.transfer += cost,
            Step::Restore(_) | Step::Convert(..) => breakdown.conversion += cost,
        });
        breakdown
    }

    /// Everything that does not depend on how the ops are grouped.
    pub(crate) fn without_launches(problem: &Problem, choices: &Choices) -> Self {
        let mut breakdown = Self::without_limits(problem, choices);
        if problem.machine.devices.iter().any(|device| device.memory.is_some()) {
            let held = problem.memory_in_model_order(choices);
            for (id, device) in problem.machine.devices.entries() {
                breakdown.spill += device.spill_cost(held[id]);
            }
        }
        breakdown
    }
}

impl Placement {
    /// Groups the ops into as few subgraphs as a simple rule finds: capped devices go first, then dear launches.
    pub fn grouped(problem: &Problem, choices: Choices) -> Self {
        let grouping = Grouping::singletons(&problem.scope_of);
        Self::from_grouping(problem, choices, grouping)
    }

    /// Like [`Self::grouped`], but each device that counts activations runs its ops in the problem's own order. So it
    /// fits whenever its choices do.
    pub(crate) fn grouped_in_order(problem: &Problem, choices: Choices) -> Self {
        let mut waits: Vec<(OpIndex, OpIndex)> =
            problem.predecessors.pairs().map(|(op, &before)| (op, before)).collect();
        let mut latest = HashMap::default();
        for (op, choice) in choices.entries() {
            if problem.machine.devices[choice.device].counts_activations
                && let Some(before) = latest.insert((problem.scope_of[op], choice.device), op)
            {
                waits.push((op, before));
            }
        }
        let predecessors = Lists::from_pairs(problem.op_count(), waits.into_iter());
        Self::merged(problem, choices, Grouping::singletons(&problem.scope_of), &predecessors)
    }

    /// Merges the groups of `grouping` until no two subgraphs could be merged, and numbers them.
    pub(crate) fn from_grouping(problem: &Problem, choices: Choices, grouping: Grouping) -> Self {
        Self::merged(problem, choices, grouping, &problem.predecessors)
    }

    fn merged(
        problem: &Problem,
        choices: Choices,
        mut grouping: Grouping,
        predecessors: &Lists<OpIndex, OpIndex>,
    ) -> Self {
        let mut targets: Vec<Target> = Vec::new();
        for target in choices.iter().map(Choice::target) {
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        // The target that is merged first gets its fewest subgraphs, and the later ones make do with what is left.
        targets.sort_by_key(|&(id, inference_type)| {
            let device = &problem.machine.devices[id];
            let tightest_first = device.max_subgraphs.unwrap_or(usize::MAX);
            let dearest_first = Reverse(OrderedFloat(device.launch));
            (tightest_first, dearest_first, id == problem.machine.host, id, inference_type)
        });
        for target in targets {
            grouping.merge(predecessors, &problem.scope_of, |op| choices[op].target() == target);
        }
        Self::numbered(problem, choices, &grouping)
    }

    /// Makes a subgraph of each group as it is.
    pub(crate) fn numbered(problem: &Problem, choices: Choices, grouping: &Grouping) -> Self {
        let mut placement = Self {
            subgraph_of: IdVec::filled(SubgraphId::default(), choices.len()),
            choices,
            subgraphs: IdVec::default(),
        };
        placement.number(problem, grouping);
        placement
    }

    /// Numbers the groups in running order: each is followed by the groups in the bodies of its ops.
    fn number(&mut self, problem: &Problem, grouping: &Grouping) {
        let groups: Vec<&[OpIndex]> = grouping.groups().collect();
        let by_scope = groups.iter().enumerate().map(|(group, ops)| (problem.scope_of[ops[0]], group));
        let by_scope = Lists::<ScopeId, usize>::from_pairs(problem.scopes.len(), by_scope);
        let mut bodies: Vec<(Option<OpIndex>, ScopeId)> =
            problem.scopes.entries().map(|(id, scope)| (scope.parent, id)).collect();
        bodies.sort_unstable();
        let push_groups_within = |parent: Option<OpIndex>, pending: &mut Vec<usize>| {
            let start = bodies.partition_point(|&(owner, _)| owner < parent);
            for &(_, scope) in bodies[start..].iter().take_while(|&&(owner, _)| owner == parent) {
                pending.extend_from_slice(&by_scope[scope]);
            }
        };

        // This is a stack, so groups are reversed as they go on it.
        let mut pending = Vec::new();
        push_groups_within(None, &mut pending);
        pending.reverse();
        while let Some(group) = pending.pop() {
            let first = groups[group][0];
            let subgraph = match problem.holder(first, &self.choices) {
                Some(holder) => self.subgraph_of[holder],
                None => {
                    let target = self.choices[first].target();
                    self.subgraphs.push(Subgraph { scope: problem.scope_of[first], target })
                }
            };
            let outer = pending.len();
            for &op in groups[group] {
                self.subgraph_of[op] = subgraph;
                push_groups_within(Some(op), &mut pending);
            }
            pending[outer..].reverse();
        }
    }

    /// The device of each op.
    pub fn layout(&self) -> IdVec<OpIndex, DeviceId> {
        self.choices.iter().map(|choice| choice.device).collect()
    }

    /// Each subgraph's ops, in an order in which they can run.
    pub fn members(&self) -> Lists<SubgraphId, OpIndex> {
        Lists::from_pairs(self.subgraphs.len(), self.subgraph_of.entries().map(|(op, &subgraph)| (subgraph, op)))
    }

    /// How many subgraphs each device has.
    pub fn subgraph_counts(&self, problem: &Problem) -> IdVec<DeviceId, usize> {
        let mut counts = problem.machine.per_device(0);
        for subgraph in &self.subgraphs {
            counts[subgraph.target.0] += 1;
        }
        counts
    }

    /// What a subgraph's launches cost over all its runs.
    pub fn launch_cost(&self, problem: &Problem, subgraph: SubgraphId) -> f64 {
        let Subgraph { scope, target: (device, _) } = self.subgraphs[subgraph];
        problem.scopes[scope].frequency * problem.machine.devices[device].launch
    }

    /// What all launches cost; infinite where a device has more subgraphs than it may.
    pub(crate) fn launches(&self, problem: &Problem) -> f64 {
        if problem.machine.breaks_a_cap(&self.subgraph_counts(problem)) {
            return f64::INFINITY;
        }
        self.subgraphs.ids().fold(0.0, |sum, subgraph| sum + self.launch_cost(problem, subgraph))
    }

    /// The terms of the placement's latency, whatever the goal is.
    pub fn breakdown(&self, problem: &Problem) -> Breakdown {
        Breakdown { launch: self.launches(problem), ..Breakdown::without_launches(problem, &self.choices) }
    }
}

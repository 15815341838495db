//! An answer to a problem: a choice and a subgraph for each op.

use opplace_arena::{Id, IdVec, Lists, id};

use super::{Choice, DeviceId, Grouping, OpIndex, Problem, ScopeId, Step, Target};

id!(SubgraphId);

pub type Choices = IdVec<OpIndex, Choice>;

#[derive(Clone, Debug)]
pub struct Placement {
    pub choices: Choices,
    /// An op in the body of an op on an accelerator is in that op's subgraph.
    pub subgraph_of: IdVec<OpIndex, SubgraphId>,
    /// In running order, with those of a body just after the subgraph that runs the body.
    pub subgraphs: IdVec<SubgraphId, Subgraph>,
}

#[derive(Clone, Copy, Debug)]
pub struct Subgraph {
    pub scope: ScopeId,
    pub target: Target,
}

/// The terms of the latency objective. One is infinite where the placement is illegal.
#[derive(Clone, Copy, Debug, Default)]
pub struct Breakdown {
    pub compute: f64,
    pub transfer: f64,
    pub conversion: f64,
    pub launch: f64,
    pub spill: f64,
}

impl Breakdown {
    pub fn total(&self) -> f64 {
        self.compute + self.transfer + self.conversion + self.launch + self.spill
    }

    /// The ops, transfers and conversions.
    pub fn without_limits(problem: &Problem, choices: &Choices) -> Self {
        let mut breakdown = Self::default();
        for choice in choices.iter() {
            breakdown.compute += choice.cost;
        }
        problem.steps(choices, |_, step, cost| match step {
            Step::Hop(..) => breakdown.transfer += cost,
            Step::Restore(_) | Step::Convert(..) => breakdown.conversion += cost,
        });
        breakdown
    }

    /// Everything that does not depend on how the ops are grouped.
    pub fn without_launches(problem: &Problem, choices: &Choices) -> Self {
        let mut breakdown = Self::without_limits(problem, choices);
        if problem.machine.devices.iter().any(|device| device.memory.is_some()) {
            let held = problem.memory_used(choices);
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

    /// Merges the groups of `grouping` until no two subgraphs could be merged, and numbers them.
    pub fn from_grouping(problem: &Problem, choices: Choices, mut grouping: Grouping) -> Self {
        let mut targets: Vec<Target> = Vec::new();
        for target in choices.iter().map(Choice::target) {
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        targets.sort_by_key(|&(id, inference_type)| {
            let device = &problem.machine.devices[id];
            let dearest_first = std::cmp::Reverse(ordered_float::OrderedFloat(device.launch));
            (device.max_subgraphs.unwrap_or(usize::MAX), dearest_first, id == problem.machine.host, id, inference_type)
        });
        for target in targets {
            grouping.merge(&problem.predecessors, &problem.scope_of, |op| choices[op].target() == target);
        }
        Self::numbered(problem, choices, &grouping)
    }

    /// Makes a subgraph of each group as it is.
    pub fn numbered(problem: &Problem, choices: Choices, grouping: &Grouping) -> Self {
        let mut placement = Self {
            subgraph_of: IdVec::filled(SubgraphId::default(), choices.len()),
            choices,
            subgraphs: IdVec::default(),
        };
        placement.number(problem, grouping);
        placement
    }

    fn number(&mut self, problem: &Problem, grouping: &Grouping) {
        let groups: Vec<&[OpIndex]> = grouping.groups().collect();
        let by_scope = groups.iter().enumerate().map(|(group, ops)| (problem.scope_of[ops[0]], group));
        let by_scope = Lists::<ScopeId, usize>::from_pairs(problem.scopes.len(), by_scope);
        let mut bodies: Vec<(Option<OpIndex>, ScopeId)> =
            problem.scopes.entries().map(|(id, scope)| (scope.parent, id)).collect();
        bodies.sort_unstable();
        let bodies_of = |parent| {
            let start = bodies.partition_point(|body| body.0 < parent);
            bodies[start..].iter().take_while(move |body| body.0 == parent).flat_map(|body| &by_scope[body.1]).copied()
        };
        let mut pending: Vec<usize> = bodies_of(None).collect();
        pending.reverse();
        while let Some(group) = pending.pop() {
            let first = groups[group][0];
            let subgraph = match problem.holder(first, &self.choices) {
                Some(holder) => self.subgraph_of[holder],
                None => self
                    .subgraphs
                    .push(Subgraph { scope: problem.scope_of[first], target: self.choices[first].target() }),
            };
            let outer = pending.len();
            for &op in groups[group] {
                self.subgraph_of[op] = subgraph;
                pending.extend(bodies_of(Some(op)));
            }
            pending[outer..].reverse();
        }
    }

    /// Each subgraph's ops, in an order in which they can run.
    pub fn members(&self) -> Lists<SubgraphId, OpIndex> {
        Lists::from_pairs(self.subgraphs.len(), self.subgraph_of.entries().map(|(op, &subgraph)| (subgraph, op)))
    }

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
    pub fn launches(&self, problem: &Problem) -> f64 {
        let over_cap =
            |(id, &count): (DeviceId, &usize)| problem.machine.devices[id].max_subgraphs.is_some_and(|cap| count > cap);
        if self.subgraph_counts(problem).entries().any(over_cap) {
            return f64::INFINITY;
        }
        (0..self.subgraphs.len()).fold(0.0, |sum, index| sum + self.launch_cost(problem, SubgraphId::new(index)))
    }

    pub fn breakdown(&self, problem: &Problem) -> Breakdown {
        Breakdown { launch: self.launches(problem), ..Breakdown::without_launches(problem, &self.choices) }
    }
}

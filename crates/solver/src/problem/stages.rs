//! A placement as a pipeline: each device's load, and the order of the stages.

use opplace_arena::{IdVec, Lists};

use super::{Breakdown, Choices, DeviceId, OpIndex, Placement, Problem, Step};

impl Placement {
    /// How long each device is busy in one inference. The host pays for no hop. A broken limit makes a term infinite.
    pub fn loads(&self, problem: &Problem) -> IdVec<DeviceId, Breakdown> {
        let machine = &problem.machine;
        let mut loads = problem.machine.per_device(Breakdown::default());
        for choice in &self.choices {
            loads[choice.device].compute += choice.cost;
        }
        problem.steps(&self.choices, |_, step, time| match step {
            Step::Hop(from, to) => {
                for end in [from, to].into_iter().filter(|&end| end != machine.host) {
                    loads[end].transfer += time;
                }
            }
            Step::Restore(device) | Step::Convert(device, _) => loads[device].conversion += time,
        });
        for (id, subgraph) in self.subgraphs.entries() {
            loads[subgraph.target.0].launch += self.launch_cost(problem, id);
        }
        let held = problem.memory_used(&self.choices);
        let counts = self.subgraph_counts(problem);
        for (id, device) in machine.devices.entries() {
            loads[id].spill = device.spill_cost(held[id]);
            if device.max_subgraphs.is_some_and(|cap| counts[id] > cap) {
                loads[id].launch = f64::INFINITY;
            }
        }
        loads
    }
}

impl Problem {
    fn is_backward(&self, op: OpIndex) -> bool {
        self.backward.binary_search(&op).is_ok()
    }

    /// The backward ops that are colocated with no forward op, in order.
    pub fn unpaired_backward(&self) -> Vec<OpIndex> {
        let mut is_paired = IdVec::<OpIndex, bool>::filled(false, self.op_count());
        let mixed = self.colocations.iter().filter(|group| !group.iter().all(|&op| self.is_backward(op)));
        for &op in mixed.flatten() {
            is_paired[op] = true;
        }
        self.backward.iter().copied().filter(|&op| !is_paired[op]).collect()
    }

    /// The pairs of ops whose first may be in no later stage than its second.
    ///
    /// Gradients flow back along a pipeline, so a backward op follows the forward ops that it is colocated with. Where
    /// it has none, its edges to other backward ops count, in reverse.
    pub fn stage_edges(&self) -> Vec<(OpIndex, OpIndex)> {
        let unpaired = self.unpaired_backward();
        let edge = |(op, &before): (OpIndex, &OpIndex)| match [before, op].map(|end| self.is_backward(end)) {
            [false, false] => Some((before, op)),
            [true, true] => [before, op].iter().any(|end| unpaired.binary_search(end).is_ok()).then_some((op, before)),
            _ => None,
        };
        self.predecessors.pairs().filter_map(edge).collect()
    }

    /// All devices, in an order in which no edge goes back, if there is one.
    pub fn stage_order(&self, choices: &Choices) -> Option<Vec<DeviceId>> {
        let edges = self.stage_edges();
        let links = edges.iter().map(|&(first, second)| (choices[second].device, choices[first].device));
        let order =
            Lists::from_pairs(self.machine.devices.len(), links.filter(|(to, from)| to != from)).topological_order();
        (order.len() == self.machine.devices.len()).then_some(order)
    }
}

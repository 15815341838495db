//! A placement as a pipeline: each device's load, and the order of the stages.

use opplace_arena::{IdVec, Lists};

use super::{Breakdown, Choices, DeviceId, Placement, Problem, Step};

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
                for end in [from, to] {
                    if end != machine.host {
                        loads[end].transfer += time;
                    }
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
            if device.is_over_cap(counts[id]) {
                loads[id].launch = f64::INFINITY;
            }
        }
        loads
    }
}

impl Problem {
    /// All devices, in an order in which no edge goes back, if there is one.
    pub fn stage_order(&self, choices: &Choices) -> Option<Vec<DeviceId>> {
        let count = self.machine.devices.len();
        let edges = self.stage_edges();
        let pairs = edges.iter().map(|&(first, second)| (choices[second].device, choices[first].device));
        let earlier = Lists::from_pairs(count, pairs.filter(|(device, earlier)| device != earlier));
        // The order leaves out the devices that are on or behind a cycle.
        let order = earlier.topological_order();
        if order.len() == count { Some(order) } else { None }
    }
}

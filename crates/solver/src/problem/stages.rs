//! A placement as a pipeline: each device's load, and the order of the stages.

use opplace_arena::{IdVec, Lists};

use super::{Breakdown, Choices, DeviceId, OpIndex, Placement, Problem, Step};

impl Placement {
    /// How long each device is busy in one inference. The host pays for no hop. A broken limit makes a term infinite.
    ///
    /// Every link has an end that is not the host, and that end pays for all its hops. So no link is busier than these.
    pub fn loads(&self, problem: &Problem) -> IdVec<DeviceId, Breakdown> {
        let machine = &problem.machine;
        let mut loads = problem.machine.per_device(Breakdown::default());
        for choice in &self.choices {
            loads[choice.device].compute += choice.cost;
        }
        for part in problem.stranded_parts(&self.choices) {
            loads[self.choices[part.op].device].compute += part.loss;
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
        let held = problem.memory_in_model_order(&self.choices);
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
    /// The devices that have ops, in an order in which no edge goes back, if there is one.
    ///
    /// The host is listed twice where it both opens and closes the pipeline. Its opening stage has the ops that wait
    /// for no other device, and nothing on another device may wait for its other ops.
    pub fn line_of_stages(&self, choices: &Choices) -> Option<Vec<DeviceId>> {
        let host = self.machine.host;
        let edges = self.stage_edges();
        let mut line = self.order_devices(choices, edges.iter());
        if line.is_none() && !self.is_workload {
            // The edges come in the order of their second ops, so one pass finds all that follow another device.
            let mut is_late: IdVec<OpIndex, bool> = choices.iter().map(|choice| choice.device != host).collect();
            for &(first, second) in &edges {
                if is_late[first] && choices[first].device == host && choices[second].device != host {
                    return None;
                }
                is_late[second] |= is_late[first];
            }
            let between = edges.iter().filter(|&&(a, b)| choices[a].device != host && choices[b].device != host);
            let mut middle = self.order_devices(choices, between)?;
            middle.retain(|&device| device != host);
            line = Some([&[host][..], &middle, &[host]].concat());
        }
        line
    }

    /// The devices that have ops, in an order in which none of `edges` goes back.
    fn order_devices<'a>(
        &self,
        choices: &Choices,
        edges: impl Iterator<Item = &'a (OpIndex, OpIndex)> + Clone,
    ) -> Option<Vec<DeviceId>> {
        let count = self.machine.devices.len();
        let pairs = edges.map(|&(first, second)| (choices[second].device, choices[first].device));
        let earlier = Lists::from_pairs(count, pairs.filter(|(device, earlier)| device != earlier));
        // The order leaves out the devices that are on or behind a cycle.
        let mut order = earlier.topological_order();
        if order.len() < count {
            return None;
        }
        let mut is_used = self.machine.per_device(false);
        for choice in choices {
            is_used[choice.device] = true;
        }
        order.retain(|&device| is_used[device]);
        Some(order)
    }
}

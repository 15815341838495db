//! What counts against each device's memory: its weights, and where it says so, its peak of activations.

use opplace_arena::IdVec;

use super::{Choices, DeviceId, OpIndex, Placement, Problem};

impl Problem {
    /// The bytes of all the weights that each op reads, shared or not.
    pub fn weights_read(&self) -> IdVec<OpIndex, f64> {
        let mut bytes = self.own_weights.clone();
        for weight in &self.shared_weights {
            for &op in &weight.readers {
                bytes[op] += weight.bytes;
            }
        }
        bytes
    }

    /// What counts against each device's `memory`, if the ops run in the problem's own order.
    pub fn memory_in_model_order(&self, choices: &Choices) -> IdVec<DeviceId, f64> {
        self.weights_and_peaks(choices, || self.peaks_in_model_order(choices))
    }

    /// The peaks take long to work out, so they are asked for only if some device counts them.
    fn weights_and_peaks(
        &self,
        choices: &Choices,
        peaks: impl FnOnce() -> IdVec<DeviceId, f64>,
    ) -> IdVec<DeviceId, f64> {
        let mut used = self.weights_held(choices);
        if self.machine.counts_activations() {
            for (id, peak) in peaks().entries() {
                if self.machine.devices[id].counts_activations {
                    used[id] += peak;
                }
            }
        }
        used
    }

    /// The bytes of weights on each device.
    pub fn weights_held(&self, choices: &Choices) -> IdVec<DeviceId, f64> {
        let mut held = self.machine.per_device(0.0);
        for (op, bytes) in self.own_weights.entries() {
            held[choices[op].device] += bytes;
        }
        // The latest shared weight that each device has counted, so that none counts one twice.
        let mut last_counted = self.machine.per_device(usize::MAX);
        for (index, weight) in self.shared_weights.iter().enumerate() {
            for &reader in &weight.readers {
                let device = choices[reader].device;
                if last_counted[device] != index {
                    last_counted[device] = index;
                    held[device] += weight.bytes;
                }
            }
        }
        held
    }
}

impl Placement {
    /// What counts against each device's `memory`.
    pub fn memory_needed(&self, problem: &Problem) -> IdVec<DeviceId, f64> {
        problem.weights_and_peaks(&self.choices, || self.peak_activations(problem))
    }
}

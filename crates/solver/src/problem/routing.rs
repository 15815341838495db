//! How a tensor gets from its producer to its readers, and what that costs.
//!
//! Links always carry a tensor's declared type. An op that runs in another inference type has its operands converted,
//! and its results restored, on its own device; between two such ops of one device and scope neither is needed.

use smallvec::SmallVec;

use super::{Choice, Choices, DeviceId, OpIndex, Problem, ScopeId, Tensor, TensorId};
use crate::problem::InferenceType;

/// Where, and in which form, a tensor is produced or wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub device: DeviceId,
    /// The scope in which the tensor is held in its converted form.
    pub converted: Option<ScopeId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// Back to the declared type, on the producer's device.
    Restore(DeviceId),
    Hop(DeviceId, DeviceId),
    Convert(DeviceId, ScopeId),
}

impl Problem {
    pub fn host_site(&self) -> Site {
        Site { device: self.machine.host, converted: None }
    }

    /// Where an op that makes a choice has a tensor.
    pub fn site(&self, tensor: &Tensor, op: OpIndex, choice: &Choice) -> Site {
        let wants_float = choice.inference_type == InferenceType::Float;
        let converts = choice.converts && tensor.conversion.is_some_and(|each| each.is_quantized == wants_float);
        Site { device: choice.device, converted: converts.then(|| self.scope_of[op]) }
    }

    /// Visits each step that takes a tensor from `source` to all of `targets`, which must be distinct. Routes share
    /// their steps, and each is visited once.
    pub fn route(&self, tensor: &Tensor, source: Site, targets: &[Site], mut visit: impl FnMut(Step)) {
        let host = self.machine.host;
        let mut is_needed_declared = tensor.is_handed_on;
        let mut reaches_host = false;
        for (position, &target) in targets.iter().enumerate().filter(|&(_, &target)| target != source) {
            is_needed_declared = true;
            if let Some(scope) = target.converted {
                visit(Step::Convert(target.device, scope));
            }
            if target.device == source.device || targets[..position].iter().any(|other| other.device == target.device) {
                continue;
            } else if target.device == host {
                reaches_host = true;
            } else if self.machine.link(source.device, target.device).is_some() {
                visit(Step::Hop(source.device, target.device));
            } else {
                reaches_host = true;
                visit(Step::Hop(host, target.device));
            }
        }
        if reaches_host {
            visit(Step::Hop(source.device, host));
        }
        if is_needed_declared && source.converted.is_some() {
            visit(Step::Restore(source.device));
        }
    }

    /// Infinite for a step that the tensor cannot take.
    #[inline]
    pub fn step_cost(&self, tensor: &Tensor, step: Step) -> f64 {
        let converting = |device: DeviceId| {
            tensor.conversion.map_or(0.0, |each| each.elements) * self.machine.devices[device].convert
        };
        match step {
            Step::Restore(device) => tensor.frequency * converting(device),
            Step::Convert(device, scope) => self.scopes[scope].frequency * converting(device),
            Step::Hop(from, to) => match self.machine.link(from, to) {
                Some(link) if !tensor.stays => tensor.frequency * link.time(tensor.bytes),
                _ => f64::INFINITY,
            },
        }
    }

    pub fn route_cost(&self, tensor: &Tensor, source: Site, targets: &[Site]) -> f64 {
        let mut cost = 0.0;
        self.route(tensor, source, targets, |step| cost += self.step_cost(tensor, step));
        cost
    }

    /// Where a tensor is produced, and the distinct sites that want it.
    pub fn sites(&self, id: TensorId, choices: &Choices) -> (Site, SmallVec<[Site; 4]>) {
        let tensor = &self.tensors[id];
        let site = |op: OpIndex| self.site(tensor, op, &choices[op]);
        let mut targets: SmallVec<[Site; 4]> = tensor.is_output.then(|| self.host_site()).into_iter().collect();
        for target in self.readers[id].iter().map(|&reader| site(reader)) {
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        (tensor.producer.map_or(self.host_site(), site), targets)
    }

    /// Visits every step of every tensor, with its cost.
    pub fn steps(&self, choices: &Choices, mut visit: impl FnMut(TensorId, Step, f64)) {
        for (id, tensor) in self.tensors.entries() {
            let (source, targets) = self.sites(id, choices);
            self.route(tensor, source, &targets, |step| visit(id, step, self.step_cost(tensor, step)));
        }
    }
}

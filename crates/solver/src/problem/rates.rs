//! What a microsecond of each device and link counts for. With watts for rates, the latency's terms become energy.

use opplace_arena::IdVec;

use super::{Breakdown, DeviceId, Goal, Link, Machine, Placement, Problem, Step};

/// A factor for the time of each device and of each link.
#[derive(Clone)]
pub struct Rates {
    /// For all that each device does: its ops, conversions, launches and spilling.
    pub devices: IdVec<DeviceId, f64>,
    /// For the link from each device to each device.
    pub links: IdVec<DeviceId, IdVec<DeviceId, f64>>,
}

impl Rates {
    pub(crate) fn new(
        machine: &Machine,
        device: impl Fn(DeviceId) -> f64,
        link: impl Fn(DeviceId, DeviceId) -> f64,
    ) -> Self {
        let ids = machine.devices.ids();
        let links = ids.clone().map(|from| ids.clone().map(|to| link(from, to)).collect()).collect();
        Self { devices: ids.map(device).collect(), links }
    }

    /// Time counts as it is.
    pub(crate) fn time(machine: &Machine) -> Self {
        Self::new(machine, |_| 1.0, |_, _| 1.0)
    }

    /// Time counts for the energy that it takes. A device or link with no `power` takes none.
    pub fn power(machine: &Machine) -> Self {
        Self::blend(machine, 1.0, 0.0)
    }

    /// So much for each microjoule, and so much for each microsecond.
    pub(crate) fn blend(machine: &Machine, energy: f64, time: f64) -> Self {
        let rate = |power: Option<f64>| energy * power.unwrap_or(0.0) + time;
        Self::new(
            machine,
            |id| rate(machine.devices[id].power),
            |from, to| rate(machine.link(from, to).and_then(|link| link.power)),
        )
    }

    /// The terms of a legal placement, at these rates.
    pub fn breakdown(&self, problem: &Problem, placement: &Placement) -> Breakdown {
        let mut sum = Breakdown::default();
        for (load, rate) in placement.loads(problem).iter().zip(self.devices.iter()) {
            sum.compute += rate * load.compute;
            sum.conversion += rate * load.conversion;
            sum.launch += rate * load.launch;
            sum.spill += rate * load.spill;
        }
        problem.steps(&placement.choices, |_, step, time| {
            if let Step::Hop(from, to) = step {
                sum.transfer += self.links[from][to] * time;
            }
        });
        sum
    }

    /// The problem in which a placement's latency is what it costs in `problem` at these rates.
    pub fn apply(&self, problem: Problem) -> Problem {
        let machine = problem.machine.clone();
        let mut scaled = Problem { goal: Goal::Latency, given: None, ..problem };
        for (device, rate) in scaled.machine.devices.iter_mut().zip(&self.devices) {
            device.launch *= rate;
            device.convert *= rate;
            device.spill = device.spill.map(|speed| speed / rate);
        }
        for (from, to, link) in machine.links() {
            let rate = self.links[from][to];
            let link = Link { latency: link.latency * rate, bandwidth: link.bandwidth / rate, ..*link };
            scaled.machine.connect(from, to, link);
        }
        for op in scaled.ops() {
            for choice in &mut scaled.choices[op] {
                choice.cost *= self.devices[choice.device];
            }
        }
        for kernel in &mut scaled.kernels {
            for part in &mut kernel.parts {
                part.loss *= self.devices[kernel.device];
            }
        }
        scaled
    }
}

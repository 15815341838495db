//! A price for each microsecond of each device and link. With watts for prices, the latency's terms become energy.

use opplace_arena::IdVec;

use super::{Breakdown, Choice, DeviceId, Link, Machine, Placement, Problem, Step};

#[derive(Clone)]
pub struct Rates {
    pub devices: IdVec<DeviceId, f64>,
    /// From each device to each device.
    pub links: IdVec<DeviceId, IdVec<DeviceId, f64>>,
}

impl Rates {
    pub fn new(machine: &Machine, device: impl Fn(DeviceId) -> f64, link: impl Fn(DeviceId, DeviceId) -> f64) -> Self {
        let ids = machine.devices.ids();
        let links = ids.clone().map(|from| ids.clone().map(|to| link(from, to)).collect()).collect();
        Self { devices: ids.map(device).collect(), links }
    }

    pub fn time(machine: &Machine) -> Self {
        Self::new(machine, |_| 1.0, |_, _| 1.0)
    }

    pub fn power(machine: &Machine) -> Self {
        Self::blend(machine, 1.0, 0.0)
    }

    /// So much for each microjoule, and so much for each microsecond.
    pub fn blend(machine: &Machine, energy: f64, time: f64) -> Self {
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
        let mut priced = Problem { goal: Default::default(), given: None, ..problem };
        for (device, rate) in priced.machine.devices.iter_mut().zip(self.devices.iter()) {
            device.launch *= rate;
            device.convert *= rate;
            device.spill = device.spill.map(|speed| speed / rate);
        }
        for (from, to, link) in machine.links() {
            let rate = self.links[from][to];
            priced.machine.connect(
                from,
                to,
                Link { latency: link.latency * rate, bandwidth: link.bandwidth / rate, ..*link },
            );
        }
        for op in priced.ops() {
            for choice in priced.choices[op].iter_mut() {
                choice.cost *= self.devices[choice.device];
            }
        }
        priced
    }
}

impl Choice {
    /// Whether the two differ at most in their cost.
    pub fn is_like(&self, other: &Self) -> bool {
        self.target() == other.target() && self.rewritten == other.rewritten
    }
}

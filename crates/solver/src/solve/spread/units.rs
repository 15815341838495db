//! A problem with the ops that must share a device drawn together.

use opplace_arena::{Id, IdVec, Lists, id};

use crate::problem::{DeviceId, OpIndex, Problem};
use crate::solve::candidates::{Candidates, ties};
use crate::solve::search::twin_sets;

id!(
    /// Ops that move as one.
    Unit
);
id!(NetId);

/// A tensor or a weight that ties several units together, or a unit to the caller.
pub struct Net {
    /// `None` for an input or a weight.
    pub source: Option<Unit>,
    pub is_output: bool,
    pub bytes: f64,
    /// How often it moves. A weight never does.
    pub frequency: f64,
    /// The bytes that a weight takes on each device that reads it.
    pub held: f64,
}

impl Net {
    /// Whether the host has it, wherever the units are.
    pub fn touches_host(&self) -> bool {
        self.is_output || self.source.is_none() && self.frequency > 0.0
    }
}

pub struct Units<'a> {
    pub problem: &'a Problem,
    pub candidates: &'a Candidates,
    pub unit_of: IdVec<OpIndex, Unit>,
    /// On each device. Infinite where the unit cannot run.
    times: Lists<Unit, f64>,
    /// Each unit's least time.
    pub sizes: IdVec<Unit, f64>,
    pub weights: IdVec<Unit, f64>,
    pub nets: IdVec<NetId, Net>,
    /// The source of a net, if it has one, and then its other readers.
    pub ends: Lists<NetId, Unit>,
    pub nets_of: Lists<Unit, NetId>,
    /// The sets of devices that nothing tells apart.
    pub twins: Vec<Vec<DeviceId>>,
    /// For each device, the least that it takes for a microsecond of size.
    pub paces: IdVec<DeviceId, f64>,
    /// For each device, the least that its launches cost if it is used.
    pub launches: IdVec<DeviceId, f64>,
    /// Whether the model leaves nothing out.
    pub is_exact: bool,
}

impl<'a> Units<'a> {
    pub fn tied(problem: &'a Problem, candidates: &'a Candidates) -> Self {
        let mut leaders: IdVec<OpIndex, OpIndex> = problem.ops().collect();
        for tie in ties(problem).iter() {
            for &op in tie.iter() {
                leaders[op] = tie[0];
            }
        }
        let mut unit_of = IdVec::<OpIndex, Unit>::default();
        let mut count = 0;
        for (op, &leader) in leaders.entries() {
            unit_of.push(if leader == op { Unit::new(count) } else { unit_of[leader] });
            count += usize::from(leader == op);
        }
        Self::new(problem, candidates, unit_of)
    }

    /// Every tie must lie within a unit.
    pub fn new(problem: &'a Problem, candidates: &'a Candidates, unit_of: IdVec<OpIndex, Unit>) -> Self {
        let machine = &problem.machine;
        let count = unit_of.iter().max().map_or(0, |last| last.index() + 1);
        let members = Lists::from_pairs(count, unit_of.entries().map(|(op, &unit)| (unit, op)));
        let cheapest = |op: OpIndex, device| {
            candidates[op]
                .iter()
                .filter(|choice| choice.device == device)
                .fold(f64::INFINITY, |least, choice| choice.cost.min(least))
        };
        let weights: IdVec<Unit, f64> =
            members.entries().map(|(_, ops)| ops.iter().map(|&op| problem.own_weights[op]).sum()).collect();
        let time = |unit: Unit, id: DeviceId| match machine.devices[id].spill_cost(weights[unit] * (1.0 - 1e-12)) {
            f64::INFINITY => f64::INFINITY,
            _ => members[unit].iter().map(|&op| cheapest(op, id)).sum(),
        };
        let times: Lists<Unit, f64> =
            members.ids().map(|unit| machine.devices.ids().map(move |id| time(unit, id))).collect();
        let sizes: IdVec<Unit, f64> =
            times.entries().map(|(_, times)| times.iter().copied().fold(f64::INFINITY, f64::min)).collect();
        let pace = |id: DeviceId| {
            sizes
                .entries()
                .filter(|(_, size)| **size > 0.0)
                .fold(f64::INFINITY, |least, (unit, size)| least.min(times[unit][id.index()] / size))
        };
        let runs = |op| {
            std::iter::successors(Some(op), |&op| problem.parent(op))
                .fold(f64::INFINITY, |least, op| problem.frequency(op).min(least))
        };
        let least_runs =
            members.entries().map(|(_, ops)| ops.iter().copied().map(runs).fold(0.0, f64::max)).fold(1.0, f64::min);
        let converts =
            candidates.0.items().iter().any(|choice| choice.converts && machine.devices[choice.device].convert > 0.0);
        let is_plain = machine.devices.iter().all(|device| {
            !device.counts_activations && device.launch == 0.0 && device.max_subgraphs.is_none_or(|cap| cap == 0)
        });
        let mut units = Self {
            problem,
            candidates,
            paces: machine.devices.ids().map(pace).collect(),
            launches: machine.devices.iter().map(|device| device.launch * least_runs).collect(),
            weights,
            twins: twin_sets(problem, candidates),
            is_exact: is_plain && !converts && !problem.has_bodies(),
            unit_of,
            times,
            sizes,
            nets: IdVec::default(),
            ends: Lists::default(),
            nets_of: Lists::default(),
        };
        units.connect();
        units
    }

    fn connect(&mut self) {
        let problem = self.problem;
        for (id, tensor) in problem.tensors.entries().filter(|(_, tensor)| !tensor.stays && tensor.frequency > 0.0) {
            let source = tensor.producer.map(|op| self.unit_of[op]);
            self.add(
                Net {
                    source,
                    is_output: tensor.is_output,
                    bytes: tensor.bytes,
                    frequency: tensor.frequency,
                    held: 0.0,
                },
                &problem.readers[id],
            );
        }
        for weight in &problem.shared_weights {
            self.add(
                Net { source: None, is_output: false, bytes: 0.0, frequency: 0.0, held: weight.bytes },
                &weight.readers,
            );
        }
        self.nets_of = Lists::from_pairs(self.len(), self.ends.pairs().map(|(net, &unit)| (unit, net)));
    }

    fn add(&mut self, net: Net, readers: &[OpIndex]) {
        let mut ends: Vec<Unit> = readers.iter().map(|&op| self.unit_of[op]).chain(net.source).collect();
        ends.sort_unstable_by_key(|&unit| (Some(unit) != net.source, unit));
        ends.dedup();
        match ends[..] {
            [] => {}
            [only] if !net.touches_host() => self.weights[only] += net.held,
            _ => drop((self.nets.push(net), self.ends.push(ends))),
        }
    }

    pub fn len(&self) -> usize {
        self.sizes.len()
    }

    pub fn largest_first(&self) -> Vec<Unit> {
        let mut order: Vec<Unit> = self.sizes.ids().collect();
        order.sort_by(|&a, &b| self.sizes[b].total_cmp(&self.sizes[a]));
        order
    }

    pub fn time(&self, unit: Unit, device: DeviceId) -> f64 {
        self.times[unit][device.index()]
    }

    /// `None` where there is no such link.
    pub fn hop(&self, net: NetId, from: DeviceId, to: DeviceId) -> Option<f64> {
        Some(self.nets[net].frequency * self.problem.machine.link(from, to)?.time(self.nets[net].bytes))
    }

    /// The least that a device pays to send a net, and to receive it, whatever is at the other end.
    pub fn least_hops(&self, net: NetId, device: DeviceId) -> [f64; 2] {
        let machine = &self.problem.machine;
        let least = |only_host: bool, hop: &dyn Fn(DeviceId) -> Option<f64>| {
            let others =
                machine.devices.ids().filter(|&other| device != machine.host && (other == machine.host || !only_host));
            others.filter_map(hop).reduce(f64::min).unwrap_or(0.0)
        };
        let Net { is_output, source, .. } = self.nets[net];
        [
            least(is_output, &|to| self.hop(net, device, to)),
            least(source.is_none(), &|from| self.hop(net, from, device)),
        ]
    }

    /// Whether any device could run out of memory.
    pub fn can_overflow(&self) -> bool {
        let total = self.weights.iter().sum::<f64>() + self.nets.iter().map(|net| net.held).sum::<f64>();
        self.problem.machine.devices.iter().any(|device| device.spill_cost(total) > 0.0)
    }
}

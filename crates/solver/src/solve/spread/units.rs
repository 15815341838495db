//! A problem with the ops that must share a device drawn together.

use opplace_arena::{Id, IdVec, Lists, id};

use crate::problem::{Device, DeviceId, Home, OpIndex, Problem, Tensor, ties};
use crate::solve::ROUNDING;
use crate::solve::candidates::Candidates;
use crate::solve::search::twin_sets;

id!(
    /// Ops that move as one.
    Unit
);
id!(
    /// A [`Net`].
    NetId
);

/// A tensor or a weight that ties several units together, or a unit to the caller.
pub(crate) struct Net {
    /// `None` for an input or a weight.
    pub source: Option<Unit>,
    pub is_output: bool,
    /// Where an input starts and an output ends.
    pub home: DeviceId,
    /// The bytes that cross a link.
    pub bytes: f64,
    /// How often it moves. A weight never does.
    pub frequency: f64,
    /// The bytes that a weight takes on each device that reads it.
    pub held: f64,
}

impl Net {
    /// Whether its home has it, wherever the units are.
    pub(crate) fn touches_home(&self) -> bool {
        let is_input = self.source.is_none() && self.frequency > 0.0;
        self.is_output || is_input
    }
}

/// The least that a device pays for one hop of a net, whatever is at the other end.
#[derive(Clone, Copy)]
pub(crate) struct HopTimes {
    pub send: f64,
    pub receive: f64,
}

impl HopTimes {
    /// What the device pays if it has the net's source, or else if it only reads the net.
    pub(crate) fn paid_by(self, is_sender: bool) -> f64 {
        if is_sender { self.send } else { self.receive }
    }
}

/// The units of a problem, their times, and the nets between them.
pub(crate) struct Units<'a> {
    pub problem: &'a Problem,
    pub candidates: &'a Candidates,
    pub unit_of: IdVec<OpIndex, Unit>,
    /// Each unit's time on each device. Infinite where it cannot run.
    times: Lists<Unit, f64>,
    /// Each unit's *size*: its least time on any device.
    pub sizes: IdVec<Unit, f64>,
    /// The bytes of the weights that each unit alone reads.
    pub weights: IdVec<Unit, f64>,
    pub nets: IdVec<NetId, Net>,
    /// The source of a net, if it has one, and then its other readers.
    pub ends: Lists<NetId, Unit>,
    pub nets_of: Lists<Unit, NetId>,
    /// The sets of devices that nothing tells apart.
    pub twins: Vec<Vec<DeviceId>>,
    /// Each device's *pace*: the least time that it takes for a microsecond of size.
    pub paces: IdVec<DeviceId, f64>,
    /// For each device, the least that its launches cost if it is used.
    pub launches: IdVec<DeviceId, f64>,
    /// Whether the model leaves nothing out, so that a ledger's loads are the true ones.
    pub is_exact: bool,
    /// Whether it leaves out only what an [audit](super::audit) finds.
    pub is_audited: bool,
    /// Whether some choice has tensors in another form than they are declared in.
    pub converts: bool,
    /// A random number for each unit.
    pub marks: IdVec<Unit, u64>,
}

impl<'a> Units<'a> {
    /// A unit for each tie, and one for each other op, in the order of their first ops.
    pub(crate) fn tied(problem: &'a Problem, candidates: &'a Candidates) -> Self {
        let mut leaders: IdVec<OpIndex, OpIndex> = problem.ops().collect();
        for tie in ties(problem) {
            for &op in &tie {
                leaders[op] = tie[0];
            }
        }
        let mut unit_of = IdVec::<OpIndex, Unit>::default();
        let mut count = 0;
        for (op, &leader) in leaders.entries() {
            if leader == op {
                unit_of.push(Unit::new(count));
                count += 1;
            } else {
                unit_of.push(unit_of[leader]);
            }
        }
        Self::new(problem, candidates, unit_of)
    }

    /// Every tie must lie within a unit, unless its ops have only one device to choose from.
    pub(crate) fn new(problem: &'a Problem, candidates: &'a Candidates, unit_of: IdVec<OpIndex, Unit>) -> Self {
        let machine = &problem.machine;
        let count = unit_of.iter().max().map_or(0, |last| last.index() + 1);
        let members = Lists::from_pairs(count, unit_of.entries().map(|(op, &unit)| (unit, op)));
        let weights: IdVec<Unit, f64> =
            members.entries().map(|(_, ops)| ops.iter().map(|&op| problem.own_weights[op]).sum()).collect();
        let mut times = Lists::<Unit, f64>::with_capacity(count, count * machine.devices.len());
        let mut cheapest = machine.per_device(0.0);
        for (unit, ops) in members.entries() {
            let fits = |device: &Device| device.spill_cost(weights[unit] * (1.0 - ROUNDING)).is_finite();
            times.push(machine.devices.iter().map(|device| if fits(device) { 0.0 } else { f64::INFINITY }));
            for &op in ops {
                cheapest.fill(f64::INFINITY);
                for choice in &candidates[op] {
                    cheapest[choice.device] = choice.cost.min(cheapest[choice.device]);
                }
                for (time, cost) in times[unit].iter_mut().zip(&cheapest) {
                    *time += cost;
                }
            }
        }
        let sizes: IdVec<Unit, f64> =
            times.entries().map(|(_, times)| times.iter().copied().fold(f64::INFINITY, f64::min)).collect();
        let mut paces = machine.per_device(f64::INFINITY);
        for (unit, &size) in sizes.entries().filter(|(_, size)| **size > 0.0) {
            for (pace, time) in paces.iter_mut().zip(&times[unit]) {
                *pace = f64::min(*pace, time / size);
            }
        }
        let least_runs = least_runs(problem, &members);
        let is_audited = is_audited(problem, candidates);
        let has_launches = machine.devices.iter().any(|device| device.launch != 0.0);
        let mut rng = fastrand::Rng::with_seed(0);
        let mut units = Self {
            problem,
            candidates,
            paces,
            launches: machine.devices.iter().map(|device| device.launch * least_runs).collect(),
            weights,
            twins: twin_sets(problem, candidates),
            is_exact: is_audited && !has_launches && !machine.counts_activations(),
            is_audited,
            converts: candidates.any_converts(),
            marks: members.ids().map(|_| rng.u64(..)).collect(),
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

    /// Makes the nets. A tensor that cannot cross a link lies within a unit, and one that is never made costs nothing.
    fn connect(&mut self) {
        let problem = self.problem;
        for (id, tensor) in problem.tensors.entries() {
            if tensor.stays || tensor.frequency == 0.0 || tensor.is_at_its_readers() {
                continue;
            }
            let &Tensor { producer, is_output, frequency, .. } = tensor;
            let bytes = tensor.moved_bytes();
            let source = producer.map(|op| self.unit_of[op]);
            let home = problem.home_of(tensor);
            self.add(Net { source, is_output, home, bytes, frequency, held: 0.0 }, &problem.readers[id]);
        }
        for weight in &problem.shared_weights {
            let home = problem.machine.host;
            let net = Net { source: None, is_output: false, home, bytes: 0.0, frequency: 0.0, held: weight.bytes };
            self.add(net, &weight.readers);
        }
        self.nets_of = Lists::from_pairs(self.len(), self.ends.pairs().map(|(net, &unit)| (unit, net)));
    }

    fn add(&mut self, net: Net, readers: &[OpIndex]) {
        let mut ends: Vec<Unit> = readers.iter().map(|&op| self.unit_of[op]).chain(net.source).collect();
        ends.sort_unstable_by_key(|&unit| (Some(unit) != net.source, unit));
        ends.dedup();
        match ends[..] {
            [] => {}
            // A net within one unit joins nothing. If it is a weight, it is that unit's own.
            [only] if !net.touches_home() => self.weights[only] += net.held,
            _ => {
                self.nets.push(net);
                self.ends.push(ends);
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.sizes.len()
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = Unit> + use<> {
        self.sizes.ids()
    }

    /// Whether each unit has some device that it can run on.
    pub(crate) fn can_all_run(&self) -> bool {
        self.sizes.iter().all(|size| size.is_finite())
    }

    pub(crate) fn largest_first(&self) -> Vec<Unit> {
        let mut order: Vec<Unit> = self.ids().collect();
        order.sort_by(|&a, &b| self.sizes[b].total_cmp(&self.sizes[a]));
        order
    }

    pub(crate) fn time(&self, unit: Unit, device: DeviceId) -> f64 {
        self.times[unit][device.index()]
    }

    /// The time of a net's hops over one link. `None` where there is no such link.
    pub(crate) fn hop(&self, net: NetId, from: DeviceId, to: DeviceId) -> Option<f64> {
        Some(self.nets[net].frequency * self.problem.machine.link(from, to)?.time(self.nets[net].bytes))
    }

    pub(crate) fn least_hops(&self, net: NetId, device: DeviceId) -> HopTimes {
        let machine = &self.problem.machine;
        if device == machine.host {
            // The host pays for no hop.
            return HopTimes { send: 0.0, receive: 0.0 };
        }
        let least = |only_host: bool, hop: &dyn Fn(DeviceId) -> Option<f64>| {
            let others = machine.devices.ids().filter(|&other| other == machine.host || !only_host);
            others.filter_map(hop).reduce(f64::min).unwrap_or(0.0)
        };
        // An output has to go home and an input has to come from there, which costs nothing if this is its home.
        let Net { is_output, source, home, .. } = self.nets[net];
        let is_input = source.is_none();
        let send = least(is_output && home == machine.host, &|to| self.hop(net, device, to));
        let receive = least(is_input && home == machine.host, &|from| self.hop(net, from, device));
        HopTimes {
            send: if is_output && home == device { 0.0 } else { send },
            receive: if is_input && home == device { 0.0 } else { receive },
        }
    }

    /// Whether any device could run out of memory.
    pub(crate) fn can_overflow(&self) -> bool {
        let total = self.weights.iter().sum::<f64>() + self.nets.iter().map(|net| net.held).sum::<f64>();
        self.problem.machine.devices.iter().any(|device| device.spill_cost(total) > 0.0)
    }
}

/// How often a device that has any unit is launched at the least, up to once. An op in a rare body may be its only one.
fn least_runs(problem: &Problem, members: &Lists<Unit, OpIndex>) -> f64 {
    let runs = |&op: &OpIndex| {
        let around = std::iter::successors(Some(op), |&op| problem.parent(op));
        around.map(|op| problem.frequency(op)).fold(f64::INFINITY, f64::min)
    };
    members.entries().map(|(_, ops)| ops.iter().map(runs).fold(0.0, f64::max)).fold(1.0, f64::min)
}

/// Whether the problem has none of what both a ledger and an audit leave out: conversions, kernels, bodies, caps,
/// activations that spill, and the hops of a device that is home to a tensor but may have no unit.
fn is_audited(problem: &Problem, candidates: &Candidates) -> bool {
    let devices = &problem.machine.devices;
    let converts = candidates.0.items().iter().any(|choice| choice.converts && devices[choice.device].convert > 0.0);
    // A device with a cap of zero is in no candidate.
    let has_caps = devices.iter().any(|device| device.max_subgraphs.is_some_and(|cap| cap > 0));
    let spills_activations = devices.iter().any(|device| device.counts_activations && device.spill.is_some());
    let has_homes = problem.tensors.iter().any(|tensor| matches!(tensor.home, Home::Device(_)));
    let has_extra_times = converts || !problem.kernels.is_empty();
    !has_extra_times && !has_caps && !spills_activations && !has_homes && !problem.has_bodies()
}

//! Each device's load and memory, kept up to date as units move.

use opplace_arena::{Id, IdVec};

use super::{NetId, Unit, Units};
use crate::problem::{Choice, Choices, DeviceId, OpIndex};

/// Where each unit is.
pub type Devices = IdVec<Unit, Option<DeviceId>>;

/// While some units have no device, no load is more than it will be once they have.
#[derive(Clone)]
pub struct Ledger<'a> {
    pub units: &'a Units<'a>,
    pub devices: Devices,
    accounts: IdVec<DeviceId, Account>,
    /// For each net and device, how many of the net's ends are there.
    counts: Vec<u32>,
    /// For each net, the set of devices that have one of its ends.
    present: IdVec<NetId, u64>,
    /// For each net, the source and the set that the accounts have paid for.
    charged: IdVec<NetId, (Option<DeviceId>, u64)>,
}

#[derive(Clone, Copy, Default)]
struct Account {
    time: f64,
    held: f64,
    units: u32,
}

/// What it takes to go back on one change.
#[derive(Clone, Default)]
pub struct Undo {
    devices: Vec<(Unit, Option<DeviceId>)>,
    charged: Vec<(NetId, (Option<DeviceId>, u64))>,
    accounts: Vec<Account>,
}

fn members(mut set: u64) -> impl Iterator<Item = DeviceId> {
    std::iter::from_fn(move || {
        let lowest = set.trailing_zeros() as usize;
        set &= set.checked_sub(1)?;
        Some(DeviceId::new(lowest))
    })
}

impl<'a> Ledger<'a> {
    pub fn empty(units: &'a Units) -> Self {
        let machine = &units.problem.machine;
        let nets = units.nets.len();
        Self {
            units,
            devices: IdVec::filled(None, units.len()),
            accounts: machine.per_device(Account::default()),
            counts: vec![0; nets * machine.devices.len()],
            present: IdVec::filled(0, nets),
            charged: IdVec::filled((None, 0), nets),
        }
    }

    pub fn of(units: &'a Units, devices: &Devices) -> Self {
        let mut ledger = Self::empty(units);
        let moves = devices.entries().filter_map(|(unit, device)| Some((unit, (*device)?)));
        ledger.apply(&moves.collect::<Vec<_>>(), &mut Undo::default());
        ledger
    }

    /// Each unit must be able to run where it goes.
    pub fn apply(&mut self, moves: &[(Unit, DeviceId)], undo: &mut Undo) {
        let units = self.units;
        undo.devices.clear();
        undo.charged.clear();
        undo.accounts.clear();
        undo.accounts.extend_from_slice(&self.accounts);
        for &(unit, to) in moves {
            let from = self.shift(unit, Some(to));
            undo.devices.push((unit, from));
            for (device, sign) in from.map(|from| (from, -1)).into_iter().chain([(to, 1)]) {
                let account = &mut self.accounts[device];
                account.time += f64::from(sign) * units.time(unit, device);
                account.held += f64::from(sign) * units.weights[unit];
                account.units = account.units.wrapping_add_signed(sign);
            }
        }
        for &net in moves.iter().flat_map(|&(unit, _)| &units.nets_of[unit]) {
            let source = units.nets[net].source.map_or(Some(units.problem.machine.host), |unit| self.devices[unit]);
            let old = self.charged[net];
            let new = (source, self.present[net]);
            if old != new {
                self.charge(net, old, -1.0);
                self.charge(net, new, 1.0);
                self.charged[net] = new;
                undo.charged.push((net, old));
            }
        }
    }

    /// Gives a unit a device, unless it has another or does not fit. If so, there is nothing to revert.
    pub fn admit(&mut self, unit: Unit, device: DeviceId, undo: &mut Undo) -> bool {
        if self.devices[unit].is_some_and(|own| own != device) {
            return false;
        }
        self.apply(&[(unit, device)], undo);
        let fits = self.overflow() == 0.0;
        if !fits {
            self.revert(undo);
        }
        fits
    }

    pub fn revert(&mut self, undo: &Undo) {
        for &(unit, device) in undo.devices.iter().rev() {
            _ = self.shift(unit, device);
        }
        for &(net, old) in &undo.charged {
            self.charged[net] = old;
        }
        self.accounts.copy_from_slice(&undo.accounts);
    }

    /// Gives where the unit was.
    fn shift(&mut self, unit: Unit, to: Option<DeviceId>) -> Option<DeviceId> {
        let from = std::mem::replace(&mut self.devices[unit], to);
        let width = self.accounts.len();
        for &net in &self.units.nets_of[unit] {
            let counts = &mut self.counts[net.index() * width..][..width];
            if let Some(from) = from.map(Id::index) {
                counts[from] -= 1;
                self.present[net] &= !(u64::from(counts[from] == 0) << from);
            }
            if let Some(to) = to.map(Id::index) {
                counts[to] += 1;
                self.present[net] |= 1 << to;
            }
        }
        from
    }

    fn charge(&mut self, id: NetId, (source, present): (Option<DeviceId>, u64), sign: f64) {
        let units = self.units;
        let net = &self.units.nets[id];
        let host = self.units.problem.machine.host;
        if net.held > 0.0 {
            return members(present).for_each(|device| self.accounts[device].held += sign * net.held);
        }
        let Some(source) = source else { return };
        let mut pay = |from: DeviceId, to: DeviceId| {
            let time = sign * units.hop(id, from, to)?;
            for end in [from, to].into_iter().filter(|&end| end != host) {
                self.accounts[end].time += time;
            }
            Some(())
        };
        let mut reaches_host = net.is_output;
        for target in members(present & !(1 << source.index())) {
            if target == host || pay(source, target).is_none() {
                reaches_host = true;
                pay(host, target);
            }
        }
        reaches_host.then(|| pay(source, host));
    }

    pub fn is_used(&self, device: DeviceId) -> bool {
        self.accounts[device].units > 0
    }

    /// Of twins that are still empty, the first stands for all.
    pub fn is_worth_trying(&self, device: DeviceId) -> bool {
        self.is_used(device)
            || self.units.twins.iter().any(|set| set.iter().find(|&&id| !self.is_used(id)) == Some(&device))
    }

    fn spill_of(&self, id: DeviceId) -> f64 {
        let device = &self.units.problem.machine.devices[id];
        device.spill.map_or(0.0, |_| device.spill_cost(self.accounts[id].held))
    }

    pub fn spill(&self) -> f64 {
        self.accounts.ids().map(|id| self.spill_of(id)).sum()
    }

    /// It leaves out memory that may not spill, which is for [`Self::overflow`] to tell.
    pub fn load(&self, id: DeviceId) -> f64 {
        if self.is_used(id) { self.accounts[id].time + self.units.launches[id] + self.spill_of(id) } else { 0.0 }
    }

    pub fn loads(&self) -> impl Iterator<Item = f64> + Clone {
        self.accounts.ids().map(|id| self.load(id))
    }

    pub fn greatest_load(&self) -> f64 {
        self.loads().fold(0.0, f64::max)
    }

    /// The sum of the shares by which devices are over a memory that they have to keep.
    pub fn overflow(&self) -> f64 {
        let devices = self
            .units
            .problem
            .machine
            .devices
            .iter()
            .zip(self.accounts.iter())
            .filter(|(device, _)| device.spill.is_none());
        devices
            .filter_map(|(device, account)| {
                device
                    .memory
                    .filter(|&memory| account.held > memory * (1.0 + 1e-12))
                    .map(|memory| 1.0 - memory / account.held)
            })
            .sum()
    }

    pub fn device_of(&self, op: OpIndex) -> DeviceId {
        self.devices[self.units.unit_of[op]].expect("every unit has a device")
    }

    /// Likely choices on these devices, and the best where the model is exact. `None` if a body is torn from its op.
    pub fn choices(&self) -> Option<Choices> {
        let problem = self.units.problem;
        let mut choices = Choices::default();
        for op in problem.ops() {
            let device = self.device_of(op);
            let held_in = problem.holder(op, &choices).map(|holder| choices[holder].target());
            let fits =
                |choice: &&Choice| choice.device == device && held_in.is_none_or(|target| target == choice.target());
            let converts = |choice: &Choice| choice.converts && problem.machine.devices[device].convert > 0.0;
            let fitting = self.units.candidates[op].iter().filter(fits);
            choices.push(*fitting.min_by(|a, b| converts(a).cmp(&converts(b)).then(a.cost.total_cmp(&b.cost)))?);
        }
        Some(choices)
    }
}

impl Units<'_> {
    /// The choices must keep each unit together.
    pub fn devices(&self, choices: &Choices) -> Devices {
        let mut devices = Devices::filled(None, self.len());
        for (op, choice) in choices.entries() {
            devices[self.unit_of[op]] = Some(choice.device);
        }
        devices
    }
}

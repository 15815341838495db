//! Each device's load and memory, kept up to date as units move.

use opplace_arena::{Id, IdVec};

use super::{NetId, Unit, Units};
use crate::problem::{Choice, Choices, DeviceId, Link, OpIndex};
use crate::solve::ROUNDING;
use crate::solve::device_set::DeviceSet;

/// The device of each unit, or `None` while it has none.
pub(crate) type Assignment = IdVec<Unit, Option<DeviceId>>;

/// An assignment with its loads. While some units have no device, no load is more than it will be once they have.
#[derive(Clone)]
pub(crate) struct Ledger<'a> {
    pub units: &'a Units<'a>,
    pub assignment: Assignment,
    accounts: IdVec<DeviceId, Account>,
    /// For each net and device, how many of the net's ends are there.
    counts: Vec<u32>,
    /// For each net, the devices that have one of its ends.
    present: IdVec<NetId, DeviceSet>,
    /// For each net, the layout that the accounts have paid for.
    charged: IdVec<NetId, Layout>,
}

/// What one device has been given.
#[derive(Clone, Copy, Default)]
struct Account {
    /// Of its units.
    time: f64,
    /// Of the hops that it pays for, and of those that it sends.
    hops: f64,
    sending: f64,
    /// Bytes of weights.
    held: f64,
    units: u32,
    /// The marks of its units, combined by exclusive or.
    marks: u64,
}

/// Where the ends of a net are, which is all that its cost depends on.
#[derive(Clone, Copy, Default, PartialEq)]
struct Layout {
    source: Option<DeviceId>,
    present: DeviceSet,
}

/// What it takes to go back on one change.
#[derive(Clone, Default)]
pub(crate) struct Undo {
    devices: Vec<(Unit, Option<DeviceId>)>,
    charged: Vec<(NetId, Layout)>,
    accounts: Vec<Account>,
}

impl<'a> Ledger<'a> {
    pub(crate) fn empty(units: &'a Units) -> Self {
        let machine = &units.problem.machine;
        let nets = units.nets.len();
        Self {
            units,
            assignment: IdVec::filled(None, units.len()),
            accounts: machine.per_device(Account::default()),
            counts: vec![0; nets * machine.devices.len()],
            present: IdVec::filled(DeviceSet::default(), nets),
            charged: IdVec::filled(Layout::default(), nets),
        }
    }

    pub(crate) fn of(units: &'a Units, assignment: &Assignment) -> Self {
        let mut ledger = Self::empty(units);
        let moves: Vec<_> = assignment.entries().filter_map(|(unit, &device)| Some((unit, device?))).collect();
        ledger.apply(&moves, &mut Undo::default());
        ledger
    }

    /// Moves some units, and leaves the way back in `undo`. Each must be able to run where it goes.
    pub(crate) fn apply(&mut self, moves: &[(Unit, DeviceId)], undo: &mut Undo) {
        let units = self.units;
        undo.devices.clear();
        undo.charged.clear();
        undo.accounts.clear();
        undo.accounts.extend_from_slice(&self.accounts);
        for &(unit, to) in moves {
            let from = self.shift(unit, Some(to));
            undo.devices.push((unit, from));
            if let Some(from) = from {
                let account = &mut self.accounts[from];
                account.time -= units.time(unit, from);
                account.held -= units.weights[unit];
                account.units -= 1;
                account.marks ^= units.marks[unit];
            }
            let account = &mut self.accounts[to];
            account.time += units.time(unit, to);
            account.held += units.weights[unit];
            account.units += 1;
            account.marks ^= units.marks[unit];
        }
        // The nets are charged once all units have moved, so that a net within a cluster changes only once.
        for &(unit, _) in moves {
            for &net in &units.nets_of[unit] {
                let source = match units.nets[net].source {
                    Some(source) => self.assignment[source],
                    None => Some(units.nets[net].home),
                };
                let old = self.charged[net];
                let new = Layout { source, present: self.present[net] };
                if old != new {
                    self.charge(net, old, -1.0);
                    self.charge(net, new, 1.0);
                    self.charged[net] = new;
                    undo.charged.push((net, old));
                }
            }
        }
    }

    /// Gives a unit a device, unless it has another or does not fit, and says whether it did. After a refusal there is
    /// nothing to revert.
    pub(crate) fn admit(&mut self, unit: Unit, device: DeviceId, undo: &mut Undo) -> bool {
        if self.assignment[unit].is_some_and(|own| own != device) {
            return false;
        }
        self.apply(&[(unit, device)], undo);
        let fits = self.overflow() == 0.0;
        if !fits {
            self.revert(undo);
        }
        fits
    }

    pub(crate) fn revert(&mut self, undo: &Undo) {
        for &(unit, device) in undo.devices.iter().rev() {
            self.shift(unit, device);
        }
        for &(net, old) in &undo.charged {
            self.charged[net] = old;
        }
        self.accounts.copy_from_slice(&undo.accounts);
    }

    /// Moves a unit and the ends of its nets, but leaves the accounts alone. Gives where the unit was.
    fn shift(&mut self, unit: Unit, to: Option<DeviceId>) -> Option<DeviceId> {
        let from = std::mem::replace(&mut self.assignment[unit], to);
        let width = self.accounts.len();
        for &net in &self.units.nets_of[unit] {
            let counts = &mut self.counts[net.index() * width..][..width];
            if let Some(from) = from {
                counts[from.index()] -= 1;
                if counts[from.index()] == 0 {
                    self.present[net].remove(from);
                }
            }
            if let Some(to) = to {
                counts[to.index()] += 1;
                self.present[net].insert(to);
            }
        }
        from
    }

    /// Adds what a net costs in some layout to the accounts, or with a `sign` of -1, takes it off.
    fn charge(&mut self, id: NetId, layout: Layout, sign: f64) {
        let units = self.units;
        let net = &units.nets[id];
        let machine = &units.problem.machine;
        if net.held > 0.0 {
            for device in layout.present.iter() {
                self.accounts[device].held += sign * net.held;
            }
            return;
        }
        hops_of(units, id, layout, |from, to, time| {
            // The host pays for no hop.
            for end in [from, to] {
                if end != machine.host {
                    self.accounts[end].hops += sign * time;
                }
            }
            self.accounts[from].sending += sign * time;
        });
    }

    pub(crate) fn is_used(&self, device: DeviceId) -> bool {
        self.accounts[device].units > 0
    }

    /// The bytes of weights on a device.
    pub(crate) fn held(&self, device: DeviceId) -> f64 {
        self.accounts[device].held
    }

    /// A number that, short of a rare accident, no other device and no other set of units has.
    pub(crate) fn mark(&self, device: DeviceId) -> u64 {
        self.accounts[device].marks.wrapping_add(device.index() as u64)
    }

    /// Of twins that are still empty, only the first is worth trying.
    pub(crate) fn is_worth_trying(&self, device: DeviceId) -> bool {
        let first_empty = |twins: &Vec<DeviceId>| twins.iter().copied().find(|&id| !self.is_used(id));
        self.is_used(device) || self.units.twins.iter().any(|twins| first_empty(twins) == Some(device))
    }

    fn spill_of(&self, id: DeviceId) -> f64 {
        let device = &self.units.problem.machine.devices[id];
        if device.spill.is_some() { device.spill_cost(self.accounts[id].held) } else { 0.0 }
    }

    /// The time that all devices spend on streaming weights.
    pub(crate) fn spill(&self) -> f64 {
        self.accounts.ids().map(|id| self.spill_of(id)).sum()
    }

    /// It leaves out memory that may not spill, which is for [`Self::overflow`] to tell.
    pub(crate) fn load(&self, id: DeviceId) -> f64 {
        if self.is_used(id) { self.load_without_hops(id) + self.accounts[id].hops } else { 0.0 }
    }

    pub(crate) fn load_without_hops(&self, id: DeviceId) -> f64 {
        if self.is_used(id) { self.accounts[id].time + self.units.launches[id] + self.spill_of(id) } else { 0.0 }
    }

    /// How long one inference takes, with nothing done side by side.
    pub(crate) fn latency(&self) -> f64 {
        self.accounts.entries().map(|(id, account)| self.load_without_hops(id) + account.sending).sum()
    }

    /// The time for which the busiest of the links that queue is in use.
    pub(crate) fn greatest_queue(&self) -> f64 {
        let machine = &self.units.problem.machine;
        let mut busy = machine.per_device(machine.per_device(0.0));
        let mut greatest = 0.0;
        for (net, &layout) in self.charged.entries() {
            hops_of(self.units, net, layout, |from, to, time| {
                if machine.link(from, to).is_some_and(Link::queues) {
                    busy[from][to] += time;
                    greatest = f64::max(greatest, busy[from][to]);
                }
            });
        }
        greatest
    }

    pub(crate) fn loads(&self) -> impl Iterator<Item = f64> + Clone {
        self.accounts.ids().map(|id| self.load(id))
    }

    pub(crate) fn greatest_load(&self) -> f64 {
        self.loads().fold(0.0, f64::max)
    }

    /// For each device that is over a memory which it has to keep, the share of its bytes that do not fit, summed.
    pub(crate) fn overflow(&self) -> f64 {
        let mut overflow = 0.0;
        for (device, account) in self.units.problem.machine.devices.iter().zip(&self.accounts) {
            overflow += device.overflow(account.held * (1.0 - ROUNDING));
        }
        overflow
    }

    /// For a ledger in which every unit has a device.
    pub(crate) fn device_of_unit(&self, unit: Unit) -> DeviceId {
        self.assignment[unit].expect("every unit has a device")
    }

    pub(crate) fn device_of(&self, op: OpIndex) -> DeviceId {
        self.device_of_unit(self.units.unit_of[op])
    }

    /// Likely choices on these devices, and the best where the model is exact. `None` if a body is torn from its op.
    pub(crate) fn choices(&self) -> Option<Choices> {
        let problem = self.units.problem;
        let mut choices = Choices::default();
        for op in problem.ops() {
            let device = self.device_of(op);
            let held_in = problem.holder(op, &choices).map(|holder| choices[holder].target());
            let fits =
                |choice: &&Choice| choice.device == device && held_in.is_none_or(|target| target == choice.target());
            choices.push(problem.likeliest(self.units.candidates[op].iter().filter(fits))?);
        }
        Some(choices)
    }
}

/// Visits the two ends and the time of each hop that a net takes in some layout.
#[inline]
fn hops_of(units: &Units, id: NetId, layout: Layout, mut visit: impl FnMut(DeviceId, DeviceId, f64)) {
    let net = &units.nets[id];
    let Some(source) = layout.source else { return };
    let mut targets = layout.present;
    if net.is_output {
        targets.insert(net.home);
    }
    targets.remove(source);
    units.problem.machine.hops(source, targets.iter(), |from, to| {
        if let Some(time) = units.hop(id, from, to) {
            visit(from, to, time);
        }
    });
}

impl Units<'_> {
    /// The choices must keep each unit together.
    pub(crate) fn assignment(&self, choices: &Choices) -> Assignment {
        let mut assignment = Assignment::filled(None, self.len());
        for (op, choice) in choices.entries() {
            assignment[self.unit_of[op]] = Some(choice.device);
        }
        assignment
    }
}

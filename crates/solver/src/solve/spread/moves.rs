//! Random moves of units to other devices.
//!
//! One unit can seldom move alone, since it would cut the tensors on both of its sides. So a move takes a cluster that
//! is grown along the dearer tensors, and often sends another cluster away to make room for it.

use fastrand::Rng;
use opplace_arena::{Id, IdVec};

use super::{Ledger, NetId, Unit, Units};
use crate::problem::DeviceId;

/// A tensor with more ends than this is read all over the graph, and says nothing about which units belong together.
const MAX_ENDS: usize = 8;
/// How many random units are tried in search of one on a border, and of one on a given device. A search that fails
/// costs little, and the move goes on without it.
const BORDER_TRIES: usize = 12;
const DEVICE_TRIES: usize = 24;
/// A cluster is meant to have at most a third of the units, or of this many. Larger moves are hardly ever accepted.
const MAX_UNITS_FOR_SIZE: usize = 400;
/// The work of a move: so much for any, so much for each unit, and one for each device and each net of a unit past
/// so many.
const WORK_PER_MOVE: u64 = 40;
const WORK_PER_UNIT: u64 = 10;
const FREE_DEVICES: usize = 8;
const FREE_NETS: usize = 64;

/// Proposes moves, and keeps the latest.
#[derive(Clone)]
pub(crate) struct Mover {
    /// The latest proposal.
    moves: Vec<(Unit, DeviceId)>,
    is_moving: IdVec<Unit, bool>,
    /// What it costs to cut each net.
    strengths: IdVec<NetId, f64>,
    /// What it costs to cut all the nets of each unit.
    totals: IdVec<Unit, f64>,
}

impl Mover {
    pub(crate) fn new(units: &Units) -> Self {
        let machine = &units.problem.machine;
        let strength =
            |net| machine.devices.ids().filter_map(|id| units.hop(net, machine.host, id)).fold(0.0, f64::max);
        let strengths: IdVec<NetId, f64> = units.nets.ids().map(strength).collect();
        let totals = units.nets_of.entries().map(|(_, nets)| nets.iter().map(|&net| strengths[net]).sum()).collect();
        Self { moves: Vec::new(), is_moving: IdVec::filled(false, units.len()), strengths, totals }
    }

    /// The units that the latest proposal moves, each with where it goes.
    pub(crate) fn moves(&self) -> &[(Unit, DeviceId)] {
        &self.moves
    }

    /// The work of making the latest proposal and applying it.
    pub(crate) fn work(&self, units: &Units) -> u64 {
        let mut work = WORK_PER_MOVE + units.problem.machine.devices.len().saturating_sub(FREE_DEVICES) as u64;
        for &(unit, _) in &self.moves {
            work += WORK_PER_UNIT + units.nets_of[unit].len().saturating_sub(FREE_NETS) as u64;
        }
        work
    }

    pub(crate) fn propose(&mut self, ledger: &Ledger, rng: &mut Rng) {
        for (unit, _) in self.moves.drain(..) {
            self.is_moving[unit] = false;
        }
        let units = ledger.units;
        // Most good moves shift a border, so half of all moves look for one.
        let border = if rng.bool() { find_border(ledger, rng) } else { None };
        let (seed, to) = match border {
            Some(border) => border,
            None => (any_unit(units, rng), DeviceId::new(rng.usize(..units.problem.machine.devices.len()))),
        };
        let origin = ledger.device_of_unit(seed);
        self.grow(ledger, seed, to, rng);

        // The device that gained a cluster may pass one on, to a neighbour's device or back to the origin.
        let mut fuller = to;
        while !self.moves.is_empty() && fuller != origin && rng.bool() {
            let mut tries = (0..DEVICE_TRIES).map(|_| any_unit(units, rng));
            let Some(seed) = tries.find(|&unit| ledger.device_of_unit(unit) == fuller) else { break };
            fuller = match any_neighbour(units, seed, rng).map(|other| ledger.device_of_unit(other)) {
                Some(next) if next != fuller && rng.bool() => next,
                _ => origin,
            };
            self.grow(ledger, seed, fuller, rng);
        }
    }

    /// Adds a cluster of units around `seed`, from its device, to the proposal.
    fn grow(&mut self, ledger: &Ledger, seed: Unit, to: DeviceId, rng: &mut Rng) {
        let units = ledger.units;
        let from = ledger.assignment[seed];
        let first = self.moves.len();
        // Small clusters are much likelier than large ones.
        let largest = units.len().min(MAX_UNITS_FOR_SIZE) as f64 / 3.0;
        let wanted_end = first + largest.powf(rng.f64() * rng.f64()) as usize + rng.usize(..2);
        // A unit that hangs mostly on a net of the cluster would only be left stranded, so it may join past that size.
        let hangers_end = if wanted_end > first + 1 { 2 * wanted_end + 4 } else { 0 };
        // Three clusters in four grow only along nets that are as dear as some random one.
        let least_strength = match rng.choice(self.strengths.iter()) {
            Some(&strength) if rng.u8(..4) > 0 => strength,
            _ => 0.0,
        };
        if from == Some(to) {
            return;
        }
        let join = |mover: &mut Self, unit: Unit| {
            if ledger.assignment[unit] == from && !mover.is_moving[unit] && units.time(unit, to).is_finite() {
                mover.is_moving[unit] = true;
                mover.moves.push((unit, to));
            }
        };

        join(self, seed);
        let mut next = first;
        while let Some(&(unit, _)) = self.moves.get(next) {
            next += 1;
            let nets = &units.nets_of[unit];
            let (before, after) = nets.split_at(rng.usize(..=nets.len()));
            for &net in after.iter().chain(before) {
                if units.ends[net].len() > MAX_ENDS {
                    continue;
                }
                let strength = self.strengths[net];
                for &other in &units.ends[net] {
                    let is_wanted = strength >= least_strength && self.moves.len() < wanted_end;
                    let hangs_on = 2.0 * strength > self.totals[other] && self.moves.len() < hangers_end;
                    if is_wanted || hangs_on {
                        join(self, other);
                    }
                }
            }
        }
    }
}

fn any_unit(units: &Units, rng: &mut Rng) -> Unit {
    Unit::new(rng.usize(..units.len()))
}

/// An end of one of the unit's nets, which may be the unit itself.
fn any_neighbour(units: &Units, unit: Unit, rng: &mut Rng) -> Option<Unit> {
    let net = *rng.choice(&units.nets_of[unit])?;
    rng.choice(&units.ends[net]).copied()
}

/// A unit, and another device on which it has a neighbour.
fn find_border(ledger: &Ledger, rng: &mut Rng) -> Option<(Unit, DeviceId)> {
    for _ in 0..BORDER_TRIES {
        let unit = any_unit(ledger.units, rng);
        if let Some(other) = any_neighbour(ledger.units, unit, rng)
            && ledger.device_of_unit(other) != ledger.device_of_unit(unit)
        {
            return Some((unit, ledger.device_of_unit(other)));
        }
    }
    None
}

//! Shares out the units of a pool among its twins, in the order of the graph.

use opplace_arena::Lists;

use crate::problem::{Choices, DeviceId, MemoryGauge, OpIndex};
use crate::solve::spread::{Ledger, Undo, Unit};

/// Once the next unit does not fit a twin, so many of the later ones are tried in the room that is left.
const LOOK_AHEAD: usize = 16;

pub(super) struct Dealer<'a> {
    /// At first each pool is on the first of its twins.
    pub ledger: Ledger<'a>,
    /// Whether every twin so far fits its memory.
    pub fits: bool,
    /// The most that a twin should take.
    load: f64,
    /// For the peaks of activations, unless none count.
    gauge: Option<(MemoryGauge<'a>, Choices)>,
    ops_of: Lists<Unit, OpIndex>,
}

impl<'a> Dealer<'a> {
    pub(super) fn new(pooled: &Ledger<'a>, load: f64) -> Self {
        let units = pooled.units;
        let choices = if units.problem.machine.counts_activations() { pooled.choices() } else { None };
        Self {
            ledger: pooled.clone(),
            fits: true,
            load,
            gauge: choices.map(|choices| (MemoryGauge::new(units.problem), choices)),
            ops_of: Lists::from_pairs(units.len(), units.unit_of.entries().map(|(op, &unit)| (unit, op))),
        }
    }

    /// Each twin but the first takes as many of the next units as it can. Says whether the first can take what is left.
    pub(super) fn deal(&mut self, twins: &[DeviceId]) -> bool {
        let units = self.ledger.units;
        let first = twins[0];
        let mut left: Vec<Unit> = units.ids().filter(|&unit| self.ledger.assignment[unit] == Some(first)).collect();
        for &twin in &twins[1..] {
            // Loads and weights are quick to follow, so they decide how many are tried with their activations.
            let mut count = 0;
            while count < left.len() && (count == 0 || self.is_within_limits(twin)) {
                self.shift(&left[count..=count], twin);
                count += 1;
            }
            self.shift(&left[..count], first);
            let counts: Vec<usize> = (1..=count).collect();
            let count = counts.partition_point(|&count| self.would_fit(&left[..count], count, twin, first));
            let mut taken: Vec<Unit> = left.drain(..count).collect();
            self.shift(&taken, twin);

            // A unit without weights would gain no room, and only cut tensors.
            let later: Vec<Unit> =
                left.iter().copied().filter(|&unit| units.weights[unit] > 0.0).take(LOOK_AHEAD).collect();
            for unit in later {
                taken.push(unit);
                if self.would_fit(&taken, 1, twin, first) {
                    self.shift(&[unit], twin);
                    left.retain(|&other| other != unit);
                } else {
                    taken.pop();
                }
            }
        }
        let has_room = self.has_room(&left, first);
        self.fits &= has_room;
        has_room && self.ledger.load(first) <= self.load
    }

    fn shift(&mut self, units: &[Unit], to: DeviceId) {
        let moves: Vec<_> = units.iter().map(|&unit| (unit, to)).collect();
        self.ledger.apply(&moves, &mut Undo::default());
        if let Some((_, choices)) = &mut self.gauge {
            for &op in units.iter().flat_map(|&unit| &self.ops_of[unit]) {
                choices[op].device = to;
            }
        }
    }

    fn is_within_limits(&self, twin: DeviceId) -> bool {
        let device = &self.ledger.units.problem.machine.devices[twin];
        self.ledger.load(twin) <= self.load && device.overflow(self.ledger.held(twin)) == 0.0
    }

    /// Whether a twin could have just these units. The last `new` of them are still on `first`, and stay there.
    fn would_fit(&mut self, units: &[Unit], new: usize, twin: DeviceId, first: DeviceId) -> bool {
        let new = &units[units.len() - new..];
        self.shift(new, twin);
        let fits = self.ledger.load(twin) <= self.load && self.has_room(units, twin);
        self.shift(new, first);
        fits
    }

    /// For the weights and the activations of all the units that are on a twin.
    fn has_room(&self, units: &[Unit], twin: DeviceId) -> bool {
        let machine = &self.ledger.units.problem.machine;
        let device = &machine.devices[twin];
        match &self.gauge {
            _ if device.overflow(self.ledger.held(twin)) > 0.0 => false,
            Some((gauge, choices)) if device.counts_activations && twin != machine.host => {
                let ops: Vec<OpIndex> = units.iter().flat_map(|&unit| &self.ops_of[unit]).copied().collect();
                device.overflow(gauge.read(choices, twin, &ops)) == 0.0
            }
            _ => true,
        }
    }
}

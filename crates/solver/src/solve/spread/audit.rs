//! The two terms of a device that a ledger leaves out since they depend on the whole graph: its further launches, and
//! its peak of activations. They are worked out only for the moves that pass without them, and are remembered.

use opplace_arena::{Id, IdVec};

use super::{Ledger, Units};
use crate::problem::{DeviceId, Home, OpIndex};

/// How many devices' terms are remembered. Most moves change two devices, and are taken back.
const REMEMBERED: usize = 1024;

/// Neither is more than the true one, and on most graphs both are exact.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extras {
    /// The time of the launches beyond the one that the ledger has.
    pub launches: f64,
    pub peak: f64,
}

#[derive(Clone)]
pub(crate) struct Audit {
    /// By the low bits of a device's [mark](Ledger::mark).
    remembered: Vec<(u64, Extras)>,
    /// For each op, whether it is on the device in hand, and the most times that a path to it enters that.
    is_there: IdVec<OpIndex, bool>,
    entries: IdVec<OpIndex, u32>,
    /// How the bytes that are alive change at each op.
    changes: Vec<f64>,
    /// The work that has been done and not yet reported.
    pub work: u64,
}

impl Audit {
    /// For a problem without bodies.
    pub(crate) fn new(units: &Units) -> Self {
        let ops = units.problem.op_count();
        Self {
            remembered: vec![(0, Extras::default()); REMEMBERED],
            is_there: IdVec::filled(false, ops),
            entries: IdVec::filled(0, ops),
            changes: vec![0.0; ops + 1],
            work: 0,
        }
    }

    pub(crate) fn extras(&mut self, ledger: &Ledger, id: DeviceId) -> Extras {
        let problem = ledger.units.problem;
        let device = &problem.machine.devices[id];
        if !ledger.is_used(id) || device.launch == 0.0 && !device.counts_activations {
            return Extras::default();
        }
        let mark = ledger.mark(id);
        let place = mark as usize % REMEMBERED;
        if self.remembered[place].0 != mark {
            for op in problem.ops() {
                self.is_there[op] = ledger.device_of(op) == id;
            }
            self.work += problem.op_count() as u64 / 2;
            let mut extras = Extras::default();
            if device.launch > 0.0 {
                extras.launches = (device.launch * self.most_runs(ledger.units) - ledger.units.launches[id]).max(0.0);
            }
            if device.counts_activations {
                extras.peak = self.peak(ledger.units);
            }
            self.remembered[place] = (mark, extras);
        }
        self.remembered[place].1
    }

    /// The most times that one path enters the device, by how often that path runs.
    fn most_runs(&mut self, units: &Units) -> f64 {
        let problem = units.problem;
        let mut most: f64 = 0.0;
        for (op, predecessors) in problem.predecessors.entries() {
            let is_there = self.is_there[op];
            let mut entries = u32::from(is_there);
            for &before in predecessors {
                entries = entries.max(self.entries[before] + u32::from(is_there && !self.is_there[before]));
            }
            self.entries[op] = entries;
            if is_there {
                most = most.max(f64::from(entries) * problem.frequency(op));
            }
        }
        most
    }

    /// In the problem's own order.
    fn peak(&mut self, units: &Units) -> f64 {
        let problem = units.problem;
        self.work += problem.op_count() as u64 / 2;
        self.changes.fill(0.0);
        for (id, tensor) in problem.tensors.entries() {
            let mut first = usize::MAX;
            let mut last = 0;
            for op in problem.ends_of(id).filter(|&op| self.is_there[op]) {
                first = first.min(op.index());
                last = last.max(op.index());
            }
            if first <= last && tensor.home == Home::Host {
                let bytes = if units.converts { tensor.smallest_bytes() } else { tensor.bytes };
                self.changes[first] += bytes;
                self.changes[last + 1] -= bytes;
            }
        }
        crate::problem::highest_sum(&self.changes)
    }
}

//! Tries every device for every unit, depth first.

use super::{Ledger, Undo, Unit, Units};
use crate::problem::DeviceId;
use crate::solve::progress::Progress;

/// A search that goes deeper than this would never come back, and might overflow the stack.
const MAX_DEPTH: usize = 1000;
/// The work of one step, apart from what the explorer does.
const WORK_PER_STEP: u64 = 20;

/// What a goal makes of assignments, whole or in part.
pub(crate) trait Explorer {
    /// Whether nothing of interest can follow, once `depth` units have their devices.
    fn is_hopeless(&mut self, ledger: &Ledger, depth: usize, progress: &mut Progress) -> bool;

    /// Looks at an assignment of all the units, and says whether to go on.
    fn visit(&mut self, ledger: &Ledger, progress: &mut Progress) -> bool;
}

/// Gives the units their devices in `order`, in every way. Says whether it came to the end within `work`.
pub(crate) fn exhaust(
    units: &Units,
    order: &[Unit],
    explorer: &mut impl Explorer,
    work: u64,
    progress: &mut Progress,
) -> bool {
    let end = progress.work.saturating_add(work);
    AssignmentTree { ledger: Ledger::empty(units), order, explorer, end, progress }.descend(0)
}

struct AssignmentTree<'a, 'p, E> {
    ledger: Ledger<'a>,
    order: &'a [Unit],
    explorer: &'a mut E,
    end: u64,
    progress: &'a mut Progress<'p>,
}

impl<E: Explorer> AssignmentTree<'_, '_, E> {
    /// Says whether it came to the end.
    fn descend(&mut self, depth: usize) -> bool {
        self.progress.work += WORK_PER_STEP;
        if self.ledger.overflow() > 0.0 || self.explorer.is_hopeless(&self.ledger, depth, self.progress) {
            return true;
        }
        if depth > MAX_DEPTH || self.progress.work > self.end || self.progress.limit().is_some() {
            return false;
        }
        let Some(&unit) = self.order.get(depth) else { return self.explorer.visit(&self.ledger, self.progress) };
        let mut undo = Undo::default();
        for (_, device) in self.devices_for(unit) {
            self.ledger.apply(&[(unit, device)], &mut undo);
            let is_done = self.descend(depth + 1);
            self.ledger.revert(&undo);
            if !is_done {
                return false;
            }
        }
        true
    }

    /// The devices to try for a unit, each with the load that it would have, the lightest first.
    fn devices_for(&self, unit: Unit) -> Vec<(f64, DeviceId)> {
        let units = self.ledger.units;
        let mut devices = Vec::new();
        for id in units.problem.machine.devices.ids().filter(|&id| self.ledger.is_worth_trying(id)) {
            let load = self.ledger.load(id) + units.time(unit, id);
            if load.is_finite() {
                devices.push((load, id));
            }
        }
        devices.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        devices
    }
}

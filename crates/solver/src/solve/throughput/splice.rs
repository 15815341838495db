//! A balanced start for annealing.
//!
//! Each assignment that the bound met loads the devices unevenly, but is the best at its weights in every part of the
//! graph. So each stretch of the graph takes its devices from one of them, in the mix that evens the loads.

use crate::problem::DeviceId;
use crate::solve::progress::Progress;
use crate::solve::spread::{Assignment, Ledger, Undo, Unit, Units};

/// The graph is cut into this many stretches, of at least so many units. More would even the loads better, but each
/// seam cuts tensors.
const STRETCHES: usize = 128;
const MIN_STRETCH: usize = 16;
/// How many of the latest assignments are drawn on. The earlier ones were found at poor weights.
const MAX_DONORS: usize = 8;
/// Each pass lowers the sum of the loads to this power. A higher power comes closer to minding only the greatest.
const POWERS: [i32; 3] = [8, 32, 128];
const WORK_PER_UNIT: u64 = 10;

/// `None` if there are no `donors`.
pub(crate) fn splice<'a>(units: &'a Units, donors: &[Assignment], progress: &mut Progress) -> Option<Ledger<'a>> {
    let mut ledger = Ledger::of(units, donors.last()?);
    let mut undo = Undo::default();
    let order: Vec<Unit> = units.ids().collect();
    let scale = ledger.greatest_load();
    for power in POWERS {
        // An overflow counts before any load.
        let unevenness =
            |ledger: &Ledger| (ledger.overflow(), ledger.loads().map(|load| (load / scale).powi(power)).sum::<f64>());
        for stretch in order.chunks(order.len().div_ceil(STRETCHES).max(MIN_STRETCH)) {
            if progress.limit().is_some() {
                return Some(ledger);
            }
            for donor in donors.iter().rev().take(MAX_DONORS) {
                let moves = moves_to_copy(&ledger, donor, stretch);
                let before = unevenness(&ledger);
                ledger.apply(&moves, &mut undo);
                progress.work += WORK_PER_UNIT * moves.len() as u64;
                if unevenness(&ledger) >= before {
                    ledger.revert(&undo);
                }
            }
        }
    }
    Some(ledger)
}

/// The moves that give a stretch a donor's devices. A donor uses only the first of any twins, and the idlest of them is
/// taken in its place.
fn moves_to_copy(ledger: &Ledger, donor: &Assignment, stretch: &[Unit]) -> Vec<(Unit, DeviceId)> {
    let mut stand_ins = ledger.units.problem.machine.per_device(None);
    for twins in &ledger.units.twins {
        stand_ins[twins[0]] = twins.iter().copied().min_by(|&a, &b| ledger.load(a).total_cmp(&ledger.load(b)));
    }
    stretch.iter().filter_map(|&unit| Some((unit, stand_ins[donor[unit]?]?))).collect()
}

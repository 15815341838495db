//! A balanced start. Each split that the bound met loads the devices unevenly, but is the best of its kind everywhere.
//! So each stretch of the graph takes its devices from one of them, in the mix that evens the loads.

use crate::solve::progress::Progress;
use crate::solve::spread::{Assignment, Ledger, Undo, Unit, Units};

const STRETCHES: usize = 128;
const PASSES: usize = 3;

pub fn splice<'a>(units: &'a Units, splits: &[Assignment], progress: &mut Progress) -> Option<Ledger<'a>> {
    let mut ledger = Ledger::of(units, splits.last()?);
    let mut undo = Undo::default();
    let order: Vec<Unit> = units.sizes.ids().collect();
    let scale = ledger.greatest_load();
    let stretches = order.chunks(order.len().div_ceil(STRETCHES).max(16));
    for (pass, stretch) in (0..PASSES).flat_map(|pass| stretches.clone().map(move |stretch| (pass, stretch))) {
        let unevenness = |ledger: &Ledger| {
            (ledger.overflow(), ledger.loads().map(|load| (load / scale).powi(8 << (2 * pass))).sum::<f64>())
        };
        for split in splits.iter().rev().take(8).filter(|_| progress.limit().is_none()).collect::<Vec<_>>() {
            // Those splits use only the first of any twins.
            let idlest = |set: &Vec<_>| {
                set.iter()
                    .copied()
                    .min_by(|&a, &b| ledger.load(a).total_cmp(&ledger.load(b)))
                    .map(|idlest| (set[0], idlest))
            };
            let stand_ins: Vec<_> = units.twins.iter().filter_map(idlest).collect();
            let moves: Vec<_> = stretch
                .iter()
                .filter_map(|&unit| Some((unit, stand_ins.iter().find(|each| Some(each.0) == split[unit])?.1)))
                .collect();
            let before = unevenness(&ledger);
            ledger.apply(&moves, &mut undo);
            progress.work += 10 * moves.len() as u64;
            if unevenness(&ledger) >= before {
                ledger.revert(&undo);
            }
        }
    }
    Some(ledger)
}

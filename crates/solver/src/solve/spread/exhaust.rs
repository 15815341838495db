//! Tries every device for every unit, depth first.

use super::{Ledger, Undo, Unit, Units};
use crate::solve::progress::Progress;

/// No search that goes deeper would ever come back.
const MAX_DEPTH: usize = 1000;

pub trait Explorer {
    /// Whether nothing of interest can follow, once `depth` units have their devices.
    fn is_hopeless(&mut self, ledger: &Ledger, depth: usize, progress: &mut Progress) -> bool;

    /// Looks at a split of all the units, and says whether to go on.
    fn visit(&mut self, ledger: &Ledger, progress: &mut Progress) -> bool;
}

/// Says whether it came to the end within `work`.
pub fn exhaust(
    units: &Units,
    order: &[Unit],
    explorer: &mut impl Explorer,
    work: u64,
    progress: &mut Progress,
) -> bool {
    let end = progress.work.saturating_add(work);
    Search { ledger: Ledger::empty(units), order, explorer, end, progress }.descend(0)
}

struct Search<'a, 'p, E> {
    ledger: Ledger<'a>,
    order: &'a [Unit],
    explorer: &'a mut E,
    end: u64,
    progress: &'a mut Progress<'p>,
}

impl<E: Explorer> Search<'_, '_, E> {
    fn descend(&mut self, depth: usize) -> bool {
        self.progress.work += 20;
        if self.ledger.overflow() > 0.0 || self.explorer.is_hopeless(&self.ledger, depth, self.progress) {
            return true;
        } else if depth > MAX_DEPTH || self.progress.work > self.end || self.progress.limit().is_some() {
            return false;
        }
        let Some(&unit) = self.order.get(depth) else { return self.explorer.visit(&self.ledger, self.progress) };
        let ledger = &self.ledger;
        let units = self.ledger.units;
        let mut undo = Undo::default();
        let open = units.problem.machine.devices.ids().filter(|&id| ledger.is_worth_trying(id));
        let mut devices: Vec<_> =
            open.map(|id| (ledger.load(id) + units.time(unit, id), id)).filter(|(load, _)| load.is_finite()).collect();
        devices.sort_by(|a, b| a.0.total_cmp(&b.0));
        devices.into_iter().all(|(_, device)| {
            self.ledger.apply(&[(unit, device)], &mut undo);
            let is_done = self.descend(depth + 1);
            self.ledger.revert(&undo);
            is_done
        })
    }
}

//! For each ideal and each state of the fleet, the least bottleneck with which the rest can be placed.
//!
//! Only what beats the best answer is kept. The devices in use must be able to hold the ideal, and the free ones the
//! rest, so each state has a narrow band of sizes, and most of the pairs of ideals are never looked at.

use super::fleet::Pick;
use super::{Fleet, Ideals};
use crate::solve::TOLERANCE;
use crate::solve::progress::Progress;

/// Work is counted in glances at an entry. So many make one unit, and working out a stage's load takes so many.
const GLANCES_PER_WORK: u64 = 4;
const GLANCES_PER_LOAD: u64 = 20;

pub(crate) struct Table<'a> {
    pub ideals: &'a Ideals<'a>,
    pub fleet: &'a Fleet,
    /// For each state, largest ideal first.
    pub entries: Vec<Vec<Entry>>,
}

/// An ideal whose rest the free devices of some state can take under the cutoff.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub ideal: usize,
    /// A copy of the ideal's size, which saves the inner loop a look at the ideal.
    size: f64,
    /// The least load on the busiest of those devices.
    pub bottleneck: f64,
}

impl<'a> Table<'a> {
    /// `None` if the work passes `end`, or a limit is reached.
    pub(crate) fn fill(ideals: &'a Ideals, fleet: &'a Fleet, end: u64, progress: &mut Progress) -> Option<Self> {
        let cutoff = progress.cutoff();
        let last = ideals.all.len() - 1;
        let whole = Entry { ideal: last, size: ideals.all[last].size, bottleneck: 0.0 };
        let mut table = Self { ideals, fleet, entries: vec![vec![whole]; fleet.len()] };
        let can_take = |speed: f64, size: f64| cutoff.is_infinite() || size <= speed * cutoff + TOLERANCE * whole.size;
        let full_speed = fleet.speeds[fleet.len() - 1];
        for (index, ideal) in ideals.all[..last].iter().enumerate().rev() {
            for (state, &speed) in fleet.speeds.iter().enumerate() {
                if can_take(speed, whole.size - ideal.size) && can_take(full_speed - speed, ideal.size) {
                    let bottleneck = table.least(index, state, cutoff, &mut progress.work);
                    if bottleneck < cutoff {
                        table.entries[state].push(Entry { ideal: index, size: ideal.size, bottleneck });
                    }
                }
            }
            if progress.work > end || progress.limit().is_some() {
                return None;
            }
        }
        Some(table)
    }

    /// The least bottleneck for the rest of an ideal in a state, or `cutoff` if there is none below that.
    ///
    /// Inlined into its callers, its inner loop runs out of registers.
    #[inline(never)]
    fn least(&self, index: usize, state: usize, cutoff: f64, work: &mut u64) -> f64 {
        let ideals = self.ideals;
        let from = &ideals.all[index];
        let picks = &self.fleet.picks[state];
        let mut least = cutoff;
        // A device may stay unused.
        for pick in picks {
            if let Some(entry) = self.entries[pick.next].last()
                && entry.ideal == index
            {
                least = entry.bottleneck.min(least);
            }
        }
        for &Pick { set, next } in picks {
            // An infinite pace times a size of zero would be no number.
            let pace = ideals.units.paces[ideals.units.twins[set][0]].min(f64::MAX);
            let mut glances = 0;
            // The next stage grows from entry to entry, until its size alone takes too long.
            let mut too_long = least * (1.0 + TOLERANCE);
            for entry in self.entries[next].iter().rev() {
                if (entry.size - from.size) * pace > too_long {
                    break;
                }
                glances += 1;
                if entry.bottleneck < least && entry.ideal != index {
                    let to = &ideals.all[entry.ideal];
                    if ideals.time(from, to, set) < least && from.set.is_within(&to.set) {
                        least = least.min(ideals.load(from, to, set).max(entry.bottleneck));
                        too_long = least * (1.0 + TOLERANCE);
                        glances += GLANCES_PER_LOAD;
                    }
                }
            }
            *work += 1 + glances / GLANCES_PER_WORK;
        }
        least
    }

    /// No pipeline of these ideals has a lower bottleneck. `None` if none is below the cutoff that the table was filled
    /// to.
    pub(crate) fn least_bottleneck(&self) -> Option<f64> {
        self.entries[self.fleet.len() - 1].last().filter(|entry| entry.ideal == 0).map(|entry| entry.bottleneck)
    }
}

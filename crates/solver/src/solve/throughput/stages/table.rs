//! For each ideal and each state of the fleet, the least bottleneck with which the rest can be placed.
//!
//! Only what beats the best answer is kept. The devices in use must be able to hold the ideal, and the free ones the
//! rest, so each state has a narrow band of sizes, and most of the pairs of ideals are never looked at.

use super::{Fleet, Ideals};
use crate::solve::progress::Progress;

pub struct Table<'a> {
    pub ideals: &'a Ideals<'a>,
    pub fleet: &'a Fleet,
    /// For each state, largest ideal first.
    pub entries: Vec<Vec<Entry>>,
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub ideal: usize,
    size: f64,
    pub bottleneck: f64,
}

impl<'a> Table<'a> {
    /// `None` if the work passes `end`, or a limit is reached.
    pub fn fill(ideals: &'a Ideals, fleet: &'a Fleet, end: u64, progress: &mut Progress) -> Option<Self> {
        let cutoff = progress.cutoff();
        let last = ideals.all.len() - 1;
        let whole = Entry { ideal: last, size: ideals.all[last].size, bottleneck: 0.0 };
        let mut table = Self { ideals, fleet, entries: vec![vec![whole]; fleet.len()] };
        let holds = |speed: f64, size: f64| cutoff.is_infinite() || size <= speed * cutoff + 1e-9 * whole.size;
        for (index, ideal) in ideals.all[..last].iter().enumerate().rev() {
            for (state, &speed) in fleet.speeds.iter().enumerate() {
                if holds(speed, whole.size - ideal.size) && holds(fleet.speeds[fleet.len() - 1] - speed, ideal.size) {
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

    fn least(&self, index: usize, state: usize, cutoff: f64, work: &mut u64) -> f64 {
        let ideals = self.ideals;
        let from = &self.ideals.all[index];
        let moves = &self.fleet.moves[state];
        // A device may stay unused.
        let unused =
            moves.iter().filter_map(|&(_, next)| self.entries[next].last().filter(|entry| entry.ideal == index));
        let mut least = unused.fold(cutoff, |least, entry| entry.bottleneck.min(least));
        for &(set, next) in moves {
            let pace = ideals.units.paces[ideals.units.twins[set][0]].min(f64::MAX);
            let mut tried = 0;
            for entry in self.entries[next].iter().rev() {
                if (entry.size - from.size) * pace > least * (1.0 + 1e-9) {
                    break;
                }
                tried += 1;
                if entry.bottleneck < least && entry.ideal != index {
                    let to = &ideals.all[entry.ideal];
                    if ideals.time(from, to, set) < least && from.set.is_within(&to.set) {
                        least = least.min(ideals.load(from, to, set).max(entry.bottleneck));
                        tried += 20;
                    }
                }
            }
            *work += 1 + tried / 4;
        }
        least
    }

    /// No pipeline of these ideals has a lower bottleneck, unless it is at the cutoff that the table was filled to.
    pub fn least_bottleneck(&self) -> Option<f64> {
        self.entries[self.fleet.len() - 1].last().filter(|entry| entry.ideal == 0).map(|entry| entry.bottleneck)
    }
}

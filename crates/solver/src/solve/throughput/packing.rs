//! Free splits as bin packing, largest unit first. It finishes small graphs, and on large ones it shows that the
//! largest units alone do not fit under some load.

use super::{on_devices, typed, untyped};
use crate::problem::Problem;
use crate::solve::candidates::{Candidates, one_of_each};
use crate::solve::progress::Progress;
use crate::solve::sequence::each_grouping;
use crate::solve::spread::{Explorer, Ledger, Unit, Units, exhaust};

/// How many of the next units are counted against the room that is left.
const LOOK_AHEAD: usize = 40;
/// How many ways to type one split are tried.
const MAX_TYPINGS: usize = 1024;

/// Says whether it tried every split within `work`.
pub fn prove(units: &Units, work: u64, progress: &mut Progress) -> bool {
    let (order, mut packer) = Packer::new(units);
    let is_done = exhaust(units, &order, &mut packer, work, progress);
    if is_done {
        progress.raise_bound(packer.floor.min(progress.cutoff()));
    }
    is_done && progress.is_settled()
}

/// Looks for the highest load under which nothing fits, by bisection.
pub fn raise_bound(units: &Units, progress: &mut Progress) {
    let (order, mut packer) = Packer::new(units);
    let mut high = progress.cutoff();
    for step in 0..12 {
        let ceiling = if step == 0 { high } else { progress.bound().midpoint(high) };
        packer.ceiling = Some(ceiling);
        if progress.is_settled() || ceiling.is_infinite() {
            return;
        }
        if exhaust(units, &order, &mut packer, progress.allowance(if step == 0 { 0.03 } else { 0.006 }), progress) {
            progress.raise_bound(ceiling)
        } else {
            high = ceiling
        }
    }
}

struct Packer {
    /// The sum of the sizes before each place in the order.
    sums: Vec<f64>,
    /// The load to stay under, if the question is only whether that can be done.
    ceiling: Option<f64>,
    /// The least that a split could cost which was not looked at in full.
    floor: f64,
}

impl Packer {
    fn new(units: &Units) -> (Vec<Unit>, Self) {
        let order = units.largest_first();
        let mut sums = vec![0.0];
        for &unit in order.iter() {
            sums.push(sums[sums.len() - 1] + units.sizes[unit]);
        }
        (order, Self { sums, ceiling: None, floor: f64::INFINITY })
    }
}

impl Explorer for Packer {
    fn is_hopeless(&mut self, ledger: &Ledger, depth: usize, progress: &mut Progress) -> bool {
        let ceiling = self.ceiling.unwrap_or(progress.cutoff());
        let sums = &self.sums[depth..];
        if ledger.greatest_load() >= ceiling || ceiling.is_infinite() {
            return ceiling.is_finite();
        }
        let rooms: smallvec::SmallVec<[f64; 8]> = ledger
            .loads()
            .zip(ledger.units.paces.iter())
            .map(|(load, pace)| (ceiling * (1.0 + 1e-12) - load) / pace)
            .collect();
        // The next `count` units fit neither by their total size, nor by number if each device took the smallest.
        let overflows = |count: usize| {
            let end = sums[count];
            let smallest = sums[count] - sums[count - 1];
            let of_use = rooms.iter().filter(|&&room| room >= smallest);
            let takes = |room: &f64| count - sums[..count].partition_point(|&start| end - start > *room);
            of_use.clone().sum::<f64>() < end - sums[0] || of_use.map(takes).sum::<usize>() < count
        };
        let left = sums.len() - 1;
        let ahead = left.min(LOOK_AHEAD);
        progress.work += (ahead * rooms.len()) as u64;
        rooms.iter().sum::<f64>() < sums[left] - sums[0] || (1..=ahead).any(overflows)
    }

    fn visit(&mut self, ledger: &Ledger, progress: &mut Progress) -> bool {
        let problem = ledger.units.problem;
        if self.ceiling.is_some() {
            return false;
        }
        progress.work += 20 * problem.op_count() as u64;
        if let Some(placement) = untyped(ledger) {
            progress.offer(placement);
        }
        if ledger.greatest_load() < progress.cutoff()
            && on_devices(ledger).is_some_and(|candidates| !offer_all(problem, &candidates, progress))
        {
            if let Some(placement) = typed(ledger, progress).placement {
                progress.offer(placement);
            }
            self.floor = self.floor.min(ledger.greatest_load());
        }
        true
    }
}

/// Offers every way to type and group the ops, unless there are too many.
fn offer_all(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> bool {
    let count = problem.ops().fold(1usize, |count, op| count.saturating_mul(candidates[op].len()));
    count <= MAX_TYPINGS
        && (0..count).all(|number| {
            let choices = one_of_each(problem.ops().map(|op| &candidates[op]), number).collect();
            let is_whole = problem.torn_op(&choices).is_none();
            progress.work += 200 + 20 * problem.op_count() as u64;
            !is_whole || each_grouping(problem, choices, |placement| progress.offer(placement))
        })
}

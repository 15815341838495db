//! Stages in a line with the least sum of loads, which is a good start for a workload's latency.

use fastrand::Rng;
use smallvec::SmallVec;

use crate::problem::{Choices, DeviceId, Problem};
use crate::solve::candidates::Candidates;
use crate::solve::progress::Progress;
use crate::solve::spread::{Assignment, Ledger, Units};
use crate::solve::throughput::{Blocks, Ideals, depth_first};

/// At how many places an order may be cut. The time grows with the square of this.
const MAX_CUTS: usize = 500;

/// The best chain for each of so many orders of the units, where there is one. The first order is the plain one, and
/// the others are shuffled.
pub(crate) fn chains(problem: &Problem, candidates: &Candidates, orders: u64, progress: &Progress) -> Vec<Choices> {
    let Blocks { units, before } = &Blocks::new(problem, candidates);
    let mut chains = Vec::new();
    if units.can_all_run() {
        for seed in 0..orders {
            let mut rng = Rng::with_seed(seed);
            let order = depth_first(before, if seed > 0 { Some(&mut rng) } else { None });
            if let Some(choices) = cheapest(units, &Ideals::prefixes(units, &order, MAX_CUTS), progress) {
                chains.push(choices);
            }
        }
    }
    chains
}

/// A device, with the place of its set among the sets of twins.
#[derive(Clone, Copy)]
struct Member {
    device: DeviceId,
    set: usize,
}

/// The best chain that is known up to some ideal.
#[derive(Clone, Copy)]
struct Entry {
    cost: f64,
    /// The ideal at which its last stage starts, and that stage's device.
    from: usize,
    device: DeviceId,
}

/// By dynamic programming. The accelerators take one stage each, in their order, and the host any number.
fn cheapest(units: &Units, ideals: &Ideals, progress: &Progress) -> Option<Choices> {
    let mut accelerators = Vec::new();
    for (set, twins) in units.twins.iter().enumerate() {
        accelerators.extend(twins.iter().map(|&device| Member { device, set }));
    }
    let host = accelerators.remove(accelerators.iter().position(|each| each.device == units.problem.machine.host)?);

    // For each ideal, and each number of accelerators that may be in use.
    let start = Entry { cost: 0.0, from: 0, device: host.device };
    let mut best = vec![vec![Entry { cost: f64::INFINITY, ..start }; accelerators.len() + 1]; ideals.all.len()];
    best[0].fill(start);
    for to in 1..best.len() {
        if progress.limit().is_some() {
            return None;
        }
        for from in 0..to {
            let loads: SmallVec<[f64; 4]> =
                (0..units.twins.len()).map(|set| ideals.load(&ideals.all[from], &ideals.all[to], set)).collect();
            let mut consider = |used_before: usize, used: usize, last: Member| {
                let cost = best[from][used_before].cost + loads[last.set];
                if cost < best[to][used].cost {
                    best[to][used] = Entry { cost, from, device: last.device };
                }
            };
            consider(0, 0, host);
            for (earlier, &accelerator) in accelerators.iter().enumerate() {
                consider(earlier + 1, earlier + 1, host);
                consider(earlier, earlier + 1, accelerator);
            }
        }
    }

    let mut assignment = Assignment::filled(None, units.len());
    let mut to = best.len() - 1;
    let mut used = accelerators.len();
    while to > 0 {
        let Entry { cost, from, device } = best[to][used];
        if cost.is_infinite() {
            return None;
        }
        for unit in ideals.between(&ideals.all[from], &ideals.all[to]) {
            assignment[unit] = Some(device);
        }
        to = from;
        if device != host.device {
            used -= 1;
        }
    }
    Ledger::of(units, &assignment).choices()
}

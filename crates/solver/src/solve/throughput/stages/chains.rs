//! Stages in a line with the least sum of loads, which is a good start for a workload's latency.

use fastrand::Rng;

use super::blocks::depth_first;
use super::{Blocks, Ideals};
use crate::problem::{Choices, Problem};
use crate::solve::candidates::Candidates;
use crate::solve::progress::Progress;
use crate::solve::spread::{Assignment, Ledger, Units};

const MAX_CUTS: usize = 500;

/// One for each of `count` orders, where it has any. The host may take any number of stages.
pub fn chains(problem: &Problem, candidates: &Candidates, count: u64, progress: &Progress) -> Vec<Choices> {
    let Blocks { units, before } = &Blocks::new(problem, candidates);
    let order = |seed| depth_first(before, Some(&mut Rng::with_seed(seed)).filter(|_| seed > 0));
    let is_legal = units.sizes.iter().all(|size| size.is_finite());
    (0..count)
        .filter(|_| is_legal)
        .filter_map(|seed| cheapest(units, &Ideals::prefixes(units, &order(seed), MAX_CUTS), progress))
        .collect()
}

fn cheapest(units: &Units, ideals: &Ideals, progress: &Progress) -> Option<Choices> {
    let sets =
        units.twins.iter().enumerate().flat_map(|(set, devices)| devices.iter().map(move |&device| (device, set)));
    let (host, line): (Vec<_>, Vec<_>) = sets.partition(|&(device, _)| device == units.problem.machine.host);
    // For each ideal and each number of accelerators in use: the cost, and the last stage's start and device.
    let mut best = vec![vec![(f64::INFINITY, 0, host[0].0); line.len() + 1]; ideals.all.len()];
    for entry in best[0].iter_mut() {
        entry.0 = 0.0;
    }
    for (from, to) in (1..best.len()).flat_map(|to| (0..to).map(move |from| (from, to))) {
        if from == 0 && progress.limit().is_some() {
            return None;
        }
        let loads: smallvec::SmallVec<[f64; 4]> =
            (0..units.twins.len()).map(|set| ideals.load(&ideals.all[from], &ideals.all[to], set)).collect();
        for used in 0..=line.len() {
            for (before, (device, set)) in
                [(used, host[0])].into_iter().chain(used.checked_sub(1).map(|before| (before, line[before])))
            {
                let cost = best[from][before].0 + loads[set];
                if cost < best[to][used].0 {
                    best[to][used] = (cost, from, device);
                }
            }
        }
    }
    let mut devices = Assignment::filled(None, units.len());
    let mut to = best.len() - 1;
    let mut used = line.len();
    while to > 0 {
        let (_, from, device) = Some(best[to][used]).filter(|entry| entry.0.is_finite())?;
        for unit in ideals.between(&ideals.all[from], &ideals.all[to]) {
            devices[unit] = Some(device);
        }
        to = from;
        used -= usize::from(device != host[0].0);
    }
    Ledger::of(units, &devices).choices()
}

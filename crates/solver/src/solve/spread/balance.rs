//! A bound on the busiest device: no weighted mean of the loads is above the greatest, and the least that such a mean
//! can be is a latency at other rates. The best weights are found by cutting planes.

use super::{Assignment, Units};
use crate::problem::{Breakdown, Device, DeviceId, Placement, Problem, Rates};
use crate::solve::part::cheapest;
use crate::solve::progress::Progress;
use crate::solve::search::{Plane, best_prices};

/// Raises the bound, and offers the placements that it meets. Hops count if they keep their devices busy.
/// Gives the splits that it met, which may overflow.
pub fn balance(units: &Units, counts_hops: bool, progress: &mut Progress) -> Vec<Assignment> {
    let mut problem: Problem = units.problem.clone();
    let sets = &units.twins;
    for device in problem.machine.devices.iter_mut() {
        *device =
            Device { memory: None, launch: 0.0, max_subgraphs: None, counts_activations: false, ..device.clone() };
    }
    let machine = &problem.machine;
    let end = progress.work + progress.allowance(if counts_hops { 0.25 } else { 0.08 });
    // Twins have one weight, so the first of them can stand for all.
    let candidates = units.candidates.retain(|op, _, choice| {
        sets.iter().any(|set| set[0] == choice.device) && units.time(units.unit_of[op], choice.device).is_finite()
    });
    let mut weights: Vec<f64> = sets.iter().map(|set| 1.0 / units.paces[set[0]].min(1e6)).collect();
    let mut answers = Vec::<Vec<f64>>::new();
    let mut splits = Vec::new();
    let mut bound = 0.0;
    while answers.len() < 8 * sets.len() && progress.work < end && !progress.is_settled() {
        let mut shares = machine.per_device(0.0);
        let total: f64 = sets.iter().zip(&weights).map(|(set, weight)| set.len() as f64 * weight).sum();
        for (set, weight) in sets.iter().zip(&weights) {
            for &id in set.iter() {
                shares[id] = weight / total;
            }
        }
        let paid = |end: DeviceId| if counts_hops && end != machine.host { shares[end] } else { 0.0 };
        let rates = Rates::new(machine, |id| shares[id], |from, to| paid(from) + paid(to));
        let options = progress.options_for_part(end - progress.work);
        let part = cheapest(&problem, &candidates, &rates, &options, progress);
        bound = part.bound.max(bound);
        progress.raise_bound(bound);
        let Some(placement) = part.placement else { break };
        splits.push(units.assignment(&placement.choices));
        let loads = placement.loads(&problem);
        let busy = |load: Breakdown| load.total() - if counts_hops { 0.0 } else { load.transfer };
        answers.push(sets.iter().map(|set| busy(loads[set[0]])).collect());
        progress.offer(Placement::grouped(units.problem, placement.choices));
        let plane = |loads: &Vec<f64>| Plane {
            base: 0.0,
            excess: loads.iter().zip(sets).map(|(load, set)| load - set.len() as f64 * bound).collect(),
        };
        let (next, gain) =
            best_prices(&answers.iter().map(plane).collect::<Vec<_>>(), &vec![0.0; sets.len()], &vec![1.0; sets.len()]);
        if gain <= 1e-6 * bound {
            break;
        }
        weights = next;
    }
    splits
}

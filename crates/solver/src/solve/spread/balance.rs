//! A bound on the busiest device. No weighted mean of the loads is above the greatest load, and the least that such a
//! mean can be is a latency at other rates. The weights that make it highest are found by cutting planes.

use super::{Assignment, Units};
use crate::problem::{DeviceId, Machine, Placement, Problem, Rates};
use crate::solve::cutting_planes::{Plane, highest_point};
use crate::solve::part::cheapest;
use crate::solve::progress::Progress;

/// The most solves for each set of twins, which is for each weight to be found.
const SOLVES_PER_WEIGHT: usize = 8;
/// The search ends once better weights could raise the bound by less than this share.
const LEAST_GAIN: f64 = 1e-6;
/// A device that can run nothing has an infinite pace. It is taken for this, so that its first weight is not zero.
const SLOWEST_PACE: f64 = 1e6;

/// What keeps a device busy.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Busy {
    /// Only its ops, as under makespan.
    Ops,
    /// Its hops too, as under throughput.
    OpsAndHops,
}

impl Busy {
    /// The share of the time limit that the bound may take. It is the main bound of throughput, but only the second of
    /// makespan.
    fn share_of_time(self) -> f64 {
        match self {
            Self::Ops => 0.08,
            Self::OpsAndHops => 0.25,
        }
    }
}

/// Raises the bound, and offers the placements that it meets. Gives their assignments, which use only the first of any
/// twins, and may overflow.
pub(crate) fn balance(units: &Units, busy: Busy, progress: &mut Progress) -> Vec<Assignment> {
    let problem = without_limits(units.problem);
    let sets = &units.twins;
    let end = progress.work + progress.allowance(busy.share_of_time());
    // Twins have one weight, so the first of them can stand for all.
    let candidates = units.candidates.retain(|op, _, choice| {
        sets.iter().any(|set| set[0] == choice.device) && units.time(units.unit_of[op], choice.device).is_finite()
    });
    let mut weights: Vec<f64> = sets.iter().map(|set| 1.0 / units.paces[set[0]].min(SLOWEST_PACE)).collect();
    // For each answer so far, the load of each set of twins.
    let mut answers = Vec::<Vec<f64>>::new();
    let mut assignments = Vec::new();
    let mut bound = 0.0;
    while answers.len() < SOLVES_PER_WEIGHT * sets.len() && progress.work < end && !progress.is_settled() {
        let rates = mean_rates(&problem.machine, sets, &weights, busy);
        let options = progress.options_for_part(end - progress.work);
        let part = cheapest(&problem, &candidates, &rates, &options, progress);
        bound = part.bound.max(bound);
        progress.raise_bound(bound);
        let Some(placement) = part.placement else { break };

        let loads = placement.loads(&problem);
        let load = |device: DeviceId| match busy {
            Busy::Ops => loads[device].total() - loads[device].transfer,
            Busy::OpsAndHops => loads[device].total(),
        };
        answers.push(sets.iter().map(|set| load(set[0])).collect());
        assignments.push(units.assignment(&placement.choices));
        progress.offer(Placement::grouped(units.problem, placement.choices));

        // Better weights are those under which every answer so far has a mean above the bound.
        let plane = |loads: &Vec<f64>| Plane {
            base: 0.0,
            excess: loads.iter().zip(sets).map(|(load, set)| load - set.len() as f64 * bound).collect(),
        };
        let planes: Vec<Plane> = answers.iter().map(plane).collect();
        let peak = highest_point(&planes, &vec![0.0; sets.len()], &vec![1.0; sets.len()]);
        if peak.height <= LEAST_GAIN * bound {
            break;
        }
        weights = peak.multipliers;
    }
    assignments
}

fn without_limits(problem: &Problem) -> Problem {
    let mut problem = problem.clone();
    for device in problem.machine.devices.iter_mut() {
        device.memory = None;
        device.counts_activations = false;
        device.launch = 0.0;
        device.max_subgraphs = None;
    }
    problem
}

/// The rates at which a latency is the mean of the loads, with a weight for each set of twins.
fn mean_rates(machine: &Machine, sets: &[Vec<DeviceId>], weights: &[f64], busy: Busy) -> Rates {
    let total: f64 = sets.iter().zip(weights).map(|(set, weight)| set.len() as f64 * weight).sum();
    let mut shares = machine.per_device(0.0);
    for (set, weight) in sets.iter().zip(weights) {
        for &id in set {
            shares[id] = weight / total;
        }
    }
    let for_hop = |end: DeviceId| if busy == Busy::OpsAndHops && end != machine.host { shares[end] } else { 0.0 };
    Rates::new(machine, |id| shares[id], |from, to| for_hop(from) + for_hop(to))
}

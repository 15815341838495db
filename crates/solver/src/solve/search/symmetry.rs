//! Instances of a device that nothing tells apart.

use super::limits::can_overflow;
use crate::problem::{Choice, Device, DeviceId, Home, Problem};
use crate::solve::candidates::Candidates;

/// Whether two devices could trade all their ops at no change in cost.
pub(crate) fn are_twins(problem: &Problem, candidates: &Candidates, a: DeviceId, b: DeviceId) -> bool {
    let machine = &problem.machine;
    let figures =
        |id: DeviceId| Device { name: Default::default(), kind: Default::default(), ..machine.devices[id].clone() };
    let mut others = machine.devices.ids().filter(|&other| other != a && other != b);
    let is_linked_alike = others.all(|other| {
        machine.link(a, other) == machine.link(b, other) && machine.link(other, a) == machine.link(other, b)
    });
    let choices = |op, id: DeviceId| {
        candidates[op]
            .iter()
            .filter(move |choice| choice.device == id)
            .map(move |choice| Choice { device: a, ..*choice })
    };
    let kernels = |id: DeviceId| problem.kernels.iter().filter(move |each| each.device == id).map(|each| &each.parts);
    a != machine.host
        && b != machine.host
        && figures(a) == figures(b)
        && is_linked_alike
        && machine.link(a, b) == machine.link(b, a)
        && problem.tensors.iter().all(|tensor| tensor.home != Home::Device(a) && tensor.home != Home::Device(b))
        && problem.ops().all(|op| choices(op, a).eq(choices(op, b)))
        && kernels(a).eq(kernels(b))
}

/// Every device, in sets of twins.
pub(crate) fn twin_sets(problem: &Problem, candidates: &Candidates) -> Vec<Vec<DeviceId>> {
    let mut sets = Vec::<Vec<DeviceId>>::new();
    for id in problem.machine.devices.ids() {
        match sets.iter_mut().find(|set| are_twins(problem, candidates, set[0], id)) {
            Some(set) => set.push(id),
            None => sets.push(vec![id]),
        }
    }
    sets
}

/// Subgraphs run one after another, so a twin is of use only where the first is short of memory or of subgraphs.
/// Gives the candidates without the other twins, and the sets of twins that are of use.
pub(crate) fn reduce(problem: &Problem, candidates: &Candidates) -> (Candidates, Vec<Vec<DeviceId>>) {
    let devices = &problem.machine.devices;
    let sets = twin_sets(problem, candidates);
    let is_short =
        |set: &Vec<DeviceId>| devices[set[0]].max_subgraphs.is_some() || can_overflow(problem, candidates, set[0]);
    let (needed, spare): (Vec<_>, Vec<_>) = sets.into_iter().filter(|set| set.len() > 1).partition(is_short);
    (only_first_twins(candidates, &spare), needed)
}

/// The candidates without those on any device but the first of each of `sets`.
pub(crate) fn only_first_twins(candidates: &Candidates, sets: &[Vec<DeviceId>]) -> Candidates {
    if sets.is_empty() {
        return candidates.clone();
    }
    candidates.retain(|_, _, choice| sets.iter().all(|set| !set[1..].contains(&choice.device)))
}

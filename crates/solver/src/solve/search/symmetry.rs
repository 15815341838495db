//! Instances of a device that nothing tells apart.

use opplace_arena::IdVec;

use super::limits::can_overflow;
use crate::problem::{Choice, Device, DeviceId, Home, Problem};
use crate::solve::candidates::Candidates;
use crate::solve::device_set::DeviceSet;

/// Whether two devices could trade all their ops at no change in cost.
pub(crate) fn are_twins(problem: &Problem, candidates: &Candidates, a: DeviceId, b: DeviceId) -> bool {
    let has_like_choices = |op| {
        let on = |id: DeviceId| candidates[op].iter().filter(move |choice| choice.device == id);
        are_alike(on(a), on(b))
    };
    are_built_alike(problem, homes(problem), a, b) && problem.ops().all(has_like_choices)
}

/// Whether two lists of choices differ only in their devices.
fn are_alike<'a>(first: impl Iterator<Item = &'a Choice>, second: impl Iterator<Item = &'a Choice>) -> bool {
    let anywhere = |choice: &Choice| Choice { device: DeviceId::default(), ..*choice };
    first.map(anywhere).eq(second.map(anywhere))
}

/// The devices on which the caller keeps tensors.
fn homes(problem: &Problem) -> DeviceSet {
    let mut homes = DeviceSet::default();
    homes.insert(problem.machine.host);
    for tensor in &problem.tensors {
        if let Home::Device(id) = tensor.home {
            homes.insert(id);
        }
    }
    homes
}

/// Whether two devices are twins in all but the choices that ops have on them.
fn are_built_alike(problem: &Problem, homes: DeviceSet, a: DeviceId, b: DeviceId) -> bool {
    let machine = &problem.machine;
    let figures =
        |id: DeviceId| Device { name: Default::default(), kind: Default::default(), ..machine.devices[id].clone() };
    let mut others = machine.devices.ids().filter(|&other| other != a && other != b);
    let is_linked_alike = others.all(|other| {
        machine.link(a, other) == machine.link(b, other) && machine.link(other, a) == machine.link(other, b)
    });
    let kernels = |id: DeviceId| problem.kernels.iter().filter(move |each| each.device == id).map(|each| &each.parts);
    !homes.contains(a)
        && !homes.contains(b)
        && figures(a) == figures(b)
        && is_linked_alike
        && machine.link(a, b) == machine.link(b, a)
        && kernels(a).eq(kernels(b))
}

/// Every device, in sets of twins.
pub(crate) fn twin_sets(problem: &Problem, candidates: &Candidates) -> Vec<Vec<DeviceId>> {
    let homes = homes(problem);
    let mut sets = sorted_into_sets(problem.machine.devices.ids(), |a, b| are_built_alike(problem, homes, a, b));
    // One pass over the candidates then parts the sets further, however many devices there are.
    let mut on_device = problem.machine.per_device(&[][..]);
    for (_, choices) in candidates.0.entries() {
        if sets.len() == on_device.len() {
            break;
        }
        on_device.fill(&[]);
        for own in choices.chunk_by(|a, b| a.device == b.device) {
            on_device[own[0].device] = own;
        }
        let is_alike = |a: DeviceId, b: DeviceId| are_alike(on_device[a].iter(), on_device[b].iter());
        if !sets.iter().all(|set| set[1..].iter().all(|&id| is_alike(set[0], id))) {
            sets = sets.into_iter().flat_map(|set| sorted_into_sets(set, is_alike)).collect();
        }
    }
    sets.sort_unstable();
    sets
}

/// For each device, the place of its own among some sets that have them all.
pub(crate) fn set_of(sets: &[Vec<DeviceId>]) -> IdVec<DeviceId, usize> {
    let mut places = IdVec::filled(0, sets.iter().map(Vec::len).sum());
    for (place, set) in sets.iter().enumerate() {
        for &id in set {
            places[id] = place;
        }
    }
    places
}

fn sorted_into_sets(
    devices: impl IntoIterator<Item = DeviceId>,
    is_alike: impl Fn(DeviceId, DeviceId) -> bool,
) -> Vec<Vec<DeviceId>> {
    let mut sets = Vec::<Vec<DeviceId>>::new();
    for id in devices {
        match sets.iter_mut().find(|set| is_alike(set[0], id)) {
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
    let can_overflow = can_overflow(problem, candidates);
    let is_short = |set: &Vec<DeviceId>| devices[set[0]].max_subgraphs.is_some() || can_overflow[set[0]];
    let (needed, spare): (Vec<_>, Vec<_>) = sets.into_iter().filter(|set| set.len() > 1).partition(is_short);
    (only_first_twins(candidates, &spare), needed)
}

/// The candidates without those on any device but the first of each of `sets`.
pub(crate) fn only_first_twins(candidates: &Candidates, sets: &[Vec<DeviceId>]) -> Candidates {
    let mut others = DeviceSet::default();
    for &id in sets.iter().flat_map(|set| &set[1..]) {
        others.insert(id);
    }
    if others == DeviceSet::default() {
        return candidates.clone();
    }
    candidates.retain(|_, _, choice| !others.contains(choice.device))
}

//! Instances of a device that nothing tells apart.

use super::limits::can_overflow;
use crate::problem::{Choice, Device, DeviceId, Problem};
use crate::solve::candidates::Candidates;

/// Whether two devices could trade all their ops at no change in cost.
pub fn are_twins(problem: &Problem, candidates: &Candidates, a: DeviceId, b: DeviceId) -> bool {
    let machine = &problem.machine;
    let figures =
        |id: DeviceId| Device { name: Default::default(), kind: Default::default(), ..machine.devices[id].clone() };
    let others = machine.devices.ids().filter(|&other| other != a && other != b);
    let is_linked_alike = others.clone().all(|other| {
        machine.link(a, other) == machine.link(b, other) && machine.link(other, a) == machine.link(other, b)
    });
    let choices = |op, id: DeviceId| {
        candidates[op]
            .iter()
            .filter(move |choice| choice.device == id)
            .map(move |choice| Choice { device: a, ..*choice })
    };
    a != machine.host
        && b != machine.host
        && figures(a) == figures(b)
        && is_linked_alike
        && machine.link(a, b) == machine.link(b, a)
        && problem.ops().all(|op| choices(op, a).eq(choices(op, b)))
}

/// Subgraphs run one after another, so a twin is of use only where the first is short of memory or of subgraphs.
pub fn without_spare_twins(problem: &Problem, candidates: Candidates) -> Candidates {
    let devices = &problem.machine.devices;
    let is_spare = |id: DeviceId| {
        let first_twin =
            devices.ids().take_while(|&first| first < id).find(|&first| are_twins(problem, &candidates, first, id));
        first_twin
            .is_some_and(|first| devices[first].max_subgraphs.is_none() && !can_overflow(problem, &candidates, first))
    };
    let spare: Vec<DeviceId> = devices.ids().filter(|&id| is_spare(id)).collect();
    if spare.is_empty() { candidates } else { candidates.retain(|_, _, choice| !spare.contains(&choice.device)) }
}

//! The most bytes of tensors that are alive on each device at once, for the devices that count them.

use std::collections::BTreeMap;

use opplace_arena::IdVec;
use opplace_graph::ir::Module;
use opplace_solver::problem::DeviceId;

use super::trace::{Run, Trace};

/// Time is the position among the trace's runs.
pub fn peaks(module: &Module, trace: &Trace) -> IdVec<DeviceId, f64> {
    let mut stays = BTreeMap::<(DeviceId, usize), (usize, usize, f64)>::new();
    for &(tensor, user) in &trace.uses {
        let tensor = &trace.tensors[tensor];
        let (device, (first, last)) = match user {
            Some(run) => (trace.runs[run].place.device, holding(&trace.runs, run, trace.tensors[tensor.family].maker)),
            None => (trace.host, (trace.runs.len(), trace.runs.len())),
        };
        // An input is on the host from the start.
        let first = if device == trace.host && trace.tensors[tensor.family].maker.is_none() { 0 } else { first };
        let last = if user.is_none() && !tensor.is_output { 0 } else { last };
        let stay = stays.entry((device, tensor.family)).or_insert((first, last, 0.0));
        *stay = (stay.0.min(first), stay.1.max(last), stay.2.max(module[tensor.value].ty.bytes().unwrap_or(0.0)));
    }
    let mut events: Vec<_> = stays
        .iter()
        .flat_map(|(&(device, _), &(first, last, bytes))| [(device, first, bytes), (device, last + 1, -bytes)])
        .collect();
    events.sort_by(|a, b| (a.0, a.1).cmp(&(b.0, b.1)).then(a.2.total_cmp(&b.2)));
    let mut peaks = IdVec::filled(0.0, trace.devices.len());
    let mut alive = 0.0;
    for (device, _, change) in events {
        alive += change;
        peaks[device] = f64::max(peaks[device], alive);
    }
    peaks
}

/// An op in a body holds a tensor from outside for as long as the loop or branch runs.
fn holding(runs: &[Run], run: usize, maker: Option<usize>) -> (usize, usize) {
    let home = maker.and_then(|maker| runs[maker].place.body);
    let mut around = std::iter::successors(Some(run), |&inner| runs[inner].place.body.map(|(owner, _)| owner));
    around
        .find(|&outer| runs[outer].place.body == home)
        .map_or((runs[run].last, runs[run].last), |outer| (outer, runs[outer].last))
}

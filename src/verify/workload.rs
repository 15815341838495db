//! The rules that hold only for the programs of workload files.
//!
//! There an accelerator runs indivisible calls, every tensor passes through the host, and a training graph has a
//! backward half.

use foldhash::HashSet;
use opplace_graph::ir::{Op, keys};

use super::costs::{Router, Times};
use super::schedule::{Schedule, Turns};
use super::trace::Trace;
use super::{Findings, Rule, describe};

/// Whether what an op waits for decides the order of a pipeline's stages. Gradients flow against that order.
pub fn orders_stages(op: &Op) -> bool {
    !op.has(&keys::BACKWARD)
}

/// Checks that each accelerator is called only once.
pub fn check_single_calls(trace: &Trace, findings: &mut Findings) {
    let mut called = HashSet::default();
    for subgraph in &trace.subgraphs {
        let device = subgraph.place.device;
        if device != trace.host && !called.insert(device) {
            let function = describe(&findings.module[subgraph.function]);
            let message = format!("{function} is a second call of {}", trace.devices[device]);
            findings.add(Rule::Objective, subgraph.function, message);
        }
    }
}

/// A workload's latency. `None` if the program is no schedule.
///
/// A call is busy while it fetches its inputs from the host and hands its results back, once for each tensor. It waits
/// only for its inputs, and not for its device.
pub fn latency(router: Router, times: &Times, findings: &mut Findings) -> Option<f64> {
    let trace = router.trace;
    let mut schedule = Schedule::new(router, times, findings)?;
    let mut paid = HashSet::default();
    for read in &trace.reads {
        let Some(step) = read.step else { continue };
        let reader = schedule.tasks[step];
        let maker = trace.tensors[read.tensor].maker.map(|maker| schedule.tasks[maker]);
        if maker == Some(reader) {
            continue;
        }
        for call in [maker, Some(reader)].into_iter().flatten() {
            if paid.insert((read.tensor, call))
                && let Some(hop) = router.hop(read.tensor, trace.host, trace.subgraphs[call].place.device)
            {
                schedule.durations[call] += hop.time;
            }
        }
    }
    Some(schedule.replay(Turns::Overlapping, findings))
}

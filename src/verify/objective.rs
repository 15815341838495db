//! What a program costs under its objective, and rule 12: it keeps its schedule, the order of its stages, and its limit
//! on latency.

use opplace_arena::Lists;
use opplace_solver::problem::Goal;

use super::costs::{PRECISION, Router, Times};
use super::schedule::{self, Wait};
use super::trace::Trace;
use super::{Findings, Rule, workload};

/// NaN where the program has no cost under the goal, for which there is then a finding.
pub fn total(router: Router, times: &Times, goal: Goal, findings: &mut Findings) -> f64 {
    let machine = router.machine;
    let mut busy = times.spills.clone();
    for (busy, time) in busy.iter_mut().zip(&times.devices) {
        *busy += time;
    }
    let latency = busy.iter().sum::<f64>() + times.hops.iter().map(|hop| hop.time).sum::<f64>();
    if let Some(limit) = goal.max_latency()
        && latency > limit * (1.0 + PRECISION)
    {
        let message = format!("the program takes {} us, over its limit of {limit}", latency as f32);
        findings.add(Rule::Objective, findings.module.root, message);
    }
    match goal {
        Goal::Latency => latency,
        Goal::Makespan => schedule::makespan(router, times, findings).unwrap_or(f64::NAN),
        Goal::Calls { .. } => workload::latency(router, times, findings).unwrap_or(f64::NAN),
        Goal::Energy { .. } => {
            let mut energy = 0.0;
            for (id, device) in machine.devices.entries() {
                energy += device.power.unwrap_or(0.0) * busy[id];
            }
            for hop in &times.hops {
                let power = machine.link(hop.from, hop.to).and_then(|link| link.power);
                energy += power.unwrap_or(0.0) * hop.time;
            }
            energy
        }
        Goal::Throughput { .. } => {
            // A transfer keeps both of its ends busy, except for the host.
            for hop in &times.hops {
                for end in [hop.from, hop.to] {
                    if end != machine.host {
                        busy[end] += hop.time;
                    }
                }
            }
            busy.iter().copied().fold(0.0, f64::max)
        }
    }
}

/// Checks that each device holds one unbroken part of the graph, if the goal asks for that.
pub fn check_contiguous(trace: &Trace, goal: Goal, findings: &mut Findings) {
    match goal {
        Goal::Throughput { contiguous: true } => check_stages(trace, findings),
        Goal::Calls { contiguous: true } => workload::check_single_calls(trace, findings),
        _ => {}
    }
}

/// The devices of a pipeline can be put in an order in which none waits for a later one.
fn check_stages(trace: &Trace, findings: &mut Findings) {
    let module = findings.module;
    let mut waits = schedule::waits(trace);
    waits.retain(|wait| {
        trace.device_of(wait.before) != trace.device_of(wait.step)
            && workload::orders_stages(&module[trace.steps[wait.step].op])
    });
    let edges = waits.iter().map(|wait| (trace.device_of(wait.step), trace.device_of(wait.before)));
    // The order leaves out the devices that are in a cycle, or wait for one.
    let order = Lists::from_pairs(trace.devices.len(), edges).topological_order();
    let is_left_out = |step| !order.contains(&trace.device_of(step));
    if let Some(&Wait { before, step }) = waits.iter().rfind(|wait| is_left_out(wait.before) && is_left_out(wait.step))
    {
        let describe = |step: usize| {
            format!("{} on {}", module[trace.steps[step].op].describe(), trace.devices[trace.device_of(step)])
        };
        let message =
            format!("the devices form no line of stages, where {} waits for {}", describe(step), describe(before));
        findings.add(Rule::Objective, trace.steps[step].op, message);
    }
}

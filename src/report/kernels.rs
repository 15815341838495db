//! The kernels that a plan keeps whole, and those that it cuts through.

use foldhash::HashMap;
use opplace_graph::source::plural;
use opplace_solver::problem::{Kernel, OpIndex};
use serde::Serialize;

use super::names::shortened;
use crate::stages::Plan;

/// A kernel whose device has at least one of its ops.
#[derive(Serialize)]
pub struct PlacedKernel<'a> {
    ops: Vec<&'a str>,
    device: &'a str,
    /// Whether the device has them all, and so runs them as one.
    whole: bool,
    /// That of its ops on the device.
    cost: f64,
    /// The part of that which they take for want of the others.
    loss: f64,
}

fn in_use(plan: &Plan) -> impl Iterator<Item = &Kernel> {
    let choices = &plan.placement().choices;
    plan.problem().kernels.iter().filter(|kernel| kernel.ops().any(|op| choices[op].device == kernel.device))
}

pub fn placed_kernels(plan: &Plan) -> Vec<PlacedKernel<'_>> {
    let choices = &plan.placement().choices;
    let rates = plan.problem().rates();
    let mut kernels = Vec::new();
    for kernel in in_use(plan) {
        let there = kernel.ops().filter(|&op| choices[op].device == kernel.device);
        let rate = rates.devices[kernel.device];
        kernels.push(PlacedKernel {
            ops: kernel.ops().map(|op| plan.priced.op(op).name().as_str()).collect(),
            device: &plan.problem().machine.devices[kernel.device].name,
            whole: kernel.is_whole(choices),
            cost: rate * there.map(|op| plan.outlined.op_times[op]).sum::<f64>(),
            loss: rate * kernel.stranded(choices).fold(0.0, |sum, part| sum + part.loss),
        });
    }
    kernels
}

/// What the plan's cuts through kernels lose, if anything.
pub fn cut_kernels_note(plan: &Plan) -> Option<String> {
    let cut: Vec<PlacedKernel> = placed_kernels(plan).into_iter().filter(|kernel| kernel.loss > 0.0).collect();
    let first = cut.first()?.ops[0];
    let loss = plan.priced.units().cost(cut.iter().map(|kernel| kernel.loss).sum());
    Some(format!(
        "the plan cuts through {}, the first at `{first}`, and loses {loss} by that",
        plural(cut.len(), "kernel")
    ))
}

/// For each op that is part of a kernel of its device, a few words on that.
pub fn kernel_remarks(plan: &Plan) -> HashMap<OpIndex, String> {
    let choices = &plan.placement().choices;
    let rates = plan.problem().rates();
    let mut remarks = HashMap::default();
    for kernel in in_use(plan) {
        let others = |op: OpIndex| {
            let other = kernel.ops().find(|&other| other != op).unwrap_or(op);
            let more =
                if kernel.parts.len() > 2 { format!(" and {} more", kernel.parts.len() - 2) } else { String::new() };
            format!("`{}`{more}", shortened(plan.priced.op(other).name()))
        };
        if kernel.is_whole(choices) {
            remarks.extend(kernel.ops().map(|op| (op, format!("in one kernel with {}", others(op)))));
        }
        for part in kernel.stranded(choices).filter(|part| part.loss > 0.0) {
            let loss = plan.priced.units().cost(part.loss * rates.devices[kernel.device]);
            remarks.insert(part.op, format!("cut from its kernel with {}, which loses {loss}", others(part.op)));
        }
    }
    remarks
}

//! What a workload asks of a problem beyond the usual, and what it cannot express.

use opplace_graph::ir::{Module, keys};
use opplace_graph::source::{Diagnostic, Fallible, setting_to};
use opplace_solver::problem::{Device, OpIndex, Problem};

use crate::cost::{Annotation, CostModel};

/// Refuses a graph or a machine for which a workload's latency is not defined.
pub fn check_latency(program: &Module, cost_model: &CostModel) -> Fallible<()> {
    if let Some(op) = program.nested_ops(program.root).into_iter().find(|&op| program[op].has(&keys::BACKWARD)) {
        let error = program.error(op, "a workload's latency is for inference, and this is a backward node");
        return Err(error.help(format!("use `{}` for a training graph", setting_to("objective", "throughput"))));
    }
    let machine = &cost_model.machine;
    let has_other_terms = |device: &Device| {
        device.launch > 0.0 || device.spill.is_some() || device.counts_activations || device.max_subgraphs > Some(0)
    };
    let is_star = machine
        .links()
        .all(|(from, to, link)| [from, to].contains(&machine.host) && machine.link(to, from) == Some(link));
    if machine.devices.iter().any(has_other_terms) || !is_star || cost_model.kind(machine.host).instances.len() > 1 {
        return Err(program.source.error(
            "a workload's latency has no place for `launch`, `spill`, `max_subgraphs`, \
            `count_activations`, a count of cores, or links other than both ways to the host",
        ));
    }
    Ok(())
}

/// The ops of a training graph's gradient half, in order.
pub fn backward_ops(program: &Module, annotation: &Annotation) -> Vec<OpIndex> {
    annotation.ops.ids().filter(|&index| program[annotation.ops[index]].has(&keys::BACKWARD)).collect()
}

/// Says so if a bound holds only for some of the pipelines.
pub fn note_on_bound(problem: &Problem) -> Option<&'static str> {
    if !problem.goal.is_contiguous() || problem.unpaired_backward().is_empty() {
        return None;
    }
    Some(
        "the bound is for the pipelines in which backward nodes without a forward partner follow their edges in reverse",
    )
}

/// Refuses to write as a scenario a problem that would then mean something else.
pub fn check_fits_scenario(problem: &Problem) -> Fallible<()> {
    if problem.goal.counts_calls() || (problem.goal.is_contiguous() && !problem.backward.is_empty()) {
        let error = Diagnostic::new("a scenario cannot say what this objective means for a workload");
        return Err(error.help("write `.mlir`, or keep the workload file"));
    }
    Ok(())
}

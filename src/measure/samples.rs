//! Turns the times of a model's ops into the samples that rates are fitted to.

use opplace_solver::problem::OpIndex;

use super::cases::Cases;
use super::graph::Graph;
use super::times::OpTimes;
use crate::cost::fit::{KernelSample, Sample, Samples};
use crate::cost::{DeviceKind, facts_of, modes};

/// Adds a sample for each op that ran by itself, and for each kernel. `kind` is the device that was measured.
pub fn add_samples(samples: &mut Samples, graph: &Graph, kind: &DeviceKind, times: &OpTimes) {
    let priced = graph.priced;
    let cases = Cases::new();
    let untimed = |index: OpIndex| {
        let op = priced.annotation.ops[index];
        let modes = modes(&priced.program, op);
        let mode = modes.iter().copied().find(|mode| kind.allows(mode.inference_type)).unwrap_or(modes[0]);
        let is_weight = priced.annotation.weight_flags(&priced.program, op);
        let facts = facts_of(&priced.program, op, mode, &is_weight);
        Some(Sample {
            kind: facts.op.written_kind().clone(),
            dialect: facts.dialect().into(),
            class: facts.class,
            case: cases.of(&facts),
            inference_type: mode.inference_type,
            work: facts.work?,
            time: 0.0,
        })
    };
    for ops in times.groups(graph) {
        let runs = priced.problem().frequency(ops[0]);
        let Some(members) = ops.iter().copied().map(untimed).collect::<Option<Vec<Sample>>>() else { continue };
        if runs == 0.0 {
            continue;
        }
        let time = times.sum(ops.iter().copied()) / runs;
        let heavy: Vec<usize> = (0..ops.len()).filter(|&position| graph.is_heavy(ops[position])).collect();
        // What goes with one product comes nearly free, so the product alone is taken to cost as much.
        let main = if ops.len() == 1 { Some(0) } else { heavy.first().copied().filter(|_| heavy.len() == 1) };
        if let Some(main) = main {
            samples.ops.push(Sample { time, ..members[main].clone() });
        }
        if ops.len() > 1 {
            samples.kernels.push(KernelSample { members, time: main.is_none().then_some(time) });
        }
    }
}

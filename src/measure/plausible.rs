//! Refuses measurements that cannot be true. A cost model that was fitted to them would be sure of itself, and wrong.

use opplace_graph::ir::{Module, OpId, Scalar, keys};
use opplace_graph::ops::{Class, Operands, Work, class_of};
use opplace_graph::source::Fallible;
use opplace_solver::problem::OpIndex;

use super::attribution::Attribution;
use super::graph::Graph;
use super::profiles::HOST_PROVIDER;
use crate::cost::{show_rate, show_time};
use crate::formats::profile::Profile;

/// A run's nodes take at least this share of it, once the profiler's own microseconds are taken off.
const LEAST_SHARE_OF_A_RUN: f64 = 0.25;
const PROFILING_PER_RUN: f64 = 1000.0;
const PROFILING_PER_NODE: f64 = 50.0;

/// In flops for each microsecond. This is about the peak of the largest servers in f32, which no kernel keeps up.
const FASTEST_CPU: f64 = 20e6;
/// Matrix units are so many times quicker in narrower types.
const NARROW_GAIN: f64 = 10.0;
/// Profiles have whole microseconds, so a time may be nearly this much too short.
const RESOLUTION: f64 = 1.0;

/// Fails if the nodes' times leave out most of a run, as they do where a node only starts its kernel.
pub fn check_run_time(profile: &Profile) -> Fallible<()> {
    let Some(shortest) = profile.run_times.iter().copied().reduce(f64::min) else { return Ok(()) };
    let mut nodes = 0.0;
    let mut time = 0.0;
    for kernel in &profile.kernels {
        let per_run = kernel.runs / profile.run_times.len() as f64;
        nodes += per_run;
        time += per_run * kernel.median_time();
    }
    if time >= LEAST_SHARE_OF_A_RUN * (shortest - PROFILING_PER_RUN - PROFILING_PER_NODE * nodes) {
        return Ok(());
    }
    let message = format!(
        "its nodes take {} together, but a run takes {}, so these are not the times of their kernels",
        show_time(time),
        show_time(shortest)
    );
    Err(profile.file.error(message).help(
        "a GPU runs a kernel after its node has returned: on CUDA, profile with `CUDA_LAUNCH_BLOCKING=1`, and \
         otherwise calibrate with the timings of pieces",
    ))
}

/// Fails if no CPU could run an op in `time`.
pub fn check_cpu_time(profile: &Profile, program: &Module, id: OpId, time: f64) -> Fallible<()> {
    let op = &program[id];
    // The flops of other ops are rougher, and a runtime may skip some of them.
    if !matches!(class_of(&op.kind), Class::Conv | Class::Matmul) {
        return Ok(());
    }
    let Some(work) = Work::of(op, &Operands::of(program, id)).filter(|work| !work.is_guess) else { return Ok(()) };
    let is_f32 = program.operand_types(id).take(2).all(|ty| ty.scalar() == Some(Scalar::F32));
    let rate = work.flops / (time + RESOLUTION);
    if rate <= if is_f32 { FASTEST_CPU } else { NARROW_GAIN * FASTEST_CPU } {
        return Ok(());
    }
    let message = format!(
        "{} takes {} here, which is {}, and no CPU is that quick",
        op.describe(),
        show_time(time),
        show_rate(rate, "FLOP")
    );
    Err(profile
        .file
        .error(message)
        .help("check the unit of its times, and that the model has the sizes that were profiled"))
}

/// Fails for a profile of a quantized model that was taken without optimisations. Its ops then run in floats.
pub fn check_quantized(graph: &Graph, profile: &Profile, attribution: &Attribution) -> Fallible<()> {
    let priced = graph.priced;
    let is_quantized = |&op: &OpIndex| graph.is_heavy(op) && priced.op(op).has(&keys::ABSORBED);
    let Some(first) = priced.problem().ops().find(is_quantized) else { return Ok(()) };
    let is_as_written = |op: OpIndex| {
        let kernel = attribution.owners[op].map(|owner| &profile.kernels[owner]);
        kernel.is_some_and(|kernel| kernel.provider == HOST_PROVIDER && kernel.is_of_type(priced.op(op)))
    };
    if !priced.problem().ops().filter(is_quantized).all(is_as_written) {
        return Ok(());
    }
    let message = format!("{} is quantized, but here it and all like it ran in floats", priced.op(first).describe());
    Err(profile.file.error(message).help("only its optimisations make integer kernels, so profile with those left on"))
}

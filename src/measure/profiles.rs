//! Matches a profile's kernels to a model's ops.

use std::sync::Arc;

use opplace_graph::ir::{Module, OpId, keys};
use opplace_graph::source::{Diagnostic, Fallible, Severity, SourceFile, Text, plural};

use super::attribution::{Attribution, Role};
use super::graph::Graph;
use super::plausible::{check_cpu_time, check_quantized, check_run_time};
use super::samples::add_samples;
use super::times::OpTimes;
use crate::cost::DeviceKind;
use crate::cost::fit::Samples;
use crate::formats::profile::{Kernel, Key, Profile};

/// Below this share of a profile's time, the rates rest on too little.
const ENOUGH: f64 = 0.8;
/// Of so many kernels that go by name, one may contradict its op.
const NAMES_PER_MISMATCH: usize = 20;
pub const HOST_PROVIDER: &str = "CPUExecutionProvider";

/// How a profile's time divides. Each part is over all its runs.
pub struct Matched {
    pub device: Text,
    pub file: Arc<SourceFile>,
    pub ops: usize,
    pub total: f64,
    /// In ops, the folded ones included.
    pub matched: f64,
    /// In ops that only make weights or shapes, which a runtime that optimises does not run.
    pub folded: f64,
    /// In ops that fell back from the device to the CPU.
    pub fallen_back: f64,
}

impl Matched {
    pub fn share(&self, time: f64) -> f64 {
        if self.total > 0.0 { time / self.total } else { 0.0 }
    }

    pub(super) fn warnings(&self) -> Option<Diagnostic> {
        let share = self.share(self.matched + self.fallen_back);
        let message = format!(
            "only {:.1}% of this profile's time was matched to ops, so the rates for {} rest on little",
            100.0 * share,
            self.device
        );
        let help = "a back end that runs many ops as one node shows none of their times; the timings of pieces do";
        (share < ENOUGH).then(|| self.file.error(message).help(help).lowered_to(Severity::Warning))
    }
}

/// What a kernel of an op's name or position says against being that op.
fn contradiction(program: &Module, kernel: &Kernel, id: OpId) -> Option<String> {
    let op = &program[id];
    let own = if op.has(&keys::DYNAMIC) { None } else { program.result_types(id).find(|ty| !ty.is_none()) };
    if let (Some(own), Some(seen)) = (own, kernel.outputs.first())
        && own.elements().is_some()
    {
        // A runtime may change a tensor's layout, and give a fused kernel the name of one of its ops. So only the
        // number of elements has to agree.
        if own.elements() != seen.elements() {
            return Some(format!("{} gives a `{own}`, but there a `{seen}`", op.describe()));
        }
    } else if !kernel.is_of_type(op) {
        return Some(format!("{} is a `{}` there", op.describe(), kernel.op_type));
    }
    None
}

/// Refuses a profile that seems to be of another model.
fn check_model(graph: &Graph, profile: &Profile, attribution: &Attribution) -> Fallible<()> {
    let program = &graph.priced.program;
    let refuse = |evidence: &str| Err(profile.of_another_model(program, evidence));
    let ops = profile.ops(program);
    let pairs = profile.kernels.iter().zip(ops.iter().copied());
    let against = |(kernel, op): (&Kernel, Option<OpId>)| match (op, &kernel.key) {
        (Some(op), _) if kernel.fused.is_none() => contradiction(program, kernel, op),
        (None, Some(Key::Position(_))) => Some(format!("it has a `{}` where the model has no op", kernel.op_type)),
        _ => None,
    };
    let evidence = pairs.filter_map(against).collect::<Vec<_>>();
    // A runtime that pads a tensor may keep its op's name, so with names a few may disagree. Positions never do.
    let has_names = profile.kernels.iter().any(|kernel| matches!(kernel.key, Some(Key::Name(_))));
    let tolerance = if has_names { ops.iter().flatten().count() / NAMES_PER_MISMATCH } else { 0 };
    if evidence.len() > tolerance {
        return refuse(&evidence[0]);
    }
    let owners = &attribution.owners;
    let Some(first) = owners.ids().find(|&op| owners[op].is_some()) else {
        return refuse("none of its kernels is one of the model's ops");
    };
    // Each product of the entry function must have run, unless there is a kernel that may hide any number of them.
    let unknown = profile.kernels.iter().zip(&attribution.roles).filter(|(_, role)| **role == Role::Unknown);
    let unknown: Vec<&Kernel> = unknown.map(|(kernel, _)| kernel).collect();
    let scope_of = &graph.priced.problem().scope_of;
    let lacking =
        owners.ids().find(|&op| owners[op].is_none() && scope_of[op] == scope_of[first] && graph.is_heavy(op));
    if let Some(op) = lacking.filter(|_| unknown.iter().all(|kernel| is_of_delegate(kernel))) {
        let count = plural(profile.kernels.len(), "kernel");
        return refuse(&format!("it lacks {}, and has only {count}", graph.priced.op(op).describe()));
    }
    match unknown.iter().find(|kernel| is_of_delegate(kernel) && kernel.op_type.contains("GEMM")) {
        Some(kernel) => {
            refuse(&format!("it has more kernels such as `{}` than the model has products", kernel.op_type))
        }
        None => Ok(()),
    }
}

/// Whether it is one kernel within a delegate, and not the row of a whole one.
fn is_of_delegate(kernel: &Kernel) -> bool {
    kernel.key.is_none() && !kernel.op_type.contains("Delegate")
}

/// The times of the ops that ran on a device, and how the profile's time divides.
pub fn read_times(graph: &Graph, profile: &Profile, device: &Text, is_host: bool) -> (OpTimes, Matched) {
    times_of(graph, profile, &Attribution::of(graph, profile), device, is_host)
}

fn times_of(
    graph: &Graph,
    profile: &Profile,
    attribution: &Attribution,
    device: &Text,
    is_host: bool,
) -> (OpTimes, Matched) {
    let is_mixed = !is_host && profile.kernels.iter().any(|kernel| kernel.provider != HOST_PROVIDER);
    let is_on_device = |kernel: &Kernel| !is_mixed || kernel.provider != HOST_PROVIDER;
    let times = attribution.times(graph, profile, is_on_device);
    let mut matched = Matched {
        device: device.clone(),
        file: profile.file.clone(),
        ops: graph.guesses.ids().filter(|&op| times.get(op).is_some()).count(),
        total: 0.0,
        matched: 0.0,
        folded: 0.0,
        fallen_back: 0.0,
    };
    for (kernel, role) in profile.kernels.iter().zip(&attribution.roles) {
        let time = kernel.runs * kernel.median_time();
        match role {
            Role::Encloses => continue,
            _ if !is_on_device(kernel) => matched.fallen_back += time,
            Role::Owner | Role::Serves(_) => matched.matched += time,
            Role::Folded => {
                matched.matched += time;
                matched.folded += time;
            }
            Role::Unknown => {}
        }
        matched.total += time;
    }
    (times, matched)
}

/// Each op's median over all of a device's profiles. Those that differ in what they fuse count as separate samples.
pub fn samples<'p>(
    graph: &Graph,
    kind: &DeviceKind,
    profiles: impl Iterator<Item = &'p Profile>,
) -> Fallible<(Samples, Vec<Matched>)> {
    let is_host = kind.instances.contains(&graph.priced.cost_model.machine.host);
    let mut all_matched = Vec::new();
    let mut alike: Vec<Vec<OpTimes>> = Vec::new();
    for profile in profiles {
        let attribution = Attribution::of(graph, profile);
        check_model(graph, profile, &attribution)?;
        check_run_time(profile)?;
        check_quantized(graph, profile, &attribution)?;
        for (op, owner) in attribution.owners.entries() {
            // LiteRT names no provider.
            if let Some(kernel) = owner.map(|owner| &profile.kernels[owner])
                && (kernel.provider == HOST_PROVIDER || is_host && kernel.provider.is_empty())
            {
                let time = kernel.median_time();
                check_cpu_time(profile, &graph.priced.program, graph.priced.annotation.ops[op], time)?;
            }
        }
        let (times, matched) = times_of(graph, profile, &attribution, &kind.name, is_host);
        all_matched.push(matched);
        match alike.iter_mut().find(|others| others[0].has_kernels_of(&times)) {
            Some(others) => others.push(times),
            None => alike.push(vec![times]),
        }
    }
    let mut samples = Samples::default();
    for times in alike {
        add_samples(&mut samples, graph, kind, &OpTimes::median_of(&times));
    }
    Ok((samples, all_matched))
}

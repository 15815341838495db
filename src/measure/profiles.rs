//! Matches a profile's kernels to a model's ops.

use std::sync::Arc;

use foldhash::HashMap;
use opplace_graph::ir::{Attribute, Module, OpId, keys};
use opplace_graph::ops::{Class, class_of};
use opplace_graph::source::{Diagnostic, Fallible, Severity, SourceFile, Text, plural};

use super::plausible::{check_cpu_time, check_run_time};
use crate::cost::fit::{Sample, median};
use crate::cost::{DeviceKind, Subject, modes};
use crate::formats::profile::{Kernel, Key, Profile};
use crate::stages::Priced;

/// Below this share of a profile's time, the rates rest on too little.
const ENOUGH: f64 = 0.8;
/// Of so many kernels that go by name, one may contradict its op.
const NAMES_PER_MISMATCH: usize = 20;
const HOST_PROVIDER: &str = "CPUExecutionProvider";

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
        let help =
            "a runtime renames the ops that it fuses: profile without graph optimisations, or without the delegate";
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

/// Refuses a profile that seems to be of another model. `ops` has the op of each of its kernels.
fn check_model(priced: &Priced, profile: &Profile, ops: &[Option<OpId>]) -> Fallible<()> {
    let program = &priced.program;
    let refuse = |evidence: &str| Err(profile.of_another_model(program, evidence));
    let pairs = profile.kernels.iter().zip(ops.iter().copied());
    let against = |(kernel, op): (&Kernel, Option<OpId>)| match (op, &kernel.key) {
        (Some(op), _) => contradiction(program, kernel, op),
        (None, Some(Key::Position(_))) => Some(format!("it has a `{}` where the model has no op", kernel.op_type)),
        _ => None,
    };
    let evidence = pairs.filter_map(against).collect::<Vec<_>>();
    let named = ops.iter().flatten().count();
    // A runtime that pads a tensor may keep its op's name, so with names a few may disagree. Positions never do.
    let tolerance = if profile.kernels.iter().any(|kernel| matches!(kernel.key, Some(Key::Name(_)))) {
        named / NAMES_PER_MISMATCH
    } else {
        0
    };
    if evidence.len() > tolerance {
        return refuse(&evidence[0]);
    } else if named == 0 {
        return refuse("none of its kernels is one of the model's ops, though a delegate's own never are");
    }
    // Where nothing was fused, every heavy op of the entry function must have run.
    let annotation = &priced.annotation;
    let mut is_timed = program.per_op(false);
    for &op in ops.iter().flatten() {
        is_timed[op] = true;
    }
    let entry =
        annotation.ops.entries().find(|(_, op)| is_timed[**op]).map(|(index, _)| annotation.problem.scope_of[index]);
    let mut own = annotation.ops.entries().filter(|(index, _)| Some(annotation.problem.scope_of[*index]) == entry);
    match own.find(|(_, op)| !is_timed[**op] && matches!(class_of(&program[**op].kind), Class::Conv | Class::Matmul)) {
        Some((_, &op)) if named == ops.len() => {
            refuse(&format!("it lacks {}, and has only {}", program[op].describe(), plural(named, "op")))
        }
        _ => Ok(()),
    }
}

/// Each op's median over all of a device's profiles.
pub fn samples<'p>(
    priced: &Priced,
    kind: &DeviceKind,
    profiles: impl Iterator<Item = &'p Profile>,
) -> Fallible<(Vec<Sample>, Vec<Matched>)> {
    let program = &priced.program;
    let annotation = &priced.annotation;
    let mut is_placed = program.per_op(false);
    for &op in &annotation.ops {
        is_placed[op] = true;
    }
    let absorbed = |op: OpId| {
        program[op].get(&keys::ABSORBED).into_iter().flat_map(Attribute::items).filter_map(Attribute::as_text)
    };
    let mut absorbed_times: HashMap<&Text, Vec<f64>> =
        annotation.ops.iter().flat_map(|&op| absorbed(op)).map(|name| (name, Vec::new())).collect();
    let mut times = program.per_op(Vec::new());
    let mut all_matched = Vec::new();
    for profile in profiles {
        let ops = profile.ops(program);
        check_model(priced, profile, &ops)?;
        check_run_time(profile)?;
        let is_host = kind.instances.contains(&priced.cost_model.machine.host);
        let is_mixed = !is_host && profile.kernels.iter().any(|kernel| kernel.provider != HOST_PROVIDER);
        let mut matched = Matched {
            device: kind.name.clone(),
            file: profile.file.clone(),
            ops: 0,
            total: 0.0,
            matched: 0.0,
            folded: 0.0,
            fallen_back: 0.0,
        };
        for (kernel, op) in profile.kernels.iter().zip(ops) {
            let op = op.filter(|&op| kernel.is_of_type(&program[op]) && contradiction(program, kernel, op).is_none());
            // The time of a loop or a branch is that of the ops within it.
            if op.is_some_and(|op| class_of(&program[op].kind) == Class::Control) {
                continue;
            }
            let time = kernel.runs * median(&mut kernel.times.clone());
            matched.total += time;
            let part = if let Some(Key::Name(name)) = &kernel.key { absorbed_times.get_mut(name) } else { None };
            match (op, part) {
                _ if is_mixed && kernel.provider == HOST_PROVIDER => {
                    matched.fallen_back += time;
                    continue;
                }
                (Some(op), _) if is_placed[op] => {
                    // LiteRT names no provider.
                    if kernel.provider == HOST_PROVIDER || is_host && kernel.provider.is_empty() {
                        check_cpu_time(profile, program, op, median(&mut kernel.times.clone()))?;
                    }
                    times[op].extend(&kernel.times);
                    matched.ops += 1;
                }
                (Some(_), _) => matched.folded += time,
                (None, Some(part)) => part.extend(&kernel.times),
                (None, None) => continue,
            }
            matched.matched += time;
        }
        all_matched.push(matched);
    }
    let mut sample = |op: OpId| {
        let modes = modes(program, op);
        let is_weight = annotation.weight_flags(program, op);
        let mode = modes.iter().copied().find(|mode| kind.allows(mode.inference_type)).unwrap_or(modes[0]);
        let (class, work) =
            Subject::new(program, op, &modes, mode, &is_weight).class_and_work().filter(|_| !times[op].is_empty())?;
        let parts: f64 = absorbed(op)
            .filter(|name| !absorbed_times[name].is_empty())
            .map(|name| median(&mut absorbed_times[name].clone()))
            .sum();
        Some(Sample {
            kind: program[op].written_kind().clone(),
            class,
            inference_type: mode.inference_type,
            work,
            time: median(&mut times[op]) + parts,
        })
    };
    Ok((annotation.ops.iter().filter_map(|&op| sample(op)).collect(), all_matched))
}

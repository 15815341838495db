//! What TensorFlow's launches, clusters and replicates must keep: rules 8, 10 and 11, and rules 1 and 3 within them.

use foldhash::HashSet;
use opplace_graph::dialects::tf::{self, Replicate};
use opplace_graph::ir::{Module, OpId, Symbols, keys};
use opplace_graph::ops::{is_constant, is_terminator};
use opplace_graph::source::{Diagnostic, Span};

use super::{Findings, Rule, Terms};
use crate::cost::{DeviceKind, refusal_at_any_size};
use crate::device::{CORE_ALIAS, Cluster, DeviceName, Devices, FullName, HOST_ALIAS, host_of};

pub fn check(symbols: &Symbols, terms: &Terms, findings: &mut Findings) {
    let module = findings.module;
    let clusters: Vec<Cluster> =
        Cluster::all(module).into_iter().filter(|cluster| cluster.is_for_tpu(module)).collect();
    // These ops may keep their markers, because a later pass is to move them to the host.
    let mut awaiting = HashSet::default();
    for cluster in clusters.iter().filter(|cluster| module[cluster.op].kind != tf::METADATA) {
        check_members(cluster.op, symbols, terms, findings);
        if module[module.root].has(&keys::AWAITS_EXTRACTION) {
            awaiting.extend(module.nested_ops(cluster.op));
        }
    }
    module.walk(module.root, &mut |id| {
        let op = &module[id];
        if tf::is_marked(op) && !awaiting.contains(&id) {
            findings.add(Rule::Markers, id, format!("{} still has `{}`", op.describe(), tf::HOST_MARKER));
        }
        if op.kind == tf::REPLICATE {
            if let Err(fault) = Replicate::of(module, id) {
                report(findings, Rule::Replicate, id, &fault);
            }
        } else if op.kind == tf::LAUNCH {
            check_launch(id, terms.host, findings);
        }
    });
    match Devices::of(module) {
        Ok(devices) if devices.0.is_empty() => {}
        Ok(devices) => {
            for cluster in clusters {
                check_assignment(cluster, &devices, findings);
            }
        }
        Err(fault) => report(findings, Rule::Assignment, module.root, &fault),
    }
}

fn report(findings: &mut Findings, rule: Rule, op: OpId, fault: &Diagnostic) {
    findings.add(rule, op, fault.message().into());
}

fn check_launch(launch: OpId, host: &str, findings: &mut Findings) {
    let module = findings.module;
    let device = |op: OpId| module[op].stated(&tf::DEVICE).filter(|name| !DeviceName::parse(name).kind.is_empty());
    let Some(around) = device(launch) else { return };
    let outer = DeviceName::parse(around);
    if DeviceName::parse(host).covers(outer) {
        return;
    }
    for &op in module[launch].blocks().flat_map(|block| &module[block].ops) {
        let inner = DeviceName::parse(device(op).unwrap_or(around));
        if !outer.covers(inner) && !inner.covers(outer) {
            let message = format!(
                "a launch on {around} encloses {} on another device, but only the host may",
                module[op].describe()
            );
            findings.add(Rule::HostCalls, op, message);
        }
    }
}

/// All that a cluster runs, but for what is marked for the host, must suit a TPU.
fn check_members(cluster: OpId, symbols: &Symbols, terms: &Terms, findings: &mut Findings) {
    let module = findings.module;
    let tpu = terms.model.and_then(|model| model.kind_named("TPU"));
    let mut pending = vec![cluster];
    let mut seen = HashSet::default();
    while let Some(id) = pending.pop() {
        let op = &module[id];
        if tf::is_marked(op) || !seen.insert(id) {
            continue;
        }
        pending.extend(op.blocks().flat_map(|block| &module[block].ops));
        pending.extend(tf::functions_run(op).filter_map(|name| symbols.get(name)));
        if op.kind == tf::LAUNCH
            && let Some(device) = op.stated(&tf::DEVICE)
            && !DeviceName::parse(device).kind.eq_ignore_ascii_case("TPU")
        {
            let message = format!("a cluster encloses a launch on {device}, but only the host may");
            findings.add(Rule::HostCalls, id, message);
        } else if let Some((span, reason)) = refusal(module, id, tpu) {
            let message = format!("{} cannot run in a TPU cluster: {reason}", op.describe());
            let finding = findings.add(Rule::Support, id, message);
            if tpu.is_some() {
                finding.cause = Some((span, "this decides it".into()));
            }
        }
    }
}

/// Why a member of a cluster cannot run on a TPU, by the cost model if that has one.
fn refusal(module: &Module, id: OpId, tpu: Option<&DeviceKind>) -> Option<(Span, String)> {
    let op = &module[id];
    if tf::name_of(op).is_none() || is_terminator(op) || is_constant(op) {
        return None;
    }
    match tpu {
        Some(tpu) => match refusal_at_any_size(module, id, tpu) {
            Ok(refusal) => refusal,
            Err(fault) => Some((module.span(id), fault.message().into())),
        },
        None if op.kind != tf::ASSERT && module.types(id).any(tf::holds_strings) => {
            Some((module.span(id), "a TPU has no strings".into()))
        }
        None => None,
    }
}

/// A replicate's aliases must stand for the devices that its cluster is assigned.
fn check_assignment(cluster: Cluster, devices: &Devices, findings: &mut Findings) {
    let module = findings.module;
    let assignment = match cluster.assignment(module, devices) {
        Ok(assignment) => assignment,
        Err(fault) => return report(findings, Rule::Assignment, cluster.op, &fault),
    };
    let Some(replicate) = cluster.replicate else { return };
    for (replica, cores) in assignment.replicas.iter().enumerate() {
        for (core, &tpu) in cores.iter().enumerate() {
            for (alias, assigned) in
                [(format!("{CORE_ALIAS}_{core}"), tpu), (format!("{HOST_ALIAS}_{core}"), host_of(tpu))]
            {
                if let Some(stated) = Replicate::device(&module[replicate], &alias, replica)
                    && FullName::parse(stated) != Some(assigned)
                {
                    let message = format!(
                        "`{alias}` of replica {replica} is `{stated}`, but its cluster is assigned `{assigned}`"
                    );
                    findings.add(Rule::Assignment, replicate, message);
                }
            }
        }
    }
}

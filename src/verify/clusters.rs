//! What TensorFlow's launches, clusters and replicates must keep: rules 8, 10 and 11, and rules 1 and 3 within them.

use foldhash::HashSet;
use opplace_graph::dialects::tf::{self, Replicate};
use opplace_graph::ir::{OpId, Symbols, keys};
use opplace_graph::ops::{is_constant, is_terminator, named_functions};
use opplace_graph::source::Fallible;

use super::{Findings, Rule, Terms};
use crate::cost::refusal_at_any_size;
use crate::device::{CORE_ALIAS, Cluster, DeviceName, Devices, FullName, HOST_ALIAS, host_of};

pub fn check(symbols: &Symbols, terms: &Terms, findings: &mut Findings) {
    let module = findings.module;
    let clusters: Vec<Cluster> =
        Cluster::all(module).into_iter().filter(|cluster| cluster.is_for_tpu(module)).collect();
    let mut awaiting = HashSet::default();
    for cluster in clusters.iter().filter(|cluster| module[cluster.op].kind != tf::METADATA) {
        check_members(cluster.op, symbols, terms, findings);
        awaiting.extend(
            module[module.root]
                .has(&keys::AWAITS_EXTRACTION)
                .then(|| module.nested_ops(cluster.op))
                .into_iter()
                .flatten(),
        );
    }
    module.walk(module.root, &mut |id| {
        let op = &module[id];
        if tf::is_marked(op) && !awaiting.contains(&id) {
            findings.add(Rule::Markers, id, format!("{} still has `{}`", op.describe(), tf::HOST_MARKER));
        }
        if op.kind == tf::REPLICATE {
            report(findings, Rule::Replicate, id, Replicate::of(module, id).map(drop));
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
        Err(fault) => report(findings, Rule::Assignment, module.root, Err(fault)),
    }
}

fn report(findings: &mut Findings, rule: Rule, op: OpId, outcome: Fallible<()>) {
    if let Err(fault) = outcome {
        findings.add(rule, op, fault.message().into());
    }
}

fn check_launch(launch: OpId, host: &str, findings: &mut Findings) {
    let module = findings.module;
    let device = |op: OpId| module[op].stated(&tf::DEVICE).filter(|name| !DeviceName::parse(name).kind.is_empty());
    let Some(around) = device(launch).filter(|name| !DeviceName::parse(host).covers(DeviceName::parse(name))) else {
        return;
    };
    for &op in module[launch].blocks().flat_map(|block| &module[block].ops) {
        let [outer, inner] = [Some(around), device(op)].map(|name| DeviceName::parse(name.unwrap_or(around)));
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
        // This function only tells the compiler what the host's results look like.
        let callees =
            named_functions(op).filter(|_| !op.has("shape_inference_graph")).filter_map(|name| symbols.get(name));
        pending.extend(op.blocks().flat_map(|block| &module[block].ops).chain(callees));
        let device = op
            .stated(&tf::DEVICE)
            .filter(|name| op.kind == tf::LAUNCH && !DeviceName::parse(name).kind.eq_ignore_ascii_case("TPU"));
        if let Some(device) = device {
            findings.add(
                Rule::HostCalls,
                id,
                format!("a cluster encloses a launch on {device}, but only the host may"),
            );
        } else if tf::name_of(op).is_some() && !is_terminator(op) && !is_constant(op) {
            let refusal = match tpu.map(|tpu| refusal_at_any_size(module, id, tpu)) {
                Some(refusal) => refusal.unwrap_or_else(|fault| Some((module.span(id), fault.message().into()))),
                None if op.kind == "tf.Assert" => None,
                None => {
                    module.types(id).any(tf::holds_strings).then(|| (module.span(id), "a TPU has no strings".into()))
                }
            };
            if let Some((span, reason)) = refusal {
                let finding =
                    findings.add(Rule::Support, id, format!("{} cannot run in a TPU cluster: {reason}", op.describe()));
                finding.cause = tpu.map(|_| (span, "this decides it".into()));
            }
        }
    }
}

/// A replicate's aliases must stand for the devices that its cluster is assigned.
fn check_assignment(cluster: Cluster, devices: &Devices, findings: &mut Findings) {
    let module = findings.module;
    let assignment = match cluster.assignment(module, devices) {
        Ok(assignment) => assignment,
        Err(fault) => return report(findings, Rule::Assignment, cluster.op, Err(fault)),
    };
    let Some(replicate) = cluster.replicate else { return };
    for (replica, cores) in assignment.replicas.iter().enumerate() {
        for (core, &tpu) in cores.iter().enumerate() {
            for (alias, assigned) in
                [(format!("{CORE_ALIAS}_{core}"), tpu), (format!("{HOST_ALIAS}_{core}"), host_of(tpu))]
            {
                let stated = Replicate::device(&module[replicate], &alias, replica);
                if let Some(stated) = stated.filter(|stated| FullName::parse(stated) != Some(assigned)) {
                    let message = format!(
                        "`{alias}` of replica {replica} is `{stated}`, but its cluster is assigned `{assigned}`"
                    );
                    findings.add(Rule::Assignment, replicate, message);
                }
            }
        }
    }
}

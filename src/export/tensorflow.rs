//! Writes a placement as TensorFlow expects it: a `device` on each op, and for a TPU, clusters with host markers.

use foldhash::HashMap;
use opplace_arena::IdVec;
use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, Module, OpId, Type, keys};
use opplace_graph::mlir::{self, PrintOptions};
use opplace_graph::ops::{BOUNDARY, roots};
use opplace_graph::rewrite::{Replacement, replace_ops};
use opplace_graph::source::{Error, Fallible, Text};
use opplace_solver::problem::{DeviceId, Goal, Machine, OpIndex, Placement};

use super::{ExportOptions, Form};
use crate::cost::{Annotation, Constraints};
use crate::device::{CORE_ALIAS, Cluster, Devices, FullName, Topology};
use crate::outline::{self, Weights};
use crate::stages::{Plan, refuse_findings};
use crate::tensorflow::{Wishes, assume_devices, form_clusters, kind_and_instance};
use crate::verify::{Terms, verify};

pub const FORM: Form = Form { name: "tf", gloss: Some("as TensorFlow expects it"), extension: "mlir", write };

fn write(plan: &Plan, _options: ExportOptions) -> Result<String, Error> {
    let priced = &plan.priced;
    let program = for_tensorflow(Module::clone(&priced.program), &priced.annotation, plan.placement(), &priced.wishes)?;
    let terms = Terms {
        model: Some(&priced.cost_model),
        host: priced.host_name(),
        goal: Goal::Latency,
        is_workload: false,
        runtime: None,
        constraints: &Constraints::default(),
        residents: &[],
        cost: None,
        original: None,
    };
    refuse_findings("this placement has no form that TensorFlow would accept", &verify(&program, &terms))?;
    // TensorFlow is to run this, so it always keeps its weights.
    Ok(mlir::print(&program, PrintOptions::placed(true)))
}

/// `module` is a copy of the program that was annotated.
fn for_tensorflow(
    mut module: Module,
    annotation: &Annotation,
    placement: &Placement,
    wishes: &Wishes,
) -> Fallible<Module> {
    let problem = &annotation.problem;
    let machine = &annotation.problem.machine;
    if let Some(&op) =
        annotation.ops.iter().find(|&&op| tf::name_of(&module[op]).is_none() && module[op].kind != BOUNDARY)
    {
        return Err(module
            .error(op, format!("only `tf` ops can be written for TensorFlow, and {} is none", module[op].describe())));
    }
    assume_devices(&mut module, machine);
    // Inner ops come after their parents, so going backwards settles each op before its parent.
    let mut is_mixed = IdVec::<OpIndex, bool>::filled(false, problem.op_count());
    for (op, parent) in problem.ops().rev().filter_map(|op| Some((op, problem.parent(op)?))) {
        is_mixed[parent] |= is_mixed[op] || placement.choices[op].device != placement.choices[parent].device;
    }
    let names = full_names(&module, machine, placement)?;
    let weights = Weights::new(&module, &annotation.folded);
    let has_clusters = !Cluster::all(&module).is_empty();
    let mut writer = Writer { module, annotation, placement, wishes, names, is_mixed, clusters: 0 };

    let running = outline::running_order(annotation, placement);
    for scope in problem.scopes.ids().rev() {
        let ops = &running[scope];
        let block = annotation.bodies[scope].block;
        let mut all = outline::others(&writer.module, block, ops.iter().map(|&op| annotation.ops[op]));
        let end = all.pop();
        let mut subgraphs = Vec::new();
        for own in ops.chunk_by(|&a, &b| placement.subgraph_of[a] == placement.subgraph_of[b]) {
            let ops = weights.with_copies(&mut writer.module, own.iter().map(|&op| annotation.ops[op]));
            subgraphs.push(Subgraph { device: placement.choices[own[0]].device, own, ops });
        }
        let parent = problem.scopes[scope].parent;
        let is_compiled = parent.is_some_and(|parent| writer.is_tpu(placement.choices[parent].device));
        if has_clusters {
            for subgraph in &subgraphs {
                writer.keep_clusters(subgraph, parent)?;
            }
        } else if !is_compiled {
            all.extend(writer.make_clusters(&subgraphs)?);
        }
        all.extend(subgraphs.into_iter().flat_map(|subgraph| subgraph.ops));
        if let Some(end) = end {
            all.push(end);
        }
        writer.module[block].ops = all;
    }
    weights.drop_unused(&mut writer.module);
    writer.finish()
}

/// The name of each device that the placement uses.
fn full_names(module: &Module, machine: &Machine, placement: &Placement) -> Fallible<HashMap<DeviceId, Text>> {
    let listed = Devices::of(module)?;
    let name = |device: DeviceId| {
        let (kind, instance) = kind_and_instance(machine, device);
        let own = &machine.devices[device].name;
        let name = listed.of_kind(&kind).nth(instance).map(|name| (device, name.to_string().into()));
        name.ok_or_else(|| {
            module.error(module.root, format!("the placement uses {own}, which the module's `tf.devices` lacks"))
        })
    };
    placement.subgraphs.iter().map(|subgraph| name(subgraph.target.0)).collect()
}

struct Subgraph<'a> {
    device: DeviceId,
    /// The placed ops.
    own: &'a [OpIndex],
    /// Its copies of weights, and then its own ops.
    ops: Vec<OpId>,
}

struct Writer<'a> {
    module: Module,
    annotation: &'a Annotation,
    placement: &'a Placement,
    wishes: &'a Wishes,
    names: HashMap<DeviceId, Text>,
    /// Whether an op's bodies have ops on other devices than its own.
    is_mixed: IdVec<OpIndex, bool>,
    /// How many clusters have been made.
    clusters: usize,
}

impl Writer<'_> {
    fn is_tpu(&self, device: DeviceId) -> bool {
        FullName::has_kind(&self.names[&device], "TPU")
    }

    /// Writes an op's device. A CPU keeps the name that the input gave it, and a variable that is only read gets none.
    fn set_device(&mut self, op: OpId, device: DeviceId) {
        let name = &self.names[&device];
        let holds = |own: &&Text| {
            FullName::parse(own).is_some_and(|own| own.kind == Some("CPU") && FullName::has_kind(name, "CPU"))
        };
        let name = self.wishes.devices.get(&op).filter(holds).unwrap_or(name).clone();
        if !self.module[op].has(&keys::FROZEN) {
            self.module[op].set(tf::DEVICE, Attribute::String(name));
        }
    }

    /// For an input that has clusters: marks their members that are on the host, and gives other ops their devices.
    fn keep_clusters(&mut self, subgraph: &Subgraph, parent: Option<OpIndex>) -> Fallible<()> {
        let is_member = |op: OpIndex| self.wishes.members.contains(&self.annotation.ops[op]);
        let is_nested = parent.is_some_and(is_member);
        let copies = subgraph.ops.len() - subgraph.own.len();
        // A body that runs wholly where its loop or branch does needs no marks of its own.
        if parent.is_some_and(|parent| is_nested && !self.is_mixed[parent]) {
            return Ok(());
        }
        for (position, &op) in subgraph.ops.iter().enumerate() {
            let own = position.checked_sub(copies).map(|position| subgraph.own[position]);
            let core = self.wishes.devices.get(&op).filter(|name| FullName::has_kind(name, CORE_ALIAS));
            // A copy of a weight is in a cluster if its body is, or if it is marked as one of a cluster's.
            let is_in_cluster = match own {
                Some(_) => self.wishes.members.contains(&op),
                None => is_nested || tf::cluster_name(&self.module[op]).is_some(),
            };
            if !is_in_cluster {
                if own.is_some() && self.module[op].kind != tf::METADATA {
                    self.set_device(op, subgraph.device);
                }
            } else if own.is_some_and(|own| self.is_mixed[own]) {
                if ![tf::IF, tf::WHILE].contains(&self.module[op].kind) {
                    let message =
                        format!("TensorFlow cannot run only a part of {} on the host", self.module[op].describe());
                    return Err(self.module.error(op, message).help("pin it to the TPU, or give it the host marker"));
                }
            } else if !self.is_tpu(subgraph.device) {
                self.module[op].set(
                    tf::HOST_MARKER,
                    Attribute::String(self.wishes.markers.get(&op).cloned().unwrap_or("host".into())),
                );
            } else if let Some(core) = core {
                self.module[op].set(tf::DEVICE, Attribute::String(core.clone()));
            }
        }
        Ok(())
    }

    /// Whether TensorFlow can run a subgraph on the host while a cluster waits for it.
    fn fits_between(&self, subgraph: &Subgraph) -> bool {
        let is_plain = |ty: &Type| !tf::is_variant(ty) && !ty.is_resource() && ty.static_shape().is_some();
        let fits =
            |&op: &OpIndex| !self.is_mixed[op] && self.module.result_types(self.annotation.ops[op]).all(is_plain);
        subgraph.device == self.annotation.problem.machine.host && subgraph.own.iter().all(fits)
    }

    /// How many of `subgraphs`, from the first on, make one cluster. That reaches to the last subgraph on the same TPU
    /// with nothing before it but that TPU's work and host work that fits between. It is 0 if the first is on no TPU.
    fn cluster_length(&self, subgraphs: &[Subgraph]) -> usize {
        let tpu = subgraphs[0].device;
        if !self.is_tpu(tpu) {
            return 0;
        }
        let mut length = 0;
        for (position, subgraph) in subgraphs.iter().enumerate() {
            if subgraph.device == tpu {
                length = position + 1;
            } else if !self.fits_between(subgraph) {
                break;
            }
        }
        length
    }

    /// For an input without clusters: makes the TPUs' ops members of new ones, and gives those clusters' metadata.
    fn make_clusters(&mut self, mut subgraphs: &[Subgraph]) -> Fallible<Vec<OpId>> {
        let mut metadata = Vec::new();
        while let Some(first) = subgraphs.first() {
            let length = self.cluster_length(subgraphs);
            let (run, rest) = subgraphs.split_at(length.max(1));
            let own = if length > 0 { Some(self.metadata(first.device, first.ops[0])?) } else { None };
            for (device, op) in run.iter().flat_map(|subgraph| subgraph.ops.iter().map(|&op| (subgraph.device, op))) {
                let is_handle = self.module[op].has(&keys::HANDLE) || self.module[op].kind == BOUNDARY;
                match own {
                    Some(own) if !is_handle => {
                        tf::hand_down(&mut self.module, own, &[op]);
                        if device != first.device {
                            self.module[op].attributes.set(tf::HOST_MARKER, Attribute::string("host"));
                        }
                    }
                    _ => self.set_device(op, device),
                }
            }
            if let Some(own) = own {
                metadata.push(own);
            }
            subgraphs = rest;
        }
        Ok(metadata)
    }

    fn metadata(&mut self, device: DeviceId, beside: OpId) -> Fallible<OpId> {
        let mut op = tf::metadata(arcstr::format!("cluster_{}", self.clusters), 1)
            .with_property(&tf::SOFT_PLACEMENT, Attribute::bool(true))
            .with_property("step_marker_location", Attribute::string("STEP_MARK_AT_ENTRY"))
            .with_property("use_spmd_for_xla_partitioning", Attribute::bool(false));
        self.clusters += 1;
        let tasks = Devices::of(&self.module)?.tpus().map_err(|cause| self.module.error(self.module.root, cause))?;
        let core = tasks.concat().iter().position(|tpu| tpu.to_string() == *self.names[&device]).unwrap_or(0);
        // Only a topology can name another core than the first.
        if core > 0 {
            op.set("topology".into(), Attribute::from_bytes(&Topology::line(tasks.len(), tasks[0].len())));
            op.set("device_assignment".into(), Attribute::array([core as i64, 0, 0, 0].map(Attribute::i64)));
        }
        Ok(self.module.add_op(op.located(self.module[beside].location.unnamed()), []))
    }

    /// Takes out what only opplace knows, and forms the clusters.
    fn finish(self) -> Fallible<Module> {
        let mut module = self.module;
        // The device on which each input starts.
        let mut homes = HashMap::default();
        for (index, &op) in self.annotation.ops.entries() {
            if module[op].kind == BOUNDARY {
                homes.insert(module[op].operands[0], self.names[&self.placement.choices[index].device].clone());
            }
        }
        for (function, _) in roots(&module, &module.symbols()) {
            let inputs = module[function].blocks().flat_map(|block| &module[block].arguments).enumerate();
            let devices: Vec<_> =
                inputs.filter_map(|(index, input)| Some((index, homes.get(input)?.clone()))).collect();
            tf::set_value_devices(&mut module[function], "arg_attrs", devices);
        }
        let root = module.root;
        replace_ops(&mut module, root, |module, _, op| {
            (module[op].kind == BOUNDARY).then(|| Replacement::by_values([module[op].operands[0]]))
        });
        for op in module.nested_ops(root) {
            module[op].attributes.retain(|key| !key.starts_with("opplace."));
        }
        form_clusters(&mut module)?;
        module[root].set(keys::AWAITS_EXTRACTION, Attribute::Unit);
        Ok(module)
    }
}

//! Writes a placement as TensorFlow expects it: a `device` on each op, and for a TPU, clusters with host markers.

use super::{ExportOptions, Form};
use crate::outline::{self, Weights};
use crate::stages::{Plan, refuse_findings};
use crate::tensorflow::{Wishes, assume_devices, form_clusters, kind_and_instance};
use crate::verify::{Terms, verify};
use crate::cost::Constraints;
use opplace_graph::mlir::{self, PrintOptions};
use opplace_graph::source::Error;
use opplace_solver::problem::Goal;
use foldhash::{HashMap,};
use opplace_arena::{IdVec,};
use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, Module, OpId, Type, keys};
use opplace_graph::ops::{BOUNDARY, roots};
use opplace_graph::rewrite::{Replacement, replace_ops};
use opplace_graph::source::{Fallible, Text};
use opplace_solver::problem::{DeviceId, Machine, OpIndex, Placement,};

use crate::cost::Annotation;
use crate::device::{CORE_ALIAS, Cluster, Devices, FullName, Topology};




pub const FORM: Form = Form { name: "tf", gloss: Some("as TensorFlow expects it"), extension: "mlir", write };

fn write(plan: &Plan, _options: ExportOptions) -> Result<String, Error> {
    let priced = &plan.priced;
    let program = for_tensorflow(Module::clone(&priced.program), &priced.annotation, plan.placement(), &priced.wishes)?;
    let terms = Terms {
        model: Some(&priced.cost_model),
        host: priced.host_name(),
        goal: Goal::Latency,
        constraints: &Constraints::default(),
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
            subgraphs.iter().try_for_each(|subgraph| writer.keep_clusters(subgraph, parent))?;
        } else if !is_compiled {
            all.extend(writer.make_clusters(&subgraphs)?);
        }
        writer.module[block].ops =
            all.into_iter().chain(subgraphs.into_iter().flat_map(|subgraph| subgraph.ops)).chain(end).collect();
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
    clusters: usize,
}

impl Writer<'_> {
    fn is_tpu(&self, device: DeviceId) -> bool {
        FullName::has_kind(&self.names[&device], "TPU")
    }

    /// The input's own name stays where it still holds. A variable that is only read stays where its owner has it.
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

    /// Marks the members of the input's clusters that are on the host.
    fn keep_clusters(&mut self, subgraph: &Subgraph, parent: Option<OpIndex>) -> Fallible<()> {
        let is_member = |op: OpIndex| self.wishes.members.contains(&self.annotation.ops[op]);
        let is_nested = parent.is_some_and(is_member);
        let copies = subgraph.ops.len() - subgraph.own.len();
        if parent.is_some_and(|parent| is_nested && !self.is_mixed[parent]) {
            return Ok(());
        }
        for (position, &op) in subgraph.ops.iter().enumerate() {
            let own = position.checked_sub(copies).map(|position| subgraph.own[position]);
            let core = self.wishes.devices.get(&op).filter(|name| FullName::has_kind(name, CORE_ALIAS));
            if !own.map_or(is_nested || tf::cluster_name(&self.module[op]).is_some(), |_| {
                self.wishes.members.contains(&op)
            }) {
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

    /// A cluster reaches from a TPU's subgraph to its last one that only such host work parts from it. Gives the
    /// clusters' metadata.
    fn make_clusters(&mut self, mut subgraphs: &[Subgraph]) -> Fallible<Vec<OpId>> {
        let mut metadata = Vec::new();
        while let Some(first) = subgraphs.first() {
            let reach = subgraphs.iter().take_while(|next| {
                self.is_tpu(first.device) && (next.device == first.device || self.fits_between(next))
            });
            let last = reach.enumerate().filter(|(_, next)| next.device == first.device).last();
            let (run, rest) = subgraphs.split_at(last.map_or(1, |(last, _)| last + 1));
            let own = last.map(|_| self.metadata(first.device, first.ops[0])).transpose()?;
            for (device, op) in run.iter().flat_map(|subgraph| subgraph.ops.iter().map(|&op| (subgraph.device, op))) {
                let is_handle = self.module[op].has(&keys::HANDLE) || self.module[op].kind == BOUNDARY;
                match own.filter(|_| !is_handle) {
                    Some(own) => {
                        tf::hand_down(&mut self.module, own, &[op]);
                        if device != first.device {
                            self.module[op].attributes.set(tf::HOST_MARKER, Attribute::string("host"));
                        }
                    }
                    None => self.set_device(op, device),
                }
            }
            metadata.extend(own);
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
        let placed = self.annotation.ops.entries();
        let homes =
            placed.filter(|(_, op)| module[**op].kind == BOUNDARY).map(|(index, &op)| (module[op].operands[0], index));
        let homes: HashMap<_, _> =
            homes.map(|(input, index)| (input, self.names[&self.placement.choices[index].device].clone())).collect();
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

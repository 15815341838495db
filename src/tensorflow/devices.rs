//! A cost model's machine as TensorFlow would list it.

use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, Module};
use opplace_solver::problem::{DeviceId, Machine};

use crate::device::{Cluster, DeviceName, Extent, Topology};

/// TensorFlow's type for a device, and its number among those of that type.
pub fn kind_and_instance(machine: &Machine, device: DeviceId) -> (String, usize) {
    let name = DeviceName::parse(&machine.devices[device].name);
    let kind = if device == machine.host { "CPU".into() } else { name.kind.to_uppercase() };
    (kind, name.instance.unwrap_or(0))
}

/// If a module lists no devices, lists the machine's. Where a cluster asks for a number of tasks or TPUs, the list has
/// that many, and otherwise it has one task.
pub fn assume_devices(module: &mut Module, machine: &Machine) {
    let root = module.root;
    if module[root].has(&tf::DEVICES) {
        return;
    }
    let (tpus, mut of_task): (Vec<_>, Vec<_>) =
        machine.devices.ids().map(|id| kind_and_instance(machine, id)).partition(|(kind, _)| kind == "TPU");
    let asked = Cluster::all(module).into_iter().find_map(|cluster| asked_extent(module, cluster));
    let Extent { tasks, cores_per_task } = asked.unwrap_or(Extent { tasks: 1, cores_per_task: tpus.len() });
    if cores_per_task > 0 {
        of_task.push(("TPU_SYSTEM".into(), 0));
    }
    of_task.extend((0..cores_per_task).map(|id| ("TPU".into(), id)));
    let mut names = Vec::new();
    for task in 0..tasks {
        for (kind, id) in &of_task {
            names.push(Attribute::string(format!("/job:localhost/replica:0/task:{task}/device:{kind}:{id}")));
        }
    }
    module[root].set(tf::DEVICES, Attribute::array(names));
}

/// The system that a cluster's topology describes, or else one with a core for each of its several replicas.
fn asked_extent(module: &Module, cluster: Cluster) -> Option<Extent> {
    if let Some(extent) = module[cluster.op].get("topology").and_then(Attribute::as_bytes).and_then(Topology::extent) {
        return Some(extent);
    }
    let replicas = cluster.replicas(module).ok()?;
    (replicas > 1).then_some(Extent { tasks: 1, cores_per_task: replicas })
}

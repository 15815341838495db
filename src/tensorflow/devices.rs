//! A cost model's machine as TensorFlow would list it.

use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, Module};
use opplace_solver::problem::{DeviceId, Machine};

use crate::device::{Cluster, DeviceName, Topology};

/// TensorFlow's type for a device, and its number among those of that type.
pub fn kind_and_instance(machine: &Machine, device: DeviceId) -> (String, usize) {
    let name = DeviceName::parse(&machine.devices[device].name);
    (if device == machine.host { "CPU".into() } else { name.kind.to_uppercase() }, name.instance.unwrap_or(0))
}

/// Gives a module that lists no devices the machine's, on one task, or as many TPUs as its clusters ask for.
pub fn assume_devices(module: &mut Module, machine: &Machine) {
    let extent = |cluster: Cluster| {
        let topology = module[cluster.op].get("topology").and_then(Attribute::as_bytes).and_then(Topology::extent);
        topology.or(cluster.replicas(module).ok().filter(|&replicas| replicas > 1).map(|replicas| [1, replicas]))
    };
    let (tpus, others): (Vec<_>, Vec<_>) =
        machine.devices.ids().map(|id| kind_and_instance(machine, id)).partition(|(kind, _)| kind == "TPU");
    let [tasks, per_task] = Cluster::all(module).into_iter().find_map(extent).unwrap_or([1, tpus.len()]);
    let system = (per_task > 0).then(|| ("TPU_SYSTEM".to_owned(), 0));
    let own = others.into_iter().chain(system).chain((0..per_task).map(|id| ("TPU".to_owned(), id)));
    let names = (0..tasks).flat_map(|task| {
        own.clone().map(move |(kind, id)| format!("/job:localhost/replica:0/task:{task}/device:{kind}:{id}"))
    });
    let root = module.root;
    if !module[root].has(&tf::DEVICES) {
        module[root].set(tf::DEVICES, Attribute::array(names.map(Attribute::string)));
    }
}

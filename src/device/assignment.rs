//! The devices that a module lists, and those on which each of its TPU clusters compiles and runs.

use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, Module, OpId};
use opplace_graph::source::{Fallible, Text};

use super::{Extent, FullName, Topology};

/// The module's `tf.devices`, sorted, so that a device's place among those of its type is its instance.
pub struct Devices<'a>(pub Vec<FullName<'a>>);

/// A cluster in any of its forms.
#[derive(Clone, Copy)]
pub struct Cluster {
    /// A `cluster`, a `cluster_func`, or the metadata of one that is yet to be formed.
    pub op: OpId,
    /// The replicate that it is in.
    pub replicate: Option<OpId>,
}

/// The devices on which a cluster is compiled and runs.
pub struct Assignment<'a> {
    pub compile_device: FullName<'a>,
    /// For each replica, the TPU of each logical core.
    pub replicas: Vec<Vec<FullName<'a>>>,
}

impl<'a> Devices<'a> {
    /// Empty for a module that lists none.
    pub fn of(module: &'a Module) -> Fallible<Self> {
        let malformed =
            |what: &str| module.error(module.root, format!("`tf.devices` must list full device names, not {what}"));
        let names: Vec<Option<&Text>> = match module[module.root].get(&tf::DEVICES) {
            None => Vec::new(),
            Some(Attribute::Dictionary(entries)) => entries.iter().map(|(name, _)| Some(name)).collect(),
            Some(Attribute::Array(names)) => names.iter().map(Attribute::as_text).collect(),
            Some(_) => vec![None],
        };
        let parse = |text: Option<&'a Text>| {
            let text = text.ok_or_else(|| malformed("other things"))?;
            FullName::parse(text)
                .filter(|name| name.kind.is_some() && name.id.is_some())
                .ok_or_else(|| malformed(&format!("`{text}`")))
        };
        let mut devices = names.into_iter().map(parse).collect::<Fallible<Vec<_>>>()?;
        devices.sort_unstable();
        devices.dedup();
        Ok(Self(devices))
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = FullName<'a>> {
        self.0.iter().copied().filter(move |device| device.kind == Some(kind))
    }

    /// The TPUs of each task that has a TPU system.
    pub fn tpus(&self) -> Result<Vec<Vec<FullName<'a>>>, String> {
        let systems: Vec<FullName> = self.of_kind("TPU_SYSTEM").filter(|system| system.id == Some(0)).collect();
        let first = systems.first().ok_or("the module's `tf.devices` has no `TPU_SYSTEM:0`")?;
        if let Some(other) = systems.iter().find(|other| (other.job, other.replica) != (first.job, first.replica)) {
            return Err(format!("`{first}` and `{other}` must have the same job and replica"));
        }
        let tpus: Vec<FullName> = self.of_kind("TPU").collect();
        let own = |system: &FullName| {
            let rest = &tpus[tpus.partition_point(|tpu| tpu.host() < system.host())..];
            rest[..rest.partition_point(|tpu| tpu.host() == system.host())].to_vec()
        };
        let tasks: Vec<Vec<FullName>> = systems.iter().map(own).collect();
        match tasks.iter().zip(&systems).find(|(tpus, _)| tpus.is_empty() || tpus.len() != tasks[0].len()) {
            Some((tpus, system)) => {
                Err(format!("every task needs the same number of TPUs, and `{}` has {}", system.host(), tpus.len()))
            }
            None => Ok(tasks),
        }
    }
}

/// The assignment of each TPU cluster, with the words that a report uses for that cluster.
pub fn assignments(module: &Module) -> Fallible<Vec<(String, Assignment<'_>)>> {
    let devices = Devices::of(module)?;
    let assign = |(position, cluster): (usize, Cluster)| {
        let name = tf::cluster_name(&module[cluster.op])
            .map_or(format!("cluster {position}"), |name| format!("cluster `{name}`"));
        Ok((name, cluster.assignment(module, &devices)?))
    };
    Cluster::all(module).into_iter().filter(|cluster| cluster.is_for_tpu(module)).enumerate().map(assign).collect()
}

/// The CPU that serves a TPU.
pub fn host_of(tpu: FullName) -> FullName {
    tpu.device("CPU", 0)
}

impl Cluster {
    /// The module's clusters, in the order of the text.
    pub fn all(module: &Module) -> Vec<Self> {
        let mut clusters = Vec::new();
        let mut pending = vec![Self { op: module.root, replicate: None }];
        while let Some(Self { op, replicate }) = pending.pop() {
            let is_cluster = [tf::CLUSTER, tf::CLUSTER_FUNC, tf::METADATA].contains(&module[op].kind);
            if is_cluster {
                clusters.push(Self { op, replicate });
            }
            let replicate = if module[op].kind == tf::REPLICATE { Some(op) } else { replicate };
            let outer = pending.len();
            pending.extend(module[op].blocks().flat_map(|block| &module[block].ops).map(|&op| Self { op, replicate }));
            pending[outer..].reverse();
        }
        clusters
    }

    /// A cluster that says what it is compiled for is believed. Any other is a TPU's if it has a topology or a name.
    pub fn is_for_tpu(self, module: &Module) -> bool {
        let op = &module[self.op];
        op.stated(&tf::COMPILE_TYPE).map_or(op.has("topology") || tf::cluster_name(op).is_some(), |kind| kind == "TPU")
    }

    pub fn replicas(self, module: &Module) -> Result<usize, String> {
        match self.replicate {
            Some(replicate) => tf::replica_count(&module[replicate], "n"),
            None if module[self.op].kind == tf::METADATA => tf::replica_count(&module[self.op], "num_replicas"),
            None => Ok(1),
        }
    }

    pub fn assignment<'a>(self, module: &Module, devices: &Devices<'a>) -> Fallible<Assignment<'a>> {
        self.assign(module, devices)
            .map_err(|cause| module.error(self.op, format!("this cluster cannot be given devices: {cause}")))
    }

    fn assign<'a>(self, module: &Module, devices: &Devices<'a>) -> Result<Assignment<'a>, String> {
        let op = &module[self.op];
        // The metadata op has defaults for these, and a cluster has none.
        let get = |key: &str, default: Attribute| {
            let default = (op.kind == tf::METADATA).then_some(default);
            op.get(key).cloned().or(default).ok_or(format!("it has no `{key}`"))
        };
        let assignment = get("device_assignment", Attribute::array([]))?.as_integers();
        let assignment = assignment.ok_or("`device_assignment` must be a list of integers")?;
        let topology = get("topology", Attribute::string(""))?;
        let topology = topology.as_bytes().ok_or("`topology` must be a string")?;
        let cores =
            get("num_cores_per_replica", Attribute::i64(1))?.as_integer().and_then(|cores| usize::try_from(cores).ok());
        let cores = cores.filter(|&cores| cores > 0).ok_or("`num_cores_per_replica` must be 1 or more")?;

        let replicas = self.replicas(module)?;
        let tasks = devices.tpus()?;
        let tpus = tasks.concat();
        let positions = if !topology.is_empty() {
            let extent = Extent { tasks: tasks.len(), cores_per_task: tasks[0].len() };
            Topology::assign(topology, extent, &assignment, replicas.saturating_mul(cores))?
        } else if !assignment.is_empty() || cores != 1 {
            return Err("a `device_assignment`, or several cores for a replica, needs a `topology`".into());
        } else if replicas != 1 && replicas != tpus.len() {
            return Err(format!(
                "without a `topology` it must have 1 replica or {}, one for each TPU, not {replicas}",
                tpus.len()
            ));
        } else {
            (0..replicas).collect()
        };
        let replicas = positions.chunks(cores).map(|cores| cores.iter().map(|&core| tpus[core]).collect()).collect();
        Ok(Assignment { compile_device: host_of(tpus[0]), replicas })
    }
}

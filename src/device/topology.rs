//! The mesh of a TPU system, and which of its cores runs each part of a replicated program.

use foldhash::{HashMap, HashSet};
use opplace_graph::ir::comma_separated;
use prost::Message;

/// A place in the mesh: x, y, z and the core of the chip.
type Coordinate = [i64; 4];

/// TensorFlow's `TopologyProto`.
#[derive(Message)]
pub struct Topology {
    #[prost(int32, repeated, tag = "1")]
    mesh_shape: Vec<i32>,
    #[prost(int32, tag = "2")]
    tasks: i32,
    #[prost(int32, tag = "3")]
    cores_per_task: i32,
    /// Four for each core, by task and then by device.
    #[prost(int32, repeated, tag = "4")]
    coordinates: Vec<i32>,
}

/// The size of a TPU system.
#[derive(Clone, Copy)]
pub struct Extent {
    pub tasks: usize,
    pub cores_per_task: usize,
}

fn show(coordinate: &Coordinate) -> String {
    format!("({})", comma_separated(coordinate))
}

impl Topology {
    /// An encoded topology whose cores are in a line, so that the `k`th of all is at `(k, 0, 0, 0)`.
    pub fn line(tasks: usize, cores_per_task: usize) -> Vec<u8> {
        let tasks = tasks as i32;
        let cores_per_task = cores_per_task as i32;
        let coordinates = (0..tasks * cores_per_task).flat_map(|core| [core, 0, 0, 0]).collect();
        Self { mesh_shape: vec![tasks * cores_per_task, 1, 1, 1], tasks, cores_per_task, coordinates }.encode_to_vec()
    }

    /// The size that an encoded topology states, unless it is empty or has too few coordinates for that.
    pub fn extent(bytes: &[u8]) -> Option<Extent> {
        let topology = Self::decode(bytes).ok()?;
        let tasks = usize::try_from(topology.tasks).ok()?;
        let cores_per_task = usize::try_from(topology.cores_per_task).ok()?;
        let cores = tasks.saturating_mul(cores_per_task);
        (1..=topology.coordinates.len()).contains(&cores).then_some(Extent { tasks, cores_per_task })
    }

    /// For each of the `count` coordinates of an assignment, the position of its core among all the system's.
    pub fn assign(
        bytes: &[u8],
        Extent { tasks, cores_per_task: per_task }: Extent,
        assignment: &[i64],
        count: usize,
    ) -> Result<Vec<usize>, String> {
        let topology = Self::decode(bytes).map_err(|_| "`topology` is no TopologyProto")?;
        let widened = |numbers: &[i32]| numbers.iter().map(|&number| i64::from(number)).collect::<Vec<_>>();
        let mesh = Coordinate::try_from(widened(&topology.mesh_shape))
            .ok()
            .filter(|mesh| mesh.iter().all(|&extent| extent > 0));
        let mesh = mesh.ok_or("the mesh of `topology` must have four extents, all positive")?;
        if i64::from(topology.tasks) != tasks as i64 || i64::from(topology.cores_per_task) != per_task as i64 {
            let Self { tasks: stated, cores_per_task, .. } = topology;
            return Err(format!(
                "`topology` has {stated} tasks of {cores_per_task} TPUs, but the module has {tasks} of {per_task}"
            ));
        }
        let coordinates = |key: &str, numbers: &[i64], count: usize| {
            if numbers.len() != count.saturating_mul(4) {
                return Err(format!(
                    "`{key}` has {} coordinates, but needs four for each of {count} cores",
                    numbers.len()
                ));
            }
            let all = numbers.as_chunks::<4>().0;
            let mut seen = HashSet::default();
            for coordinate in all {
                if coordinate.iter().zip(mesh).any(|(at, extent)| !(0..extent).contains(at)) {
                    return Err(format!("{} in `{key}` is outside the mesh {}", show(coordinate), show(&mesh)));
                } else if !seen.insert(coordinate) {
                    return Err(format!("`{key}` has {} twice", show(coordinate)));
                }
            }
            Ok(all.to_vec())
        };
        let cores = coordinates("topology", &widened(&topology.coordinates), tasks * per_task)?;
        let positions: HashMap<Coordinate, usize> = cores.into_iter().zip(0..).collect();
        let position = |at: &Coordinate| {
            positions.get(at).copied().ok_or_else(|| format!("no TPU is at {} of `device_assignment`", show(at)))
        };
        coordinates("device_assignment", assignment, count)?.iter().map(position).collect()
    }
}

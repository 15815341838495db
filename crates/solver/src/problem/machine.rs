//! Device instances, their limits, and the links between them.

use arcstr::ArcStr;
use opplace_arena::{Id, IdVec, id};

id!(DeviceId);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Device {
    /// `GPU`, or `GPU:1` where the kind has several instances.
    pub name: ArcStr,
    pub kind: ArcStr,
    /// Bytes for weights.
    pub memory: Option<f64>,
    /// Whether the peak of live tensors counts against `memory` too. A peak depends on the running order, so all ops
    /// then keep their own.
    pub counts_activations: bool,
    /// Bytes per microsecond at which weights over `memory` are streamed. Without it they are forbidden.
    pub spill: Option<f64>,
    /// Time paid for each run of a subgraph.
    pub launch: f64,
    pub max_subgraphs: Option<usize>,
    /// Time per element quantized or dequantized.
    pub convert: f64,
    /// Watts.
    pub power: Option<f64>,
}

impl Device {
    /// What holding this many bytes of weights costs; infinite where it is forbidden.
    pub fn spill_cost(&self, held: f64) -> f64 {
        match (self.memory, self.spill) {
            (Some(memory), Some(rate)) if held > memory => (held - memory) / rate,
            (Some(memory), None) if held > memory => f64::INFINITY,
            _ => 0.0,
        }
    }

    /// The memory that the device must keep within, since it cannot spill.
    pub(crate) fn hard_memory(&self) -> Option<f64> {
        if self.spill.is_none() { self.memory } else { None }
    }

    pub(crate) fn is_over_cap(&self, subgraphs: usize) -> bool {
        self.max_subgraphs.is_some_and(|cap| subgraphs > cap)
    }

    /// Whether the number of subgraphs on this device matters.
    pub fn counts_subgraphs(&self) -> bool {
        self.launch > 0.0 || self.max_subgraphs.is_some()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    pub latency: f64,
    /// Bytes per microsecond; may be infinite.
    pub bandwidth: f64,
    /// Watts.
    pub power: Option<f64>,
}

impl Link {
    pub fn time(&self, bytes: f64) -> f64 {
        self.latency + bytes / self.bandwidth
    }
}

/// Every device has a link to and from the host.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    pub devices: IdVec<DeviceId, Device>,
    pub host: DeviceId,
    links: Vec<Option<Link>>,
}

impl Machine {
    /// The most device instances that a machine may have.
    pub const MAX_DEVICES: usize = 64;

    pub fn new(devices: IdVec<DeviceId, Device>, host: DeviceId) -> Self {
        Self { links: vec![None; devices.len() * devices.len()], devices, host }
    }

    pub fn link(&self, from: DeviceId, to: DeviceId) -> Option<&Link> {
        self.links[from.index() * self.devices.len() + to.index()].as_ref()
    }

    pub fn connect(&mut self, from: DeviceId, to: DeviceId, link: Link) {
        self.links[from.index() * self.devices.len() + to.index()] = (from != to).then_some(link);
    }

    /// Every link, with its two ends.
    pub fn links(&self) -> impl Iterator<Item = (DeviceId, DeviceId, &Link)> {
        let pairs = self.devices.ids().flat_map(|from| self.devices.ids().map(move |to| (from, to)));
        pairs.filter_map(|(from, to)| Some((from, to, self.link(from, to)?)))
    }

    /// Whether anything ties distant ops together.
    pub fn has_limits(&self) -> bool {
        self.devices.iter().any(|device| device.memory.is_some() || device.counts_subgraphs())
    }

    pub fn counts_activations(&self) -> bool {
        self.devices.iter().any(|device| device.counts_activations)
    }

    /// Whether some device has more subgraphs than it may.
    pub(crate) fn breaks_a_cap(&self, subgraphs: &[usize]) -> bool {
        self.devices.iter().zip(subgraphs).any(|(device, &count)| device.is_over_cap(count))
    }

    pub fn per_device<T: Clone>(&self, value: T) -> IdVec<DeviceId, T> {
        IdVec::filled(value, self.devices.len())
    }
}

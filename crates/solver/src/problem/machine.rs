//! Device instances, their limits, and the links between them.

use arcstr::ArcStr;
use opplace_arena::{Id, IdVec, id};

id!(
    /// A device instance, by its place in the [`Machine`].
    DeviceId
);

/// One instance of a kind of device, with its limits.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Device {
    /// `GPU`, or `GPU:1` where the kind has several instances.
    pub name: ArcStr,
    /// `GPU`, for each of `GPU:0` and `GPU:1`.
    pub kind: ArcStr,
    /// The bytes that a placement may use.
    pub memory: Option<f64>,
    /// The bytes that the device has beyond `memory`, and that others take. Only reports look at it.
    pub reserve: f64,
    /// Whether the peak of live tensors counts against `memory`, beside the weights.
    pub counts_activations: bool,
    /// Bytes per microsecond at which weights over `memory` are streamed. Without it they are forbidden.
    pub spill: Option<f64>,
    /// Time paid for each run of a subgraph.
    pub launch: f64,
    /// The cap on its number of subgraphs.
    pub max_subgraphs: Option<usize>,
    /// How many subgraphs its runtime makes unless it is told otherwise. Only the greedy baseline keeps to it.
    pub default_subgraphs: Option<usize>,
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
    pub fn hard_memory(&self) -> Option<f64> {
        if self.spill.is_none() { self.memory } else { None }
    }

    /// The share of so many bytes that does not fit, where the device cannot spill.
    pub(crate) fn overflow(&self, held: f64) -> f64 {
        match self.hard_memory() {
            Some(memory) if held > memory => 1.0 - memory / held,
            _ => 0.0,
        }
    }

    pub(crate) fn is_over_cap(&self, subgraphs: usize) -> bool {
        self.max_subgraphs.is_some_and(|cap| subgraphs > cap)
    }

    /// Whether the number of subgraphs on this device matters.
    pub(crate) fn counts_subgraphs(&self) -> bool {
        self.launch > 0.0 || self.max_subgraphs.is_some()
    }
}

/// One direction of the connection between two devices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// The time that any transfer takes, however small.
    pub latency: f64,
    /// Bytes per microsecond; may be infinite.
    pub bandwidth: f64,
    /// Watts.
    pub power: Option<f64>,
    /// Whether any number of transfers can use it at once, each at full speed. Otherwise they queue.
    pub is_concurrent: bool,
}

impl Link {
    /// A link that takes no time.
    pub const FREE: Self = Self { latency: 0.0, bandwidth: f64::INFINITY, power: None, is_concurrent: true };

    /// Whether a transfer can have to wait for another.
    pub fn queues(&self) -> bool {
        !self.is_concurrent && self.time(1.0) > 0.0
    }

    /// How long one transfer of so many bytes takes.
    pub fn time(&self, bytes: f64) -> f64 {
        self.latency + bytes / self.bandwidth
    }
}

/// The devices and their links. Every device must have a link to and from the host.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// Every instance, the host included.
    pub devices: IdVec<DeviceId, Device>,
    /// Where inputs start and outputs end unless they have a [`Home`](super::Home), and through which tensors go that
    /// have no direct link.
    pub host: DeviceId,
    /// A row for each device that sends, with a column for each that receives.
    links: Vec<Option<Link>>,
}

impl Machine {
    /// The most device instances that a machine may have.
    pub const MAX_DEVICES: usize = 64;

    /// A machine that has no links yet.
    pub fn new(devices: IdVec<DeviceId, Device>, host: DeviceId) -> Self {
        Self { links: vec![None; devices.len() * devices.len()], devices, host }
    }

    /// The direct link in this direction, if there is one.
    pub fn link(&self, from: DeviceId, to: DeviceId) -> Option<&Link> {
        self.links[from.index() * self.devices.len() + to.index()].as_ref()
    }

    /// Sets the link in one direction. A link from a device to itself is ignored.
    pub fn connect(&mut self, from: DeviceId, to: DeviceId, link: Link) {
        if from != to {
            self.links[from.index() * self.devices.len() + to.index()] = Some(link);
        }
    }

    /// Every link, with its two ends.
    pub fn links(&self) -> impl Iterator<Item = (DeviceId, DeviceId, &Link)> {
        let pairs = self.devices.ids().flat_map(|from| self.devices.ids().map(move |to| (from, to)));
        pairs.filter_map(|(from, to)| Some((from, to, self.link(from, to)?)))
    }

    /// Whether transfers queue on any link.
    pub(crate) fn has_queues(&self) -> bool {
        self.links().any(|(.., link)| link.queues())
    }

    /// Whether anything ties distant ops together.
    pub(crate) fn has_limits(&self) -> bool {
        self.devices.iter().any(|device| device.memory.is_some() || device.counts_subgraphs())
    }

    /// Whether live tensors count against the memory of any device.
    pub fn counts_activations(&self) -> bool {
        self.devices.iter().any(|device| device.counts_activations)
    }

    /// Whether some device has more subgraphs than it may.
    pub(crate) fn breaks_a_cap(&self, subgraphs: &[usize]) -> bool {
        self.devices.iter().zip(subgraphs).any(|(device, &count)| device.is_over_cap(count))
    }

    /// A table with a copy of `value` for each device.
    pub fn per_device<T: Clone>(&self, value: T) -> IdVec<DeviceId, T> {
        IdVec::filled(value, self.devices.len())
    }
}

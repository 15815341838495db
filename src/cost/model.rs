//! A cost model once it is loaded and checked.

use opplace_arena::IdVec;
use opplace_graph::rewrite::Rewrites;
use opplace_graph::source::{Diagnostic, Fallible, Span, Text, one_of};
use opplace_solver::problem::{DeviceId, InferenceType, Machine};

use super::{Fusions, Rules};
use crate::device::DeviceName;

#[derive(Clone, Debug)]
pub struct CostModel {
    /// A built-in's name, or a path.
    pub name: String,
    pub description: Option<String>,
    /// Whether it is, or extends, a built-in, whose costs are estimates.
    pub is_estimate: bool,
    pub machine: Machine,
    pub kinds: Vec<DeviceKind>,
    pub instances: IdVec<DeviceId, Instance>,
    /// The ends of each link as it is written, in words.
    pub link_names: Vec<String>,
    /// Whose rules it was read under.
    pub format: Format,
}

/// A version of the rules by which programs are priced and checked. A placed program is verified under its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// Memory is for weights alone unless a device says otherwise, no transfer waits for another, an op's work follows
    /// from its types alone, and the built-ins are those of `cost_models/format-1/`.
    One = 1,
    #[default]
    Current = 2,
}

impl Format {
    pub fn numbered(number: i64) -> Option<Self> {
        [Self::One, Self::Current].into_iter().find(|&format| format as i64 == number)
    }
}

/// What is particular to one device, besides its numbers in [`Machine`].
#[derive(Clone, Debug)]
pub struct Instance {
    /// Its place among the kinds.
    pub kind: usize,
    /// Multiplies every cost that a rule gives. It is its kind's, unless it has its own.
    pub scale: f64,
    /// What runs its pieces, as `NAME[,KEY=VALUE]...`. Only the runner reads it.
    pub backend: Option<String>,
    /// Whether llama.cpp copies the host's weights to it, to run a prompt there.
    pub borrows_weights: bool,
    /// What llama.cpp calls its memory, with `{}` for its number among the cards.
    pub llama_cpp_buffer: Option<String>,
    /// Its kind as that comes out under parameters of its own, if they are not those of the first instance.
    pub own_kind: Option<DeviceKind>,
    pub memory_span: Option<Span>,
    pub max_subgraphs_span: Option<Span>,
}

/// What the instances of a device have in common, besides the numbers in [`Machine`].
#[derive(Clone, Debug)]
pub struct DeviceKind {
    pub name: Text,
    pub span: Span,
    pub instances: Vec<DeviceId>,
    /// `None` allows them all.
    pub inference_types: Option<(Vec<InferenceType>, Span)>,
    pub rules: Rules,
    pub fusions: Fusions,
    /// Multiplies every cost that a rule gives.
    pub scale: f64,
    pub rewrites: Rewrites,
    /// The option that lets its runtime make more subgraphs than its default.
    pub subgraphs_setting: Option<String>,
}

impl DeviceKind {
    pub fn allows(&self, inference_type: InferenceType) -> bool {
        self.inference_types.as_ref().is_none_or(|(allowed, _)| allowed.contains(&inference_type))
    }
}

/// The instances that a name covers: all of a kind's, or one. Several names may be joined by `|`.
pub fn devices_named(machine: &Machine, name: &str) -> Fallible<Vec<DeviceId>> {
    let covered = |names: &str| -> Vec<DeviceId> {
        machine.devices.ids().filter(|&id| DeviceName::parse(&machine.devices[id].name).is_among(names)).collect()
    };
    let Some(name) = name.split('|').find(|name| covered(name).is_empty()) else { return Ok(covered(name)) };
    let wanted = DeviceName::parse(name);
    let known =
        machine.devices.iter().map(|device| if wanted.instance.is_some() { &device.name } else { &device.kind });
    let mut known: Vec<&Text> = known.collect();
    known.dedup();
    Err(Diagnostic::new(format!("unknown device `{name}`")).help(one_of(name, known)))
}

impl CostModel {
    /// The kind of the device that a name stands for.
    pub fn kind_named(&self, name: &str) -> Option<&DeviceKind> {
        self.kinds.iter().find(|kind| kind.name.eq_ignore_ascii_case(DeviceName::parse(name).kind))
    }

    /// Whether any device runs several ops as one.
    pub fn has_fusions(&self) -> bool {
        self.kinds.iter().any(|kind| !kind.fusions.is_empty())
    }

    pub fn kind(&self, device: DeviceId) -> &DeviceKind {
        let instance = &self.instances[device];
        instance.own_kind.as_ref().unwrap_or(&self.kinds[instance.kind])
    }
}

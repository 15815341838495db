//! A cost model once it is loaded and checked.

use opplace_arena::IdVec;
use opplace_graph::rewrite::Rewrites;
use opplace_graph::source::{Diagnostic, Fallible, Span, Text, one_of};
use opplace_solver::problem::{DeviceId, InferenceType, Machine};

use super::Rules;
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
    pub kind_of: IdVec<DeviceId, usize>,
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
    /// Multiplies every cost that a rule gives.
    pub scale: f64,
    pub rewrites: Rewrites,
    pub memory_span: Option<Span>,
    pub max_subgraphs_span: Option<Span>,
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

    pub fn kind(&self, device: DeviceId) -> &DeviceKind {
        &self.kinds[self.kind_of[device]]
    }
}

//! `GPU` names a kind of device, and `GPU:1` one instance of it. Case does not matter.
//!
//! TensorFlow's names and aliases stand for the same. Their job, replica and task are left out, since a cost model
//! describes one machine.

use super::{DEFAULT_HOST, FullName};

/// Within a replicate, `TPU_REPLICATED_CORE_N` is each replica's logical core N, and `TPU_REPLICATED_HOST_N` its host.
pub const CORE_ALIAS: &str = "TPU_REPLICATED_CORE";
pub const HOST_ALIAS: &str = "TPU_REPLICATED_HOST";

#[derive(Clone, Copy, Debug)]
pub struct DeviceName<'a> {
    /// Empty for a name that leaves the kind open.
    pub kind: &'a str,
    pub instance: Option<usize>,
}

impl<'a> DeviceName<'a> {
    /// Whether two names, however they are spelled, are of one device.
    pub fn are_same(a: &str, b: &str) -> bool {
        a == b || DeviceName::parse(a).is(DeviceName::parse(b))
    }

    pub fn parse(text: &'a str) -> Self {
        if !text.is_empty()
            && let Some(FullName { kind, id, .. }) = FullName::parse(text)
        {
            let instance = id.map(|id| id as usize);
            return match kind.unwrap_or_default() {
                CORE_ALIAS => Self { kind: "TPU", instance },
                "COMPOSITE" => Self { kind: "TPU", instance: None },
                "TPU_SYSTEM" => Self { kind: DEFAULT_HOST, instance: None },
                kind => Self { kind: kind.strip_prefix("XLA_").unwrap_or(kind), instance },
            };
        } else if let Some(core) = text.strip_prefix(CORE_ALIAS).and_then(|rest| rest.strip_prefix('_')?.parse().ok()) {
            return Self { kind: "TPU", instance: Some(core) };
        } else if text.starts_with(HOST_ALIAS) {
            return Self { kind: DEFAULT_HOST, instance: None };
        }
        match text.rsplit_once(':').map(|(kind, instance)| (kind, instance.parse())) {
            Some((kind, Ok(instance))) => Self { kind, instance: Some(instance) },
            _ => Self { kind: text, instance: None },
        }
    }

    /// Whether `device` is this instance, or one of this kind. A kind's only instance is number 0.
    pub fn covers(self, device: Self) -> bool {
        (self.kind.is_empty() || self.kind.eq_ignore_ascii_case(device.kind))
            && self.instance.is_none_or(|instance| instance == device.instance.unwrap_or(0))
    }

    /// Whether one of `names`, which have `|` between them, covers this device.
    pub fn is_among(self, names: &str) -> bool {
        names.split('|').map(str::trim).any(|name| !name.is_empty() && DeviceName::parse(name).covers(self))
    }

    /// Whether two names of single devices mean the same one.
    pub fn is(self, other: Self) -> bool {
        self.covers(other) && other.covers(self)
    }
}

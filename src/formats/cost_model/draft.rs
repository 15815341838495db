//! A cost model while its files are merged. Values stay nodes, so each remembers the file that it came from.

use std::borrow::Cow;

use opplace_graph::source::Diagnostics;
use opplace_solver::problem::Machine;

use super::links::LinkDraft;
use crate::formats::document::Node;

pub const MAX_PARAMETERS: usize = 1000;
const MODEL_KEYS: [&str; 5] = ["devices", "links", "parameters", "extends", "description"];
pub const DEVICE_KEYS: [&str; 14] = [
    "ops",
    "host",
    "count",
    "inference_types",
    "memory",
    "spill",
    "launch",
    "max_subgraphs",
    "convert",
    "power",
    "count_activations",
    "rewrites",
    "measured",
    "scale",
];
pub const RULE_KEYS: [&str; 5] = ["match", "when", "cost", "supported", "why"];

#[derive(Default)]
pub struct Draft<'a> {
    pub description: Option<Node<'a>>,
    pub parameters: Vec<(Cow<'a, str>, Node<'a>)>,
    pub devices: Vec<DeviceDraft<'a>>,
    pub links: Vec<LinkDraft<'a>>,
}

pub struct DeviceDraft<'a> {
    pub name: Cow<'a, str>,
    pub origin: Node<'a>,
    /// By [`DEVICE_KEYS`].
    pub fields: [Option<Node<'a>>; DEVICE_KEYS.len()],
    pub rules: Vec<RuleDraft<'a>>,
}

pub struct RuleDraft<'a> {
    pub origin: Node<'a>,
    pub is_measured: bool,
    /// By [`RULE_KEYS`].
    pub fields: [Option<Node<'a>>; 5],
}

/// A null takes back what a base has set.
pub fn overlay<'a>(field: &mut Option<Node<'a>>, value: Node<'a>) {
    *field = Some(value).filter(|value| !value.is_null());
}

impl<'a> Draft<'a> {
    /// Lays a file over those merged so far.
    pub fn merge(&mut self, layer: Node<'a>, faults: &mut Diagnostics) {
        let [devices, links, parameters, _, description] = layer.fields(MODEL_KEYS, faults);
        self.description = description.or(self.description);
        if let Some(parameters) = parameters {
            self.merge_parameters(parameters, faults);
        }
        if let Some(devices) = devices {
            self.merge_devices(devices, faults);
        }
        if let Some(links) = links {
            self.merge_links(links, faults);
        }
    }

    pub fn merge_parameters(&mut self, parameters: Node<'a>, faults: &mut Diagnostics) {
        // One past the limit is enough to be refused.
        let entries = parameters.entries(faults).into_iter().take(MAX_PARAMETERS + 1);
        for (name, _, value) in entries {
            self.set_parameter(name, value);
        }
    }

    pub fn set_parameter(&mut self, name: Cow<'a, str>, value: Node<'a>) {
        match self.parameters.iter_mut().find(|(known, _)| *known == name) {
            Some((_, old)) => *old = value,
            None => self.parameters.push((name, value)),
        }
    }

    pub fn merge_devices(&mut self, devices: Node<'a>, faults: &mut Diagnostics) {
        let mut seen = Vec::new();
        for (name, key, value) in devices.entries(faults).into_iter().take(Machine::MAX_DEVICES + 1) {
            let position = self.device_position(name.clone(), key);
            if seen.iter().any(|(earlier, spelling)| *earlier == position && *spelling != name) {
                faults
                    .push(key.error(format!("the device `{name}` is defined twice")).help("device names ignore case"));
            }
            seen.push((position, name));
            self.devices[position].merge(value, faults);
        }
    }

    /// Adds the device if it is new.
    pub fn device_position(&mut self, name: Cow<'a, str>, origin: Node<'a>) -> usize {
        self.devices.iter().position(|device| device.name.eq_ignore_ascii_case(&name)).unwrap_or_else(|| {
            self.devices.push(DeviceDraft { name, origin, fields: Default::default(), rules: Vec::new() });
            self.devices.len() - 1
        })
    }
}

impl<'a> DeviceDraft<'a> {
    pub fn merge(&mut self, node: Node<'a>, faults: &mut Diagnostics) {
        for (position, value) in node.raw_fields(DEVICE_KEYS, faults).into_iter().enumerate() {
            if let Some(value) = value {
                self.set(position, value, faults);
            }
        }
    }

    /// New rules go before the old, so that they decide.
    pub fn set(&mut self, key: usize, value: Node<'a>, faults: &mut Diagnostics) {
        let is_measured = DEVICE_KEYS[key] == "measured";
        if is_measured && value.is_null() {
            return self.rules.retain(|rule| !rule.is_measured);
        } else if !is_measured && DEVICE_KEYS[key] != "ops" {
            return overlay(&mut self.fields[key], value);
        }
        let rules = faults.keep(value.list()).into_iter().flatten();
        self.rules.splice(
            ..0,
            rules.map(|origin| RuleDraft { origin, is_measured, fields: origin.fields(RULE_KEYS, faults) }),
        );
    }
}

//! A cost model while its files are merged. Values stay nodes, so each remembers the file that it came from.

use std::borrow::Cow;

use opplace_graph::source::{Diagnostics, Fallible};
use opplace_solver::problem::Machine;

use super::fields::{DeviceFields, RuleFields, overlay};
use super::links::LinkDraft;
use crate::formats::document::Node;

pub const MAX_PARAMETERS: usize = 1000;
const MODEL_KEYS: [&str; 5] = ["devices", "links", "parameters", "extends", "description"];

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
    pub fields: DeviceFields<'a>,
    /// Those under `ops` and those under `measured`, in the order in which they are tried.
    pub rules: Vec<RuleDraft<'a>>,
}

pub struct RuleDraft<'a> {
    pub origin: Node<'a>,
    pub is_measured: bool,
    pub fields: RuleFields<'a>,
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
        if let Some(position) = self.devices.iter().position(|device| device.name.eq_ignore_ascii_case(&name)) {
            return position;
        }
        self.devices.push(DeviceDraft { name, origin, fields: DeviceFields::default(), rules: Vec::new() });
        self.devices.len() - 1
    }
}

impl<'a> DeviceDraft<'a> {
    pub fn merge(&mut self, node: Node<'a>, faults: &mut Diagnostics) {
        for (key, value) in DeviceFields::KEYS.into_iter().zip(node.raw_fields(DeviceFields::KEYS, faults)) {
            if let Some(value) = value {
                self.set(key, value, faults).expect("every listed key can be set");
            }
        }
    }

    /// Fails only for a key that no device has. New rules go before the old, so that they decide.
    pub fn set(&mut self, key: &str, value: Node<'a>, faults: &mut Diagnostics) -> Fallible<()> {
        match key {
            "measured" if value.is_null() => self.rules.retain(|rule| !rule.is_measured),
            "ops" | "measured" => {
                let Some(list) = faults.keep(value.list()) else { return Ok(()) };
                let is_measured = key == "measured";
                let rules =
                    list.map(|origin| RuleDraft { origin, is_measured, fields: RuleFields::read(origin, faults) });
                self.rules.splice(..0, rules);
            }
            _ => overlay(self.fields.named(key)?, value),
        }
        Ok(())
    }
}

//! A cost model while its files are merged. Values stay nodes, so each remembers the file that it came from.

use std::borrow::Cow;

use opplace_graph::source::{Diagnostic, Diagnostics, Fallible, one_of};
use opplace_solver::problem::Machine;

use super::fields::{DeviceFields, RuleFields, overlay, unknown_key};
use super::links::LinkDraft;
use crate::cost::Format;
use crate::formats::document::Node;

pub const MAX_PARAMETERS: usize = 1000;
const MODEL_KEYS: [&str; 6] = ["devices", "links", "parameters", "extends", "description", "format"];

#[derive(Default)]
pub struct Draft<'a> {
    pub format: Format,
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
    /// The entries under `fuses`, likewise.
    pub fusions: Vec<Node<'a>>,
    /// In the order in which they were made. They overrule the kind's own fields, whenever those were set.
    pub instance_changes: Vec<InstanceChange<'a>>,
    /// In the order in which they were set.
    pub parameters: Vec<OwnParameter<'a>>,
}

/// A value that one of the cost model's parameters has for only some devices.
pub struct OwnParameter<'a> {
    /// `None` for all of the kind.
    pub instance: Option<usize>,
    pub name: Cow<'a, str>,
    pub value: Node<'a>,
}

/// A value that only one instance of a kind has.
pub struct InstanceChange<'a> {
    pub instance: usize,
    pub key: &'static str,
    pub value: Node<'a>,
}

pub struct RuleDraft<'a> {
    pub origin: Node<'a>,
    pub is_measured: bool,
    /// That of its file, which says how the work in a measured rule was counted.
    pub format: Format,
    pub fields: RuleFields<'a>,
}

impl<'a> Draft<'a> {
    /// Lays a file over those merged so far.
    pub fn merge(&mut self, layer: Node<'a>, faults: &mut Diagnostics) {
        let [devices, links, parameters, _, description, format] = layer.fields(MODEL_KEYS, faults);
        // Files had no such key at first.
        let format = format.and_then(|node| faults.keep(node.whole_number(1..=Format::Current as usize)));
        let format = format.and_then(|number| Format::numbered(number as i64)).unwrap_or(Format::One);
        self.description = description.or(self.description);
        if let Some(parameters) = parameters {
            self.merge_parameters(parameters, faults);
        }
        if let Some(devices) = devices {
            self.merge_devices(devices, format, faults);
        }
        if let Some(links) = links {
            self.merge_links(links, faults);
        }
    }

    pub fn merge_parameters(&mut self, parameters: Node<'a>, faults: &mut Diagnostics) {
        // One past the limit is enough to be refused.
        let entries = parameters.entries(faults).into_iter().take(MAX_PARAMETERS + 1);
        let inherited = self.parameters.len();
        for (name, key, value) in entries {
            // One that no formula of its file reads can only be meant to replace an inherited one.
            if let Err(slip) = self.check_not_misspelled(&name, inherited)
                && key
                    .span()
                    .file
                    .text
                    .split(|each: char| !each.is_alphanumeric() && each != '_')
                    .filter(|&word| word == name)
                    .count()
                    == 1
            {
                faults.push(slip.at(key.span()));
            }
            self.set_parameter(name, value);
        }
    }

    pub fn set_parameter(&mut self, name: Cow<'a, str>, value: Node<'a>) {
        match self.parameters.iter_mut().find(|(known, _)| *known == name) {
            Some((_, old)) => *old = value,
            None => self.parameters.push((name, value)),
        }
    }

    pub fn merge_devices(&mut self, devices: Node<'a>, format: Format, faults: &mut Diagnostics) {
        let mut seen = Vec::new();
        let entries = devices.entries(faults).into_iter().take(2 * Machine::MAX_DEVICES + 1);
        // An instance may be written before its kind.
        let (instances, kinds): (Vec<_>, Vec<_>) = entries.partition(|(name, ..)| instance_named(name).is_some());
        for (name, key, value) in kinds {
            let position = self.device_position(name.clone(), key);
            if seen.iter().any(|(earlier, spelling)| *earlier == position && *spelling != name) {
                faults
                    .push(key.error(format!("the device `{name}` is defined twice")).help("device names ignore case"));
            }
            seen.push((position, name));
            self.devices[position].merge(value, format, faults);
        }
        for (name, key, value) in instances {
            let merged = self.merge_instance(&name, value, faults);
            faults.keep(key.locate(merged));
        }
    }

    /// `name` is one such as `GPU:1`, and `fields` is a mapping.
    pub fn merge_instance(&mut self, name: &str, fields: Node<'a>, faults: &mut Diagnostics) -> Fallible<()> {
        for (key, place, value) in fields.entries(faults) {
            let (device, instance) = self.device_named(name)?;
            place.locate(device.set_for_instance(instance.unwrap_or_default(), &key, value))?;
        }
        Ok(())
    }

    /// The kind that a name is of, and the instance if it names one.
    pub fn device_named(&mut self, name: &str) -> Fallible<(&mut DeviceDraft<'a>, Option<usize>)> {
        let (kind, instance) = instance_named(name).map_or((name, None), |(kind, instance)| (kind, Some(instance)));
        let help = one_of(kind, self.devices.iter().map(|device| &device.name));
        match self.devices.iter_mut().find(|device| device.name.eq_ignore_ascii_case(kind)) {
            Some(device) => Ok((device, instance)),
            None => Err(Diagnostic::new(format!("unknown device `{kind}`")).help(help)),
        }
    }

    /// Adds the device if it is new.
    pub fn device_position(&mut self, name: Cow<'a, str>, origin: Node<'a>) -> usize {
        if let Some(position) = self.devices.iter().position(|device| device.name.eq_ignore_ascii_case(&name)) {
            return position;
        }
        let fields = DeviceFields::default();
        self.devices.push(DeviceDraft {
            name,
            origin,
            fields,
            rules: Vec::new(),
            fusions: Vec::new(),
            instance_changes: Vec::new(),
            parameters: Vec::new(),
        });
        self.devices.len() - 1
    }
}

/// The kind and the number in a name such as `GPU:1`.
pub fn instance_named(name: &str) -> Option<(&str, usize)> {
    let (kind, instance) = name.split_once(':')?;
    Some((kind, instance.parse().ok()?))
}

impl<'a> DeviceDraft<'a> {
    pub fn set_for_instance(&mut self, instance: usize, key: &str, value: Node<'a>) -> Fallible<()> {
        let Some(key) = DeviceFields::INSTANCE_KEYS.into_iter().find(|known| *known == key) else {
            if !DeviceFields::KEYS.contains(&key) {
                return Err(unknown_key(key, &DeviceFields::INSTANCE_KEYS));
            }
            let help = format!("one instance can have its own {}", DeviceFields::INSTANCE_KEYS.join(", "));
            return Err(Diagnostic::new(format!("all instances of {} share their `{key}`", self.name)).help(help));
        };
        if key == "parameters" {
            return self.set_parameters(Some(instance), value);
        }
        self.instance_changes.push(InstanceChange { instance, key, value });
        Ok(())
    }

    fn set_parameters(&mut self, instance: Option<usize>, values: Node<'a>) -> Fallible<()> {
        if values.is_null() {
            self.parameters.retain(|own| own.instance != instance);
            return Ok(());
        } else if !values.is_mapping() {
            return Err(values.expected("a value for each parameter"));
        }
        for (name, value) in values.pairs().take(MAX_PARAMETERS) {
            self.parameters.push(OwnParameter { instance, name: name.text()?, value });
        }
        Ok(())
    }

    /// Those of the kind, and then the instance's own.
    pub fn parameters_of(&self, instance: usize) -> Vec<&OwnParameter<'a>> {
        let set_for = |whom: Option<usize>| self.parameters.iter().filter(move |own| own.instance == whom);
        set_for(None).chain(set_for(Some(instance))).collect()
    }

    /// The kind's fields, with one instance's own laid over them.
    pub fn fields_of(&self, instance: usize) -> DeviceFields<'a> {
        let mut fields = self.fields;
        for change in self.instance_changes.iter().filter(|change| change.instance == instance) {
            overlay(fields.named(change.key).expect("an instance's key is a device's"), change.value);
        }
        fields
    }

    pub fn merge(&mut self, node: Node<'a>, format: Format, faults: &mut Diagnostics) {
        for (key, value) in DeviceFields::KEYS.into_iter().zip(node.raw_fields(DeviceFields::KEYS, faults)) {
            if let Some(value) = value {
                self.set(key, value, format, faults).expect("every listed key can be set");
            }
        }
    }

    /// Fails only for a key that no device has. New rules go before the old, so that they decide.
    pub fn set(&mut self, key: &str, value: Node<'a>, format: Format, faults: &mut Diagnostics) -> Fallible<()> {
        match key {
            "measured" if value.is_null() => self.rules.retain(|rule| !rule.is_measured),
            "parameters" => _ = faults.keep(self.set_parameters(None, value)),
            "fuses" if value.is_null() => self.fusions.clear(),
            "fuses" => {
                let Some(list) = faults.keep(value.list()) else { return Ok(()) };
                self.fusions.splice(..0, list);
            }
            "ops" | "measured" => {
                let Some(list) = faults.keep(value.list()) else { return Ok(()) };
                let is_measured = key == "measured";
                let rules = list.map(|origin| RuleDraft {
                    origin,
                    is_measured,
                    format,
                    fields: RuleFields::read(origin, faults),
                });
                self.rules.splice(..0, rules);
            }
            _ => overlay(self.fields.named(key)?, value),
        }
        Ok(())
    }
}

//! Applies an [`Override`] to a cost model that is being merged.

use opplace_graph::source::{Diagnostic, Diagnostics, Fallible, SourceFile, did_you_mean, setting_to};

use super::draft::{Draft, OwnParameter, instance_named};
use super::fields::{DeviceFields, LinkFigures, overlay, unknown_key};
use super::links::{LinkDraft, LinkEnd};
use crate::cost::Format;
use crate::formats::document::{Document, Node, Syntax};
use crate::settings::Override;

/// The keys with which a path can start.
const SECTIONS: [&str; 4] = ["devices", "links", "parameters", "description"];
/// Names shorter than this are often one letter apart on purpose.
const SHORTEST_CHECKED_NAME: usize = 4;

/// An override whose value has been read as YAML.
pub struct ParsedOverride {
    path: String,
    value: Document,
}

impl ParsedOverride {
    pub fn new(Override { path, value }: &Override) -> Fallible<Self> {
        let file = SourceFile::new(setting_to("set", path), value);
        if value.trim().is_empty() {
            return Err(file.error("the value is missing").help("to take a key away, set it to `null`"));
        }
        Ok(Self { path: path.to_owned(), value: Document::parse(&file, Syntax::Yaml)? })
    }

    pub fn path(&self) -> Vec<&str> {
        self.path.split(['.', '[', ']']).filter(|part| !part.is_empty()).collect()
    }

    pub fn value(&self) -> Node<'_> {
        self.value.root()
    }
}

fn item<'l, T>(list: &'l mut [T], index: &str, what: &str) -> Fallible<&'l mut T> {
    let count = list.len();
    let found = index.parse().ok().and_then(|index: usize| list.get_mut(index));
    found.ok_or_else(|| Diagnostic::new(format!("there is no {what} `{index}`: there are {count}, numbered from 0")))
}

impl<'a> Draft<'a> {
    pub fn set(&mut self, change: &'a ParsedOverride, faults: &mut Diagnostics) {
        let result = self.set_path(&change.path(), change.value.root(), faults);
        faults.keep(result.map_err(|error| error.at(change.value.file.span(Default::default()))));
    }

    fn set_path(&mut self, path: &[&'a str], value: Node<'a>, faults: &mut Diagnostics) -> Fallible<()> {
        match *path {
            ["description"] => overlay(&mut self.description, value),
            ["parameters"] => self.merge_parameters(value, faults),
            ["parameters", name] => {
                self.check_not_misspelled(name, self.parameters.len())?;
                self.set_parameter(name.into(), value);
            }
            ["devices"] => self.merge_devices(value, Format::Current, faults),
            ["devices", name] if value.is_mapping() && instance_named(name).is_some() => {
                self.merge_instance(name, value, faults)?
            }
            ["devices", name] if value.is_mapping() => {
                let position = self.device_position(name.into(), value);
                self.devices[position].merge(value, Format::Current, faults);
            }
            ["devices", name, ref rest @ ..] => self.set_in_device(name, rest, value, faults)?,
            ["links"] => self.merge_links(value, faults),
            ["links", index, key] if index.starts_with(|first: char| first.is_ascii_digit()) => {
                overlay(item(&mut self.links, index, "link")?.figures.named(key)?, value);
            }
            ["links", pair, key] if let Some((from, to)) = pair.split_once('-') => {
                self.set_in_link(from, to, key, value)?
            }
            ["links", from, to, key] => self.set_in_link(from, to, key, value)?,
            ["links", ..] => {
                return Err(Diagnostic::new("this path names no figure of a link")
                    .help("write `links.CPU.GPU.bandwidth` or `links.0.bandwidth`"));
            }
            _ => {
                let first = path.first().unwrap_or(&"");
                if !SECTIONS.contains(first) {
                    return Err(unknown_key(first, &SECTIONS));
                }
                return Err(Diagnostic::new("no cost model has a key at this path"));
            }
        }
        Ok(())
    }

    /// A new parameter is allowed, but one that is a letter off one of the first `count` is taken for a slip.
    pub(super) fn check_not_misspelled(&self, name: &str, count: usize) -> Fallible<()> {
        let mut known = self.parameters[..count].iter().map(|(known, _)| &**known);
        if name.len() < SHORTEST_CHECKED_NAME || known.clone().any(|known| known == name) {
            return Ok(());
        }
        match known.find(|known| strsim::osa_distance(known, name) == 1) {
            Some(near) => {
                Err(Diagnostic::new(format!("unknown parameter `{name}`")).maybe_help(did_you_mean(name, [near])))
            }
            None => Ok(()),
        }
    }

    fn set_in_device(
        &mut self,
        name: &str,
        path: &[&'a str],
        value: Node<'a>,
        faults: &mut Diagnostics,
    ) -> Fallible<()> {
        let (device, instance) = self.device_named(name)?;
        match *path {
            ["parameters", name] => device.parameters.push(OwnParameter { instance, name: name.into(), value }),
            [key, ..]
                if let Some(instance) = instance
                    && (path.len() == 1 || !DeviceFields::INSTANCE_KEYS.contains(&key)) =>
            {
                device.set_for_instance(instance, key, value)?
            }
            [key] => device.set(key, value, Format::Current, faults)?,
            [list @ ("ops" | "measured"), index, key] => {
                let mut rules: Vec<_> =
                    device.rules.iter_mut().filter(|rule| rule.is_measured == (list == "measured")).collect();
                overlay(item(&mut rules, index, "rule")?.fields.named(key)?, value)
            }
            _ => {
                let help = format!("write, for example, `devices.{name}.memory` or `devices.{name}.ops.0.cost`");
                return Err(Diagnostic::new("this path names no key of a device").help(help));
            }
        }
        Ok(())
    }

    /// Changes the links from one name to the other. Where there is none, it adds one that runs both ways, with the
    /// figures of the link between those kinds of device.
    fn set_in_link(&mut self, from: &'a str, to: &'a str, key: &str, value: Node<'a>) -> Fallible<()> {
        if !LinkFigures::KEYS.contains(&key) {
            return Err(unknown_key(key, &LinkFigures::KEYS));
        }
        if !self.links.iter().any(|link| link.runs(from, to)) {
            let kind = |name: &'a str| name.split(':').next().unwrap_or(name);
            let general = self.links.iter().rfind(|link| link.runs(kind(from), kind(to)));
            let figures = general.map(|link| link.figures).unwrap_or_default();
            let end = |name: &'a str| LinkEnd { name: name.into(), node: value };
            self.links.push(LinkDraft { from: end(from), to: end(to), both_ways: true, figures });
        }
        for link in self.links.iter_mut().filter(|link| link.runs(from, to)) {
            overlay(link.figures.named(key)?, value);
        }
        Ok(())
    }
}

//! Applies an [`Override`] to a cost model that is being merged.

use opplace_graph::source::{Diagnostic, Diagnostics, Fallible, SourceFile, did_you_mean, one_of, setting_to};

use super::draft::{DEVICE_KEYS, Draft, RULE_KEYS, overlay};
use super::links::{LINK_FIGURES, LinkDraft};
use crate::formats::document::{Document, Node, Syntax};
use crate::settings::Override;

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
}

fn position_among(key: &str, known: &[&str]) -> Fallible<usize> {
    known
        .iter()
        .position(|each| *each == key)
        .ok_or_else(|| Diagnostic::new(format!("unknown key `{key}`")).help(one_of(key, known)))
}

fn item<'l, T>(list: &'l mut [T], index: &str, what: &str) -> Fallible<&'l mut T> {
    let count = list.len();
    let found = index.parse().ok().and_then(|index: usize| list.get_mut(index));
    found.ok_or_else(|| Diagnostic::new(format!("there is no {what} `{index}`: there are {count}, numbered from 0")))
}

impl<'a> Draft<'a> {
    pub fn set(&mut self, change: &'a ParsedOverride, faults: &mut Diagnostics) {
        let path: Vec<&str> = change.path.split(['.', '[', ']']).filter(|part| !part.is_empty()).collect();
        let result = self.set_path(&path, change.value.root(), faults);
        faults.keep(result.map_err(|error| error.at(change.value.file.span(Default::default()))));
    }

    fn set_path(&mut self, path: &[&'a str], value: Node<'a>, faults: &mut Diagnostics) -> Fallible<()> {
        match *path {
            ["description"] => overlay(&mut self.description, value),
            ["parameters"] => self.merge_parameters(value, faults),
            ["parameters", name] => {
                // A new parameter is allowed, but one letter off an old one it is surely a slip.
                let is_slip = |known: &&str| strsim::osa_distance(known, name) == 1;
                let names = || self.parameters.iter().map(|(known, _)| &**known);
                if let Some(known) =
                    names().find(is_slip).filter(|_| name.len() > 3 && names().all(|known| known != name))
                {
                    return Err(
                        Diagnostic::new(format!("unknown parameter `{name}`")).maybe_help(did_you_mean(name, [known]))
                    );
                }
                self.set_parameter(name.into(), value);
            }
            ["devices"] => self.merge_devices(value, faults),
            ["devices", name] if value.is_mapping() => {
                let position = self.device_position(name.into(), value);
                self.devices[position].merge(value, faults);
            }
            ["devices", name, ref rest @ ..] => self.set_in_device(name, rest, value, faults)?,
            ["links"] => self.merge_links(value, faults),
            ["links", index, key] if index.starts_with(|first: char| first.is_ascii_digit()) => {
                overlay(&mut item(&mut self.links, index, "link")?.figures[position_among(key, &LINK_FIGURES)?], value);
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
                position_among(path.first().unwrap_or(&""), &["devices", "links", "parameters", "description"])?;
                return Err(Diagnostic::new("no cost model has a key at this path"));
            }
        }
        Ok(())
    }

    fn set_in_device(&mut self, name: &str, path: &[&str], value: Node<'a>, faults: &mut Diagnostics) -> Fallible<()> {
        let help = one_of(name, self.devices.iter().map(|device| &device.name));
        let device = self.devices.iter_mut().find(|device| device.name.eq_ignore_ascii_case(name));
        let device = device.ok_or_else(|| Diagnostic::new(format!("unknown device `{name}`")).help(help))?;
        match *path {
            [key] => device.set(position_among(key, &DEVICE_KEYS)?, value, faults),
            [list @ ("ops" | "measured"), index, key] => {
                let mut rules: Vec<_> =
                    device.rules.iter_mut().filter(|rule| rule.is_measured == (list == "measured")).collect();
                overlay(&mut item(&mut rules, index, "rule")?.fields[position_among(key, &RULE_KEYS)?], value)
            }
            _ => {
                let help = format!("write, for example, `devices.{name}.memory` or `devices.{name}.ops.0.cost`");
                return Err(Diagnostic::new("this path names no key of a device").help(help));
            }
        }
        Ok(())
    }

    /// Changes the links from one name to the other. Where there is none, it adds one that runs both ways.
    fn set_in_link(&mut self, from: &'a str, to: &'a str, key: &str, value: Node<'a>) -> Fallible<()> {
        let figure = position_among(key, &LINK_FIGURES)?;
        if !self.links.iter().any(|link| link.runs(from, to)) {
            let kind = |name: &'a str| name.split(':').next().unwrap_or(name);
            let general = self.links.iter().rfind(|link| link.runs(kind(from), kind(to)));
            let figures = general.map_or([None; 3], |link| link.figures);
            self.links.push(LinkDraft { ends: [(from.into(), value), (to.into(), value)], both_ways: true, figures });
        }
        for link in self.links.iter_mut().filter(|link| link.runs(from, to)) {
            overlay(&mut link.figures[figure], value);
        }
        Ok(())
    }
}

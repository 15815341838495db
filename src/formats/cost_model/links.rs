//! The links of a cost model.

use std::borrow::Cow;

use opplace_graph::source::{Diagnostics, Fallible};
use opplace_solver::problem::{DeviceId, Link, Machine};

use super::draft::Draft;
use super::fields::LinkFigures;
use super::figures::Figures;
use crate::cost::{Dimension, Format, Parameters, devices_named};
use crate::formats::document::Node;

/// More than one for each way between any two devices.
const MAX_LINKS: usize = 10_000;

pub struct LinkDraft<'a> {
    pub from: LinkEnd<'a>,
    pub to: LinkEnd<'a>,
    pub both_ways: bool,
    pub figures: LinkFigures<'a>,
}

impl LinkDraft<'_> {
    pub fn name(&self) -> String {
        let Self { from, to, both_ways, .. } = self;
        if *both_ways {
            format!("between {} and {}", from.name, to.name)
        } else {
            format!("from {} to {}", from.name, to.name)
        }
    }
}

/// A kind or an instance of device, and the node at which a fault in its name is reported.
pub struct LinkEnd<'a> {
    pub name: Cow<'a, str>,
    pub node: Node<'a>,
}

impl<'a> LinkEnd<'a> {
    fn read(node: Node<'a>) -> Fallible<Self> {
        Ok(Self { name: node.text()?, node })
    }

    fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    fn devices(&self, machine: &Machine) -> Fallible<Vec<DeviceId>> {
        self.node.locate(devices_named(machine, &self.name))
    }
}

impl LinkDraft<'_> {
    /// Whether the link carries tensors from one name to the other.
    pub fn runs(&self, from: &str, to: &str) -> bool {
        self.from.is(from) && self.to.is(to) || self.both_ways && self.from.is(to) && self.to.is(from)
    }

    /// Whether this link runs every way that `old` does.
    fn replaces(&self, old: &Self) -> bool {
        self.runs(&old.from.name, &old.to.name) && (self.both_ways || !old.both_ways)
    }
}

fn read_link<'a>(node: Node<'a>, faults: &mut Diagnostics) -> Fallible<LinkDraft<'a>> {
    let [between, from, to, latency, bandwidth, power, concurrent] =
        node.fields(["between", "from", "to", "latency", "bandwidth", "power", "concurrent"], faults);
    let (from, to) = match (between, from, to) {
        (Some(pair), None, None) => match pair.list()?.collect::<Vec<_>>()[..] {
            [from, to] => (from, to),
            _ => return Err(pair.error("`between` takes two devices")),
        },
        (None, Some(from), Some(to)) => (from, to),
        _ => return Err(node.error("a link needs either `between`, or `from` and `to`")),
    };
    Ok(LinkDraft {
        from: LinkEnd::read(from)?,
        to: LinkEnd::read(to)?,
        both_ways: between.is_some(),
        figures: LinkFigures { latency, bandwidth, power, concurrent },
    })
}

impl<'a> Draft<'a> {
    /// A link takes the place of one with the same ends. Where links still overlap, the later one holds.
    pub fn merge_links(&mut self, links: Node<'a>, faults: &mut Diagnostics) {
        let Some(links) = faults.keep(links.list()) else { return };
        // Only the links of earlier files can be replaced, and they come first.
        let mut inherited = self.links.len();
        for (count, node) in links.enumerate() {
            if count.max(self.links.len()) == MAX_LINKS {
                faults.push(node.error(format!("the cost model is over the limit of {MAX_LINKS} links")));
                return;
            }
            let link = read_link(node, faults);
            let Some(link) = faults.keep(link) else { continue };
            let replaced: Vec<usize> =
                (0..inherited).filter(|&position| link.replaces(&self.links[position])).collect();
            match replaced.split_last() {
                Some((&last, earlier)) => {
                    self.links[last] = link;
                    for &position in earlier.iter().rev() {
                        self.links.remove(position);
                    }
                    inherited -= earlier.len();
                }
                None => self.links.push(link),
            }
        }
    }

    /// Adds the links to the machine, and says whether all their ends are devices of it.
    pub fn connect(&self, machine: &mut Machine, parameters: &Parameters, faults: &mut Diagnostics) -> bool {
        let mut is_sound = true;
        for draft in &self.links {
            let from = faults.keep(draft.from.devices(machine));
            let to = faults.keep(draft.to.devices(machine));
            let link = figures(draft, Figures { parameters, format: self.format }, faults);
            let (Some(from), Some(to)) = (from, to) else {
                is_sound = false;
                continue;
            };
            for &from in &from {
                for &to in &to {
                    machine.connect(from, to, link);
                    if draft.both_ways {
                        machine.connect(to, from, link);
                    }
                }
            }
        }
        is_sound
    }

    /// Reports each kind of device of which some instance lacks a link to or from the host.
    pub fn check_reach(&self, machine: &Machine, faults: &mut Diagnostics) {
        let host = &machine.devices[machine.host].name;
        for draft in &self.devices {
            let is_cut_off = |id| {
                id != machine.host
                    && (machine.link(machine.host, id).is_none() || machine.link(id, machine.host).is_none())
            };
            if let Some((_, device)) =
                machine.devices.entries().find(|&(id, device)| device.kind == *draft.name && is_cut_off(id))
            {
                let error = draft.origin.error(format!("`{}` needs a link to and from the host", device.name));
                faults.push(error.help(format!(
                    "add `{{between: [{host}, {}], latency: 50 us, bandwidth: 1 GB/s}}` to `links`",
                    draft.name
                )));
            }
        }
    }
}

fn figures(draft: &LinkDraft, figures: Figures, faults: &mut Diagnostics) -> Link {
    let LinkFigures { latency, bandwidth, power, concurrent } = draft.figures;
    let is_concurrent =
        concurrent.and_then(|node| faults.keep(node.boolean())).unwrap_or(figures.format == Format::One);
    let mut figure = |node, dimension| faults.keep(figures.read(node, dimension)).flatten();
    Link {
        latency: figure(latency, Dimension::TIME).unwrap_or(0.0),
        bandwidth: figure(bandwidth, Dimension::BANDWIDTH).unwrap_or(f64::INFINITY),
        power: figure(power, Dimension::POWER),
        is_concurrent,
    }
}

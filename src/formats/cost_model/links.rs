//! The links of a cost model.

use std::borrow::Cow;

use opplace_graph::source::{Diagnostics, Fallible};
use opplace_solver::problem::{Link, Machine};

use super::draft::Draft;
use crate::cost::{Dimension, Formula, Parameters, devices_named};
use crate::formats::document::Node;

/// More than one for each way between any two devices.
const MAX_LINKS: usize = 10_000;
pub const LINK_FIGURES: [&str; 3] = ["latency", "bandwidth", "power"];

pub struct LinkDraft<'a> {
    pub ends: [(Cow<'a, str>, Node<'a>); 2],
    pub both_ways: bool,
    /// By [`LINK_FIGURES`].
    pub figures: [Option<Node<'a>>; 3],
}

impl LinkDraft<'_> {
    /// Whether the link carries tensors from one name to the other.
    pub fn runs(&self, from: &str, to: &str) -> bool {
        let is = |end: usize, name: &str| self.ends[end].0.eq_ignore_ascii_case(name);
        is(0, from) && is(1, to) || self.both_ways && is(0, to) && is(1, from)
    }

    fn replaces(&self, old: &Self) -> bool {
        let [(from, _), (to, _)] = &old.ends;
        self.runs(from, to) && (self.both_ways || !old.both_ways)
    }
}

fn read_link<'a>(node: Node<'a>, faults: &mut Diagnostics) -> Fallible<LinkDraft<'a>> {
    let [between, from, to, figures @ ..] =
        node.fields(["between", "from", "to", "latency", "bandwidth", "power"], faults);
    let ends = match (between, from, to) {
        (Some(pair), None, None) => <[Node; 2]>::try_from(pair.list()?.collect::<Vec<_>>())
            .map_err(|_| pair.error("`between` takes two devices"))?,
        (None, Some(from), Some(to)) => [from, to],
        _ => return Err(node.error("a link needs either `between`, or `from` and `to`")),
    };
    Ok(LinkDraft {
        ends: [(ends[0].text()?, ends[0]), (ends[1].text()?, ends[1])],
        both_ways: between.is_some(),
        figures,
    })
}

impl<'a> Draft<'a> {
    /// A link takes the place of one with the same ends. Where links still overlap, the later one holds.
    pub fn merge_links(&mut self, links: Node<'a>, faults: &mut Diagnostics) {
        let mut inherited = self.links.len();
        for (count, node) in faults.keep(links.list()).into_iter().flatten().enumerate() {
            if count.max(self.links.len()) == MAX_LINKS {
                return faults.push(node.error(format!("the cost model is over the limit of {MAX_LINKS} links")));
            }
            let link = read_link(node, faults);
            let Some(link) = faults.keep(link) else { continue };
            let replaced: Vec<usize> =
                (0..inherited).filter(|&position| link.replaces(&self.links[position])).collect();
            match replaced.split_last() {
                Some((&last, earlier)) => {
                    self.links[last] = link;
                    for &position in earlier.iter().rev() {
                        drop(self.links.remove(position));
                    }
                    inherited -= earlier.len();
                }
                None => self.links.push(link),
            }
        }
    }

    /// Gives whether all links name their ends well.
    pub fn connect(&self, machine: &mut Machine, parameters: &Parameters, faults: &mut Diagnostics) -> bool {
        let mut is_sound = true;
        for draft in &self.links {
            let [from, to] =
                draft.ends.each_ref().map(|(name, node)| faults.keep(node.locate(devices_named(machine, name))));
            let link = figures(draft, parameters, faults);
            let (Some(from), Some(to)) = (from, to) else {
                is_sound = false;
                continue;
            };
            for (&from, &to) in from.iter().flat_map(|from| to.iter().map(move |to| (from, to))) {
                machine.connect(from, to, link);
                if draft.both_ways {
                    machine.connect(to, from, link);
                }
            }
        }
        is_sound
    }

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

/// A fixed figure, which may use parameters.
pub fn figure(node: Option<Node>, dimension: Dimension, parameters: &Parameters) -> Fallible<Option<f64>> {
    let Some(node) = node else { return Ok(None) };
    let value = node.locate(Formula::quantity(&node.text()?, dimension, parameters))?;
    /// One byte in ten days, so that no transfer takes a time too large to count.
    const SLOWEST: f64 = 1e-12;
    if dimension == Dimension::BANDWIDTH && value < SLOWEST {
        return Err(node.error("a rate must be above zero"));
    }
    Ok(Some(value))
}

fn figures(draft: &LinkDraft, parameters: &Parameters, faults: &mut Diagnostics) -> Link {
    let [latency, bandwidth, power] = draft.figures;
    let mut figure = |node, dimension| faults.keep(figure(node, dimension, parameters)).flatten();
    Link {
        latency: figure(latency, Dimension::TIME).unwrap_or(0.0),
        bandwidth: figure(bandwidth, Dimension::BANDWIDTH).unwrap_or(f64::INFINITY),
        power: figure(power, Dimension::POWER),
    }
}

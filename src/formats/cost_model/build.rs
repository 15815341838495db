//! Checks a merged cost model and builds it.

use opplace_arena::IdVec;
use opplace_graph::rewrite::Rewrites;
use opplace_graph::source::{Diagnostic, Diagnostics, Fallible, Text};
use opplace_solver::problem::{Device, DeviceId, InferenceType, Machine};

use super::draft::{DeviceDraft, Draft, MAX_PARAMETERS, RuleDraft};
use super::links::figure;
use crate::cost::{CostModel, DeviceKind, Dimension, Formula, Matcher, Parameters, Rule, is_reserved_name};
use crate::formats::document::Node;
use crate::keyword::keyword;

impl Draft<'_> {
    /// `None` only after recording a fault.
    pub fn build(&self, origin: Node, faults: &mut Diagnostics) -> Option<CostModel> {
        let (parameters, broken) = self.parameters(faults)?;
        let model = self.build_with(&parameters, origin, faults);
        faults.retain(|fault| !lacks(fault, &broken));
        model
    }

    fn build_with(&self, parameters: &Parameters, origin: Node, faults: &mut Diagnostics) -> Option<CostModel> {
        let mut devices = IdVec::default();
        let mut kinds = Vec::new();
        let mut kind_of = Vec::new();
        let mut hosts = Vec::new();
        for draft in &self.devices {
            let kind = draft.build(parameters, &mut devices, faults);
            if devices.len() > Machine::MAX_DEVICES {
                faults.push(
                    draft.origin.error(format!("the cost model is over the limit of {} devices", Machine::MAX_DEVICES)),
                );
                return None;
            }
            if let [_, Some(host), ..] = draft.fields
                && faults.keep(host.boolean()) == Some(true)
            {
                hosts.push((kind.instances[0], host));
            }
            kind_of.extend(kind.instances.iter().map(|_| kinds.len()));
            kinds.push(kind);
        }
        let host = match hosts[..] {
            [(host, _)] => Ok(host),
            [] if kinds.is_empty() => Err(origin.error("the cost model has no `devices`")),
            [] => Err(self.devices[0].origin.error("no device is the host").help("give exactly one `host: true`")),
            [(_, first), (_, second), ..] => {
                Err(second.error("only one device can be the host").note(Some(first.span()), "the other is here"))
            }
        };
        let host = faults.keep(host);
        let mut machine = Machine::new(devices, host.or(kinds.first().map(|kind| kind.instances[0]))?);
        if self.connect(&mut machine, parameters, faults) && host.is_some() {
            self.check_reach(&machine, faults);
        }
        let description = self.description.and_then(|node| faults.keep(node.text())).map(String::from);
        Some(CostModel {
            name: String::new(),
            description,
            is_estimate: false,
            machine,
            kinds,
            kind_of: kind_of.into_iter().collect(),
        })
    }

    /// Parameters may use each other in any order, so those that fail are tried again while others succeed.
    /// It also gives the names of those that are broken.
    fn parameters(&self, faults: &mut Diagnostics) -> Option<(Parameters, Vec<&str>)> {
        if let Some((_, node)) = self.parameters.get(MAX_PARAMETERS) {
            faults.push(node.error(format!("the cost model is over the limit of {MAX_PARAMETERS} parameters")));
            return None;
        }
        let mut parameters = Parameters::default();
        let mut pending: Vec<_> = self.parameters.iter().collect();
        loop {
            let count = pending.len();
            let mut errors = Vec::new();
            pending.retain(|(name, node)| match parameter(name, *node, &parameters) {
                Ok(formula) => parameters.insert(name.to_string(), formula).is_some(),
                Err(error) => {
                    errors.push(error);
                    true
                }
            });
            if pending.is_empty() {
                return Some((parameters, Vec::new()));
            } else if pending.len() == count {
                let broken: Vec<&str> = pending.iter().map(|(name, _)| &**name).collect();
                errors.retain(|error| !lacks(error, &broken));
                // If all only wait for each other, they form a cycle.
                if errors.is_empty() {
                    errors.push({
                        pending[0].1.error(format!("the parameter `{}` rests on a cycle of parameters", broken[0]))
                    });
                }
                for error in errors {
                    faults.push(error);
                }
                return Some((parameters, broken));
            }
        }
    }
}

/// Whether a fault is only the want of a broken parameter, which is no news.
fn lacks(fault: &Diagnostic, broken: &[&str]) -> bool {
    let name = fault.message().strip_prefix("unknown name `").and_then(|rest| rest.split('`').next());
    name.is_some_and(|name| broken.contains(&name))
}

fn is_identifier(name: &str, also: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|each| each.is_alphanumeric() || also.contains(each))
}

fn parameter(name: &str, node: Node, parameters: &Parameters) -> Fallible<Formula> {
    if is_reserved_name(name) || !is_identifier(name, "_") {
        return Err(node
            .error(format!("`{name}` cannot be the name of a parameter"))
            .help("use letters, digits and `_`, and no name that formulas already have"));
    }
    node.locate(Formula::parse(&node.text()?, parameters))
}

impl DeviceDraft<'_> {
    /// Adds the kind's instances to `devices`.
    fn build(
        &self,
        parameters: &Parameters,
        devices: &mut IdVec<DeviceId, Device>,
        faults: &mut Diagnostics,
    ) -> DeviceKind {
        let [
            _,
            _,
            count,
            inference_types,
            memory,
            spill,
            launch,
            max_subgraphs,
            convert,
            power,
            activations,
            rewrites,
            _,
            scale,
        ] = self.fields;
        let counts_activations = activations.and_then(|node| faults.keep(node.boolean())).unwrap_or(false);
        if self.name.is_empty() || self.name.contains(':') {
            faults.push(
                self.origin
                    .error(format!("`{}` cannot be the name of a device", self.name))
                    .help("for several instances, give `count`"),
            );
        }
        for (key, node) in [("spill", spill), ("count_activations", activations.filter(|_| counts_activations))] {
            if let Some(node) = node.filter(|_| memory.is_none()) {
                faults.push(node.error(format!("`{key}` means nothing without `memory`")));
            }
        }
        if let Some(node) = rewrites.filter(|node| counts_activations && node.one_or_more().next().is_some()) {
            faults.push(node.error("`rewrites` cannot go with `count_activations`, as their tensors are not counted"));
        }
        let named = |node: Node| faults.keep(node.text().and_then(|name| node.locate(Rewrites::named(&name))));
        let rewrites = rewrites
            .into_iter()
            .flat_map(Node::one_or_more)
            .filter_map(named)
            .fold(Rewrites::default(), Rewrites::with);
        let mut figure = |node, dimension| faults.keep(figure(node, dimension, parameters)).flatten();
        let kind = Text::from(&*self.name);
        let scale = figure(scale, Dimension::NONE).unwrap_or(1.0);
        let device = Device {
            name: kind.clone(),
            kind: kind.clone(),
            memory: figure(memory, Dimension::BYTES),
            counts_activations,
            spill: figure(spill, Dimension::BANDWIDTH),
            launch: figure(launch, Dimension::TIME).unwrap_or(0.0),
            convert: figure(convert, Dimension::TIME).unwrap_or(0.0),
            power: figure(power, Dimension::POWER),
            max_subgraphs: max_subgraphs.and_then(|cap| faults.keep(cap.whole_number(0..=1_000_000_000))),
        };
        let count = count.and_then(|count| faults.keep(count.whole_number(1..=Machine::MAX_DEVICES))).unwrap_or(1);
        let name = |instance| if count == 1 { kind.clone() } else { arcstr::format!("{kind}:{instance}") };
        let mut allowed = |node: Node| {
            node.one_or_more()
                .filter_map(|each| {
                    faults.keep(each.text().and_then(|text| each.locate(keyword::<InferenceType>(&text))))
                })
                .collect()
        };
        DeviceKind {
            span: self.origin.span(),
            instances: (0..count)
                .map(|instance| devices.push(Device { name: name(instance), ..device.clone() }))
                .collect(),
            inference_types: inference_types.map(|node| (allowed(node), node.span())),
            rules: self.rules.iter().filter_map(|rule| rule.build(parameters, faults)).collect(),
            rewrites,
            scale,
            memory_span: memory.map(Node::span),
            max_subgraphs_span: max_subgraphs.map(Node::span),
            name: kind,
        }
    }
}

impl RuleDraft<'_> {
    fn build(&self, parameters: &Parameters, faults: &mut Diagnostics) -> Option<Rule> {
        let [matchers, when, cost, supported, why] = self.fields;
        let matchers = faults.keep(self.origin.required(matchers, "match")).into_iter().flat_map(Node::one_or_more);
        let matchers = matchers.filter_map(|node| matcher(node, faults)).collect();
        let mut formula = |node: Option<Node>, parse: fn(&str, &Parameters) -> Fallible<Formula>| {
            node.and_then(|node| faults.keep(node.text().and_then(|text| node.locate(parse(&text, parameters)))))
        };
        let when = formula(when, Formula::condition);
        let formula = formula(cost, Formula::cost);
        let why = why.and_then(|why| faults.keep(why.text())).map(String::from);
        let is_supported = supported.map_or(Some(true), |supported| faults.keep(supported.boolean()))?;
        if !is_supported && self.is_measured {
            faults.push(self.origin.error("`measured` gives only costs").help("say what is unsupported under `ops`"));
        } else if is_supported && cost.is_none() {
            faults.push(self.origin.error("a rule needs a `cost`, or `supported: false`"));
        }
        let cost = formula.filter(|_| is_supported);
        Some(Rule { span: self.origin.span(), matchers, when, cost, is_measured: self.is_measured, why })
    }
}

fn matcher(node: Node, faults: &mut Diagnostics) -> Option<Matcher> {
    // With a space after its colon, `class: conv` arrives as a mapping.
    let text = if node.is_mapping() {
        node.required(node.fields(["class"], faults)[0], "class")
            .and_then(Node::text)
            .map(|name| format!("class:{name}").into())
    } else {
        node.text()
    };
    faults.keep(text.and_then(|text| node.locate(Matcher::parse(&text))))
}

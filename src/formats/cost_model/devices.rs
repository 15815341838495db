//! Checks one kind of device, and builds it with its instances and its rules.

use opplace_graph::rewrite::Rewrites;
use opplace_graph::source::{Diagnostics, Fallible, Text};
use opplace_solver::problem::{Device, InferenceType, Machine};

use super::draft::{DeviceDraft, RuleDraft};
use super::fields::{DeviceFields, RuleFields};
use super::figures::Figures;
use super::fusions::read_fusion;
use crate::cost::{DeviceKind, Dimension, Format, Formula, Instance, Matcher, Rule, show_bytes};
use crate::formats::document::Node;
use crate::keyword::keyword;

/// The largest `max_subgraphs` that is taken.
const MAX_SUBGRAPH_CAP: usize = 1_000_000_000;

impl DeviceDraft<'_> {
    /// The kind, as yet without instances.
    pub fn build_kind(&self, figures: Figures, faults: &mut Diagnostics) -> DeviceKind {
        let DeviceFields { inference_types, rewrites, scale, subgraphs_setting, .. } = self.fields;
        if self.name.is_empty() || self.name.contains(':') {
            faults.push(
                self.origin
                    .error(format!("`{}` cannot be the name of a device", self.name))
                    .help("for several instances, give `count`"),
            );
        }
        DeviceKind {
            name: Text::from(&*self.name),
            span: self.origin.span(),
            instances: Vec::new(),
            inference_types: inference_types.map(|node| (read_inference_types(node, faults), node.span())),
            rules: self.rules.iter().filter_map(|rule| rule.build(figures, faults)).collect(),
            fusions: self.fusions.iter().filter_map(|&entry| read_fusion(entry, figures, faults)).collect(),
            rewrites: rewrites.map(|node| read_rewrites(node, faults)).unwrap_or_default(),
            // A fault in it is reported with the instances.
            scale: figures.read(scale, Dimension::NONE).ok().flatten().unwrap_or(1.0),
            subgraphs_setting: subgraphs_setting.and_then(|node| faults.keep(node.text())).map(String::from),
        }
    }

    /// How many instances it has.
    pub fn count(&self, faults: &mut Diagnostics) -> usize {
        let count = self.fields.count.and_then(|count| faults.keep(count.whole_number(1..=Machine::MAX_DEVICES)));
        let count = count.unwrap_or(1);
        let of_parameters = self.parameters.iter().filter_map(|own| Some((own.instance?, own.value)));
        let mut changes =
            self.instance_changes.iter().map(|change| (change.instance, change.value)).chain(of_parameters);
        if let Some((instance, value)) = changes.find(|&(instance, _)| instance >= count) {
            let message = format!("there is no {}:{instance}", self.name);
            faults.push(value.error(message).help(format!("its `count` is {count}, and they are numbered from 0")));
        }
        count
    }

    /// One for each of `figures`. `kind` is this one's place among the kinds.
    pub fn build_instances(
        &self,
        kind: usize,
        figures: &[Figures],
        faults: &mut Diagnostics,
    ) -> Vec<(Device, Instance)> {
        let count = figures.len();
        // Instances share most of their values, and a fault in one of those is reported only once.
        let mut own_faults = Diagnostics::default();
        let mut instances = Vec::new();
        for (number, &figures) in figures.iter().enumerate() {
            let mut ignored = Diagnostics::default();
            let faults = if own_faults.is_empty() { &mut own_faults } else { &mut ignored };
            let fields = self.fields_of(number);
            let mut device = build_device(fields, figures, faults);
            device.kind = Text::from(&*self.name);
            device.name = if count == 1 { device.kind.clone() } else { arcstr::format!("{}:{number}", self.name) };
            let instance = Instance {
                kind,
                scale: faults.keep(figures.read(fields.scale, Dimension::NONE)).flatten().unwrap_or(1.0),
                backend: fields.backend.and_then(|node| faults.keep(node.text())).map(String::from),
                borrows_weights: fields.borrows_weights.and_then(|node| faults.keep(node.boolean())).unwrap_or(false),
                llama_cpp_buffer: fields.llama_cpp_buffer.and_then(|node| faults.keep(buffer_name(node))),
                own_kind: None,
                memory_span: fields.memory.map(Node::span),
                max_subgraphs_span: fields.max_subgraphs.map(Node::span),
            };
            instances.push((device, instance));
        }
        faults.append(own_faults);
        instances
    }
}

/// A device that has no name yet.
fn build_device(fields: DeviceFields, figures: Figures, faults: &mut Diagnostics) -> Device {
    let asks_to_count = fields.count_activations.and_then(|node| faults.keep(node.boolean()));
    // The memory of a device that spills is only a cache of weights.
    let counts_by_default = figures.format != Format::One && fields.memory.is_some() && fields.spill.is_none();
    let counting = fields.count_activations.filter(|_| asks_to_count == Some(true));
    for (key, node) in [("spill", fields.spill), ("reserve", fields.reserve), ("count_activations", counting)] {
        if fields.memory.is_none()
            && let Some(node) = node
        {
            faults.push(node.error(format!("`{key}` means nothing without `memory`")));
        }
    }
    if counting.is_some()
        && fields.spill.is_some()
        && let Some(node) = fields.rewrites
        && node.one_or_more().next().is_some()
    {
        faults.push(node.error("`rewrites` cannot go with both `spill` and `count_activations`"));
    }

    let mut cap = |node: Option<Node>| node.and_then(|node| faults.keep(node.whole_number(0..=MAX_SUBGRAPH_CAP)));
    let max_subgraphs = cap(fields.max_subgraphs);
    let default_subgraphs = cap(fields.default_subgraphs);
    let mut figure = |node, dimension| faults.keep(figures.read(node, dimension)).flatten();
    let memory = figure(fields.memory, Dimension::BYTES);
    let reserve = figure(fields.reserve, Dimension::BYTES).unwrap_or(0.0);
    let device = Device {
        memory: memory.map(|memory| memory - reserve),
        reserve,
        counts_activations: asks_to_count.unwrap_or(counts_by_default),
        spill: figure(fields.spill, Dimension::BANDWIDTH),
        launch: figure(fields.launch, Dimension::TIME).unwrap_or(0.0),
        convert: figure(fields.convert, Dimension::TIME).unwrap_or(0.0),
        power: figure(fields.power, Dimension::POWER),
        max_subgraphs,
        default_subgraphs,
        ..Device::default()
    };
    if let (Some(memory), Some(node)) = (memory, fields.reserve)
        && reserve > memory
    {
        faults.push(node.error(format!("`reserve` is more than the {} of `memory`", show_bytes(memory))));
    }
    device
}

/// It goes into flags that a shell reads bare.
fn buffer_name(node: Node) -> Fallible<String> {
    let name = node.text()?;
    if name.is_empty() || !name.chars().all(|each| each.is_ascii_alphanumeric() || "{}[]_.:-".contains(each)) {
        return Err(node.expected("the name of a buffer, such as `Vulkan0`, or `ROCm{}` for each card's own number"));
    }
    Ok(name.into())
}

fn read_rewrites(names: Node, faults: &mut Diagnostics) -> Rewrites {
    let mut rewrites = Rewrites::default();
    for node in names.one_or_more() {
        if let Some(named) = faults.keep(node.text().and_then(|name| node.locate(Rewrites::named(&name)))) {
            rewrites = rewrites.with(named);
        }
    }
    rewrites
}

fn read_inference_types(names: Node, faults: &mut Diagnostics) -> Vec<InferenceType> {
    let read = |node: Node| node.locate(keyword::<InferenceType>(&node.text()?));
    names.one_or_more().filter_map(|node| faults.keep(read(node))).collect()
}

impl RuleDraft<'_> {
    fn build(&self, figures: Figures, faults: &mut Diagnostics) -> Option<Rule> {
        let RuleFields { matchers, when, cost, supported, why } = self.fields;
        let matchers = match faults.keep(self.origin.required(matchers, "match")) {
            Some(all) if all.one_or_more().next().is_none() => {
                faults.push(all.error("this `match` is empty").help("name some ops, or take the rule out"));
                Vec::new()
            }
            Some(all) => all.one_or_more().filter_map(|node| matcher(node, faults)).collect(),
            None => Vec::new(),
        };
        let when = when.and_then(|node| faults.keep(figures.formula(node, Formula::condition)));
        let formula = cost.and_then(|node| faults.keep(figures.formula(node, Formula::cost)));
        let why = why.and_then(|why| faults.keep(why.text())).map(String::from);
        let is_supported = match supported {
            Some(supported) => faults.keep(supported.boolean())?,
            None => true,
        };
        if !is_supported && self.is_measured {
            faults.push(self.origin.error("`measured` gives only costs").help("say what is unsupported under `ops`"));
        } else if is_supported && cost.is_none() {
            faults.push(self.origin.error("a rule needs a `cost`, or `supported: false`"));
        }
        let cost = formula.filter(|_| is_supported);
        Some(Rule {
            span: self.origin.span(),
            matchers,
            when,
            cost,
            is_measured: self.is_measured,
            format: self.format,
            why,
        })
    }
}

pub(super) fn matcher(node: Node, faults: &mut Diagnostics) -> Option<Matcher> {
    // With a space after its colon, `class: conv` arrives as a mapping.
    let text = if node.is_mapping() {
        let [class] = node.fields(["class"], faults);
        node.required(class, "class").and_then(Node::text).map(|name| format!("class:{name}").into())
    } else {
        node.text()
    };
    faults.keep(text.and_then(|text| node.locate(Matcher::parse(&text))))
}

//! The values of a device, a rule and a link as they were written, which an override can reach by their keys.

use opplace_graph::source::{Diagnostic, Diagnostics, Fallible, one_of};

use crate::formats::document::Node;

/// Lays a value over what a base has set. A null takes that back.
pub fn overlay<'a>(field: &mut Option<Node<'a>>, value: Node<'a>) {
    *field = if value.is_null() { None } else { Some(value) };
}

pub fn unknown_key(key: &str, known: &[&str]) -> Diagnostic {
    Diagnostic::new(format!("unknown key `{key}`")).help(one_of(key, known))
}

/// A device's values, other than its lists of rules and fusions.
#[derive(Clone, Copy, Default)]
pub struct DeviceFields<'a> {
    pub host: Option<Node<'a>>,
    pub count: Option<Node<'a>>,
    pub inference_types: Option<Node<'a>>,
    pub memory: Option<Node<'a>>,
    pub reserve: Option<Node<'a>>,
    pub spill: Option<Node<'a>>,
    pub launch: Option<Node<'a>>,
    pub max_subgraphs: Option<Node<'a>>,
    pub default_subgraphs: Option<Node<'a>>,
    pub subgraphs_setting: Option<Node<'a>>,
    pub convert: Option<Node<'a>>,
    pub power: Option<Node<'a>>,
    pub count_activations: Option<Node<'a>>,
    pub rewrites: Option<Node<'a>>,
    pub scale: Option<Node<'a>>,
    pub backend: Option<Node<'a>>,
    pub borrows_weights: Option<Node<'a>>,
    pub llama_cpp_buffer: Option<Node<'a>>,
}

impl<'a> DeviceFields<'a> {
    /// All of a device's keys, in the order in which they are merged. `ops` comes before `measured`, so that measured
    /// rules end up in front.
    pub const KEYS: [&'static str; 22] = [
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
        "reserve",
        "default_subgraphs",
        "subgraphs_setting",
        "backend",
        "fuses",
        "borrows_weights",
        "llama_cpp_buffer",
        "parameters",
    ];
    /// The keys in which one instance can differ from its kind.
    pub const INSTANCE_KEYS: [&'static str; 13] = [
        "memory",
        "reserve",
        "count_activations",
        "spill",
        "launch",
        "max_subgraphs",
        "convert",
        "power",
        "scale",
        "backend",
        "borrows_weights",
        "llama_cpp_buffer",
        "parameters",
    ];

    pub fn named(&mut self, key: &str) -> Fallible<&mut Option<Node<'a>>> {
        Ok(match key {
            "host" => &mut self.host,
            "count" => &mut self.count,
            "inference_types" => &mut self.inference_types,
            "memory" => &mut self.memory,
            "reserve" => &mut self.reserve,
            "default_subgraphs" => &mut self.default_subgraphs,
            "subgraphs_setting" => &mut self.subgraphs_setting,
            "spill" => &mut self.spill,
            "launch" => &mut self.launch,
            "max_subgraphs" => &mut self.max_subgraphs,
            "convert" => &mut self.convert,
            "power" => &mut self.power,
            "count_activations" => &mut self.count_activations,
            "rewrites" => &mut self.rewrites,
            "scale" => &mut self.scale,
            "backend" => &mut self.backend,
            "borrows_weights" => &mut self.borrows_weights,
            "llama_cpp_buffer" => &mut self.llama_cpp_buffer,
            _ => return Err(unknown_key(key, &Self::KEYS)),
        })
    }
}

#[derive(Clone, Copy)]
pub struct RuleFields<'a> {
    /// Under the key `match`.
    pub matchers: Option<Node<'a>>,
    pub when: Option<Node<'a>>,
    pub cost: Option<Node<'a>>,
    pub supported: Option<Node<'a>>,
    pub why: Option<Node<'a>>,
}

impl<'a> RuleFields<'a> {
    const KEYS: [&'static str; 5] = ["match", "when", "cost", "supported", "why"];

    pub fn read(rule: Node<'a>, faults: &mut Diagnostics) -> Self {
        let [matchers, when, cost, supported, why] = rule.fields(Self::KEYS, faults);
        Self { matchers, when, cost, supported, why }
    }

    pub fn named(&mut self, key: &str) -> Fallible<&mut Option<Node<'a>>> {
        Ok(match key {
            "match" => &mut self.matchers,
            "when" => &mut self.when,
            "cost" => &mut self.cost,
            "supported" => &mut self.supported,
            "why" => &mut self.why,
            _ => return Err(unknown_key(key, &Self::KEYS)),
        })
    }
}

/// A link's values, other than its ends.
#[derive(Clone, Copy, Default)]
pub struct LinkFigures<'a> {
    pub latency: Option<Node<'a>>,
    pub bandwidth: Option<Node<'a>>,
    pub power: Option<Node<'a>>,
    pub concurrent: Option<Node<'a>>,
}

impl<'a> LinkFigures<'a> {
    pub const KEYS: [&'static str; 4] = ["latency", "bandwidth", "power", "concurrent"];

    pub fn named(&mut self, key: &str) -> Fallible<&mut Option<Node<'a>>> {
        Ok(match key {
            "latency" => &mut self.latency,
            "bandwidth" => &mut self.bandwidth,
            "concurrent" => &mut self.concurrent,
            "power" => &mut self.power,
            _ => return Err(unknown_key(key, &Self::KEYS)),
        })
    }
}

//! Writes the cost model of a machine that is put together from parts of the catalogue.

use opplace_graph::source::{Diagnostic, Fallible, setting};
use opplace_solver::problem::Machine;

use crate::cost::MIB;

use super::catalogue::{Part, suggestion, text};

const RULES: &str = include_str!("../../../cost_models/parts/rules.yaml");

/// What a driver's context and its pools take of a card.
const RESERVE: &str = "900 MiB";
/// The share of a unified memory that a system lets its GPU have, by default.
const UNIFIED_SHARE: f64 = 0.7;
/// The share of PCIe's peak that weights reach, from memory that is not pinned.
const PCIE_SHARE: f64 = 0.6;
/// The share of a unified memory's bandwidth that the CPU's cores can ask for.
const UNIFIED_HOST_SHARE: f64 = 0.6;

/// Each parameter of the rules, the card's key that gives it, and whether the maker has published that.
const CARD_PARAMETERS: [(&str, &str, bool); 7] = [
    ("gpu_memory_peak", "bandwidth", true),
    ("gpu_f16_peak", "f16", true),
    ("gpu_vector_peak", "f32", true),
    ("gpu_int8_peak", "int8", true),
    ("gpu_read_share", "read_share", false),
    ("gpu_math_share", "math_share", false),
    ("gpu_kernel", "kernel", false),
];

/// A card in a machine.
#[derive(Clone)]
pub struct Card {
    pub part: Part,
    /// The bytes that are free, where that has been read from the machine. For a unified memory, those of all of it.
    pub free: Option<f64>,
}

/// The parts of one machine.
pub struct Build {
    pub cards: Vec<Card>,
    pub host: Option<Part>,
    /// Its free bytes, where that has been read from the machine.
    pub host_memory: Option<f64>,
    /// What had to be assumed.
    pub remarks: Vec<String>,
}

impl Build {
    /// Reads names that `+` joins. `None` if not one of them is a part's.
    pub fn named(names: &str) -> Option<Fallible<Self>> {
        let names: Vec<&str> = names.split('+').map(str::trim).collect();
        names.iter().any(|name| Part::named(name).is_some()).then(|| Self::of(&names))
    }

    fn of(names: &[&str]) -> Fallible<Self> {
        let mut build = Self { cards: Vec::new(), host: None, host_memory: None, remarks: Vec::new() };
        for &name in names {
            let Some(part) = Part::named(name) else {
                let help =
                    suggestion(name).unwrap_or_else(|| format!("`{}` lists them", setting("describe_cost_models")));
                return Err(Diagnostic::new(format!("the catalogue has no part `{name:.80}`")).help(help));
            };
            if part.family().is_some() {
                build.cards.push(Card { part, free: None });
            } else if let Some(other) = build.host.replace(part) {
                return Err(Diagnostic::new(format!("`{}` and `{}` are both hosts", other.key(), part.key())));
            }
        }
        if let Some(card) = build.cards.iter().find(|card| card.part.is_unified() && names.len() > 1) {
            return Err(Diagnostic::new(format!("`{}` is a whole machine, and takes no other part", card.part.key())));
        }
        if build.cards.len() >= Machine::MAX_DEVICES {
            return Err(Diagnostic::new(format!("the machine is over the limit of {} devices", Machine::MAX_DEVICES)));
        }
        Ok(build)
    }

    /// The cost model, with the source of each figure.
    pub fn to_yaml(&self) -> String {
        let first = self.cards.first();
        let unified = first.filter(|card| card.part.is_unified());
        let host = self.host.unwrap_or_else(Part::default_host);
        let mut parameters = vec![format!("cpu_float: {}  # [estimate]", host.get("flops"))];
        parameters.push(match unified {
            Some(_) => format!("cpu_memory_peak: {UNIFIED_HOST_SHARE} * gpu_memory_peak  # [estimate]"),
            None => format!("cpu_memory_peak: {}  # [published] JEDEC", host.get("bandwidth")),
        });
        parameters.extend(first.iter().flat_map(|card| card.parameters()));
        let host_memory = unified.map(|card| (1.0 - UNIFIED_SHARE) * card.whole_memory()).or(self.host_memory);
        let host_keys = host_memory.map(|bytes| format!("memory: {}", mebibytes(bytes)));

        let mut text = fill(RULES, "PARAMETERS", &parameters);
        text = fill(&text, "HOST", host_keys.as_slice());
        text = match first {
            Some(first) => self.with_cards(&text, first),
            None => without_cards(&text),
        };
        format!("description: {}\n{text}", serde_json::Value::from(self.description(host)))
    }

    fn description(&self, host: Part) -> String {
        let mut parts: Vec<String> = self.cards.iter().map(|card| card.part.get("name")).collect();
        if self.cards.iter().all(|card| !card.part.is_unified()) {
            parts.push(host.get("name"));
        }
        [vec![parts.join(", ")], self.remarks.clone()].concat().join("; ")
    }

    fn with_cards(&self, rules: &str, first: &Card) -> String {
        let mut keys = vec![format!("count: {}", self.cards.len())];
        if !first.part.is_unified() {
            keys.push(format!("reserve: {RESERVE}  # [estimate] the driver's context and its pools"));
        }
        keys.push("borrows_weights: true".into());
        keys.push("launch: 10 us  # [estimate] a launch with a synchronisation".into());
        keys.extend(first.keys());
        let mut others = Vec::new();
        let mut links = vec![format!("- {{between: [CPU, GPU], {}}}", first.link())];
        // Without a bridge, cards reach each other through the host.
        links.push(format!("- {{between: [GPU, GPU], {}}}", first.link()));
        for (number, card) in self.cards.iter().enumerate().skip(1) {
            let mut own: Vec<String> = card.keys().into_iter().filter(|key| !first.keys().contains(key)).collect();
            if card.part.key() != first.part.key() {
                own.push("parameters:".into());
                own.extend(card.parameters().into_iter().map(|line| format!("  {line}")));
                links.push(format!("- {{between: [CPU, \"GPU:{number}\"], {}}}", card.link()));
            }
            if !own.is_empty() {
                others.push(format!("\"GPU:{number}\":"));
                others.extend(own.into_iter().map(|line| format!("  {line}")));
            }
        }
        let mut other_ops = Vec::new();
        if first.part.get("backend") != "cuda" {
            other_ops = vec![
                "# [estimate] Which of ONNX's ops this card's runtime lacks is not known, so only those on strings are refused.".into(),
                "- {match: \"*\", when: strings, supported: false, why: strings stay on the host}".into(),
                "- {match: [class:conv, class:matmul], cost: \"gpu_kernel + max(flops / gpu_rate, bytes / gpu_memory)\"}".into(),
                "- {match: \"*\", cost: gpu_vector_time}".into(),
            ];
        }
        let mut text = rules.to_owned();
        for (mark, lines) in [("CARD", keys), ("OTHER OPS", other_ops), ("OTHER CARDS", others), ("LINKS", links)] {
            text = fill(&text, mark, &lines);
        }
        text
    }
}

/// The rules of the host alone, which then has to say all that `server` would have.
fn without_cards(rules: &str) -> String {
    let (host, _) = rules.split_once("  GPU:\n").expect("the rules have a GPU");
    let is_kept = |line: &&str| !line.starts_with("extends") && !line.trim_start().starts_with("gpu_");
    let lines: Vec<&str> = host.lines().filter(is_kept).collect();
    let host = lines.join("\n").replace("parameters:", "parameters:\n  cpu_op: 2 us  # [estimate]");
    host.replace("  CPU:", "  CPU:\n    host: true\n    power: 150 W  # [estimate]")
        + "\n      - {match: \"*\", cost: \"cpu_op + max(flops / cpu_float, bytes / cpu_memory)\"}\n"
}

impl Card {
    fn whole_memory(&self) -> f64 {
        self.free.unwrap_or_else(|| self.part.quantity("memory"))
    }

    fn parameters(&self) -> Vec<String> {
        let part = self.part;
        let mut lines =
            vec![format!("# {}: check the peaks in {}; {}.", part.get("name"), part.get("source"), part.get("basis"))];
        for (parameter, key, is_published) in CARD_PARAMETERS {
            let mark = if is_published { "published" } else { "estimate" };
            lines.push(format!("{parameter}: {}  # [{mark}]", part.get(key)));
        }
        lines
    }

    /// Those in which cards differ.
    fn keys(&self) -> Vec<String> {
        let part = self.part;
        let memory = self.whole_memory() * if part.is_unified() { UNIFIED_SHARE } else { 1.0 };
        let backend = part.find("backend").map_or("null".into(), text);
        vec![
            format!("memory: {}", mebibytes(memory)),
            format!("power: {}", part.get("power")),
            format!("backend: {backend}"),
            format!("llama_cpp_buffer: \"{}\"", part.get("buffer")),
        ]
    }

    fn link(&self) -> String {
        let bandwidth = match self.part.find("pcie") {
            Some(peak) => format!("{PCIE_SHARE} * {}", text(peak)),
            None => "cpu_memory".into(),
        };
        format!("latency: 10 us, bandwidth: {bandwidth}, power: 10 W")
    }
}

fn mebibytes(bytes: f64) -> String {
    format!("{} MiB", (bytes / MIB).floor())
}

/// Puts lines in the place of a comment that has only `mark`, with its indentation.
fn fill(text: &str, mark: &str, lines: &[String]) -> String {
    let mut filled = String::new();
    for line in text.lines() {
        match line.strip_suffix(mark).and_then(|start| start.strip_suffix("# ")) {
            Some(indentation) => filled.extend(lines.iter().map(|line| format!("{indentation}{line}\n"))),
            None => filled += &format!("{line}\n"),
        }
    }
    filled
}

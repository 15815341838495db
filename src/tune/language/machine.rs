//! The cost model that tuning writes: the devices with their limits, and the figures that are to be fitted.

use opplace_graph::source::{Diagnostic, Error, plural};
use serde_json::{Map, Value, json};

use super::tools::Listed;
use crate::cost::{Format, MIB, show_rate};
use crate::formats::cost_model::{self, WRITTEN_BY};
use crate::formats::document::{Syntax, Writer};
use crate::settings::{Costs, Pricing};

/// What `--fit` leaves free of each card.
const MARGIN: f64 = 1024.0 * MIB;

#[derive(Clone, Copy)]
enum Unit {
    /// The figure is a time.
    Microseconds,
    /// The figure is a rate, of so many of these in a microsecond.
    Rate(&'static str),
}

/// A figure of each device, with a guess at it for a host and for a card. Every time is linear in each one's inverse or
/// itself.
struct Figure {
    name: &'static str,
    unit: Unit,
    guesses: [f64; 2],
}

const FIGURES: [Figure; 8] = [
    Figure { name: "kernel", unit: Unit::Microseconds, guesses: [2.0, 4.0] },
    Figure { name: "reading", unit: Unit::Rate("B"), guesses: [3e4, 4e5] },
    Figure { name: "head_reading", unit: Unit::Rate("B"), guesses: [3e4, 4e5] },
    Figure { name: "math", unit: Unit::Rate("FLOP"), guesses: [3e5, 2e7] },
    Figure { name: "token_attention", unit: Unit::Rate("FLOP"), guesses: [3e4, 1e6] },
    Figure { name: "prompt_attention", unit: Unit::Rate("FLOP"), guesses: [1e5, 1e7] },
    // Of a card's link.
    Figure { name: "latency", unit: Unit::Microseconds, guesses: [0.0, 30.0] },
    Figure { name: "bandwidth", unit: Unit::Rate("B"), guesses: [0.0, 1e4] },
];
const OF_DEVICE: usize = 6;

/// Which ops each is for, and what they cost.
const RULES: [(&str, &str); 4] = [
    ("llm.head", "kernel + weights / head_reading"),
    ("llm.attention", "kernel + if(attr.tokens == 1, flops / token_attention, flops / prompt_attention)"),
    ("class:matmul", "kernel + weights / reading + if(attr.tokens == 1, 0, 1) * flops / math"),
    ("llm.*", "kernel + weights / reading + 8 * flops / math"),
];

/// One number that is fitted: how many times slower than its guess one figure of one device is.
#[derive(Clone, Copy)]
pub struct Unknown {
    /// The host is 0, and the cards follow.
    pub device: usize,
    figure: usize,
}

impl Unknown {
    /// Whether it is one of the rates of its device, which are likely to be off from their guesses together.
    pub fn is_rate(self) -> bool {
        (1..OF_DEVICE).contains(&self.figure)
    }
}

pub struct Machine {
    pub cards: Vec<Listed>,
    /// The bytes that a plan may use of each card.
    pub card_room: Vec<Option<f64>>,
    host_room: Option<f64>,
}

impl Machine {
    /// The caller's cost model and overrides give limits, in place of the memory that is free.
    pub fn new(cards: Vec<Listed>, pricing: &Pricing) -> Result<Self, Error> {
        let host = cost_model::load(&"auto".into(), &[])?.machine;
        let card_room = cards.iter().map(|card| Some((card.free - MARGIN).max(0.0))).collect();
        let mut machine = Self { cards, card_room, host_room: host.devices[host.host].memory };
        // An instance's own memory would overrule an override of its kind's.
        let sets_all = pricing.set.iter().any(|change| change.path.eq_ignore_ascii_case("devices.GPU.memory"));
        if sets_all {
            machine.card_room.fill(None);
        }
        let own = Costs::Text(machine.to_yaml(&vec![1.0; machine.unknowns().len()]));
        let limited = cost_model::load(pricing.cost_model.as_ref().unwrap_or(&own), &pricing.set)?.machine;
        if limited.cards().count() != machine.cards.len() {
            let given = plural(limited.cards().count(), "card");
            let listed = machine.cards.len();
            return Err(Diagnostic::new(format!("the cost model has {given}, but llama.cpp lists {listed}")).into());
        }
        machine.host_room = limited.devices[limited.host].memory.or(machine.host_room);
        for (room, id) in machine.card_room.iter_mut().zip(limited.cards()) {
            *room = limited.devices[id].memory.or(*room);
        }
        Ok(machine)
    }

    pub fn unknowns(&self) -> Vec<Unknown> {
        let figures = |device: usize| {
            (0..if device == 0 { OF_DEVICE } else { FIGURES.len() }).map(move |figure| Unknown { device, figure })
        };
        (0..=self.cards.len()).flat_map(figures).collect()
    }

    /// `slowness` has a number for each of the unknowns.
    pub fn to_yaml(&self, slowness: &[f64]) -> String {
        let mut figures = vec![Map::new(); self.cards.len() + 1];
        for (Unknown { device, figure }, slowness) in self.unknowns().into_iter().zip(slowness) {
            let Figure { name, unit, guesses } = FIGURES[figure];
            let guess = guesses[device.min(1)];
            let text = match unit {
                Unit::Microseconds => format!("{:.3} us", guess * slowness),
                Unit::Rate(unit) => show_rate(guess / slowness, unit),
            };
            figures[device].insert(name.into(), text.into());
        }
        let own = |device: usize| Value::Object(figures[device].clone().into_iter().take(OF_DEVICE).collect());
        let memory = |room: Option<f64>| json!(room.map(|bytes| format!("{} B", bytes.floor())));
        let rules = || RULES.map(|(ops, cost)| json!({"match": ops, "cost": cost}));

        let comment =
            format!("{WRITTEN_BY}tune`. It holds for language models of the same quantization, in llama.cpp.");
        let mut writer = Writer::new(Syntax::Yaml, &comment);
        writer.field("format", &(Format::Current as i64).into());
        let names: Vec<&str> = self.cards.iter().map(|card| card.description.as_str()).collect();
        writer.field(
            "description",
            &format!("this machine, as llama-bench timed it: {}", [&["the host"], &names[..]].concat().join(", "))
                .into(),
        );
        writer.field("parameters", &own(0));
        writer.mapping("devices", |writer| {
            writer.mapping("CPU", |writer| {
                writer.field("host", &true.into());
                writer.field("memory", &memory(self.host_room));
                writer.list("ops", rules());
            });
            let Some(first) = self.cards.first() else { return };
            let shares_memory = self.card_room.iter().all(|room| *room == self.card_room[0]);
            writer.mapping("GPU", |writer| {
                writer.field("count", &self.cards.len().into());
                writer.field("memory", &memory(self.card_room[0]));
                writer.field("borrows_weights", &(!first.is_remote()).into());
                writer.field("llama_cpp_buffer", &first.buffer().into());
                writer.field("parameters", &own(1));
                writer.list("ops", rules());
            });
            for (number, card) in self.cards.iter().enumerate().skip(1) {
                writer.mapping(&format!("GPU:{number}"), |writer| {
                    if !shares_memory {
                        writer.field("memory", &memory(self.card_room[number]));
                    }
                    writer.field("llama_cpp_buffer", &card.buffer().into());
                    writer.field("parameters", &own(number + 1));
                });
            }
        });
        let link = |device: usize| {
            let card = if device == 1 { "GPU".to_owned() } else { format!("GPU:{}", device - 1) };
            json!({"between": ["CPU", card], "latency": figures[device]["latency"], "bandwidth": figures[device]["bandwidth"]})
        };
        writer.list("links", (1..=self.cards.len()).map(link));
        writer.finish()
    }
}

//! What the reports of a language model have that others lack: speeds, layers by device, and what its runtime is to be
//! told.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use opplace_graph::source::{plural, printable, setting_to};
use opplace_solver::problem::{CORE, DeviceId};
use serde_json::{Value, json};

use super::Table;
use super::description::{Description, Medium};
use super::figures::usages;
use super::headline::{comparison, proof};
use super::json_lines::Lines;
use super::page::add_layers;
use crate::cost::{show_bytes, show_time};
use crate::language::{Role, Runtime, Served, Serving, llama_cpp_flags};
use crate::stages::{Plan, Speeds};

/// An estimate can be off by more than this share, so a smaller gain may be none.
const DOUBTFUL_GAIN: f64 = 0.05;

/// What the runtime's own way of laying a model out is called.
pub fn usual_label(served: &Served) -> &'static str {
    match served.model.runtime {
        Runtime::LlamaCpp => "--fit",
        Runtime::Accelerate => "device_map=\"auto\"",
    }
}

fn usual_speeds(plan: &Plan) -> Option<Speeds> {
    plan.priced.usual().map(|(priced, placement)| priced.speeds(&placement))
}

fn shown(speed: Option<f64>) -> String {
    let decimals = |speed: f64| [100.0, 10.0].into_iter().filter(|&limit| speed < limit).count();
    speed.map_or("-".into(), |speed| format!("{speed:.*} t/s", decimals(speed)))
}

/// One line, for a plan that has won a race.
pub fn kept_speeds(plan: &Plan) -> String {
    let [prompt, generate] = plan.priced.speeds(plan.placement()).tokens_per_second().map(shown);
    format!("  {}: {prompt} for the prompt, {generate} for the answer", request(plan.priced.language()))
}

pub fn speeds(plan: &Plan) -> Table {
    let served = plan.priced.language();
    let mut table = Table::new("<>>><");
    table.row(&["", "prompt", "answer", "request"]);
    let mut row = |label: &str, speeds: Option<Speeds>, remark: &str| {
        let [prompt, generate] = speeds.map_or([None; 2], Speeds::tokens_per_second).map(shown);
        let time = speeds.map_or("-".into(), |speeds| show_time(speeds.prompt + speeds.generate));
        table.row(&[label, &prompt, &generate, &time, remark]);
    };
    row("this plan", Some(plan.priced.speeds(plan.placement())), &proof(plan));
    row(usual_label(served), usual_speeds(plan), &comparison(plan, plan.baselines.greedy));
    table
}

pub fn request(served: &Served) -> String {
    let Serving { context, prompt, generate, .. } = served.serving;
    format!("a prompt of {} and an answer of {generate}, in a context of {context}", plural(prompt as usize, "token"))
}

/// Numbers in rising order, with each run of them as its two ends.
fn runs(numbers: &[usize]) -> String {
    let run = |run: &[usize]| if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() };
    numbers.chunk_by(|a, b| a + 1 == *b).map(run).collect::<Vec<_>>().join(", ")
}

/// What each device has, in words: its layers, and the tensors that have left others.
pub fn holdings(plan: &Plan) -> BTreeMap<DeviceId, Vec<String>> {
    let served = plan.priced.language();
    let mut layers = BTreeMap::<(DeviceId, &str), Vec<usize>>::new();
    let mut ends = Vec::new();
    let mut core = plan.problem().machine.host;
    for (step, &device) in served.steps.iter().zip(&plan.layout()) {
        if step.part == CORE {
            core = device;
        }
        let what = match (step.role, served.model.runtime) {
            (Role::Embedding | Role::Head, _) => {
                ends.push((device, if step.role == Role::Head { "the head" } else { "the embedding" }));
                continue;
            }
            (Role::Norm, Runtime::LlamaCpp) | (Role::Projection, Runtime::Accelerate) => "",
            (Role::Output | Role::FinalNorm, _) => continue,
            _ if device == core => continue,
            (Role::Projection, _) => "attention's weights",
            _ => step.name.rsplit('.').next().unwrap_or_default(),
        };
        layers.entry((device, what)).or_default().extend(step.layer);
    }
    let mut holdings = BTreeMap::<DeviceId, Vec<String>>::new();
    for ((device, what), numbers) in layers {
        let noun = if numbers.len() == 1 { "layer" } else { "layers" };
        let whose = if what.is_empty() { String::new() } else { format!("{what} of ") };
        holdings.entry(device).or_default().push(format!("{whose}{noun} {}", runs(&numbers)));
    }
    for (device, what) in ends {
        holdings.entry(device).or_default().push(what.into());
    }
    holdings
}

/// Each device's memory, and then what it has.
pub fn add_devices(description: &mut Description, plan: &Plan, medium: Medium) {
    let machine = &plan.priced.cost_model.machine;
    let mut memory = Table::new("<>>>><").with_legend(&["weights", "cache", "buffers"]);
    memory.row(&["device", "weights", "cache", "buffers", "in all"]);
    for ((id, device), usage) in machine.devices.entries().zip(usages(plan)) {
        let parts = [usage.weights, usage.state, usage.peak_activations];
        let mut room = device.memory.map(|memory| format!("of {}", show_bytes(memory))).unwrap_or_default();
        if let Some(over) = device
            .memory
            .map(|memory| parts.iter().sum::<f64>() - memory)
            .filter(|&over| over > 0.0 && device.spill.is_some())
        {
            room += &format!(", so {} stay on the disk", show_bytes(over));
        }
        if device.reserve > 0.0 {
            room += &format!(", beside {} that are reserved", show_bytes(device.reserve));
        }
        let [weights, cache, buffers] = parts.map(show_bytes);
        memory
            .row(&[&device.name, &weights, &cache, &buffers, &show_bytes(parts.iter().sum()), &room])
            .bar(&parts)
            .coloured(id);
    }
    let mut contents = Table::without_headings("<<");
    for (device, things) in holdings(plan) {
        for (position, thing) in things.iter().enumerate() {
            contents.row(&[if position == 0 { &machine.devices[device].name } else { "" }, thing]);
        }
    }
    description.table("Memory", memory);
    if medium == Medium::Page {
        add_layers(description, plan);
    }
    description.table("What each device has", contents);
}

/// As a POSIX shell reads it.
fn quoted(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|each| each.is_ascii_alphanumeric() || "-_./,:+".contains(each)) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// What to do to have the runtime follow the plan.
pub fn command(plan: &Plan) -> String {
    let Some(flags) = plan.llama_cpp_args() else {
        return format!("`{}` gives the `device_map` for `from_pretrained`", setting_to("emit", "device-map"));
    };
    let words: Vec<String> = flags.iter().map(|word| quoted(word)).collect();
    printable(&format!("llama-server -m {} {}", quoted(&plan.priced.program.source.name), words.join(" ")))
}

pub fn doubt(plan: &Plan) -> Option<String> {
    let served = plan.priced.served.as_ref().filter(|_| plan.priced.cost_model.is_estimate)?;
    let gain = 1.0 - plan.solution.cost / plan.baselines.greedy?;
    let remedy = if served.model.runtime == Runtime::LlamaCpp { "; tuning races the two" } else { "" };
    (gain > 1e-3 && gain < DOUBTFUL_GAIN)
        .then(|| format!("the gain over {} is within the error of the estimates{remedy}", usual_label(served)))
}

pub fn fields(plan: &Plan, json: &mut Lines<impl Write>) -> Result<()> {
    let Some(served) = &plan.priced.served else { return Ok(()) };
    let Serving { context, prompt, generate, .. } = served.serving;
    let per_second = |speeds: Speeds| {
        let [prompt, generate] = speeds.tokens_per_second();
        json!({"prompt": prompt, "generate": generate})
    };
    json.field(
        "request",
        json!({"context": context, "prompt": prompt, "generate": generate, "micro_batch": served.setup.micro_batch}),
    )?;
    json.field("tokens_per_second", per_second(plan.priced.speeds(plan.placement())))?;
    json.field("greedy_tokens_per_second", usual_speeds(plan).map_or(Value::Null, per_second))?;
    if let Some(args) = plan.llama_cpp_args() {
        let usual = plan
            .priced
            .usual()
            .map(|(priced, placement)| llama_cpp_flags(priced.language(), &priced.cost_model, &placement.layout()));
        json.field("llama_cpp", json!({"args": args, "greedy_args": usual}))?;
    }
    match plan.device_map() {
        Some(map) => json.field("device_map", map),
        None => Ok(()),
    }
}

//! A layout as llama.cpp's flags.
//!
//! No word has a space, `*` or `?`, so that a shell passes them on as they are. Patterns have only opplace's own words
//! for tensors.

use std::collections::{BTreeMap, BTreeSet};

use opplace_solver::problem::{CORE, DeviceId};

use super::{DEFAULT_MICRO_BATCH, Layout, Mode, Role, Served, Serving, is_pipelined};
use crate::cost::CostModel;

/// llama.cpp's own, which no micro-batch may be over.
const DEFAULT_BATCH: u64 = 2048;
const DEFAULT_BUFFER: &str = "CUDA{}";
/// Any override keeps cards from overlapping, and so from keeping four copies of their inputs. This one matches no
/// tensor.
const NO_PIPELINE: &str = "^no_pipeline$=CPU";

/// A flag and its value.
type Flag = (&'static str, String);
/// For each device and word for a tensor, the layers that have such a tensor there, away from their core.
type Moves = BTreeMap<(DeviceId, &'static str), BTreeSet<usize>>;

/// Each flag is followed by its value.
pub fn llama_cpp_flags(served: &Served, cost_model: &CostModel, layout: &Layout) -> Vec<String> {
    let machine = &cost_model.machine;
    let model = &served.model;
    let mut cores = vec![machine.host; model.layers.len() + 1];
    for (step, &device) in served.steps.iter().zip(layout) {
        if let Some(layer) = step.layer.filter(|_| step.part == CORE) {
            cores[layer] = device;
        }
    }
    // The layers that are never run come just before the head.
    let head = cores[model.layers.len()];
    let count =
        |card| cores.iter().filter(|&&core| core == card).count() + if card == head { model.unused_layers } else { 0 };
    let counts: Vec<usize> = machine.cards().map(count).collect();

    let mut flags =
        vec![("-c", served.serving.context.to_string()), ("-ngl", counts.iter().sum::<usize>().to_string())];
    if counts.len() > 1 && head != machine.host {
        flags.push(("-ts", counts.iter().map(usize::to_string).collect::<Vec<_>>().join(",")));
    }
    let mut moves = moves(served, &cores, layout);
    if let Some(layers) = take_first_experts(served, cost_model, layout, &mut moves) {
        flags.push(("-ncmoe", layers.to_string()));
    }
    let mut overrides = overrides(&moves, cost_model);
    if layout.last() != Some(&head) {
        overrides.push(format!(r"^{}\.weight=CPU", if model.is_tied { "token_embd" } else { "output" }));
    }
    if served.setup.mode == Mode::Plain && is_pipelined(served, machine, layout) {
        overrides.push(NO_PIPELINE.into());
    }
    if !overrides.is_empty() {
        flags.push(("-ot", overrides.join(",")));
    }
    flags.extend(request_flags(&served.serving, served.setup.micro_batch));
    // llama-server would keep four windows, and four recurrent states.
    if model.layers.iter().any(|layer| layer.state > 0.0 || layer.attention.is_some_and(|each| each.window.is_some())) {
        flags.push(("-np", "1".into()));
    }
    words(flags)
}

/// The flags for a request with no layout, from which `--fit` makes its own.
pub fn flags_to_fit(serving: &Serving) -> Vec<String> {
    let mut flags = vec![("-c", serving.context.to_string()), ("-np", "1".into())];
    flags.extend(request_flags(serving, serving.micro_batch.unwrap_or(DEFAULT_MICRO_BATCH)));
    words(flags)
}

/// The flags for attention, batches and the cache, which are the same whatever the layout.
fn request_flags(serving: &Serving, micro_batch: u64) -> Vec<Flag> {
    let mut flags = vec![("-fa", "on".into())];
    if micro_batch > DEFAULT_BATCH {
        flags.push(("-b", micro_batch.to_string()));
    }
    if micro_batch != DEFAULT_MICRO_BATCH {
        flags.push(("-ub", micro_batch.to_string()));
    }
    if let Some(element) = serving.cache_type {
        flags.extend([("-ctk", element.name.into()), ("-ctv", element.name.into())]);
    }
    flags
}

fn words(flags: Vec<Flag>) -> Vec<String> {
    flags.into_iter().flat_map(|(flag, value)| [flag.to_owned(), value]).collect()
}

fn moves(served: &Served, cores: &[DeviceId], layout: &Layout) -> Moves {
    let mut moves = Moves::new();
    for (step, &device) in served.steps.iter().zip(layout) {
        if let Some(layer) = step.layer.filter(|&layer| step.role != Role::Head && cores[layer] != device) {
            for stem in served.model.layers[layer].weights_of(step.role).filter_map(|weight| weight.stem) {
                moves.entry((device, stem)).or_default().insert(layer);
            }
        }
    }
    moves
}

/// How many layers at the front have all of their experts on the host, if saying so takes any of `moves` away.
fn take_first_experts(served: &Served, cost_model: &CostModel, layout: &Layout, moves: &mut Moves) -> Option<usize> {
    let host = cost_model.machine.host;
    let layers = &served.model.layers;
    let mut count = layers.len();
    for (step, &device) in served.steps.iter().zip(layout) {
        let Some(number) = step.layer.filter(|&number| number < count && device != host) else { continue };
        if layers[number].weights_of(step.role).any(|weight| weight.experts.is_some()) {
            count = number;
        }
    }
    let mut is_of_use = false;
    for (_, moved) in moves.iter_mut().filter(|((device, stem), _)| *device == host && stem.ends_with("_exps")) {
        is_of_use |= moved.first().is_some_and(|&first| first < count);
        moved.retain(|&layer| layer >= count);
    }
    moves.retain(|_, moved| !moved.is_empty());
    is_of_use.then_some(count)
}

/// One for each set of layers that have the same tensors on one device.
fn overrides(moves: &Moves, cost_model: &CostModel) -> Vec<String> {
    let mut stems = BTreeMap::<(DeviceId, &BTreeSet<usize>), Vec<&str>>::new();
    for ((device, stem), layers) in moves {
        stems.entry((*device, layers)).or_default().push(stem);
    }
    let buffer = |device: DeviceId| match cost_model.machine.cards().position(|card| card == device) {
        Some(number) => {
            let name = cost_model.instances[device].llama_cpp_buffer.as_deref().unwrap_or(DEFAULT_BUFFER);
            name.replace("{}", &number.to_string())
        }
        None => "CPU".to_owned(),
    };
    let written = |((device, layers), stems): (&(DeviceId, &BTreeSet<usize>), &Vec<&str>)| {
        format!(r"^blk\.{}\.{}\.={}", any_number(layers), any_stem(stems), buffer(*device))
    };
    stems.iter().map(written).collect()
}

fn any_of(options: &[String]) -> String {
    if let [only] = options { only.clone() } else { format!("({})", options.join("|")) }
}

/// A pattern for just these numbers, with each whole ten of them as one.
fn any_number(numbers: &BTreeSet<usize>) -> String {
    let numbers: Vec<usize> = numbers.iter().copied().collect();
    let mut options = Vec::new();
    for alike in numbers.chunk_by(|a, b| a / 10 == b / 10) {
        match (alike.len(), alike[0] / 10) {
            (10, 0) => options.push(r"\d".to_owned()),
            (10, tens) => options.push(format!(r"{tens}\d")),
            _ => options.extend(alike.iter().map(usize::to_string)),
        }
    }
    any_of(&options)
}

/// A pattern for just these words, with the first and the last part that they share written once.
fn any_stem(stems: &[&str]) -> String {
    let shared = |parts: &[&'static str], has: fn(&str, &str) -> bool| {
        parts.iter().copied().find(|part| stems.iter().all(|stem| has(stem, part))).unwrap_or_default()
    };
    let start = shared(&["ffn_", "attn_"], |stem, part| stem.starts_with(part));
    let end = shared(&["_exps", "_shexp"], |stem, part| stem.ends_with(part));
    let middles: Vec<String> = stems.iter().map(|stem| stem[start.len()..stem.len() - end.len()].to_owned()).collect();
    format!("{start}{}{end}", any_of(&middles))
}

#[cfg(test)]
mod tests {
    use regex_lite::Regex;

    use super::*;
    use crate::testing::seeds;

    #[test]
    fn a_pattern_matches_just_its_numbers() {
        for seed in seeds(200) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let numbers: BTreeSet<usize> = (0..130).filter(|_| rng.u8(..16) > 0).collect();
            let pattern = Regex::new(&format!("^{}$", any_number(&numbers))).unwrap();
            let matched: BTreeSet<usize> = (0..1400).filter(|number| pattern.is_match(&number.to_string())).collect();
            assert_eq!(matched, numbers, "seed {seed}");
        }
    }
}

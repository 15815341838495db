//! Language models: what is read of them, and what their runtimes are told.

mod common;
#[path = "../src/testing/gguf.rs"]
mod gguf;

use std::fs;

use common::Folder;
use gguf::{Build, VOCABULARY, WIDTH};
use regex_lite::Regex;
use serde_json::{Value, json};

const CARD: &str = "-c rtx-3060 --set devices.GPU.reserve=0";

fn with_model(build: &Build) -> Folder {
    let folder = Folder::with(&[]);
    fs::write(folder.path("m.gguf"), build.to_bytes()).unwrap();
    folder
}

fn total(plan: &Value, key: &str) -> f64 {
    plan["devices"].as_array().unwrap().iter().map(|device| device[key].as_f64().unwrap()).sum()
}

fn args(plan: &Value) -> Vec<&str> {
    plan["llama_cpp"]["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect()
}

fn flag<'a>(args: &[&'a str], name: &str) -> Option<&'a str> {
    args.chunks(2).find(|pair| pair[0] == name).map(|pair| pair[1])
}

/// The bytes of weights that llama.cpp's loader would give the host, and then each card.
fn loaded(build: &Build, layers: usize, cards: usize, args: &[&str]) -> Vec<f64> {
    let number = |text: &str| text.parse::<usize>().unwrap();
    let on_cards = number(flag(args, "-ngl").unwrap());
    let counts: Vec<usize> = flag(args, "-ts").map_or(vec![on_cards], |shares| shares.split(',').map(number).collect());
    let mut places = vec![0; layers + 1 - on_cards];
    places.extend(counts.iter().enumerate().flat_map(|(card, &count)| vec![card + 1; count]));
    let mut overrides: Vec<(String, usize)> = Vec::new();
    for layer in 0..flag(args, "-ncmoe").map_or(0, number) {
        overrides.push((format!(r"blk\.{layer}\.ffn_(up|down|gate)_exps"), 0));
    }
    for (pattern, buffer) in
        flag(args, "-ot").iter().flat_map(|all| all.split(',')).map(|each| each.split_once('=').unwrap())
    {
        overrides.push((pattern.into(), buffer.strip_prefix("CUDA").map_or(0, |card| number(card) + 1)));
    }
    let mut bytes = vec![0.0; cards + 1];
    for (name, shape) in &build.tensors {
        let own = match name.strip_prefix("blk.") {
            Some(rest) => places[number(rest.split('.').next().unwrap())],
            None if name.starts_with("output") => places[layers],
            None => 0,
        };
        let overridden = overrides.iter().find(|(pattern, _)| Regex::new(pattern).unwrap().is_match(name));
        bytes[overridden.map_or(own, |(_, place)| *place)] += 2.0 * shape.iter().product::<u64>() as f64;
    }
    bytes
}

#[test]
fn the_flags_put_each_tensor_where_the_plan_has_it() {
    let mut flags_seen = std::collections::BTreeSet::new();
    for seed in opplace_arena::seeds(40) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (layers, cards) = (rng.usize(2..14), rng.usize(1..=3));
        let (build, layer_kb) =
            if rng.bool() { (Build::dense(layers as u32), 2000) } else { (Build::with_experts(layers as u32), 13000) };
        let mut settings =
            format!("{CARD} --set devices.GPU.count={cards} --set devices.GPU.borrows_weights={}", rng.bool());
        settings += " --set devices.CPU.scale=30 --prompt 100 --generate 50";
        settings += ["", " --context 8192", " --solver greedy"][rng.usize(..3)];
        for card in 0..cards {
            settings +=
                &format!(" --set devices.GPU:{card}.memory={}kB", 30_000 + rng.usize(..layers * layer_kb / cards));
        }
        let plan = with_model(&build).place(&format!("m.gguf {settings}"));
        let planned: Vec<f64> =
            plan["devices"].as_array().unwrap().iter().map(|device| device["weights"].as_f64().unwrap()).collect();
        assert_eq!(loaded(&build, layers, cards, &args(&plan)), planned, "seed {seed}: {:?}", args(&plan));
        assert!(plan["cost"].as_f64() <= plan["baselines"]["greedy"].as_f64(), "seed {seed}");
        flags_seen.extend(args(&plan).iter().step_by(2).map(|flag| flag.to_string()));
    }
    assert!(["-ts", "-ot", "-ncmoe", "-ub"].iter().all(|flag| flags_seen.contains(*flag)), "{flags_seen:?}");
}

#[test]
fn the_cache_is_counted_as_llama_cpp_sizes_it() {
    let cache = |build: &Build, flags: &str| {
        total(&with_model(build).place(&format!("m.gguf {CARD} --micro-batch 512 {flags}")), "cache")
    };
    // Two heads, a key and a value of 64 each, and cells in blocks of 256.
    let cell = 2.0 * 128.0 * 2.0;
    assert_eq!(cache(&Build::dense(3), "--context 4000"), 3.0 * 4096.0 * cell);
    assert_eq!(cache(&Build::dense(3), "--context 4k --cache-type q8_0"), 3.0 * 4096.0 * cell * 34.0 / 64.0);
    let mut windowed = Build { architecture: "gemma3", ..Build::dense(7) };
    windowed.keys.push(("attention.sliding_window", 1024));
    assert_eq!(cache(&windowed, "--context 8192"), (8192.0 + 6.0 * 1536.0) * cell);
    assert_eq!(cache(&Build { architecture: "llama", ..windowed }, "--context 8192"), 7.0 * 8192.0 * cell);
}

#[test]
fn a_cache_that_cannot_be_sized_is_refused_by_the_models_name() {
    let with_key = |architecture, key| {
        let mut build = Build { architecture, ..Build::dense(2) };
        build.keys.push((key, 128));
        build
    };
    let with_tensor = |stem: &str| {
        let mut build = Build { architecture: "novel", ..Build::dense(2) };
        build.tensors.push((format!("blk.1.{stem}.weight"), vec![4, 4]));
        build
    };
    for (build, cause) in [
        (with_key("novel", "attention.sliding_window"), "does not say in which layers"),
        (with_key("novel", "attention.indexer.head_count"), "an index"),
        (with_key("novel", "attention.key_length"), "makes keys of 128"),
        (with_key("novel", "attention.value_length"), "makes values of 128"),
        (with_tensor("memory"), "of no known kind"),
        (with_tensor("ssm_conv1d"), "`novel.ssm.inner_size` is missing"),
    ] {
        let run = with_model(&build).run(&format!("place m.gguf {CARD}"));
        assert!(
            run.status == 2 && run.stderr.contains("`novel` model") && run.stderr.contains(cause),
            "{}",
            run.stderr
        );
    }
    with_model(&Build { architecture: "novel", ..Build::dense(2) }).place(&format!("m.gguf {CARD}"));
}

#[test]
fn a_tied_embedding_counts_on_the_card_too_but_only_once_on_the_host() {
    let mut tied = Build::dense(2);
    tied.tensors.retain(|(name, _)| name != "output.weight");
    let weights = |build: &Build, flags: &str| total(&with_model(build).place(&format!("m.gguf {flags}")), "weights");
    let untied = weights(&Build::dense(2), CARD);
    assert_eq!(weights(&tied, &format!("{CARD} --set devices.CPU.scale=100")), untied);
    assert_eq!(weights(&tied, "-c ddr4-3200"), untied - 2.0 * (WIDTH * VOCABULARY) as f64);
}

#[test]
fn shards_give_the_plan_of_the_whole_file() {
    let whole = Build::dense(4);
    let folder = with_model(&whole);
    for (number, tensors) in whole.tensors.chunks(20).enumerate() {
        let mut keys = if number == 0 { whole.keys.clone() } else { Vec::new() };
        keys.extend([("split.no", number as u32), ("split.count", 2)]);
        let shard = Build { keys, tensors: tensors.into(), ..whole.clone() };
        fs::write(folder.path(&format!("s-0000{}-of-00002.gguf", number + 1)), shard.to_bytes()).unwrap();
    }
    let cost = |name: &str| folder.place(&format!("{name} {CARD}"))["cost"].clone();
    assert_eq!([cost("s-00001-of-00002.gguf"), cost("s-00002-of-00002.gguf")], [cost("m.gguf"), cost("m.gguf")]);
    fs::remove_file(folder.path("s-00002-of-00002.gguf")).unwrap();
    assert!(folder.run(&format!("place s-00001-of-00002.gguf {CARD}")).stderr.contains("shard 2 of 2 is missing"));
}

#[test]
fn a_header_that_is_cut_anywhere_is_refused() {
    let bytes = Build::dense(1).to_bytes();
    for length in 0..bytes.len() {
        let error = opplace::Model::from_bytes("m.gguf", &bytes[..length]).unwrap_err().to_string();
        assert!(
            error.contains("m.gguf") && error.contains(if length < 4 { "no GGUF" } else { "ends within" }),
            "{error}"
        );
    }
}

#[test]
fn a_header_that_contradicts_itself_is_refused() {
    let changed = |key: &str, value| {
        let mut build = Build::with_experts(2);
        build.keys.push(("attention.key_length", 64));
        build.keys.push(("attention.value_length", 64));
        build.keys.iter_mut().find(|(name, _)| *name == key).unwrap().1 = value;
        build
    };
    let mut empty = Build::dense(2);
    empty.tensors.last_mut().unwrap().1[1] = 0;
    for (build, cause) in [
        (changed("attention.value_length", 0), "`llama.attention.value_length` is missing or zero"),
        (changed("attention.head_count", u32::MAX), "cannot make 256 elements"),
        (changed("expert_used_count", 9), "has only 8"),
        (empty, "`blk.1.ffn_down.weight` has no elements"),
    ] {
        let error = opplace::Model::from_bytes("m.gguf", build.to_bytes()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_gguf_file_opens_under_any_name() {
    let folder = with_model(&Build::dense(2));
    for name in ["m.gguf.part", "sha256-0abc"] {
        fs::copy(folder.path("m.gguf"), folder.path(name)).unwrap();
        assert_eq!(folder.place(&format!("{name} {CARD}"))["cost"], folder.place(&format!("m.gguf {CARD}"))["cost"]);
    }
}

#[test]
fn no_name_from_the_file_gets_into_the_flags() {
    let mut build = Build::dense(6);
    for name in ["blk.2.$(touch x) *.weight", "blk.3.ffn_up.a b;`c`", "blk.4.ffn_up=CPU,.*"] {
        build.tensors.push((name.into(), vec![WIDTH, WIDTH]));
    }
    let settings = format!("m.gguf {CARD} --set devices.GPU.memory=12MB --set devices.CPU.scale=100");
    let flags = with_model(&build).ok(&format!("place {settings} --emit llama.cpp"));
    assert!(flags.contains("-ot") && Regex::new(r"^[-\w ,=^\\.()|]+\n$").unwrap().is_match(&flags), "{flags}");
}

#[test]
fn a_model_that_does_not_fit_is_told_what_would() {
    let folder = with_model(&Build::dense(8));
    let place = |context: &str, memory: f64| {
        folder.run(&format!(
            "place m.gguf {CARD} --set devices.GPU.memory=20MB --set devices.CPU.memory={memory}MB --context {context}"
        ))
    };
    let refused = place("32768", 40.0);
    assert_eq!(refused.status, 1, "{}", refused.stderr);
    let found = |pattern: &str| Regex::new(pattern).unwrap().captures(&refused.stderr).unwrap()[1].to_owned();
    let context = found(r"`--context (\d+)`");
    assert_eq!(place(&context, 40.0).status, 0);
    assert_ne!(place(&(context.parse::<u64>().unwrap() + 256).to_string(), 40.0).status, 0);
    let missing: f64 = found(r"([\d.]+) MB of memory are missing").parse().unwrap();
    assert_eq!(place("32768", 40.0 + missing).status, 0);
    assert_ne!(place("32768", 30.0 + missing).status, 0);
}

#[test]
fn the_two_speeds_add_up_to_the_cost() {
    let plan = with_model(&Build::dense(6))
        .place(&format!("m.gguf {CARD} --set devices.GPU.memory=12MB --prompt 700 --generate 30"));
    let speed = |phase: &str| plan["tokens_per_second"][phase].as_f64().unwrap();
    let time = 1e6 * (700.0 / speed("prompt") + 30.0 / speed("generate"));
    assert!((time / plan["cost"].as_f64().unwrap() - 1.0).abs() < 1e-9 && speed("prompt") > speed("generate"));
}

#[test]
fn the_verifier_holds_a_placed_model_to_its_runtimes_rules() {
    let folder = with_model(&Build::dense(6));
    let machine = format!("{CARD} --set devices.GPU.count=2 --set devices.GPU.memory=9MB --set devices.CPU.scale=100");
    folder.ok(&format!("place m.gguf {machine} --context 512 -o placed.mlir"));
    folder.ok(&format!("verify placed.mlir {machine} --original m.gguf"));
    let placed = fs::read_to_string(folder.path("placed.mlir")).unwrap();
    let swapped = placed.replace("GPU:0", "GPU:x").replace("GPU:1", "GPU:0").replace("GPU:x", "GPU:1");
    fs::write(folder.path("placed.mlir"), swapped).unwrap();
    let run = folder.run(&format!("verify placed.mlir {machine}"));
    assert!(run.status == 1 && run.stderr.contains("rule 13 (layers)"), "{}", run.stderr);
}

#[test]
fn cards_of_one_kind_can_differ_in_speed_and_size() {
    let folder = with_model(&Build::dense(4));
    let machine = "--set devices.CPU.scale=100 --set devices.GPU.scale=1 --prompt 1";
    let cost = |cards: &str| folder.place(&format!("m.gguf -c {cards} {machine}"))["cost"].as_f64().unwrap();
    for cards in ["rtx-3060+rtx-4090", "rtx-4090+rtx-3060"] {
        assert!((cost(cards) / cost("rtx-4090") - 1.0).abs() < 1e-9, "{cards}");
    }
    assert!(cost("rtx-3060") > cost("RTX4090"));
}

#[test]
fn every_part_of_the_catalogue_places_a_language_model_and_a_graph() {
    let model = opplace::Model::from_bytes("m.gguf", Build::dense(1).to_bytes()).unwrap();
    let graph = opplace::Model::open("tests/format-1/model.onnx").unwrap();
    let list = opplace::describe_cost_models();
    let names: Vec<&str> =
        list.lines().filter(|line| line.contains("GB/s")).filter_map(|line| line.split_whitespace().next()).collect();
    assert!(names.len() > 50);
    for name in names {
        let pricing = opplace::Pricing { cost_model: Some(name.into()), ..Default::default() };
        let with_sizes = opplace::Pricing {
            assume: vec![opplace::Assumption::new(opplace::AssumptionKind::Dim, "n", 1)],
            ..pricing.clone()
        };
        for (model, pricing) in [(&model, pricing), (&graph, with_sizes)] {
            model
                .price(&pricing)
                .and_then(|priced| priced.place(&Default::default()))
                .unwrap_or_else(|error| panic!("{name}: {error}"));
        }
    }
}

#[cfg(unix)]
#[test]
fn auto_takes_the_memory_that_is_free() {
    use std::os::unix::fs::PermissionsExt;

    let cards = "#!/bin/sh\necho 'NVIDIA GeForce RTX 3060, 11000, GPU-a'\necho 'NVIDIA GeForce RTX 4070 Ti SUPER, 5000, GPU-b'\n";
    let folder = Folder::with(&[("nvidia-smi", cards)]);
    fs::set_permissions(folder.path("nvidia-smi"), fs::Permissions::from_mode(0o755)).unwrap();
    let read = |visible: Option<&str>| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_opplace"));
        command.env_clear().env("PATH", folder.path("")).envs(visible.map(|list| ("CUDA_VISIBLE_DEVICES", list)));
        folder.finish(command, "cost-models auto").stdout
    };
    let both = read(None);
    assert!(
        both.contains("RTX 4070 Ti Super, GeForce RTX 3060") && both.find("5000 MiB") < both.find("11000 MiB"),
        "{both}"
    );
    assert!(read(Some("0")).contains("11000 MiB") && !read(Some("0")).contains("5000 MiB"));
    assert!(read(Some("")).contains("no card was found"));
}

/// A model with two blocks of 45 kB and a tied embedding of 33 kB, from the header of its file or from its index alone.
fn hugging_face(seed: &str) -> Folder {
    let text = fs::read_to_string(format!("tests/seeds/folder/{seed}.txt")).unwrap();
    let (config, tensors) = text.split_once("\n---\n").unwrap();
    let folder = Folder::with(&[("config.json", config)]);
    if seed == "index" {
        fs::write(folder.path("model.safetensors.index.json"), tensors).unwrap();
    } else {
        fs::write(
            folder.path("model.safetensors"),
            [&(tensors.len() as u64).to_le_bytes(), tensors.as_bytes()].concat(),
        )
        .unwrap();
    }
    folder
}

#[test]
fn a_device_map_keeps_tied_weights_together_and_computes_on_the_host_only_if_no_card_has_anything() {
    for folder in ["header", "index"].map(hugging_face) {
        let map = |flags: &str| folder.place(&format!(". {CARD} --context 16 {flags}"))["device_map"].clone();
        assert_eq!(map("--set devices.CPU.scale=1000"), json!({"": 0}));
        assert_eq!(map("--set devices.GPU.memory=1MB"), json!({"": "cpu"}));
        let plan = folder.place(&format!(". {CARD} --context 16 --set devices.CPU.scale=1000"));
        let all = ["weights", "cache", "peak_activations"].map(|key| plan["devices"][1][key].as_f64().unwrap());
        let parted =
            map(&format!("--set devices.CPU.scale=1000 --set devices.GPU.memory={}", all.iter().sum::<f64>() - 1.0));
        assert_eq!(parted["lm_head"], parted["model.embed_tokens"]);
        assert!(
            parted["model.norm"] == 0 && parted.as_object().unwrap().values().any(|place| place == "cpu"),
            "{parted}"
        );
        let short = "--set devices.GPU.memory=1MB --set devices.CPU.memory=100kB --set devices.CPU.spill=1GB/s";
        assert_eq!(map(short)["model.layers.1"], "disk");
    }
}

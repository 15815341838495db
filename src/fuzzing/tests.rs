//! A short, seeded run of every fuzz target.

use std::path::Path;

use opplace_graph::mlir;
use opplace_graph::source::SourceFile;
use prost::Message;

use super::READERS;
use crate::device::Topology;
use crate::formats::onnx::builder::{model, with_bodies};
use crate::formats::tflite;
use crate::testing::gguf::Build;
use crate::testing::seeds;

/// Values at which counting goes wrong.
const NUMBERS: [&str; 9] = ["0", "1", "-1", "7", "255", "2147483648", "9223372036854775807", "1e308", "1e-320"];
const BYTES: [u8; 6] = [0, 1, 2, 0x7F, 0x80, 0xFF];

fn small_files(folder: &str) -> Vec<Vec<u8>> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| std::fs::read(path).unwrap()).filter(|bytes| bytes.len() < 5000).collect()
}

/// The inputs between `// -----` lines, without their comments.
fn programs(folder: &str) -> Vec<String> {
    let code = |part: &str| part.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect();
    let parts = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap().split("// -----").map(code).collect::<Vec<_>>();
    small_files(folder).into_iter().flat_map(parts).collect()
}

fn samples(reader: &str) -> Vec<Vec<u8>> {
    let lite = programs("tests/mlir/rewrites");
    let tensorflow = programs("tests/mlir/tensorflow");
    let under = |passes: &str, programs: &[String]| -> Vec<Vec<u8>> {
        programs.iter().map(|text| format!("// pipeline: {passes}\n{text}").into()).collect()
    };
    let as_tflite = |text: &String| Some(tflite::write(&mlir::parse(&SourceFile::new("", text)).ok()?, None).ok()?.0);
    let layers = "input x 1 4 6 6; weight w 2 4 3 3; ints sizes -1 8; c = Conv x w strides=1,1
                  r = Reshape c sizes; a,b = Split r axis=1 num_outputs=2; y = Concat b a axis=0; output y";
    let branches = [("then_branch", "t = Sin x; output t"), ("else_branch", "e = Cos x; output e")];
    match reader {
        "mlir" => lite.into_iter().chain(tensorflow).map(Vec::from).collect(),
        "passes" => [
            under("tfl-device-transform-gpu,tfl-target-annotation{device-specs=GPU},tfl-raise-target-subgraphs", &lite),
            under("tf-tpu-cluster-formation,tf-extract-outside-compilation,tf-device-cluster-outlining", &tensorflow),
        ]
        .concat(),
        "tflite" => lite.iter().filter_map(as_tflite).collect(),
        "onnx" => [model(layers), with_bodies(model("input x 3; c = IsNaN x; y = If c; output y"), "If", &branches)]
            .map(|model| model.encode_to_vec())
            .into(),
        "scenario" => [small_files("scenarios"), small_files("tests/seeds/scenario")].concat(),
        "gguf" => [Build::dense(2), Build::with_experts(2)].map(|build| build.to_bytes()).into(),
        "topology" => vec![Topology::line(2, 2)],
        _ => small_files(&format!("tests/seeds/{reader}")),
    }
}

fn mutate(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let at = random.usize(..=bytes.len());
    let stretch = at..(at + random.usize(1..20)).min(bytes.len());
    let number = (at..bytes.len()).find(|&at| bytes[at].is_ascii_digit());
    match (random.u8(..8), number) {
        (0, _) => drop(bytes.drain(stretch)),
        (1, _) => drop(bytes.splice(at..at, bytes[stretch].to_vec())),
        (2..6, Some(at)) if bytes.is_ascii() => drop(bytes.splice(at..=at, random.choice(NUMBERS).unwrap().bytes())),
        (kind, _) if at < bytes.len() => {
            bytes[at] = if kind == 7 { random.u8(..) } else { random.choice(BYTES).unwrap() }
        }
        _ => bytes.truncate(at / 2),
    }
}

#[test]
fn mutated_inputs_are_placed_or_refused() {
    for (name, reader) in READERS {
        let mut samples = samples(name);
        samples.retain(|sample| reader(sample).is_some());
        assert!(!samples.is_empty(), "no sample gets through `{name}`");
        let gets_through = |&seed: &u64| {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut bytes = samples[random.usize(..samples.len())].clone();
            for _ in 0..random.u8(1..3) {
                mutate(&mut bytes, &mut random);
            }
            std::panic::catch_unwind(|| reader(&bytes)).unwrap_or_else(|_| panic!("`{name}`, seed {seed}")).is_some()
        };
        let through = seeds(400).filter(gets_through).count();
        assert!(through > 0 && through < seeds(400).count(), "`{name}` takes {through} of the mutants");
    }
}

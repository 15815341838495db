//! What the fuzzers of `.ci/fuzz/` and the seeded mutation test do with a stretch of bytes.
//!
//! Each function takes its input as far as a user could: what parses is also placed, split and written. A refusal is
//! fine. A panic is not, and neither is an answer that fails opplace's own check or output that cannot be read back.

#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use opplace_graph::mlir::{self, PrintOptions};
use opplace_graph::source::SourceFile;

use crate::compat::{Opt, Passes};
use crate::cost::{Dimension, Formula, checked, parse_quantity};
use crate::device::{FullName, Topology};
use crate::formats::profile::Profile;
use crate::formats::{self, cost_model, text_proto};
use crate::stages::FAILED_CHECK;
use crate::{
    Checks, Costs, DeviceProfile, Error, ExportOptions, Form, Input, Keyword, Measurements, Model, Objective, Override,
    Pricing, Request, SearchOptions, SplitOptions,
};

/// Gives `None` if the bytes were refused on the way, and panics if they show a fault in opplace.
pub type Reader = fn(&[u8]) -> Option<()>;

/// Each with its name.
pub const READERS: [(&str, Reader); 11] = [
    ("mlir", mlir),
    ("passes", passes),
    ("tflite", tflite),
    ("onnx", onnx),
    ("gguf", gguf),
    ("folder", folder),
    ("scenario", scenario),
    ("formula", formula),
    ("units", units),
    ("profile", profile),
    ("topology", topology),
];

const COSTS: &str = r#"{"devices": {
  "CPU": {"host": true, "power": 2, "ops": [{"match": "*", "cost": "3 us + flops / 1 GFLOP/s"}]},
  "TPU": {"power": 1, "convert": "1 ns",
    "rewrites": ["pack-to-concatenation", "split-to-slices", "split-v-to-slices", "sub-to-add", "conv-with-bias",
      "slice-to-4d", "fully-connected-to-conv", "concatenation-to-4d", "squared-difference-to-mul", "mean-to-pool"],
    "ops": [
    {"match": ["class:sort", "class:other", "tfl.pack", "tfl.split*", "tfl.s*b", "tfl.mean"], "supported": false},
    {"match": "*", "cost": "bytes / 20 GB/s"}]}},
  "links": [{"between": ["CPU", "TPU"], "latency": 1, "bandwidth": "9 GB/s", "power": 1}]}"#;

/// The model whose rules a formula decides, and that a profile is taken to be of.
const PROGRAM: &str = r#"func.func @main(%x: tensor<1x8x8x3xf32>) -> tensor<1x8x8x3xf32> {
  %w = "tfl.pseudo_const"() {value = dense<1.0> : tensor<3xf32>} : () -> tensor<3xf32>
  %a = "tfl.add"(%x, %w) {fused_activation_function = "NONE", axes = [1, 2]}
    : (tensor<1x8x8x3xf32>, tensor<3xf32>) -> tensor<1x8x8x3xf32> loc("a")
  %b = "onnx.Relu"(%a) : (tensor<1x8x8x3xf32>) -> tensor<1x8x8x3xf32> loc("b")
  return %b : tensor<1x8x8x3xf32>
}"#;

thread_local! {
    static FOLDER: tempfile::TempDir = tempfile::tempdir().expect("there is room for a folder");
}

fn saved(name: &str, contents: impl AsRef<[u8]>) -> std::path::PathBuf {
    let path = FOLDER.with(|folder| folder.path().join(name));
    // A file that is still mapped must not change under its reader.
    let _ = std::fs::remove_file(&path);
    std::fs::write(&path, contents).expect("there is room for a file");
    path
}

fn text(bytes: &[u8]) -> Option<Arc<SourceFile>> {
    accepted(SourceFile::decode("input", bytes).map_err(Error::from))
}

/// Wording a refusal slices the input, so that is tried too.
fn accepted<T>(result: Result<T, impl Into<Error>>) -> Option<T> {
    let message = |error: Error| {
        let message = error.to_string();
        // A fuzzer learns these words, and a refusal may quote them, so only a whole headline counts.
        assert!(error.into_diagnostics().iter().all(|each| each.message() != FAILED_CHECK), "{message}");
    };
    result.map_err(|error| message(error.into())).ok()
}

fn brief_search() -> SearchOptions {
    SearchOptions { work_limit: Some(20_000), time_limit: Duration::from_millis(200), ..SearchOptions::default() }
}

fn under_costs() -> Pricing {
    Pricing { cost_model: Some(Costs::Text(COSTS.into())), ..Pricing::default() }
}

/// The folder is empty but for what is saved, so a path in the input leads to no other file by chance.
fn input(name: &str, bytes: impl Into<Vec<u8>>) -> Input {
    Input::bytes(FOLDER.with(|folder| folder.path().join(name)), bytes)
}

/// An input's length picks among things to try, so that no byte of a real file is set aside for it.
fn picked<T>(bytes: &[u8], all: impl IntoIterator<Item = T>) -> T {
    let mut all: Vec<T> = all.into_iter().collect();
    all.swap_remove(bytes.len() % all.len())
}

fn place(model: &Model, pricing: &Pricing, form: Form) -> Option<()> {
    let plan = accepted(accepted(model.price(pricing))?.place(&brief_search()))?;
    let exported = accepted(plan.export(form, ExportOptions::default()))?;
    assert!(!exported.is_empty() && !plan.to_string().is_empty() && !plan.to_json().is_empty());
    let some_ops: Vec<String> = plan.ops().take(2).map(|op| op.name.to_owned()).collect();
    plan.explain(&some_ops, &brief_search()).unwrap_or_else(|error| panic!("{error}")).to_html();
    let verdict = crate::verify(&input("placed.mlir", plan.to_mlir()), &Checks::default());
    verdict.and_then(|verdict| verdict.approval()).unwrap_or_else(|error| panic!("{error}"));
    Some(())
}

fn place_and_split(name: &str, bytes: &[u8]) -> Option<()> {
    let pricing = Pricing { objective: Some(picked(bytes, Objective::all())), ..under_costs() };
    let model = accepted(Model::read(&input(name, bytes), Some(&pricing)))?;
    place(&model, &pricing, Form::default())?;
    accepted(model.split(&pricing, &SplitOptions::default(), &brief_search())).map(drop)
}

/// What is printed must read back as itself.
fn mlir(bytes: &[u8]) -> Option<()> {
    let printed = mlir::print(&accepted(mlir::parse(&text(bytes)?))?, PrintOptions::default());
    let again = mlir::parse(&SourceFile::new("printed", &*printed)).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(printed, mlir::print(&again, PrintOptions::default()));
    let input = input("model.mlir", bytes);
    accepted(crate::verify(&input, &Checks { cost_model: under_costs().cost_model, ..Checks::default() }));
    place(&accepted(Model::read(&input, None))?, &under_costs(), picked(bytes, Form::all()))
}

/// MLIR text whose first line is `// pipeline: ` and a pipeline for `opt`.
fn passes(bytes: &[u8]) -> Option<()> {
    let file = text(bytes)?;
    let pipeline = file.text.lines().next()?.strip_prefix("// pipeline: ")?;
    let opt =
        Opt { passes: Passes::Pipeline(pipeline.into()), split_marker: Some("// -----".into()), ..Opt::default() };
    accepted(accepted(opt.run(&input("input", bytes)))?.failure.map_or(Ok(()), Err))
}

fn tflite(bytes: &[u8]) -> Option<()> {
    let source = Bytes::copy_from_slice(bytes);
    let (module, _) = accepted(formats::tflite::read(Path::new("input"), source.clone()))?;
    accepted(formats::tflite::write(&module, Some(&source)));
    place_and_split("model.tflite", bytes)
}

fn onnx(bytes: &[u8]) -> Option<()> {
    place_and_split("model.onnx", bytes)
}

/// Two small cards, so that even a tiny model is parted.
fn on_cards() -> Pricing {
    let set = [("devices.GPU.reserve", "0"), ("devices.GPU.memory", "3 MB"), ("devices.CPU.memory", "1 GB")];
    Pricing {
        cost_model: Some("rtx-3060+rtx-3060".into()),
        set: set.map(|(path, value)| Override::new(path, value)).into(),
        request: Request { context: Some(64), ..Request::default() },
        ..Pricing::default()
    }
}

fn gguf(bytes: &[u8]) -> Option<()> {
    let model = accepted(Model::from_bytes("model.gguf", bytes))?;
    place(&model, &on_cards(), Form::parse("llama.cpp").expect("it is a form"))
}

/// A `config.json`, a line of dashes, and then the header of a safetensors file or else an index.
fn folder(bytes: &[u8]) -> Option<()> {
    let (config, tensors) = str::from_utf8(bytes).ok()?.split_once("\n---\n")?;
    let index = saved("model.safetensors.index.json", tensors);
    if !tensors.contains("weight_map") {
        std::fs::remove_file(index).expect("it was just written");
    }
    saved("model.safetensors", [&(tensors.len() as u64).to_le_bytes(), tensors.as_bytes()].concat());
    let model = accepted(Model::open(saved("config.json", config)))?;
    place(&model, &on_cards(), Form::parse("device-map").expect("it is a form"))
}

/// A scenario with its cost model, or a workload, as YAML or JSON.
fn scenario(bytes: &[u8]) -> Option<()> {
    let name = if bytes.starts_with(b"{") { "input.json" } else { "input.yaml" };
    let pricing = Pricing::default();
    place(&accepted(Model::read(&input(name, bytes), Some(&pricing)))?, &pricing, Form::default())
}

/// As a rule's cost, and as its condition.
fn formula(bytes: &[u8]) -> Option<()> {
    let file = text(bytes)?;
    accepted(Formula::parse(&file.text, &Default::default()))?;
    let place_with = |key| {
        let change =
            Override::new(format!("devices.TPU.ops.1.{key}"), serde_json::Value::from(&*file.text).to_string());
        let priced = Model::from_bytes("model.mlir", PROGRAM)
            .and_then(|model| model.price(&Pricing { set: vec![change], ..under_costs() }));
        accepted(accepted(priced)?.place(&brief_search())).map(drop)
    };
    place_with("cost").or(place_with("when"))
}

fn units(bytes: &[u8]) -> Option<()> {
    let file = text(bytes)?;
    let dimensions = [Dimension::NONE, Dimension::TIME, Dimension::BYTES, Dimension::BANDWIDTH, Dimension::POWER];
    let values = dimensions.into_iter().filter_map(|dimension| accepted(parse_quantity(&file.text, dimension)));
    values.map(|value| assert_eq!(checked(value).ok(), Some(value))).reduce(|(), ()| ())
}

/// A profile of either runtime, or the timings of pieces.
fn profile(bytes: &[u8]) -> Option<()> {
    let path = saved("profile", bytes);
    let measurements = match accepted(Profile::read(&path)) {
        Some(_) => {
            Measurements { profiles: vec![DeviceProfile { device: "CPU".into(), file: path }], timings: Vec::new() }
        }
        None => Measurements { profiles: Vec::new(), timings: vec![path] },
    };
    let base = saved("costs.json", COSTS);
    let pricing = Pricing { cost_model: Some(base.display().to_string().into()), ..Pricing::default() };
    let calibration = accepted(crate::calibrate(&input("model.mlir", PROGRAM), &pricing, &measurements))?;
    calibration.to_string();
    let written = saved("calibrated.yaml", calibration.cost_model_for(&base.with_file_name("calibrated.yaml")));
    cost_model::load(&written.display().to_string().into(), &[]).unwrap_or_else(|error| panic!("{error}"));
    Some(())
}

/// A TPU topology; and two small texts that go with devices: a device's name, and TAC's filters.
fn topology(bytes: &[u8]) -> Option<()> {
    if let Some(file) = text(bytes) {
        accepted(text_proto::parse(&file));
        FullName::parse(&file.text).inspect(|name| assert_eq!(FullName::parse(&name.to_string()), Some(*name)));
    }
    let extent = Topology::extent(bytes)?;
    let cores = Topology::assign(bytes, extent, &[0, 0, 0, 0, 1, 0, 0, 0], 2).ok()?;
    assert!(cores.len() == 2 && cores.iter().all(|&core| core < extent.tasks * extent.cores_per_task));
    Some(())
}

//! What the fuzzers of `.ci/fuzz/` and the seeded mutation test do with a stretch of bytes.
//!
//! Each function takes its input as far as a user could: what parses is also placed, split and written. A refusal is
//! fine. A panic is not, and neither is an answer that fails opplace's own check or output that cannot be read back.

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use opplace_graph::mlir::{self, PrintOptions};
use opplace_graph::source::{Error, SourceFile};
use opplace_solver::solve::Options;

use crate::analysis::explain::Explanation;
use crate::compat::{self, Opt};
use crate::cost::{CostModel, Dimension, Formula, checked, parse_quantity};
use crate::device::{FullName, Topology};
use crate::formats::profile::Profile;
use crate::formats::{self, Syntax, cost_model, text_proto};
use crate::goal::Objective;
use crate::pipeline::{self, Annotated, Emit, FAILED_CHECK, PieceOptions, Request};
use crate::report;

/// Gives `None` if the bytes were refused on the way, and panics if they show a fault in opplace.
pub type Reader = fn(&[u8]) -> Option<()>;

/// Each with its name.
pub const READERS: [(&str, Reader); 9] = [
    ("mlir", mlir),
    ("passes", passes),
    ("tflite", tflite),
    ("onnx", onnx),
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
    static TAC: CostModel = cost_model::load("tac", &[]).expect("a built-in loads");
    static CLOUD_TPU: CostModel = cost_model::load("cloud-tpu", &[]).expect("a built-in loads");
}

fn saved(name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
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

fn brief_search() -> Options {
    Options { work_limit: Some(20_000), time_limit: Duration::from_millis(200), ..Options::default() }
}

fn under_costs(input: PathBuf) -> Request {
    Request { input, cost_model: Some(saved("costs.json", COSTS).display().to_string()), ..Request::default() }
}

/// An input's length picks among things to try, so that no byte of a real file is set aside for it.
fn picked<T>(bytes: &[u8], all: impl IntoIterator<Item = T>) -> T {
    let mut all: Vec<T> = all.into_iter().collect();
    all.swap_remove(bytes.len() % all.len())
}

fn place(request: &Request, emit: Emit) -> Option<()> {
    let mut program = accepted(Annotated::load(request))?;
    let placed = accepted(program.clone().place_as(&brief_search(), emit))?;
    report::summary(&placed);
    report::placement_json(&placed, &mut Vec::new()).expect("writing to memory cannot fail");
    program.keep_pins_of(&placed);
    let some_ops = program.annotation.ops.ids().take(2).collect();
    report::placement_page(&placed, &Explanation::of(&program, &placed, some_ops, &brief_search()));
    let written = saved("placed.mlir", mlir::print(&placed.program.module, PrintOptions::placed(false)));
    let findings = pipeline::check(&written, None, &[], None).unwrap_or_else(|error| panic!("{error}"));
    assert!(findings.is_empty(), "{}", findings[0].diagnostic());
    Some(())
}

fn place_and_split(name: &str, bytes: &[u8]) -> Option<()> {
    let request = Request { objective: Some(picked(bytes, Objective::ALL)), ..under_costs(saved(name, bytes)) };
    place(&request, Emit::Functions)?;
    accepted(pipeline::write_pieces(&request, &PieceOptions::default(), &brief_search())).map(drop)
}

/// What is printed must read back as itself.
fn mlir(bytes: &[u8]) -> Option<()> {
    let printed = mlir::print(&accepted(mlir::parse(&text(bytes)?))?, PrintOptions::default());
    let again = mlir::parse(&SourceFile::new("printed", &*printed)).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(printed, mlir::print(&again, PrintOptions::default()));
    let request = under_costs(saved("model.mlir", bytes));
    accepted(pipeline::check(&request.input, request.cost_model.as_deref(), &[], None));
    place(&request, picked(bytes, [Emit::Functions, Emit::Transfers, Emit::TensorFlow]))
}

/// MLIR text whose first line is `// pipeline: ` and a pipeline for `opt`.
fn passes(bytes: &[u8]) -> Option<()> {
    let file = text(bytes)?;
    let steps = accepted(compat::parse_pipeline(file.text.lines().next()?.strip_prefix("// pipeline: ")?))?;
    let model = if compat::default_cost_model(&steps).is_ok_and(|name| name == "tac") { &TAC } else { &CLOUD_TPU };
    let split_marker = Some("// -----");
    let print = PrintOptions::default();
    let outcome = model.with(|model| Opt { model, steps, split_marker, verifies_diagnostics: false, print }.run(&file));
    accepted(outcome)?.failure.is_none().then_some(())
}

fn tflite(bytes: &[u8]) -> Option<()> {
    let source = Bytes::copy_from_slice(bytes);
    let (module, _) = accepted(formats::tflite::read(Path::new("input"), source.clone()))?;
    accepted(formats::tflite::write(&module, Some(&source)));
    place_and_split("model.tflite", bytes)
}

fn onnx(bytes: &[u8]) -> Option<()> {
    let path = FOLDER.with(|folder| folder.path().join("model.onnx"));
    accepted(accepted(formats::onnx::Model::open(&path, Bytes::copy_from_slice(bytes)))?.read())?;
    place_and_split("model.onnx", bytes)
}

/// A scenario with its cost model, or a workload, as YAML or JSON.
fn scenario(bytes: &[u8]) -> Option<()> {
    let name = if bytes.starts_with(b"{") { "input.json" } else { "input.yaml" };
    place(&Request { input: saved(name, bytes), ..Request::default() }, Emit::Functions)
}

/// As a rule's cost, and as its condition.
fn formula(bytes: &[u8]) -> Option<()> {
    let file = text(bytes)?;
    accepted(Formula::parse(&file.text, &Default::default()))?;
    let place_with = |key| {
        let setting = [format!("devices.TPU.ops.1.{key}"), serde_json::Value::from(&*file.text).to_string()];
        let request = Request { settings: vec![setting], ..under_costs(saved("model.mlir", PROGRAM)) };
        accepted(Annotated::load(&request).and_then(|program| program.place(&brief_search()))).map(drop)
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
    let request = || under_costs(saved("model.mlir", PROGRAM));
    let calibration = accepted(match accepted(Profile::read(&path)) {
        Some(_) => pipeline::calibrate(&request(), &[["CPU".into(), path.display().to_string()]], &[]),
        None => pipeline::calibrate(&request(), &[], &[path]),
    })?;
    report::calibration(&calibration);
    let folder = FOLDER.with(|folder| folder.path().to_owned());
    let written = saved("calibrated.yaml", calibration.model.text(&folder, Syntax::Yaml));
    cost_model::load(&written.display().to_string(), &[]).unwrap_or_else(|error| panic!("{error}"));
    Some(())
}

/// A TPU topology; and two small texts that go with devices: a device's name, and TAC's filters.
fn topology(bytes: &[u8]) -> Option<()> {
    if let Some(file) = text(bytes) {
        accepted(text_proto::parse(&file));
        FullName::parse(&file.text).inspect(|name| assert_eq!(FullName::parse(&name.to_string()), Some(*name)));
    }
    let extent @ [tasks, per_task] = Topology::extent(bytes)?;
    let cores = Topology::assign(bytes, extent, &[0, 0, 0, 0, 1, 0, 0, 0], 2).ok()?;
    assert!(cores.len() == 2 && cores.iter().all(|&core| core < tasks * per_task));
    Some(())
}

//! `manifest.json`, which says how pieces fit together, and the script that runs them.

mod runner;

use opplace_graph::ir::{FloatKind, Quantized, Scalar, TypeKind};
use opplace_graph::source::Text;
use serde_json::{Value, json};

pub use self::runner::worker_script;
use super::document::{Syntax, Writer};
use super::pieces::{End, File, Lever, PROBE, Piece};
use crate::cost::CostModel;
use crate::settings::Assumption;

pub const MANIFEST: &str = "manifest.json";
pub const RUNNER: &str = "run.py";
/// What tuning adds to a folder.
pub const COST_MODEL: &str = "cost-model.yaml";
const FORMAT: u32 = 1;

pub struct Manifest<'a> {
    /// That of the pieces' files.
    pub extension: &'a str,
    pub levers: Vec<Lever>,
    pub cost_model: &'a CostModel,
    /// The outputs that stay on their device.
    pub residents: Vec<Text>,
    pub cost: f64,
    /// Whether the cost leaves out some ops.
    pub is_at_least: bool,
    /// What a runtime needs to follow the plan without pieces, as `place` lists it.
    pub runtime_settings: Value,
    pub assumptions: &'a [Assumption],
    pub inputs: &'a [End],
    pub outputs: &'a [End],
    pub pieces: &'a [Piece],
}

fn names(ends: &[End]) -> Vec<&str> {
    ends.iter().map(|end| end.name.as_str()).collect()
}

fn texts(texts: &[Text]) -> Vec<&str> {
    texts.iter().map(Text::as_str).collect()
}

/// As NumPy spells it, or else the package ml_dtypes.
fn element_name(end: &End) -> String {
    match (end.ty.scalar().or(end.ty.quantized().map(Quantized::storage)), &**end.ty.element()) {
        (Some(Scalar::BOOL), _) => "bool".into(),
        (Some(Scalar::Float(FloatKind::BF16)), _) => "bfloat16".into(),
        (Some(Scalar::Float(kind)), _) => format!("float{}", kind.bits()),
        (Some(scalar), _) => format!("{}int{}", if scalar.is_unsigned() { "u" } else { "" }, scalar.bits()),
        (None, TypeKind::Complex(part)) => format!("complex{}", 2 * part.scalar().map_or(32, Scalar::bits)),
        // MLIR spells `float8_e5m2` as `f8E5M2`.
        (None, TypeKind::OpaqueNumber(name, _)) => name.replacen('E', "_e", 1).replacen('f', "float", 1).to_lowercase(),
        (None, _) => "object".into(),
    }
}

impl Manifest<'_> {
    /// The manifest is last, so that a folder that has one is complete.
    pub fn files(&self, others: &[File]) -> [File; 2] {
        let mut writer = Writer::new(Syntax::Json, "");
        let file = |name: &str| format!("{name}.{}", self.extension);
        writer.field("format", &FORMAT.into());
        writer.field("inputs", &names(self.inputs).into());
        writer.field("outputs", &names(self.outputs).into());
        let describe = |piece: &Piece| {
            json!({
                "file": file(&piece.name), "device": &*piece.device, "inputs": names(&piece.inputs),
                "outputs": names(&piece.outputs), "cost": piece.cost, "ops": texts(&piece.placed),
                "folded": texts(&piece.folded), "stateful": piece.is_stateful,
            })
        };
        writer.list("pieces", self.pieces.iter().map(describe));
        let machine = &self.cost_model.machine;
        writer.field("host", &machine.devices[machine.host].name.as_str().into());
        let backends = machine.devices.iter().zip(&self.cost_model.instances);
        writer
            .field("backends", &backends.map(|(device, own)| (device.name.as_str(), own.backend.as_deref())).collect());
        writer.field("residents", &texts(&self.residents).into());
        writer.field("cost", &self.cost.into());
        writer.field("at_least", &self.is_at_least.into());
        writer.field("runtime_settings", &self.runtime_settings);
        writer.list(
            "input_types",
            self.inputs.iter().map(|end| json!({"type": element_name(end), "shape": end.ty.shape()})),
        );
        writer.list("assume", self.assumptions.iter().map(|assumption| json!(assumption.to_row())));
        writer.field("probe", &file(PROBE).into());
        for lever in &self.levers {
            writer.field(lever.tool, &lever.settings);
        }
        writer.field("files", &others.iter().map(|file| file.name.as_str()).chain([RUNNER]).collect());
        [File::new(RUNNER, runner::script()), File::new(MANIFEST, writer.finish())]
    }
}

/// The files of an earlier split, by its manifest. Only plain names count, so nothing outside the folder is meant.
pub fn listed_files(manifest: &[u8]) -> Vec<String> {
    let manifest: Value = serde_json::from_slice(manifest).unwrap_or_default();
    let names = manifest["files"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut names: Vec<String> =
        names.filter(|name| !name.contains(['/', '\\', ':']) && !name.starts_with('.')).map(String::from).collect();
    if !names.is_empty() {
        names.push(MANIFEST.into());
    }
    names
}

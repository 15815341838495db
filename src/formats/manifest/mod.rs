//! `manifest.json`, which says how pieces fit together, and the script that runs them.

use opplace_graph::ir::{FloatKind, Quantized, Scalar};
use opplace_graph::source::Text;
use serde_json::{Value, json};

use super::document::{Syntax, Writer};
use super::onnx::{ANNOTATED, layer_settings};
use super::pieces::{End, File, PROBE, Piece};

pub const MANIFEST: &str = "manifest.json";
pub const RUNNER: &str = "run.py";
const FORMAT: u32 = 1;

pub struct Manifest<'a> {
    /// That of the pieces' files: `onnx` or `tflite`.
    pub extension: &'a str,
    pub host: &'a str,
    pub cost: f64,
    /// Each as its kind, name and value.
    pub assumptions: &'a [[String; 3]],
    pub inputs: &'a [End],
    pub outputs: &'a [End],
    pub pieces: &'a [Piece],
}

fn names(ends: &[End]) -> Vec<&str> {
    ends.iter().map(|end| end.name.as_str()).collect()
}

/// As NumPy spells it.
fn element_name(end: &End) -> String {
    match end.ty.scalar().or(end.ty.quantized().map(Quantized::storage)) {
        Some(Scalar::BOOL) => "bool".into(),
        Some(Scalar::Float(FloatKind::BF16)) => "bfloat16".into(),
        Some(Scalar::Float(kind)) => format!("float{}", kind.bits()),
        Some(scalar) => format!("{}int{}", if scalar.is_unsigned() { "u" } else { "" }, scalar.bits()),
        None => "object".into(),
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
            let ops: Vec<&str> = piece.placed.iter().map(Text::as_str).collect();
            json!({
                "file": file(&piece.name), "device": &*piece.device, "inputs": names(&piece.inputs),
                "outputs": names(&piece.outputs), "cost": piece.cost, "ops": ops,
            })
        };
        writer.list("pieces", self.pieces.iter().map(describe));
        writer.field("host", &self.host.into());
        writer.field("cost", &self.cost.into());
        writer.list(
            "input_types",
            self.inputs.iter().map(|end| json!({"type": element_name(end), "shape": end.ty.shape()})),
        );
        writer.list("assume", self.assumptions.iter().map(|row| json!(row)));
        writer.field("probe", &file(PROBE).into());
        for (key, lever) in self.lever(&file(ANNOTATED)).iter() {
            writer.field(key, lever);
        }
        writer.field("files", &others.iter().map(|file| file.name.as_str()).chain([RUNNER]).collect());
        [File::new(RUNNER, include_str!("run.py")), File::new(MANIFEST, writer.finish())]
    }

    /// How to get the placement from the runtime's own partitioning.
    fn lever(&self, annotated: &str) -> Option<(&str, Value)> {
        if self.extension == "onnx" {
            return Some((
                "onnxruntime",
                json!({"file": annotated, "session.layer_assignment_settings": layer_settings(self.pieces)}),
            ));
        }
        // The compiler stops at these tensors, and makes one partition of what comes before.
        let on_tpu: Vec<&Piece> =
            self.pieces.iter().filter(|piece| piece.kind.to_uppercase().contains("TPU")).collect();
        let [only] = on_tpu[..] else { return None };
        Some(("edgetpu_compiler", json!({"intermediate_tensors": names(&only.outputs)})))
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

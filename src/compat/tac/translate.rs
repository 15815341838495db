//! `opplace translate`: TAC's whole pipeline, from a model to a model.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use opplace_graph::ir::{Attribute, Module, OpId, Scalar, Signedness, keys};
use opplace_graph::mlir::{self, PrintOptions};
use opplace_graph::ops::{inline_calls, is_variable};
use opplace_graph::rewrite::{Quirks, merge_equal_ops, merge_reshapes, simplify};
use opplace_graph::source::{Error, Fallible, Severity, SourceFile, setting};

use super::hardware::{cost, supports};
use super::views::listed_kinds;
use super::{
    Filters, Folding, Picker, QUIRKS, RaiseOptions, Views, annotate, compute_ops, cost_views, fold_constants, pick,
    raise,
};
use crate::compat::{Context, opt};
use crate::cost::{CostModel, DeviceKind};
use crate::formats::{cost_model, tflite};
use crate::input::{Input, has_extension};
use crate::message::Message;
use crate::settings::{Costs, Override};

/// What TAC's metadata has as the cost of an op on a device that cannot run it.
const UNSUPPORTED_COST: f32 = -1.0;

/// A run of TAC's whole pipeline, as `tac-translate` would make it.
#[derive(Clone, Debug, Default)]
pub struct Translation {
    /// The hardware, if not the built-in `tac`.
    pub cost_model: Option<Costs>,
    /// Changes to the cost model.
    pub set: Vec<Override>,
    /// In order of preference.
    pub devices: Vec<String>,
    /// Reads MLIR text and not a `.tflite`.
    pub reads_mlir: bool,
    /// Writes MLIR text and not a `.tflite`.
    pub writes_mlir: bool,
    /// Leaves the calls and all their views in the MLIR. A `.tflite` has no calls.
    pub keeps_calls: bool,
    /// Also gives each op's device and costs, as TAC's `.rtmeta`.
    pub writes_runtime_metadata: bool,
    /// A file of TAC's filters.
    pub filter: Option<PathBuf>,
    /// How each subgraph's device is chosen.
    pub picker: Picker,
    /// Adds a message with the total cost under each picker.
    pub reports: bool,
}

/// What a [`Translation`] made.
#[derive(Debug)]
#[non_exhaustive]
pub struct Translated {
    /// A `.tflite`, or MLIR text.
    pub model: Vec<u8>,
    /// If it was asked for.
    pub runtime_metadata: Option<Vec<u8>>,
    /// Warnings and remarks.
    pub messages: Vec<Message>,
}

impl Translation {
    /// Places a model in TAC's way.
    pub fn run(&self, input: &Input) -> Result<Translated, Error> {
        let model = cost_model::load(self.cost_model.as_ref().unwrap_or(&"tac".into()), &self.set)?;
        let bytes = input.read_bytes()?;
        match self.translate(&model, &input.name(), bytes) {
            Err(error) if has_extension(input.path(), "mlir") && !self.reads_mlir => {
                Err(error.help(format!("for MLIR text, pass `{}`", setting("reads_mlir"))).into())
            }
            result => Ok(result?),
        }
    }

    fn translate(&self, model: &CostModel, name: &str, input: Bytes) -> Fallible<Translated> {
        let (mut module, source) = if self.reads_mlir {
            (mlir::parse(&SourceFile::decode(name, &input)?)?, None)
        } else {
            (tflite::read(Path::new(name), input.clone())?.0, Some(&input))
        };
        let mut context = Context::new(model);
        opt::check(&module, opt::Purpose::RunPasses)?;
        let kinds = listed_kinds(&module, &context, &self.devices)?;
        self.place(&mut module, &mut context)?;
        // An op that mixes int8 and uint8 stays where it was put, which is no reason to stop.
        let mut said: Vec<_> = context
            .said
            .into_iter()
            .map(|each| match each.severity() {
                Severity::Error => each.lowered_to(Severity::Warning),
                _ => each,
            })
            .collect();
        let mut runtime_metadata = None;
        if self.writes_runtime_metadata {
            for op in compute_ops(&module, module.root) {
                write_device_costs(&mut module, op, &kinds)?;
            }
            runtime_metadata = Some(tflite::runtime_metadata(&module, source.is_some()));
        }
        let model = if self.writes_mlir {
            mlir::print(&module, PrintOptions::default()).into_bytes()
        } else {
            let (bytes, warnings) = tflite::write(&module, source)?;
            said.extend(warnings);
            bytes
        };
        Ok(Translated { model, runtime_metadata, messages: Message::all(&said) })
    }

    fn place(&self, module: &mut Module, context: &mut Context) -> Fallible<()> {
        // TAC drops the device of an op that it rewrites. Text follows it in that, but a model's metadata needs it.
        let quirks = Quirks { drops_device: self.writes_mlir, ..QUIRKS };
        let devices: Vec<String> = self.devices.iter().map(|device| device.to_uppercase()).collect();
        Filters::load(self.filter.as_deref())?.apply(module, context);
        annotate(module, context, &devices)?;
        raise(module, context, RaiseOptions::default())?;
        fold_constants(module, Folding::Small);
        Views { devices, keeps_rounding: true, quirks }.add(module, context)?;
        legalize(module, quirks);
        cost_views(module, context)?;
        pick(module, context, self.picker, self.reports)?;
        if !self.keeps_calls || !self.writes_mlir {
            inline_calls(module, !self.writes_mlir)?;
            legalize(module, quirks);
            merge_equal_ops(module, module.root, |_| true);
        }
        Ok(())
    }
}

/// Tidies up after the rewrites, as the converter's own passes would.
fn legalize(module: &mut Module, quirks: Quirks) {
    for function in module.functions().collect::<Vec<_>>() {
        merge_reshapes(module, function, quirks);
        // The first round folds, and the second merges the constants that look alike once they are respelled.
        simplify(module, function);
        for op in module.nested_ops(function) {
            respell(module, op);
        }
        simplify(module, function);
    }
}

/// Turns the `tf` ops that the rewrites make into `tfl` ones, and plain constants into `arith.constant`.
fn respell(module: &mut Module, id: OpId) {
    let value = module[id].get("value").and_then(Attribute::as_dense).map(|dense| &dense.ty);
    let suits_arith = value.is_some_and(|ty| {
        module.result_types(id).eq([ty])
            && matches!(ty.scalar(), Some(Scalar::Float(_) | Scalar::Integer(_, Signedness::Signless)))
    });
    let op = &mut module[id];
    match op.kind.as_str() {
        "tf.Sub" | "tf.Mul" => {
            op.kind = op.kind.to_lowercase().replace("tf.", "tfl.").into();
            op.properties.set("fused_activation_function".into(), Attribute::string("NONE"));
        }
        "tf.Const" | "tfl.pseudo_const" if suits_arith && !is_variable(op) => op.kind = "arith.constant".into(),
        _ => {}
    }
}

fn write_device_costs(module: &mut Module, op: OpId, kinds: &[&DeviceKind]) -> Fallible<()> {
    let on_kind = |&kind: &&DeviceKind| {
        let cost = if supports(module, op, kind)? { cost(module, op, Some(kind))? } else { UNSUPPORTED_COST };
        Ok((kind.name.to_uppercase().into(), Attribute::f32(cost.into())))
    };
    let costs = Attribute::dictionary(kinds.iter().map(on_kind).collect::<Fallible<Vec<_>>>()?);
    module[op].set(keys::PER_DEVICE_COSTS, costs);
    Ok(())
}

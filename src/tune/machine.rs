//! Tunes a machine: measures generated models on each back end, and fits rates that hold for other models.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use opplace_graph::source::{Diagnostic, Error, setting};
use serde::Serialize;
use serde_json::{Value, json};

use super::Tuning;
use super::costs::{add_entrant, refusals, set_cuts, turn_off};
use super::field::{enter, learn};
use super::generated::{GENERATED, Generated};
use super::lab::Lab;
use super::learning::Cuts;
use super::model::nothing_ran;
use super::setup::{Device, Setup};
use super::subject::Subject;
use super::worker::Failure;
use crate::cost::fit::{Measured, Samples};
use crate::formats::Syntax;
use crate::formats::cost_model::Calibrated;
use crate::formats::manifest::COST_MODEL;
use crate::formats::pieces::File;
use crate::input::Input;
use crate::measure::base_of;
use crate::output::write_folder;
use crate::settings::Pricing;
use crate::stages::Model;

/// A device that is so many times slower than another is measured on one model only, unless there is time at the end.
const SLOW_RATIO: f64 = 5.0;

/// What tuning a machine has measured of one device.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MeasuredDevice {
    /// Its name in the cost model.
    pub name: String,
    /// What runs it.
    pub backend: String,
    /// The names of the generated models that it ran.
    pub models: Vec<&'static str>,
    /// How many ops and kernels its rates rest on.
    pub kernels: usize,
    /// Why it ran none.
    pub failure: Option<String>,
}

/// All that has been gathered of one device.
struct Gathered {
    device: Device,
    line: MeasuredDevice,
    samples: Samples,
    refusals: Vec<Value>,
    cuts: Vec<Cuts>,
    is_slow: bool,
    /// The extensions of the models that it is given no more of, and of those the ones that it has said it cannot run.
    given_up_on: Vec<&'static str>,
    unusable_for: Vec<&'static str>,
}

pub fn tune(lab: &Lab, pricing: &Pricing, folder: &Path) -> Result<Tuning, Error> {
    if lab.options.inputs.is_some() || !pricing.assume.is_empty() {
        let message = format!("`{}` and sizes are those of a model, and none is given", setting("inputs"));
        return Err(Diagnostic::new(message).into());
    }
    let base = base_of(&Input::stdin(), pricing)?;
    super::check_not_own_base(base.as_ref(), folder)?;
    let setup = Setup::new(lab, base, &pricing.set, &["onnxruntime", "ai_edge_litert", "openvino"])?;
    let mut all: Vec<Gathered> = setup.devices.iter().map(Gathered::new).collect();
    for wants_slow in [false, true] {
        for (position, generated) in GENERATED.iter().enumerate() {
            let is_due = |each: &Gathered| {
                let is_new =
                    !each.line.models.contains(&generated.name) && !each.given_up_on.contains(&generated.extension);
                is_new && (position == 0 && !wants_slow || each.is_slow == wants_slow)
            };
            let devices: Vec<Device> = all.iter().filter(|each| is_due(each)).map(|each| each.device.clone()).collect();
            if devices.is_empty() {
                continue;
            } else if position > 0 && !lab.clock.allows(0.0) {
                if !lab.clock.is_interrupted() {
                    lab.note(format!(
                        "some devices did not run every generated model within the `{}`",
                        setting("budget")
                    ));
                }
                break;
            }
            let model = Model::from_bytes(format!("{}.{}", generated.name, generated.extension), (generated.make)())?;
            match measure(lab, &setup, &model, generated, &devices, &mut all) {
                Err(_) if lab.clock.is_interrupted() => break,
                other => other?,
            }
        }
    }
    if all.iter().all(|each| each.line.models.is_empty()) {
        let reasons =
            all.iter().map(|each| format!("{}: {}", each.line.name, each.line.failure.clone().unwrap_or_default()));
        return Err(nothing_ran(lab, reasons));
    }

    let mut file = setup.draft.clone();
    for each in &mut all {
        each.write_into(&mut file, &setup);
    }
    file.load()?;
    write_folder(folder, &[File::new(COST_MODEL, file.text(folder, Syntax::Yaml))], &AtomicBool::new(false))?;
    if lab.clock.is_interrupted() {
        lab.note("it was interrupted, so the rates rest on what was measured so far".into());
    }
    let devices = all.into_iter().map(|each| each.line).collect();
    Ok(Tuning {
        folder: folder.into(),
        plan: None,
        candidates: Vec::new(),
        devices,
        notes: lab.notes(),
        seconds: lab.clock.spent(),
    })
}

fn measure(
    lab: &Lab,
    setup: &Setup,
    model: &Model,
    generated: &Generated,
    devices: &[Device],
    all: &mut [Gathered],
) -> Result<(), Error> {
    let mut subject = Subject::new(lab, model, &Pricing::default(), None)?;
    subject.is_generated = true;
    let mut entrants = enter(lab, &subject, devices)?;
    // Only one model of each format need show what a cut costs.
    learn(lab, &subject, &mut entrants, generated.shows_cuts);
    let best = entrants.iter().filter_map(|entrant| Some(entrant.sound()?.time())).fold(f64::INFINITY, f64::min);
    for entrant in &entrants {
        let Some(own) = all.iter_mut().find(|each| each.device.id == entrant.device.id) else { continue };
        let (Some(whole), Some(knowledge)) = (entrant.sound(), &entrant.knowledge) else {
            if let Some(failure) = entrant.failure() {
                own.line.failure.get_or_insert_with(|| lab.reason(failure));
                own.give_up(lab, generated, failure);
            }
            continue;
        };
        add_entrant(&mut own.samples, &subject, setup, entrant);
        for rule in refusals(&subject, knowledge, &own.device) {
            if !own.refusals.contains(&rule) {
                own.refusals.push(rule);
            }
        }
        own.cuts.extend(knowledge.cuts);
        own.is_slow |= own.line.models.is_empty() && whole.time() > SLOW_RATIO * best;
        own.line.models.push(generated.name);
    }
    lab.scratch.remove(&subject.folder);
    Ok(())
}

impl Gathered {
    fn new(device: &Device) -> Self {
        let name = device.name.to_string();
        Self {
            line: MeasuredDevice {
                name,
                backend: device.backend.clone(),
                models: Vec::new(),
                kernels: 0,
                failure: None,
            },
            device: device.clone(),
            samples: Samples::default(),
            refusals: Vec::new(),
            cuts: Vec::new(),
            is_slow: false,
            given_up_on: Vec::new(),
            unusable_for: Vec::new(),
        }
    }

    /// After a failure on the plainest model of a format. A crash or a lack of time proves nothing about other models.
    fn give_up(&mut self, lab: &Lab, generated: &Generated, failure: &Failure) {
        if !generated.shows_cuts {
            return;
        }
        self.given_up_on.push(generated.extension);
        if matches!(failure, Failure::Refused(_)) {
            self.unusable_for.push(generated.extension);
        } else if !lab.clock.is_interrupted() {
            lab.note(format!("{} was measured on no .{}: {failure}", self.device.name, generated.extension));
        }
    }

    fn write_into(&mut self, file: &mut Calibrated, setup: &Setup) {
        let Some(measured) = Measured::of(&self.samples) else {
            turn_off(file, &self.device);
            return;
        };
        self.line.failure = None;
        self.line.kernels =
            self.samples.ops.len() + self.samples.kernels.iter().filter(|kernel| kernel.time.is_some()).count();
        let entry = file.device(&self.device.name);
        entry.measured = Some(Arc::new(measured.rates_only()));
        entry.scale = Some(1.0);
        for &extension in self.unusable_for.iter().filter(|_| !self.device.is_host) {
            let matcher = if extension == "onnx" { "onnx.*" } else { "tfl.*" };
            let why = format!("`{}` cannot run a .{extension}", self.device.backend);
            self.refusals.push(json!({"match": matcher, "supported": false, "why": why}));
        }
        entry.rules.splice(..0, self.refusals.iter().cloned());
        set_cuts(file, setup, &self.device, self.cuts.first().copied(), 1.0, false);
    }
}

//! Makes a cost model from profiles of a model's ops, and from timings of its pieces.

mod attribution;
mod cases;
mod graph;
mod plausible;
mod profiles;
mod samples;
#[cfg(test)]
mod tests;
mod times;
mod timings;

use std::path::PathBuf;
use std::sync::Arc;

use opplace_graph::source::{Diagnostic, Error, Fallible, Text, setting};
use serde_json::Value;

pub use self::graph::{GUESSED_BYTE_RATE, GUESSED_FLOP_RATE, GUESSED_OVERHEAD, Graph};
pub use self::profiles::{Matched, read_times};
pub use self::samples::add_samples;
pub use self::times::OpTimes;
use crate::cost::fit::Measured;
use crate::cost::{CostModel, DeviceKind, devices_named};
use crate::formats::cost_model::Calibrated;
use crate::formats::profile::Profile;
use crate::input::Input;
use crate::settings::{Costs, Pricing};
use crate::stages::Model;

const NO_BASE: &str = "the new cost model extends its base, which must be a built-in, a file or JSON";

/// What runtimes have measured of one model.
#[derive(Clone, Debug, Default)]
pub struct Measurements {
    /// A device may have several.
    pub profiles: Vec<DeviceProfile>,
    /// Files that the runner of the model's pieces wrote.
    pub timings: Vec<PathBuf>,
}

/// A profile of a model on one device.
#[derive(Clone, Debug)]
pub struct DeviceProfile {
    /// As the base cost model names it.
    pub device: String,
    /// ONNX Runtime's JSON, or LiteRT's table.
    pub file: PathBuf,
}

/// A cost model that was fitted to [`Measurements`]. It prints as what was matched and fitted, and how well.
pub struct Calibration {
    pub(crate) model: Calibrated,
    /// For each profile.
    pub(crate) matched: Vec<Matched>,
    /// For each kind of device whose pieces were timed.
    pub(crate) piece_fits: Vec<PieceFit>,
    pub(crate) warnings: Vec<Diagnostic>,
}

/// How well a device's scale and launch explain the times of its pieces.
pub struct PieceFit {
    pub kind: Text,
    pub pieces: usize,
    /// The share of their time that the fit misses.
    pub error: f64,
}

/// `pricing` names the base.
pub fn calibrate(input: &Input, pricing: &Pricing, measurements: &Measurements) -> Result<Calibration, Error> {
    if measurements.profiles.is_empty() && measurements.timings.is_empty() {
        return Err(Diagnostic::new("there is no profile and no timing to calibrate with").into());
    }
    let own_file =
        format!("put the change in a file that extends the base, and pass that with `{}`", setting("cost_model"));
    if !pricing.set.is_empty() {
        let message = format!("`{}` would be lost, since the new cost model extends the base as it is", setting("set"));
        return Err(Diagnostic::new(message).help(own_file).into());
    }
    let Some(base) = base_of(input, pricing)? else {
        let error = Diagnostic::new(NO_BASE);
        return Err(error.help(format!("name one with `{}`", setting("cost_model"))).into());
    };
    let description = format!("measured on {}", input.path().file_name().unwrap_or_default().display());
    let mut calibration = Calibration {
        model: Calibrated {
            command: "calibrate",
            description,
            base: Some(base),
            parameters: Default::default(),
            devices: Vec::new(),
            links: Vec::new(),
        },
        matched: Vec::new(),
        piece_fits: Vec::new(),
        warnings: Vec::new(),
    };
    let model = Model::read(input, Some(pricing))?;
    if !measurements.profiles.is_empty() {
        calibration.add_profiles(&model, pricing, &measurements.profiles)?;
    }
    if !measurements.timings.is_empty() {
        calibration.add_timings(&model, pricing, &measurements.timings)?;
    }
    Ok(calibration)
}

/// What a measured cost model is to extend: the one that `pricing` names, or else that of a scenario.
pub fn base_of(input: &Input, pricing: &Pricing) -> Fallible<Option<Value>> {
    match &pricing.cost_model {
        Some(Costs::Named(name)) => Ok(Some(name.as_str().into())),
        Some(Costs::Text(text)) => serde_json::from_str(text).map(Some).map_err(|_| Diagnostic::new(NO_BASE)),
        None => Ok(input.is_file().then(|| input.name().into())),
    }
}

fn kind_named<'m>(model: &'m CostModel, name: &str) -> Fallible<&'m DeviceKind> {
    Ok(model.kind(devices_named(&model.machine, name)?[0]))
}

impl Calibration {
    fn add_profiles(&mut self, model: &Model, pricing: &Pricing, given: &[DeviceProfile]) -> Result<(), Error> {
        let profiles = given.iter().map(|each| Profile::read(&each.file)).collect::<Result<Vec<_>, _>>()?;
        let mut draft = model.clone().into_draft(pricing)?;
        // Where they disagree about a shape, the first profile decides.
        for profile in profiles.iter().rev() {
            draft.hints.observed.extend(profile.observed_types(&draft.program));
        }
        let priced = draft.price()?;
        if !priced.sizes.is_empty() {
            let error = Diagnostic::new("a profile is of one size, and a dimension has been given several");
            return Err(error.help("give the size that was profiled, or leave it to the profile").into());
        }
        let graph = Graph::of(&priced);
        let kinds =
            given.iter().map(|each| kind_named(&priced.cost_model, &each.device)).collect::<Fallible<Vec<_>>>()?;
        for kind in &priced.cost_model.kinds {
            let own =
                profiles.iter().zip(&kinds).filter(|(_, each)| each.name == kind.name).map(|(profile, _)| profile);
            let (samples, matched) = profiles::samples(&graph, kind, own)?;
            self.warnings.extend(matched.iter().flat_map(Matched::warnings));
            self.matched.extend(matched);
            if let Some(measured) = Measured::of(&samples) {
                let device = self.model.device(&kind.name);
                device.measured = Some(Arc::new(measured));
                // The base's scale was for the base's costs.
                if kind.scale != 1.0 {
                    device.scale = Some(1.0);
                }
            }
        }
        Ok(())
    }
}

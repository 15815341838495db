//! Makes a cost model from profiles of a model's ops, and from timings of its pieces.

mod plausible;
mod profiles;
#[cfg(test)]
mod tests;
mod timings;

use std::path::PathBuf;

use opplace_graph::source::{Diagnostic, Error, Fallible, Text, setting};

pub use self::profiles::Matched;
use crate::cost::fit::Measured;
use crate::cost::{CostModel, DeviceKind, devices_named};
use crate::formats::cost_model::{Calibrated, CalibratedDevice};
use crate::formats::profile::Profile;
use crate::input::Input;
use crate::settings::{Costs, Pricing};
use crate::stages::Model;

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
    let base = match &pricing.cost_model {
        Some(Costs::Named(name)) => name.as_str().into(),
        Some(Costs::Text(text)) if let Ok(base) = serde_json::from_str(text) => base,
        None if input.is_file() => input.name().into(),
        _ => {
            let error =
                Diagnostic::new("the new cost model extends its base, which must be a built-in, a file or JSON");
            return Err(error.help(format!("name one with `{}`", setting("cost_model"))).into());
        }
    };
    let description = format!("measured on {}", input.path().file_name().unwrap_or_default().display());
    let mut calibration = Calibration {
        model: Calibrated { description, base, devices: Vec::new(), links: Vec::new() },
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

fn kind_named<'m>(model: &'m CostModel, name: &str) -> Fallible<&'m DeviceKind> {
    Ok(model.kind(devices_named(&model.machine, name)?[0]))
}

impl Calibration {
    /// Adds the device if it is new.
    fn device(&mut self, kind: &DeviceKind) -> &mut CalibratedDevice {
        let devices = &mut self.model.devices;
        let position = devices.iter().position(|device| device.kind == kind.name).unwrap_or(devices.len());
        if position == devices.len() {
            devices.push(CalibratedDevice { kind: kind.name.clone(), ..Default::default() });
        }
        &mut devices[position]
    }

    fn add_profiles(&mut self, model: &Model, pricing: &Pricing, given: &[DeviceProfile]) -> Result<(), Error> {
        let profiles = given.iter().map(|each| Profile::read(&each.file)).collect::<Result<Vec<_>, _>>()?;
        let mut draft = model.clone().into_draft(pricing)?;
        // Where they disagree about a shape, the first profile decides.
        for profile in profiles.iter().rev() {
            draft.hints.observed.extend(profile.observed_types(&draft.program)?);
        }
        let priced = draft.price()?;
        let kinds =
            given.iter().map(|each| kind_named(&priced.cost_model, &each.device)).collect::<Fallible<Vec<_>>>()?;
        for kind in &priced.cost_model.kinds {
            let own =
                profiles.iter().zip(&kinds).filter(|(_, each)| each.name == kind.name).map(|(profile, _)| profile);
            let (samples, matched) = profiles::samples(&priced, kind, own)?;
            self.warnings.extend(matched.iter().flat_map(Matched::warnings));
            self.matched.extend(matched);
            if !samples.is_empty() {
                let device = self.device(kind);
                device.measured = Some(Measured::of(&samples));
                // The base's scale was for the base's costs.
                if kind.scale != 1.0 {
                    device.scale = Some(1.0);
                }
            }
        }
        Ok(())
    }
}

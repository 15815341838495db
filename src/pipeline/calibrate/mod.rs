//! Makes a cost model from profiles of a model's ops, and from timings of its pieces.

mod profiles;
#[cfg(test)]
mod tests;
mod timings;

use std::path::PathBuf;

use opplace_graph::source::{Diagnostic, Error, Fallible, Text};

pub use self::profiles::Matched;
use super::{Annotated, Request};
use crate::cost::fit::Measured;
use crate::cost::{CostModel, DeviceKind, devices_named};
use crate::formats::cost_model::{Calibrated, CalibratedDevice};
use crate::formats::profile::Profile;

pub struct Calibration {
    pub model: Calibrated,
    /// For each profile.
    pub matched: Vec<Matched>,
    /// For each device whose pieces were timed: its kind, their number, and the share of their time that the fit
    /// misses.
    pub piece_errors: Vec<(Text, usize, f64)>,
    pub warnings: Vec<Diagnostic>,
}

/// `request` names the base. Each profile is a device and a file.
pub fn calibrate(request: &Request, profiles: &[[String; 2]], timings: &[PathBuf]) -> Result<Calibration, Error> {
    let base = request.cost_model.clone().unwrap_or_else(|| request.input.display().to_string());
    let name = request.input.file_name().unwrap_or_default().display();
    let model = Calibrated { description: format!("measured on {name}"), base, devices: Vec::new(), links: Vec::new() };
    let mut calibration = Calibration { model, matched: Vec::new(), piece_errors: Vec::new(), warnings: Vec::new() };
    if !profiles.is_empty() {
        calibration.add_profiles(request, profiles)?;
    }
    if !timings.is_empty() {
        calibration.add_timings(request, timings)?;
    }
    Ok(calibration)
}

fn kind_named<'m>(model: &'m CostModel, name: &str) -> Fallible<&'m DeviceKind> {
    Ok(model.kind(devices_named(&model.machine, name)?[0]))
}

impl Calibration {
    fn device(&mut self, kind: &DeviceKind) -> &mut CalibratedDevice {
        let devices = &mut self.model.devices;
        let position = devices.iter().position(|device| device.kind == kind.name).unwrap_or(devices.len());
        if position == devices.len() {
            devices.push(CalibratedDevice { kind: kind.name.clone(), ..Default::default() });
        }
        &mut devices[position]
    }

    fn add_profiles(&mut self, request: &Request, named: &[[String; 2]]) -> Result<(), Error> {
        let profiles = named.iter().map(|[_, path]| Profile::read(path.as_ref())).collect::<Result<Vec<_>, _>>()?;
        let mut loaded = request.load()?;
        for profile in profiles.iter().rev() {
            loaded.hints.observed.extend(profile.observed_types(&loaded.module)?);
        }
        let program = Annotated::new(loaded)?;
        let kinds = named.iter().map(|[device, _]| kind_named(&program.model, device)).collect::<Fallible<Vec<_>>>()?;
        for kind in &program.model.kinds {
            let own =
                profiles.iter().zip(&kinds).filter(|(_, each)| each.name == kind.name).map(|(profile, _)| profile);
            let (samples, matched) = profiles::samples(&program, kind, own)?;
            self.warnings.extend(matched.iter().flat_map(Matched::warnings));
            self.matched.extend(matched);
            if !samples.is_empty() {
                let device = self.device(kind);
                // The base's scale was for the base's costs.
                device.measured = Some(Measured::of(&samples));
                device.scale = (kind.scale != 1.0).then_some(1.0);
            }
        }
        Ok(())
    }
}

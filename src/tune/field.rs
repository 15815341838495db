//! Each device with the whole model on it, and all that has been learnt of it.

use opplace_graph::source::{Diagnostic, Error, setting};

use super::lab::Lab;
use super::learning::{Knowledge, Study};
use super::racer::{Racer, heat};
use super::setup::Device;
use super::subject::Subject;
use super::worker::Failure;

/// The rounds of the heats that are only for learning.
pub const SHORT_HEAT: usize = 7;
/// The first back end gets at least so many seconds, since without it there is nothing to keep.
const FIRST_PATIENCE: f64 = 30.0;

pub struct Entrant {
    pub device: Device,
    /// The whole model on it, or why that does not run.
    pub whole: Result<Racer, Failure>,
    /// `None` for a device that is of no use.
    pub knowledge: Option<Knowledge>,
}

impl Entrant {
    /// The whole model on it, unless that has failed at any time.
    pub fn sound(&self) -> Option<&Racer> {
        self.whole.as_ref().ok().filter(|racer| racer.failure().is_none())
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.whole.as_ref().map_or_else(Some, Racer::failure)
    }
}

/// Loads the whole model on each device, checks its outputs, and times it. The entrants are in the devices' order.
pub fn enter(lab: &Lab, subject: &Subject, devices: &[Device]) -> Result<Vec<Entrant>, Error> {
    let mut has_reference = false;
    if !devices.iter().any(Device::is_plain) {
        lab.clock.begin("running the original");
        let plain = Device { backend: "cpu".into(), ..devices[0].clone() };
        has_reference = Racer::unsplit(lab, subject, &plain, lab.clock.patience()).is_ok();
    }
    let mut order: Vec<&Device> = devices.iter().collect();
    order.sort_by_key(|device| !device.is_plain());
    let mut entrants: Vec<Entrant> = Vec::new();
    for device in order {
        lab.clock.begin(format!("loading the model on {}", device.name));
        let is_first = entrants.iter().all(|entrant| entrant.whole.is_err());
        let patience = if is_first { lab.clock.patience().max(FIRST_PATIENCE) } else { lab.clock.patience() };
        let loaded = if is_first || lab.clock.left() > 0.0 {
            Racer::unsplit(lab, subject, device, patience)
        } else {
            Err(Failure::Lost(format!("it was not tried, since the `{}` was spent", setting("budget"))))
        };
        let entrant = match loaded {
            Ok((racer, strays)) => {
                if racer.difference.is_none() {
                    lab.note(
                        "the original's outputs are random or all NaN, so no others were compared with them".into(),
                    );
                } else if !has_reference && !device.is_plain() {
                    lab.note(format!(
                        "the model's own runtime did not run it, so outputs are compared with those of {}",
                        device.name
                    ));
                }
                has_reference = true;
                let mut knowledge = Knowledge::guessed(subject);
                knowledge.add_lacking(subject.ops_named(&strays));
                Entrant { device: device.clone(), whole: Ok(racer), knowledge: Some(knowledge) }
            }
            Err(failure) if failure.is_of_kind("bad_input") => return Err(Diagnostic::new(lab.reason(&failure)).into()),
            Err(failure) => Entrant { device: device.clone(), whole: Err(failure), knowledge: None },
        };
        entrants.push(entrant);
    }
    entrants.sort_by_key(|entrant| devices.iter().position(|device| device.id == entrant.device.id));
    lab.clock.begin("timing the whole model");
    heat(lab, &mut racers_of(&mut entrants), SHORT_HEAT, lab.clock.spare() / 8.0, |_| false);
    Ok(entrants)
}

pub fn racers_of(entrants: &mut [Entrant]) -> Vec<&mut Racer> {
    entrants.iter_mut().filter_map(|entrant| entrant.whole.as_mut().ok()).collect()
}

/// Learns what there is time for. The quick devices go first, since they are the likeliest to be used.
pub fn learn(lab: &Lab, subject: &Subject, entrants: &mut [Entrant], wants_cuts: bool) {
    let Some(partner) = entrants.iter().position(|entrant| entrant.sound().is_some()) else { return };
    let partner_device = entrants[partner].device.clone();
    let time = |entrant: &Entrant| entrant.sound().map_or(f64::INFINITY, Racer::time);
    let mut order: Vec<usize> = (0..entrants.len()).collect();
    order.sort_by(|&a, &b| time(&entrants[a]).total_cmp(&time(&entrants[b])));
    for position in order {
        let device = entrants[position].device.clone();
        let study = Study { lab, subject, device: &device, partner: &partner_device, wants_cuts };
        let (entrant, partner) = match entrants.get_disjoint_mut([position, partner]) {
            Ok([entrant, partner]) => (entrant, partner.whole.as_mut().ok()),
            Err(_) => (&mut entrants[position], None),
        };
        learn_one(&study, entrant, partner);
    }
}

fn learn_one(study: &Study, entrant: &mut Entrant, partner: Option<&mut Racer>) {
    let Study { lab, subject, device, .. } = *study;
    // A back end that only cannot load the model may still take parts of it.
    let may_take_parts =
        matches!(&entrant.whole, Err(Failure::Refused(refusal)) if refusal.kind == "backend" && refusal.ops.is_empty());
    if entrant.sound().is_none() && !may_take_parts {
        return;
    }
    if let Some(stored) = study.recall() {
        lab.note(format!(
            "{}'s kernels were not measured again, since nothing has changed; `{}` does so",
            device.name,
            setting("fresh")
        ));
        entrant.knowledge = Some(stored);
        return;
    }
    let mut knowledge = entrant.knowledge.take().unwrap_or_else(|| Knowledge::guessed(subject));
    let mut is_complete = match &entrant.whole {
        Ok(whole) => study.profile(&mut knowledge, whole),
        Err(_) if study.find_lacking(&mut knowledge) => true,
        Err(_) => return,
    };
    is_complete &= study.survey(&mut knowledge, entrant.whole.as_mut().ok(), partner);
    if is_complete {
        study.remember(&knowledge);
    } else if !lab.clock.is_interrupted() {
        lab.note(format!(
            "only some of {}'s costs were measured; a larger `{}` may help",
            device.name,
            setting("budget")
        ));
    }
    entrant.knowledge = Some(knowledge);
}

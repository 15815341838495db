//! Finds out what each op takes on one device, which ops it fuses or lacks, and what a cut to it costs.

mod lacking;
mod survey;

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use opplace_arena::Id;
use opplace_solver::problem::OpIndex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::lab::Lab;
use super::racer::Racer;
use super::segments::Segments;
use super::setup::Device;
use super::subject::Subject;
use super::worker::Failure;
use crate::formats::profile::Profile;
use crate::measure::{Graph, OpTimes, read_times};
use crate::output::{read_cached, write_cached};

/// A profile has about so many seconds of runs, and from so few to so many of those.
const PROFILE_SECONDS: f64 = 0.5;
const PROFILE_RUNS: [f64; 2] = [3.0, 11.0];
/// A profile is believed if it leads this share of its time back to ops, and that is this share of a real run.
const LEAST_MATCHED: f64 = 0.8;
const LEAST_OF_A_RUN: f64 = 0.6;

/// What is known of one device and one model.
#[derive(Clone, Deserialize, Serialize)]
pub struct Knowledge {
    /// For each size.
    pub times: Vec<OpTimes>,
    /// Whether those come from a profile, and not from segments or guesses.
    is_profiled: bool,
    /// The numbers of the ops that it leaves to the CPU or cannot load.
    lacking: BTreeSet<usize>,
    pub cuts: Option<Cuts>,
}

/// What it has cost to have every other segment on a device, and then the others.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Cuts {
    /// The microseconds that go by the number of pieces, and those that go by their bytes.
    pub fixed_time: f64,
    pub moving_time: f64,
    pub pieces: f64,
    pub tensors: f64,
    pub bytes: f64,
}

impl Knowledge {
    pub fn guessed(subject: &Subject) -> Self {
        let times = subject.sizes.iter().map(|priced| OpTimes::guessed(&Graph::of(priced))).collect();
        Self { times, is_profiled: false, lacking: BTreeSet::new(), cuts: None }
    }

    pub fn lacking(&self) -> impl Iterator<Item = OpIndex> + Clone {
        self.lacking.iter().copied().map(OpIndex::new)
    }

    /// What the ops take without any launch or copy, as a mean over the sizes. `None` while there are only guesses.
    pub fn compute_time(&self) -> Option<f64> {
        let total: f64 = self.times.iter().map(OpTimes::total).sum();
        (self.is_profiled || self.cuts.is_some()).then(|| total / self.times.len() as f64)
    }

    pub fn add_lacking(&mut self, ops: impl IntoIterator<Item = OpIndex>) {
        self.lacking.extend(ops.into_iter().map(Id::index));
    }

    fn suits(&self, subject: &Subject) -> bool {
        self.times.len() == subject.sizes.len()
            && self.times.iter().zip(&subject.sizes).all(|(times, priced)| times.suits(&Graph::of(priced)))
            && self.lacking.last().is_none_or(|&op| op < subject.largest().problem().op_count())
    }
}

/// Measures one device.
pub struct Study<'a> {
    pub lab: &'a Lab<'a>,
    pub subject: &'a Subject<'a>,
    pub device: &'a Device,
    /// A device that runs the whole model, which takes the segments that are not on this one. It may be this one.
    pub partner: &'a Device,
    /// Whether it is to find out what a cut costs.
    pub wants_cuts: bool,
}

impl Study<'_> {
    fn cache_name(&self) -> String {
        let mut hasher = DefaultHasher::new();
        let backends = [&self.device.backend, &self.partner.backend];
        (self.subject.fingerprint, self.lab.machine.to_string(), backends, self.is_alone()).hash(&mut hasher);
        format!("{}-{:016x}.json", env!("CARGO_PKG_VERSION"), hasher.finish())
    }

    fn is_alone(&self) -> bool {
        self.device.id == self.partner.id
    }

    /// What an earlier run has stored, with the same model, machine and runtimes.
    pub fn recall(&self) -> Option<Knowledge> {
        let stored: Knowledge = serde_json::from_str(&read_cached(&self.cache_name())).ok()?;
        (!self.lab.options.fresh && stored.suits(self.subject)).then_some(stored)
    }

    pub fn remember(&self, knowledge: &Knowledge) {
        write_cached(&self.cache_name(), &json!(knowledge).to_string());
    }

    /// Reads the runtime's own profile, if it has one. `whole` runs the model there. False if that was cut short.
    pub fn profile(&self, knowledge: &mut Knowledge, whole: &Racer) -> bool {
        let Self { lab, subject, device, .. } = *self;
        let runs = (PROFILE_SECONDS / (whole.time() / 1e6)).clamp(PROFILE_RUNS[0], PROFILE_RUNS[1]).round();
        if !lab.clock.allows(subject.sizes.len() as f64 * (whole.load_seconds + runs * whole.time() / 1e6)) {
            return false;
        }
        lab.clock.begin(format!("profiling {}", device.name));
        let mut all = Vec::new();
        let mut is_believed = true;
        for (size, priced) in subject.sizes.iter().enumerate() {
            let profile = match self.take_profile(size, runs as usize) {
                Ok(Some(profile)) => profile,
                Ok(None) | Err(Failure::Refused(_)) => return true,
                Err(_) => return false,
            };
            let graph = Graph::of(priced);
            let (mut times, matched) = read_times(&graph, &profile, &device.name, device.is_plain());
            let real = whole.time_at(size);
            is_believed &= matched.share(matched.matched + matched.fallen_back) >= LEAST_MATCHED
                && matched.total / profile.run_times.len().max(1) as f64 >= LEAST_OF_A_RUN * real;
            times.take_off_profiler(&graph, real);
            all.push((graph, times));
        }
        knowledge.is_profiled = is_believed;
        for ((graph, times), known) in all.into_iter().zip(&mut knowledge.times) {
            // Even a profile that has only the starts of kernels shows what is fused.
            *known = if is_believed { times } else { times.with_guesses(&graph) };
        }
        true
    }

    fn take_profile(&self, size: usize, runs: usize) -> Result<Option<Profile>, Failure> {
        let Self { lab, subject, device, .. } = *self;
        let folder = lab.folder(&[]).map_err(|error| Failure::Lost(error.to_string()))?;
        let request = json!({
            "do": "profile", "device": device.name.as_str(), "backend": device.backend, "size": size, "runs": runs,
            "folder": folder,
        });
        let mut worker = subject.worker(lab, &subject.folder)?;
        let path: Option<PathBuf> = worker.ask(&request, lab.clock.patience(), &lab.clock)?;
        Ok(path.and_then(|path| Profile::read(&path).ok()))
    }

    /// Loads a chain in which the device has some segments, or else says which of those it cannot load.
    fn chain(&self, segments: &Segments, wanted: &[usize]) -> Result<Result<Racer, Vec<usize>>, Failure> {
        let request = json!({
            "do": "load_pieces", "host": self.partner.backend, "device": self.device.name.as_str(),
            "backend": self.device.backend, "wanted": wanted,
        });
        let patience = self.lab.clock.patience();
        let (racer, refused): (_, Vec<usize>) =
            Racer::loaded(self.lab, self.subject, &segments.folder, &request, patience)?;
        Ok(if refused.is_empty() { Ok(racer) } else { Err(refused) })
    }
}

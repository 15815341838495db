//! One way to run the model that is loaded and waits for its turns, and heats in which several take turns.

use std::path::Path;
use std::time::Instant;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::lab::Lab;
use super::setup::Device;
use super::subject::Subject;
use super::worker::{Failure, Worker};

/// The seconds of runs in one turn. Short turns put all racers under the same changes of the machine's speed.
const TURN: f64 = 0.04;
/// A racer sits out once it is so many times slower than another, if its turns take over so many seconds.
const HOPELESS_RATIO: f64 = 3.0;
const LONG_TURN: f64 = 0.25;
/// A racer's time is the one that this share of its turns beat. Other work on a machine only ever adds time, and where
/// it slows about half of the turns, a median can fall on either side.
const QUICK_SHARE: f64 = 0.25;

pub struct Racer {
    /// Once it has failed, this says why.
    worker: Result<Worker, Failure>,
    /// The microseconds at each size, for each turn of its latest heat.
    turns: Vec<Vec<f64>>,
    /// The seconds that it took to load, and that its latest turn took.
    pub load_seconds: f64,
    pub turn_seconds: f64,
    /// By what share its outputs differ from the original's. `None` if they cannot be compared.
    pub difference: Option<f64>,
    /// Whether it has left the race for good. Its times are then older than those of the others.
    pub is_retired: bool,
}

impl Racer {
    /// The whole model on one back end, with the names of the ops that this leaves to the CPU.
    pub fn unsplit(
        lab: &Lab,
        subject: &Subject,
        device: &Device,
        patience: f64,
    ) -> Result<(Self, Vec<String>), Failure> {
        let request = json!({"do": "load", "device": device.name.as_str(), "backend": device.backend});
        let (mut racer, strays) = Self::loaded(lab, subject, &subject.folder, &request, patience)?;
        racer.check(lab, subject, patience - racer.load_seconds)?;
        Ok((racer, strays))
    }

    /// The plan in a folder, as `opplace.load` runs it.
    pub fn of_plan(lab: &Lab, subject: &Subject, folder: &Path) -> Result<Self, Failure> {
        let request = json!({"do": "load", "device": null, "backend": null});
        let (mut racer, _) = Self::loaded::<Value>(lab, subject, folder, &request, lab.clock.patience())?;
        racer.check(lab, subject, lab.clock.patience())?;
        Ok(racer)
    }

    /// A racer of a folder, and the answer to the request that loads it.
    pub fn loaded<T: DeserializeOwned>(
        lab: &Lab,
        subject: &Subject,
        folder: &Path,
        request: &Value,
        patience: f64,
    ) -> Result<(Self, T), Failure> {
        let started = Instant::now();
        let mut worker = subject.worker(lab, folder)?;
        let answer = worker.ask(request, patience, &lab.clock)?;
        let load_seconds = started.elapsed().as_secs_f64();
        Ok((
            Self {
                worker: Ok(worker),
                turns: Vec::new(),
                load_seconds,
                turn_seconds: 0.0,
                difference: None,
                is_retired: false,
            },
            answer,
        ))
    }

    fn check(&mut self, lab: &Lab, subject: &Subject, patience: f64) -> Result<(), Failure> {
        let request = json!({
            "do": "check", "reference": subject.reference, "tolerance": subject.tolerance(),
            "is_quantized": subject.is_quantized(), "may_be_random": subject.has_random_ops(),
        });
        let started = Instant::now();
        self.difference = self.ask(lab, &request, patience.max(lab.clock.patience_for(0.0)))?;
        self.turn_seconds = started.elapsed().as_secs_f64();
        // With one time it can already win, should the tuning be interrupted.
        self.take_turn(lab).map(|times| self.turns.push(times))
    }

    pub fn ask<T: DeserializeOwned>(&mut self, lab: &Lab, request: &Value, patience: f64) -> Result<T, Failure> {
        let answer = self.worker.as_mut().map_err(|failure| failure.clone())?.ask(request, patience, &lab.clock);
        if let Err(failure) = &answer {
            self.worker = Err(failure.clone());
        }
        answer
    }

    fn take_turn(&mut self, lab: &Lab) -> Result<Vec<f64>, Failure> {
        let started = Instant::now();
        let patience =
            if self.turn_seconds > 0.0 { lab.clock.patience_for(self.turn_seconds) } else { lab.clock.patience() };
        let times = self.ask(lab, &json!({"do": "run", "seconds": TURN}), patience)?;
        self.turn_seconds = started.elapsed().as_secs_f64();
        Ok(times)
    }

    /// Frees its memory. It keeps its times.
    pub fn retire(&mut self) {
        self.is_retired = true;
        if self.worker.is_ok() {
            self.worker = Err(Failure::Interrupted);
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.worker.is_ok()
    }

    /// Why it cannot be relied on. To be ended from outside is no fault of its own.
    pub fn failure(&self) -> Option<&Failure> {
        self.worker.as_ref().err().filter(|failure| !matches!(failure, Failure::Interrupted))
    }

    pub fn turn_count(&self) -> usize {
        self.turns.len()
    }

    /// For each turn, the mean over the sizes.
    pub fn turn_times(&self) -> Vec<f64> {
        self.turns.iter().map(|times| times.iter().sum::<f64>() / times.len() as f64).collect()
    }

    /// It must have had a turn.
    pub fn time(&self) -> f64 {
        quantile(&self.turn_times(), QUICK_SHARE)
    }

    pub fn time_at(&self, size: usize) -> f64 {
        quantile(&self.turns.iter().map(|times| times[size]).collect::<Vec<_>>(), QUICK_SHARE)
    }

    /// Half the range of the middle half of its turns, as a share of its time. One turn shows none.
    pub fn spread(&self) -> Option<f64> {
        let times = self.turn_times();
        (times.len() > 1).then(|| (quantile(&times, 0.75) - quantile(&times, 0.25)) / 2.0 / self.time())
    }
}

/// The value that this share of some values is at or below.
pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(share * (sorted.len() - 1) as f64).round() as usize]
}

/// Lets the racers take turns, in a new order each round, for so many rounds or until `is_decided` or the seconds are
/// up.
pub fn heat(
    lab: &Lab,
    racers: &mut [&mut Racer],
    rounds: usize,
    seconds: f64,
    is_decided: impl Fn(&[&mut Racer]) -> bool,
) {
    let end = lab.clock.spent() + seconds;
    let mut rng = fastrand::Rng::with_seed(0);
    let mut order: Vec<usize> = (0..racers.len()).collect();
    for round in 0..rounds {
        let timed = racers.iter().filter(|racer| !racer.turns.is_empty());
        let best = timed.map(|racer| racer.time()).fold(f64::INFINITY, f64::min);
        let sits_out = |racer: &Racer| {
            !racer.turns.is_empty() && racer.turn_seconds > LONG_TURN && racer.time() > HOPELESS_RATIO * best
        };
        order.retain(|&each| racers[each].is_loaded() && !sits_out(racers[each]));
        let expected: f64 = order.iter().map(|&each| racers[each].turn_seconds).sum();
        let all_have_times = racers.iter().all(|racer| !racer.turns.is_empty() || !racer.is_loaded());
        if all_have_times && lab.clock.spent() + expected > end || round > 0 && is_decided(racers) {
            return;
        }
        rng.shuffle(&mut order);
        let mut times = Vec::new();
        for &each in &order {
            match racers[each].take_turn(lab) {
                Ok(own) => times.push((each, own)),
                Err(Failure::Interrupted) => return,
                Err(_) => {}
            }
        }
        // A round counts only once it is whole, so that the same turn of each racer is from the same moment.
        for (each, own) in times {
            if round == 0 {
                racers[each].turns.clear();
            }
            racers[each].turns.push(own);
        }
        if lab.clock.is_interrupted() {
            return;
        }
    }
}

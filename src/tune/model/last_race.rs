//! Races all candidates once more, and writes the winner.

use std::path::Path;
use std::sync::atomic::AtomicBool;

use opplace_graph::source::{Error, UniqueNames, plural};

use super::{LEAST_GAIN, Mixed, TOLERATED_ERROR, Tuner, nothing_ran};
use crate::formats::Syntax;
use crate::formats::manifest::COST_MODEL;
use crate::formats::pieces::{File, Lever};
use crate::output::write_folder;
use crate::pieces::{Arranged, Extras};
use crate::stages::Plan;
use crate::tune::Tuning;
use crate::tune::candidates::{Candidate, plan_for};
use crate::tune::costs::Costs;
use crate::tune::field::Entrant;
use crate::tune::racer::{Racer, heat, quantile};
use crate::tune::worker::Failure;

/// The last heat has from so few to so many rounds. It ends between them once one racer is ahead of all others by this
/// share, in nine turns of ten.
const LAST_HEAT: [usize; 2] = [11, 61];
const CLEAR_LEAD: f64 = 0.02;
/// If the budget or an interrupt has left fewer turns than this, a mixed plan has to gain this share.
const FEW_TURNS: usize = 4;
const LEAST_GAIN_IN_FEW_TURNS: f64 = 0.2;

/// A candidate, with what it takes to write it.
struct Entry<'a> {
    line: Candidate,
    racer: Option<&'a Racer>,
    arranged: Option<Arranged>,
    /// The device that gets the whole model.
    whole_on: Option<&'a str>,
}

impl<'a> Tuner<'a> {
    /// Runs the last heat, and writes its winner.
    pub(super) fn finish(mut self, mut costs: Costs<'a>, folder: &Path) -> Result<Tuning, Error> {
        let lab = self.lab;
        let mut best = self.best(&costs)?;
        let mut unsplit = self.unsplit_plans(&costs, &best);
        for (entrant, plan) in self.entrants.iter_mut().zip(&unsplit) {
            if let (Ok(racer), Err(_)) = (&mut entrant.whole, plan) {
                racer.retire();
            }
        }
        lab.clock.begin("racing");
        let mut racers = self.racers();
        racers.retain(|racer| racer.is_loaded());
        heat(lab, &mut racers, LAST_HEAT[1], 0.8 * lab.clock.left(), is_decided);
        if self.has_drifted(&unsplit) && !lab.clock.is_interrupted() {
            costs = self.fit()?;
            best = self.best(&costs)?;
            unsplit = self.unsplit_plans(&costs, &best);
        }

        lab.clock.begin("writing the winner");
        let mut entries: Vec<Entry> =
            self.entrants.iter().zip(unsplit).map(|(each, plan)| self.unsplit_entry(each, plan)).collect();
        entries.extend(self.mixed.iter().map(|mixed| self.mixed_entry(&costs, &best, mixed)));
        number_repeated_names(&mut entries);
        let Some(winner) = winner(&entries) else {
            let reasons = entries
                .iter()
                .map(|Entry { line, .. }| format!("{}: {}", line.name, line.failure.clone().unwrap_or_default()));
            return Err(nothing_ran(lab, reasons));
        };
        let Entry { line, arranged, whole_on, .. } = entries.remove(winner);
        let arranged = arranged.expect("a winner has a plan");
        let mut extras = Extras::default();
        extras.files.push(File::new(COST_MODEL, costs.file.text(folder, Syntax::Yaml)));
        if let Some(device) =
            whole_on.filter(|&device| arranged.plan.ops().any(|op| op.device.split(':').next() != Some(device)))
        {
            extras.levers.push(Lever { tool: "divided_by", settings: device.into() });
        }
        let pieces = costs.splitter.write(arranged, extras)?;
        // An interrupt asks for the best so far, so it must not stop this.
        write_folder(folder, &pieces.files, &AtomicBool::new(false))?;

        let mut candidates: Vec<Candidate> = entries.into_iter().map(|entry| entry.line).collect();
        candidates.sort_by(|a, b| a.measured.unwrap_or(f64::INFINITY).total_cmp(&b.measured.unwrap_or(f64::INFINITY)));
        if candidates.first().is_some_and(|next| next.measured.is_some() && next.measured < line.measured) {
            lab.note(format!(
                "{} is not quicker by more than the noise, so the simpler plan is kept",
                candidates[0].name
            ));
        }
        if lab.clock.is_interrupted() {
            lab.note("it was interrupted, so this is the best so far".into());
        }
        candidates.insert(0, Candidate { winner: true, ..line });
        let seconds = lab.clock.spent();
        Ok(Tuning {
            folder: folder.into(),
            plan: Some(pieces.plan),
            candidates,
            devices: Vec::new(),
            notes: lab.notes(),
            seconds,
        })
    }

    fn unsplit_plans(&self, costs: &Costs, best: &Plan) -> Vec<Result<Arranged, String>> {
        self.entrants.iter().map(|entrant| self.unsplit(costs, best, entrant)).collect()
    }

    /// Whether the machine's speed has changed since the costs were fitted. The last heat is the longest, and so the
    /// best guide to what the user will see.
    fn has_drifted(&self, unsplit: &[Result<Arranged, String>]) -> bool {
        self.entrants.iter().zip(unsplit).any(|(entrant, plan)| match (entrant.sound(), plan) {
            (Some(racer), Ok(arranged)) => (arranged.plan.cost() / racer.time() - 1.0).abs() > TOLERATED_ERROR,
            _ => false,
        })
    }

    fn unsplit_entry<'e>(&self, entrant: &'e Entrant, plan: Result<Arranged, String>) -> Entry<'e> {
        let device = &entrant.device;
        let is_divided = entrant.whole.is_ok()
            && plan.as_ref().is_ok_and(|each| each.plan.placement().layout().iter().any(|&id| id != device.id));
        let name = format!("{} {}", device.name, if is_divided { "as its runtime divides the model" } else { "alone" });
        let racer = match entrant.failure() {
            Some(failure) => Err(self.lab.reason(failure)),
            None => entrant.sound().ok_or_else(|| Failure::Interrupted.to_string()),
        };
        let backends = vec![format!("{}={}", device.name, device.backend)];
        Entry { whole_on: Some(&device.name), ..Entry::new(name, backends, racer, plan) }
    }

    fn mixed_entry<'e>(&self, costs: &Costs, best: &Plan, mixed: &'e Mixed) -> Entry<'e> {
        let model = &best.priced.cost_model;
        let used: Vec<_> = model.machine.devices.entries().filter(|(id, _)| mixed.devices.contains(id)).collect();
        let names: Vec<&str> = used.iter().map(|(_, device)| device.name.as_str()).collect();
        let backend = |id| model.instances[id].backend.as_deref().unwrap_or("cpu");
        let backends = used.iter().map(|&(id, device)| format!("{}={}", device.name, backend(id))).collect();
        let failure = mixed.racer.as_ref().map_or_else(Some, Racer::failure);
        let racer = mixed.sound().ok_or_else(|| failure.map(|failure| self.lab.reason(failure)).unwrap_or_default());
        // The latest costs give the better prediction, but only the pieces that were raced may be written.
        let latest = plan_for(&costs.splitter, best, &mixed.devices, &self.search).ok();
        let plan = latest.filter(|latest| latest.groups == mixed.raced.groups).unwrap_or_else(|| mixed.raced.clone());
        let name = format!("{} in {}", names.join(" + "), plural(plan.groups.len(), "piece"));
        Entry::new(name, backends, racer, Ok(plan))
    }
}

impl<'a> Entry<'a> {
    fn new(
        name: String,
        backends: Vec<String>,
        racer: Result<&'a Racer, String>,
        plan: Result<Arranged, String>,
    ) -> Self {
        let failure = racer.as_ref().err().or(plan.as_ref().err()).cloned();
        let racer = racer.ok().filter(|_| failure.is_none());
        let arranged = plan.ok().filter(|_| failure.is_none());
        let line = Candidate {
            args: Vec::new(),
            name,
            backends,
            predicted: arranged.as_ref().map(|arranged| arranged.plan.cost()),
            measured: racer.map(Racer::time),
            spread: racer.and_then(Racer::spread),
            difference: racer.and_then(|racer| racer.difference),
            winner: false,
            failure,
        };
        Self { line, racer, arranged, whole_on: None }
    }
}

fn number_repeated_names(entries: &mut [Entry]) {
    let mut names = UniqueNames::default();
    for entry in entries {
        entry.line.name = names.fresh(entry.line.name.as_str().into()).to_string();
    }
}

/// The first racer's time over the second's, turn by turn.
fn ratios(first: &Racer, second: &Racer) -> Vec<f64> {
    first.turn_times().iter().zip(second.turn_times()).map(|(own, other)| own / other).collect()
}

fn is_decided(racers: &[&mut Racer]) -> bool {
    let Some(leader) = (0..racers.len()).min_by(|&a, &b| racers[a].time().total_cmp(&racers[b].time())) else {
        return true;
    };
    let is_behind =
        |other: usize| other == leader || quantile(&ratios(racers[leader], racers[other]), 0.9) < 1.0 - CLEAR_LEAD;
    racers[leader].turn_count() >= LAST_HEAT[0] && (0..racers.len()).all(is_behind)
}

/// The quickest, but a mixed plan has to beat the whole model by more than the noise.
fn winner(entries: &[Entry]) -> Option<usize> {
    let quickest = |is_whole: bool| {
        let alike = entries.iter().enumerate().filter(|(_, entry)| entry.whole_on.is_some() == is_whole);
        alike
            .filter_map(|(position, entry)| Some((position, entry.racer.filter(|racer| !racer.is_retired)?)))
            .min_by(|a, b| a.1.time().total_cmp(&b.1.time()))
    };
    let (Some((whole, whole_racer)), Some((mixed, mixed_racer))) = (quickest(true), quickest(false)) else {
        return quickest(true).or(quickest(false)).map(|(position, _)| position);
    };
    let least_gain = if mixed_racer.turn_count() < FEW_TURNS { LEAST_GAIN_IN_FEW_TURNS } else { LEAST_GAIN };
    let is_clearly_quicker = mixed_racer.time() < (1.0 - least_gain) * whole_racer.time()
        && quantile(&ratios(mixed_racer, whole_racer), 0.75) < 1.0;
    Some(if is_clearly_quicker { mixed } else { whole })
}

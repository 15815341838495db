//! Tunes one model: solves, times the plans and refits, while that brings new plans.

mod last_race;

use std::path::{Path, PathBuf};

use opplace_graph::source::{Diagnostic, Error, ErrorKind, plural, setting};
use opplace_solver::problem::{Choice, OpIndex, Problem};
use opplace_solver::solve::SearchOptions;

use super::Tuning;
use super::candidates::{Devices, first_line, plan_for, shun_cuts, solved, unsplit_plan, with_devices};
use super::costs::{Costs, fit};
use super::field::{Entrant, SHORT_HEAT, enter, learn, racers_of};
use super::lab::{Lab, interrupted};
use super::racer::{Racer, heat};
use super::setup::Setup;
use super::subject::Subject;
use super::worker::Failure;
use crate::input::Input;
use crate::measure::{Graph, base_of};
use crate::pieces::{Arranged, Extras};
use crate::settings::Pricing;
use crate::stages::{Model, Plan, Priced};

const MAX_ROUNDS: usize = 4;
/// Besides the best plan, those are tried that are best if cuts were so many times dearer.
const CUT_PENALTIES: [f64; 2] = [4.0, 16.0];
/// A mixed plan has to be quicker than the whole model by this share, and in three turns of four. One model that is
/// loaded twice can differ from itself by over half of that, for as long as both stay loaded.
const LEAST_GAIN: f64 = 0.05;
/// So many mixed plans stay loaded, if they are within this factor of the best.
const MAX_LOADED: usize = 2;
const CONTENDING_RATIO: f64 = 1.1;
/// A prediction that is off by more than this share is put down to the times of ops, and not to noise.
const TOLERATED_ERROR: f64 = 0.04;

/// Changes a problem so that another plan is its best.
type Narrowing = Box<dyn Fn(&mut Problem)>;

/// A plan with ops on several devices that has been tried.
struct Mixed {
    devices: Devices,
    raced: Arranged,
    folder: Option<PathBuf>,
    racer: Result<Racer, Failure>,
}

impl Mixed {
    fn sound(&self) -> Option<&Racer> {
        self.racer.as_ref().ok().filter(|racer| racer.failure().is_none())
    }
}

struct Tuner<'a> {
    lab: &'a Lab<'a>,
    subject: &'a Subject<'a>,
    setup: &'a Setup,
    /// The model under the caller's limits and rules alone.
    before: Priced,
    search: SearchOptions,
    entrants: Vec<Entrant>,
    mixed: Vec<Mixed>,
    /// What cuts have been seen to take in all, and what the surveys alone would have made of those.
    cuts_measured: f64,
    cuts_predicted: f64,
}

pub fn tune(lab: &Lab, input: &Input, pricing: &Pricing, folder: &Path) -> Result<Tuning, Error> {
    let model = Model::read(&input.clone().read_whole(), None)?;
    let Some(runtime) = &model.runtime else {
        let error = model.program.source.error("only a `.onnx` or `.tflite` model can be run, and so be tuned");
        return Err(error.into());
    };
    let own = if runtime.extension() == "onnx" { "onnxruntime" } else { "ai_edge_litert" };
    let has_base = pricing.cost_model.is_some() || model.has_cost_model();
    let base = if has_base { base_of(input, pricing)? } else { None };
    super::check_not_own_base(base.as_ref(), folder)?;
    let setup = Setup::new(lab, base, &pricing.set, &[own, "openvino"])?;
    let subject = Subject::new(lab, &model, pricing, lab.options.inputs.as_deref())?;
    let before = subject.splitter_for(lab, setup.model.clone())?.priced;

    let mut entrants = enter(lab, &subject, &setup.devices)?;
    if entrants.iter().all(|entrant| entrant.sound().is_none()) {
        let failures = entrants.iter().filter_map(|entrant| Some((entrant.device.name.as_str(), entrant.failure()?)));
        return Err(nothing_ran(lab, failures.map(|(name, failure)| format!("{name}: {}", lab.reason(failure)))));
    }
    learn(lab, &subject, &mut entrants, true);
    let surveyed = entrants.iter().filter_map(|entrant| entrant.knowledge.as_ref()?.cuts);
    let surveyed: f64 = surveyed.map(|cuts| cuts.fixed_time + cuts.moving_time).sum();
    let mut tuner = Tuner {
        lab,
        subject: &subject,
        setup: &setup,
        before,
        search: lab.search(),
        entrants,
        mixed: Vec::new(),
        cuts_measured: surveyed,
        cuts_predicted: surveyed,
    };
    tuner.heat("timing the whole model");
    let mut costs = tuner.fit()?;
    for _ in 0..MAX_ROUNDS {
        let tried = tuner.mixed.len();
        tuner.try_plans(&costs)?;
        if tuner.mixed.len() == tried {
            break;
        }
        tuner.heat("timing the plans");
        costs = tuner.refit(tried)?;
        tuner.retire_losers();
    }
    tuner.finish(costs, folder)
}

pub fn nothing_ran(lab: &Lab, reasons: impl Iterator<Item = String>) -> Error {
    if lab.clock.is_interrupted() {
        return interrupted();
    }
    let error =
        reasons.fold(Diagnostic::new("no back end could run the model"), |error, reason| error.note(None, reason));
    Error::new(ErrorKind::NoVerdict, vec![error])
}

impl<'a> Tuner<'a> {
    fn fit(&self) -> Result<Costs<'a>, Error> {
        self.lab.clock.begin("fitting the costs");
        fit(self.lab, self.subject, self.setup, &self.entrants, self.cut_factor())
    }

    fn cut_factor(&self) -> f64 {
        if self.cuts_predicted > 0.0 { self.cuts_measured / self.cuts_predicted } else { 1.0 }
    }

    fn racers(&mut self) -> Vec<&mut Racer> {
        let mut racers = racers_of(&mut self.entrants);
        racers.extend(self.mixed.iter_mut().filter_map(|mixed| mixed.racer.as_mut().ok()));
        racers
    }

    fn heat(&mut self, step: &str) {
        let lab = self.lab;
        lab.clock.begin(step);
        heat(lab, &mut self.racers(), SHORT_HEAT, lab.clock.spare() / 4.0, |_| false);
    }

    /// If a device has dropped out, that there is no plan without it says little, and why it has dropped out says more.
    fn best(&self, costs: &Costs) -> Result<Plan, Error> {
        costs.splitter.priced.place(&self.search).map_err(|error| {
            let mut lost = Diagnostic::new("no plan fits the back ends that ran the model");
            let mut has_lost_any = false;
            for entrant in &self.entrants {
                if let Some(failure) = entrant.failure() {
                    lost = lost.note(None, format!("{}: {}", entrant.device.name, self.lab.reason(failure)));
                    has_lost_any = true;
                }
            }
            if has_lost_any && error.kind() == ErrorKind::Illegal {
                Error::new(ErrorKind::NoVerdict, vec![lost])
            } else {
                error
            }
        })
    }

    fn unsplit(&self, costs: &Costs, best: &Plan, entrant: &Entrant) -> Result<Arranged, String> {
        unsplit_plan(&costs.splitter, &self.before, best, entrant.device.id, &self.search)
    }

    /// Loads those of the best plans that have not been tried, as far as there is time.
    fn try_plans(&mut self, costs: &Costs) -> Result<(), Error> {
        self.lab.clock.begin("solving");
        let best = self.best(costs)?;
        let unsplit = self.entrants.iter().filter(|entrant| entrant.sound().is_some());
        let unsplit: Vec<Plan> =
            unsplit.filter_map(|entrant| Some(self.unsplit(costs, &best, entrant).ok()?.plan)).collect();
        let to_beat = unsplit.iter().map(Plan::cost).fold(f64::INFINITY, f64::min);

        let mut narrowings: Vec<Narrowing> = Vec::new();
        for factor in CUT_PENALTIES {
            narrowings.push(Box::new(move |problem| shun_cuts(problem, factor)));
        }
        // A plan may have failed because of one device, or of one instance that is not there.
        if self.mixed.iter().any(|mixed| mixed.sound().is_none()) {
            let host = best.problem().machine.host;
            for id in self.entrants.iter().map(|entrant| entrant.device.id).filter(|&id| id != host) {
                let is_kept = move |_, choice: &Choice| choice.device == id || choice.device == host;
                narrowings.push(Box::new(move |problem| problem.keep_choices(is_kept)));
            }
        }
        let others = narrowings.iter().take_while(|_| self.lab.clock.allows(0.0));
        let mut found = vec![best.placement().clone()];
        found.extend(others.filter_map(|narrow| solved(&best, narrow, &self.search)));
        for (position, found) in found.iter().enumerate() {
            // Only the first may be changed to make it fit as pieces.
            let arranged = match position {
                0 => costs.splitter.arranged(&best, best.clone(), &self.search),
                _ => plan_for(&costs.splitter, &best, &found.layout(), &self.search),
            };
            let Ok(arranged) = arranged else { continue };
            let devices = arranged.plan.placement().layout();
            let is_known = |other: &Devices| other.iter().eq(devices.iter());
            let is_new = !unsplit.iter().any(|plan| is_known(&plan.placement().layout()))
                && !self.mixed.iter().any(|mixed| is_known(&mixed.devices));
            // The best plan of all is timed even if it cannot win, to show what cutting would give.
            let may_win = arranged.plan.cost() < (1.0 - LEAST_GAIN) * to_beat || position == 0 && self.mixed.is_empty();
            let is_needed = unsplit.is_empty() && self.mixed.iter().all(|mixed| mixed.sound().is_none());
            if is_new && may_win && (is_needed || self.has_time_for_a_plan()) {
                self.try_plan(costs, arranged, devices);
            }
        }
        Ok(())
    }

    fn has_time_for_a_plan(&self) -> bool {
        let sound = self.entrants.iter().filter_map(Entrant::sound);
        let has_time = self.lab.clock.allows(2.0 * sound.map(|racer| racer.load_seconds).fold(0.0, f64::max));
        if !has_time && !self.lab.clock.is_interrupted() {
            self.lab.note(format!("a plan that might be quicker was not tried within the `{}`", setting("budget")));
        }
        has_time
    }

    fn try_plan(&mut self, costs: &Costs, arranged: Arranged, devices: Devices) {
        let lab = self.lab;
        lab.clock.begin(format!("loading a plan of {}", plural(arranged.groups.len(), "piece")));
        let written =
            costs.splitter.write(arranged.clone(), Extras::default()).and_then(|pieces| lab.folder(&pieces.files));
        let (folder, racer) = match written {
            Ok(folder) => (Some(folder.clone()), Racer::of_plan(lab, self.subject, &folder)),
            Err(error) => (None, Err(Failure::Lost(first_line(error)))),
        };
        // A runtime may leave an op of a piece to the CPU, though it took that op in the whole model.
        if let Err(Failure::Refused(refusal)) = &racer {
            let model = &costs.splitter.priced.cost_model;
            for op in self.subject.ops_named(&refusal.ops) {
                let entrant =
                    self.entrants.iter_mut().find(|entrant| entrant.device.name == model.kind(devices[op]).name);
                if let Some(knowledge) = entrant.and_then(|entrant| entrant.knowledge.as_mut()) {
                    knowledge.add_lacking([op]);
                }
            }
        }
        if !lab.clock.is_interrupted() || racer.is_ok() {
            self.mixed.push(Mixed { devices, raced: arranged, folder, racer });
        }
    }

    /// Takes in the times of the plans from `first_new` on. What they take beyond their ops is put down to their cuts,
    /// and what is then left of the quickest one's error to the ops of its busiest accelerator.
    fn refit(&mut self, first_new: usize) -> Result<Costs<'a>, Error> {
        let costs = self.fit()?;
        let factor = self.cut_factor();
        let mut quickest: Option<(usize, f64)> = None;
        for position in first_new..self.mixed.len() {
            let Some(time) = self.mixed[position].sound().map(Racer::time) else { continue };
            let Some(plan) = self.priced_as(&costs, &self.mixed[position].devices) else { continue };
            let terms = plan.placement().breakdown(plan.problem());
            let cuts = terms.launch + terms.transfer;
            self.cuts_predicted += cuts / factor;
            self.cuts_measured += (time - terms.compute).max(0.0);
            if quickest.is_none_or(|(_, least)| time < least) {
                quickest = Some((position, time));
            }
        }
        let costs = self.fit()?;
        let Some((position, time)) = quickest else { return Ok(costs) };
        match self.priced_as(&costs, &self.mixed[position].devices) {
            Some(plan) if (plan.cost() / time - 1.0).abs() > TOLERATED_ERROR => {
                self.shift_op_times(&plan, time - plan.cost());
                self.fit()
            }
            _ => Ok(costs),
        }
    }

    fn priced_as(&self, costs: &Costs, devices: &Devices) -> Option<Plan> {
        with_devices(&costs.splitter.priced, devices, &self.search).ok()
    }

    /// Adds some time to the ops that a plan has on its busiest accelerator, and takes it off that one's other ops.
    fn shift_op_times(&mut self, plan: &Plan, extra: f64) {
        let choices = &plan.placement().choices;
        let model = &plan.priced.cost_model;
        let ops_on = |entrant: &Entrant| -> Vec<OpIndex> {
            choices.ids().filter(|&op| model.kind(choices[op].device).name == entrant.device.name).collect()
        };
        let load = |entrant: &Entrant| ops_on(entrant).iter().map(|&op| plan.outlined.op_times[op]).sum::<f64>();
        let accelerators = self.entrants.iter_mut().filter(|entrant| !entrant.device.is_host && load(entrant) > 0.0);
        let Some(busiest) = accelerators.max_by(|a, b| load(a).total_cmp(&load(b))) else { return };
        let ratio = (1.0 + extra / load(busiest)).clamp(0.5, 2.0);
        let ops = ops_on(busiest);
        let others: Vec<OpIndex> = choices.ids().filter(|op| ops.binary_search(op).is_err()).collect();
        let Some(knowledge) = &mut busiest.knowledge else { return };
        for (times, priced) in knowledge.times.iter_mut().zip(&self.subject.sizes) {
            let graph = Graph::of(priced);
            let own = times.sum(ops.iter().copied());
            let rest = times.sum(others.iter().copied());
            let moved = (own * (ratio - 1.0)).clamp(-rest / 2.0, rest / 2.0);
            times.rescale(&graph, &ops, own + moved);
            times.rescale(&graph, &others, rest - moved);
        }
    }

    /// Frees the memory and the disk of the mixed plans that will not win.
    fn retire_losers(&mut self) {
        let mut times: Vec<f64> = self.mixed.iter().filter_map(Mixed::sound).map(Racer::time).collect();
        times.sort_by(f64::total_cmp);
        let Some(&best) = times.first() else { return };
        let slowest_kept = times[MAX_LOADED.min(times.len()) - 1].min(CONTENDING_RATIO * best);
        for mixed in &mut self.mixed {
            if mixed.sound().is_none_or(|racer| racer.time() > slowest_kept) {
                if let Ok(racer) = &mut mixed.racer {
                    racer.retire();
                }
                if let Some(folder) = mixed.folder.take() {
                    self.lab.scratch.remove(&folder);
                }
            }
        }
    }
}

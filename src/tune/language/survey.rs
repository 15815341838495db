//! Times an excerpt of the model on each device, and in layouts that cross each card's link.

use std::path::{Path, PathBuf};

use opplace_graph::source::Error;
use opplace_solver::problem::CORE;

use super::fit::{Fit, Run};
use super::machine::Machine;
use super::tools::{Timed, Tools};
use crate::formats::gguf::Gguf;
use crate::input::Input;
use crate::language::{
    DEFAULT_MICRO_BATCH, LENDING_BATCH, LanguageModel, Layer, Layout, Mode, Role, Serving, Setup, Step, llama_cpp_flags,
};
use crate::settings::{Costs, Pricing, Request};
use crate::stages::Model;

/// An excerpt's layers have at least so many bytes, so that no processor's cache holds them.
const EXCERPT_BYTES: f64 = 2.5e8;
/// The survey takes about this share of the budget.
const SHARE: f64 = 0.4;
const SETUP: Setup = Setup { micro_batch: DEFAULT_MICRO_BATCH, mode: Mode::Plain };
/// The first test of each layout has so many tokens. Its prompt is too short for weights to be lent.
const FIRST_PROMPT: u64 = LENDING_BATCH - 8;
const FIRST_ANSWER: u64 = 4;
const LONGEST_PROMPT: u64 = 4096;
const LONGEST_ANSWER: u64 = 32;

/// How many of the first layers stand for the model. They have each kind of layer, and one more, since the last does
/// less.
fn excerpt_layers(model: &LanguageModel) -> usize {
    let kind = |layer: &Layer| (layer.attention.map(|each| each.window), layer.state > 0.0, layer.has_experts());
    let is_new =
        |&number: &usize| model.layers[..number].iter().all(|earlier| kind(earlier) != kind(&model.layers[number]));
    let mut count = (0..model.layers.len()).rfind(is_new).unwrap_or_default() + 2;
    let bytes = |count: usize| {
        model.layers.iter().take(count).flat_map(|layer| &layer.weights).map(|weight| weight.bytes).sum::<f64>()
    };
    while count < model.layers.len() && bytes(count) < EXCERPT_BYTES {
        count += 1;
    }
    count.min(model.layers.len())
}

pub struct Survey<'a> {
    pub tools: &'a Tools<'a>,
    pub machine: &'a Machine,
    pub serving: Serving,
    pub notes: &'a mut Vec<String>,
}

/// A layout that is timed, as the place in the line that it gives each step.
struct Trial {
    name: String,
    place: Box<dyn Fn(&Step) -> usize>,
    /// Whether it also shows how attention slows as the context fills.
    goes_deep: bool,
}

impl Survey<'_> {
    fn trials(&self) -> Vec<Trial> {
        let mut trials = vec![Trial { name: "the host".into(), place: Box::new(|_| 0), goes_deep: true }];
        for (place, card) in (1..).zip(&self.machine.cards) {
            let on_card = move |is_there: fn(&Step) -> bool| -> Box<dyn Fn(&Step) -> usize> {
                Box::new(move |step| if step.layer.is_some() && is_there(step) { place } else { 0 })
            };
            let name = &card.name;
            trials.push(Trial { name: name.clone(), place: on_card(|_| true), goes_deep: true });
            trials.push(Trial {
                name: format!("{name} without the head"),
                place: on_card(|step| step.role != Role::Head),
                goes_deep: false,
            });
            let has_little = |step: &Step| step.part == CORE || step.role == Role::Up;
            trials.push(Trial { name: format!("the link to {name}"), place: on_card(has_little), goes_deep: false });
        }
        trials
    }

    /// The file to time: an excerpt, unless that would be the whole model or llama.cpp does not take it.
    fn excerpt(&self, file: &Gguf, model: &LanguageModel) -> Result<PathBuf, Error> {
        let layers = excerpt_layers(model);
        if layers < model.layers.len() {
            self.tools.clock.begin("copying the first layers");
            let (path, out) = self.tools.scratch.file("excerpt.gguf")?;
            file.write_excerpt(layers, out, || !self.tools.clock.is_interrupted())?;
            if self.tools.memory(&path, &["-c".into(), "256".into()]).is_ok() {
                return Ok(path);
            }
        }
        Ok(file.path().clone())
    }

    pub fn run(&mut self, file: &Gguf, model: &LanguageModel, fit: &mut Fit) -> Result<(), Error> {
        let path = self.excerpt(file, model)?;
        let excerpt = Model::read(&Input::file(&path), None)?;
        let trials = self.trials();
        let end = self.tools.clock.spent() + SHARE * self.tools.clock.left();
        for (done, trial) in trials.iter().enumerate() {
            self.tools.clock.begin(format!("timing {}", trial.name));
            let seconds = (end - self.tools.clock.spent()).max(0.0) / (trials.len() - done) as f64;
            match self.time(&path, &excerpt, trial, seconds, fit) {
                // The host's trial shows whether llama.cpp runs the model at all.
                Err(error) if done == 0 || self.tools.clock.is_interrupted() => return Err(error),
                Err(error) => {
                    let cause = error.into_diagnostics().first().map(|each| each.in_one_line()).unwrap_or_default();
                    self.notes.push(format!("{} could not be timed: {cause}", trial.name));
                }
                Ok(()) => {}
            }
        }
        fit.solve();
        Ok(())
    }

    fn request(&self, prompt: u64, generate: u64) -> Request {
        Request {
            context: Some((prompt + generate).max(2)),
            prompt: Some(prompt),
            generate: Some(generate),
            micro_batch: Some(SETUP.micro_batch),
            cache_type: self.serving.cache_type.map(|each| each.name.into()),
        }
    }

    /// A short test shows how many tokens the longer ones can have, to take about so many seconds.
    fn time(&self, path: &Path, excerpt: &Model, trial: &Trial, seconds: f64, fit: &mut Fit) -> Result<(), Error> {
        let cost_model = Some(Costs::Text(self.machine.to_yaml(&fit.slowness)));
        let priced = excerpt.price(&Pricing {
            cost_model,
            request: self.request(FIRST_PROMPT, FIRST_ANSWER),
            ..Pricing::default()
        })?;
        let served = priced.with_every_layout().language();
        let line = priced.cost_model.machine.line();
        let layout: Layout = served.steps.iter().map(|step| line[(trial.place)(step)]).collect();
        let flags = llama_cpp_flags(served, &priced.cost_model, &layout);

        let mut all = self.tools.bench(path, &flags, &format!("-p {FIRST_PROMPT} -n {FIRST_ANSWER} -r 2"), 0.0)?;
        let per_token = |all: &[Timed], count: fn(&Timed) -> u64| {
            all.iter()
                .find(|timed| count(timed) > 0)
                .map_or(f64::INFINITY, |timed| timed.time() / 1e6 / count(timed) as f64)
        };
        // The prompt and the answer each run three times, and get half of the time.
        let affordable = |each: f64, most: u64| ((seconds / 6.0 / each) as u64).min(most);
        let deepest = (self.serving.prompt + self.serving.generate).clamp(2 * LENDING_BATCH, LONGEST_PROMPT);
        let prompt = affordable(per_token(&all, |timed| timed.n_prompt), deepest).max(2 * LENDING_BATCH);
        let answer = affordable(per_token(&all, |timed| timed.n_gen), LONGEST_ANSWER).max(FIRST_ANSWER);
        if seconds > 0.0 {
            all.extend(self.tools.bench(path, &flags, &format!("-p {prompt} -n 0 -r 2 --no-warmup"), seconds)?);
            let depth = if trial.goes_deep { prompt } else { 0 };
            all.extend(self.tools.bench(path, &flags, &format!("-p 0 -n {answer} -d {depth} -r 3"), seconds)?);
        }
        for timed in all {
            let request = self.request(timed.n_prompt + timed.n_depth, timed.n_gen);
            let run = Run {
                model: excerpt.clone(),
                request,
                setup: SETUP,
                layout: layout.clone(),
                skips_prompt: timed.n_depth > 0,
            };
            fit.add(self.machine, &run, timed.time(), 1.0)?;
        }
        Ok(())
    }
}

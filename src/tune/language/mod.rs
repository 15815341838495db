//! Tunes a GGUF model: it times an excerpt with llama-bench, plans with those figures, confirms the plan's memory by a
//! dry run, and races it against `--fit`. `docs/internals/measuring.md` explains the method.

mod fit;
mod machine;
mod race;
mod survey;
mod tools;

use std::path::Path;
use std::time::Duration;

use opplace_graph::source::{Diagnostic, Error, ErrorKind, Fallible, setting};
use opplace_solver::solve::{SearchOptions, Solution, Stop};

use self::fit::{Fit, Run};
use self::machine::Machine;
use self::race::{Entrant, Lengths, quickest, race};
use self::survey::Survey;
use self::tools::Tools;
use super::clock::Clock;
use super::lab::interrupted;
use super::{Candidate, TuneOptions, Tuning};
use crate::cost::{MIB, show_bytes};
use crate::formats::gguf::Gguf;
use crate::formats::manifest::COST_MODEL;
use crate::formats::pieces::File;
use crate::input::Input;
use crate::language::{Serving, flags_to_fit};
use crate::output::{Scratch, check_folder, write_files, write_folder};
use crate::settings::{Costs, Pricing, Request};
use crate::stages::{Model, Plan};

/// The file that gets the winner's flags.
pub const FLAGS: &str = "llama-cpp.args";
const BUDGET: Duration = Duration::from_secs(180);
const OWN: &str = "opplace's plan";
const USUAL: &str = "--fit";
/// A plan displaces `--fit` only if it was quicker by more than this share, and by more than the spread of their times.
const LEAST_GAIN: f64 = 0.02;
/// A whole request counts in the fit as so many tests of the excerpt.
const RACE_WEIGHT: f64 = 30.0;
/// How often a plan is made again with less room, if the dry run finds it too large.
const MAX_RETRIES: usize = 3;

pub fn tune(input: &Input, pricing: &Pricing, options: &TuneOptions, folder: &Path) -> Result<Tuning, Error> {
    check_options(input, pricing, options)?;
    check_folder(folder, &[COST_MODEL])?;
    let file = Gguf::read(input)?;
    let model = Model::read(input, None)?;
    let language_model = model.language_model.clone().expect("it is a GGUF file");
    let serving = Serving::settle(&pricing.request, &language_model, &mut Vec::new())?;
    file.check_has_data()?;

    let clock = Clock::start(options, options.budget.unwrap_or(BUDGET));
    let scratch = Scratch::new()?;
    let tools = Tools { clock: &clock, scratch: &scratch, flags: &options.runtime_flags };
    let machine = Machine::new(tools.devices()?, pricing)?;
    let mut tuner = Tuner {
        tools: &tools,
        file: &file,
        model,
        pricing,
        serving,
        fit: Fit::new(&machine),
        machine,
        notes: Vec::new(),
    };
    // A model that cannot fit is refused before any time is spent.
    tuner.plan()?;
    let mut survey = Survey { tools: &tools, machine: &tuner.machine, serving, notes: &mut tuner.notes };
    let outcome = survey.run(&file, &language_model, &mut tuner.fit).and_then(|()| tuner.race());
    let (entrants, lengths) = outcome.map_err(|error| if clock.is_interrupted() { interrupted() } else { error })?;
    tuner.finish(&entrants, lengths, folder)
}

fn check_options(input: &Input, pricing: &Pricing, options: &TuneOptions) -> Fallible<()> {
    let given = [
        ("on", !options.on.is_empty()),
        ("inputs", options.inputs.is_some()),
        ("signature", options.split.signature.is_some()),
        ("fixed_shapes", options.split.fixed_shapes),
        ("dim", !pricing.assume.is_empty()),
    ];
    match given.into_iter().find(|&(_, is_given)| is_given) {
        Some((name, _)) => Err(Diagnostic::new(format!("`{}` is not for a `.gguf` model", setting(name)))),
        None if !input.is_file() => Err(Diagnostic::new("llama.cpp needs the model as a file")),
        None => Ok(()),
    }
}

struct Tuner<'a> {
    tools: &'a Tools<'a>,
    file: &'a Gguf,
    model: Model,
    pricing: &'a Pricing,
    serving: Serving,
    machine: Machine,
    fit: Fit,
    notes: Vec<String>,
}

impl Tuner<'_> {
    fn cost_model(&self) -> String {
        self.machine.to_yaml(&self.fit.slowness)
    }

    fn plan(&self) -> Result<Plan, Error> {
        self.plan_under(Costs::Text(self.cost_model()))
    }

    fn plan_under(&self, costs: Costs) -> Result<Plan, Error> {
        let pricing = Pricing { cost_model: Some(costs), request: self.pricing.request.clone(), ..Pricing::default() };
        self.model.price(&pricing)?.place(&SearchOptions::default())
    }

    /// For each card, by how many bytes flags are over its room in llama.cpp's dry run.
    fn excess(&self, flags: &[String], room: &[Option<f64>]) -> Fallible<Vec<f64>> {
        let needed = self.tools.memory(self.file.path(), flags)?;
        // The dry run lists the host after the cards.
        if needed.len() != room.len() + 1 {
            let message = format!("llama.cpp's dry run lists {} devices, and not {}", needed.len(), room.len() + 1);
            return Err(Diagnostic::new(message));
        }
        Ok(needed.iter().zip(room).map(|(needed, room)| room.map_or(0.0, |room| (needed - room).max(0.0))).collect())
    }

    fn confirmed_plan(&mut self) -> Result<Plan, Error> {
        self.tools.clock.begin("confirming the plan's memory");
        let room = self.machine.card_room.clone();
        for _ in 0..=MAX_RETRIES {
            let plan = self.plan()?;
            let excess = self.excess(&plan.llama_cpp_args().unwrap_or_default(), &room)?;
            if excess.iter().all(|&bytes| bytes == 0.0) {
                return Ok(plan);
            }
            for (number, bytes) in excess.into_iter().enumerate().filter(|&(_, bytes)| bytes > 0.0) {
                let name = &self.machine.cards[number].name;
                self.notes.push(format!(
                    "llama.cpp needs {} more of {name} than was reckoned, so those are set aside",
                    show_bytes(bytes)
                ));
                if let Some(room) = &mut self.machine.card_room[number] {
                    *room = (*room - bytes - MIB).max(0.0);
                }
            }
        }
        Err(Error::custom(ErrorKind::NoVerdict, "no plan was found that fits in llama.cpp's dry run", None))
    }

    /// The flags that `--fit` itself gives for the same room.
    fn usual_flags(&self, room: &[Option<f64>]) -> Fallible<Vec<String>> {
        let cards = self.machine.cards.iter().zip(room);
        let margins: Vec<f64> = cards.map(|(card, room)| card.free - room.unwrap_or(card.free)).collect();
        let flags = self.tools.fit(self.file.path(), &flags_to_fit(&self.serving), &margins)?;
        match self.excess(&flags, room)?.into_iter().find(|&bytes| bytes > 0.0) {
            Some(bytes) => Err(Diagnostic::new(format!("its layout needs {} more than a card has", show_bytes(bytes)))),
            None => Ok(flags),
        }
    }

    /// The plan comes first, and then `--fit`.
    fn race(&mut self) -> Result<([Entrant; 2], Lengths), Error> {
        let room = self.machine.card_room.clone();
        let plan = self.confirmed_plan()?;
        let Serving { context, prompt, generate, .. } = self.serving;
        let request = Request {
            context: Some(context),
            prompt: Some(prompt),
            generate: Some(generate),
            ..self.pricing.request.clone()
        };
        let run = |setup, layout| Run {
            model: self.model.clone(),
            request: request.clone(),
            setup,
            layout,
            skips_prompt: false,
        };
        let own = Entrant::new(
            OWN,
            plan.llama_cpp_args().unwrap_or_default(),
            Some(run(plan.priced.language().setup, plan.layout())),
        );
        let usual_run = plan.priced.usual().map(|(priced, placement)| run(priced.language().setup, placement.layout()));
        let usual = match self.usual_flags(&room) {
            Ok(flags) => Entrant::new(USUAL, flags, usual_run),
            Err(error) => Entrant { failure: Some(error.in_one_line()), ..Entrant::new(USUAL, Vec::new(), usual_run) },
        };
        let mut entrants = [own, usual];
        let lengths =
            Lengths { prompt, generate }.affordable(&entrants, &self.cost_model(), self.tools.clock.spare())?;
        race(self.tools, self.file.path(), &mut entrants, lengths);
        if entrants.iter().all(|entrant| entrant.requests.is_empty()) {
            let cause = entrants[0].failure.clone().unwrap_or_default();
            return Err(Error::custom(
                ErrorKind::NoVerdict,
                format!("llama.cpp ran neither the plan nor `{USUAL}`: {cause}"),
                None,
            ));
        }
        Ok((entrants, lengths))
    }

    fn refit(&mut self, entrants: &[Entrant], lengths: Lengths) -> Result<(), Error> {
        for entrant in entrants {
            for (lengths, times) in
                [(lengths, &entrant.requests), (Lengths { generate: 0, ..lengths }, &entrant.prompts)]
            {
                if let (Some(run), Some(time)) = (entrant.run_of(lengths), quickest(times)) {
                    self.fit.add(&self.machine, &run, time, RACE_WEIGHT)?;
                }
            }
        }
        self.fit.solve();
        Ok(())
    }

    /// Its time in the race is scaled up to the whole request as the predictions are.
    fn candidate(&self, entrant: &Entrant, other: &Entrant, lengths: Lengths) -> Result<Candidate, Error> {
        let cost_model = self.cost_model();
        let predicted = |run: Option<Run>| run.map_or(Ok(None), |run| run.predicted(&cost_model));
        let known = if entrant.run.is_some() { entrant } else { other };
        let growth = predicted(known.run.clone())?
            .zip(predicted(known.run_of(lengths))?)
            .map_or(1.0, |(whole, raced)| whole / raced);
        Ok(Candidate {
            name: entrant.name.into(),
            backends: Vec::new(),
            args: entrant.flags.clone(),
            predicted: predicted(entrant.run.clone())?,
            measured: quickest(&entrant.requests).filter(|_| entrant.failure.is_none()).map(|time| growth * time),
            spread: entrant.spread(),
            difference: None,
            winner: false,
            failure: entrant
                .failure
                .clone()
                .or_else(|| entrant.requests.is_empty().then(|| "it was interrupted first".into())),
        })
    }

    /// A gain that the estimate's error could account for needs more than one turn to show it.
    fn plan_wins(&self, own: &Candidate, usual: &Candidate) -> bool {
        let (Some(own_time), Some(usual_time)) = (own.measured, usual.measured) else {
            return usual.measured.is_none();
        };
        let is_expected =
            own.predicted.zip(usual.predicted).is_none_or(|(own, usual)| 1.0 - own / usual > self.fit.typical_error());
        let doubt = match own.spread.zip(usual.spread) {
            _ if is_expected => 0.0,
            Some((first, second)) => first.max(second),
            None => return false,
        };
        1.0 - own_time / usual_time > doubt.max(LEAST_GAIN)
    }

    fn finish(mut self, entrants: &[Entrant; 2], lengths: Lengths, folder: &Path) -> Result<Tuning, Error> {
        let [own, usual] = entrants;
        let plan_wins = self.plan_wins(&self.candidate(own, usual, lengths)?, &self.candidate(usual, own, lengths)?);
        self.refit(entrants, lengths)?;
        let [winner, loser] = if plan_wins { [own, usual] } else { [usual, own] };
        let first = Candidate { winner: true, ..self.candidate(winner, loser, lengths)? };
        let candidates = vec![first, self.candidate(loser, winner, lengths)?];
        if lengths != (Lengths { prompt: self.serving.prompt, generate: self.serving.generate }) {
            self.notes.push(format!(
                "the race had a prompt of {} tokens and an answer of {}, and its times are scaled up; a larger `{}` runs more",
                lengths.prompt,
                lengths.generate,
                setting("budget")
            ));
        }
        // What has been measured is written even after an interrupt.
        write_folder(folder, &[File::new(COST_MODEL, self.cost_model())], &Default::default())?;
        write_files(&[(&folder.join(FLAGS), winner.flags.join(" ") + "\n")])?;

        let best = self.plan_under(Costs::Named(folder.join(COST_MODEL).display().to_string()))?;
        let mut plan = match &winner.run {
            Some(run) => as_raced(best, run)?,
            None => best,
        };
        plan.kept_args = Some(winner.flags.clone());
        let seconds = self.tools.clock.spent();
        Ok(Tuning {
            folder: folder.to_owned(),
            plan: Some(plan),
            candidates,
            devices: Vec::new(),
            notes: self.notes,
            seconds,
        })
    }
}

/// The plan with the layout that was raced, though the figures that were fitted since may prefer another.
fn as_raced(best: Plan, run: &Run) -> Result<Plan, Error> {
    let found = best.priced.laid_out(run.setup, &run.layout);
    let Some((priced, placement)) = found.filter(|(priced, placement)| priced.problem().check(placement).is_ok())
    else {
        return Ok(best);
    };
    let cost = priced.problem().cost_of(&placement);
    let stop = if cost <= best.solution.cost { best.solution.stop } else { Stop::Finished };
    let solution = Solution {
        placement,
        cost,
        lower_bound: best.solution.lower_bound.min(cost),
        stop,
        method: best.solution.method.clone(),
    };
    Plan { priced, ..best }.with_solution(solution)
}

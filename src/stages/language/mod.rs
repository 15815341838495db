//! Pricing and placing a language model, which has a problem for each setup.

mod shortfall;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Instant;

use opplace_arena::IdVec;
use opplace_graph::ir::Module;
use opplace_graph::source::{Diagnostic, Error, Fallible, setting, setting_to};
use opplace_solver::problem::{Choices, DeviceId, Placement, Problem};
use opplace_solver::solve::{Baselines, Observer, Outcome, SearchOptions, Solution, Solver, Stop, solve};
use rayon::prelude::*;

use super::{Draft, Priced, Seconds};
use crate::cost::CostModel;
use crate::formats::record::Record;
use crate::goal::Objective;
use crate::language::{
    DEFAULT_MICRO_BATCH, LanguageModel, Layout, Mode, Runtime, Served, Serving, Setup, accelerate_layout, fit_layout,
    fits_the_cards, is_pipelined,
};

/// More would take long to lay out, and no runtime takes them.
const MAX_CARDS: usize = 16;
/// Costs that differ by less than this share of themselves differ only by rounding.
const ROUNDING: f64 = 1e-9;

/// Reports round a gap up, and give it as a share of the bound. So each search aims at this share of the one that was
/// asked for.
const GAP_SHARE: f64 = 0.95;

/// A language model, priced in each setup.
pub struct Setups {
    basis: Basis,
    /// The earlier ones win a tie.
    pub all: Vec<Priced>,
}

/// What all setups are priced from.
#[derive(Clone)]
struct Basis {
    cost_model: CostModel,
    record: Record,
    notes: Vec<String>,
    pin_given: bool,
    seconds: Seconds,
}

/// Microseconds for the two phases of a request.
#[derive(Clone, Copy)]
pub struct Speeds {
    serving: Serving,
    pub prompt: f64,
    pub generate: f64,
}

impl Speeds {
    /// For the prompt and for the answer. A phase without tokens has none.
    pub fn tokens_per_second(self) -> [Option<f64>; 2] {
        let speed = |tokens: u64, time: f64| (tokens > 0 && time > 0.0).then(|| 1e6 * tokens as f64 / time);
        [speed(self.serving.prompt, self.prompt), speed(self.serving.generate, self.generate)]
    }
}

/// `None` if some step cannot be on its device.
fn choices_of(problem: &Problem, layout: &Layout) -> Option<Choices> {
    layout
        .entries()
        .map(|(op, &device)| problem.choices[op].iter().copied().find(|choice| choice.device == device))
        .collect()
}

/// What a layout needs of each device. One that cannot be has room nowhere.
fn gauge(problem: &Problem, layout: &Layout) -> IdVec<DeviceId, f64> {
    choices_of(problem, layout)
        .map_or(problem.machine.per_device(f64::INFINITY), |choices| problem.memory_in_model_order(&choices))
}

impl Draft {
    pub(super) fn price_request(self, model: &Arc<LanguageModel>, serving: Serving) -> Result<Priced, Error> {
        let Self { cost_model, record, notes, pin_given, seconds, .. } = self;
        Basis { cost_model, record, notes, pin_given, seconds }.price(model, serving)
    }
}

impl Basis {
    fn price(self, model: &Arc<LanguageModel>, serving: Serving) -> Result<Priced, Error> {
        let started = Instant::now();
        self.check_suits_a_language_model(model)?;
        let all = match model.runtime {
            Runtime::LlamaCpp => self.llama_cpp_setups(model, serving)?,
            Runtime::Accelerate => self.accelerate_setups(model, serving)?,
        };
        let mut first = all[0].clone();
        first.seconds.annotate = started.elapsed().as_secs_f64();
        first.setups = Some(Arc::new(Setups { basis: self, all }));
        Ok(first)
    }

    fn check_suits_a_language_model(&self, model: &LanguageModel) -> Fallible<()> {
        let refusal = |what: String| Err(model.source.error(format!("a language model takes no {what}")));
        let machine = &self.cost_model.machine;
        if self.record.goal.objective != Objective::Latency {
            return refusal(format!("other `{}` than latency, which is the time of one request", setting("objective")));
        } else if let Some(assumption) = self.record.assumptions.first() {
            let message = format!(
                "`{}`; its sizes are `{}`, `{}` and `{}`",
                setting(assumption.kind.name()),
                setting("context"),
                setting("prompt"),
                setting("generate")
            );
            return refusal(message);
        } else if !self.record.constraints.colocations.is_empty() {
            return refusal("`colocate`; pin the ops instead".into());
        } else if machine.cards().count() > MAX_CARDS {
            return refusal(format!("more than {MAX_CARDS} cards"));
        }
        for (id, device) in machine.devices.entries() {
            let may_spill = id == machine.host && model.runtime == Runtime::Accelerate;
            for (key, is_set) in
                [("max_subgraphs", device.max_subgraphs.is_some()), ("spill", device.spill.is_some() && !may_spill)]
            {
                if is_set {
                    let error =
                        model.source.error(format!("its runtime does not heed the `{key}` that {} has", device.name));
                    return Err(error.help(format!(
                        "take it away with `{}`",
                        setting_to("set", format!("devices.{}.{key}=null", device.kind))
                    )));
                }
            }
        }
        Ok(())
    }

    /// The problem of one setup.
    fn price_served(&self, served: Served) -> Result<Priced, Error> {
        let request = served.serving.to_rows(served.setup);
        let record = Record { runtime: Some(served.model.runtime), request, ..self.record.clone() };
        let notes = [self.notes.clone(), served.model.notes.clone()].concat();
        let draft = Draft {
            language: None,
            program: served.program(&self.cost_model),
            hints: Default::default(),
            cost_model: self.cost_model.clone(),
            record,
            assumptions: Default::default(),
            pin_given: self.pin_given,
            soft_placement: false,
            partial: false,
            inherited: Default::default(),
            notes,
            seconds: self.seconds,
        };
        let mut priced = draft.price_one_size()?;
        served.constrain(&mut Arc::make_mut(&mut priced.annotation).problem);
        priced.served = Some(Arc::new(served));
        Ok(priced)
    }

    fn price_setup(
        &self,
        model: &Arc<LanguageModel>,
        serving: Serving,
        micro_batch: u64,
        mode: Mode,
    ) -> Result<Priced, Error> {
        self.price_served(Served::new(model, serving, Setup { micro_batch, mode }, &self.cost_model)?)
    }

    /// That of `--fit` comes first.
    fn llama_cpp_setups(&self, model: &Arc<LanguageModel>, serving: Serving) -> Result<Vec<Priced>, Error> {
        let machine = &self.cost_model.machine;
        let usual_size = serving.micro_batch.unwrap_or(DEFAULT_MICRO_BATCH);
        let price = |micro_batch, mode| self.price_setup(model, serving, micro_batch, mode);
        let (plain, pipelined) = rayon::join(
            || price(usual_size, Mode::Plain),
            || (machine.cards().count() > 1).then(|| price(usual_size, Mode::PipelinedAsUsual)),
        );
        let (plain, pipelined) = (plain?, pipelined.transpose()?);
        let served = plain.language();
        let pipeline_for = |layout: &Layout| pipelined.as_ref().filter(|_| is_pipelined(served, machine, layout));
        let layout =
            fit_layout(served, machine, &|layout| gauge(pipeline_for(layout).unwrap_or(&plain).problem(), layout));

        let needs_the_host =
            served.steps.iter().zip(&layout).any(|(step, &device)| step.layer.is_some() && device == machine.host);
        let borrows = machine.cards().next().is_some_and(|card| self.cost_model.instances[card].borrows_weights);
        let sizes: Vec<u64> =
            serving.other_micro_batches(borrows && needs_the_host).filter(|_| serving.micro_batch.is_none()).collect();
        let others: Vec<Priced> =
            sizes.into_par_iter().map(|size| price(size, Mode::Plain)).collect::<Result<_, _>>()?;
        // llama.cpp does without overlapping where it has no memory for that.
        let has_room = |pipelined: &&Priced| fits_the_cards(machine, &gauge(pipelined.problem(), &layout));
        let first = match pipeline_for(&layout).filter(has_room) {
            Some(pipelined) => vec![
                self.price_served(pipelined.language().clone().overlapped(&layout))?.with_usual(&layout),
                plain.clone(),
            ],
            None => vec![plain.with_usual(&layout)],
        };
        let all = [first, others].concat();
        let pipelines: Vec<Option<Priced>> =
            all.par_iter().map(|each| self.pipeline_beside(each)).collect::<Result<_, _>>()?;
        Ok(all.into_iter().chain(pipelines.into_iter().flatten()).collect())
    }

    /// The quickest pipeline with the micro-batch of a plain setup, if there is any that overlaps.
    fn pipeline_beside(&self, plain: &Priced) -> Result<Option<Priced>, Error> {
        let machine = &self.cost_model.machine;
        let Served { model, serving, setup, steps, .. } = plain.language();
        let room: f64 = machine.cards().map(|card| machine.devices[card].memory.unwrap_or(f64::INFINITY)).sum();
        let weights: f64 = steps.iter().filter(|step| step.layer.is_some()).map(|step| step.weights).sum();
        let may_overlap = machine.cards().count() > 1 && serving.prompt > setup.micro_batch && weights <= room;
        if setup.mode != Mode::Plain || !may_overlap {
            return Ok(None);
        }
        let served = Served::new(model, *serving, Setup { mode: Mode::Pipelined, ..*setup }, &self.cost_model)?;
        served.quickest_split(plain.problem()).map(|layout| self.price_served(served.overlapped(&layout))).transpose()
    }

    fn accelerate_setups(&self, model: &Arc<LanguageModel>, serving: Serving) -> Result<Vec<Priced>, Error> {
        let machine = &self.cost_model.machine;
        let whole_prompt = serving.prompt.max(1);
        let alone = self.price_setup(model, serving, whole_prompt, Mode::HostAlone)?;
        let on_host: Layout = alone.problem().ops().map(|_| machine.host).collect();
        if machine.cards().next().is_none() {
            return Ok(vec![alone.with_usual(&on_host)]);
        }
        let plain = self.price_setup(model, serving, whole_prompt, Mode::Plain)?;
        Ok(match accelerate_layout(plain.language(), machine, &|layout| gauge(plain.problem(), layout)) {
            Some(layout) => vec![plain.with_usual(&layout), alone],
            None => vec![alone.with_usual(&on_host), plain],
        })
    }
}

impl Priced {
    /// It must be of a language model.
    pub(crate) fn language(&self) -> &Served {
        self.served.as_ref().expect("it is of a language model")
    }

    fn with_usual(&self, layout: &Layout) -> Self {
        self.narrowed(|problem| {
            let usual = choices_of(problem, layout);
            problem.offload.as_mut().expect("it is of a language model").usual = usual;
        })
    }

    /// The setup in which the runtime's own layout is, with that layout's choices, if it is legal.
    pub(crate) fn usual(&self) -> Option<(&Self, Placement)> {
        let first = &self.setups.as_ref()?.all[0];
        let placement = Placement::grouped(first.problem(), first.problem().offload.as_ref()?.usual.clone()?);
        first.problem().check(&placement).ok().map(|()| (first, placement))
    }

    /// Itself, unless its setup has only one layout. Questions about other layouts are then for the plain setup beside
    /// it.
    pub(crate) fn with_every_layout(&self) -> &Self {
        let is_plain = |priced: &Self| priced.served.as_ref().is_none_or(|served| served.setup.mode == Mode::Plain);
        let others = self.setups.iter().flat_map(|setups| &setups.all);
        std::iter::once(self).chain(others).find(|priced| is_plain(priced)).unwrap_or(self)
    }

    /// A layout in one of the setups. `None` if there is no such setup, or some step cannot be on its device. It may
    /// not fit.
    pub(crate) fn laid_out(&self, setup: Setup, layout: &Layout) -> Option<(Self, Placement)> {
        let priced = self.setups.as_ref()?.all.iter().find(|priced| priced.language().setup == setup)?;
        let placement = Placement::grouped(priced.problem(), choices_of(priced.problem(), layout)?);
        Some((Self { setups: self.setups.clone(), ..priced.clone() }, placement))
    }

    /// The program of the setup that a placed program has recorded. If there is none, any other differs from that.
    pub(super) fn program_of_setup(&self, record: &Record) -> Module {
        let mut all = self.setups.iter().flat_map(|setups| &setups.all);
        Module::clone(&all.find(|priced| priced.record.request == record.request).unwrap_or(self).program)
    }

    /// It must be of a language model. No limit is looked at.
    pub(crate) fn speeds(&self, placement: &Placement) -> Speeds {
        let terms = placement.breakdown(self.problem());
        let cost =
            terms.compute + terms.transfer + terms.launch + if terms.spill.is_finite() { terms.spill } else { 0.0 };
        let (prompt, generate) = self.language().split_time(self.problem(), &placement.choices, cost);
        Speeds { serving: self.language().serving, prompt, generate }
    }
}

impl Setups {
    /// The setup with the best plan. The bound holds for them all.
    pub(super) fn solve(self: &Arc<Self>, search: &SearchOptions) -> Result<(Priced, Outcome, Baselines), Error> {
        if search.solver == Solver::Milp {
            let message = "the solver `milp` does not know the rules of a language model's runtime";
            return Err(Diagnostic::new(message).help("those that do are auto and greedy").into());
        }
        let solved = solve_each(&self.all, search);
        let baselines =
            Baselines { host: solved.iter().filter_map(|(_, each)| each.host).reduce(f64::min), ..solved[0].1 };
        let mut best: Option<(&Priced, Solution)> = None;
        let mut bound = f64::INFINITY;
        let mut unsettled = None;
        for (priced, (outcome, _)) in self.all.iter().zip(solved) {
            match outcome {
                Outcome::Found(found) => {
                    bound = bound.min(found.lower_bound);
                    unsettled =
                        unsettled.or(Some(found.stop).filter(|stop| ![Stop::Optimal, Stop::Gap].contains(stop)));
                    if best.as_ref().is_none_or(|(_, known)| found.cost < known.cost * (1.0 - ROUNDING)) {
                        best = Some((priced, found));
                    }
                }
                Outcome::Unknown(stop) => {
                    bound = bound.min(least_compute(priced.problem()));
                    unsettled = unsettled.or(Some(stop));
                }
                Outcome::Infeasible => {}
            }
        }
        let with_setups = |priced: &Priced| Priced { setups: Some(Arc::clone(self)), ..priced.clone() };
        let Some((priced, mut solution)) = best else {
            return match unsettled {
                Some(stop) if stop != Stop::Finished || search.solver != Solver::Auto => {
                    Ok((with_setups(&self.all[0]), Outcome::Unknown(stop), baselines))
                }
                _ => Err(self.shortfall(unsettled.is_none(), search)),
            };
        };
        (solution.lower_bound, solution.stop) = if bound >= solution.cost * (1.0 - 2.0 * ROUNDING) {
            (solution.cost, Stop::Optimal)
        } else if bound >= solution.cost * (1.0 - search.gap) {
            (bound, Stop::Gap)
        } else {
            (bound, unsettled.unwrap_or(Stop::Finished))
        };
        Ok((with_setups(priced), Outcome::Found(solution), baselines))
    }
}

/// They share the time limit.
fn solve_each(all: &[Priced], search: &SearchOptions) -> Vec<(Outcome, Baselines)> {
    let started = Instant::now();
    let solve_one = |priced: &Priced| {
        let observer = Observer { on_progress: None, ..search.observer.clone() };
        let time_limit = search.time_limit.saturating_sub(started.elapsed());
        solve(priced.problem(), &SearchOptions { observer, time_limit, gap: GAP_SHARE * search.gap, ..search.clone() })
    };
    all.par_iter().map(solve_one).collect()
}

fn least_compute(problem: &Problem) -> f64 {
    problem.ops().map(|op| problem.choices[op].iter().map(|choice| choice.cost).fold(f64::INFINITY, f64::min)).sum()
}

//! Prices a language model in each setup that its runtime could be given.

use std::sync::Arc;
use std::time::Instant;

use opplace_arena::IdVec;
use opplace_graph::source::{Error, Fallible, setting, setting_to};
use opplace_solver::problem::{DeviceId, Problem};
use rayon::prelude::*;

use super::{Basis, Setups, choices_of};
use crate::formats::record::Record;
use crate::goal::Objective;
use crate::language::{
    DEFAULT_MICRO_BATCH, LanguageModel, Layout, Mode, Runtime, Served, Serving, Setup, accelerate_layout, fit_layout,
    fits_the_cards, is_pipelined,
};
use crate::stages::{Draft, Priced};

/// More would take long to lay out, and no runtime takes them.
const MAX_CARDS: usize = 16;

/// What a layout needs of each device. One that cannot be has room nowhere.
fn gauge(problem: &Problem, layout: &Layout) -> IdVec<DeviceId, f64> {
    choices_of(problem, layout)
        .map_or(problem.machine.per_device(f64::INFINITY), |choices| problem.memory_in_model_order(&choices))
}

impl Draft {
    pub(in crate::stages) fn price_request(
        self,
        model: &Arc<LanguageModel>,
        serving: Serving,
    ) -> Result<Priced, Error> {
        let Self { cost_model, record, notes, pin_given, seconds, .. } = self;
        Basis { cost_model, record, notes, pin_given, seconds }.price(model, serving)
    }
}

impl Basis {
    pub(super) fn price(self, model: &Arc<LanguageModel>, serving: Serving) -> Result<Priced, Error> {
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
    pub(super) fn price_served(&self, served: Served) -> Result<Priced, Error> {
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

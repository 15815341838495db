//! A language model as a stage, which has a problem for each setup.

mod price;
mod search;
mod shortfall;
#[cfg(test)]
mod tests;

use opplace_graph::ir::Module;
use opplace_solver::problem::{Choices, Placement, Problem};

use super::{Priced, Seconds};
use crate::cost::CostModel;
use crate::formats::record::Record;
use crate::language::{Layout, Mode, Served, Serving, Setup};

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

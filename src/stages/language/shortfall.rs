//! Says what would let a language model run that has no room: more memory, or a shorter context.

use opplace_graph::source::{Diagnostic, Error, ErrorKind, setting, setting_to};
use opplace_solver::solve::{Outcome, SearchOptions};

use super::Setups;
use super::search::solve_each;
use crate::cost::show_bytes;
use crate::language::Runtime;
use crate::stages::Priced;

/// Contexts are tried in steps of so many tokens.
const CONTEXT_STEP: u64 = 256;
/// The memory that is missing is found to about a hundredth of the weights, but no finer than so many bytes.
const LEAST_MEMORY_STEP: f64 = 1e7;
/// Any plan shows that a model fits, so the first one will do.
const ANY_PLAN_GAP: f64 = 0.9;
/// A plan that takes more work to find fits by so little that the next step is the better advice.
const WORK_FOR_ANY_PLAN: u64 = 20_000_000;

/// The least number from 1 to `most` that passes a test, if every larger one does too.
fn first_passing(most: u64, passes: impl Fn(u64) -> bool) -> Option<u64> {
    let (mut failing, mut passing) = (0, Some(most).filter(|&most| most > 0 && passes(most))?);
    while passing - failing > 1 {
        let middle = failing.midpoint(passing);
        if passes(middle) { passing = middle } else { failing = middle }
    }
    Some(passing)
}

fn has_plan(all: &[Priced], search: &SearchOptions) -> bool {
    solve_each(all, search).iter().any(|(outcome, _)| matches!(outcome, Outcome::Found(_)))
}

impl Setups {
    /// `is_proved` is whether no layout exists, and not only none was found.
    pub(super) fn shortfall(&self, is_proved: bool, search: &SearchOptions) -> Error {
        let search = &SearchOptions { gap: ANY_PLAN_GAP, work_limit: Some(WORK_FOR_ANY_PLAN), ..search.clone() };
        let first = &self.all[0];
        let served = first.language();
        let verdict = if is_proved { "does not fit" } else { "was not found to fit" };
        let message = format!("the model {verdict} this machine with a context of {} tokens", served.serving.context);
        let mut error = served.model.source.error(message);
        let problem = first.with_every_layout().problem();
        if let Some(op) = problem.ops().find(|&op| problem.choices[op].is_empty()) {
            let message = format!(
                "no device can run {}, because no rule of the cost model prices its kernels",
                first.op(op).describe()
            );
            error = served
                .model
                .source
                .error(message)
                .help("give each device a rule such as `{match: llm.*, cost: bytes / 50 GB/s}`");
        } else {
            error = self.with_remedies(error, search);
        }
        Error::new(if is_proved { ErrorKind::Illegal } else { ErrorKind::NoVerdict }, vec![error])
    }

    fn with_remedies(&self, mut error: Diagnostic, search: &SearchOptions) -> Diagnostic {
        let served = self.all[0].language();
        let cost_model = &self.all[0].cost_model;
        let host = &cost_model.machine.devices[cost_model.machine.host];
        let weights: f64 = served.steps.iter().map(|step| step.weights).sum();
        let cache: f64 = served.steps.iter().map(|step| served.cache_bytes(step)).sum();
        let once = weights - if served.model.is_tied { served.model.head.bytes } else { 0.0 };
        error = error.note(None, format!("its weights take {}, and its cache {}", show_bytes(once), show_bytes(cache)));
        let mut remedies = Vec::new();
        if let Some(missing) = host.memory.and_then(|memory| self.missing_memory(memory, weights + cache, search)) {
            let span = cost_model.instances[cost_model.machine.host].memory_span.clone();
            error = error.note(span, format!("{} of memory are missing on {}", show_bytes(missing), host.name));
            if served.model.runtime == Runtime::Accelerate {
                let spill = setting_to("set", format!("devices.{}.spill=2GB/s", host.name));
                remedies.push(format!("`{spill}` keeps the rest on a disk of that speed"));
            }
        } else if !self.all[0].record.constraints.pins.is_empty() {
            remedies.push("the pins may ask for more than a card holds, or for a layout that the runtime lacks".into());
        } else if served.serving.micro_batch.is_some() {
            remedies.push(format!("a smaller `{}` needs less of a card", setting("micro_batch")));
        }
        match self.largest_context(search) {
            Some(context) => {
                remedies.insert(0, format!("the largest context that fits is `{}`", setting_to("context", context)))
            }
            None => remedies.insert(0, "no context is short enough".into()),
        }
        error.help(remedies.join("; "))
    }

    /// How many bytes more the host would need, for a model whose weights and cache take `held`.
    fn missing_memory(&self, memory: f64, held: f64, search: &SearchOptions) -> Option<f64> {
        let step = 10f64.powf((held / 100.0).log10().floor()).max(LEAST_MEMORY_STEP);
        // No buffer is as large as the rest together.
        let most = 2.0 * held + 1e10;
        let fits = |steps: u64| {
            let with_more = |priced: &Priced| {
                priced.narrowed(|problem| {
                    let host = problem.machine.host;
                    problem.machine.devices[host].memory = Some(memory + steps as f64 * step);
                })
            };
            has_plan(&self.all.iter().map(with_more).collect::<Vec<_>>(), search)
        };
        first_passing((most / step) as u64, fits).map(|steps| steps as f64 * step)
    }

    fn largest_context(&self, search: &SearchOptions) -> Option<u64> {
        let served = self.all[0].language();
        let steps = served.serving.context.div_ceil(CONTEXT_STEP);
        let context = |fewer: u64| (steps - fewer) * CONTEXT_STEP;
        let fits = |fewer: u64| {
            let priced = self.basis.clone().price(&served.model, served.serving.within(context(fewer)));
            priced.is_ok_and(|priced| priced.setups.is_some_and(|setups| has_plan(&setups.all, search)))
        };
        first_passing(steps - 1, fits).map(context)
    }
}

//! Part of rule 6: the ops that a program says run as one are a kernel of their device, and are priced as that.

use foldhash::HashMap;
use opplace_arena::Lists;
use opplace_graph::ir::{Attribute, Module, keys};
use opplace_graph::source::Text;

use super::support::mode_of;
use super::trace::{Body, Trace};
use super::{Findings, Rule, describe};
use crate::cost::{CostModel, Member, facts_of};

/// Lowers the prices of the steps in kernels to their shares. `prices` has what one run of each step takes by itself.
pub fn apply(trace: &Trace, model: &CostModel, prices: &mut [f64], findings: &mut Findings) {
    let module = findings.module;
    if !trace.steps.iter().any(|step| module[step.op].has(&keys::FUSES)) {
        return;
    }
    let reads = trace.reads.iter().filter_map(|read| Some((trace.tensors[read.tensor].maker?, read.step)));
    let readers = Lists::from_pairs(trace.steps.len(), reads);
    let checker = Checker { module, trace, model, readers, turns: turns(trace) };
    // By name, the latest step that is in no kernel yet.
    let mut free = HashMap::<&Text, usize>::default();
    for (position, step) in trace.steps.iter().enumerate() {
        let Some(names) = module[step.op].get(&keys::FUSES) else {
            free.insert(module[step.op].name(), position);
            continue;
        };
        let before = names.items().iter().map(|name: &Attribute| free.remove(name.as_text()?));
        let steps: Option<Vec<usize>> = before.chain([Some(position)]).collect();
        let priced = match steps {
            Some(steps) => checker.price(&steps, prices),
            None => Err("one of them does not run before it, or is in another kernel".into()),
        };
        if let Err(reason) = priced {
            let message = format!("{} is no kernel with the ops that it names: {reason}", describe(&module[step.op]));
            findings.add(Rule::Costs, step.op, message);
        }
    }
}

/// For each step, the first of its body since which its device has had all the steps.
fn turns(trace: &Trace) -> Vec<usize> {
    let mut latest = HashMap::<Option<Body>, usize>::default();
    let mut turns = Vec::new();
    for (position, step) in trace.steps.iter().enumerate() {
        let first = latest.entry(step.place.body).or_insert(position);
        if trace.steps[*first].place.device != step.place.device {
            *first = position;
        }
        turns.push(*first);
    }
    turns
}

struct Checker<'a> {
    module: &'a Module,
    trace: &'a Trace,
    model: &'a CostModel,
    /// The steps that read each step's results. `None` is the program's caller.
    readers: Lists<usize, Option<usize>>,
    turns: Vec<usize>,
}

impl Checker<'_> {
    fn price(&self, steps: &[usize], prices: &mut [f64]) -> Result<(), String> {
        let Self { module, trace, model, .. } = *self;
        let (&last, before) = steps.split_last().expect("a kernel has its last op");
        let place = trace.steps[last].place;
        for (position, &step) in before.iter().enumerate() {
            let op = module[trace.steps[step].op].describe();
            let own = trace.steps[step].place;
            if own.device != place.device || own.body != place.body {
                return Err(format!("{op} runs elsewhere"));
            }
            if self.turns[step] != self.turns[last] {
                return Err(format!("another device runs after {op}"));
            }
            let is_later =
                |reader: &Option<usize>| reader.is_some_and(|reader| steps[position + 1..].contains(&reader));
            if self.readers[step].is_empty() || !self.readers[step].iter().all(is_later) {
                return Err(format!("{op} does not feed only the ops after it"));
            }
        }
        let mut members = Vec::new();
        for &position in steps {
            let step = &trace.steps[position];
            let facts = facts_of(module, step.op, mode_of(module, trace, step)?, &step.is_weight);
            members.push(Member { facts, own_time: prices[position] });
        }
        let kind = model.kind(place.device);
        let fusion = kind.fusions.of(&members).ok_or_else(|| format!("{} `fuses` no such ops", kind.name))?;
        let scale = model.instances[place.device].scale;
        let shares = fusion.shares(&members, scale).map_err(|fault| fault.message().to_owned())?;
        for (&step, share) in steps.iter().zip(shares) {
            prices[step] = share;
        }
        Ok(())
    }
}

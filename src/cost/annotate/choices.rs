//! Lists the ways in which each op can run, and says why a device is not among them.

use opplace_arena::Lists;
use opplace_graph::ir::{Module, OpId};
use opplace_graph::ops::{Class, class_of};
use opplace_graph::source::{Diagnostics, Span, Text};
use opplace_solver::problem::{Choice, Choices, DeviceId, OpIndex, Target};
use rayon::prelude::*;
use smallvec::SmallVec;

use super::Annotation;
use crate::cost::rewriting::Rewritable;
use crate::cost::{CostModel, Mode, Price, Rewriting, Subject, composites_among, modes, runs_at_some_size};

fn is_sized(module: &Module, op: OpId) -> bool {
    module.types(op).all(|ty| ty.elements().is_some())
}

impl Annotation {
    pub fn weight_flags(&self, module: &Module, op: OpId) -> SmallVec<[bool; 8]> {
        module[op].operands.iter().map(|&operand| self.weight_of(operand).is_some()).collect()
    }

    fn composites_around(&self, module: &Module, op: OpIndex) -> Vec<Text> {
        let holders = std::iter::successors(self.problem.parent(op), |&holder| self.problem.parent(holder));
        composites_among(module, holders.map(|holder| self.ops[holder]))
    }

    /// The ops that stay on the host for want of a size, though another device might run them.
    ///
    /// `is_static` says whether their sizes, once given, would count as fixed.
    pub fn held_back(&self, module: &Module, model: &CostModel, is_static: bool) -> Vec<OpIndex> {
        let machine = &self.problem.machine;
        let mut held_back = Vec::new();
        for (index, &op) in self.ops.entries().filter(|&(_, &op)| !is_sized(module, op)) {
            // These do no work of their own, and no size would let a host type cross a link. But a loop whose sizes
            // are fixed could take its whole body along.
            let class = class_of(&module[op].kind);
            let is_idle = [Class::Shape, Class::Reshape].contains(&class) || class == Class::Control && !is_static;
            if is_idle || module.types(op).any(|ty| ty.is_host_type() && !ty.is_resource()) {
                continue;
            }
            let modes = modes(module, op);
            let is_weight = self.weight_flags(module, op);
            let subject = Subject::new(module, op, &modes, modes[0], &is_weight);
            let is_open = |id: DeviceId| {
                id != machine.host
                    && machine.devices[id].max_subgraphs != Some(0)
                    && self.problem.pins.iter().all(|pin| pin.op != index || pin.devices.contains(&id))
            };
            let may_run = |id: DeviceId| {
                if subject.is_explicit() {
                    matches!(subject.price(model, id), Ok(Price::Time(_)))
                } else {
                    runs_at_some_size(module, op, &is_weight, model.kind(id), is_static)
                }
            };
            if machine.devices.ids().any(|id| is_open(id) && may_run(id)) {
                held_back.push(index);
            }
        }
        held_back
    }

    /// The ops whose cost under these choices rests on flops that are not known.
    pub fn with_unknown_work(&self, model: &CostModel, choices: &Choices) -> Vec<OpIndex> {
        let chosen = self.guessed.iter().filter(|&&(op, kind)| model.instances[choices[op].device].kind == kind);
        let mut ops: Vec<OpIndex> = chosen.map(|&(op, _)| op).collect();
        ops.dedup();
        ops
    }

    /// Why an op has no choice on a device, with the line that decides it.
    pub fn refusal(&self, module: &Module, model: &CostModel, op: OpIndex, device: DeviceId) -> (Span, String) {
        let composites = self.composites_around(module, op);
        let op = self.ops[op];
        let kind = model.kind(device);
        let modes = modes(module, op);
        let is_weight = self.weight_flags(module, op);
        // The refusal of a mode that the device has says more than that it lacks the others.
        let mode = modes.iter().copied().find(|mode| kind.allows(mode.inference_type)).unwrap_or(modes[0]);
        match Subject::new(module, op, &modes, mode, &is_weight).within(&composites).price(model, device) {
            Ok(Price::Refused(refusal)) => refusal.explain(kind, module.span(op), mode.inference_type),
            _ => (module.span(op), "one of its sizes is unknown, so it stays on the host".into()),
        }
    }
}

/// So many ops are priced as one job. Smaller jobs would cost more to hand out than they take.
const OPS_PER_JOB: usize = 512;

/// What pricing a run of ops has found.
#[derive(Default)]
struct Prices {
    /// Op by op.
    choices: Lists<usize, Choice>,
    rewrites: Vec<((OpIndex, Target), Rewriting)>,
    unpriced: Vec<OpIndex>,
    guessed: Vec<(OpIndex, usize)>,
    faults: Diagnostics,
}

impl Annotation {
    /// Gives every op its choices. No op's price depends on another's, so they are priced side by side.
    pub(super) fn price(&mut self, module: &Module, model: &CostModel, faults: &mut Diagnostics) {
        let ops: Vec<OpIndex> = self.ops.ids().collect();
        let job = |ops: &[OpIndex]| {
            let mut prices = Prices::default();
            for &op in ops {
                self.price_op(module, model, op, &mut prices);
            }
            prices
        };
        let jobs: Vec<Prices> = ops.par_chunks(OPS_PER_JOB).map(job).collect();
        let count = jobs.iter().map(|prices| prices.choices.items().len()).sum();
        self.problem.choices = Lists::with_capacity(ops.len(), count);
        for prices in jobs {
            for (_, choices) in prices.choices.entries() {
                self.problem.choices.push(choices.iter().copied());
            }
            self.rewrites.extend(prices.rewrites);
            self.unpriced.extend(prices.unpriced);
            self.guessed.extend(prices.guessed);
            faults.append(prices.faults);
        }
    }

    fn price_op(&self, module: &Module, model: &CostModel, index: OpIndex, out: &mut Prices) {
        let op = self.ops[index];
        let modes = modes(module, op);
        let is_weight = self.weight_flags(module, op);
        let frequency = self.problem.frequency(index);
        let composites = &self.composites_around(module, index);
        let is_sized = is_sized(module, op);
        let mut choices = SmallVec::<[Choice; 8]>::new();
        let mut is_unpriced = false;
        for &mode in &modes {
            let subject = Subject::new(module, op, &modes, mode, &is_weight).within(composites);
            let rewritable = Rewritable { module, op, mode, is_weight: &is_weight, frequency, composites };
            for (position, kind) in model.kinds.iter().enumerate() {
                if kind.allows(mode.inference_type) && subject.has_unknown_work(kind) {
                    out.guessed.push((index, position));
                }
                let mut scale = None;
                let mut price = None;
                let mut rewrite = None;
                for &device in &kind.instances {
                    if !is_sized && device != model.machine.host {
                        continue;
                    }
                    // Rules give all instances of a kind one price, unless they differ in their scale or parameters.
                    let instance = &model.instances[device];
                    if scale != Some(instance.scale) || instance.own_kind.is_some() || subject.is_explicit() {
                        scale = Some(instance.scale).filter(|_| instance.own_kind.is_none());
                        price = out.faults.keep(subject.price(model, device));
                        rewrite = out.faults.keep(rewritable.cheapest(model, device)).flatten();
                    }
                    is_unpriced |= matches!(price, Some(Price::Unknown));
                    let cost = match price {
                        Some(Price::Time(time)) => Some(time * frequency),
                        Some(Price::Unknown) => Some(0.0),
                        Some(Price::Refused(_)) | None => None,
                    };
                    let Mode { inference_type, converts } = mode;
                    if let Some(cost) = cost {
                        choices.push(Choice { device, inference_type, converts, rewritten: false, cost });
                    }
                    if let Some(rewrite) = &rewrite
                        && cost.is_none_or(|cost| rewrite.cost() < cost)
                    {
                        choices.push(Choice {
                            device,
                            inference_type,
                            converts,
                            rewritten: true,
                            cost: rewrite.cost(),
                        });
                        out.rewrites.push(((index, (device, inference_type)), rewrite.clone()));
                    }
                }
            }
        }
        choices.sort_by_key(|choice| choice.device);
        if is_unpriced {
            out.unpriced.push(index);
        }
        out.choices.push(choices.iter().copied());
    }
}

//! Every way in which one layer, or the two ends, can be laid out, with what it costs and holds.

use std::ops::Range;

use opplace_arena::{Id, IdVec, Lists, ids};
use smallvec::SmallVec;

use crate::problem::{CORE, Choice, Choices, DeviceId, NEXT_TO_CORE, Offload, OpIndex, Problem, TensorId};
use crate::solve::candidates::Candidates;

/// The bytes that something takes of one device.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Share {
    /// Weights and cache.
    pub held: f64,
    /// Zero where the device does not count it.
    pub buffer: f64,
}

/// One layout of a layer whose core is on a known device.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Way {
    /// A bit for each part that is not with the core.
    pub moved: u32,
    /// Whether those are on the next card. Otherwise they are on the host, or on the first card if the core is on the
    /// host.
    pub overflows: bool,
    pub cost: f64,
    /// Of the core's card, or of the first card if the core is on the host.
    pub card: Share,
    pub next_card: Share,
    pub host: Share,
    /// The buffer that the first card needs, to run what the host has.
    pub lent: f64,
}

/// One layout of the ops before the first layer and after the last.
pub(super) struct Ends {
    /// Only those of the ends mean anything.
    pub choices: Choices,
    pub cost: f64,
    pub shares: IdVec<DeviceId, Share>,
}

/// Works out what stretches of the line of ops cost.
pub(super) struct Pricer<'a> {
    pub problem: &'a Problem,
    pub offload: &'a Offload,
    pub line: Vec<DeviceId>,
    candidates: &'a Candidates,
    /// The tensors that each op makes, and the inputs that it reads.
    tensors: Lists<OpIndex, TensorId>,
}

impl<'a> Pricer<'a> {
    pub(super) fn new(problem: &'a Problem, offload: &'a Offload, candidates: &'a Candidates) -> Self {
        let owned = problem.tensors.ids().filter_map(|id| Some((problem.ends_of(id).next()?, id)));
        let tensors = Lists::from_pairs(problem.op_count(), owned);
        Self { problem, offload, line: problem.machine.line(), candidates, tensors }
    }

    fn choice(&self, op: OpIndex, device: DeviceId) -> Option<Choice> {
        self.candidates[op].iter().copied().find(|choice| choice.device == device)
    }

    fn launch(&self, op: OpIndex, device: DeviceId) -> f64 {
        self.problem.frequency(op) * self.problem.machine.devices[device].launch
    }

    /// What it costs to get to the op at `position` on one device, from the op before it on another or the same.
    pub(super) fn step_into(&self, position: usize, from: DeviceId, to: DeviceId) -> f64 {
        if position == self.problem.op_count() {
            return 0.0;
        } else if position == 0 {
            return self.launch(OpIndex::new(0), to);
        } else if from == to {
            return 0.0;
        }
        self.problem.step_into(OpIndex::new(position), &self.tensors[OpIndex::new(position - 1)], from, to)
    }

    /// All that ops in a row cost, but for the steps into them and out of them.
    fn stretch(&self, ops: Range<usize>, choices: &Choices) -> f64 {
        let mut cost = 0.0;
        for op in ids::<OpIndex>(ops.clone()) {
            cost += choices[op].cost;
            if op.index() > ops.start && choices[op].device != choices[OpIndex::new(op.index() - 1)].device {
                cost += self.launch(op, choices[op].device);
            }
            for &id in &self.tensors[op] {
                if self.problem.readers[id].iter().all(|reader| reader.index() < ops.end) {
                    let (source, targets) = self.problem.sites(id, choices);
                    cost += self.problem.route_cost(&self.problem.tensors[id], source, &targets);
                }
            }
        }
        cost
    }

    /// A weight that several ops read counts with the first of them that its device has, the ends before the layers.
    fn held_by(&self, op: OpIndex, choices: &Choices) -> f64 {
        let mut held = self.problem.own_weights[op];
        for weight in self.problem.shared_weights.iter().filter(|weight| weight.readers.contains(&op)) {
            let is_counted = |&other: &OpIndex| other < op && choices[other].device == choices[op].device;
            if !weight.readers.iter().any(is_counted) {
                held += weight.bytes;
            }
        }
        held
    }

    fn counted(&self, device: DeviceId, buffer: f64) -> f64 {
        if self.problem.machine.devices[device].counts_activations { buffer } else { 0.0 }
    }

    /// Each legal layout of the ends.
    pub(super) fn ends(&self) -> Vec<Ends> {
        let [before, after] = self.offload.ends();
        let ops: Vec<OpIndex> = ids(before.clone()).chain(ids(after.clone())).collect();
        let parts = ops.iter().map(|&op| u32::from(self.offload.part_of[op]) + 1).max().unwrap_or(0);
        let mut all: Vec<Ends> = Vec::new();
        // The device of each part is one digit of this number.
        'layouts: for number in 0..self.line.len().pow(parts) {
            let mut choices: Choices = self.problem.ops().map(|op| self.candidates[op][0]).collect();
            for &op in &ops {
                let digit = number / self.line.len().pow(self.offload.part_of[op].into()) % self.line.len();
                let Some(choice) = self.choice(op, self.line[digit]) else { continue 'layouts };
                choices[op] = choice;
            }
            let buffers = self.offload.buffer_sizes(&self.problem.machine, ops.iter().copied(), &choices);
            let mut shares: IdVec<DeviceId, Share> =
                buffers.entries().map(|(id, &size)| Share { held: 0.0, buffer: self.counted(id, size) }).collect();
            for &op in &ops {
                shares[choices[op].device].held += self.held_by(op, &choices);
            }
            let mut cost = self.stretch(before.clone(), &choices) + self.stretch(after.clone(), &choices);
            if !before.is_empty() {
                cost += self.launch(OpIndex::new(0), choices[OpIndex::new(0)].device);
            }
            all.push(Ends { choices, cost, shares });
        }
        all
    }

    /// Sets a layer's choices. `None` if one of its ops cannot be where the way has it.
    pub(super) fn lay_out(&self, layer: usize, core: usize, way: &Way, choices: &mut Choices) -> Option<()> {
        let other = if way.overflows || core == 0 { core + 1 } else { 0 };
        for op in ids::<OpIndex>(self.offload.layers[layer].clone()) {
            let is_moved = way.moved >> self.offload.part_of[op] & 1 == 1;
            choices[op] = self.choice(op, self.line[if is_moved { other } else { core }])?;
        }
        Some(())
    }

    /// The ways of a layer whose core is at this place in the line. `choices` has those of the ends, and is scribbled
    /// on.
    pub(super) fn ways(&self, layer: usize, core: usize, choices: &mut Choices) -> Vec<Way> {
        let ops = self.offload.layers[layer].clone();
        let parts = ids::<OpIndex>(ops).fold(0, |all, op| all | 1u32 << self.offload.part_of[op]) & !(1 << CORE);
        let parts = if core == 0 { parts & !(1 << NEXT_TO_CORE) } else { parts };
        let mut drafts = SmallVec::<[Way; 64]>::from_elem(Way::default(), 1);
        for place in self.offload.places_for_parts(core, self.line.len()) {
            let overflows = place != 0 && core != 0;
            if !overflows || layer + 1 < self.offload.layers.len() {
                let subsets = (1..=parts).filter(|moved| moved & !parts == 0);
                drafts.extend(subsets.map(|moved| Way { moved, overflows, ..Way::default() }));
            }
        }
        drafts.into_iter().filter_map(|way| self.priced(layer, core, way, choices)).collect()
    }

    fn priced(&self, layer: usize, core: usize, mut way: Way, choices: &mut Choices) -> Option<Way> {
        self.lay_out(layer, core, &way, choices)?;
        let ops = self.offload.layers[layer].clone();
        way.cost = self.stretch(ops.clone(), choices);
        for op in ids::<OpIndex>(ops) {
            let device = choices[op].device;
            let buffer = self.offload.buffers[op];
            let (share, size) = if device == self.line[0] {
                way.lent = self.line.get(1).map_or(0.0, |&card| self.counted(card, buffer.lent)).max(way.lent);
                (&mut way.host, buffer.on_host)
            } else if device == self.line[core.max(1)] {
                (&mut way.card, buffer.on_card)
            } else {
                (&mut way.next_card, buffer.on_card)
            };
            share.held += self.held_by(op, choices);
            share.buffer = self.counted(device, size).max(share.buffer);
        }
        way.cost.is_finite().then_some(way)
    }
}

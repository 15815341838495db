//! Cards that overlap on a prompt: what a split of whole layers then takes, and which split is quickest.

use std::ops::Range;

use opplace_arena::{Id, IdVec, ids};
use opplace_solver::problem::{DeviceId, OpIndex, Problem, TensorId};

use super::kernels::Times;
use super::{Layout, Served};

/// The first layers, split between the first cards.
#[derive(Clone)]
struct Split {
    /// What they take, were every micro-batch but the first free.
    serial: f64,
    /// What the later micro-batches take on the slowest card.
    slowest: f64,
    /// Each card that has layers, with the step before which they end.
    ends: Vec<(DeviceId, usize)>,
}

/// Adds a split, unless another of these stays as quick whatever follows.
fn keep(splits: &mut Vec<Split>, serial: f64, slowest: f64, ends: impl FnOnce() -> Vec<(DeviceId, usize)>) {
    if splits.iter().all(|other| other.serial + f64::max(other.slowest - slowest, 0.0) > serial) {
        splits.retain(|other| serial + f64::max(slowest - other.slowest, 0.0) > other.serial);
        splits.push(Split { serial, slowest, ends: ends() });
    }
}

/// What some layers take and need on one card.
#[derive(Clone, Copy, Default)]
struct Load {
    prompt: f64,
    generate: f64,
    held: f64,
    buffer: f64,
}

impl Served {
    /// The same, as quick as it is in one layout whose cards overlap. Each card then starts a micro-batch of the prompt
    /// as soon as the card before has finished it.
    pub fn overlapped(mut self, layout: &Layout) -> Self {
        let mut stages = IdVec::<DeviceId, f64>::filled(0.0, self.times[OpIndex::new(0)].len());
        for (step, &device) in layout.entries() {
            stages[device] += self.times[step][device].map_or(0.0, |times| times.prompt);
        }
        let all: f64 = stages.iter().sum();
        let slowest = stages.iter().copied().fold(0.0, f64::max);
        let passes = self.serving.prompt_passes(self.setup) as f64;
        let share = if all > 0.0 { (all + (passes - 1.0) * slowest) / (passes * all) } else { 1.0 };
        for (step, &device) in layout.entries() {
            for (other, times) in self.times[step].iter_mut().enumerate() {
                *times =
                    times.filter(|_| other == device.index()).map(|own| Times { prompt: share * own.prompt, ..own });
            }
        }
        self
    }

    /// Of the layouts in which cards hold every layer whole, the one that is quickest once they overlap. `problem` gives
    /// the machine, the pins and the tensors, and is that of any setup with the same micro-batch.
    pub fn quickest_split(&self, problem: &Problem) -> Option<Layout> {
        let host = problem.machine.host;
        let blocks = self.blocks();
        let passes = self.serving.prompt_passes(self.setup) as f64;
        // For each number of blocks, the splits of so many between the cards that have been looked at.
        let mut splits = vec![Vec::new(); blocks.len() + 1];
        splits[0].push(Split { serial: 0.0, slowest: 0.0, ends: vec![(host, blocks[0].start)] });
        for card in problem.machine.cards() {
            let device = &problem.machine.devices[card];
            let loads: Vec<Option<Load>> = blocks.iter().map(|block| self.load(problem, block, card)).collect();
            // From the back, so that no split gets this card twice.
            for first in (0..blocks.len()).rev() {
                let start = OpIndex::new(blocks[first].start);
                let made = made_by(problem, start.index() - 1);
                let mut entering = Vec::new();
                for Split { serial, slowest, ends } in &splits[first] {
                    let hop = problem.step_into(start, &made, ends[ends.len() - 1].0, card);
                    keep(&mut entering, serial + hop, *slowest, || ends.clone());
                }
                let mut total = Load::default();
                for (last, load) in loads.iter().enumerate().skip(first) {
                    let Some(load) = load else { break };
                    total.prompt += load.prompt;
                    total.generate += load.generate;
                    total.held += load.held;
                    total.buffer = total.buffer.max(if device.counts_activations { load.buffer } else { 0.0 });
                    if device.memory.is_some_and(|memory| total.held + total.buffer > memory) {
                        break;
                    }
                    let is_last = last + 1 == blocks.len();
                    let back = if is_last { self.logits_to_host(problem, card) } else { 0.0 };
                    for split in &entering {
                        let serial = split.serial + total.generate + total.prompt / passes + back;
                        let slowest = split.slowest.max(total.prompt * (passes - 1.0) / passes);
                        let ends = || [&split.ends[..], &[(card, blocks[last].end)]].concat();
                        keep(&mut splits[last + 1], serial, slowest, ends);
                    }
                }
            }
        }
        let best =
            splits[blocks.len()].iter().min_by(|a, b| (a.serial + a.slowest).total_cmp(&(b.serial + b.slowest)))?;
        let mut layout = Layout::default();
        for &(device, end) in &best.ends {
            while layout.len() < end {
                layout.push(device);
            }
        }
        Some(layout)
    }

    /// The steps of each run of layers that have to be on one card. The head counts as a layer.
    fn blocks(&self) -> Vec<Range<usize>> {
        let mut blocks: Vec<Range<usize>> = Vec::new();
        let mut previous = None;
        for (op, step) in self.steps.entries() {
            let Some(number) = step.layer else { continue };
            let follows = self.model.layers.get(number).is_some_and(|layer| layer.follows);
            match blocks.last_mut() {
                Some(block) if previous == step.layer || follows => block.end += 1,
                _ => blocks.push(op.index()..op.index() + 1),
            }
            previous = step.layer;
        }
        blocks
    }

    /// `None` if some step cannot be on the card.
    fn load(&self, problem: &Problem, block: &Range<usize>, card: DeviceId) -> Option<Load> {
        if problem.pins.iter().any(|pin| block.contains(&pin.op.index()) && !pin.devices.contains(&card)) {
            return None;
        }
        let mut load = Load::default();
        for op in ids::<OpIndex>(block.clone()) {
            let times = self.times[op][card]?;
            load.prompt += times.prompt;
            load.generate += times.generate;
            load.held += self.steps[op].weights + self.cache_bytes(&self.steps[op]);
            load.buffer = load.buffer.max(self.buffers[op].on_card);
        }
        Some(load)
    }

    fn logits_to_host(&self, problem: &Problem, card: DeviceId) -> f64 {
        let logits = made_by(problem, self.steps.len() - 1);
        logits.iter().map(|&id| problem.travel_time(&problem.tensors[id], card, problem.machine.host)).sum()
    }
}

fn made_by(problem: &Problem, step: usize) -> Vec<TensorId> {
    problem.tensors.ids().filter(|&id| problem.tensors[id].producer == Some(OpIndex::new(step))).collect()
}

//! The rules by which a language model's runtime lays its layers out on cards.
//!
//! A *card* is any device but the host. The ops run in one line, and most of them belong to a *layer*. The ops of a
//! layer form *parts*, each of which is on one device. One of those is the layer's *core*, which has its cache. The
//! cores lie in ranges: first on the host, and then on each card in turn. The other parts may leave their core only as
//! a [`Runtime`] allows.

use std::ops::Range;

use opplace_arena::{Id, IdVec, ids};

use super::{Choices, DeviceId, Machine, OpIndex, Problem, TensorId};

/// The number of the part that is a layer's core.
pub const CORE: u8 = 0;
/// The number of the part that never leaves a core on the host. It has attention's weights, after which llama.cpp would
/// send the whole cache.
pub const NEXT_TO_CORE: u8 = 1;

/// What a language model adds to a [`Problem`].
///
/// Each op waits for the one before it. A layer starts with an op of its core, and ends with one unless it ends the
/// problem. All that passes from one layer to the next goes from the last op of the one to the first of the other.
#[derive(Clone, Debug)]
pub struct Offload {
    /// Whose rules hold.
    pub runtime: Runtime,
    /// The ops of each layer. There is at least one, and no op lies between two. The others are the *ends*.
    pub layers: Vec<Range<usize>>,
    /// The layers whose core has to be with that of the layer before.
    pub followers: Vec<usize>,
    /// The ops of one layer that have the same number here are one part. So are those of the two ends together.
    pub part_of: IdVec<OpIndex, u8>,
    /// The working memory of each op.
    pub buffers: IdVec<OpIndex, Buffer>,
    /// The layout that the runtime would pick by itself, if it is one of this problem.
    pub usual: Option<Choices>,
}

/// Where the other parts of a layer may be, besides with its core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    /// If the core is on a card, some may be on the host; or else some on the next card, if the next layer's core is.
    /// If the core is on the host, some may be on the first card.
    LlamaCpp,
    /// Some may be on the host, if the core is on the first card.
    Accelerate,
}

/// The bytes that are in use while an op runs. A device keeps one buffer, which is as large as the most of those.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Buffer {
    /// On the card that has the op.
    pub on_card: f64,
    /// On the host, if that has the op.
    pub on_host: f64,
    /// On the first card, if the host has the op and lends it to that.
    pub lent: f64,
}

impl Machine {
    /// All devices but the host, in order.
    pub fn cards(&self) -> impl DoubleEndedIterator<Item = DeviceId> + Clone + use<'_> {
        self.devices.ids().filter(|&id| id != self.host)
    }

    /// The host, and then the cards. The cores of layers lie on them in this order.
    pub fn line(&self) -> Vec<DeviceId> {
        std::iter::once(self.host).chain(self.cards()).collect()
    }
}

impl Offload {
    /// The ops before the first layer, and then those after the last.
    pub(crate) fn ends(&self) -> [Range<usize>; 2] {
        [0..self.layers[0].start, self.layers[self.layers.len() - 1].end..self.part_of.len()]
    }

    /// The devices, other than its own, to which a core at this place in the [line](Machine::line) may send parts.
    pub(crate) fn places_for_parts(&self, core: usize, line_length: usize) -> Vec<usize> {
        match self.runtime {
            Runtime::LlamaCpp if core == 0 => (1..line_length).take(1).collect(),
            Runtime::LlamaCpp if core + 1 < line_length => vec![0, core + 1],
            Runtime::LlamaCpp => vec![0],
            Runtime::Accelerate if core == 1 => vec![0],
            Runtime::Accelerate => Vec::new(),
        }
    }

    /// The size of each device's buffer, for some of the ops.
    pub(crate) fn buffer_sizes(
        &self,
        machine: &Machine,
        ops: impl Iterator<Item = OpIndex>,
        choices: &Choices,
    ) -> IdVec<DeviceId, f64> {
        let mut sizes = machine.per_device(0.0);
        let first_card = machine.cards().next();
        for op in ops {
            let device = choices[op].device;
            let buffer = self.buffers[op];
            if device != machine.host {
                sizes[device] = buffer.on_card.max(sizes[device]);
                continue;
            }
            sizes[device] = buffer.on_host.max(sizes[device]);
            if let Some(card) = first_card {
                sizes[card] = buffer.lent.max(sizes[card]);
            }
        }
        sizes
    }

    /// The first of `ops` that is apart from an earlier one of its part.
    fn parted_op(&self, ops: impl Iterator<Item = OpIndex> + Clone, choices: &Choices) -> Option<OpIndex> {
        ops.clone().find(|&op| {
            let first = ops.clone().find(|&other| self.part_of[other] == self.part_of[op]).unwrap_or(op);
            choices[first].device != choices[op].device
        })
    }
}

impl Problem {
    /// What it costs to get to an op of the line on one device, from the op before it on another. `made` has
    /// the tensors of that one.
    pub fn step_into(&self, op: OpIndex, made: &[TensorId], from: DeviceId, to: DeviceId) -> f64 {
        let mut cost = self.frequency(op) * self.machine.devices[to].launch;
        for &id in made {
            if self.readers[id].contains(&op) {
                cost += self.travel_time(&self.tensors[id], from, to);
            }
        }
        cost
    }

    /// The first op that is where the runtime cannot have it.
    pub(super) fn misplaced_op(&self, choices: &Choices) -> Option<OpIndex> {
        let offload = self.offload.as_ref()?;
        let line = self.machine.line();
        let place = |op: OpIndex| line.iter().position(|&device| device == choices[op].device).unwrap_or_default();
        if let Some(op) = offload.parted_op(offload.ends().into_iter().flat_map(ids), choices) {
            return Some(op);
        }
        let mut previous = 0;
        for (number, layer) in offload.layers.iter().enumerate() {
            let first = OpIndex::new(layer.start);
            let core = place(first);
            if core < previous || core > previous && offload.followers.contains(&number) {
                return Some(first);
            }
            previous = core;
            if let Some(op) = offload.parted_op(ids(layer.clone()), choices) {
                return Some(op);
            }
            let next_core = offload.layers.get(number + 1).map(|next| place(OpIndex::new(next.start)));
            let mut elsewhere = None;
            for op in ids::<OpIndex>(layer.clone()).filter(|&op| place(op) != core) {
                let there = place(op);
                let is_allowed = offload.places_for_parts(core, line.len()).contains(&there)
                    && if core == 0 {
                        offload.part_of[op] != NEXT_TO_CORE
                    } else {
                        there == 0 || Some(there) == next_core
                    };
                if !is_allowed || *elsewhere.get_or_insert(there) != there {
                    return Some(op);
                }
            }
        }
        None
    }
}

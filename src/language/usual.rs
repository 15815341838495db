//! The layouts that the runtimes pick by themselves. They fill memory, and know nothing of speed.

use opplace_arena::IdVec;
use opplace_solver::problem::{CORE, DeviceId, Machine};

use super::{Layout, Role, Served, Step};

/// Gives the bytes that a layout needs of each device.
type Gauge<'a> = &'a dyn Fn(&Layout) -> IdVec<DeviceId, f64>;

/// `infer_auto_device_map` is told of less and less memory, in so many steps, until the request fits beside its
/// weights.
const MARGINS: usize = 200;

/// Whether llama.cpp's cards would overlap in this layout, unless it were told otherwise.
pub fn is_pipelined(served: &Served, machine: &Machine, layout: &Layout) -> bool {
    let mut core = machine.host;
    let is_whole = served.steps.iter().zip(layout).filter(|(step, _)| step.layer.is_some()).all(|(step, &device)| {
        if step.part == CORE {
            core = device;
        }
        device == core && device != machine.host
    });
    is_whole && machine.cards().count() > 1
}

/// Whether each card has the bytes that are needed of it.
pub fn fits_the_cards(machine: &Machine, needed: &IdVec<DeviceId, f64>) -> bool {
    machine.cards().all(|card| machine.devices[card].memory.is_none_or(|memory| needed[card] <= memory))
}

/// One layer, as `--fit` sees it. Devices go by their places in the line.
#[derive(Clone, Copy, Default)]
struct Slot {
    core: usize,
    /// The steps that are at `elsewhere`.
    moved: Moved,
    elsewhere: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Moved {
    #[default]
    Nothing,
    Experts,
    Roles(&'static [Role]),
}

struct Fit<'a> {
    served: &'a Served,
    machine: &'a Machine,
    line: Vec<DeviceId>,
    gauge: Gauge<'a>,
    /// The last is the head's.
    slots: Vec<Slot>,
}

/// What llama.cpp's `--fit` does, by `common/fit.cpp` of version 1.0.0, with each card's `reserve` as its margin.
pub fn fit_layout(served: &Served, machine: &Machine, gauge: Gauge) -> Layout {
    let slots = vec![Slot::default(); served.model.layers.len() + 1];
    let mut fit = Fit { served, machine, line: machine.line(), gauge, slots };
    fit.split_by_free_memory();
    fit.keep_followers();
    if (1..fit.line.len()).all(|place| fit.fits(place)) {
        return fit.layout();
    }
    fit.fill_from_the_back();
    if served.model.layers.iter().any(|layer| layer.has_experts()) && fit.slots[0].core > 0 {
        fit.bring_experts_back();
    }
    fit.layout()
}

impl Fit<'_> {
    fn layout(&self) -> Layout {
        let place = |step: &Step| {
            let Some(number) = step.layer else { return 0 };
            let slot = self.slots[number];
            let is_moved = match slot.moved {
                Moved::Nothing => false,
                Moved::Roles(roles) => roles.contains(&step.role),
                Moved::Experts => {
                    let weights = self.served.model.layers[number].weights_of(step.role);
                    step.part != CORE && weights.into_iter().any(|weight| weight.experts.is_some())
                }
            };
            if is_moved { slot.elsewhere } else { slot.core }
        };
        self.served.steps.iter().map(|step| self.line[place(step)]).collect()
    }

    fn fits(&self, place: usize) -> bool {
        let device = self.line[place];
        self.machine.devices[device].memory.is_none_or(|memory| (self.gauge)(&self.layout())[device] <= memory)
    }

    /// Keeps a change to one layer if these cards still have room.
    fn try_slot(&mut self, layer: usize, slot: Slot, places: &[usize]) -> bool {
        let before = std::mem::replace(&mut self.slots[layer], slot);
        let fits = places.iter().all(|&place| place == 0 || self.fits(place));
        if !fits {
            self.slots[layer] = before;
        }
        fits
    }

    /// Whether a layer has to be with the one before. `--fit` does not know that, so its nearest layout that has them
    /// together stands in.
    fn follows(&self, layer: usize) -> bool {
        self.served.model.layers.get(layer).is_some_and(|layer| layer.follows)
    }

    fn keep_followers(&mut self) {
        for number in 1..self.slots.len() {
            if self.follows(number) {
                self.slots[number].core = self.slots[number - 1].core;
            }
        }
    }

    /// llama.cpp's default, which `--fit` leaves alone if it fits.
    fn split_by_free_memory(&mut self) {
        // A card without a limit counts as far larger than any that has one.
        let free = |&id: &DeviceId| {
            self.machine.devices[id].memory.map_or(1e18, |memory| memory + self.machine.devices[id].reserve)
        };
        let shares: Vec<f64> = self.line[1..].iter().map(free).collect();
        let last = self.slots.len() - 1;
        let unused = self.served.model.unused_layers;
        for (layer, slot) in self.slots.iter_mut().enumerate() {
            let number = if layer == last { layer + unused } else { layer };
            let mark = shares.iter().sum::<f64>() * number as f64 / (last + 1 + unused) as f64;
            let ends_after = |place: &usize| shares[..*place].iter().sum::<f64>() > mark;
            slot.core = (1..=shares.len()).find(ends_after).unwrap_or(shares.len());
        }
    }

    /// Gives each card, from the last to the first, as many layers as it holds without their experts.
    fn fill_from_the_back(&mut self) {
        self.slots.fill(Slot::default());
        let mut left = self.slots.len();
        for core in (1..self.line.len()).rev() {
            while left > 0 {
                let has_experts = self.served.model.layers.get(left - 1).is_some_and(|layer| layer.has_experts());
                let moved = if has_experts { Moved::Experts } else { Moved::Nothing };
                if !self.try_slot(left - 1, Slot { core, moved, elsewhere: 0 }, &[core]) {
                    break;
                }
                left -= 1;
            }
            if self.follows(left) {
                self.slots[left] = Slot::default();
                left += 1;
            }
        }
    }

    /// Gives each card, from the first to the last, as many whole layers from the front as it holds, and part of one
    /// more.
    fn bring_experts_back(&mut self) {
        let layers = self.slots.len() - 1;
        let mut next = 0;
        for core in 1..self.line.len() {
            if next == layers || self.slots[next].core < core {
                break;
            }
            let before = self.slots.clone();
            while next < layers && self.try_slot(next, Slot { core, ..Slot::default() }, &[core]) {
                next += 1;
            }
            if self.follows(next) && self.slots[next].core != self.slots[next - 1].core {
                next -= 1;
                self.slots[next] = before[next];
            }
            if self.follows(next + 1) && self.slots[next + 1].core != core {
                continue;
            }
            let elsewhere = if core + 1 < self.line.len() { core + 1 } else { 0 };
            let parts: [&[Role]; 3] =
                [&[Role::Down], &[Role::Gate, Role::Down], &[Role::Gate, Role::Up, Role::Down, Role::Shared]];
            let slots = parts.map(|roles| Slot { core, moved: Moved::Roles(roles), elsewhere });
            if next < layers && slots.into_iter().any(|slot| self.try_slot(next, slot, &[core, elsewhere])) {
                next += 1;
            }
        }
        // `--fit` can send part of a layer to a card that the next layer is not on, which is no layout of opplace's.
        for layer in 0..layers {
            if self.slots[layer].elsewhere != self.slots[layer + 1].core {
                self.slots[layer].elsewhere = 0;
            }
        }
    }
}

/// What `infer_auto_device_map` does: it fills the cards in order and then the host, and keeps room on the first for
/// the largest module that is still to come.
///
/// It leaves no room for the cache. So this is its layout for the most memory that a user could tell it of, and still
/// have the request fit.
pub fn accelerate_layout(served: &Served, machine: &Machine, gauge: Gauge) -> Option<Layout> {
    let cards: Vec<DeviceId> = machine.cards().collect();
    let first_card = *cards.first()?;
    // For each step, the most weights that a later one has of its own.
    let mut largest_later = vec![0.0; served.steps.len()];
    for (position, step) in served.steps.iter().enumerate().skip(1).rev() {
        let own = if step.role == Role::Head && served.model.is_tied { 0.0 } else { step.weights };
        largest_later[position - 1] = f64::max(own, largest_later[position]);
    }
    for margin in 0..=MARGINS {
        let room = |card: DeviceId, largest: f64| {
            let told = machine.devices[card].memory.unwrap_or(f64::MAX) * (1.0 - margin as f64 / MARGINS as f64);
            if card == first_card { told - largest } else { told }
        };
        let mut layout = Layout::default();
        let mut remaining = cards.iter().copied().peekable();
        let mut used = 0.0;
        for (step, &largest) in served.steps.iter().zip(&largest_later) {
            let device = match step.role {
                Role::Head if served.model.is_tied => layout[Default::default()],
                Role::Embedding | Role::Projection | Role::Head => {
                    while remaining.next_if(|&card| used + step.weights > room(card, largest)).is_some() {
                        used = 0.0;
                    }
                    used += step.weights;
                    remaining.peek().copied().unwrap_or(machine.host)
                }
                _ => first_card,
            };
            layout.push(device);
        }
        let layout = with_host_blocks_first(served, machine, layout);
        if fits_the_cards(machine, &gauge(&layout)) {
            return Some(layout);
        }
    }
    None
}

/// The first card runs the host's blocks, so here those lie in its range. Blocks are alike, and their order costs next
/// to nothing.
fn with_host_blocks_first(served: &Served, machine: &Machine, mut layout: Layout) -> Layout {
    let line = machine.line();
    let blocks = served.steps.entries().filter(|(_, step)| step.role == Role::Projection);
    let mut devices: Vec<DeviceId> = blocks.map(|(op, _)| layout[op]).collect();
    devices.sort_by_key(|device| line.iter().position(|each| each == device));
    for (op, step) in served.steps.entries() {
        if let Some(layer) = step.layer {
            layout[op] = if devices[layer] == machine.host && step.part == CORE { line[1] } else { devices[layer] };
        }
    }
    layout
}

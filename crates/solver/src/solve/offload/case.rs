//! A part of the search in which all that ties distant layers together is fixed, but for the memory of each card.

use opplace_arena::Id;

use super::ways::{Ends, Pricer, Share, Way};
use crate::problem::{Choices, DeviceId, OpIndex};

/// The price of memory is found by halving a range so often.
const HALVINGS: usize = 30;

/// For each layer and each place in the line, its ways with the core there.
pub(super) type Ways = Vec<Vec<Vec<Way>>>;

/// The way of each layer, with the place of its core.
pub(super) type Path = Vec<(usize, Way)>;

/// The ends as they are laid out, and what the layers may then ask of the first card's buffer and of the host.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub pricer: &'a Pricer<'a>,
    pub ends: &'a Ends,
    pub ways: &'a Ways,
    /// The first card's buffer has at least this size, and no way may need more of it.
    pub lent: f64,
    /// No way may need more of the host's buffer.
    pub host_buffer: f64,
    /// What each byte that the host holds adds to the cost.
    pub host_price: f64,
}

impl Case<'_> {
    /// The card that layers fill while their cores are at a place in the line. Those on the host fill the first.
    fn card(&self, place: usize) -> Option<DeviceId> {
        self.pricer.line.get(place.max(1)).copied()
    }

    /// What that card has before any layer comes.
    pub(super) fn start(&self, place: usize) -> Share {
        let share = self.card(place).map_or(Share::default(), |card| self.ends.shares[card]);
        if place <= 1 { Share { buffer: share.buffer.max(self.lent), ..share } } else { share }
    }

    /// That card's. The host's own limit is met by its price.
    pub(super) fn memory(&self, place: usize) -> f64 {
        self.card(place).and_then(|card| self.pricer.problem.machine.devices[card].memory).unwrap_or(f64::INFINITY)
    }

    pub(super) fn host_bytes(&self, path: &Path) -> f64 {
        self.ends.shares[self.pricer.line[0]].held + path.iter().map(|(_, way)| way.host.held).sum::<f64>()
    }

    pub(super) fn choices(&self, path: &Path) -> Choices {
        let mut choices = self.ends.choices.clone();
        for (layer, (core, way)) in path.iter().enumerate() {
            self.pricer.lay_out(layer, *core, way, &mut choices).expect("a way is legal");
        }
        choices
    }

    /// The ways that are allowed here and that no other beats, each with the price of the host's bytes in its cost.
    fn unbeaten(&self, ways: &[Way]) -> Vec<Way> {
        let allowed = ways.iter().filter(|way| way.lent <= self.lent && way.host.buffer <= self.host_buffer);
        let mut all: Vec<Way> =
            allowed.map(|way| Way { cost: way.cost + self.host_price * way.host.held, ..*way }).collect();
        all.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        let is_within = |a: Share, b: Share| a.held <= b.held && a.buffer <= b.buffer;
        let mut kept: Vec<Way> = Vec::new();
        for way in all {
            let beats = |other: &Way| {
                (way.overflows || !other.overflows)
                    && is_within(other.card, way.card)
                    && is_within(other.next_card, way.next_card)
            };
            if !kept.iter().any(beats) {
                kept.push(way);
            }
        }
        kept
    }
}

/// A case with its ways sifted, and a bound on what the layers still to come can cost.
///
/// The bound lets each card hold any number of bytes, but charges one price for each, and gives back that of all the
/// room that there is.
pub(super) struct Tables<'a> {
    pub case: Case<'a>,
    pub ways: Ways,
    /// For each layer and then for the end, what it costs to step into it from one place in the line to another. For
    /// the first layer only the second place matters, and for the end only the first.
    pub steps: Vec<Vec<Vec<f64>>>,
    price: f64,
    /// For each layer and place, the least that it and all later layers cost with its core there, and their bytes on
    /// cards.
    rest: Vec<Vec<(f64, f64)>>,
    /// For each place, the room for layers on the cards after it.
    later_room: Vec<f64>,
}

impl<'a> Tables<'a> {
    pub(super) fn new(case: Case<'a>) -> Self {
        let ways: Ways = case.ways.iter().map(|layer| layer.iter().map(|ways| case.unbeaten(ways)).collect()).collect();
        let places = case.pricer.line.len();
        let mut later_room = vec![0.0; places];
        for place in (1..places).rev() {
            let from_host = ways.iter().flat_map(|layer| &layer[0]).filter(|way| place == 1 && way.moved != 0);
            let own = ways.iter().flat_map(|layer| &layer[place]).chain(from_host).map(|way| way.card.buffer);
            let least_buffer = own.fold(f64::INFINITY, f64::min).max(case.start(place).buffer);
            let room = case.memory(place) - case.start(place).held - least_buffer;
            later_room[place - 1] = later_room[place] + room.max(0.0);
        }
        let mut tables = Self { case, ways, steps: steps(&case), price: 0.0, rest: Vec::new(), later_room };
        tables.find_price();
        tables
    }

    /// The bound is highest at the price at which the layers want just the room that there is.
    fn find_price(&mut self) {
        self.set_price(0.0);
        if self.first().1 <= self.later_room[0] {
            return;
        }
        let costs = self.ways.iter().flatten().flatten().map(|way| way.cost);
        // No byte is worth more than the dearest layer.
        let mut high = costs.fold(f64::MIN_POSITIVE, f64::max);
        let mut low = high * 1e-15;
        for _ in 0..HALVINGS {
            self.set_price((low * high).sqrt());
            if self.first().1 > self.later_room[0] { low = self.price } else { high = self.price }
        }
    }

    fn set_price(&mut self, price: f64) {
        let places = self.later_room.len();
        self.price = price;
        self.rest = vec![vec![(f64::INFINITY, 0.0); places]; self.ways.len()];
        for layer in (0..self.ways.len()).rev() {
            for place in 0..places {
                let onward = self.onward(layer + 1, place);
                for way in &self.ways[layer][place] {
                    let held = way.card.held + way.next_card.held;
                    let cost = way.cost + price * held + onward.0;
                    if cost < self.rest[layer][place].0 {
                        self.rest[layer][place] = (cost, held + onward.1);
                    }
                }
            }
        }
    }

    /// Like an entry of `rest`, from the end of the layer before, whose core is at `from`.
    fn onward(&self, layer: usize, from: usize) -> (f64, f64) {
        let Some(rest) = self.rest.get(layer) else { return (self.steps[layer][from][from], 0.0) };
        let mut best = (f64::INFINITY, 0.0);
        for (to, &(cost, held)) in rest.iter().enumerate().skip(from) {
            let cost = cost + self.steps[layer][from][to];
            if cost < best.0 {
                best = (cost, held);
            }
        }
        best
    }

    fn first(&self) -> (f64, f64) {
        self.onward(0, 0)
    }

    /// What is left for the host to hold, were every card filled to its last byte.
    pub(super) fn least_host_bytes(&self) -> f64 {
        let mut held = 0.0;
        for layer in self.case.ways {
            let each = layer.iter().flatten().map(|way| way.host.held + way.card.held + way.next_card.held);
            held += each.fold(f64::INFINITY, f64::min);
        }
        self.case.host_bytes(&Path::new()) + f64::max(held - self.later_room[0], 0.0)
    }

    /// What the ends cost, with the price of their bytes on the host.
    pub(super) fn cost_of_ends(&self) -> f64 {
        self.case.ends.cost + self.case.host_price * self.case.host_bytes(&Path::new())
    }

    fn refund(&self, room: f64) -> f64 {
        if self.price > 0.0 { self.price * room } else { 0.0 }
    }

    /// No layout of this case costs less.
    pub(super) fn bound(&self) -> f64 {
        self.cost_of_ends() + self.first().0 - self.refund(self.later_room[0])
    }

    /// The least that a layer and those after it cost, if its core goes to a place that has `share` already.
    pub(super) fn bound_from(&self, layer: usize, place: usize, share: Share) -> f64 {
        let room = self.case.memory(place) - share.held - share.buffer;
        self.rest[layer][place].0 - self.refund(room + self.later_room.get(place.max(1)).unwrap_or(&0.0))
    }
}

fn steps(case: &Case) -> Vec<Vec<Vec<f64>>> {
    let Pricer { offload, line, .. } = case.pricer;
    let [before, after] = offload.ends();
    let device_of = |position: usize| case.ends.choices[OpIndex::new(position)].device;
    let mut steps = Vec::new();
    for (layer, position) in offload.layers.iter().map(|layer| layer.start).chain([after.start]).enumerate() {
        let step = |from, to| {
            if from != to && offload.followers.contains(&layer) {
                return f64::INFINITY;
            }
            let from = if position == before.end && position > 0 { device_of(position - 1) } else { from };
            let to = if after.contains(&position) { device_of(position) } else { to };
            case.pricer.step_into(position, from, to)
        };
        steps.push(line.iter().map(|&from| line.iter().map(|&to| step(from, to)).collect()).collect());
    }
    steps
}

//! Fills the cards layer by layer, and keeps each start that no other beats in both memory and cost.

use super::case::{Path, Tables};
use super::ways::{Share, Way};
use crate::solve::progress::Progress;

/// Sorting makes one start about as much work as so many entries of a table.
const WORK_PER_START: u64 = 6;

/// A layout of the layers before some one, which leaves that one's core a known place.
#[derive(Clone, Copy)]
struct Start {
    /// What the card that is being filled has so far.
    share: Share,
    cost: f64,
    /// The least cost of this one and of those that were dropped in its favour.
    floor: f64,
    /// Its last step in the trail. The first layer has none before it.
    last: Option<u32>,
}

/// One layer of a [`Start`].
#[derive(Clone, Copy)]
struct Step {
    before: Option<u32>,
    place: u8,
    way: u8,
}

/// What one pass has found.
pub(super) struct Filled {
    /// With its cost.
    pub best: Option<(Path, f64)>,
    /// No layout costs less.
    pub bound: f64,
}

/// It drops a start for one with fewer bytes that costs at most `slack` more, and any that cannot end below `cutoff`.
/// With no slack it is exact. `None` if it meets a limit of the search.
pub(super) fn fill(tables: &Tables, slack: f64, cutoff: f64, progress: &mut Progress) -> Option<Filled> {
    let case = &tables.case;
    let places = case.pricer.line.len();
    let mut pass = Pass { tables, slack, cutoff, trail: Vec::new(), bound: f64::INFINITY, end: None };
    if (1..places).any(|place| !pass.fits(place, case.start(place))) {
        return Some(Filled { best: None, bound: f64::INFINITY });
    }
    let first = |place: usize| {
        let cost = tables.cost_of_ends() + tables.steps[0][0][place];
        vec![Start { share: case.start(place), cost, floor: cost, last: None }]
    };
    let mut starts: Vec<Vec<Start>> = (0..places).map(first).collect();
    for layer in 0..tables.ways.len() {
        let mut next = vec![Vec::new(); places];
        for (place, starts) in starts.iter().enumerate() {
            progress.work += WORK_PER_START * (starts.len() * tables.ways[layer][place].len()) as u64;
            pass.extend(layer, place, starts, &mut next);
        }
        starts = next.into_iter().map(|offers| pass.sift(offers)).collect();
        if progress.limit().is_some() {
            return None;
        }
    }
    Some(Filled { best: pass.end.map(|(step, cost)| (pass.path(step), cost)), bound: pass.bound })
}

struct Pass<'a> {
    tables: &'a Tables<'a>,
    slack: f64,
    cutoff: f64,
    trail: Vec<Step>,
    /// The least of the bounds of what was cut off, and of the floors of whole layouts.
    bound: f64,
    /// The last step and the cost of the best whole layout.
    end: Option<(Step, f64)>,
}

/// A start that is not in the trail yet.
type Offer = (Start, Step);

fn with(share: Share, more: Share) -> Share {
    Share { held: share.held + more.held, buffer: share.buffer.max(more.buffer) }
}

impl Pass<'_> {
    fn fits(&self, place: usize, share: Share) -> bool {
        share.held + share.buffer <= self.tables.case.memory(place)
    }

    /// Adds one layer, in each of its ways, to the starts that have its core at `place`.
    fn extend(&mut self, layer: usize, place: usize, starts: &[Start], next: &mut [Vec<Offer>]) {
        let tables = self.tables;
        let steps = &tables.steps[layer + 1][place];
        let is_last = layer + 1 == tables.ways.len();
        for (number, way) in tables.ways[layer][place].iter().enumerate() {
            // Once the layers go on to another card, it no longer matters how full this one is.
            let mut cheapest: Option<Offer> = None;
            for start in starts {
                let share = with(start.share, way.card);
                if !self.fits(place, share) {
                    continue;
                }
                let grown = Start { share, cost: start.cost + way.cost, floor: start.floor + way.cost, last: None };
                let step = Step { before: start.last, place: place as u8, way: number as u8 };
                if !way.overflows && !is_last {
                    self.offer(layer + 1, place, (grown, step), next);
                }
                // The first card keeps what it has got of the host's layers.
                if let Some(&cost) = steps.get(1).filter(|_| place == 0 && !is_last) {
                    self.offer(
                        layer + 1,
                        1,
                        (Start { cost: grown.cost + cost, floor: grown.floor + cost, ..grown }, step),
                        next,
                    );
                }
                let (best, best_step) = cheapest.get_or_insert((grown, step));
                best.floor = best.floor.min(grown.floor);
                if grown.cost < best.cost {
                    (best.cost, *best_step) = (grown.cost, step);
                }
            }
            let Some((grown, step)) = cheapest else { continue };
            if is_last {
                self.bound = self.bound.min(grown.floor + steps[place]);
                if self.end.is_none_or(|(_, cost)| grown.cost + steps[place] < cost) {
                    self.end = Some((step, grown.cost + steps[place]));
                }
                continue;
            }
            let furthest = if way.overflows { place + 1 } else { steps.len() - 1 };
            for (to, &cost) in steps.iter().enumerate().take(furthest + 1).skip(place.max(1) + 1) {
                let share = with(tables.case.start(to), way.next_card);
                let moved = Start { share, cost: grown.cost + cost, floor: grown.floor + cost, last: None };
                if self.fits(to, share) {
                    self.offer(layer + 1, to, (moved, step), next);
                }
            }
        }
    }

    fn offer(&mut self, layer: usize, place: usize, offer: Offer, next: &mut [Vec<Offer>]) {
        let bound = offer.0.floor + self.tables.bound_from(layer, place, offer.0.share);
        if bound < self.cutoff {
            next[place].push(offer);
        } else {
            self.bound = self.bound.min(bound);
        }
    }

    /// Buffers come in few sizes, so only the starts with the same one are compared.
    fn sift(&mut self, mut offers: Vec<Offer>) -> Vec<Start> {
        let key = |(start, _): &Offer| [start.share.buffer, start.share.held, start.cost].map(f64::to_bits);
        // None of these is negative, so their bits are in their order.
        offers.sort_by_key(key);
        let mut kept: Vec<Start> = Vec::new();
        for (start, step) in offers {
            match kept.last_mut() {
                Some(smaller)
                    if smaller.share.buffer == start.share.buffer && smaller.cost <= start.cost + self.slack =>
                {
                    smaller.floor = smaller.floor.min(start.floor);
                }
                _ => {
                    kept.push(Start { last: Some(self.trail.len() as u32), ..start });
                    self.trail.push(step);
                }
            }
        }
        kept
    }

    fn path(&self, last: Step) -> Path {
        let mut steps: Vec<Step> =
            std::iter::successors(Some(last), |step| step.before.map(|before| self.trail[before as usize])).collect();
        steps.reverse();
        let way = |(layer, step): (usize, &Step)| -> (usize, Way) {
            (step.place.into(), self.tables.ways[layer][usize::from(step.place)][usize::from(step.way)])
        };
        steps.iter().enumerate().map(way).collect()
    }
}

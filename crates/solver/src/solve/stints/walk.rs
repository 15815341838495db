//! The cheapest way through a lattice on which no stint is too full.
//!
//! A *prefix* is a way through the layers so far. Of those that reach one state, only the ones that no other beats in
//! both cost and fullness go on. If too many are left, the least promising are dropped where an answer is wanted. Where
//! a bound is wanted, those of each state are merged into one that is as cheap and as empty as any of them.

use opplace_arena::{IdVec, Lists};

use super::lattice::{Lattice, Layer};
use super::roles::{MAIN, Role, SIDE};
use super::turn::Effect;
use crate::problem::OpIndex;
use crate::solve::TOLERANCE;
use crate::solve::progress::Progress;

/// A prefix is compared with at most so many cheaper ones. Keeping one that is beaten costs only time.
const MAX_RIVALS: usize = 24;
const WORK_PER_PREFIX: u64 = 3;

/// What one stint may take.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub memory: f64,
    pub load: f64,
}

impl Room {
    /// The *share* of a twin that some weights take, beside a peak of activations. A twin's shares add up to at most
    /// one, since its own peak is no lower than that of any of its ops.
    pub(super) fn share(self, weights: f64, peak: f64) -> f64 {
        if weights > 0.0 { weights / (self.memory - peak).max(weights) } else { 0.0 }
    }
}

/// What a walk is for.
#[derive(Clone, Copy)]
pub(super) enum Aim {
    /// A bound. Costs from `cutoff` on need not be told apart.
    Bound { cutoff: f64 },
    /// An answer with at most so many twins after the first.
    Answer { new_twins: u8 },
}

/// For each state after each op, a guess at what the rest of the way costs.
pub(super) type Outlooks = IdVec<OpIndex, Vec<f64>>;

pub(super) struct Walk<'a> {
    pub lattice: &'a Lattice,
    pub aim: Aim,
    pub room: Room,
    /// For a whole twin. In an answer it only ranks the prefixes.
    pub share_price: f64,
    /// How many prefixes go on from each layer.
    pub width: usize,
    /// What each effect of each layer costs.
    pub costs: Lists<OpIndex, f64>,
    /// For a bound they must never be too high.
    pub outlooks: Outlooks,
}

/// The best way that a walk has found.
pub(super) struct Way {
    pub cost: f64,
    pub effects: IdVec<OpIndex, Effect>,
    /// The shares of twins that it takes.
    pub shares: f64,
}

#[derive(Clone, Copy, Default)]
struct Prefix {
    cost: f64,
    /// The cost with the outlook, and with the shares of the stints that are still open.
    promise: f64,
    /// Those of the main twin and the side twin.
    stints: [Stint; 2],
    shares: f64,
    state: u32,
    /// Only an answer counts them.
    new_twins: u8,
    trail: Trail,
}

/// The prefix that another grew from, by its place in the layer before, and the effect that was added.
#[derive(Clone, Copy, Default)]
struct Trail {
    before: u32,
    effect: u32,
}

/// How full a twin has become since it took up a role.
#[derive(Clone, Copy, Default)]
struct Stint {
    weights: f64,
    peak: f64,
    load: f64,
}

impl Stint {
    fn least(self, other: Self) -> Self {
        Self {
            weights: self.weights.min(other.weights),
            peak: self.peak.min(other.peak),
            load: self.load.min(other.load),
        }
    }
}

impl Prefix {
    fn is_as_empty_as(&self, other: &Self) -> bool {
        let mut pairs = self.stints.iter().zip(&other.stints);
        pairs.all(|(own, other)| own.weights <= other.weights && own.peak <= other.peak && own.load <= other.load)
    }

    /// It is less for a prefix that is emptier in every way.
    fn fullness(&self) -> f64 {
        self.stints.iter().map(|stint| stint.weights + stint.peak + stint.load).sum()
    }
}

/// For each state after each op, the least that the rest of the way can cost if a stint may be any size.
pub(super) fn outlooks(lattice: &Lattice, costs: &Lists<OpIndex, f64>) -> Outlooks {
    let mut outlooks = IdVec::filled(Vec::new(), lattice.layers.len());
    let mut after = vec![0.0; lattice.layers.last().map_or(0, |layer| layer.can_spare_side.len())];
    for op in lattice.layers.ids().rev() {
        let costs = &costs[op];
        let mut before = Vec::with_capacity(lattice.layers[op].moves.len());
        for (_, moves) in lattice.layers[op].moves.entries() {
            let totals = moves.iter().map(|each| costs[each.effect as usize] + after[each.to as usize]);
            before.push(totals.fold(f64::INFINITY, f64::min));
        }
        outlooks[op] = std::mem::replace(&mut after, before);
    }
    outlooks
}

/// How a walk ended.
pub(super) enum Ending {
    Found(Way),
    /// Every way is too full, reaches the cutoff, or was dropped.
    NoWay,
    /// The search has reached a limit.
    Stopped,
}

impl Walk<'_> {
    pub(super) fn run(&self, progress: &mut Progress) -> Ending {
        progress.work += self.lattice.move_count as u64 / 4;
        let mut prefixes = vec![Prefix::default()];
        let mut trails = Lists::<OpIndex, Trail>::default();
        for (op, layer) in self.lattice.layers.entries() {
            if progress.limit().is_some() || !progress.has_room_for(2 * size_of_val(trails.items())) {
                return Ending::Stopped;
            }
            let longer = self.extend(op, layer, &prefixes);
            progress.work += WORK_PER_PREFIX * longer.len() as u64;
            prefixes = self.narrowed(unbeaten(longer, layer.can_spare_side.len()));
            trails.push(prefixes.iter().map(|prefix| prefix.trail));
        }
        for prefix in &mut prefixes {
            self.close(prefix, MAIN);
            self.close(prefix, SIDE);
        }
        let Some(mut place) = (0..prefixes.len()).min_by(|&a, &b| prefixes[a].cost.total_cmp(&prefixes[b].cost)) else {
            return Ending::NoWay;
        };
        let Prefix { cost, shares, .. } = prefixes[place];
        let mut effects = IdVec::filled(Effect::default(), trails.len());
        for op in trails.ids().rev() {
            let trail = trails[op][place];
            effects[op] = self.lattice.layers[op].effects[trail.effect as usize];
            place = trail.before as usize;
        }
        Ending::Found(Way { cost, effects, shares })
    }

    /// Every prefix with every move that it has room for.
    fn extend(&self, op: OpIndex, layer: &Layer, prefixes: &[Prefix]) -> Vec<Prefix> {
        let costs = &self.costs[op];
        let outlooks = &self.outlooks[op];
        let cutoff = match self.aim {
            Aim::Bound { cutoff } => cutoff,
            Aim::Answer { .. } => f64::INFINITY,
        };
        let mut longer = Vec::with_capacity(3 * prefixes.len());
        for (place, prefix) in prefixes.iter().enumerate() {
            for each in &layer.moves[prefix.state as usize] {
                let cost = costs[each.effect as usize];
                let outlook = outlooks[each.to as usize];
                if prefix.cost + cost + outlook >= cutoff {
                    continue;
                }
                let Some(mut next) = self.filled(prefix, &layer.effects[each.effect as usize], layer) else { continue };
                if layer.can_spare_side[each.to as usize] {
                    self.close(&mut next, SIDE);
                }
                next.cost += cost;
                let open_shares: f64 = next.stints.iter().map(|stint| self.room.share(stint.weights, stint.peak)).sum();
                let promise = next.cost + self.share_price * open_shares + outlook;
                if promise < cutoff {
                    let trail = Trail { before: place as u32, effect: each.effect };
                    longer.push(Prefix { promise, state: each.to, trail, ..next });
                }
            }
        }
        longer
    }

    /// Ends a stint, and for a bound charges its share. Charged any sooner, a prefix that is yet to meet its peak would
    /// look cheaper than one that has met it, and would wrongly beat that.
    fn close(&self, prefix: &mut Prefix, role: Role) {
        let Stint { weights, peak, .. } = std::mem::take(&mut prefix.stints[usize::from(role)]);
        if matches!(self.aim, Aim::Bound { .. }) {
            let share = self.room.share(weights, peak);
            prefix.shares += share;
            prefix.cost += self.share_price * share;
        }
    }

    /// The prefix with an op's bytes and loads added. `None` if they do not fit.
    fn filled(&self, prefix: &Prefix, effect: &Effect, layer: &Layer) -> Option<Prefix> {
        let room = self.room;
        let mut next = *prefix;
        if effect.arrival.is_some() {
            if let Aim::Answer { new_twins } = self.aim {
                if next.new_twins == new_twins {
                    return None;
                }
                next.new_twins += 1;
            }
            self.close(&mut next, SIDE);
        }
        if effect.swaps {
            next.stints.reverse();
        }
        let slack = if matches!(self.aim, Aim::Bound { .. }) { 1.0 + TOLERANCE } else { 1.0 };
        // What has no limit is not counted, so that it sets no two prefixes apart.
        if room.load.is_finite() {
            for role in [MAIN, SIDE] {
                next.stints[usize::from(role)].load += effect.load(role);
            }
        }
        if room.memory.is_finite() && effect.is_on_pool() {
            let stint = &mut next.stints[usize::from(effect.role)];
            stint.weights += layer.weights;
            stint.peak = stint.peak.max(effect.alive.0);
        }
        let fits = |stint: &Stint| stint.weights + stint.peak <= room.memory * slack && stint.load <= room.load * slack;
        if next.stints.iter().all(fits) { Some(next) } else { None }
    }

    /// Cuts the prefixes, which are in the order of their states, down to about the width.
    fn narrowed(&self, mut prefixes: Vec<Prefix>) -> Vec<Prefix> {
        if prefixes.len() <= self.width {
            return prefixes;
        }
        if let Aim::Answer { new_twins } = self.aim {
            // A prefix competes only with those that have as many twins left.
            let mut best = vec![f64::INFINITY; usize::from(new_twins) + 1];
            for prefix in &prefixes {
                best[usize::from(prefix.new_twins)] = best[usize::from(prefix.new_twins)].min(prefix.promise);
            }
            for prefix in &mut prefixes {
                prefix.promise -= best[usize::from(prefix.new_twins)];
            }
        }
        let mut order: Vec<usize> = (0..prefixes.len()).collect();
        order.select_nth_unstable_by(self.width, |&a, &b| prefixes[a].promise.total_cmp(&prefixes[b].promise));
        let mut is_kept = vec![false; prefixes.len()];
        for &place in &order[..self.width] {
            is_kept[place] = true;
        }
        let mut kept = Vec::with_capacity(self.width);
        let mut merged = Vec::<Prefix>::new();
        for (prefix, is_kept) in prefixes.into_iter().zip(is_kept) {
            if is_kept {
                kept.push(prefix);
            } else if let Some(cheapest) = merged.last_mut().filter(|last| last.state == prefix.state) {
                for (own, other) in cheapest.stints.iter_mut().zip(prefix.stints) {
                    *own = own.least(other);
                }
            } else if matches!(self.aim, Aim::Bound { .. }) {
                merged.push(prefix);
            }
        }
        kept.extend(merged);
        kept
    }
}

/// The prefixes that no other of their state beats, by state and then by cost.
fn unbeaten(prefixes: Vec<Prefix>, states: usize) -> Vec<Prefix> {
    let mut by_state = Lists::from_pairs(states, prefixes.iter().map(|prefix| (prefix.state as usize, *prefix)));
    let mut kept = prefixes;
    kept.clear();
    for state in 0..states {
        let rivals = &mut by_state[state];
        rivals.sort_unstable_by(|a, b| {
            let by_fullness = || a.fullness().total_cmp(&b.fullness());
            a.new_twins.cmp(&b.new_twins).then(a.cost.total_cmp(&b.cost)).then_with(by_fullness)
        });
        for alike in rivals.chunk_by(|a, b| a.new_twins == b.new_twins) {
            let first = kept.len();
            for prefix in alike {
                if !kept[first..].iter().rev().take(MAX_RIVALS).any(|cheaper| cheaper.is_as_empty_as(prefix)) {
                    kept.push(*prefix);
                }
            }
        }
    }
    kept
}

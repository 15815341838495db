//! The bound from the relaxed lattice, and the search for the prices that make it highest.
//!
//! A walk keeps each stint within one twin, but may have any number of stints. What the devices have in all is held to
//! by prices, as in the search for latency. Under throughput the walk minimises the load of the whole pool, and the
//! load of each other role has a price too.

use opplace_arena::Lists;

use super::Effort;
use super::counts::Counts;
use super::lattice::Lattice;
use super::roles::{MAIN, Role, Roles};
use super::state::Arrival;
use super::turn::Effect;
use super::walk::{Aim, Ending, Outlooks, Room, Walk, Way, outlooks};
use crate::problem::{Goal, OpIndex};
use crate::solve::ROUNDING;
use crate::solve::cutting_planes::{Plane, dot, highest_point, widen};
use crate::solve::progress::Progress;
use crate::solve::search::can_overflow;

/// A climb ends once better prices could add less than this share to the bound.
const LEAST_GAIN: f64 = 2e-5;
const MAX_ROUNDS: usize = 150;
/// A price may at first move by this share of itself, and by this share of what its whole budget could be worth.
const FIRST_REACH: f64 = 0.05;
const LEAST_REACH: f64 = 0.02;

/// Something that has a price.
#[derive(Clone, Copy, PartialEq)]
enum Good {
    /// An op of a class, on the pool.
    Count(usize),
    /// A twin that has run nothing yet. It has to fetch every tensor, so a way would rather have a twin return. But
    /// only a new one adds to the supply of the next two.
    NewTwin,
    /// A twin's worth of memory.
    Share,
    /// A twin's worth of load.
    PoolLoad,
    /// All the memory of a role.
    Memory(Role),
    Load(Role),
}

pub(super) struct Pricing<'a> {
    pub roles: Roles<'a>,
    counts: Counts,
    /// The counts come first.
    goods: Vec<Good>,
    /// The best so far, for each of the goods.
    prices: Vec<f64>,
}

/// What one walk has shown.
struct Shown {
    bound: f64,
    /// The least cost, less the refunds, and how that changes with the prices. `None` if it is past the cutoff.
    plane: Option<Plane>,
}

impl<'a> Pricing<'a> {
    pub(super) fn new(roles: Roles<'a>) -> Self {
        let counts = Counts::new(&roles);
        let mut goods: Vec<Good> = (0..counts.classes()).map(Good::Count).collect();
        let can_overflow = can_overflow(roles.problem, roles.candidates);
        let is_short = |role: Role| {
            let has_room = roles.device(role).hard_memory().is_some_and(|memory| memory > 0.0);
            has_room && can_overflow[roles.id(role)]
        };
        if is_short(MAIN) && roles.pool().len() > 1 {
            goods.push(Good::Share);
        }
        if roles.pool().len() > 2 {
            goods.push(Good::NewTwin);
            if roles.problem.goal != Goal::Latency {
                goods.push(Good::PoolLoad);
            }
        }
        for role in roles.others() {
            if is_short(role) {
                goods.push(Good::Memory(role));
            }
            if roles.problem.goal != Goal::Latency {
                goods.push(Good::Load(role));
            }
        }
        Self { roles, counts, prices: vec![0.0; goods.len()], goods }
    }

    pub(super) fn share_price(&self) -> f64 {
        self.price_of(Good::Share, &self.prices)
    }

    fn price_of(&self, good: Good, prices: &[f64]) -> f64 {
        self.goods.iter().position(|&each| each == good).map_or(0.0, |place| prices[place])
    }

    /// How much of a good an op takes. Its share depends on its stint, so the walk counts that.
    fn amount(&self, good: Good, op: OpIndex, effect: &Effect, weights: f64, room: Room) -> f64 {
        let new_twins = f64::from(effect.arrival == Some(Arrival::New));
        match good {
            Good::Count(class) if effect.is_on_pool() && self.counts.class_of[op] == Some(class) => 1.0,
            Good::NewTwin => new_twins,
            Good::Share => -new_twins,
            Good::PoolLoad => effect.pool_load() / room.load - new_twins,
            Good::Memory(role) if effect.role == role => {
                weights / (self.roles.count(role) * self.roles.device(role).memory.unwrap_or(f64::INFINITY))
            }
            Good::Load(role) => effect.load(role),
            _ => 0.0,
        }
    }

    /// How much there is of each good. The counts are those that are worth most at these prices.
    fn supplies(&self, room: Room, prices: &[f64]) -> Vec<f64> {
        let twins = self.roles.count(MAIN);
        // Two twins have their roles from the start, and neither ever arrives.
        let first_twins = if twins > 2.0 { 0.0 } else { twins };
        let filling = self.counts.best_filling(&prices[..self.counts.classes()]);
        let supply = |good: &Good| match *good {
            Good::Count(class) => filling[class],
            Good::NewTwin => twins,
            Good::Share | Good::PoolLoad => first_twins,
            Good::Memory(_) => 1.0,
            Good::Load(role) => self.roles.count(role) * room.load,
        };
        self.goods.iter().map(supply).collect()
    }

    /// What each effect costs with the goods that it takes, apart from its share.
    fn costs(&self, lattice: &Lattice, prices: &[f64], room: Room) -> Lists<OpIndex, f64> {
        let mut costs = Lists::default();
        for (op, layer) in lattice.layers.entries() {
            costs.push(layer.effects.iter().map(|effect| {
                let mut cost = if room.load.is_finite() { effect.pool_load() } else { effect.time.0 };
                for (&good, price) in self.goods.iter().zip(prices) {
                    cost += price * self.amount(good, op, effect, layer.weights, room);
                }
                cost
            }));
        }
        costs
    }

    /// The least that the rest of the way can cost from each state, with each share at the least that it can be.
    fn outlooks(&self, lattice: &Lattice, mut costs: Lists<OpIndex, f64>, prices: &[f64], room: Room) -> Outlooks {
        let share_price = self.price_of(Good::Share, prices);
        for (op, layer) in lattice.layers.entries() {
            for (cost, effect) in costs[op].iter_mut().zip(&layer.effects) {
                if effect.is_on_pool() {
                    *cost += share_price * room.share(layer.weights, effect.alive.0);
                }
            }
        }
        outlooks(lattice, &costs)
    }

    /// At the best prices so far.
    pub(super) fn best_outlooks(&self, lattice: &Lattice, room: Room) -> Outlooks {
        self.outlooks(lattice, self.costs(lattice, &self.prices, room), &self.prices, room)
    }

    /// Raises the bound by walks at ever better prices, to `target` at the most.
    pub(super) fn climb(&mut self, lattice: &Lattice, target: f64, effort: Effort, progress: &mut Progress) {
        let is_latency = self.roles.problem.goal == Goal::Latency;
        let room = Room { memory: self.roles.memory(), load: if is_latency { f64::INFINITY } else { target } };
        let whole = if target.is_finite() { target } else { progress.bound().max(1.0) };
        let whole = if is_latency { whole } else { whole * self.roles.count(MAIN) };
        let supplies = self.supplies(room, &vec![1.0; self.goods.len()]);
        let first_reach = |(price, supply): (&f64, &f64)| {
            FIRST_REACH * price + LEAST_REACH * whole / supply.max(self.roles.count(MAIN))
        };
        let mut reach: Vec<f64> = self.prices.iter().zip(&supplies).map(first_reach).collect();

        let mut trial = self.prices.clone();
        let mut planes = Vec::new();
        let mut highest = f64::NEG_INFINITY;
        let end = progress.work + progress.allowance(effort.share);
        for _ in 0..MAX_ROUNDS {
            let Some(shown) = self.try_prices(lattice, &trial, room, target, effort.width, progress) else { return };
            progress.raise_bound(shown.bound);
            let Some(plane) = shown.plane else { return };
            let height = plane.base + dot(&plane.excess, &trial);
            planes.push(plane);
            if height > highest {
                highest = height;
                widen(&mut reach, &trial, &self.prices);
                self.prices = trial;
            }
            let low: Vec<f64> = self.prices.iter().zip(&reach).map(|(price, reach)| (price - reach).max(0.0)).collect();
            let high: Vec<f64> = self.prices.iter().zip(&reach).map(|(price, reach)| price + reach).collect();
            let peak = highest_point(&planes, &low, &high);
            if peak.height - highest <= LEAST_GAIN * highest.abs() || progress.bound() >= target || progress.work > end
            {
                return;
            }
            trial = peak.multipliers;
        }
    }

    /// `None` if the search has reached a limit.
    fn try_prices(
        &self,
        lattice: &Lattice,
        prices: &[f64],
        room: Room,
        target: f64,
        width: usize,
        progress: &mut Progress,
    ) -> Option<Shown> {
        let supplies = self.supplies(room, prices);
        // A placement whose cost under the goal is `x` has a way that costs at most `fixed + weight * x`.
        let mut fixed = 0.0;
        let mut weight = if room.load.is_finite() { self.roles.count(MAIN) } else { 1.0 };
        for ((good, price), supply) in self.goods.iter().zip(prices).zip(&supplies) {
            match *good {
                Good::Load(role) => weight += price * self.roles.count(role),
                _ => fixed += price * supply,
            }
        }
        let cutoff = (fixed + weight * target) * (1.0 + ROUNDING);
        let costs = self.costs(lattice, prices, room);
        let walk = Walk {
            lattice,
            aim: Aim::Bound { cutoff },
            share_price: self.price_of(Good::Share, prices),
            room,
            width,
            outlooks: self.outlooks(lattice, costs.clone(), prices, room),
            costs,
        };
        match walk.run(progress) {
            Ending::Stopped => None,
            Ending::NoWay => Some(Shown { bound: target, plane: None }),
            Ending::Found(way) => {
                let used = self.used(lattice, &way, room);
                let base = way.cost - dot(&used, prices);
                let excess = used.iter().zip(&supplies).map(|(used, supply)| used - supply).collect();
                let bound = (way.cost * (1.0 - ROUNDING) - fixed) / weight;
                Some(Shown { bound: bound.min(target), plane: Some(Plane { base, excess }) })
            }
        }
    }

    fn used(&self, lattice: &Lattice, way: &Way, room: Room) -> Vec<f64> {
        let mut used = Vec::new();
        for &good in &self.goods {
            let amounts =
                way.effects.entries().map(|(op, each)| self.amount(good, op, each, lattice.layers[op].weights, room));
            used.push(amounts.sum::<f64>() + if good == Good::Share { way.shares } else { 0.0 });
        }
        used
    }
}

//! Builds a good legal answer from parts of others.
//!
//! Two answers differ in regions that barely touch, so each region can be taken from either. Starting from the answer
//! that is best at the current multipliers, every region that helps is taken, and then a small knapsack over the rest
//! brings the budgets to their limits.

use foldhash::HashSet;
use opplace_arena::IdVec;
use ordered_float::OrderedFloat;

use super::Context;
use super::knapsack::{self, Effect, Item, ItemSet};
use super::limits::{Budget, Usage};
use super::relaxation::Iterate;
use crate::problem::{Choice, Choices, OpIndex, Target, TensorId};
use crate::solve::cutting_planes::dot;
use crate::solve::progress::Progress;

/// A tensor with more readers joins no regions, or one mask would make the whole graph a single one.
pub(crate) const MAX_JOINING_READERS: usize = 12;
/// A region that saves fewer microseconds than this saves only rounding.
const LEAST_GAIN: f64 = 1e-9;
/// The work of routing one tensor before and after a change.
const WORK_PER_TENSOR: u64 = 20;

/// Some ops, each with another choice.
type Changes = Vec<(OpIndex, Choice)>;

/// Some ops' choices in another answer, and what taking them does.
struct Region {
    changes: Changes,
    effect: Effect,
}

/// An answer that can lend its regions.
#[derive(Clone, Copy)]
struct Donor<'a> {
    choices: &'a Choices,
    /// Without the limits.
    cost: f64,
}

/// The answer that is being built.
struct Mix<'a, 'p> {
    context: &'a Context<'a>,
    multipliers: &'a [f64],
    choices: Choices,
    usage: Usage,
    progress: &'a mut Progress<'p>,
}

/// Mixes `iterates` and the best answer so far. The result may still break a limit. `None` if there is nothing to mix.
pub(crate) fn recombine(
    context: &Context,
    multipliers: &[f64],
    iterates: &[&Iterate],
    progress: &mut Progress,
) -> Option<Choices> {
    let best = progress.best().map(|best| best.choices.clone());
    let mut donors: Vec<Donor> =
        iterates.iter().map(|each| Donor { choices: &each.choices, cost: each.cost }).collect();
    if let Some(choices) = &best {
        donors.push(Donor { choices, cost: context.unlimited_cost(choices) });
    }
    let relaxed_cost = |donor: &&Donor| {
        let usage = context.limits.usage(donor.choices);
        OrderedFloat(donor.cost + usage.launches + dot(multipliers, &usage.used))
    };
    let choices = donors.iter().min_by_key(relaxed_cost)?.choices.clone();
    let mut mix = Mix { context, multipliers, usage: context.limits.usage(&choices), choices, progress };
    let spare = mix.take_gains(&donors);
    if !context.limits.budgets.is_empty() {
        mix.fill_budgets(spare);
    }
    Some(mix.choices)
}

impl Mix<'_, '_> {
    /// Visits the ops whose cost depends on this one's choice. It may visit the op itself, and others twice.
    fn visit_neighbours(&self, op: OpIndex, mut visit: impl FnMut(OpIndex)) {
        let problem = self.context.problem;
        for &tensor in &self.context.limits.tensors_of()[op] {
            if problem.readers[tensor].len() <= MAX_JOINING_READERS {
                for end in problem.ends_of(tensor) {
                    visit(end);
                }
            }
        }
        if let Some(parent) = problem.parent(op) {
            visit(parent);
        }
        for tie in self.context.ties.iter().filter(|tie| tie.binary_search(&op).is_ok()) {
            for &other in tie {
                visit(other);
            }
        }
    }

    /// The connected sets of ops in which another answer differs from the mix.
    fn differences(&self, other: &Choices) -> Vec<Changes> {
        // The ops that differ, and are in no region yet.
        let mut is_open: IdVec<OpIndex, bool> =
            self.choices.iter().zip(other).map(|(a, b)| a.target() != b.target()).collect();
        let mut regions = Vec::new();
        for first in other.ids() {
            if !is_open[first] {
                continue;
            }
            is_open[first] = false;
            let mut changes = vec![(first, other[first])];
            let mut next = 0;
            while let Some(&(op, _)) = changes.get(next) {
                self.visit_neighbours(op, |neighbour| {
                    if is_open[neighbour] {
                        is_open[neighbour] = false;
                        changes.push((neighbour, other[neighbour]));
                    }
                });
                next += 1;
            }
            regions.push(changes);
        }
        regions
    }

    /// Trades the mix's choices with `changes`. Doing it twice changes nothing.
    fn swap(&mut self, changes: &mut Changes) {
        for (op, choice) in changes {
            std::mem::swap(&mut self.choices[*op], choice);
        }
    }

    /// Works out what some changes would do to the mix.
    fn measure(&mut self, mut changes: Changes) -> Region {
        let problem = self.context.problem;
        let tensors_of = self.context.limits.tensors_of();
        let mut tensors: Vec<TensorId> = changes.iter().flat_map(|&(op, _)| &tensors_of[op]).copied().collect();
        tensors.sort_unstable();
        tensors.dedup();
        let local_cost = |choices: &Choices, changes: &Changes| {
            let mut cost = 0.0;
            for &tensor in &tensors {
                let (source, targets) = problem.sites(tensor, choices);
                cost += problem.route_cost(&problem.tensors[tensor], source, &targets);
            }
            for &(op, _) in changes {
                cost += choices[op].cost;
            }
            cost
        };
        let before = local_cost(&self.choices, &changes);
        self.swap(&mut changes);
        let Usage { launches, used } = self.usage_change(&changes);
        let cost = local_cost(&self.choices, &changes) - before + launches;
        self.swap(&mut changes);
        self.progress.work += WORK_PER_TENSOR * tensors.len() as u64;
        Region { changes, effect: Effect { relaxed_cost: cost + dot(self.multipliers, &used), used } }
    }

    /// How the usage has changed, after the mix has traded `old` for other choices.
    fn usage_change(&mut self, old: &Changes) -> Usage {
        let problem = self.context.problem;
        let limits = &self.context.limits;
        if limits.is_additive() {
            let gained = |budget: &Budget| {
                let is_there = |choice: &Choice| f64::from(choice.device == budget.device);
                old.iter()
                    .map(|(op, old)| problem.own_weights[*op] * (is_there(&self.choices[*op]) - is_there(old)))
                    .sum()
            };
            return Usage { launches: 0.0, used: limits.budgets.iter().map(gained).collect() };
        }
        self.progress.work += (problem.op_count() * (limits.counted.len() + 1)) as u64;
        let new = limits.usage(&self.choices);
        Usage {
            launches: new.launches - self.usage.launches,
            used: new.used.iter().zip(&self.usage.used).map(|(new, old)| new - old).collect(),
        }
    }

    /// Takes a region, and leaves in it the way back.
    fn take(&mut self, region: &mut Region) {
        self.swap(&mut region.changes);
        self.usage.launches += self.usage_change(&region.changes).launches;
        for (used, change) in self.usage.used.iter_mut().zip(&mut region.effect.used) {
            *used += *change;
            *change = -*change;
        }
        region.effect.relaxed_cost = -region.effect.relaxed_cost;
    }

    /// Takes each region that lowers the relaxed cost. Gives the regions that could still be taken as they were
    /// measured, among them the ways back from those that were.
    fn take_gains(&mut self, donors: &[Donor]) -> Vec<Region> {
        let mut regions = Vec::new();
        let mut seen = HashSet::<Vec<(OpIndex, Target)>>::default();
        // For each op, the number of the latest region that changed it or a neighbour.
        let mut changed_by = IdVec::<OpIndex, usize>::filled(0, self.choices.len());
        for donor in donors {
            for changes in self.differences(donor.choices) {
                let is_new = seen.insert(changes.iter().map(|(op, choice)| (*op, choice.target())).collect());
                if !is_new || self.progress.limit().is_some() {
                    continue;
                }
                let mut region = self.measure(changes);
                if region.effect.relaxed_cost < -LEAST_GAIN {
                    for &(op, _) in &region.changes {
                        self.visit_neighbours(op, |neighbour| changed_by[neighbour] = regions.len());
                    }
                    self.take(&mut region);
                }
                regions.push(region);
            }
        }
        let is_current =
            |(number, region): &(usize, Region)| region.changes.iter().all(|&(op, _)| changed_by[op] <= *number);
        regions.into_iter().enumerate().filter(is_current).map(|(_, region)| region).collect()
    }

    /// Takes the set of regions that leaves the lowest true cost.
    fn fill_budgets(&mut self, mut regions: Vec<Region>) {
        regions.retain(|Region { effect, .. }| {
            effect.relaxed_cost.is_finite() && effect.used.iter().any(|&used| used != 0.0)
        });
        regions.sort_by(|a, b| a.effect.relaxed_cost.total_cmp(&b.effect.relaxed_cost));
        regions.truncate(knapsack::MAX_ITEMS);

        // Two regions that touch were each measured without the other, so only one of them may be taken.
        let mut touching = IdVec::<OpIndex, ItemSet>::filled(0, self.choices.len());
        for (number, region) in regions.iter().enumerate() {
            for &(op, _) in &region.changes {
                self.visit_neighbours(op, |neighbour| touching[neighbour] |= 1 << number);
            }
        }
        let mut items = Vec::new();
        for region in &regions {
            let clashes = region.changes.iter().fold(0, |set, &(op, _)| set | touching[op]);
            items.push(Item { effect: &region.effect, clashes });
        }

        let taken = knapsack::best_set(&self.context.limits, self.multipliers, &self.usage.used, &items, self.progress);
        for (number, region) in regions.iter_mut().enumerate() {
            if taken >> number & 1 == 1 {
                self.swap(&mut region.changes);
            }
        }
    }
}

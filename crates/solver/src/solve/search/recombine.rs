//! Builds a good legal answer from parts of others.
//!
//! Two answers differ in regions that barely touch, so each region can be taken from either. Starting from the answer
//! that is best at the current prices, every region that helps is taken, and then a small knapsack over the rest
//! brings the budgets to their limits.

use foldhash::HashSet;
use opplace_arena::IdVec;
use ordered_float::OrderedFloat;

use super::Context;
use super::knapsack::{self, Item};
use super::relaxation::Iterate;
use crate::problem::{Choice, Choices, OpIndex, TensorId};
use crate::solve::progress::Progress;

/// A tensor with more readers joins no regions, or one mask would make the whole graph a single one.
pub const MAX_JOINING_READERS: usize = 12;

/// Some ops' choices in another answer, and what taking them changes.
struct Region {
    changes: Vec<(OpIndex, Choice)>,
    item: Item,
}

struct Mix<'a, 'p> {
    context: &'a Context<'a>,
    prices: &'a [f64],
    choices: Choices,
    launches: f64,
    used: Vec<f64>,
    progress: &'a mut Progress<'p>,
}

pub fn recombine(context: &Context, prices: &[f64], donors: &[&Iterate], progress: &mut Progress) -> Option<Choices> {
    let best = progress.best().map(|best| best.choices.clone());
    let best = best.as_ref().map(|best| (best, context.unlimited_cost(best)));
    let answers: Vec<(&Choices, f64)> = donors.iter().map(|donor| (&donor.choices, donor.cost)).chain(best).collect();
    let priced = |&&(choices, cost): &&(&Choices, f64)| {
        let (launches, used) = context.limits.usage(choices);
        OrderedFloat(cost + launches + dot(prices, &used))
    };
    let choices = answers.iter().min_by_key(priced)?.0.clone();
    let (launches, used) = context.limits.usage(&choices);
    let mut mix = Mix { context, prices, choices, launches, used, progress };
    let pool = mix.take_gains(&answers);
    if !context.limits.budgets.is_empty() {
        mix.fill(pool);
    }
    Some(mix.choices)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Mix<'_, '_> {
    /// Visits the ops whose cost depends on this one's choice.
    fn neighbours(&self, op: OpIndex, mut visit: impl FnMut(OpIndex)) {
        let problem = self.context.problem;
        for &tensor in self.context.limits.tensors_of()[op]
            .iter()
            .filter(|&&tensor| problem.readers[tensor].len() <= MAX_JOINING_READERS)
        {
            problem.tensors[tensor].producer.iter().chain(&problem.readers[tensor]).copied().for_each(&mut visit);
        }
        problem.parent(op).into_iter().for_each(&mut visit);
        self.context.ties.iter().filter(|tie| tie.binary_search(&op).is_ok()).flatten().copied().for_each(visit);
    }

    /// The connected sets of ops in which another answer differs from the mix.
    fn differences(&self, other: &Choices) -> Vec<Vec<(OpIndex, Choice)>> {
        let mut is_open: IdVec<OpIndex, bool> =
            self.choices.iter().zip(other.iter()).map(|(a, b)| a.target() != b.target()).collect();
        let mut regions = Vec::new();
        for first in other.ids() {
            let mut ops = Vec::from_iter(std::mem::take(&mut is_open[first]).then_some(first));
            let mut next = 0;
            while let Some(&op) = ops.get(next) {
                self.neighbours(op, |neighbour| {
                    if std::mem::take(&mut is_open[neighbour]) {
                        ops.push(neighbour);
                    }
                });
                next += 1;
            }
            if !ops.is_empty() {
                regions.push(ops.into_iter().map(|op| (op, other[op])).collect());
            }
        }
        regions
    }

    /// Trades the mix's choices with `changes`.
    fn swap(&mut self, changes: &mut [(OpIndex, Choice)]) {
        for (op, choice) in changes.iter_mut() {
            std::mem::swap(&mut self.choices[*op], choice);
        }
    }

    fn measure(&mut self, mut changes: Vec<(OpIndex, Choice)>) -> Region {
        let problem = self.context.problem;
        let limits = &self.context.limits;
        let mut tensors: Vec<TensorId> =
            changes.iter().flat_map(|&(op, _)| &limits.tensors_of()[op]).copied().collect();
        tensors.sort_unstable();
        tensors.dedup();
        let local_cost = |choices: &Choices, changes: &[(OpIndex, Choice)]| {
            let routes = tensors.iter().map(|&tensor| {
                let (source, targets) = problem.sites(tensor, choices);
                problem.route_cost(&problem.tensors[tensor], source, &targets)
            });
            routes.chain(changes.iter().map(|&(op, _)| choices[op].cost)).sum::<f64>()
        };
        let before = local_cost(&self.choices, &changes);
        self.swap(&mut changes);
        let (launches, used) = self.usage_change(&changes);
        let cost = local_cost(&self.choices, &changes) - before + launches;
        self.swap(&mut changes);
        self.progress.work += 20 * tensors.len() as u64;
        Region { changes, item: Item { priced: cost + dot(self.prices, &used), used } }
    }

    /// How the launches and each budget's use have changed, now that the mix has traded `old` for other choices.
    fn usage_change(&mut self, old: &[(OpIndex, Choice)]) -> (f64, Vec<f64>) {
        let problem = self.context.problem;
        let limits = &self.context.limits;
        if limits.is_additive() {
            let on = |device, choice: &Choice| f64::from(choice.device == device);
            let moved = |device| {
                old.iter()
                    .map(|(op, old)| problem.own_weights[*op] * (on(device, &self.choices[*op]) - on(device, old)))
                    .sum()
            };
            return (0.0, limits.budgets.iter().map(|budget| moved(budget.device)).collect());
        }
        self.progress.work += (problem.op_count() * (limits.counted.len() + 1)) as u64;
        let (launches, used) = limits.usage(&self.choices);
        (launches - self.launches, used.iter().zip(&self.used).map(|(now, before)| now - before).collect())
    }

    /// Takes a region, and leaves in it the way back.
    fn take(&mut self, region: &mut Region) {
        self.swap(&mut region.changes);
        self.launches += self.usage_change(&region.changes).0;
        for (used, change) in self.used.iter_mut().zip(&region.item.used) {
            *used += change;
        }
        region.item = Item { used: region.item.used.iter().map(|used| -used).collect(), priced: -region.item.priced };
    }

    /// Takes each region that lowers the priced cost. Gives the others that still stand as they were measured.
    fn take_gains(&mut self, answers: &[(&Choices, f64)]) -> Vec<Region> {
        let mut pool = Vec::new();
        let mut seen = HashSet::<Vec<_>>::default();
        // The size of the pool when each op or a neighbour last changed.
        let mut changed_at = IdVec::<OpIndex, usize>::filled(0, self.choices.len());
        for (other, _) in answers {
            for changes in self.differences(other) {
                if !seen.insert(changes.iter().map(|(op, choice)| (*op, choice.target())).collect())
                    || self.progress.limit().is_some()
                {
                    continue;
                }
                let mut region = self.measure(changes);
                if region.item.priced < -1e-9 {
                    for &(op, _) in &region.changes {
                        self.neighbours(op, |neighbour| changed_at[neighbour] = pool.len());
                    }
                    self.take(&mut region);
                }
                pool.push(region);
            }
        }
        let stands =
            |(position, region): &(usize, Region)| region.changes.iter().all(|&(op, _)| changed_at[op] <= *position);
        pool.into_iter().enumerate().filter(stands).map(|(_, region)| region).collect()
    }

    /// Takes the set of regions that leaves the lowest true cost.
    fn fill(&mut self, mut pool: Vec<Region>) {
        pool.retain(|region| region.item.priced.is_finite() && region.item.used.iter().any(|&used| used != 0.0));
        pool.sort_by(|a, b| a.item.priced.total_cmp(&b.item.priced));
        pool.truncate(knapsack::MAX_ITEMS);
        let mut near = IdVec::filled(0u64, self.choices.len());
        for (item, region) in pool.iter().enumerate() {
            for &(op, _) in &region.changes {
                self.neighbours(op, |neighbour| near[neighbour] |= 1 << item);
            }
        }
        let items: Vec<(&Item, u64)> = pool
            .iter()
            .map(|region| (&region.item, region.changes.iter().fold(0, |set, &(op, _)| set | near[op])))
            .collect();
        let (taken, work) = knapsack::best_set(&self.context.limits, self.prices, &self.used, &items);
        self.progress.work += work;
        for (_, region) in pool.iter_mut().enumerate().filter(|(item, _)| taken >> item & 1 == 1) {
            self.swap(&mut region.changes);
        }
    }
}

//! Builds a good legal answer from parts of others.
//!
//! Two answers differ in regions that barely touch, so each region can be taken from either. Starting from the answer
//! that is best at the current prices, every region that helps is taken, and then a small knapsack over the rest
//! brings the budgets to their limits.

use foldhash::HashSet;

use super::Context;
use super::relaxation::Iterate;
use crate::arena::{Id, IdVec};
use crate::problem::{Choice, Choices, OpIndex, TensorId};
use crate::solve::progress::Progress;

/// A tensor with more readers joins no regions, or one mask would make the whole graph a single one.
const MAX_JOINING_READERS: usize = 12;
const MAX_ITEMS: usize = 60;
const MAX_STEPS: usize = 30_000;

/// Some ops' choices in another answer, and what taking them changes.
struct Region {
    changes: Vec<(OpIndex, Choice)>,
    cost: f64,
    used: Vec<f64>,
    /// The change in cost with the budgets at their prices.
    priced: f64,
}

struct Mix<'a> {
    context: &'a Context<'a>,
    prices: &'a [f64],
    choices: Choices,
    launches: f64,
    used: Vec<f64>,
    work: u64,
}

pub fn recombine(context: &Context, prices: &[f64], donors: &[&Iterate], progress: &mut Progress) -> Option<Choices> {
    let best = progress.best().map(|best| (&best.choices, context.unlimited_cost(&best.choices)));
    let answers: Vec<(&Choices, f64)> = donors.iter().map(|donor| (&donor.choices, donor.cost)).chain(best).collect();
    let priced = |&(choices, cost): &(&Choices, f64)| {
        let (launches, used) = context.limits.usage(choices);
        ordered_float::OrderedFloat(cost + launches + dot(prices, &used))
    };
    let choices = answers.iter().min_by_key(|answer| priced(answer))?.0.clone();
    let (launches, used) = context.limits.usage(&choices);
    let mut mix = Mix { context, prices, choices, launches, used, work: 0 };
    let mut pool = mix.take_gains(&answers);
    if !context.limits.budgets.is_empty() {
        pool.sort_by(|a, b| a.priced.total_cmp(&b.priced));
        mix.fill(pool);
    }
    let Mix { choices, work, .. } = mix;
    progress.work += work;
    Some(choices)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Mix<'_> {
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
            let (mut ops, mut next) = (Vec::from_iter(std::mem::take(&mut is_open[first]).then_some(first)), 0);
            while let Some(&op) = ops.get(next) {
                self.neighbours(op, |neighbour| {
                    ops.extend(std::mem::take(&mut is_open[neighbour]).then_some(neighbour))
                });
                next += 1;
            }
            regions.extend((!ops.is_empty()).then(|| ops.into_iter().map(|op| (op, other[op])).collect()));
        }
        regions
    }

    /// Trades the mix's choices with `changes`.
    fn swap(&mut self, changes: &mut [(OpIndex, Choice)]) {
        changes.iter_mut().for_each(|(op, choice)| std::mem::swap(&mut self.choices[*op], choice));
    }

    fn measure(&mut self, mut changes: Vec<(OpIndex, Choice)>) -> Region {
        let (problem, limits) = (self.context.problem, &self.context.limits);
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
        let before = local_cost(&self.choices, &changes) + self.launches;
        self.swap(&mut changes);
        let (launches, mut used) = limits.usage(&self.choices);
        let cost = local_cost(&self.choices, &changes) + launches - before;
        self.swap(&mut changes);
        used.iter_mut().zip(&self.used).for_each(|(used, before)| *used -= before);
        self.work +=
            (problem.op_count() * (limits.counted.len() + usize::from(!used.is_empty())) + 20 * tensors.len()) as u64;
        Region { priced: cost + dot(self.prices, &used), changes, cost, used }
    }

    fn take(&mut self, mut region: Region) {
        self.swap(&mut region.changes);
        (self.launches, self.used) = self.context.limits.usage(&self.choices);
    }

    /// Takes each region that lowers the priced cost. Gives the others that still stand as they were measured.
    fn take_gains(&mut self, answers: &[(&Choices, f64)]) -> Vec<Region> {
        let mut pool: Vec<Region> = Vec::new();
        let mut seen = HashSet::<Vec<_>>::default();
        // The size of the pool when each op or a neighbour last changed.
        let mut changed_at = IdVec::<OpIndex, usize>::filled(0, self.choices.len());
        for (other, _) in answers {
            for changes in self.differences(other) {
                if !seen.insert(changes.iter().map(|(op, choice)| (*op, choice.target())).collect()) {
                    continue;
                }
                let region = self.measure(changes);
                if region.priced >= -1e-9 {
                    pool.push(region);
                    continue;
                }
                let undo = region.changes.iter().map(|&(op, _)| (op, self.choices[op])).collect();
                region
                    .changes
                    .iter()
                    .for_each(|&(op, _)| self.neighbours(op, |neighbour| changed_at[neighbour] = pool.len()));
                let undo = Region {
                    changes: undo,
                    cost: -region.cost,
                    used: region.used.iter().map(|used| -used).collect(),
                    priced: -region.priced,
                };
                self.take(region);
                pool.push(undo);
            }
        }
        let stands =
            |(position, region): &(usize, Region)| region.changes.iter().all(|&(op, _)| changed_at[op] <= *position);
        pool.into_iter().enumerate().filter(stands).map(|(_, region)| region).collect()
    }

    /// Takes the set of regions that leaves the lowest true cost. `pool` is sorted by priced cost.
    fn fill(&mut self, mut pool: Vec<Region>) {
        pool.retain(|region| region.priced.is_finite() && region.used.iter().any(|&used| used != 0.0));
        pool.truncate(MAX_ITEMS);
        let mut near = vec![0u64; self.choices.len()];
        for (item, region) in pool.iter().enumerate() {
            region
                .changes
                .iter()
                .for_each(|&(op, _)| self.neighbours(op, |neighbour| near[neighbour.index()] |= 1 << item));
        }
        let clashes: Vec<u64> =
            pool.iter().map(|region| region.changes.iter().fold(0, |set, (op, _)| set | near[op.index()])).collect();
        let mut knapsack =
            Knapsack { mix: self, pool: &pool, clashes, used: self.used.clone(), best: (f64::INFINITY, 0), steps: 0 };
        for most in [2, 4, MAX_ITEMS] {
            knapsack.steps = 0;
            knapsack.extend(0, 0, 0, 0.0, most);
        }
        let taken = knapsack.best.1;
        self.work += 3 * MAX_STEPS as u64;
        pool.iter_mut()
            .enumerate()
            .filter(|(item, _)| taken >> item & 1 == 1)
            .for_each(|(_, region)| self.swap(&mut region.changes));
    }
}

/// A depth-first search over sets of regions. A set's loss against the bound is its priced cost, plus the price of
/// what it leaves unused.
struct Knapsack<'a> {
    mix: &'a Mix<'a>,
    pool: &'a [Region],
    /// For each region, those that it touches.
    clashes: Vec<u64>,
    used: Vec<f64>,
    best: (f64, u64),
    steps: usize,
}

impl Knapsack<'_> {
    fn extend(&mut self, first: usize, taken: u64, barred: u64, priced: f64, most: usize) {
        let limits = &self.mix.context.limits;
        let unused = limits
            .budgets
            .iter()
            .zip(&self.used)
            .zip(self.mix.prices)
            .map(|((budget, used), price)| price * (budget.limit - used));
        let loss = priced + unused.sum::<f64>() + limits.penalty(&self.used);
        if loss < self.best.0 {
            self.best = (loss, taken);
        }
        for item in (first..self.pool.len()).filter(|item| most > 0 && barred >> item & 1 == 0) {
            let region = &self.pool[item];
            self.steps += 1;
            if priced + region.priced >= self.best.0 || self.steps > MAX_STEPS {
                return;
            }
            self.used.iter_mut().zip(&region.used).for_each(|(used, change)| *used += change);
            self.extend(item + 1, taken | 1 << item, barred | self.clashes[item], priced + region.priced, most - 1);
            self.used.iter_mut().zip(&region.used).for_each(|(used, change)| *used -= change);
        }
    }
}

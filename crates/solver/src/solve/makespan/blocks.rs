//! A bound from the subgraphs of the spine.
//!
//! The longest path takes it for free that all other tasks run beside it. But a subgraph waits for all of its inputs,
//! and holds back its results until it ends. So the spine falls into *blocks*, one for each subgraph, and a *branch*,
//! which leaves the spine and joins it again, fares by how many of them it spans:
//!
//! - Within one block, it is part of that subgraph, and adds all its time.
//! - From one block to the next, nothing of the spine runs beside it, and it adds at least its longest path.
//! - Only over three or more can it be free, and then the spine has paid for two more launches.
//!
//! The cheapest way to cut the spine into blocks is found by dynamic programming.

use std::collections::BTreeMap;

use opplace_arena::{IdVec, Lists};

use super::tasks::{Task, Tasks, Way};
use crate::problem::DeviceId;
use crate::solve::ROUNDING;
use crate::solve::progress::Progress;
use crate::solve::spine::spine;

/// A longer block is taken for several, with nothing to pay between them. Longer branches are not looked at.
const MAX_BLOCK: usize = 128;

/// Some tasks that share a subgraph.
#[derive(Clone)]
struct Work {
    /// On each set of twins.
    times: Vec<f64>,
    weights: f64,
}

impl Work {
    fn none(tasks: &Tasks) -> Self {
        Self { times: vec![0.0; tasks.units.twins.len()], weights: 0.0 }
    }

    fn add(&mut self, other: &Self) {
        for (own, time) in self.times.iter_mut().zip(&other.times) {
            *own += time;
        }
        self.weights += other.weights;
    }

    fn of(tasks: &Tasks, task: Task) -> Self {
        let times = tasks.units.twins.iter().map(|twins| least(tasks, task, twins[0], |way| way.time)).collect();
        Self { times, weights: tasks.ops[task].iter().map(|&op| tasks.units.problem.own_weights[op]).sum() }
    }
}

/// The least figure of a task's ways on a device.
fn least(tasks: &Tasks, task: Task, device: DeviceId, figure: impl Fn(&Way) -> f64) -> f64 {
    tasks.ways[task].iter().filter(|way| way.device == device).map(figure).fold(f64::INFINITY, f64::min)
}

/// All the tasks off the spine that follow one place on it, and lead to one other.
struct Branch {
    leaves: usize,
    joins: usize,
    work: Work,
    /// Its longest path, with each task at its quickest.
    length: f64,
}

/// In the order in which they join.
fn branches(tasks: &Tasks, spine: &[Task]) -> Vec<Branch> {
    let mut place_of = IdVec::<Task, Option<usize>>::filled(None, tasks.len());
    for (place, &task) in spine.iter().enumerate() {
        place_of[task] = Some(place);
    }
    let mut leaves = place_of.clone();
    for (task, edge) in tasks.inputs.pairs() {
        leaves[task] = leaves[task].max(leaves[edge.other]);
    }
    let mut joins = place_of.clone();
    for (task, edges) in tasks.outputs.entries().rev() {
        joins[task] = edges.iter().filter_map(|edge| joins[edge.other]).chain(joins[task]).min();
    }

    let mut branches = BTreeMap::new();
    let mut lengths = IdVec::<Task, f64>::filled(0.0, tasks.len());
    for task in tasks.ops.ids().filter(|&task| place_of[task].is_none()) {
        let (Some(first), Some(last)) = (leaves[task], joins[task]) else { continue };
        if last - first > MAX_BLOCK {
            continue;
        }
        let work = Work::of(tasks, task);
        let is_alike = |other: &Task| leaves[*other] == leaves[task] && joins[*other] == joins[task];
        let before = tasks.inputs[task].iter().map(|edge| edge.other).filter(is_alike).map(|other| lengths[other]);
        lengths[task] = before.fold(0.0, f64::max) + work.times.iter().copied().fold(f64::INFINITY, f64::min);
        let new = || Branch { leaves: first, joins: last, work: Work::none(tasks), length: 0.0 };
        let branch = branches.entry((last, first)).or_insert_with(new);
        branch.work.add(&work);
        branch.length = branch.length.max(lengths[task]);
    }
    branches.into_values().collect()
}

/// A block that ends just before some place.
#[derive(Clone, Copy)]
struct Block {
    first: usize,
    /// By its place among the sets of twins.
    set: usize,
    /// The soonest that it can end.
    end: f64,
}

struct Cutter<'a> {
    tasks: &'a Tasks<'a>,
    spine: Vec<Task>,
    own_work: Vec<Work>,
    joining: Lists<usize, &'a Branch>,
    /// For each place, the blocks that end just before it. Of those that the same branches leave, only the best is
    /// kept.
    ending: Vec<Vec<Block>>,
    /// For each place, the places at which the branches leave that pass just before it.
    passing: Vec<Vec<usize>>,
}

pub(crate) fn raise_bound_by_blocks(tasks: &Tasks, progress: &mut Progress) {
    let units = tasks.units;
    let spine: Vec<Task> = spine(units.problem, units.candidates).into_iter().map(|op| tasks.task_of[op]).collect();
    let branches = branches(tasks, &spine);
    let mut passing = vec![Vec::new(); spine.len() + 1];
    for branch in &branches {
        for leaving in &mut passing[branch.leaves + 1..=branch.joins] {
            leaving.push(branch.leaves);
        }
    }
    let joining =
        Lists::from_pairs(spine.len(), branches.iter().enumerate().map(|(number, each)| (each.joins, number)));
    let mut cutter = Cutter {
        tasks,
        own_work: spine.iter().map(|&task| Work::of(tasks, task)).collect(),
        joining: joining.entries().map(|(_, numbers)| numbers.iter().map(|&number| &branches[number])).collect(),
        ending: vec![Vec::new(); spine.len() + 1],
        passing,
        spine,
    };
    for first in 0..cutter.spine.len() {
        progress.work += (MAX_BLOCK * units.twins.len() * (1 + cutter.ending[first].len())) as u64 / 4;
        if progress.is_over_now_and_then() {
            return;
        }
        cutter.add_blocks_from(first);
    }
    let Some(&last) = cutter.spine.last() else { return };
    let delivered = |block: &Block| block.end + least(tasks, last, units.twins[block.set][0], |way| way.delivery);
    progress.raise_bound(cutter.ending[cutter.spine.len()].iter().map(delivered).fold(f64::INFINITY, f64::min));
}

impl Cutter<'_> {
    fn add_blocks_from(&mut self, first: usize) {
        let tasks = self.tasks;
        let twins = &tasks.units.twins;
        let earlier = std::mem::take(&mut self.ending[first]);
        let launches: Vec<f64> =
            twins.iter().map(|set| least(tasks, self.spine[first], set[0], |way| way.launch)).collect();
        let travels: Vec<Vec<f64>> = earlier.iter().map(|block| self.travels(block, first)).collect();
        // For each earlier block, the longest branch from there that has joined this one.
        let mut waits = vec![0.0; earlier.len()];
        let mut work = Work::none(tasks);
        for last in first..self.spine.len().min(first + MAX_BLOCK) {
            work.add(&self.own_work[last]);
            for branch in &self.joining[last] {
                if branch.leaves >= first {
                    work.add(&branch.work);
                    continue;
                }
                for (wait, block) in waits.iter_mut().zip(&earlier) {
                    if branch.leaves >= block.first {
                        *wait = branch.length.max(*wait);
                    }
                }
            }
            for (set, ids) in twins.iter().enumerate() {
                let mut start = f64::INFINITY;
                if first == 0 {
                    start = least(tasks, self.spine[0], ids[0], |way| way.earliest) + launches[set];
                }
                for ((block, travels), &wait) in earlier.iter().zip(&travels).zip(&waits) {
                    let may_go_on = block.set == set && first - block.first == MAX_BLOCK;
                    start = start.min(block.end + if may_go_on { 0.0 } else { travels[set].max(wait) + launches[set] });
                }
                if tasks.units.problem.machine.devices[ids[0]].overflow(work.weights * (1.0 - ROUNDING)) == 0.0 {
                    self.keep(Block { first, set, end: start + work.times[set] }, last + 1);
                }
            }
        }
    }

    /// How long the spine's tensor takes from a block to each set of twins, for the task at `next`.
    fn travels(&self, block: &Block, next: usize) -> Vec<f64> {
        let tasks = self.tasks;
        let twins = &tasks.units.twins;
        let edges = tasks.inputs[self.spine[next]].iter().filter(|edge| edge.other == self.spine[next - 1]);
        let travel = |to: DeviceId| {
            edges.clone().map(|edge| tasks.travel_between(edge, twins[block.set][0], to)).fold(0.0, f64::max)
        };
        twins.iter().map(|ids| travel(ids[0])).collect()
    }

    fn keep(&mut self, block: Block, next: usize) {
        // All that later blocks can tell of this one.
        let outlook = |block: &Block| {
            let leaving = self.passing[next].iter().filter(|&&leaves| leaves >= block.first).count();
            (block.set, leaving, next - block.first == MAX_BLOCK)
        };
        let own = outlook(&block);
        match self.ending[next].iter_mut().find(|known| outlook(known) == own) {
            Some(known) if block.end < known.end => *known = block,
            None if block.end.is_finite() => self.ending[next].push(block),
            _ => {}
        }
    }
}

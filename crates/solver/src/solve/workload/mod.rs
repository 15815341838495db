//! The latency of a workload file, by annealing from the best chains of stages, and exactly on small graphs.

mod chains;

use std::ops::Range;

use opplace_arena::IdVec;
use ordered_float::OrderedFloat;

use self::chains::chains;
use super::candidates::Candidates;
use super::makespan::path_bound;
use super::part;
use super::progress::Progress;
use super::spread::{Explorer, Heat, Ledger, Score, Scorer, Units, anneal, exhaust};
use crate::problem::{Calls, Choices, OpIndex, Problem};

/// Chains are made from this many orders of the units, or from one if there are more than so many units.
const ORDERS: u64 = 16;
const MAX_UNITS_FOR_ORDERS: usize = 5000;
/// Shares of the time limit. Most of it goes on one call for each accelerator, which is quicker to cost than several
/// and seldom worse.
const PROOF_SHARE: f64 = 0.01;
const ONE_CALL_SHARE: f64 = 0.75;
const SEVERAL_CALLS_SHARE: f64 = 0.2;
/// More annealing than this for each unit is wasted on a small graph.
const MAX_WORK_PER_UNIT: u64 = 10_000_000;
/// The work for each op of costing an assignment with one call for each accelerator, and with several.
const ONE_CALL_WORK: u64 = 4;
const SEVERAL_CALLS_WORK: u64 = 6;
/// The work for each op of bounding an assignment, and of offering one, which also takes a fixed amount.
const BOUND_WORK: u64 = 2;
const OFFER_WORK: u64 = 30;
const FIXED_OFFER_WORK: u64 = 100;

/// Gives the names of the methods that it used. If `contiguous`, each accelerator is called only once.
pub(crate) fn run(
    problem: &Problem,
    candidates: &Candidates,
    contiguous: bool,
    progress: &mut Progress,
) -> Vec<&'static str> {
    let units = Units::tied(problem, candidates);
    let mut latency = Latency { calls: Calls::new(problem), one_call: true };
    progress.exact_until = progress.exact_for(units.len());
    progress.raise_bound(path_bound(problem, candidates));
    let starts = starts(&units, &mut latency.calls, progress);
    if progress.is_settled() {
        return vec!["dynamic programming"];
    }

    let order: Vec<_> = units.ids().collect();
    if exhaust(&units, &order, &mut latency, progress.allowance(PROOF_SHARE), progress) {
        progress.raise_bound(progress.cutoff());
        return vec!["branch and bound"];
    }

    let most_work = MAX_WORK_PER_UNIT * units.len() as u64;
    let starts = starts.iter().map(|choices| units.assignment(choices)).collect();
    anneal(&units, &latency, starts, progress.allowance(ONE_CALL_SHARE).min(most_work), progress);
    if !contiguous && let Some(best) = progress.best() {
        let starts = vec![units.assignment(&best.choices)];
        latency.one_call = false;
        anneal(&units, &latency, starts, progress.allowance(SEVERAL_CALLS_SHARE).min(most_work), progress);
    }
    vec!["dynamic programming", "annealing"]
}

/// Choices to anneal from, best first, each with another latency. They are offered too.
fn starts(units: &Units, calls: &mut Calls, progress: &mut Progress) -> Vec<Choices> {
    let Units { problem, candidates, .. } = units;
    let orders = if units.len() <= MAX_UNITS_FOR_ORDERS { ORDERS } else { 1 };
    let mut starts = chains(problem, candidates, orders, progress);
    if starts.is_empty()
        && let Some(placement) = part::legal(problem, candidates, progress)
    {
        starts.push(placement.choices);
    }
    let mut latency = |choices: &Choices| OrderedFloat(calls.latency(|op| choices[op].device, true));
    starts.sort_by_cached_key(&mut latency);
    starts.dedup_by_key(|choices| latency(choices));
    for choices in &starts {
        if let Some(placement) = calls.placement(choices.clone()) {
            progress.offer(placement);
        }
    }
    starts
}

/// A workload's latency, as the annealer and the exact search see it.
#[derive(Clone)]
struct Latency<'a> {
    calls: Calls<'a>,
    /// Whether annealing keeps to one call for each accelerator.
    one_call: bool,
}

impl Scorer for Latency<'_> {
    const HOT: Range<f64> = 1e-3..1e-2;

    fn score(&mut self, ledger: &Ledger, _: &Heat) -> Score {
        let cost = self.calls.latency(|op| ledger.device_of(op), self.one_call);
        let work_per_op = if self.one_call { ONE_CALL_WORK } else { SEVERAL_CALLS_WORK };
        Score { work: work_per_op * ledger.units.problem.op_count() as u64, ..Score::of(cost) }
    }

    fn offer(&mut self, ledger: &Ledger, progress: &mut Progress) {
        if let Some(choices) = ledger.choices()
            && let Some(placement) = self.calls.placement(choices)
        {
            progress.offer(placement);
        }
    }
}

impl Explorer for Latency<'_> {
    /// No path runs in less than the times of its ops, each on its unit's device, or on its best if it has none yet.
    fn is_hopeless(&mut self, ledger: &Ledger, _: usize, progress: &mut Progress) -> bool {
        let Units { problem, candidates, unit_of, .. } = ledger.units;
        let mut ends = IdVec::<OpIndex, f64>::default();
        for op in problem.ops() {
            let device = ledger.assignment[unit_of[op]];
            let open = candidates[op].iter().filter(|choice| device.is_none_or(|device| device == choice.device));
            let time = open.map(|choice| choice.cost).fold(f64::INFINITY, f64::min);
            let start = problem.predecessors[op].iter().map(|&before| ends[before]).fold(0.0, f64::max);
            ends.push(start + time);
        }
        progress.work += BOUND_WORK * ends.len() as u64;
        let cutoff = progress.cutoff();
        ends.iter().any(|&end| end >= cutoff)
    }

    fn visit(&mut self, ledger: &Ledger, progress: &mut Progress) -> bool {
        progress.work += FIXED_OFFER_WORK + OFFER_WORK * ledger.units.problem.op_count() as u64;
        self.offer(ledger, progress);
        true
    }
}

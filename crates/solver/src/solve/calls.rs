//! The latency of a workload file, by annealing from the best chains of stages, and exactly on small graphs.

use opplace_arena::IdVec;

use super::candidates::Candidates;
use super::makespan::path_bound;
use super::part;
use super::progress::Progress;
use super::spread::{Explorer, Heat, Ledger, Score, Scorer, Units, anneal, exhaust};
use super::throughput::chains;
use crate::problem::{Calls, Choices, OpIndex, Problem};

/// Gives the names of the methods that it used.
pub fn run(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> Vec<&'static str> {
    let units = Units::tied(problem, candidates);
    let mut latency = Latency { calls: Calls::new(problem), one_call: true };
    progress.exact_until = progress.exact_for(units.len());
    progress.raise_bound(path_bound(problem, candidates));
    let mut starts = chains(problem, candidates, if units.len() <= 5000 { 16 } else { 1 }, progress);
    if starts.is_empty() {
        starts.extend(part::legal(problem, candidates, progress).map(|placement| placement.choices));
    }
    let mut cost =
        |choices: &Choices| ordered_float::OrderedFloat(latency.calls.latency(|op| choices[op].device, true));
    starts.sort_by_cached_key(&mut cost);
    starts.dedup_by_key(|choices| cost(choices));
    for placement in starts.iter().filter_map(|choices| latency.calls.placement(choices.clone())) {
        progress.offer(placement);
    }
    let order: Vec<_> = units.sizes.ids().collect();
    if progress.is_settled() {
        return vec!["dynamic programming"];
    } else if exhaust(&units, &order, &mut latency, progress.allowance(0.01), progress) {
        progress.raise_bound(progress.cutoff());
        return vec!["branch and bound"];
    }
    // One call for each accelerator is quicker to cost, and seldom worse.
    let size = 10_000_000 * units.len() as u64;
    let starts = starts.iter().map(|choices| units.assignment(choices)).collect();
    anneal(&units, &latency, starts, progress.allowance(0.75).min(size), progress);
    if !problem.goal.is_contiguous() {
        let starts = progress.best().map(|best| units.assignment(&best.choices)).into_iter().collect();
        anneal(&units, &Latency { one_call: false, ..latency }, starts, progress.allowance(0.2).min(size), progress);
    }
    vec!["dynamic programming", "annealing"]
}

#[derive(Clone)]
struct Latency<'a> {
    calls: Calls<'a>,
    one_call: bool,
}

impl Scorer for Latency<'_> {
    const HOT: std::ops::Range<f64> = 1e-3..1e-2;

    fn score(&mut self, ledger: &Ledger, _: &Heat) -> Score {
        let cost = self.calls.latency(|op| ledger.device_of(op), self.one_call);
        Score { height: cost, cost, work: ledger.units.problem.op_count() as u64 * if self.one_call { 4 } else { 6 } }
    }

    fn offer(&mut self, ledger: &Ledger, progress: &mut Progress) {
        if let Some(placement) = ledger.choices().and_then(|choices| self.calls.placement(choices)) {
            progress.offer(placement);
        }
    }
}

impl Explorer for Latency<'_> {
    /// No path runs in less than the times of its ops.
    fn is_hopeless(&mut self, ledger: &Ledger, _: usize, progress: &mut Progress) -> bool {
        let Units { problem, candidates, unit_of, .. } = ledger.units;
        let mut ends = IdVec::<OpIndex, f64>::default();
        for op in problem.ops() {
            let open = candidates[op]
                .iter()
                .filter(|choice| ledger.assignment[unit_of[op]].is_none_or(|device| device == choice.device));
            let start = problem.predecessors[op].iter().fold(0.0, |latest, &before| ends[before].max(latest));
            ends.push(start + open.fold(f64::INFINITY, |least, choice| choice.cost.min(least)));
        }
        progress.work += 2 * ends.len() as u64;
        ends.iter().any(|&end| end >= progress.cutoff())
    }

    fn visit(&mut self, ledger: &Ledger, progress: &mut Progress) -> bool {
        progress.work += 100 + 30 * ledger.units.problem.op_count() as u64;
        self.offer(ledger, progress);
        true
    }
}

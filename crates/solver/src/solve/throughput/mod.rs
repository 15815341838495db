//! The least load on the busiest device: exactly for stages in a line, and by search from there for free assignments.

mod bin_packing;
mod dealer;
mod isolation;
mod latency;
mod splice;
mod stages;

use std::ops::Range;

pub(crate) use self::stages::{Blocks, Ideals, depth_first};
use super::TOLERANCE;
use super::candidates::Candidates;
use super::part::{self, Part};
use super::progress::Progress;
use super::spread::{
    Appraiser, Assignment, Busy, COSTING_WORK_PER_OP, Heat, Ledger, Score, Scorer, Units, anneal, balance,
    costing_work, quick_placement,
};
use super::stints::{self, Stints};
use crate::problem::{Problem, ties};

/// Shares of the time limit. The exact search is tried briefly before annealing, which finishes small graphs, and again
/// after it, when there is a better answer to prune with.
const FIRST_PROOF_SHARE: f64 = 0.005;
const ANNEALING_SHARE: f64 = 0.4;
const LAST_PROOF_SHARE: f64 = 0.05;
/// More annealing than this for each unit is wasted on a small graph.
const MAX_WORK_PER_UNIT: u64 = 5_000_000;
/// With more units than this there is time for few runs, so both workers take the spliced start if it is the best.
const LARGE_GRAPH: usize = 1000;
/// The loads that are within this many temperatures of the best cost count towards the height.
const NEAR_TEMPERATURES: f64 = 20.0;

/// Gives the names of the methods that it used. If `contiguous`, the devices must form a line of stages.
pub(crate) fn run(
    problem: &Problem,
    candidates: &Candidates,
    contiguous: bool,
    progress: &mut Progress,
) -> Vec<&'static str> {
    let units = Units::tied(problem, candidates);
    let methods = lower_bottleneck(&units, contiguous, progress);
    latency::lower(&units, progress);
    methods
}

fn lower_bottleneck(units: &Units, contiguous: bool, progress: &mut Progress) -> Vec<&'static str> {
    let Units { problem, candidates, .. } = units;
    progress.raise_bound(units.sizes.iter().copied().fold(0.0, f64::max));
    // On a large graph a splice is both quicker and better than the other starts, which it then helps to prune.
    let splices_first = !contiguous && units.len() > LARGE_GRAPH && !problem.is_workload;
    let mut spliced = if splices_first { spliced_start(units, progress) } else { None };
    let (method, bound) = stages::run(problem, candidates, contiguous, progress);
    let mut methods = vec![method];
    if contiguous {
        progress.raise_bound(bound);
    } else {
        progress.exact_until = progress.exact_for(units.len());
    }

    let mut starts = Vec::new();
    if let Some(best) = progress.best() {
        starts.push(units.assignment(&best.choices));
    }
    if !progress.is_settled()
        && let Some(placement) = part::legal(problem, candidates, progress)
    {
        if starts.is_empty() {
            starts.push(units.assignment(&placement.choices));
        }
        progress.offer(placement);
    }
    if contiguous {
        balance(units, Busy::OpsAndHops, progress);
    } else if !splices_first {
        spliced = spliced_start(units, progress);
    }
    isolation::raise_bound(units, progress);
    if contiguous || progress.is_settled() {
        return methods;
    }
    if let Some(spliced) = spliced {
        if units.len() > LARGE_GRAPH && spliced.greatest_load() <= progress.cost() * (1.0 + TOLERANCE) {
            starts.clear();
        }
        starts.insert(0, spliced.assignment);
    }
    methods.extend(search_freely(units, starts, progress));
    methods
}

/// Raises the bound by the mean of the loads, and offers a splice of the answers that were met on the way.
fn spliced_start<'a>(units: &'a Units, progress: &mut Progress) -> Option<Ledger<'a>> {
    let uneven = balance(units, Busy::OpsAndHops, progress);
    if progress.is_settled() {
        return None;
    }
    let spliced = splice::splice(units, &uneven, progress)?;
    Bottleneck(Appraiser::new(units)).offer(&spliced, progress);
    Some(spliced)
}

/// Searches the assignments that need not be lines of stages. Gives the names of the methods that it used.
fn search_freely(units: &Units, starts: Vec<Assignment>, progress: &mut Progress) -> Vec<&'static str> {
    if bin_packing::prove(units, progress.allowance(FIRST_PROOF_SHARE), progress) {
        return vec!["branch and bound"];
    }
    let scorer = Bottleneck(Appraiser::new(units));
    let work = progress.allowance(ANNEALING_SHARE).min(MAX_WORK_PER_UNIT * units.len() as u64);
    let mut methods = vec!["annealing"];
    let mut stints = Stints::new(units.problem, units.candidates);
    if let Some(stints) = &mut stints {
        methods.insert(0, stints::METHOD);
        stints.start(progress);
    }
    anneal(units, &scorer, starts, work, progress);
    if let Some(stints) = stints {
        stints.finish(progress);
    }
    if progress.is_settled() {
        return methods;
    }
    if !bin_packing::prove(units, progress.allowance(LAST_PROOF_SHARE), progress) {
        bin_packing::raise_bound(units, progress);
    }
    methods.push("branch and bound");
    methods
}

/// The candidates that are on the devices of an assignment.
fn candidates_on_devices(ledger: &Ledger) -> Option<Candidates> {
    let Units { problem, candidates, .. } = ledger.units;
    candidates.retain(|op, _, choice| choice.device == ledger.device_of(op)).consistent(problem, &ties(problem))
}

/// Searches the inference types and the grouping on the devices of an assignment, for the least sum of the loads.
fn searched_placement(ledger: &Ledger, progress: &mut Progress) -> Part {
    match candidates_on_devices(ledger) {
        Some(candidates) => part::fastest(ledger.units.problem, &candidates, progress),
        None => Part { placement: None, bound: f64::INFINITY, method: String::new() },
    }
}

/// The greatest load, as the annealer sees it.
#[derive(Clone)]
struct Bottleneck(Appraiser);

impl Scorer for Bottleneck {
    const HOT: Range<f64> = 1e-3..3e-2;

    /// The greatest load gives no sign of progress on the others, so the height counts all that come near it. How near
    /// falls with the temperature.
    fn score(&mut self, ledger: &Ledger, heat: &Heat) -> Score {
        let floor = heat.best - NEAR_TEMPERATURES * heat.temperature;
        self.0.appraise(ledger, heat.limit, |extra| {
            let mut squares = 0.0;
            let mut cost = 0.0;
            for (load, extra) in ledger.loads().zip(extra) {
                squares += (load + extra - floor).max(0.0).powi(2);
                cost = f64::max(load + extra, cost);
            }
            Score { height: f64::sqrt(squares), ..Score::of(cost) }
        })
    }

    fn offer(&mut self, ledger: &Ledger, progress: &mut Progress) {
        if let Some(placement) = quick_placement(ledger) {
            progress.offer(placement);
        }
        let is_close_enough = ledger.units.is_audited && ledger.units.len() > LARGE_GRAPH;
        if !ledger.units.is_exact
            && !is_close_enough
            && let Some(placement) = searched_placement(ledger, progress).placement
        {
            progress.offer(placement);
        }
    }
}

//! The least load on the busiest device: exactly for stages in a line, and by search from there for free splits.

mod isolation;
mod packing;
mod splice;
mod stages;

use smallvec::SmallVec;

pub use self::stages::chains;
use super::TOLERANCE;
use super::candidates::{Candidates, ties};
use super::part::{self, Part};
use super::progress::Progress;
use super::spread::{Heat, Ledger, Score, Scorer, Units, anneal, balance};
use crate::problem::{Breakdown, Placement, Problem};

/// Gives the names of the methods that it used.
pub fn run(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> Vec<&'static str> {
    let units = Units::tied(problem, candidates);
    progress.raise_bound(units.sizes.iter().copied().fold(0.0, f64::max));
    let (method, bound) = stages::run(problem, candidates, progress);
    let mut methods = vec![method];
    if problem.goal.is_contiguous() {
        progress.raise_bound(bound);
    } else {
        progress.exact_until = progress.exact_for(units.len());
    }
    let mut starts: Vec<_> = progress.best().map(|best| units.assignment(&best.choices)).into_iter().collect();
    if !progress.is_settled()
        && let Some(placement) = part::legal(problem, candidates, progress)
    {
        if starts.is_empty() {
            starts.push(units.assignment(&placement.choices));
        }
        progress.offer(placement);
    }
    let splits = balance(&units, true, progress);
    isolation::raise_bound(&units, progress);
    if problem.goal.is_contiguous() || progress.is_settled() {
        return methods;
    }
    if let Some(spliced) = splice::splice(&units, &splits, progress) {
        Bottleneck.offer(&spliced, progress);
        let is_best = spliced.greatest_load() <= progress.cost() * (1.0 + TOLERANCE) && units.len() > 1000;
        starts.splice(..if is_best { starts.len() } else { 0 }, [spliced.assignment]);
    }
    // The first try finishes small graphs, and the second has a better answer to prune with.
    if !packing::prove(&units, progress.allowance(0.005), progress) {
        methods.push("annealing");
        anneal(&units, &Bottleneck, starts, progress.allowance(0.5).min(5_000_000 * units.len() as u64), progress);
        if progress.is_settled() {
            return methods;
        } else if !packing::prove(&units, progress.allowance(0.05), progress) {
            packing::raise_bound(&units, progress);
        }
    }
    methods.push("branch and bound");
    methods
}

/// The best inference types and grouping for these devices, by the sum of the loads.
fn typed(ledger: &Ledger, progress: &mut Progress) -> Part {
    let problem = ledger.units.problem;
    match on_devices(ledger) {
        Some(candidates) => part::fastest(problem, &candidates, progress),
        None => Part { placement: None, bound: f64::INFINITY, method: String::new() },
    }
}

fn on_devices(ledger: &Ledger) -> Option<Candidates> {
    let Units { problem, candidates, .. } = ledger.units;
    candidates.retain(|op, _, choice| choice.device == ledger.device_of(op)).consistent(problem, &ties(problem))
}

fn untyped(ledger: &Ledger) -> Option<Placement> {
    Some(Placement::grouped(ledger.units.problem, ledger.choices()?))
}

/// The greatest load gives no sign of progress on the others, so the energy counts all that come near it. How near
/// falls with the temperature.
#[derive(Clone)]
struct Bottleneck;

impl Bottleneck {
    fn of(loads: impl Iterator<Item = f64>, heat: &Heat, work: u64) -> Score {
        let floor = heat.best - 20.0 * heat.temperature;
        let (squares, cost) =
            loads.fold((0.0, 0.0), |(sum, most), load| (sum + (load - floor).max(0.0).powi(2), load.max(most)));
        Score { height: f64::sqrt(squares), cost, work }
    }
}

impl Scorer for Bottleneck {
    const HOT: std::ops::Range<f64> = 1e-3..3e-2;

    fn score(&mut self, ledger: &Ledger, heat: &Heat) -> Score {
        let problem = ledger.units.problem;
        let relaxed = Self::of(ledger.loads(), heat, 0);
        if ledger.units.is_exact || relaxed.height > heat.limit || ledger.overflow() > 0.0 {
            return relaxed;
        }
        let full = untyped(ledger)
            .map(|placement| placement.loads(problem).iter().map(Breakdown::total).collect::<SmallVec<[f64; 8]>>());
        Self::of(
            full.unwrap_or_else(|| [f64::INFINITY].into_iter().collect()).into_iter(),
            heat,
            200 + 20 * problem.op_count() as u64,
        )
    }

    fn offer(&mut self, ledger: &Ledger, progress: &mut Progress) {
        if let Some(placement) = untyped(ledger) {
            progress.offer(placement);
        }
        if !ledger.units.is_exact
            && let Some(placement) = typed(ledger, progress).placement
        {
            progress.offer(placement);
        }
    }
}

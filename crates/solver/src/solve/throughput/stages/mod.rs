//! The best stages in a line, by dynamic programming over ideals: the sets of ops that are closed under predecessors.
//! A stage is the difference of two. The prefixes of one order give an answer to prune with, and all ideals the proof.

mod blocks;
mod descent;
mod ends;
mod fleet;
mod ideals;
mod table;

use fastrand::Rng;

pub(crate) use self::blocks::{Blocks, depth_first};
use self::descent::{Start, add_stage};
use self::fleet::Fleet;
pub(crate) use self::ideals::Ideals;
use self::table::{Measure, Question, Stage, Table};
use super::latency::{prefer_if_quicker, tying_limit};
use super::{quick_placement, searched_placement};
use crate::problem::{OpIndex, Placement, Problem, ties};
use crate::solve::candidates::Candidates;
use crate::solve::progress::Progress;
use crate::solve::spread::{Ledger, Undo};

/// The memory for each entry of the table, which has one for each ideal and state of the fleet.
const BYTES_PER_ENTRY: usize = 36;
/// First the plain order is cut at so many places: a few for a quick answer, and with that to prune by, many.
const FIRST_CUTS: [usize; 2] = [48, 1500];
const FIRST_DESCENT_SHARE: f64 = 0.01;
/// If there are too many ideals, shuffled orders are tried: up to so many, with so many units between them.
const MAX_ORDERS: usize = 24;
const MAX_SHUFFLED_UNITS: usize = 20_000;
const SHUFFLED_CUTS: usize = 300;
const SHUFFLED_DESCENT_SHARE: f64 = 0.002;
/// Each tie that could span the host's two stages, but need not be on the host, doubles the searches. With more than
/// this many, only two are made, and they prove nothing.
const MAX_OPEN_TIES: usize = 3;
/// How many of the host's opening stages are tried in search of a lower latency.
const MAX_OPENINGS: usize = 8;

/// How hard the search tries, with times as shares of the time limit.
#[derive(Clone, Copy)]
struct Effort {
    /// For all of it. The table's steps are quicker than a unit of work, so even a share above one leaves time.
    share: f64,
    /// For reading pipelines off the table of all ideals.
    descent_share: f64,
    max_ideals: usize,
}

/// Where a line of stages is the goal.
const AS_GOAL: Effort = Effort { share: 1.5, descent_share: 0.5, max_ideals: 400_000 };
/// Where it is only the start of a free search, which has more to do afterwards.
const AS_START: Effort = Effort { share: 0.15, descent_share: 0.02, max_ideals: 50_000 };

/// Gives the name of the method, and a bound on the contiguous placements. `is_goal` says whether only those are legal.
pub(crate) fn run(
    problem: &Problem,
    candidates: &Candidates,
    is_goal: bool,
    progress: &mut Progress,
) -> (&'static str, f64) {
    if progress.best().is_some() && progress.is_out_of_time() {
        return ("no dynamic programming, for want of time", 0.0);
    }
    progress.exact_until = u64::MAX;
    let effort = if is_goal { AS_GOAL } else { AS_START };
    let end = progress.work + progress.allowance(effort.share);
    let blocks = Blocks::new(problem, candidates);
    let mut fleets = vec![Fleet::new(&blocks.units)];
    if !problem.is_workload {
        fleets.push(Fleet::with_host_at_ends(&blocks.units));
    }
    let mut bound = StageSearch { blocks, fleets, effort, end }.run(progress);
    if is_goal && !problem.is_workload {
        let across = with_ties_across(problem, candidates, end, progress);
        bound = bound.zip(across).map(|(a, b)| a.min(b));
    }
    match bound {
        Some(bound) => ("dynamic programming", bound),
        None => ("dynamic programming on some orders", 0.0),
    }
}

/// Searches the pipelines in which some tie is on the host, with ops in both of its stages. Gives a bound on them.
fn with_ties_across(problem: &Problem, candidates: &Candidates, end: u64, progress: &mut Progress) -> Option<f64> {
    let host = problem.machine.host;
    let all_ties = ties(problem);
    let is_on_host = |tie: &Vec<OpIndex>| candidates[tie[0]].iter().all(|choice| choice.device == host);
    let across = ends::ties_across(problem, candidates, tying_limit(progress));
    let (certain, open): (Vec<_>, Vec<_>) = across.into_iter().partition(is_on_host);

    let is_complete = open.len() <= MAX_OPEN_TIES;
    let mut bound = if is_complete { Some(f64::INFINITY) } else { None };
    // The ops of each set of ties that is tried on the host. With many open ones, that is none of them or all.
    let mut sets = vec![certain.concat()];
    for added in if is_complete { open } else { vec![open.concat()] } {
        let with_it: Vec<Vec<OpIndex>> = sets.iter().map(|set| [&set[..], &added].concat()).collect();
        sets.extend(with_it);
    }
    for mut on_host in sets.into_iter().filter(|set| !set.is_empty()) {
        on_host.sort_unstable();
        let is_free = |op: OpIndex| on_host.binary_search(&op).is_err();
        let narrowed = candidates.retain(|op, _, choice| choice.device == host || is_free(op));
        let Some(narrowed) = narrowed.consistent(problem, &all_ties) else { continue };
        let others: Vec<_> = all_ties.iter().filter(|tie| is_free(tie[0])).cloned().collect();
        let blocks = Blocks::with_ties(problem, &narrowed, &others);
        let fleets = vec![Fleet::with_host_at_ends(&blocks.units)];
        let own = StageSearch { blocks, fleets, effort: AS_GOAL, end }.run(progress);
        bound = bound.zip(own).map(|(a, b)| a.min(b));
    }
    bound
}

/// The search for the pipelines of some blocks on each of some fleets.
struct StageSearch<'a> {
    blocks: Blocks<'a>,
    fleets: Vec<Fleet>,
    effort: Effort,
    /// The work at which it ends.
    end: u64,
}

impl StageSearch<'_> {
    /// Gives a bound on the pipelines, unless it could try only some orders of the units or of the devices.
    fn run(&self, progress: &mut Progress) -> Option<f64> {
        let units = &self.blocks.units;
        if !units.can_all_run() {
            return Some(f64::INFINITY);
        }
        let order: Vec<_> = units.ids().collect();
        let [coarse, fine] = FIRST_CUTS.map(|cuts| Ideals::prefixes(units, &order, cuts));
        self.search(&coarse, FIRST_DESCENT_SHARE, progress);
        self.search(&fine, FIRST_DESCENT_SHARE, progress);
        if let Some(all) = Ideals::all(
            &self.blocks,
            self.effort.max_ideals.min(progress.room() / BYTES_PER_ENTRY / self.fleets[0].len()),
        ) && progress.limit().is_none()
            && let Some(bound) = self.search(&all, self.effort.descent_share, progress)
        {
            self.lower_latency(&all, progress);
            return self.fleets.iter().all(|fleet| fleet.is_in_any_order).then_some(bound);
        }
        for seed in 0..MAX_ORDERS.min(MAX_SHUFFLED_UNITS / units.len().max(1)) {
            let order = depth_first(&self.blocks.before, Some(&mut Rng::with_seed(seed as u64)));
            self.search(&Ideals::prefixes(units, &order, SHUFFLED_CUTS), SHUFFLED_DESCENT_SHARE, progress);
        }
        self.lower_latency(&fine, progress);
        None
    }

    /// Offers the best pipelines that are cut at some ideals, and gives a bound on them unless the work ran out.
    fn search(&self, ideals: &Ideals, descent_share: f64, progress: &mut Progress) -> Option<f64> {
        let descent_work = progress.allowance(descent_share);
        let mut bound = f64::INFINITY;
        for fleet in &self.fleets {
            if fleet.host_at_ends.is_some() {
                bound = bound.min(ends::search(ideals, fleet, self.end, descent_work, progress));
                continue;
            }
            let question = Question { measure: Measure::Bottleneck, limit: progress.cutoff(), opening: 0.0 };
            let table = Table::fill(ideals, fleet, question, self.end, progress)?;
            let start = table.starts().next().filter(|&(ideal, _)| ideal == 0);
            let start = start.map(|(_, least)| Start { stage: None, opening: 0.0, least });
            let end = self.end.min(progress.work + descent_work);
            bound = bound.min(descent::run(&table, start.as_slice(), end, progress));
        }
        Some(bound)
    }

    /// Of the pipelines that tie with the best, looks for the one with the least latency.
    fn lower_latency(&self, ideals: &Ideals, progress: &mut Progress) {
        let limit = tying_limit(progress);
        if ideals.units.problem.is_workload || limit.is_infinite() {
            return;
        }
        // The search for the bottleneck may have used up all its work.
        let end = progress.work + progress.allowance(self.effort.descent_share / 2.0);
        for fleet in &self.fleets {
            let fill = |measure, opening, progress: &mut Progress| {
                Table::fill(ideals, fleet, Question { measure, limit, opening }, end, progress)
            };
            let mut starts = vec![Start { stage: None, opening: 0.0, least: 0.0 }];
            if fleet.host_at_ends.is_some() {
                let Some(table) = fill(Measure::ClosingLoad, 0.0, progress) else { return };
                starts = ends::starts(&table, limit);
            }
            for start in starts.into_iter().take(MAX_OPENINGS) {
                let Some(table) = fill(Measure::Sum, start.opening, progress) else { return };
                offer_stages(&table, start.stage, prefer_if_quicker, progress);
            }
        }
    }
}

/// Costs the best pipeline of a table in full, after the host's `opening` stage if there is one.
fn offer_stages<'p>(
    table: &Table,
    opening: Option<Stage>,
    offer: fn(&mut Progress<'p>, Placement),
    progress: &mut Progress<'p>,
) {
    let Some(rest) = table.best_stages(opening.map_or(0, |stage| stage.to)) else { return };
    let mut ledger = Ledger::empty(table.ideals.units);
    for stage in opening.into_iter().chain(rest) {
        add_stage(table, stage, &mut ledger, &mut Undo::default());
    }
    if let Some(placement) = quick_placement(&ledger) {
        offer(progress, placement);
    }
    if !ledger.units.is_exact
        && let Some(placement) = searched_placement(&ledger, progress).placement
    {
        offer(progress, placement);
    }
}

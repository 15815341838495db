//! The shortest schedule: by annealing from list schedules and from the best latency, and exactly on small graphs.

mod agenda;
mod blocks;
mod exact;
mod lists;
mod moves;
mod queues;
mod tasks;
mod windows;

use self::agenda::Agenda;
pub(crate) use self::blocks::raise_bound_by_blocks;
pub(crate) use self::tasks::Tasks;
use super::annealing::side_by_side;
use super::candidates::Candidates;
use super::part;
use super::progress::Progress;
use super::spread::{Busy, Units, balance};
use crate::problem::{Placement, Problem};

/// Shares of the time limit. The exact search is tried briefly before annealing, which finishes the smallest graphs,
/// and at length after it, when there is a better answer to prune with.
const FIRST_PROOF_SHARE: f64 = 0.005;
const ANNEALING_SHARE: f64 = 0.25;
const QUEUE_BOUND_SHARE: f64 = 0.01;
const QUEUE_ANNEALING_SHARE: f64 = 0.2;
const LAST_PROOF_SHARE: f64 = 0.2;
/// The second round of annealing starts both workers from the better result of the first.
const ROUNDS: usize = 2;

/// Gives the names of the methods that it used.
pub(crate) fn run(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> Vec<&'static str> {
    let units = Units::tied(problem, candidates);
    let tasks = Tasks::new(&units);
    let mut methods = vec!["list scheduling"];
    progress.exact_until = if tasks.len() <= exact::MAX_TASKS { progress.exact_for(tasks.len()) } else { 0 };
    progress.raise_bound(tasks.path_bound());
    if (progress.best().is_none() || progress.limit().is_none())
        && let Some(placement) = lists::looking_ahead(&tasks)
    {
        progress.offer(placement);
    }
    let has_queues = problem.machine.has_queues();
    if has_queues
        && !progress.is_settled()
        && let Some(placement) = lists::minding_queues(&tasks)
    {
        progress.offer(placement);
    }
    if !progress.is_settled() {
        raise_bound_by_blocks(&tasks, progress);
    }
    if !progress.is_settled() {
        if let Some(placement) = part::legal(problem, candidates, progress) {
            progress.offer(placement);
        }
        balance(&units, Busy::Ops, progress);
    }

    let prove = |share: f64, progress: &mut Progress| {
        !progress.is_settled() && exact::prove(&tasks, progress.allowance(share), progress)
    };
    if has_queues && !progress.is_settled() {
        queues::raise_bound(&tasks, progress.allowance(QUEUE_BOUND_SHARE), progress);
    }
    let mut is_exhausted = prove(FIRST_PROOF_SHARE, progress);
    if progress.best().is_some() && !progress.is_settled() {
        methods.push("annealing");
        let shortest = anneal(&tasks, progress);
        // Unless queues made some schedule longer than the annealing reckoned, they have nothing to add.
        if has_queues && shortest < progress.cutoff() && !progress.is_settled() {
            queues::anneal(&tasks, progress.allowance(QUEUE_ANNEALING_SHARE), progress);
        }
    }
    is_exhausted |= prove(LAST_PROOF_SHARE, progress);
    if is_exhausted {
        methods.push("branch and bound");
    }

    // Of two schedules of one length, the one with fewer subgraphs is easier to read and to run.
    if let Some(best) = progress.best() {
        let merged = Agenda::of(&tasks, best).merged(&tasks).placement(&tasks);
        progress.prefer(merged);
    }
    methods
}

/// Gives the least length that it met, by its own reckoning.
fn anneal(tasks: &Tasks, progress: &mut Progress) -> f64 {
    let work = progress.allowance(ANNEALING_SHARE).min(windows::FULL_WORK_PER_TASK * tasks.len() as u64);
    let mut shortest = f64::INFINITY;
    for round in 0..ROUNDS {
        let start = match progress.best() {
            Some(best) if !progress.is_settled() => Agenda::of(tasks, best),
            _ => break,
        };
        let lengths = side_by_side(round, progress, |_, rng, progress| {
            windows::anneal(tasks, start.clone(), round, work / ROUNDS as u64, rng, progress)
        });
        shortest = lengths.into_iter().fold(shortest, f64::min);
    }
    shortest
}

/// Heterogeneous Earliest Finish Time, with insertion (Topcuoglu, Hariri and Wu, 2002).
pub(crate) fn heft(problem: &Problem, candidates: &Candidates) -> Option<Placement> {
    lists::heft(&Tasks::new(&Units::tied(problem, candidates)))
}

/// No schedule is shorter than its longest path, with that path's ops where they suit it best.
pub(crate) fn path_bound(problem: &Problem, candidates: &Candidates) -> f64 {
    Tasks::new(&Units::tied(problem, candidates)).path_bound()
}

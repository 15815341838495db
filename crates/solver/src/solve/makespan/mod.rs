//! The shortest schedule: by annealing from list schedules and from the best latency, and exactly on small graphs.

mod exact;
mod lists;
mod plan;
mod sweep;
mod tasks;

use fastrand::Rng;

use self::plan::Plan;
use self::tasks::Tasks;
use super::candidates::Candidates;
use super::part;
use super::progress::Progress;
use super::spread::{Units, balance, side_by_side};
use crate::problem::{Placement, Problem};

/// Gives the names of the methods that it used.
pub fn run(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> Vec<&'static str> {
    let units = Units::tied(problem, candidates);
    let tasks = Tasks::new(&units);
    let mut methods = vec!["list scheduling"];
    progress.exact_until = if tasks.len() <= exact::MAX_TASKS { progress.exact_for(tasks.len()) } else { 0 };
    progress.raise_bound(tasks.path_bound());
    if let Some(placement) = lists::looking_ahead(&tasks) {
        progress.offer(placement);
    }
    if !progress.is_settled() {
        if let Some(placement) = part::legal(problem, candidates, progress) {
            progress.offer(placement);
        }
        balance(&units, false, progress);
    }
    // The first try finishes the smallest graphs, and the second has a better answer to prune with.
    let mut is_exhausted = !progress.is_settled() && exact::prove(&tasks, progress.allowance(0.005), progress);
    let work = progress.allowance(0.25).min(1_000_000 * tasks.len() as u64);
    const ROUNDS: u64 = 2;
    for round in 0..ROUNDS {
        let Some(best) = progress.best().filter(|_| !progress.is_settled()).map(|best| Plan::of(&tasks, best)) else {
            break;
        };
        if round == 0 {
            methods.push("annealing");
        }
        side_by_side(progress, |worker, progress| {
            sweep::anneal(
                &tasks,
                best.clone(),
                round,
                work / ROUNDS,
                Rng::with_seed(2 * round + worker as u64),
                progress,
            );
        });
    }
    is_exhausted |= !progress.is_settled() && exact::prove(&tasks, progress.allowance(0.2), progress);
    if is_exhausted {
        methods.push("branch and bound");
    }
    let merged = progress.best().map(|best| Plan::of(&tasks, best).merged(&tasks).placement(&tasks));
    if let Some(placement) = merged {
        progress.prefer(placement);
    }
    methods
}

/// Heterogeneous Earliest Finish Time, with insertion (Topcuoglu, Hariri and Wu, 2002).
pub fn heft(problem: &Problem, candidates: &Candidates) -> Option<Placement> {
    lists::heft(&Tasks::new(&Units::tied(problem, candidates)))
}

/// No schedule is shorter than its longest path, with that path's ops where they suit it best.
pub fn path_bound(problem: &Problem, candidates: &Candidates) -> f64 {
    Tasks::new(&Units::tied(problem, candidates)).path_bound()
}

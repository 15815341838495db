//! Searches every setup of a language model, and keeps the best plan.

use std::sync::Arc;
use std::time::Instant;

use opplace_graph::source::Error;
use opplace_solver::problem::Problem;
use opplace_solver::solve::{Baselines, Observer, Outcome, SearchOptions, Solution, Solver, Stop, TOLERANCE, solve};
use rayon::prelude::*;

use super::Setups;
use crate::stages::Priced;

/// Reports round a gap up, and give it as a share of the bound. So each search aims at this share of the one that was
/// asked for.
const GAP_SHARE: f64 = 0.95;

impl Setups {
    /// The setup with the best plan. The bound holds for them all.
    pub(in crate::stages) fn solve(
        self: &Arc<Self>,
        search: &SearchOptions,
    ) -> Result<(Priced, Outcome, Baselines), Error> {
        let solved = solve_each(&self.all, search);
        let baselines =
            Baselines { host: solved.iter().filter_map(|(_, each)| each.host).reduce(f64::min), ..solved[0].1 };
        let mut best: Option<(&Priced, Solution)> = None;
        let mut bound = f64::INFINITY;
        let mut unsettled = None;
        for (priced, (outcome, _)) in self.all.iter().zip(solved) {
            match outcome {
                Outcome::Found(found) => {
                    bound = bound.min(found.lower_bound);
                    unsettled =
                        unsettled.or(Some(found.stop).filter(|stop| ![Stop::Optimal, Stop::Gap].contains(stop)));
                    if best.as_ref().is_none_or(|(_, known)| found.cost < known.cost * (1.0 - TOLERANCE)) {
                        best = Some((priced, found));
                    }
                }
                Outcome::Unknown(stop) => {
                    bound = bound.min(least_compute(priced.problem()));
                    unsettled = unsettled.or(Some(stop));
                }
                Outcome::Infeasible => {}
            }
        }
        let with_setups = |priced: &Priced| Priced { setups: Some(Arc::clone(self)), ..priced.clone() };
        let Some((priced, mut solution)) = best else {
            return match unsettled {
                Some(stop) if stop != Stop::Finished || search.solver != Solver::Auto => {
                    Ok((with_setups(&self.all[0]), Outcome::Unknown(stop), baselines))
                }
                _ => Err(self.shortfall(unsettled.is_none(), search)),
            };
        };
        (solution.lower_bound, solution.stop) = if bound >= solution.cost * (1.0 - 2.0 * TOLERANCE) {
            (solution.cost, Stop::Optimal)
        } else if bound >= solution.cost * (1.0 - search.gap) {
            (bound, Stop::Gap)
        } else {
            (bound, unsettled.unwrap_or(Stop::Finished))
        };
        Ok((with_setups(priced), Outcome::Found(solution), baselines))
    }
}

/// They share the time limit.
pub(super) fn solve_each(all: &[Priced], search: &SearchOptions) -> Vec<(Outcome, Baselines)> {
    let started = Instant::now();
    let solve_one = |priced: &Priced| {
        let observer = Observer { on_progress: None, ..search.observer.clone() };
        let time_limit = search.time_limit.saturating_sub(started.elapsed());
        solve(priced.problem(), &SearchOptions { observer, time_limit, gap: GAP_SHARE * search.gap, ..search.clone() })
    };
    all.par_iter().map(solve_one).collect()
}

fn least_compute(problem: &Problem) -> f64 {
    problem.ops().map(|op| problem.choices[op].iter().map(|choice| choice.cost).fold(f64::INFINITY, f64::min)).sum()
}

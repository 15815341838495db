//! Makes a solution true to its kernels. Solvers see only which device has a kernel's ops, and not when it runs them.

use std::sync::Arc;

use foldhash::HashSet;
use opplace_solver::problem::{DeviceId, Kernel, OpIndex, Problem};
use opplace_solver::solve::{Solution, Stop};

use super::Priced;
use super::sizes::{AtSize, solution_at};

/// Runs the ops of each kernel in one turn of their device, if that is legal and no dearer.
pub(super) fn gather_kernels(problem: &Problem, solution: &mut Solution) {
    if problem.kernels.is_empty() || solution.placement.scattered_kernels(problem).is_empty() {
        return;
    }
    let gathered = solution.placement.with_kernels_gathered(problem);
    if problem.check(&gathered).is_ok() && problem.cost_of(&gathered) <= solution.cost {
        solution.cost = problem.cost_of(&gathered);
        solution.lower_bound = solution.lower_bound.min(solution.cost);
        solution.placement = gathered;
    }
}

/// No runtime fuses ops between which another device runs. So such kernels are taken out, and the solution pays for
/// that.
pub(super) fn without_scattered_kernels(priced: Priced, solution: Solution) -> (Priced, Solution) {
    if priced.problem().kernels.is_empty() {
        return (priced, solution);
    }
    let key = |kernel: &Kernel| -> (DeviceId, Vec<OpIndex>) { (kernel.device, kernel.ops().collect()) };
    let scattered: HashSet<_> = solution.placement.scattered_kernels(priced.problem()).into_iter().map(key).collect();
    if scattered.is_empty() {
        return (priced, solution);
    }
    let unfuse = |problem: &mut Problem| problem.unfuse(|kernel| scattered.contains(&key(kernel)));
    let mut unfused = priced.narrowed(unfuse);
    let mut sizes: Vec<AtSize> = priced.sizes.to_vec();
    for size in &mut sizes {
        unfuse(&mut Arc::make_mut(&mut size.annotation).problem);
    }
    unfused.sizes = sizes.into();
    let mut dearer = solution_at(unfused.problem(), &solution);
    if dearer.cost > solution.cost {
        dearer.stop = Stop::Finished;
    }
    (unfused, dearer)
}

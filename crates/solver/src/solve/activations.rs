//! Solving where live activations count against memory.
//!
//! A peak of activations depends on many ops at once, which slows every search, and it seldom decides the answer. So
//! the problem is first solved without the peaks. That bounds the true problem, and an answer that fits all the same is
//! the true answer. If it does not fit, the room that its peaks took is set aside and the problem solved again, which
//! gives the full search a good start.

use std::borrow::Cow;

use opplace_arena::IdVec;

use super::baselines::made_to_fit;
use super::candidates::Candidates;
use super::progress::Progress;
use super::search::twin_sets;
use super::{ROUNDING, Solver, minimise, run_for_goal, stints};
use crate::problem::{DeviceId, Goal, Placement, Problem, WorkingSets, ties};

/// How often room is set aside, each time for the peaks of the answer before, and the share of the time limit for each.
const ROUNDS: usize = 3;
const ROUND_SHARE: f64 = 0.1;

/// The problem without its activations, if all of them together could overflow no device.
pub(crate) fn dropped_if_harmless(problem: &Problem) -> Cow<'_, Problem> {
    if !problem.machine.counts_activations() || problem.offload.is_some() {
        return Cow::Borrowed(problem);
    }
    let mut most: f64 = problem.own_weights.iter().sum();
    most += problem.shared_weights.iter().map(|weight| weight.bytes).sum::<f64>();
    most += problem.all_activations();
    if problem.machine.devices.iter().any(|device| device.counts_activations && device.spill_cost(most) > 0.0) {
        return Cow::Borrowed(problem);
    }
    let mut relaxed = problem.clone();
    for device in relaxed.machine.devices.iter_mut() {
        device.counts_activations = false;
    }
    Cow::Owned(relaxed)
}

/// The problem among `candidates` in which activations do not count, and take so many bytes of each device instead.
fn set_aside(problem: &Problem, candidates: &Candidates, bytes: &IdVec<DeviceId, f64>) -> Problem {
    let mut relaxed = problem.with_choices(candidates.0.clone());
    for (device, bytes) in relaxed.machine.devices.iter_mut().zip(bytes) {
        if device.counts_activations {
            device.counts_activations = false;
            device.memory = device.memory.map(|memory| (memory - bytes).max(0.0));
        }
    }
    relaxed
}

/// Gives the names of the methods that it used.
pub(crate) fn run(problem: &Problem, candidates: &Candidates, progress: &mut Progress) -> String {
    let working_sets = WorkingSets::new(problem);
    let Some(candidates) = those_with_room(problem, candidates, &working_sets) else {
        progress.raise_bound(f64::INFINITY);
        return String::new();
    };
    // On several twins every solve on the way would be as hard as the true one, and the methods for them know of peaks.
    let is_dealt = problem.goal == Goal::Throughput { contiguous: false }
        && twin_sets(problem, &candidates).iter().any(|twins| twins.len() > 1);
    if progress.options().solver == Solver::Auto && (is_dealt || stints::has_several(problem, &candidates)) {
        return run_for_goal(problem, &candidates, progress);
    }
    let mut aside = least_peaks(problem, &candidates, &working_sets);
    let relaxed = set_aside(problem, &candidates, &aside);
    let mut first = progress.relaxed(&relaxed);
    let (method, _) = minimise(&relaxed, &mut first);
    progress.work += first.work;
    progress.raise_bound(first.bound().min(first.cost()));
    let Some(mut answer) = first.best().cloned() else { return method };
    if first.carries_over() {
        progress.prefer(answer);
        return method;
    }

    for _ in 0..ROUNDS {
        offer(problem, &candidates, &answer, progress);
        if progress.is_settled() || !make_room_for(problem, &answer, &mut aside) {
            break;
        }
        let tightened = set_aside(problem, &candidates, &aside);
        let options = progress.options_for_part(progress.allowance(ROUND_SHARE));
        let mut part = Progress::new(&tightened, &options);
        minimise(&tightened, &mut part);
        progress.work += part.work;
        match part.best() {
            Some(best) => answer = best.clone(),
            None => break,
        }
    }
    offer(problem, &candidates, &answer, progress);
    if progress.is_settled() || progress.options().solver.is_baseline() {
        return method;
    }
    run_for_goal(problem, &candidates, progress)
}

/// The candidates whose op, with nothing else on its device, fits there.
fn those_with_room(problem: &Problem, candidates: &Candidates, working_sets: &WorkingSets) -> Option<Candidates> {
    let weights = problem.weights_read();
    let kept = candidates.retain(|op, _, choice| {
        let device = &problem.machine.devices[choice.device];
        !device.counts_activations
            || device.spill_cost((weights[op] + working_sets.bytes(problem, op, choice)) * (1.0 - ROUNDING)).is_finite()
    });
    kept.consistent(problem, &ties(problem))
}

/// For each device, the peak that it reaches at the least if it runs any op.
fn least_peaks(problem: &Problem, candidates: &Candidates, working_sets: &WorkingSets) -> IdVec<DeviceId, f64> {
    let mut least = problem.machine.per_device(f64::INFINITY);
    for (op, choice) in candidates.0.pairs() {
        if problem.machine.devices[choice.device].counts_activations {
            least[choice.device] = least[choice.device].min(working_sets.bytes(problem, op, choice));
        }
    }
    least
}

/// Raises `aside` to the peaks of a placement, if it does not fit. Says whether that changed anything.
///
/// All instances of a kind get the same, since the next answer may share the ops among them in another way.
fn make_room_for(problem: &Problem, placement: &Placement, aside: &mut IdVec<DeviceId, f64>) -> bool {
    let devices = &problem.machine.devices;
    let spills = devices.iter().any(|device| device.counts_activations && device.spill.is_some());
    if !spills && problem.check_devices(placement).is_ok() {
        return false;
    }
    let mut has_changed = false;
    for (used, &peak) in placement.peak_activations(problem).entries() {
        for (id, device) in devices.entries() {
            if device.counts_activations && device.kind == devices[used].kind && peak > aside[id] {
                aside[id] = peak;
                has_changed = true;
            }
        }
    }
    has_changed
}

/// Offers a placement as it is, and with ops moved off the devices that it overflows.
fn offer(problem: &Problem, candidates: &Candidates, placement: &Placement, progress: &mut Progress) {
    progress.prefer(placement.clone());
    if !progress.options().solver.is_baseline()
        && (progress.best().is_none() || !progress.is_out_of_time())
        && problem.check_devices(placement).is_err()
        && let Some(mended) = made_to_fit(problem, candidates, placement.choices.clone())
    {
        progress.offer(mended);
    }
}

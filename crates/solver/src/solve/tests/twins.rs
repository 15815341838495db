//! The bounds for like devices, each by itself against the true optimum. Within a whole search a false one could hide
//! behind a true one.

use fastrand::Rng;
use opplace_arena::{Id, seeds};
use rayon::prelude::*;

use crate::brute_force::brute_force;
use crate::problem::generate::Family;
use crate::problem::{Choices, DeviceId, Goal, OpIndex, Pin, Placement, Problem, ScopeId, TensorId};
use crate::solve::candidates::Candidates;
use crate::solve::progress::Progress;
use crate::solve::spread::{Busy, Units, balance};
use crate::solve::stints::Stints;
use crate::solve::{Outcome, SearchOptions, Stop, forcing, makespan, solve};
use crate::testing::*;

const FREE_THROUGHPUT: Goal = Goal::Throughput { contiguous: false };

/// A host and some GPUs that together have about as much memory as the graph needs. Weights come in few sizes, so that
/// ops form classes.
fn crowded(seed: u64, ops: usize, gpus: usize, goal: Goal) -> Problem {
    let mut rng = Rng::with_seed(seed);
    let mut draft = Draft::new(&["CPU", "GPU"]);
    let host = draft.problem.machine.host;
    draft.connect(host, *GPU, link(rng.u32(..8).into(), rng.u32(5..40).into()));
    let mut tensors = vec![draft.tensor(None, rng.u32(10..80).into())];
    for _ in 0..ops {
        let choices = vec![choice(host, rng.u32(1..150).into()), choice(*GPU, rng.u32(1..25).into())];
        let op = draft.op(ScopeId::new(0), choices, [0.0, 40.0, 41.0, 150.0, 150.0][rng.usize(..5)]);
        for _ in 0..rng.usize(1..=2) {
            draft.read(tensors[rng.usize(..tensors.len()).max(rng.usize(..tensors.len()))], op);
        }
        tensors.push(draft.tensor(Some(op), rng.u32(10..80).into()));
    }
    draft.problem.tensors[tensors[ops]].is_output = true;
    let share = total_weights(&draft.problem) / gpus as f64;
    let gpu = &mut draft.problem.machine.devices[*GPU];
    gpu.counts_activations = rng.bool();
    gpu.memory = Some(share * (0.6 + rng.f64()) + if gpu.counts_activations { 120.0 } else { 1.0 });
    gpu.launch = [0.0, 10.0, 10.0][rng.usize(..3)];
    let between = if rng.u8(..4) > 0 { Some(link(rng.u32(..8).into(), 50.0)) } else { None };
    let mut problem = Problem { goal, ..draft.finish() };
    for twin in 1..gpus {
        problem = with_twin(&problem, *GPU, between);
        for earlier in 2..=twin {
            for (from, to) in [(earlier, twin + 1), (twin + 1, earlier)] {
                if let Some(link) = between {
                    problem.machine.connect(DeviceId::new(from), DeviceId::new(to), link);
                }
            }
        }
    }
    problem
}

/// The bound that a method proves by itself, where the best answer so far is said to cost `known`.
fn bound_of(problem: &Problem, known: f64, method: impl Fn(&Candidates, &mut Progress)) -> f64 {
    let Some(candidates) = Candidates::of(problem) else { return 0.0 };
    let options = exactly();
    let mut progress = Progress::new(problem, &options);
    let firsts: Choices = problem.ops().map(|op| candidates[op][0]).collect();
    progress.offer_costed(Placement::grouped(problem, firsts), known);
    method(&candidates, &mut progress);
    progress.bound()
}

/// Gives the bound, and the optimum again. A bound never passes the best answer, so that is put well above the optimum.
fn stints_bound(problem: &Problem, optimum: f64) -> (f64, f64) {
    let bound = bound_of(problem, 1.75 * optimum, |candidates, progress| {
        if let Some(mut stints) = Stints::new(problem, candidates) {
            stints.start(progress);
            stints.finish(progress);
        }
    });
    (bound, optimum)
}

/// Checks a bound against each problem's optimum, and gives the share of the problems on which it comes within a tenth.
fn share_near(count: u64, case: impl Fn(u64) -> (f64, f64) + Sync) -> f64 {
    let is_near = |&seed: &u64| {
        let (bound, optimum) = case(seed);
        assert!(is_at_most(bound, optimum), "seed {seed}: the bound is {bound}, but the optimum {optimum}");
        bound >= 0.9 * optimum
    };
    seeds(count).into_par_iter().filter(is_near).count() as f64 / seeds(count).end as f64
}

/// Twins multiply the placements, so more of them get fewer ops.
fn tiny(seed: u64, goal: Goal) -> Problem {
    let gpus = 1 + seed as usize % 4;
    crowded(seed, [6, 5, 5, 4][gpus - 1], gpus, goal)
}

#[test]
fn stints_never_prove_more_than_brute_force_finds() {
    for (goal, least_share) in [(Goal::Latency, 0.6), (FREE_THROUGHPUT, 0.03)] {
        let share = share_near(120, |seed| stints_bound(&tiny(seed, goal), brute_force(&tiny(seed, goal))));
        assert!(share > least_share, "{goal:?}: {share}");
    }
}

#[test]
fn stints_hold_with_every_feature_of_a_problem() {
    for goal in [Goal::Latency, FREE_THROUGHPUT] {
        let has_bound = |&seed: &u64| {
            let problem = with_twin(&random_problem(seed, 3, goal), *GPU, None);
            if Candidates::of(&problem).is_none_or(|candidates| Stints::new(&problem, &candidates).is_none()) {
                return false;
            }
            let (bound, optimum) = stints_bound(&problem, brute_force(&problem));
            assert!(is_at_most(bound, optimum), "seed {seed}: the bound is {bound}, but the optimum {optimum}");
            bound > 0.0
        };
        assert!(seeds(600).into_par_iter().filter(has_bound).count() > 20, "{goal:?}");
    }
}

/// Only in a longer graph do twins leave their roles and return. No answer may cost less than the bound.
#[test]
fn stints_never_prove_more_than_branching_finds() {
    let share = share_near(40, |seed| {
        let problem = crowded(seed, 12, 3 + seed as usize % 3, Goal::Latency);
        stints_bound(&problem, solution(&problem, &within_work(3_000_000)).cost)
    });
    assert!(share > 0.4, "{share}");
}

#[test]
fn the_mean_of_the_loads_with_memory_never_passes_brute_force() {
    for (goal, busy) in [(FREE_THROUGHPUT, Busy::OpsAndHops), (Goal::Makespan, Busy::Ops)] {
        let share = share_near(80, |seed| {
            let problem = tiny(seed, goal);
            let method = |candidates: &Candidates, progress: &mut Progress| {
                balance(&Units::tied(&problem, candidates), busy, progress);
            };
            (bound_of(&problem, f64::INFINITY, method), brute_force(&problem))
        });
        assert!(share > 0.0, "{goal:?}");
    }
}

#[test]
fn the_blocks_of_the_spine_never_pass_brute_force() {
    let share = share_near(240, |seed| {
        let problem = if seed % 3 == 0 { tiny(seed, Goal::Makespan) } else { random_problem(seed, 4, Goal::Makespan) };
        let method = |candidates: &Candidates, progress: &mut Progress| {
            makespan::raise_bound_by_blocks(&makespan::Tasks::new(&Units::tied(&problem, candidates)), progress);
        };
        (bound_of(&problem, f64::INFINITY, method), brute_force(&problem))
    });
    assert!(share > 0.4, "{share}");
}

#[test]
fn forcing_an_op_costs_what_lies_between_its_bounds() {
    let settled = |seed: u64| {
        let problem =
            if seed.is_multiple_of(2) { tiny(seed / 2, Goal::Latency) } else { random_problem(seed, 4, Goal::Latency) };
        let Outcome::Found(found) = solve(&problem, &exactly()).0 else { return 0 };
        let known = forcing(&problem, &found.placement, &exactly());
        let op = OpIndex::new(seed as usize % problem.op_count());
        let mut settled = 0;
        for device in problem.machine.devices.ids() {
            let mut pinned = problem.clone();
            pinned.pins.push(Pin { op, devices: vec![device] });
            let cost = brute_force(&pinned);
            let least = known.least[op][known.set_of[device]];
            let most = known.most[op][known.set_of[device]];
            assert!(is_at_most(least, cost) && is_at_most(cost, most), "seed {seed}: {least}, {cost}, {most}");
            settled += usize::from(cost.is_finite() && is_close(least, most));
        }
        settled
    };
    assert!(seeds(120).into_par_iter().map(settled).sum::<usize>() > 10);
}

/// A line of 48 layers, each a small op and a large one. `large` gives the weights of a layer's large op.
fn experts(cards: usize, memory: f64, large: impl Fn(usize) -> f64) -> Problem {
    let mut draft = Draft::new(&["CPU", "GPU"]);
    let host = draft.problem.machine.host;
    draft.connect(host, *GPU, link(7.0, 25e3));
    draft.problem.machine.devices[*GPU].launch = 10.0;
    draft.problem.machine.devices[*GPU].memory = Some(memory);
    draft.tensor(None, 4096.0);
    for place in 0..96 {
        let (slow, quick, weights) =
            if place % 2 == 0 { (491.0, 32.0, 28.0) } else { (16_300.0, 904.0, large(place / 2)) };
        let op = draft.op(ScopeId::new(0), vec![choice(host, slow), choice(*GPU, quick)], weights);
        draft.read(TensorId::new(place), op);
        draft.tensor(Some(op), 4096.0);
    }
    let mut problem = draft.finish();
    for _ in 1..cards {
        problem = with_twin(&problem, *GPU, None);
    }
    problem
}

/// Fifteen large ops nearly fill a card, or eight where there are four cards.
#[test]
fn ops_that_are_alike_are_counted_and_not_tried_one_by_one() {
    for cards in 2..=4 {
        let problem = experts(cards, if cards == 4 { 7_630.0 } else { 14_305.0 }, |_| 933.0);
        let found = solution(&problem, &SearchOptions { gap: 1e-3, ..within_work(10_000_000) });
        assert!(found.gap() <= 1e-3, "{cards} cards: {}", found.gap());
    }
}

/// A card holds eight large ops only if they are the eight lightest, which lie far apart.
#[test]
fn the_lightest_ops_share_a_twin_where_that_makes_room_for_one_more() {
    let problem = experts(3, 8.0 * 925.0, |layer| if layer % 6 == 0 { 925.0 } else { 933.0 });
    let found = solution(&problem, &SearchOptions { gap: 0.01, ..within_work(50_000_000) });
    let large = found.placement.choices.iter().skip(1).step_by(2);
    assert_eq!(large.filter(|choice| choice.device != problem.machine.host).count(), 8 + 7 + 7);
    assert!(found.gap() <= 0.01, "{}", found.gap());
}

/// A transformer on many TPUs that hold three fifths of its weights.
fn on_many_tpus(ops: usize, tpus: usize, goal: Goal) -> Problem {
    let mut problem = Problem { goal, ..generated(Family::Transformer, ops, 1) };
    problem.machine.devices[*TPU].memory = Some(0.6 * total_weights(&problem) / tpus as f64);
    for _ in 1..tpus {
        problem = with_twin(&problem, *TPU, None);
    }
    problem
}

#[test]
fn throughput_on_twins_that_are_short_of_memory_comes_near_its_bound() {
    let found =
        solution(&on_many_tpus(600, 8, FREE_THROUGHPUT), &SearchOptions { gap: 0.15, ..within_work(60_000_000) });
    assert!(found.gap() <= 0.15, "{}", found.gap());
}

#[test]
fn a_search_that_is_short_of_memory_ends_with_its_best_answer() {
    let mut problem = on_many_tpus(60, 12, Goal::Latency);
    for device in problem.machine.devices.iter_mut() {
        device.launch = 50.0;
    }
    let found = solution(&problem, &SearchOptions { memory_limit: 200_000, ..within_work(20_000_000) });
    assert_eq!(found.stop, Stop::MemoryLimit);
    assert!(found.gap() < 0.3, "{}", found.gap());
}

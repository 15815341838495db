//! The solvers for latency, and the conflicts that explain a problem with no placement.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use fastrand::Rng;
use opplace_arena::{Id, IdVec, Lists, seeds};
use petgraph::algo::has_path_connecting;
use petgraph::graph::{DiGraph, NodeIndex};
use rayon::prelude::*;

use super::{assert_same_on_any_threads, assert_true_when_cut_short, optimum};
use crate::brute_force::brute_force;
use crate::problem::generate::Family;
use crate::problem::{Choice, Device, Goal, Home, OpIndex, Placement, Problem, ScopeId, SubgraphId};
use crate::solve::conflict::with_only;
use crate::solve::{Fact, Outcome, SearchOptions, Solution, Solver, Stop, conflict, solve};
use crate::testing::*;

fn random(seed: u64, ops: usize) -> Problem {
    random_problem(seed, ops, Goal::Latency)
}

/// The integer program finds peaks of activations one placement at a time, which only the smallest graphs allow.
fn suits_milp(problem: &Problem) -> bool {
    problem.op_count() <= 4 || !problem.machine.counts_activations()
}

#[test]
fn the_generator_uses_every_feature() {
    type Feature = fn(&Problem) -> bool;
    fn some_device(problem: &Problem, has: fn(&Device) -> bool) -> bool {
        problem.machine.devices.iter().any(has)
    }
    let features: [(&str, Feature); 21] = [
        ("bodies", Problem::has_bodies),
        ("nested bodies", |p| p.ops().any(|op| p.parent(op).is_some_and(|outer| p.parent(outer).is_some()))),
        ("shared weights", |p| p.shared_weights.iter().any(|weight| weight.readers.len() > 1)),
        ("conversions", |p| p.choices.items().iter().any(|each| each.converts) && some_device(p, |d| d.convert > 0.0)),
        ("rewrites", |p| p.choices.items().iter().any(|each| each.rewritten)),
        ("tensors that stay", |p| p.tensors.iter().any(|tensor| tensor.stays)),
        ("kernels", |p| p.kernels.iter().any(|kernel| kernel.parts.len() > 2)),
        ("several sizes", |p| p.tensors.iter().any(|tensor| tensor.mean_bytes.is_some())),
        ("pins", |p| !p.pins.is_empty()),
        ("colocations", |p| !p.colocations.is_empty()),
        ("memory", |p| some_device(p, |device| device.memory.is_some() && device.spill.is_none())),
        ("spill", |p| some_device(p, |device| device.spill.is_some())),
        ("activations", |p| p.machine.counts_activations()),
        ("homes", |p| p.tensors.iter().any(|tensor| matches!(tensor.home, Home::Device(_)))),
        ("tensors that live with their ops", |p| p.tensors.iter().any(|tensor| tensor.home == Home::WithItsOps)),
        ("queues", |p| p.machine.has_queues()),
        ("launches", |p| some_device(p, |device| device.launch > 0.0)),
        ("caps", |p| some_device(p, |device| device.max_subgraphs.is_some())),
        ("twins", |p| p.machine.devices.len() > 3),
        ("direct links", |p| p.machine.link(*GPU, *TPU).is_some()),
        ("powers", |p| some_device(p, |device| device.power > Some(0.0))),
    ];
    let problems: Vec<Problem> = (0..300).map(|seed| random(seed, 6)).collect();
    for (name, has) in features {
        assert!(problems.iter().filter(|problem| has(problem)).count() >= 10, "few problems have {name}");
    }
}

#[test]
fn the_exact_solvers_equal_brute_force() {
    let is_infeasible = |&seed: &u64| {
        let problem = random(seed, 2 + seed as usize % 5);
        let expected = brute_force(&problem);
        for solver in [Solver::Auto, Solver::Milp] {
            if solver == Solver::Auto || suits_milp(&problem) {
                let found = optimum(&problem, solver);
                assert!(is_close(found, expected), "seed {seed}, {solver:?}: {found}, not {expected}");
            }
        }
        expected.is_infinite()
    };
    let infeasible = seeds(600).into_par_iter().filter(is_infeasible).count();
    let share = infeasible as f64 / seeds(600).end as f64;
    assert!((0.02..0.4).contains(&share), "the generator makes {share} infeasible problems");
}

#[test]
fn the_search_equals_the_integer_program_on_larger_graphs() {
    seeds(60).into_par_iter().for_each(|seed| {
        let problem = random(seed, 12);
        if suits_milp(&problem) {
            assert!(is_close(optimum(&problem, Solver::Auto), optimum(&problem, Solver::Milp)), "seed {seed}");
        }
    });
}

#[test]
fn ops_between_two_widely_shared_tensors_are_placed_as_the_integer_program_has_them() {
    for seed in seeds(4) {
        let mut rng = Rng::with_seed(seed);
        let mut draft = Draft::new(&["CPU", "GPU"]);
        let host = draft.problem.machine.host;
        draft.connect(host, *GPU, link(9.0, f64::INFINITY));
        let mut add_op = |inputs: &[_]| {
            let choices = vec![choice(host, rng.u8(..40).into()), choice(*GPU, rng.u8(..40).into())];
            let op = draft.op(ScopeId::new(0), choices, 0.0);
            for &input in inputs {
                draft.read(input, op);
            }
            draft.tensor(Some(op), 16.0)
        };
        let shared = [add_op(&[]), add_op(&[])];
        let between: Vec<_> = (0..40).map(|_| add_op(&shared)).collect();
        let output = add_op(&between);
        let mut problem = draft.finish();
        problem.tensors[output].is_output = true;
        assert!(is_close(optimum(&problem, Solver::Auto), optimum(&problem, Solver::Milp)), "seed {seed}");
    }
}

#[test]
fn tens_of_ops_are_proved_optimal_under_every_limit_at_the_default_gap() {
    Family::NAMED.into_par_iter().for_each(|(name, family)| {
        for seed in seeds(2) {
            let mut problem = generated(family, 30, seed);
            let weights = total_weights(&problem);
            let tpu = &mut problem.machine.devices[*TPU];
            tpu.memory = Some(0.25 * weights);
            tpu.launch = 300.0;
            tpu.max_subgraphs = Some(2);
            let gpu = &mut problem.machine.devices[*GPU];
            gpu.memory = Some(0.3 * weights);
            gpu.spill = Some(2e3);
            gpu.launch = 100.0;
            let options = SearchOptions { gap: SearchOptions::default().gap, ..exactly() };
            assert_eq!(solution(&problem, &options).stop, Stop::Optimal, "{name} {seed}");
        }
    });
}

#[test]
fn a_search_that_is_cut_short_still_has_a_true_bound() {
    seeds(200).into_par_iter().for_each(|seed| {
        let problem = random(seed, 6);
        let expected = brute_force(&problem);
        for (solver, work) in [(Solver::Auto, 0), (Solver::Auto, 3000), (Solver::Auto, 20_000), (Solver::Greedy, 0)] {
            assert_true_when_cut_short(&problem, solver, work, expected, seed);
        }
    });
}

#[test]
fn lifting_a_limit_or_adding_a_device_never_raises_the_optimum() {
    let lifts: [fn(&mut Device); 4] = [
        |device| *device = Device { memory: None, spill: None, counts_activations: false, ..device.clone() },
        |device| device.max_subgraphs = None,
        |device| device.launch = 0.0,
        |device| device.convert = 0.0,
    ];
    seeds(100).into_par_iter().for_each(|seed| {
        let problem = random(seed, 9);
        let before = optimum(&problem, Solver::Auto);
        for (number, lift) in lifts.iter().enumerate() {
            let mut lifted = problem.clone();
            lift(&mut lifted.machine.devices[*TPU]);
            assert!(is_at_most(optimum(&lifted, Solver::Auto), before), "seed {seed}, lift {number}");
        }
        assert!(is_at_most(optimum(&with_twin(&problem, *TPU, None), Solver::Auto), before), "seed {seed}");
    });
}

/// The same problem, with its ops numbered in another order in which they can run.
fn renumbered(problem: &Problem, rng: &mut Rng) -> Problem {
    let mut keys = IdVec::<OpIndex, u32>::default();
    for op in problem.ops() {
        let earlier = problem.predecessors[op].iter().copied().chain(problem.parent(op));
        keys.push(earlier.map(|before| keys[before]).max().unwrap_or(0) + rng.u32(1..100));
    }
    let mut order: Vec<OpIndex> = problem.ops().collect();
    order.sort_by_key(|&op| keys[op]);
    let renumber = |op: OpIndex| OpIndex::new(order.iter().position(|&each| each == op).unwrap());
    let renumber_all = |ops: &[OpIndex]| ops.iter().copied().map(renumber).collect::<Vec<_>>();

    let mut new = Problem {
        choices: order.iter().map(|&op| problem.choices[op].to_vec()).collect(),
        predecessors: order.iter().map(|&op| renumber_all(&problem.predecessors[op])).collect(),
        scope_of: order.iter().map(|&op| problem.scope_of[op]).collect(),
        own_weights: order.iter().map(|&op| problem.own_weights[op]).collect(),
        readers: problem.readers.entries().map(|(_, readers)| renumber_all(readers)).collect::<Lists<_, _>>(),
        rewrite_bytes: problem.rewrite_bytes.iter().map(|(&(op, on), &bytes)| ((renumber(op), on), bytes)).collect(),
        colocations: problem.colocations.iter().map(|group| renumber_all(group)).collect(),
        ..problem.clone()
    };
    for scope in new.scopes.iter_mut() {
        scope.parent = scope.parent.map(renumber);
    }
    for tensor in new.tensors.iter_mut() {
        tensor.producer = tensor.producer.map(renumber);
    }
    for weight in &mut new.shared_weights {
        weight.readers = renumber_all(&weight.readers);
    }
    for pin in &mut new.pins {
        pin.op = renumber(pin.op);
    }
    for part in new.kernels.iter_mut().flat_map(|kernel| &mut kernel.parts) {
        part.op = renumber(part.op);
    }
    new
}

#[test]
fn reordering_the_ops_never_changes_the_optimum() {
    for seed in seeds(300) {
        let problem = random(seed, 8);
        // A peak of activations depends on the order of the ops.
        if !problem.machine.counts_activations() {
            let reordered = renumbered(&problem, &mut Rng::with_seed(seed));
            assert!(is_close(optimum(&reordered, Solver::Auto), optimum(&problem, Solver::Auto)), "seed {seed}");
        }
    }
}

#[test]
fn the_tensors_within_a_rewritten_op_can_alone_overflow_a_memory() {
    let mut draft = Draft::new(&["CPU"]);
    let host = draft.problem.machine.host;
    let plain = choice(host, 60.0);
    let op = draft.op(ScopeId::new(0), vec![plain, Choice { rewritten: true, cost: 30.0, ..plain }], 0.0);
    draft.problem.rewrite_bytes.insert((op, plain.target()), 1_800.0);
    let cpu = &mut draft.problem.machine.devices[host];
    cpu.memory = Some(1_000.0);
    cpu.spill = Some(8.0);
    cpu.counts_activations = true;
    assert_eq!(optimum(&draft.finish(), Solver::Auto), 60.0);
}

#[test]
fn no_two_subgraphs_that_could_be_merged_are_left_apart() {
    for seed in seeds(300) {
        let problem = random(seed, 14);
        let Outcome::Found(Solution { placement, .. }) = solve(&problem, &exactly()).0 else { continue };
        // Merging changes the running order, which can overflow a memory.
        if problem.check_devices(&Placement::grouped(&problem, placement.choices.clone())).is_err() {
            continue;
        }
        let node = |subgraph: SubgraphId| NodeIndex::new(subgraph.index());
        let mut graph = DiGraph::<(), ()>::new();
        for _ in &placement.subgraphs {
            graph.add_node(());
        }
        for (op, &before) in problem.predecessors.pairs() {
            let from = placement.subgraph_of[before];
            let to = placement.subgraph_of[op];
            assert!(from <= to, "seed {seed}: subgraphs are not in running order");
            if from != to {
                graph.update_edge(node(from), node(to), ());
            }
        }
        for (b, later) in placement.subgraphs.entries() {
            for (a, earlier) in placement.subgraphs.entries().take(b.index()) {
                if earlier.scope == later.scope && earlier.target == later.target {
                    let mut others = graph.neighbors(node(a)).filter(|&next| next != node(b));
                    let is_parted = others.any(|next| has_path_connecting(&graph, next, node(b), None));
                    assert!(is_parted, "seed {seed}: {a:?} and {b:?}");
                }
            }
        }
    }
}

#[test]
fn a_conflict_is_infeasible_and_needs_each_of_its_facts() {
    let mut conflicts = 0;
    for seed in seeds(400) {
        let problem = random(seed, 5);
        if optimum(&problem, Solver::Auto).is_finite() {
            continue;
        }
        let facts = conflict(&problem, &exactly()).facts;
        assert!(brute_force(&with_only(&problem, &facts)).is_infinite(), "seed {seed}: {facts:?} can all hold");
        for dropped in &facts {
            let rest: Vec<Fact> = facts.iter().copied().filter(|fact| fact != dropped).collect();
            assert!(brute_force(&with_only(&problem, &rest)).is_finite(), "seed {seed}: {dropped:?} is not needed");
        }
        conflicts += 1;
    }
    assert!(conflicts >= 10);
}

#[test]
fn eight_gpus_cost_no_more_work_than_their_number_needs() {
    let solved = |gpus: usize, share_of_weights: Option<f64>| {
        let mut problem = generated(Family::Chain, 500, 1);
        problem.machine.devices[*TPU].max_subgraphs = Some(0);
        problem.machine.devices[*GPU].memory = share_of_weights.map(|share| share * total_weights(&problem));
        for _ in 1..gpus {
            problem = with_twin(&problem, *GPU, Some(link(0.0, 200e3)));
        }
        solution(&problem, &SearchOptions { gap: 1e-3, ..within_work(20_000_000) })
    };
    let one = solved(1, None);
    let roomy = solved(8, None);
    let tight = solved(8, Some(1.0 / 7.0));
    assert!(roomy.stop == Stop::Optimal && roomy.cost == one.cost);
    assert!(tight.gap() <= 1e-3 && tight.method.contains("pooling"), "{} by {}", tight.gap(), tight.method);
}

#[test]
fn an_interrupted_search_gives_its_best_so_far() {
    let mut problem = generated(Family::Nas, 300, 1);
    problem.machine.devices[*TPU].memory = Some(0.2 * total_weights(&problem));
    let mut options = exactly();
    let interrupt = options.observer.interrupt.clone();
    options.observer.on_progress = Some(Arc::new(move |cost, _| interrupt.store(cost.is_finite(), Ordering::Relaxed)));
    let solution = solution(&problem, &options);
    assert!(solution.stop == Stop::Interrupted && solution.lower_bound < solution.cost);
}

#[test]
fn the_answer_does_not_depend_on_the_number_of_threads() {
    let mut problem = generated(Family::Nas, 120, 3);
    problem.machine.devices[*TPU].memory = Some(0.2 * total_weights(&problem));
    problem.machine.devices[*TPU].launch = 300.0;
    assert_same_on_any_threads(&problem, 30_000_000, "branch and bound");
}

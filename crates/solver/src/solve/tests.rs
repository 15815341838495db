//! Property tests of the solvers against brute force and against each other.

use opplace_arena::Id;
use opplace_solver::problem::generate::Family;
use opplace_solver::problem::{Breakdown, SubgraphId, *};
use opplace_solver::solve::ascent::Ascent;
use opplace_solver::solve::candidates::Candidates;
use opplace_solver::solve::conflict::with_only;
use opplace_solver::solve::elimination::Plan;
use opplace_solver::solve::factors::FactorGraph;
use opplace_solver::solve::*;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::testing::{brute_force, exactly, generated, is_close, load, random_scenario, seeds};

fn problem_of(scenario: &Value) -> Problem {
    load(&scenario.to_string()).unwrap().annotation.problem
}

/// Infinite where it is proved that no placement exists.
fn optimum(problem: &Problem, solver: Solver) -> f64 {
    match solve(problem, &Options { solver, ..exactly() }).0 {
        Outcome::Found(solution) if solution.stop == Stop::Optimal => solution.cost,
        Outcome::Infeasible => f64::INFINITY,
        other => panic!("no proof: {other:?}"),
    }
}

/// What the linear program leaves to its cuts, it tries one placement at a time.
fn suits_milp(problem: &Problem) -> bool {
    problem.op_count() <= 4 || !problem.machine.counts_activations()
}

#[test]
fn the_exact_solvers_equal_brute_force() {
    let check = |seed| {
        let problem = problem_of(&random_scenario(seed, 2 + seed as usize % 5));
        let expected = brute_force(&problem);
        for solver in
            [Solver::Auto, Solver::Milp].into_iter().filter(|&solver| solver == Solver::Auto || suits_milp(&problem))
        {
            let found = optimum(&problem, solver);
            assert!(is_close(found, expected), "seed {seed}, {solver:?}: {found}, not {expected}");
        }
        expected.is_infinite()
    };
    let infeasible = seeds(600).into_par_iter().filter(|&seed| check(seed)).count();
    let share = infeasible as f64 / seeds(600).end as f64;
    assert!((0.02..0.4).contains(&share), "the generator makes {share} infeasible problems");
}

#[test]
fn the_search_equals_the_linear_program_on_larger_graphs() {
    seeds(60).into_par_iter().for_each(|seed| {
        let problem = problem_of(&random_scenario(seed, 12));
        assert!(
            !suits_milp(&problem) || is_close(optimum(&problem, Solver::Auto), optimum(&problem, Solver::Milp)),
            "seed {seed}"
        );
    });
}

#[test]
fn ops_between_two_widely_shared_tensors_are_placed_as_the_linear_program_has_them() {
    for seed in seeds(4) {
        let mut random = fastrand::Rng::with_seed(seed);
        let names = Vec::from_iter((0..40).map(|k| format!("n{k}")));
        let mut op = |name: &str, inputs: Value| {
            let cost = json!({"CPU": random.u8(..40), "GPU": random.u8(..40)});
            json!({"name": name, "inputs": inputs, "type": "tensor<4xf32>", "cost": cost})
        };
        let mut ops = vec![op("a", json!([])), op("b", json!([]))];
        ops.extend(names.iter().map(|name| op(name, json!(["a", "b"]))));
        ops.push(op("all", json!(names)));
        let links = json!([{"between": ["CPU", "GPU"], "latency": 9}]);
        let cost_model = json!({"devices": {"CPU": {"host": true}, "GPU": {}}, "links": links});
        let problem = problem_of(&json!({"cost_model": cost_model, "graph": {"ops": ops}}));
        assert!(is_close(optimum(&problem, Solver::Auto), optimum(&problem, Solver::Milp)), "seed {seed}");
    }
}

#[test]
fn tens_of_ops_are_proved_optimal_under_every_limit_at_the_default_gap() {
    let limits = [
        ["devices.TPU", "{memory: 0.25 * total_weights, launch: 300 us, max_subgraphs: 2}"],
        ["devices.GPU", "{memory: 0.3 * total_weights, spill: 2 GB/s, launch: 100 us}"],
    ];
    Family::NAMED.into_par_iter().for_each(|(name, family)| {
        for seed in seeds(2) {
            let options = Options { gap: Options::default().gap, ..exactly() };
            let Outcome::Found(solution) = solve(&generated(family, 30, seed, &limits), &options).0 else {
                panic!("{name} {seed}")
            };
            assert_eq!(solution.stop, Stop::Optimal, "{name} {seed}");
        }
    });
}

#[test]
fn a_search_that_is_cut_short_still_has_a_true_bound() {
    for seed in seeds(200) {
        let problem = problem_of(&random_scenario(seed, 6));
        let expected = brute_force(&problem);
        for (solver, work_limit) in
            [(Solver::Auto, 0), (Solver::Auto, 3000), (Solver::Auto, 20_000), (Solver::Greedy, 0)]
        {
            let (outcome, baselines) = solve(&problem, &Options { solver, work_limit: Some(work_limit), ..exactly() });
            match outcome {
                Outcome::Found(found) => assert!(
                    found.lower_bound <= expected * (1.0 + 1e-9) && expected <= found.cost * (1.0 + 1e-9),
                    "seed {seed}"
                ),
                Outcome::Infeasible => assert!(expected.is_infinite(), "seed {seed}"),
                Outcome::Unknown(_) => assert!(baselines.greedy.is_none(), "seed {seed}"),
            }
            assert!(
                [baselines.host, baselines.greedy].into_iter().flatten().all(|cost| cost >= expected * (1.0 - 1e-9)),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn lifting_a_limit_or_adding_a_device_never_raises_the_optimum() {
    seeds(100).into_par_iter().for_each(|seed| {
        let scenario = random_scenario(seed, 9);
        let before = optimum(&problem_of(&scenario), Solver::Auto);
        let changes: [(&[&str], Value); 5] = [
            (&["memory", "spill", "count_activations"], Value::Null),
            (&["max_subgraphs"], Value::Null),
            (&["launch"], Value::Null),
            (&["convert"], Value::Null),
            (&["count"], 2.into()),
        ];
        for (keys, value) in changes {
            let mut changed = scenario.clone();
            for &key in keys.iter() {
                changed["cost_model"]["devices"]["TPU"][key] = value.clone();
            }
            assert!(optimum(&problem_of(&changed), Solver::Auto) <= before * (1.0 + 1e-9), "seed {seed}, {keys:?}");
        }
    });
}

#[test]
fn reordering_the_ops_never_changes_the_optimum() {
    // Stateful ops run in the file's order, so that order is part of their meaning.
    let scenarios = seeds(300)
        .map(|seed| (seed, random_scenario(seed, 8)))
        .filter(|(_, each)| !each.to_string().contains("stateful"));
    for (seed, mut scenario) in scenarios {
        let before = optimum(&problem_of(&scenario), Solver::Auto);
        fastrand::Rng::with_seed(seed).shuffle(scenario["graph"]["ops"].as_array_mut().unwrap());
        assert!(is_close(optimum(&problem_of(&scenario), Solver::Auto), before), "seed {seed}");
    }
}

#[test]
fn no_two_subgraphs_that_could_be_merged_are_left_apart() {
    for seed in seeds(300) {
        let problem = problem_of(&random_scenario(seed, 14));
        let Outcome::Found(Solution { placement, .. }) = solve(&problem, &exactly()).0 else { continue };
        let mut graph = petgraph::graph::DiGraph::<(), ()>::new();
        let nodes: Vec<_> = placement.subgraphs.iter().map(|_| graph.add_node(())).collect();
        for (op, &before) in problem.predecessors.pairs() {
            let from = placement.subgraph_of[before];
            let to = placement.subgraph_of[op];
            assert!(from <= to, "seed {seed}: subgraphs are not in running order");
            (from != to).then(|| graph.update_edge(nodes[from.index()], nodes[to.index()], ()));
        }
        let key = |position| {
            (
                placement.subgraphs[SubgraphId::new(position)].scope,
                placement.subgraphs[SubgraphId::new(position)].target,
            )
        };
        for (a, b) in (0..nodes.len()).flat_map(|b| (0..b).map(move |a| (a, b))).filter(|&(a, b)| key(a) == key(b)) {
            let mut between = graph.neighbors(nodes[a]).filter(|&next| next != nodes[b]);
            assert!(
                between.any(|next| petgraph::algo::has_path_connecting(&graph, next, nodes[b], None)),
                "seed {seed}: {a} and {b}"
            );
        }
    }
}

#[test]
fn a_conflict_is_infeasible_and_needs_each_of_its_facts() {
    let mut conflicts = 0;
    for seed in seeds(400) {
        let problem = problem_of(&random_scenario(seed, 5));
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
fn regrets_equal_solving_again_with_the_label_forced() {
    for (_, family) in Family::NAMED {
        let problem = generated(family, 30, 1, &[]);
        let graph = FactorGraph::new(&problem, &Candidates::of(&problem).unwrap());
        let plan = Plan::new(&graph, u64::MAX).unwrap();
        let mut values = graph.values.clone();
        let least = plan.minimise(&mut values);
        for (op, regrets) in plan.regrets(&values).entries().take(problem.op_count()) {
            for (label, regret) in regrets.iter().enumerate() {
                let mut forced = graph.values.clone();
                for (_, at) in graph.range(Id::new(op)).enumerate().filter(|&(other, _)| other != label) {
                    forced[at] = f64::INFINITY;
                }
                assert!(is_close(plan.minimise(&mut forced), least + regret), "{family:?}, op {op}");
            }
        }
    }
}

#[test]
fn dual_ascent_closes_in_on_the_exact_answer_from_below() {
    for (family, seed) in Family::NAMED.into_iter().flat_map(|(_, family)| seeds(3).map(move |seed| (family, seed))) {
        let problem = generated(family, 25, seed, &[]);
        let candidates = Candidates::of(&problem).unwrap();
        let graph = FactorGraph::new(&problem, &candidates);
        let exact = Plan::new(&graph, u64::MAX).unwrap().minimise(&mut graph.values.clone());
        let mut ascent = Ascent::new(&graph, problem.op_count());
        let bounds: Vec<f64> = (0..60).map(|_| ascent.improve(&graph)).collect();
        assert!(
            bounds.iter().all(|&bound| bound <= exact * (1.0 + 1e-9)) && bounds[59] >= 0.99 * exact,
            "{family:?} {seed}: {bounds:?}, {exact}"
        );
        let rounded = Breakdown::without_limits(&problem, &candidates.choices(&ascent.labels(&graph))).total();
        assert!((exact * (1.0 - 1e-9)..exact * 1.05).contains(&rounded), "{family:?} {seed}: {rounded}, {exact}");
    }
}

#[test]
fn eight_gpus_cost_no_more_work_than_their_number_needs() {
    let gpus = |figures| {
        [
            ["devices.GPU", figures],
            ["devices.TPU.max_subgraphs", "0"],
            ["links", "[{between: [GPU, GPU], bandwidth: 200 GB/s}]"],
        ]
    };
    let found = |settings: &[[&str; 2]]| match solve(
        &generated(Family::Chain, 500, 1, settings),
        &Options { work_limit: Some(20_000_000), gap: 1e-3, ..exactly() },
    )
    .0
    {
        Outcome::Found(solution) => solution,
        other => panic!("{other:?}"),
    };
    let one = found(&gpus("{}"));
    let roomy = found(&gpus("{count: 8}"));
    let tight = found(&gpus("{count: 8, memory: total_weights / 7}"));
    assert!(roomy.stop == Stop::Optimal && roomy.cost == one.cost);
    assert!(tight.gap() <= 1e-3 && tight.method.contains("pooling"), "{} by {}", tight.gap(), tight.method);
}

#[test]
fn an_interrupted_search_gives_its_best_so_far() {
    let problem = generated(Family::Nas, 300, 1, &[["devices.TPU.memory", "0.2 * total_weights"]]);
    let mut options = exactly();
    let interrupt = options.observer.interrupt.clone();
    options.observer.on_progress = Some(std::sync::Arc::new(move |cost, _| {
        interrupt.store(cost.is_finite(), std::sync::atomic::Ordering::Relaxed)
    }));
    let Outcome::Found(solution) = solve(&problem, &options).0 else { panic!("the baselines are legal") };
    assert!(solution.stop == Stop::Interrupted && solution.lower_bound < solution.cost);
}

#[test]
fn the_answer_does_not_depend_on_the_number_of_threads() {
    let problem = generated(Family::Nas, 120, 3, &[["devices.TPU", "{memory: 0.2 * total_weights, launch: 300 us}"]]);
    let answers = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        format!("{:?}", pool.install(|| solve(&problem, &Options { work_limit: Some(30_000_000), ..exactly() })))
    });
    assert!(answers[0] == answers[1] && answers[0].contains("branch and bound"));
}

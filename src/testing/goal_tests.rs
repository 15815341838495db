//! Property tests of every objective, against brute force and through the verifier.

use std::time::Duration;

use fastrand::Rng;
use opplace_solver::solve::*;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::goal::Objective;
use crate::stages::Priced;
use crate::testing::{Case, brute_force, exactly, is_close, load, random_scenario, seeds};
use crate::{Input, Pricing};

/// The searches plan their work by the time limit.
fn briefly() -> SearchOptions {
    SearchOptions { time_limit: Duration::from_secs(600), work_limit: Some(40_000_000), ..exactly() }
}

fn scenario(seed: u64, ops: usize, goal: &Value) -> Value {
    let mut scenario = random_scenario(seed, ops);
    let mut rng = Rng::with_seed(!seed);
    let model = scenario["cost_model"].as_object_mut().unwrap();
    for part in model.values_mut() {
        let parts: Vec<&mut Value> = match part {
            Value::Object(devices) => devices.values_mut().collect(),
            links => links.as_array_mut().unwrap().iter_mut().collect(),
        };
        for part in parts {
            part["power"] = rng.u32(0..9).into();
        }
    }
    scenario.as_object_mut().unwrap().extend(goal.as_object().unwrap().clone());
    scenario
}

/// Places and verifies. Says whether the optimum was proved, which a search may fail to do but never claim wrongly.
fn check(priced: Priced, seed: u64) -> bool {
    let problem = priced.annotation.problem.clone();
    let expected = brute_force(&priced.annotation.problem);
    for (solver, work_limit) in
        [(Solver::Auto, 0), (Solver::Auto, 30_000), (Solver::Greedy, 0), (Solver::Heft, 0), (Solver::Milp, 1)]
    {
        let is_tried = solver.suits(problem.goal) && (solver != Solver::Milp || !problem.machine.counts_activations());
        match is_tried.then(|| solve(&problem, &SearchOptions { solver, work_limit: Some(work_limit), ..exactly() }).0)
        {
            Some(Outcome::Found(found)) => assert!(
                found.lower_bound <= expected * (1.0 + 1e-9) && expected <= found.cost * (1.0 + 1e-9),
                "seed {seed}, {solver:?}: {expected} is not within {found:?}"
            ),
            Some(Outcome::Infeasible) => assert!(expected.is_infinite(), "seed {seed}, {solver:?}"),
            _ => {}
        }
    }
    match priced.place(&briefly()) {
        Ok(placed) => {
            let Solution { cost, lower_bound, stop, .. } = *placed.solution;
            assert!(
                placed.priced.score(&placed.saved()).is_ok_and(|again| is_close(again, cost)),
                "seed {seed}: it has regrets of its own"
            );
            assert!(is_close(cost, expected) && lower_bound <= cost, "seed {seed}: {cost}, not {expected} ({stop:?})");
            stop == Stop::Optimal
        }
        Err(error) => {
            assert!(
                expected.is_infinite() && error.kind() == crate::ErrorKind::Illegal,
                "seed {seed}: {expected}, but {error}"
            );
            true
        }
    }
}

/// A few go unproved, such as those with a body on the host whose subgraphs count and are of two types.
fn equals_brute_force(count: u64, priced: impl Fn(u64) -> Priced + Sync) {
    let unproved: Vec<u64> = seeds(count).into_par_iter().filter(|&seed| !check(priced(seed), seed)).collect();
    assert!(unproved.len() as u64 * 40 <= seeds(count).end, "not proved: {unproved:?}");
}

fn random(goal: Value) -> impl Fn(u64) -> Priced + Sync {
    move |seed| load(&scenario(seed, 2 + seed as usize % 4, &goal).to_string()).unwrap()
}

#[test]
fn latency_equals_brute_force() {
    equals_brute_force(300, random(json!({})));
}

#[test]
fn energy_equals_brute_force() {
    equals_brute_force(200, random(json!({"objective": "energy"})));
}

#[test]
fn energy_under_a_limit_equals_brute_force() {
    equals_brute_force(200, |seed| {
        let fastest = brute_force(&random(json!({}))(seed).annotation.problem).min(1e6);
        random(json!({"objective": "energy", "max_latency": fastest * [0.9, 1.0, 1.1, 1.3, 1.6][seed as usize % 5]}))(
            seed,
        )
    });
}

#[test]
fn makespan_equals_brute_force() {
    equals_brute_force(200, random(json!({"objective": "makespan"})));
}

#[test]
fn throughput_equals_brute_force() {
    equals_brute_force(200, random(json!({"objective": "throughput"})));
}

#[test]
fn contiguous_throughput_equals_brute_force() {
    equals_brute_force(300, random(json!({"objective": "throughput", "contiguous": true})));
}

/// With idle nodes, colour classes and, for `training`, a backward half.
fn random_workload(seed: u64, training: bool) -> Value {
    let mut rng = Rng::with_seed(seed);
    let count = rng.usize(2..=if training { 5 } else { 6 });
    let mut nodes = Vec::new();
    let mut edges = Vec::new();
    for id in 0..count {
        let time = rng.u32(0..4).min(1) * rng.u32(1..20);
        let cost = f64::from(rng.u32(0..40)) / 7.0;
        let colour = (rng.f64() < 0.4).then(|| rng.u32(..2));
        nodes.push(json!({"id": id, "cpuLatency": time * rng.u32(1..4), "fpgaLatency": time, "size": rng.u32(..6), "colorClass": colour,
            "supportedOnFpga": rng.f64() < 0.9, "isBackwardNode": training && 2 * id >= count}));
        edges.extend(
            (id + 1..count).filter(|_| rng.f64() < 0.4).map(|to| json!({"sourceId": id, "destId": to, "cost": cost})),
        );
    }
    json!({"maxFPGAs": rng.u32(0..3), "maxCPUs": rng.u32(0..3), "maxSizePerFPGA": rng.u32(4..25), "nodes": nodes, "edges": edges})
}

#[test]
fn workloads_equal_brute_force() {
    equals_brute_force(400, |seed| {
        let objective = if seed % 2 == 0 { Objective::Latency } else { Objective::Throughput };
        let input = Input::bytes("workload.json", random_workload(seed, seed % 8 > 4 && seed % 2 == 1).to_string());
        Case { input, pricing: Pricing { objective: Some(objective), contiguous: seed % 4 >= 2, ..Pricing::default() } }
            .price()
            .unwrap()
    });
}

#[test]
fn larger_answers_pass_the_verifier_and_beat_their_baselines() {
    let goals = [
        json!({"objective": "makespan"}),
        json!({"objective": "throughput"}),
        json!({"objective": "throughput", "contiguous": true}),
    ];
    seeds(60).into_par_iter().for_each(|seed| {
        let priced = load(&scenario(seed, 50, &goals[seed as usize % 3]).to_string()).unwrap();
        match priced.place(&SearchOptions { work_limit: Some(3_000_000), ..exactly() }) {
            Ok(placed) => {
                let Baselines { host, greedy, heft, .. } = placed.baselines;
                assert!(
                    [host, greedy, heft].into_iter().flatten().all(|cost| placed.solution.cost <= cost * (1.0 + 1e-9)),
                    "seed {seed}"
                );
            }
            Err(error) => assert!(!error.to_string().contains("bug"), "seed {seed}: {error}"),
        }
    });
}

/// The graph, costs and answer are those of the paper that introduced HEFT.
#[test]
fn heft_gives_its_published_schedule() {
    let times = [
        [14, 16, 9],
        [13, 19, 18],
        [11, 13, 19],
        [13, 8, 17],
        [12, 13, 10],
        [13, 16, 9],
        [7, 15, 11],
        [5, 11, 14],
        [18, 12, 20],
        [21, 7, 16],
    ];
    let edges = [
        (0, 1, 18),
        (0, 2, 12),
        (0, 3, 9),
        (0, 4, 11),
        (0, 5, 14),
        (1, 7, 19),
        (1, 8, 16),
        (2, 6, 23),
        (3, 7, 27),
        (3, 8, 23),
        (4, 8, 13),
        (5, 7, 15),
        (6, 9, 17),
        (7, 9, 11),
        (8, 9, 13),
    ];
    let op = |(task, [a, b, c]): (usize, [u32; 3])| {
        let results = edges.iter().filter(|edge| edge.0 == task).map(|edge| format!("tensor<{}xi8>", edge.2));
        let result =
            |edge: &(usize, usize, u32)| edges.iter().filter(|other| other.0 == edge.0 && other.1 < edge.1).count();
        let inputs = edges.iter().filter(|edge| edge.1 == task).map(|edge| format!("t{}:{}", edge.0, result(edge)));
        json!({"name": format!("t{task}"), "inputs": inputs.collect::<Vec<_>>(), "type": results.collect::<Vec<_>>(), "cost": {"A": a, "B": b, "C": c}})
    };
    let links = [["A", "B"], ["A", "C"], ["B", "C"]]
        .map(|ends| json!({"between": ends, "bandwidth": "1 MB/s", "concurrent": true}));
    let model = json!({"devices": {"A": {"host": true}, "B": {}, "C": {}}, "links": links});
    let text = json!({"objective": "makespan", "cost_model": model, "graph": {"ops": times.into_iter().enumerate().map(op).collect::<Vec<_>>()}});
    let (Outcome::Found(best), baselines) = solve(&load(&text.to_string()).unwrap().annotation.problem, &exactly())
    else {
        panic!()
    };
    assert_eq!((baselines.heft, best.cost, best.stop), (Some(80.0), 73.0, Stop::Optimal));
}

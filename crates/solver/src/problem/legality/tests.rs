//! Each rule is reported for a placement that breaks it, and the legal placements are those that brute force allows.

use opplace_arena::{Id, seeds};

use super::BrokenRule;
use crate::brute_force::brute_force;
use crate::problem::{Choices, DeviceId, Goal, OpIndex, Pin, Problem, Scope, ScopeId, TensorId};
use crate::testing::*;

fn op(number: usize) -> OpIndex {
    OpIndex::new(number)
}

/// Three ops in a chain, each with 10 bytes of weights, that cost 1 on the host or the GPU.
fn chain() -> Problem {
    let mut draft = Draft::new(&["CPU", "GPU", "TPU"]);
    let host = draft.problem.machine.host;
    draft.connect(host, *GPU, link(1.0, f64::INFINITY));
    draft.connect(host, *TPU, link(1.0, f64::INFINITY));
    for number in 0..3usize {
        let op = draft.op(ScopeId::new(0), vec![choice(host, 1.0), choice(*GPU, 1.0)], 10.0);
        if let Some(before) = number.checked_sub(1) {
            draft.read(TensorId::new(before), op);
        }
        draft.tensor(Some(op), 4.0);
    }
    draft.finish()
}

/// What is wrong with the chain's ops on these devices and in these subgraphs, once `change` is made to it.
fn fault(devices: [usize; 3], ranks: [usize; 3], change: impl Fn(&mut Problem)) -> Option<BrokenRule> {
    let mut problem = chain();
    change(&mut problem);
    let choices = devices.into_iter().map(|device| choice(DeviceId::new(device), 1.0)).collect();
    problem.checked_placement(choices, |op| ranks[op.index()]).err()
}

#[test]
fn each_broken_rule_is_named() {
    // The GPU runs the first op and the last, and the host the one between.
    let there_and_back = |change: fn(&mut Problem)| fault([1, 0, 1], [0, 1, 2], change);
    let cases = [
        (fault([0, 2, 0], [0, 1, 2], |_| {}), BrokenRule::Unsupported(op(1))),
        (there_and_back(|p| p.pins.push(Pin { op: op(1), devices: vec![*GPU] })), BrokenRule::Pin(0)),
        (there_and_back(|p| p.colocations = vec![vec![op(0), op(2)], vec![op(0), op(1)]]), BrokenRule::Colocation(1)),
        (there_and_back(|p| p.tensors[TensorId::new(1)].stays = true), BrokenRule::Crossing(TensorId::new(1))),
        (
            there_and_back(|p| p.scope_of[op(1)] = p.scopes.push(Scope { parent: Some(op(0)), frequency: 1.0 })),
            BrokenRule::Torn(op(1)),
        ),
        (fault([1, 0, 1], [0, 1, 0], |_| {}), BrokenRule::OutOfOrder { op: op(2), before: op(1) }),
        (fault([1, 0, 1], [0, 0, 1], |_| {}), BrokenRule::MixedSubgraph(op(1))),
        (there_and_back(|p| p.goal = Goal::Calls { contiguous: true }), BrokenRule::CallsWait),
        (
            there_and_back(|p| p.machine.devices[*GPU].memory = Some(15.0)),
            BrokenRule::Memory { device: *GPU, held: 20.0, memory: 15.0 },
        ),
        (
            there_and_back(|p| p.machine.devices[*GPU].max_subgraphs = Some(1)),
            BrokenRule::Cap { device: *GPU, subgraphs: 2, cap: 1 },
        ),
        (
            there_and_back(|p| p.goal = Goal::Energy { max_latency: Some(4.0) }),
            BrokenRule::TooSlow { latency: 5.0, limit: 4.0 },
        ),
        (there_and_back(|p| p.goal = Goal::Throughput { contiguous: true }), BrokenRule::NotContiguous),
    ];
    assert_eq!(there_and_back(|_| {}), None);
    for (found, expected) in cases {
        assert_eq!(found, Some(expected));
    }
}

#[test]
fn the_best_placement_that_passes_is_the_optimum_of_brute_force() {
    const OPS: usize = 3;
    let goals = [
        Goal::Latency,
        Goal::Energy { max_latency: Some(200.0) },
        Goal::Makespan,
        Goal::Throughput { contiguous: true },
    ];
    for seed in seeds(200) {
        let problem = random_problem(seed, OPS, goals[seed as usize % goals.len()]);
        let mut all_choices = vec![Vec::new()];
        for (_, own) in problem.choices.entries() {
            let extended = |start: &Vec<_>| own.iter().map(|&next| [&start[..], &[next]].concat()).collect::<Vec<_>>();
            all_choices = all_choices.iter().flat_map(extended).collect();
        }
        let mut best = f64::INFINITY;
        for choices in all_choices {
            let choices: Choices = choices.into_iter().collect();
            // Each op's rank is one digit of a number in base `OPS`.
            for number in 0..OPS.pow(OPS as u32) {
                let rank = |op: OpIndex| number / OPS.pow(op.index() as u32) % OPS;
                if let Ok(placement) = problem.checked_placement(choices.clone(), rank) {
                    let cost = problem.cost_of(&placement);
                    assert!(cost.is_finite(), "seed {seed}: {placement:?} passes, but has no cost");
                    best = best.min(cost);
                }
            }
        }
        assert!(is_close(best, brute_force(&problem)), "seed {seed}");
    }
}

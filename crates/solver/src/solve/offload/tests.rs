//! The method against trying every device for every part.

use fastrand::Rng;
use opplace_arena::{Id, IdVec, ids, seeds};
use rayon::prelude::*;

use crate::problem::{
    Buffer, CORE, Choices, DeviceId, Offload, OpIndex, Pin, Placement, Problem, Runtime, ScopeId, SharedWeight,
};
use crate::solve::{Outcome, SearchOptions, Stop, solve};
use crate::testing::{Draft, choice, exactly, is_at_most, is_close, link};

/// The part of each op, and the layers.
fn random_line(rng: &mut Rng) -> (Vec<u8>, Vec<std::ops::Range<usize>>) {
    let mut parts = vec![0; rng.usize(..2)];
    let mut layers = Vec::new();
    for _ in 0..rng.usize(1..=3) {
        let start = parts.len();
        parts.extend([&[CORE, 1, CORE][..], &[CORE, 1, 2, 1, CORE], &[CORE]][rng.usize(..3)]);
        layers.push(start..parts.len());
    }
    match rng.u8(..3) {
        0 => parts.push(rng.u8(..2)),
        1 => {
            layers.push(parts.len()..parts.len() + 2);
            parts.extend([CORE, 1]);
        }
        _ => {}
    }
    (parts, layers)
}

fn random_model(seed: u64, limits_host: bool) -> Problem {
    let rng = &mut Rng::with_seed(seed);
    let (parts, layers) = random_line(rng);
    let mut draft = Draft::new(&["CPU", "A", "B"][..rng.usize(1..=3)]);
    let devices: Vec<DeviceId> = draft.problem.machine.devices.ids().collect();
    for &id in &devices {
        let device = &mut draft.problem.machine.devices[id];
        device.launch = f64::from(rng.u8(..3));
        if if id.index() == 0 { limits_host } else { rng.u8(..5) > 0 } {
            device.memory = Some(f64::from(rng.u8(5..60)));
            device.spill = (id.index() == 0 && rng.u8(..3) == 0).then_some(0.25);
            device.counts_activations = device.spill.is_none() && rng.u8(..5) > 0;
        }
        for &other in &devices[..id.index()] {
            if other.index() == 0 || rng.bool() {
                draft.connect(id, other, link(f64::from(rng.u8(..3)), 2.0));
            }
        }
    }
    let mut tensor = draft.tensor(None, 1.0);
    let mut buffers = IdVec::default();
    for _ in &parts {
        let choices = devices.iter().map(|&id| choice(id, f64::from(rng.u8(1..if id.index() == 0 { 60 } else { 15 }))));
        let op = draft.op(ScopeId::new(0), choices.collect(), f64::from(rng.u8(..12)));
        draft.read(tensor, op);
        tensor = draft.tensor(Some(op), f64::from(rng.u8(..8)));
        let [on_card, on_host, lent] = [(); 3].map(|()| f64::from(4 * rng.u8(..3)));
        buffers.push(Buffer { on_card, on_host, lent });
    }
    draft.problem.tensors[tensor].is_output = true;
    let mut problem = draft.finish();
    let last = OpIndex::new(parts.len() - 1);
    if layers[0].start > 0 && rng.bool() {
        problem.shared_weights.push(SharedWeight { bytes: 9.0, readers: vec![OpIndex::new(0), last] });
    }
    if rng.u8(..3) == 0 {
        let devices = vec![devices[rng.usize(..devices.len())]];
        problem.pins.push(Pin { op: OpIndex::new(rng.usize(..parts.len())), devices });
    }
    let runtime = if rng.bool() { Runtime::LlamaCpp } else { Runtime::Accelerate };
    let followers = (1..layers.len()).filter(|_| rng.u8(..5) == 0).collect();
    problem.offload =
        Some(Offload { runtime, layers, followers, part_of: parts.into_iter().collect(), buffers, usual: None });
    problem
}

fn least_cost(problem: &Problem) -> f64 {
    let offload = problem.offload.as_ref().unwrap();
    let part = |op: OpIndex| (offload.layers.iter().position(|layer| layer.contains(&op.index())), offload.part_of[op]);
    let mut parts: Vec<_> = problem.ops().map(part).collect();
    parts.sort_unstable();
    parts.dedup();
    let count = problem.machine.devices.len();
    let mut least = f64::INFINITY;
    for number in 0..count.pow(parts.len() as u32) {
        let device = |op| number / count.pow(parts.binary_search(&part(op)).unwrap() as u32) % count;
        let choices: Choices = ids(0..problem.op_count()).map(|op| problem.choices[op][device(op)]).collect();
        if problem.check_choices(&choices).is_ok() {
            least = least.min(problem.cost_of(&Placement::grouped(problem, choices)));
        }
    }
    least
}

#[test]
fn it_finds_and_proves_the_optimum() {
    seeds(400).into_par_iter().for_each(|seed| {
        let problem = random_model(seed, false);
        match solve(&problem, &exactly()).0 {
            Outcome::Found(found) => {
                assert!(found.stop == Stop::Optimal && is_close(found.cost, least_cost(&problem)), "seed {seed}");
            }
            outcome => {
                assert!(matches!(outcome, Outcome::Infeasible) && least_cost(&problem).is_infinite(), "seed {seed}")
            }
        }
    });
}

#[test]
fn its_bound_holds_where_the_host_is_short_of_memory_and_under_a_wide_gap() {
    seeds(400).into_par_iter().for_each(|seed| {
        let problem = random_model(seed, true);
        let least = least_cost(&problem);
        for gap in [0.0, 0.2] {
            match solve(&problem, &SearchOptions { gap, ..exactly() }).0 {
                Outcome::Found(found) => {
                    assert!(is_at_most(found.lower_bound, least) && is_at_most(least, found.cost), "seed {seed}");
                }
                Outcome::Infeasible => assert!(least.is_infinite(), "seed {seed}"),
                Outcome::Unknown(_) => assert!(gap > 0.0, "seed {seed}"),
            }
        }
    });
}

//! The optimal picker against trying every combination of views.

use opplace_graph::source::SourceFile;
use opplace_solver::problem::InferenceType;

use super::*;
use crate::testing::{is_close, seeds};

fn random_graph(rng: &mut fastrand::Rng) -> CallGraph {
    let node = |index: usize| {
        let mut views = Vec::<View>::new();
        for _ in 0..rng.usize(1..4) {
            // Only every third call may have a view of unknown type, and those never read each other.
            let inference_type = InferenceType::ALL.get(rng.usize(..4 + usize::from(index.is_multiple_of(3)))).copied();
            let target = Target { device: ["CPU", "GPU", "NNAPI"][rng.usize(..3)].into(), inference_type };
            let cost = f64::from(rng.i32(-50..3000)) * if rng.u8(..) < 20 { 1000.0 } else { 1.0 };
            if views.iter().all(|view| view.target != target) {
                views.push(View { function: OpId::default(), target, cost });
            }
        }
        let producers: Vec<usize> = (0..index).filter(|other| (index % 3, other % 3) != (0, 0) && rng.bool()).collect();
        let edge =
            |producer| Edge { producer, operands: 1, elements: rng.u32(..200).into(), bits: rng.u32(..3000).into() };
        Node {
            views,
            current: Some(0),
            edges: producers.into_iter().map(edge).collect(),
            is_returned: rng.bool(),
            ..Node::default()
        }
    };
    CallGraph { nodes: (0..7).map(node).collect() }
}

fn least_total(graph: &CallGraph, picks: &mut Picks) -> f64 {
    let Some(node) = graph.nodes.get(picks.len()) else { return graph.total(picks) };
    let mut least = f64::INFINITY;
    for view in 0..node.views.len() {
        picks.push(view);
        least = least.min(least_total(graph, picks));
        picks.pop();
    }
    least
}

#[test]
fn the_optimal_picker_equals_brute_force_and_often_beats_tacs() {
    let module = Module::new(SourceFile::new("", ""));
    let mut wins = 0;
    for seed in seeds(400) {
        let graph = random_graph(&mut fastrand::Rng::with_seed(seed));
        let (picks, lower_bound) = optimal::pick(&module, &graph).unwrap();
        let ours = graph.total(&picks);
        let best = least_total(&graph, &mut Picks::new());
        assert!(is_close(ours, best) && lower_bound.is_none(), "seed {seed}: {ours}, not {best}");
        wins += u32::from(one_step::pick(&graph).is_some_and(|picks| graph.total(&picks) > ours));
    }
    assert!(wins > 40, "{wins}");
}

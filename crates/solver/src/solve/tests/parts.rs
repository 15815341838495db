//! The parts that the solvers are built from, each against a slower way to the same figure.

use opplace_arena::{Id, seeds};

use crate::problem::generate::Family;
use crate::problem::{Breakdown, Pin, Placement};
use crate::solve::ascent::Ascent;
use crate::solve::candidates::Candidates;
use crate::solve::elimination::Elimination;
use crate::solve::factors::FactorGraph;
use crate::solve::progress::Progress;
use crate::testing::*;

#[test]
fn regrets_equal_solving_again_with_the_label_forced() {
    for (name, family) in Family::NAMED {
        let problem = generated(family, 30, 1);
        let graph = FactorGraph::new(&problem, &Candidates::of(&problem).unwrap());
        let elimination = Elimination::new(&graph, u64::MAX).unwrap();
        let mut values = graph.values.clone();
        let least = elimination.minimise(&mut values);
        for (op, regrets) in elimination.regrets(&values).entries().take(problem.op_count()) {
            for (label, regret) in regrets.iter().enumerate() {
                let mut forced = graph.values.clone();
                for (other, position) in graph.range(Id::new(op)).enumerate() {
                    if other != label {
                        forced[position] = f64::INFINITY;
                    }
                }
                assert!(is_close(elimination.minimise(&mut forced), least + regret), "{name}, op {op}");
            }
        }
    }
}

#[test]
fn dual_ascent_closes_in_on_the_exact_answer_from_below() {
    for (name, family) in Family::NAMED {
        for seed in seeds(3) {
            let problem = generated(family, 25, seed);
            let candidates = Candidates::of(&problem).unwrap();
            let graph = FactorGraph::new(&problem, &candidates);
            let exact = Elimination::new(&graph, u64::MAX).unwrap().minimise(&mut graph.values.clone());
            let mut ascent = Ascent::new(&graph, problem.op_count());
            ascent.load(&graph);
            let bounds: Vec<f64> = (0..60).map(|_| ascent.improve(&graph)).collect();
            assert!(bounds.iter().all(|&bound| is_at_most(bound, exact)), "{name} {seed}: {bounds:?}, {exact}");
            assert!(bounds[59] >= 0.99 * exact, "{name} {seed}: {bounds:?}, {exact}");
            let rounded = Breakdown::without_limits(&problem, &candidates.choices(&ascent.labels(&graph))).total();
            assert!(is_at_most(exact, rounded) && rounded < 1.05 * exact, "{name} {seed}: {rounded}, {exact}");
        }
    }
}

#[test]
fn an_illegal_offer_is_refused_in_whichever_way_it_is_made() {
    let mut problem = generated(Family::Chain, 3, 1);
    let on_host = Placement::grouped(&problem, problem.ops().map(|op| problem.choices[op][0]).collect());
    let options = exactly();
    let offers: [fn(&mut Progress, Placement); 3] = [
        |progress, placement| progress.offer(placement),
        |progress, placement| progress.prefer(placement),
        |progress, placement| progress.offer_costed(placement, 1.0),
    ];
    for offer in offers {
        let mut progress = Progress::new(&problem, &options);
        offer(&mut progress, on_host.clone());
        assert!(progress.best().is_some());
    }

    // A pin changes no cost, so only the check can tell.
    problem.pins.push(Pin { op: Id::new(1), devices: vec![*GPU] });
    for offer in offers {
        let mut progress = Progress::new(&problem, &options);
        offer(&mut progress, on_host.clone());
        assert!(progress.best().is_none() && progress.cost().is_infinite());
    }
}

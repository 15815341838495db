//! Explanations against placements that are worked out anew.

use opplace_solver::problem::Pin;
use rayon::prelude::*;

use super::*;
use crate::testing::{brute_force, exactly, load, random_scenario, seeds};

#[test]
fn each_price_equals_solving_again_with_that_pin() {
    let check = |seed: u64| {
        let mut scenario = random_scenario(seed, 5);
        // Without limits, all prices come from one elimination.
        for device in
            scenario["cost_model"]["devices"].as_object_mut().unwrap().values_mut().filter(|_| seed.is_multiple_of(2))
        {
            device
                .as_object_mut()
                .unwrap()
                .retain(|key, _| ["host", "count", "convert", "inference_types"].contains(&key.as_str()));
        }
        let priced = load(&scenario.to_string()).unwrap();
        let (problem, Ok(plan)) = (priced.problem(), priced.place(&exactly())) else { return 0 };
        let explanation = Explanation::of(&plan, problem.ops().collect(), &exactly());
        for (op, Alternative { device, penalty, reason, .. }) in explanation.alternatives.pairs() {
            let mut pinned = problem.clone();
            pinned.pins.push(Pin { op, devices: vec![*device] });
            let expected = brute_force(&pinned) - plan.solution.cost;
            let stated = penalty.map_or(Some(f64::INFINITY), Penalty::exact);
            assert!(
                stated.is_some_and(|stated| stated == expected || (stated - expected).abs() < 1e-6),
                "seed {seed}: {penalty:?}, not {expected}"
            );
            assert!(expected.is_infinite() || *reason <= Reason::Equal && *reason != Reason::Pinned, "seed {seed}");
        }
        explanation.alternatives.items().iter().filter(|each| each.penalty.is_some()).count()
    };
    assert!(seeds(150).into_par_iter().map(check).sum::<usize>() > 400);
}

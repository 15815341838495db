//! The quickest pipeline, against a trial of every split.

use opplace_arena::Id;
use opplace_solver::problem::DeviceId;

use super::*;
use crate::settings::{Override, Pricing, Request};
use crate::stages::Model;
use crate::testing::gguf::Build;
use crate::testing::{is_close, seeds};

/// Infinite if the one layout of a pipelined setup does not fit.
fn cost_of_pipeline(priced: &Priced) -> f64 {
    let problem = priced.problem();
    let placement = Placement::grouped(problem, problem.ops().map(|op| problem.choices[op][0]).collect());
    problem.check(&placement).map_or(f64::INFINITY, |()| problem.cost_of(&placement))
}

#[test]
fn no_split_of_whole_layers_is_quicker_than_the_pipeline() {
    let mut pipelines = 0;
    for seed in seeds(20) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let layers = rng.usize(2..7);
        let mut set = vec![Override::new("devices.GPU.count", "3"), Override::new("devices.GPU.reserve", "0")];
        for card in 0..3 {
            set.push(Override::new(format!("devices.GPU:{card}.memory"), format!("{} MB", rng.u32(6..24))));
            set.push(Override::new(format!("devices.GPU:{card}.scale"), rng.u32(1..5).to_string()));
        }
        let request = Request {
            context: Some(1024),
            prompt: Some(rng.u64(100..1000)),
            generate: Some(rng.u64(0..3)),
            micro_batch: Some(32),
            ..Request::default()
        };
        let pricing = Pricing { cost_model: Some("rtx-3060".into()), set, request, ..Pricing::default() };
        let model = Model::from_bytes("m.gguf", Build::dense(layers as u32).to_bytes()).unwrap();
        let priced = model.price(&pricing).unwrap();
        let Setups { basis, all } = priced.setups.as_deref().unwrap();
        let Served { model, serving, setup, .. } = priced.language();
        let setup = Setup { mode: Mode::Pipelined, ..*setup };
        let served = Served::new(model, *serving, setup, &basis.cost_model).unwrap();

        let mut best = f64::INFINITY;
        for second in 0..=layers + 1 {
            for third in second..=layers + 1 {
                let place = |layer| 1 + usize::from(layer >= second) + usize::from(layer >= third);
                let layout = served.steps.iter().map(|step| DeviceId::new(step.layer.map_or(0, place))).collect();
                best = best.min(cost_of_pipeline(&basis.price_served(served.clone().overlapped(&layout)).unwrap()));
            }
        }
        let own = all.iter().find(|each| each.language().setup == setup).map_or(f64::INFINITY, cost_of_pipeline);
        assert!(is_close(own, best), "seed {seed}: {own} and {best}");
        pipelines += usize::from(best.is_finite());
    }
    assert!(pipelines >= 10, "{pipelines}");
}

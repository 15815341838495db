//! When each device is busy, for the chart on a placement's page.

use opplace_arena::{Id, IdVec};
use opplace_solver::problem::{DeviceId, Goal, Step, SubgraphId};
use serde_json::{Value, json};

use crate::report::figures::stages;
use crate::stages::Plan;

/// A span of time on one row of the chart.
pub struct Stretch {
    /// `None` for the links.
    device: Option<DeviceId>,
    start: f64,
    length: f64,
}

impl Stretch {
    /// A chart needs no more digits than an `f32` has.
    pub fn to_json(&self) -> Value {
        json!([self.device.map(DeviceId::index), self.start as f32, self.length as f32])
    }
}

/// A loop's trips are drawn as one.
pub fn timeline(plan: &Plan) -> Vec<Stretch> {
    if let Some(schedule) = &plan.outlined.schedule {
        let stretch = |id: SubgraphId| Stretch {
            device: Some(plan.placement().subgraphs[id].target.0),
            start: schedule.starts[id],
            length: schedule.durations[id],
        };
        plan.placement().subgraphs.ids().map(stretch).collect()
    } else if matches!(plan.problem().goal, Goal::Throughput { .. }) {
        stages(plan)
            .into_iter()
            .map(|(id, load)| Stretch { device: Some(id), start: 0.0, length: load.total() })
            .collect()
    } else {
        one_after_another(plan)
    }
}

/// Each subgraph follows the transfers that it is the first to need. Those of the outputs come last.
fn one_after_another(plan: &Plan) -> Vec<Stretch> {
    let problem = plan.problem();
    let placement = plan.placement();
    let mut waits = IdVec::<SubgraphId, f64>::filled(0.0, placement.subgraphs.len());
    let mut last_wait = 0.0;
    problem.steps(&placement.choices, |tensor, step, time| {
        let Step::Hop(from, _) = step else { return };
        let remote = problem.readers[tensor].iter().filter(|&&op| placement.choices[op].device != from);
        match remote.map(|&op| placement.subgraph_of[op]).min() {
            Some(first) => waits[first] += time,
            None => last_wait += time,
        }
    });
    let mut stretches = Vec::new();
    let mut now = 0.0;
    let mut add = |device: Option<DeviceId>, length: f64| {
        if length > 0.0 {
            now += length;
            stretches.push(Stretch { device, start: now - length, length });
        }
    };
    let mut loads = placement.loads(problem);
    for (id, subgraph) in placement.subgraphs.entries() {
        let (device, _) = subgraph.target;
        // A device streams its spilled weights once, in its first subgraph.
        let spill = std::mem::take(&mut loads[device].spill);
        add(None, waits[id]);
        add(Some(device), plan.outlined.costs[id] + spill);
    }
    add(None, last_wait);
    stretches
}

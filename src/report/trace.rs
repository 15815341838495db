//! A schedule in the Trace Event Format, which Perfetto and `chrome://tracing` show.

use opplace_arena::Id;
use opplace_solver::problem::Schedule;
use serde_json::{Value, json};

use super::figures::transfers;
use crate::stages::Plan;

/// Each device and each link is a process. What overlaps on one gets threads side by side.
pub fn chrome_trace(plan: &Plan, schedule: &Schedule) -> String {
    let priced = &plan.priced;
    let placement = plan.placement();
    let problem = priced.problem();
    let members = placement.members();
    let op_starts = schedule.op_starts(priced.problem(), placement);
    let name = |id| problem.machine.devices[id].name.as_str();
    let mut trace = Trace::default();
    for device in &problem.machine.devices {
        trace.tracks.push((device.name.to_string(), Vec::new()));
    }
    for (id, subgraph) in
        placement.subgraphs.entries().filter(|(_, subgraph)| problem.scopes[subgraph.scope].parent.is_none())
    {
        let track = subgraph.target.0.index();
        let start = schedule.starts[id];
        let lane = trace.lane(track, start, schedule.end_of(id));
        trace.add(&plan.outlined.names[id], "subgraph", (track, lane), start, schedule.durations[id]);
        for &op in members[id].iter().filter(|&&op| problem.parent(op).is_none()) {
            trace.add(priced.op(op).name(), "op", (track, lane), op_starts[op], placement.choices[op].cost);
        }
    }
    // A workload's transfers are within its calls.
    let mut hops: Vec<_> = transfers(plan)
        .into_iter()
        .filter(|_| !problem.goal.counts_calls())
        .map(|hop| {
            let tensor = &problem.tensors[hop.tensor];
            let made = tensor.producer.map_or(0.0, |op| {
                schedule.end_of(placement.subgraph_of[op])
                    + problem.travel_time(tensor, placement.choices[op].device, hop.from)
            });
            (made, hop)
        })
        .collect();
    hops.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (start, hop) in hops {
        let title = format!("{} to {}", name(hop.from), name(hop.to));
        let track = trace.tracks.iter().position(|(known, _)| *known == title).unwrap_or(trace.tracks.len());
        trace.tracks.resize(trace.tracks.len().max(track + 1), (title, Vec::new()));
        let lane = trace.lane(track, start, start + hop.cost);
        trace.add(
            &priced.program.value_name(priced.annotation.values[hop.tensor]),
            "transfer",
            (track, lane),
            start,
            hop.cost,
        );
    }
    let titles = trace.tracks.iter().enumerate().map(
        |(track, (title, _))| json!({"name": "process_name", "ph": "M", "pid": track + 1, "args": {"name": title}}),
    );
    let events: Vec<String> = titles.chain(trace.events).map(|event| event.to_string()).collect();
    format!("{{\"traceEvents\": [\n{}\n]}}\n", events.join(",\n"))
}

#[derive(Default)]
struct Trace {
    /// Each with its title, and when each of its lanes is free.
    tracks: Vec<(String, Vec<f64>)>,
    events: Vec<Value>,
}

impl Trace {
    fn lane(&mut self, track: usize, start: f64, end: f64) -> usize {
        let lanes = &mut self.tracks[track].1;
        let lane = lanes.iter().position(|&free| free <= start).unwrap_or(lanes.len());
        lanes.resize(lanes.len().max(lane + 1), 0.0);
        lanes[lane] = end;
        lane
    }

    /// Viewers count in whole nanoseconds, and drop a slice that ends a hair after the one around it.
    fn add(&mut self, name: &str, category: &str, (track, lane): (usize, usize), start: f64, duration: f64) {
        let [start, end] = [start, start + duration].map(|time| (time * 1e3).round());
        self.events.push(json!({
            "name": name, "cat": category, "ph": "X", "pid": track + 1, "tid": lane + 1, "ts": start / 1e3,
            "dur": (end - start) / 1e3,
        }));
    }
}

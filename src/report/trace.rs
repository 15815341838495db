//! A schedule in the Trace Event Format, which Perfetto and `chrome://tracing` show.

use opplace_arena::Id;
use opplace_solver::problem::Schedule;
use serde_json::{Value, json};

use crate::stages::Plan;

/// Each device and each link is a process. What overlaps on one gets threads side by side.
pub fn chrome_trace(plan: &Plan, schedule: &Schedule) -> String {
    let mut trace = Trace::default();
    for device in &plan.problem().machine.devices {
        trace.tracks.push(Track { title: device.name.to_string(), free_at: Vec::new() });
    }
    trace.add_subgraphs(plan, schedule);
    trace.add_transfers(plan, schedule);
    let mut lines = Vec::new();
    for (position, track) in trace.tracks.iter().enumerate() {
        lines.push(
            json!({"name": "process_name", "ph": "M", "pid": position + 1, "args": {"name": track.title}}).to_string(),
        );
    }
    lines.extend(trace.events.iter().map(Value::to_string));
    format!("{{\"traceEvents\": [\n{}\n]}}\n", lines.join(",\n"))
}

#[derive(Default)]
struct Trace {
    /// The devices, and then the links.
    tracks: Vec<Track>,
    events: Vec<Value>,
}

struct Track {
    title: String,
    /// For each of its lanes.
    free_at: Vec<f64>,
}

/// A lane, by its place in its track.
#[derive(Clone, Copy)]
struct Lane {
    track: usize,
    position: usize,
}

impl Trace {
    fn add_subgraphs(&mut self, plan: &Plan, schedule: &Schedule) {
        let problem = plan.problem();
        let placement = plan.placement();
        let members = placement.members();
        let op_starts = schedule.op_starts(problem, placement);
        for (id, subgraph) in placement.subgraphs.entries() {
            if problem.scopes[subgraph.scope].parent.is_some() {
                continue;
            }
            let (device, _) = subgraph.target;
            let lane = self.take_lane(device.index(), schedule.starts[id], schedule.end_of(id));
            self.add(&plan.outlined.names[id], "subgraph", lane, schedule.starts[id], schedule.durations[id]);
            for &op in members[id].iter().filter(|&&op| problem.parent(op).is_none()) {
                self.add(plan.priced.op(op).name(), "op", lane, op_starts[op], plan.outlined.op_times[op]);
            }
        }
    }

    fn add_transfers(&mut self, plan: &Plan, schedule: &Schedule) {
        let problem = plan.problem();
        let mut hops = schedule.hops.clone();
        hops.sort_by(|a, b| a.start.total_cmp(&b.start));
        for hop in hops {
            let devices = &problem.machine.devices;
            let track = self.track(format!("{} to {}", devices[hop.from].name, devices[hop.to].name));
            let lane = self.take_lane(track, hop.start, hop.start + hop.time);
            let name = plan.priced.program.value_name(plan.priced.annotation.values[hop.tensor]);
            self.add(&name, "transfer", lane, hop.start, hop.time);
        }
    }

    /// Adds the track if it is new.
    fn track(&mut self, title: String) -> usize {
        self.tracks.iter().position(|track| track.title == title).unwrap_or_else(|| {
            self.tracks.push(Track { title, free_at: Vec::new() });
            self.tracks.len() - 1
        })
    }

    /// The track's first lane that is free from `start`, which is then busy until `end`.
    fn take_lane(&mut self, track: usize, start: f64, end: f64) -> Lane {
        let free_at = &mut self.tracks[track].free_at;
        let position = free_at.iter().position(|&free| free <= start).unwrap_or(free_at.len());
        if position == free_at.len() {
            free_at.push(0.0);
        }
        free_at[position] = end;
        Lane { track, position }
    }

    /// Viewers count in whole nanoseconds, and drop a slice that ends a hair after the one around it.
    fn add(&mut self, name: &str, category: &str, lane: Lane, start: f64, duration: f64) {
        let start_ns = (start * 1e3).round();
        let end_ns = ((start + duration) * 1e3).round();
        self.events.push(json!({
            "name": name, "cat": category, "ph": "X", "pid": lane.track + 1, "tid": lane.position + 1,
            "ts": start_ns / 1e3, "dur": (end_ns - start_ns) / 1e3,
        }));
    }
}

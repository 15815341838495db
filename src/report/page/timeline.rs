//! When each device and link is busy, and what a device waits for when it is not.

use std::collections::BTreeMap;

use opplace_arena::{Id, IdVec};
use opplace_solver::problem::{DeviceId, Goal, Schedule, SubgraphId, TensorId};
use serde::Serialize;

use crate::report::figures::{Transfer, transfers};
use crate::report::names::shortened;
use crate::report::table::Link;
use crate::stages::Plan;

/// The axis has this many steps.
const STEPS: u32 = 4;
/// A shorter share of the whole is no wait, but rounding.
const LEAST_WAIT: f64 = 1e-9;

#[derive(Serialize)]
pub struct Timeline {
    end: f64,
    /// The times at equal steps from the start to the end.
    ticks: Vec<String>,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    name: String,
    /// `None` for transfers.
    device: Option<usize>,
    busy: String,
    spans: Vec<Span>,
}

#[derive(Serialize)]
struct Span {
    start: f32,
    length: f32,
    name: String,
    /// Its times, in words.
    times: String,
    link: Option<Link>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_wait: bool,
}

/// Devices come before the transfers to them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lane {
    Device(DeviceId),
    To(DeviceId),
    AllTransfers,
}

struct Builder<'a> {
    plan: &'a Plan,
    spans: BTreeMap<Lane, Vec<Span>>,
    end: f64,
}

/// `None` under throughput, where nothing has a start. A loop's trips are drawn as one.
pub fn timeline(plan: &Plan) -> Option<Timeline> {
    let mut builder = Builder { plan, spans: BTreeMap::new(), end: 0.0 };
    match &plan.outlined.schedule {
        Some(schedule) => builder.side_by_side(schedule),
        None if matches!(plan.problem().goal, Goal::Throughput { .. }) => return None,
        None => builder.one_after_another(),
    }
    let Builder { spans, end, .. } = builder;
    if end == 0.0 {
        return None;
    }
    let name = |id: DeviceId| &plan.problem().machine.devices[id].name;
    let mut rows = Vec::new();
    for (lane, mut spans) in spans {
        spans.sort_by(|a, b| a.start.total_cmp(&b.start));
        let (name, device) = match lane {
            Lane::Device(id) => (name(id).to_string(), Some(id.index())),
            Lane::To(id) => (format!("to {}", name(id)), None),
            Lane::AllTransfers => ("transfers".to_owned(), None),
        };
        rows.push(Row { name, device, busy: format!("{:.0}% busy", 100.0 * covered(&spans) / end), spans });
    }
    let ticks = (0..=STEPS).map(|step| plan.priced.units().time(end * f64::from(step) / f64::from(STEPS))).collect();
    Some(Timeline { end, ticks, rows })
}

/// The time during which any of some spans is at work. They are in order, and may overlap.
fn covered(spans: &[Span]) -> f64 {
    let mut total = 0.0;
    let mut reached: f32 = 0.0;
    for span in spans.iter().filter(|span| !span.is_wait) {
        let end = reached.max(span.start + span.length);
        total += f64::from(end - reached.max(span.start));
        reached = end;
    }
    total
}

impl Builder<'_> {
    fn add(&mut self, lane: Lane, start: f64, length: f64, name: String, link: Option<Link>) -> &mut Span {
        let units = self.plan.priced.units();
        let times = format!("{}, from {} to {}", units.time(length), units.time(start), units.time(start + length));
        self.end = self.end.max(start + length);
        let span = Span { start: start as f32, length: length as f32, name, times, link, is_wait: false };
        self.spans.entry(lane).or_default().push_mut(span)
    }

    fn add_subgraph(&mut self, id: SubgraphId, start: f64, length: f64) {
        let (device, _) = self.plan.placement().subgraphs[id].target;
        self.add(
            Lane::Device(device),
            start,
            length,
            self.plan.outlined.names[id].to_string(),
            Some(Link::subgraph(id)),
        );
    }

    /// What a hop is called, and the op that stands for its tensor in the graph.
    fn hop(&self, tensor: TensorId, from: DeviceId, to: DeviceId) -> (String, Option<Link>) {
        let problem = self.plan.problem();
        let priced = &self.plan.priced;
        let devices = &problem.machine.devices;
        let name = shortened(&priced.program.value_name(priced.annotation.values[tensor]).to_string());
        let op = problem.tensors[tensor].producer.or(problem.readers[tensor].first().copied());
        (format!("{name}, {} to {}", devices[from].name, devices[to].name), op.map(Link::op))
    }

    fn side_by_side(&mut self, schedule: &Schedule) {
        let plan = self.plan;
        let problem = plan.problem();
        let placement = plan.placement();
        // For each subgraph, the last thing that it waits for: when that ends, and what it is.
        let mut causes = IdVec::<SubgraphId, (f64, String)>::filled((0.0, String::new()), placement.subgraphs.len());
        for (op, &before) in problem.predecessors.pairs() {
            let waiting = placement.subgraph_of[op];
            let earlier = placement.subgraph_of[before];
            if waiting != earlier && schedule.end_of(earlier) > causes[waiting].0 {
                causes[waiting] = (schedule.end_of(earlier), plan.outlined.names[earlier].to_string());
            }
        }
        for hop in &schedule.hops {
            let (name, link) = self.hop(hop.tensor, hop.from, hop.to);
            for &reader in problem.readers[hop.tensor].iter().filter(|&&op| placement.choices[op].device == hop.to) {
                let cause = &mut causes[placement.subgraph_of[reader]];
                if hop.start + hop.time > cause.0 {
                    *cause = (hop.start + hop.time, name.clone());
                }
            }
            self.add(Lane::To(hop.to), hop.start, hop.time, name, link);
        }
        let mut free = problem.machine.per_device(0.0);
        for (id, subgraph) in placement.subgraphs.entries() {
            // A subgraph in a body has the times of the one around it.
            if problem.scopes[subgraph.scope].parent.is_some() {
                continue;
            }
            let (device, _) = subgraph.target;
            let wait = schedule.starts[id] - free[device];
            if wait > LEAST_WAIT * schedule.end {
                let name = format!("waits for {}", causes[id].1);
                self.add(Lane::Device(device), free[device], wait, name, Some(Link::subgraph(id))).is_wait = true;
            }
            self.add_subgraph(id, schedule.starts[id], schedule.durations[id]);
            free[device] = free[device].max(schedule.end_of(id));
        }
    }

    /// Each subgraph follows the transfers that it is the first to need. Those of the outputs come last.
    fn one_after_another(&mut self) {
        let plan = self.plan;
        let problem = plan.problem();
        let placement = plan.placement();
        let mut before: Vec<Vec<Transfer>> = (0..=placement.subgraphs.len()).map(|_| Vec::new()).collect();
        for transfer in transfers(plan) {
            let readers = problem.readers[transfer.tensor].iter().copied();
            let source = problem.sites(transfer.tensor, &placement.choices).0.device;
            let is_served = |&op: &_| placement.choices[op].device == transfer.to;
            // The host may only pass a tensor on.
            let is_remote = |&op: &_| placement.choices[op].device != source;
            let served = readers.clone().filter(is_served);
            let passed_on = readers.filter(|op| transfer.to == problem.machine.host && is_remote(op));
            let first = served.chain(passed_on).map(|op| placement.subgraph_of[op].index()).min();
            before[first.unwrap_or(placement.subgraphs.len())].push(transfer);
        }
        let mut loads = placement.loads(problem);
        for (place, transfers) in before.into_iter().enumerate() {
            for Transfer { tensor, from, to, cost } in transfers {
                let (name, link) = self.hop(tensor, from, to);
                self.add(Lane::AllTransfers, self.end, cost, name, link);
            }
            if let Some(subgraph) = placement.subgraphs.get(place) {
                let id = SubgraphId::new(place);
                // A device streams its spilled weights once, in its first subgraph.
                let spill = std::mem::take(&mut loads[subgraph.target.0].spill);
                self.add_subgraph(id, self.end, plan.outlined.costs[id] + spill);
            }
        }
    }
}

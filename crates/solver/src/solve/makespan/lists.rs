//! List scheduling: tasks in order of their distance from the end, each into the earliest gap of its best device.

use opplace_arena::IdVec;
use ordered_float::OrderedFloat;

use super::agenda::Agenda;
use super::tasks::{Edge, Task, Tasks, Way};
use crate::problem::Placement;
use crate::solve::spread::{Ledger, Undo};

/// The best device is the one on which the task ends first.
pub fn heft(tasks: &Tasks) -> Option<Placement> {
    schedule(tasks, |_| 0.0)
}

/// The best device is the one from which the schedule could end first. On a chain that is the optimum.
pub fn looking_ahead(tasks: &Tasks) -> Option<Placement> {
    schedule(tasks, |way| way.tail - way.time)
}

/// Each task's longest way to the end, at the mean times over devices and over pairs of them.
fn upward_ranks(tasks: &Tasks) -> IdVec<Task, f64> {
    let devices = tasks.units.problem.machine.devices.ids();
    let pairs: Vec<_> = devices
        .clone()
        .flat_map(|from| devices.clone().map(move |to| (from, to)))
        .filter(|(from, to)| from != to)
        .collect();
    let mut ranks = IdVec::<Task, f64>::filled(0.0, tasks.len());
    for (task, ways) in tasks.ways.entries().rev() {
        let travel = |edge: &Edge| {
            pairs.iter().map(|&(from, to)| tasks.travel_between(edge, from, to)).sum::<f64>()
                / pairs.len().max(1) as f64
        };
        let onwards = tasks.outputs[task].iter().map(|edge| travel(edge) + ranks[edge.other]).fold(0.0, f64::max);
        ranks[task] = ways.iter().map(|way| way.launch + way.time).sum::<f64>() / ways.len() as f64 + onwards;
    }
    ranks
}

/// Each task is a subgraph, unless a cap forbids that. `None` if some task finds no device with room.
fn schedule(tasks: &Tasks, outlook: impl Fn(&Way) -> f64) -> Option<Placement> {
    if tasks.ways.entries().any(|(_, ways)| ways.is_empty()) {
        return None;
    }
    let problem = tasks.units.problem;
    let ranks = upward_ranks(tasks);
    let mut agenda = Agenda::empty(tasks);
    agenda.order = tasks.ops.ids().collect();
    agenda.order.sort_by_key(|&task| (tasks.scope(task), OrderedFloat(-ranks[task])));
    let mut ledger = Ledger::empty(tasks.units);
    let mut undo = Undo::default();
    let mut busy = problem.machine.per_device(Vec::<[f64; 2]>::new());
    let mut spans = IdVec::<Task, [f64; 2]>::filled([0.0; 2], tasks.len());
    for &task in &agenda.order {
        let offer = |(number, way): (usize, &Way)| {
            let arrival = |edge: &Edge| spans[edge.other][1] + tasks.delay(edge, agenda.way(tasks, edge.other), way);
            let (position, span) = first_gap(
                &busy[way.device],
                tasks.inputs[task].iter().map(arrival).fold(way.earliest, f64::max),
                way.launch + way.time,
            );
            (span[1] + outlook(way), number, way.device, position, span)
        };
        let mut offers: Vec<_> = tasks.ways.range(task).zip(&tasks.ways[task]).map(offer).collect();
        offers.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (_, number, device, position, span) =
            offers.into_iter().find(|offer| ledger.admit(tasks.unit(task), offer.2, &mut undo))?;
        busy[device].insert(position, span);
        agenda.ways[task] = number as u32;
        spans[task] = span;
    }
    agenda.order.sort_by_key(|&task| (tasks.scope(task), spans[task].map(OrderedFloat)));
    let placement = agenda.placement(tasks);
    Some(if placement.launches(problem).is_finite() {
        placement
    } else {
        Placement::grouped(problem, placement.choices)
    })
}

/// The place among `busy`, and the span, of the first gap from `ready` on that is long enough.
fn first_gap(busy: &[[f64; 2]], ready: f64, duration: f64) -> (usize, [f64; 2]) {
    /// A long search for a gap would make a wide graph take quadratic time.
    const MAX_SKIPPED: usize = 2000;
    let first = busy.partition_point(|span| span[1] <= ready);
    let start = |position: usize| if position == first { ready } else { busy[position - 1][1] };
    let position = (first..busy.len())
        .take(MAX_SKIPPED)
        .find(|&position| start(position) + duration <= busy[position][0])
        .unwrap_or(busy.len());
    (position, [start(position), start(position) + duration])
}

//! List scheduling: tasks in order of their distance from the end, each into the earliest gap of its best device.

use opplace_arena::IdVec;
use ordered_float::OrderedFloat;

use super::agenda::Agenda;
use super::queues::{Booking, Bookings};
use super::tasks::{Edge, Task, Tasks, Way};
use crate::problem::Placement;
use crate::solve::spread::{Ledger, Undo};

/// How many gaps are looked at for one task. A longer search would make a wide graph take quadratic time.
const MAX_GAPS: usize = 2000;

/// A time for which a device is busy.
#[derive(Clone, Copy, Default)]
struct Slot {
    start: f64,
    end: f64,
}

/// When a task could run in one of its ways.
struct Bid {
    /// The way, by its place among the ways of all tasks.
    way: usize,
    slot: Slot,
    /// The place of the slot among those of its device.
    position: usize,
    /// The bid with the lowest score wins.
    score: f64,
    booking: Booking,
}

/// The best device is the one on which the task ends first.
pub(crate) fn heft(tasks: &Tasks) -> Option<Placement> {
    schedule(tasks, |_| 0.0, None)
}

/// The best device is the one from which the schedule could end first. On a chain that is the optimum.
pub(crate) fn looking_ahead(tasks: &Tasks) -> Option<Placement> {
    schedule(tasks, |way| way.tail - way.time, None)
}

/// Like [`looking_ahead`], but a task also waits its turn on the links.
pub(crate) fn minding_queues(tasks: &Tasks) -> Option<Placement> {
    schedule(tasks, |way| way.tail - way.time, Some(Bookings::new(tasks)))
}

/// Each task's longest way to the end, at the mean times over devices and over pairs of them.
fn upward_ranks(tasks: &Tasks) -> IdVec<Task, f64> {
    let mut ranks = IdVec::<Task, f64>::filled(0.0, tasks.len());
    for (task, ways) in tasks.ways.entries().rev() {
        let onwards =
            tasks.outputs[task].iter().map(|edge| tasks.mean_travel(edge) + ranks[edge.other]).fold(0.0, f64::max);
        ranks[task] = ways.iter().map(|way| way.launch + way.time).sum::<f64>() / ways.len() as f64 + onwards;
    }
    ranks
}

/// A way scores its end plus its `outlook`. Each task is a subgraph, unless a cap forbids that. `None` if some task
/// finds no device with room.
fn schedule(tasks: &Tasks, outlook: impl Fn(&Way) -> f64, mut links: Option<Bookings>) -> Option<Placement> {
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
    let mut busy = problem.machine.per_device(Vec::<Slot>::new());
    let mut slots = IdVec::<Task, Slot>::filled(Slot::default(), tasks.len());
    let device_of = |bid: &Bid| tasks.ways.items()[bid.way].device;
    for &task in &agenda.order {
        let bid = |(number, way): (usize, &Way)| {
            let arrival = |edge: &Edge| slots[edge.other].end + tasks.delay(edge, agenda.way(tasks, edge.other), way);
            let made = |other: Task| (agenda.way(tasks, other).device, slots[other].end);
            let booking = links.as_ref().map(|links| links.enquire(task, way.device, made)).unwrap_or_default();
            let ready = tasks.inputs[task].iter().map(arrival).fold(way.earliest.max(booking.ready), f64::max);
            let (position, slot) = first_gap(&busy[way.device], ready, way.launch + way.time);
            Bid { way: number, slot, position, score: slot.end + outlook(way), booking }
        };
        let mut bids: Vec<Bid> = tasks.ways.range(task).zip(&tasks.ways[task]).map(bid).collect();
        bids.sort_by(|a, b| a.score.total_cmp(&b.score));
        let winner = bids.iter().find(|bid| ledger.admit(tasks.unit(task), device_of(bid), &mut undo))?;
        busy[device_of(winner)].insert(winner.position, winner.slot);
        if let Some(links) = &mut links {
            links.confirm(&winner.booking);
        }
        agenda.ways[task] = winner.way as u32;
        slots[task] = winner.slot;
    }

    agenda
        .order
        .sort_by_key(|&task| (tasks.scope(task), OrderedFloat(slots[task].start), OrderedFloat(slots[task].end)));
    let placement = agenda.placement(tasks);
    if placement.launches(problem).is_finite() {
        Some(placement)
    } else {
        Some(Placement::grouped(problem, placement.choices))
    }
}

/// The first slot from `ready` on that is free for long enough, and its place among the `busy` ones.
fn first_gap(busy: &[Slot], ready: f64, duration: f64) -> (usize, Slot) {
    let first = busy.partition_point(|slot| slot.end <= ready);
    let start = |position: usize| if position == first { ready } else { busy[position - 1].end };
    let is_long_enough = |&position: &usize| start(position) + duration <= busy[position].start;
    let position = (first..busy.len()).take(MAX_GAPS).find(is_long_enough).unwrap_or(busy.len());
    (position, Slot { start: start(position), end: start(position) + duration })
}

//! Simulated annealing of a schedule, one window of its order at a time.
//!
//! While a window changes, all before it keeps its times, and all after it keeps its distance from the end. So a move
//! is costed in the time that it takes to run the window, however large the graph is.

use std::ops::Range;

use fastrand::Rng;
use opplace_arena::{Id, IdVec};
use ordered_float::OrderedFloat;

use super::plan::{Clock, Plan, later};
use super::tasks::{Task, Tasks};
use crate::problem::DeviceId;
use crate::solve::progress::Progress;
use crate::solve::spread::{Ledger, Undo};

/// Offers the best schedule that it meets. Later rounds start cooler.
pub fn anneal(tasks: &Tasks, plan: Plan, round: u64, work: u64, rng: Rng, progress: &mut Progress) {
    let ledger = tasks
        .units
        .can_overflow()
        .then(|| Ledger::of(tasks.units, &tasks.units.devices(&plan.placement(tasks).choices)));
    let mut sweep = Sweep {
        tasks,
        ledger,
        rng,
        clock: Clock::new(tasks),
        tails: IdVec::filled(0.0, tasks.len()),
        exits: vec![0.0; tasks.ways.items().len()],
        places: IdVec::filled(0, tasks.len()),
        counts: tasks.units.problem.machine.per_device(0),
        has_joins: tasks.ways.items().iter().any(|way| way.may_join),
        changed: Vec::new(),
        plan,
    };
    let begin = progress.work;
    let mut best = (f64::INFINITY, None);
    // The temperature goes by what one task adds to the schedule.
    let step = progress.cost() / tasks.len() as f64;
    let hot = step * if round == 0 { 0.5 } else { 0.15 };
    let cold = step * 0.01;
    while progress.work < begin + work && progress.limit().is_none() {
        let temperature = hot * (cold / hot).powf((progress.work - begin) as f64 / work as f64);
        // A large graph has time for few moves, and cannot afford to be heated.
        let effort = work as f64 / (1e6 * tasks.len() as f64);
        let length = sweep.pass(temperature * (10.0 * effort).min(1.0), progress);
        if length < best.0 {
            best = (length, Some(sweep.plan.clone()));
            // Where the search's times leave something out, its best may not be the best.
            if !tasks.units.is_exact {
                progress.work += 30 * tasks.len() as u64;
                progress.offer(sweep.plan.placement(tasks));
            }
        }
    }
    if let Some(plan) = best.1 {
        progress.offer(plan.placement(tasks));
    }
}

struct Sweep<'a> {
    tasks: &'a Tasks<'a>,
    plan: Plan,
    /// Where memory could run out.
    ledger: Option<Ledger<'a>>,
    rng: Rng,
    clock: Clock,
    /// From the start of each task's subgraph to the end of the schedule.
    tails: IdVec<Task, f64>,
    /// For each way of a task in the window, from its end to that of the schedule, past the window.
    exits: Vec<f64>,
    places: IdVec<Task, usize>,
    /// The subgraphs of each device outside the window.
    counts: IdVec<DeviceId, usize>,
    has_joins: bool,
    /// The tasks that a move has changed, each with its way and its join before.
    changed: Vec<(Task, u32, bool)>,
}

struct Window {
    range: Range<usize>,
    /// For each device, the tail of its first subgraph after the window.
    onwards: IdVec<DeviceId, f64>,
}

impl Sweep<'_> {
    /// Anneals each window once, and gives the length of the schedule.
    fn pass(&mut self, temperature: f64, progress: &mut Progress) -> f64 {
        let tasks = self.tasks;
        let windows = self.windows();
        self.clock.free.fill(0.0);
        for (place, &task) in self.plan.order.iter().enumerate() {
            self.places[task] = place;
        }
        for window in windows.iter().rev() {
            let moves = if progress.limit().is_some() { 0 } else { 4 * window.range.len().min(100) };
            self.anneal(window, temperature, moves);
            progress.work += ((moves + 20) * (window.range.len() + 10)) as u64;
        }
        self.clock.free.fill(0.0);
        let mut keys = self.tails.clone();
        let mut length = 0.0;
        let blend = self.rng.f64();
        self.windows();
        for subgraph in self.plan.subgraphs(tasks, &self.plan.order) {
            let start = self.plan.run(tasks, subgraph, &mut self.clock, |edge, from, to| tasks.delay(edge, from, to));
            length = later(length, start + self.tails[subgraph[0]]);
            for &task in subgraph.iter() {
                keys[task] = blend * start - (1.0 - blend) * self.tails[task];
            }
        }
        // Any blend of earliest and latest starts is an order of the same schedule, and makes new neighbours.
        for (rank, subgraph) in self.plan.subgraphs(tasks, &self.plan.order).enumerate() {
            for &task in subgraph.iter() {
                self.places[task] = rank;
            }
        }
        self.plan = self.plan.rearranged(tasks, |task| (OrderedFloat(keys[task]), self.places[task]));
        length + self.ledger.as_ref().map_or(0.0, Ledger::spill)
    }

    /// Works out the tails, and cuts the order between subgraphs, last window first.
    fn windows(&mut self) -> Vec<Window> {
        let tasks = self.tasks;
        let plan = &self.plan;
        let size = self.rng.usize(12..40);
        let mut windows = Vec::<Window>::new();
        let mut onwards = tasks.units.problem.machine.per_device(0.0);
        let mut end = plan.order.len();
        let mut room = self.rng.usize(1..=size);
        self.counts.fill(0);
        for subgraph in plan.subgraphs(tasks, &plan.order).rev() {
            if windows.is_empty() || room == 0 || tasks.scope(subgraph[0]) != tasks.scope(plan.order[end]) {
                room = if windows.is_empty() && plan.order.len() > size { room } else { size };
                windows.push(Window { range: end..end, onwards: onwards.clone() });
            }
            end -= subgraph.len();
            room = room.saturating_sub(subgraph.len().min(size / 4));
            windows.last_mut().expect("one was just made").range.start = end;
            let first = plan.way(tasks, subgraph[0]);
            let mut after = onwards[first.device];
            let mut duration = first.launch;
            for &task in subgraph.iter().rev() {
                let way = plan.way(tasks, task);
                let through = tasks.outputs[task]
                    .iter()
                    .map(|edge| tasks.delay(edge, way, plan.way(tasks, edge.other)) + self.tails[edge.other]);
                after = through.fold(later(after, way.delivery), later);
                duration += way.time;
                self.tails[task] = f64::NEG_INFINITY;
            }
            for &task in subgraph.iter() {
                self.tails[task] = duration + after;
            }
            onwards[first.device] = duration + after;
            self.counts[first.device] += 1;
        }
        windows
    }

    fn anneal(&mut self, window: &Window, temperature: f64, moves: usize) {
        let tasks = self.tasks;
        let range = &window.range;
        let free = self.clock.free.clone();
        for &task in &self.plan.order[range.clone()] {
            for (number, way) in tasks.ways.range(task).zip(&tasks.ways[task]) {
                let beyond = tasks.outputs[task].iter().filter(|edge| self.places[edge.other] >= range.end);
                self.exits[number] = beyond
                    .map(|edge| tasks.delay(edge, way, self.plan.way(tasks, edge.other)) + self.tails[edge.other])
                    .fold(way.delivery, later);
            }
        }
        self.count(range, -1);
        let mut length = self.length(window, &free, f64::INFINITY);
        let mut undo = Undo::default();
        for _ in 0..moves {
            let shift = self.propose(range);
            let moved: smallvec::SmallVec<[_; 8]> =
                self.changed.iter().map(|&(task, ..)| (tasks.unit(task), self.plan.way(tasks, task).device)).collect();
            if let Some(ledger) = &mut self.ledger {
                ledger.apply(&moved, &mut undo);
            }
            let limit = length - temperature * self.rng.f64().ln();
            let new = self.length(window, &free, limit);
            if new <= limit {
                length = new;
                continue;
            }
            if let Some(ledger) = &mut self.ledger {
                ledger.revert(&undo);
            }
            for &(task, way, joins) in self.changed.iter().rev() {
                self.plan.ways[task] = way;
                self.plan.joins[task] = joins;
            }
            if let Some((from, to)) = shift {
                self.shift(to, from);
            }
        }
        self.length(window, &free, f64::INFINITY);
        self.count(range, 1);
        // A join across the edge of a window would be one that nobody has costed.
        self.plan.joins[self.plan.order[range.start]] = false;
    }

    fn count(&mut self, range: &Range<usize>, sign: isize) {
        for subgraph in self.plan.subgraphs(self.tasks, &self.plan.order[range.clone()]) {
            let count = &mut self.counts[self.plan.way(self.tasks, subgraph[0]).device];
            *count = count.saturating_add_signed(sign);
        }
    }

    /// The longest path through the window, or anything over `limit` if it is that long or breaks a limit.
    fn length(&mut self, window: &Window, free: &[f64], limit: f64) -> f64 {
        let tasks = self.tasks;
        let plan = &self.plan;
        let mut length = 0.0;
        let spill = self.ledger.as_ref().map_or(0.0, |ledger| {
            if ledger.overflow() > 0.0 && limit.is_finite() { f64::INFINITY } else { ledger.spill() }
        });
        self.clock.free.copy_from_slice(free);
        let mut counts: smallvec::SmallVec<[usize; 8]> =
            if self.has_joins { self.counts.iter().copied().collect() } else { Default::default() };
        for subgraph in plan.subgraphs(tasks, &plan.order[window.range.clone()]) {
            plan.run(tasks, subgraph, &mut self.clock, |edge, from, to| tasks.delay(edge, from, to));
            for &task in subgraph.iter() {
                length = later(length, self.clock.ends[task] + self.exits[plan.ways[task] as usize]);
            }
            let device = plan.way(tasks, subgraph[0]).device;
            let is_over_cap = counts.get_mut(device.index()).is_some_and(|count| {
                *count += 1;
                tasks.units.problem.machine.devices[device].max_subgraphs.is_some_and(|cap| *count > cap)
            });
            if length + spill > limit || is_over_cap && limit.is_finite() {
                return f64::INFINITY;
            }
        }
        self.clock
            .free
            .iter()
            .zip(window.onwards.iter())
            .fold(length, |length, (free, tail)| later(length, free + tail))
            + spill
    }

    /// Changes the plan. Gives the places from and to which a task has moved, if one has.
    fn propose(&mut self, range: &Range<usize>) -> Option<(usize, usize)> {
        let tasks = self.tasks;
        let place = self.rng.usize(range.clone());
        let kind = self.rng.u8(..100);
        let task = self.plan.order[place];
        let way = self.rng.usize(tasks.ways.range(task));
        self.changed.clear();
        match kind {
            0..40 => self.send(task, way, range),
            // A stretch of a path, since one task alone would pay for a transfer on both sides.
            40..58 => {
                let mut next = Some(task);
                while let Some(task) = next.filter(|&task| range.contains(&self.places[task])) {
                    self.send(task, way, range);
                    next = self
                        .rng
                        .choice(&tasks.outputs[task])
                        .map(|edge| edge.other)
                        .filter(|_| self.changed.len() < 2 || self.rng.u8(..3) > 0);
                }
            }
            58..66 => {
                let other =
                    self.plan.order[self.rng.usize(place.saturating_sub(6).max(range.start)..range.end.min(place + 7))];
                let [own, theirs] = [task, other].map(|task| self.plan.ways[task] as usize);
                self.send(task, theirs, range);
                self.send(other, own, range);
            }
            66..72 => {
                for place in place..range.end.min(place + self.rng.usize(2..12)) {
                    self.send(self.plan.order[place], way, range);
                }
            }
            72..82 if self.has_joins => {
                self.changed.push((task, self.plan.ways[task], self.plan.joins[task]));
                self.plan.joins[task] = !self.plan.joins[task] && self.plan.way(tasks, task).may_join;
            }
            _ => {}
        }
        if !self.changed.is_empty() && self.rng.u8(..3) > 0 {
            return None;
        }
        let first = tasks.inputs[task].iter().map(|edge| self.places[edge.other] + 1).fold(range.start, usize::max);
        let end = tasks.outputs[task].iter().map(|edge| self.places[edge.other]).fold(range.end, usize::min);
        let to = self.rng.usize(first..end);
        self.shift(place, to);
        Some((place, to))
    }

    /// Runs a task, and those tied to it, on the device of `way`, which may be another task's. All must be in `range`.
    fn send(&mut self, task: Task, way: usize, range: &Range<usize>) {
        let tasks = self.tasks;
        let ways = self.tasks.ways.items();
        let stays = self.plan.way(tasks, task).device == ways[way].device;
        let tied = if stays { std::slice::from_ref(&task) } else { &tasks.tied[tasks.unit(task)] };
        let pick = |task: Task| {
            let on_device = tasks.ways.range(task).filter(|&own| ways[own].device == ways[way].device);
            on_device.rev().max_by_key(|&own| (own == way, ways[own].is_like(&ways[way])))
        };
        if tied.iter().all(|&task| range.contains(&self.places[task]) && pick(task).is_some()) {
            for (task, way) in tied.iter().filter_map(|&task| Some((task, pick(task)?))) {
                self.changed.push((task, self.plan.ways[task], self.plan.joins[task]));
                self.plan.ways[task] = way as u32;
                self.plan.joins[task] = ways[way].may_join;
            }
        }
    }

    fn shift(&mut self, from: usize, to: usize) {
        let stretch = &mut self.plan.order[from.min(to)..=from.max(to)];
        if from < to {
            stretch.rotate_left(1)
        } else {
            stretch.rotate_right(1)
        }
        for (place, task) in (from.min(to)..).zip(stretch) {
            self.places[*task] = place;
        }
    }
}

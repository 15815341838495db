//! Random moves of a schedule within a window of its order: to other devices, other places and other subgraphs.

use std::ops::Range;

use fastrand::Rng;
use opplace_arena::IdVec;
use smallvec::SmallVec;

use super::agenda::Agenda;
use super::tasks::{Task, Tasks};
use crate::problem::DeviceId;
use crate::solve::spread::Unit;

/// How many places apart two tasks that trade devices may be. Nearby tasks run at about the same time.
const SWAP_REACH: usize = 6;
/// How many consecutive tasks are sent to one device together.
const BLOCK_SIZES: Range<usize> = 2..12;

#[derive(Clone, Copy)]
enum Move {
    /// One task goes to another device.
    Send,
    /// A stretch of a path does, since one task alone would pay for a transfer on both sides.
    SendPath,
    /// Two tasks trade devices.
    Swap,
    /// Several consecutive tasks go to one device.
    SendBlock,
    /// A task joins the subgraph before it, or leaves it.
    ToggleJoin,
    /// A task takes another place in the order.
    Reorder,
}

impl Move {
    fn random(rng: &mut Rng) -> Self {
        // In percent.
        match rng.u8(..100) {
            0..40 => Self::Send,
            40..58 => Self::SendPath,
            58..66 => Self::Swap,
            66..72 => Self::SendBlock,
            72..82 => Self::ToggleJoin,
            _ => Self::Reorder,
        }
    }
}

/// What a task was before a move changed it.
struct Change {
    task: Task,
    way: u32,
    joins: bool,
}

/// A task's move from one place in the order to another.
#[derive(Clone, Copy)]
struct Shift {
    from: usize,
    to: usize,
}

/// An agenda, and the way back from its latest move.
pub(crate) struct Editor<'a> {
    tasks: &'a Tasks<'a>,
    pub agenda: Agenda,
    /// Each task's place in the order.
    places: IdVec<Task, usize>,
    has_joins: bool,
    changes: Vec<Change>,
    shift: Option<Shift>,
}

impl<'a> Editor<'a> {
    pub(crate) fn new(tasks: &'a Tasks, agenda: Agenda) -> Self {
        let has_joins = tasks.ways.items().iter().any(|way| way.may_join);
        Self { tasks, agenda, places: IdVec::filled(0, tasks.len()), has_joins, changes: Vec::new(), shift: None }
    }

    /// Must be called before the first move, and whenever the agenda has been replaced.
    pub(crate) fn find_places(&mut self) {
        for (place, &task) in self.agenda.order.iter().enumerate() {
            self.places[task] = place;
        }
    }

    pub(crate) fn place(&self, task: Task) -> usize {
        self.places[task]
    }

    /// Whether it can pay for any tasks to share a subgraph.
    pub(crate) fn has_joins(&self) -> bool {
        self.has_joins
    }

    /// Makes a random move that touches only the places in `range`.
    pub(crate) fn make_move(&mut self, range: &Range<usize>, rng: &mut Rng) {
        let tasks = self.tasks;
        self.changes.clear();
        self.shift = None;
        let place = rng.usize(range.clone());
        let kind = Move::random(rng);
        let task = self.agenda.order[place];
        let way = rng.usize(tasks.ways.range(task));
        match kind {
            Move::Send => self.send(task, way, range),
            Move::SendPath => self.send_path(task, way, range, rng),
            Move::Swap => {
                let near = place.saturating_sub(SWAP_REACH).max(range.start)..range.end.min(place + SWAP_REACH + 1);
                let other = self.agenda.order[rng.usize(near)];
                let own_way = self.agenda.ways[task] as usize;
                let other_way = self.agenda.ways[other] as usize;
                self.send(task, other_way, range);
                self.send(other, own_way, range);
            }
            Move::SendBlock => {
                for place in place..range.end.min(place + rng.usize(BLOCK_SIZES)) {
                    self.send(self.agenda.order[place], way, range);
                }
            }
            Move::ToggleJoin if self.has_joins => {
                self.remember(task);
                self.agenda.joins[task] = !self.agenda.joins[task] && self.agenda.way(tasks, task).may_join;
            }
            Move::ToggleJoin | Move::Reorder => {}
        }
        // The task takes a new place if nothing else has changed, and in one of three other moves as well.
        if self.changes.is_empty() || rng.u8(..3) == 0 {
            let first = tasks.inputs[task].iter().map(|edge| self.places[edge.other] + 1).fold(range.start, usize::max);
            let end = tasks.outputs[task].iter().map(|edge| self.places[edge.other]).fold(range.end, usize::min);
            let shift = Shift { from: place, to: rng.usize(first..end) };
            self.apply_shift(shift);
            self.shift = Some(shift);
        }
    }

    /// The units of the tasks that the latest move changed, each with its new device.
    pub(crate) fn moved_units(&self) -> SmallVec<[(Unit, DeviceId); 8]> {
        let moved = |task: Task| (self.tasks.unit(task), self.agenda.way(self.tasks, task).device);
        self.changes.iter().map(|change| moved(change.task)).collect()
    }

    /// Takes the latest move back.
    pub(crate) fn undo(&mut self) {
        for change in self.changes.iter().rev() {
            self.agenda.ways[change.task] = change.way;
            self.agenda.joins[change.task] = change.joins;
        }
        if let Some(Shift { from, to }) = self.shift {
            self.apply_shift(Shift { from: to, to: from });
        }
    }

    fn remember(&mut self, task: Task) {
        self.changes.push(Change { task, way: self.agenda.ways[task], joins: self.agenda.joins[task] });
    }

    /// Sends the tasks of a random path from `task` on. Once two have changed, it stops at each with one chance in
    /// three.
    fn send_path(&mut self, mut task: Task, way: usize, range: &Range<usize>, rng: &mut Rng) {
        while range.contains(&self.places[task]) {
            self.send(task, way, range);
            match rng.choice(&self.tasks.outputs[task]) {
                Some(edge) if self.changes.len() < 2 || rng.u8(..3) > 0 => task = edge.other,
                _ => break,
            }
        }
    }

    /// Runs a task, and those tied to it, on the device of `way`, which may be another task's way. It does nothing
    /// unless all of them are in `range` and can run there.
    fn send(&mut self, task: Task, way: usize, range: &Range<usize>) {
        let tasks = self.tasks;
        let ways = tasks.ways.items();
        let device = ways[way].device;
        let stays = self.agenda.way(tasks, task).device == device;
        let tied = if stays { std::slice::from_ref(&task) } else { &tasks.tied[tasks.unit(task)] };
        // Of a task's ways on the device, `way` itself is best, then one of its inference type, and then the first.
        let closest_way = |task: Task| {
            let on_device = tasks.ways.range(task).filter(|&own| ways[own].device == device);
            on_device.rev().max_by_key(|&own| (own == way, ways[own].is_like(&ways[way])))
        };
        if !tied.iter().all(|&task| range.contains(&self.places[task]) && closest_way(task).is_some()) {
            return;
        }
        for &task in tied {
            if let Some(own) = closest_way(task) {
                self.remember(task);
                self.agenda.ways[task] = own as u32;
                self.agenda.joins[task] = ways[own].may_join;
            }
        }
    }

    fn apply_shift(&mut self, Shift { from, to }: Shift) {
        let first = from.min(to);
        let stretch = &mut self.agenda.order[first..=from.max(to)];
        if from < to {
            stretch.rotate_left(1);
        } else {
            stretch.rotate_right(1);
        }
        for (place, &mut task) in (first..).zip(stretch) {
            self.places[task] = place;
        }
    }
}

//! Tries every order of every way to run and group the tasks, depth first.

use opplace_arena::IdVec;

use super::agenda::{Agenda, Clock};
use super::tasks::{Task, Tasks, Way};
use crate::solve::progress::Progress;
use crate::solve::spread::{Ledger, Undo};

pub const MAX_TASKS: usize = 32;

/// Says whether it came to the end within `work`.
pub fn prove(tasks: &Tasks, work: u64, progress: &mut Progress) -> bool {
    let problem = tasks.units.problem;
    let machine = &tasks.units.problem.machine;
    let has_extras = machine.devices.iter().any(|device| device.spill.is_some())
        || tasks.ways.items().iter().any(|way| way.convert > 0.0);
    let mut search = Search {
        tasks,
        agenda: Agenda::empty(tasks),
        is_placed: IdVec::filled(false, tasks.len()),
        ledger: Ledger::empty(tasks.units),
        knows_times: !has_extras && problem.scopes.len() == 1,
        end: progress.work + work,
        progress,
    };
    let is_done = tasks.len() <= MAX_TASKS && search.descend() && tasks.is_complete;
    if is_done {
        progress.raise_bound(progress.cutoff());
    }
    is_done
}

struct Search<'a, 'p> {
    tasks: &'a Tasks<'a>,
    agenda: Agenda,
    is_placed: IdVec<Task, bool>,
    ledger: Ledger<'a>,
    /// Whether the times here are the true ones. If so, only the order in which subgraphs start need be tried.
    knows_times: bool,
    end: u64,
    progress: &'a mut Progress<'p>,
}

impl Search<'_, '_> {
    fn descend(&mut self) -> bool {
        let tasks = self.tasks;
        self.progress.work += 12 * tasks.len() as u64;
        let (bound, may_close) = self.assess();
        if bound >= self.progress.cutoff() {
            return true;
        } else if self.progress.work > self.end || self.progress.limit().is_some() {
            return false;
        }
        let Some(first) = tasks.ops.ids().find(|&task| !self.is_placed[task]) else {
            self.progress.work += 100 * tasks.len() as u64;
            self.progress.offer(self.agenda.placement(tasks));
            return true;
        };
        let is_ready = |&task: &Task| {
            !self.is_placed[task]
                && tasks.scope(task) == tasks.scope(first)
                && tasks.inputs[task].iter().all(|edge| self.is_placed[edge.other])
        };
        let ready: Vec<Task> = tasks.ops.ids().filter(is_ready).collect();
        ready.into_iter().all(|task| tasks.ways.range(task).all(|way| self.place(task, way, may_close)))
    }

    fn place(&mut self, task: Task, number: usize, may_close: bool) -> bool {
        let tasks = self.tasks;
        let way = &self.tasks.ways.items()[number];
        let mut undo = Undo::default();
        if !self.ledger.is_worth_trying(way.device) || !self.ledger.admit(tasks.unit(task), way.device, &mut undo) {
            return true;
        }
        // The order within a subgraph makes no difference.
        let may_join = self
            .agenda
            .order
            .last()
            .is_some_and(|&last| way.may_join && last < task && way.is_like(self.agenda.way(tasks, last)));
        self.agenda.order.push(task);
        self.agenda.ways[task] = number as u32;
        self.is_placed[task] = true;
        let is_done =
            [true, false].into_iter().filter(|&joins| if joins { may_join } else { may_close }).all(|joins| {
                self.agenda.joins[task] = joins;
                self.descend()
            });
        self.agenda.order.pop();
        self.is_placed[task] = false;
        self.ledger.revert(&undo);
        is_done
    }

    /// A bound on all that can follow, and whether the last subgraph may stay as it is.
    fn assess(&self) -> (f64, bool) {
        let tasks = self.tasks;
        let agenda = &self.agenda;
        let devices = &self.tasks.units.problem.machine.devices;
        let mut clock = Clock::new(tasks);
        let mut starts = [0.0; 2];
        let mut counts = tasks.units.problem.machine.per_device(0);
        for subgraph in agenda.subgraphs(tasks, &agenda.order) {
            starts =
                [starts[1], agenda.run(tasks, subgraph, &mut clock, |edge, from, to| tasks.travel(edge, from, to))];
            counts[agenda.way(tasks, subgraph[0]).device] += 1;
        }
        let may_close = !self.knows_times || starts[1] >= starts[0] * (1.0 - 1e-12);
        let may_grow = agenda.order.last().is_some_and(|&last| agenda.way(tasks, last).may_join);
        if !may_close && !may_grow
            || devices.entries().any(|(id, device)| device.max_subgraphs.is_some_and(|cap| counts[id] > cap))
        {
            return (f64::INFINITY, false);
        }
        let now = if self.knows_times { starts[0].max(starts[1]) } else { 0.0 };
        let mut bound = 0.0;
        let mut busy = clock.free.iter().map(|free| free.max(now)).sum::<f64>();
        for (task, ways) in tasks.ways.entries() {
            let finish = |way: &Way| {
                let placed = tasks.inputs[task].iter().filter(|edge| self.is_placed[edge.other]);
                let arrivals =
                    placed.map(|edge| clock.ends[edge.other] + tasks.travel(edge, agenda.way(tasks, edge.other), way));
                arrivals.fold(way.earliest.max(now).max(clock.free[way.device]), f64::max) + way.tail
            };
            if self.is_placed[task] {
                bound = f64::max(bound, clock.ends[task] + agenda.way(tasks, task).delivery);
            } else {
                bound = f64::max(bound, ways.iter().map(finish).fold(f64::INFINITY, f64::min));
                busy += ways.iter().map(|way| way.time).fold(f64::INFINITY, f64::min);
            }
        }
        (bound.max(busy / devices.len() as f64), may_close)
    }
}

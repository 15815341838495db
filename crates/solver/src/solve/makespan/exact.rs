//! Tries every order of every way to run and group the tasks, depth first.
//!
//! Without queues on the links, only the order in which subgraphs start matters, and a subgraph is worth sharing only
//! for its launch. Those few agendas are tried first, and their lengths without queues bound every schedule. Only if
//! queues make the best of them longer are all the others tried.

use opplace_arena::IdVec;

use super::agenda::{Agenda, Clock};
use super::tasks::{Task, Tasks, Way};
use crate::solve::ROUNDING;
use crate::solve::progress::Progress;
use crate::solve::spread::{Ledger, Undo};

/// With more tasks than this, the search would not come to an end.
pub(crate) const MAX_TASKS: usize = 32;
/// The work for each task of one step, which runs the whole agenda so far, and of costing an agenda in full.
const STEP_WORK_PER_TASK: u64 = 12;
const OFFER_WORK_PER_TASK: u64 = 100;

/// Says whether it came to the end within `work`.
pub(crate) fn prove(tasks: &Tasks, work: u64, progress: &mut Progress) -> bool {
    if tasks.len() > MAX_TASKS {
        return false;
    }
    let problem = tasks.units.problem;
    // The times of an agenda leave out spilling, conversions and what cut kernels lose.
    let has_extras = problem.machine.devices.iter().any(|device| device.spill.is_some())
        || !problem.kernels.is_empty()
        || tasks.ways.items().iter().any(|way| way.convert > 0.0);
    let mut tree = AgendaTree {
        tasks,
        agenda: Agenda::empty(tasks),
        is_placed: IdVec::filled(false, tasks.len()),
        ledger: Ledger::empty(tasks.units),
        knows_times: !has_extras && problem.scopes.len() == 1,
        joins_freely: false,
        shortest: f64::INFINITY,
        end: progress.work + work,
        progress,
    };
    if !tree.descend() || !tasks.is_complete {
        return false;
    }
    // The order of the subgraphs decides a peak of activations too.
    if (problem.machine.has_queues() || problem.machine.counts_activations()) && tree.shortest < tree.progress.cutoff()
    {
        tree.progress.raise_bound(tree.shortest);
        tree.knows_times = false;
        tree.joins_freely = true;
        if !tree.descend() {
            return false;
        }
    }
    progress.raise_bound(progress.cutoff());
    true
}

/// What can be said of the start of an agenda.
struct Assessment {
    /// No agenda that starts so is shorter.
    bound: f64,
    /// Whether its last subgraph may stay as it is.
    may_close: bool,
}

struct AgendaTree<'a, 'p> {
    tasks: &'a Tasks<'a>,
    agenda: Agenda,
    is_placed: IdVec<Task, bool>,
    ledger: Ledger<'a>,
    /// Whether the times here are the true ones. If so, only the order in which subgraphs start need be tried.
    knows_times: bool,
    /// Whether tasks share subgraphs even where that saves no launch. It changes the order in which tensors are sent.
    joins_freely: bool,
    /// The least that any whole agenda so far could take.
    shortest: f64,
    end: u64,
    progress: &'a mut Progress<'p>,
}

impl AgendaTree<'_, '_> {
    /// Tries every way to go on with the agenda. Says whether it came to the end.
    fn descend(&mut self) -> bool {
        let tasks = self.tasks;
        self.progress.work += STEP_WORK_PER_TASK * tasks.len() as u64;
        let Assessment { bound, may_close } = self.assess();
        if bound >= self.progress.cutoff() {
            return true;
        }
        if self.progress.work > self.end || self.progress.limit().is_some() {
            return false;
        }
        let Some(first) = tasks.ops.ids().find(|&task| !self.is_placed[task]) else {
            self.progress.work += OFFER_WORK_PER_TASK * tasks.len() as u64;
            self.shortest = self.shortest.min(bound);
            self.progress.offer(self.agenda.placement(tasks));
            return true;
        };
        for task in tasks.ops.ids() {
            let is_ready = !self.is_placed[task]
                && tasks.scope(task) == tasks.scope(first)
                && tasks.inputs[task].iter().all(|edge| self.is_placed[edge.other]);
            if !is_ready {
                continue;
            }
            for way in tasks.ways.range(task) {
                if !self.place(task, way, may_close) {
                    return false;
                }
            }
        }
        true
    }

    /// Tries a task next, in the way with this number: in the last subgraph, and in a new one. Says whether it came to
    /// the end.
    fn place(&mut self, task: Task, number: usize, may_close: bool) -> bool {
        let tasks = self.tasks;
        let way = &self.tasks.ways.items()[number];
        let mut undo = Undo::default();
        if !self.ledger.is_worth_trying(way.device) || !self.ledger.admit(tasks.unit(task), way.device, &mut undo) {
            return true;
        }
        // The order within a subgraph makes no difference, so only the rising one is tried.
        let follows = |&last: &Task| last < task && way.is_like(self.agenda.way(tasks, last));
        let may_join = (way.may_join || self.joins_freely) && self.agenda.order.last().is_some_and(follows);
        self.agenda.order.push(task);
        self.agenda.ways[task] = number as u32;
        self.is_placed[task] = true;
        let mut is_done = true;
        if may_join {
            self.agenda.joins[task] = true;
            is_done = self.descend();
        }
        if is_done && may_close {
            self.agenda.joins[task] = false;
            is_done = self.descend();
        }
        self.agenda.order.pop();
        self.is_placed[task] = false;
        self.ledger.revert(&undo);
        is_done
    }

    fn assess(&self) -> Assessment {
        let tasks = self.tasks;
        let agenda = &self.agenda;
        let machine = &tasks.units.problem.machine;
        let mut clock = Clock::new(tasks);
        let mut counts = machine.per_device(0);
        let mut last_start = 0.0;
        let mut start_before = 0.0;
        for subgraph in agenda.subgraphs(tasks, &agenda.order) {
            start_before = last_start;
            last_start = agenda.run(tasks, subgraph, &mut clock, |edge, from, to| tasks.travel(edge, from, to));
            counts[agenda.way(tasks, subgraph[0]).device] += 1;
        }
        // A subgraph that starts before the one ahead of it is out of order, unless growing makes it start later.
        let may_close = !self.knows_times || last_start >= start_before * (1.0 - ROUNDING);
        let may_grow = agenda.order.last().is_some_and(|&last| agenda.way(tasks, last).may_join);
        if !(may_close || may_grow) || machine.breaks_a_cap(&counts) {
            return Assessment { bound: f64::INFINITY, may_close: false };
        }

        // There are two bounds: the longest path through any task, and the mean of the devices' work.
        let now = if self.knows_times { f64::max(start_before, last_start) } else { 0.0 };
        let mut longest = 0.0;
        let mut busy = clock.free.iter().map(|free| free.max(now)).sum::<f64>();
        for (task, ways) in tasks.ways.entries() {
            if self.is_placed[task] {
                longest = f64::max(longest, clock.ends[task] + agenda.way(tasks, task).delivery);
                continue;
            }
            let finish = |way: &Way| {
                let mut start = way.earliest.max(now).max(clock.free[way.device]);
                for edge in tasks.inputs[task].iter().filter(|edge| self.is_placed[edge.other]) {
                    start = start.max(clock.ends[edge.other] + tasks.travel(edge, agenda.way(tasks, edge.other), way));
                }
                start + way.tail
            };
            longest = f64::max(longest, ways.iter().map(finish).fold(f64::INFINITY, f64::min));
            busy += ways.iter().map(|way| way.time).fold(f64::INFINITY, f64::min);
        }
        if self.joins_freely {
            longest = longest.max(self.ledger.greatest_queue());
        }
        Assessment { bound: longest.max(busy / machine.devices.len() as f64), may_close }
    }
}

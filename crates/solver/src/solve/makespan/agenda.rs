//! A schedule as a search handles it: one order of all the tasks, in which each subgraph's stand together. Start times
//! follow from that, since each device runs its subgraphs in that order and as early as it can.

use opplace_arena::{Id, IdVec};

use super::tasks::{Task, Tasks, Way};
use crate::problem::{Choice, Choices, DeviceId, Grouping, OpIndex, Placement, Target};

#[derive(Clone)]
pub struct Agenda {
    /// Scope by scope. No task comes before one that it waits for.
    pub order: Vec<Task>,
    /// Each task's way, by its place among the ways of all tasks.
    pub ways: IdVec<Task, u32>,
    /// Whether each task shares the subgraph of the one before it, where the two are alike.
    pub joins: IdVec<Task, bool>,
}

impl Agenda {
    pub fn empty(tasks: &Tasks) -> Self {
        Self { order: Vec::new(), ways: IdVec::filled(0, tasks.len()), joins: IdVec::filled(false, tasks.len()) }
    }

    pub fn of(tasks: &Tasks, placement: &Placement) -> Self {
        let mut agenda = Self::empty(tasks);
        let subgraph = |task: Task| placement.subgraph_of[tasks.ops[task][0]];
        agenda.order = tasks.ops.ids().collect();
        agenda.order.sort_by_key(|&task| subgraph(task));
        for (task, ops) in tasks.ops.entries() {
            let agreeing = |way: &Way| {
                ops.iter()
                    .zip(&way.choices)
                    .take_while(|(op, choice)| placement.choices[**op].target() == choice.target())
                    .count()
            };
            agenda.ways[task] =
                tasks.ways.range(task).max_by_key(|&way| agreeing(&tasks.ways.items()[way])).expect("a task has a way")
                    as u32;
        }
        for &[first, second] in agenda.order.array_windows() {
            agenda.joins[second] = subgraph(first) == subgraph(second);
        }
        agenda
    }

    pub fn way<'a>(&self, tasks: &'a Tasks, task: Task) -> &'a Way {
        &tasks.ways.items()[self.ways[task] as usize]
    }

    /// The subgraphs of a stretch of the order.
    pub fn subgraphs<'a>(
        &'a self,
        tasks: &'a Tasks,
        stretch: &'a [Task],
    ) -> impl DoubleEndedIterator<Item = &'a [Task]> {
        stretch.chunk_by(|&first, &second| {
            self.joins[second]
                && self.way(tasks, first).is_like(self.way(tasks, second))
                && tasks.scope(first) == tasks.scope(second)
        })
    }

    /// Runs one subgraph on a device that is `free` from then on, and gives its start. `delay` is between two tasks.
    #[inline]
    pub fn run(
        &self,
        tasks: &Tasks,
        subgraph: &[Task],
        clock: &mut Clock,
        delay: impl Fn(&super::tasks::Edge, &Way, &Way) -> f64,
    ) -> f64 {
        let first = self.way(tasks, subgraph[0]);
        let mut start = clock.free[first.device];
        let mut duration = first.launch;
        for &task in subgraph {
            let way = self.way(tasks, task);
            start = later(start, way.earliest);
            duration += way.time;
            for edge in &tasks.inputs[task] {
                start = later(start, clock.ends[edge.other] + delay(edge, self.way(tasks, edge.other), way));
            }
            // Those after it in the subgraph do not wait for the subgraph's end.
            clock.ends[task] = f64::NEG_INFINITY;
        }
        for &task in subgraph.iter() {
            clock.ends[task] = start + duration;
        }
        clock.free[first.device] = start + duration;
        start
    }

    /// Puts the subgraphs in a new order. Those with equal `ranks` become one.
    pub fn rearranged<K: Ord>(&self, tasks: &Tasks, rank: impl Fn(Task) -> K) -> Self {
        let mut agenda = self.clone();
        agenda.order.sort_by_cached_key(|&task| (tasks.scope(task), rank(task)));
        for &[first, second] in agenda.order.array_windows() {
            let way = self.way(tasks, second);
            agenda.joins[second] = rank(first) == rank(second) || way.may_join && !way.is_like(self.way(tasks, first));
        }
        agenda
    }

    /// Merges each subgraph into the one before it on its device, where that delays nothing.
    pub fn merged(&self, tasks: &Tasks) -> Self {
        let mut clock = Clock::new(tasks);
        let mut ranks = IdVec::<Task, usize>::filled(0, tasks.len());
        // The latest subgraph of each device, unless another device waits for it: a task of it, and its start.
        let mut latest = tasks.units.problem.machine.per_device(None::<(Task, f64)>);
        for (rank, subgraph) in self.subgraphs(tasks, &self.order).enumerate() {
            let start = self.run(tasks, subgraph, &mut clock, |edge, from, to| tasks.travel(edge, from, to));
            let way = self.way(tasks, subgraph[0]);
            let is_remote = |other: Task| self.way(tasks, other).device != way.device;
            let open = latest[way.device].filter(|&(first, start)| {
                let has_arrived = |task: Task| {
                    let mut remote = tasks.inputs[task].iter().filter(|edge| is_remote(edge.other));
                    self.way(tasks, task).earliest <= start
                        && remote.all(|edge| {
                            ranks[edge.other] < ranks[first]
                                && clock.ends[edge.other] + tasks.travel(edge, self.way(tasks, edge.other), way)
                                    <= start
                        })
                };
                self.way(tasks, first).is_like(way)
                    && tasks.scope(first) == tasks.scope(subgraph[0])
                    && subgraph.iter().copied().all(has_arrived)
            });
            let rank = open.map_or(rank, |(first, _)| ranks[first]);
            for &task in subgraph.iter() {
                ranks[task] = rank;
            }
            let is_awaited = |&task: &Task| {
                self.way(tasks, task).delivery > 0.0 || tasks.outputs[task].iter().any(|edge| is_remote(edge.other))
            };
            latest[way.device] = open.or(Some((subgraph[0], start))).filter(|_| !subgraph.iter().any(is_awaited));
        }
        self.rearranged(tasks, |task| ranks[task])
    }

    pub fn placement(&self, tasks: &Tasks) -> Placement {
        let problem = tasks.units.problem;
        let mut choices = Choices::filled(Choice::default(), problem.op_count());
        let mut ranks = problem.ops().map(Id::index).collect::<IdVec<OpIndex, _>>();
        let mut inner: Vec<Target> = Vec::new();
        for (rank, subgraph) in self.subgraphs(tasks, &self.order).enumerate() {
            for &task in subgraph {
                let ops = &tasks.ops[task];
                let way = self.way(tasks, task);
                ranks[ops[0]] = rank;
                for (&op, choice) in ops.iter().zip(&way.choices) {
                    choices[op] = *choice;
                }
                inner.extend(way.choices[1..].iter().map(Choice::target));
            }
        }
        inner.sort_unstable();
        inner.dedup();
        let mut grouping = Grouping::from_ranks(&problem.scope_of, |op| ranks[op]);
        for target in inner {
            grouping.merge(&problem.predecessors, &problem.scope_of, |op| {
                problem.parent(op).is_some() && choices[op].target() == target
            });
        }
        Placement::numbered(problem, choices, &grouping)
    }
}

/// When each task's subgraph ends, and when each device is free.
#[derive(Clone)]
pub struct Clock {
    pub ends: IdVec<Task, f64>,
    pub free: IdVec<DeviceId, f64>,
}

impl Clock {
    pub fn new(tasks: &Tasks) -> Self {
        Self { ends: IdVec::filled(0.0, tasks.len()), free: tasks.units.problem.machine.per_device(0.0) }
    }
}

/// No time is NaN, so this needs none of the care that `f64::max` takes.
pub fn later(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

//! A problem as tasks to schedule. A task is an outermost op with all of its bodies.

use foldhash::HashSet;
use opplace_arena::{Id, IdVec, Lists, id};
use smallvec::SmallVec;

use crate::problem::{Choice, DeviceId, Machine, OpIndex, Problem, ScopeId, Tensor};
use crate::solve::candidates::one_of_each;
use crate::solve::search::set_of;
use crate::solve::spread::{Unit, Units};

id!(
    /// An outermost op with all of its bodies.
    Task
);

/// The ops in the bodies of a task on the host may each have their own inference type. Up to this many combinations
/// are ways of their own.
const MAX_TYPINGS: usize = 64;

/// One way to run a task.
#[derive(Clone)]
pub(crate) struct Way {
    /// The task's own op first, and then those in its bodies.
    pub choices: SmallVec<[Choice; 1]>,
    pub device: DeviceId,
    /// The time of its ops, and that of a launch if it starts a subgraph.
    pub time: f64,
    pub launch: f64,
    /// Whether it can pay to share a subgraph.
    pub may_join: bool,
    /// The time for each element that it converts.
    pub convert: f64,
    /// When the inputs that it reads have arrived, and how long its outputs take to reach their homes.
    pub earliest: f64,
    pub delivery: f64,
    /// The least time from its start to the end of the schedule.
    pub tail: f64,
}

impl Way {
    /// A way whose `earliest`, `delivery` and `tail` are still to be worked out.
    fn new(problem: &Problem, op: OpIndex, own: Choice, inner: impl Iterator<Item = Choice>) -> Self {
        let device = &problem.machine.devices[own.device];
        let choices: SmallVec<[Choice; 1]> = std::iter::once(own).chain(inner).collect();
        Self {
            device: own.device,
            time: choices.iter().map(|choice| choice.cost).sum(),
            launch: device.launch * problem.frequency(op),
            may_join: device.counts_subgraphs(),
            convert: if own.converts { device.convert } else { 0.0 },
            earliest: 0.0,
            delivery: 0.0,
            tail: 0.0,
            choices,
        }
    }

    /// Whether the two could share a subgraph.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.choices[0].target() == other.choices[0].target()
    }
}

/// One task waits for another. All its figures are zero if no tensor moves.
#[derive(Clone, Copy, Default)]
pub(crate) struct Edge {
    /// The task at the far end.
    pub other: Task,
    /// How often the tensor moves in one inference, and its bytes and elements over all those times.
    frequency: f64,
    bytes: f64,
    elements: f64,
}

/// Each task, with an edge to one that it waits for.
fn edges(problem: &Problem, task_of: &IdVec<OpIndex, Task>) -> Vec<(Task, Edge)> {
    let mut edges = Vec::new();
    for (id, &reader) in problem.readers.pairs() {
        let tensor = &problem.tensors[id];
        let &Tensor { producer: Some(producer), frequency, .. } = tensor else { continue };
        let elements = frequency * tensor.converted_elements();
        let edge = Edge { other: task_of[producer], frequency, bytes: frequency * tensor.moved_bytes(), elements };
        edges.push((task_of[reader], edge));
    }
    // A wait for state needs an edge of its own only where no tensor makes one.
    let with_tensor: HashSet<(Task, Task)> = edges.iter().map(|(task, edge)| (*task, edge.other)).collect();
    for (op, &before) in problem.predecessors.pairs() {
        if !with_tensor.contains(&(task_of[op], task_of[before])) {
            edges.push((task_of[op], Edge { other: task_of[before], ..Edge::default() }));
        }
    }
    edges.retain(|(task, edge)| *task != edge.other);
    edges
}

/// The hops from one device to another, summed once, since a search asks for millions of travel times.
#[derive(Clone, Copy, Default)]
struct Route {
    /// The time for any tensor.
    latency: f64,
    /// The time for each of its bytes.
    per_byte: f64,
}

impl Route {
    fn new(machine: &Machine, source: DeviceId, target: DeviceId) -> Self {
        let mut route = Self::default();
        machine.hops(source, [target], |from, to| {
            if let Some(link) = machine.link(from, to) {
                route.latency += link.latency;
                route.per_byte += 1.0 / link.bandwidth;
            }
        });
        route
    }
}

/// The tasks of a problem, the ways to run each, and the edges between them.
pub(crate) struct Tasks<'a> {
    pub units: &'a Units<'a>,
    /// Each task's own op, and then those in its bodies.
    pub ops: Lists<Task, OpIndex>,
    pub task_of: IdVec<OpIndex, Task>,
    pub ways: Lists<Task, Way>,
    /// The edges from the tasks that each waits for, and to those that wait for it.
    pub inputs: Lists<Task, Edge>,
    pub outputs: Lists<Task, Edge>,
    /// The tasks of each unit, which must share a device.
    pub tied: Lists<Unit, Task>,
    /// From each device to each.
    routes: Lists<DeviceId, Route>,
    mean_route: Route,
    /// Whether every way to run a task is among `ways`.
    pub is_complete: bool,
}

impl<'a> Tasks<'a> {
    pub(crate) fn new(units: &'a Units) -> Self {
        let problem = units.problem;
        let devices = units.problem.machine.devices.ids();
        let ops: Lists<Task, OpIndex> =
            problem.within().entries().map(|(_, ops)| ops.iter().copied()).filter(|ops| ops.len() > 0).collect();
        let mut task_of = IdVec::<OpIndex, Task>::filled(Task::default(), problem.op_count());
        for (task, &op) in ops.pairs() {
            task_of[op] = task;
        }
        let edges = edges(problem, &task_of);
        let route = |from, to| Route::new(&problem.machine, from, to);
        let mut tasks = Self {
            units,
            ways: Lists::default(),
            inputs: Lists::from_pairs(ops.len(), edges.iter().copied()),
            outputs: Lists::from_pairs(
                ops.len(),
                edges.iter().map(|&(task, edge)| (edge.other, Edge { other: task, ..edge })),
            ),
            tied: Lists::from_pairs(units.len(), ops.entries().map(|(task, ops)| (units.unit_of[ops[0]], task))),
            routes: devices.clone().map(|from| devices.clone().map(move |to| route(from, to))).collect(),
            mean_route: Route::default(),
            is_complete: true,
            ops,
            task_of,
        };
        let pairs = (devices.len() * (devices.len() - 1)).max(1) as f64;
        for route in tasks.routes.items() {
            tasks.mean_route.latency += route.latency / pairs;
            tasks.mean_route.per_byte += route.per_byte / pairs;
        }
        for task in tasks.ops.ids() {
            tasks.add_ways(task);
        }
        tasks.add_ends();
        tasks.add_tails();
        tasks
    }

    fn add_ways(&mut self, task: Task) {
        let Units { problem, candidates, .. } = self.units;
        let ops = &self.ops[task];
        let mut ways = Vec::new();
        for &own in &candidates[ops[0]] {
            if self.units.time(self.unit(task), own.device).is_infinite() {
                continue;
            }
            // The choices that are open to each op in the task's bodies.
            let fits = |choice: &Choice| choice.device == own.device && problem.may_enclose(&own, choice);
            let inner: Vec<Vec<Choice>> =
                ops[1..].iter().map(|&op| candidates[op].iter().copied().filter(fits).collect()).collect();
            let count = inner.iter().fold(1usize, |count, choices| count.saturating_mul(choices.len()));
            if count <= MAX_TYPINGS {
                for number in 0..count {
                    ways.push(Way::new(problem, ops[0], own, one_of_each(inner.iter().map(Vec::as_slice), number)));
                }
            } else {
                // Only the cheapest is kept, which keeps the bounds true.
                let cheapest = |choices: &Vec<Choice>| choices.iter().copied().min_by(|a, b| a.cost.total_cmp(&b.cost));
                ways.push(Way::new(problem, ops[0], own, inner.iter().filter_map(cheapest)));
                self.is_complete = false;
            }
            // Three ops of several targets can be grouped in several ways, and those within bodies are not searched.
            if own.device == problem.machine.host
                && problem.machine.devices[own.device].counts_subgraphs()
                && inner.len() > 2
                && inner.iter().flatten().any(|choice| choice.target() != inner[0][0].target())
            {
                self.is_complete = false;
            }
        }
        self.ways.push(ways);
    }

    /// Works out when each way has the inputs of the graph, and how long it takes to deliver the outputs.
    fn add_ends(&mut self) {
        let task_of = &self.task_of;
        let problem = self.units.problem;
        for (id, tensor) in problem.tensors.entries() {
            let home = problem.home_of(tensor);
            match tensor.producer {
                None => {
                    for &reader in &problem.readers[id] {
                        for way in &mut self.ways[task_of[reader]] {
                            way.earliest = way.earliest.max(problem.travel_time(tensor, home, way.device));
                        }
                    }
                }
                Some(producer) if tensor.is_output => {
                    for way in &mut self.ways[task_of[producer]] {
                        way.delivery = way.delivery.max(problem.travel_time(tensor, way.device, home));
                    }
                }
                Some(_) => {}
            }
        }
    }

    /// Works out each way's tail, as if every later task ran in whichever way suits that path best.
    fn add_tails(&mut self) {
        let set_of = set_of(&self.units.twins);
        for task in self.ops.ids().rev() {
            for position in 0..self.ways[task].len() {
                let way = &self.ways[task][position];
                // The same way on a twin has the same tail.
                let is_on_twin = |other: &&Way| {
                    set_of[other.device] == set_of[way.device]
                        && other.choices[0].inference_type == way.choices[0].inference_type
                        && other.time == way.time
                };
                if let Some(twin) = self.ways[task][..position].iter().rev().find(is_on_twin) {
                    self.ways[task][position].tail = twin.tail;
                    continue;
                }
                let through = |edge: &Edge| {
                    let onwards = |next: &Way| {
                        self.travel(edge, way, next) + if next.is_like(way) { 0.0 } else { next.launch } + next.tail
                    };
                    self.ways[edge.other].iter().map(onwards).fold(f64::INFINITY, f64::min)
                };
                self.ways[task][position].tail =
                    way.time + self.outputs[task].iter().map(through).fold(way.delivery, f64::max);
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.ops.len()
    }

    pub(crate) fn unit(&self, task: Task) -> Unit {
        self.units.unit_of[self.ops[task][0]]
    }

    pub(crate) fn scope(&self, task: Task) -> ScopeId {
        self.units.problem.scope_of[self.ops[task][0]]
    }

    /// How long an edge's tensor takes between the devices of two ways.
    pub(crate) fn travel(&self, edge: &Edge, from: &Way, to: &Way) -> f64 {
        self.travel_between(edge, from.device, to.device)
    }

    pub(crate) fn travel_between(&self, edge: &Edge, from: DeviceId, to: DeviceId) -> f64 {
        let route = self.routes[from][to.index()];
        edge.frequency * route.latency + edge.bytes * route.per_byte
    }

    /// How long an edge's tensor takes between two devices, on average over all pairs.
    pub(crate) fn mean_travel(&self, edge: &Edge) -> f64 {
        edge.frequency * self.mean_route.latency + edge.bytes * self.mean_route.per_byte
    }

    /// The travel, with the conversions at its ends as if they kept no device busy. That guides a search, but is no
    /// bound.
    pub(crate) fn delay(&self, edge: &Edge, from: &Way, to: &Way) -> f64 {
        let stays_converted = from.device == to.device && from.convert == to.convert;
        self.travel(edge, from, to) + if stays_converted { 0.0 } else { edge.elements * (from.convert + to.convert) }
    }

    /// No schedule is shorter than the best path through any one task.
    pub(crate) fn path_bound(&self) -> f64 {
        let least =
            |ways: &[Way]| ways.iter().map(|way| way.earliest + way.launch + way.tail).fold(f64::INFINITY, f64::min);
        self.ways.entries().map(|(_, ways)| least(ways)).fold(0.0, f64::max)
    }
}

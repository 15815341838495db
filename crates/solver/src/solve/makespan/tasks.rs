//! A problem as tasks to schedule. A task is an outermost op with all of its bodies.

use opplace_arena::{Id, IdVec, Lists, id};

use crate::problem::{Choice, DeviceId, Machine, OpIndex, ScopeId, Tensor};
use crate::solve::candidates::one_of_each;
use crate::solve::spread::{Unit, Units};

id!(Task);

/// How many ways to type the bodies of a task on the host are told apart.
const MAX_TYPINGS: usize = 64;

/// One way to run a task.
#[derive(Clone)]
pub struct Way {
    /// The task's own op first, and then those in its bodies.
    pub choices: smallvec::SmallVec<[Choice; 1]>,
    pub device: DeviceId,
    pub time: f64,
    pub launch: f64,
    /// Whether it can pay to share a subgraph.
    pub may_join: bool,
    /// The time for each element that it converts.
    pub convert: f64,
    /// When the inputs that it reads have arrived, and how long its outputs take to reach the host.
    pub earliest: f64,
    pub delivery: f64,
    /// The least time from its start to the end of the schedule.
    pub tail: f64,
}

impl Way {
    pub fn is_like(&self, other: &Self) -> bool {
        self.choices[0].target() == other.choices[0].target()
    }
}

/// One task waits for another. All its figures are zero if no tensor moves.
#[derive(Clone, Copy, Default)]
pub struct Edge {
    pub other: Task,
    frequency: f64,
    bytes: f64,
    elements: f64,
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

pub struct Tasks<'a> {
    pub units: &'a Units<'a>,
    pub ops: Lists<Task, OpIndex>,
    pub ways: Lists<Task, Way>,
    pub inputs: Lists<Task, Edge>,
    pub outputs: Lists<Task, Edge>,
    /// The tasks that must share each task's device.
    pub tied: Lists<Unit, Task>,
    /// From each device to each.
    routes: Lists<DeviceId, Route>,
    /// Whether every way to run a task is among `ways`.
    pub is_complete: bool,
}

impl<'a> Tasks<'a> {
    pub fn new(units: &'a Units) -> Self {
        let problem = units.problem;
        let devices = units.problem.machine.devices.ids();
        let ops: Lists<Task, OpIndex> =
            problem.within().entries().map(|(_, ops)| ops.iter().copied()).filter(|ops| ops.len() > 0).collect();
        let mut task_of = IdVec::<OpIndex, Task>::filled(Task::default(), problem.op_count());
        for (task, &op) in ops.pairs() {
            task_of[op] = task;
        }
        let mut edges: Vec<(Task, Edge)> = Vec::new();
        for (id, &reader) in problem.readers.pairs() {
            let Tensor { producer: Some(producer), frequency, bytes, conversion, .. } = problem.tensors[id] else {
                continue;
            };
            let elements = frequency * conversion.map_or(0.0, |each| each.elements);
            edges.push((
                task_of[reader],
                Edge { other: task_of[producer], frequency, bytes: frequency * bytes, elements },
            ));
        }
        let carrying: foldhash::HashSet<_> = edges.iter().map(|(task, edge)| (*task, edge.other)).collect();
        let waits = problem
            .predecessors
            .pairs()
            .map(|(op, &before)| (task_of[op], task_of[before]))
            .filter(|pair| !carrying.contains(pair));
        edges.extend(waits.map(|(task, other)| (task, Edge { other, ..Edge::default() })));
        edges.retain(|(task, edge)| *task != edge.other);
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
            is_complete: true,
            ops,
        };
        for task in tasks.ops.ids() {
            tasks.add_ways(task);
        }
        tasks.add_ends(&task_of);
        tasks.add_tails();
        tasks
    }

    fn add_ways(&mut self, task: Task) {
        let Units { problem, candidates, .. } = self.units;
        let ops = &self.ops[task];
        let mut ways = Vec::new();
        let units = self.units;
        let unit = self.unit(task);
        for own in candidates[ops[0]].iter().filter(|own| units.time(unit, own.device).is_finite()) {
            let device = &problem.machine.devices[own.device];
            let is_free = own.device == problem.machine.host;
            let fits = |choice: &&Choice| choice.device == own.device && (is_free || choice.target() == own.target());
            let inner: Vec<Vec<Choice>> =
                ops[1..].iter().map(|&op| candidates[op].iter().filter(fits).copied().collect()).collect();
            let count = inner.iter().fold(1usize, |count, choices| count.saturating_mul(choices.len()));
            let way = |choices: smallvec::SmallVec<[Choice; 1]>| Way {
                device: own.device,
                time: choices.iter().map(|choice| choice.cost).sum(),
                launch: device.launch * problem.frequency(ops[0]),
                may_join: device.counts_subgraphs(),
                convert: if own.converts { device.convert } else { 0.0 },
                earliest: 0.0,
                delivery: 0.0,
                tail: 0.0,
                choices,
            };
            let typings =
                (0..count.min(MAX_TYPINGS)).map(|number| one_of_each(inner.iter().map(Vec::as_slice), number));
            match count > MAX_TYPINGS {
                false => ways.extend(typings.map(|inner| way([*own].into_iter().chain(inner).collect()))),
                // The cheapest keeps the bounds true.
                true => ways.push(way([*own]
                    .into_iter()
                    .chain(
                        inner
                            .iter()
                            .filter_map(|choices| choices.iter().copied().min_by(|a, b| a.cost.total_cmp(&b.cost))),
                    )
                    .collect())),
            }
            // The subgraphs within bodies are not searched.
            let has_groupings = is_free
                && device.counts_subgraphs()
                && inner.len() > 2
                && inner.iter().flatten().any(|choice| choice.target() != inner[0][0].target());
            self.is_complete &= count <= MAX_TYPINGS && !has_groupings;
        }
        self.ways.push(ways);
    }

    fn add_ends(&mut self, task_of: &IdVec<OpIndex, Task>) {
        let problem = self.units.problem;
        let host = self.units.problem.machine.host;
        for (id, tensor) in problem.tensors.entries() {
            for &reader in problem.readers[id].iter().filter(|_| tensor.producer.is_none()) {
                for way in self.ways[task_of[reader]].iter_mut() {
                    way.earliest = way.earliest.max(problem.travel_time(tensor, host, way.device));
                }
            }
            if let Some(producer) = tensor.producer.filter(|_| tensor.is_output) {
                for way in self.ways[task_of[producer]].iter_mut() {
                    way.delivery = way.delivery.max(problem.travel_time(tensor, way.device, host));
                }
            }
        }
    }

    fn add_tails(&mut self) {
        for task in self.ops.ids().rev() {
            for position in 0..self.ways[task].len() {
                let way = &self.ways[task][position];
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

    pub fn len(&self) -> usize {
        self.ops.len()
    }

    pub fn unit(&self, task: Task) -> Unit {
        self.units.unit_of[self.ops[task][0]]
    }

    pub fn scope(&self, task: Task) -> ScopeId {
        self.units.problem.scope_of[self.ops[task][0]]
    }

    pub fn travel(&self, edge: &Edge, from: &Way, to: &Way) -> f64 {
        self.travel_between(edge, from.device, to.device)
    }

    pub fn travel_between(&self, edge: &Edge, from: DeviceId, to: DeviceId) -> f64 {
        let route = self.routes[from][to.index()];
        edge.frequency * route.latency + edge.bytes * route.per_byte
    }

    /// The travel, with the conversions at its ends as if they kept no device busy. That guides a search, but is no
    /// bound.
    pub fn delay(&self, edge: &Edge, from: &Way, to: &Way) -> f64 {
        let stays_converted = from.device == to.device && from.convert == to.convert;
        self.travel(edge, from, to) + if stays_converted { 0.0 } else { edge.elements * (from.convert + to.convert) }
    }

    pub fn path_bound(&self) -> f64 {
        let least =
            |ways: &[Way]| ways.iter().map(|way| way.earliest + way.launch + way.tail).fold(f64::INFINITY, f64::min);
        self.ways.entries().map(|(_, ways)| least(ways)).fold(0.0, f64::max)
    }
}

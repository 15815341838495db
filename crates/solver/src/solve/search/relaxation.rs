//! The problem with its limits replaced by multipliers, which leaves a factor graph whose minimum is a lower bound.

use opplace_arena::{Id, Lists};

use super::Context;
use super::limits::{Budget, Limits, Resource};
use super::node::Restriction;
use super::paths::{Entry, Flow, enters};
use crate::problem::{Choice, Choices, DeviceId, Problem, Timeline};
use crate::solve::ascent::Ascent;
use crate::solve::candidates::{Candidates, Label};
use crate::solve::cutting_planes::Plane;
use crate::solve::elimination::Elimination;
use crate::solve::factors::{FactorGraph, Variable};

/// Elimination is used up to this many table entries for each op, and this many for any graph. Past that, dual ascent
/// is quicker.
const ENTRIES_PER_OP: u64 = 2_000;
const ENTRIES_FOR_ANY: u64 = 500_000;
/// How many times dual ascent goes forwards and back in one solve, before its answer is rounded.
const ASCENT_PASSES: u64 = 3;
/// The work for each op of reading an answer off the tables and costing it.
const READING_WORK_PER_OP: u64 = 40;

/// The memory for each value of the tables, with its messages. Counting subgraphs adds a table and a list of its
/// entries.
const BYTES_PER_VALUE: usize = 24;
const BYTES_PER_COUNTED_VALUE: usize = 80;
/// The rounds keep their latest answers, and this many sets of flows.
const ROUND_BYTES_PER_OP: usize = 600;
const MULTIPLIER_COPIES: usize = 6;

/// What the relaxation charges in place of the limits.
#[derive(Clone)]
pub(crate) struct Multipliers {
    /// For a unit of each budget.
    pub budgets: Vec<f64>,
    /// For each counted target, the mix of paths along which its entries are counted.
    pub flows: Vec<Flow>,
}

impl Multipliers {
    /// Nothing is charged for the budgets, and the flows are even.
    pub(crate) fn none(limits: &Limits) -> Self {
        let flows = limits.counted.iter().map(|_| Flow::even(&limits.paths)).collect();
        Self { budgets: vec![0.0; limits.budgets.len()], flows }
    }

    pub(crate) fn bytes(limits: &Limits) -> usize {
        size_of::<f64>() * limits.counted.len() * limits.paths.sources.items().len()
    }
}

/// For each counted target, its flow on each edge.
pub(crate) type Amounts = Vec<Vec<f64>>;

/// The answer to the relaxation at some multipliers.
pub(crate) struct Iterate {
    pub choices: Choices,
    /// The ops, transfers and conversions. Infinite where rounding broke a rule.
    pub cost: f64,
    /// The bytes that the relaxation sees on each budget's device.
    bytes: Vec<f64>,
    /// For each counted target, the edges that enter it.
    pub entered: Vec<Vec<Entry>>,
}

enum Engine {
    Elimination(Elimination),
    Ascent(Ascent),
}

/// How the bytes on one budget's device depend on the choices. It is empty for a budget of subgraphs.
#[derive(Default)]
struct MemoryUse {
    /// The candidates that put bytes there, by position among all candidates, each with how many.
    candidates: Vec<(usize, f64)>,
    /// What is there whatever is chosen.
    certain: f64,
}

/// A value of the factor graph that stands for a path entering a target.
#[derive(Clone, Copy)]
struct EntryValue {
    position: usize,
    entry: Entry,
}

pub(crate) struct Relaxation<'a> {
    context: &'a Context<'a>,
    candidates: &'a Candidates,
    graph: FactorGraph,
    engine: Engine,
    /// For each budget.
    memory_uses: Vec<MemoryUse>,
    /// For each counted target.
    entry_values: Vec<Vec<EntryValue>>,
}

impl<'a> Relaxation<'a> {
    /// About how many values its tables will have: a pair of labels for each read of a tensor.
    pub(crate) fn values(problem: &Problem, candidates: &Candidates) -> usize {
        let sources = |id| problem.tensors[id].producer.map_or(1, |op| candidates[op].len());
        problem.readers.pairs().map(|(id, &reader)| sources(id) * candidates[reader].len()).sum()
    }

    /// About how much memory it takes to bound one node.
    pub(crate) fn bytes(context: &Context, candidates: &Candidates) -> usize {
        let limits = &context.limits;
        let per_value = if limits.counted.is_empty() { BYTES_PER_VALUE } else { BYTES_PER_COUNTED_VALUE };
        let for_rounds = if limits.is_empty() { 0 } else { ROUND_BYTES_PER_OP * context.problem.op_count() };
        per_value * Self::values(context.problem, candidates)
            + MULTIPLIER_COPIES * Multipliers::bytes(limits)
            + for_rounds
    }

    pub(crate) fn new(context: &'a Context<'a>, restriction: &'a Restriction) -> Self {
        let problem = context.problem;
        let candidates = &restriction.candidates;
        let mut graph = FactorGraph::new(problem, candidates);
        let entry_values = add_entry_tables(context, candidates, &mut graph);
        let max_entries = (ENTRIES_FOR_ANY + ENTRIES_PER_OP * problem.op_count() as u64).min(context.max_entries);
        let engine = match Elimination::new(&graph, max_entries) {
            Some(elimination) => Engine::Elimination(elimination),
            None => Engine::Ascent(Ascent::new(&graph, problem.op_count())),
        };
        let memory_use = |(budget, &reserved): (&Budget, &f64)| match budget.resource {
            Resource::Bytes => MemoryUse::new(problem, candidates, budget.device, reserved),
            Resource::Subgraphs => MemoryUse::default(),
        };
        let memory_uses = context.limits.budgets.iter().zip(&restriction.reserved).map(memory_use).collect();
        Self { context, candidates, graph, engine, memory_uses, entry_values }
    }

    /// Whether the graph is too wide to eliminate, so that a solve gives only a bound on the relaxation.
    pub(crate) fn is_wide(&self) -> bool {
        matches!(self.engine, Engine::Ascent(_))
    }

    /// Whether its tables only bound the cost of some tensor from below.
    pub(crate) fn is_loose(&self) -> bool {
        self.graph.is_loose
    }

    /// The work of one solve.
    pub(crate) fn work(&self) -> u64 {
        let solving = match &self.engine {
            Engine::Elimination(elimination) => elimination.entries,
            Engine::Ascent(ascent) => ASCENT_PASSES * ascent.entries,
        };
        solving + READING_WORK_PER_OP * self.context.problem.op_count() as u64
    }

    /// A lower bound, and the choices that reach it. `shake` gives a factor for the multiplier of each weight. Any but
    /// one finds other good choices, but voids the bound.
    pub(crate) fn solve(
        &mut self,
        multipliers: &[f64],
        amounts: &Amounts,
        shake: impl FnMut() -> f64,
    ) -> (f64, Iterate) {
        let refund = self.charge_for_bytes(multipliers, shake);
        self.charge_for_entries(multipliers, amounts);
        let mut least = 0.0;
        let labels = match &mut self.engine {
            Engine::Elimination(elimination) => {
                least = elimination.minimise(&mut self.graph.values);
                elimination.labels(&self.graph.values)
            }
            Engine::Ascent(ascent) => {
                ascent.load(&self.graph);
                for _ in 0..ASCENT_PASSES {
                    least = ascent.improve(&self.graph);
                }
                ascent.labels(&self.graph)
            }
        };
        (least - refund, self.iterate(&labels))
    }

    /// Adds each candidate's bytes to its cost, at their multiplier. Gives the refund for what all budgets allow.
    fn charge_for_bytes(&mut self, multipliers: &[f64], mut shake: impl FnMut() -> f64) -> f64 {
        let choices = self.candidates.0.items();
        let mut refund = 0.0;
        for ((memory, budget), multiplier) in self.memory_uses.iter().zip(&self.context.limits.budgets).zip(multipliers)
        {
            // The ops' own costs are the first tables, laid out as the candidates are.
            for &(position, bytes) in &memory.candidates {
                self.graph.values[position] = choices[position].cost + multiplier * bytes * shake();
            }
            refund += multiplier * (budget.limit - memory.certain);
        }
        refund
    }

    /// An entry costs a launch and the multiplier of the device's cap, for the share of the flow that is on its edge.
    fn charge_for_entries(&mut self, multipliers: &[f64], amounts: &Amounts) {
        let problem = self.context.problem;
        let limits = &self.context.limits;
        for ((values, &(device, _)), amounts) in self.entry_values.iter().zip(&limits.counted).zip(amounts) {
            let is_cap = |budget: &Budget| budget.device == device && budget.resource == Resource::Subgraphs;
            let for_cap = limits.budgets.iter().position(is_cap).map_or(0.0, |cap| multipliers[cap]);
            let launch = problem.machine.devices[device].launch;
            for &EntryValue { position, entry } in values {
                self.graph.values[position] = (launch * problem.frequency(entry.op) + for_cap) * amounts[entry.edge];
            }
        }
    }

    fn iterate(&self, labels: &[Label]) -> Iterate {
        let problem = self.context.problem;
        let limits = &self.context.limits;
        let choices = self.candidates.choices(labels);
        let mut is_chosen = vec![false; self.candidates.0.items().len()];
        for op in problem.ops() {
            is_chosen[self.candidates.0.range(op).start + usize::from(labels[op.index()])] = true;
        }
        let bytes = |memory: &MemoryUse| {
            let chosen = memory.candidates.iter().filter(|&&(position, _)| is_chosen[position]);
            chosen.map(|&(_, bytes)| bytes).sum::<f64>() + memory.certain
        };
        Iterate {
            cost: self.context.unlimited_cost(&choices),
            bytes: self.memory_uses.iter().map(bytes).collect(),
            entered: limits.counted.iter().map(|&target| limits.paths.entered(problem, &choices, target)).collect(),
            choices,
        }
    }

    /// How an iterate's relaxed cost depends on the budgets' multipliers, under the given flows.
    pub(crate) fn plane(&self, iterate: &Iterate, amounts: &Amounts) -> Plane {
        let problem = self.context.problem;
        let limits = &self.context.limits;
        let mut base = iterate.cost;
        let mut entries = problem.machine.per_device(0.0);
        for ((entered, amounts), &(device, _)) in iterate.entered.iter().zip(amounts).zip(&limits.counted) {
            for &Entry { edge, op } in entered {
                base += amounts[edge] * problem.frequency(op) * problem.machine.devices[device].launch;
                entries[device] += amounts[edge];
            }
        }
        let excess = limits.budgets.iter().zip(&iterate.bytes).map(|(budget, &bytes)| match budget.resource {
            Resource::Bytes => bytes - budget.limit,
            Resource::Subgraphs => entries[budget.device] - budget.limit,
        });
        Plane { base, excess: excess.collect() }
    }

    /// For each candidate, how much forcing it would raise the last solve's bound. Only elimination can tell.
    pub(crate) fn regrets(&self) -> Option<Lists<usize, f64>> {
        match &self.engine {
            Engine::Elimination(elimination) => Some(elimination.regrets(&self.graph.values)),
            Engine::Ascent(_) => None,
        }
    }
}

/// Adds a table of zeros for each edge on which a path could enter a counted target. Gives, for each of those targets,
/// the values that stand for entering it.
fn add_entry_tables(context: &Context, candidates: &Candidates, graph: &mut FactorGraph) -> Vec<Vec<EntryValue>> {
    let problem = context.problem;
    let limits = &context.limits;
    let mut values = vec![Vec::new(); limits.counted.len()];
    for (edge, (op, &source)) in limits.paths.sources.pairs().enumerate() {
        let before = source.or(problem.parent(op));
        let earlier_choices: Vec<Option<&Choice>> = match before {
            Some(before) => candidates[before].iter().map(Some).collect(),
            None => vec![None],
        };
        let start = graph.values.len();
        let mut position = start;
        let mut can_enter = false;
        for &earlier in &earlier_choices {
            for choice in &candidates[op] {
                if let Ok(target) = limits.counted.binary_search(&choice.target())
                    && enters(problem, source, earlier, choice)
                {
                    values[target].push(EntryValue { position, entry: Entry { edge, op } });
                    can_enter = true;
                }
                position += 1;
            }
        }
        if can_enter {
            let scope = before.into_iter().chain([op]).map(|each| Variable::new(each.index()));
            graph.add(scope, std::iter::repeat_n(0.0, position - start));
        }
    }
    values
}

impl MemoryUse {
    /// `reserved` is the bytes of activations that the node has taken to be on the device.
    fn new(problem: &Problem, candidates: &Candidates, device: DeviceId, reserved: f64) -> Self {
        let mut certain = reserved;
        if problem.machine.devices[device].counts_activations {
            // The ops that have only one candidate left give a lower bound on the peak.
            let firsts = problem.ops().map(|op| candidates[op][0]).collect();
            let peaks = Timeline::new(problem, problem.ops()).peaks(problem, &firsts, |op| candidates[op].len() == 1);
            certain = reserved.max(peaks[device]);
        }

        // A shared weight is certain once one of its readers is fixed to the device. Until then, those that may run
        // there each bear a part of it, which can only understate the total.
        let mut bytes = problem.own_weights.clone();
        for weight in &problem.shared_weights {
            let readers = weight.readers.iter().filter(|&&op| candidates.may_run(op, device));
            if readers.clone().any(|&op| candidates[op].iter().all(|choice| choice.device == device)) {
                certain += weight.bytes;
            } else {
                let part = weight.bytes / readers.clone().count() as f64;
                for &op in readers {
                    bytes[op] += part;
                }
            }
        }

        let mut users = Vec::new();
        for (position, (op, choice)) in candidates.0.pairs().enumerate() {
            if choice.device == device && bytes[op] > 0.0 {
                users.push((position, bytes[op]));
            }
        }
        Self { candidates: users, certain }
    }
}

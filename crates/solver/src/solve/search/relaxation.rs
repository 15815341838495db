//! The problem with its limits replaced by prices, which leaves a factor graph whose minimum is a lower bound.

use opplace_arena::{Id, Lists};

use super::Context;
use super::limits::{Budget, Resource};
use super::master::Plane;
use super::node::Part;
use super::paths::{Flow, enters};
use crate::problem::{Choices, OpIndex, Target, Timeline};
use crate::solve::ascent::Ascent;
use crate::solve::candidates::Candidates;
use crate::solve::elimination::Plan;
use crate::solve::factors::{FactorGraph, Variable};

/// Elimination is used up to this many table entries for each op, and this many for any graph.
const ENTRIES_PER_OP: u64 = 2_000;
const ENTRIES_FOR_ANY: u64 = 500_000;
/// Pairs of sweeps between two roundings of dual ascent.
const SWEEPS: u64 = 2;

#[derive(Clone)]
pub struct Prices {
    /// For a unit of each budget.
    pub budgets: Vec<f64>,
    /// For each counted target.
    pub flows: Vec<Flow>,
}

/// The answer to the relaxation at some prices.
pub struct Iterate {
    pub choices: Choices,
    /// The ops, transfers and conversions. Infinite where rounding broke a rule.
    pub cost: f64,
    /// The bytes that the relaxation sees on each budget's device.
    bytes: Vec<f64>,
    /// For each counted target, the edges that enter it.
    pub entered: Vec<Vec<(usize, OpIndex)>>,
}

enum Engine {
    Elimination(Plan),
    Ascent(Ascent),
}

pub struct Relaxation<'a> {
    context: &'a Context<'a>,
    candidates: &'a Candidates,
    graph: FactorGraph,
    engine: Engine,
    /// For each budget of bytes, the values that use it, with how much; and what is used in any case.
    weights: Vec<(Vec<(usize, f64)>, f64)>,
    /// For each counted target, the values that enter it, with the edge and its op.
    entries: Vec<Vec<(usize, usize, OpIndex)>>,
}

impl<'a> Relaxation<'a> {
    pub fn new(context: &'a Context<'a>, part: &'a Part) -> Self {
        let problem = context.problem;
        let limits = &context.limits;
        let candidates = &part.candidates;
        let mut graph = FactorGraph::new(problem, candidates);
        let mut entries = vec![Vec::new(); limits.counted.len()];
        for (edge, (op, &source)) in limits.paths.sources.pairs().enumerate() {
            let before = source.or(problem.parent(op));
            let earlier = before.map_or(vec![None], |before| candidates[before].iter().map(Some).collect());
            let start = graph.values.len();
            let mut is_used = false;
            for (offset, (earlier, choice)) in earlier
                .iter()
                .flat_map(|&earlier| candidates[op].iter().map(move |choice| (earlier, choice)))
                .enumerate()
            {
                if let Ok(target) = limits.counted.binary_search(&choice.target())
                    && enters(problem, choice.target(), source, earlier, choice)
                {
                    entries[target].push((start + offset, edge, op));
                    is_used = true;
                }
            }
            if is_used {
                let scope = before.into_iter().chain([op]).map(|each| Variable::new(each.index()));
                graph.add(scope, std::iter::repeat_n(0.0, earlier.len() * candidates[op].len()));
            }
        }
        let engine = match Plan::new(&graph, ENTRIES_FOR_ANY + ENTRIES_PER_OP * problem.op_count() as u64) {
            Some(plan) => Engine::Elimination(plan),
            None => Engine::Ascent(Ascent::new(&graph, problem.op_count())),
        };
        let mut relaxation = Self { context, candidates, graph, engine, weights: Vec::new(), entries };
        relaxation.weights = limits
            .budgets
            .iter()
            .zip(&part.reserved)
            .map(|(budget, &reserved)| relaxation.weights_on(budget, reserved))
            .collect();
        relaxation
    }

    /// A shared weight is certain once one of its readers is fixed to the device. Until then, those that may run
    /// there each bear a part of it, which can only understate the total.
    fn weights_on(&self, &Budget { device, resource, .. }: &Budget, reserved: f64) -> (Vec<(usize, f64)>, f64) {
        let problem = self.context.problem;
        let candidates = self.candidates;
        if resource != Resource::Bytes {
            return (Vec::new(), 0.0);
        }
        let mut bytes = problem.own_weights.clone();
        let mut certain = reserved;
        if problem.machine.devices[device].counts_activations {
            let firsts = problem.ops().map(|op| candidates[op][0]).collect();
            certain = reserved.max(
                Timeline::new(problem, problem.ops()).peaks(problem, &firsts, |op| candidates[op].len() == 1)[device],
            );
        }
        for weight in &problem.shared_weights {
            let may_run =
                weight.readers.iter().filter(|&&op| candidates[op].iter().any(|choice| choice.device == device));
            if may_run.clone().any(|&op| candidates[op].iter().all(|choice| choice.device == device)) {
                certain += weight.bytes;
            } else {
                let part = weight.bytes / may_run.clone().count() as f64;
                for &op in may_run {
                    bytes[op] += part;
                }
            }
        }
        // The ops' own costs are the first tables, laid out as the candidates are.
        let uses =
            candidates.0.pairs().enumerate().filter(|(_, (op, choice))| choice.device == device && bytes[*op] > 0.0);
        (uses.map(|(position, (op, _))| (position, bytes[op])).collect(), certain)
    }

    pub fn is_wide(&self) -> bool {
        matches!(self.engine, Engine::Ascent(_))
    }

    /// The work of one solve.
    pub fn work(&self) -> u64 {
        let solving = match &self.engine {
            Engine::Elimination(plan) => plan.entries,
            Engine::Ascent(ascent) => SWEEPS * ascent.entries,
        };
        solving + 40 * self.context.problem.op_count() as u64
    }

    /// What one more entry into a target costs in the scope of an op.
    fn entry_price(&self, target: Target, prices: &[f64]) -> impl Fn(OpIndex) -> f64 + use<'a> {
        let problem = self.context.problem;
        let budgets = &self.context.limits.budgets;
        let cap = budgets.iter().position(|budget| budget.device == target.0 && budget.resource == Resource::Subgraphs);
        let launch = problem.machine.devices[target.0].launch;
        let extra = cap.map_or(0.0, |cap| prices[cap]);
        move |op| launch * problem.frequency(op) + extra
    }

    /// A lower bound, and the choices that reach it. `amounts` are the flows' on each edge. `shake` scales the price
    /// of each weight, which finds other good choices but voids the bound.
    pub fn solve(&mut self, prices: &[f64], amounts: &[Vec<f64>], mut shake: impl FnMut() -> f64) -> (f64, Iterate) {
        let problem = self.context.problem;
        let limits = &self.context.limits;
        let costs = self.candidates.0.items();
        let mut refund = 0.0;
        for (((uses, certain), budget), price) in self.weights.iter().zip(&limits.budgets).zip(prices) {
            for &(position, bytes) in uses.iter() {
                self.graph.values[position] = costs[position].cost + price * bytes * shake()
            }
            refund += price * (budget.limit - certain);
        }
        for ((entries, &target), amounts) in self.entries.iter().zip(&limits.counted).zip(amounts) {
            let price = self.entry_price(target, prices);
            for &(position, edge, op) in entries.iter() {
                self.graph.values[position] = price(op) * amounts[edge];
            }
        }
        let (least, labels) = match &mut self.engine {
            Engine::Elimination(plan) => (plan.minimise(&mut self.graph.values), plan.labels(&self.graph.values)),
            Engine::Ascent(ascent) => {
                let bound = (0..SWEEPS).fold(0.0, |_, _| ascent.improve(&self.graph));
                (bound, ascent.labels(&self.graph))
            }
        };
        let choices = self.candidates.choices(&labels);
        let mut is_chosen = vec![false; self.candidates.0.items().len()];
        for op in problem.ops() {
            is_chosen[self.candidates.0.range(op).start + usize::from(labels[op.index()])] = true;
        }
        let bytes = self.weights.iter().map(|(uses, certain)| {
            uses.iter().filter(|each| is_chosen[each.0]).map(|each| each.1).sum::<f64>() + certain
        });
        let entered = limits.counted.iter().map(|&target| limits.paths.entered(problem, &choices, target)).collect();
        (
            least - refund,
            Iterate { cost: self.context.unlimited_cost(&choices), bytes: bytes.collect(), entered, choices },
        )
    }

    /// How an iterate's priced cost depends on the budgets' prices, under the given flows.
    pub fn plane(&self, iterate: &Iterate, amounts: &[Vec<f64>]) -> Plane {
        let problem = self.context.problem;
        let limits = &self.context.limits;
        let mut base = iterate.cost;
        let mut entries = problem.machine.per_device(0.0);
        for ((entered, amounts), &(device, _)) in iterate.entered.iter().zip(amounts).zip(&limits.counted) {
            for &(edge, op) in entered {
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

    /// For each candidate, how much forcing it would raise the last solve's bound.
    pub fn regrets(&self) -> Option<Lists<usize, f64>> {
        if let Engine::Elimination(plan) = &self.engine { Some(plan.regrets(&self.graph.values)) } else { None }
    }
}

//! What one device takes for each op of a model, and which of them it runs as one.

use opplace_arena::{Id, IdVec};
use opplace_solver::problem::OpIndex;
use serde::{Deserialize, Serialize};

use super::graph::Graph;
use crate::cost::fit::median;
use crate::formats::cost_model::MAX_FUSED_OPS;

/// A profiler adds at most so many microseconds to a kernel.
const MOST_PROFILING: f64 = 10.0;

/// Ops go by their numbers, so that this can be stored.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct OpTimes {
    /// For one inference. A kernel's time may be divided among its ops in any way. `None` for an op that was not
    /// measured.
    times: Vec<Option<f64>>,
    /// Each has its ops in order, and only the last one's results are read outside it.
    kernels: Vec<Vec<usize>>,
}

impl OpTimes {
    pub fn unmeasured(graph: &Graph) -> Self {
        Self { times: vec![None; graph.guesses.len()], kernels: Vec::new() }
    }

    /// For a device of which only the times of whole pieces will be known.
    pub fn guessed(graph: &Graph) -> Self {
        Self { times: graph.guesses.iter().copied().map(Some).collect(), kernels: Vec::new() }
    }

    /// The same kernels, with guesses for their times.
    pub fn with_guesses(self, graph: &Graph) -> Self {
        Self { kernels: self.kernels, ..Self::guessed(graph) }
    }

    /// Whether it could be of this graph. A stored one may have been damaged.
    pub fn suits(&self, graph: &Graph) -> bool {
        self.times.len() == graph.guesses.len()
            && self.times.iter().flatten().all(|time| *time >= 0.0)
            && self.kernels.iter().all(|ops| ops.len() > 1 && ops.iter().all(|&op| op < self.times.len()))
    }

    pub fn get(&self, op: OpIndex) -> Option<f64> {
        self.times[op.index()]
    }

    pub fn set(&mut self, op: OpIndex, time: Option<f64>) {
        self.times[op.index()] = time;
    }

    pub fn sum(&self, ops: impl IntoIterator<Item = OpIndex>) -> f64 {
        ops.into_iter().filter_map(|op| self.get(op)).sum()
    }

    pub fn total(&self) -> f64 {
        self.times.iter().flatten().sum()
    }

    pub fn kernels(&self) -> impl Iterator<Item = Vec<OpIndex>> {
        self.kernels.iter().map(|ops| ops.iter().copied().map(OpIndex::new).collect())
    }

    /// Adds a time to some ops, each by its share of their guesses.
    pub fn add(&mut self, graph: &Graph, ops: &[OpIndex], time: f64) {
        let whole: f64 = ops.iter().map(|&op| graph.guesses[op]).sum();
        for &op in ops {
            let share = if whole > 0.0 { graph.guesses[op] / whole } else { 0.0 };
            self.set(op, Some(self.get(op).unwrap_or(0.0) + share * time));
        }
    }

    /// Notes that a runtime runs some ops as one. If several of them are read elsewhere, each of those ends a kernel.
    pub fn fuse(&mut self, graph: &Graph, ops: &[OpIndex]) {
        let mut kernels: Vec<Vec<OpIndex>> = Vec::new();
        let mut sorted = ops.to_vec();
        sorted.sort_unstable();
        for &op in sorted.iter().rev() {
            let takes_it = |kernel: &&mut Vec<OpIndex>| {
                kernel.len() < MAX_FUSED_OPS && graph.wiring.feeds_only(op, |reader| kernel.contains(&reader))
            };
            match kernels.iter_mut().find(takes_it) {
                Some(kernel) => kernel.insert(0, op),
                None => kernels.push(vec![op]),
            }
        }
        for kernel in kernels.into_iter().filter(|kernel| kernel.len() > 1) {
            self.kernels.push(kernel.into_iter().map(Id::index).collect());
        }
    }

    /// Makes some ops take a time together, and keeps their ratios.
    pub fn rescale(&mut self, graph: &Graph, ops: &[OpIndex], time: f64) {
        let old = self.sum(ops.iter().copied());
        if old <= 0.0 {
            self.add(graph, ops, time);
            return;
        }
        for &op in ops {
            self.set(op, self.get(op).map(|own| own * time / old));
        }
    }

    /// Takes the same amount off each kernel, until they are down to a total or the quickest are down to nothing. That
    /// much of each was the profiler's own work.
    pub fn take_off_profiler(&mut self, graph: &Graph, total: f64) {
        let problem = graph.priced.problem();
        let mut groups = self.groups(graph);
        groups.retain(|ops| self.sum(ops.iter().copied()) > 0.0);
        let runs = |ops: &[OpIndex]| problem.frequency(ops[0]);
        let mut each_run: Vec<f64> = groups.iter().map(|ops| self.sum(ops.iter().copied()) / runs(ops)).collect();
        each_run.sort_by(f64::total_cmp);
        let Some(&quick) = each_run.get(each_run.len() / 10) else { return };
        let excess = (self.total() - total) / groups.iter().map(|ops| runs(ops)).sum::<f64>();
        let overhead = excess.clamp(0.0, quick.min(MOST_PROFILING));
        for ops in &groups {
            let time = self.sum(ops.iter().copied());
            self.rescale(graph, ops, (time - overhead * runs(ops)).max(0.0));
        }
    }

    /// The kernels, and each measured op that is in none.
    pub fn groups(&self, graph: &Graph) -> Vec<Vec<OpIndex>> {
        let mut groups: Vec<Vec<OpIndex>> = self.kernels().collect();
        let mut is_fused = IdVec::<OpIndex, bool>::filled(false, self.times.len());
        for &op in groups.iter().flatten() {
            is_fused[op] = true;
        }
        groups.extend(graph.guesses.ids().filter(|&op| !is_fused[op]).map(|op| vec![op]));
        groups.retain(|ops| ops.iter().all(|&op| self.get(op).is_some()));
        groups
    }

    /// Each op's median over several measurements with the same kernels. There must be one.
    pub fn median_of(all: &[Self]) -> Self {
        let of_op = |op: usize| {
            let mut times: Vec<f64> = all.iter().filter_map(|each| each.times[op]).collect();
            (!times.is_empty()).then(|| median(&mut times))
        };
        Self { times: (0..all[0].times.len()).map(of_op).collect(), kernels: all[0].kernels.clone() }
    }

    pub fn has_kernels_of(&self, other: &Self) -> bool {
        self.kernels == other.kernels
    }
}

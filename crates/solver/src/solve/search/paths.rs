//! Counts subgraphs along paths.
//!
//! A target needs as many subgraphs in a scope as the most times that one path enters it. So any mix of paths, which
//! is one unit of flow through the scope, gives a lower bound that is a sum over edges, and fits the factor graph.

use std::collections::VecDeque;

use opplace_arena::{Id, IdVec, Lists};

use crate::problem::{Choice, Choices, OpIndex, Problem, ScopeId, Target};

/// How many ops are searched for a longer path that implies an edge. Whole reachability sets would be quadratic.
const MAX_SEARCH: usize = 64;
/// No edge's share of the flow falls below this, so that the flow can come back to any path.
const LEAST_SHARE: f64 = 1e-6 * 1e-6;

/// An edge on which a path enters a target.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    /// Its position among all the edges.
    pub edge: usize,
    /// The op that it leads to.
    pub op: OpIndex,
}

/// The edges along which paths run.
#[derive(Default)]
pub(crate) struct Paths {
    /// The edges into each op, less those that a longer path implies. An op that starts a path has the one edge `None`.
    pub sources: Lists<OpIndex, Option<OpIndex>>,
    /// The ops that end a path.
    ends: Lists<ScopeId, OpIndex>,
}

/// Whether a path enters the target of `choice` on an edge from `source`. `before` is the choice of that source, or on
/// the edge that starts a path, that of the op whose body it is in.
pub(crate) fn enters(problem: &Problem, source: Option<OpIndex>, before: Option<&Choice>, choice: &Choice) -> bool {
    match source {
        Some(_) => before.is_some_and(|before| before.target() != choice.target()),
        // A body that an accelerator holds is part of its holder's subgraph.
        None => before.is_none_or(|parent| parent.device == problem.machine.host),
    }
}

impl Paths {
    pub(crate) fn new(problem: &Problem) -> Self {
        let mut reach = Reach::new(problem);
        let mut sources = Lists::default();
        let mut is_end = IdVec::<OpIndex, bool>::filled(true, problem.op_count());
        for op in problem.ops() {
            let direct = reach.direct_predecessors(op);
            for &before in &direct {
                is_end[before] = false;
            }
            if direct.is_empty() {
                sources.push([None]);
            } else {
                sources.push(direct.into_iter().map(Some));
            }
        }
        let ends = Lists::from_pairs(
            problem.scopes.len(),
            problem.ops().filter(|&op| is_end[op]).map(|op| (problem.scope_of[op], op)),
        );
        Self { sources, ends }
    }

    fn is_entered(problem: &Problem, choices: &Choices, target: Target, source: Option<OpIndex>, op: OpIndex) -> bool {
        if choices[op].target() != target {
            return false;
        }
        let before = source.or(problem.parent(op)).map(|before| &choices[before]);
        enters(problem, source, before, &choices[op])
    }

    /// The edges on which a path enters `target`.
    pub(crate) fn entered(&self, problem: &Problem, choices: &Choices, target: Target) -> Vec<Entry> {
        let mut entered = Vec::new();
        for (op, sources) in self.sources.entries() {
            for (edge, &source) in self.sources.range(op).zip(sources) {
                if Self::is_entered(problem, choices, target, source, op) {
                    entered.push(Entry { edge, op });
                }
            }
        }
        entered
    }

    /// For each scope, the most times that one path enters `target`, which is the fewest subgraphs that it can have.
    pub(crate) fn most_entries(&self, problem: &Problem, choices: &Choices, target: Target) -> IdVec<ScopeId, u32> {
        let mut entries = IdVec::<OpIndex, u32>::filled(0, problem.op_count());
        for (op, sources) in self.sources.entries() {
            let along = |&source: &Option<OpIndex>| {
                source.map_or(0, |before| entries[before])
                    + u32::from(Self::is_entered(problem, choices, target, source, op))
            };
            entries[op] = sources.iter().map(along).max().unwrap_or(0);
        }
        self.ends.entries().map(|(_, ends)| ends.iter().map(|&end| entries[end]).max().unwrap_or(0)).collect()
    }
}

/// One unit of flow through each scope, held as how it divides at each op when followed backwards from the ends.
#[derive(Clone)]
pub(crate) struct Flow {
    /// For each edge, its share of the flow into its op.
    edge_shares: Vec<f64>,
    /// For each end, its share of its scope's flow.
    end_shares: Vec<f64>,
}

impl Flow {
    /// The flow that divides equally wherever it can.
    pub(crate) fn even(paths: &Paths) -> Self {
        fn even<I: Id, T>(lists: &Lists<I, T>) -> Vec<f64> {
            lists.entries().flat_map(|(_, list)| std::iter::repeat_n(1.0 / list.len() as f64, list.len())).collect()
        }
        Self { edge_shares: even(&paths.sources), end_shares: even(&paths.ends) }
    }

    /// The flow on each edge.
    pub(crate) fn amounts(&self, paths: &Paths) -> Vec<f64> {
        let mut through = IdVec::<OpIndex, f64>::filled(0.0, paths.sources.len());
        for (&end, &share) in paths.ends.items().iter().zip(&self.end_shares) {
            through[end] = share;
        }
        let mut amounts = self.edge_shares.clone();
        for op in paths.sources.ids().rev() {
            for (edge, source) in paths.sources.range(op).zip(&paths.sources[op]) {
                amounts[edge] *= through[op];
                if let Some(before) = *source {
                    through[before] += amounts[edge];
                }
            }
        }
        amounts
    }

    /// Shifts flow towards the paths that take more of the `entered` edges, by multiplicative weights.
    pub(crate) fn follow(&mut self, paths: &Paths, entered: &[Entry], rate: f64) {
        let mut is_entered = vec![0.0; self.edge_shares.len()];
        for entry in entered {
            is_entered[entry.edge] = 1.0;
        }
        // The entries that the flow has met on average when it reaches each op.
        let mut met = IdVec::<OpIndex, f64>::filled(0.0, paths.sources.len());
        let mut gains = Vec::new();
        for (op, sources) in paths.sources.entries() {
            let edges = paths.sources.range(op);
            gains.clear();
            for (edge, source) in edges.clone().zip(sources) {
                gains.push(is_entered[edge] + source.map_or(0.0, |before| met[before]));
            }
            met[op] = reweigh(&mut self.edge_shares[edges], &gains, rate);
        }
        for (scope, ends) in paths.ends.entries() {
            gains.clear();
            gains.extend(ends.iter().map(|&end| met[end]));
            reweigh(&mut self.end_shares[paths.ends.range(scope)], &gains, rate);
        }
    }
}

/// Shrinks each share by how far its gain is below the best, and scales them back to a sum of one. Gives the mean gain
/// under the new shares.
fn reweigh(shares: &mut [f64], gains: &[f64], rate: f64) -> f64 {
    if let [only] = gains {
        return *only;
    }
    let best = gains.iter().copied().fold(0.0, f64::max);
    for (share, gain) in shares.iter_mut().zip(gains).filter(|(_, gain)| **gain < best) {
        *share = (*share * (rate * (gain - best)).exp()).max(LEAST_SHARE);
    }
    let total: f64 = shares.iter().sum();
    for share in shares.iter_mut() {
        *share /= total;
    }
    shares.iter().zip(gains).map(|(share, gain)| share * gain).sum()
}

/// Finds the edges that longer paths imply. Missing one costs only time.
struct Reach<'a> {
    problem: &'a Problem,
    /// The *spine* of a scope is one of its longest paths. For each op, this is the last op of the spine that leads to
    /// it. Most long edges are implied by a path along the spine, which this and the next table show without a search.
    last_before: IdVec<OpIndex, Option<OpIndex>>,
    /// The first op of the spine that each op leads to.
    first_after: IdVec<OpIndex, Option<OpIndex>>,
    /// The op whose search last reached each op.
    reached_by: IdVec<OpIndex, Option<OpIndex>>,
}

impl<'a> Reach<'a> {
    fn new(problem: &'a Problem) -> Self {
        let count = problem.op_count();
        let before = &problem.predecessors;
        let mut depth = IdVec::<OpIndex, u32>::filled(0, count);
        for op in problem.ops() {
            depth[op] = before[op].iter().map(|&each| depth[each] + 1).max().unwrap_or(0);
        }
        let mut deepest = IdVec::<ScopeId, Option<OpIndex>>::filled(None, problem.scopes.len());
        for op in problem.ops() {
            let known = &mut deepest[problem.scope_of[op]];
            if known.is_none_or(|known| depth[op] > depth[known]) {
                *known = Some(op);
            }
        }
        // An op on the spine stands for itself in both tables.
        let mut last_before = IdVec::filled(None, count);
        for &end in &deepest {
            for op in std::iter::successors(end, |&op| before[op].iter().copied().max_by_key(|&each| depth[each])) {
                last_before[op] = Some(op);
            }
        }
        let mut first_after = last_before.clone();
        for op in problem.ops() {
            for &each in &before[op] {
                last_before[op] = last_before[op].max(last_before[each]);
            }
        }
        for op in problem.ops().rev() {
            let Some(first) = first_after[op] else { continue };
            for &each in &before[op] {
                if first_after[each].is_none_or(|known| first < known) {
                    first_after[each] = Some(first);
                }
            }
        }
        Self { problem, last_before, first_after, reached_by: IdVec::filled(None, count) }
    }

    /// An op's predecessors, latest first, less those that are seen to lead to a later one.
    fn direct_predecessors(&mut self, op: OpIndex) -> Vec<OpIndex> {
        let mut latest_first = self.problem.predecessors[op].to_vec();
        latest_first.sort_unstable_by(|a, b| b.cmp(a));
        let Some(&earliest) = latest_first.last() else { return latest_first };
        // The last op of the spine that leads to a predecessor which is kept.
        let mut last_on_spine = None;
        let mut steps_left = MAX_SEARCH;
        latest_first.retain(|&before| {
            let leads_along_spine = self.first_after[before].is_some_and(|first| Some(first) <= last_on_spine);
            if leads_along_spine || self.reached_by[before] == Some(op) {
                return false;
            }
            last_on_spine = last_on_spine.max(self.last_before[before]);
            self.mark_ancestors(op, before, earliest, &mut steps_left);
            true
        });
        latest_first
    }

    /// Marks `start`, and the ops from `earliest` on that lead to it, as reached by `op`, the nearest first.
    fn mark_ancestors(&mut self, op: OpIndex, start: OpIndex, earliest: OpIndex, steps_left: &mut usize) {
        let mut pending = VecDeque::from([start]);
        self.reached_by[start] = Some(op);
        while *steps_left > 0
            && let Some(next) = pending.pop_front()
        {
            *steps_left -= 1;
            for &each in self.problem.predecessors[next].iter().take(MAX_SEARCH) {
                if each >= earliest && self.reached_by[each] != Some(op) {
                    self.reached_by[each] = Some(op);
                    pending.push_back(each);
                }
            }
        }
    }
}

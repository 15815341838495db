//! Counts subgraphs along paths.
//!
//! A target needs as many subgraphs in a scope as the most times that one path enters it. So any mix of paths, which
//! is one unit of flow through the scope, gives a lower bound that is a sum over edges, and fits the factor graph.

use opplace_arena::{Id, IdVec, Lists};

use crate::problem::{Choice, Choices, OpIndex, Problem, ScopeId, Target};

/// How many ops are searched for a longer path that implies an edge. Whole reachability sets would be quadratic.
const MAX_SEARCH: usize = 64;
/// Keeps every path within reach of the flow.
const LEAST_SHARE: f64 = 1e-6;

#[derive(Default)]
pub struct Paths {
    /// The edges into each op, less those that a longer path implies. An op that starts a path has the one edge `None`.
    pub sources: Lists<OpIndex, Option<OpIndex>>,
    /// The ops that end a path.
    ends: Lists<ScopeId, OpIndex>,
}

/// Whether a path enters `target` on an edge. Where it starts, `before` is the choice of the op that holds the scope.
pub fn enters(
    problem: &Problem,
    target: Target,
    source: Option<OpIndex>,
    before: Option<&Choice>,
    choice: &Choice,
) -> bool {
    choice.target() == target
        && match source {
            Some(_) => before.is_some_and(|before| before.target() != target),
            None => before.is_none_or(|parent| parent.device == problem.machine.host),
        }
}

impl Paths {
    pub fn new(problem: &Problem) -> Self {
        let mut reach = Reach::new(problem);
        let mut sources = Lists::default();
        let mut is_end = IdVec::<OpIndex, bool>::filled(true, problem.op_count());
        for op in problem.ops() {
            let direct = reach.direct_predecessors(op);
            for &before in direct.iter() {
                is_end[before] = false;
            }
            sources.push(direct.iter().copied().map(Some).chain(direct.is_empty().then_some(None)));
        }
        let ends = Lists::from_pairs(
            problem.scopes.len(),
            problem.ops().filter(|&op| is_end[op]).map(|op| (problem.scope_of[op], op)),
        );
        Self { sources, ends }
    }

    fn is_entered(problem: &Problem, choices: &Choices, target: Target, source: Option<OpIndex>, op: OpIndex) -> bool {
        choices[op].target() == target
            && enters(
                problem,
                target,
                source,
                source.or(problem.parent(op)).map(|before| &choices[before]),
                &choices[op],
            )
    }

    /// The edges on which a path enters `target`, by position, each with its op.
    pub fn entered(&self, problem: &Problem, choices: &Choices, target: Target) -> Vec<(usize, OpIndex)> {
        let edges = self.sources.pairs().enumerate();
        edges
            .filter(|&(_, (op, &source))| Self::is_entered(problem, choices, target, source, op))
            .map(|(edge, (op, _))| (edge, op))
            .collect()
    }

    pub fn most_entries(&self, problem: &Problem, choices: &Choices, target: Target) -> IdVec<ScopeId, u32> {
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
pub struct Flow {
    /// For each edge, its share of the flow into its op.
    edge_shares: Vec<f64>,
    /// For each end, its share of its scope's flow.
    end_shares: Vec<f64>,
}

impl Flow {
    pub fn even(paths: &Paths) -> Self {
        fn even<I: Id, T>(lists: &Lists<I, T>) -> Vec<f64> {
            lists.entries().flat_map(|(_, list)| std::iter::repeat_n(1.0 / list.len() as f64, list.len())).collect()
        }
        Self { edge_shares: even(&paths.sources), end_shares: even(&paths.ends) }
    }

    /// The flow on each edge.
    pub fn amounts(&self, paths: &Paths) -> Vec<f64> {
        let mut through = IdVec::<OpIndex, f64>::filled(0.0, paths.sources.len());
        for (&end, &share) in paths.ends.items().iter().zip(&self.end_shares) {
            through[end] = share;
        }
        let mut amounts = self.edge_shares.clone();
        for op in paths.sources.ids().rev() {
            for (edge, source) in paths.sources.range(op).zip(&paths.sources[op]) {
                amounts[edge] *= through[op];
                for &before in source.iter() {
                    through[before] += amounts[edge];
                }
            }
        }
        amounts
    }

    /// Shifts flow towards the paths that take more of the `entered` edges, by multiplicative weights.
    pub fn follow(&mut self, paths: &Paths, entered: &[(usize, OpIndex)], rate: f64) {
        let mut is_entered = vec![0.0; self.edge_shares.len()];
        for &(edge, _) in entered.iter() {
            is_entered[edge] = 1.0;
        }
        // The entries that the flow has met on average when it reaches each op.
        let mut met = IdVec::<OpIndex, f64>::filled(0.0, paths.sources.len());
        let mut gains = Vec::new();
        for (op, sources) in paths.sources.entries() {
            let edges = paths.sources.range(op);
            gains.clear();
            gains.extend(
                edges
                    .clone()
                    .zip(sources)
                    .map(|(edge, source)| is_entered[edge] + source.map_or(0.0, |before| met[before])),
            );
            met[op] = reweigh(&mut self.edge_shares[edges], &gains, rate);
        }
        for (scope, ends) in paths.ends.entries() {
            gains.clear();
            gains.extend(ends.iter().map(|&end| met[end]));
            reweigh(&mut self.end_shares[paths.ends.range(scope)], &gains, rate);
        }
    }
}

/// Gives the mean gain under the new shares.
fn reweigh(shares: &mut [f64], gains: &[f64], rate: f64) -> f64 {
    if let [only] = gains {
        return *only;
    }
    let best = gains.iter().copied().fold(0.0, f64::max);
    for (share, gain) in shares.iter_mut().zip(gains).filter(|(_, gain)| **gain < best) {
        *share = (*share * (rate * (gain - best)).exp()).max(LEAST_SHARE * LEAST_SHARE);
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
    /// Along one longest path, the last op that leads to each op and the first that it leads to. Long edges pass it.
    last_before: IdVec<OpIndex, Option<OpIndex>>,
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
            *known = known.filter(|&known| depth[known] >= depth[op]).or(Some(op));
        }
        let mut last_before = IdVec::filled(None, count);
        for &end in deepest.iter() {
            for op in std::iter::successors(end, |&op| before[op].iter().copied().max_by_key(|&each| depth[each])) {
                last_before[op] = Some(op);
            }
        }
        let mut first_after = last_before.clone();
        for op in problem.ops() {
            last_before[op] = before[op].iter().map(|&each| last_before[each]).fold(last_before[op], Option::max)
        }
        for (op, &each) in before.entries().rev().flat_map(|(op, list)| list.iter().map(move |each| (op, each))) {
            first_after[each] = [first_after[each], first_after[op]].into_iter().flatten().min();
        }
        Self { problem, last_before, first_after, reached_by: IdVec::filled(None, count) }
    }

    fn direct_predecessors(&mut self, op: OpIndex) -> Vec<OpIndex> {
        let mut latest_first = self.problem.predecessors[op].to_vec();
        latest_first.sort_unstable_by(|a, b| b.cmp(a));
        let Some(&earliest) = latest_first.last() else { return latest_first };
        let mut passed = None;
        let mut budget = MAX_SEARCH;
        latest_first.retain(|&before| {
            if self.reached_by[before] == Some(op)
                || self.first_after[before].is_some_and(|first| Some(first) <= passed)
            {
                return false;
            }
            passed = passed.max(self.last_before[before]);
            let mut pending = std::collections::VecDeque::from([before]);
            self.reached_by[before] = Some(op);
            while let Some(next) = pending.pop_front().filter(|_| budget > 0) {
                budget -= 1;
                for &each in self.problem.predecessors[next].iter().take(MAX_SEARCH).filter(|&&each| each >= earliest) {
                    if self.reached_by[each].replace(op) != Some(op) {
                        pending.push_back(each);
                    }
                }
            }
            true
        });
        latest_first
    }
}

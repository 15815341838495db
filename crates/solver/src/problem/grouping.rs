//! Gathers ops into groups that never wait for each other in a cycle.
//!
//! This is typed fusion. For one set of like ops, count for each group the most times that a path to it enters the
//! set. Like groups with equal counts can merge, and no others can: a path between them leaves the set and returns.
//! So one pass gives that set its fewest groups, and later passes never make its groups mergeable again.

use opplace_arena::{Id, IdVec, Lists};

use super::{OpIndex, ScopeId};

#[derive(Clone, Debug)]
pub struct Grouping {
    /// Scope by scope, in an order in which the ops can run, with each group's ops together.
    order: Vec<OpIndex>,
    group_of: IdVec<OpIndex, u32>,
}

impl Grouping {
    /// Each op alone.
    pub fn singletons(scope_of: &IdVec<OpIndex, ScopeId>) -> Self {
        Self::from_ranks(scope_of, Id::index)
    }

    /// Ops of one scope and rank form a group. No op may rank below a predecessor.
    pub fn from_ranks(scope_of: &IdVec<OpIndex, ScopeId>, rank: impl Fn(OpIndex) -> usize) -> Self {
        let mut grouping = Self { order: scope_of.ids().collect(), group_of: IdVec::filled(0, scope_of.len()) };
        grouping.order.sort_by_key(|&op| (scope_of[op], rank(op)));
        grouping.regroup(|op, _| (scope_of[op], rank(op)));
        grouping
    }

    /// Makes a group of each run of ops with equal keys.
    fn regroup<K: PartialEq>(&mut self, key: impl Fn(OpIndex, u32) -> K) {
        let mut previous = None;
        let mut count = 0;
        for &op in &self.order {
            let key = Some(key(op, self.group_of[op]));
            count += u32::from(key != previous);
            self.group_of[op] = count - 1;
            previous = key;
        }
    }

    pub fn groups(&self) -> impl Iterator<Item = &[OpIndex]> {
        self.order.chunk_by(|&a, &b| self.group_of[a] == self.group_of[b])
    }

    /// Merges the groups of the ops that are `alike` as far as can be. Each op joins the earliest group that it can.
    pub fn merge(
        &mut self,
        predecessors: &Lists<OpIndex, OpIndex>,
        scope_of: &IdVec<OpIndex, ScopeId>,
        alike: impl Fn(OpIndex) -> bool,
    ) {
        // Odd stages are the merged groups, and even ones hold what runs between them.
        let mut stage = IdVec::<OpIndex, u32>::filled(0, self.order.len());
        let mut last = 0;
        let mut first = 0;
        let mut scope = None;
        for group in self.groups() {
            if scope.replace(scope_of[group[0]]) != Some(scope_of[group[0]]) {
                first = last + 2 - last % 2;
            }
            let earliest =
                group.iter().flat_map(|&op| &predecessors[op]).map(|&before| stage[before]).fold(first, u32::max);
            let own = earliest + u32::from((earliest % 2 == 1) != alike(group[0]));
            for &op in group.iter() {
                stage[op] = own;
            }
            last = last.max(own);
        }
        let by_stage = Lists::from_pairs(last as usize + 1, self.order.iter().map(|&op| (stage[op] as usize, op)));
        self.order.copy_from_slice(by_stage.items());
        self.regroup(|op, group| (stage[op], stage[op].is_multiple_of(2).then_some(group)));
    }
}

/// Groups ops in one scan, as TAC does: each joins the latest group of its key, unless that would close a cycle or
/// `may_follow` refuses it after that group's last op. An op without a key stays out. Gives each key's groups.
pub fn first_fit(
    predecessors: &Lists<OpIndex, OpIndex>,
    key_of: &IdVec<OpIndex, Option<usize>>,
    may_follow: impl Fn(OpIndex, OpIndex) -> bool,
) -> Vec<Vec<Vec<OpIndex>>> {
    let keys = key_of.iter().flatten().max().map_or(0, |last| last + 1);
    let mut groups: Vec<Vec<Vec<OpIndex>>> = vec![Vec::new(); keys];
    // A key's groups run in order, so what something waits for is a count of groups for each key.
    let mut group_waits: Vec<Vec<Vec<usize>>> = vec![Vec::new(); keys];
    let mut waits = IdVec::<OpIndex, Vec<usize>>::default();
    let raise = |counts: &mut [usize], more: &[usize]| {
        counts
            .iter_mut()
            .zip(more)
            .fold(false, |raised, (count, &more)| std::mem::replace(count, more.max(*count)) < more || raised)
    };
    for (op, &key) in key_of.entries() {
        let is_in_latest = |before: OpIndex| {
            key.is_some_and(|key| key_of[before] == Some(key) && waits[before][key] == groups[key].len())
        };
        let mut own = vec![0; keys];
        for &before in predecessors[op].iter().filter(|&&before| !is_in_latest(before)) {
            raise(&mut own, &waits[before]);
        }
        // A group may have come to wait for more since one of its ops was read.
        while (0..keys).any(|key| own[key].checked_sub(1).is_some_and(|last| raise(&mut own, &group_waits[key][last])))
        {
        }
        if let Some(key) = key {
            let last = groups[key].last().and_then(|group| group.last());
            if own[key] == groups[key].len() || last.is_some_and(|&last| !may_follow(op, last)) {
                groups[key].push(Vec::new());
                let inherited = group_waits[key].last().cloned().unwrap_or(vec![0; keys]);
                group_waits[key].push(inherited);
            }
            own[key] = groups[key].len();
            groups[key][own[key] - 1].push(op);
            raise(&mut group_waits[key][own[key] - 1], &own);
        }
        waits.push(own);
    }
    groups
}

#[cfg(test)]
mod tests {
    use petgraph::algo::is_cyclic_directed;
    use petgraph::graph::DiGraph;

    use super::*;

    /// Tries each op in its key's latest group, and looks for a cycle among all the groups so far.
    fn naive_first_fit(edges: &[(usize, usize)], keys: &[Option<usize>]) -> Vec<usize> {
        let mut leaders: Vec<usize> = Vec::new();
        for (op, key) in keys.iter().enumerate() {
            let latest = (0..op).rfind(|&other| key.is_some() && keys[other] == *key);
            leaders.push(latest.map_or(op, |other| leaders[other]));
            let seen = edges.iter().filter(|edge| edge.1 <= op).map(|&(a, b)| (leaders[a] as u32, leaders[b] as u32));
            if is_cyclic_directed(&DiGraph::<(), ()>::from_edges(seen.filter(|(a, b)| a != b))) {
                leaders[op] = op;
            }
        }
        leaders
    }

    #[test]
    fn first_fit_equals_trying_each_op() {
        for seed in opplace_arena::seeds(1000) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let keys: Vec<Option<usize>> =
                (0..12).map(|op| if op < 3 { Some(op) } else { rng.usize(..4).checked_sub(1) }).collect();
            let edges: Vec<(usize, usize)> =
                (0..12).flat_map(|b| (0..b).map(move |a| (a, b))).filter(|_| rng.f64() < 0.2).collect();
            let predecessors = Lists::from_pairs(12, edges.iter().map(|&(a, b)| (OpIndex::new(b), OpIndex::new(a))));
            let mut leaders: Vec<usize> = (0..12).collect();
            for group in first_fit(&predecessors, &keys.iter().copied().collect(), |_, _| true).iter().flatten() {
                for op in group.iter() {
                    leaders[op.index()] = group[0].index();
                }
            }
            assert_eq!(leaders, naive_first_fit(&edges, &keys), "seed {seed}");
        }
    }
}

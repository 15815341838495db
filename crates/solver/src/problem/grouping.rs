//! Gathers ops into groups that never wait for each other in a cycle.
//!
//! This is typed fusion. For one set of like ops, count for each group the most times that a path to it enters the
//! set. Like groups with equal counts can merge, and no others can: a path between them leaves the set and returns.
//! So one pass gives that set its fewest groups, and later passes never make its groups mergeable again.

use opplace_arena::{Id, IdVec, Lists};

use super::{OpIndex, ScopeId};

/// A division of the ops into groups, each of which can become a subgraph.
#[derive(Clone, Debug)]
pub(crate) struct Grouping {
    /// Scope by scope, in an order in which the ops can run, with each group's ops together.
    order: Vec<OpIndex>,
    group_of: IdVec<OpIndex, u32>,
}

impl Grouping {
    /// Each op alone.
    pub(crate) fn singletons(scope_of: &IdVec<OpIndex, ScopeId>) -> Self {
        Self::from_ranks(scope_of, Id::index)
    }

    /// Ops of one scope and rank form a group. No op may rank below a predecessor.
    pub(crate) fn from_ranks(scope_of: &IdVec<OpIndex, ScopeId>, rank: impl Fn(OpIndex) -> usize) -> Self {
        let mut grouping = Self { order: scope_of.ids().collect(), group_of: IdVec::filled(0, scope_of.len()) };
        grouping.order.sort_by_key(|&op| (scope_of[op], rank(op)));
        grouping.regroup(|op, _| (scope_of[op], rank(op)));
        grouping
    }

    /// Makes a group of each run of ops with equal keys. `key` is given an op and its group so far.
    fn regroup<K: PartialEq>(&mut self, key: impl Fn(OpIndex, u32) -> K) {
        let mut previous = None;
        let mut count = 0;
        for &op in &self.order {
            let key = Some(key(op, self.group_of[op]));
            if key != previous {
                count += 1;
                previous = key;
            }
            self.group_of[op] = count - 1;
        }
    }

    /// The ops of each group, scope by scope, in an order in which the groups can run.
    pub(crate) fn groups(&self) -> impl Iterator<Item = &[OpIndex]> {
        self.order.chunk_by(|&a, &b| self.group_of[a] == self.group_of[b])
    }

    /// Merges the groups of the ops that are `alike` as far as can be. Each op joins the earliest group that it can.
    pub(crate) fn merge(
        &mut self,
        predecessors: &Lists<OpIndex, OpIndex>,
        scope_of: &IdVec<OpIndex, ScopeId>,
        alike: impl Fn(OpIndex) -> bool,
    ) {
        // Each group gets a turn. An odd turn is one merged group, and an even turn holds what runs between two such.
        let mut turns = IdVec::<OpIndex, u32>::filled(0, self.order.len());
        let mut last_turn = 0;
        let mut scope = None;
        let mut first_of_scope = 0;
        for group in self.groups() {
            if scope != Some(scope_of[group[0]]) {
                scope = Some(scope_of[group[0]]);
                // A scope starts at the next even turn, so that no two scopes share one.
                first_of_scope = last_turn + 2 - last_turn % 2;
            }
            let mut turn = first_of_scope;
            for &op in group {
                for &before in &predecessors[op] {
                    turn = turn.max(turns[before]);
                }
            }
            if (turn % 2 == 1) != alike(group[0]) {
                turn += 1;
            }
            for &op in group {
                turns[op] = turn;
            }
            last_turn = last_turn.max(turn);
        }
        let by_turn = Lists::from_pairs(last_turn as usize + 1, self.order.iter().map(|&op| (turns[op] as usize, op)));
        self.order.copy_from_slice(by_turn.items());
        // The groups of an even turn stay as they were.
        self.regroup(|op, group| (turns[op], if turns[op].is_multiple_of(2) { Some(group) } else { None }));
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
    let mut group_waits: Vec<Vec<Waits>> = vec![Vec::new(); keys];
    let mut op_waits = IdVec::<OpIndex, Waits>::default();
    for (op, &key) in key_of.entries() {
        let is_in_latest_group = |before: OpIndex| {
            key.is_some_and(|key| key_of[before] == Some(key) && op_waits[before][key] == groups[key].len())
        };
        let mut waits = vec![0; keys];
        for &before in &predecessors[op] {
            if !is_in_latest_group(before) {
                raise(&mut waits, &op_waits[before]);
            }
        }
        add_indirect_waits(&mut waits, &group_waits);

        if let Some(key) = key {
            // An op that waits for the latest group by way of another cannot join it. The test holds too for a key's
            // first op.
            let waits_for_latest = waits[key] == groups[key].len();
            let last_op = groups[key].last().and_then(|group| group.last());
            if waits_for_latest || last_op.is_some_and(|&last| !may_follow(op, last)) {
                groups[key].push(Vec::new());
                let inherited = group_waits[key].last().cloned().unwrap_or(vec![0; keys]);
                group_waits[key].push(inherited);
            }
            let latest = groups[key].len() - 1;
            waits[key] = latest + 1;
            groups[key][latest].push(op);
            raise(&mut group_waits[key][latest], &waits);
        }
        op_waits.push(waits);
    }
    groups
}

/// What an op or a group waits for, its own group included. A key's groups run in order, so this is a count of groups
/// for each key.
type Waits = Vec<usize>;

/// Makes `waits` cover all that `more` does, and says whether that changed it.
fn raise(waits: &mut [usize], more: &[usize]) -> bool {
    let mut has_changed = false;
    for (count, &more) in waits.iter_mut().zip(more) {
        if more > *count {
            *count = more;
            has_changed = true;
        }
    }
    has_changed
}

/// Adds all that the awaited groups wait for. A group may have come to wait for more since one of its ops was read.
fn add_indirect_waits(waits: &mut [usize], group_waits: &[Vec<Waits>]) {
    let mut has_changed = true;
    while has_changed {
        has_changed = false;
        for (key, groups) in group_waits.iter().enumerate() {
            if let Some(latest) = waits[key].checked_sub(1) {
                has_changed |= raise(waits, &groups[latest]);
            }
        }
    }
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

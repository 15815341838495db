//! The units that stages are made of: ties, and all that lies on a cycle through them.

use fastrand::Rng;
use opplace_arena::{Id, IdVec, Lists};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::problem::{OpIndex, Problem};
use crate::solve::candidates::{Candidates, ties};
use crate::solve::spread::{Unit, Units};

/// The units are numbered so that each follows those before it.
pub struct Blocks<'a> {
    pub units: Units<'a>,
    /// The units that may be in no later stage than each.
    pub before: Lists<Unit, Unit>,
}

impl<'a> Blocks<'a> {
    pub fn new(problem: &'a Problem, candidates: &'a Candidates) -> Self {
        let mut edges = problem.stage_edges();
        let ties = ties(problem);
        let mut joined: Vec<_> = ties.iter().flat_map(|tie| tie.array_windows().map(|&[a, b]| (a, b))).collect();
        joined.extend(problem.ops().filter_map(|op| Some((problem.parent(op)?, op))));
        // Taking in leaves can make new ones, but seldom for long.
        for round in 0.. {
            edges.extend(joined.iter().flat_map(|&(a, b)| [(a, b), (b, a)]));
            let blocks = Self::of_cycles(problem, candidates, &edges);
            joined = blocks.idle_leaves();
            if joined.is_empty() || round == 8 {
                return blocks;
            }
        }
        unreachable!("the last round returns")
    }

    fn of_cycles(problem: &'a Problem, candidates: &'a Candidates, edges: &[(OpIndex, OpIndex)]) -> Self {
        let mut graph = DiGraph::<(), ()>::with_capacity(problem.op_count(), edges.len());
        for _ in problem.ops() {
            _ = graph.add_node(());
        }
        graph.extend_with_edges(edges.iter().map(|&(a, b)| (NodeIndex::new(a.index()), NodeIndex::new(b.index()))));
        let mut cycles = kosaraju_scc(&graph);
        cycles.sort_by_cached_key(|ops| ops.iter().min().copied());
        let number = |order: &mut dyn Iterator<Item = usize>| {
            let mut unit_of = IdVec::<OpIndex, Unit>::filled(Unit::default(), problem.op_count());
            for (rank, cycle) in order.enumerate() {
                for op in cycles[cycle].iter() {
                    unit_of[OpIndex::new(op.index())] = Unit::new(rank);
                }
            }
            let mut pairs: Vec<_> =
                edges.iter().map(|&(a, b)| (unit_of[b], unit_of[a])).filter(|(a, b)| a != b).collect();
            pairs.sort_unstable();
            pairs.dedup();
            (unit_of, Lists::from_pairs(cycles.len(), pairs.into_iter()))
        };
        let order = depth_first(&number(&mut (0..cycles.len())).1, None);
        let (unit_of, before) = number(&mut order.into_iter().map(Id::index));
        Self { units: Units::new(problem, candidates, unit_of), before }
    }

    /// Pairs of ops that join each idle leaf to its one neighbour. That loses nothing, and a leaf can double the
    /// ideals.
    fn idle_leaves(&self) -> Vec<(OpIndex, OpIndex)> {
        let units = &self.units;
        let problem = self.units.problem;
        let mut some_op = IdVec::<Unit, OpIndex>::filled(OpIndex::default(), units.len());
        for (op, &unit) in units.unit_of.entries() {
            some_op[unit] = op;
        }
        let neighbours = Lists::from_pairs(units.len(), self.before.pairs().flat_map(|(a, &b)| [(a, b), (b, a)]));
        let can_overflow = units.can_overflow();
        let is_idle = |leaf: Unit, other: Unit| {
            let is_free = problem
                .machine
                .devices
                .ids()
                .all(|id| units.time(leaf, id) == 0.0 || units.time(other, id).is_infinite());
            let follows = |&net| {
                units.nets[net].source == Some(other)
                    || !units.nets[net].touches_host() && units.ends[net].iter().all(|end| [leaf, other].contains(end))
            };
            is_free && (units.weights[leaf] == 0.0 || !can_overflow) && units.nets_of[leaf].iter().all(follows)
        };
        let leaves = neighbours
            .entries()
            .filter(|&(leaf, others)| units.is_exact && matches!(*others, [other] if is_idle(leaf, other)));
        leaves.map(|(leaf, others)| (some_op[leaf], some_op[others[0]])).collect()
    }
}

/// An order in which each unit comes soon after those before it, so that a prefix cuts few tensors.
pub fn depth_first(before: &Lists<Unit, Unit>, mut shuffle: Option<&mut Rng>) -> Vec<Unit> {
    let mut is_seen = IdVec::filled(false, before.len());
    let mut is_last = IdVec::filled(true, before.len());
    for &unit in before.items().iter() {
        is_last[unit] = false;
    }
    let mut pending: Vec<(Unit, bool)> =
        before.ids().rev().filter(|&unit| is_last[unit]).map(|unit| (unit, false)).collect();
    let mut order = Vec::with_capacity(before.len());
    while let Some((unit, is_ready)) = pending.pop() {
        if is_ready {
            order.push(unit);
        } else if !std::mem::replace(&mut is_seen[unit], true) {
            pending.push((unit, true));
            let first = pending.len();
            pending.extend(before[unit].iter().rev().map(|&earlier| (earlier, false)));
            for rng in shuffle.iter_mut() {
                rng.shuffle(&mut pending[first..]);
            }
            // A unit that reads nothing belongs just before its reader.
            pending[first..].sort_by_key(|&(earlier, _)| !before[earlier].is_empty());
        }
    }
    order
}

//! Shares the ops of a pooled device among its twins, parting as few tensors from their readers as it can.

use std::collections::VecDeque;

use opplace_arena::{Id, IdVec, Lists};
use petgraph::unionfind::UnionFind;

use super::context::Context;
use super::recombine::MAX_JOINING_READERS;
use crate::problem::{Choices, DeviceId, OpIndex, Placement};

/// For each of a pool's ops, the twin that gets it.
type Packing = Vec<usize>;

/// The ways to pack a pool. Where one fails, the next is tried.
const WAYS: [fn(&Pool) -> Option<Packing>; 3] =
    [|pool| pool.in_stretches(), |pool| pool.by_parts(), |pool| pool.by_subgraphs()];

/// Choices to try, one for each way to pack that works. They may still break a limit.
pub(crate) fn pack(context: &Context, pooled: &Placement, pools: &[Vec<DeviceId>]) -> Vec<Choices> {
    let pools: Vec<Pool> = pools.iter().map(|twins| Pool::new(context, pooled, twins)).collect();
    let packed = |first_way: usize| {
        let mut choices = pooled.choices.clone();
        for pool in &pools {
            let packing = WAYS[first_way..].iter().find_map(|way| way(pool))?;
            for (&op, twin) in pool.ops.iter().zip(packing) {
                choices[op].device = pool.twins[twin];
            }
        }
        Some(choices)
    };
    (0..WAYS.len()).filter_map(packed).collect()
}

/// The ops that a pooled device has been given. A *place* is a position among them.
struct Pool<'a> {
    pooled: &'a Placement,
    ops: Vec<OpIndex>,
    twins: &'a [DeviceId],
    /// The bytes of weights that one twin can hold, and the subgraphs that it may have.
    room: f64,
    cap: Option<usize>,
    /// The weights of each place. A shared weight counts for each reader, which errs on the safe side.
    bytes: Vec<f64>,
    bonds: Vec<Bond>,
}

/// Two or more places that are better kept together.
struct Bond {
    places: Vec<usize>,
    /// What parting them costs. Infinite where that is illegal.
    cost: f64,
}

/// The best way to give the places before some end to some number of twins.
#[derive(Clone, Copy)]
struct Prefix {
    cost: f64,
    /// Where the last twin's stretch starts.
    start: usize,
}

/// What one twin has been given.
#[derive(Clone, Copy, Default)]
struct Bin {
    bytes: f64,
    groups: usize,
}

/// The bonds among `ops`, which are on the first of `twins`.
fn bonds(context: &Context, ops: &[OpIndex], twins: &[DeviceId]) -> Vec<Bond> {
    let problem = context.problem;
    let mut place_of = IdVec::filled(None, problem.op_count());
    for (place, &op) in ops.iter().enumerate() {
        place_of[op] = Some(place);
    }
    let mut bonds = Vec::new();
    let mut bind = |ops: &mut dyn Iterator<Item = OpIndex>, cost: f64| {
        let places: Vec<usize> = ops.filter_map(|op| place_of[op]).collect();
        if places.len() > 1 {
            bonds.push(Bond { places, cost });
        }
    };
    for (id, tensor) in problem.tensors.entries() {
        if problem.readers[id].len() <= MAX_JOINING_READERS {
            bind(&mut problem.ends_of(id), problem.travel_time(tensor, twins[0], twins[1]));
        }
    }
    for tie in &context.ties {
        bind(&mut tie.iter().copied(), f64::INFINITY);
    }
    for &op in ops {
        if let Some(parent) = problem.parent(op) {
            bind(&mut [op, parent].into_iter(), f64::INFINITY);
        }
    }
    bonds
}

impl<'a> Pool<'a> {
    fn new(context: &Context, pooled: &'a Placement, twins: &'a [DeviceId]) -> Self {
        let problem = context.problem;
        let device = &problem.machine.devices[twins[0]];
        let ops: Vec<OpIndex> = problem.ops().filter(|&op| pooled.choices[op].device == twins[0]).collect();
        let weights = problem.weights_read();
        let bytes: Vec<f64> = ops.iter().map(|&op| weights[op]).collect();
        let total: f64 = bytes.iter().sum();
        let activations = if device.counts_activations { pooled.peak_activations(problem)[twins[0]] } else { 0.0 };
        let mut room = device.memory.map_or(f64::INFINITY, |memory| memory - activations);
        if device.spill.is_some() && total > room * twins.len() as f64 {
            // All will spill, and then only an even share matters. The largest op is the slack that makes it fit.
            room = total / twins.len() as f64 + bytes.iter().copied().fold(0.0, f64::max);
        }
        Self { pooled, bonds: bonds(context, &ops, twins), ops, twins, room, cap: device.max_subgraphs, bytes }
    }

    /// What it costs to cut the order just before each place, and after the last.
    fn cut_costs(&self) -> Vec<f64> {
        // A bond is cut from just after its first place up to its last. So it is added at one and taken off after the
        // other, and the running sums are the costs. Infinite bonds cannot be taken off, and are counted instead.
        let mut changes = vec![0.0; self.ops.len() + 1];
        let mut barrier_changes = vec![0; self.ops.len() + 1];
        for Bond { places, cost } in &self.bonds {
            let (Some(first), Some(last)) = (places.iter().min(), places.iter().max()) else { continue };
            if cost.is_finite() {
                changes[first + 1] += cost;
                changes[last + 1] -= cost;
            } else {
                barrier_changes[first + 1] += 1;
                barrier_changes[last + 1] -= 1;
            }
        }
        let mut costs = Vec::with_capacity(changes.len());
        let mut cost: f64 = 0.0;
        let mut barriers = 0;
        for (change, barrier_change) in changes.iter().zip(barrier_changes) {
            cost += change;
            barriers += barrier_change;
            costs.push(if barriers > 0 { f64::INFINITY } else { cost.max(0.0) });
        }
        costs
    }

    /// Each twin takes a stretch of the ops' order. The cheapest cuts are found by dynamic programming.
    fn in_stretches(&self) -> Option<Packing> {
        let count = self.ops.len();
        let cut_costs = self.cut_costs();
        let mut bytes_before = vec![0.0; count + 1];
        for place in 0..count {
            bytes_before[place + 1] = bytes_before[place] + self.bytes[place];
        }

        // There is a table for each number of twins, with an entry for each end.
        let mut with_none = vec![Prefix { cost: f64::INFINITY, start: 0 }; count + 1];
        with_none[0].cost = 0.0;
        let mut tables = vec![with_none];
        for twin in 0..self.twins.len() {
            let fewer = &tables[twin];
            let mut table = Vec::with_capacity(count + 1);
            // The starts from which a stretch to `end` fits, less those that a later and cheaper one beats.
            let mut starts = VecDeque::<usize>::new();
            for end in 0..=count {
                while starts.back().is_some_and(|&start| fewer[start].cost > fewer[end].cost) {
                    starts.pop_back();
                }
                starts.push_back(end);
                while starts[0] < end && bytes_before[end] - bytes_before[starts[0]] > self.room {
                    starts.pop_front();
                }
                let unused = Prefix { cost: fewer[end].cost, start: end };
                let used = Prefix { cost: fewer[starts[0]].cost + cut_costs[end], start: starts[0] };
                table.push(if unused.cost <= used.cost { unused } else { used });
            }
            tables.push(table);
        }

        let mut packing = vec![0; count];
        let mut end = count;
        for twin in (0..self.twins.len()).rev() {
            let Prefix { cost, start } = tables[twin + 1][end];
            if cost.is_infinite() {
                return None;
            }
            packing[start..end].fill(twin);
            end = start;
        }
        Some(packing)
    }

    /// Connected parts stay whole, and cost nothing to share out.
    fn by_parts(&self) -> Option<Packing> {
        let mut parts = UnionFind::<usize>::new(self.ops.len());
        for [a, b] in self.bonds.iter().flat_map(|bond| bond.places.array_windows()) {
            parts.union(*a, *b);
        }
        self.first_fit(parts.into_labeling(), usize::MAX)
    }

    /// Subgraphs stay whole, which is what a cap needs.
    fn by_subgraphs(&self) -> Option<Packing> {
        let subgraph_of = self.ops.iter().map(|&op| self.pooled.subgraph_of[op].index()).collect();
        self.first_fit(subgraph_of, self.cap.unwrap_or(usize::MAX))
    }

    /// The largest group first, each into the first twin with room for it and fewer than `most` groups.
    fn first_fit(&self, group_of: Vec<usize>, most: usize) -> Option<Packing> {
        let count = group_of.iter().max().map_or(0, |last| last + 1);
        let members = Lists::from_pairs(count, group_of.iter().copied().zip(0usize..));
        let mut groups: Vec<(f64, &[usize])> = Vec::new();
        for (_, places) in members.entries().filter(|(_, places)| !places.is_empty()) {
            groups.push((places.iter().map(|&place| self.bytes[place]).sum(), places));
        }
        groups.sort_by(|(a, _), (b, _)| b.total_cmp(a));

        let mut packing = vec![0; self.ops.len()];
        let mut bins = vec![Bin::default(); self.twins.len()];
        for (bytes, places) in groups {
            let twin = bins.iter().position(|bin| bin.bytes + bytes <= self.room && bin.groups < most)?;
            bins[twin].bytes += bytes;
            bins[twin].groups += 1;
            for &place in places {
                packing[place] = twin;
            }
        }
        Some(packing)
    }
}

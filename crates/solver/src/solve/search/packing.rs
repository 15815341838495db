//! Shares the ops of a pooled device among its twins, parting as few tensors from their readers as it can.

use std::collections::VecDeque;

use opplace_arena::{Id, IdVec, Lists};
use petgraph::unionfind::UnionFind;

use super::context::Context;
use super::recombine::MAX_JOINING_READERS;
use crate::problem::{Choices, DeviceId, OpIndex, Placement, Site};

/// For each of a pool's ops, the twin that gets it.
type Packing = Vec<usize>;

/// Choices to try, which may still break a limit.
pub fn pack(context: &Context, pooled: &Placement, pools: &[Vec<DeviceId>]) -> Vec<Choices> {
    let ways = [Pool::in_stretches, Pool::by_parts, Pool::by_subgraphs];
    let pools: Vec<(Pool, &Vec<DeviceId>)> =
        pools.iter().map(|twins| (Pool::new(context, pooled, twins), twins)).collect();
    let packed = |first: usize| {
        let mut choices = pooled.choices.clone();
        for (pool, twins) in &pools {
            let packing = ways[first..].iter().find_map(|way| way(pool))?;
            for (&op, twin) in pool.ops.iter().zip(packing) {
                choices[op].device = twins[twin];
            }
        }
        Some(choices)
    };
    (0..ways.len()).filter_map(packed).collect()
}

struct Pool<'a> {
    pooled: &'a Placement,
    ops: Vec<OpIndex>,
    twins: usize,
    room: f64,
    cap: Option<usize>,
    /// By place in `ops`. A shared weight counts for each reader, which errs on the safe side.
    bytes: Vec<f64>,
    /// Sets of places that are better kept together, each with what parting it costs.
    bonds: Vec<(Vec<usize>, f64)>,
}

impl<'a> Pool<'a> {
    fn new(context: &Context, pooled: &'a Placement, twins: &[DeviceId]) -> Self {
        let problem = context.problem;
        let device = &context.problem.machine.devices[twins[0]];
        let ops: Vec<OpIndex> = problem.ops().filter(|&op| pooled.choices[op].device == twins[0]).collect();
        let mut place = IdVec::filled(None, problem.op_count());
        for (position, &op) in ops.iter().enumerate() {
            place[op] = Some(position);
        }
        let places = |ops: &mut dyn Iterator<Item = OpIndex>| ops.filter_map(|op| place[op]).collect::<Vec<_>>();
        let [from, to] = [twins[0], twins[1]].map(|device| Site { device, converted: None });
        let tensors =
            problem.tensors.entries().filter(|&(id, _)| problem.readers[id].len() <= MAX_JOINING_READERS).map(
                |(id, tensor)| {
                    (
                        places(&mut tensor.producer.iter().chain(&problem.readers[id]).copied()),
                        problem.route_cost(tensor, from, &[to]),
                    )
                },
            );
        let ties = context.ties.iter().map(|tie| (places(&mut tie.iter().copied()), f64::INFINITY));
        let held =
            ops.iter().filter_map(|&op| Some((places(&mut [op, problem.parent(op)?].into_iter()), f64::INFINITY)));
        let bonds = tensors.chain(ties).chain(held).filter(|(places, _)| places.len() > 1).collect();
        let activations = if device.counts_activations { pooled.peak_activations(problem)[twins[0]] } else { 0.0 };
        let needs = problem.weights_read();
        let bytes: Vec<f64> = ops.iter().map(|&op| needs[op]).collect();
        let mut room = device.memory.map_or(f64::INFINITY, |memory| memory - activations);
        if device.spill.is_some() && bytes.iter().sum::<f64>() > room * twins.len() as f64 {
            // All will spill, and then only an even share matters.
            room = bytes.iter().sum::<f64>() / twins.len() as f64 + bytes.iter().copied().fold(0.0, f64::max);
        }
        Self { pooled, ops, twins: twins.len(), room, cap: device.max_subgraphs, bytes, bonds }
    }

    /// Each twin takes a stretch of the ops' order. The cheapest cuts are found by dynamic programming.
    fn in_stretches(&self) -> Option<Packing> {
        let count = self.ops.len();
        let mut cut_cost = vec![0.0; count + 2];
        let mut barred = vec![0; count + 2];
        for (places, cost) in &self.bonds {
            for (place, sign) in [(*places.iter().min()?, 1), (*places.iter().max()?, -1)] {
                if cost.is_finite() { cut_cost[place + 1] += f64::from(sign) * cost } else { barred[place + 1] += sign }
            }
        }
        let mut before = vec![0.0; count + 1];
        for place in 1..=count {
            cut_cost[place] += cut_cost[place - 1];
            barred[place] += barred[place - 1];
            before[place] = before[place - 1] + self.bytes[place - 1];
        }
        // For each number of twins and each end: the least cost so far, and where the last stretch starts.
        let mut tables =
            vec![(0..=count).map(|end| (if end == 0 { 0.0 } else { f64::INFINITY }, 0)).collect::<Vec<_>>()];
        for twin in 0..self.twins {
            let mut starts = VecDeque::<usize>::new();
            let fewer = &tables[twin];
            let best = |end: usize| {
                while starts.pop_back_if(|start| fewer[*start].0 > fewer[end].0).is_some() {}
                starts.push_back(end);
                while starts.pop_front_if(|start| *start < end && before[end] - before[*start] > self.room).is_some() {}
                let cut = if barred[end] > 0 { f64::INFINITY } else { cut_cost[end].max(0.0) };
                if fewer[end].0 <= fewer[starts[0]].0 + cut {
                    (fewer[end].0, end)
                } else {
                    (fewer[starts[0]].0 + cut, starts[0])
                }
            };
            tables.push((0..=count).map(best).collect());
        }
        let mut packing = vec![0; count];
        let mut end = count;
        for twin in (0..self.twins).rev() {
            let start = Some(tables[twin + 1][end]).filter(|(cost, _)| cost.is_finite())?.1;
            packing[start..end].fill(twin);
            end = start;
        }
        Some(packing)
    }

    /// Connected parts stay whole, and cost nothing to share out.
    fn by_parts(&self) -> Option<Packing> {
        let mut parts = UnionFind::<usize>::new(self.ops.len());
        for [a, b] in self.bonds.iter().flat_map(|(places, _)| places.array_windows()) {
            parts.union(*a, *b);
        }
        self.first_fit(parts.into_labeling(), usize::MAX)
    }

    /// Subgraphs stay whole, which is what a cap needs.
    fn by_subgraphs(&self) -> Option<Packing> {
        self.first_fit(
            self.ops.iter().map(|&op| self.pooled.subgraph_of[op].index()).collect(),
            self.cap.unwrap_or(usize::MAX),
        )
    }

    /// The largest group first, each into the first twin with room for it and fewer than `most` groups.
    fn first_fit(&self, group_of: Vec<usize>, most: usize) -> Option<Packing> {
        let groups =
            Lists::from_pairs(group_of.iter().max().map_or(0, |last| last + 1), group_of.iter().copied().zip(0usize..));
        let sized = groups.entries().filter(|(_, places)| !places.is_empty());
        let mut sized: Vec<(f64, &[usize])> =
            sized.map(|(_, places)| (places.iter().map(|&place| self.bytes[place]).sum(), places)).collect();
        sized.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut packing = vec![0; self.ops.len()];
        let mut loads = vec![(0.0, 0); self.twins];
        for (bytes, places) in sized {
            let twin = loads.iter().position(|&(held, count)| held + bytes <= self.room && count < most)?;
            loads[twin] = (loads[twin].0 + bytes, loads[twin].1 + 1);
            for &place in places.iter() {
                packing[place] = twin;
            }
        }
        Some(packing)
    }
}

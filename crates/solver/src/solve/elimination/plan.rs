//! Compiles an order of elimination into index patterns.

use foldhash::HashMap;
use opplace_arena::{Id, Lists, id};
use smallvec::SmallVec;

use super::order::cheapest_first;
use crate::solve::factors::{Factor, FactorGraph, Variable};

id!(PatternId);

/// A joint table is summed in blocks of at most this many entries, which stay in the cache.
const MAX_BLOCK: usize = 1024;

/// The elimination of one variable. Its joint table runs over its separator and, fastest, the variable itself.
pub struct Bucket {
    pub variable: Variable,
    pub labels: u32,
    pub blocks: u32,
    pub block_size: u32,
    /// Where its message goes among the values.
    pub message: u32,
}

/// A factor or a message that a bucket sums.
#[derive(Clone, Copy)]
pub struct Input {
    pub table: u32,
    /// The offset into the table of each block of the joint table, and of each entry within a block.
    pub blocks: PatternId,
    pub within: PatternId,
}

pub struct Plan {
    pub(super) domains: Vec<u32>,
    pub(super) buckets: Vec<Bucket>,
    pub(super) separators: Lists<usize, Variable>,
    pub(super) inputs: Lists<usize, Input>,
    /// Graphs repeat their local shapes, so a few patterns serve all the inputs.
    pub(super) patterns: Lists<PatternId, u32>,
    /// The tables with no variable left, which add up to the answer.
    pub(super) totals: Vec<u32>,
    pub(super) value_count: usize,
    /// The entries of all joint tables: the work of one run.
    pub entries: u64,
}

/// For each axis of a joint table, its size and its stride in an input.
type Axes = SmallVec<[(u32, u32); 8]>;

#[derive(Default)]
struct Patterns {
    /// By the sizes of the joint table's axes, and the positions among them of the input's.
    known: HashMap<(u128, u64), PatternId>,
    lists: Lists<PatternId, u32>,
    /// The pattern being built.
    offsets: Vec<u32>,
}

impl Patterns {
    /// For a joint table of one block, which has at most ten axes. Those are the many, and they repeat.
    fn shared(&mut self, graph: &FactorGraph, joint: &[Variable], scope: &[Variable]) -> PatternId {
        let sizes = joint.iter().fold(0, |key, &variable| key << 9 | graph.domain(variable) as u128);
        let key = (sizes, scope.iter().fold(1, |key, &variable| key << 4 | position(joint, variable) as u64));
        self.known.get(&key).copied().unwrap_or_else(|| {
            let pattern = self.add(&axes(graph, joint, scope));
            *self.known.entry(key).or_insert(pattern)
        })
    }

    fn add(&mut self, axes: &[(u32, u32)]) -> PatternId {
        self.offsets.clear();
        self.offsets.push(0);
        for &(size, stride) in axes.iter().rev() {
            let inner = self.offsets.len();
            for label in 1..size {
                self.offsets.extend_from_within(..inner);
                for offset in self.offsets[inner * label as usize..].iter_mut() {
                    *offset += label * stride;
                }
            }
        }
        self.lists.push(self.offsets.iter().copied())
    }
}

impl Plan {
    /// `None` where the graph is too wide for `max_entries`.
    pub fn new(graph: &FactorGraph, max_entries: u64) -> Option<Self> {
        let order = cheapest_first(graph, max_entries)?;
        let count = order.variables.len();
        let factor_count = graph.scopes.len();
        let mut turn = vec![0; graph.domains.len()];
        for (position, variable) in order.variables.iter().enumerate() {
            turn[variable.index()] = position as u32;
        }
        // Tables are the factors and then the messages. Each goes to the bucket of its first variable to be eliminated.
        let scope = |table: usize| {
            table
                .checked_sub(factor_count)
                .map_or_else(|| &graph.scopes[Factor::new(table)], |bucket| &order.separators[bucket])
        };
        let homes: Vec<u32> = (0..factor_count + count)
            .map(|table| scope(table).iter().map(|each| turn[each.index()]).min().unwrap_or(count as u32))
            .collect();
        let tables_of =
            Lists::from_pairs(count + 1, homes.iter().zip(0u32..).map(|(&home, table)| (home as usize, table)));
        let mut buckets = Vec::<Bucket>::with_capacity(count);
        let mut inputs = Lists::with_capacity(count, homes.len());
        let mut patterns = Patterns::default();
        let start = |buckets: &[Bucket], table: usize| {
            table
                .checked_sub(factor_count)
                .map_or_else(|| graph.range(Factor::new(table)).start as u32, |bucket| buckets[bucket].message)
        };
        let mut value_count = graph.values.len();
        let one_block = patterns.add(&[]);
        for (index, &variable) in order.variables.iter().enumerate() {
            let joint: SmallVec<[Variable; 8]> = order.separators[index].iter().copied().chain([variable]).collect();
            let size = |variables: &[Variable]| variables.iter().map(|&each| graph.domain(each)).product::<usize>();
            let split =
                (0..joint.len()).find(|&split| size(&joint[split..]) <= MAX_BLOCK).expect("one variable fits a block");
            inputs.push(tables_of[index].iter().map(|&table| {
                let scope = scope(table as usize);
                let table = start(&buckets, table as usize);
                if split == 0 {
                    return Input { table, blocks: one_block, within: patterns.shared(graph, &joint, scope) };
                }
                let axes = axes(graph, &joint, scope);
                Input { table, blocks: patterns.add(&axes[..split]), within: patterns.add(&axes[split..]) }
            }));
            let blocks = size(&joint[..split]) as u32;
            let block_size = size(&joint[split..]) as u32;
            buckets.push(Bucket {
                variable,
                labels: graph.domain(variable) as u32,
                blocks,
                block_size,
                message: u32::try_from(value_count).ok()?,
            });
            value_count += size(&order.separators[index]);
        }
        let totals = tables_of[count].iter().map(|&table| start(&buckets, table as usize)).collect();
        let domains = graph.domains.clone();
        let patterns = patterns.lists;
        Some(Self {
            domains,
            buckets,
            separators: order.separators,
            inputs,
            patterns,
            totals,
            value_count,
            entries: order.entries,
        })
    }
}

fn position(joint: &[Variable], variable: Variable) -> usize {
    joint.iter().position(|&each| each == variable).expect("a bucket covers its inputs")
}

fn axes(graph: &FactorGraph, joint: &[Variable], scope: &[Variable]) -> Axes {
    let mut axes: Axes = joint.iter().map(|&variable| (graph.domain(variable) as u32, 0)).collect();
    let mut stride = 1;
    for &variable in scope.iter().rev() {
        let axis = &mut axes[position(joint, variable)];
        axis.1 = stride;
        stride *= axis.0;
    }
    axes
}

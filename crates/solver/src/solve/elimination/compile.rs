//! Compiles an order of elimination into index patterns, so that running it needs no index arithmetic.
//!
//! Eliminating a variable sums some tables into a *joint table* over the variable and its separator. A *pattern* lists,
//! for each entry of a joint table, the offset of the matching entry in one of those inputs.

use foldhash::HashMap;
use opplace_arena::{Id, Lists, id};
use smallvec::SmallVec;

use super::order::{Order, cheapest_first};
use crate::solve::factors::{Factor, FactorGraph, Variable};

id!(
    /// A list of offsets into an input.
    PatternId
);

/// A joint table is summed in blocks of at most this many entries, which stay in the cache.
const MAX_BLOCK: usize = 1024;

/// The elimination of one variable. Its joint table runs over its separator and, fastest, the variable itself.
pub(crate) struct Bucket {
    pub variable: Variable,
    /// How many labels the variable has.
    pub labels: u32,
    /// How many blocks the joint table is summed in, and how many entries each has.
    pub blocks: u32,
    pub block_size: u32,
    /// Where its message goes among the values.
    pub message: u32,
}

/// A factor or a message that a bucket sums.
#[derive(Clone, Copy)]
pub(crate) struct Input {
    /// Where it starts among the values.
    pub table: u32,
    /// The offset into the table of each block of the joint table, and of each entry within a block.
    pub blocks: PatternId,
    pub within: PatternId,
}

/// The steps that minimise one factor graph, whatever the values in its tables are.
pub(crate) struct Elimination {
    pub(super) domains: Vec<u32>,
    pub(super) buckets: Vec<Bucket>,
    pub(super) separators: Lists<usize, Variable>,
    pub(super) inputs: Lists<usize, Input>,
    /// Graphs repeat their local shapes, so a few patterns serve all the inputs.
    pub(super) patterns: Lists<PatternId, u32>,
    /// The tables with no variable left, which add up to the answer.
    pub(super) totals: Vec<u32>,
    /// The size of the factors' tables and the messages together.
    pub(super) value_count: usize,
    /// The entries of all joint tables: the work of one run.
    pub entries: u64,
}

/// One variable of a joint table, as an input sees it.
#[derive(Clone, Copy)]
struct Axis {
    labels: u32,
    /// How far the input's entries lie apart from one label to the next. Zero if the input lacks the variable.
    stride: u32,
}

#[derive(Default)]
struct Patterns {
    /// By the sizes of the joint table's axes, and the positions among them of the input's.
    known: HashMap<(u128, u64), PatternId>,
    lists: Lists<PatternId, u32>,
    /// The pattern being built.
    offsets: Vec<u32>,
}

impl Patterns {
    /// The pattern of an input for a joint table of one block. Most tables are such, and their patterns repeat.
    fn shared(&mut self, graph: &FactorGraph, joint: &[Variable], scope: &[Variable]) -> PatternId {
        // A block has at most ten axes. So nine bits for each size and four for each position fit the key.
        let sizes = joint.iter().fold(0, |key, &variable| key << 9 | graph.domain(variable) as u128);
        let positions = scope.iter().fold(1, |key, &variable| key << 4 | position(joint, variable) as u64);
        if let Some(&pattern) = self.known.get(&(sizes, positions)) {
            return pattern;
        }
        let pattern = self.add(&axes(graph, joint, scope));
        self.known.insert((sizes, positions), pattern);
        pattern
    }

    /// Lists the offsets of all labellings of `axes`, with the last running fastest.
    fn add(&mut self, axes: &[Axis]) -> PatternId {
        self.offsets.clear();
        self.offsets.push(0);
        for axis in axes.iter().rev() {
            let inner = self.offsets.len();
            for label in 1..axis.labels {
                self.offsets.extend_from_within(..inner);
                for offset in &mut self.offsets[inner * label as usize..] {
                    *offset += label * axis.stride;
                }
            }
        }
        self.lists.push(self.offsets.iter().copied())
    }
}

/// All the tables of an elimination under one numbering: first the factors, and then each bucket's message.
struct Tables<'a> {
    graph: &'a FactorGraph,
    order: &'a Order,
}

impl Tables<'_> {
    fn scope(&self, table: usize) -> &[Variable] {
        match table.checked_sub(self.graph.scopes.len()) {
            Some(bucket) => &self.order.separators[bucket],
            None => &self.graph.scopes[Factor::new(table)],
        }
    }

    /// Where a table starts among the values. A message's bucket must be among `buckets`.
    fn start(&self, table: usize, buckets: &[Bucket]) -> u32 {
        match table.checked_sub(self.graph.scopes.len()) {
            Some(bucket) => buckets[bucket].message,
            None => self.graph.range(Factor::new(table)).start as u32,
        }
    }

    /// The tables that each bucket sums: those of whose variables its own is the first to be eliminated. One more list
    /// at the end has the tables with no variable.
    fn by_bucket(&self) -> Lists<usize, u32> {
        let buckets = self.order.variables.len();
        let mut bucket_of = vec![0; self.graph.domains.len()];
        for (bucket, variable) in self.order.variables.iter().enumerate() {
            bucket_of[variable.index()] = bucket as u32;
        }
        let home = |table| self.scope(table).iter().map(|each| bucket_of[each.index()]).min().unwrap_or(buckets as u32);
        let homes: Vec<u32> = (0..self.graph.scopes.len() + buckets).map(home).collect();
        Lists::from_pairs(buckets + 1, homes.iter().zip(0u32..).map(|(&home, table)| (home as usize, table)))
    }
}

impl Elimination {
    /// `None` where the graph is too wide for `max_entries`.
    pub(crate) fn new(graph: &FactorGraph, max_entries: u64) -> Option<Self> {
        let order = cheapest_first(graph, max_entries)?;
        let count = order.variables.len();
        let tables = Tables { graph, order: &order };
        let tables_of = tables.by_bucket();
        let size = |variables: &[Variable]| variables.iter().map(|&each| graph.domain(each)).product::<usize>();

        let mut buckets = Vec::<Bucket>::with_capacity(count);
        let mut inputs = Lists::with_capacity(count, tables_of.items().len());
        let mut patterns = Patterns::default();
        let one_block = patterns.add(&[]);
        let mut value_count = graph.values.len();
        for (index, &variable) in order.variables.iter().enumerate() {
            let joint: SmallVec<[Variable; 8]> = order.separators[index].iter().copied().chain([variable]).collect();
            // The first `outer` axes pick a block, and the others run within it.
            let outer =
                (0..joint.len()).find(|&outer| size(&joint[outer..]) <= MAX_BLOCK).expect("one variable fits a block");
            inputs.push(tables_of[index].iter().map(|&number| {
                let scope = tables.scope(number as usize);
                let table = tables.start(number as usize, &buckets);
                if outer == 0 {
                    return Input { table, blocks: one_block, within: patterns.shared(graph, &joint, scope) };
                }
                let axes = axes(graph, &joint, scope);
                Input { table, blocks: patterns.add(&axes[..outer]), within: patterns.add(&axes[outer..]) }
            }));
            buckets.push(Bucket {
                variable,
                labels: graph.domain(variable) as u32,
                blocks: size(&joint[..outer]) as u32,
                block_size: size(&joint[outer..]) as u32,
                message: u32::try_from(value_count).ok()?,
            });
            value_count += size(&order.separators[index]);
        }
        let totals = tables_of[count].iter().map(|&number| tables.start(number as usize, &buckets)).collect();
        Some(Self {
            domains: graph.domains.clone(),
            buckets,
            separators: order.separators,
            inputs,
            patterns: patterns.lists,
            totals,
            value_count,
            entries: order.entries,
        })
    }
}

fn position(joint: &[Variable], variable: Variable) -> usize {
    joint.iter().position(|&each| each == variable).expect("a bucket covers its inputs")
}

/// The axes of a joint table, for an input over `scope`.
fn axes(graph: &FactorGraph, joint: &[Variable], scope: &[Variable]) -> SmallVec<[Axis; 8]> {
    let mut axes: SmallVec<[Axis; 8]> =
        joint.iter().map(|&variable| Axis { labels: graph.domain(variable) as u32, stride: 0 }).collect();
    let mut stride = 1;
    for &variable in scope.iter().rev() {
        let axis = &mut axes[position(joint, variable)];
        axis.stride = stride;
        stride *= axis.labels;
    }
    axes
}

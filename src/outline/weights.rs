//! Weights live with their readers: each function gets its own copy of the constants that it reads, and of the ops
//! that compute from them.

use foldhash::{HashMap, HashSet};
use opplace_graph::ir::{Module, OpId, ValueId, ValueMap};

pub struct Weights<'a> {
    /// In an order in which they can run.
    folded: &'a [OpId],
    /// The place in `folded` of each value's op.
    positions: HashMap<ValueId, usize>,
}

impl<'a> Weights<'a> {
    pub fn new(module: &Module, folded: &'a [OpId]) -> Self {
        let results = folded
            .iter()
            .enumerate()
            .flat_map(|(position, &op)| module[op].results().map(move |value| (value, position)));
        Self { folded, positions: results.collect() }
    }

    /// Copies of the weights that `ops` read, followed by `ops`, which now read the copies.
    pub fn with_copies(&self, module: &mut Module, ops: impl Iterator<Item = OpId> + Clone) -> Vec<OpId> {
        if self.folded.is_empty() {
            return ops.collect();
        }
        let mut needed = HashSet::default();
        let mut pending = ops.clone().collect::<Vec<_>>();
        while let Some(op) = pending.pop() {
            for value in module.uses(op) {
                if let Some(&position) = self.positions.get(&value)
                    && needed.insert(position)
                {
                    pending.push(self.folded[position]);
                }
            }
        }
        let mut needed = Vec::from_iter(needed);
        let mut map = ValueMap::default();
        needed.sort_unstable();
        let copies: Vec<OpId> =
            needed.into_iter().map(|position| module.clone_op(self.folded[position], &mut map)).collect();
        for op in ops.clone() {
            module.replace_uses(op, &map);
        }
        copies.into_iter().chain(ops).collect()
    }

    /// Removes the originals that nothing reads any more.
    pub fn drop_unused(&self, module: &mut Module) {
        if self.folded.is_empty() {
            return;
        }
        let mut is_folded = module.per_op(false);
        for &op in self.folded {
            is_folded[op] = true;
        }
        module.remove_unused(module.root, &|_, op| is_folded[op]);
    }
}

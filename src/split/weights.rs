//! Weights live with their readers: each function gets its own copy of the constants that it reads, and of the ops
//! that compute from them.

use foldhash::{HashMap, HashSet};

use crate::ir::{Module, OpId, ValueId, ValueMap};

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
        let (mut needed, mut pending) = (HashSet::default(), ops.clone().collect::<Vec<_>>());
        while let Some(op) = pending.pop() {
            let weights = module.uses(op).filter_map(|value| self.positions.get(&value).copied());
            pending.extend(weights.filter(|&position| needed.insert(position)).map(|position| self.folded[position]));
        }
        let (mut needed, mut map) = (Vec::from_iter(needed), ValueMap::default());
        needed.sort_unstable();
        let copies: Vec<OpId> =
            needed.into_iter().map(|position| module.clone_op(self.folded[position], &mut map)).collect();
        ops.clone().for_each(|op| module.map_uses(op, &mut |value| map.get(&value).copied().unwrap_or(value)));
        copies.into_iter().chain(ops).collect()
    }

    /// Removes the originals that nothing reads any more.
    pub fn drop_unused(&self, module: &mut Module) {
        if self.folded.is_empty() {
            return;
        }
        let (mut uses, mut blocks) = (module.per_value(0usize), Vec::new());
        module.walk(module.root, &mut |op| {
            module[op].operands.iter().for_each(|&value| uses[value] += 1);
            blocks.extend(module[op].blocks());
        });
        let mut is_unused = module.per_op(false);
        for &op in self.folded.iter().rev() {
            is_unused[op] = module[op].results().all(|value| uses[value] == 0);
            module[op].operands.iter().filter(|_| is_unused[op]).for_each(|&value| uses[value] -= 1);
        }
        blocks.into_iter().for_each(|block| module[block].ops.retain(|&op| !is_unused[op]));
    }
}

//! What the ops of a block wait for, and the order in which they can run once some of them are grouped.

use std::hash::Hash;

use foldhash::HashMap;
use opplace_arena::{Id, IdVec, Lists};
use opplace_graph::dialects::tf;
use opplace_graph::ir::{BlockId, Module, OpId, ValueId};
use opplace_graph::ops::{Effect, assumed_effect, effects, resource_name};
use opplace_graph::source::{Fallible, Text};
use opplace_solver::problem::{OpIndex, first_fit};

use crate::cost::StateOrder;

/// Grouping takes time and memory for each pair of an op and a key.
const MAX_KEYS: usize = 256;

pub struct Dependencies {
    pub ops: IdVec<OpIndex, OpId>,
    /// Through values and through state.
    pub predecessors: Lists<OpIndex, OpIndex>,
    /// The last of an op's predecessors through state.
    pub last_effect: IdVec<OpIndex, Option<OpIndex>>,
}

/// Each handle that is an argument stands for a resource of its own.
fn resource_behind(module: &Module, value: ValueId) -> Option<Text> {
    let is_handle = module[value].ty.is_resource();
    let value = if is_handle { tf::behind_identities(module, value) } else { value };
    match module.defining_op(value) {
        Some(maker) => resource_name(&module[maker]),
        None => is_handle.then(|| arcstr::format!("%{}", value.index())),
    }
}

fn all_effects(module: &Module, id: OpId) -> Vec<Effect> {
    let op = &module[id];
    // A handle that is passed to a region has another name in there.
    let is_open =
        op.kind.starts_with("tf") && op.dialect() != "tfl" && !module.operand_types(id).any(|ty| ty.is_resource());
    if is_open && !op.regions.is_empty() {
        return op
            .blocks()
            .flat_map(|block| module.inner_ops(block))
            .flat_map(|&inner| all_effects(module, inner))
            .collect();
    }
    match effects(module, id, |value| resource_behind(module, value)).into_vec() {
        _ if op.kind == tf::IDENTITY => Vec::new(),
        none if none.is_empty() => assumed_effect(module, id).into_iter().collect(),
        own => own,
    }
}

impl Dependencies {
    pub fn of(module: &Module, block: BlockId) -> Self {
        let ops: IdVec<OpIndex, OpId> = module.inner_ops(block).iter().copied().collect();
        let index_of: HashMap<OpId, OpIndex> = ops.entries().map(|(index, &op)| (op, index)).collect();
        let mut order = StateOrder::default();
        let mut predecessors = Lists::default();
        let mut last_effect = IdVec::default();
        for (index, &op) in ops.entries() {
            let own = all_effects(module, op);
            let mut before = Vec::new();
            order.add(index, &own, |earlier| before.push(earlier));
            last_effect.push(before.iter().copied().max());
            before.extend(module.uses(op).filter_map(|value| index_of.get(&module.defining_op(value)?)));
            predecessors.push(before);
        }
        Self { ops, predecessors, last_effect }
    }

    pub fn ops_of(&self, group: &[OpIndex]) -> Vec<OpId> {
        group.iter().map(|&op| self.ops[op]).collect()
    }

    /// Each key's groups, by [`first_fit`].
    pub fn group_by<K: Hash + Eq>(
        &self,
        module: &Module,
        key: impl Fn(OpId) -> Option<K>,
        may_follow: impl Fn(OpIndex, OpIndex) -> bool,
    ) -> Fallible<Vec<Vec<Vec<OpIndex>>>> {
        let mut keys = HashMap::default();
        let mut key_of = IdVec::default();
        for &op in self.ops.iter() {
            let next = keys.len();
            key_of.push(key(op).map(|key| *keys.entry(key).or_insert(next)));
            if keys.len() > MAX_KEYS {
                return Err(
                    module.error(op, format!("this block is over the limit of {MAX_KEYS} targets and fingerprints"))
                );
            }
        }
        Ok(first_fit(&self.predecessors, &key_of, may_follow))
    }

    /// For each op, the last op of its group, or else itself.
    fn places(&self, groups: &[Vec<OpIndex>]) -> IdVec<OpIndex, OpIndex> {
        let mut place_of: IdVec<OpIndex, OpIndex> = self.ops.ids().collect();
        for group in groups.iter() {
            for &op in group.iter() {
                place_of[op] = group[group.len() - 1];
            }
        }
        place_of
    }

    fn between(&self, place_of: &IdVec<OpIndex, OpIndex>) -> Lists<OpIndex, OpIndex> {
        let edges =
            self.predecessors.pairs().map(|(op, &before)| (place_of[op], place_of[before])).filter(|(a, b)| a != b);
        Lists::from_pairs(self.ops.len(), edges)
    }

    /// An op that waits for a group of which it is no member, while that group waits for it.
    pub fn op_in_cycle(&self, groups: &[Vec<OpIndex>]) -> Option<OpId> {
        let place_of = self.places(groups);
        let before = self.between(&place_of);
        let mut is_waiting = IdVec::<OpIndex, bool>::filled(true, self.ops.len());
        for op in before.topological_order() {
            is_waiting[op] = false;
        }
        let step = |&op: &OpIndex| before[op].iter().copied().find(|&earlier| is_waiting[earlier]);
        // After as many steps as there are ops, the walk is on a cycle. Of that, an op outside the groups says most.
        let walk = std::iter::successors(self.ops.ids().find(|&op| is_waiting[op]), step);
        let mut is_grouped = IdVec::<OpIndex, bool>::filled(false, self.ops.len());
        for &op in groups.iter().flatten() {
            is_grouped[op] = true;
        }
        walk.skip(self.ops.len()).take(self.ops.len()).min_by_key(|&op| (is_grouped[op], op)).map(|op| self.ops[op])
    }

    /// What stands for each group goes where the group's last op was, and whatever has to wait for it moves behind it.
    pub fn running_order(&self, groups: &[Vec<OpIndex>], stand_ins: impl Iterator<Item = OpId>) -> Vec<OpId> {
        let place_of = self.places(groups);
        let mut ops = self.ops.clone();
        for (group, op) in groups.iter().zip(stand_ins) {
            ops[group[group.len() - 1]] = op;
        }
        let order = self.between(&place_of).topological_order();
        order.into_iter().filter(|&op| place_of[op] == op).map(|op| ops[op]).collect()
    }
}

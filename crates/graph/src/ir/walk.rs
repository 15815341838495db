//! Visiting ops and uses at any depth.

use foldhash::{HashMap, HashSet};
use opplace_arena::Id;

use super::{BlockId, Module, OpId, ValueId, ValueMap};
use crate::source::Fallible;

impl Module {
    /// Visits an op and then everything in its regions.
    pub fn walk(&self, op: OpId, visit: &mut impl FnMut(OpId)) {
        visit(op);
        for block in self[op].blocks() {
            for &inner in &self[block].ops {
                self.walk(inner, visit);
            }
        }
    }

    /// What [`Self::walk`] visits, for callers that change the ops as they go.
    pub fn nested_ops(&self, op: OpId) -> Vec<OpId> {
        let mut ops = Vec::new();
        self.walk(op, &mut |inner| ops.push(inner));
        ops
    }

    /// All ops of one kind, at any depth.
    pub fn ops_of_kind(&self, kind: &str) -> Vec<OpId> {
        self.nested_ops(self.root).into_iter().filter(|&op| self[op].kind == kind).collect()
    }

    /// Like [`Self::nested_ops`], but with each op after those in its regions, as MLIR's passes meet them.
    pub fn innermost_first(&self, op: OpId) -> Vec<OpId> {
        let mut ops = Vec::new();
        let mut pending = vec![op];
        while let Some(op) = pending.pop() {
            ops.push(op);
            pending.extend(self[op].blocks().flat_map(|block| &self[block].ops));
        }
        ops.reverse();
        ops
    }

    /// The blocks of an op and of all ops within it, the outer ones first.
    pub fn nested_blocks(&self, op: OpId) -> Vec<BlockId> {
        self.nested_ops(op).into_iter().flat_map(|op| self[op].blocks()).collect()
    }

    /// For each value that is an operand within `outer`, the ops that have it as one.
    pub fn users(&self, outer: OpId) -> HashMap<ValueId, Vec<OpId>> {
        let mut users = HashMap::<_, Vec<_>>::default();
        self.walk(outer, &mut |op| {
            for &value in &self[op].operands {
                users.entry(value).or_default().push(op);
            }
        });
        users
    }

    /// The distinct values that blocks use but do not define, in order of first use. A block's own uses come before
    /// those of the blocks within it.
    pub fn captures(&self, blocks: impl Iterator<Item = BlockId>) -> Vec<ValueId> {
        let mut known = HashSet::<ValueId>::default();
        let mut used = Vec::new();
        let mut pending: Vec<BlockId> = blocks.collect();
        pending.reverse();
        while let Some(block) = pending.pop() {
            let ops = self[block].ops.iter().map(|&op| &self[op]);
            let outer = pending.len();
            known.extend(&self[block].arguments);
            for op in ops {
                known.extend(op.results());
                used.extend(&op.operands);
                pending.extend(op.blocks());
            }
            pending[outer..].reverse();
        }
        used.retain(|&value| known.insert(value));
        used
    }

    /// An op's operands, and then what its regions capture.
    pub fn uses(&self, op: OpId) -> impl Iterator<Item = ValueId> {
        let captured = if self[op].regions.is_empty() { Vec::new() } else { self.captures(self[op].blocks()) };
        self[op].operands.iter().copied().chain(captured)
    }

    /// Replaces every operand of an op and of the ops in its regions.
    pub fn map_uses(&mut self, op: OpId, replace: &mut impl FnMut(ValueId) -> ValueId) {
        for operand in &mut self[op].operands {
            *operand = replace(*operand);
        }
        for block in self[op].blocks().collect::<Vec<_>>() {
            for position in 0..self[block].ops.len() {
                self.map_uses(self[block].ops[position], replace);
            }
        }
    }

    /// Makes an op, and those in its regions, read what stands for their operands.
    pub fn replace_uses(&mut self, op: OpId, replaced: &ValueMap) {
        if !replaced.is_empty() {
            self.map_uses(op, &mut |value| replaced.get(&value).copied().unwrap_or(value));
        }
    }

    /// Removes the ops within `outer` that may go and whose results nothing reads.
    pub fn remove_unused(&mut self, outer: OpId, may_go: &impl Fn(&Self, OpId) -> bool) {
        self.sweep(outer, may_go, &mut HashSet::default());
    }

    fn sweep(&mut self, outer: OpId, may_go: &impl Fn(&Self, OpId) -> bool, used: &mut HashSet<ValueId>) {
        for region in self[outer].regions.clone() {
            let &[block] = &region[..] else {
                // Across several blocks the text's order says nothing about the running order.
                used.extend(self.captures(region.into_iter()));
                continue;
            };
            // Going backwards, all readers of an op are met before it.
            let mut kept = Vec::new();
            for op in std::mem::take(&mut self[block].ops).into_iter().rev() {
                if self[op].results().any(|value| used.contains(&value)) || !may_go(self, op) {
                    used.extend(&self[op].operands);
                    self.sweep(op, may_go, used);
                    kept.push(op);
                }
            }
            kept.reverse();
            self[block].ops = kept;
        }
    }

    /// Each op that uses a value ahead of its definition, with that value.
    pub fn early_uses(&self) -> Vec<(OpId, ValueId)> {
        let mut found = Vec::new();
        self.find_early_uses(self.root, &mut self.per_value(false), &mut found);
        found
    }

    /// Fails at the first of the `checked` ops that uses a value ahead of its definition.
    pub fn check_order(&self, checked: impl Fn(OpId) -> bool) -> Fallible<()> {
        match self.early_uses().into_iter().find(|&(op, _)| checked(op)) {
            Some((op, _)) => Err(self.error(op, format!("{} uses a value before it is defined", self[op].describe()))),
            None => Ok(()),
        }
    }

    fn find_early_uses(&self, op: OpId, defined: &mut [bool], found: &mut Vec<(OpId, ValueId)>) {
        found.extend(self[op].operands.iter().filter(|value| !defined[value.index()]).map(|&value| (op, value)));
        for region in &self[op].regions {
            let reported = found.len();
            for &block in region {
                for value in &self[block].arguments {
                    defined[value.index()] = true;
                }
                for &inner in &self[block].ops {
                    self.find_early_uses(inner, defined, found);
                }
            }
            // Across several blocks the text's order says nothing about the running order.
            if region.len() > 1 {
                found.truncate(reported);
            }
        }
        for value in self[op].results() {
            defined[value.index()] = true;
        }
    }
}

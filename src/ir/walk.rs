//! Visiting ops and uses at any depth.

use foldhash::HashSet;

use super::{BlockId, Module, OpId, ValueId};
use crate::arena::Id;

impl Module {
    /// Visits an op and then everything in its regions.
    pub fn walk(&self, op: OpId, visit: &mut impl FnMut(OpId)) {
        visit(op);
        for block in self[op].blocks() {
            self[block].ops.iter().for_each(|&inner| self.walk(inner, visit));
        }
    }

    /// What [`Self::walk`] visits, for callers that change the ops as they go.
    pub fn nested_ops(&self, op: OpId) -> Vec<OpId> {
        let mut ops = Vec::new();
        self.walk(op, &mut |inner| ops.push(inner));
        ops
    }

    /// The distinct values that blocks use but do not define, in order of first use.
    pub fn captures(&self, blocks: impl Iterator<Item = BlockId>) -> Vec<ValueId> {
        let (mut known, mut used) = (HashSet::<ValueId>::default(), Vec::new());
        for block in blocks {
            known.extend(&self[block].arguments);
            for &op in &self[block].ops {
                self.walk(op, &mut |inner| {
                    used.extend(&self[inner].operands);
                    known.extend(self[inner].results());
                    known.extend(self[inner].blocks().flat_map(|nested| &self[nested].arguments));
                });
            }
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
        self[op].operands.iter_mut().for_each(|operand| *operand = replace(*operand));
        for block in self[op].blocks().collect::<Vec<_>>() {
            for position in 0..self[block].ops.len() {
                self.map_uses(self[block].ops[position], replace);
            }
        }
    }

    /// Each op that uses a value ahead of its definition, with that value.
    pub fn early_uses(&self) -> Vec<(OpId, ValueId)> {
        let mut found = Vec::new();
        self.find_early_uses(self.root, &mut self.per_value(false), &mut found);
        found
    }

    fn find_early_uses(&self, op: OpId, defined: &mut [bool], found: &mut Vec<(OpId, ValueId)>) {
        found.extend(self[op].operands.iter().filter(|value| !defined[value.index()]).map(|&value| (op, value)));
        for region in &self[op].regions {
            let reported = found.len();
            for &block in region {
                self[block].arguments.iter().for_each(|value| defined[value.index()] = true);
                self[block].ops.iter().for_each(|&inner| self.find_early_uses(inner, defined, found));
            }
            // Across several blocks the text's order says nothing about the running order.
            if region.len() > 1 {
                found.truncate(reported);
            }
        }
        self[op].results().for_each(|value| defined[value.index()] = true);
    }
}

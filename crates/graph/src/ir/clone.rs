//! Deep copies of ops.

use foldhash::HashMap;

use super::{BlockId, Module, OpId, ValueId};

/// Values, and what stands for them in a copy.
pub type ValueMap = HashMap<ValueId, ValueId>;

impl Module {
    /// Copies an op with its regions, outside any block. Operands go through `map`, which gains the new values.
    pub fn clone_op(&mut self, op: OpId, map: &mut ValueMap) -> OpId {
        self.copy_op(None, op, map)
    }

    /// Copies a function of another module, outside any block.
    pub fn import(&mut self, from: &Self, function: OpId) -> OpId {
        self.copy_op(Some(from), function, &mut ValueMap::default())
    }

    /// The original is in `from`, or else in this module.
    fn copy_op(&mut self, from: Option<&Self>, op: OpId, map: &mut ValueMap) -> OpId {
        let mut copy = from.unwrap_or(self)[op].clone();
        for operand in &mut copy.operands {
            *operand = map.get(operand).copied().unwrap_or(*operand);
        }
        for region in &mut copy.regions {
            let originals = region.clone();
            for block in region.iter_mut() {
                *block = self.add_block();
            }
            for (&original, &block) in originals.iter().zip(region.iter()) {
                self.copy_block(from, original, block, map);
                let Some(&terminator) = self[block].ops.last() else { continue };
                for successor in &mut self[terminator].successors {
                    if let Some(position) = originals.iter().position(|each| each == successor) {
                        *successor = region[position];
                    }
                }
            }
        }
        let types: Vec<_> = from.unwrap_or(self).result_types(op).cloned().collect();
        let copy = self.add_op(copy, types);
        for (original, value) in from.unwrap_or(self)[op].results().zip(self[copy].results()) {
            self[value].name = from.unwrap_or(self)[original].name.clone();
            map.insert(original, value);
        }
        copy
    }

    fn copy_block(&mut self, from: Option<&Self>, original: BlockId, block: BlockId, map: &mut ValueMap) {
        let original = from.unwrap_or(self)[original].clone();
        for argument in original.arguments {
            let value = from.unwrap_or(self)[argument].clone();
            map.insert(argument, self.add_argument(block, value.ty, value.name));
        }
        self[block].ops = original.ops.into_iter().map(|op| self.copy_op(from, op, map)).collect();
    }
}

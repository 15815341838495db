//! Deep copies of ops.

use foldhash::HashMap;

use super::{BlockId, Module, OpId, ValueId};

/// Values, and what stands for them in a copy.
pub type ValueMap = HashMap<ValueId, ValueId>;

impl Module {
    /// Copies an op with its regions, outside any block. Operands go through `map`, which gains the new values.
    pub fn clone_op(&mut self, op: OpId, map: &mut ValueMap) -> OpId {
        let mut copy = self[op].clone();
        copy.operands.iter_mut().for_each(|operand| *operand = map.get(operand).copied().unwrap_or(*operand));
        for region in &mut copy.regions {
            let originals = region.clone();
            region.iter_mut().for_each(|block| *block = self.add_block());
            for (&original, &block) in originals.iter().zip(region.iter()) {
                self.clone_block_into(original, block, map);
                let Some(&terminator) = self[block].ops.last() else { continue };
                for successor in &mut self[terminator].successors {
                    *successor =
                        originals.iter().position(|each| each == successor).map_or(*successor, |at| region[at]);
                }
            }
        }
        let types: Vec<_> = self.result_types(op).cloned().collect();
        let copy = self.add_op(copy, types);
        for (original, value) in self[op].results().zip(self[copy].results()) {
            self[value].name = self[original].name.clone();
            map.insert(original, value);
        }
        copy
    }

    fn clone_block_into(&mut self, original: BlockId, block: BlockId, map: &mut ValueMap) {
        for argument in self[original].arguments.clone() {
            let copy = self.add_argument(block, self[argument].ty.clone(), self[argument].name.clone());
            map.insert(argument, copy);
        }
        self[block].ops = self[original].ops.clone().into_iter().map(|op| self.clone_op(op, map)).collect();
    }
}

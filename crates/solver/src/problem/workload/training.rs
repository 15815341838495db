//! Where the backward ops of a training workload may go in a line of stages.
//!
//! Gradients flow back along a pipeline, so the edges of backward ops cannot all point forwards. A backward op that is
//! colocated with a forward op simply goes where that one goes. For one that is not, its edges to other backward ops
//! count, in reverse.

use opplace_arena::IdVec;

use crate::problem::{OpIndex, Problem};

impl Problem {
    fn is_backward(&self, op: OpIndex) -> bool {
        self.backward.binary_search(&op).is_ok()
    }

    /// The backward ops that are colocated with no forward op, in order.
    pub fn unpaired_backward(&self) -> Vec<OpIndex> {
        let mut is_paired = IdVec::<OpIndex, bool>::filled(false, self.op_count());
        for group in &self.colocations {
            if group.iter().any(|&op| !self.is_backward(op)) {
                for &op in group {
                    is_paired[op] = true;
                }
            }
        }
        self.backward.iter().copied().filter(|&op| !is_paired[op]).collect()
    }

    /// The pairs of ops whose first may be in no later stage than its second. Without backward ops, these are simply
    /// each op's predecessors and the op.
    pub(crate) fn stage_edges(&self) -> Vec<(OpIndex, OpIndex)> {
        let unpaired = self.unpaired_backward();
        let is_unpaired = |op: OpIndex| unpaired.binary_search(&op).is_ok();
        let mut edges = Vec::new();
        for (op, &before) in self.predecessors.pairs() {
            match (self.is_backward(before), self.is_backward(op)) {
                (false, false) => edges.push((before, op)),
                (true, true) if is_unpaired(before) || is_unpaired(op) => edges.push((op, before)),
                _ => {}
            }
        }
        edges
    }
}

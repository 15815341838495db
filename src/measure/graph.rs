//! A priced model as measuring sees it.

use opplace_arena::IdVec;
use opplace_graph::ops::{Class, Operands, Work, class_of};
use opplace_solver::problem::OpIndex;

use crate::cost::Wiring;
use crate::stages::Priced;

/// The figures of a plain CPU, in microseconds, and in flops and bytes for each. Only their ratios matter.
pub const GUESSED_OVERHEAD: f64 = 1.0;
pub const GUESSED_FLOP_RATE: f64 = 5e4;
pub const GUESSED_BYTE_RATE: f64 = 2e4;

pub struct Graph<'a> {
    pub priced: &'a Priced,
    pub wiring: Wiring,
    /// What each op might take in one inference. A time that was measured for several ops is divided by these.
    pub guesses: IdVec<OpIndex, f64>,
}

impl<'a> Graph<'a> {
    pub fn of(priced: &'a Priced) -> Self {
        let problem = priced.problem();
        let guess = |op: OpIndex| {
            let work = Work::of(priced.op(op), &Operands::of(&priced.program, priced.annotation.ops[op]));
            let time = match work {
                // A runtime seldom copies for a reshape.
                Some(work) if class_of(&priced.op(op).kind) != Class::Reshape => {
                    work.flops / GUESSED_FLOP_RATE + work.bytes / GUESSED_BYTE_RATE
                }
                _ => 0.0,
            };
            problem.frequency(op) * (GUESSED_OVERHEAD + time)
        };
        Self { priced, wiring: Wiring::of(problem), guesses: problem.ops().map(guess).collect() }
    }

    pub fn class(&self, op: OpIndex) -> Class {
        class_of(&self.priced.op(op).kind)
    }

    /// Whether an op is a product of some sort, which takes most of the time of any kernel that it is in.
    pub fn is_heavy(&self, op: OpIndex) -> bool {
        is_heavy(self.class(op))
    }
}

pub fn is_heavy(class: Class) -> bool {
    matches!(class, Class::Conv | Class::Depthwise | Class::Matmul | Class::Recurrent)
}

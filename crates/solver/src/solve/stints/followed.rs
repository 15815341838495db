//! The tensors that a lattice follows, and the slot that each has in its states.
//!
//! Every tensor that is alive between two ops multiplies the states there. Where that would make too many, the tensors
//! that live longest are left out. They then cost nothing and take no room, which keeps a bound true.

use opplace_arena::{Id, Lists};

use super::roles::Roles;
use crate::problem::{Home, OpIndex, TensorId};

/// The most tensors that are followed at once.
pub(super) const SLOTS: usize = 12;

/// How an op meets a tensor that it reads or makes.
#[derive(Clone, Copy, Default)]
pub(super) struct Touch {
    pub tensor: TensorId,
    pub slot: usize,
    /// The room that it takes on a twin, in the smaller of its forms.
    pub bytes: f64,
    /// Whether no op before this one touches the tensor, and whether none after it does.
    pub is_first: bool,
    pub is_last: bool,
}

/// What each op touches. A tensor that has just been made can be in so many `ways`, and the states between two ops are
/// kept to about `max_states`.
pub(super) fn follow(roles: &Roles, ways: f64, max_states: f64) -> Lists<OpIndex, Touch> {
    let problem = roles.problem;
    let mut lives: Vec<(TensorId, Vec<OpIndex>)> = Vec::new();
    for (id, tensor) in problem.tensors.entries() {
        let mut ops: Vec<OpIndex> = problem.ends_of(id).collect();
        ops.sort_unstable();
        ops.dedup();
        if !ops.is_empty() && !tensor.is_at_its_readers() {
            lives.push((id, ops));
        }
    }
    lives.sort_by_key(|(_, ops)| ops[ops.len() - 1].index() - ops[0].index());

    // For each op, the slots that are taken while it runs, as bits, and the states just after it.
    let mut taken = vec![0u32; problem.op_count()];
    let mut states = vec![1.0; problem.op_count()];
    let converts = roles.candidates.any_converts();
    let mut touches = Vec::new();
    for (id, ops) in lives {
        let first = ops[0].index();
        let last = ops[ops.len() - 1].index();
        let slot = taken[first..=last].iter().fold(0, |all, slots| all | slots).trailing_ones() as usize;
        // Once an op has read the tensor, the states also tell who holds a copy.
        let factor = |place: usize| if place < ops[1].index() { ways } else { 2.0 * ways };
        if slot >= SLOTS || (first..last).any(|place| states[place] * factor(place) > max_states) {
            continue;
        }
        for slots in &mut taken[first..=last] {
            *slots |= 1 << slot;
        }
        for (place, count) in states.iter_mut().enumerate().take(last).skip(first) {
            *count *= factor(place);
        }
        let tensor = &problem.tensors[id];
        let bytes = match tensor.home {
            _ if !roles.counts_activations() => 0.0,
            Home::Host if converts => tensor.smallest_bytes(),
            Home::Host => tensor.bytes,
            // At its home it is state, and is not counted.
            Home::Device(_) | Home::WithItsOps => 0.0,
        };
        for op in ops {
            let touch = Touch { tensor: id, slot, bytes, is_first: op.index() == first, is_last: op.index() == last };
            touches.push((op, touch));
        }
    }
    Lists::from_pairs(problem.op_count(), touches.into_iter())
}

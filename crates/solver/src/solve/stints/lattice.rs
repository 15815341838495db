//! The states between each two ops, and the moves that lead from one to the next. It is built once, and then walked at
//! many prices.

use foldhash::HashMap;
use opplace_arena::{IdVec, Lists};

use super::followed::{SLOTS, Touch, follow};
use super::roles::Roles;
use super::state::State;
use super::turn::{Effect, Rules, Turn};
use crate::problem::OpIndex;
use crate::solve::ROUNDING;
use crate::solve::progress::Progress;
use crate::solve::spine::spine;

/// The states that there should be at most: between two ops, and in all. Few places come near the first.
const STATES_AT_ONCE: f64 = 20_000.0;
const STATES_IN_ALL: f64 = 6_000_000.0;
/// Those are estimates. With more states after one op than this, or more moves in all, the lattice is given up.
const MAX_STATES: usize = 60_000;
const MAX_MOVES: usize = 5_000_000;
const WORK_PER_MOVE: u64 = 6;
/// A state is in a list and in a map, and a walk may have a prefix for each of its moves.
const BYTES_PER_STATE: usize = 1_200;

/// A way from one state to one of the next layer.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub to: u32,
    /// By its place among the layer's effects.
    pub effect: u32,
}

/// The moves of one op.
pub(super) struct Layer {
    /// From each state before the op.
    pub moves: Lists<usize, Move>,
    pub effects: Vec<Effect>,
    /// For each state after the op, [whether it can spare its side twin](State::can_spare_side).
    pub can_spare_side: Vec<bool>,
    /// The bytes of weights that the op brings to its device.
    pub weights: f64,
}

/// A layer for each op. The first has one state to start from.
pub(super) struct Lattice {
    pub layers: IdVec<OpIndex, Layer>,
    pub move_count: usize,
}

impl Lattice {
    /// `None` if it grows too large, or the search reaches a limit first.
    pub(super) fn new(roles: &Roles, rules: Rules, progress: &mut Progress) -> Option<Self> {
        let problem = roles.problem;
        let mut is_on_spine = IdVec::<OpIndex, bool>::filled(rules == Rules::Stretches, problem.op_count());
        for op in spine(problem, roles.candidates) {
            is_on_spine[op] = true;
        }
        let twins = roles.pool().len().min(if rules == Rules::Close { 3 } else { 2 });
        let ways = twins + roles.others().len() + usize::from(roles.counts_activations());
        let touches = follow(roles, ways as f64, STATES_AT_ONCE.min(STATES_IN_ALL / problem.op_count() as f64));
        let weights = weights(roles, rules);

        let mut lattice = Self { layers: IdVec::default(), move_count: 0 };
        let mut bytes = 0;
        let mut states =
            vec![State { has_main: rules == Rules::Stretches || roles.pool().len() <= 2, ..State::default() }];
        let mut slots = [Touch::default(); SLOTS];
        for op in problem.ops() {
            for touch in &touches[op] {
                slots[touch.slot] = *touch;
            }
            let turn = Turn { roles, rules, op, is_on_spine: is_on_spine[op], touches: &touches[op], slots: &slots };
            let layer = Layer::new(&turn, weights[op], &mut states, bytes, progress)?;
            let moves = layer.moves.items();
            lattice.move_count += moves.len();
            progress.work += WORK_PER_MOVE * moves.len() as u64;
            // A list may have grown to twice its length.
            bytes += 2 * (size_of_val(moves) + size_of_val(&layer.effects[..]));
            lattice.layers.push(layer);
            if lattice.move_count > MAX_MOVES || !progress.has_room_for(bytes) || progress.limit().is_some() {
                return None;
            }
        }
        Some(lattice)
    }
}

/// A bound divides a shared weight among its readers. An answer has to fit, so there each reader has all of it.
fn weights(roles: &Roles, rules: Rules) -> IdVec<OpIndex, f64> {
    let problem = roles.problem;
    if rules == Rules::Stretches {
        return problem.weights_read();
    }
    let mut bytes = problem.own_weights.clone();
    for weight in &problem.shared_weights {
        for &op in &weight.readers {
            bytes[op] += weight.bytes / weight.readers.len() as f64;
        }
    }
    bytes
}

impl Layer {
    /// Replaces `states` by those after the op. `None` if they are too many, beside the bytes of the earlier layers.
    fn new(turn: &Turn, weights: f64, states: &mut Vec<State>, bytes: usize, progress: &Progress) -> Option<Self> {
        let memory = turn.roles.memory() * (1.0 + ROUNDING);
        let mut next = Numbering::default();
        let mut effects = Numbering::default();
        let mut moves = Lists::default();
        let mut own = Vec::new();
        for state in states.iter() {
            turn.moves(state, |after, effect| {
                if !effect.is_on_pool() || weights + effect.alive.0 <= memory {
                    own.push(Move { to: next.number(after), effect: effects.number(*effect) });
                }
            });
            moves.push(own.drain(..));
            if next.values.len() > MAX_STATES || !progress.has_room_for(bytes + BYTES_PER_STATE * next.values.len()) {
                return None;
            }
        }
        *states = next.values;
        let is_replaced = turn.roles.pool().len() > 2 || turn.rules == Rules::Stretches;
        let can_spare_side = states.iter().map(|state| is_replaced && state.can_spare_side()).collect();
        Some(Self { moves, effects: effects.values, can_spare_side, weights })
    }
}

/// Distinct values, in the order in which they were first seen.
#[derive(Default)]
struct Numbering<T> {
    values: Vec<T>,
    numbers: HashMap<T, u32>,
}

impl<T: Copy + Eq + std::hash::Hash> Numbering<T> {
    fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with(|| {
            self.values.push(value);
            self.values.len() as u32 - 1
        })
    }
}

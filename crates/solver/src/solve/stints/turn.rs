//! The ways to place one more op, and what each does to a state.

use ordered_float::OrderedFloat;

use super::followed::{SLOTS, Touch};
use super::roles::{MAIN, MAX_ROLES, Role, Roles, SIDE};
use super::state::{Arrival, Holding, Keeping, State};
use crate::problem::{OpIndex, Step};

/// Which placements a lattice stands for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rules {
    /// Every placement, at no more than its cost. Only the spine pays for launches.
    Close,
    /// Likewise, but the side twin joins the rest after each op. That has far fewer states, and a lower bound.
    Loose,
    /// Each twin has one stint, during which no other twin runs anything. Each run of ops on a device is a subgraph.
    Stretches,
}

/// What one op adds.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Effect {
    /// Before the op, the side twin may be replaced, and may then trade roles with the main one.
    pub arrival: Option<Arrival>,
    pub swaps: bool,
    /// Where the op then runs.
    pub role: Role,
    /// To the latency.
    pub time: OrderedFloat<f64>,
    /// To each role's load.
    pub loads: [OrderedFloat<f64>; MAX_ROLES],
    /// The bytes of tensors on its twin while it runs.
    pub alive: OrderedFloat<f64>,
}

impl Effect {
    pub(super) fn is_on_pool(&self) -> bool {
        self.role <= SIDE
    }

    pub(super) fn load(&self, role: Role) -> f64 {
        self.loads[usize::from(role)].0
    }

    pub(super) fn pool_load(&self) -> f64 {
        self.loads[..Roles::OF_POOL].iter().map(|load| load.0).sum()
    }
}

/// One op, with all that its moves depend on.
pub(super) struct Turn<'a> {
    pub roles: &'a Roles<'a>,
    pub rules: Rules,
    pub op: OpIndex,
    pub is_on_spine: bool,
    pub touches: &'a [Touch],
    /// The latest touch of the tensor in each slot.
    pub slots: &'a [Touch; SLOTS],
}

impl Turn<'_> {
    /// Visits each way to go on from a state.
    pub(super) fn moves(&self, state: &State, mut visit: impl FnMut(State, &Effect)) {
        if state.has_main {
            self.run(*state, Effect { role: MAIN, ..Effect::default() }, &mut visit);
        }
        let arrivals: &[Option<Arrival>] = match (self.roles.pool().len(), self.rules) {
            (1, _) => &[],
            (_, Rules::Stretches) => &[Some(Arrival::New)],
            (2, _) => &[None],
            (_, Rules::Loose) => &[Some(Arrival::New), Some(Arrival::Returning)],
            (_, Rules::Close) => &[None, Some(Arrival::New), Some(Arrival::Returning)],
        };
        for &arrival in arrivals {
            let mut state = *state;
            if let Some(arrival) = arrival {
                state.replace_side(arrival);
            }
            // The main twin is the one that the spine was last on.
            if self.is_on_spine {
                state.swap_twins();
            }
            let role = if self.is_on_spine { MAIN } else { SIDE };
            self.run(state, Effect { arrival, swaps: self.is_on_spine, role, ..Effect::default() }, &mut visit);
        }
        for role in self.roles.others() {
            self.run(*state, Effect { role, ..Effect::default() }, &mut visit);
        }
    }

    /// Completes an effect that so far only says where the op runs.
    fn run(&self, mut state: State, mut effect: Effect, visit: &mut impl FnMut(State, &Effect)) {
        let problem = self.roles.problem;
        let role = effect.role;
        let Some(mut cost) = self.roles.cost(self.op, role) else { return };
        if self.is_on_spine {
            if effect.swaps || state.running != Some(role) {
                cost += self.roles.device(role).launch * problem.frequency(self.op);
            }
            state.running = Some(role);
        }
        effect.time += cost;
        effect.loads[usize::from(role)] += cost;

        for touch in self.touches {
            let tensor = &problem.tensors[touch.tensor];
            let home = self.roles.role_of[problem.home_of(tensor)];
            let holding = &mut state.slots[touch.slot];
            if touch.is_first {
                *holding = Holding::at(if tensor.producer.is_some() { role } else { home });
                if tensor.is_output {
                    self.bring(touch, holding, home, &mut effect);
                }
            }
            if role == MAIN && holding.keeping == Keeping::Dropped {
                return;
            }
            self.bring(touch, holding, role, &mut effect);
            if role == MAIN && touch.bytes > 0.0 {
                holding.keeping = Keeping::Keeps;
            } else if role == SIDE {
                effect.alive += touch.bytes;
            }
        }
        for (holding, touch) in state.slots.iter().zip(self.slots) {
            if role == MAIN && holding.keeping == Keeping::Keeps {
                effect.alive += touch.bytes;
            }
        }
        if effect.arrival.is_some() && self.rules != Rules::Close {
            state.replace_side(Arrival::New);
        }
        if self.rules == Rules::Stretches {
            state.forget_rest();
        }
        if effect.time.is_finite() {
            leave(state, self.touches, &effect, visit);
        }
    }

    /// Adds the hops that a tensor still needs to reach a role.
    fn bring(&self, touch: &Touch, holding: &mut Holding, role: Role, effect: &mut Effect) {
        if holding.holders.contains(role) {
            return;
        }
        let roles = self.roles;
        let problem = roles.problem;
        problem.machine.hops(roles.id(holding.source), [roles.id(role)], |from, to| {
            if holding.holders.contains(roles.role_of[to]) {
                return;
            }
            holding.holders.set(roles.role_of[to], true);
            let time = problem.step_cost(&problem.tensors[touch.tensor], Step::Hop(from, to));
            effect.time += time;
            for end in [from, to] {
                if end != problem.machine.host {
                    effect.loads[usize::from(roles.role_of[end])] += time;
                }
            }
        });
    }
}

/// Frees the slots that no later op needs. Each other tensor that the op has touched is either kept on the main twin
/// or dropped, and both are visited.
fn leave(mut state: State, touches: &[Touch], effect: &Effect, visit: &mut impl FnMut(State, &Effect)) {
    let Some((touch, rest)) = touches.split_first() else { return visit(state, effect) };
    if touch.is_last {
        state.slots[touch.slot] = Holding::default();
    } else if effect.role == MAIN && touch.bytes > 0.0 {
        leave(state, rest, effect, visit);
        state.slots[touch.slot].keeping = Keeping::Dropped;
    }
    leave(state, rest, effect, visit);
}

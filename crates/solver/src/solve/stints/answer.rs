//! Answers for latency in which each twin has one stint.

use super::bound::Pricing;
use super::lattice::Lattice;
use super::walk::{Aim, Ending, Room, Walk};
use crate::problem::Choices;
use crate::solve::progress::Progress;
use crate::solve::sequence::offer_in_sequence;

/// Offers the best that a walk of some width finds.
pub(super) fn offer(lattice: &Lattice, pricing: &Pricing, width: usize, progress: &mut Progress) {
    let roles = &pricing.roles;
    let problem = roles.problem;
    let room = Room { memory: roles.memory(), load: f64::INFINITY };
    let walk = Walk {
        lattice,
        aim: Aim::Answer { new_twins: roles.pool().len() as u8 - 1 },
        share_price: pricing.share_price(),
        room,
        width,
        costs: lattice.layers.iter().map(|layer| layer.effects.iter().map(|effect| effect.time.0)).collect(),
        outlooks: pricing.best_outlooks(lattice, room),
    };
    let Ending::Found(way) = walk.run(progress) else { return };

    let mut twin = 0;
    let mut choices = Choices::default();
    for (op, effect) in way.effects.entries() {
        twin += usize::from(effect.swaps);
        let device = if effect.is_on_pool() { roles.pool()[twin] } else { roles.id(effect.role) };
        let there = roles.candidates[op].iter().filter(|choice| choice.device == device);
        choices.push(problem.likeliest(there).expect("the op can run in its role"));
    }
    offer_in_sequence(problem, choices, progress);
}

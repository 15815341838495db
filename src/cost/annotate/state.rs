//! Keeps stateful ops in order: two that touch one resource, unless both only read it, and one whose effects are
//! unknown with every other.

use std::collections::BTreeMap;

use opplace_graph::ops::Effect;
use opplace_graph::source::Text;
use opplace_solver::problem::OpIndex;

/// The stateful ops of one scope so far. Only the latest are kept, since earlier ones are ordered through them.
#[derive(Default)]
pub struct StateOrder {
    last_unknown: Option<OpIndex>,
    /// Since `last_unknown`.
    resources: BTreeMap<Text, LatestUses>,
    effects: Vec<Effect>,
}

#[derive(Default)]
struct LatestUses {
    writer: Option<OpIndex>,
    /// After that writer.
    readers: Vec<OpIndex>,
}

impl StateOrder {
    /// Adds the next op, and visits the ops that it must follow.
    pub fn add(&mut self, op: OpIndex, effects: &[Effect], mut follow: impl FnMut(OpIndex)) {
        let mut follow = |before: OpIndex| {
            if before != op {
                follow(before);
            }
        };
        for effect in effects {
            if let Some(before) = self.last_unknown {
                follow(before);
            }
            let Some(resource) = &effect.resource else {
                for uses in std::mem::take(&mut self.resources).into_values() {
                    for before in uses.readers.into_iter().chain(uses.writer) {
                        follow(before);
                    }
                }
                self.last_unknown = Some(op);
                continue;
            };
            let uses = self.resources.entry(resource.clone()).or_default();
            if let Some(writer) = uses.writer {
                follow(writer);
            }
            if effect.writes {
                for reader in uses.readers.drain(..) {
                    follow(reader);
                }
                uses.writer = Some(op);
            } else {
                uses.readers.push(op);
            }
        }
        self.effects.extend_from_slice(effects);
    }

    /// The distinct effects of the whole scope.
    pub fn into_effects(mut self) -> Vec<Effect> {
        self.effects.sort_unstable();
        self.effects.dedup();
        self.effects
    }
}

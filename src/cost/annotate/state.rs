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
    /// Since `last_unknown`: each resource's last writer, and its readers after that.
    resources: BTreeMap<Text, (Option<OpIndex>, Vec<OpIndex>)>,
    effects: Vec<Effect>,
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
            self.last_unknown.into_iter().for_each(&mut follow);
            let Some(resource) = &effect.resource else {
                let latest = std::mem::take(&mut self.resources).into_values();
                latest.flat_map(|(writer, readers)| readers.into_iter().chain(writer)).for_each(&mut follow);
                self.last_unknown = Some(op);
                continue;
            };
            let (writer, readers) = self.resources.entry(resource.clone()).or_default();
            writer.iter().copied().for_each(&mut follow);
            if effect.writes {
                readers.drain(..).for_each(&mut follow);
                *writer = Some(op);
            } else {
                readers.push(op);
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

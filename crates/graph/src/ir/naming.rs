//! The names by which users and reports refer to ops and tensors.

use opplace_arena::Id;

use super::{Definition, Module, OpId, ValueId};
use crate::source::{Text, UniqueNames};

impl Module {
    /// Gives each of `ops` a name of its own. An unnamed op becomes `conv_2d_3`, and a repeated name `name#2`.
    pub fn name_uniquely(&mut self, ops: &[OpId]) {
        let mut names = UniqueNames::with_capacity(ops.len());
        // The first op to have a name keeps it, so all names are taken before any new one is made.
        let mut clashing = Vec::new();
        for (position, &op) in ops.iter().enumerate() {
            let keeps_name = self[op].location.name.clone().is_some_and(|name| names.take(name));
            if !keeps_name {
                clashing.push((position, op));
            }
        }
        for (position, op) in clashing {
            let short_kind = self[op].kind.rsplit('.').next().unwrap_or_default();
            let base = self[op].location.name.clone().unwrap_or_else(|| arcstr::format!("{short_kind}_{position}"));
            self[op].location.name = Some(names.fresh(base));
        }
    }

    /// A tensor's own name, or else `OP` for an op's first result and `OP:K` for a later one.
    pub fn value_name(&self, value: ValueId) -> Text {
        match (&self[value].name, self[value].definition) {
            (Some(name), _) => name.clone(),
            (None, Definition::Result(op)) => match value.index() - self[op].result().index() {
                0 => self[op].name().clone(),
                position => arcstr::format!("{}:{position}", self[op].name()),
            },
            (None, Definition::Argument(block)) => {
                // Arguments are made in their order.
                let position = self[block].arguments.binary_search(&value);
                arcstr::format!("arg{}", position.unwrap_or_default())
            }
        }
    }
}

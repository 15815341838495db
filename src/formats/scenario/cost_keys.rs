//! The device names under which a scenario's ops give their own costs.
//!
//! A scenario is read without a cost model, so these names are kept as they were written, with their places. They are
//! checked and respelled for each cost model that the scenario is priced under.

use foldhash::HashMap;
use opplace_graph::ir::{Attribute, Module, keys};
use opplace_graph::source::{Diagnostics, Fallible, Position, Text};
use opplace_solver::problem::Machine;

use crate::cost::devices_named;
use crate::device::DeviceName;

/// Each distinct device name in the costs of a scenario's ops, with where it is used.
#[derive(Clone, Default)]
pub struct CostKeys(HashMap<Text, Uses>);

#[derive(Clone)]
struct Uses {
    /// As many of the first places as could be reported.
    positions: Vec<Position>,
    /// Better help than a list of devices, where the name looks like something else.
    help: Option<String>,
}

/// The names that a cost model spells in another way, each with its spelling.
pub struct Respelling(HashMap<Text, Text>);

impl CostKeys {
    /// Notes a use of a name, and gives the one copy of it that all ops share.
    pub(super) fn add(&mut self, name: &str, position: Position, help: impl FnOnce() -> Option<String>) -> Text {
        if let Some((known, uses)) = self.0.get_key_value(name) {
            let known = known.clone();
            if uses.positions.len() < Diagnostics::LIMIT {
                self.0.entry(known.clone()).and_modify(|uses| uses.positions.push(position));
            }
            return known;
        }
        let name = Text::from(name);
        self.0.insert(name.clone(), Uses { positions: vec![position], help: help() });
        name
    }

    /// Reports each use of a name that is none of `machine`'s devices. `replaced` is the machine that the scenario came
    /// with, if another has taken its place, and its names are accepted too.
    pub fn check(
        &self,
        program: &Module,
        machine: &Machine,
        replaced: Option<&Machine>,
        faults: &mut Diagnostics,
    ) -> Respelling {
        let mut names: Vec<(&Text, &Uses)> = self.0.iter().collect();
        // The faults that fit within the limit must not depend on the hash.
        names.sort_by_key(|(name, uses)| (offset(uses.positions[0]), *name));
        let mut respelling = HashMap::default();
        for (name, uses) in names {
            if faults.is_full() {
                break;
            }
            let spelled = spelling(machine, name).or_else(|error| match replaced {
                Some(replaced) => spelling(replaced, name).map_err(|_| error),
                None => Err(error),
            });
            match spelled {
                Ok(spelled) if spelled == *name => {}
                Ok(spelled) => {
                    respelling.insert(name.clone(), spelled);
                }
                Err(error) => {
                    for &position in &uses.positions {
                        faults.push(error.clone().maybe_help(uses.help.clone()).at(program.source.span(position)));
                    }
                }
            }
        }
        Respelling(respelling)
    }
}

impl Respelling {
    /// Rewrites the keys of every op's costs. Two keys of an op may turn out to name one device, which is a fault.
    pub fn apply(&self, program: &mut Module, faults: &mut Diagnostics) {
        if self.0.is_empty() {
            return;
        }
        for op in program.nested_ops(program.root) {
            let Some(costs) = program[op].get(&keys::EXPLICIT_COSTS).and_then(Attribute::as_dictionary) else {
                continue;
            };
            let mut respelled: Vec<(Text, Attribute)> = Vec::new();
            for (name, cost) in costs.iter() {
                let spelled = self.0.get(name).unwrap_or(name);
                if respelled.iter().any(|(earlier, _)| earlier == spelled) {
                    faults.push(program.error(op, format!("duplicate key `{spelled}`")));
                } else {
                    respelled.push((spelled.clone(), cost.clone()));
                }
            }
            program[op].set(keys::EXPLICIT_COSTS, Attribute::dictionary(respelled));
        }
    }
}

fn offset(position: Position) -> u32 {
    if let Position::Offset(offset) = position { offset } else { 0 }
}

/// A kind or an instance, as the machine spells it.
fn spelling(machine: &Machine, name: &str) -> Fallible<Text> {
    let first = &machine.devices[devices_named(machine, name)?[0]];
    Ok(if DeviceName::parse(name).instance.is_some() { first.name.clone() } else { first.kind.clone() })
}

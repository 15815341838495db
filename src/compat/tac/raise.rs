//! `tfl-raise-target-subgraphs`: groups the ops of each block by target, and outlines the groups.

use foldhash::HashMap;
use opplace_graph::ir::{Attribute, BlockId, Module, OpId, keys};
use opplace_graph::source::{Fallible, Text};
use opplace_solver::problem::OpIndex;

use super::Target;
use super::hardware::host;
use crate::compat::Context;
use crate::outline::{Dependencies, Namer, NewFunction, move_to_functions};

/// Ops that differ in either of these never share a subgraph.
const FINGERPRINT: &str = "tac.custom_options_fingerprint";
const COMPILER_VERSION: &str = "tac.delegate_compiler_version";

pub fn raise(module: &mut Module, context: &mut Context, skips_host: bool, ignores_type: bool) -> Fallible<()> {
    let mut raiser = Raiser { namer: Namer::new(module), host: host(context.model), ignores_type, module };
    for function in raiser.module.functions().collect::<Vec<_>>() {
        raiser.regions(function, skips_host)?;
    }
    Ok(())
}

struct Raiser<'a> {
    module: &'a mut Module,
    namer: Namer,
    host: Text,
    ignores_type: bool,
}

impl Raiser<'_> {
    fn regions(&mut self, outer: OpId, skips_host: bool) -> Fallible<()> {
        for region in self.module[outer].regions.clone() {
            let is_marked =
                |&block: &BlockId| self.module[block].ops.iter().any(|&op| Target::of(&self.module[op]).is_some());
            match region[..] {
                [block] => self.block(block, skips_host)?,
                _ if region.iter().any(is_marked) => {
                    return Err(self.module.error(outer, "a region of several blocks cannot be raised"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn is_on_host(&self, op: OpId) -> bool {
        Target::of(&self.module[op]).is_some_and(|target| target.device == self.host)
    }

    /// Only the host may call another device, so only its ops are entered. The host's own ops in there stay inline.
    fn enter(&mut self, ops: &[OpId]) -> Fallible<()> {
        ops.iter().try_for_each(|&op| if self.is_on_host(op) { self.regions(op, true) } else { Ok(()) })
    }

    fn block(&mut self, block: BlockId, skips_host: bool) -> Fallible<()> {
        let dependencies = Dependencies::of(self.module, block);
        let groups = self.groups(&dependencies, skips_host)?;
        let planned = |group: &Vec<OpIndex>| NewFunction { name: Text::new(), ops: dependencies.ops_of(group) };
        let outlines: Vec<NewFunction> = groups.iter().map(planned).collect();
        let outlined = move_to_functions(self.module, block, &outlines);
        let staying = self.module[block].ops.clone();
        let calls = outlined.iter().map(|(_, call)| *call);
        self.module[block].ops =
            dependencies.running_order(&groups, calls).into_iter().chain(staying.last().copied()).collect();
        for (planned, (function, call)) in outlines.iter().zip(outlined) {
            self.name(&planned.ops, function, call);
            self.enter(&planned.ops)?;
        }
        self.enter(&staying)
    }

    /// Key by key, with the accelerators' first.
    fn groups(&self, dependencies: &Dependencies, skips_host: bool) -> Fallible<Vec<Vec<OpIndex>>> {
        let key = |op: OpId| {
            let target = Target::of(&self.module[op]).filter(|target| !skips_host || target.device != self.host)?;
            Some((
                target.device,
                target.inference_type.filter(|_| !self.ignores_type),
                self.module[op].stated(FINGERPRINT),
            ))
        };
        // An op that states no compiler version goes with the first that its key has.
        let mut first_versions = HashMap::default();
        for &op in dependencies.ops.iter().rev() {
            first_versions.extend(key(op).zip(self.module[op].stated(COMPILER_VERSION)));
        }
        let versioned = |op: OpId| {
            key(op).map(|key| (self.module[op].stated(COMPILER_VERSION).or(first_versions.get(&key).copied()), key))
        };
        let mut by_key =
            dependencies.group_by(self.module, versioned, |op, last| dependencies.last_effect[op] <= Some(last))?;
        by_key.sort_by_key(|groups| self.is_on_host(dependencies.ops[groups[0][0]]));
        Ok(by_key.into_iter().flatten().collect())
    }

    fn name(&mut self, ops: &[OpId], function: OpId, call: OpId) {
        let module = &mut *self.module;
        let target = Target::of(&module[ops[0]]).expect("only ops with a target are grouped");
        let (interface, name) = self.namer.next(&target.device, target.type_name());
        module[function].set_symbol(name.clone());
        module[call].set_callee(name);
        module[call].location = module[ops[ops.len() - 1]].location.clone();
        for op in [function, call] {
            target.stamp(&mut module[op]);
            module[op].set(keys::INTERFACE_NAME, Attribute::String(interface.clone()));
        }
        for key in [FINGERPRINT, COMPILER_VERSION] {
            let stated = ops.iter().find_map(|&op| module[op].stated(key)).cloned();
            module[function].attributes.extend(stated.map(|text| (key.into(), Attribute::String(text))));
        }
        let top = module.body();
        module[top].ops.push(function);
    }
}

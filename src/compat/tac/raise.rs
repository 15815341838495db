//! `tfl-raise-target-subgraphs`: groups the ops of each block by target, and outlines the groups.

use foldhash::HashMap;
use opplace_graph::ir::{Attribute, BlockId, Module, OpId, keys};
use opplace_graph::source::{Fallible, Text};
use opplace_solver::problem::{InferenceType, OpIndex};

use super::Target;
use super::hardware::host;
use crate::compat::Context;
use crate::outline::{Namer, NewFunction, move_to_functions};
use crate::tensorflow::Dependencies;

/// Ops that differ in either of these never share a subgraph.
const FINGERPRINT: &str = "tac.custom_options_fingerprint";
const COMPILER_VERSION: &str = "tac.delegate_compiler_version";

#[derive(Clone, Copy, Default)]
pub struct RaiseOptions {
    /// Leaves the host's ops where they are.
    pub skips_host: bool,
    /// Lets ops of one device share a subgraph whatever their inference types.
    pub ignores_type: bool,
}

pub fn raise(module: &mut Module, context: &mut Context, options: RaiseOptions) -> Fallible<()> {
    let host_ops = if options.skips_host { HostOps::Stay } else { HostOps::Raise };
    let mut raiser =
        Raiser { namer: Namer::new(module), host: host(context.model), ignores_type: options.ignores_type, module };
    for function in raiser.module.functions().collect::<Vec<_>>() {
        raiser.regions(function, host_ops)?;
    }
    Ok(())
}

/// Whether the host's ops in a block become subgraphs too.
#[derive(Clone, Copy, PartialEq)]
enum HostOps {
    Raise,
    Stay,
}

/// What the ops of one subgraph have in common, apart from their compiler's version.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key<'a> {
    device: Text,
    inference_type: Option<InferenceType>,
    fingerprint: Option<&'a Text>,
}

struct Raiser<'a> {
    module: &'a mut Module,
    namer: Namer,
    host: Text,
    ignores_type: bool,
}

impl Raiser<'_> {
    fn regions(&mut self, outer: OpId, host_ops: HostOps) -> Fallible<()> {
        for region in self.module[outer].regions.clone() {
            let is_marked =
                |&block: &BlockId| self.module[block].ops.iter().any(|&op| Target::of(&self.module[op]).is_some());
            match region[..] {
                [block] => self.block(block, host_ops)?,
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

    /// Raises the ops within the regions of `ops`. Only the host may call another device, so only its ops are entered.
    fn enter(&mut self, ops: &[OpId]) -> Fallible<()> {
        for &op in ops {
            if self.is_on_host(op) {
                self.regions(op, HostOps::Stay)?;
            }
        }
        Ok(())
    }

    fn block(&mut self, block: BlockId, host_ops: HostOps) -> Fallible<()> {
        let dependencies = Dependencies::of(self.module, block);
        let groups = self.groups(&dependencies, host_ops)?;
        let planned = |group: &Vec<OpIndex>| NewFunction { name: Text::new(), ops: dependencies.ops_of(group) };
        let outlines: Vec<NewFunction> = groups.iter().map(planned).collect();
        let outlined = move_to_functions(self.module, block, &outlines);
        let staying = self.module[block].ops.clone();
        let calls = outlined.iter().map(|(_, call)| *call);
        let mut ops = dependencies.running_order(&groups, calls);
        if let Some(&terminator) = staying.last() {
            ops.push(terminator);
        }
        self.module[block].ops = ops;
        for (planned, (function, call)) in outlines.iter().zip(outlined) {
            self.name(&planned.ops, function, call);
            self.enter(&planned.ops)?;
        }
        self.enter(&staying)
    }

    /// The ops of each subgraph. The subgraphs of one key are together, and the host's come last.
    fn groups(&self, dependencies: &Dependencies, host_ops: HostOps) -> Fallible<Vec<Vec<OpIndex>>> {
        let key = |op: OpId| {
            let Target { device, inference_type } = Target::of(&self.module[op])?;
            if host_ops == HostOps::Stay && device == self.host {
                return None;
            }
            let inference_type = if self.ignores_type { None } else { inference_type };
            Some(Key { device, inference_type, fingerprint: self.module[op].stated(FINGERPRINT) })
        };
        // An op that states no compiler version goes with the first that its key has.
        let mut first_versions = HashMap::default();
        for &op in dependencies.ops.iter() {
            if let Some(version) = self.module[op].stated(COMPILER_VERSION)
                && let Some(key) = key(op)
            {
                first_versions.entry(key).or_insert(version);
            }
        }
        let versioned = |op: OpId| {
            key(op).map(|key| (self.module[op].stated(COMPILER_VERSION).or(first_versions.get(&key).copied()), key))
        };
        let mut by_key =
            dependencies.group_by(self.module, versioned, |op, last| dependencies.last_effect[op] <= Some(last))?;
        by_key.sort_by_key(|groups| self.is_on_host(dependencies.ops[groups[0][0]]));
        Ok(by_key.into_iter().flatten().collect())
    }

    /// Gives a new function and its call their names and attributes, and adds the function to the module.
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
            if let Some(text) = ops.iter().find_map(|&op| module[op].stated(key)).cloned() {
                module[function].attributes.set(key.into(), Attribute::String(text));
            }
        }
        let top = module.body();
        module[top].ops.push(function);
    }
}

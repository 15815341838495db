//! Moves groups of a block's ops into functions of their own, and calls those.

use foldhash::{HashMap, HashMapExt, HashSet};
use smallvec::SmallVec;

use crate::ir::{BlockId, Location, Module, Op, OpId, RETURN, ValueId, ValueMap, keys};
use crate::source::Text;

/// A function to be made.
pub struct Outline {
    pub name: Text,
    /// In running order.
    pub ops: Vec<OpId>,
}

/// Gives each group's function and call, which are in no block yet. The block's other ops are made to read the calls.
pub fn outline(module: &mut Module, block: BlockId, groups: &[Outline]) -> Vec<(OpId, OpId)> {
    let moved = groups.iter().enumerate().flat_map(|(position, group)| group.ops.iter().map(move |&op| (position, op)));
    let mut group_of = HashMap::with_capacity(module[block].ops.len());
    group_of.extend(moved.clone().flat_map(|(group, op)| module[op].results().map(move |value| (value, group as u32))));
    // The values that are used outside their group, and once it is outlined, the call's results that stand for them.
    let mut outside = ValueMap::with_capacity(group_of.len() / 2);
    let staying = others(module, block, moved.clone().map(|(_, op)| op));
    outside.extend(staying.iter().flat_map(|&op| module.uses(op)).map(|value| (value, value)));
    for (group, op) in moved {
        outside.extend(
            module.uses(op).filter(|value| group_of.get(value) != Some(&(group as u32))).map(|value| (value, value)),
        );
    }
    let (mut outlined, mut parameters) = (Vec::with_capacity(groups.len()), ValueMap::default());
    for (position, group) in groups.iter().enumerate() {
        let is_own = |value: &ValueId| group_of.get(value) == Some(&(position as u32));
        outlined.push(extract(module, group, is_own, &mut outside, &mut parameters));
    }
    let readers = outlined.iter().map(|(_, call)| call).chain(&staying);
    readers.for_each(|&op| module.replace_uses(op, &outside));
    module[block].ops = staying;
    outlined
}

/// The ops of a block that are not among `ops`.
pub fn others(module: &Module, block: BlockId, ops: impl Iterator<Item = OpId>) -> Vec<OpId> {
    let ops: HashSet<OpId> = ops.collect();
    module[block].ops.iter().copied().filter(|op| !ops.contains(op)).collect()
}

/// Hands out the names `func_N` and `func_N_KIND_TYPE`. A number that the program already uses is passed over.
pub struct Namer {
    taken: HashSet<Text>,
    next: usize,
}

impl Namer {
    pub fn new(module: &Module) -> Self {
        let names = |function: OpId| [module[function].symbol(), module[function].text(&keys::INTERFACE_NAME)];
        Self { taken: module.functions().flat_map(names).flatten().cloned().collect(), next: 0 }
    }

    /// An interface's name, and that of its function.
    pub fn next(&mut self, kind: &str, inference_type: &str) -> (Text, Text) {
        loop {
            let interface = format!("func_{}", self.next);
            let name = [&interface, kind, inference_type].join("_");
            self.next += 1;
            if !self.taken.contains(interface.as_str()) && !self.taken.contains(name.as_str()) {
                return (interface.into(), name.into());
            }
        }
    }
}

/// Parameters come in order of first use, and results in order of definition.
fn extract(
    module: &mut Module,
    group: &Outline,
    is_own: impl Fn(&ValueId) -> bool,
    outside: &mut ValueMap,
    parameters: &mut ValueMap,
) -> (OpId, OpId) {
    let (body, mut call) = (module.add_block(), Op::call(group.name.clone(), []));
    let mut passed: SmallVec<[ValueId; 8]> =
        group.ops.iter().flat_map(|&op| module.uses(op)).filter(|value| !is_own(value)).collect();
    passed.retain(|value| {
        let is_new = !parameters.contains_key(value);
        if is_new {
            parameters.insert(*value, module.add_argument(body, module[*value].ty.clone(), None));
            call.operands.push(*value);
        }
        is_new
    });
    group.ops.iter().for_each(|&op| module.replace_uses(op, parameters));
    // Clearing the whole map would cost its capacity for every later group.
    for value in &passed {
        parameters.remove(value);
    }
    let end = Op::new(
        RETURN,
        group.ops.iter().flat_map(|&op| module[op].results()).filter(|value| outside.contains_key(value)),
    );
    let (results, end) = (end.operands.clone(), module.add_op(end, []));
    module[body].ops = group.ops.iter().copied().chain([end]).collect();
    let location =
        Location { name: None, position: group.ops.last().map(|&op| module[op].location.position).unwrap_or_default() };
    let function = module.add_function(group.name.clone(), body, location.clone());
    module[function].make_private();
    let types: SmallVec<[_; 4]> = results.iter().map(|&value| module[value].ty.clone()).collect();
    let call = module.add_op(call.located(location), types);
    outside.extend(results.into_iter().zip(module[call].results()));
    (function, call)
}

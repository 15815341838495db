//! Moves groups of a block's ops into functions of their own.

use foldhash::{HashMap, HashMapExt, HashSet};
use opplace_graph::ir::{BlockId, Location, Module, Op, OpId, RETURN, ValueId, ValueMap, keys};
use opplace_graph::source::Text;
use smallvec::SmallVec;

/// A function to be made.
pub struct NewFunction {
    pub name: Text,
    /// In running order.
    pub ops: Vec<OpId>,
}

/// A group that is being taken out of its block.
pub struct Group<'a> {
    /// Its place among the groups.
    pub position: usize,
    /// What the group's ops read that they do not make, in order of use.
    pub used: &'a [ValueId],
    /// What they make that others read, in order of definition.
    pub results: &'a [ValueId],
}

/// Takes the groups out of the block. For each, `make` gives the op that stands for it, which is in no block yet, and
/// whose results the other ops are made to read.
pub fn replace_groups(
    module: &mut Module,
    block: BlockId,
    groups: &[&[OpId]],
    mut make: impl FnMut(&mut Module, Group) -> OpId,
) -> Vec<OpId> {
    let moved = groups.iter().enumerate().flat_map(|(position, ops)| ops.iter().map(move |&op| (position, op)));
    let mut group_of = HashMap::with_capacity(module[block].ops.len());
    group_of.extend(moved.clone().flat_map(|(group, op)| module[op].results().map(move |value| (value, group as u32))));
    let is_foreign = |value: &ValueId, group: usize| group_of.get(value) != Some(&(group as u32));

    // The values that are used outside their group, and once it is replaced, the results that stand for them.
    let mut outside = ValueMap::with_capacity(group_of.len() / 2);
    let staying = others(module, block, moved.clone().map(|(_, op)| op));
    outside.extend(staying.iter().flat_map(|&op| module.uses(op)).map(|value| (value, value)));
    for (group, op) in moved {
        outside.extend(module.uses(op).filter(|value| is_foreign(value, group)).map(|value| (value, value)));
    }

    let mut stand_ins = Vec::with_capacity(groups.len());
    for (position, ops) in groups.iter().enumerate() {
        let used = ops.iter().flat_map(|&op| module.uses(op)).filter(|value| is_foreign(value, position));
        let results = ops.iter().flat_map(|&op| module[op].results()).filter(|value| outside.contains_key(value));
        let used: SmallVec<[_; 8]> = used.collect();
        let results: SmallVec<[_; 4]> = results.collect();
        let op = *stand_ins.push_mut(make(module, Group { position, used: &used, results: &results }));
        outside.extend(results.into_iter().zip(module[op].results()));
    }
    for (group, &op) in stand_ins.iter().enumerate() {
        module.map_uses(op, &mut |value| {
            if is_foreign(&value, group) { *outside.get(&value).unwrap_or(&value) } else { value }
        });
    }
    for &op in staying.iter() {
        module.replace_uses(op, &outside);
    }
    module[block].ops = staying;
    stand_ins
}

/// Gives each group's function and call, which are in no block yet.
pub fn move_to_functions(module: &mut Module, block: BlockId, groups: &[NewFunction]) -> Vec<(OpId, OpId)> {
    let mut functions = Vec::with_capacity(groups.len());
    let mut maker = FunctionMaker::default();
    let ops: Vec<&[OpId]> = groups.iter().map(|group| &group.ops[..]).collect();
    let calls = replace_groups(module, block, &ops, |module, Group { position, used, results }| {
        let NewFunction { name, ops } = &groups[position];
        let location = ops.last().map(|&op| module[op].location.unnamed()).unwrap_or_default();
        let (function, operands) = maker.make(module, name.clone(), ops, used, results, location.clone());
        module[*functions.push_mut(function)].make_private();
        module.add_op(Op::call(name.clone(), operands).located(location), module.types_of(results))
    });
    functions.into_iter().zip(calls).collect()
}

/// The ops of a block that are not among `ops`.
pub fn others(module: &Module, block: BlockId, ops: impl Iterator<Item = OpId>) -> Vec<OpId> {
    let ops: HashSet<OpId> = ops.collect();
    module[block].ops.iter().copied().filter(|op| !ops.contains(op)).collect()
}

/// Keeps its table from one function to the next.
#[derive(Default)]
pub struct FunctionMaker {
    parameters: ValueMap,
}

impl FunctionMaker {
    /// A function of `ops`, with a parameter for each distinct value that is `used`. Also gives those values.
    pub fn make(
        &mut self,
        module: &mut Module,
        name: Text,
        ops: &[OpId],
        used: &[ValueId],
        results: &[ValueId],
        location: Location,
    ) -> (OpId, Vec<ValueId>) {
        let body = module.block_of(ops.to_vec(), RETURN, results.iter().copied());
        let mut passed = Vec::new();
        for &value in used {
            self.parameters
                .entry(value)
                .or_insert_with(|| module.add_argument(body, module[*passed.push_mut(value)].ty.clone(), None));
        }
        for &op in ops.iter().chain(&[module.terminator(body)]) {
            module.replace_uses(op, &self.parameters);
        }
        // Clearing the whole map would cost its capacity for every later function.
        for value in &passed {
            self.parameters.remove(value);
        }
        (module.add_function(name, body, location), passed)
    }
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

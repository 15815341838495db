//! Moves groups of a block's ops into functions of their own, and calls those.

use foldhash::{HashMap, HashMapExt, HashSet};
use smallvec::SmallVec;

use crate::ir::{BlockId, Location, Module, Op, OpId, RETURN, ValueId, ValueMap};
use crate::source::Text;

pub struct Piece {
    pub name: Text,
    /// In running order.
    pub ops: Vec<OpId>,
}

/// Outlines pieces that are given in running order. The block's other ops must not depend on them, apart from its
/// terminator. Gives each piece's function, which is not yet in the module's body, and its call.
pub fn outline(module: &mut Module, block: BlockId, pieces: Vec<Piece>) -> Vec<(OpId, OpId)> {
    let moved = pieces.iter().enumerate().flat_map(|(position, piece)| piece.ops.iter().map(move |&op| (position, op)));
    let mut piece_of = HashMap::with_capacity(module[block].ops.len());
    piece_of.extend(moved.clone().flat_map(|(piece, op)| module[op].results().map(move |value| (value, piece as u32))));
    // The values that are used outside their piece, and once it is outlined, the call's results that stand for them.
    let mut outside = ValueMap::with_capacity(piece_of.len() / 2);
    outside.extend(module.returned(block).iter().map(|&value| (value, value)));
    for (piece, op) in moved.clone() {
        outside.extend(
            module.uses(op).filter(|value| piece_of.get(value) != Some(&(piece as u32))).map(|value| (value, value)),
        );
    }
    let (mut outlined, mut parameters) = (Vec::with_capacity(pieces.len()), ValueMap::default());
    for (position, piece) in pieces.iter().enumerate() {
        let is_own = |value: &ValueId| piece_of.get(value) == Some(&(position as u32));
        outlined.push(extract(module, piece, is_own, &mut outside, &mut parameters));
    }
    replace_ops(module, block, moved.map(|(_, op)| op), outlined.iter().map(|(_, call)| *call).collect());
    let terminator = *module[block].ops.last().expect("a body has a terminator");
    module.map_uses(terminator, &mut |value| outside[&value]);
    outlined
}

/// Takes `old` out of a block, and puts `new` just before its terminator.
pub fn replace_ops(module: &mut Module, block: BlockId, old: impl Iterator<Item = OpId>, new: Vec<OpId>) {
    let (old, ops) = (old.collect::<HashSet<_>>(), &mut module[block].ops);
    let terminator = ops.pop();
    ops.retain(|op| !old.contains(op));
    ops.extend(new.into_iter().chain(terminator));
}

/// Parameters come in order of first use, and results in order of definition.
fn extract(
    module: &mut Module,
    piece: &Piece,
    is_own: impl Fn(&ValueId) -> bool,
    outside: &mut ValueMap,
    parameters: &mut ValueMap,
) -> (OpId, OpId) {
    let (body, mut call) = (module.add_block(), Op::call(piece.name.clone(), []));
    let mut passed: SmallVec<[ValueId; 8]> =
        piece.ops.iter().flat_map(|&op| module.uses(op)).filter(|value| !is_own(value)).collect();
    passed.retain(|value| {
        let is_new = !parameters.contains_key(value);
        if is_new {
            parameters.insert(*value, module.add_argument(body, module[*value].ty.clone(), None));
            call.operands.push(outside[value]);
        }
        is_new
    });
    piece.ops.iter().for_each(|&op| module.map_uses(op, &mut |value| parameters.get(&value).copied().unwrap_or(value)));
    // Clearing the whole map would cost its capacity for every later piece.
    for value in &passed {
        parameters.remove(value);
    }
    let end = Op::new(
        RETURN,
        piece.ops.iter().flat_map(|&op| module[op].results()).filter(|value| outside.contains_key(value)),
    );
    let (results, end) = (end.operands.clone(), module.add_op(end, []));
    module[body].ops = piece.ops.iter().copied().chain([end]).collect();
    let location =
        Location { name: None, position: piece.ops.last().map(|&op| module[op].location.position).unwrap_or_default() };
    let function = module.add_function(piece.name.clone(), body, location.clone());
    module[function].make_private();
    let types: SmallVec<[_; 4]> = results.iter().map(|&value| module[value].ty.clone()).collect();
    let call = module.add_op(call.located(location), types);
    outside.extend(results.into_iter().zip(module[call].results()));
    (function, call)
}

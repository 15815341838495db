//! Gives TensorFlow's calls, loops and branches the forms in which placement sees most of them.

use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, BlockId, Module, Op, OpId, Scalar, Symbols, Type, ValueId, keys};
use opplace_graph::ops::{Flow, control};
use opplace_graph::rewrite::{Replacement, replace_ops};

use crate::device::Cluster;

pub fn simplify(module: &mut Module) {
    let symbols = module.symbols();
    let has_clusters = !Cluster::all(module).is_empty();
    let mut repeated = Vec::new();
    replace_ops(module, module.root, |module, _, op| {
        let name = tf::name_of(&module[op])?;
        if let ("Identity", &[handle], 1) = (name, &module[op].operands[..], module[op].results().len()) {
            return module[handle].ty.is_resource().then(|| Replacement::by_values([handle]));
        } else if matches!(name, "PartitionedCall" | "StatefulPartitionedCall" | "LegacyCall" | "TPUPartitionedCall") {
            return plain_call(module, &symbols, op);
        }
        let control = control(module, &symbols, op)?;
        repeated.extend(
            control.bodies.last().filter(|_| control.flow == Flow::Loop).map(|body| (body.block, body.function)),
        );
        // Only with regions can a cluster's loop or branch have ops on both sides.
        (has_clusters && module[op].regions.is_empty()).then(|| with_regions(module, &symbols, op))?
    });
    for (block, function) in repeated {
        reveal_invariants(module, block, function);
    }
}

/// A call that is inlined, and whose types need only be compatible with its callee's.
pub fn loose_call(module: &mut Module, callee: OpId, operands: &[ValueId], old: OpId, types: Vec<Type>) -> OpId {
    let call = Op::call(module[callee].symbol().cloned().unwrap_or_default(), operands.iter().copied());
    let call = call.with_attribute(&keys::KIND, Attribute::String(module[old].kind.clone()));
    module.add_op(call.located(module[old].location.clone()), types)
}

fn plain_call(module: &mut Module, symbols: &Symbols, op: OpId) -> Option<Replacement> {
    let callee = *symbols.get(module[op].get("f")?.as_symbol()?).filter(|&&callee| module[callee].entry().is_some())?;
    if module[op].flag("_XlaMustCompile") {
        return None;
    }
    // The last operand of a call to a TPU only picks the core.
    let count = module[op].operands.len().checked_sub(usize::from(module[op].kind == "tf.TPUPartitionedCall"))?;
    let call = loose_call(
        module,
        callee,
        &module[op].operands.clone()[..count],
        op,
        module.result_types(op).cloned().collect(),
    );
    tf::hand_down(module, op, &[call]);
    Some(Replacement::by_op(module, call))
}

/// The region forms test a scalar boolean. Adds the op that makes one, if need be.
pub fn as_condition(module: &mut Module, value: ValueId, beside: OpId, ops: &mut Vec<OpId>) -> ValueId {
    let ty = Type::tensor(&[], Scalar::BOOL);
    if module[value].ty == ty {
        return value;
    }
    let test = module.add_op(Op::new("tf.ToBool".into(), [value]).located(module[beside].location.unnamed()), [ty]);
    ops.push(test);
    module[test].result()
}

fn with_regions(module: &mut Module, symbols: &Symbols, old: OpId) -> Option<Replacement> {
    let control = control(module, symbols, old).filter(|control| control.flow != Flow::Call)?;
    let is_loop = control.flow == Flow::Loop;
    let mut blocks = Vec::new();
    for (position, body) in control.bodies.iter().enumerate() {
        let block = module.block_of(Vec::new(), tf::YIELD, []);
        let argument =
            |&value: &ValueId| if is_loop { module.add_argument(block, module[value].ty.clone(), None) } else { value };
        let operands: Vec<ValueId> = control.passed.iter().map(argument).collect();
        let call = loose_call(module, body.function?, &operands, old, module.types_of(module.returned(body.block)));
        let mut ops = vec![call];
        let mut returned: Vec<ValueId> = module[call].results().collect();
        if is_loop && position == 0 {
            returned = vec![as_condition(module, *returned.first()?, old, &mut ops)];
        }
        module.set_inner_ops(block, ops);
        let end = module.terminator(block);
        module[end].operands = returned.into();
        blocks.push(block);
    }
    let mut op = module[old].clone().with_blocks(blocks);
    let mut ops = Vec::new();
    if !is_loop {
        let chooser = *op.operands.first()?;
        op.operands =
            [if op.kind == "tf.If" { as_condition(module, chooser, old, &mut ops) } else { chooser }][..].into();
    }
    op.kind = arcstr::format!("{}Region", op.kind);
    for key in ["cond", "body", "then_branch", "else_branch", "branches"] {
        drop(op.remove(key));
    }
    tf::hand_down(module, old, &ops);
    ops.push(module.add_op(op, module.result_types(old).cloned().collect::<Vec<_>>()));
    Some(Replacement::by_ops(module, ops))
}

/// TensorFlow hands what a loop never changes through identities, which would make it cross a link on each trip.
fn reveal_invariants(module: &mut Module, block: BlockId, function: Option<OpId>) {
    let end = module.terminator(block);
    for (position, argument) in module[block].arguments.clone().into_iter().enumerate() {
        if module[end].operands.get(position).is_some_and(|&value| tf::behind_identities(module, value) == argument) {
            module[end].operands[position] = argument;
        }
    }
    if let Some(function) = function {
        module.update_signature(function);
    }
}

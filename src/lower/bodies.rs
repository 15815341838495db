//! Gives TensorFlow's calls, loops and branches the forms in which placement sees most of them.

use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, BlockId, Module, Op, OpId, Scalar, Symbols, Type, ValueId, keys};
use opplace_graph::ops::{Flow, control};
use opplace_graph::rewrite::{Replacement, replace_ops};

use crate::device::Cluster;

/// Makes plain calls of TensorFlow's, drops identities of handles, and shows what each loop leaves unchanged.
pub fn simplify(module: &mut Module) {
    let symbols = module.symbols();
    let has_clusters = !Cluster::all(module).is_empty();
    let mut loop_bodies = Vec::new();
    replace_ops(module, module.root, |module, _, op| {
        let name = tf::name_of(&module[op])?;
        if let ("Identity", &[handle], 1) = (name, &module[op].operands[..], module[op].results().len()) {
            return module[handle].ty.is_resource().then(|| Replacement::by_values([handle]));
        } else if matches!(name, "PartitionedCall" | "StatefulPartitionedCall" | "LegacyCall" | "TPUPartitionedCall") {
            return plain_call(module, &symbols, op);
        }
        let control = control(module, &symbols, op)?;
        if control.flow == Flow::Loop
            && let Some(body) = control.bodies.last()
        {
            loop_bodies.push((body.block, body.function));
        }
        // A cluster's loop or branch can have ops on both the host and the TPU only in the form with regions.
        if has_clusters && module[op].regions.is_empty() { with_regions(module, &symbols, op) } else { None }
    });
    for (block, function) in loop_bodies {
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
    let mut operands = module[op].operands.to_vec();
    if module[op].kind == "tf.TPUPartitionedCall" {
        operands.pop()?;
    }
    let call = loose_call(module, callee, &operands, op, module.result_types(op).cloned().collect());
    tf::hand_down(module, op, &[call]);
    Some(Replacement::by_op(module, call))
}

/// `value` as the scalar boolean that the forms with regions test. If that takes a conversion, it is added to `ops`.
pub fn as_condition(module: &mut Module, value: ValueId, beside: OpId, ops: &mut Vec<OpId>) -> ValueId {
    let ty = Type::tensor(&[], Scalar::BOOL);
    if module[value].ty == ty {
        return value;
    }
    let test = module.add_op(Op::new("tf.ToBool".into(), [value]).located(module[beside].location.unnamed()), [ty]);
    ops.push(test);
    module[test].result()
}

/// Turns a loop or a branch that names functions into one whose regions call them.
fn with_regions(module: &mut Module, symbols: &Symbols, old: OpId) -> Option<Replacement> {
    let control = control(module, symbols, old).filter(|control| control.flow != Flow::Call)?;
    let is_loop = control.flow == Flow::Loop;
    let mut blocks = Vec::new();
    for (position, body) in control.bodies.iter().enumerate() {
        let block = module.block_of(Vec::new(), tf::YIELD, []);
        // A loop's regions take arguments, and a branch's read the values from outside.
        let mut operands = control.passed.clone();
        if is_loop {
            for operand in &mut operands {
                *operand = module.add_argument(block, module[*operand].ty.clone(), None);
            }
        }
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
        let chooser = if op.kind == "tf.If" { as_condition(module, chooser, old, &mut ops) } else { chooser };
        op.operands = vec![chooser].into();
    }
    op.kind = arcstr::format!("{}Region", op.kind);
    for key in ["cond", "body", "then_branch", "else_branch", "branches"] {
        op.remove(key);
    }
    tf::hand_down(module, old, &ops);
    ops.push(module.add_op(op, module.result_types(old).cloned().collect::<Vec<_>>()));
    Some(Replacement::by_ops(module, ops))
}

/// Makes a loop's body return an argument itself where it returns an identity of that argument. TensorFlow passes
/// unchanged values through identities, and they would otherwise seem to cross a link on each trip.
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

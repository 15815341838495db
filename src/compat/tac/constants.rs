//! `tfl-fold-constants-to-subgraph`: a function gets its own copy of the constants that it is passed.

use foldhash::{HashMap, HashSet};
use opplace_graph::ir::{Attribute, Module, Op, OpId, Scalar, Type, ValueId, ValueMap, keys};
use opplace_graph::ops::{is_variable, state_operands};
use opplace_graph::source::Text;

/// Which of the constants that a function is passed it gets a copy of.
#[derive(Clone, Copy, PartialEq)]
pub enum Folding {
    /// Only shapes, axes and biases.
    Small,
    All,
}

pub fn fold_constants(module: &mut Module, folding: Folding) {
    let ops = module.nested_ops(module.root);
    let position_of: HashMap<OpId, usize> = ops.iter().copied().zip(0..).collect();
    let mut calls = HashMap::<Text, Vec<OpId>>::default();
    let mut otherwise_named = HashSet::<Text>::default();
    for &id in &ops {
        let op = &module[id];
        match op.callee() {
            // Picking may yet send a call to any view of its interface.
            Some(callee) => {
                calls.entry(callee.clone()).or_default().push(id);
                if let Some(interface) = op.text(&keys::INTERFACE_NAME) {
                    calls.entry(interface.clone()).or_default().push(id);
                }
            }
            None => {
                let values = op.all_attributes().flat_map(|(_, value)| std::iter::once(value).chain(value.items()));
                otherwise_named.extend(values.filter_map(Attribute::as_symbol).cloned());
            }
        }
    }
    for function in module.functions().collect::<Vec<_>>() {
        let Some(name) = module[function].symbol() else { continue };
        // A function that something other than a call names may be passed anything.
        if otherwise_named.contains(name) {
            continue;
        }
        let Some(block) = module[function].entry() else { continue };
        let Some(mut callers) = calls.get(name).cloned() else { continue };
        if let Some(alike) = module[function].text(&keys::INTERFACE_NAME).and_then(|interface| calls.get(interface)) {
            callers.extend(alike);
        }
        let states: HashSet<ValueId> =
            module.nested_ops(function).into_iter().flat_map(|op| state_operands(&module[op])).collect();
        let mut folded = Vec::<(OpId, ValueId)>::new();
        for (position, &parameter) in module[block].arguments.iter().enumerate() {
            if !states.contains(&parameter)
                && let Some(constant) = common_constant(module, &callers, position, folding)
            {
                folded.push((constant, parameter));
            }
        }
        // TAC puts each copy at the top of the block, so they end up in the reverse of the program's order.
        folded.sort_by_key(|(constant, _)| std::cmp::Reverse(position_of.get(constant)));
        let copies: Vec<OpId> =
            folded.iter().map(|&(constant, _)| module.clone_op(constant, &mut ValueMap::default())).collect();
        let replaced: ValueMap =
            folded.iter().zip(&copies).map(|(&(_, parameter), &copy)| (parameter, module[copy].result())).collect();
        module.replace_uses(function, &replaced);
        module[block].ops.splice(..0, copies);
    }
}

/// The constant that every call passes as one operand, if there is one and it is to be copied.
fn common_constant(module: &Module, calls: &[OpId], position: usize, folding: Folding) -> Option<OpId> {
    let mut passed = calls.iter().map(|&call| module.defining_op(*module[call].operands.get(position)?));
    let first = passed.next()?.filter(|&op| is_copied(module, op, folding))?;
    let is_same = |other: &Op| other.kind == module[first].kind && other.properties == module[first].properties;
    passed.all(|other| other.is_some_and(|other| other == first || is_same(&module[other]))).then_some(first)
}

fn is_copied(module: &Module, id: OpId, folding: Folding) -> bool {
    let op = &module[id];
    let is_constant =
        matches!(op.kind.as_str(), "tfl.pseudo_const" | "tfl.pseudo_qconst" | "arith.constant" | "stablehlo.constant");
    let is_small = |ty: &Type| {
        matches!(ty.scalar(), Some(Scalar::I32 | Scalar::I64)) || ty.quantized().is_some_and(|each| each.bits == 32)
    };
    is_constant
        && op.operands.is_empty()
        && op.results().len() == 1
        && !is_variable(op)
        && (folding == Folding::All || is_small(&module[op.result()].ty))
}

//! `tfl-fold-constants-to-subgraph`: a function gets its own copy of the constants that it is passed.

use foldhash::{HashMap, HashSet};
use opplace_graph::ir::{Attribute, Module, Op, OpId, Scalar, Type, ValueId, ValueMap, keys};
use opplace_graph::ops::{is_variable, state_operands};
use opplace_graph::source::Text;

/// Without `folds_all`, only shapes, axes and biases are copied.
pub fn fold_constants(module: &mut Module, folds_all: bool) {
    let ops = module.nested_ops(module.root);
    let position_of: HashMap<OpId, usize> = ops.iter().copied().zip(0..).collect();
    let mut calls = HashMap::<Text, Vec<OpId>>::default();
    let mut otherwise_named = HashSet::<Text>::default();
    for &id in &ops {
        let op = &module[id];
        match op.callee() {
            // Picking may yet send a call to any view of its interface.
            Some(callee) => {
                for name in [Some(callee), op.text(&keys::INTERFACE_NAME)].into_iter().flatten() {
                    calls.entry(name.clone()).or_default().push(id);
                }
            }
            None => {
                let values = op.all_attributes().flat_map(|(_, value)| std::iter::once(value).chain(value.items()));
                otherwise_named.extend(values.filter_map(Attribute::as_symbol).cloned());
            }
        }
    }
    for (name, function) in
        module.functions().filter_map(|op| Some((module[op].symbol()?.clone(), op))).collect::<Vec<_>>()
    {
        let (Some(block), Some(own), false) =
            (module[function].entry(), calls.get(&name), otherwise_named.contains(&name))
        else {
            continue;
        };
        let alike = module[function].text(&keys::INTERFACE_NAME).and_then(|interface| calls.get(interface));
        let states: HashSet<ValueId> =
            module.nested_ops(function).into_iter().flat_map(|op| state_operands(&module[op])).collect();
        let common = |(position, &parameter): (usize, &ValueId)| {
            let mut passed = own
                .iter()
                .chain(alike.into_iter().flatten())
                .map(|&call| module.defining_op(*module[call].operands.get(position)?));
            let first =
                passed.next()?.filter(|&op| is_copied(module, op, folds_all) && !states.contains(&parameter))?;
            let is_same =
                |other: &Op| (&other.kind, &other.properties) == (&module[first].kind, &module[first].properties);
            passed
                .all(|other| other.is_some_and(|other| other == first || is_same(&module[other])))
                .then_some((first, parameter))
        };
        let mut folded: Vec<(OpId, ValueId)> = module[block].arguments.iter().enumerate().filter_map(common).collect();
        // TAC puts each copy before the last.
        folded.sort_by_key(|(constant, _)| std::cmp::Reverse(position_of.get(constant)));
        let copies: Vec<OpId> =
            folded.iter().map(|&(constant, _)| module.clone_op(constant, &mut ValueMap::default())).collect();
        let replaced: ValueMap =
            folded.iter().zip(&copies).map(|(&(_, parameter), &copy)| (parameter, module[copy].result())).collect();
        module.replace_uses(function, &replaced);
        module[block].ops.splice(..0, copies);
    }
}

fn is_copied(module: &Module, id: OpId, folds_all: bool) -> bool {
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
        && (folds_all || is_small(&module[op.result()].ty))
}

//! Rule 7: inlining the functions gives the original back.
//!
//! Each value gets a hash of the op that makes it and of that op's operands, looking through calls and inserted
//! conversions. Two programs then compute the same if they have the same hashes, whatever their names and order. An op
//! of the original that was rewritten is rewritten again, and its hash is that of the outcome.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use opplace_arena::IdVec;
use opplace_graph::ir::{Attribute, BlockId, Dense, DenseData, Module, Op, OpId, Scalar, Symbols, ValueId, keys};
use opplace_graph::ops::{Flow, control, is_foldable, is_frozen_handle, roots};
use opplace_graph::rewrite::{Conversion, Rewrites};
use opplace_graph::source::Text;
use opplace_solver::problem::InferenceType;

use super::trace::is_transfer;
use super::{Findings, Rule, describe};
use crate::cost::{Rewritten, modes};

/// By name, the ops that were rewritten, with the inference type that they had then.
pub type RewrittenOps = HashMap<Text, (Rewrites, InferenceType)>;

/// What a placed program says of its rewrites.
pub fn recorded_rewrites(placed: &Module) -> RewrittenOps {
    let recorded = |op: OpId| {
        let rewrites = Rewrites::from_attribute(placed[op].get(&keys::REWRITES)?).ok()?;
        let inference_type = InferenceType::named(placed[op].text(&keys::INFERENCE_TYPE)?)?;
        Some((placed[op].name().clone(), (rewrites, inference_type)))
    };
    placed.nested_ops(placed.root).into_iter().filter_map(recorded).collect()
}

/// The hash of what an op computes.
#[derive(Clone, Copy)]
struct Print {
    hash: u64,
    op: OpId,
}

/// What a program computes, in a form that does not change when it is placed.
pub struct Fingerprint {
    /// Each op that is no weight, and each entry function, in running order.
    prints: Vec<Print>,
}

impl Fingerprint {
    /// The fingerprint of a program, as it would be with these of its ops rewritten.
    pub fn of(module: &Module, rewritten: &RewrittenOps) -> Self {
        Self::with_symbols(module, &module.symbols(), rewritten)
    }

    fn with_symbols(module: &Module, symbols: &Symbols, rewritten: &RewrittenOps) -> Self {
        let mut hasher = Hasher::new(module, symbols, rewritten);
        for (function, _) in roots(module, symbols) {
            let block = module[function].entry().expect("a root has a body");
            hasher.arguments(block, hash(module[function].symbol()));
            let outputs = hasher.block(block);
            hasher.prints.push(Print { hash: hash((module[function].symbol(), outputs)), op: function });
        }
        Self { prints: hasher.prints }
    }

    /// Reports the first op that only one side has. All that follow from it differ too.
    pub(super) fn check(&self, original: &Module, symbols: &Symbols, findings: &mut Findings) {
        let placed = Self::with_symbols(findings.module, symbols, &RewrittenOps::default());
        let module = findings.module;
        if let Some(op) = placed.first_not_in(self) {
            let message = format!("{} computes something that the original does not", describe(&module[op]));
            findings.add(Rule::Original, op, message);
        } else if let Some(op) = self.first_not_in(&placed) {
            let message = format!("{} of the original is missing", describe(&original[op]));
            let finding = findings.add(Rule::Original, module.root, message);
            finding.op = Some(original[op].name().to_string());
            finding.span = original.span(op);
        }
    }

    fn first_not_in(&self, other: &Self) -> Option<OpId> {
        let known: HashSet<u64> = other.prints.iter().map(|print| print.hash).collect();
        self.prints.iter().find(|print| !known.contains(&print.hash)).map(|print| print.op)
    }
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// What is known of a value.
#[derive(Clone, Copy, Default)]
struct Known {
    hash: u64,
    /// The hash of the type that the original gives it.
    declared: u64,
    is_weight: bool,
}

struct Hasher<'a> {
    module: &'a Module,
    symbols: &'a Symbols,
    rewritten: &'a RewrittenOps,
    values: IdVec<ValueId, Known>,
    prints: Vec<Print>,
}

impl<'a> Hasher<'a> {
    fn new(module: &'a Module, symbols: &'a Symbols, rewritten: &'a RewrittenOps) -> Self {
        let values = module.per_value(Known::default());
        let prints = Vec::with_capacity(module.value_count());
        Self { module, symbols, rewritten, values, prints }
    }

    /// Gives a block's arguments hashes of their own. `context` tells the block from all others.
    fn arguments(&mut self, block: BlockId, context: u64) {
        for (position, &argument) in self.module[block].arguments.iter().enumerate() {
            let declared = hash(&self.module[argument].ty);
            self.values[argument] = Known { hash: hash((context, position, declared)), declared, is_weight: false };
        }
    }

    fn list(&self, values: &[ValueId]) -> u64 {
        values.iter().fold(0, |all, &value| hash((all, self.values[value].hash)))
    }

    /// Gives the hash of what the block returns.
    fn block(&mut self, block: BlockId) -> u64 {
        for &op in self.module.inner_ops(block) {
            self.op(op);
        }
        let returned = self.module.returned(block);
        returned.iter().fold(self.list(returned), |all, &value| hash((all, &self.module[value].ty)))
    }

    fn op(&mut self, id: OpId) {
        let module = self.module;
        let op = &module[id];
        if let Some(block) = op.callee().and_then(|name| module[*self.symbols.get(name)?].entry()) {
            for (&operand, &argument) in op.operands.iter().zip(&module[block].arguments) {
                self.values[argument] = self.values[operand];
            }
            for &inner in module.inner_ops(block) {
                self.op(inner);
            }
            for (&returned, result) in module.returned(block).iter().zip(op.results()) {
                self.values[result] = self.values[returned];
            }
        } else if self.is_conversion(id) || is_transfer(module, id) {
            self.values[op.result()] = self.values[op.operands[0]];
        } else if let Some(form) = self.rewritten_form(id) {
            self.rewritten_op(id, &form);
        } else {
            self.plain_op(id);
        }
    }

    fn plain_op(&mut self, id: OpId) {
        let module = self.module;
        let op = &module[id];
        let own = hash((&op.kind, attributes_hash(op), self.list(&op.operands)));
        let own = self.with_bodies(id, own);
        let is_weight = op.operands.iter().all(|&operand| self.values[operand].is_weight) && is_foldable(op)
            || is_frozen_handle(op);
        let declared_types = op.attributes.get(&keys::DECLARED_TYPES).map_or(&[][..], Attribute::items);
        let mut print = own;
        for (position, result) in op.results().enumerate() {
            let declared =
                hash(declared_types.get(position).and_then(Attribute::as_type).unwrap_or(&module[result].ty));
            print = hash((print, declared));
            self.values[result] = Known { hash: print, declared, is_weight };
        }
        if !is_weight {
            self.prints.push(Print { hash: print, op: id });
        }
    }

    fn rewritten_form(&self, id: OpId) -> Option<Rewritten> {
        let &(rewrites, inference_type) = self.rewritten.get(self.module[id].name())?;
        let mode = modes(self.module, id).into_iter().find(|mode| mode.inference_type == inference_type)?;
        Rewritten::of(self.module, id, mode, rewrites)
    }

    /// Hashes an op's rewritten form in its place.
    fn rewritten_op(&mut self, id: OpId, form: &Rewritten) {
        let op = &self.module[id];
        let none = RewrittenOps::default();
        let mut inner = Hasher::new(&form.module, self.symbols, &none);
        for (&copy, &operand) in form.operands.iter().zip(&op.operands) {
            inner.values[copy] = self.values[operand];
        }
        for &new in &form.replacement.ops {
            inner.op(new);
        }
        for (result, &new) in op.results().zip(&form.replacement.results) {
            self.values[result] = inner.values[new];
        }
        self.prints.extend(inner.prints.into_iter().map(|print| Print { op: id, ..print }));
    }

    /// A marked op that keeps the shape, and gives either the declared type or the form that ops compute in.
    fn is_conversion(&self, id: OpId) -> bool {
        let op = &self.module[id];
        let [operand] = op.operands[..] else { return false };
        if op.results().len() != 1 || op.attributes.get(&keys::CONVERSION).is_none() {
            return false;
        }
        let ty = &self.module[op.result()].ty;
        let has_right_element = match Conversion::of(op) {
            Some(Conversion::Dequantize) => ty.scalar() == Some(Scalar::F32),
            Some(Conversion::Quantize) => ty.scalar() == Some(Scalar::I8) || hash(ty) == self.values[operand].declared,
            None => false,
        };
        has_right_element && ty.shape() == self.module[operand].ty.shape()
    }

    /// An op's own hash, joined with those of its bodies or regions.
    fn with_bodies(&mut self, id: OpId, own: u64) -> u64 {
        let module = self.module;
        let mut all = own;
        let Some(control) = control(module, self.symbols, id) else {
            for block in module[id].blocks() {
                self.arguments(block, all);
                all = hash((all, self.block(block)));
            }
            return all;
        };
        for body in &control.bodies {
            self.arguments(body.block, all);
            let passed = module[body.block].arguments.iter().zip(&control.passed);
            for ((&argument, &operand), &is_invariant) in passed.zip(&control.invariant) {
                // A placed body may read such a value from its source, or have its own copy of the weight.
                if is_invariant || control.flow != Flow::Loop && self.values[operand].is_weight {
                    self.values[argument] = Known { declared: self.values[argument].declared, ..self.values[operand] };
                }
            }
            all = hash((all, self.block(body.block)));
        }
        all
    }
}

/// A sum, so that it does not depend on whether an attribute is written as a property.
fn attributes_hash(op: &Op) -> u64 {
    let mut sum = 0u64;
    for (key, value) in op.all_attributes().filter(|(key, _)| !keys::is_placement(key)) {
        let term = match value.as_dense() {
            Some(dense) => hash((key, dense_hash(dense))),
            None => hash((key, value)),
        };
        sum = sum.wrapping_add(term);
    }
    sum
}

/// Large constants may be written without their data, and equal elements as one.
fn dense_hash(dense: &Dense) -> u64 {
    fn elements_hash<T: Hash + PartialEq>(items: impl Iterator<Item = T>) -> u64 {
        let mut items: Vec<T> = items.collect();
        if items.iter().all(|item| *item == items[0]) {
            items.truncate(1);
        }
        hash(items)
    }
    let data = match (&dense.data, dense.words()) {
        _ if !dense.is_small() || dense.ty.elements() == Some(0.0) => 0,
        (_, Some(words)) => elements_hash(words),
        (DenseData::Strings(strings), _) => elements_hash(strings.iter()),
        // Other element types come back from text as they were spelled, and cannot be compared.
        _ => 0,
    };
    hash((&dense.ty, data))
}

//! Rule 7: inlining the functions gives the original back.
//!
//! Each value gets a hash of the op that makes it and of that op's operands, looking through calls and inserted
//! conversions. Two programs then compute the same if they have the same hashes, whatever their names and order. An op
//! of the original that was rewritten is rewritten again, and its hash is that of the outcome.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use opplace_arena::IdVec;
use opplace_graph::ir::{Attribute, BlockId, Dense, DenseData, Module, OpId, Scalar, Symbols, ValueId, keys};
use opplace_graph::ops::{Flow, control, is_foldable, is_frozen_handle, roots};
use opplace_graph::rewrite::Rewrites;
use opplace_graph::source::Text;
use opplace_solver::problem::InferenceType;

use super::calls::describe;
use super::trace::is_transfer;
use super::{Findings, Rule};
use crate::cost::{Rewritten, modes};

/// By name, the ops that were rewritten, with the inference type that they had then.
pub type RewrittenOps = HashMap<Text, (Rewrites, InferenceType)>;

/// What a placed program says of its rewrites.
pub fn recorded_rewrites(placed: &Module) -> RewrittenOps {
    let recorded = |op: OpId| {
        let rewrites = Rewrites::from_attribute(placed[op].get(&keys::REWRITES)?).ok()?;
        Some((placed[op].name().clone(), (rewrites, InferenceType::named(placed[op].text(&keys::INFERENCE_TYPE)?)?)))
    };
    placed.nested_ops(placed.root).into_iter().filter_map(recorded).collect()
}

pub struct Fingerprint {
    /// Each op that is no weight, and each entry function, in running order.
    prints: Vec<(u64, OpId)>,
}

impl Fingerprint {
    pub fn of(module: &Module, rewritten: &RewrittenOps) -> Self {
        Self::with_symbols(module, &module.symbols(), rewritten)
    }

    fn with_symbols(module: &Module, symbols: &Symbols, rewritten: &RewrittenOps) -> Self {
        let mut hasher = Hasher::new(module, symbols, rewritten);
        for (function, _) in roots(module, symbols) {
            let block = module[function].entry().expect("a root has a body");
            hasher.arguments(block, hash(module[function].symbol()));
            let outputs = hasher.block(block);
            hasher.prints.push((hash((module[function].symbol(), outputs)), function));
        }
        Self { prints: hasher.prints }
    }

    /// Reports the first op that only one side has. All that follow from it differ too.
    pub(super) fn check(&self, original: &Module, symbols: &Symbols, findings: &mut Findings) {
        let placed = Self::with_symbols(findings.module, symbols, &RewrittenOps::default());
        let first_lacking = |own: &Self, other: &Self| {
            let known: HashSet<u64> = other.prints.iter().map(|print| print.0).collect();
            own.prints.iter().find(|print| !known.contains(&print.0)).map(|print| print.1)
        };
        if let Some(op) = first_lacking(&placed, self) {
            findings.add(
                Rule::Original,
                op,
                format!("{} computes something that the original does not", describe(&findings.module[op])),
            );
        } else if let Some(op) = first_lacking(self, &placed) {
            let finding = findings.add(
                Rule::Original,
                findings.module.root,
                format!("{} of the original is missing", describe(&original[op])),
            );
            finding.op = Some(original[op].name().to_string());
            finding.span = original.span(op);
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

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
    prints: Vec<(u64, OpId)>,
}

impl<'a> Hasher<'a> {
    fn new(module: &'a Module, symbols: &'a Symbols, rewritten: &'a RewrittenOps) -> Self {
        let values = module.per_value(Known::default());
        let prints = Vec::with_capacity(module.value_count());
        Self { module, symbols, rewritten, values, prints }
    }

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
        for &op in self.module.inner_ops(block).iter() {
            self.op(op);
        }
        let returned = self.module.returned(block);
        returned.iter().fold(self.list(returned), |all, &value| hash((all, &self.module[value].ty)))
    }

    fn op(&mut self, id: OpId) {
        let module = self.module;
        let op = &self.module[id];
        if let Some(block) = op.callee().and_then(|name| module[*self.symbols.get(name)?].entry()) {
            for (&operand, &argument) in op.operands.iter().zip(&module[block].arguments) {
                self.values[argument] = self.values[operand];
            }
            for &inner in module.inner_ops(block).iter() {
                self.op(inner);
            }
            return module
                .returned(block)
                .iter()
                .zip(op.results())
                .for_each(|(&returned, result)| self.values[result] = self.values[returned]);
        } else if self.is_conversion(id) || is_transfer(module, id) {
            self.values[op.result()] = self.values[op.operands[0]];
            return;
        } else if !self.rewritten.is_empty() && self.rewrite(id).is_some() {
            return;
        }
        // The sum does not depend on whether an attribute is written as a property.
        let attributes = op.all_attributes().filter(|(key, _)| !keys::is_placement(key));
        let attributes = attributes.fold(0u64, |sum, (key, value)| {
            sum.wrapping_add(
                value.as_dense().map_or_else(|| hash((key, value)), |dense| hash((key, dense_hash(dense)))),
            )
        });
        let own = hash((&op.kind, attributes, self.list(&op.operands)));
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
            self.prints.push((print, id));
        }
    }

    /// Hashes an op's rewritten form in its place, if it has one.
    fn rewrite(&mut self, id: OpId) -> Option<()> {
        let module = self.module;
        let op = &self.module[id];
        let none = RewrittenOps::default();
        let &(rewrites, inference_type) = self.rewritten.get(op.name())?;
        let mode = modes(module, id).into_iter().find(|mode| mode.inference_type == inference_type)?;
        let form = Rewritten::of(module, id, mode, rewrites)?;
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
        self.prints.extend(inner.prints.into_iter().map(|(print, _)| (print, id)));
        Some(())
    }

    /// A marked op that keeps the shape, and gives either the declared type or the form that ops compute in.
    fn is_conversion(&self, id: OpId) -> bool {
        let op = &self.module[id];
        let (&[operand], 1, Some(_)) = (&op.operands[..], op.results().len(), op.attributes.get(&keys::CONVERSION))
        else {
            return false;
        };
        let ty = &self.module[op.result()].ty;
        let is_working_form = matches!(
            (op.kind.as_str(), ty.scalar()),
            ("tfl.dequantize", Some(Scalar::F32)) | ("tfl.quantize", Some(Scalar::I8))
        );
        ty.shape() == self.module[operand].ty.shape()
            && (is_working_form || op.kind == "tfl.quantize" && hash(ty) == self.values[operand].declared)
    }

    fn with_bodies(&mut self, id: OpId, own: u64) -> u64 {
        let module = self.module;
        let Some(control) = control(module, self.symbols, id) else {
            return module[id].blocks().fold(own, |all, block| {
                self.arguments(block, all);
                hash((all, self.block(block)))
            });
        };
        control.bodies.iter().fold(own, |all, body| {
            self.arguments(body.block, all);
            for ((&argument, &operand), &is_invariant) in
                module[body.block].arguments.iter().zip(&control.passed).zip(&control.invariant)
            {
                if is_invariant || control.flow != Flow::Loop && self.values[operand].is_weight {
                    self.values[argument] = Known { declared: self.values[argument].declared, ..self.values[operand] };
                }
            }
            hash((all, self.block(body.block)))
        })
    }
}

/// Large constants may be written without their data, and equal elements as one.
fn dense_hash(dense: &Dense) -> u64 {
    fn runs<T: Hash + PartialEq>(items: impl Iterator<Item = T>) -> u64 {
        let mut items: Vec<T> = items.collect();
        items.truncate(if items.iter().all(|item| *item == items[0]) { 1 } else { items.len() });
        hash(items)
    }
    let data = match (&dense.data, dense.words()) {
        _ if !dense.is_small() || dense.ty.elements() == Some(0.0) => 0,
        (_, Some(words)) => runs(words),
        (DenseData::Strings(strings), _) => runs(strings.iter()),
        // Other element types come back from text as they were spelled, and cannot be compared.
        _ => 0,
    };
    hash((&dense.ty, data))
}

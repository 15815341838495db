//! The last step of settling: writes what was learnt into the ops, and reports what does not fit.

use super::{Basis, Inference};
use crate::dialects::dialect_of;
use crate::ir::{Attribute, Dense, DenseData, OpId, keys};
use crate::ops::{Assumed, Assumptions, Class, class_of, control};
use crate::source::{Diagnostics, Text, did_you_mean};

impl Inference<'_> {
    /// Writes what was learnt into an op and all within it.
    pub(super) fn finish(&mut self, op: OpId) {
        let mut functions = Vec::new();
        if let Some(control) = control(self.module, &self.symbols, op) {
            self.set_runs(op, &control);
            functions.extend(control.bodies.iter().filter_map(|body| body.function));
        }
        for block in self.module[op].blocks().collect::<Vec<_>>() {
            for position in 0..self.module[block].ops.len() {
                self.finish(self.module[block].ops[position]);
            }
        }
        for function in functions {
            self.finish(function);
        }
        if self.module[op].signature().is_some() {
            self.module.update_signature(op);
        }
        let values = || self.module[op].operands.iter().copied().chain(self.module[op].results());
        let basis = values().map(|value| self.basis(value)).max().unwrap_or(Basis::Exact);
        if !self.declared.is_empty() && values().any(|value| self.declared.contains_key(&value)) {
            self.follow_new_types(op, basis);
        }
        if basis != Basis::Exact {
            self.module[op].set(keys::DYNAMIC, Attribute::Unit);
        } else if self.is_settled_shape_query(op) {
            self.fold_shape_query(op);
        }
        self.record_usage(op);
    }

    /// Checks that an op suits the types that its tensors have been given, and updates its own copy of them.
    fn follow_new_types(&mut self, id: OpId, basis: Basis) {
        let op = &self.module[id];
        if op.operands.is_empty() || op.results().len() == 0 {
            return;
        }
        let dialect = dialect_of(&op.kind);
        if !self.unreached.contains(&id)
            && basis != Basis::Estimate
            && let Some(misfit) = dialect.misfit(&self.query(id))
        {
            let error = self.module.error(id, format!("with these sizes, {} {misfit}", op.describe()));
            let help = "the model was exported for other sizes, or the shapes that were given disagree";
            self.faults.push(error.help(help));
        } else if let Some(key) = dialect.result_type_attribute()
            && op.has(key)
        {
            let ty = self.module[op.result()].ty.clone();
            self.module[id].set(key.into(), Attribute::Type(ty));
        }
    }

    /// Whether an op only asks about a shape that is static.
    fn is_settled_shape_query(&self, id: OpId) -> bool {
        let op = &self.module[id];
        !op.has(&keys::EXPLICIT_COSTS)
            && class_of(&op.kind) == Class::Shape
            && op.results().len() == 1
            && op.regions.is_empty()
            && self.module.types(id).all(|ty| ty.elements().is_some())
    }

    /// Turns a question about a static shape into a constant, so that it no longer uses the tensor.
    fn fold_shape_query(&mut self, id: OpId) {
        let result = self.module[id].result();
        let ty = self.module[result].ty.clone();
        let value = match (self.known.computed.get(&result), ty.scalar(), ty.shape()) {
            (Some(numbers), Some(scalar), Some(shape)) => {
                let sizes: Vec<i64> = numbers.iter().map(|&size| size as i64).collect();
                Dense::from_integers(shape, scalar, &sizes)
            }
            _ => Dense { ty, data: DenseData::ELIDED },
        };
        let op = &mut self.module[id];
        let constant = dialect_of(&op.kind).constant_kind(op);
        let kind = std::mem::replace(&mut op.kind, constant);
        op.operands.clear();
        op.properties = [("value".into(), value.into())].into_iter().collect();
        op.set(keys::KIND, Attribute::String(kind));
    }

    /// Reports each assumption that matched nothing.
    pub(super) fn check_all_used(&mut self) {
        let Assumptions { dims, shapes, trips, probabilities, .. } = self.assumptions;
        let known = &self.known_names;
        check_used(&mut self.faults, dims, "open dimension", &known.dims);
        check_used(&mut self.faults, shapes, "input, and no tensor of unknown size", &known.shapes);
        check_used(&mut self.faults, trips, "loop", &known.loops);
        check_used(&mut self.faults, probabilities, "branch", &known.branches);
    }
}

fn check_used<T>(faults: &mut Diagnostics, all: &[Assumed<T>], what: &str, known: &[Text]) {
    for unused in all.iter().filter(|each| !each.is_used()) {
        let name = unused.name.text();
        let listed = known.first().map(|first| format!("one such name is `{first}`"));
        let error = unused.span.error(format!("`{name}` names no {what}"));
        faults.push(error.maybe_help(did_you_mean(name, known).or(listed)));
    }
}

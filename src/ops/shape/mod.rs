//! Settles what a graph leaves open: binds input sizes, infers shapes, folds shape arithmetic, and fixes how often
//! each body runs. The results are written into the module, so that a placed program records them.

mod bodies;
mod fold;
mod inputs;
mod query;
mod slicing;
#[cfg(test)]
mod tests;
mod tfl;

use foldhash::{HashMap, HashSet};

use self::query::Query;
pub use self::query::axis;
use super::{Assumption, Assumptions, Class, class_of, control, roots};
use crate::ir::{Attribute, BlockId, DYNAMIC, Dense, DenseData, Module, OpId, Shape, Symbols, Type, ValueId, keys};
use crate::source::{Diagnostics, Error, ErrorKind, Text, did_you_mean};

/// Applies `assumptions` to an expanded module whose ops have names. `defaults` are the input shapes that the file
/// suggests. Gives a note on each thing that was assumed for want of being told.
pub fn settle(
    module: &mut Module,
    assumptions: &Assumptions,
    defaults: &[(ValueId, Shape)],
) -> Result<Vec<String>, Error> {
    let symbols = module.symbols();
    let roots = roots(module, &symbols);
    let mut inference = Inference {
        module,
        symbols,
        assumptions,
        declared: HashMap::default(),
        integers: HashMap::default(),
        data_dependent: HashSet::default(),
        varying: HashSet::default(),
        open: Open::default(),
        notes: Vec::new(),
        faults: Diagnostics::default(),
    };
    for &(function, _) in &roots {
        let block = inference.module[function].entry().expect("a root has a body");
        inference.bind_inputs(function, block, defaults);
        inference.block(block);
    }
    roots.iter().for_each(|&(function, _)| inference.finish(function));
    inference.check_all_used();
    inference.faults.check(ErrorKind::BadInput)?;
    Ok(inference.notes)
}

struct Inference<'a> {
    module: &'a mut Module,
    symbols: Symbols,
    assumptions: &'a Assumptions,
    /// The source's type of each value that has been given a more exact one.
    declared: HashMap<ValueId, Type>,
    /// The contents of small integer tensors that have been computed.
    integers: HashMap<ValueId, Vec<i64>>,
    /// The values whose shape rests on an assumption about the data.
    data_dependent: HashSet<ValueId>,
    /// The loop arguments whose shape changes from trip to trip.
    varying: HashSet<ValueId>,
    open: Open,
    notes: Vec<String>,
    faults: Diagnostics,
}

/// The names that assumptions could have matched, for suggestions.
#[derive(Default)]
struct Open {
    dims: Vec<Text>,
    shapes: Vec<Text>,
    loops: Vec<Text>,
    branches: Vec<Text>,
}

impl Inference<'_> {
    /// A loop's body is inferred again when a guess about its arguments fails, so this must be repeatable.
    fn block(&mut self, block: BlockId) {
        for position in 0..self.module[block].ops.len() {
            let op = self.module[block].ops[position];
            self.module[op].results().for_each(|result| self.forget(result));
            match control(self.module, &self.symbols, op) {
                Some(control) => self.bodies(op, &control),
                None => self.plain_op(op),
            }
            self.module[op].results().for_each(|result| self.assume_shape(result));
        }
    }

    fn plain_op(&mut self, op: OpId) {
        if self.module.result_types(op).any(|ty| ty.static_shape().is_none()) {
            let shapes = tfl::shapes(&self.query(op)).unwrap_or_default();
            let from_data = self.module[op].operands.iter().any(|operand| self.data_dependent.contains(operand));
            for (result, shape) in self.module[op].results().zip(shapes) {
                self.refine(result, &shape, from_data);
            }
        }
        let Some(result) = self.module[op].results().next() else { return };
        if fold::can_hold_sizes(&self.module[result].ty)
            && let Some(integers) = fold::integers(&self.query(op))
        {
            self.integers.insert(result, integers);
            if self.module[op].operands.iter().any(|operand| self.data_dependent.contains(operand)) {
                self.data_dependent.insert(result);
            }
        }
    }

    fn query(&self, op: OpId) -> Query<'_> {
        Query { module: self.module, op: &self.module[op], computed: &self.integers }
    }

    fn forget(&mut self, value: ValueId) {
        if let Some(ty) = self.declared.remove(&value) {
            self.module[value].ty = ty;
        }
        self.integers.remove(&value);
        self.data_dependent.remove(&value);
    }

    /// Fills in a value's unknown sizes. False if `shape` contradicts what is declared.
    fn refine(&mut self, value: ValueId, shape: &[i64], from_data: bool) -> bool {
        let ty = &self.module[value].ty;
        let agrees = |declared: &[i64]| {
            declared.len() == shape.len() && declared.iter().zip(shape).all(|(&a, &b)| a == DYNAMIC || a == b)
        };
        if !ty.shape().is_none_or(agrees) || shape.iter().any(|&size| size < 0) || !Type::is_within_limit(shape) {
            return false;
        }
        if ty.static_shape().is_none() && !ty.is_resource() {
            let refined = Type::tensor(shape, ty.element().clone());
            self.declared.insert(value, std::mem::replace(&mut self.module[value].ty, refined));
            self.data_dependent.extend(from_data.then_some(value));
        }
        true
    }

    /// Takes the user's word for a shape that is still unknown.
    fn assume_shape(&mut self, value: ValueId) {
        if self.module[value].ty.elements().is_none() {
            self.assume_shape_as(value, true);
        }
    }

    fn assume_shape_as(&mut self, value: ValueId, from_data: bool) {
        let name = self.module.value_name(value);
        if let Some(assumed) = Assumption::find(&self.assumptions.shapes, &[&name])
            && !self.refine(value, &assumed.value, from_data)
        {
            let message =
                format!("`{name}` is a `{}`, which cannot have the shape {}", self.module[value].ty, assumed.text);
            self.faults.push(assumed.span.error(message));
        }
        self.open.shapes.push(name);
    }

    /// Writes what was learnt into an op and all within it.
    fn finish(&mut self, op: OpId) {
        let functions = self.set_runs(op);
        for block in self.module[op].blocks().collect::<Vec<_>>() {
            (0..self.module[block].ops.len()).for_each(|position| self.finish(self.module[block].ops[position]));
        }
        functions.into_iter().for_each(|function| self.finish(function));
        if self.module[op].signature().is_some() {
            self.module.update_signature(op);
        }
        let values = || self.module[op].operands.iter().copied().chain(self.module[op].results());
        let from_data = !self.data_dependent.is_empty() && values().any(|value| self.data_dependent.contains(&value));
        if !self.declared.is_empty() && values().any(|value| self.declared.contains_key(&value)) {
            self.follow_new_types(op);
        }
        if from_data {
            self.module[op].set(keys::DYNAMIC, Attribute::Unit);
        } else if !self.module[op].has(&keys::EXPLICIT_COSTS) && class_of(&self.module[op].kind) == Class::Shape {
            self.fold_shape_query(op);
        }
    }

    fn follow_new_types(&mut self, id: OpId) {
        let op = &self.module[id];
        let ends = (self.module.operand_types(id).next(), self.module.result_types(id).next().cloned());
        let (Some(input), Some(output)) = ends else { return };
        if op.kind == "tfl.reshape" && input.elements().zip(output.elements()).is_some_and(|(a, b)| a != b) {
            let message = format!("with these input sizes, {} would turn a `{input}` into a `{output}`", op.describe());
            self.faults.push(self.module.error(id, message).help("the model was exported for other sizes"));
        } else if op.has("qtype") {
            self.module[id].set("qtype".into(), Attribute::Type(output));
        }
    }

    /// Turns a question about a static shape into a constant, so that it no longer uses the tensor.
    fn fold_shape_query(&mut self, id: OpId) {
        let (Some(result), true) =
            (self.module[id].results().next(), self.module.types(id).all(|ty| ty.elements().is_some()))
        else {
            return;
        };
        let ty = self.module[result].ty.clone();
        let value = match (self.integers.get(&result), ty.scalar(), ty.shape()) {
            (Some(integers), Some(scalar), Some(shape)) => Dense::from_integers(shape, scalar, integers),
            _ => Dense { ty, data: DenseData::ELIDED },
        };
        let op = &mut self.module[id];
        let kind = std::mem::replace(&mut op.kind, "tfl.pseudo_const".into());
        op.operands.clear();
        op.properties = [("value".into(), value.into())].into_iter().collect();
        op.set(keys::KIND, Attribute::String(kind));
    }

    fn check_all_used(&mut self) {
        fn check<T>(faults: &mut Diagnostics, all: &[Assumption<T>], what: &str, known: &[Text]) {
            for unused in all.iter().filter(|each| !each.is_used()) {
                let name = unused.name.text();
                let listed = known.first().map(|first| format!("one such name is `{first}`"));
                let error = unused.span.error(format!("`{name}` names no {what}"));
                faults.push(error.maybe_help(did_you_mean(name, known).or(listed)));
            }
        }
        let (Assumptions { dims, shapes, trips, probabilities }, open) = (self.assumptions, &self.open);
        check(&mut self.faults, dims, "open dimension of an input", &open.dims);
        check(&mut self.faults, shapes, "input, and no tensor of unknown size", &open.shapes);
        check(&mut self.faults, trips, "loop", &open.loops);
        check(&mut self.faults, probabilities, "branch", &open.branches);
    }
}

//! Settles what a graph leaves open: binds input sizes, infers shapes, folds shape arithmetic, and fixes how often
//! each body runs. The results are written into the module, so that a placed program records them.

mod bodies;
mod fold;
mod hints;
mod hlo;
mod inputs;
mod onnx;
mod query;
mod slicing;
mod tf;
mod tfl;

use foldhash::{HashMap, HashSet};

pub use self::hints::{Hints, Stored};
pub use self::query::axis;
use self::query::{Numbers, Query};
use super::assumptions::shape_text;
use super::{Assumption, Assumptions, BOUNDARY, Class, Flow, class_of, control, roots};
use crate::dialects::onnx::{CONSTANT, is_unknown, op_type, result_elements};
use crate::ir::{
    Attribute, BlockId, DYNAMIC, Dense, DenseData, Module, OpId, Symbols, Type, ValueId, comma_separated, keys,
};
use crate::source::{Diagnostics, Error, ErrorKind, Text, did_you_mean};

/// What settling learnt besides that which it wrote into the module.
pub struct Settled {
    /// One for each thing that was assumed for want of being told.
    pub notes: Vec<String>,
    /// The shapes that were taken from a profile, each as the name and value of a `--shape`.
    pub observed: Vec<[String; 2]>,

    /// The values whose shape rests on an assumption about the data.
    pub data_dependent: HashSet<ValueId>,
}

/// Applies `assumptions` to an expanded module whose ops have names.
pub fn settle(module: &mut Module, assumptions: &Assumptions, hints: &Hints) -> Result<Settled, Error> {
    let symbols = module.symbols();
    let roots = roots(module, &symbols);
    let mut inference = Inference {
        module,
        symbols,
        assumptions,
        hints,
        declared: HashMap::default(),
        numbers: Numbers::default(),
        dims: HashMap::default(),
        observed: Vec::new(),

        unreached: HashSet::default(),
        data_dependent: HashSet::default(),
        varying: HashSet::default(),
        open: Open::default(),
        notes: Vec::new(),
        faults: Diagnostics::default(),
    };
    for &(function, _) in &roots {
        let block = inference.module[function].entry().expect("a root has a body");
        inference.bind_inputs(function, block);
        inference.block(block);
    }
    for &(function, _) in roots.iter() {
        inference.finish(function);
    }
    inference.check_all_used();
    inference.faults.check(ErrorKind::BadInput)?;
    let Inference { module, notes, mut observed, data_dependent, .. } = inference;
    observed.sort_unstable();
    observed.dedup();
    let observed = observed
        .into_iter()
        .map(|value| [module.value_name(value).to_string(), shape_text(&module[value].ty)])
        .collect();
    Ok(Settled { notes, observed, data_dependent })
}

struct Inference<'a> {
    module: &'a mut Module,
    symbols: Symbols,
    assumptions: &'a Assumptions,
    hints: &'a Hints,
    /// The source's type of each value that has been given a more exact one.
    declared: HashMap<ValueId, Type>,
    numbers: Numbers,
    /// The size of each named dimension of the inputs.
    dims: HashMap<Text, i64>,
    observed: Vec<ValueId>,

    /// The ops of branches that are never taken with these sizes, which therefore need not suit them.
    unreached: HashSet<OpId>,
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
            for result in self.module[op].results() {
                self.forget(result);
            }
            match control(self.module, &self.symbols, op) {
                Some(control) if control.flow == Flow::Loop && op_type(&self.module[op]).is_some() => {
                    self.onnx_loop(op, control.bodies[0].block)
                }
                Some(control) => self.bodies(op, &control),
                None => self.plain_op(op),
            }
            for result in self.module[op].results() {
                self.assume_shape(result);
            }
        }
    }

    fn plain_op(&mut self, op: OpId) {
        let results = self.module[op].results();
        let is_onnx = op_type(&self.module[op]).is_some();
        let from_data = self.module[op].operands.iter().any(|operand| self.data_dependent.contains(operand));
        if is_onnx && let Some(elements) = result_elements(self.module, &self.module[op]) {
            let each = elements.iter().chain(elements.last().into_iter().cycle());
            for (result, element) in results.clone().zip(each) {
                self.refine_element(result, element.clone());
            }
        }
        if self.module.result_types(op).any(|ty| ty.static_shape().is_none()) {
            let shapes = match self.module[op].dialect() {
                _ if is_onnx => onnx::shapes(&self.query(op)),
                _ if self.module[op].kind == BOUNDARY => self.query(op).shapes(),
                "tf" => tf::shapes(&self.query(op)),
                "stablehlo" | "mhlo" | "chlo" => hlo::shapes(&self.query(op)),
                _ => tfl::shapes(&self.query(op)),
            };
            for (result, shape) in results.clone().zip(shapes.unwrap_or_default()) {
                self.refine(result, &shape, from_data);
            }
        }
        for (position, result) in results.enumerate() {
            let numbers = match is_onnx {
                true => onnx::evaluate(&self.query(op), position),
                false if position == 0 && fold::can_hold_sizes(&self.module[result].ty) => {
                    fold::integers(&self.query(op)).map(|all| all.into_iter().map(|each| each as f64).collect())
                }
                false => None,
            };
            if let Some(numbers) = numbers {
                self.numbers.insert(result, numbers);
                if from_data {
                    self.data_dependent.insert(result);
                }
            }
        }
    }

    fn query(&self, op: OpId) -> Query<'_> {
        Query { module: self.module, op: &self.module[op], computed: &self.numbers }
    }

    fn forget(&mut self, value: ValueId) {
        if let Some(ty) = self.declared.remove(&value) {
            self.module[value].ty = ty;
        }
        self.numbers.remove(&value);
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
            self.set_type(value, Type::tensor(shape, ty.element().clone()));
            if from_data {
                self.data_dependent.insert(value);
            }
        }
        true
    }

    fn refine_element(&mut self, value: ValueId, element: Type) {
        if is_unknown(&self.module[value].ty) {
            self.set_type(value, self.module[value].ty.with_element(element));
        }
    }

    fn set_type(&mut self, value: ValueId, ty: Type) {
        let old = std::mem::replace(&mut self.module[value].ty, ty);
        self.declared.entry(value).or_insert(old);
    }

    /// Writes what was learnt into an op and all within it.
    fn finish(&mut self, op: OpId) {
        let functions = self.set_runs(op);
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
        let from_data = !self.data_dependent.is_empty() && values().any(|value| self.data_dependent.contains(&value));
        if !self.declared.is_empty() && values().any(|value| self.declared.contains_key(&value)) {
            self.follow_new_types(op);
        }
        if from_data {
            self.module[op].set(keys::DYNAMIC, Attribute::Unit);
        } else if !self.module[op].has(&keys::EXPLICIT_COSTS)
            && class_of(&self.module[op].kind) == Class::Shape
            && self.module[op].results().len() == 1
            && self.module[op].regions.is_empty()
        {
            self.fold_shape_query(op);
        }
    }

    fn follow_new_types(&mut self, id: OpId) {
        let op = &self.module[id];
        let ends = (self.module.operand_types(id).next(), self.module.result_types(id).next().cloned());
        let (Some(input), Some(output)) = ends else { return };
        let is_reshape = matches!(op.kind.as_str(), "tfl.reshape" | "onnx.Reshape" | "tf.Reshape");
        let misfit = if is_reshape && input.elements().zip(output.elements()).is_some_and(|(a, b)| a != b) {
            Some(format!("would turn a `{input}` into a `{output}`"))
        } else {
            let fails = onnx::broadcast_operands(&self.query(id)).is_some() && onnx::shapes(&self.query(id)).is_none();
            fails.then(|| {
                format!(
                    "cannot broadcast {}",
                    comma_separated(self.module.operand_types(id).map(|ty| format!("`{ty}`")))
                )
            })
        };
        if let Some(misfit) = misfit.filter(|_| !self.unreached.contains(&id)) {
            let error = self.module.error(id, format!("with these sizes, {} {misfit}", op.describe()));
            self.faults
                .push(error.help("the model was exported for other sizes, or the shapes that were given disagree"));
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
        let value = match (self.numbers.get(&result), ty.scalar(), ty.shape()) {
            (Some(numbers), Some(scalar), Some(shape)) => {
                Dense::from_integers(shape, scalar, &numbers.iter().map(|&size| size as i64).collect::<Vec<_>>())
            }
            _ => Dense { ty, data: DenseData::ELIDED },
        };
        let op = &mut self.module[id];
        let constant = match op.dialect() {
            _ if op_type(op).is_some() => CONSTANT,
            "tf" => crate::dialects::tf::CONST,
            dialect @ ("stablehlo" | "mhlo") => arcstr::format!("{dialect}.constant"),
            _ => "tfl.pseudo_const".into(),
        };
        let kind = std::mem::replace(&mut op.kind, constant);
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
        let Assumptions { dims, shapes, trips, probabilities } = self.assumptions;
        let open = &self.open;
        check(&mut self.faults, dims, "open dimension", &open.dims);
        check(&mut self.faults, shapes, "input, and no tensor of unknown size", &open.shapes);
        check(&mut self.faults, trips, "loop", &open.loops);
        check(&mut self.faults, probabilities, "branch", &open.branches);
    }
}

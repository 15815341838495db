//! The model that is being tuned, with its inputs and their sizes.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use opplace_arena::IdVec;
use opplace_graph::ir::{Scalar, ValueId, keys};
use opplace_graph::ops::{Class, class_of};
use opplace_graph::source::{Diagnostic, Error, setting};
use opplace_solver::problem::{InferenceType, OpIndex};
use serde_json::{Value, json};

use super::inputs::{check_shapes, sizes_of_inputs, with_inputs_help};
use super::lab::{Lab, interrupted, path_text};
use super::setup::guessed_rule;
use super::worker::{Failure, Worker};
use crate::cost::CostModel;
use crate::formats::pieces::{End, File};
use crate::formats::profile::Profile;
use crate::goal::Objective;
use crate::pieces::{Arranged, Extras, Pieces, Splitter, runtime_of};
use crate::settings::{Assumption, AssumptionKind, Costs, Pricing};
use crate::stages::{Model, Priced};

/// By how much of their size a back end's outputs may differ from the original's. Floats differ by their rounding. Two
/// sound sets of kernels for one quantized net have been seen to differ by 15%, and unrelated outputs differ by over
/// 100%.
const FLOAT_TOLERANCE: f64 = 0.01;
const QUANTIZED_TOLERANCE: f64 = 0.2;

pub struct Subject<'a> {
    pub model: &'a Model,
    /// With all that the inputs and a first run have shown.
    pricing: Pricing,
    /// It has one device, which runs every op.
    pub splitter: Splitter<'a>,
    pub unsplit: Arranged,
    /// The model at each of its sizes, with the largest last.
    pub sizes: Vec<Priced>,
    /// It holds the model as one piece.
    pub folder: PathBuf,
    /// For each size, the shapes of the inputs by name.
    shapes: Vec<Value>,
    inputs: Option<&'a str>,
    /// Equal for the same model and sizes.
    pub fingerprint: u64,
    /// Where the original's outputs are kept.
    pub reference: PathBuf,
    /// Whether its weights are made up. Quantized ones then give outputs that rounding alone can turn into anything.
    pub is_generated: bool,
}

impl<'a> Subject<'a> {
    /// `inputs` is a `.npz` file.
    pub fn new(lab: &Lab, model: &'a Model, pricing: &Pricing, inputs: Option<&'a Path>) -> Result<Self, Error> {
        lab.clock.begin("reading the model");
        let inputs = inputs.map(path_text).transpose()?;
        let mut pricing = Pricing {
            cost_model: Some(Costs::Text(
                json!({"devices": {"CPU": {"host": true, "ops": [guessed_rule()]}}}).to_string(),
            )),
            set: Vec::new(),
            objective: Some(Objective::Latency),
            // A run gives every size that can be known, and the rest stay on the host.
            partial: true,
            ..pricing.clone()
        };
        if let Some(path) = inputs {
            let shapes =
                lab.ask_once(&json!({"do": "shapes", "path": path})).map_err(|failure| fault(lab, &failure))?;
            check_shapes(lab, model, path, &shapes)?;
            pricing.assume.splice(..0, sizes_of_inputs(model, &shapes, &pricing));
        }
        let mut subject =
            Self::written(lab, model, pricing, inputs).map_err(|error| with_inputs_help(error, inputs))?;
        if let Some(cause) = subject.why_values_matter() {
            subject.check_inputs_are_real(lab, &cause)?;
            if let Some(observed) = subject.observe(lab)? {
                lab.scratch.remove(&subject.folder);
                subject = Self::written(lab, model, observed, inputs)?;
            }
        }
        // A file that does not suit the model is the caller's fault, and no back end's.
        subject.worker(lab, &subject.folder).map_err(|failure| fault(lab, &failure))?;
        Ok(subject)
    }

    fn written(lab: &Lab, model: &'a Model, pricing: Pricing, inputs: Option<&'a str>) -> Result<Self, Error> {
        let mut draft = model.clone().into_draft(&pricing)?;
        draft.record.constraints = Default::default();
        let splitter = Splitter::new(model, draft, &lab.options.split)?;
        let unsplit = splitter.best(&lab.search())?;
        let pieces = splitter.write(unsplit.clone(), Extras::default())?;
        let sizes = splitter.priced.at_each_size();
        Ok(Self {
            model,
            pricing,
            folder: lab.folder(&pieces.files)?,
            shapes: sizes.iter().map(|priced| input_shapes(priced, &pieces)).collect(),
            fingerprint: fingerprint(&pieces.files),
            reference: lab.scratch.path("outputs"),
            is_generated: false,
            splitter,
            unsplit,
            sizes,
            inputs,
        })
    }

    pub fn largest(&self) -> &Priced {
        &self.sizes[self.sizes.len() - 1]
    }

    /// The model under a cost model, with its own pins.
    pub fn splitter_for(&self, lab: &Lab, cost_model: CostModel) -> Result<Splitter<'a>, Error> {
        let mut draft = self.model.clone().into_draft(&self.pricing)?;
        draft.cost_model = cost_model;
        Splitter::new(self.model, draft, &lab.options.split)
    }

    /// A worker that has the inputs, and a folder with a plan of this model.
    pub fn worker(&self, lab: &Lab, folder: &Path) -> Result<Worker, Failure> {
        let mut worker = lab.worker()?;
        let request = json!({"do": "take_inputs", "folder": folder, "path": self.inputs, "sizes": self.shapes});
        worker.ask::<()>(&request, lab.clock.patience(), &lab.clock)?;
        Ok(worker)
    }

    pub fn ops_named(&self, names: &[String]) -> Vec<OpIndex> {
        let names: foldhash::HashSet<&str> = names.iter().map(String::as_str).collect();
        let priced = self.largest();
        priced.problem().ops().filter(|&op| names.contains(priced.op(op).name().as_str())).collect()
    }

    pub fn is_quantized(&self) -> bool {
        let problem = self.largest().problem();
        problem.ops().any(|op| problem.choices[op][0].inference_type != InferenceType::Float)
    }

    pub fn tolerance(&self) -> f64 {
        match (self.is_quantized(), self.is_generated) {
            (false, _) => FLOAT_TOLERANCE,
            (true, false) => QUANTIZED_TOLERANCE,
            (true, true) => f64::MAX,
        }
    }

    pub fn has_random_ops(&self) -> bool {
        let priced = self.largest();
        priced.problem().ops().any(|op| class_of(&priced.op(op).kind) == Class::Random)
    }

    /// How the values of the inputs can change the work, if they can.
    fn why_values_matter(&self) -> Option<String> {
        let priced = self.largest();
        let program = &priced.program;
        let unknowns = &priced.unknowns;
        let unknown = unknowns.sizes.iter().map(|size| size.value);
        let mut open =
            unknown.chain(unknowns.bounded.iter().copied()).chain(priced.data_dependent.iter().copied().min());
        if let Some(value) = open.next() {
            return Some(format!("the size of `{}`", program.value_name(value)));
        } else if let Some(assumed) = unknowns.trips.first() {
            return Some(format!("the trips of {}", program[assumed.op].describe()));
        }
        for op in priced.problem().ops().map(|op| priced.op(op)) {
            let odds = op.get(&keys::PROBABILITIES).map_or(&[][..], |odds| odds.items());
            if odds.iter().any(|odds| odds.as_number().is_some_and(|odds| 0.0 < odds && odds < 1.0)) {
                return Some(format!("the branch that {} takes", op.describe()));
            }
            // Attention and recurrent layers are told by an input how much of their operands is in use.
            let is_length = |&value: &ValueId| {
                program.defining_op(value).is_none()
                    && matches!(program[value].ty.scalar(), Some(Scalar::Integer(32.., _)))
            };
            if matches!(class_of(&op.kind), Class::Matmul | Class::Recurrent)
                && op.operands.iter().skip(2).any(is_length)
            {
                return Some(format!("the length that {} works on", op.describe()));
            }
        }
        None
    }

    fn check_inputs_are_real(&self, lab: &Lab, cause: &str) -> Result<(), Error> {
        let source = &self.model.program.source;
        let message = format!("inputs cannot be made up for this model, since their values decide {cause}");
        let names: Vec<&str> =
            self.shapes[0].as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect();
        let save =
            format!("`numpy.savez(\"inputs.npz\", **inputs)` saves them, and `{}` takes that file", setting("inputs"));
        let given: BTreeMap<String, Vec<i64>> = match self.inputs {
            Some(path) => {
                lab.ask_once(&json!({"do": "shapes", "path": path})).map_err(|failure| fault(lab, &failure))?
            }
            None => BTreeMap::new(),
        };
        let lacking: Vec<&str> = names.into_iter().filter(|&name| !given.contains_key(name)).collect();
        if !lacking.is_empty() {
            return Err(source
                .error(message)
                .help(format!("give typical ones for `{}`: {save}", lacking.join("`, `")))
                .into());
        }
        let is_as_given =
            |shapes: &Value| given.iter().all(|(name, shape)| shapes.get(name).is_none_or(|own| *own == json!(shape)));
        if !self.shapes.iter().all(is_as_given) {
            return Err(source.error(message).help("tune it at the one size that the given inputs have").into());
        }
        Ok(())
    }

    /// The pricing with the sizes, trips and branches of one run. `None` if no runtime here can show those.
    fn observe(&self, lab: &Lab) -> Result<Option<Pricing>, Error> {
        lab.clock.begin("running the model for its sizes");
        let request = json!({
            "do": "profile", "device": "CPU", "backend": "cpu,optimize=off", "size": 0, "runs": 1,
            "folder": lab.folder(&[])?,
        });
        let profiled = self
            .worker(lab, &self.folder)
            .and_then(|mut worker| worker.ask(&request, lab.clock.patience(), &lab.clock));
        let path: PathBuf = match profiled {
            Ok(Some(path)) if runtime_of(self.model)?.extension() == "onnx" => path,
            Err(Failure::Interrupted) => return Err(interrupted()),
            _ => return Ok(None),
        };
        let mut pricing = Pricing { shapes_from: Some(path.clone()), ..self.pricing.clone() };
        pricing.assume.splice(..0, runs_of_bodies(self.largest(), &Profile::read(&path)?));
        // The shapes become assumptions, so that the manifest has them.
        let mut draft = self.model.clone().into_draft(&pricing)?;
        draft.record.constraints = Default::default();
        let assume = draft.price()?.record.assumptions.clone();
        Ok(Some(Pricing { assume, shapes_from: None, ..pricing }))
    }
}

fn fault(lab: &Lab, failure: &Failure) -> Error {
    if matches!(failure, Failure::Interrupted) { interrupted() } else { Diagnostic::new(lab.reason(failure)).into() }
}

/// The trips of each loop and the odds of each branch in one run, by how often the ops of their bodies ran.
fn runs_of_bodies(priced: &Priced, profile: &Profile) -> Vec<Assumption> {
    let problem = priced.problem();
    let mut runs = priced.program.per_op(0.0);
    for (kernel, op) in profile.kernels.iter().zip(profile.ops(&priced.program)) {
        if let Some(op) = op {
            runs[op] = kernel.runs;
        }
    }
    let mut of_scope = IdVec::filled(0.0, problem.scopes.len());
    for (index, &op) in priced.annotation.ops.entries() {
        of_scope[problem.scope_of[index]] = f64::max(of_scope[problem.scope_of[index]], runs[op]);
    }
    let mut assumptions = Vec::new();
    for (index, &op) in priced.annotation.ops.entries().filter(|&(_, &op)| runs[op] > 0.0) {
        let bodies = problem.scopes.entries().filter(|(_, scope)| scope.parent == Some(index));
        let each: Vec<f64> = bodies.map(|(scope, _)| of_scope[scope] / runs[op]).collect();
        let own = priced.op(index);
        if priced.unknowns.trips.iter().any(|assumed| assumed.op == op) && each.iter().any(|&trips| trips > 0.0) {
            assumptions.push(Assumption::new(AssumptionKind::Trips, own.name().as_str(), each[each.len() - 1]));
        } else if own.has(&keys::PROBABILITIES) && each.len() == 2 && each[0] + each[1] > 0.0 {
            // A body with only constants shows no runs.
            let first = if each[0] > 0.0 { each[0] } else { 1.0 - each[1] };
            assumptions.push(Assumption::new(AssumptionKind::Probability, own.name().as_str(), first.clamp(0.0, 1.0)));
        }
    }
    assumptions
}

/// By the names that the manifest gives them.
fn input_shapes(priced: &Priced, pieces: &Pieces) -> Value {
    let shape = |end: &End| Some((end.name.to_string(), json!(priced.program[end.value].ty.static_shape()?)));
    pieces.inputs.iter().filter_map(shape).collect()
}

fn fingerprint(files: &[File]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for part in files.iter().flat_map(|file| &file.parts) {
        part.hash(&mut hasher);
    }
    hasher.finish()
}

//! The first stage: an input that has been read.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use opplace_graph::ir::Module;
use opplace_graph::ops::Hints;
use opplace_graph::source::{Diagnostics, Error, ErrorKind, setting};

use super::resolve::resolve;
use super::{Draft, Priced, Seconds};
use crate::cost::Format;
use crate::formats::pieces::Runtime;
use crate::formats::profile::Profile;
use crate::formats::stated::{OwnCosts, Stated};
use crate::import::{Imported, import};
use crate::input::Input;
use crate::language::{LanguageModel, Serving};
use crate::settings::{Pricing, Request};

/// A graph as its file has it, with whatever a scenario says about it. Cloning one is cheap.
///
/// It is read once, and can then be priced for any number of cost models and shapes:
///
/// ```
/// use opplace::{Model, Pricing, SearchOptions};
///
/// let model = Model::open("scenarios/mobilenet_v2.yaml")?;
/// for name in ["phone", "coral"] {
///     let priced = model.price(&Pricing { cost_model: Some(name.into()), ..Pricing::default() })?;
///     println!("{name}: {} us", priced.place(&SearchOptions::default())?.cost());
/// }
/// # Ok::<(), opplace::Error>(())
/// ```
#[derive(Clone)]
pub struct Model {
    pub(crate) program: Arc<Module>,
    hints: Arc<Hints>,
    pub(crate) runtime: Option<Arc<dyn Runtime>>,
    pub(crate) language_model: Option<Arc<LanguageModel>>,
    stated: Arc<Stated>,
    load_seconds: f64,
}

impl Model {
    /// Reads a model (`.tflite`, `.onnx`, `.mlir`, `.gguf` or a Hugging Face folder), a scenario (`.yaml`, `.json`) or
    /// a workload (`.json`).
    ///
    /// A `.tflite` or `.onnx` file is mapped into memory, so that its weights are never read. If it is written over in
    /// place while it is being read or priced, or before its weights are exported or split, the system may end the
    /// process. Where that cannot be ruled out, use [`Input::read_whole`]. A plan's reports do not need the file.
    pub fn open(path: impl Into<PathBuf>) -> Result<Self, Error> {
        Self::read(&Input::file(path), None)
    }

    /// Reads bytes as if they were the file `name`, whose extension tells the format.
    ///
    /// ```
    /// let text = "graph: {ops: [{name: only, type: f32, cost: {CPU: 3 us}}]}";
    /// let model = opplace::Model::from_bytes("tiny.yaml", text)?;
    /// assert_eq!(model.name(), "tiny.yaml");
    /// # Ok::<(), opplace::Error>(())
    /// ```
    pub fn from_bytes(name: impl Into<PathBuf>, bytes: impl Into<Vec<u8>>) -> Result<Self, Error> {
        Self::read(&Input::bytes(name, bytes), None)
    }

    /// Reads any input. If it has faults and `pricing` says how it was going to be priced, the error also lists the
    /// faults that pricing would have found, so that a user can mend them all at once.
    pub fn read(input: &Input, pricing: Option<&Pricing>) -> Result<Self, Error> {
        let started = Instant::now();
        let mut faults = Diagnostics::default();
        let (Imported { program, hints, runtime, language_model }, stated) = import(input, &mut faults)?;
        if let Some(pricing) = pricing
            && !faults.is_empty()
        {
            resolve(&program, &stated, pricing, Format::Current, &mut faults);
        }
        faults.check(ErrorKind::BadInput)?;
        Ok(Self {
            program: Arc::new(program),
            hints: Arc::new(hints),
            runtime,
            language_model,
            stated: Arc::new(stated),
            load_seconds: started.elapsed().as_secs_f64(),
        })
    }

    /// The name of the file that holds the graph.
    pub fn name(&self) -> &str {
        &self.program.source.name
    }

    /// Whether it is a scenario that names or holds a cost model.
    pub(crate) fn has_cost_model(&self) -> bool {
        !matches!(self.stated.costs, OwnCosts::Missing(_))
    }

    /// Settles the shapes, and works out what each op costs on each device.
    pub fn price(&self, pricing: &Pricing) -> Result<Priced, Error> {
        self.clone().into_priced(pricing)
    }

    /// Like [`Self::price`], but it saves a copy of the graph where the model has no other clone.
    pub fn into_priced(self, pricing: &Pricing) -> Result<Priced, Error> {
        self.into_draft(pricing)?.price()
    }

    /// The first half of pricing, for the callers that have something to add before the second.
    pub(crate) fn into_draft(self, pricing: &Pricing) -> Result<Draft, Error> {
        self.into_draft_as(pricing, Format::Current)
    }

    /// Like [`Self::into_draft`], with the cost model read under the rules of some format.
    pub(super) fn into_draft_as(self, pricing: &Pricing, format: Format) -> Result<Draft, Error> {
        let started = Instant::now();
        let mut faults = Diagnostics::default();
        let resolved = resolve(&self.program, &self.stated, pricing, format, &mut faults);
        faults.check(ErrorKind::BadInput)?;
        let resolved = resolved.expect("it is missing only after a fault");

        let mut program = Arc::unwrap_or_clone(self.program);
        if let Some(respelling) = &resolved.respelling {
            respelling.apply(&mut program, &mut faults);
            faults.check(ErrorKind::BadInput)?;
        }
        if let Some(runtime) = &self.runtime {
            runtime.fuse(&mut program);
        }
        let mut hints = Arc::unwrap_or_clone(self.hints);
        if let Some(path) = &pricing.shapes_from {
            let profile = Profile::read(path)?;
            if !profile.has_shapes() {
                return Err(profile.file.error("this profile has no shapes, as one of ONNX Runtime's would").into());
            }
            hints.observed = profile.observed_types(&program);
            if hints.observed.is_empty() {
                return Err(profile
                    .of_another_model(&program, "none of its kernels has the name and type of an op")
                    .into());
            }
        }
        let mut notes = Vec::new();
        let language = match self.language_model {
            Some(model) => Some((Arc::clone(&model), Serving::settle(&pricing.request, &model, &mut notes)?)),
            None if pricing.request == Request::default() => None,
            None => {
                let error =
                    program.source.error(format!("`{}` and its like are for language models", setting("context")));
                return Err(error.help(format!("give this model's sizes with `{}`", setting("dim"))).into());
            }
        };
        Ok(Draft {
            language,
            program,
            hints,
            cost_model: resolved.cost_model,
            record: resolved.record,
            assumptions: resolved.assumptions,
            pin_given: pricing.pin_given,
            soft_placement: pricing.soft_placement,
            partial: pricing.partial,
            inherited: self.stated.caveats.clone(),
            notes,
            seconds: Seconds { load: self.load_seconds + started.elapsed().as_secs_f64(), ..Seconds::default() },
        })
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Model").field("name", &self.name()).finish_non_exhaustive()
    }
}

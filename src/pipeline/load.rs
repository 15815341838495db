//! Reads an input and its cost model, with the flags laid over what a scenario says.

use std::path::{Path, PathBuf};

use opplace_graph::ir::Module;
use opplace_graph::ops::{Assumptions, Hints};
use opplace_graph::source::{Error, Fallible, Position, SourceFile};

use crate::cost::CostModel;
use crate::formats::cost_model::{self, Setting};
use crate::formats::profile::Profile;
use crate::formats::record::Record;
use crate::formats::scenario::{self, Graph, Scenario};
use crate::formats::{Document, ModelFile, Syntax, workload};
use crate::goal::{Objective, StatedGoal};

/// What to place, and how it differs from what its files say.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub input: PathBuf,
    pub cost_model: Option<String>,
    pub objective: Option<Objective>,
    pub contiguous: bool,
    pub max_latency: Option<f64>,
    /// Each as its path and value.
    pub settings: Vec<[String; 2]>,
    /// Each as its kind, name and value.
    pub assumptions: Vec<[String; 3]>,
    /// Whether the devices that the input gives its ops are pins.
    pub pin_given: bool,
    /// Whether a `device` in the input that cannot hold gives way.
    pub soft_placement: bool,
    /// A profile from which to take the shapes that are open or depend on the data.
    pub shapes_from: Option<PathBuf>,
}

pub struct Loaded {
    /// The model's file, unless the graph is a scenario's own.
    pub file: Option<ModelFile>,
    pub module: Module,
    pub hints: Hints,
    pub model: CostModel,
    pub record: Record,
    pub assumptions: Assumptions,
    pub pin_given: bool,
    pub soft_placement: bool,
}

pub fn parse_settings(settings: &[[String; 2]]) -> Fallible<Vec<Setting>> {
    settings.iter().map(|[path, value]| Setting::new(path, value)).collect()
}

impl Request {
    pub fn load(&self) -> Result<Loaded, Error> {
        let settings = parse_settings(&self.settings)?;
        if Syntax::of(&self.input).is_some() {
            let document = Document::read(&self.input)?;
            let folder = self.input.parent().unwrap_or(Path::new(""));
            if workload::is_workload(document.root()) {
                return self.load_workload(&document);
            }
            let scenario = scenario::from_document(&document, folder, self.cost_model.as_deref(), &settings)?;
            drop(document);
            return self.complete(scenario);
        }
        let file = ModelFile::open(&self.input)?;
        let whole_file = SourceFile::new(self.input.display().to_string(), "").span(Position::WholeFile);
        let cost_model =
            cost_model::load(self.cost_model.as_ref().ok_or_else(|| cost_model::missing(whole_file))?, &settings)?;
        let graph = Graph::Open(file);
        let constraints = Default::default();
        let assumptions = Default::default();
        self.complete(Scenario { graph, cost_model, goal: StatedGoal::default(), constraints, assumptions })
    }

    fn load_workload(&self, document: &Document) -> Result<Loaded, Error> {
        if self.cost_model.as_ref().is_some_and(|name| Path::new(name) != self.input) {
            let error = document.file.error("a workload holds its own machine and costs, so it takes no cost model");
            return Err(error.help("change the machine with `--set`, as in `--set devices.FPGA.count=4`").into());
        }
        let mut request = self.clone();
        if matches!(self.objective, Some(Objective::Latency | Objective::Makespan)) {
            request.settings.splice(..0, workload::LATENCY_SETTINGS.map(|setting| setting.map(str::to_owned)));
        }
        request.complete(workload::read(document, &parse_settings(&request.settings)?)?)
    }

    /// Adds the flags to a scenario that has been read.
    pub fn complete(&self, scenario: Scenario) -> Result<Loaded, Error> {
        let Scenario { graph, cost_model: model, mut goal, constraints, mut assumptions } = scenario;
        // A scenario's conditions belong to its own objective, and go with it.
        if let Some(objective) = self.objective.filter(|&objective| objective != goal.objective) {
            goal = StatedGoal { objective, is_workload: goal.is_workload, ..StatedGoal::default() };
        }
        (goal.contiguous, goal.max_latency) =
            (self.contiguous || goal.contiguous, self.max_latency.or(goal.max_latency));
        let read = |file: ModelFile| file.read_to_place().map(|(module, hints)| (module, hints, Some(file)));
        let (module, mut hints, file) = match graph {
            Graph::Inline(module) => (module, Hints::default(), None),
            Graph::File(path, span) if !path.exists() => {
                return Err(span.error(format!("there is no file `{}`", path.display())).into());
            }
            Graph::File(path, _) => read(ModelFile::open(&path)?)?,
            Graph::Open(file) => read(file)?,
        };
        if let Some(path) = &self.shapes_from {
            let profile = Profile::read(path)?;
            if !profile.has_shapes() {
                return Err(profile.file.error("this profile has no shapes, as one of ONNX Runtime's would").into());
            }
            hints.observed = profile.observed_types(&module)?;
        }
        for [kind, name, value] in &self.assumptions {
            assumptions.add(
                kind,
                name,
                value,
                SourceFile::new(format!("--{kind} {name}={value}"), "").span(Position::WholeFile),
            )?;
        }
        let record = Record {
            goal,
            constraints,
            settings: self.settings.clone(),
            assumptions: assumptions.written().into_iter().map(|row| row.map(str::to_owned)).collect(),
            ..Record::default()
        };
        Ok(Loaded {
            file,
            module,
            hints,
            model,
            record,
            assumptions,
            pin_given: self.pin_given,
            soft_placement: self.soft_placement,
        })
    }
}

//! Reads an input and its cost model, with the flags laid over what a scenario says.

use std::path::{Path, PathBuf};

use crate::cost::CostModel;
use crate::formats::cost_model::{self, Setting};
use crate::formats::record::Record;
use crate::formats::scenario::{self, Graph, Scenario};
use crate::formats::{Syntax, mlir, tflite};
use crate::ir::{Module, Shape, ValueId};
use crate::ops::Assumptions;
use crate::problem::Objective;
use crate::source::{Error, Fallible, Position, SourceFile, read_bytes};

/// What to place, and how it differs from what its files say.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub input: PathBuf,
    pub cost_model: Option<String>,
    pub objective: Option<Objective>,
    /// Each as its path and value.
    pub settings: Vec<[String; 2]>,
    /// Each as its kind, name and value.
    pub assumptions: Vec<[String; 3]>,
    /// Whether the devices that the input gives its ops are pins.
    pub pin_given: bool,
}

pub struct Loaded {
    pub module: Module,
    /// The shapes that the file suggests for inputs with open dimensions.
    pub default_shapes: Vec<(ValueId, Shape)>,
    pub model: CostModel,
    pub record: Record,
    pub assumptions: Assumptions,
    pub pin_given: bool,
}

pub fn parse_settings(settings: &[[String; 2]]) -> Fallible<Vec<Setting>> {
    settings.iter().map(|[path, value]| Setting::new(path, value)).collect()
}

impl Request {
    pub fn load(&self) -> Result<Loaded, Error> {
        let settings = parse_settings(&self.settings)?;
        if Syntax::of(&self.input).is_some() {
            return self.complete(scenario::read(&self.input, self.cost_model.as_deref(), &settings)?);
        }
        let (module, default_shapes) = read_model(&self.input)?;
        let name =
            self.cost_model.as_ref().ok_or_else(|| cost_model::missing(module.source.span(Position::WholeFile)))?;
        let (cost_model, constraints, assumptions) =
            (cost_model::load(name, &settings)?, Default::default(), Default::default());
        let scenario = Scenario { graph: Graph::Inline(module), cost_model, objective: None, constraints, assumptions };
        Ok(Loaded { default_shapes, ..self.complete(scenario)? })
    }

    /// Adds the flags to a scenario that has been read.
    pub fn complete(&self, scenario: Scenario) -> Result<Loaded, Error> {
        let Scenario { graph, cost_model: model, objective, constraints, mut assumptions } = scenario;
        let (module, default_shapes) = match graph {
            Graph::Inline(module) => (module, Vec::new()),
            Graph::File(path, span) if !path.exists() => {
                return Err(span.error(format!("there is no file `{}`", path.display())).into());
            }
            Graph::File(path, _) => read_model(&path)?,
        };
        for [kind, name, value] in &self.assumptions {
            assumptions.add(
                kind,
                name,
                value,
                SourceFile::new(format!("--{kind} {name}={value}"), "").span(Position::WholeFile),
            )?;
        }
        let record = Record {
            objective: self.objective.or(objective).unwrap_or_default(),
            constraints,
            settings: self.settings.clone(),
            assumptions: assumptions.written().into_iter().map(|row| row.map(str::to_owned)).collect(),
            ..Record::default()
        };
        Ok(Loaded { module, default_shapes, model, record, assumptions, pin_given: self.pin_given })
    }
}

fn read_model(path: &Path) -> Fallible<(Module, Vec<(ValueId, Shape)>)> {
    match path
        .extension()
        .map(|extension| extension.to_ascii_lowercase())
        .as_ref()
        .and_then(|extension| extension.to_str())
    {
        Some("mlir") => Ok((mlir::parse(&SourceFile::read(path)?)?, Vec::new())),
        Some("tflite" | "lite" | "tfl") => tflite::read(path, read_bytes(path)?.into()),
        _ => Err(SourceFile::new(path.display().to_string(), "")
            .error("the file's extension names no format that opplace reads here")
            .help("a model is a `.tflite` or `.mlir` file, and a scenario a `.yaml` or `.json` file")),
    }
}

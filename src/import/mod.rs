//! Turns an input into a program. Each format of models has a file here, and a line in the table below.

use std::path::Path;
use std::sync::Arc;

use opplace_graph::ir::Module;
use opplace_graph::ops::Hints;
use opplace_graph::source::{Diagnostics, Error, Fallible, Position, or_list, path_error, setting};

use crate::formats::gguf::MAGIC;
use crate::formats::pieces::Runtime;
use crate::formats::scenario::{self, Scenario, ScenarioGraph};
use crate::formats::stated::Stated;
use crate::formats::{Document, Syntax, workload};
use crate::input::{Input, has_extension};
use crate::language::LanguageModel;
use crate::language::read::{is_folder, read_folder};

crate::table::table! {
    const IMPORTERS: &[Importer] = IMPORTER of [
        tflite,
        onnx,
        mlir,
        gguf,
    ];
}

/// One format of models.
struct Importer {
    /// The usual one first.
    extensions: &'static [&'static str],
    read: fn(&Input) -> Fallible<Imported>,
}

/// What a model's file holds.
pub struct Imported {
    pub program: Module,
    /// What the file suggests about shapes.
    pub hints: Hints,
    /// `None` where no runtime runs such files, so that they cannot be split.
    pub runtime: Option<Arc<dyn Runtime>>,
    /// A language model's program depends on the request, so `program` is then empty.
    pub language_model: Option<Arc<LanguageModel>>,
}

impl Imported {
    /// For a file that holds nothing but a program.
    pub fn plain(program: Module) -> Self {
        Self { program, hints: Hints::default(), runtime: None, language_model: None }
    }

    fn language_model(model: LanguageModel) -> Self {
        let empty = Module::new(Arc::clone(&model.source));
        Self { language_model: Some(Arc::new(model)), ..Self::plain(empty) }
    }
}

/// Whether a path is named like a model of a format other than that of `extension`.
pub fn is_model_other_than(path: &Path, extension: &str) -> bool {
    let mut usual = IMPORTERS.iter().map(|importer| importer.extensions[0]);
    usual.any(|other| other != extension && has_extension(path, other))
}

/// Reads a model, a scenario or a workload. A scenario is read to its end after most faults, which go to `faults`.
pub fn import(input: &Input, faults: &mut Diagnostics) -> Result<(Imported, Stated), Error> {
    let Some(syntax) = Syntax::of(input.path()).filter(|_| !names_a_folder(input)) else {
        let imported = import_model(input)?;
        let stated = Stated::nothing(imported.program.source.span(Position::WholeFile));
        return Ok((imported, stated));
    };
    let document = Document::parse(&input.read_text()?, syntax)?;
    if workload::is_workload(document.root()) {
        let (program, stated) = workload::read(&document)?;
        return Ok((Imported::plain(program), stated));
    }
    let Scenario { graph, stated } = scenario::read(&document, input.folder(), faults)?;
    let imported = match graph {
        Some(ScenarioGraph::Inline(program)) => Some(Imported::plain(program)),
        Some(ScenarioGraph::File(path, span)) if !path.exists() => {
            faults.keep(Err(span.error(format!("there is no file `{}`", path.display()))))
        }
        Some(ScenarioGraph::File(path, span)) if Syntax::of(&path).is_some() && !is_folder(&path) => {
            let help = format!("to place that scenario on another machine, give it a `{}`", setting("cost_model"));
            faults.keep(Err(span.error("`graph` may name a model's file, but not another scenario").help(help)))
        }
        Some(ScenarioGraph::File(path, _)) => faults.keep(import_model(&input.named(path))),
        None => None,
    };
    // After a fault, an empty program lets the rest of the scenario be checked too.
    Ok((imported.unwrap_or_else(|| Imported::plain(Module::new(document.file))), stated))
}

fn names_a_folder(input: &Input) -> bool {
    input.is_file() && is_folder(input.path())
}

fn import_model(input: &Input) -> Fallible<Imported> {
    if names_a_folder(input) {
        return read_folder(input).map(Imported::language_model);
    }
    for importer in IMPORTERS {
        if importer.extensions.iter().any(|extension| has_extension(input.path(), extension)) {
            return (importer.read)(input);
        }
    }
    // A download that is under way has another extension, and a model in Ollama's store has none.
    if input.path().is_file() && input.read_start(MAGIC.len() as u64)?.starts_with(MAGIC) {
        return (gguf::IMPORTER.read)(input);
    }
    let known = or_list(IMPORTERS.iter().map(|importer| format!("`.{}`", importer.extensions[0])));
    Err(path_error(input.path(), "the file's extension names no format that opplace reads here")
        .help(format!("a model is a {known} file or a Hugging Face folder, and a scenario a `.yaml` or `.json` file")))
}

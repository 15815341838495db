//! Cost models: finding them, following `extends`, applying `--set`, and checking the result.

mod build;
mod calibrated;
mod draft;
mod links;
mod set;
mod write;

use std::path::{Path, PathBuf};

use opplace_graph::source::{Diagnostic, Diagnostics, Error, ErrorKind, Fallible, SourceFile, Span, did_you_mean};

pub use self::calibrated::{Calibrated, CalibratedDevice};
use self::draft::Draft;
pub use self::set::Setting;
pub use self::write::write_machine;
use super::document::{Document, Node, Syntax};
use super::workload;
use crate::cost::CostModel;

/// Also what ends a cycle.
const MAX_EXTENDS: usize = 32;

macro_rules! built_ins {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../cost_models/", $name, ".yaml")))),*]
    };
}

/// Each built-in's name and text.
pub const BUILT_INS: [(&str, &str); 6] = built_ins!("phone", "coral", "server", "cloud-tpu", "tac", "tfrt");

pub fn built_in_names() -> String {
    BUILT_INS.map(|(name, _)| name).join(", ")
}

/// One file of a cost model.
struct Layer {
    document: Document,
    /// What its paths are relative to. A built-in has none.
    folder: Option<PathBuf>,
}

impl Layer {
    fn open(name: &str, folder: &Path) -> Fallible<Self> {
        if let Some((name, text)) = BUILT_INS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            return Ok(Self {
                document: Document::parse(&SourceFile::new(format!("{name} (built in)"), *text), Syntax::Yaml)?,
                folder: None,
            });
        }
        let path = folder.join(name);
        if !path.exists() {
            let help = did_you_mean(name, BUILT_INS.map(|(name, _)| name));
            let error =
                Diagnostic::new(format!("there is no file `{}` and no built-in cost model `{name}`", path.display()));
            return Err(error.help(help.unwrap_or_else(|| format!("the built-ins are {}", built_in_names()))));
        }
        Ok(Self { document: Document::read(&path)?, folder: path.parent().map(Path::to_owned) })
    }

    /// A scenario can stand for the cost model that it holds or names.
    fn root(&self) -> Node<'_> {
        self.document.root().get("cost_model").unwrap_or(self.document.root())
    }
}

/// Loads a built-in or a file. A workload stands for its machine.
pub fn load(name: &str, settings: &[Setting]) -> Result<CostModel, Error> {
    let layer = Layer::open(name, Path::new(""))?;
    if workload::is_workload(layer.root()) {
        return workload::machine(layer.root(), settings);
    }
    let mut model = read(layer.root(), layer.folder.as_deref().unwrap_or(Path::new("")), settings)?;
    model.name = name.to_owned();
    model.is_estimate |= layer.folder.is_none();
    Ok(model)
}

/// Reads a mapping, or the cost model that a string names.
pub fn read(node: Node, folder: &Path, settings: &[Setting]) -> Result<CostModel, Error> {
    let mut faults = Diagnostics::default();
    let model = read_leniently(node, folder, settings, &mut faults);
    faults.check(ErrorKind::BadInput).map(|()| model.expect("building fails only with a fault"))
}

/// After most faults this still gives a model, which is good for checking the names of devices.
pub fn read_leniently(node: Node, folder: &Path, settings: &[Setting], faults: &mut Diagnostics) -> Option<CostModel> {
    let bases = faults.keep(bases(node, folder))?;
    let mut draft = Draft::default();
    let layers = bases.iter().rev().map(Layer::root).chain([node]);
    for layer in layers.filter(|layer| !layer.is_string()) {
        draft.merge(layer, faults);
    }
    for setting in settings.iter() {
        draft.set(setting, faults);
    }
    let name = node.text().map_or("its own cost model".into(), String::from);
    Some(CostModel { name, is_estimate: bases.iter().any(|base| base.folder.is_none()), ..draft.build(node, faults)? })
}

/// The files that `extends` leads to, the nearest first.
fn bases(node: Node, folder: &Path) -> Fallible<Vec<Layer>> {
    fn base_of(node: Node<'_>) -> Option<Node<'_>> {
        if node.is_string() { Some(node) } else { node.get("extends").filter(|base| !base.is_null()) }
    }
    let mut bases: Vec<Layer> = Vec::new();
    while let Some(name) = base_of(bases.last().map_or(node, Layer::root)) {
        if bases.len() == MAX_EXTENDS {
            return Err(name.error(format!("`extends` forms a cycle, or a chain of more than {MAX_EXTENDS} files")));
        }
        let folder = bases.last().and_then(|base| base.folder.as_deref()).unwrap_or(folder);
        let base = name.locate(Layer::open(&name.text()?, folder))?;
        bases.push(base);
    }
    Ok(bases)
}

/// The error for an input that comes with no cost model.
pub fn missing(input: Span) -> Diagnostic {
    input.error("no cost model is given").help(format!("pass `-c` with a file or a built-in: {}", built_in_names()))
}

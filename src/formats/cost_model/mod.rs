//! Cost models: finding them, following `extends`, applying overrides, and checking the result.

mod assembly;
mod build;
mod calibrated;
mod catalogue;
mod devices;
mod draft;
mod fields;
mod figures;
mod fusions;
mod links;
mod set;
mod this_machine;
mod write;

use std::path::{Path, PathBuf};

use opplace_graph::source::{
    Diagnostic, Diagnostics, Error, ErrorKind, Fallible, SourceFile, Span, did_you_mean, setting,
};

use self::assembly::Build;
pub use self::calibrated::{Calibrated, CalibratedLink, WRITTEN_BY, cost_formula, work_condition};
pub use self::catalogue::Part;
use self::draft::Draft;
pub use self::fusions::{MAX_FUSED_OPS, named_fusions};
pub use self::set::ParsedOverride;
pub use self::write::write_machine;
use super::document::{Document, Node, Syntax};
use super::workload;
use crate::cost::{CostModel, Format};
use crate::settings::{Costs, Override};

/// The longest chain of `extends`. A cycle ends by running into this limit too.
const MAX_EXTENDS: usize = 32;

macro_rules! built_ins {
    ($folder:literal: $($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../", $folder, $name, ".yaml")))),*]
    };
}

/// Each built-in's name and text.
pub const BUILT_INS: &[(&str, &str)] =
    &built_ins!("cost_models/": "phone", "coral", "server", "cloud-tpu", "tac", "tfrt");
/// Those that were different in format 1.
const FORMAT_1_BUILT_INS: &[(&str, &str)] =
    &built_ins!("cost_models/format-1/": "phone", "coral", "server", "cloud-tpu");

pub fn built_in_names() -> String {
    let names: Vec<&str> = BUILT_INS.iter().map(|(name, _)| *name).collect();
    format!("{}, auto, and the cards that `{}` lists", names.join(", "), setting("describe_cost_models"))
}

/// The cost model of this machine, or of one whose parts a name lists. `None` for any other name.
pub fn from_parts(name: &str) -> Option<Fallible<String>> {
    if name.eq_ignore_ascii_case(this_machine::AUTO) {
        return Some(this_machine::cost_model());
    }
    Some(Build::named(name)?.map(|build| build.to_yaml()))
}

/// The built-ins of compiler passes. Whoever names a machine does not mean these, however alike the words are.
const FOR_PASSES: [&str; 2] = ["tac", "tfrt"];

fn help_for_unknown(name: &str) -> String {
    let everyday = BUILT_INS.iter().map(|(name, _)| *name).filter(|name| !FOR_PASSES.contains(name));
    let near = catalogue::suggestion(name).or_else(|| did_you_mean(name, everyday));
    near.unwrap_or_else(|| {
        let list = setting("describe_cost_models");
        format!("the built-ins are {}; `auto` is this machine, and `{list}` lists the cards", built_in_names())
    })
}

/// One file of a cost model.
struct Layer {
    document: Document,
    /// What its paths are relative to. A built-in has none.
    folder: Option<PathBuf>,
}

impl Layer {
    fn open(name: &str, folder: &Path, format: Format) -> Fallible<Self> {
        let path = folder.join(name);
        let earlier = if format == Format::One { FORMAT_1_BUILT_INS } else { &[] };
        let text = match earlier.iter().chain(BUILT_INS).find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            Some((name, text)) => Some((*name, (*text).to_owned())),
            None if path.is_file() => None,
            None => from_parts(name).transpose()?.map(|text| (name, text)),
        };
        if let Some((name, text)) = text {
            let file = SourceFile::new(format!("{name} (built in)"), text);
            return Ok(Self { document: Document::parse(&file, Syntax::Yaml)?, folder: None });
        }
        if !path.exists() {
            let error =
                Diagnostic::new(format!("there is no file `{}` and no built-in cost model `{name}`", path.display()));
            return Err(error.help(help_for_unknown(name)));
        }
        Ok(Self { document: Document::read(&path)?, folder: path.parent().map(Path::to_owned) })
    }

    /// A scenario can stand for the cost model that it holds or names.
    fn root(&self) -> Node<'_> {
        self.document.root().get("cost_model").unwrap_or(self.document.root())
    }
}

/// Loads a built-in, a file or text. A scenario stands for its cost model, and a workload for its machine.
pub fn load(costs: &Costs, overrides: &[Override]) -> Result<CostModel, Error> {
    load_as(costs, overrides, Format::Current)
}

/// Like [`load`], under the rules of some format.
pub fn load_as(costs: &Costs, overrides: &[Override], format: Format) -> Result<CostModel, Error> {
    let layer = match costs {
        Costs::Named(name) => Layer::open(name, Path::new(""), format)?,
        Costs::Text(text) => Layer {
            document: Document::parse(&SourceFile::new(costs.name(), text), Syntax::Yaml)?,
            folder: Some(PathBuf::new()),
        },
    };
    if workload::is_workload(layer.root()) {
        return workload::Machine::read(&layer.document)?.cost_model(overrides);
    }
    let mut model = read_as(layer.root(), layer.folder.as_deref().unwrap_or(Path::new("")), overrides, format)?;
    model.name = costs.name().to_owned();
    model.is_estimate |= layer.folder.is_none();
    Ok(model)
}

/// Reads a mapping, or the cost model that a string names.
pub fn read(node: Node, folder: &Path, overrides: &[Override]) -> Result<CostModel, Error> {
    read_as(node, folder, overrides, Format::Current)
}

/// Like [`read`], under the rules of some format.
pub fn read_as(node: Node, folder: &Path, overrides: &[Override], format: Format) -> Result<CostModel, Error> {
    let mut faults = Diagnostics::default();
    let model = read_leniently(node, folder, overrides, format, &mut faults);
    faults.check(ErrorKind::BadInput)?;
    Ok(model.expect("building fails only with a fault"))
}

/// After most faults this still gives a model, which is good for checking the names of devices.
pub fn read_leniently(
    node: Node,
    folder: &Path,
    overrides: &[Override],
    format: Format,
    faults: &mut Diagnostics,
) -> Option<CostModel> {
    let overrides: Vec<ParsedOverride> = faults.keep(overrides.iter().map(ParsedOverride::new).collect())?;
    let bases = faults.keep(bases(node, folder, format))?;
    let mut draft = Draft { format, ..Draft::default() };
    for layer in bases.iter().rev().map(Layer::root).chain([node]) {
        if !layer.is_string() {
            draft.merge(layer, faults);
        }
    }
    for change in &overrides {
        draft.set(change, faults);
    }
    let name = node.text().map_or("its own cost model".into(), String::from);
    Some(CostModel { name, is_estimate: bases.iter().any(|base| base.folder.is_none()), ..draft.build(node, faults)? })
}

/// The files that `extends` leads to, the nearest first.
fn bases(node: Node, folder: &Path, format: Format) -> Fallible<Vec<Layer>> {
    fn base_of(node: Node<'_>) -> Option<Node<'_>> {
        if node.is_string() { Some(node) } else { node.get("extends").filter(|base| !base.is_null()) }
    }
    let mut bases: Vec<Layer> = Vec::new();
    while let Some(name) = base_of(bases.last().map_or(node, Layer::root)) {
        if bases.len() == MAX_EXTENDS {
            return Err(name.error(format!("`extends` forms a cycle, or a chain of more than {MAX_EXTENDS} files")));
        }
        let folder = bases.last().and_then(|base| base.folder.as_deref()).unwrap_or(folder);
        let base = if name.is_mapping() {
            Layer { document: Document::excerpt(name), folder: Some(folder.to_owned()) }
        } else {
            name.locate(Layer::open(&name.text()?, folder, format))?
        };
        bases.push(base);
    }
    Ok(bases)
}

/// The error for an input that comes with no cost model.
pub fn missing(input: Span) -> Diagnostic {
    let help = format!("pass `{}` with a file or a built-in: {}", setting("cost_model"), built_in_names());
    input.error("no cost model is given").help(help)
}

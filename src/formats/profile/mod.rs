//! What runtimes measure: per-op profiles, and the timings of pieces.

mod litert;
mod medians;
mod onnxruntime;
mod timings;

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use opplace_graph::ir::{Location, Module, Op, OpId, Type, ValueId};
use opplace_graph::ops::is_constant;
use opplace_graph::source::{Diagnostic, Diagnostics, Error, ErrorKind, Fallible, Position, SourceFile, Text};

pub use self::timings::Timings;
use crate::cost::fit::median;
use crate::cost::{checked, parse_number};

/// A runtime's record of how long each op of a model took.
pub struct Profile {
    pub file: Arc<SourceFile>,
    /// In the order in which they first ran.
    pub kernels: Vec<Kernel>,
    /// The microseconds of each run of the whole model, where the profile has them.
    pub run_times: Vec<f64>,
}

/// One thing that was timed, over all its runs.
#[derive(Default)]
pub struct Kernel {
    /// `None` for a delegate's own kernel, which only its type and its place among the others lead back to an op.
    pub key: Option<Key>,
    /// The names of the nodes that it stands for, where its runtime says so. The last of those is then among them.
    pub fused: Option<Vec<Text>>,
    pub op_type: String,
    /// ONNX Runtime's name for where it ran.
    pub provider: String,
    /// In microseconds. A summary has only one, for all its runs.
    pub times: Vec<f64>,
    pub runs: f64,
    /// The types of its last run, without those of operands that are left out.
    pub inputs: Vec<Type>,
    pub outputs: Vec<Type>,
}

impl Kernel {
    /// Of one run.
    pub fn median_time(&self) -> f64 {
        median(&mut self.times.clone())
    }
}

/// How a profile says which op a kernel ran.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    Name(Text),
    Position(Position),
}

/// A time or a count in a table.
fn amount(text: &str) -> Fallible<f64> {
    let help = || text.contains(',').then(|| "write decimals with a point, and no comma between thousands".into());
    let error = || Diagnostic::new(format!("`{text:.40}` is not the number that belongs here")).maybe_help(help());
    checked(parse_number(text).ok_or_else(error)?)
}

impl Kernel {
    /// A row of one of LiteRT's tables, which has one time for all its runs.
    fn summary(position: Option<Position>, op_type: &str, time: f64, runs: f64) -> Self {
        let key = position.filter(|_| !op_type.contains("Delegate")).map(Key::Position);
        let own_type = op_type.split('/').next().unwrap_or(op_type);
        let op_type = op_type.strip_prefix("Delegate/").unwrap_or(own_type).into();
        Self { key, op_type, times: vec![time], runs, ..Self::default() }
    }

    /// Runtimes spell op types in their own ways: `CONV_2D` for `tfl.conv_2d`.
    pub fn is_of_type(&self, op: &Op) -> bool {
        let letters = |text: &str| text.replace(['_', '.'], "").to_lowercase();
        let kind = op.written_kind();
        let own = letters(&self.op_type);
        let names = [
            kind.rsplit('.').next(),
            Some(kind.as_str()),
            op.text("custom_code").map(Text::as_str),
            kind.strip_prefix("tfl.basic_"),
        ];
        names.into_iter().flatten().any(|name| letters(name) == own)
    }
}

impl Profile {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let file = SourceFile::read(path)?;
        let mut faults = Diagnostics::default();
        let mut run_times = Vec::new();
        let kernels = if file.text.contains("Run Order") {
            litert::read(&file, &mut faults)
        } else if let Some(header) = medians::header(&file) {
            medians::read(&file, header, &mut faults)
        } else if file.text.trim_start().starts_with(['[', '{']) {
            onnxruntime::read(&file, &mut run_times, &mut faults)?
        } else {
            Vec::new()
        };
        faults.check(ErrorKind::BadInput)?;
        if kernels.is_empty() {
            let help = "opplace reads ONNX Runtime's JSON, LiteRT's `Run Order` tables, and rows of medians: see \
                docs/guides/calibrating.md";
            return Err(file.error("this is no profile, or it has no op's time").help(help).into());
        }
        Ok(Self { file, kernels, run_times })
    }

    pub fn has_shapes(&self) -> bool {
        self.kernels.iter().any(|kernel| !kernel.outputs.is_empty())
    }

    /// For each kernel, the op of its name or position. Nodes of different bodies can share a name, and their times
    /// are then mixed, so such a name leads to none.
    pub fn ops(&self, module: &Module) -> Vec<Option<OpId>> {
        // A key that several ops have leads to `None`.
        let mut by_key = HashMap::<Key, Option<OpId>>::default();
        let was_computed = |&op: &OpId| !is_constant(&module[op]) || *module[op].written_kind() != module[op].kind;
        for op in module.nested_ops(module.root).into_iter().filter(was_computed) {
            let Location { name, position } = &module[op].location;
            by_key.entry(Key::Position(*position)).or_insert(Some(op));
            let Some(name) = name else { continue };
            by_key.entry(Key::Name(name.clone())).and_modify(|known| *known = None).or_insert(Some(op));
            // Preparing a module renames the second op of a name to `NAME#2`, so `NAME` was shared as well.
            if let Some(first) = name.strip_suffix("#2") {
                by_key.insert(Key::Name(first.into()), None);
            }
        }
        self.kernels.iter().map(|kernel| *by_key.get(kernel.key.as_ref()?)?).collect()
    }

    pub fn of_another_model(&self, module: &Module, evidence: &str) -> Diagnostic {
        self.file.error(format!("this is no profile of `{}`: {evidence}", module.source.name))
    }

    /// The type that each tensor had, as far as the profile shows.
    pub fn observed_types(&self, module: &Module) -> HashMap<ValueId, Type> {
        let mut types = HashMap::default();
        let mut observe = |values: Vec<ValueId>, observed: &[Type]| {
            let present: Vec<ValueId> = values.into_iter().filter(|&value| !module[value].ty.is_none()).collect();
            // A profile leaves out the weights that a kernel has packed, and then only the first type is certain.
            let certain = if present.len() == observed.len() { present.len() } else { 1 };
            types.extend(present.into_iter().zip(observed.iter().cloned()).take(certain));
        };
        for (kernel, op) in self.kernels.iter().zip(self.ops(module)) {
            if let Some(op) = op
                && kernel.is_of_type(&module[op])
            {
                observe(module[op].operands.to_vec(), &kernel.inputs);
                observe(module[op].results().collect(), &kernel.outputs);
            }
        }
        types
    }
}

//! `opplace opt`: parses MLIR, runs passes over it and prints it, with mlir-opt's habits.

use std::ops::Range;
use std::sync::Arc;

use opplace_graph::dialects::tf::{self, Replicate};
use opplace_graph::ir::{FUNCTION, Module};
use opplace_graph::mlir::{self, PrintOptions};
use opplace_graph::ops::check_call;
use opplace_graph::source::{Diagnostic, ErrorKind, Fallible, Severity, SourceFile};

use super::{Context, Step, expectations};
use crate::cost::CostModel;

pub struct Opt<'a> {
    pub model: &'a CostModel,
    pub steps: Vec<Step>,
    /// The line that parts independent inputs.
    pub split_marker: Option<&'a str>,
    pub verifies_diagnostics: bool,
    pub print: PrintOptions,
}

#[derive(Default)]
pub struct Outcome {
    /// A part that failed has no text, and does not stop the others.
    pub text: String,
    pub said: Vec<Diagnostic>,
    pub failure: Option<ErrorKind>,
}

impl Opt<'_> {
    pub fn run(&self, file: &Arc<SourceFile>) -> Fallible<Outcome> {
        let mut outcome = Outcome::default();
        let mut texts = Vec::new();
        for part in self.parts(&file.text) {
            let mut context = Context::new(self.model);
            let text = self.run_part(file, part.clone(), &mut context).map_err(|error| context.said.push(error));
            texts.push(text.unwrap_or_default());
            outcome.said.extend(context.take_notices());
            let (said, kind) = if self.verifies_diagnostics {
                (expectations::mismatches(file, part, &context.said)?, ErrorKind::Illegal)
            } else {
                (context.said, ErrorKind::BadInput)
            };
            if said.iter().any(|each| each.severity() == Severity::Error) {
                outcome.failure = Some(kind);
                texts.last_mut().filter(|_| !self.verifies_diagnostics).into_iter().for_each(String::clear);
            }
            outcome.said.extend(said);
        }
        outcome.text = texts.join(&format!("{}\n", self.split_marker.unwrap_or_default()));
        Ok(outcome)
    }

    fn parts(&self, text: &str) -> Vec<Range<usize>> {
        let mut parts = Vec::new();
        let mut start = 0;
        let mut end = 0;
        for line in text.split_inclusive('\n') {
            if self.split_marker == Some(line.trim()) {
                parts.push(std::mem::replace(&mut start, end + line.len())..end);
            }
            end += line.len();
        }
        parts.push(start..end);
        parts
    }

    fn run_part(&self, file: &Arc<SourceFile>, part: Range<usize>, context: &mut Context) -> Fallible<String> {
        let mut module = mlir::parse_part(file, part)?;
        check(&module, !self.steps.is_empty())?;
        self.steps.iter().try_for_each(|step| (step.run)(&mut module, context))?;
        Ok(mlir::print(&module, self.print) + "\n")
    }
}

/// What MLIR's verifier would refuse, as far as passes rely on it. Without passes, an unknown op's regions may be
/// graphs, in which order means nothing.
pub(super) fn check(module: &Module, for_passes: bool) -> Fallible<()> {
    if for_passes {
        module.check_flat()?;
    }
    let symbols = module.symbols();
    let mut is_ordered = module.per_op(for_passes);
    for function in module.functions() {
        for id in module.nested_ops(function) {
            let op = &module[id];
            if op.kind == FUNCTION || op.kind.starts_with("tfl.") {
                for &inner in op.blocks().flat_map(|block| &module[block].ops) {
                    is_ordered[inner] = true;
                }
            }
            if op.kind == tf::REPLICATE {
                Replicate::of(module, id)?;
            } else if let Some(name) = op.callee() {
                let callee =
                    symbols.get(name).ok_or_else(|| module.error(id, format!("there is no function `@{name}`")))?;
                check_call(module, id, *callee)?;
            }
        }
        let op = &module[function];
        let results = module[function].signature().unwrap_or_default().1;
        if let [block] = op.regions[0][..]
            && let Some(&end) = module[block].ops.last().filter(|&&end| !module.operand_types(end).eq(results))
        {
            return Err(module.error(end, "this does not return what the function's type says"));
        }
    }
    let graphs = module[module.body()].ops.iter().filter(|&&op| module[op].dialect() == "tfg");
    for &graph in graphs {
        module.walk(graph, &mut |op| is_ordered[op] = false);
    }
    module.check_order(|op| is_ordered[op])
}

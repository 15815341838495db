//! `opplace opt`: parses MLIR, runs passes over it and prints it, with mlir-opt's habits.

use std::ops::Range;
use std::sync::Arc;

use opplace_graph::dialects::tf::{self, Replicate};
use opplace_graph::ir::{FUNCTION, Module};
use opplace_graph::mlir::{self, PrintOptions};
use opplace_graph::ops::check_call;
use opplace_graph::source::{Diagnostic, Error, ErrorKind, Fallible, Severity, SourceFile};

use super::pipeline::{Step, default_cost_model, parse_pass, parse_pipeline};
use super::{Context, expectations};
use crate::formats::cost_model;
use crate::input::Input;
use crate::message::Message;
use crate::settings::{Costs, Override};

/// A run of TAC's and TensorFlow's passes over MLIR text, as `mlir-opt` would make it.
///
/// ```
/// use opplace::Input;
/// use opplace::compat::{Opt, Passes};
///
/// let text = r#"func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
///   %0 = tfl.add %x, %x {fused_activation_function = "NONE"} : tensor<4xf32>
///   return %0 : tensor<4xf32>
/// }"#;
/// let opt = Opt { passes: Passes::Each(vec!["tfl-target-annotation=device-specs=GPU".into()]), ..Opt::default() };
/// assert!(opt.run(&Input::bytes("add.mlir", text))?.text.contains(r#"tac.device = "GPU""#));
/// # Ok::<(), opplace::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Opt {
    /// What to run. [`pass_help`](super::pass_help) lists the passes.
    pub passes: Passes,
    /// The hardware, if not the built-in that suits the passes.
    pub cost_model: Option<Costs>,
    /// Changes to the cost model.
    pub set: Vec<Override>,
    /// The line that parts independent inputs.
    pub split_marker: Option<String>,
    /// Succeeds only if the diagnostics are those that `expected-*` comments ask for.
    pub verifies_diagnostics: bool,
    /// Prints every op in generic form.
    pub prints_generic: bool,
    /// Prints the names of ops as locations.
    pub prints_names: bool,
    /// Leaves out the data of constants with more elements than this.
    pub elide_over: Option<usize>,
}

/// Passes in one of `mlir-opt`'s two spellings.
#[derive(Clone, Debug)]
pub enum Passes {
    /// Each as `NAME`, or as `NAME=key=value key=value`.
    Each(Vec<String>),
    /// As `builtin.module(func.func(PASS{key=value}), PASS)`.
    Pipeline(String),
}

impl Default for Passes {
    fn default() -> Self {
        Self::Each(Vec::new())
    }
}

impl Passes {
    fn steps(&self) -> Fallible<Vec<Step>> {
        let step = |pass: &String| {
            let (name, options) = pass.split_once('=').unwrap_or((pass, ""));
            parse_pass(name, options)
        };
        match self {
            Self::Each(passes) => passes.iter().map(step).collect(),
            Self::Pipeline(pipeline) => parse_pipeline(pipeline),
        }
    }
}

/// What an [`Opt`] made.
#[derive(Debug)]
#[non_exhaustive]
pub struct OptOutput {
    /// A part that failed has no text, and does not stop the others.
    pub text: String,
    /// All that was said, but for the errors.
    pub messages: Vec<Message>,
    /// The errors, if any part had one.
    pub failure: Option<Error>,
}

impl Opt {
    /// Fails only if no part can be run. The faults of the parts are in the output.
    pub fn run(&self, input: &Input) -> Result<OptOutput, Error> {
        let steps = self.passes.steps()?;
        let model = match &self.cost_model {
            Some(costs) => cost_model::load(costs, &self.set)?,
            None => cost_model::load(&default_cost_model(&steps)?.into(), &self.set)?,
        };
        let file = input.read_text()?;
        let mut texts = Vec::new();
        let mut said = Vec::new();
        for part in self.parts(&file.text) {
            let mut context = Context::new(&model);
            let mut text = self.run_part(&steps, &file, part.clone(), &mut context).unwrap_or_else(|error| {
                context.said.push(error);
                String::new()
            });
            said.extend(context.take_notices());
            if self.verifies_diagnostics {
                said.extend(expectations::mismatches(&file, part, &context.said)?);
            } else {
                if context.said.iter().any(is_error) {
                    text.clear();
                }
                said.append(&mut context.said);
            }
            texts.push(text);
        }
        let (errors, others): (Vec<_>, Vec<_>) = said.into_iter().partition(is_error);
        let kind = if self.verifies_diagnostics { ErrorKind::Illegal } else { ErrorKind::BadInput };
        Ok(OptOutput {
            text: texts.join(&format!("{}\n", self.split_marker.as_deref().unwrap_or_default())),
            messages: Message::all(&others),
            failure: if errors.is_empty() { None } else { Some(Error::new(kind, errors)) },
        })
    }

    fn parts(&self, text: &str) -> Vec<Range<usize>> {
        let mut parts = Vec::new();
        let mut start = 0;
        let mut end = 0;
        for line in text.split_inclusive('\n') {
            if self.split_marker.as_deref() == Some(line.trim()) {
                parts.push(start..end);
                start = end + line.len();
            }
            end += line.len();
        }
        parts.push(start..end);
        parts
    }

    fn run_part(
        &self,
        steps: &[Step],
        file: &Arc<SourceFile>,
        part: Range<usize>,
        context: &mut Context,
    ) -> Fallible<String> {
        let mut module = mlir::parse_part(file, part)?;
        check(&module, if steps.is_empty() { Purpose::Print } else { Purpose::RunPasses })?;
        for step in steps {
            (step.run)(&mut module, context)?;
        }
        let options =
            PrintOptions { names: self.prints_names, elide_over: self.elide_over, generic: self.prints_generic };
        Ok(mlir::print(&module, options) + "\n")
    }
}

fn is_error(diagnostic: &Diagnostic) -> bool {
    diagnostic.severity() == Severity::Error
}

/// What is to be done with a module, which decides how strictly it is checked.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// An unknown op's regions may then be graphs, in which a value can be used before it is defined.
    Print,
    RunPasses,
}

/// Refuses what MLIR's verifier would, as far as the passes rely on it.
pub(super) fn check(module: &Module, purpose: Purpose) -> Fallible<()> {
    let for_passes = purpose == Purpose::RunPasses;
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

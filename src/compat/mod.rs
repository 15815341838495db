//! TAC's and TensorFlow's passes under their own names, for those who have their command lines and files.

mod expectations;
mod opt;
mod passes;
mod pipeline;
mod tac;
mod tensorflow;
mod tfrt;

use opplace_graph::ir::{Module, OpId};
use opplace_graph::source::{Diagnostic, Severity};

pub use self::opt::{Opt, OptOutput, Passes};
pub use self::passes::pass_help;
pub use self::tac::{Picker, Translated, Translation};
use crate::cost::CostModel;

/// What a pass has besides its module.
pub(crate) struct Context<'a> {
    /// The hardware.
    pub model: &'a CostModel,
    /// What passes have said without stopping. An error among these still fails the run.
    pub said: Vec<Diagnostic>,
    /// Warnings that TAC would not give, and that a test's expectations therefore do not have to list.
    pub notices: Vec<String>,
}

impl<'a> Context<'a> {
    fn new(model: &'a CostModel) -> Self {
        Self { model, said: Vec::new(), notices: Vec::new() }
    }

    fn take_notices(&mut self) -> impl Iterator<Item = Diagnostic> {
        self.notices.drain(..).map(|notice| Diagnostic::new(notice).lowered_to(Severity::Warning))
    }

    fn say(&mut self, severity: Severity, module: &Module, op: OpId, message: impl Into<String>) {
        self.said.push(module.error(op, message).lowered_to(severity));
    }
}

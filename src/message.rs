//! What opplace has to say that is no failure.

use std::fmt;

use opplace_graph::source::{Diagnostic, Severity};

/// A warning, a remark or a note. It prints as an [`Error`](crate::Error) does, with its place in the source.
#[derive(Clone, Debug)]
pub struct Message(Diagnostic);

impl Message {
    /// A note that has no place.
    pub fn note(text: impl Into<String>) -> Self {
        Self(Diagnostic::new(text).lowered_to(Severity::Note))
    }

    /// The same text with ANSI colours, for a terminal.
    pub fn coloured(&self) -> impl fmt::Display {
        self.0.coloured()
    }

    pub(crate) fn all(diagnostics: &[Diagnostic]) -> Vec<Self> {
        diagnostics.iter().cloned().map(Self).collect()
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

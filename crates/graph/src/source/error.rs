//! The one error type that callers see.

use std::fmt;

use super::{Diagnostic, Diagnostics};

/// What kind of failure an [`Error`] is. Each has its own exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The answer is no: no legal placement exists, or a placed program breaks a rule. Status 1.
    Illegal,
    /// The input or the options are wrong. Status 2.
    BadInput,
    /// Nothing was found in time, or opplace's own answer failed its check. Status 3.
    NoVerdict,
}

/// A failure. It prints as one message per fault, each with its place in the source.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    diagnostics: Vec<Diagnostic>,
}

impl Error {
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, diagnostics: Vec<Diagnostic>) -> Self {
        Self { kind, diagnostics }
    }

    /// An error of a front end's own, which prints as the library's do.
    pub fn custom(kind: ErrorKind, message: impl Into<String>, help: Option<&str>) -> Self {
        Self::new(kind, vec![Diagnostic::new(message).maybe_help(help.map(str::to_owned))])
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    #[doc(hidden)]
    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.diagnostics
    }

    /// The same text with ANSI colours, for a terminal.
    pub fn coloured(&self) -> impl fmt::Display {
        fmt::from_fn(|f| self.write(f, true))
    }

    fn write(&self, f: &mut fmt::Formatter, is_coloured: bool) -> fmt::Result {
        for (index, diagnostic) in self.diagnostics.iter().take(Diagnostics::LIMIT).enumerate() {
            f.write_str(if index > 0 { "\n" } else { "" })?;
            diagnostic.write(f, is_coloured)?;
        }
        if self.diagnostics.len() >= Diagnostics::LIMIT {
            write!(f, "\nnote: only the first {} errors are shown", Diagnostics::LIMIT)?;
        }
        Ok(())
    }
}

#[doc(hidden)]
impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(ErrorKind::BadInput, vec![diagnostic])
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.write(f, false)
    }
}

impl std::error::Error for Error {}

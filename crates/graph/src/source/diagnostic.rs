//! One message about the input, and a collector for reporting many in one run.

use std::fmt;

use anstyle::{AnsiColor, Style};

use super::{Error, ErrorKind, Fallible, Position, Span, printable};

/// A fault, with its place and what to do about it. Boxed, so that results stay small.
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<Parts>);

/// How much a diagnostic matters, in MLIR's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The run fails.
    Error,
    /// The run goes on, but its result may not be what was meant.
    Warning,
    /// A pass tells what it did.
    Remark,
    /// A fact that helps to read the result.
    Note,
}

impl Severity {
    /// From the gravest down.
    pub const ALL: [Self; 4] = [Self::Error, Self::Warning, Self::Remark, Self::Note];

    /// The label that starts a message.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Remark => "remark",
            Self::Note => "note",
        }
    }

    fn colour(self) -> AnsiColor {
        match self {
            Self::Error => AnsiColor::Red,
            Self::Warning => AnsiColor::Yellow,
            Self::Remark => AnsiColor::Blue,
            Self::Note => AnsiColor::Cyan,
        }
    }
}

#[derive(Clone, Debug)]
struct Parts {
    severity: Severity,
    message: String,
    span: Option<Span>,
    notes: Vec<(Option<Span>, String)>,
    help: Option<String>,
}

impl Diagnostic {
    /// An error that has no place yet.
    pub fn new(message: impl Into<String>) -> Self {
        let severity = Severity::Error;
        let message = message.into();
        Self(Box::new(Parts { severity, message, span: None, notes: Vec::new(), help: None }))
    }

    /// Makes it less than an error.
    pub fn lowered_to(mut self, severity: Severity) -> Self {
        self.0.severity = severity;
        self
    }

    /// An error, unless it has been lowered.
    pub fn severity(&self) -> Severity {
        self.0.severity
    }

    /// Sets the place, unless a more precise one is already known.
    pub fn at(mut self, span: Span) -> Self {
        self.0.span.get_or_insert(span);
        self
    }

    /// Adds a related fact, with its own place if it has one.
    pub fn note(mut self, span: Option<Span>, text: impl Into<String>) -> Self {
        self.0.notes.push((span, text.into()));
        self
    }

    /// Says what to do about it, in place of any earlier help.
    pub fn help(self, text: impl Into<String>) -> Self {
        self.maybe_help(Some(text.into()))
    }

    /// Like [`Self::help`], but `None` leaves the earlier help.
    pub fn maybe_help(mut self, text: Option<String>) -> Self {
        self.0.help = text.or(self.0.help);
        self
    }

    /// The headline, without place, notes or help.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The message with its notes and its help, for a cell of a table.
    pub fn in_one_line(&self) -> String {
        let more: Vec<&str> =
            self.0.notes.iter().map(|(_, note)| note).chain(&self.0.help).map(String::as_str).collect();
        format!("{}{}{}", self.0.message, if more.is_empty() { "" } else { ": " }, more.join("; "))
    }

    /// Its place, if it has one.
    pub fn span(&self) -> Option<&Span> {
        self.0.span.as_ref()
    }

    /// For a terminal.
    pub fn coloured(&self) -> impl fmt::Display {
        fmt::from_fn(|f| self.write(f, true))
    }

    pub(super) fn write(&self, f: &mut fmt::Formatter, is_coloured: bool) -> fmt::Result {
        let line = |f: &mut fmt::Formatter, span: Option<&Span>, label: &str, colour: AnsiColor, text: &str| {
            let style = if is_coloured { colour.on_default().bold() } else { Style::new() };
            if let Some(span) = span {
                write!(f, "{span}: ")?;
            }
            write!(f, "{style}{label}{style:#}: {}", printable(text))?;
            span.map_or(Ok(()), |span| span.write_excerpt(f))
        };
        let Parts { severity, message, span, notes, help } = &*self.0;
        line(f, span.as_ref(), severity.name(), severity.colour(), message)?;
        for (span, note) in notes {
            writeln!(f)?;
            line(f, span.as_ref(), "note", Severity::Note.colour(), note)?;
        }
        if let Some(help) = help {
            writeln!(f)?;
            line(f, None, "help", AnsiColor::Green, help)?;
        }
        Ok(())
    }

    /// The file's name and the offset, for a place in text.
    fn place(&self) -> Option<(&str, u32)> {
        match self.span()? {
            Span { file, position: Position::Offset(offset) } => Some((&file.name, *offset)),
            _ => None,
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.write(f, false)
    }
}

/// The faults found so far in a step that carries on after one.
#[derive(Debug, Default)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    /// A file that is wrong throughout would otherwise cost a search for a close name per line.
    pub const LIMIT: usize = 50;

    /// A fault is told once, however many aliases lead to it.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        let is_same =
            |known: &Diagnostic| known.place() == diagnostic.place() && known.message() == diagnostic.message();
        if !self.is_full() && (diagnostic.place().is_none() || !self.0.iter().any(is_same)) {
            self.0.push(diagnostic);
        }
    }

    /// Adds the faults that a later part of the same step has found.
    pub fn append(&mut self, later: Self) {
        for diagnostic in later.0 {
            self.push(diagnostic);
        }
    }

    /// Whether further faults would be dropped, so that looking for them is wasted.
    pub fn is_full(&self) -> bool {
        self.0.len() >= Self::LIMIT
    }

    /// Whether no fault has been found.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The value, or `None` once the fault is recorded.
    pub fn keep<T>(&mut self, result: Fallible<T>) -> Option<T> {
        result.map_err(|diagnostic| self.push(diagnostic)).ok()
    }

    /// Like [`Self::keep`], for a step that collects faults itself.
    pub fn keep_all<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                for diagnostic in error.into_diagnostics() {
                    self.push(diagnostic);
                }
                None
            }
        }
    }

    /// Drops the faults that `keep` refuses.
    pub fn retain(&mut self, keep: impl FnMut(&Diagnostic) -> bool) {
        self.0.retain(keep);
    }

    /// Fails if anything was recorded. The faults of bad input come in the order of their files.
    pub fn check(&mut self, kind: ErrorKind) -> Result<(), Error> {
        if kind == ErrorKind::BadInput {
            self.0.sort_by(|a, b| a.place().cmp(&b.place()));
        }
        if self.is_empty() { Ok(()) } else { Err(Error::new(kind, std::mem::take(&mut self.0))) }
    }
}

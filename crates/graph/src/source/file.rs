//! A file that was read, and places in it.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::{Diagnostic, printable};

/// How many characters of a long line are shown on each side of the place.
const EXCERPT_REACH: usize = 80;

/// A named input. A binary file has no text.
#[derive(Debug)]
pub struct SourceFile {
    /// What messages call it, which is usually its path.
    pub name: String,
    /// Decoded, and without a byte-order mark.
    pub text: String,
    /// Where each line but the first starts. It is made for the first message, since a pass may remark on every op.
    line_starts: OnceLock<Vec<u32>>,
}

impl SourceFile {
    /// A file whose text is already in hand.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into(), line_starts: OnceLock::new() })
    }

    /// Each line, with its offset and without its end, which is LF, CRLF or CR.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        let lines = self.text.split('\n').flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'));
        lines.map(|line| (line.as_ptr().addr() - self.text.as_ptr().addr(), line))
    }

    /// A place in this file.
    pub fn span(self: &Arc<Self>, position: Position) -> Span {
        Span { file: Arc::clone(self), position }
    }

    /// An error about the file as a whole.
    pub fn error(self: &Arc<Self>, message: impl Into<String>) -> Diagnostic {
        self.span(Position::WholeFile).error(message)
    }
}

/// An error about a file as a whole, which need not have been read.
pub fn path_error(path: &Path, message: impl Into<String>) -> Diagnostic {
    SourceFile::new(path.display().to_string(), "").error(message)
}

/// A place within some file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Position {
    /// No place in particular.
    #[default]
    WholeFile,
    /// A byte offset into text.
    Offset(u32),
    /// An entry of a binary model's operator table.
    Operator {
        /// The subgraph's place in the file.
        graph: u32,
        /// The entry's place in that subgraph's table.
        index: u32,
    },
    /// An entry of a binary model's tensor table.
    Tensor {
        /// The subgraph's place in the file.
        graph: u32,
        /// The entry's place in that subgraph's table.
        index: u32,
    },
}

impl Position {
    /// A place in text. Text files are short enough for 32 bits.
    pub fn offset(offset: usize) -> Self {
        Self::Offset(offset as u32)
    }
}

/// A place in a particular file. It prints as `file:line:column`.
#[derive(Clone, Debug)]
pub struct Span {
    /// Shared, so that a message can still quote the line.
    pub file: Arc<SourceFile>,
    /// Where in it.
    pub position: Position,
}

impl Span {
    /// An error at this place.
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).at(self.clone())
    }

    /// Counted from 1. Only a place in text has one.
    pub fn line_number(&self) -> Option<usize> {
        self.line().map(|(number, ..)| number)
    }

    /// The line's number, and its text before and from the place.
    fn line(&self) -> Option<(usize, &str, &str)> {
        let Position::Offset(offset) = self.position else { return None };
        let (before, after) = self.file.text.split_at(self.file.text.floor_char_boundary(offset as usize));
        let starts = self.file.line_starts.get_or_init(|| self.file.lines().skip(1).map(|(at, _)| at as u32).collect());
        let number = starts.partition_point(|&start| start as usize <= before.len()) + 1;
        let start = before.rfind(['\n', '\r']).map_or(0, |end| end + 1);
        Some((number, &before[start..], &after[..after.find(['\n', '\r']).unwrap_or(after.len())]))
    }

    /// Writes the line with a caret under the place. Generated files can be one huge line, so it is clipped.
    pub(super) fn write_excerpt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some((number, before, after)) = self.line() else { return Ok(()) };
        let start = before.char_indices().nth_back(EXCERPT_REACH).map_or(0, |(index, _)| index);
        let end = after.char_indices().nth(EXCERPT_REACH).map_or(after.len(), |(index, _)| index);
        let ellipsis = |clipped| if clipped { "..." } else { "" };
        let shown = |text: &str| printable(&text.replace('\t', " "));
        let lead = format!("{}{}", ellipsis(start > 0), shown(&before[start..]));
        write!(f, "\n{number:>5} | {lead}{}{}", shown(&after[..end]), ellipsis(end < after.len()))?;
        let margin = number.to_string().len().max(5);
        write!(f, "\n{:margin$} | {:indent$}^", "", "", indent = lead.chars().count())
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&printable(&self.file.name))?;
        match (self.position, self.line()) {
            (Position::Operator { graph, index }, _) => write!(f, " (subgraph {graph}, operator {index})"),
            (Position::Tensor { graph, index }, _) => write!(f, " (subgraph {graph}, tensor {index})"),
            (_, Some((number, before, _))) => write!(f, ":{number}:{}", before.chars().count() + 1),
            (_, None) => Ok(()),
        }
    }
}

//! Input files, positions in them, and the messages that point there.

mod diagnostic;
mod error;
mod file;
mod interner;
mod names;
mod read;
mod setting;

pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub use error::{Error, ErrorKind};
pub use file::{Position, SourceFile, Span, path_error};
pub use interner::Interner;
pub use names::{Pattern, UniqueNames, choose, did_you_mean, one_of, or_list, plural, printable};
pub use read::{STDIN, is_input, map_file, open_large, protect_inputs, read_model, read_start, read_whole_model};
pub use setting::{Setting, setting, setting_to, word_settings};

/// Immutable text that is cheap to copy: names of ops, attributes and devices.
pub type Text = arcstr::ArcStr;

/// The result of a step that stops at its first fault.
pub type Fallible<T> = Result<T, Diagnostic>;

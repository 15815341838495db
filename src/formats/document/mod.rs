//! YAML and JSON, read into one compact tree whose nodes know their place in the file.
//!
//! The tree is a flat list of sixteen bytes a node, and its strings are views of the text, so that a scenario of a
//! million ops fits in a few hundred megabytes. Readers walk it by hand, which lets them report every fault in one run.

mod copy;
mod json;
mod node;
mod write;
mod yaml;

use std::path::Path;
use std::sync::Arc;

use opplace_graph::source::{Diagnostic, Fallible, SourceFile};

pub use self::node::Node;
pub use self::write::Writer;

/// How a scenario or a cost model is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// `.yaml` or `.yml`.
    Yaml,
    /// `.json`.
    Json,
}

impl Syntax {
    /// By the file's extension.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "yaml" | "yml" => Some(Self::Yaml),
            "json" => Some(Self::Json),
            _ => None,
        }
    }
}

pub struct Document {
    pub file: Arc<SourceFile>,
    /// A list or mapping is followed by its contents; a mapping's are keys and values in turn.
    entries: Vec<Entry>,
    /// The strings that are not a stretch of the file's text.
    unescaped: String,
    /// The first key that YAML's parser met twice. Reading any mapping reports it.
    duplicate: Option<Diagnostic>,
}

#[derive(Clone, Copy)]
struct Entry {
    offset: u32,
    content: Content,
}

#[derive(Clone, Copy)]
enum Content {
    Null,
    Bool(bool),
    /// A JSON number, in halves to keep entries small.
    Number {
        high: u32,
        low: u32,
    },
    /// A YAML number or boolean as it was written, so that the name `1.10` stays itself.
    Plain {
        start: u32,
        end: u32,
    },
    /// A string that is a stretch of the file's text.
    Text {
        start: u32,
        end: u32,
    },
    /// A string that is a stretch of [`Document::unescaped`].
    Unescaped {
        start: u32,
        end: u32,
    },
    /// `end` is the entry after the last one inside.
    List {
        end: u32,
    },
    Mapping {
        end: u32,
    },
}

impl Content {
    fn number(value: f64) -> Self {
        let bits = value.to_bits();
        Self::Number { high: (bits >> 32) as u32, low: bits as u32 }
    }
}

/// The offset of an entry that stands for no text.
const NO_OFFSET: u32 = u32::MAX;

impl Document {
    fn empty(file: &Arc<SourceFile>) -> Self {
        Self { file: Arc::clone(file), entries: Vec::new(), unescaped: String::new(), duplicate: None }
    }

    pub fn parse(file: &Arc<SourceFile>, syntax: Syntax) -> Fallible<Self> {
        if file.text.trim().is_empty() {
            return Err(file.error("the file is empty"));
        }
        let mut document = Self::empty(file);
        match syntax {
            Syntax::Yaml => yaml::read(file, &mut document)?,
            Syntax::Json => json::read(file, &mut document)?,
        }
        Ok(document)
    }

    /// Whatever is not called `.json` is YAML.
    pub fn read(path: &Path) -> Fallible<Self> {
        Self::parse(&SourceFile::read(path)?, Syntax::of(path).unwrap_or(Syntax::Yaml))
    }

    pub fn root(&self) -> Node<'_> {
        Node::new(self, 0)
    }

    #[inline]
    fn push(&mut self, offset: u32, content: Content) {
        self.entries.push(Entry { offset, content });
    }

    /// Adds the entry for a list or a mapping whose end is not known yet, and gives its index.
    fn push_placeholder(&mut self, offset: u32) -> usize {
        self.push(offset, Content::Null);
        self.entries.len() - 1
    }

    fn push_unescaped(&mut self, offset: u32, text: &str) {
        let start = self.unescaped.len() as u32;
        self.unescaped.push_str(text);
        self.push(offset, Content::Unescaped { start, end: self.unescaped.len() as u32 });
    }

    #[inline]
    fn end(&self) -> u32 {
        self.entries.len() as u32
    }
}

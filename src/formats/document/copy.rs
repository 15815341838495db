//! Documents that are made from something other than text.

use std::sync::Arc;

use opplace_graph::source::SourceFile;
use serde_json::Value;

use super::{Content, Document, NO_OFFSET, Node};

impl Node<'_> {
    /// The node as plain data, without its places.
    pub fn to_value(self) -> Value {
        if let Ok(items) = self.list() {
            return items.map(Self::to_value).collect();
        } else if self.is_mapping() {
            return self.pairs().map(|(key, value)| (key.text().unwrap_or_default(), value.to_value())).collect();
        }
        match (self.is_string(), self.number(), self.boolean()) {
            (false, Ok(number), _) => number.into(),
            (false, _, Ok(truth)) => truth.into(),
            _ => self.text().map_or(Value::Null, Value::from),
        }
    }
}

impl Document {
    /// A document of a value that was worked out from `file`. Its nodes have no line, so messages name the whole file.
    pub fn of_value(file: &Arc<SourceFile>, value: &Value) -> Self {
        let mut document = Self::empty(file);
        document.push_value(value);
        document
    }

    fn push_value(&mut self, value: &Value) {
        match value {
            Value::Null => self.push(NO_OFFSET, Content::Null),
            Value::Bool(truth) => self.push(NO_OFFSET, Content::Bool(*truth)),
            Value::Number(number) => self.push(NO_OFFSET, Content::number(number.as_f64().unwrap_or(f64::NAN))),
            Value::String(text) => self.push_unescaped(NO_OFFSET, text),
            Value::Array(items) => {
                let entry = self.push_placeholder(NO_OFFSET);
                for item in items {
                    self.push_value(item);
                }
                self.entries[entry].content = Content::List { end: self.end() };
            }
            Value::Object(fields) => {
                let entry = self.push_placeholder(NO_OFFSET);
                for (key, field) in fields {
                    self.push_unescaped(NO_OFFSET, key);
                    self.push_value(field);
                }
                self.entries[entry].content = Content::Mapping { end: self.end() };
            }
        }
    }

    /// A node as a document of its own, so that a small part can outlive a large whole.
    pub fn excerpt(node: Node) -> Self {
        let whole = node.document;
        let range = node.extent();
        let mut excerpt = Self::empty(&whole.file);
        for entry in &whole.entries[range.start as usize..range.end as usize] {
            let content = match entry.content {
                Content::Unescaped { start, end } => {
                    excerpt.push_unescaped(entry.offset, &whole.unescaped[start as usize..end as usize]);
                    continue;
                }
                Content::List { end } => Content::List { end: end - range.start },
                Content::Mapping { end } => Content::Mapping { end: end - range.start },
                other => other,
            };
            excerpt.push(entry.offset, content);
        }
        excerpt
    }
}

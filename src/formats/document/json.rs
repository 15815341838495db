//! Reads JSON. `serde_json` keeps no positions, but its strings are slices of the text, whose addresses give theirs.

use std::fmt;
use std::sync::Arc;

use opplace_graph::source::{Fallible, Position, SourceFile};
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{Content, Document};

/// A little under what scenarios take, so that their entries fit without growing the list.
const TEXT_BYTES_PER_ENTRY: usize = 7;

pub fn read(file: &Arc<SourceFile>, document: &mut Document) -> Fallible<()> {
    document.entries.reserve(file.text.len() / TEXT_BYTES_PER_ENTRY);
    let mut deserializer = serde_json::Deserializer::from_str(&file.text);
    let mut reader = Reader { document, text: &file.text, offset: 0 };
    reader.deserialize(&mut deserializer).and_then(|()| deserializer.end()).map_err(|error| {
        let line_start: usize =
            file.text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let cause = cause.replace("recursion limit exceeded", "the nesting is over the limit of 128 levels");
        let offset = line_start + error.column().saturating_sub(1);
        let has_comment = file.text.get(offset..).is_some_and(|rest| rest.starts_with(['/', '#']));
        let help = has_comment
            .then(|| "JSON has no comments; a `.yaml` file takes the same text, with `#` before them".into());
        file.span(Position::offset(offset)).error(format!("invalid JSON: {cause}")).maybe_help(help)
    })
}

struct Reader<'a> {
    document: &'a mut Document,
    text: &'a str,
    /// Where the latest string began. A value that is no string is placed there, which is at its key.
    offset: u32,
}

impl Reader<'_> {
    fn push<E>(&mut self, content: Content) -> Result<(), E> {
        self.document.push(self.offset, content);
        Ok(())
    }

    /// Fills in the placeholder of a list or a mapping, and places it at the first thing inside it.
    fn close(&mut self, entry: usize, content: Content) {
        let entries = &mut self.document.entries;
        entries[entry].offset = entries.get(entry + 1).unwrap_or(&entries[entry]).offset;
        entries[entry].content = content;
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Reader<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.push(Content::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.push(Content::Bool(value))
    }

    fn visit_i64<E: serde::de::Error>(self, value: i64) -> Result<(), E> {
        self.visit_f64(value as f64)
    }

    fn visit_u64<E: serde::de::Error>(self, value: u64) -> Result<(), E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.push(Content::number(value))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<(), E> {
        let start = (text.as_ptr().addr() - self.text.as_ptr().addr()) as u32;
        // The string's place is that of its opening quote.
        self.offset = start - 1;
        self.push(Content::Text { start, end: start + text.len() as u32 })
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.document.push_unescaped(self.offset, text);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let entry = self.document.push_placeholder(self.offset);
        while items.next_element_seed(&mut *self)?.is_some() {}
        self.close(entry, Content::List { end: self.document.end() });
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let entry = self.document.push_placeholder(self.offset);
        while entries.next_key_seed(&mut *self)?.is_some() {
            entries.next_value_seed(&mut *self)?;
        }
        self.close(entry, Content::Mapping { end: self.document.end() });
        Ok(())
    }
}

//! Writes JSON that people can read and `diff` can compare.

use std::io::{Result, Write};

use serde::Serialize;

use crate::formats::placement::FORMAT;

/// Writes an object with each key, and each item of a list, on a line of its own.
pub struct Lines<'a, W> {
    pub(super) out: &'a mut W,
}

impl<'a, W: Write> Lines<'a, W> {
    pub fn start(out: &'a mut W) -> Result<Self> {
        write!(out, "{{\n  \"format\": {FORMAT}").map(|()| Self { out })
    }

    pub fn field(&mut self, key: &str, value: impl Serialize) -> Result<()> {
        write!(self.out, ",\n  \"{key}\": ")?;
        Ok(serde_json::to_writer(&mut *self.out, &value)?)
    }

    pub fn list(&mut self, key: &str, items: impl IntoIterator<Item: Serialize>) -> Result<()> {
        write!(self.out, ",\n  \"{key}\": [")?;
        let mut is_empty = true;
        for item in items {
            self.out.write_all(if std::mem::take(&mut is_empty) { b"\n    " } else { b",\n    " })?;
            serde_json::to_writer(&mut *self.out, &item)?;
        }
        self.out.write_all(if is_empty { b"]" } else { b"\n  ]" })
    }

    pub fn finish(self) -> Result<()> {
        self.out.write_all(b"\n}\n")
    }
}

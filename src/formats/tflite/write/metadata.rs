//! Writes what a model says about itself: its description and its metadata.

use bytes::Bytes;
use opplace_graph::ir::{Attribute, Op};
use opplace_graph::source::{Diagnostic, Fallible, Severity, Text};

use super::{Writer, copy};
use crate::formats::tflite::builder::{Field, Fields, bytes, int, ints, tables};
use crate::formats::tflite::schema::{metadata, model};

/// These entries list tensors or operators by number, and writing changes the numbers.
const POSITIONAL_METADATA: [&str; 2] = ["OfflineMemoryAllocation", "model_control_dependencies"];

impl Writer<'_> {
    /// Gives each entry a buffer, and returns the list that names them.
    pub(super) fn metadata_entries(&mut self, entries: Vec<(Text, Bytes)>) -> Field {
        let mut described = Vec::new();
        for (name, data) in entries {
            let buffer = self.buffer(data);
            described.push(vec![(metadata::NAME, bytes(name.as_bytes())), (metadata::BUFFER, int(buffer))]);
        }
        tables(described)
    }

    /// The fields of the root table that describe the model, and a warning for each entry that is dropped.
    pub(super) fn metadata(&mut self) -> Fallible<(Fields, Vec<Diagnostic>)> {
        let module = self.module;
        let root = &module[module.root];
        let source = self.source.map(|source| source.model);
        let (mut fields, entries) = match source {
            Some(source) => (copy::copy(&source.root, copy::MODEL)?, source.metadata()?),
            None => (Fields::new(), stated_metadata(root)),
        };
        if let Some(text) = root.get("tfl.description").and_then(Attribute::as_bytes) {
            fields.push((model::DESCRIPTION, bytes(text)));
        }
        let mut kept = Vec::new();
        let mut warnings = Vec::new();
        for (name, data) in entries {
            if POSITIONAL_METADATA.contains(&name.as_str()) {
                let message = format!("the metadata `{name}` is left out, as it refers to the old numbering");
                warnings.push(module.source.error(message).lowered_to(Severity::Warning));
            } else {
                kept.push((name, data));
            }
        }
        fields.push((model::METADATA, self.metadata_entries(kept)));
        if let Some(source) = source {
            let mut unnamed = Vec::new();
            for index in source.root.numbers(model::METADATA_BUFFERS)? {
                unnamed.push(self.copy_buffer(source, index)?);
            }
            if !unnamed.is_empty() {
                fields.push((model::METADATA_BUFFERS, ints(&unnamed)));
            }
        }
        Ok((fields, warnings))
    }
}

/// The metadata that a program's own attributes give.
fn stated_metadata(root: &Op) -> Vec<(Text, Bytes)> {
    let Some(entries) = root.get("tfl.metadata").and_then(Attribute::as_dictionary) else { return Vec::new() };
    entries.iter().filter_map(|(name, data)| Some((name.clone(), Bytes::copy_from_slice(data.as_bytes()?)))).collect()
}

//! Copies tables of the source model field by field, so that what the dialect does not show is kept.

use bytes::Bytes;
use opplace_graph::source::{Diagnostic, Fallible};

use self::Layout::*;
use crate::formats::tflite::builder::{Field, Fields, tables};
use crate::formats::tflite::flatbuffer::{self, entry};
use crate::formats::tflite::schema::{model, operator, subgraph};

/// What one slot holds. Widths are in bytes.
#[derive(Clone, Copy)]
pub enum Layout {
    /// The writer fills it in, or the schema has retired it.
    Skipped,
    Number(usize),
    /// A string is a vector of bytes.
    Vector(usize),
    Table(&'static [Layout]),
    Tables(&'static [Layout]),
    /// The layouts of a union's members, which are numbered from 1. The slot before holds the member's number.
    Union(&'static [&'static [Layout]]),
}

const INDICES: Layout = Union(&[&[Vector(4)], &[Vector(2)], &[Vector(1)]]);
const SPARSITY: Layout =
    Table(&[Vector(4), Vector(4), Tables(&[Number(1), Number(4), Number(1), INDICES, Number(1), INDICES])]);
const BLOCKS: &[Layout] = &[Number(4), Number(4), Number(4), Vector(4)];
const QUANTIZATION: Layout =
    Table(&[Vector(4), Vector(4), Vector(4), Vector(8), Number(1), Union(&[&[Vector(1)], BLOCKS, BLOCKS]), Number(4)]);
const VARIANTS: Layout = Tables(&[Vector(4), Number(1), Number(1)]);

pub const TENSOR: &[Layout] = &[
    Vector(4),
    Number(1),
    Skipped,
    Vector(1),
    QUANTIZATION,
    Number(1),
    SPARSITY,
    Vector(4),
    Number(1),
    VARIANTS,
    Number(4),
];
pub const OPERATOR: &[Layout] = &only::<{ operator::DEBUG_INDEX + 1 }>(&[
    (operator::CUSTOM_FORMAT, Number(1)),
    (operator::MUTATED_INPUTS, Vector(1)),
    (operator::DEBUG_INDEX, Number(4)),
]);
pub const SUBGRAPH: &[Layout] =
    &only::<{ subgraph::DEBUG_INDEX + 1 }>(&[(subgraph::NAME, Vector(1)), (subgraph::DEBUG_INDEX, Number(4))]);
pub const MODEL: &[Layout] = &only::<{ model::EXTERNAL_BUFFERS + 1 }>(&[
    (model::EXTERNAL_FILES, Tables(&[Vector(1)])),
    (model::EXTERNAL_BUFFERS, Tables(&[Number(4), Number(4), Number(8), Number(8), Vector(1)])),
]);

/// A table of which all other slots are skipped.
const fn only<const SLOTS: usize>(mut copied: &[(usize, Layout)]) -> [Layout; SLOTS] {
    let mut all = [Skipped; SLOTS];
    while let [(slot, layout), rest @ ..] = copied {
        all[*slot] = *layout;
        copied = rest;
    }
    all
}

/// The fields of `table` that `layout` does not skip.
pub fn copy(table: &flatbuffer::Table, layout: &[Layout]) -> Fallible<Fields> {
    check_known(table, layout.len())?;
    let mut fields = Fields::new();
    for (slot, &each) in layout.iter().enumerate() {
        if let Some(field) = field(table, slot, each)? {
            fields.push((slot, field));
        }
    }
    Ok(fields)
}

/// A field of a newer schema may hold an offset or an index, so it cannot be copied blind.
pub fn check_known(table: &flatbuffer::Table, slots: usize) -> Fallible<()> {
    if table.reaches(slots)? {
        Err(Diagnostic::new("the model has a field that is newer than opplace, and would be lost"))
    } else {
        Ok(())
    }
}

/// A copy of the field in one slot, if the table has it.
pub fn field(table: &flatbuffer::Table, slot: usize, layout: Layout) -> Fallible<Option<Field>> {
    let inner = |layout| table.table(slot)?.map(|inner| copy(&inner, layout).map(Field::Table)).transpose();
    match layout {
        Skipped => Ok(None),
        Number(width) => Ok(table.inline(slot, width)?.map(|bytes| Field::Inline(bytes.to_vec()))),
        Vector(width) => Ok(table
            .vector(slot, width)?
            .map(|bytes| Field::Vector(bytes.len() / width, Bytes::copy_from_slice(bytes)))),
        Table(layout) => inner(layout),
        Tables(layout) => {
            let copies = table.tables(slot)?.iter().map(|inner| copy(inner, layout)).collect::<Fallible<Vec<_>>>()?;
            Ok((!copies.is_empty()).then(|| tables(copies)))
        }
        Union(members) => match table.get::<u8>(slot - 1)? {
            0 => Ok(None),
            member => inner(entry(members, member - 1, "union member")?),
        },
    }
}

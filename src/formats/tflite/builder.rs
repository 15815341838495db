//! Lays out FlatBuffers tables.

use std::cmp::Reverse;

use bytes::Bytes;

/// Kernels read weights in place, with vector instructions.
pub const ALIGNMENT: usize = 16;

#[derive(Clone)]
pub enum Field {
    /// A number, held in the table itself.
    Inline(Vec<u8>),
    /// A count, and the elements' bytes.
    Vector(usize, Bytes),
    Table(Fields),
    /// A vector of tables, or of strings.
    List(Vec<Field>),
}

/// The fields of a table, each with its slot.
pub type Fields = Vec<(usize, Field)>;

/// A 32-bit number. It also serves for a narrower field, as the file is little-endian.
pub fn int(value: i32) -> Field {
    Field::Inline(value.to_le_bytes().into())
}

pub fn long(value: u64) -> Field {
    Field::Inline(value.to_le_bytes().into())
}

pub fn vector<const N: usize>(elements: impl IntoIterator<Item = [u8; N]>) -> Field {
    let bytes: Bytes = elements.into_iter().flatten().collect();
    Field::Vector(bytes.len() / N, bytes)
}

pub fn ints(values: &[i32]) -> Field {
    vector(values.iter().map(|value| value.to_le_bytes()))
}

/// A string, or a vector of bytes.
pub fn bytes(values: impl AsRef<[u8]>) -> Field {
    Field::Vector(values.as_ref().len(), Bytes::copy_from_slice(values.as_ref()))
}

pub fn tables(tables: impl IntoIterator<Item = Fields>) -> Field {
    Field::List(tables.into_iter().map(Field::Table).collect())
}

/// Gives a slot a new value.
pub fn set(fields: &mut Fields, slot: usize, value: Field) {
    fields.retain(|field| field.0 != slot);
    fields.push((slot, value));
}

/// Offsets must point forwards, so each table is written before what it refers to.
pub fn finish(root: &Fields, mark: &[u8]) -> Vec<u8> {
    let mut out = [&[0; 4], mark].concat();
    let start = table(&mut out, root);
    point(&mut out, 0, start);
    out
}

/// Writes the offset at `from` that leads to `to`.
fn point(out: &mut [u8], from: usize, to: usize) {
    out[from..from + 4].copy_from_slice(&((to - from) as u32).to_le_bytes());
}

/// Writes a word such that what follows it is aligned, and gives its position.
fn word_before(out: &mut Vec<u8>, alignment: usize, word: impl FnOnce(usize) -> usize) -> usize {
    let start = (out.len() + 4).next_multiple_of(alignment) - 4;
    out.resize(start, 0);
    out.extend((word(start) as u32).to_le_bytes());
    start
}

fn width(field: &Field) -> usize {
    if let Field::Inline(value) = field { value.len() } else { 4 }
}

fn table(out: &mut Vec<u8>, fields: &Fields) -> usize {
    // With the widest first, each field is aligned.
    let mut fields: Vec<_> = fields.iter().collect();
    fields.sort_by_key(|field| Reverse(width(&field.1)));
    let mut offsets = vec![0; fields.iter().map(|field| field.0 + 1).max().unwrap_or(0)];
    let mut size = 4;
    for (slot, field) in &fields {
        offsets[*slot] = size;
        size += width(field);
    }
    out.resize(out.len().next_multiple_of(2), 0);
    let vtable = out.len();
    // A vtable holds its own size, the table's size, and then each slot's offset within the table.
    out.extend([4 + 2 * offsets.len(), size].iter().chain(&offsets).flat_map(|&entry| (entry as u16).to_le_bytes()));
    let start = word_before(out, 8, |start| start - vtable);
    out.resize(start + size, 0);
    for (slot, field) in fields {
        fill(out, start + offsets[*slot], field);
    }
    start
}

/// Writes a field into the room that was left for it.
fn fill(out: &mut Vec<u8>, at: usize, field: &Field) {
    let target = match field {
        Field::Inline(value) => {
            out[at..at + value.len()].copy_from_slice(value);
            return;
        }
        Field::Table(fields) => table(out, fields),
        Field::Vector(count, elements) => {
            let start = word_before(out, ALIGNMENT, |_| *count);
            out.extend_from_slice(elements);
            // A string needs this, and any other vector ignores it.
            out.push(0);
            start
        }
        Field::List(items) => {
            let start = word_before(out, 4, |_| items.len());
            out.resize(out.len() + 4 * items.len(), 0);
            for (position, item) in items.iter().enumerate() {
                fill(out, start + 4 + 4 * position, item);
            }
            start
        }
    };
    point(out, at, target);
}

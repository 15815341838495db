//! Builds FlatBuffers for the tests, so that they need no binary files.

#[derive(Clone)]
pub enum Field {
    /// A number, held in the table itself.
    Inline(Vec<u8>),
    /// A count, and the elements' bytes.
    Vector(usize, Vec<u8>),
    Table(Fields),
    Tables(Vec<Fields>),
}

/// By slot.
pub type Fields = Vec<(usize, Field)>;

pub fn int(value: i32) -> Field {
    Field::Inline(value.to_le_bytes().into())
}

pub fn long(value: u64) -> Field {
    Field::Inline(value.to_le_bytes().into())
}

pub fn ints(values: &[i32]) -> Field {
    Field::Vector(values.len(), values.iter().flat_map(|value| value.to_le_bytes()).collect())
}

pub fn bytes(values: impl AsRef<[u8]>) -> Field {
    Field::Vector(values.as_ref().len(), values.as_ref().into())
}

/// Offsets must point forwards, so each table is written before what it refers to.
pub fn finish(root: &Fields) -> Vec<u8> {
    let mut out = b"\0\0\0\0TFL3".to_vec();
    let start = table(&mut out, root);
    point(&mut out, 0, start);
    out
}

fn point(out: &mut [u8], from: usize, to: usize) {
    out[from..from + 4].copy_from_slice(&((to - from) as u32).to_le_bytes());
}

/// Every field gets eight bytes.
fn table(out: &mut Vec<u8>, fields: &Fields) -> usize {
    let slots = fields.iter().map(|field| field.0 + 1).max().unwrap_or(0);
    let offset = |slot| fields.iter().position(|field| field.0 == slot).map_or(0, |position| 4 + 8 * position);
    let vtable = [4 + 2 * slots, 4 + 8 * fields.len()].into_iter().chain((0..slots).map(offset));
    out.extend(vtable.flat_map(|entry| (entry as u16).to_le_bytes()));
    let start = out.len();
    out.extend((4 + 2 * slots as u32).to_le_bytes());
    out.resize(out.len() + 8 * fields.len(), 0);
    for (slot, field) in fields {
        let (at, mut target) = (start + offset(*slot), out.len());
        match field {
            Field::Inline(value) => {
                out[at..at + value.len()].copy_from_slice(value);
                continue;
            }
            Field::Vector(count, elements) => out.extend((*count as u32).to_le_bytes().iter().chain(elements)),
            Field::Table(inner) => target = table(out, inner),
            Field::Tables(tables) => {
                out.extend((tables.len() as u32).to_le_bytes());
                out.resize(out.len() + 4 * tables.len(), 0);
                for (position, inner) in tables.iter().enumerate() {
                    let inner = table(out, inner);
                    point(out, target + 4 + 4 * position, inner);
                }
            }
        }
        point(out, at, target);
    }
    start
}

//! The FlexBuffers maps in which custom and composite ops keep their options.

use opplace_graph::ir::{Attribute, Dictionary, Scalar};

use super::flatbuffer::{MAX_AMPLIFICATION, unsigned};

const MAX_DEPTH: usize = 8;

// The types of values. Each from `INT` to `STRING`, and `BOOL`, has a typed vector at its own number plus `VECTOR`.
const NULL: u8 = 0;
const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
const KEY: u8 = 4;
const STRING: u8 = 5;
const INDIRECT_INT: u8 = 6;
const INDIRECT_FLOAT: u8 = 8;
const MAP: u8 = 9;
const VECTOR: u8 = 10;
const KEYS: u8 = VECTOR + KEY;
const STRINGS: u8 = VECTOR + STRING;
/// The range of types for two, three or four numbers that are stored without a length. Each count has three types in
/// a row, for `INT`, `UINT` and `FLOAT`.
const FIRST_TUPLE: u8 = 16;
const LAST_TUPLE: u8 = 24;
const BLOB: u8 = 25;
const BOOL: u8 = 26;
const BOOLS: u8 = VECTOR + BOOL;

/// `None` if the bytes are not such a map: a custom op may keep anything there.
pub fn read_map(bytes: &[u8]) -> Option<Dictionary> {
    let (rest, &[packed_type, width]) = bytes.split_last_chunk()?;
    let mut reader = Reader { bytes, budget: MAX_AMPLIFICATION * bytes.len() };
    reader.value(rest.len().checked_sub(width.into())?, width.into(), packed_type, 0)?.as_dictionary().cloned()
}

struct Reader<'a> {
    bytes: &'a [u8],
    /// Values may be shared, so the output is capped by a multiple of the input.
    budget: usize,
}

impl Reader<'_> {
    fn unsigned(&self, at: usize, width: usize) -> Option<u64> {
        unsigned(self.bytes, at, width).filter(|_| matches!(width, 1 | 2 | 4 | 8))
    }

    fn follow(&self, at: usize, width: usize) -> Option<usize> {
        at.checked_sub(self.unsigned(at, width)? as usize)
    }

    fn text(&mut self, start: usize, length: usize) -> Option<&[u8]> {
        self.budget = self.budget.checked_sub(length)?;
        self.bytes.get(start..start.checked_add(length)?)
    }

    /// Unlike a string, a key has no length before it.
    fn key(&mut self, start: usize) -> Option<&[u8]> {
        self.text(start, self.bytes[start..].iter().position(|&byte| byte == 0)?)
    }

    /// The value in a slot of `width` bytes. A packed type also holds the width of what the slot points to.
    fn value(&mut self, at: usize, width: usize, packed_type: u8, depth: usize) -> Option<Attribute> {
        if depth >= MAX_DEPTH {
            return None;
        }
        self.budget = self.budget.checked_sub(1)?;
        let ty = packed_type >> 2;
        let inner = 1usize << (packed_type & 3);
        let word = self.unsigned(at, width)?;
        let unused = 64 - 8 * width;
        match ty {
            NULL => return Some(Attribute::Unit),
            INT => return Some(Attribute::i64((word << unused) as i64 >> unused)),
            UINT => return Some(Attribute::i64(word as i64)),
            FLOAT if width == 4 => return Some(Attribute::f32(f32::from_bits(word as u32).into())),
            FLOAT => return Some(float(f64::from_bits(word))),
            BOOL => return Some(Attribute::bool(word != 0)),
            _ => {}
        }
        let start = self.follow(at, width)?;
        let length = match ty {
            KEY => return self.key(start).map(Attribute::from_bytes),
            INDIRECT_INT..=INDIRECT_FLOAT => return self.value(start, inner, (ty - INDIRECT_INT + INT) << 2, depth),
            FIRST_TUPLE..=LAST_TUPLE => usize::from((ty - FIRST_TUPLE) / 3 + 2),
            _ => self.unsigned(start.checked_sub(inner)?, inner)? as usize,
        };
        let item_type = match ty {
            STRING | BLOB => return self.text(start, length).map(Attribute::from_bytes),
            MAP | VECTOR => None,
            // Nothing says how wide these strings' lengths are, so they too end at a zero.
            STRINGS => Some(KEY),
            VECTOR..=KEYS | BOOLS => Some(ty - VECTOR),
            FIRST_TUPLE..=LAST_TUPLE => Some((ty - FIRST_TUPLE) % 3 + INT),
            _ => return None,
        };
        let end = start.checked_add(length.checked_mul(inner)?)?;
        let mut items = Vec::new();
        for index in 0..length {
            // An untyped vector is followed by one type byte for each item.
            let packed_type = match item_type {
                Some(ty) => ty << 2,
                None => *self.bytes.get(end.checked_add(index)?)?,
            };
            items.push(self.value(start + index * inner, inner, packed_type, depth + 1)?);
        }
        if ty == MAP { self.map(start, inner, items) } else { Some(Attribute::array(items)) }
    }

    /// Pairs a map's values with its keys. The three words before the values locate the keys and give the length.
    fn map(&mut self, start: usize, width: usize, values: Vec<Attribute>) -> Option<Attribute> {
        let header = start.checked_sub(3 * width)?;
        let keys = self.follow(header, width)?;
        let key_width = self.unsigned(header + width, width)? as usize;
        let mut entries = Vec::new();
        for (index, value) in values.into_iter().enumerate() {
            let key = self.follow(keys.checked_add(index.checked_mul(key_width)?)?, key_width)?;
            entries.push((String::from_utf8_lossy(self.key(key)?).into(), value));
        }
        Some(Attribute::dictionary(entries))
    }
}

/// A float is as wide as the widest of its neighbours, so only its value tells whether it needs 64 bits.
fn float(value: f64) -> Attribute {
    if f64::from(value as f32) == value { Attribute::f32(value) } else { Attribute::f64(value) }
}

/// `None` if a value has no FlexBuffers form. Every slot is eight bytes wide, which is legal and needs no planning.
pub fn write_map(entries: &Dictionary) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    let root = write_value(&mut out, &Attribute::Dictionary(entries.clone().into()))?;
    write_slots(&mut out, &[], &[root]);
    out.push(8);
    Some(out)
}

/// A value, or the position of one, with its type.
#[derive(Clone, Copy)]
enum Slot {
    Word(u64, u8),
    At(usize, u8),
}

/// Writes a header and then items with their types. Gives the position of the first item.
fn write_slots(out: &mut Vec<u8>, header: &[Slot], items: &[Slot]) -> usize {
    out.resize(out.len().next_multiple_of(8), 0);
    let start = out.len() + 8 * header.len();
    for slot in header.iter().chain(items) {
        let word = match *slot {
            Slot::Word(word, _) => word,
            Slot::At(position, _) => (out.len() - position) as u64,
        };
        out.extend(word.to_le_bytes());
    }
    // The low two bits of a type byte give the width, and 3 stands for eight bytes.
    out.extend(items.iter().map(|(Slot::Word(_, ty) | Slot::At(_, ty))| ty << 2 | 3));
    start
}

fn write_value(out: &mut Vec<u8>, value: &Attribute) -> Option<Slot> {
    let number = |value: usize| Slot::Word(value as u64, UINT);
    let write_text = |out: &mut Vec<u8>, text: &[u8], ty| {
        let start = write_slots(out, &[number(text.len())], &[]);
        out.extend(text.iter().chain(&[0]));
        Slot::At(start, ty)
    };
    Some(match value {
        Attribute::Unit => Slot::Word(0, NULL),
        Attribute::Integer(flag, Scalar::BOOL) => Slot::Word((*flag != 0).into(), BOOL),
        Attribute::Integer(integer, _) => Slot::Word(*integer as u64, INT),
        Attribute::Float(..) => Slot::Word(value.as_number()?.to_bits(), FLOAT),
        Attribute::String(text) => write_text(out, text.as_bytes(), STRING),
        Attribute::Bytes(bytes) => write_text(out, bytes, BLOB),
        Attribute::Array(items) | Attribute::DenseArray(_, items) => {
            let items = items.iter().map(|item| write_value(out, item)).collect::<Option<Vec<_>>>()?;
            Slot::At(write_slots(out, &[number(items.len())], &items), VECTOR)
        }
        Attribute::Dictionary(entries) => {
            let keys: Vec<Slot> = entries.iter().map(|(key, _)| write_text(out, key.as_bytes(), KEY)).collect();
            let values = entries.iter().map(|(_, value)| write_value(out, value)).collect::<Option<Vec<_>>>()?;
            let keys = Slot::At(write_slots(out, &[number(keys.len())], &keys), KEYS);
            Slot::At(write_slots(out, &[keys, number(8), number(values.len())], &values), MAP)
        }
        _ => return None,
    })
}

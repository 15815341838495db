//! The FlexBuffers maps in which custom and composite ops keep their options.

use crate::ir::{Attribute, Dictionary, Scalar};

const MAX_DEPTH: usize = 8;

/// `None` if the bytes are not such a map: a custom op may keep anything there.
pub fn read_map(bytes: &[u8]) -> Option<Dictionary> {
    let (rest, &[packed_type, width]) = bytes.split_last_chunk()?;
    let mut reader = Reader { bytes, budget: 4 * bytes.len() };
    reader.value(rest.len().checked_sub(width.into())?, width.into(), packed_type, 0)?.as_dictionary().cloned()
}

struct Reader<'a> {
    bytes: &'a [u8],
    /// Values may be shared, so the output is capped by a multiple of the input.
    budget: usize,
}

impl Reader<'_> {
    fn unsigned(&self, at: usize, width: usize) -> Option<u64> {
        let bytes = self.bytes.get(at..at.checked_add(width)?).filter(|_| matches!(width, 1 | 2 | 4 | 8))?;
        Some(bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
    }

    fn follow(&self, at: usize, width: usize) -> Option<usize> {
        at.checked_sub(self.unsigned(at, width)? as usize)
    }

    fn text(&mut self, start: usize, length: usize) -> Option<&[u8]> {
        self.budget = self.budget.checked_sub(length)?;
        self.bytes.get(start..start.checked_add(length)?)
    }

    /// The value in a slot of `width` bytes. A packed type also holds the width of what the slot points to.
    fn value(&mut self, at: usize, width: usize, packed_type: u8, depth: usize) -> Option<Attribute> {
        self.budget = self.budget.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
        let (ty, inner, word) = (packed_type >> 2, 1usize << (packed_type & 3), self.unsigned(at, width)?);
        let unused = 64 - 8 * width;
        match ty {
            0 => return Some(Attribute::Unit),
            1 => return Some(Attribute::Integer((word << unused) as i64 >> unused, Scalar::I64)),
            2 => return Some(Attribute::Integer(word as i64, Scalar::I64)),
            3 if width == 4 => return Some(Attribute::f32(f32::from_bits(word as u32).into())),
            3 => return Some(Attribute::f32(f64::from_bits(word))),
            26 => return Some(Attribute::bool(word != 0)),
            _ => {}
        }
        let start = self.follow(at, width)?;
        let length = self.unsigned(start.checked_sub(inner)?, inner)? as usize;
        let end = start.checked_add(length.checked_mul(inner)?)?;
        let mut items = |fixed_type: Option<u8>| {
            let item = |index| {
                let packed_type =
                    fixed_type.map_or_else(|| self.bytes.get(end.checked_add(index)?).copied(), |ty| Some(ty << 2))?;
                self.value(start + index * inner, inner, packed_type, depth + 1)
            };
            (0..length).map(item).collect::<Option<Vec<_>>>()
        };
        match ty {
            5 | 25 => self.text(start, length).map(Attribute::from_bytes),
            9 => items(None).and_then(|values| self.map(start, inner, values)),
            10 => items(None).map(Attribute::array),
            11..=13 => items(Some(ty - 10)).map(Attribute::array),
            36 => items(Some(26)).map(Attribute::array),
            _ => None,
        }
    }

    fn map(&mut self, start: usize, width: usize, values: Vec<Attribute>) -> Option<Attribute> {
        let header = start.checked_sub(3 * width)?;
        let (keys, key_width) = (self.follow(header, width)?, self.unsigned(header + width, width)? as usize);
        let entry = |(index, value): (usize, Attribute)| {
            let key = self.follow(keys.checked_add(index.checked_mul(key_width)?)?, key_width)?;
            let length = self.bytes[key..].iter().position(|&byte| byte == 0)?;
            Some((String::from_utf8_lossy(self.text(key, length)?).into(), value))
        };
        values.into_iter().enumerate().map(entry).collect::<Option<Vec<_>>>().map(Attribute::dictionary)
    }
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
    out.extend(items.iter().map(|(Slot::Word(_, ty) | Slot::At(_, ty))| ty << 2 | 3));
    start
}

fn write_value(out: &mut Vec<u8>, value: &Attribute) -> Option<Slot> {
    let number = |value: usize| Slot::Word(value as u64, 0);
    let write_text = |out: &mut Vec<u8>, text: &str| {
        let start = write_slots(out, &[number(text.len())], &[]);
        out.extend(text.bytes().chain([0]));
        Slot::At(start, 5)
    };
    Some(match value {
        Attribute::Unit => Slot::Word(0, 0),
        Attribute::Integer(flag, Scalar::BOOL) => Slot::Word((*flag != 0).into(), 26),
        Attribute::Integer(integer, _) => Slot::Word(*integer as u64, 1),
        Attribute::Float(..) => Slot::Word(value.as_number()?.to_bits(), 3),
        Attribute::String(text) => write_text(out, text),
        Attribute::Array(items) | Attribute::DenseArray(_, items) => {
            let items = items.iter().map(|item| write_value(out, item)).collect::<Option<Vec<_>>>()?;
            Slot::At(write_slots(out, &[number(items.len())], &items), 10)
        }
        Attribute::Dictionary(entries) => {
            let keys: Vec<Slot> = entries.iter().map(|(key, _)| write_text(out, key)).collect();
            let values = entries.iter().map(|(_, value)| write_value(out, value)).collect::<Option<Vec<_>>>()?;
            let keys = Slot::At(write_slots(out, &[number(keys.len())], &keys), 0);
            Slot::At(write_slots(out, &[keys, number(8), number(values.len())], &values), 9)
        }
        _ => return None,
    })
}

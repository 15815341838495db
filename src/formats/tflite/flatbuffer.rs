//! Reads FlatBuffers tables, checking every offset.

use std::cell::Cell;
use std::ops::Range;

use opplace_graph::source::{Diagnostic, Fallible};

/// Tables may share their vectors, so a small file could describe a huge model. Reading stops at this many times
/// the file's own size.
pub const MAX_AMPLIFICATION: usize = 64;

/// What any file may read on top of that, so that the limit never stops a tiny model.
const BASE_BUDGET: usize = 1 << 20;

/// A file's bytes, with a count of how many more may be read.
pub struct Buffer<'a> {
    bytes: &'a [u8],
    budget: Cell<usize>,
}

/// A number stored little-endian.
pub trait Number: Copy + Default {
    const SIZE: usize = size_of::<Self>();
    fn from_bytes(bytes: &[u8]) -> Self;
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl Number for $ty {
            fn from_bytes(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes.try_into().expect("the caller took `SIZE` bytes"))
            }
        }
    )*};
}

numbers!(u8, i8, u16, u32, i32, u64, i64, f32);

/// An unsigned number of up to eight bytes.
pub fn unsigned(bytes: &[u8], at: usize, width: usize) -> Option<u64> {
    Some(bytes.get(at..at.checked_add(width)?)?.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
}

impl<'a> Buffer<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let buffer = Self { bytes, budget: Cell::default() };
        buffer.renew_budget();
        buffer
    }

    /// Starts another pass over the file.
    pub fn renew_budget(&self) {
        self.budget.set(self.bytes.len().saturating_mul(MAX_AMPLIFICATION) + BASE_BUDGET);
    }

    pub fn root(&'a self) -> Fallible<Table<'a>> {
        self.table(self.follow(0)?)
    }

    /// Checks that a range lies within the file.
    pub fn range(&self, start: usize, length: usize) -> Fallible<Range<usize>> {
        let size = self.bytes.len();
        start.checked_add(length).filter(|&end| end <= size).map(|end| start..end).ok_or_else(|| {
            Diagnostic::new(format!(
                "the model is truncated or damaged: it refers to byte {}, but has {size}",
                start.saturating_add(length)
            ))
        })
    }

    /// Counts work on bytes that any number of tables may share.
    pub fn charge(&self, length: usize) -> Fallible<()> {
        let left = self.budget.get().checked_sub(length);
        self.budget.set(left.ok_or_else(|| Diagnostic::new("the model is damaged: its tables overlap beyond reason"))?);
        Ok(())
    }

    fn read(&self, start: usize, length: usize) -> Fallible<&'a [u8]> {
        let range = self.range(start, length)?;
        self.charge(length)?;
        Ok(&self.bytes[range])
    }

    fn number<T: Number>(&self, at: usize) -> Fallible<T> {
        self.read(at, T::SIZE).map(T::from_bytes)
    }

    fn follow(&self, at: usize) -> Fallible<usize> {
        Ok(at + self.number::<u32>(at)? as usize)
    }

    fn table(&'a self, start: usize) -> Fallible<Table<'a>> {
        let vtable = start.checked_add_signed(-(self.number::<i32>(start)? as isize)).unwrap_or(usize::MAX);
        Ok(Table { buffer: self, start, vtable, slots: usize::from(self.number::<u16>(vtable)?).saturating_sub(4) / 2 })
    }
}

#[derive(Clone, Copy)]
pub struct Table<'a> {
    buffer: &'a Buffer<'a>,
    start: usize,
    vtable: usize,
    slots: usize,
}

impl<'a> Table<'a> {
    /// A table in which every field has its default.
    pub fn emptied(self) -> Self {
        Self { slots: 0, ..self }
    }

    fn field(&self, slot: usize) -> Fallible<Option<usize>> {
        let offset = if slot < self.slots { self.buffer.number::<u16>(self.vtable + 4 + 2 * slot)? } else { 0 };
        Ok((offset != 0).then_some(self.start + usize::from(offset)))
    }

    /// Whether the table has a field in this slot or a later one.
    pub fn reaches(&self, first: usize) -> Fallible<bool> {
        for slot in first..self.slots {
            if self.field(slot)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The bytes of a number, if it is present.
    pub fn inline(&self, slot: usize, width: usize) -> Fallible<Option<&'a [u8]>> {
        self.field(slot)?.map(|at| self.buffer.read(at, width)).transpose()
    }

    /// The bytes of a vector's elements, if it is present.
    pub fn vector(&self, slot: usize, element_size: usize) -> Fallible<Option<&'a [u8]>> {
        if self.field(slot)?.is_none() {
            return Ok(None);
        }
        let extent = self.extent(slot, element_size)?;
        self.buffer.read(extent.start, extent.len()).map(Some)
    }

    pub fn optional<T: Number>(&self, slot: usize) -> Fallible<Option<T>> {
        self.field(slot)?.map(|at| self.buffer.number(at)).transpose()
    }

    /// A field whose default is zero.
    pub fn get<T: Number>(&self, slot: usize) -> Fallible<T> {
        Ok(self.optional(slot)?.unwrap_or_default())
    }

    pub fn table(&self, slot: usize) -> Fallible<Option<Self>> {
        self.field(slot)?.map(|at| self.buffer.table(self.buffer.follow(at)?)).transpose()
    }

    /// Where the elements of a vector lie. An absent vector is empty.
    pub fn extent(&self, slot: usize, element_size: usize) -> Fallible<Range<usize>> {
        let Some(at) = self.field(slot)? else { return Ok(0..0) };
        let start = self.buffer.follow(at)?;
        self.buffer.range(start + 4, (self.buffer.number::<u32>(start)? as usize).saturating_mul(element_size))
    }

    pub fn bytes(&self, slot: usize) -> Fallible<&'a [u8]> {
        Ok(self.vector(slot, 1)?.unwrap_or_default())
    }

    pub fn text(&self, slot: usize) -> Fallible<std::borrow::Cow<'a, str>> {
        self.bytes(slot).map(String::from_utf8_lossy)
    }

    pub fn numbers<T: Number>(&self, slot: usize) -> Fallible<Vec<T>> {
        Ok(self.vector(slot, T::SIZE)?.unwrap_or_default().chunks_exact(T::SIZE).map(T::from_bytes).collect())
    }

    /// A vector of any integer type, widened.
    pub fn integers<T: Number + Into<i64>>(&self, slot: usize) -> Fallible<Vec<i64>> {
        Ok(self.numbers::<T>(slot)?.into_iter().map(Into::into).collect())
    }

    pub fn tables(&self, slot: usize) -> Fallible<Vec<Self>> {
        self.extent(slot, 4)?.step_by(4).map(|at| self.buffer.table(self.buffer.follow(at)?)).collect()
    }
}

/// The entry of `items` that a field of the model points to.
pub fn entry<'a, T>(items: &'a [T], index: impl Into<i64>, what: &str) -> Fallible<&'a T> {
    let index = index.into();
    let found = usize::try_from(index).ok().and_then(|index| items.get(index));
    found.ok_or_else(|| {
        Diagnostic::new(format!("the model is damaged: it refers to {what} {index}, but has {}", items.len()))
    })
}

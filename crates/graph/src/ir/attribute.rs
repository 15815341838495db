//! Attributes, and the sorted dictionaries that hold them.

use std::sync::Arc;

use super::{Dense, FloatKind, Scalar, Type};
use crate::source::Text;

/// A constant fact about an op. It is two words wide: anything larger is behind a pointer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    /// A mark that has no value.
    Unit,
    /// An integer or a boolean, with its type.
    Integer(i64, Scalar),
    /// The bits of a float, so that equality is exact and NaNs survive.
    Float(u64, FloatKind),
    /// A string that is UTF-8.
    String(Text),
    /// A string that is not UTF-8.
    Bytes(Arc<Vec<u8>>),
    /// A type, such as a function's own.
    Type(Type),
    /// A reference to a function.
    Symbol(Text),
    /// `[1, "a"]`.
    Array(Arc<Vec<Attribute>>),
    /// `array<i64: 1, 2>`.
    DenseArray(Scalar, Arc<Vec<Attribute>>),
    /// `{a = 1}`.
    Dictionary(Arc<Dictionary>),
    /// The contents of a tensor.
    Dense(Arc<Dense>),
    /// Anything else, as spelled in MLIR.
    Opaque(Text),
}

impl Attribute {
    /// A boolean, which is an integer of one bit.
    pub fn bool(value: bool) -> Self {
        Self::Integer(value.into(), Scalar::BOOL)
    }

    /// An integer of 64 bits.
    pub fn i64(value: i64) -> Self {
        Self::Integer(value, Scalar::I64)
    }

    /// A number rounded to single precision.
    pub fn f32(value: f64) -> Self {
        Self::Float(FloatKind::F32.encode(value), FloatKind::F32)
    }

    /// A number in double precision.
    pub fn f64(value: f64) -> Self {
        Self::Float(value.to_bits(), FloatKind::F64)
    }

    /// A string of this text.
    pub fn string(text: impl Into<Text>) -> Self {
        Self::String(text.into())
    }

    /// A string, whether or not the bytes are UTF-8.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => Self::string(text),
            Err(_) => Self::Bytes(Arc::new(bytes.to_vec())),
        }
    }

    /// An array of these items.
    pub fn array(items: impl IntoIterator<Item = Self>) -> Self {
        Self::Array(Arc::new(items.into_iter().collect()))
    }

    /// A dictionary. Of entries with one key, the last stays.
    pub fn dictionary(entries: impl IntoIterator<Item = (Text, Self)>) -> Self {
        Self::Dictionary(Arc::new(entries.into_iter().collect()))
    }

    /// The value of an integer or a boolean.
    pub fn as_integer(&self) -> Option<i64> {
        if let Self::Integer(value, _) = self { Some(*value) } else { None }
    }

    /// The value of an integer or a float.
    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Integer(value, _) => Some(*value as f64),
            Self::Float(bits, kind) => Some(kind.decode(*bits)),
            _ => None,
        }
    }

    /// The text of a string that is UTF-8.
    pub fn as_text(&self) -> Option<&Text> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The spelling of an attribute that is kept as text.
    pub fn as_opaque(&self) -> Option<&str> {
        if let Self::Opaque(text) = self { Some(text) } else { None }
    }

    /// A string, whether or not it is UTF-8.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { self.as_text().map(|text| text.as_bytes()) }
    }

    /// The name of the function that this refers to.
    pub fn as_symbol(&self) -> Option<&Text> {
        if let Self::Symbol(name) = self { Some(name) } else { None }
    }

    /// The type that this holds, and not the type of its value.
    pub fn as_type(&self) -> Option<&Type> {
        if let Self::Type(ty) = self { Some(ty) } else { None }
    }

    /// The contents of a tensor.
    pub fn as_dense(&self) -> Option<&Dense> {
        if let Self::Dense(dense) = self { Some(dense) } else { None }
    }

    /// The entries of a dictionary.
    pub fn as_dictionary(&self) -> Option<&Dictionary> {
        if let Self::Dictionary(entries) = self { Some(entries) } else { None }
    }

    /// The items of an array; anything else has none.
    pub fn items(&self) -> &[Attribute] {
        if let Self::Array(items) | Self::DenseArray(_, items) = self { items } else { &[] }
    }

    /// A list of integers, in any of its three spellings.
    pub fn as_integers(&self) -> Option<Vec<i64>> {
        match self {
            Self::Array(items) | Self::DenseArray(_, items) => items.iter().map(Self::as_integer).collect(),
            Self::Dense(dense) => dense.integers(),
            _ => None,
        }
    }
}

impl From<Dense> for Attribute {
    fn from(dense: Dense) -> Self {
        Self::Dense(Arc::new(dense))
    }
}

/// Named attributes, sorted by name as MLIR prints them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Dictionary(Vec<(Text, Attribute)>);

impl Dictionary {
    /// The value under a key.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Attribute> {
        /// Up to here, looking at each entry is faster than halving.
        const FEW: usize = 32;
        if self.0.len() > FEW {
            return self.get_by_halving(key);
        }
        // Keys share their prefixes, so the length and the last byte tell most apart.
        let is_key =
            |name: &Text| name.len() == key.len() && name.as_bytes().last() == key.as_bytes().last() && name == key;
        self.0.iter().find(|(name, _)| is_key(name)).map(|(_, value)| value)
    }

    /// Kept out of [`Self::get`], so that the rest of that is small enough to be inlined where its key is a constant.
    #[cold]
    fn get_by_halving(&self, key: &str) -> Option<&Attribute> {
        self.position(key).ok().map(|position| &self.0[position].1)
    }

    /// Where a key is, or where it belongs.
    fn position(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(name, _)| name.as_str().cmp(key))
    }

    /// Adds an entry, or replaces the one that has its key.
    pub fn set(&mut self, key: Text, value: Attribute) {
        if self.0.last().is_none_or(|(last, _)| *last < key) {
            self.0.push((key, value));
            return;
        }
        match self.position(&key) {
            Ok(position) => self.0[position].1 = value,
            Err(position) => self.0.insert(position, (key, value)),
        }
    }

    /// Takes out an entry, and gives its value.
    pub fn remove(&mut self, key: &str) -> Option<Attribute> {
        let position = self.0.iter().position(|(name, _)| name == key)?;
        Some(self.0.remove(position).1)
    }

    /// Keeps the entries whose keys pass a test.
    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.0.retain(|(name, _)| keep(name));
    }

    /// The entries, in the order of their keys.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Text, &Attribute)> + Clone {
        self.0.iter().map(|(name, value)| (name, value))
    }

    /// Like [`Self::iter`], but gives the entries away.
    pub fn entries(self) -> impl Iterator<Item = (Text, Attribute)> {
        self.0.into_iter()
    }

    /// Whether there is no entry.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Extend<(Text, Attribute)> for Dictionary {
    fn extend<I: IntoIterator<Item = (Text, Attribute)>>(&mut self, entries: I) {
        let entries = entries.into_iter();
        // Spare capacity on each of a million ops adds up.
        self.0.reserve_exact(entries.size_hint().0);
        // Entries mostly come in order, so only the new ones and the one before them are checked.
        let last = self.0.len().saturating_sub(1);
        self.0.extend(entries);
        if !self.0[last..].is_sorted_by(|a, b| a.0 < b.0) {
            // Of entries with one key, the latest stays.
            self.0.reverse();
            self.0.sort_by(|a, b| a.0.cmp(&b.0));
            self.0.dedup_by(|a, b| a.0 == b.0);
        }
    }
}

impl FromIterator<(Text, Attribute)> for Dictionary {
    fn from_iter<I: IntoIterator<Item = (Text, Attribute)>>(entries: I) -> Self {
        let mut dictionary = Self::default();
        dictionary.extend(entries);
        dictionary
    }
}

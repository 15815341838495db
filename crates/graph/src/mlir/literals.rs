//! Prints strings, symbols and attributes.

use std::fmt::{self, Display, Write};

use super::attributes::number_attribute;
use super::scanner::{hex_bytes, is_bare_word};
use crate::ir::{Attribute, Dense, DenseData, FloatKind, MAX_NESTING, Scalar, comma_separated};
use crate::source::Text;

/// MLIR prints a constant of more elements than this as one hexadecimal string.
const MAX_LISTED_ELEMENTS: usize = 100;

pub fn quoted(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        for &byte in bytes {
            match byte {
                b'\\' => f.write_str("\\\\")?,
                b' '..=b'~' if byte != b'"' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:02X}")?,
            }
        }
        f.write_char('"')
    })
}

pub fn bare_or_quoted(text: &str) -> impl Display {
    fmt::from_fn(move |f| if is_bare_word(text) { f.write_str(text) } else { quoted(text.as_bytes()).fmt(f) })
}

fn hex(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
        let nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        write!(f, "\"0x{}\"", nibbles.map(|nibble| char::from(DIGITS[usize::from(nibble)])).collect::<String>())
    })
}

/// The attribute in which `tfl` keeps a custom op's options.
pub fn const_bytes(bytes: &[u8]) -> Attribute {
    Attribute::Opaque(arcstr::format!("#tfl<const_bytes : {}>", hex(bytes)))
}

/// The way back from [`const_bytes`].
pub fn bytes_of(attribute: &Attribute) -> Option<Vec<u8>> {
    let Attribute::Opaque(text) = attribute else { return None };
    hex_bytes(text.split('"').nth(1)?.as_bytes())
}

/// Prints attributes, with or without the data of large constants.
#[derive(Clone, Copy)]
pub struct Literals {
    pub elide_over: Option<usize>,
}

impl Literals {
    pub const WHOLE: Self = Self { elide_over: None };

    pub fn dictionary<'a>(self, entries: impl Iterator<Item = (&'a Text, &'a Attribute)> + Clone) -> impl Display {
        let entry = move |(key, value): (&'a Text, &'a Attribute)| {
            fmt::from_fn(move |f| match value {
                Attribute::Unit => bare_or_quoted(key).fmt(f),
                _ => write!(f, "{} = {}", bare_or_quoted(key), self.attribute(value)),
            })
        };
        fmt::from_fn(move |f| write!(f, "{{{}}}", comma_separated(entries.clone().map(entry))))
    }

    pub fn attribute(self, attribute: &Attribute) -> impl Display {
        fmt::from_fn(move |f| self.write(f, attribute))
    }

    fn write(self, f: &mut fmt::Formatter, attribute: &Attribute) -> fmt::Result {
        match attribute {
            Attribute::Unit => f.write_str("unit"),
            Attribute::Integer(_, Scalar::BOOL) => f.write_str(&element(attribute)),
            Attribute::Integer(_, scalar) => write!(f, "{} : {scalar}", number(attribute)),
            Attribute::Float(_, kind) => write!(f, "{} : {}", number(attribute), kind.name()),
            Attribute::String(text) => quoted(text.as_bytes()).fmt(f),
            Attribute::Bytes(bytes) => quoted(bytes).fmt(f),
            Attribute::Type(ty) => ty.fmt(f),
            Attribute::Symbol(name) => write!(f, "@{}", bare_or_quoted(name)),
            Attribute::Array(items) => write!(f, "[{}]", comma_separated(items.iter().map(|item| self.item(item)))),
            Attribute::DenseArray(scalar, items) if items.is_empty() => write!(f, "array<{scalar}>"),
            Attribute::DenseArray(scalar, items) => {
                write!(f, "array<{scalar}: {}>", comma_separated(items.iter().map(element)))
            }
            Attribute::Dictionary(entries) => self.dictionary(entries.iter()).fmt(f),
            Attribute::Dense(dense) => self.write_dense(f, dense),
            Attribute::Opaque(text) => f.write_str(text),
        }
    }

    /// In an array, numbers of the default types go without them.
    fn item(self, item: &Attribute) -> String {
        match item {
            Attribute::Integer(_, Scalar::I64) => number(item),
            Attribute::Float(_, FloatKind::F64) if number(item).contains('.') => number(item),
            _ => self.attribute(item).to_string(),
        }
    }

    fn write_dense(self, f: &mut fmt::Formatter, dense: &Dense) -> fmt::Result {
        let ty = &dense.ty;
        let shape = dense.ty.shape().unwrap_or_default();
        let elements: Vec<String> = match (&dense.data, dense.words().zip(ty.scalar())) {
            (DenseData::Resource(name), _) => return write!(f, "dense_resource<{name}> : {ty}"),
            _ if self.elide_over.is_some_and(|most| ty.elements() > Some(most as f64)) && !holds_one(dense) => {
                return write!(f, "dense_resource<__elided__> : {ty}");
            }
            (DenseData::Strings(strings), _) => distinct(strings.iter()).map(|each| quoted(each).to_string()).collect(),
            (_, Some((words, scalar))) if is_listed(distinct(words.clone()).len(), shape) => {
                distinct(words).map(|word| element(&number_attribute(word, scalar))).collect()
            }
            (DenseData::Raw(bytes), _) => vec![hex(bytes).to_string()],
        };
        f.write_str("dense<")?;
        match &elements[..] {
            [] => {}
            [only] => f.write_str(only)?,
            _ => write_nested(f, &elements, shape)?,
        }
        write!(f, "> : {ty}")
    }
}

/// Whether one element stands for all. Such a constant is shorter than its elision.
fn holds_one(dense: &Dense) -> bool {
    dense.words().is_some_and(|words| words.len() == 1)
}

fn is_listed(count: usize, shape: &[i64]) -> bool {
    count <= 1 || count <= MAX_LISTED_ELEMENTS && shape.len() < MAX_NESTING / 2
}

/// All the items, or just the first if they are all equal.
fn distinct<T: PartialEq>(items: impl ExactSizeIterator<Item = T> + Clone) -> impl ExactSizeIterator<Item = T> {
    let is_splat = items.clone().zip(items.clone().skip(1)).all(|(a, b)| a == b);
    let count = if is_splat { 1 } else { items.len() };
    items.take(count)
}

/// Writes elements as lists within lists. A list opens and closes at each multiple of its number of elements.
fn write_nested(f: &mut fmt::Formatter, elements: &[String], shape: &[i64]) -> fmt::Result {
    let strides: Vec<usize> = (0..shape.len()).map(|axis| shape[axis..].iter().product::<i64>() as usize).collect();
    let boundaries = |index: usize| strides.iter().filter(|&&stride| index.is_multiple_of(stride)).count();
    for (index, element) in elements.iter().enumerate() {
        let separator = if index > 0 { ", " } else { "" };
        write!(f, "{separator}{}{element}{}", "[".repeat(boundaries(index)), "]".repeat(boundaries(index + 1)))?;
    }
    Ok(())
}

/// Among others of its type, a single bit is a boolean whatever its signedness.
fn element(attribute: &Attribute) -> String {
    if let Attribute::Integer(value, Scalar::Integer(1, _)) = attribute {
        (*value != 0).to_string()
    } else {
        number(attribute)
    }
}

/// A number without its type.
fn number(attribute: &Attribute) -> String {
    match *attribute {
        Attribute::Integer(value, scalar) if scalar.is_unsigned() => (value as u64).to_string(),
        Attribute::Integer(value, _) => value.to_string(),
        Attribute::Float(bits, kind) => kind.format(bits),
        _ => String::new(),
    }
}

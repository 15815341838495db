//! Writes an op's options from its attributes, and from the source's table where it has no attribute for one.

use opplace_graph::ir::{Attribute, Dictionary};
use opplace_graph::ops::enumerator;
use opplace_graph::source::{Diagnostic, Fallible};

use super::copy::{self, Layout};
use super::tensors::type_code;
use crate::formats::tflite::builder::{Field, Fields, bytes, int, long, vector};
use crate::formats::tflite::flatbuffer::Table;
use crate::formats::tflite::options::{self, Kind};

pub fn write(fields: options::Fields, values: &Dictionary, source: Option<&Table>) -> Fallible<Fields> {
    if let Some(table) = source {
        copy::check_known(table, fields.len())?;
    }
    let mut written = Fields::new();
    for (slot, &(name, kind)) in fields.iter().enumerate() {
        let unfit = || Diagnostic::new(format!("its `{name}` has a value that a `.tflite` cannot hold"));
        let field = match (values.get(name), source) {
            (Some(value), _) => Some(encode(value, kind).ok_or_else(unfit)?),
            (None, Some(table)) => copy::field(table, slot, layout(kind))?,
            (None, None) => None,
        };
        if let Some(field) = field {
            written.push((slot, field));
        }
    }
    Ok(written)
}

/// The reader gives every enumerator an attribute, so their widths do not matter here.
fn layout(kind: Kind) -> Layout {
    match kind {
        Kind::Unused | Kind::Enum(_) | Kind::DialectEnum(..) => Layout::Skipped,
        Kind::Bool(_) | Kind::TensorType(_) | Kind::BiasType => Layout::Number(1),
        Kind::Int(_) | Kind::Float => Layout::Number(4),
        Kind::Long => Layout::Number(8),
        Kind::Flags | Kind::String => Layout::Vector(1),
        Kind::Ints | Kind::Floats | Kind::Precisions => Layout::Vector(4),
        Kind::Longs => Layout::Vector(8),
    }
}

fn encode(value: &Attribute, kind: Kind) -> Option<Field> {
    let float = |value: &Attribute| Some((value.as_number()? as f32).to_le_bytes());
    let narrow = |value: i64| Some(i32::try_from(value).ok()?.to_le_bytes());
    let pick = |names: &[&str], value| narrow(names.iter().position(|&name| Some(name) == enumerator(value))? as i64);
    Some(match kind {
        Kind::Unused => return None,
        Kind::Bool(_) => int((value.as_integer()? != 0).into()),
        Kind::Int(_) => Field::Inline(narrow(value.as_integer()?)?.into()),
        Kind::Long => long(value.as_integer()? as u64),
        Kind::Float => Field::Inline(float(value)?.into()),
        Kind::Enum(names) | Kind::DialectEnum(_, names) => Field::Inline(pick(names, value)?.into()),
        Kind::Precisions => {
            vector(value.items().iter().map(|item| pick(options::PRECISIONS, item)).collect::<Option<Vec<_>>>()?)
        }
        Kind::TensorType(_) | Kind::BiasType => int(type_code(value.as_type()?)?),
        Kind::Ints => vector(value.as_integers()?.into_iter().map(narrow).collect::<Option<Vec<_>>>()?),
        Kind::Longs => vector(value.as_integers()?.into_iter().map(i64::to_le_bytes)),
        Kind::Flags => vector(value.as_integers()?.into_iter().map(|flag| [u8::from(flag != 0)])),
        Kind::Floats => vector(value.items().iter().map(float).collect::<Option<Vec<_>>>()?),
        Kind::String => bytes(value.as_bytes()?),
    })
}

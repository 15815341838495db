//! A node's attributes, other than its graphs.

use std::sync::Arc;

use opplace_graph::dialects::onnx;
use opplace_graph::ir::{Attribute, Dense, DenseData, Scalar, Type};
use opplace_graph::source::{Diagnostic, Fallible};

use super::external::Folder;
use super::proto::attribute_type::{FLOAT, FLOATS, INTEGER, INTEGERS, STRING, STRINGS, UNDEFINED};
use super::{proto, tensors};

/// `None` for one that says nothing about work or shapes. Some writers leave out a value that is zero or empty.
pub fn read(attribute: &proto::Attribute, folder: &Folder) -> Fallible<Option<Attribute>> {
    let float = |value: f32| Attribute::f32(value.into());
    let integer = |value| Attribute::Integer(value, Scalar::I64);
    Ok(Some(match (attribute.sort, &attribute.tensor, &attribute.sparse_tensor) {
        (FLOAT, ..) => float(attribute.float()),
        (INTEGER, ..) => integer(attribute.integer()),
        (STRING, ..) => Attribute::from_bytes(attribute.string()),
        (FLOATS, ..) => {
            Attribute::DenseArray(Scalar::F32, Arc::new(attribute.floats.iter().copied().map(float).collect()))
        }
        (INTEGERS, ..) => {
            Attribute::DenseArray(Scalar::I64, Arc::new(attribute.integers.iter().copied().map(integer).collect()))
        }
        (STRINGS, ..) => Attribute::array(attribute.strings.iter().map(|text| Attribute::from_bytes(text))),
        (_, Some(tensor), _) => tensors::dense(tensor, folder)?.1.into(),
        (_, _, Some(tensor)) => tensors::sparse(tensor)?.1.into(),
        (UNDEFINED, ..) => return Err(Diagnostic::new(format!("the attribute `{}` has no type", attribute.name))),
        _ => return Ok(None),
    }))
}

/// The value of a `Constant` node, whichever attribute holds it.
pub fn constant(node: &proto::Node, folder: &Folder) -> Fallible<Dense> {
    let missing = || Diagnostic::new("a `Constant` needs one value and one output");
    let ([attribute], 1) = (&node.attributes[..], node.outputs.len()) else { return Err(missing()) };
    let strings = |shape: &[i64]| Dense { ty: Type::tensor(shape, onnx::string()), data: DenseData::ELIDED };
    Ok(match attribute.sort {
        FLOAT => Dense::from_floats(&[], [attribute.float()]),
        FLOATS => Dense::from_floats(&[attribute.floats.len() as i64], attribute.floats.iter().copied()),
        INTEGER => Dense::from_integers(&[], Scalar::I64, &[attribute.integer()]),
        INTEGERS => Dense::from_integers(&[attribute.integers.len() as i64], Scalar::I64, &attribute.integers),
        STRING => strings(&[]),
        STRINGS => strings(&[attribute.strings.len() as i64]),
        _ => read(attribute, folder)?.as_ref().and_then(Attribute::as_dense).ok_or_else(missing)?.clone(),
    })
}

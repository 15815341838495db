//! What a formula can ask about an op.

use opplace_graph::source::Text;

use super::Sort;
use super::elements::Naming;
use crate::cost::units::Dimension;

#[derive(Clone, Debug, PartialEq)]
pub enum Variable {
    Flops,
    Bytes,
    Weights,
    Inputs,
    InputElements,
    Outputs,
    Rank,
    InferenceType,
    Converted,
    Static,
    Strings,
    Dialect,
    Opset,
    Precision,
    WeightType,
    /// An attribute, or one item of it.
    Attribute(Text, Option<i64>),
    Input(i64, Property),
    Output(i64, Property),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Property {
    Elements,
    Bytes,
    Rank,
    Size(i64),
    Type,
    Scale,
    Constant,
    /// The least element of a small constant.
    Least,
    Greatest,
    /// One element of a small constant.
    Value(i64),
}

pub const SIMPLE: [(&str, Variable); 15] = [
    ("flops", Variable::Flops),
    ("bytes", Variable::Bytes),
    ("weights", Variable::Weights),
    ("inputs", Variable::Inputs),
    ("input_elements", Variable::InputElements),
    ("outputs", Variable::Outputs),
    ("rank", Variable::Rank),
    ("inference_type", Variable::InferenceType),
    ("converted", Variable::Converted),
    ("static", Variable::Static),
    ("strings", Variable::Strings),
    ("dialect", Variable::Dialect),
    ("opset", Variable::Opset),
    ("precision", Variable::Precision),
    ("weight_type", Variable::WeightType),
];

/// `shape` and `values` take an index, which the parser fills in.
pub const PROPERTIES: [(&str, Property); 10] = [
    ("elements", Property::Elements),
    ("bytes", Property::Bytes),
    ("rank", Property::Rank),
    ("shape", Property::Size(0)),
    ("type", Property::Type),
    ("scale", Property::Scale),
    ("constant", Property::Constant),
    ("min", Property::Least),
    ("max", Property::Greatest),
    ("values", Property::Value(0)),
];

impl Variable {
    pub(super) fn sort(&self) -> Sort {
        match self {
            Self::Flops => Sort::Number(Dimension::FLOPS),
            Self::Bytes | Self::Weights => Sort::Number(Dimension::BYTES),
            Self::Inputs | Self::InputElements | Self::Outputs | Self::Rank | Self::Opset => {
                Sort::Number(Dimension::NONE)
            }
            Self::Dialect | Self::InferenceType | Self::Precision | Self::WeightType => Sort::Text,
            Self::Converted | Self::Static | Self::Strings => Sort::Truth,
            Self::Attribute(..) => Sort::Any,
            Self::Input(_, property) | Self::Output(_, property) => match property {
                Property::Bytes => Sort::Number(Dimension::BYTES),
                Property::Type => Sort::Text,
                Property::Constant => Sort::Truth,
                _ => Sort::Number(Dimension::NONE),
            },
        }
    }

    /// How the variable names element types, if its value is one.
    pub(super) fn naming(&self) -> Option<Naming> {
        match self {
            Self::Input(_, Property::Type) | Self::Output(_, Property::Type) => Some(Naming::Element),
            Self::Precision | Self::WeightType => Some(Naming::Stored),
            _ => None,
        }
    }
}

//! What a formula can ask about an op.

use opplace_graph::source::Text;

use super::Sort;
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
    Static,
    Strings,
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
}

pub const SIMPLE: [(&str, Variable); 10] = [
    ("flops", Variable::Flops),
    ("bytes", Variable::Bytes),
    ("weights", Variable::Weights),
    ("inputs", Variable::Inputs),
    ("input_elements", Variable::InputElements),
    ("outputs", Variable::Outputs),
    ("rank", Variable::Rank),
    ("inference_type", Variable::InferenceType),
    ("static", Variable::Static),
    ("strings", Variable::Strings),
];

/// `shape` takes an index, which the parser fills in.
pub const PROPERTIES: [(&str, Property); 7] = [
    ("elements", Property::Elements),
    ("bytes", Property::Bytes),
    ("rank", Property::Rank),
    ("shape", Property::Size(0)),
    ("type", Property::Type),
    ("scale", Property::Scale),
    ("constant", Property::Constant),
];

impl Variable {
    pub(super) fn sort(&self) -> Sort {
        match self {
            Self::Flops => Sort::Number(Dimension::FLOPS),
            Self::Bytes | Self::Weights => Sort::Number(Dimension::BYTES),
            Self::Inputs | Self::InputElements | Self::Outputs | Self::Rank => Sort::Number(Dimension::NONE),
            Self::InferenceType => Sort::Text,
            Self::Static | Self::Strings => Sort::Truth,
            Self::Attribute(..) => Sort::Any,
            Self::Input(_, property) | Self::Output(_, property) => match property {
                Property::Elements | Property::Rank | Property::Size(_) | Property::Scale => {
                    Sort::Number(Dimension::NONE)
                }
                Property::Bytes => Sort::Number(Dimension::BYTES),
                Property::Type => Sort::Text,
                Property::Constant => Sort::Truth,
            },
        }
    }
}

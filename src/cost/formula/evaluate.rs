//! Evaluates a formula for one op.

use std::borrow::Cow;
use std::sync::Arc;

use opplace_graph::dialects::tf;
use opplace_graph::ir::{Attribute, DYNAMIC, Op, Type, TypeKind, keys};
use opplace_graph::ops::{Operands, Work, axis, enumerator};
use opplace_solver::problem::InferenceType;

use super::variables::{Property, Variable};
use super::{Expression, Operator};

/// An op as it would run in one inference type.
pub struct Facts<'a> {
    pub op: &'a Op,
    pub operands: Operands,
    /// For each operand.
    pub is_weight: &'a [bool],
    /// `None` while a size is unknown.
    pub work: Option<Work>,
    pub inference_type: InferenceType,
}

pub enum Value<'a> {
    /// An attribute, operand or size that the op lacks.
    Missing,
    Number(f64),
    Text(Cow<'a, str>),
}

impl Value<'_> {
    fn truth(truth: bool) -> Self {
        Self::Number(truth.into())
    }

    pub fn number(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    pub fn is_true(&self) -> bool {
        self.number().is_some_and(|number| number != 0.0)
    }

    fn equals(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::Missing, _) | (_, Self::Missing) => None,
            (Self::Text(a), Self::Text(b)) => Some(a.eq_ignore_ascii_case(b)),
            _ => Some(self.number() == other.number()),
        }
    }
}

impl From<Option<f64>> for Value<'_> {
    fn from(number: Option<f64>) -> Self {
        number.map_or(Self::Missing, Self::Number)
    }
}

impl Expression {
    pub fn evaluate<'a>(&'a self, facts: Option<&'a Facts>) -> Value<'a> {
        match self {
            Self::Number(number) => Value::Number(*number),
            Self::Truth(truth) => Value::truth(*truth),
            Self::Text(text) => Value::Text(text.as_str().into()),
            Self::Variable(variable) => facts.and_then(|facts| facts.look_up(variable)).unwrap_or(Value::Missing),
            Self::Apply(operator, arguments) => apply(*operator, arguments, facts),
        }
    }
}

fn apply<'a>(operator: Operator, arguments: &'a [Arc<Expression>], facts: Option<&'a Facts>) -> Value<'a> {
    let value = |index: usize| arguments[index].evaluate(facts);
    let unary = |function: fn(f64) -> f64| value(0).number().map(function).into();
    let fold = |function: fn(f64, f64) -> f64| {
        let mut all = value(0).number();
        for index in 1..arguments.len() {
            all = match (all, value(index).number()) {
                // `f64::max` would swallow a NaN, which has to reach the check on the result.
                (Some(a), Some(b)) if a.is_nan() || b.is_nan() => Some(f64::NAN),
                (Some(a), Some(b)) => Some(function(a, b)),
                _ => None,
            };
        }
        all.into()
    };
    let compare = |holds: fn(&f64, &f64) -> bool| {
        Value::truth(value(0).number().zip(value(1).number()).is_some_and(|(a, b)| holds(&a, &b)))
    };
    match operator {
        Operator::Or => Value::truth(value(0).is_true() || value(1).is_true()),
        Operator::And => Value::truth(value(0).is_true() && value(1).is_true()),
        Operator::Not => Value::truth(!value(0).is_true()),
        Operator::Equal => Value::truth(value(0).equals(&value(1)) == Some(true)),
        Operator::NotEqual => Value::truth(value(0).equals(&value(1)) == Some(false)),
        Operator::Less => compare(f64::lt),
        Operator::LessEqual => compare(f64::le),
        Operator::Greater => compare(f64::gt),
        Operator::GreaterEqual => compare(f64::ge),
        Operator::Add => fold(|a, b| a + b),
        Operator::Subtract => fold(|a, b| a - b),
        Operator::Multiply => fold(|a, b| a * b),
        Operator::Divide => fold(|a, b| a / b),
        Operator::Remainder => fold(|a, b| a % b),
        Operator::RoundUp => fold(|a, b| (a / b).ceil() * b),
        Operator::Min => fold(f64::min),
        Operator::Max => fold(f64::max),
        Operator::Negate => unary(|a| -a),
        Operator::Ceil => unary(f64::ceil),
        Operator::Floor => unary(f64::floor),
        Operator::Abs => unary(f64::abs),
        Operator::Sqrt => unary(f64::sqrt),
        Operator::Log2 => unary(f64::log2),
        Operator::F32 => unary(|a| f64::from(a as f32)),
        Operator::If => value(if value(0).is_true() { 1 } else { 2 }),
        Operator::Has => Value::truth(!matches!(value(0), Value::Missing)),
        Operator::ActivationsAre => {
            let is_listed = |ty: &Type| {
                let name = Value::Text(element_name(ty).into());
                (0..arguments.len()).any(|index| value(index).equals(&name) == Some(true))
            };
            Value::truth(facts.is_some_and(|facts| facts.activations().all(is_listed)))
        }
    }
}

/// `f32`, `i32`, `qi8` for a quantized type, `string`.
fn element_name(ty: &Type) -> String {
    match &**ty.element() {
        TypeKind::Quantized(quantized) => format!("q{}{}", if quantized.signed { 'i' } else { 'u' }, quantized.bits),
        TypeKind::Opaque(text) => {
            text.split('<').next().and_then(|name| name.rsplit('.').next()).unwrap_or_default().into()
        }
        _ => ty.element().to_string(),
    }
}

impl Facts<'_> {
    /// The operands that are weights, or else those that are not.
    fn inputs(&self, weights: bool) -> impl Iterator<Item = &Type> {
        let inputs = self.operands.inputs.iter().zip(self.is_weight);
        inputs.filter(move |&(ty, &is_weight)| is_weight == weights && !ty.is_none()).map(|(ty, _)| ty)
    }

    /// The operands and results that are not weights.
    fn activations(&self) -> impl Iterator<Item = &Type> {
        self.inputs(false).chain(&self.operands.outputs)
    }

    fn look_up(&self, variable: &Variable) -> Option<Value<'_>> {
        let Operands { inputs, outputs } = &self.operands;
        Some(Value::Number(match *variable {
            Variable::Flops => self.work?.flops,
            Variable::Bytes => self.work?.bytes,
            Variable::Weights => {
                self.inputs(true).map(Type::bytes).sum::<Option<f64>>()? + self.op.number(&keys::WEIGHTS).unwrap_or(0.0)
            }
            Variable::Inputs => inputs.iter().filter(|ty| !ty.is_none()).count() as f64,
            Variable::InputElements => inputs.iter().map(Type::elements).sum::<Option<f64>>()?,
            Variable::Outputs => outputs.len() as f64,
            Variable::Rank => self.activations().try_fold(0, |most, ty| Some(ty.shape()?.len().max(most)))? as f64,
            Variable::Static => (self.work.is_some() && !self.op.has(&keys::DYNAMIC)).into(),
            Variable::Strings => {
                self.operands.inputs.iter().chain(&self.operands.outputs).any(tf::holds_strings).into()
            }
            Variable::InferenceType => return Some(Value::Text(self.inference_type.name().as_str().into())),
            Variable::Attribute(ref name, index) => return attribute(self.op.get(name)?, index),
            Variable::Input(index, property) => {
                let at = axis(index, inputs.len())?;
                return tensor_property(&inputs[at], self.is_weight[at], property);
            }
            Variable::Output(index, property) => {
                return tensor_property(&outputs[axis(index, outputs.len())?], false, property);
            }
        }))
    }
}

/// An attribute, or one item of it. A negative index counts from the end.
fn attribute(attribute: &Attribute, index: Option<i64>) -> Option<Value<'_>> {
    let Some(index) = index else { return Some(whole_attribute(attribute)) };
    if let Attribute::Dense(dense) = attribute {
        let integers = dense.integers()?;
        return Some(Value::Number(integers[axis(index, integers.len())?] as f64));
    }
    let items = attribute.items();
    Some(whole_attribute(&items[axis(index, items.len())?]))
}

fn whole_attribute(attribute: &Attribute) -> Value<'_> {
    if let Attribute::Type(ty) = attribute {
        Value::Text(ty.to_string().into())
    } else if let Some(word) = enumerator(attribute) {
        Value::Text(word.into())
    } else {
        // Whatever is neither a number nor a word can still be asked for with `has`.
        Value::Number(attribute.as_number().unwrap_or(1.0))
    }
}

fn tensor_property(ty: &Type, is_weight: bool, property: Property) -> Option<Value<'static>> {
    Some(match property {
        _ if ty.is_none() => return None,
        Property::Elements => ty.elements().into(),
        Property::Bytes => ty.bytes().into(),
        Property::Rank => Value::Number(ty.shape()?.len() as f64),
        Property::Size(index) => {
            let size = ty.shape()?[axis(index, ty.shape()?.len())?];
            if size == DYNAMIC { Value::Missing } else { Value::Number(size as f64) }
        }
        Property::Type => Value::Text(element_name(ty).into()),
        Property::Scale => {
            let &[(scale, _)] = &ty.quantized()?.scales[..] else { return None };
            Value::Number(f64::from_bits(scale))
        }
        Property::Constant => Value::truth(is_weight),
    })
}

//! What a formula's names stand for, for one op.

use std::borrow::Cow;

use opplace_graph::dialects::{onnx, tf};
use opplace_graph::ir::{Attribute, DYNAMIC, Module, Op, Scalar, Type, keys};
use opplace_graph::ops::{Class, Operands, Work, axis, constant_value, enumerator, weight_bytes};
use opplace_graph::source::Text;
use opplace_solver::problem::InferenceType;

use super::elements::{element_name, holds_reals, stored_name};
use super::evaluate::Value;
use super::opsets::opset_of;
use super::variables::{Property, Variable};

/// An op as it would run in one inference type.
#[derive(Clone)]
pub struct Facts<'a> {
    pub op: &'a Op,
    pub class: Class,
    pub operands: Operands,
    /// For each operand.
    pub is_weight: &'a [bool],
    /// `None` while a size is unknown.
    pub work: Option<Work>,
    pub inference_type: InferenceType,
    pub surroundings: Surroundings<'a>,
}

/// Where an op stands. The default is for an op that is in no program.
#[derive(Clone, Copy, Default)]
pub struct Surroundings<'a> {
    /// The program, which has the op's opset and the values of its constants.
    pub module: Option<&'a Module>,
    /// The names of the composites whose bodies hold the op.
    pub composites: &'a [Text],
    /// Whether it stands between conversions, to run in another inference type than its own.
    pub is_converted: bool,
}

impl Facts<'_> {
    /// What comes before the first point in the op's kind.
    pub fn dialect(&self) -> &str {
        self.op.written_kind().split_once('.').map_or("", |(dialect, _)| dialect)
    }

    /// What `in.type` is.
    pub fn input_type(&self) -> Option<Cow<'static, str>> {
        self.operands.inputs.first().filter(|ty| !ty.is_none()).map(element_name)
    }

    /// The operands that are weights, or else those that are not.
    fn inputs(&self, weights: bool) -> impl Iterator<Item = &Type> {
        let inputs = self.operands.inputs.iter().zip(self.is_weight);
        inputs.filter(move |&(ty, &is_weight)| is_weight == weights && !ty.is_none()).map(|(ty, _)| ty)
    }

    /// The operands and results that are not weights.
    pub(super) fn activations(&self) -> impl Iterator<Item = &Type> {
        self.inputs(false).chain(self.operands.outputs.iter().filter(|ty| !ty.is_none()))
    }

    pub(super) fn look_up(&self, variable: &Variable) -> Option<Value<'_>> {
        let Operands { inputs, outputs } = &self.operands;
        Some(Value::Number(match *variable {
            Variable::Flops => self.work?.flops,
            Variable::Bytes => self.work?.bytes,
            Variable::Weights => self.weights()?,
            Variable::Inputs => inputs.iter().filter(|ty| !ty.is_none()).count() as f64,
            Variable::InputElements => inputs.iter().map(Type::elements).sum::<Option<f64>>()?,
            Variable::Outputs => outputs.len() as f64,
            Variable::Rank => self.activations().try_fold(0, |most, ty| Some(ty.shape()?.len().max(most)))? as f64,
            Variable::Converted => self.surroundings.is_converted.into(),
            Variable::Static => (self.work.is_some() && !self.op.has(&keys::DYNAMIC)).into(),
            Variable::Strings => inputs.iter().chain(outputs).any(tf::holds_strings).into(),
            Variable::Dialect => return Some(Value::Text(self.dialect().into())),
            Variable::Opset => opset_of(self.surroundings.module?, self.op)?,
            Variable::InferenceType => return Some(Value::Text(self.inference_type.name().as_str().into())),
            Variable::Precision => return self.precision().map(Value::Text),
            Variable::WeightType => return self.weight_type().map(Value::Text),
            Variable::Attribute(ref name, index) => return attribute(self.op.get(name)?, index),
            Variable::Input(index, property) => {
                let at = axis(index, inputs.len())?;
                return match property {
                    Property::Least => self.values(at)?.into_iter().reduce(f64::min).map(Value::Number),
                    Property::Greatest => self.values(at)?.into_iter().reduce(f64::max).map(Value::Number),
                    Property::Value(index) => {
                        let values = self.values(at)?;
                        Some(Value::Number(values[axis(index, values.len())?]))
                    }
                    _ => tensor_property(&inputs[at], self.is_weight[at], property),
                };
            }
            Variable::Output(index, property) => {
                return tensor_property(&outputs[axis(index, outputs.len())?], false, property);
            }
        }))
    }

    /// The bytes of the op's weights: as the runtime holds them, unless they are converted for the op.
    fn weights(&self) -> Option<f64> {
        let mut bytes = self.op.number(&keys::WEIGHTS).unwrap_or(0.0);
        for (position, ty) in self.operands.inputs.iter().enumerate().filter(|&(position, _)| self.is_weight[position])
        {
            let declared = ty.bytes()?;
            bytes += match (self.surroundings.module, self.op.operands.get(position)) {
                (Some(module), Some(&operand)) if module[operand].ty == *ty => weight_bytes(module, operand),
                _ => declared,
            };
        }
        Some(bytes)
    }

    /// The element type that the op computes in. That is its data's, and not that of an index or a mask beside it.
    fn precision(&self) -> Option<Cow<'static, str>> {
        let reals = self.activations().find(|ty| holds_reals(ty));
        // An op on 8-bit integers may take float scales, or give floats.
        if reals.is_none_or(|ty| ty.quantized().is_none()) {
            match self.inference_type {
                InferenceType::QuantizedInt8 => return Some("i8".into()),
                InferenceType::QuantizedUint8 => return Some("ui8".into()),
                InferenceType::Float | InferenceType::Hybrid => {}
            }
        }
        let numbers = || self.activations().find(|ty| ty.scalar() != Some(Scalar::BOOL));
        reals.or_else(numbers).or_else(|| self.activations().next()).map(stored_name)
    }

    /// The element type of the largest weight, so that neither a bias nor a scale decides. Of equals it is the first.
    fn weight_type(&self) -> Option<Cow<'static, str>> {
        let size = |ty: &Type| ty.elements().unwrap_or(0.0);
        let largest = self.inputs(true).reduce(|best, next| if size(next) > size(best) { next } else { best })?;
        Some(stored_name(onnx::packed_element(self.op, largest).as_ref().unwrap_or(largest)))
    }

    /// The elements of an operand that is a small constant. Quantized ones are the real numbers that they stand for.
    fn values(&self, position: usize) -> Option<Vec<f64>> {
        let module = self.surroundings.module?;
        let operand = *self.op.operands.get(position)?;
        let ty = &module[operand].ty;
        // In a placed program a converted constant is the result of an op, so it must have no values before that
        // either.
        if ty.element() != self.operands.inputs[position].element() {
            return None;
        }
        let stored = constant_value(module, operand)?.numbers()?;
        let Some(quantized) = ty.quantized() else { return Some(stored) };
        let &[(scale, zero_point)] = &quantized.scales[..] else { return None };
        Some(stored.into_iter().map(|number| (number - zero_point as f64) * f64::from_bits(scale)).collect())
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

/// What a tensor's type says of it.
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
        Property::Type => Value::Text(element_name(ty)),
        Property::Scale => {
            let &[(scale, _)] = &ty.quantized()?.scales[..] else { return None };
            Value::Number(f64::from_bits(scale))
        }
        Property::Constant => Value::truth(is_weight),
        Property::Least | Property::Greatest | Property::Value(_) => return None,
    })
}

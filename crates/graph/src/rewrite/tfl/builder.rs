//! What a rewrite may ask about its op, and how it makes new ones.

use crate::ir::{Attribute, DYNAMIC, Dense, Location, Module, Op, OpId, Scalar, Shape, Type, ValueId, keys};
use crate::ops::constant_value;
use crate::rewrite::Replacement;

/// Where TAC's rewrites differ from ours.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quirks {
    /// Some new ops are TensorFlow's, and wait for a later pass to turn them into `tfl` ops.
    pub tensorflow_ops: bool,
    /// New ops lose the old one's device and inference type.
    pub drops_device: bool,
}

impl Quirks {
    /// Whether an attribute of the old op passes to the ops that replace it.
    pub(super) fn keeps(self, key: &str) -> bool {
        let is_stale = [keys::COST, keys::PER_DEVICE_COSTS, keys::DECLARED_TYPES].iter().any(|stale| stale == key);
        !(is_stale || self.drops_device && (key == keys::DEVICE || key == keys::INFERENCE_TYPE))
    }
}

/// Makes a constant op of the given kind, outside any block.
pub fn constant(module: &mut Module, kind: &str, value: Dense, beside: OpId) -> OpId {
    let ty = value.ty.clone();
    let location = Location { name: None, position: module[beside].location.position };
    module.add_op(Op::new(kind.into(), []).with_property("value", value.into()).located(location), [ty])
}

/// Every question is answered with `None` where the op is not as the asker expects.
pub struct Builder<'a> {
    module: &'a mut Module,
    id: OpId,
    pub old: Op,
    pub quirks: Quirks,
    ops: Vec<OpId>,
}

impl<'a> Builder<'a> {
    pub fn new(module: &'a mut Module, id: OpId, quirks: Quirks) -> Self {
        Self { old: module[id].clone(), module, id, quirks, ops: Vec::new() }
    }

    pub fn finish(self, results: Vec<ValueId>) -> Option<Replacement> {
        if !self.old.regions.is_empty() || results.len() != self.old.results().len() {
            return None;
        }
        Some(Replacement { ops: self.ops, results })
    }

    pub fn operands<const N: usize>(&self) -> Option<[ValueId; N]> {
        self.old.operands[..].try_into().ok()
    }

    /// The op's only result.
    pub fn result(&self) -> Option<ValueId> {
        (self.old.results().len() == 1).then(|| self.old.result())
    }

    pub fn ty(&self, value: ValueId) -> Type {
        self.module[value].ty.clone()
    }

    pub fn shape(&self, value: ValueId) -> Option<Shape> {
        let ty = &self.module[value].ty;
        if ty.is_tensor() { ty.shape().map(Shape::from) } else { None }
    }

    pub fn static_shape(&self, value: ValueId) -> Option<Shape> {
        self.shape(value).filter(|shape| !shape.contains(&DYNAMIC))
    }

    /// The contents of a small constant of integers.
    pub fn integers(&self, value: ValueId) -> Option<Vec<i64>> {
        if self.module[value].ty.quantized().is_some() {
            return None;
        }
        constant_value(self.module, value)?.integers()
    }

    pub fn is_sparse(&self, value: ValueId) -> bool {
        self.module.defining_op(value).is_some_and(|op| self.module[op].has("s_param"))
    }

    /// The old op's fused activation, as a property for a new one.
    pub fn activation(&self) -> (&'static str, Attribute) {
        let (key, none) = no_activation();
        (key, self.old.get(key).cloned().unwrap_or(none))
    }

    pub fn constant(&mut self, kind: &str, value: Dense) -> ValueId {
        let op = constant(self.module, kind, value, self.id);
        self.ops.push(op);
        self.module[op].result()
    }

    /// A constant list of 32-bit sizes.
    pub fn sizes(&mut self, kind: &str, sizes: &[i64]) -> Option<ValueId> {
        if sizes.iter().any(|&size| i32::try_from(size).is_err()) {
            return None;
        }
        Some(self.constant(kind, Dense::from_integers(&[sizes.len() as i64], Scalar::I32, sizes)))
    }

    /// Adds an op with the old one's location and markers.
    pub fn add(&mut self, kind: &str, operands: &[ValueId], properties: &[(&str, Attribute)], ty: Type) -> ValueId {
        let mut op = Op::new(kind.into(), operands.iter().copied()).located(self.old.location.clone());
        op.properties.extend(properties.iter().map(|(key, value)| ((*key).into(), value.clone())));
        op.attributes = self.old.attributes.clone();
        op.attributes.retain(|key| self.quirks.keeps(key));
        self.push(op, ty)
    }

    /// Adds an op as it is.
    pub fn push(&mut self, op: Op, ty: Type) -> ValueId {
        let op = self.module.add_op(op, [ty]);
        self.ops.push(op);
        self.module[op].result()
    }

    pub fn reshape(&mut self, value: ValueId, shape: &[i64]) -> Option<ValueId> {
        self.reshape_as(value, shape, Type::tensor(shape, self.ty(value).element().clone()))
    }

    /// A reshape whose result is declared as `ty`.
    pub fn reshape_as(&mut self, value: ValueId, shape: &[i64], ty: Type) -> Option<ValueId> {
        // The runtime works out one unknown size by dividing, which an empty dimension would defeat.
        let unknown = shape.iter().filter(|&&size| size == DYNAMIC).count();
        let allowed = if shape.contains(&0) { 0 } else { 1 };
        let keeps_scales = match ty.quantized().and_then(|quantized| quantized.axis) {
            Some(axis) => axis == 0 && self.shape(value)?.first() == shape.first(),
            None => true,
        };
        if unknown > allowed || !keeps_scales || !Type::is_within_limit(shape) {
            return None;
        }
        let sizes = self.sizes("tfl.pseudo_const", shape)?;
        Some(self.add("tfl.reshape", &[value, sizes], &[], ty))
    }
}

pub fn no_activation() -> (&'static str, Attribute) {
    ("fused_activation_function", Attribute::string("NONE"))
}

pub fn i32_property(key: &str, value: i64) -> (&str, Attribute) {
    (key, Attribute::Integer(value, Scalar::I32))
}

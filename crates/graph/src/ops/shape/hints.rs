//! What files say about shapes, and the order in which it is believed where inference has failed: the user's word
//! first, then the model's own, and then a profile's.

use foldhash::HashMap;

use super::Inference;
use crate::dialects::{onnx, tf};
use crate::ir::{DYNAMIC, Shape, Type, TypeKind, ValueId};
use crate::ops::Assumption;
use crate::source::Text;

#[derive(Default)]
pub struct Hints {
    /// The shapes that the model suggests for inputs with open dimensions.
    pub defaults: Vec<(ValueId, Shape)>,
    pub stored: HashMap<ValueId, Stored>,
    /// The types that tensors had in a profiled run.
    pub observed: HashMap<ValueId, Type>,
}

/// A tensor's type as the model stores it.
#[derive(Clone)]
pub struct Stored {
    pub ty: Type,
    /// Dimensions of one name have one size.
    pub dim_names: Vec<Option<Text>>,
}

impl Inference<'_> {
    /// Settles a value that is still unknown, if anything says how.
    pub(super) fn assume_shape(&mut self, value: ValueId) {
        let is_open = |ty: &Type| ty.elements().is_none() || onnx::is_unknown(ty);
        if !is_open(&self.module[value].ty) {
            return;
        }
        let stored = self.hints.stored.get(&value);
        if let Some(stored) = stored {
            self.refine_element(value, stored.ty.element().clone());
        }
        // A variable keeps its shape, though a file may not say which.
        self.take_users_word(value, self.module.made_by(value, &tf::READ).is_none());
        // A stored shape that follows from the inputs holds for any data, which a profile cannot promise.
        if let Some(stored) = stored {
            self.take_stored(value, stored);
        }
        if is_open(&self.module[value].ty) {
            self.take_observed(value, true);
        }
        if let Some(shape) =
            stored.and_then(|stored| stored.ty.shape()).filter(|_| self.module[value].ty.shape().is_none())
        {
            self.set_type(value, Type::tensor(&vec![DYNAMIC; shape.len()], self.module[value].ty.element().clone()));
        }
    }

    pub(super) fn take_users_word(&mut self, value: ValueId, from_data: bool) {
        let name = self.module.value_name(value);
        if let Some(assumed) = Assumption::find(&self.assumptions.shapes, &[&name]) {
            let (shape, element) = &assumed.value;
            for &element in element.iter() {
                self.refine_element(value, element.into());
            }
            if !self.refine(value, shape, from_data) {
                let message =
                    format!("`{name}` is a `{}`, which cannot have the shape {}", self.module[value].ty, assumed.text);
                self.faults.push(assumed.span.error(message));
            }
        }
        self.open.shapes.push(name);
    }

    pub(super) fn take_observed(&mut self, value: ValueId, from_data: bool) {
        let Some(ty) = self.hints.observed.get(&value) else { return };
        self.refine_element(value, ty.element().clone());
        if let TypeKind::Tensor { shape: Some(shape), .. } = &**ty
            && self.refine(value, shape, from_data)
        {
            self.observed.push(value);
        }
    }

    fn take_stored(&mut self, value: ValueId, stored: &Stored) {
        let (Some(sizes), None) = (stored.ty.shape(), self.module[value].ty.static_shape()) else { return };
        let mut from_data = false;
        let size = |(&size, name): (&i64, &Option<Text>)| {
            let Some(name) = name.as_ref().filter(|_| size == DYNAMIC) else { return size };
            self.open.dims.push(name.clone());
            self.dims.get(name).copied().unwrap_or_else(|| {
                from_data = true;
                Assumption::find(&self.assumptions.dims, &[name]).map_or(DYNAMIC, |assumed| assumed.value)
            })
        };
        let shape: Shape = sizes.iter().zip(&stored.dim_names).map(size).collect();
        self.refine(value, &shape, from_data);
    }
}

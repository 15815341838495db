//! The kernels of a language model, which its importers make up from the names and shapes of its tensors.

use super::{Classes, Dialect};
use crate::ops::Class;

const CLASSES: Classes = &[
    (Class::Matmul, "matmul experts head attention"),
    (Class::Recurrent, "recurrence"),
    (Class::Elementwise, "elementwise"),
    (Class::Gather, "embedding"),
];

pub(super) struct LanguageModels;

impl Dialect for LanguageModels {
    fn namespaces(&self) -> &'static [(&'static str, Classes)] {
        &[("llm", CLASSES)]
    }
}

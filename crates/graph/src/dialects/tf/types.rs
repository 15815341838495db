//! TensorFlow's own types and shape attributes, which the IR keeps as text.

use crate::ir::{Attribute, DYNAMIC, Shape, Type, TypeKind};

fn element_text(ty: &Type) -> &str {
    if let TypeKind::Opaque(text) = &**ty.element() { text } else { "" }
}

pub fn control_type() -> Type {
    TypeKind::Opaque("!tf_executor.control".into()).into()
}

/// Whether a value only orders the nodes of an executor or `tfg` graph.
pub fn is_control(ty: &Type) -> bool {
    matches!(element_text(ty), "!tf_executor.control" | "!tf_type.control")
}

/// A tensor list, or some other object in a tensor.
pub fn is_variant(ty: &Type) -> bool {
    element_text(ty).starts_with("!tf_type.variant")
}

/// Directly, or in a resource or a variant.
pub fn holds_strings(ty: &Type) -> bool {
    element_text(ty).contains("!tf_type.string")
}

/// The type of what a resource holds, as it is spelled.
pub fn held_text(ty: &Type) -> Option<&str> {
    element_text(ty).strip_prefix("!tf_type.resource<")?.strip_suffix('>')
}

/// The shape of what a resource holds, if that is static.
pub fn held_shape(ty: &Type) -> Option<Shape> {
    let sizes = held_text(ty)?.strip_prefix("tensor<").filter(|rest| !rest.contains(['?', '*']))?.split('x');
    Some(sizes.map_while(|size| size.parse().ok()).collect())
}

pub fn unranked(element: Type) -> Type {
    TypeKind::Tensor { shape: None, element }.into()
}

/// An unknown size or rank matches any, and so does a resource or variant that does not say what it holds.
pub fn are_compatible(a: &Type, b: &Type) -> bool {
    let agree =
        |(a, b): (&[i64], &[i64])| a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| a == b || a.min(b) == DYNAMIC);
    let [own, other] = [a, b].map(|ty| element_text(ty).split('<').next().filter(|name| !name.is_empty()));
    (a.element() == b.element() || own.is_some() && own == other) && a.shape().zip(b.shape()).is_none_or(agree)
}

/// The sizes in a `#tf_type.shape<2x?>`. `None` also for one without a rank.
pub fn shape_in(attribute: &Attribute) -> Option<Shape> {
    let sizes = attribute.as_opaque()?.strip_prefix("#tf_type.shape<")?.strip_suffix('>')?.split('x').map(str::trim);
    let size = |text: &str| if text == "?" { Some(DYNAMIC) } else { text.parse().ok().filter(|&size| size >= 0) };
    sizes
        .filter(|text| !text.is_empty())
        .map(size)
        .collect::<Option<Shape>>()
        .filter(|shape| Type::is_within_limit(shape))
}

pub fn shape_attribute(ty: &Type) -> Attribute {
    let size = |&size: &i64| if size == DYNAMIC { "?".into() } else { size.to_string() };
    let sizes = ty.shape().map_or("*".into(), |shape| shape.iter().map(size).collect::<Vec<_>>().join("x"));
    Attribute::Opaque(arcstr::format!("#tf_type.shape<{sizes}>"))
}

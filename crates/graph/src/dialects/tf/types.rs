//! TensorFlow's own types and shape attributes, which the IR keeps as text.

use crate::ir::{Attribute, DYNAMIC, Shape, Type, TypeKind};

fn element_text(ty: &Type) -> &str {
    if let TypeKind::Opaque(text) = &**ty.element() { text } else { "" }
}

/// The type of the values that only order the nodes of an executor's graph.
pub fn control_type() -> Type {
    TypeKind::Opaque("!tf_executor.control".into()).into()
}

/// Whether a value only orders the nodes of an executor or `tfg` graph.
pub fn is_control(ty: &Type) -> bool {
    matches!(element_text(ty), "!tf_executor.control" | "!tf_type.control")
}

/// Whether a type is a tensor list, or some other object in a tensor.
pub fn is_variant(ty: &Type) -> bool {
    element_text(ty).starts_with("!tf_type.variant")
}

/// Whether a type holds strings: directly, or in a resource or a variant.
pub fn holds_strings(ty: &Type) -> bool {
    element_text(ty).contains("!tf_type.string")
}

/// The type of what a resource holds, as it is spelled.
pub fn held_text(ty: &Type) -> Option<&str> {
    element_text(ty).strip_prefix("!tf_type.resource<")?.strip_suffix('>')
}

/// The shape of what a resource holds, if that is static.
pub(crate) fn held_shape(ty: &Type) -> Option<Shape> {
    let sizes = held_text(ty)?.strip_prefix("tensor<").filter(|rest| !rest.contains(['?', '*']))?.split('x');
    Some(sizes.map_while(|size| size.parse().ok()).collect())
}

/// A tensor of which only the element type is known.
pub fn unranked(element: Type) -> Type {
    TypeKind::Tensor { shape: None, element }.into()
}

/// Whether a value of one type can stand for one of the other. An unknown size or rank matches any, and so does a
/// resource or variant that does not say what it holds.
pub fn are_compatible(a: &Type, b: &Type) -> bool {
    let family = opaque_family(a);
    let elements_agree = a.element() == b.element() || !family.is_empty() && family == opaque_family(b);
    let (Some(a), Some(b)) = (a.shape(), b.shape()) else { return elements_agree };
    elements_agree && a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| a == b || a.min(b) == DYNAMIC)
}

/// The spelling of an opaque element type, without what it holds.
fn opaque_family(ty: &Type) -> &str {
    element_text(ty).split('<').next().unwrap_or_default()
}

/// The sizes in a `#tf_type.shape<2x?>`. `None` also for one without a rank.
pub fn shape_in(attribute: &Attribute) -> Option<Shape> {
    let sizes = attribute.as_opaque()?.strip_prefix("#tf_type.shape<")?.strip_suffix('>')?.split('x').map(str::trim);
    let size = |text: &str| if text == "?" { Some(DYNAMIC) } else { text.parse().ok().filter(|&size| size >= 0) };
    let shape: Shape = sizes.filter(|text| !text.is_empty()).map(size).collect::<Option<_>>()?;
    Type::is_within_limit(&shape).then_some(shape)
}

/// A type's shape as a `#tf_type.shape<2x?>`.
pub fn shape_attribute(ty: &Type) -> Attribute {
    let size = |&size: &i64| if size == DYNAMIC { "?".into() } else { size.to_string() };
    let sizes = ty.shape().map_or("*".into(), |shape| shape.iter().map(size).collect::<Vec<_>>().join("x"));
    Attribute::Opaque(arcstr::format!("#tf_type.shape<{sizes}>"))
}

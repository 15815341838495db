//! ONNX Runtime's profiles: a JSON list with an event for each run of each node.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Kernel, Key};
use crate::cost::checked;
use crate::formats::document::{Document, Node, Syntax};
use crate::ir::{Shape, Type};
use crate::ops::onnx;
use crate::source::{Fallible, SourceFile};

/// Its names for element types, by their codes from 1.
const ELEMENTS: &str =
    "float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64 complex64 complex128 bfloat16";

pub fn read(file: &Arc<SourceFile>) -> Fallible<Vec<Kernel>> {
    let document = Document::parse(file, Syntax::Json)?;
    let (mut kernels, mut positions) = (Vec::<(Kernel, Node)>::new(), HashMap::default());
    let events = document.root().get("traceEvents").unwrap_or(document.root());
    for event in events.is_list().then(|| events.list()).transpose()?.into_iter().flatten() {
        let (category, name) = (text(event, "cat")?, text(event, "name")?);
        let Some(name) = name.strip_suffix("_kernel_time").filter(|_| category == "Node") else { continue };
        let (arguments, duration) =
            (event.required(event.get("args"), "args")?, event.required(event.get("dur"), "dur")?);
        let op_type = text(arguments, "op_name")?;
        // Older versions leave a node without a name so.
        let name = if name.is_empty() { format!("{op_type}_{}", text(arguments, "node_index")?) } else { name.into() };
        let position = *positions.entry((name.clone(), op_type.clone())).or_insert(kernels.len());
        if position == kernels.len() {
            let (key, provider) = (Some(Key::Name(name.into())), text(arguments, "provider")?);
            kernels.push((Kernel { key, op_type, provider, ..Kernel::default() }, arguments));
        }
        let (kernel, last) = &mut kernels[position];
        kernel.times.push(duration.locate(checked(duration.number()?))?);
        (kernel.runs, *last) = (kernel.runs + 1.0, arguments);
    }
    let with_types = |(kernel, last)| {
        Ok(Kernel { inputs: types(last, "input_type_shape")?, outputs: types(last, "output_type_shape")?, ..kernel })
    };
    kernels.into_iter().map(with_types).collect()
}

fn text(node: Node, key: &str) -> Fallible<String> {
    node.get(key).map_or(Ok(String::new()), |value| Ok(value.text()?.into()))
}

/// `[{"float": [1, 3]}, {"int64": []}]`.
fn types(arguments: Node, key: &str) -> Fallible<Vec<Type>> {
    let ty = |(element, sizes): (Node, Node)| {
        let name = element.text()?;
        let element = ELEMENTS
            .split(' ')
            .zip(1..)
            .find(|(known, _)| *known == name)
            .and_then(|(_, code)| onnx::element_type(code));
        let size = |size: Node| Ok(size.whole_number(0..=Type::MAX_ELEMENTS as usize)? as i64);
        let shape: Shape = sizes.list()?.map(size).collect::<Fallible<_>>()?;
        Ok(Type::tensor(&shape, element.unwrap_or_else(|| onnx::unknown_tensor().element().clone())))
    };
    arguments
        .get(key)
        .filter(|all| all.is_list())
        .into_iter()
        .flat_map(Node::one_or_more)
        .flat_map(Node::pairs)
        .map(ty)
        .collect()
}

//! ONNX Runtime's profiles: a JSON list with an event for each run of each node.

use std::sync::Arc;

use foldhash::HashMap;
use opplace_graph::dialects::onnx;
use opplace_graph::ir::{Shape, Type};
use opplace_graph::source::{Diagnostics, Fallible, SourceFile, Text};

use super::{Kernel, Key};
use crate::cost::checked;
use crate::formats::document::{Document, Node, Syntax};

/// Its names for element types, by their codes from 1.
const ELEMENTS: &str = "float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64 complex64 \
    complex128 bfloat16 Float8E4M3FN Float8E4M3FNUZ Float8E5M2 Float8E5M2FNUZ UInt4x2 Int4x2 Float4E2M1 Float8E8M0 \
    UInt2x4 Int2x4";
/// Only tensors are listed, so for these ops the first type is not that of the first operand.
const SEQUENCE_FIRST: [&str; 3] = ["SequenceAt", "SequenceInsert", "SequenceErase"];

/// One run of one node.
struct NodeEvent<'a> {
    name: String,
    op_type: String,
    provider: String,
    time: f64,
    arguments: Node<'a>,
}

/// Adds the time of each whole run to `run_times`.
pub fn read(file: &Arc<SourceFile>, run_times: &mut Vec<f64>, faults: &mut Diagnostics) -> Fallible<Vec<Kernel>> {
    let document = Document::parse(file, Syntax::Json)?;
    // Each kernel, with the arguments of its latest event.
    let mut kernels = Vec::<(Kernel, Node)>::new();
    let mut positions = HashMap::default();
    let events = document.root().get("traceEvents").unwrap_or(document.root());
    if !events.is_list() {
        return Ok(Vec::new());
    }
    for event in events.list()? {
        if text(event, "name").is_ok_and(|name| name == "model_run") {
            run_times.extend(faults.keep(duration(event)));
        }
        let Some(NodeEvent { name, op_type, provider, time, arguments }) = faults.keep(node_event(event)).flatten()
        else {
            continue;
        };
        let position = *positions.entry((name.clone(), op_type.clone())).or_insert(kernels.len());
        if position == kernels.len() {
            let key = Some(Key::Name(name.into()));
            kernels.push((Kernel { key, op_type, provider, ..Kernel::default() }, arguments));
        }
        let (kernel, last) = &mut kernels[position];
        kernel.times.push(time);
        kernel.runs += 1.0;
        *last = arguments;
    }
    let mut typed = Vec::new();
    for (mut kernel, last) in kernels {
        kernel.inputs = faults.keep(types(last, "input_type_shape")).unwrap_or_default();
        kernel.outputs = faults.keep(types(last, "output_type_shape")).unwrap_or_default();
        kernel.fused = last.get("fused").and_then(|names| faults.keep(names_in(names)));
        if SEQUENCE_FIRST.contains(&&*kernel.op_type) {
            kernel.inputs.clear();
        }
        typed.push(kernel);
    }
    Ok(typed)
}

/// `None` for an event of another kind.
fn node_event(event: Node) -> Fallible<Option<NodeEvent>> {
    let category = text(event, "cat")?;
    let name = text(event, "name")?;
    if category != "Node" {
        return Ok(None);
    }
    let Some(name) = name.strip_suffix("_kernel_time") else { return Ok(None) };
    let arguments = event.required(event.get("args"), "args")?;
    let op_type = text(arguments, "op_name")?;
    let provider = text(arguments, "provider")?;
    // Older versions do not make up a name for a node that has none, so it gets the one that newer ones would.
    let name = if name.is_empty() { format!("{op_type}_{}", text(arguments, "node_index")?) } else { name.into() };
    let time = duration(event)?;
    Ok(Some(NodeEvent { name, op_type, provider, time, arguments }))
}

fn names_in(list: Node) -> Fallible<Vec<Text>> {
    list.list()?.map(|name| Ok(name.text()?.into())).collect()
}

fn duration(event: Node) -> Fallible<f64> {
    let duration = event.required(event.get("dur"), "dur")?;
    duration.locate(checked(duration.number()?))
}

fn text(node: Node, key: &str) -> Fallible<String> {
    node.get(key).map_or(Ok(String::new()), |value| Ok(value.text()?.into()))
}

/// Reads a list of types such as `[{"float": [1, 3]}, {"int64": []}]`.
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
        sizes.locate(Type::check_shape(&shape))?;
        Ok(Type::tensor(&shape, element.unwrap_or_else(|| onnx::unknown_tensor().element().clone())))
    };
    match arguments.get(key) {
        Some(all) if all.is_list() => all.list()?.flat_map(Node::pairs).map(ty).collect(),
        _ => Ok(Vec::new()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrow_types_are_known_and_an_index_is_not_taken_for_its_sequence() {
        let text = r#"[{"cat": "Node", "name": "n_fence_before", "dur": 0, "args": {"op_name": "SequenceAt"}},
            {"cat": "Node", "name": "n_kernel_time", "dur": 3, "args": {"op_name": "SequenceAt",
             "input_type_shape": [{"int64": []}],
             "output_type_shape": [{"Float8E4M3FN": [1]}, {"Int4x2": [3]}, {"UInt2x4": []}]}}]"#;
        let kernels =
            read(&SourceFile::new("profile.json", text), &mut Vec::new(), &mut Diagnostics::default()).unwrap();
        let [kernel] = &kernels[..] else { panic!("one node ran") };
        let outputs: Vec<String> = kernel.outputs.iter().map(Type::to_string).collect();
        assert_eq!(outputs, ["tensor<1xf8E4M3FN>", "tensor<3xi4>", "tensor<ui2>"]);
        assert!(kernel.inputs.is_empty());
    }

    #[test]
    fn every_faulty_event_is_reported() {
        let text = r#"[{"cat": "Node", "name": "a_kernel_time", "dur": -1, "args": {}},
            {"cat": "Node", "name": "b_kernel_time", "args": {}},
            {"cat": "Node", "name": "c_kernel_time", "dur": 3, "args": {"output_type_shape": [{"float": [-4]}]}}]"#;
        let mut faults = Diagnostics::default();
        read(&SourceFile::new("profile.json", text), &mut Vec::new(), &mut faults).unwrap();
        assert_eq!(faults.check(crate::ErrorKind::BadInput).unwrap_err().into_diagnostics().len(), 3);
    }
}

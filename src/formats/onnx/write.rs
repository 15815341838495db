//! Writes pieces of a model, and the whole of it with ONNX Runtime's annotations. Nodes and weights are copied as they
//! are.

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use opplace_graph::dialects::onnx::element_code;
use opplace_graph::ir::{Module, Scalar, Type, comma_separated};
use opplace_graph::source::{Diagnostic, Fallible, Position, setting, setting_to};
use prost::Message;

use super::ModelFile;
use super::proto::{self, Dimension, Entry, Graph, NEWEST_IR_VERSION, Node, Tensor, TensorType, ValueInfo};
use crate::formats::pieces::{End, File, PROBE, Piece};

/// The name of the annotated model.
pub const ANNOTATED: &str = "annotated";
const ANNOTATION_KEY: &str = "layer_ann";
/// Runtimes can map data that starts on a page.
const PAGE: usize = 4096;

/// ONNX Runtime's `session.layer_assignment_settings`. A node's annotation is the name of its piece.
pub fn layer_settings(pieces: &[Piece]) -> String {
    // Each kind of device that ONNX Runtime knows, with the pieces that are to run there.
    let mut rules: Vec<(String, Vec<String>)> = Vec::new();
    for piece in pieces {
        let instance = piece.device.strip_prefix(&*piece.kind).unwrap_or_default();
        let designator = match piece.kind.to_lowercase().as_str() {
            _ if piece.is_on_host => "cpu".into(),
            "gpu" => format!("gpu{instance}"),
            "tpu" => "npu".into(),
            known @ ("cuda" | "dml" | "npu" | "fpga") => known.into(),
            _ => "accelerator".into(),
        };
        let name = format!("={}", piece.name);
        match rules.iter_mut().find(|(known, _)| *known == designator) {
            Some((_, names)) => names.push(name),
            None => rules.push((designator, vec![name])),
        }
    }
    rules
        .iter()
        .map(|(designator, names)| format!("{designator}({})", comma_separated(names)))
        .collect::<Vec<_>>()
        .join("; ")
}

/// How a graph declares a tensor, with a size for each dimension or `None` where that is open.
fn value_info(name: &str, ty: &Type, size: impl Fn(i64) -> Option<i64>) -> Option<ValueInfo> {
    let dimensions = ty.shape()?.iter().map(|&each| Dimension { size: size(each), name: None }).collect();
    let shape = proto::Shape { dimensions };
    let ty = proto::Type { tensor: Some(TensorType { element: element_code(ty)?, shape: Some(shape) }) };
    Some(ValueInfo { name: name.into(), ty: Some(ty.encode_to_vec().into()), ..ValueInfo::default() })
}

/// What a graph says of its tensors, by their names.
struct Declared<'a> {
    inputs: HashMap<&'a str, &'a ValueInfo>,
    outputs: HashMap<&'a str, &'a ValueInfo>,
    inner: HashMap<&'a str, &'a ValueInfo>,
}

impl<'a> Declared<'a> {
    fn of(graph: &'a Graph) -> Self {
        let by_name = |infos: &'a [ValueInfo]| infos.iter().map(|info| (&*info.name, info)).collect();
        Self { inputs: by_name(&graph.inputs), outputs: by_name(&graph.outputs), inner: by_name(&graph.value_infos) }
    }
}

impl ModelFile {
    /// `module` is this model as read.
    pub fn write_pieces(&self, module: &Module, pieces: &[Piece]) -> Fallible<Vec<File>> {
        if self.proto.ir_version > NEWEST_IR_VERSION {
            let message =
                format!("the model has IR version {}, whose new fields opplace would not copy", self.proto.ir_version);
            return Err(self.file.error(message));
        }
        let declared = Declared::of(self.graph());
        let mut graphs =
            pieces.iter().map(|piece| self.piece(module, piece, &declared)).collect::<Fallible<Vec<_>>>()?;
        graphs.extend([self.annotated(module, pieces), probe()]);
        let names = pieces.iter().map(|piece| piece.name.as_str());
        let header = proto::Model { graph: None, training: Vec::new(), ..self.proto.clone() };
        let mut files = Vec::new();
        for (name, mut graph) in names.chain([ANNOTATED, PROBE]).zip(graphs) {
            let mut data = File { name: format!("{name}.data"), parts: Vec::new() };
            let mut length = 0;
            self.move_data(&mut graph, &mut data, &mut length)
                .map_err(|error| error.at(self.file.span(Position::WholeFile)))?;
            let mut model = proto::Model { graph: Some(graph), ..header.clone() };
            if model.opset().is_none() {
                model.opsets.push(proto::Opset { domain: String::new(), version: super::OLDEST_OPSET });
            }
            files.push(File::new(format!("{name}.onnx"), model.encode_to_vec()));
            if !data.parts.is_empty() {
                files.push(data);
            }
        }
        Ok(files)
    }

    fn piece(&self, module: &Module, piece: &Piece, declared: &Declared) -> Fallible<Graph> {
        let whole = self.graph();
        let mut graph = Graph { name: piece.name.clone(), ..Graph::default() };
        // The piece's weights that the model also lists as inputs.
        let mut listed = Vec::new();
        for op in piece.ops.iter().map(|&op| &module[op]) {
            match op.location.position {
                Position::Operator { index, .. } => graph.nodes.push(whole.nodes[index as usize].clone()),
                Position::Tensor { index, .. } => {
                    if let Some(&info) = declared.inputs.get(op.name().as_str()) {
                        listed.push(info);
                    }
                    // Sparse weights are numbered after the dense ones.
                    match (index as usize).checked_sub(whole.initializers.len()) {
                        None => graph.initializers.push(whole.initializers[index as usize].clone()),
                        Some(sparse) => graph.sparse_initializers.push(whole.sparse_initializers[sparse].clone()),
                    }
                }
                _ => {}
            }
        }
        let describe = |end: &End| {
            let inferred = || value_info(&end.name, &end.ty, |size| end.is_fixed.then_some(size));
            let own = declared
                .outputs
                .get(end.name.as_str())
                .or(declared.inputs.get(end.name.as_str()))
                .map(|&info| info.clone());
            let info = if end.is_fixed { inferred().or(own) } else { own.or_else(inferred) };
            info.ok_or_else(|| untyped(module, end))
        };
        graph.inputs = piece.inputs.iter().map(describe).collect::<Fallible<_>>()?;
        // Before IR version 4 every weight has to be listed as an input. Since then, that lets a caller override it.
        graph.inputs.extend(listed.into_iter().cloned());
        graph.outputs = piece.outputs.iter().map(describe).collect::<Fallible<_>>()?;
        let leaving: HashSet<&String> = graph.outputs.iter().map(|output| &output.name).collect();
        let inner = graph.nodes.iter().flat_map(|node| &node.outputs).filter(|name| !leaving.contains(name));
        graph.value_infos = inner.filter_map(|name| declared.inner.get(name.as_str()).copied()).cloned().collect();
        Ok(graph)
    }

    /// The whole graph, with each node's piece in its metadata. A node that several pieces have goes with the first.
    fn annotated(&self, module: &Module, pieces: &[Piece]) -> Graph {
        let mut graph = self.graph().clone();
        for piece in pieces.iter().rev() {
            for &op in &piece.ops {
                let Position::Operator { index, .. } = module[op].location.position else { continue };
                let entries = &mut graph.nodes[index as usize].metadata;
                entries.retain(|entry| entry.key != ANNOTATION_KEY);
                entries.push(Entry { key: ANNOTATION_KEY.into(), value: piece.name.clone() });
            }
        }
        graph
    }

    /// Points a graph's external tensors at a file of their own, which has `length` bytes so far.
    fn move_data(&self, graph: &mut Graph, file: &mut File, length: &mut usize) -> Fallible<()> {
        for inner in graph.nodes.iter_mut().flat_map(Node::graphs_mut) {
            self.move_data(inner, file, length)?;
        }
        let attributes = graph.nodes.iter_mut().flat_map(|node| &mut node.attributes);
        let in_nodes = attributes.flat_map(|each| {
            let sparse = each.sparse_tensor.iter_mut().chain(&mut each.sparse_tensors);
            each.tensor.iter_mut().chain(&mut each.tensors).chain(sparse.flat_map(proto::SparseTensor::parts))
        });
        let sparse = graph.sparse_initializers.iter_mut().flat_map(proto::SparseTensor::parts);
        for bytes in graph.initializers.iter_mut().chain(sparse).chain(in_nodes) {
            let mut tensor: Tensor = proto::decode(bytes)?;
            if !tensor.is_external() {
                continue;
            }
            let data = self.folder.data(&tensor)?;
            let start = length.next_multiple_of(PAGE);
            let entries =
                [("location", file.name.clone()), ("offset", start.to_string()), ("length", data.len().to_string())];
            tensor.external = entries.map(|(key, value)| Entry { key: key.into(), value }).into();
            let padding = Bytes::from_static(&[0; PAGE][..start - *length]);
            *bytes = tensor.encode_to_vec().into();
            *length = start + data.len();
            file.parts.extend([padding, data]);
        }
        Ok(())
    }
}

fn untyped(module: &Module, end: &End) -> Diagnostic {
    let maker = module.defining_op(end.value).unwrap_or(module.root);
    let message = format!(
        "the model cannot be cut after {}: `{}` is no tensor of known type and rank",
        module[maker].describe(),
        end.name
    );
    module.error(maker, message).help(format!(
        "give them with `{}`, or with `{}`",
        setting_to("shape", format!("{}=1x2x3xf32", end.name)),
        setting("shapes_from")
    ))
}

/// A graph that does next to nothing, so that running it times the launch alone.
fn probe() -> Graph {
    let info = |name| vec![value_info(name, &Type::tensor(&[1], Scalar::F32), Some).expect("ONNX has such a type")];
    let node = Node { inputs: vec!["x".into()], outputs: vec!["y".into()], op_type: "Relu".into(), ..Node::default() };
    Graph { name: PROBE.into(), nodes: vec![node], inputs: info("x"), outputs: info("y"), ..Graph::default() }
}

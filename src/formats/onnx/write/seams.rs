//! The few nodes in which a piece differs from its model, so that it loads and runs as well as the model does.

use foldhash::{HashMap, HashSet};
use opplace_graph::dialects::onnx;
use opplace_graph::ir::{Module, OpId, Quantized, Scalar, Type, ValueId};
use opplace_graph::source::{Position, Text, UniqueNames};
use prost::Message;

use crate::formats::onnx::proto::attribute_type::{INTEGER, TENSOR};
use crate::formats::onnx::proto::{Attribute, Graph, Node, Tensor, is_standard};
use crate::formats::pieces::{End, FixedBranch, Part, Piece, tensor_names};

/// From this opset on, a `Reshape` can take a size of 0 for what it says.
const ALLOW_ZERO_OPSET: i64 = 14;

/// In the order in which its op has them as regions.
pub fn bodies_of(node: &mut Node) -> Vec<&mut Graph> {
    let mut holders: Vec<&mut Attribute> = node.attributes.iter_mut().collect();
    holders.sort_by_key(|attribute| attribute.name == "else_branch");
    holders.into_iter().flat_map(|attribute| attribute.graph.iter_mut().chain(&mut attribute.graphs)).collect()
}

/// Makes each branch within a node that always goes one way have that body on both sides.
///
/// A runtime infers the shapes in both bodies as it loads a piece. The body that never runs need not suit the sizes that
/// the piece declares, and the piece would be refused for it.
pub fn settle_branches(node: &mut Node, module: &Module, op: OpId, fixed: &[FixedBranch]) {
    let mut bodies = bodies_of(node);
    for (body, block) in bodies.iter_mut().zip(module[op].blocks()) {
        for &inner in &module[block].ops {
            if let Position::Operator { index, .. } = module[inner].location.position
                && !module[inner].regions.is_empty()
            {
                settle_branches(&mut body.nodes[index as usize], module, inner, fixed);
            }
        }
    }
    if let Some(branch) = fixed.iter().find(|branch| branch.op == op) {
        *bodies[1 - branch.taken] = bodies[branch.taken].clone();
    }
}

/// Adds nodes at the ends of pieces.
pub struct Seams<'a> {
    module: &'a Module,
    opset: i64,
    /// Those of the model's tensors, and of the new ones.
    names: UniqueNames,
    readers: HashMap<ValueId, Vec<OpId>>,
}

fn node(op_type: &str, inputs: &[&str], output: &str) -> Node {
    let inputs = inputs.iter().map(|&name| name.to_owned()).collect();
    Node { inputs, outputs: vec![output.into()], op_type: op_type.into(), ..Node::default() }
}

/// A quantize or dequantize with the scale and the zero point of `like`.
fn conversion(op_type: &str, like: &Node, input: &str, output: &str) -> Node {
    node(op_type, &[input, &like.inputs[1], &like.inputs[2]], output)
}

impl<'a> Seams<'a> {
    pub fn new(module: &'a Module, opset: i64) -> Self {
        let mut readers = HashMap::<_, Vec<_>>::default();
        for op in module.nested_ops(module.root) {
            for &operand in module[op].operands.iter() {
                readers.entry(operand).or_default().push(op);
            }
        }
        Self { module, opset, names: tensor_names(module), readers }
    }

    /// Whether a tensor goes to one dequantize, and from there to one op. The runtime takes no other for a pair.
    fn is_paired(&self, end: &End) -> bool {
        let only_reader = |value: ValueId| if let [only] = self.readers.get(&value)?[..] { Some(only) } else { None };
        is_quantized_to_signed_bytes(self.module, end)
            && only_reader(end.value).is_some_and(|op| {
                onnx::is(&self.module[op], "DequantizeLinear") && only_reader(self.module[op].result()).is_some()
            })
    }

    fn fresh(&mut self, stem: &str, word: &str) -> String {
        self.names.fresh(arcstr::format!("{stem}/{word}")).to_string()
    }

    /// Puts together the tensors that arrive as their elements and sizes, and takes apart those that leave so.
    pub fn add_parts(&mut self, graph: &mut Graph, piece: &Piece) {
        let mut first = Vec::new();
        for (elements, sizes) in piece.inputs.iter().zip(piece.inputs.iter().skip(1)) {
            if elements.part == Part::Elements {
                let mut reshape = node("Reshape", &[&elements.name, &sizes.name], &self.module.value_name(sizes.value));
                if self.opset >= ALLOW_ZERO_OPSET {
                    let name = "allowzero".into();
                    reshape.attributes.push(Attribute {
                        name,
                        sort: INTEGER,
                        integer: Some(1),
                        ..Attribute::default()
                    });
                }
                first.push(reshape);
            }
        }
        graph.nodes.splice(..0, first);
        for end in &piece.outputs {
            let whole = self.module.value_name(end.value);
            match end.part {
                Part::Whole => {}
                Part::Sizes => graph.nodes.push(node("Shape", &[&whole], &end.name)),
                Part::Elements => {
                    let any_length = self.fresh(&whole, "any_length");
                    graph.nodes.push(minus_one(&any_length));
                    graph.nodes.push(node("Reshape", &[&whole, &any_length], &end.name));
                }
            }
        }
    }

    /// Gives each heavy op at an end of a piece the pair of a quantize and a dequantize that it has there in the model.
    ///
    /// On x86, ONNX Runtime runs such an op in integers only once it has made its signed bytes unsigned, and it does that
    /// only for a pair within one graph. So the tensor is dequantized and quantized once more, which changes no number.
    pub fn complete_pairs(&mut self, graph: &mut Graph, piece: &Piece) {
        let module = self.module;
        let heavy: HashSet<Text> = piece.heavy_ops.iter().map(|&op| module.value_name(module[op].result())).collect();
        for end in &piece.inputs {
            if self.is_paired(end) {
                self.complete_input(graph, &end.name, &heavy);
            }
        }
        for end in &piece.outputs {
            if self.is_paired(end) {
                self.complete_output(graph, &end.name, &heavy);
            }
        }
    }

    fn complete_input(&mut self, graph: &mut Graph, name: &str, heavy: &HashSet<Text>) {
        let kernels = graph.nodes.iter().filter(|node| is_heavy(node, heavy));
        let factors: HashSet<String> = kernels.flat_map(|node| node.inputs.iter().cloned()).collect();
        for mut node in std::mem::take(&mut graph.nodes) {
            if is_conversion(&node, "DequantizeLinear") && node.inputs[0] == name && factors.contains(&node.outputs[0])
            {
                let again = self.fresh(name, "paired");
                graph.nodes.extend(self.round_trip(&node, name, &again));
                node.inputs[0] = again;
            }
            graph.nodes.push(node);
        }
    }

    fn complete_output(&mut self, graph: &mut Graph, name: &str, heavy: &HashSet<Text>) {
        let maker = |name: &str| graph.nodes.iter().position(|node| node.outputs.iter().any(|output| output == name));
        let Some(position) = maker(name).filter(|&at| is_conversion(&graph.nodes[at], "QuantizeLinear")) else {
            return;
        };
        let before = |at: usize| maker(graph.nodes[at].inputs.first()?);
        let mut kernel = before(position);
        if let Some(at) = kernel.filter(|&at| matches!(graph.nodes[at].op_type.as_str(), "Relu" | "Clip")) {
            kernel = before(at);
        }
        if kernel.is_some_and(|at| is_heavy(&graph.nodes[at], heavy)) {
            let inner = self.fresh(name, "paired");
            let added = self.round_trip(&graph.nodes[position], &inner, name);
            graph.nodes[position].outputs[0] = inner;
            graph.nodes.splice(position + 1..position + 1, added);
        }
    }

    /// A dequantize and a quantize. The sum of one tensor between them keeps the runtime from dropping the two.
    fn round_trip(&mut self, like: &Node, input: &str, output: &str) -> [Node; 3] {
        let floats = self.fresh(input, "floats");
        let kept = self.fresh(input, "kept");
        [
            conversion("DequantizeLinear", like, input, &floats),
            node("Sum", &[&floats], &kept),
            conversion("QuantizeLinear", like, &kept, output),
        ]
    }
}

/// With one scale and one zero point for the whole tensor.
fn is_quantized_to_signed_bytes(module: &Module, end: &End) -> bool {
    let Some(maker) = module.defining_op(end.value).map(|op| &module[op]) else { return false };
    let has_one_scale = maker.operands.get(1).is_some_and(|&scale| module[scale].ty.elements() == Some(1.0));
    let is_signed = end.ty.quantized().map(Quantized::storage) == Some(Scalar::I8);
    end.part == Part::Whole && onnx::is(maker, "QuantizeLinear") && has_one_scale && is_signed
}

fn is_conversion(node: &Node, op_type: &str) -> bool {
    let has_zero_point = node.inputs.len() == 3 && !node.inputs[2].is_empty();
    node.op_type == op_type && is_standard(&node.domain) && has_zero_point && node.outputs.len() == 1
}

/// `heavy` has the name of each such op's result.
fn is_heavy(node: &Node, heavy: &HashSet<Text>) -> bool {
    node.outputs.first().is_some_and(|output| heavy.contains(output.as_str()))
}

/// The list `[-1]`, as a node, since old files must list every initializer as an input.
fn minus_one(name: &str) -> Node {
    let element = onnx::element_code(&Type::from(Scalar::I64)).expect("ONNX has such a type");
    let raw = Some((-1_i64).to_le_bytes().to_vec().into());
    let tensor = Some(Tensor { sizes: vec![1], element, raw, ..Tensor::default() }.encode_to_vec().into());
    let value = Attribute { name: "value".into(), sort: TENSOR, tensor, ..Attribute::default() };
    Node { attributes: vec![value], ..node("Constant", &[], name) }
}

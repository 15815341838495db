//! Inlines a model's local functions, so that their nodes can be placed and written like any others.

use foldhash::HashMap;

use super::proto::{self, Attribute, Function, Graph, Model, Node, Tensor};
use crate::source::{Diagnostic, Fallible};

const MAX_DEPTH: usize = 32;
/// Functions can make a small file stand for a huge graph.
const MAX_INLINED_NODES: usize = 1_000_000;

pub fn inline(model: &mut Model) -> Fallible<()> {
    let functions = std::mem::take(&mut model.functions);
    for opset in functions.iter().flat_map(|function| &function.opsets) {
        if model.opsets.iter().all(|known| known.domain != opset.domain) {
            model.opsets.push(opset.clone());
        }
    }
    let by_name = functions.iter().map(|each| ([&*each.domain, &each.name, &each.overload], each)).collect();
    let mut inliner = Inliner { functions: by_name, calls: 0, nodes: 0 };
    model.graph.iter_mut().filter(|_| !functions.is_empty()).try_for_each(|graph| inliner.nodes(&mut graph.nodes, 0))
}

struct Inliner<'a> {
    functions: HashMap<[&'a str; 3], &'a Function>,
    calls: usize,
    nodes: usize,
}

impl Inliner<'_> {
    fn nodes(&mut self, nodes: &mut Vec<Node>, depth: usize) -> Fallible<()> {
        for mut node in std::mem::take(nodes) {
            self.nodes += 1;
            if depth > MAX_DEPTH || self.nodes > MAX_INLINED_NODES {
                return Err(Diagnostic::new(format!(
                    "`{}` is in a function that calls itself, or is over the limit of {MAX_DEPTH} levels or {MAX_INLINED_NODES} nodes",
                    node.op_type
                )));
            }
            let Some(function) = self.functions.get(&[&*node.domain, &node.op_type, &node.overload]).copied() else {
                node.graphs_mut().try_for_each(|graph| self.nodes(&mut graph.nodes, depth + 1))?;
                nodes.push(node);
                continue;
            };
            self.calls += 1;
            let mut body = function.nodes.clone();
            Call::new(function, &node, self.calls).adapt(&mut body)?;
            self.nodes(&mut body, depth + 1)?;
            nodes.append(&mut body);
        }
        Ok(())
    }
}

/// What one call makes of its function's names and attributes.
struct Call<'a> {
    name: String,
    number: usize,
    tensors: HashMap<&'a str, &'a str>,
    attributes: HashMap<&'a str, &'a Attribute>,
}

impl<'a> Call<'a> {
    fn new(function: &'a Function, node: &'a Node, number: usize) -> Self {
        // Optional inputs may be left off the end.
        let passed = node.inputs.iter().map(String::as_str).chain(std::iter::repeat(""));
        let outputs = function.outputs.iter().zip(&node.outputs).filter(|(_, actual)| !actual.is_empty());
        let outputs = outputs.map(|(formal, actual)| (&**formal, &**actual));
        Self {
            name: if node.name.is_empty() { format!("{}_{number}", node.op_type) } else { node.name.clone() },
            number,
            tensors: function.inputs.iter().map(String::as_str).zip(passed).chain(outputs).collect(),
            attributes: function.defaults.iter().chain(&node.attributes).map(|each| (&*each.name, each)).collect(),
        }
    }

    fn rename(&self, tensor: &mut String) {
        *tensor = match self.tensors.get(tensor.as_str()) {
            Some(&actual) => actual.into(),
            None if tensor.is_empty() => return,
            None => format!("{tensor}__{}", self.number),
        }
    }

    fn adapt(&self, nodes: &mut [Node]) -> Fallible<()> {
        for (index, node) in nodes.iter_mut().enumerate() {
            let own = if node.name.is_empty() { format!("{}_{index}", node.op_type) } else { node.name.clone() };
            node.name = format!("{}/{own}", self.name);
            node.inputs.iter_mut().chain(&mut node.outputs).for_each(|tensor| self.rename(tensor));
            node.graphs_mut().try_for_each(|graph| self.adapt_graph(graph))?;
            let resolved = |attribute: Attribute| match attribute.reference.as_str() {
                "" => Some(attribute),
                name => self.attributes.get(name).map(|&given| Attribute { name: attribute.name, ..given.clone() }),
            };
            node.attributes = std::mem::take(&mut node.attributes).into_iter().filter_map(resolved).collect();
        }
        Ok(())
    }

    fn adapt_graph(&self, graph: &mut Graph) -> Fallible<()> {
        let infos = graph.inputs.iter_mut().chain(&mut graph.outputs).chain(&mut graph.value_infos);
        infos.for_each(|info| self.rename(&mut info.name));
        let sparse = graph.sparse_initializers.iter_mut().map(|sparse| &mut sparse.values);
        for tensor in graph.initializers.iter_mut().chain(sparse) {
            let mut name = proto::decode::<Tensor>(tensor)?.name;
            self.rename(&mut name);
            // Of a field that is written twice, the later value holds.
            *tensor =
                [&tensor[..], &prost::Message::encode_to_vec(&Tensor { name, ..Tensor::default() })].concat().into();
        }
        self.adapt(&mut graph.nodes)
    }
}

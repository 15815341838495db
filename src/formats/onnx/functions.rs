//! Inlines a model's local functions, so that their nodes can be placed and written like any others.

use foldhash::{HashMap, HashSet};
use opplace_graph::source::{Diagnostic, Fallible};
use prost::Message;

use super::proto::{self, Attribute, Function, Graph, Model, Node, Tensor};

const MAX_DEPTH: usize = 32;
/// Functions can make a small file stand for a huge graph.
const MAX_INLINED_NODES: usize = 1_000_000;
/// It can also stand for a few huge nodes, or huge names. This is roughly the memory that the copies may take.
const MAX_ADDED_BYTES: usize = 1 << 30;

pub fn inline(model: &mut Model) -> Fallible<()> {
    let functions = std::mem::take(&mut model.functions);
    if functions.is_empty() {
        return Ok(());
    }
    let Some(graph) = &mut model.graph else { return Ok(()) };
    let mut domains: HashSet<String> = model.opsets.iter().map(|opset| opset.domain.clone()).collect();
    for opset in functions.iter().flat_map(|function| &function.opsets) {
        if domains.insert(opset.domain.clone()) {
            model.opsets.push(opset.clone());
        }
    }
    let mut taken = Taken::default();
    taken.add(graph)?;
    let room = Room(MAX_ADDED_BYTES + functions.iter().map(Message::encoded_len).sum::<usize>());
    let by_name = functions
        .iter()
        .map(|each| (FunctionName { domain: &each.domain, name: &each.name, overload: &each.overload }, each))
        .collect();
    Inliner { functions: by_name, taken, room, calls: 0, nodes: 0 }.graph(graph, 0)
}

/// The names of a graph's inputs and weights.
fn given_tensors(graph: &mut Graph) -> Fallible<Vec<String>> {
    let mut names: Vec<String> =
        graph.weights_mut().map(|tensor| Ok(proto::decode::<Tensor>(tensor)?.name)).collect::<Fallible<_>>()?;
    names.extend(graph.inputs.iter().map(|input| input.name.clone()));
    Ok(names)
}

/// What new names must avoid. A model that was inlined in part before has names like those that calls make.
#[derive(Default)]
struct Taken {
    nodes: HashSet<String>,
    /// The numbers that end the names of tensors, as in `t__3`.
    calls: HashSet<usize>,
}

impl Taken {
    fn add(&mut self, graph: &mut Graph) -> Fallible<()> {
        let given = given_tensors(graph)?;
        let tensors = given.iter().chain(graph.nodes.iter().flat_map(|node| &node.outputs));
        self.calls.extend(tensors.filter_map(|name| name.rsplit_once("__")?.1.parse::<usize>().ok()));
        self.nodes.extend(graph.nodes.iter().map(|node| node.name.clone()));
        for inner in graph.nodes.iter_mut().flat_map(Node::graphs_mut) {
            self.add(inner)?;
        }
        Ok(())
    }
}

/// How many more bytes may be copied.
struct Room(usize);

impl Room {
    fn take(&mut self, bytes: usize) -> Fallible<()> {
        let over = || format!("inlining the functions would add over the limit of {} GiB", MAX_ADDED_BYTES >> 30);
        self.0 = self.0.checked_sub(bytes).ok_or_else(|| Diagnostic::new(over()))?;
        Ok(())
    }
}

/// Roughly what nodes take in memory beyond their bytes in a file, which can be a hundred times as much.
fn overhead(nodes: &[Node]) -> usize {
    let own = |node: &Node| {
        let lists = size_of_val(&node.inputs[..]) + size_of_val(&node.outputs[..]) + size_of_val(&node.attributes[..]);
        lists + node.attributes.iter().map(overhead_within).sum::<usize>()
    };
    size_of_val(nodes) + nodes.iter().map(own).sum::<usize>()
}

fn overhead_within(attribute: &Attribute) -> usize {
    attribute.graph.iter().chain(&attribute.graphs).map(|graph| overhead(&graph.nodes)).sum()
}

/// All that a node must match to be a call of a function.
#[derive(PartialEq, Eq, Hash)]
struct FunctionName<'a> {
    domain: &'a str,
    name: &'a str,
    overload: &'a str,
}

struct Inliner<'a> {
    functions: HashMap<FunctionName<'a>, &'a Function>,
    taken: Taken,
    room: Room,
    /// The number of the latest call.
    calls: usize,
    /// How many nodes have been visited.
    nodes: usize,
}

impl Inliner<'_> {
    fn graph(&mut self, graph: &mut Graph, depth: usize) -> Fallible<()> {
        // A profile numbers unnamed nodes as they were before inlining, so their names are fixed first.
        let names = proto::node_names(&graph.nodes);
        for (mut node, name) in std::mem::take(&mut graph.nodes).into_iter().zip(names) {
            self.nodes += 1;
            if depth > MAX_DEPTH || self.nodes > MAX_INLINED_NODES {
                return Err(Diagnostic::new(format!(
                    "`{}` is in a function that calls itself, or is over the limit of {MAX_DEPTH} levels or \
                     {MAX_INLINED_NODES} nodes",
                    node.op_type
                )));
            }
            let callee = FunctionName { domain: &node.domain, name: &node.op_type, overload: &node.overload };
            let Some(function) = self.functions.get(&callee).copied() else {
                for inner in node.graphs_mut() {
                    self.graph(inner, depth + 1)?;
                }
                if !self.taken.nodes.contains(name.as_str()) {
                    node.name = name.to_string();
                }
                graph.nodes.push(node);
                continue;
            };
            self.calls += 1;
            while self.taken.calls.contains(&self.calls) {
                self.calls += 1;
            }
            let mut body = Call::new(function, &node, self.calls, &mut self.room).body(function)?;
            self.graph(&mut body, depth + 1)?;
            graph.nodes.append(&mut body.nodes);
            graph.value_infos.append(&mut body.value_infos);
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
    room: &'a mut Room,
}

impl<'a> Call<'a> {
    fn new(function: &'a Function, node: &'a Node, number: usize, room: &'a mut Room) -> Self {
        // Optional inputs may be left off the end.
        let passed = node.inputs.iter().map(String::as_str).chain(std::iter::repeat(""));
        let outputs = function.outputs.iter().zip(&node.outputs).filter(|(_, actual)| !actual.is_empty());
        let outputs = outputs.map(|(formal, actual)| (&**formal, &**actual));
        Self {
            name: if node.name.is_empty() { format!("{}_{number}", node.op_type) } else { node.name.clone() },
            number,
            tensors: function.inputs.iter().map(String::as_str).zip(passed).chain(outputs).collect(),
            attributes: function.defaults.iter().chain(&node.attributes).map(|each| (&*each.name, each)).collect(),
            room,
        }
    }

    /// A renamed copy of the function's nodes. It keeps the types of inner tensors, but not those of the function's
    /// inputs and outputs, which are the caller's to state.
    fn body(mut self, function: &Function) -> Fallible<Graph> {
        self.room.take(function.encoded_len() + overhead(&function.nodes))?;
        let mut made: HashSet<&String> = function.nodes.iter().flat_map(|node| &node.outputs).collect();
        let mut body = Graph { nodes: function.nodes.clone(), ..Graph::default() };
        for info in &function.value_infos {
            let is_first_of_made = made.remove(&info.name);
            if is_first_of_made && !self.tensors.contains_key(&*info.name) {
                body.value_infos.push(info.clone());
            }
        }
        self.adapt(&mut body)?;
        Ok(body)
    }

    fn rename(&mut self, tensor: &mut String) -> Fallible<()> {
        if let Some(&actual) = self.tensors.get(tensor.as_str()) {
            self.room.take(actual.len())?;
            *tensor = actual.into();
        } else if !tensor.is_empty() {
            *tensor = format!("{tensor}__{}", self.number);
        }
        Ok(())
    }

    /// Gives a graph of the function the names and the attributes of this call.
    fn adapt(&mut self, graph: &mut Graph) -> Fallible<()> {
        // An inner graph's own inputs and weights may have the names of the function's, and then hide them.
        let hidden: Vec<_> =
            given_tensors(graph)?.iter().filter_map(|name| self.tensors.remove_entry(name.as_str())).collect();
        for info in graph.inputs.iter_mut().chain(&mut graph.outputs).chain(&mut graph.value_infos) {
            self.rename(&mut info.name)?;
        }
        for tensor in graph.weights_mut() {
            let mut name = proto::decode::<Tensor>(tensor)?.name;
            self.rename(&mut name)?;
            // Of a field that is written twice the later value holds, so appending the name renames the tensor.
            *tensor = [&tensor[..], &Tensor { name, ..Tensor::default() }.encode_to_vec()].concat().into();
        }
        for (index, node) in graph.nodes.iter_mut().enumerate() {
            let own = if node.name.is_empty() { format!("{}_{index}", node.op_type) } else { node.name.clone() };
            self.room.take(self.name.len())?;
            node.name = format!("{}/{own}", self.name);
            for tensor in node.inputs.iter_mut().chain(&mut node.outputs) {
                self.rename(tensor)?;
            }
            for inner in node.graphs_mut() {
                self.adapt(inner)?;
            }
            node.attributes.retain(|each| each.reference.is_empty() || self.attributes.contains_key(&*each.reference));
            for attribute in node.attributes.iter_mut().filter(|each| !each.reference.is_empty()) {
                let given = self.attributes[&*attribute.reference];
                self.room.take(given.encoded_len() + overhead_within(given))?;
                *attribute = Attribute { name: std::mem::take(&mut attribute.name), ..given.clone() };
            }
        }
        self.tensors.extend(hidden);
        Ok(())
    }
}

//! Reads a graph into a block, and those of its nodes into regions.

use foldhash::HashMap;
use opplace_graph::dialects::onnx;
use opplace_graph::ir::{
    Attribute, BlockId, Dense, Location, Module, Op, OpId, RETURN, Type, TypeKind, ValueId, dependency_order,
};
use opplace_graph::ops::Hints;
use opplace_graph::source::{Diagnostic, Fallible, Position, Text};
use smallvec::smallvec;

use super::proto::{self, Graph, Node};
use super::{ModelFile, attributes, tensors};

pub fn import(model: &ModelFile) -> Fallible<(Module, Hints)> {
    let module = Module::new(model.file.clone());
    let mut importer = Importer {
        model,
        module,
        hints: Hints::default(),
        scopes: Vec::new(),
        graphs: 0,
        opset: model.proto.opset().unwrap_or(i64::MAX),
        unknown: onnx::unknown_tensor(),
    };
    let block = importer.graph(model.graph(), RETURN)?;
    let Importer { mut module, hints, .. } = importer;
    let function = module.add_function("main".into(), block, Location::default());
    let top = module.body();
    module[top].ops.push(function);
    Ok((module, hints))
}

struct Importer<'a> {
    model: &'a ModelFile,
    module: Module,
    hints: Hints,
    /// The tensors of each graph that is being read. The empty name is an operand that is left out.
    scopes: Vec<HashMap<Text, ValueId>>,
    /// How many graphs have been started, which numbers them.
    graphs: u32,
    opset: i64,
    unknown: Type,
}

impl Importer<'_> {
    /// Every tensor is defined before any is looked up, since runtimes take nodes in any order.
    fn graph(&mut self, graph: &Graph, terminator: Text) -> Fallible<BlockId> {
        let block = self.module.add_block();
        let number = self.graphs;
        self.graphs += 1;
        self.scopes.push(HashMap::default());
        self.constants(graph, number, block)?;
        self.inputs(graph, block)?;
        let mut ops = Vec::new();
        for ((node, name), index) in graph.nodes.iter().zip(proto::node_names(&graph.nodes)).zip(0..) {
            let position = Position::Operator { graph: number, index };
            ops.push(
                self.node(node, name, position, block).map_err(|error| error.at(self.module.source.span(position)))?,
            );
        }
        for (node, op) in graph.nodes.iter().zip(ops) {
            self.connect(node, op).map_err(|error| error.at(self.module.span(op)))?;
        }
        for info in graph.value_infos.iter().chain(&graph.outputs) {
            let own = self.scopes[self.scopes.len() - 1].get(info.name.as_str()).copied();
            // A hint that makes no sense, such as the size that a slice to `INT64_MAX` leaves, is no fault.
            if let Some(value) = own
                && self.module[value].ty == self.unknown
                && let Ok(Some(stored)) = tensors::stored(info)
            {
                self.hints.stored.insert(value, stored);
            }
        }
        let outputs = graph.outputs.iter().map(|output| self.value(&output.name)).collect::<Fallible<Vec<_>>>()?;
        self.module.append(block, Op::new(terminator, outputs), []);
        self.scopes.pop();
        dependency_order(&mut self.module, block)?;
        Ok(block)
    }

    fn constants(&mut self, graph: &Graph, number: u32, block: BlockId) -> Fallible<()> {
        let dense = graph.initializers.iter().map(|tensor| tensors::dense(tensor, &self.model.folder));
        let all = dense.chain(graph.sparse_initializers.iter().map(tensors::sparse)).collect::<Fallible<Vec<_>>>()?;
        for ((name, value), index) in all.into_iter().zip(0..) {
            self.constant(name, value, Position::Tensor { graph: number, index }, block)?;
        }
        if graph.nodes.iter().flat_map(|node| &node.inputs).any(String::is_empty) {
            let op = self.module.append(block, Op::new(onnx::NO_VALUE, []), [TypeKind::None.into()]);
            let value = self.module[op].result();
            self.scope().insert(Text::new(), value);
        }
        Ok(())
    }

    fn constant(&mut self, name: Text, value: Dense, position: Position, block: BlockId) -> Fallible<OpId> {
        let ty = value.ty.clone();
        let location = Location { name: Some(name.clone()), position };
        let op = self.module.append(
            block,
            Op::new(onnx::CONSTANT, []).with_property("value", value.into()).located(location),
            [ty],
        );
        self.define(name, self.module[op].result())?;
        Ok(op)
    }

    /// An input that has an initializer is a weight.
    fn inputs(&mut self, graph: &Graph, block: BlockId) -> Fallible<()> {
        for input in &graph.inputs {
            let known = self.scope().get(input.name.as_str()).copied();
            if known.is_some_and(|value| self.module.defining_op(value).is_some()) {
                continue;
            }
            let stored = tensors::stored(input)?;
            // Only the outermost graph's inputs take their types from the file. A body's get them from their op.
            let ty = match &stored {
                _ if self.scopes.len() > 1 => self.unknown.clone(),
                Some(stored) => stored.ty.clone(),
                None => return Err(Diagnostic::new(format!("the input `{}` has no type", input.name))),
            };
            let argument = self.module.add_argument(block, ty, None);
            self.define(input.name.as_str().into(), argument)?;
            if let Some(stored) = stored {
                self.hints.stored.insert(argument, stored);
            }
        }
        Ok(())
    }

    /// Adds a node's op and defines its results. Its operands and regions come later, from [`Self::connect`].
    fn node(&mut self, node: &Node, name: Text, position: Position, block: BlockId) -> Fallible<OpId> {
        let kind = if proto::is_standard(&node.domain) {
            arcstr::format!("onnx.{}", node.op_type)
        } else {
            arcstr::format!("onnx.{}.{}", node.domain, node.op_type)
        };
        if kind == onnx::CONSTANT {
            let value = attributes::constant(node, &self.model.folder)?;
            return self.constant(node.outputs[0].as_str().into(), value, position, block);
        } else if node.op_type.is_empty() || kind == onnx::YIELD || kind == onnx::NO_VALUE {
            return Err(Diagnostic::new(format!("ONNX has no op `{}`", node.op_type)));
        }
        let mut op = Op::new(kind, []).located(Location { name: Some(name), position });
        // Properties are kept sorted, so adding them in any other order would take quadratic time.
        let mut sorted: Vec<&proto::Attribute> = node.attributes.iter().collect();
        sorted.sort_by_key(|attribute| &attribute.name);
        for attribute in sorted {
            if let Some(value) = attributes::read(attribute, &self.model.folder)? {
                op.properties.set(attribute.name.as_str().into(), value);
            }
        }
        let types =
            node.outputs.iter().map(|name| if name.is_empty() { TypeKind::None.into() } else { self.unknown.clone() });
        let op = self.module.append(block, op, types);
        for (name, value) in node.outputs.iter().zip(self.module[op].results()) {
            if !name.is_empty() {
                self.define(name.as_str().into(), value)?;
            }
        }
        Ok(op)
    }

    /// Gives an op its operands and its regions.
    fn connect(&mut self, node: &Node, op: OpId) -> Fallible<()> {
        if self.module[op].kind != onnx::CONSTANT {
            self.module[op].operands = node.inputs.iter().map(|name| self.value(name)).collect::<Fallible<_>>()?;
        }
        modernize(&mut self.module[op], self.opset);
        // An `If` may list its branches in either order, and its op has the one for true first.
        let mut holders: Vec<&proto::Attribute> = node.attributes.iter().collect();
        holders.sort_by_key(|attribute| attribute.name == "else_branch");
        let graphs = holders.into_iter().flat_map(|attribute| attribute.graph.iter().chain(&attribute.graphs));
        self.module[op].regions =
            graphs.map(|graph| Ok(smallvec![self.graph(graph, onnx::YIELD)?])).collect::<Fallible<_>>()?;
        Ok(())
    }

    fn scope(&mut self) -> &mut HashMap<Text, ValueId> {
        self.scopes.last_mut().expect("a graph is being read")
    }

    fn define(&mut self, name: Text, value: ValueId) -> Fallible<()> {
        self.module[value].name = Some(name.clone());
        match self.scope().insert(name.clone(), value) {
            None if !name.is_empty() => Ok(()),
            None => Err(Diagnostic::new("an input or a constant has no name")),
            Some(_) => Err(Diagnostic::new(format!("the tensor `{name}` is defined twice"))),
        }
    }

    fn value(&self, name: &str) -> Fallible<ValueId> {
        let found = self.scopes.iter().rev().find_map(|scope| scope.get(name).copied());
        found.ok_or_else(|| Diagnostic::new(format!("the tensor `{name}` is read, but nothing defines it")))
    }
}

/// Spells out on an op what an older opset made it mean, since the module records no opset.
fn modernize(op: &mut Op, opset: i64) {
    match op.kind.as_str() {
        "onnx.DFT" if opset < 20 && !op.has("axis") => op.properties.set("axis".into(), Attribute::i64(1)),
        "onnx.Dropout" if opset < 10 => op.properties.set(onnx::FLOAT_MASK, Attribute::Unit),
        // The lengths go last, so that the other operands line up with the body's arguments.
        "onnx.Scan" if opset < 9 && !op.operands.is_empty() => op.operands.rotate_left(1),
        _ => {}
    }
}

//! Reads a scenario's graph into a function.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use opplace_arena::Id;
use opplace_graph::ir::{
    BlockId, Dense, DenseData, Location, Module, Op, OpId, RETURN, Scalar, Type, TypeKind, ValueId, dependency_order,
};
use opplace_graph::mlir::TypeParser;
use opplace_graph::source::{Diagnostic, Diagnostics, Fallible, SourceFile, Text, did_you_mean, plural};

use super::CostKeys;
use crate::cost::Dimension;
use crate::formats::document::Node;

pub fn read(node: Node, file: &Arc<SourceFile>, faults: &mut Diagnostics) -> (Module, CostKeys) {
    let mut reader = Reader {
        module: Module::new(Arc::clone(file)),

        names: HashMap::default(),
        sorted_names: OnceCell::new(),
        types: HashMap::default(),
        type_parser: TypeParser::new(),
        texts: HashSet::default(),
        cost_keys: CostKeys::default(),
        references: Vec::new(),
        blocks: Vec::new(),
        has_duplicates: false,
        faults,
    };
    let [ops, inputs, outputs, constants] = node.fields(["ops", "inputs", "outputs", "constants"], reader.faults);
    let ops = reader.faults.keep(node.required(ops.or(node.get("ops")), "ops"));
    let block = reader.block(node, Sections { inputs, constants, ops, outputs }, RETURN, None);
    reader.resolve();
    let Reader { mut module, blocks, faults, has_duplicates, cost_keys, .. } = reader;
    // A name that is used twice can make a cycle that nobody wrote.
    for (block, _) in blocks.into_iter().rev().filter(|_| !has_duplicates) {
        faults.keep(dependency_order(&mut module, block));
    }
    let function = module.add_function("main".into(), block, Location { name: None, position: node.position() });
    let body = module.body();
    module[body].ops.push(function);
    (module, cost_keys)
}

pub struct Reader<'a, 'r> {
    pub module: Module,

    names: HashMap<Cow<'a, str>, Definition<'a>>,
    /// For suggestions, which must not depend on the hash.
    sorted_names: OnceCell<BTreeSet<Cow<'a, str>>>,
    types: HashMap<&'a str, Type>,
    type_parser: TypeParser<'a>,
    texts: HashSet<Text>,
    pub cost_keys: CostKeys,
    /// Ops come in any order, so their inputs are looked up once all are read.
    references: Vec<(OpId, Node<'a>, usize)>,
    /// Each block, and the one around it. Outer ones come first.
    blocks: Vec<(BlockId, Option<usize>)>,
    has_duplicates: bool,
    pub faults: &'r mut Diagnostics,
}

/// The lists that make up the graph or a body.
#[derive(Default)]
pub struct Sections<'a> {
    pub inputs: Option<Node<'a>>,
    pub constants: Option<Node<'a>>,
    pub ops: Option<Node<'a>>,
    pub outputs: Option<Node<'a>>,
}

#[derive(Clone, Copy)]
struct Definition<'a> {
    node: Node<'a>,
    first: ValueId,
    count: u32,
    /// By its place in `blocks`.
    scope: u32,
}

impl<'a> Reader<'a, '_> {
    /// Reads a block that lies within the scope `outer`.
    pub fn block(&mut self, node: Node<'a>, sections: Sections<'a>, terminator: Text, outer: Option<usize>) -> BlockId {
        let block = self.module.add_block();
        let scope = self.blocks.len();
        self.blocks.push((block, outer));
        let mut items =
            |list: Option<Node<'a>>| list.and_then(|list| self.faults.keep(list.list())).into_iter().flatten();
        let inputs = items(sections.inputs);
        let constants = items(sections.constants);
        let ops = items(sections.ops);
        let count = ops.clone().count();
        // Splitting adds up to as many again, and growing a large arena means copying it.
        self.module.reserve(if outer.is_none() { 3 * count / 2 } else { count });
        self.references.reserve(count);
        self.names.reserve(count + 16);
        self.types.reserve(count.min(10_000));
        for input in inputs {
            self.input(input, block, scope);
        }
        for constant in constants {
            self.constant(constant, block, scope);
        }
        for op in ops {
            self.op(op, block, scope);
        }
        let end = Op::new(terminator, [])
            .located(Location { name: None, position: sections.outputs.unwrap_or(node).position() });
        let end = self.module.append(block, end, []);
        self.refer(end, sections.outputs, scope);
        block
    }

    fn input(&mut self, node: Node<'a>, block: BlockId, scope: usize) {
        let [name, ty] = node.fields(["name", "type"], self.faults);
        let ty = self.ty(node.required(ty, "type"));
        let Some((name, name_node)) = self.name(node, name) else { return };
        let value = self.module.add_argument(block, ty, Some(name.as_ref().into()));
        self.define(name, name_node, [value].into_iter(), scope);
    }

    fn constant(&mut self, node: Node<'a>, block: BlockId, scope: usize) {
        let [name, ty, size] = node.fields(["name", "type", "weights"], self.faults);
        let ty = match size.filter(|_| ty.is_none()) {
            Some(size) => {
                let shape = [self.faults.keep(size.quantity(Dimension::BYTES)).unwrap_or(0.0).ceil() as i64];
                self.faults.keep(size.locate(Type::check_shape(&shape)));
                Type::tensor(&shape, Scalar::I8)
            }
            None => self.ty(node.required(ty, "type")),
        };
        if size.is_some() && node.get("type").is_some()
            || !ty.is_tensor() && self.faults.is_empty()
            || ty.static_shape().is_none()
        {
            self.faults.push(node.error("a constant needs either `weights`, or a tensor `type` with a static shape"));
        }
        let Some((name, name_node)) = self.name(node, name) else { return };
        let value = Dense { ty: ty.clone(), data: DenseData::ELIDED };
        let location = Location { name: Some(name.as_ref().into()), position: node.position() };
        let op = Op::new("opplace.constant".into(), []).with_property("value", value.into()).located(location);
        let op = self.module.append(block, op, [ty]);
        self.define(name, name_node, self.module[op].results(), scope);
    }

    pub fn name(&mut self, owner: Node<'a>, name: Option<Node<'a>>) -> Option<(Cow<'a, str>, Node<'a>)> {
        let node = self.faults.keep(owner.required(name, "name"))?;
        let name = node
            .text()
            .and_then(|name| if name.is_empty() { Err(node.error("a name cannot be empty")) } else { Ok(name) });
        Some((self.faults.keep(name)?, node))
    }

    pub fn define(
        &mut self,
        name: Cow<'a, str>,
        node: Node<'a>,
        mut values: impl ExactSizeIterator<Item = ValueId>,
        scope: usize,
    ) {
        let definition = Definition {
            node,
            count: values.len() as u32,
            first: values.next().unwrap_or_default(),
            scope: scope as u32,
        };
        if let Some(earlier) = self.names.insert(name.clone(), definition) {
            self.has_duplicates = true;
            self.faults.push(
                node.error(format!("duplicate name `{name}`")).note(Some(earlier.node.span()), "it is first used here"),
            );
        }
    }

    /// After a fault this gives a stand-in, so that reading can go on.
    pub fn ty(&mut self, node: Fallible<Node<'a>>) -> Type {
        let ty = node.and_then(|node| {
            let Cow::Borrowed(text) = node.text()? else { return Err(node.expected("a type")) };
            if let Some(ty) = self.types.get(text) {
                return Ok(ty.clone());
            }
            let is_cut = || text.matches('<').count() > text.matches('>').count();
            let help = |error: Diagnostic| {
                error.maybe_help(is_cut().then(|| "in YAML, a type with a comma or `?` needs quotes".into()))
            };
            let ty = node.locate(self.type_parser.parse(text).map_err(help))?;
            self.types.insert(text, ty.clone());
            Ok(ty)
        });
        self.faults.keep(ty).unwrap_or_else(|| TypeKind::None.into())
    }

    pub fn intern(&mut self, text: &str) -> Text {
        self.texts.get(text).cloned().unwrap_or_else(|| {
            let text = Text::from(text);
            self.texts.insert(text.clone());
            text
        })
    }

    pub fn refer(&mut self, op: OpId, tensors: Option<Node<'a>>, scope: usize) {
        self.references.extend(tensors.map(|tensors| (op, tensors, scope)));
    }

    fn resolve(&mut self) {
        for (op, tensors, scope) in std::mem::take(&mut self.references) {
            for node in tensors.one_or_more() {
                match self.tensor(node, scope) {
                    Ok(value) => self.module[op].operands.push(value),
                    Err(error) => self.faults.push(error),
                }
                if self.faults.is_full() {
                    return;
                }
            }
        }
    }

    /// `NAME` is result 0 and `NAME:K` result K, unless something has that very name.
    fn tensor(&self, node: Node<'a>, scope: usize) -> Fallible<ValueId> {
        let text = node.text()?;
        let indexed =
            || text.rsplit_once(':').and_then(|(name, index)| Some((name, self.names.get(name)?, index.parse().ok()?)));
        let Some((name, definition, index)) = self.names.get(&text).map(|found| (&*text, found, 0u32)).or_else(indexed)
        else {
            let known = self.sorted_names.get_or_init(|| self.names.keys().cloned().collect());
            return Err(node.error(format!("unknown tensor `{text}`")).maybe_help(did_you_mean(&text, known)));
        };
        let mut around = std::iter::successors(Some(scope), |&inner| self.blocks[inner].1);
        if index >= definition.count {
            Err(node.error(format!(
                "unknown tensor `{text}`: `{name}` has {}",
                plural(definition.count as usize, "result")
            )))
        } else if !around.any(|scope| scope == definition.scope as usize) {
            Err(node
                .error(format!("`{name}` is inside a body, and cannot be read from outside it"))
                .help("list it in the body's `outputs`"))
        } else {
            Ok(ValueId::new(definition.first.index() + index as usize))
        }
    }
}

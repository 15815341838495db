//! Reads a scenario's graph into a function.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use opplace_arena::Id;
use opplace_graph::ir::{
    BlockId, Dense, DenseData, Location, Module, Op, OpId, RETURN, Scalar, Type, TypeKind, ValueId, dependency_order,
};
use opplace_graph::mlir::TypeParser;
use opplace_graph::source::{Diagnostic, Diagnostics, Fallible, Interner, SourceFile, Text, did_you_mean, plural};

use super::CostKeys;
use crate::cost::Dimension;
use crate::formats::document::Node;

/// How many distinct types there is room for at first. Most ops repeat one.
const EXPECTED_TYPES: usize = 10_000;
/// Room for the names of a block's inputs and constants, beside those of its ops.
const EXPECTED_OTHER_NAMES: usize = 16;

pub fn read(node: Node, file: &Arc<SourceFile>, faults: &mut Diagnostics) -> (Module, CostKeys) {
    let mut reader = Reader {
        module: Module::new(Arc::clone(file)),
        names: HashMap::default(),
        sorted_names: OnceCell::new(),
        types: HashMap::default(),
        type_parser: TypeParser::new(),
        texts: Interner::default(),
        cost_keys: CostKeys::default(),
        references: Vec::new(),
        scopes: Vec::new(),
        has_duplicates: false,
        faults,
    };
    let [ops, inputs, outputs, constants] = node.fields(["ops", "inputs", "outputs", "constants"], reader.faults);
    // `fields` drops a null, but `ops:` with nothing after it is an empty graph and no missing key.
    let ops = reader.faults.keep(node.required(ops.or(node.get("ops")), "ops"));
    let block = reader.block(node, Sections { inputs, constants, ops, outputs }, RETURN, None);
    reader.resolve();
    let Reader { mut module, scopes, faults, has_duplicates, cost_keys, .. } = reader;
    // A name that is used twice can make a cycle that nobody wrote.
    if !has_duplicates {
        for scope in scopes.iter().rev() {
            faults.keep(dependency_order(&mut module, scope.block));
        }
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
    pub texts: Interner,
    pub cost_keys: CostKeys,
    /// Ops come in any order, so their inputs are looked up once all are read.
    references: Vec<Reference<'a>>,
    /// Outer ones come first. Elsewhere a scope is known by its position here.
    scopes: Vec<Scope>,
    has_duplicates: bool,
    pub faults: &'r mut Diagnostics,
}

/// The graph, or one body.
struct Scope {
    block: BlockId,
    outer: Option<usize>,
}

/// The names of the tensors that an op reads.
struct Reference<'a> {
    op: OpId,
    tensors: Node<'a>,
    scope: usize,
}

/// The lists that make up the graph or a body.
#[derive(Default)]
pub struct Sections<'a> {
    pub inputs: Option<Node<'a>>,
    pub constants: Option<Node<'a>>,
    pub ops: Option<Node<'a>>,
    pub outputs: Option<Node<'a>>,
}

/// What a name stands for: `count` values in a row.
#[derive(Clone, Copy)]
struct Definition<'a> {
    node: Node<'a>,
    first: ValueId,
    count: u32,
    scope: u32,
}

impl<'a> Reader<'a, '_> {
    /// Reads a block that lies within the scope `outer`.
    pub fn block(&mut self, node: Node<'a>, sections: Sections<'a>, terminator: Text, outer: Option<usize>) -> BlockId {
        let block = self.module.add_block();
        let scope = self.scopes.len();
        self.scopes.push(Scope { block, outer });
        let mut items =
            |list: Option<Node<'a>>| list.and_then(|list| self.faults.keep(list.list())).into_iter().flatten();
        let inputs = items(sections.inputs);
        let constants = items(sections.constants);
        let ops = items(sections.ops);
        let count = ops.clone().count();
        self.module.reserve(count + EXPECTED_OTHER_NAMES);
        self.references.reserve(count);
        self.names.reserve(count + EXPECTED_OTHER_NAMES);
        self.types.reserve(count.min(EXPECTED_TYPES));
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
        let ty = match size {
            Some(size) if ty.is_none() => {
                let shape = [self.faults.keep(size.quantity(Dimension::BYTES)).unwrap_or(0.0).ceil() as i64];
                self.faults.keep(size.locate(Type::check_shape(&shape)));
                Type::tensor(&shape, Scalar::I8)
            }
            _ => self.ty(node.required(ty, "type")),
        };
        let has_both = size.is_some() && node.get("type").is_some();
        if has_both || ty.static_shape().is_none() || !ty.is_tensor() && self.faults.is_empty() {
            self.faults.push(node.error("a constant needs either `weights`, or a tensor `type` with a static shape"));
        }
        let Some((name, name_node)) = self.name(node, name) else { return };
        let value = Dense { ty: ty.clone(), data: DenseData::ELIDED };
        let location = Location { name: Some(name.as_ref().into()), position: node.position() };
        let op = Op::new("opplace.constant".into(), []).with_property("value", value.into()).located(location);
        let op = self.module.append(block, op, [ty]);
        self.define(name, name_node, self.module[op].results(), scope);
    }

    /// The text and the node of the `name` that `owner` must have. `None` after a fault.
    pub fn name(&mut self, owner: Node<'a>, name: Option<Node<'a>>) -> Option<(Cow<'a, str>, Node<'a>)> {
        let node = self.faults.keep(owner.required(name, "name"))?;
        let name = self.faults.keep(node.text())?;
        if name.is_empty() {
            self.faults.push(node.error("a name cannot be empty"));
            return None;
        }
        Some((name, node))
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
        let ty = node.and_then(|node| self.parse_type(node));
        self.faults.keep(ty).unwrap_or_else(|| TypeKind::None.into())
    }

    fn parse_type(&mut self, node: Node<'a>) -> Fallible<Type> {
        let Cow::Borrowed(text) = node.text()? else { return Err(node.expected("a type")) };
        if let Some(ty) = self.types.get(text) {
            return Ok(ty.clone());
        }
        let help = |error: Diagnostic| {
            let is_cut = text.matches('<').count() > text.matches('>').count();
            error.maybe_help(is_cut.then(|| "in YAML, a type with a comma or `?` needs quotes".into()))
        };
        let ty = node.locate(self.type_parser.parse(text).map_err(help))?;
        self.types.insert(text, ty.clone());
        Ok(ty)
    }

    /// Notes the tensors that an op reads, to be looked up later.
    pub fn refer(&mut self, op: OpId, tensors: Option<Node<'a>>, scope: usize) {
        if let Some(tensors) = tensors {
            self.references.push(Reference { op, tensors, scope });
        }
    }

    fn resolve(&mut self) {
        for Reference { op, tensors, scope } in std::mem::take(&mut self.references) {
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
        let mut around = std::iter::successors(Some(scope), |&inner| self.scopes[inner].outer);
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

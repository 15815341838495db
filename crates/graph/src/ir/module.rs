//! The arenas of ops, blocks and values.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use opplace_arena::{Id, IdVec, id, ids};
use smallvec::{SmallVec, smallvec};

use super::{Attribute, Dictionary, MODULE, Type, keys};
use crate::source::{Diagnostic, Position, SourceFile, Span, Text};

id!(
    /// An op of a [`Module`].
    OpId
);
id!(
    /// A block of a [`Module`].
    BlockId
);
id!(
    /// A value of a [`Module`].
    ValueId
);

/// The blocks of a region; the first is its entry.
pub type Region = SmallVec<[BlockId; 2]>;

/// What an op is called, and where it came from.
#[derive(Clone, Debug, Default)]
pub struct Location {
    /// Users refer to an op by this.
    pub name: Option<Text>,
    /// For a binary model, also the way back to the op's own table in the file.
    pub position: Position,
}

impl Location {
    /// For an op that is made beside this one.
    pub fn unnamed(&self) -> Self {
        Self { name: None, position: self.position }
    }
}

/// One operation. It gets its results when a [`Module`] takes it in.
#[derive(Clone, Debug, Default)]
pub struct Op {
    /// With its dialect: `tfl.conv_2d`.
    pub kind: Text,
    /// The values that it reads.
    pub operands: SmallVec<[ValueId; 4]>,
    /// The attributes that the op's kind defines.
    pub properties: Dictionary,
    /// All other attributes.
    pub attributes: Dictionary,
    /// The ops nested within it, such as a loop's body.
    pub regions: Box<[Region]>,
    /// The blocks to which a terminator may jump.
    pub successors: Box<[BlockId]>,
    /// Its name, and its place in the source.
    pub location: Location,
    first_result: ValueId,
    result_count: u32,
}

impl Op {
    /// An op with no attributes, regions or location.
    pub fn new(kind: Text, operands: impl IntoIterator<Item = ValueId>) -> Self {
        Self { kind, operands: operands.into_iter().collect(), ..Self::default() }
    }

    /// Sets an attribute that the op's kind defines.
    pub fn with_property(mut self, key: &str, value: Attribute) -> Self {
        self.properties.set(key.into(), value);
        self
    }

    /// Sets any other attribute.
    pub fn with_attribute(mut self, key: &str, value: Attribute) -> Self {
        self.attributes.set(key.into(), value);
        self
    }

    /// Gives the op one region for each block.
    pub fn with_blocks(mut self, blocks: impl IntoIterator<Item = BlockId>) -> Self {
        self.regions = blocks.into_iter().map(|block| smallvec![block]).collect();
        self
    }

    /// Gives the op its name and its place in the source.
    pub fn located(mut self, location: Location) -> Self {
        self.location = location;
        self
    }

    /// The values that the op defines.
    pub fn results(&self) -> impl DoubleEndedIterator<Item = ValueId> + ExactSizeIterator + Clone + use<> {
        ids(self.first_result.index()..self.first_result.index() + self.result_count as usize)
    }

    /// The first result of an op that is known to have one.
    #[inline]
    pub fn result(&self) -> ValueId {
        debug_assert!(self.result_count > 0);
        self.first_result
    }

    /// The blocks of all its regions, but not those nested deeper.
    pub fn blocks(&self) -> impl Iterator<Item = BlockId> + Clone {
        self.regions.iter().flatten().copied()
    }

    /// The block of an op that has just one.
    pub fn only_block(&self) -> Option<BlockId> {
        if let [region] = &self.regions[..]
            && let [block] = region[..]
        {
            Some(block)
        } else {
            None
        }
    }

    /// The part of the kind before its first dot.
    pub fn dialect(&self) -> &str {
        self.kind.split('.').next().unwrap_or_default()
    }

    /// A property or an attribute: MLIR text may put an op's own attributes in either place.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Attribute> {
        self.properties.get(key).or_else(|| self.attributes.get(key))
    }

    /// Changes an attribute wherever it stands.
    pub fn set(&mut self, key: Text, value: Attribute) {
        let home = if self.properties.get(&key).is_some() { &mut self.properties } else { &mut self.attributes };
        home.set(key, value);
    }

    /// Removes an attribute wherever it stands.
    pub fn remove(&mut self, key: &str) -> Option<Attribute> {
        self.properties.remove(key).or(self.attributes.remove(key))
    }

    /// The properties, and then the other attributes.
    pub fn all_attributes(&self) -> impl Iterator<Item = (&Text, &Attribute)> + Clone {
        self.properties.iter().chain(self.attributes.iter())
    }

    /// Whether there is a property or an attribute of this name.
    #[inline]
    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// An attribute that is an integer or a boolean.
    pub fn integer(&self, key: &str) -> Option<i64> {
        self.get(key)?.as_integer()
    }

    /// An attribute that is an integer or a float.
    #[inline]
    pub fn number(&self, key: &str) -> Option<f64> {
        self.get(key)?.as_number()
    }

    /// An attribute that is a string.
    #[inline]
    pub fn text(&self, key: &str) -> Option<&Text> {
        self.get(key)?.as_text()
    }

    /// A boolean attribute that is false when absent.
    pub fn flag(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.as_integer() != Some(0))
    }

    /// A string attribute. An empty one counts as absent.
    #[inline]
    pub fn stated(&self, key: &str) -> Option<&Text> {
        self.text(key).filter(|text| !text.is_empty())
    }

    /// The kind as the user wrote it, which rules match and reports show.
    #[inline]
    pub fn written_kind(&self) -> &Text {
        self.attributes.get(&keys::KIND).and_then(Attribute::as_text).unwrap_or(&self.kind)
    }

    /// The op's name, or its kind if it has none.
    #[inline]
    pub fn name(&self) -> &Text {
        self.location.name.as_ref().unwrap_or(&self.kind)
    }

    /// The op as messages refer to it.
    pub fn describe(&self) -> String {
        match &self.location.name {
            Some(name) => format!("`{name}` ({})", self.written_kind()),
            None => format!("`{}`", self.written_kind()),
        }
    }
}

/// A list of ops, and the values that it is given.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The values that whatever runs the block hands to it.
    pub arguments: Vec<ValueId>,
    /// In running order. In a function or a body, the last is the terminator.
    pub ops: Vec<OpId>,
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// It is a result of this op.
    Result(OpId),
    /// It is an argument of this block.
    Argument(BlockId),
}

/// A tensor, or anything else that an op can read.
#[derive(Clone, Debug)]
pub struct Value {
    /// Settling shapes may make it more exact.
    pub ty: Type,
    /// The tensor's name in the source, where it has one of its own.
    pub name: Option<Text>,
    /// What gives the value.
    pub definition: Definition,
}

/// A program. Ops that no block lists any more stay in the arena, so ids remain valid.
#[derive(Clone, Debug)]
pub struct Module {
    ops: IdVec<OpId, Op>,
    blocks: IdVec<BlockId, Block>,
    values: IdVec<ValueId, Value>,
    /// The `builtin.module` op that holds everything.
    pub root: OpId,
    /// The file that positions refer to.
    pub source: Arc<SourceFile>,
    /// MLIR's `{-# ... #-}` section, which holds the data of resource constants.
    pub trailer: Option<Text>,
}

impl Module {
    /// A program with no functions.
    pub fn new(source: Arc<SourceFile>) -> Self {
        let mut ops = IdVec::default();
        let mut blocks = IdVec::default();
        let root = ops.push(Op::new(MODULE, []).with_blocks([blocks.push(Block::default())]));
        Self { ops, blocks, values: IdVec::default(), root, source, trailer: None }
    }

    /// The block of the top-level ops.
    pub fn body(&self) -> BlockId {
        self[self.root].regions[0][0]
    }

    /// Makes room for about this many more ops.
    pub fn reserve(&mut self, ops: usize) {
        self.ops.reserve(ops);
        self.values.reserve(ops);
    }

    /// A copy with room for so many more ops and values. Growing a large arena later would copy it once more, and leave
    /// up to half of it unused.
    pub fn copy_with_room(&self, ops: usize, values: usize) -> Self {
        Self {
            ops: self.ops.copy_with_room(ops),
            blocks: self.blocks.clone(),
            values: self.values.copy_with_room(values),
            root: self.root,
            source: Arc::clone(&self.source),
            trailer: self.trailer.clone(),
        }
    }

    /// The id that the next op will get.
    pub fn next_op(&self) -> OpId {
        self.ops.next_id()
    }

    /// Creates an op without putting it in a block.
    pub fn add_op(&mut self, mut op: Op, result_types: impl IntoIterator<Item = Type>) -> OpId {
        let definition = Definition::Result(self.ops.next_id());
        op.first_result = self.values.next_id();
        for ty in result_types {
            self.values.push(Value { ty, name: None, definition });
        }
        op.result_count = (self.values.len() - op.first_result.index()) as u32;
        self.ops.push(op)
    }

    /// Creates an op at the end of a block.
    pub fn append(&mut self, block: BlockId, op: Op, result_types: impl IntoIterator<Item = Type>) -> OpId {
        let id = self.add_op(op, result_types);
        self.blocks[block].ops.push(id);
        id
    }

    /// A new block of these ops, which ends by handing back `returned`.
    pub fn block_of(
        &mut self,
        ops: Vec<OpId>,
        terminator: Text,
        returned: impl IntoIterator<Item = ValueId>,
    ) -> BlockId {
        let block = self.blocks.push(Block { arguments: Vec::new(), ops });
        self.append(block, Op::new(terminator, returned), []);
        block
    }

    /// Creates an empty block, without putting it in a region.
    pub fn add_block(&mut self) -> BlockId {
        self.blocks.push(Block::default())
    }

    /// Gives a block one more argument, at the end.
    pub fn add_argument(&mut self, block: BlockId, ty: Type, name: Option<Text>) -> ValueId {
        let value = self.values.push(Value { ty, name, definition: Definition::Argument(block) });
        self.blocks[block].arguments.push(value);
        value
    }

    /// How many values have been created, in use or not.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// A table with an entry for each op that exists now.
    pub fn per_op<T: Clone>(&self, value: T) -> IdVec<OpId, T> {
        IdVec::filled(value, self.ops.len())
    }

    /// A table with an entry for each value that exists now.
    pub fn per_value<T: Clone>(&self, value: T) -> IdVec<ValueId, T> {
        IdVec::filled(value, self.values.len())
    }

    /// The op that makes a value. An argument has none.
    #[inline]
    pub fn defining_op(&self, value: ValueId) -> Option<OpId> {
        match self[value].definition {
            Definition::Result(op) => Some(op),
            Definition::Argument(_) => None,
        }
    }

    /// The op that makes a value, if it is of this kind.
    pub fn made_by(&self, value: ValueId, kind: &str) -> Option<OpId> {
        self.defining_op(value).filter(|&op| self[op].kind == kind)
    }

    /// The type of each of these values.
    pub fn types_of(&self, values: &[ValueId]) -> Vec<Type> {
        values.iter().map(|&value| self[value].ty.clone()).collect()
    }

    /// The type of each of an op's operands.
    pub fn operand_types(&self, op: OpId) -> impl Iterator<Item = &Type> + Clone {
        self[op].operands.iter().map(|&value| &self[value].ty)
    }

    /// The type of each of an op's results.
    pub fn result_types(&self, op: OpId) -> impl Iterator<Item = &Type> + Clone {
        self[op].results().map(|value| &self[value].ty)
    }

    /// The types of an op's operands and results.
    pub fn types(&self, op: OpId) -> impl Iterator<Item = &Type> + Clone {
        self.operand_types(op).chain(self.result_types(op))
    }

    /// The ops of a function or a body, less its terminator.
    #[inline]
    pub fn inner_ops(&self, block: BlockId) -> &[OpId] {
        self[block].ops.split_last().map_or(&[], |(_, ops)| ops)
    }

    /// Puts other ops in the place of a block's [`Self::inner_ops`].
    pub fn set_inner_ops(&mut self, block: BlockId, ops: impl IntoIterator<Item = OpId>) {
        let end = self.inner_ops(block).len();
        self[block].ops.splice(..end, ops);
    }

    /// The op that ends a block that is known to have one.
    pub fn terminator(&self, block: BlockId) -> OpId {
        *self[block].ops.last().expect("the block has a terminator")
    }

    /// The values that a block's terminator hands on.
    #[inline]
    pub fn returned(&self, block: BlockId) -> &[ValueId] {
        self[block].ops.last().map_or(&[], |&terminator| &self[terminator].operands)
    }

    /// Where an op is in the source.
    pub fn span(&self, op: OpId) -> Span {
        self.source.span(self[op].location.position)
    }

    /// An error that points at an op.
    pub fn error(&self, op: OpId, message: impl Into<String>) -> Diagnostic {
        self.span(op).error(message)
    }
}

macro_rules! index_arena {
    ($($id:ty => $arena:ident: $item:ty),*) => {$(
        impl Index<$id> for Module {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$arena[id]
            }
        }

        impl IndexMut<$id> for Module {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$arena[id]
            }
        }
    )*};
}

index_arena!(OpId => ops: Op, BlockId => blocks: Block, ValueId => values: Value);

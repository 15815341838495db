//! Binds the names of values and blocks. A use may precede its definition, so some are bound late.

use foldhash::HashMap;
use opplace_arena::Id;

use super::parser::{Name, Parser};
use crate::ir::{BlockId, OpId, Type, ValueId};
use crate::source::Fallible;

/// `%name#index`, at an offset in the text.
#[derive(Clone, Copy)]
pub struct Use<'a> {
    pub name: &'a str,
    pub index: usize,
    pub offset: usize,
}

/// An operand whose value was not defined when it was read.
struct Pending<'a> {
    reference: Use<'a>,
    ty: Type,
    op: OpId,
    operand: usize,
}

/// The consecutive values that one name stands for.
#[derive(Clone, Copy)]
struct Group {
    first: ValueId,
    count: usize,
}

#[derive(Clone, Copy)]
struct Label {
    block: BlockId,
    /// The offset of its first use, for as long as it has no definition.
    undefined_use: Option<usize>,
}

/// The names of one region.
#[derive(Default)]
pub struct Scope<'a> {
    values: HashMap<&'a str, Group>,
    blocks: HashMap<&'a str, Label>,
    pending: Vec<Pending<'a>>,
    /// A function cannot see the values around it.
    isolated: bool,
}

impl<'a> Parser<'a> {
    pub fn open_scope(&mut self, isolated: bool) {
        self.scopes.push(Scope { isolated, ..Scope::default() });
    }

    pub fn close_scope(&mut self) -> Fallible<()> {
        let scope = self.scopes.pop().expect("a scope is open");
        let undefined = scope.blocks.iter().filter_map(|(name, label)| Some((label.undefined_use?, name))).min();
        if let Some((offset, label)) = undefined {
            return Err(self.scan.error_at(offset, format!("the block `{label}` is not defined")));
        }
        for pending in scope.pending {
            let Use { name, offset, .. } = pending.reference;
            match scope.values.get(name) {
                Some(&group) => self.bind(&pending, group)?,
                None if let Some(control) = self.control_of(&scope.values, name) => {
                    self.bind(&pending, Group { first: control, count: 1 })?
                }
                None if scope.isolated => return Err(self.scan.error_at(offset, format!("`{name}` is not defined"))),
                None => self.scope().pending.push(pending),
            }
        }
        Ok(())
    }

    /// In a `tfg.func`, `%x.ctl` is the argument after `%x`.
    fn control_of(&self, values: &HashMap<&str, Group>, name: &str) -> Option<ValueId> {
        if !self.is_in_tfg {
            return None;
        }
        let argument = values.get(name.strip_suffix(".ctl")?)?.first;
        let control = ValueId::new(argument.index() + 1);
        let is_argument = control.index() < self.module.value_count() && self.module.defining_op(control).is_none();
        is_argument.then_some(control)
    }

    fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("the file's own scope is open")
    }

    fn visible(&self, name: &str) -> Option<Group> {
        let outermost = self.scopes.iter().rposition(|scope| scope.isolated).unwrap_or(0);
        self.scopes[outermost..].iter().rev().find_map(|scope| scope.values.get(name).copied())
    }

    pub fn define(&mut self, name: Name<'a>, first: ValueId, count: usize) -> Fallible<()> {
        let Name { text: name, offset } = name;
        if self.visible(name).is_some() {
            return Err(self.scan.error_at(offset, format!("`{name}` is defined twice")));
        }
        self.scope().values.insert(name, Group { first, count });
        Ok(())
    }

    /// Gives an op its operands, now or when their region closes.
    pub fn use_values(&mut self, op: OpId, operands: impl Iterator<Item = (Use<'a>, Type)>) -> Fallible<()> {
        for (operand, (reference, ty)) in operands.enumerate() {
            self.module[op].operands.push(ValueId::default());
            let pending = Pending { reference, ty, op, operand };
            match self.visible(reference.name) {
                Some(group) => self.bind(&pending, group)?,
                None => self.scope().pending.push(pending),
            }
        }
        Ok(())
    }

    fn bind(&mut self, pending: &Pending, Group { first, count }: Group) -> Fallible<()> {
        let Use { name, index, offset } = pending.reference;
        if index >= count {
            return Err(self.scan.error_at(offset, format!("`{name}` has no result {index}")));
        }
        let value = ValueId::new(first.index() + index);
        let defined = &self.module[value].ty;
        if *defined != pending.ty {
            let message = format!("`{name}` is a `{defined}`, but is used as a `{}`", pending.ty);
            return Err(self.scan.error_at(offset, message));
        }
        self.module[pending.op].operands[pending.operand] = value;
        Ok(())
    }

    /// The block that the next label names.
    pub fn label(&mut self, is_definition: bool) -> Fallible<BlockId> {
        let offset = self.scan.start();
        let name = self.scan.name("^", "the label of a block")?;
        let mut label = match self.scope().blocks.get(name) {
            Some(&known) => known,
            None => Label { block: self.module.add_block(), undefined_use: Some(offset) },
        };
        if is_definition {
            if label.undefined_use.is_none() {
                return Err(self.scan.error_at(offset, format!("the block `{name}` is defined twice")));
            }
            label.undefined_use = None;
        }
        self.scope().blocks.insert(name, label);
        Ok(label.block)
    }
}

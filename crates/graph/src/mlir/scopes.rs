//! Binds the names of values and blocks. A use may precede its definition, so some are bound late.

use foldhash::HashMap;
use opplace_arena::Id;

use super::parser::Parser;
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

/// The names of one region.
#[derive(Default)]
pub struct Scope<'a> {
    /// Each name's first value and how many it stands for.
    values: HashMap<&'a str, (ValueId, usize)>,
    /// Each label's block, and the offset of its first use while it is undefined.
    blocks: HashMap<&'a str, (BlockId, Option<usize>)>,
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
        let undefined = scope.blocks.iter().filter_map(|(label, (_, offset))| Some(((*offset)?, label))).min();
        if let Some((offset, label)) = undefined {
            return Err(self.scan.error_at(offset, format!("the block `{label}` is not defined")));
        }
        for pending in scope.pending {
            let Use { name, offset, .. } = pending.reference;
            match scope.values.get(name) {
                Some(&group) => self.bind(&pending, group)?,
                None if let Some(control) = self.control_of(&scope.values, name) => {
                    self.bind(&pending, (control, 1))?
                }
                None if scope.isolated => return Err(self.scan.error_at(offset, format!("`{name}` is not defined"))),
                None => self.scope().pending.push(pending),
            }
        }
        Ok(())
    }

    /// In a `tfg.func`, `%x.ctl` is the argument after `%x`.
    fn control_of(&self, values: &HashMap<&str, (ValueId, usize)>, name: &str) -> Option<ValueId> {
        let &(argument, _) = values.get(name.strip_suffix(".ctl").filter(|_| self.is_in_tfg)?)?;
        let control = ValueId::new(argument.index() + 1);
        let is_argument = control.index() < self.module.value_count() && self.module.defining_op(control).is_none();
        is_argument.then_some(control)
    }

    fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("the file's own scope is open")
    }

    fn visible(&self, name: &str) -> Option<(ValueId, usize)> {
        let outermost = self.scopes.iter().rposition(|scope| scope.isolated).unwrap_or(0);
        self.scopes[outermost..].iter().rev().find_map(|scope| scope.values.get(name).copied())
    }

    pub fn define(&mut self, name: &'a str, offset: usize, first: ValueId, count: usize) -> Fallible<()> {
        if self.visible(name).is_some() {
            return Err(self.scan.error_at(offset, format!("`{name}` is defined twice")));
        }
        self.scope().values.insert(name, (first, count));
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

    fn bind(&mut self, pending: &Pending, (first, count): (ValueId, usize)) -> Fallible<()> {
        let Use { name, index, offset } = pending.reference;
        if index >= count {
            return Err(self.scan.error_at(offset, format!("`{name}` has no result {index}")));
        }
        let value = ValueId::new(first.index() + index);
        let defined = &self.module[value].ty;
        if *defined != pending.ty {
            return Err(self
                .scan
                .error_at(offset, format!("`{name}` is a `{defined}`, but is used as a `{}`", pending.ty)));
        }
        self.module[pending.op].operands[pending.operand] = value;
        Ok(())
    }

    /// The block that the next label names.
    pub fn label(&mut self, is_definition: bool) -> Fallible<BlockId> {
        let offset = self.scan.start();
        let label = self.scan.name("^", "the label of a block")?;
        let known = self.scope().blocks.get(label).copied();
        if is_definition && known.is_some_and(|(_, undefined)| undefined.is_none()) {
            return Err(self.scan.error_at(offset, format!("the block `{label}` is defined twice")));
        }
        let (block, undefined) = known.unwrap_or_else(|| (self.module.add_block(), Some(offset)));
        self.scope().blocks.insert(label, (block, undefined.filter(|_| !is_definition)));
        Ok(block)
    }
}

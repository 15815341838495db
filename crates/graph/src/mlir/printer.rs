//! Prints a module in the layout of MLIR's own printer.

use std::fmt::{self, Display, Write};

use foldhash::HashMap;
use opplace_arena::IdVec;
use smallvec::SmallVec;

use super::attributes::type_of;
use super::literals::{Literals, bare_or_quoted, quoted};
use super::properties::properties_of;
use super::value_names::{Group, ValueName, value_names};
use crate::dialects::{ShortForm, dialect_of};
use crate::ir::{
    Attribute, BlockId, Dense, FUNCTION, MODULE, Module, Op, OpId, RETURN, Region, Type, TypeKind, ValueId,
    comma_separated,
};
use crate::source::Text;

/// What to print, and how.
#[derive(Clone, Copy, Debug, Default)]
pub struct PrintOptions {
    /// Print the names of ops and inputs as locations.
    pub names: bool,
    /// Leave out the data of constants with more elements than this.
    pub elide_over: Option<usize>,
    /// Print every op in generic form.
    pub generic: bool,
}

impl PrintOptions {
    /// For a program that `verify` is to read. Large weights never affect a placement.
    pub fn placed(keep_weights: bool) -> Self {
        Self { names: true, elide_over: (!keep_weights).then_some(Dense::SMALL), generic: false }
    }
}

/// A program as MLIR text, which [`parse`](super::parse) reads back.
pub fn print(module: &Module, options: PrintOptions) -> String {
    let literals = Literals { elide_over: options.elide_over };
    let names = value_names(module, options.generic);
    let mut printer =
        Printer { module, options, literals, names, labels: HashMap::default(), out: String::new(), indent: 0 };
    printer.op(module.root, None).expect("writing to a string cannot fail");
    if let Some(trailer) = &module.trailer {
        printer.out += &format!("\n{trailer}\n");
    }
    printer.out
}

pub struct Printer<'a> {
    pub module: &'a Module,
    options: PrintOptions,
    pub literals: Literals,
    pub names: IdVec<ValueId, ValueName<'a>>,
    /// The place in its region of each block that is not the first.
    labels: HashMap<BlockId, usize>,
    pub out: String,
    pub indent: usize,
}

impl<'a> Printer<'a> {
    fn op(&mut self, id: OpId, parent: Option<&Op>) -> fmt::Result {
        let op = &self.module[id];
        write!(self.out, "{:1$}", "", self.indent)?;
        self.results(op)?;
        let prefix = if parent.is_some_and(|parent| parent.kind == FUNCTION) { "" } else { "func." };
        let is_plain = op.regions.is_empty() && op.successors.is_empty();
        let operands = op.operands.len();
        let results = op.results().len();
        let short_form = || dialect_of(&op.kind).short_form(&op.kind);
        if self.options.generic {
            self.generic_form(id)?;
        } else if op.kind == MODULE && operands == 0 && results == 0 {
            self.module_form(op)?;
        } else if op.kind == FUNCTION && operands == 0 && results == 0 {
            self.function_form(op)?;
        } else if is_plain && op.kind == RETURN && results == 0 {
            self.return_form(id, prefix)?;
        } else if is_plain && let Some(callee) = op.callee() {
            write!(self.out, "{prefix}call @{}({})", bare_or_quoted(callee), self.values(&op.operands))?;
            self.dictionary(" ", op.all_attributes().filter(|(key, _)| *key != "callee"))?;
            self.signature(id)?;
        } else if is_plain
            && operands == 0
            && results == 1
            && let Some(value) = self.constant_value(op)
        {
            self.out += &op.kind;
            self.dictionary(" ", op.all_attributes().filter(|(key, _)| *key != "value"))?;
            write!(self.out, " {}", self.literals.attribute(value))?;
        } else if is_plain && operands == 2 && results == 1 && short_form() == Some(ShortForm::Binary) {
            self.binary_form(id)?;
        } else if !self.dialect_form(id, parent) {
            self.generic_form(id)?;
        }
        writeln!(self.out, "{}", self.location(op.location.name.as_ref()))
    }

    fn results(&mut self, op: &Op) -> fmt::Result {
        let groups: SmallVec<[Group; 4]> = op.results().map(|result| self.names[result].group).collect();
        for (index, group) in groups.chunk_by(Group::eq).enumerate() {
            write!(self.out, "{}{}", if index > 0 { ", " } else { "" }, group[0])?;
            if group.len() > 1 {
                write!(self.out, ":{}", group.len())?;
            }
        }
        if !groups.is_empty() {
            self.out += " = ";
        }
        Ok(())
    }

    pub fn location(&self, name: Option<&Text>) -> String {
        match name {
            Some(name) if self.options.names => format!(" loc({})", quoted(name.as_bytes())),
            _ => String::new(),
        }
    }

    pub fn values(&self, values: &[ValueId]) -> String {
        comma_separated(values.iter().map(|&value| self.names[value])).to_string()
    }

    /// Prints nothing, not even `lead`, for an empty dictionary.
    pub fn dictionary<'b>(
        &mut self,
        lead: &str,
        entries: impl Iterator<Item = (&'b Text, &'b Attribute)>,
    ) -> fmt::Result {
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|(key, _)| *key);
        // A property hides an attribute of its name, and one dictionary cannot hold both.
        entries.dedup_by_key(|(key, _)| *key);
        if entries.is_empty() {
            Ok(())
        } else {
            write!(self.out, "{lead}{}", self.literals.dictionary(entries.into_iter()))
        }
    }

    fn properties(&mut self, op: &Op) -> fmt::Result {
        if op.properties.is_empty() {
            Ok(())
        } else {
            write!(self.out, " <{}>", self.literals.dictionary(op.properties.iter()))
        }
    }

    pub fn signature(&mut self, op: OpId) -> fmt::Result {
        let inputs = self.module.operand_types(op).cloned().collect();
        let results = self.module.result_types(op).cloned().collect();
        write!(self.out, " : {}", Type::from(TypeKind::Function { inputs, results }))
    }

    pub fn generic_form(&mut self, id: OpId) -> fmt::Result {
        let op = &self.module[id];
        write!(self.out, "{}({})", quoted(op.kind.as_bytes()), self.values(&op.operands))?;
        if !op.successors.is_empty() {
            let label = |block| format!("^bb{}", self.labels.get(block).unwrap_or(&0));
            write!(self.out, "[{}]", comma_separated(op.successors.iter().map(label)))?;
        }
        self.properties(op)?;
        for (index, region) in op.regions.iter().enumerate() {
            self.out += if index == 0 { " (" } else { ", " };
            self.region(op, region, true)?;
        }
        if !op.regions.is_empty() {
            self.out += ")";
        }
        self.dictionary(" ", op.attributes.iter())?;
        self.signature(id)
    }

    pub fn region(&mut self, owner: &Op, region: &Region, label_entry: bool) -> fmt::Result {
        self.out += "{\n";
        self.labels.extend(region.iter().copied().zip(0..).skip(1));
        for (position, block) in region.iter().map(|&block| &self.module[block]).enumerate() {
            if position > 0 || label_entry && (!block.arguments.is_empty() || block.ops.is_empty()) {
                write!(self.out, "{:1$}^bb{position}", "", self.indent)?;
                if !block.arguments.is_empty() {
                    let arguments: Vec<_> = block.arguments.iter().map(|&value| self.argument(value, None)).collect();
                    write!(self.out, "({})", comma_separated(&arguments))?;
                }
                self.out += ":\n";
            }
            self.indent += 2;
            for &op in &block.ops {
                self.op(op, Some(owner))?;
            }
            self.indent -= 2;
        }
        write!(self.out, "{:1$}}}", "", self.indent)
    }

    pub fn argument(&self, value: ValueId, attributes: Option<&Attribute>) -> String {
        let typed = self.with_attributes(&self.module[value].ty, attributes);
        format!("{}: {typed}{}", self.names[value], self.location(self.module[value].name.as_ref()))
    }

    pub fn with_attributes(&self, ty: impl Display, attributes: Option<&Attribute>) -> String {
        match attributes.and_then(Attribute::as_dictionary).filter(|entries| !entries.is_empty()) {
            Some(entries) => format!("{ty} {}", self.literals.dictionary(entries.iter())),
            None => ty.to_string(),
        }
    }

    fn module_form(&mut self, op: &Op) -> fmt::Result {
        self.out += "module";
        if let Some(name) = op.symbol() {
            write!(self.out, " @{}", bare_or_quoted(name))?;
        }
        self.dictionary(" attributes ", op.all_attributes().filter(|(key, _)| *key != "sym_name"))?;
        self.out += " ";
        self.region(op, &op.regions[0], false)
    }

    fn function_form(&mut self, op: &Op) -> fmt::Result {
        let (inputs, results) = op.signature().unwrap_or_default();
        let attributes = |key, index: usize| op.get(key).and_then(|all| all.items().get(index));
        let parameter = |(index, ty)| match op.entry() {
            Some(entry) => self.argument(self.module[entry].arguments[index], attributes("arg_attrs", index)),
            None => self.with_attributes(ty, attributes("arg_attrs", index)),
        };
        let result = |(index, ty)| self.with_attributes(ty, attributes("res_attrs", index));
        let parameters = comma_separated(inputs.iter().enumerate().map(parameter)).to_string();
        let returned = comma_separated(results.iter().enumerate().map(result)).to_string();
        self.out += "func.func ";
        if let Some(visibility) = op.visibility() {
            write!(self.out, "{visibility} ")?;
        }
        write!(self.out, "@{}({parameters})", bare_or_quoted(op.symbol().unwrap_or(&op.kind)))?;
        match results {
            [] => {}
            [only] if only.signature().is_none() && returned == only.to_string() => write!(self.out, " -> {returned}")?,
            _ => write!(self.out, " -> ({returned})")?,
        }
        self.dictionary(
            " attributes ",
            op.all_attributes().filter(|(key, _)| !properties_of(&FUNCTION).contains(&key.as_str())),
        )?;
        if op.entry().is_none() {
            return Ok(());
        }
        self.out += " ";
        self.region(op, &op.regions[0], false)
    }

    fn return_form(&mut self, id: OpId, prefix: &str) -> fmt::Result {
        let op = &self.module[id];
        write!(self.out, "{prefix}return")?;
        self.dictionary(" ", op.all_attributes())?;
        if op.operands.is_empty() {
            return Ok(());
        }
        write!(self.out, " {} : {}", self.values(&op.operands), comma_separated(self.module.operand_types(id)))
    }

    /// The value of a constant whose custom form can say its type.
    fn constant_value(&self, op: &'a Op) -> Option<&'a Attribute> {
        if dialect_of(&op.kind).short_form(&op.kind) != Some(ShortForm::Constant) {
            return None;
        }
        let value = op.get("value")?;
        let ty = &self.module[op.results().next()?].ty;
        (type_of(value)? == *ty).then_some(value)
    }

    fn binary_form(&mut self, id: OpId) -> fmt::Result {
        let op = &self.module[id];
        let operands = self.values(&op.operands);
        let ty = &self.module[op.result()].ty;
        if self.module.operand_types(id).all(|operand| operand == ty) && ty.signature().is_none() {
            write!(self.out, "{} {operands}", op.kind)?;
            self.dictionary(" ", op.all_attributes())?;
            return write!(self.out, " : {ty}");
        }
        write!(self.out, "{}({operands})", op.kind)?;
        self.properties(op)?;
        self.dictionary(" ", op.attributes.iter())?;
        self.signature(id)
    }
}

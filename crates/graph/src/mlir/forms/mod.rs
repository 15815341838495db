//! The custom forms of the HLO and TensorFlow dialects, read and printed.
//!
//! Printing gives `None` for an op that its form cannot express, which then goes in generic form. So each form looks
//! at all of an op before it prints a region.

mod executor;
mod grammar;
mod hlo;
mod read;
mod replicate;
mod sdy;
mod tfg;
mod write;

use smallvec::smallvec;

use super::parser::{Name, Parsed, Parser};
use super::printer::Printer;
use crate::dialects::hlo::name_of;
use crate::dialects::tf;
use crate::ir::{Op, OpId, Region, Type};
use crate::source::{Fallible, Text};

/// An argument that is named ahead of its region, and defined once that opens.
struct Parameter<'a> {
    name: Name<'a>,
    ty: Type,
}

impl<'a> Parser<'a> {
    /// What follows the word `kind`, if these dialects have a form for it.
    pub fn dialect_form(&mut self, kind: &'a str) -> Option<Fallible<Parsed<'a>>> {
        let parsed = Parsed { op: Op::new(self.texts.intern(kind), []), ..Parsed::default() };
        Some(match (grammar::form_of(kind), name_of(kind)) {
            (Some(form), _) => self.listed_form(form, parsed),
            (_, Some("reduce")) => self.reduce_form(parsed),
            (_, Some("while")) => self.while_form(parsed),
            _ if kind == tf::REPLICATE => self.replicate_form(parsed),
            _ if kind == "sdy.manual_computation" => self.manual_computation_form(parsed),
            _ if self.is_in_tfg || kind.starts_with("tfg.") => self.tfg_form(kind),
            _ => return self.executor_form(kind.strip_prefix("tf_executor.")?, parsed),
        })
    }

    /// `%name: TYPE`.
    fn typed_parameter(&mut self) -> Fallible<Parameter<'a>> {
        let name = self.new_name("the name of an argument")?;
        self.scan.expect(":")?;
        let ty = self.ty()?;
        self.optional_location()?;
        Ok(Parameter { name, ty })
    }

    fn region_with(&mut self, parameters: &[Parameter<'a>]) -> Fallible<Region> {
        self.open_scope(false);
        let block = self.module.add_block();
        for Parameter { name, ty } in parameters {
            let argument = self.module.add_argument(block, ty.clone(), None);
            self.define(*name, argument, 1)?;
        }
        self.region_in_open_scope(Some(block))
    }

    /// The types that a region just read hands back. A terminator with no operands may be left out.
    pub fn handed_back(&mut self, region: &Region, terminator: Text) -> Vec<Type> {
        let Some(&block) = region.last() else { return Vec::new() };
        if self.module[block].ops.last().is_some_and(|&last| self.module[last].kind == terminator) {
            return std::mem::take(&mut self.returned_types);
        }
        self.module.append(block, Op::new(terminator, []), []);
        Vec::new()
    }

    /// A region of the one op that comes next, and the types of that op's results.
    pub fn wrapped_op(&mut self, terminator: Text) -> Fallible<(Region, Vec<Type>)> {
        // A name for its results would be seen outside the region.
        if self.scan.at("%") {
            return Err(self.scan.expected("an op"));
        }
        let block = self.module.add_block();
        self.scan.enter()?;
        self.op(block)?;
        self.scan.leave();
        let inner = self.module[block].ops[0];
        self.module.append(block, Op::new(terminator, self.module[inner].results()), []);
        Ok((smallvec![block], self.module.result_types(inner).cloned().collect()))
    }
}

impl Printer<'_> {
    /// Whether the op was printed in a form of these dialects.
    pub fn dialect_form(&mut self, id: OpId, parent: Option<&Op>) -> bool {
        let op = &self.module[id];
        let start = self.out.len();
        let printed = match (grammar::form_of(&op.kind), name_of(&op.kind)) {
            _ if !op.successors.is_empty() => None,
            (Some(form), _) => self.listed_form(form, id),
            (_, Some("reduce")) => self.reduce_form(id),
            (_, Some("while")) => self.while_form(id),
            _ if op.kind == tf::REPLICATE => self.replicate_form(id),
            _ if op.kind.starts_with("tfg.") => self.tfg_form(id, parent),
            _ => op.kind.strip_prefix("tf_executor.").and_then(|name| self.executor_form(name, id)),
        };
        if printed.is_none() {
            self.out.truncate(start);
        }
        printed.is_some()
    }

    fn put(&mut self, text: impl std::fmt::Display) {
        self.out += &text.to_string();
    }

    /// The attributes that the form has no place of its own for.
    fn other_attributes(&mut self, lead: &str, op: &Op, shown: &[&str]) -> Option<()> {
        self.dictionary(lead, op.all_attributes().filter(|(key, _)| !shown.contains(&key.as_str()))).ok()
    }
}

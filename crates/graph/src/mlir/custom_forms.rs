//! Parses the ops that have a syntax of their own, and checks the structure of modules and functions.

use foldhash::HashSet;
use smallvec::smallvec;

use super::attributes::type_of;
use super::parser::{Parsed, Parser};
use crate::dialects::{ShortForm, dialect_of, tfl};
use crate::ir::{Attribute, BlockId, CALL, Dictionary, FUNCTION, MODULE, Op, OpId, RETURN, Region, Type, TypeKind};
use crate::ops::is_terminator;
use crate::source::Fallible;

pub const VISIBILITIES: [&str; 3] = ["private", "public", "nested"];

/// Gives the types of a function's arguments or results, and puts their attributes under `key` if there are any.
fn split_attributes(function: &mut Op, key: &str, list: Vec<(Type, Attribute)>) -> Vec<Type> {
    let (types, attributes): (Vec<_>, Vec<_>) = list.into_iter().unzip();
    if attributes.iter().filter_map(Attribute::as_dictionary).any(|entries| !entries.is_empty()) {
        function.properties.set(key.into(), Attribute::array(attributes));
    }
    types
}

impl<'a> Parser<'a> {
    pub fn custom_form(&mut self) -> Fallible<Parsed<'a>> {
        let start = self.scan.start();
        match self.scan.word() {
            "" => Err(self.scan.expected("an op")),
            kind if let Some(parsed) = self.dialect_form(kind) => parsed,
            "module" | "builtin.module" => self.module_form(),
            "func" | "func.func" => self.function_form(),
            "return" | "func.return" => self.return_form(),
            "call" | "func.call" => self.call_form(),
            kind if kind == tfl::CONTROL_NODE => self.control_node_form(),
            kind => match dialect_of(kind).short_form(kind) {
                Some(ShortForm::Constant | ShortForm::ConstantReadOnly) => self.constant_form(kind),
                Some(ShortForm::Binary) => self.binary_form(kind),
                None => {
                    let error = self.scan.error_at(start, format!("the custom form of `{kind:.60}` is not known"));
                    Err(error
                        .help("print the file in generic form, for example with `mlir-opt --mlir-print-op-generic`"))
                }
            },
        }
    }

    pub fn keyword_attributes(&mut self) -> Fallible<Dictionary> {
        if self.scan.eat_word("attributes") { self.dictionary() } else { Ok(Dictionary::default()) }
    }

    fn module_form(&mut self) -> Fallible<Parsed<'a>> {
        let mut op = Op::new(MODULE, []);
        if self.scan.at("@") {
            op.set_symbol(self.symbol()?);
        }
        op.attributes = self.keyword_attributes()?;
        self.open_scope(true);
        let block = self.module.add_block();
        op.regions = Box::new([self.region_in_open_scope(Some(block))?]);
        Ok(Parsed { op, ..Parsed::default() })
    }

    fn function_form(&mut self) -> Fallible<Parsed<'a>> {
        let mut op = Op::new(FUNCTION, []);
        if let Some(visibility) = VISIBILITIES.into_iter().find(|word| self.scan.eat_word(word)) {
            op = op.with_property("sym_visibility", Attribute::string(visibility));
        }
        op.set_symbol(self.symbol()?);
        self.open_scope(true);
        let entry = self.module.add_block();
        let inputs = self.list("(", ")", |parser| parser.parameter(entry))?;
        // With bare types in the signature, the body names the arguments in its own first label.
        let entry = Some(entry).filter(|&entry| self.module[entry].arguments.len() == inputs.len());
        let results = if !self.scan.eat("->") {
            Vec::new()
        } else if self.scan.at("(") {
            self.list("(", ")", Self::type_with_attributes)?
        } else {
            vec![(self.ty()?, Attribute::dictionary([]))]
        };
        let inputs = split_attributes(&mut op, "arg_attrs", inputs);
        let results = split_attributes(&mut op, "res_attrs", results);
        let ty = TypeKind::Function { inputs, results };
        op = op.with_property("function_type", Attribute::Type(ty.into()));
        op.attributes = self.keyword_attributes()?;
        let has_body = self.scan.at("{") && !self.scan.at("{-#");
        let region = if has_body {
            self.region_in_open_scope(entry)?
        } else {
            self.close_scope()?;
            Region::new()
        };
        op.regions = Box::new([region]);
        Ok(Parsed { op, ..Parsed::default() })
    }

    /// A declaration lists bare types.
    fn parameter(&mut self, entry: BlockId) -> Fallible<(Type, Attribute)> {
        if !self.scan.at("%") {
            let parameter = self.type_with_attributes()?;
            self.optional_location()?;
            return Ok(parameter);
        }
        let attributes = self.argument(entry)?;
        let argument = *self.module[entry].arguments.last().expect("an argument was just added");
        Ok((self.module[argument].ty.clone(), attributes))
    }

    fn return_form(&mut self) -> Fallible<Parsed<'a>> {
        let mut parsed = Parsed { op: Op::new(RETURN, []), ..Parsed::default() };
        parsed.op.attributes = self.optional_dictionary()?;
        if self.scan.at("%") {
            parsed.operands = self.separated(Self::operand)?;
            self.scan.expect(":")?;
            parsed.operand_types = self.separated(Self::ty)?;
        }
        Ok(parsed)
    }

    fn call_form(&mut self) -> Fallible<Parsed<'a>> {
        let op = Op::call(self.symbol()?, []);
        let operands = self.list("(", ")", Self::operand)?;
        self.attributes_and_signature(Parsed { op, operands, ..Parsed::default() })
    }

    pub fn attributes_and_signature(&mut self, mut parsed: Parsed<'a>) -> Fallible<Parsed<'a>> {
        parsed.op.attributes = self.optional_dictionary()?;
        self.scan.expect(":")?;
        (parsed.operand_types, parsed.result_types) = self.signature()?;
        Ok(parsed)
    }

    /// `(%a, %b) <{..}> {..} : (T, U) -> V`, to which an op falls back when its types differ.
    fn unquoted_generic_form(&mut self, kind: &str) -> Fallible<Parsed<'a>> {
        let mut op = Op::new(self.texts.intern(kind), []);
        let operands = self.list("(", ")", Self::operand)?;
        op.properties = self.optional_properties()?;
        self.attributes_and_signature(Parsed { op, operands, ..Parsed::default() })
    }

    fn constant_form(&mut self, kind: &str) -> Fallible<Parsed<'a>> {
        if self.scan.at("(") {
            return self.unquoted_generic_form(kind);
        }
        let mut op = Op::new(self.texts.intern(kind), []);
        op.attributes = self.optional_dictionary()?;
        let start = self.scan.start();
        let value = self.attribute()?;
        let ty = type_of(&value);
        let ty = ty.ok_or_else(|| self.scan.error_at(start, format!("`{kind}` needs a value with a type")))?;
        Ok(Parsed { op: op.with_property("value", value), result_types: vec![ty], ..Parsed::default() })
    }

    /// `tfl.add %a, %b {..} : T`.
    fn binary_form(&mut self, kind: &str) -> Fallible<Parsed<'a>> {
        if self.scan.at("(") {
            return self.unquoted_generic_form(kind);
        }
        let mut parsed = Parsed { op: Op::new(self.texts.intern(kind), []), ..Parsed::default() };
        parsed.operands = self.separated(Self::operand)?;
        parsed.op.attributes = self.optional_dictionary()?;
        self.scan.expect(":")?;
        let ty = self.ty()?;
        (parsed.operand_types, parsed.result_types) = match ty.signature() {
            Some((inputs, results)) => (inputs.to_vec(), results.to_vec()),
            None => (vec![ty.clone(); 2], vec![ty]),
        };
        Ok(parsed)
    }

    /// `tfl.control_node(%c) controls OP`, or with a region in place of `controls OP`.
    fn control_node_form(&mut self) -> Fallible<Parsed<'a>> {
        let operands = if self.scan.at("(") { self.list("(", ")", Self::operand)? } else { Vec::new() };
        let mut op = Op::new(tfl::CONTROL_NODE, []);
        let (region, mut result_types) = if self.scan.eat_word("controls") {
            let (region, types) = self.wrapped_op(tfl::YIELD)?;
            op.location = self.module[self.module[region[0]].ops[0]].location.clone();
            (region, types)
        } else {
            let region = self.region(false)?;
            let types = self.handed_back(&region, tfl::YIELD);
            (region, types)
        };
        let control: Type = TypeKind::Opaque(tfl::CONTROL_TYPE).into();
        result_types.push(control.clone());
        op.regions = Box::new([region]);
        op.attributes = self.optional_dictionary()?;
        Ok(Parsed { op, operand_types: vec![control; operands.len()], operands, result_types })
    }

    /// Everything else relies on modules, functions and calls being well formed.
    pub fn check_structure(&mut self, id: OpId) -> Fallible<()> {
        let op = &self.module[id];
        if !op.regions.is_empty()
            && let Some(visibility) = op.visibility()
            && !VISIBILITIES.contains(&visibility.as_str())
        {
            Err(self.module.error(id, format!("a symbol is private, public or nested, not `{visibility:.60}`")))
        } else if op.kind == MODULE {
            self.check_module(id)
        } else if op.kind == FUNCTION {
            self.check_function(id)
        } else if op.kind == CALL && op.callee().is_none() {
            Err(self.module.error(id, "a call needs a `callee`"))
        } else {
            Ok(())
        }
    }

    /// An empty module is given its block here.
    fn check_module(&mut self, id: OpId) -> Fallible<()> {
        if self.module[id].regions.len() == 1 && self.module[id].regions[0].is_empty() {
            self.module[id].regions[0] = smallvec![self.module.add_block()];
        }
        match self.module[id].only_block() {
            Some(block) => self.check_symbols(block),
            None => Err(self.module.error(id, "a module has exactly one block")),
        }
    }

    fn check_function(&self, id: OpId) -> Fallible<()> {
        let module = &self.module;
        let op = &module[id];
        let (Some(name), Some((inputs, _)), 1) = (op.symbol(), op.signature(), op.regions.len()) else {
            return Err(module.error(id, "a function needs a name, a type and one region"));
        };
        let Some(entry) = op.entry() else { return Ok(()) };
        if !module[entry].arguments.iter().map(|&argument| &module[argument].ty).eq(inputs) {
            return Err(module.error(id, format!("the arguments of `@{name}` do not match its type")));
        }
        let returns = module[entry].ops.last().is_some_and(|&last| is_terminator(&module[last]));
        if op.regions[0].len() == 1 && !returns {
            return Err(module.error(id, format!("`@{name}` does not end in a `return`")));
        }
        Ok(())
    }

    pub fn check_symbols(&self, block: BlockId) -> Fallible<()> {
        let mut seen = HashSet::default();
        for &op in self.module[block].ops.iter().filter(|&&op| self.module[op].kind == FUNCTION) {
            if let Some(name) = self.module[op].symbol()
                && !seen.insert(name)
            {
                return Err(self.module.error(op, format!("`@{name}` is defined twice")));
            }
        }
        Ok(())
    }
}

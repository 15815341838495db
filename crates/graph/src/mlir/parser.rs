//! Parses a file into a module: aliases, regions, blocks, and ops in generic form.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use smallvec::SmallVec;

use super::aliases::Aliases;
use super::locations::LocationName;
use super::properties::properties_of;
use super::scanner::Scanner;
use super::scopes::{Scope, Use};
use crate::dialects::tf;
use crate::ir::{Attribute, BlockId, FUNCTION, MODULE, Module, Op, OpId, Region, Type, ValueId};
use crate::ops::is_terminator;
use crate::source::{Fallible, Interner, Position, SourceFile, plural};

/// How many more values a text may define than it has bytes.
const SPARE_VALUES: usize = 16 * tf::MAX_REPLICAS;
pub const TOO_MANY_VALUES: &str = "the number of results is out of range for a file of this size";

/// Parses a file of MLIR text. Of what its ops mean, only the structure of functions and modules is checked.
pub fn parse(file: &Arc<SourceFile>) -> Fallible<Module> {
    parse_part(file, 0..file.text.len())
}

/// Parses a stretch of a file as if it were all, but with the positions that it has in the whole.
pub fn parse_part(file: &Arc<SourceFile>, part: Range<usize>) -> Fallible<Module> {
    let mut parser = Parser::new(Scanner::new(&file.text[..part.end], Some(file)), file);
    parser.scan.offset = part.start;
    parser.file()?;
    Ok(parser.module)
}

/// Parses the types that other formats hold as text. An error has no place, which the caller supplies.
pub struct TypeParser<'a>(Parser<'a>);

impl<'a> TypeParser<'a> {
    /// A parser whose results share the types that they have in common.
    pub fn new() -> Self {
        Self(Parser::new(Scanner::new("", None), &SourceFile::new("", "")))
    }

    /// Parses a text that is one type and no more.
    pub fn parse(&mut self, text: &'a str) -> Fallible<Type> {
        self.0.scan = Scanner::new(text, None);
        let ty = self.0.unshared_type()?;
        if self.0.scan.peek().is_some() { Err(self.0.scan.expected("the end of the type")) } else { Ok(ty) }
    }
}

impl Default for TypeParser<'_> {
    fn default() -> Self {
        Self::new()
    }
}

/// Parses one type. For many, a [`TypeParser`] is faster.
pub fn parse_type(text: &str) -> Fallible<Type> {
    TypeParser::new().parse(text)
}

pub struct Parser<'a> {
    pub scan: Scanner<'a>,
    pub module: Module,
    pub scopes: Vec<Scope<'a>>,
    pub types: HashSet<Type>,
    pub texts: Interner,
    pub aliases: Aliases<'a>,
    /// What takes its name from an alias that is still to come.
    aliased_ops: Vec<(OpId, &'a str)>,
    aliased_arguments: Vec<(ValueId, &'a str)>,
    /// The operand types of the last terminator. Its operands may not be bound yet.
    pub returned_types: Vec<Type>,
    /// Whether a bare word names a `tfg` op.
    pub is_in_tfg: bool,
}

/// A name that is being defined, and where it stands in the text.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub text: &'a str,
    pub offset: usize,
}

/// An op as read, before its operands are bound.
#[derive(Default)]
pub struct Parsed<'a> {
    pub op: Op,
    pub operands: Vec<Use<'a>>,
    pub operand_types: Vec<Type>,
    pub result_types: Vec<Type>,
}

impl<'a> Parser<'a> {
    fn new(scan: Scanner<'a>, file: &Arc<SourceFile>) -> Self {
        Self {
            scan,
            module: Module::new(Arc::clone(file)),
            scopes: Vec::new(),
            types: HashSet::default(),
            texts: Interner::default(),
            aliases: Aliases::default(),
            aliased_ops: Vec::new(),
            aliased_arguments: Vec::new(),
            returned_types: Vec::new(),
            is_in_tfg: false,
        }
    }

    /// Items with commas between them and brackets around them.
    pub fn list<T>(&mut self, open: &str, close: &str, item: impl FnMut(&mut Self) -> Fallible<T>) -> Fallible<Vec<T>> {
        self.scan.expect(open)?;
        let items = if self.scan.at(close) { Vec::new() } else { self.separated(item)? };
        if self.scan.eat(close) { Ok(items) } else { Err(self.scan.expected(&format!("`,` or `{close}`"))) }
    }

    /// One or more items with commas between them.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Fallible<T>) -> Fallible<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.scan.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// The text of a bracket and all that it encloses.
    pub fn bracketed(&mut self, open: &str) -> Fallible<&'a str> {
        let start = self.scan.start();
        if !self.scan.at(open) {
            return Err(self.scan.expected(&format!("`{open}`")));
        }
        self.scan.skip_brackets()?;
        Ok(&self.scan.text[start..self.scan.offset])
    }

    /// How many more values the text may define. In some forms, one number stands for that many results.
    pub fn room_for_values(&self) -> usize {
        (self.scan.text.len() + SPARE_VALUES).saturating_sub(self.module.value_count())
    }

    fn file(&mut self) -> Fallible<()> {
        let body = self.module.body();
        let mut trailers = Vec::new();
        self.open_scope(true);
        while let Some(first) = self.scan.peek() {
            match first {
                b'#' => self.define_alias("#")?,
                b'!' => self.define_alias("!")?,
                b'{' if self.scan.at("{-#") => {
                    let start = self.scan.offset;
                    self.scan.skip_tokens()?;
                    trailers.push(&self.scan.text[start..self.scan.offset]);
                }
                _ => self.op(body)?,
            }
        }
        self.close_scope()?;
        for (op, alias) in std::mem::take(&mut self.aliased_ops) {
            self.module[op].location.name = self.aliased_name(alias)?;
        }
        for (argument, alias) in std::mem::take(&mut self.aliased_arguments) {
            self.module[argument].name = self.aliased_name(alias)?;
        }
        if !trailers.is_empty() {
            self.module.trailer = Some(trailers.join("\n").into());
        }
        self.check_symbols(body)?;
        if let [only] = self.module[body].ops[..]
            && self.module[only].kind == MODULE
        {
            self.module.root = only;
        }
        Ok(())
    }

    /// Parses one op, and appends it to a block.
    pub fn op(&mut self, block: BlockId) -> Fallible<()> {
        let start = self.scan.start();
        let mut names = Vec::new();
        if self.scan.at("%") {
            names = self.separated(Self::result_group)?;
            self.scan.expect("=")?;
        }
        let Parsed { mut op, operands, operand_types, result_types } =
            if self.scan.at("\"") { self.generic_form()? } else { self.custom_form()? };
        let named: usize = names.iter().map(|(_, count)| count).sum();
        if operands.len() != operand_types.len() {
            let operands = plural(operands.len(), "operand");
            let types = plural(operand_types.len(), "operand type");
            return Err(self.scan.error_at(start, format!("`{}` has {operands} but {types}", op.kind)));
        }
        if !names.is_empty() && named != result_types.len() {
            let results = plural(result_types.len(), "result");
            let names = plural(named, "name");
            return Err(self.scan.error_at(start, format!("`{}` has {results} but {names} for them", op.kind)));
        }
        for key in properties_of(&op.kind) {
            if let Some(value) = op.attributes.remove(key) {
                // Unlike `set`, this leaves no spare capacity.
                op.properties.extend([(self.texts.intern(key), value)]);
            }
        }
        op.location.position = Position::offset(start);
        if is_terminator(&op) {
            self.returned_types.clone_from(&operand_types);
        }
        let op = self.module.append(block, op, result_types);
        match self.optional_location()? {
            LocationName::Absent => {}
            LocationName::Name(name) => self.module[op].location.name = Some(name),
            LocationName::Alias(alias) => self.aliased_ops.push((op, alias)),
        }
        self.use_values(op, operands.into_iter().zip(operand_types))?;
        let mut results = self.module[op].results();
        for (name, count) in names {
            let group: SmallVec<[ValueId; 1]> = results.by_ref().take(count).collect();
            let first = group.first().copied().unwrap_or_default();
            self.define(name, first, count)?;
        }
        self.check_structure(op)
    }

    /// `%name` or `%name:2`, with how many results it stands for.
    fn result_group(&mut self) -> Fallible<(Name<'a>, usize)> {
        let name = self.new_name("the name of a result")?;
        let count = if self.scan.eat(":") { self.scan.integer::<u32>()? as usize } else { 1 };
        Ok((name, count))
    }

    /// `%name`, where `what` is expected.
    pub fn new_name(&mut self, what: &str) -> Fallible<Name<'a>> {
        let offset = self.scan.start();
        Ok(Name { text: self.scan.name("%", what)?, offset })
    }

    fn generic_form(&mut self) -> Fallible<Parsed<'a>> {
        let kind = self.scan.text_string()?;
        let mut op = Op::new(self.texts.intern(&kind), []);
        let operands = self.list("(", ")", Self::operand)?;
        if self.scan.at("[") {
            op.successors = self.list("[", "]", |parser| parser.label(false))?.into();
        }
        op.properties = self.optional_properties()?;
        if self.scan.at("(") {
            let isolated = op.kind == FUNCTION || op.kind == MODULE;
            op.regions = self.list("(", ")", |parser| parser.region(isolated))?.into();
        }
        op.attributes = self.optional_dictionary()?;
        self.scan.expect(":")?;
        let (operand_types, result_types) = self.signature()?;
        Ok(Parsed { op, operands, operand_types, result_types })
    }

    pub fn operand(&mut self) -> Fallible<Use<'a>> {
        let offset = self.scan.start();
        let name = self.scan.name("%", "a value")?;
        Ok(Use { name, index: if self.scan.eat("#") { self.scan.integer()? } else { 0 }, offset })
    }

    pub fn region(&mut self, isolated: bool) -> Fallible<Region> {
        self.open_scope(isolated);
        self.region_in_open_scope(None)
    }

    /// `{ ... }`, closing the scope at its end. A function has made its entry block already.
    pub fn region_in_open_scope(&mut self, entry: Option<BlockId>) -> Fallible<Region> {
        self.scan.enter()?;
        self.scan.expect("{")?;
        let mut region: Region = entry.into_iter().collect();
        while !self.scan.eat("}") {
            if self.scan.at("^") {
                let block = self.label(true)?;
                // A label at the very start names the entry block.
                if let Some(entry) = entry
                    && region[..] == [entry]
                    && self.module[entry].ops.is_empty()
                    && self.module[entry].arguments.is_empty()
                {
                    region.clear();
                }
                if self.scan.at("(") {
                    self.list("(", ")", |parser| parser.argument(block))?;
                }
                self.scan.expect(":")?;
                region.push(block);
                continue;
            }
            if region.is_empty() {
                region.push(self.module.add_block());
            }
            self.op(region[region.len() - 1])?;
        }
        self.scan.leave();
        self.close_scope()?;
        Ok(region)
    }

    /// `%name: TYPE {attributes} loc(...)`. Gives the attributes.
    pub fn argument(&mut self, block: BlockId) -> Fallible<Attribute> {
        let name = self.new_name("the name of an argument")?;
        self.scan.expect(":")?;
        let (ty, attributes) = self.type_with_attributes()?;
        let value = self.module.add_argument(block, ty, None);
        match self.optional_location()? {
            LocationName::Absent => {}
            LocationName::Name(name) => self.module[value].name = Some(name),
            LocationName::Alias(alias) => self.aliased_arguments.push((value, alias)),
        }
        self.define(name, value, 1)?;
        Ok(attributes)
    }

    pub fn type_with_attributes(&mut self) -> Fallible<(Type, Attribute)> {
        Ok((self.ty()?, Attribute::Dictionary(Arc::new(self.optional_dictionary()?))))
    }
}

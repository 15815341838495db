//! The forms of `tfg`, in which a node is `Neg(%a) [%control] device("d") name("n") {..} : (T) -> (T)`.

use crate::dialects::tf;
use crate::ir::{Attribute, BlockId, Op, OpId, Region, Scalar, Type, TypeKind, ValueId, comma_separated};
use crate::mlir::custom_forms::VISIBILITIES;
use crate::mlir::literals::{bare_or_quoted, quoted};
use crate::mlir::parser::{Parsed, Parser};
use crate::mlir::printer::Printer;
use crate::mlir::scanner::is_bare_word;
use crate::source::Fallible;

/// The words that stand for a node's own attributes, which start with `_mlir_`.
const WORDS: [&str; 3] = ["device", "assigned_device", "name"];
const CONTROL_ATTRIBUTES: &str = "control_ret_attrs";

fn control_type() -> Type {
    TypeKind::Opaque("!tf_type.control".into()).into()
}

impl<'a> Parser<'a> {
    pub(super) fn tfg_form(&mut self, kind: &str) -> Fallible<Parsed<'a>> {
        let name = kind.strip_prefix("tfg.").unwrap_or(kind);
        let mut parsed = Parsed { op: Op::new(self.texts.intern(&format!("tfg.{name}")), []), ..Parsed::default() };
        match name {
            "graph" => {
                parsed.op.properties.set("version".into(), self.attribute()?);
                parsed.op.attributes = self.keyword_attributes()?;
                self.open_scope(true);
                let block = self.module.add_block();
                parsed.op.regions = Box::new([self.tfg_region(block)?]);
            }
            "func" => self.tfg_function(&mut parsed.op)?,
            "get_result" => {
                parsed.operands = self.list("(", ")", Self::operand)?;
                parsed.op.properties.set("name".into(), Attribute::from_bytes(&self.scan.string()?));
                self.scan.expect(":")?;
                let number = self.scan.integer::<i32>()?;
                parsed.op.properties.set("number".into(), Attribute::Integer(number.into(), Scalar::I32));
                parsed.result_types = vec![TypeKind::Opaque("!tf_type.tensor".into()).into()];
                parsed.operand_types = parsed.result_types.clone();
            }
            _ => self.tfg_node(name == "return", &mut parsed)?,
        }
        Ok(parsed)
    }

    fn tfg_region(&mut self, block: BlockId) -> Fallible<Region> {
        let outer = std::mem::replace(&mut self.is_in_tfg, true);
        let region = self.region_in_open_scope(Some(block));
        self.is_in_tfg = outer;
        region
    }

    /// Each argument `%x` brings a control, `%x.ctl`.
    fn tfg_function(&mut self, op: &mut Op) -> Fallible<()> {
        if let Some(visibility) = VISIBILITIES.into_iter().find(|word| self.scan.eat_word(word)) {
            op.properties.set("sym_visibility".into(), Attribute::string(visibility));
        }
        if self.scan.eat_word("generic") {
            op.properties.set("generic".into(), Attribute::Unit);
        }
        op.set_symbol(self.symbol()?);
        self.open_scope(true);
        let block = self.module.add_block();
        let arguments = self.list("(", ")", |parser| {
            let attributes = parser.argument(block)?;
            parser.module.add_argument(block, control_type(), None);
            Ok([attributes, Attribute::dictionary([])])
        })?;
        let results = if self.scan.eat("->") { self.list("(", ")", Self::type_with_attributes)? } else { Vec::new() };
        let (results, result_attributes): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        let inputs = self.module[block].arguments.iter().map(|&argument| self.module[argument].ty.clone()).collect();
        op.properties.extend([
            ("function_type".into(), Attribute::Type(TypeKind::Function { inputs, results }.into())),
            ("arg_attrs".into(), Attribute::array(arguments.into_iter().flatten())),
            ("res_attrs".into(), Attribute::array(result_attributes)),
        ]);
        op.attributes = self.keyword_attributes()?;
        op.regions = Box::new([self.tfg_region(block)?]);
        Ok(())
    }

    fn tfg_node(&mut self, is_return: bool, parsed: &mut Parsed<'a>) -> Fallible<()> {
        if self.scan.at("(") {
            parsed.operands = self.list("(", ")", Self::operand)?;
        }
        let control = |parser: &mut Self| Ok((parser.operand()?, parser.optional_dictionary()?));
        let controls = if self.scan.at("[") { self.list("[", "]", control)? } else { Vec::new() };
        for word in WORDS {
            if self.eat_words(&format!("{word} (")) {
                let text = Attribute::from_bytes(&self.scan.string()?);
                parsed.op.attributes.set(self.texts.intern(&format!("_mlir_{word}")), text);
                self.scan.expect(")")?;
            }
        }
        parsed.op.attributes.extend(self.optional_dictionary()?.entries());
        if self.scan.eat(":") {
            (parsed.operand_types, parsed.result_types) =
                if self.scan.at("(") { self.signature()? } else { (self.separated(Self::ty)?, Vec::new()) };
        }
        parsed.operands.extend(controls.iter().map(|(operand, _)| operand));
        parsed.operand_types.extend(controls.iter().map(|_| control_type()));
        if is_return {
            let attributes = controls.into_iter().map(|(_, attributes)| Attribute::dictionary(attributes.entries()));
            parsed.op.properties.set(CONTROL_ATTRIBUTES.into(), Attribute::array(attributes));
        } else {
            parsed.result_types.push(control_type());
        }
        Ok(())
    }
}

impl Printer<'_> {
    pub(super) fn tfg_form(&mut self, id: OpId, parent: Option<&Op>) -> Option<()> {
        let op = &self.module[id];
        let is_closed = op.operands.is_empty() && op.results().len() == 0;
        let is_inside = parent.is_some_and(|parent| parent.kind == tf::TFG_GRAPH || parent.kind == tf::TFG_FUNCTION);
        match op.kind.strip_prefix("tfg.")? {
            "graph" if is_closed && self.module[op.only_block()?].arguments.is_empty() => {
                self.put(format!("tfg.graph {}", self.literals.attribute(op.get("version")?)));
                self.other_attributes(" attributes ", op, &["version"])?;
            }
            "func" if is_closed => self.tfg_function(op)?,
            "graph" | "func" | "get_result" => return None,
            name if is_inside && op.regions.is_empty() && is_bare_word(name) && !name.contains('.') => {
                return self.tfg_node(name, id);
            }
            _ => return None,
        }
        self.put(" ");
        self.region(op, &op.regions[0], false).ok()
    }

    fn tfg_function(&mut self, op: &Op) -> Option<()> {
        let module = self.module;
        let (_, results) = op.signature()?;
        let pairs = module[op.only_block()?].arguments.chunks(2);
        if !pairs.clone().all(|pair| matches!(pair, &[_, control] if module[control].ty == control_type())) {
            return None;
        }
        let attributes = |key, index: usize| op.get(key).and_then(|all| all.items().get(index));
        let arguments = pairs.enumerate().map(|(at, pair)| self.argument(pair[0], attributes("arg_attrs", 2 * at)));
        let results = results.iter().enumerate().map(|(at, ty)| self.with_attributes(ty, attributes("res_attrs", at)));
        let signature = format!("({}) -> ({})", comma_separated(arguments), comma_separated(results));
        self.put("tfg.func ");
        if let Some(visibility) = op.visibility() {
            self.put(format_args!("{visibility} "));
        }
        if op.has("generic") {
            self.put("generic ");
        }
        self.put(format_args!("@{}{signature}", bare_or_quoted(op.symbol()?)));
        let shown = ["sym_name", "sym_visibility", "generic", "function_type", "arg_attrs", "res_attrs"];
        self.other_attributes(" attributes ", op, &shown)
    }

    fn tfg_node(&mut self, name: &str, id: OpId) -> Option<()> {
        let module = self.module;
        let op = &self.module[id];
        let is_control = |value: &ValueId| module[*value].ty == control_type();
        let (data, controls) = op.operands.split_at(op.operands.iter().take_while(|value| !is_control(value)).count());
        let mut results: Vec<&Type> = module.result_types(id).collect();
        let ends_well = if name == "return" { results.is_empty() } else { *results.pop()? == control_type() };
        if !ends_well || !controls.iter().all(is_control) {
            return None;
        }

        self.put(name);
        if !data.is_empty() {
            self.put(format!("({})", self.values(data)));
        }
        if !controls.is_empty() {
            let attributes = |at: usize| op.get(CONTROL_ATTRIBUTES).and_then(|all| all.items().get(at));
            let each =
                controls.iter().enumerate().map(|(at, &value)| self.with_attributes(self.names[value], attributes(at)));
            self.put(format!(" [{}]", comma_separated(each)));
        }
        let keys = WORDS.map(|word| format!("_mlir_{word}"));
        for (word, key) in WORDS.into_iter().zip(&keys).filter(|(_, key)| op.has(key)) {
            self.put(format_args!(" {word}({})", quoted(op.text(key)?.as_bytes())));
        }
        self.other_attributes(" ", op, &[&keys[0], &keys[1], &keys[2], CONTROL_ATTRIBUTES])?;
        let operands = comma_separated(module.operand_types(id).take(data.len()));
        match (data, &results[..]) {
            ([], []) => {}
            (_, []) => self.put(format_args!(" : {operands}")),
            _ => self.put(format_args!(" : ({operands}) -> ({})", comma_separated(&results))),
        }
        Some(())
    }
}

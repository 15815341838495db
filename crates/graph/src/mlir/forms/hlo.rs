//! The irregular forms of StableHLO and MHLO: products, convolutions, reductions and loops.

use std::sync::Arc;

use smallvec::smallvec;

use super::Parameter;
use super::write::{Shown, integer_list, integers};
use crate::dialects::hlo::{self, DOT_NUMBERS};
use crate::ir::{Attribute, BlockId, Dense, Op, OpId, Scalar, Type, comma_separated};
use crate::mlir::parser::{Parsed, Parser};
use crate::mlir::printer::Printer;
use crate::source::Fallible;

const CONVOLUTION_NUMBERS: &str = "dimension_numbers";
const DOT_ROLES: [&str; 2] = ["batching", "contracting"];

/// The entries of a convolution's window, each with its attribute.
const WINDOW: [(&str, &str); 5] = [
    ("stride", "window_strides"),
    ("pad", "padding"),
    ("lhs_dilate", "lhs_dilation"),
    ("rhs_dilate", "rhs_dilation"),
    ("reverse", "window_reversal"),
];

impl<'a> Parser<'a> {
    pub(super) fn dot_dimensions(&mut self, op: &mut Op) -> Fallible<()> {
        let mut fields = Vec::new();
        for role in DOT_ROLES {
            if self.eat_words(&format!(", {role}_dims =")) {
                let left = self.integers()?;
                self.scan.expect("x")?;
                let right = self.integers()?;
                for (side, axes) in [("lhs", left), ("rhs", right)] {
                    if !axes.is_empty() {
                        fields.push(format!("{side}_{role}_dimensions = {}", integer_list(&axes)));
                    }
                }
            }
        }
        let numbers = arcstr::format!("#{}.dot<{}>", op.dialect(), fields.join(", "));
        op.properties.set(DOT_NUMBERS.into(), Attribute::Opaque(numbers));
        Ok(())
    }

    pub(super) fn convolution_dimensions(&mut self, op: &mut Op) -> Fallible<()> {
        let mut layouts = String::new();
        for joint in ["", "x", "->"] {
            self.expect_words(joint)?;
            layouts += &format!("{joint}{}", self.bracketed("[")?);
        }
        let numbers = Attribute::Opaque(arcstr::format!("#{}.conv<{layouts}>", op.dialect()));
        self.expect_words(", window =")?;
        let window = self.list("{", "}", |parser| {
            let entry = WINDOW.into_iter().find(|(word, _)| parser.eat_words(&format!("{word} =")));
            let (word, key) = entry.ok_or_else(|| parser.scan.expected("an entry of a window, such as `stride`"))?;
            Ok((key.into(), parser.window_entry(op.dialect(), word)?))
        })?;
        op.properties.extend(window.into_iter().chain([(CONVOLUTION_NUMBERS.into(), numbers)]));
        Ok(())
    }

    fn window_entry(&mut self, dialect: &str, word: &str) -> Fallible<Attribute> {
        let start = self.scan.start();
        match word {
            "pad" => {
                let pairs = self.list("[", "]", Self::integers)?;
                if pairs.iter().any(|pair| pair.len() != 2) {
                    return Err(self.scan.error_at(start, "each padding has two numbers"));
                }
                Ok(Dense::from_integers(&[pairs.len() as i64, 2], Scalar::I64, &pairs.concat()).into())
            }
            "reverse" => {
                let flags = self.list("[", "]", |parser| parser.number_bits(Scalar::BOOL).map(|flag| flag as i64))?;
                Ok(match dialect {
                    "mhlo" => Dense::from_integers(&[flags.len() as i64], Scalar::BOOL, &flags).into(),
                    _ => {
                        let flags = flags.into_iter().map(|flag| Attribute::bool(flag != 0));
                        Attribute::DenseArray(Scalar::BOOL, Arc::new(flags.collect()))
                    }
                })
            }
            _ => Ok(hlo::integer_list(dialect, self.integers()?)),
        }
    }

    /// `(%x init: %zero) applies OP across dimensions = [0] : TYPE`, or with a `reducer` in place of `applies`.
    pub(super) fn reduce_form(&mut self, mut parsed: Parsed<'a>) -> Fallible<Parsed<'a>> {
        let pairs = self.separated(|parser| {
            parser.scan.expect("(")?;
            let input = parser.operand()?;
            parser.expect_words("init :")?;
            let initial = parser.operand()?;
            parser.scan.expect(")")?;
            Ok((input, initial))
        })?;
        let (inputs, initial): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        parsed.operands = [inputs, initial].concat();
        let applied = if self.scan.eat_word("applies") { Some(self.applied_kind()?) } else { None };
        self.expect_words("across dimensions =")?;
        parsed.op.properties.set("dimensions".into(), hlo::integer_list(parsed.op.dialect(), self.integers()?));
        parsed = self.attributes_and_signature(parsed)?;

        let region = match applied.zip(parsed.operand_types.last()) {
            Some((kind, initial)) => smallvec![self.applying(kind, parsed.op.dialect(), initial)],
            None => {
                self.scan.expect("reducer")?;
                let mut pairs = Vec::new();
                while self.scan.at("(") {
                    pairs.push(self.list("(", ")", Self::typed_parameter)?);
                }
                // Each pair holds one running value and one next element, but the block takes all the former first.
                let mut parameters: Vec<_> = pairs.into_iter().flat_map(|pair| pair.into_iter().enumerate()).collect();
                parameters.sort_by_key(|(position, _)| *position);
                self.region_with(&parameters.into_iter().map(|(_, parameter)| parameter).collect::<Vec<_>>())?
            }
        };
        parsed.op.regions = Box::new([region]);
        Ok(parsed)
    }

    /// Ops of other dialects, such as a call, need more than two operands to be well formed.
    fn applied_kind(&mut self) -> Fallible<&'a str> {
        let start = self.scan.start();
        let kind = self.scan.word();
        if hlo::name_of(kind).is_none() {
            return Err(self.scan.error_at(start, "expected an op such as `stablehlo.add`"));
        }
        Ok(kind)
    }

    /// The block of a reduction that applies one op to its two arguments.
    fn applying(&mut self, kind: &str, dialect: &str, ty: &Type) -> BlockId {
        let block = self.module.add_block();
        let kind = self.texts.intern(kind);
        let running = self.module.add_argument(block, ty.clone(), None);
        let next = self.module.add_argument(block, ty.clone(), None);
        let applied = self.module.append(block, Op::new(kind, [running, next]), [ty.clone()]);
        self.module.append(block, Op::new(arcstr::format!("{dialect}.return"), self.module[applied].results()), []);
        block
    }

    /// `(%i = %first) : TYPE cond {..} do {..}`.
    pub(super) fn while_form(&mut self, mut parsed: Parsed<'a>) -> Fallible<Parsed<'a>> {
        let carried = self.list("(", ")", |parser| {
            let name = parser.new_name("the name of an argument")?;
            parser.scan.expect("=")?;
            Ok((name, parser.operand()?))
        })?;
        if !carried.is_empty() {
            self.scan.expect(":")?;
            parsed.operand_types = self.separated(Self::ty)?;
        }
        parsed.op.attributes = self.keyword_attributes()?;
        let typed = carried.iter().zip(&parsed.operand_types);
        let parameters: Vec<_> = typed.map(|(&(name, _), ty)| Parameter { name, ty: ty.clone() }).collect();
        self.scan.expect("cond")?;
        let condition = self.region_with(&parameters)?;
        self.scan.expect("do")?;
        let body = self.region_with(&parameters)?;
        parsed.op.regions = Box::new([condition, body]);
        parsed.operands = carried.into_iter().map(|(_, first)| first).collect();
        parsed.result_types = parsed.operand_types.clone();
        Ok(parsed)
    }
}

impl<'a> Printer<'a> {
    pub(super) fn dot_dimensions(&mut self, op: &Op, shown: &mut Shown) -> Option<()> {
        if op.operands.is_empty() {
            return None;
        }
        let numbers = op.get(DOT_NUMBERS)?;
        for role in DOT_ROLES {
            let left = hlo::field(numbers, &format!("lhs_{role}_dimensions"))?;
            let right = hlo::field(numbers, &format!("rhs_{role}_dimensions"))?;
            if role == "contracting" || !left.is_empty() || !right.is_empty() {
                self.put(format_args!(", {role}_dims = {} x {}", integer_list(&left), integer_list(&right)));
            }
        }
        shown.push(DOT_NUMBERS);
        Some(())
    }

    pub(super) fn convolution_dimensions(&mut self, op: &Op, shown: &mut Shown) -> Option<()> {
        let [input, kernel, output] = hlo::layouts(op)?.map(|labels| labels.join(", "));
        let entry = |(word, key): (&str, &str)| {
            let all = || op.get(key)?.as_integers();
            let items: Vec<String> = match word {
                "pad" => all().filter(|all| all.len() % 2 == 0)?.chunks(2).map(integer_list).collect(),
                "reverse" => all()?.into_iter().map(|flag| (flag != 0).to_string()).collect(),
                _ => integers(op, key)?.iter().map(i64::to_string).collect(),
            };
            Some(format!("{word} = [{}]", items.join(", ")))
        };
        let window: Vec<String> =
            WINDOW.into_iter().filter(|(_, key)| op.has(key)).map(entry).collect::<Option<_>>()?;
        self.put(format_args!("[{input}]x[{kernel}]->[{output}], window = {{{}}}", window.join(", ")));
        shown.extend(WINDOW.map(|(_, key)| key).into_iter().chain([CONVOLUTION_NUMBERS]));
        Some(())
    }

    pub(super) fn reduce_form(&mut self, id: OpId) -> Option<()> {
        let op = &self.module[id];
        let count = self.module[id].operands.len() / 2;
        let arguments = &self.module[op.only_block()?].arguments;
        if count == 0 || op.operands.len() != 2 * count || arguments.len() != 2 * count {
            return None;
        }
        let applied = self.applied(id);
        let dimensions = integers(op, "dimensions")?;
        let pair =
            |at: usize| format!("({} init: {})", self.names[op.operands[at]], self.names[op.operands[at + count]]);
        self.put(format!("{}{}", op.kind, comma_separated((0..count).map(pair))));
        if let Some(kind) = applied {
            self.put(format_args!(" applies {kind}"));
        }
        self.put(format_args!(" across dimensions = {}", integer_list(&dimensions)));
        self.other_attributes(" ", op, &["dimensions"])?;
        self.signature(id).ok()?;
        if applied.is_none() {
            self.put(format!("\n{:1$} reducer", "", self.indent));
            for at in 0..count {
                let running = self.argument(arguments[at], None);
                let next = self.argument(arguments[at + count], None);
                self.put(format_args!("({running}, {next}) "));
            }
            self.put(" ");
            self.region(op, &op.regions[0], false).ok()?;
        }
        Some(())
    }

    /// The kind of the one plain op that a reduction applies.
    fn applied(&self, id: OpId) -> Option<&'a str> {
        const COMMUTATIVE: [&str; 7] = ["add", "multiply", "maximum", "minimum", "and", "or", "xor"];
        let module = self.module;
        let block = self.module[id].only_block()?;
        let [inner, end] = module[block].ops[..] else { return None };
        let [_input, initial] = module[id].operands[..] else { return None };
        let op = &module[inner];
        let is_plain = COMMUTATIVE.contains(&hlo::name_of(&op.kind)?)
            && op.operands[..] == module[block].arguments
            && op.results().len() == 1
            && module[end].operands[..] == [op.result()]
            && hlo::name_of(&module[end].kind) == Some("return")
            && module.types(inner).all(|ty| *ty == module[initial].ty)
            && op.all_attributes().chain(module[end].all_attributes()).next().is_none();
        is_plain.then_some(&op.kind)
    }

    pub(super) fn while_form(&mut self, id: OpId) -> Option<()> {
        let module = self.module;
        let op = &self.module[id];
        let [condition, body] = &op.regions[..] else { return None };
        let [first] = condition[..] else { return None };
        let [second] = body[..] else { return None };
        let takes_all =
            |block: BlockId| module[block].arguments.iter().map(|&each| &module[each].ty).eq(module.operand_types(id));
        if !takes_all(first) || !takes_all(second) || !module.result_types(id).eq(module.operand_types(id)) {
            return None;
        }
        let carried = module[first].arguments.iter().zip(&op.operands);
        let carried =
            carried.map(|(&argument, &operand)| format!("{} = {}", self.names[argument], self.names[operand]));
        self.put(format!("{}({})", op.kind, comma_separated(carried)));
        if !op.operands.is_empty() {
            self.put(format_args!(" : {}", comma_separated(module.operand_types(id))));
        }
        self.other_attributes(" attributes ", op, &[])?;
        self.put(format!("\n{:1$}cond ", "", self.indent));
        self.region(op, condition, false).ok()?;
        self.put(" do ");
        self.region(op, body, false).ok()
    }
}

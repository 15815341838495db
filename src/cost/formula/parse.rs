//! A Pratt parser that works out each part's sort as it goes.

use std::sync::Arc;

use opplace_graph::source::{Diagnostic, Fallible, did_you_mean, one_of, plural};
use opplace_solver::problem::InferenceType;

use super::Operator::{self, *};
use super::sorts::{describe, sort_of};
use super::variables::{PROPERTIES, Property, SIMPLE, Variable};
use super::{Expression, Formula, Parameters, Sort};
use crate::cost::units::{COMMA_HELP, scan_literal};
use crate::keyword::keyword;

/// Bounds the time and the stack that evaluating takes.
const MAX_SIZE: usize = 1000;
const MAX_DEPTH: usize = 100;

/// Each with how tightly it binds. Longer spellings come first. After a value, `not` can only begin `not in`.
const BINARY: [(&str, Operator, u8); 17] = [
    ("or", Or, 1),
    ("||", Or, 1),
    ("and", And, 2),
    ("&&", And, 2),
    ("==", Equal, 4),
    ("!=", NotEqual, 4),
    ("in", In, 4),
    ("not", NotIn, 4),
    ("<=", LessEqual, 4),
    (">=", GreaterEqual, 4),
    ("<", Less, 4),
    (">", Greater, 4),
    ("+", Add, 5),
    ("-", Subtract, 5),
    ("*", Multiply, 6),
    ("/", Divide, 6),
    ("%", Remainder, 6),
];
const NOT_BINDING: u8 = 3;
const NEGATE_BINDING: u8 = 7;

/// Each with its number of arguments, or `None` for one or more.
const FUNCTIONS: [(&str, Operator, Option<usize>); 13] = [
    ("min", Min, None),
    ("max", Max, None),
    ("ceil", Ceil, Some(1)),
    ("floor", Floor, Some(1)),
    ("abs", Abs, Some(1)),
    ("sqrt", Sqrt, Some(1)),
    ("log2", Log2, Some(1)),
    ("f32", F32, Some(1)),
    ("round_up", RoundUp, Some(2)),
    ("if", If, Some(3)),
    ("has", Has, Some(1)),
    ("activations_are", ActivationsAre, None),
    ("within_composite", WithinComposite, None),
];

const KEYWORDS: [&str; 8] = ["in", "out", "attr", "true", "false", "and", "or", "not"];

/// Cost models may already have parameters with these names, which are newer than the format. Such a parameter hides
/// the name's own meaning.
const HIDEABLE: [&str; 6] = ["converted", "dialect", "opset", "precision", "weight_type", "within_composite"];

fn built_in_names() -> impl Iterator<Item = &'static str> {
    let names = SIMPLE.map(|(name, _)| name).into_iter().chain(FUNCTIONS.map(|(name, ..)| name));
    names.chain(KEYWORDS).chain(InferenceType::ALL.map(|each| each.name().as_str()))
}

/// Whether formulas give the name a meaning of their own, so that no parameter can have it.
pub fn is_reserved_name(name: &str) -> bool {
    !hides_a_name(name) && built_in_names().any(|reserved| reserved == name)
}

/// Whether a parameter of this name takes the place of a name that formulas have.
pub fn hides_a_name(parameter: &str) -> bool {
    HIDEABLE.contains(&parameter)
}

pub fn parse(text: &str, parameters: &Parameters) -> Fallible<Formula> {
    let mut parser = Parser { rest: text, parameters, depth: 0 };
    let formula = parser.expression(0)?;
    if parser.rest.trim().is_empty() {
        return Ok(formula);
    }
    let help = match parser.rest.trim_start().chars().next() {
        Some(',') => Some(COMMA_HELP.to_owned()),
        Some('=') => Some("compare with `==`".to_owned()),
        _ => None,
    };
    Err(parser.expected("an operator").maybe_help(help))
}

struct Parser<'a> {
    rest: &'a str,
    parameters: &'a Parameters,
    depth: usize,
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn leaf(expression: Expression, sort: Sort) -> Formula {
    Formula {
        is_constant: !matches!(expression, Expression::Variable(_)),
        expression: Arc::new(expression),
        sort,
        size: 1,
    }
}

fn variable(variable: Variable) -> Formula {
    let sort = variable.sort();
    leaf(Expression::Variable(variable), sort)
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Diagnostic {
        match self.rest.trim() {
            "" => Diagnostic::new(format!("the formula ends where {what} is expected"))
                .help("inside `{...}` or `[...]`, a formula with a comma needs quotes"),
            rest => Diagnostic::new(format!("expected {what} in the formula, found `{rest:.30}`")),
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        let Some(after) = self.rest.trim_start().strip_prefix(token) else { return false };
        // A word such as `or` may be the start of a longer name.
        if token.ends_with(is_name_character) && after.starts_with(is_name_character) {
            return false;
        }
        self.rest = after;
        true
    }

    fn expect(&mut self, token: &str) -> Fallible<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn name(&mut self, what: &str) -> Fallible<&'a str> {
        let text = self.rest.trim_start();
        let (name, rest) = text.split_at(text.find(|next| !is_name_character(next)).unwrap_or(text.len()));
        self.rest = rest;
        if name.is_empty() { Err(self.expected(what)) } else { Ok(name) }
    }

    /// An expression, up to the first operator that binds no tighter than `weakest`.
    fn expression(&mut self, weakest: u8) -> Fallible<Formula> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Diagnostic::new(format!("the formula nests deeper than the limit of {MAX_DEPTH}")));
        }
        let mut left = self.operand()?;
        while let Some((spelling, operator, binding)) =
            BINARY.into_iter().find(|&(spelling, _, binding)| binding > weakest && self.eat(spelling))
        {
            if operator == NotIn {
                self.expect("in")?;
            }
            let mut arguments = vec![left];
            if matches!(operator, In | NotIn) {
                arguments.extend(self.list()?);
            } else {
                arguments.push(self.expression(binding)?);
            }
            left = apply(if operator == NotIn { "not in" } else { spelling }, operator, arguments)?;
        }
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Fallible<Formula> {
        self.rest = self.rest.trim_start();
        if self.eat("(") {
            let inner = self.expression(0)?;
            self.expect(")")?;
            Ok(inner)
        } else if self.eat("-") {
            apply("-", Negate, vec![self.expression(NEGATE_BINDING)?])
        } else if self.eat("not") || self.eat("!") {
            apply("not", Not, vec![self.expression(NOT_BINDING)?])
        } else if let Some(quote @ ('"' | '\'')) = self.rest.chars().next() {
            let (text, rest) = self.rest[1..]
                .split_once(quote)
                .ok_or_else(|| Diagnostic::new("a quote in the formula is never closed"))?;
            self.rest = rest;
            Ok(leaf(Expression::Text(text.into()), Sort::Text))
        } else if self.rest.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            let literal = scan_literal(self.rest)?;
            self.rest = literal.rest;
            Ok(leaf(Expression::Number(literal.value), Sort::Number(literal.dimension)))
        } else {
            self.named()
        }
    }

    fn named(&mut self) -> Fallible<Formula> {
        let name = self.name("a value")?;
        Ok(match name {
            "true" | "false" => leaf(Expression::Truth(name == "true"), Sort::Truth),
            "in" => variable(Variable::Input(self.index()?.unwrap_or(0), self.property()?)),
            "out" => variable(Variable::Output(self.index()?.unwrap_or(0), self.property()?)),
            "attr" => {
                self.expect(".")?;
                variable(Variable::Attribute(self.name("the name of an attribute")?.into(), self.index()?))
            }
            _ if let Some(parameter) = self.parameters.get(name) => parameter.clone(),
            _ if let Some((_, simple)) = SIMPLE.into_iter().find(|(known, _)| *known == name) => variable(simple),
            _ if let Some(&(_, operator, count)) = FUNCTIONS.iter().find(|(known, ..)| *known == name) => {
                self.call(name, operator, count)?
            }
            _ if InferenceType::ALL.iter().any(|each| each.name() == name) => {
                leaf(Expression::Text(name.into()), Sort::Text)
            }
            _ => {
                let mut known: Vec<&str> = self.parameters.keys().map(String::as_str).collect();
                known.sort_unstable();
                let help = did_you_mean(name, known.into_iter().chain(built_in_names().map(|name| name as &str)));
                let help =
                    help.unwrap_or_else(|| "define it under `parameters`, or put it in quotes if it is text".into());
                return Err(Diagnostic::new(format!("unknown name `{name:.60}` in the formula")).help(help));
            }
        })
    }

    /// `[K]`, where a negative index counts from the end.
    fn index(&mut self) -> Fallible<Option<i64>> {
        if !self.eat("[") {
            return Ok(None);
        }
        let index = self.rest.split_once(']').and_then(|(index, rest)| Some((index.trim().parse::<i32>().ok()?, rest)));
        let (index, rest) = index.ok_or_else(|| self.expected("a whole number and `]`"))?;
        self.rest = rest;
        Ok(Some(index.into()))
    }

    fn property(&mut self) -> Fallible<Property> {
        self.expect(".")?;
        let name = self.name("a property of the tensor")?;
        match PROPERTIES.into_iter().find(|(known, _)| *known == name) {
            Some((_, Property::Size(_))) => Ok(Property::Size(self.index()?.ok_or_else(|| self.expected("`[`"))?)),
            Some((_, Property::Value(_))) => Ok(Property::Value(self.index()?.ok_or_else(|| self.expected("`[`"))?)),
            Some((_, property)) => Ok(property),
            None => Err(Diagnostic::new(format!("a tensor has no `{name:.60}`"))
                .help(one_of(name, PROPERTIES.map(|(known, _)| known)))),
        }
    }

    /// One or more expressions in parentheses.
    fn list(&mut self) -> Fallible<Vec<Formula>> {
        self.expect("(")?;
        let mut items = vec![self.expression(0)?];
        while self.eat(",") {
            items.push(self.expression(0)?);
        }
        self.expect(")")?;
        Ok(items)
    }

    fn call(&mut self, name: &str, operator: Operator, count: Option<usize>) -> Fallible<Formula> {
        let arguments = self.list()?;
        match count {
            Some(count) if count != arguments.len() => {
                Err(Diagnostic::new(format!("`{name}` takes {}", plural(count, "argument"))))
            }
            _ => apply(name, operator, arguments),
        }
    }
}

fn apply(spelling: &str, operator: Operator, arguments: Vec<Formula>) -> Fallible<Formula> {
    let size = arguments.iter().map(|argument| argument.size).sum::<usize>() + 1;
    if size > MAX_SIZE {
        return Err(Diagnostic::new(format!("the formula is over the limit of {MAX_SIZE} terms")));
    }
    let sorts: Vec<Sort> = arguments.iter().map(|argument| argument.sort).collect();
    let sort = sort_of(operator, &sorts).ok_or_else(|| {
        let names: Vec<String> = sorts.iter().map(|&sort| describe(sort)).collect();
        Diagnostic::new(format!("wrong units or types: `{spelling}` cannot take {}", names.join(" and ")))
    })?;
    let reads_the_op = matches!(operator, ActivationsAre | WithinComposite);
    let is_constant = !reads_the_op && arguments.iter().all(|argument| argument.is_constant);
    let expression = Expression::Apply(operator, arguments.into_iter().map(|argument| argument.expression).collect());
    // A misspelt inference type would make a rule that silently never matches.
    if let Some((Variable::InferenceType, words)) = expression.compared_words() {
        for word in words {
            keyword::<InferenceType>(word)?;
        }
    }
    Ok(Formula { expression: Arc::new(expression), sort, size, is_constant })
}

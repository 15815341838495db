//! Protocol buffers in text form, read without a schema.

use std::sync::Arc;

use crate::ir::MAX_NESTING;
use crate::source::{Diagnostic, Fallible, Position, SourceFile, Span, one_of};

pub struct Field {
    pub name: String,
    pub span: Span,
    value: Value,
}

enum Value {
    /// A number or an enumerator.
    Word(String),
    Text(String),
    Message(Vec<Field>),
}

/// The fields of the outermost message. A list comes back as one field for each of its items.
pub fn parse(file: &Arc<SourceFile>) -> Fallible<Vec<Field>> {
    Parser { file, rest: &file.text }.message(None, 0)
}

impl Field {
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        self.span.error(message)
    }

    pub fn text(&self) -> Fallible<&str> {
        match &self.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.error(format!("`{}` needs text in quotes", self.name))),
        }
    }

    /// The number of one of an enumeration's values, which are given in order.
    pub fn enumerator(&self, names: &[&str]) -> Fallible<usize> {
        let word = if let Value::Word(word) | Value::Text(word) = &self.value { word } else { "" };
        let found =
            names.iter().position(|name| *name == word).or(word.parse().ok().filter(|&number| number < names.len()));
        found.ok_or_else(|| {
            self.error(format!("unknown value `{word:.60}` of `{}`", self.name)).help(one_of(word, names))
        })
    }

    /// The fields of a message in which none repeats.
    pub fn fields<const N: usize>(&self, names: [&str; N]) -> Fallible<[Option<&Field>; N]> {
        let Value::Message(fields) = &self.value else {
            return Err(self.error(format!("`{}` needs fields in braces", self.name)));
        };
        let mut found = [None; N];
        for field in fields {
            if found[field.position_among(&names)?].replace(field).is_some() {
                return Err(field.error(format!("`{}` is given twice", field.name)));
            }
        }
        Ok(found)
    }

    pub fn position_among(&self, names: &[&str]) -> Fallible<usize> {
        let unknown = || self.error(format!("unknown field `{:.60}`", self.name)).help(one_of(&self.name, names));
        names.iter().position(|name| *name == self.name).ok_or_else(unknown)
    }
}

struct Parser<'a> {
    file: &'a Arc<SourceFile>,
    rest: &'a str,
}

impl Parser<'_> {
    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
        }
        self.rest.chars().next()
    }

    fn eat(&mut self, mark: char) -> bool {
        let is_next = self.peek() == Some(mark);
        self.rest = &self.rest[usize::from(is_next)..];
        is_next
    }

    fn span(&mut self) -> Span {
        self.peek();
        self.file.span(Position::offset(self.file.text.len() - self.rest.len()))
    }

    fn expected(&mut self, what: &str) -> Diagnostic {
        let found = self.peek().map_or("the end of the file".into(), |next| format!("`{next}`"));
        self.span().error(format!("expected {what}, found {found}"))
    }

    fn word(&mut self, what: &str) -> Fallible<String> {
        self.peek();
        let length = self.rest.find(|next: char| !next.is_ascii_alphanumeric() && !"_.+-/".contains(next));
        let (word, rest) = self.rest.split_at(length.unwrap_or(self.rest.len()));
        self.rest = rest;
        if word.is_empty() { Err(self.expected(what)) } else { Ok(word.into()) }
    }

    fn message(&mut self, close: Option<char>, depth: usize) -> Fallible<Vec<Field>> {
        if depth > MAX_NESTING {
            return Err(self.span().error(format!("messages nest deeper than the limit of {MAX_NESTING}")));
        }
        let mut fields = Vec::new();
        while !(self.peek() == close && close.is_none_or(|close| self.eat(close))) {
            // The name of an extension, or the type of an `Any`, stands in brackets.
            let (span, is_bracketed) = (self.span(), self.eat('['));
            let name = self.word(&close.map_or("a field".into(), |close| format!("a field or `{close}`")))?;
            if is_bracketed && !self.eat(']') {
                return Err(self.expected("`]`"));
            }
            self.eat(':');
            let is_list = self.eat('[');
            while !(is_list && self.eat(']')) {
                fields.push(Field { name: name.clone(), span: span.clone(), value: self.value(depth)? });
                if !is_list {
                    break;
                }
                self.eat(',');
            }
            let _ = self.eat(',') || self.eat(';');
        }
        Ok(fields)
    }

    fn value(&mut self, depth: usize) -> Fallible<Value> {
        if let Some((_, close)) = [('{', '}'), ('<', '>')].into_iter().find(|(open, _)| self.eat(*open)) {
            return self.message(Some(close), depth + 1).map(Value::Message);
        } else if !matches!(self.peek(), Some('"' | '\'')) {
            return self.word("a value").map(Value::Word);
        }
        let mut bytes = Vec::new();
        // Strings side by side are one.
        while let Some(quote @ ('"' | '\'')) = self.peek() {
            let (start, mut characters) = (self.span(), self.rest[1..].chars());
            loop {
                match characters.next() {
                    None | Some('\n') => return Err(start.error("this string is never closed")),
                    Some(next) if next == quote => break,
                    Some('\\') => {
                        let unknown =
                            || start.error("this string has an unknown escape").help("write a backslash as `\\\\`");
                        let (byte, rest) = escape(characters.as_str()).ok_or_else(unknown)?;
                        bytes.push(byte);
                        characters = rest.chars();
                    }
                    Some(next) => bytes.extend(next.to_string().bytes()),
                }
            }
            self.rest = characters.as_str();
        }
        Ok(Value::Text(String::from_utf8_lossy(&bytes).into()))
    }
}

/// The byte that the text after a backslash starts with, and the rest of the text.
fn escape(text: &str) -> Option<(u8, &str)> {
    let first = text.chars().next()?;
    if let Some(position) = "abfnrtv?\\'\"".find(first) {
        return Some((b"\x07\x08\x0C\n\r\t\x0B?\\'\""[position], &text[1..]));
    }
    let (digits, radix, most) = if first == 'x' { (&text[1..], 16, 2) } else { (text, 8, 3) };
    let length = digits.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
    Some((u8::from_str_radix(&digits[..length], radix).ok()?, &digits[length..]))
}

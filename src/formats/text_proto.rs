//! Protocol buffers in text form, read without a schema.

use std::sync::Arc;

use opplace_graph::ir::MAX_NESTING;
use opplace_graph::source::{Diagnostic, Fallible, Position, SourceFile, Span, Text, one_of};

pub struct Field {
    pub name: Text,
    pub span: Span,
    value: Value,
}

enum Value {
    /// A number or an enumerator.
    Word(String),
    Bytes(Vec<u8>),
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
            Value::Bytes(bytes) => {
                str::from_utf8(bytes).map_err(|_| self.error(format!("`{}` is not UTF-8", self.name)))
            }
            _ => Err(self.error(format!("`{}` needs text in quotes", self.name))),
        }
    }

    /// The number of one of an enumeration's values, which are given in order.
    pub fn enumerator(&self, names: &[&str]) -> Fallible<usize> {
        let Value::Word(word) = &self.value else {
            return Err(self.error(format!("`{}` needs a name without quotes", self.name)).help(one_of("", names)));
        };
        let (digits, radix) = match word.as_bytes() {
            [b'0', b'x' | b'X', ..] => (&word[2..], 16),
            [b'0', ..] => (&word[..], 8),
            _ => (&word[..], 10),
        };
        let number = usize::from_str_radix(digits, radix).ok().filter(|&number| number < names.len());
        let found = names.iter().position(|name| *name == word).or(number);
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
    /// Skips spaces and comments, and gives the character after them.
    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
        }
        self.rest.chars().next()
    }

    /// Skips `mark` if it comes next, and says whether it did.
    fn eat(&mut self, mark: char) -> bool {
        let is_next = self.peek() == Some(mark);
        if is_next {
            self.rest = &self.rest[mark.len_utf8()..];
        }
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

    /// Skips the end of a message if it comes next. That is `close`, or for the outermost the end of the file.
    fn eat_end(&mut self, close: Option<char>) -> bool {
        match close {
            Some(close) => self.eat(close),
            None => self.peek().is_none(),
        }
    }

    fn message(&mut self, close: Option<char>, depth: usize) -> Fallible<Vec<Field>> {
        if depth > MAX_NESTING {
            return Err(self.span().error(format!("messages nest deeper than the limit of {MAX_NESTING}")));
        }
        let mut fields = Vec::new();
        while !self.eat_end(close) {
            // The name of an extension, or the type of an `Any`, stands in brackets.
            let span = self.span();
            let is_bracketed = self.eat('[');
            let name = Text::from(self.word(&close.map_or("a field".into(), |close| format!("a field or `{close}`")))?);
            if is_bracketed && !self.eat(']') {
                return Err(self.expected("`]`"));
            }
            let has_colon = self.eat(':');
            let is_list = self.eat('[');
            let mut has_more = !is_list || self.peek() != Some(']');
            while has_more {
                if !has_colon && !matches!(self.peek(), Some('{' | '<')) {
                    return Err(self.expected("`:` or a message"));
                }
                fields.push(Field { name: name.clone(), span: span.clone(), value: self.value(depth)? });
                has_more = is_list && self.eat(',');
            }
            if is_list && !self.eat(']') {
                return Err(self.expected("`,` or `]`"));
            }
            if !self.eat(',') {
                self.eat(';');
            }
        }
        Ok(fields)
    }

    fn value(&mut self, depth: usize) -> Fallible<Value> {
        if self.eat('{') {
            return self.message(Some('}'), depth + 1).map(Value::Message);
        } else if self.eat('<') {
            return self.message(Some('>'), depth + 1).map(Value::Message);
        } else if !matches!(self.peek(), Some('"' | '\'')) {
            // A sign is a token of its own.
            let sign = if self.eat('-') { "-" } else { "" };
            return Ok(Value::Word(format!("{sign}{}", self.word("a value")?)));
        }
        let mut bytes = Vec::new();
        // Strings side by side are one.
        while let Some(quote @ ('"' | '\'')) = self.peek() {
            let start = self.span();
            let mut characters = self.rest[1..].chars();
            loop {
                match characters.next() {
                    None | Some('\n') => return Err(start.error("this string is never closed")),
                    Some(next) if next == quote => break,
                    Some('\\') => {
                        let unknown =
                            || start.error("this string has an unknown escape").help("write a backslash as `\\\\`");
                        characters = escape(characters.as_str(), &mut bytes).ok_or_else(unknown)?.chars();
                    }
                    Some(next) => bytes.extend(next.to_string().bytes()),
                }
            }
            self.rest = characters.as_str();
        }
        Ok(Value::Bytes(bytes))
    }
}

/// Adds what the text after a backslash starts with to `bytes`, and gives the rest of the text.
fn escape<'a>(text: &'a str, bytes: &mut Vec<u8>) -> Option<&'a str> {
    let first = text.chars().next()?;
    if let Some(position) = "abfnrtv?\\'\"".find(first) {
        bytes.push(b"\x07\x08\x0C\n\r\t\x0B?\\'\""[position]);
        return Some(&text[1..]);
    } else if let 'u' | 'U' = first {
        let (digits, rest) = text[1..].split_at_checked(if first == 'u' { 4 } else { 8 })?;
        let mut code = 0;
        for digit in digits.chars() {
            code = code << 4 | digit.to_digit(16)?;
        }
        bytes.extend(char::from_u32(code)?.to_string().bytes());
        return Some(rest);
    }
    let (digits, radix, most) = if first == 'x' { (&text[1..], 16, 2) } else { (text, 8, 3) };
    let length = digits.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
    bytes.push(u8::from_str_radix(&digits[..length], radix).ok()?);
    Some(&digits[length..])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Fallible<Vec<Field>> {
        parse(&SourceFile::new("in.txtpb", text))
    }

    #[test]
    fn only_the_punctuation_that_the_format_allows_may_be_left_out() {
        let fields = read("a: [1, 2]; b [{}, <c: 'x' \"y\">], d: [] [e.f/g] {} # end").unwrap();
        assert_eq!(fields.iter().map(|field| &field.name).collect::<Vec<_>>(), ["a", "a", "b", "b", "e.f/g"]);
        assert_eq!(fields[3].fields(["c"]).unwrap()[0].unwrap().text().unwrap(), "xy");
        for text in ["a 1", "a [1]", "a: [1 2]", "a: [1,]", "a: [1", "a { b: 1 >", &"a {".repeat(100_000)] {
            assert!(read(text).is_err(), "{text}");
        }
    }

    #[test]
    fn text_is_unicode_and_an_enumerator_is_not_text() {
        let fields = read(r"a: '\xff' b: 'ON'").unwrap();
        assert!(fields[0].text().is_err() && fields[1].enumerator(&["OFF", "ON"]).is_err());
    }

    #[test]
    fn escapes_and_numbers_are_read_in_each_spelling() {
        let fields = read(r"a: '\u00e9\U0001F600\x41\101\n' b: 0x1 c: - 2.0").unwrap();
        assert_eq!(fields[0].text().unwrap(), "é😀AA\n");
        assert_eq!(fields[1].enumerator(&["OFF", "ON"]).unwrap(), 1);
        assert!(matches!(&fields[2].value, Value::Word(word) if word == "-2.0"));
        assert!([r"a: '\u12'", r"a: '\ud800'", r"a: '\U00110000'"].into_iter().all(|text| read(text).is_err()));
    }
}

//! Reads tokens straight from the text: what a run of characters means depends on where it stands, as in `1x8xf32`.

use std::sync::Arc;

use crate::ir::MAX_NESTING;
use crate::source::{Diagnostic, Fallible, Position, SourceFile};

pub struct Scanner<'a> {
    pub text: &'a str,
    pub offset: usize,
    /// `None` for text that is part of another format, whose reader supplies the place.
    file: Option<&'a Arc<SourceFile>>,
    depth: usize,
    /// The greatest depth reached, for the caller to reset.
    pub deepest: usize,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.')
}

/// Whether text can be written without quotes as a key or a symbol.
pub fn is_bare_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') && text.bytes().all(is_word_byte)
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, file: Option<&'a Arc<SourceFile>>) -> Self {
        Self { text, offset: 0, file, depth: 0, deepest: 0 }
    }

    pub fn error_at(&self, offset: usize, message: impl Into<String>) -> Diagnostic {
        match self.file {
            Some(file) => file.span(Position::offset(offset)).error(message),
            None => Diagnostic::new(message),
        }
    }

    pub fn expected(&mut self, what: &str) -> Diagnostic {
        let start = self.start();
        match self.rest().split_whitespace().next() {
            Some(found) => self.error_at(start, format!("expected {what}, found `{found:.20}`")),
            None => self.error_at(self.text.trim_end().len(), format!("expected {what}, but the text ends here")),
        }
    }

    /// Counts one more level of nesting, which [`Self::leave`] takes back.
    pub fn enter(&mut self) -> Fallible<()> {
        self.depth += 1;
        self.reach(0)
    }

    /// Notes that something nests this many levels below here.
    pub fn reach(&mut self, levels: usize) -> Fallible<()> {
        self.deepest = self.deepest.max(self.depth + levels);
        if self.depth + levels > MAX_NESTING {
            return Err(self.error_at(self.offset, format!("nesting is deeper than the limit of {MAX_NESTING}")));
        }
        Ok(())
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    /// Skips blanks and comments, and gives the offset of the next token.
    pub fn start(&mut self) -> usize {
        while self.text.as_bytes().get(self.offset).is_some_and(|&next| next <= b' ' || next == b'/') {
            self.take_while(|byte| byte.is_ascii_whitespace());
            if !self.rest().starts_with("//") {
                break;
            }
            self.take_while(|byte| byte != b'\n' && byte != b'\r');
        }
        self.offset
    }

    /// Steps over the bytes that pass `keep`, which must treat all non-ASCII bytes alike, so that no character is cut.
    pub fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.bytes().position(|byte| !keep(byte)).unwrap_or(rest.len());
        self.offset += length;
        &rest[..length]
    }

    /// The first byte of the next token.
    pub fn peek(&mut self) -> Option<u8> {
        self.start();
        self.rest().bytes().next()
    }

    /// Whether a token comes next.
    pub fn at(&mut self, token: &str) -> bool {
        self.start();
        self.rest().starts_with(token)
    }

    /// Steps over a token if it comes next.
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.at(token);
        if found {
            self.offset += token.len();
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Fallible<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// The next bare word, or nothing.
    pub fn word(&mut self) -> &'a str {
        match self.peek() {
            Some(first) if first.is_ascii_alphabetic() || first == b'_' => self.take_while(is_word_byte),
            _ => "",
        }
    }

    /// Like [`Self::eat`], but not for the start of a longer word.
    pub fn eat_word(&mut self, word: &str) -> bool {
        let start = self.start();
        let found = self.word() == word;
        if !found {
            self.offset = start;
        }
        found
    }

    /// What may follow a sigil.
    pub fn suffix(&mut self) -> &'a str {
        self.take_while(|byte| is_word_byte(byte) || byte == b'-')
    }

    /// A name with its sigil, such as `%0` or `^bb1`.
    pub fn name(&mut self, sigil: &str, what: &str) -> Fallible<&'a str> {
        let start = self.start();
        if !self.eat(sigil) || self.suffix().is_empty() {
            self.offset = start;
            return Err(self.expected(what));
        }
        Ok(&self.text[start..self.offset])
    }

    pub fn integer<T: std::str::FromStr>(&mut self) -> Fallible<T> {
        let start = self.start();
        self.eat("-");
        if self.take_while(|byte| byte.is_ascii_digit()).is_empty() {
            return Err(self.expected("an integer"));
        }
        let digits = &self.text[start..self.offset];
        digits.parse().map_err(|_| self.error_at(start, format!("`{digits:.40}` is out of range here")))
    }

    /// The text of an integer, a hexadecimal integer or a float.
    pub fn number(&mut self) -> Fallible<&'a str> {
        let start = self.start();
        let digit = |byte: u8| byte.is_ascii_digit();
        self.eat("-");
        if self.eat("0x") {
            self.take_while(|byte| byte.is_ascii_hexdigit());
        } else if self.take_while(digit).is_empty() {
            return Err(self.expected("a number"));
        } else {
            if self.rest().starts_with('.') {
                self.offset += 1;
                self.take_while(digit);
            }
            if self.rest().starts_with(['e', 'E']) {
                self.offset += 1;
                if self.rest().starts_with(['+', '-']) {
                    self.offset += 1;
                }
                self.take_while(digit);
            }
        }
        Ok(&self.text[start..self.offset])
    }

    pub fn string(&mut self) -> Fallible<Vec<u8>> {
        let start = self.start();
        self.expect("\"")?;
        let mut bytes = Vec::new();
        loop {
            bytes.extend(self.take_while(|byte| !matches!(byte, b'"' | b'\\' | b'\n')).bytes());
            let (byte, length) = match *self.rest().as_bytes() {
                [b'"', ..] => {
                    self.offset += 1;
                    return Ok(bytes);
                }
                [b'\\', escaped @ (b'\\' | b'"'), ..] => (escaped, 2),
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', high, low, ..] if let Some(byte) = hex_byte(high, low) => (byte, 3),
                [b'\\', ..] => return Err(self.error_at(self.offset, "unknown escape in a string")),
                _ => return Err(self.error_at(start, "this string is never closed")),
            };
            bytes.push(byte);
            self.offset += length;
        }
    }

    /// A string that serves as a name.
    pub fn text_string(&mut self) -> Fallible<String> {
        Ok(String::from_utf8_lossy(&self.string()?).into_owned())
    }

    /// Steps over the bracket that comes next and all that it encloses, as in the body of a dialect's type.
    pub fn skip_brackets(&mut self) -> Fallible<()> {
        self.skip(false)
    }

    /// The same in builtin syntax, which has comments and comparisons.
    pub fn skip_tokens(&mut self) -> Fallible<()> {
        self.skip(true)
    }

    fn skip(&mut self, is_builtin: bool) -> Fallible<()> {
        let start = self.start();
        if !self.rest().starts_with(['<', '(', '[', '{']) {
            return Err(self.expected("a bracket"));
        }
        let mut closers = Vec::new();
        loop {
            self.take_while(|byte| !b"<>()[]{}\"-/".contains(&byte));
            match *self.rest().as_bytes() {
                [] => return Err(self.error_at(start, "this bracket is never closed")),
                [b'"', ..] => {
                    self.string()?;
                    continue;
                }
                [b'/', b'/', ..] if is_builtin => {
                    self.start();
                    continue;
                }
                // A comparison within parentheses, as in an affine set, is no bracket. Neither is an arrow.
                [b'<' | b'>', b'=', ..] if is_builtin && closers.last() == Some(&b')') => {}
                [b'-', b'>', ..] => self.offset += 1,
                [b'-' | b'/', ..] => {}
                [b'(', ..] => closers.push(b')'),
                [b'<', ..] => closers.push(b'>'),
                [b'[', ..] => closers.push(b']'),
                [b'{', ..] => closers.push(b'}'),
                [closer, ..] if closers.pop() == Some(closer) => {}
                _ => return Err(self.error_at(self.offset, "this bracket closes nothing")),
            }
            self.offset += 1;
            if closers.is_empty() {
                return Ok(());
            }
        }
    }
}

/// The bytes that `0x` and pairs of digits spell.
pub fn hex_bytes(text: &[u8]) -> Option<Vec<u8>> {
    let digits = text.strip_prefix(b"0x").filter(|digits| digits.len() % 2 == 0)?;
    digits.chunks(2).map(|two| hex_byte(two[0], two[1])).collect()
}

fn hex_byte(high: u8, low: u8) -> Option<u8> {
    Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8)
}

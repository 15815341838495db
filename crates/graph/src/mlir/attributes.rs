//! Parses attributes.

use std::sync::Arc;

use super::parser::{Parser, parse_type};
use super::scanner::Scanner;
use crate::ir::{Attribute, Dictionary, FloatKind, Scalar, Signedness, Type, TypeKind};
use crate::source::{Fallible, Text};

impl Parser<'_> {
    pub fn attribute(&mut self) -> Fallible<Attribute> {
        self.scan.enter()?;
        let attribute = match self.scan.peek() {
            Some(b'"') => self.string_attribute(),
            Some(b'[') => self.list("[", "]", Self::attribute).map(Attribute::array),
            Some(b'{') => self.dictionary().map(|entries| Attribute::Dictionary(Arc::new(entries))),
            Some(b'@') => self.symbol_attribute(),
            Some(b'#') => self.dialect_attribute(),
            Some(b'-' | b'0'..=b'9') => self.number_attribute(),
            _ => self.keyword_attribute(),
        };
        self.scan.leave();
        attribute
    }

    pub fn dictionary(&mut self) -> Fallible<Dictionary> {
        let mut entries = self.list("{", "}", |parser| {
            let start = parser.scan.start();
            let key = parser.bare_or_quoted("the name of an attribute")?;
            let value = if parser.scan.eat("=") { parser.attribute()? } else { Attribute::Unit };
            Ok((key, start, value))
        })?;
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some([_, (key, start, _)]) = entries.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(self.scan.error_at(*start, format!("duplicate attribute `{key}`")));
        }
        Ok(entries.into_iter().map(|(key, _, value)| (key, value)).collect())
    }

    pub fn optional_dictionary(&mut self) -> Fallible<Dictionary> {
        if self.scan.at("{") { self.dictionary() } else { Ok(Dictionary::default()) }
    }

    /// `<{...}>`, if present.
    pub fn optional_properties(&mut self) -> Fallible<Dictionary> {
        if !self.scan.eat("<") {
            return Ok(Dictionary::default());
        }
        let properties = self.dictionary()?;
        self.scan.expect(">")?;
        Ok(properties)
    }

    fn bare_or_quoted(&mut self, what: &str) -> Fallible<Text> {
        if self.scan.at("\"") {
            let text = self.scan.text_string()?;
            return Ok(self.texts.intern(&text));
        }
        match self.scan.word() {
            "" => Err(self.scan.expected(what)),
            word => Ok(self.texts.intern(word)),
        }
    }

    pub fn symbol(&mut self) -> Fallible<Text> {
        self.scan.expect("@")?;
        self.bare_or_quoted("the name of a function")
    }

    fn symbol_attribute(&mut self) -> Fallible<Attribute> {
        let start = self.scan.start();
        let name = self.symbol()?;
        if !self.scan.at("::") {
            return Ok(Attribute::Symbol(name));
        }
        let mut end = start;
        while self.scan.eat("::") {
            self.symbol()?;
            end = self.scan.offset;
        }
        Ok(Attribute::Opaque(self.scan.text[start..end].into()))
    }

    fn string_attribute(&mut self) -> Fallible<Attribute> {
        let start = self.scan.start();
        let bytes = self.scan.string()?;
        if self.eat_type_suffix()? {
            return self.opaque_since(start);
        }
        Ok(match str::from_utf8(&bytes) {
            Ok(text) => Attribute::String(self.texts.intern(text)),
            Err(_) => Attribute::from_bytes(&bytes),
        })
    }

    /// Steps over `: TYPE` if it follows, and otherwise stays just after the last token.
    fn eat_type_suffix(&mut self) -> Fallible<bool> {
        let end = self.scan.offset;
        if self.scan.eat(":") {
            self.ty()?;
            return Ok(true);
        }
        self.scan.offset = end;
        Ok(false)
    }

    pub fn opaque_since(&mut self, start: usize) -> Fallible<Attribute> {
        self.text_since(start).map(Attribute::Opaque)
    }

    fn dialect_attribute(&mut self) -> Fallible<Attribute> {
        let start = self.scan.start();
        let name = self.scan.name("#", "an attribute")?;
        if self.scan.rest().starts_with('<') {
            self.scan.skip_brackets()?;
        } else if let Some(attribute) = self.aliased(name)? {
            return Ok(attribute);
        } else if !name.contains('.') {
            return Err(self.scan.error_at(start, format!("the attribute alias `{name}` is not defined")));
        }
        self.eat_type_suffix()?;
        self.opaque_since(start)
    }

    fn number_attribute(&mut self) -> Fallible<Attribute> {
        let start = self.scan.start();
        let literal = self.scan.number()?;
        let scalar = if self.scan.eat(":") {
            match *self.ty()? {
                TypeKind::Scalar(scalar) if scalar.bits() <= 64 => scalar,
                _ => return self.opaque_since(start),
            }
        } else if literal.contains('.') {
            Scalar::Float(FloatKind::F64)
        } else {
            Scalar::I64
        };
        Ok(number_attribute(self.literal_bits(literal, start, scalar)?, scalar))
    }

    /// Reads a number or a boolean of a known type.
    pub fn number_bits(&mut self, scalar: Scalar) -> Fallible<u64> {
        let start = self.scan.start();
        if scalar.bits() == 1 && matches!(self.scan.peek(), Some(b't' | b'f')) {
            let value = self.scan.word().parse::<bool>();
            return value.map(u64::from).map_err(|_| self.scan.error_at(start, "expected `true` or `false`"));
        }
        let literal = self.scan.number()?;
        self.literal_bits(literal, start, scalar)
    }

    /// Floats give their bits, and integers their value in 64 bits. In a float, hexadecimal is a bit pattern.
    fn literal_bits(&self, literal: &str, start: usize, scalar: Scalar) -> Fallible<u64> {
        let width = scalar.bits().min(64);
        let magnitude = literal.trim_start_matches('-').trim_start();
        let sign: i8 = if magnitude == literal { 1 } else { -1 };
        let integer = match magnitude.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => magnitude.parse().ok(),
        };
        // A signless integer may be written as either a signed or an unsigned one.
        let is_signed = matches!(scalar, Scalar::Index | Scalar::Integer(_, Signedness::Signed));
        let lowest = if scalar.is_unsigned() { 0 } else { -(1 << (width - 1)) };
        let end = if is_signed { 1 << (width - 1) } else { 1 << width };
        let integer = integer.map(|value| i128::from(sign) * i128::from(value));
        let integer = integer.filter(|value| (lowest..end).contains(value)).map(|value| value as u64);
        let bits = match scalar {
            Scalar::Float(_) if literal.starts_with("0x") => integer,
            Scalar::Float(kind) => magnitude.parse().ok().map(|value: f64| kind.encode(value.copysign(sign.into()))),
            Scalar::BOOL => integer.map(|value| value & 1),
            _ if scalar.is_unsigned() => integer,
            // The two shifts extend the sign.
            _ => integer.map(|value| ((value << (64 - width)) as i64 >> (64 - width)) as u64),
        };
        bits.ok_or_else(|| self.scan.error_at(start, format!("`{literal:.40}` is not a value of type {scalar}")))
    }

    fn keyword_attribute(&mut self) -> Fallible<Attribute> {
        let start = self.scan.start();
        match self.scan.word() {
            "true" => Ok(Attribute::bool(true)),
            "false" => Ok(Attribute::bool(false)),
            "unit" => Ok(Attribute::Unit),
            "dense" => self.dense(start),
            "dense_resource" => self.dense_resource(start),
            "array" => self.dense_array(start),
            word @ ("sparse" | "affine_map" | "affine_set" | "strided" | "loc" | "distinct") => {
                self.scan.skip_tokens()?;
                if word == "distinct" {
                    self.scan.skip_tokens()?;
                }
                self.eat_type_suffix()?;
                self.opaque_since(start)
            }
            "" if !self.scan.at("!") && !self.scan.at("(") => Err(self.scan.expected("an attribute")),
            _ => {
                self.scan.offset = start;
                self.ty().map(Attribute::Type)
            }
        }
    }

    fn dense_array(&mut self, start: usize) -> Fallible<Attribute> {
        let bracket = self.scan.start();
        self.scan.expect("<")?;
        let scalar = match *self.ty()? {
            TypeKind::Scalar(scalar) if scalar.bits() <= 64 => scalar,
            TypeKind::Scalar(_) | TypeKind::OpaqueNumber(..) => {
                self.scan.offset = bracket;
                self.scan.skip_tokens()?;
                return self.opaque_since(start);
            }
            _ => return Err(self.scan.error_at(bracket + 1, "an array holds integers or floats")),
        };
        let item = |parser: &mut Self| Ok(number_attribute(parser.number_bits(scalar)?, scalar));
        let items = if self.scan.eat(">") { Vec::new() } else { self.list(":", ">", item)? };
        Ok(Attribute::DenseArray(scalar, Arc::new(items)))
    }
}

/// The type that a value is written with.
pub fn type_of(value: &Attribute) -> Option<Type> {
    let mut scan = match value {
        Attribute::Dense(dense) => return Some(dense.ty.clone()),
        Attribute::Integer(_, scalar) => return Some((*scalar).into()),
        Attribute::Float(_, kind) => return Some(Scalar::Float(*kind).into()),
        _ => Scanner::new(value.as_opaque()?, None),
    };
    // The type follows the first colon that is in no string or bracket.
    loop {
        scan.take_while(|byte| !b":\"<([".contains(&byte));
        match scan.peek()? {
            b':' => return parse_type(&scan.rest()[1..]).ok(),
            b'"' => {
                scan.string().ok()?;
            }
            _ => scan.skip_tokens().ok()?,
        }
    }
}

pub fn number_attribute(bits: u64, scalar: Scalar) -> Attribute {
    match scalar {
        Scalar::Float(kind) => Attribute::Float(bits, kind),
        _ => Attribute::Integer(bits as i64, scalar),
    }
}
